import polars as pl
import pytest

import panelist
from panelist.errors import InputError
from panelist.publishing.privacy.plain_ids import are_ids_plain
from panelist.publishing.privacy.printed import printed
from panelist.publishing.privacy.redaction import NO_SERVER
from panelist.publishing.release import FORMATS
from panelist.reporting.public import PublicDataset
from panelist.reporting.sections import SECTIONS
from tests.conftest import CALM
from tests.provider import error
from tests.publishing.releases import by_prompt, holding

FREE = CALM | {"redistribute": True}
PEOPLE = [
    {"name": "Zoe Quill", "email": "zoe@mail.example", "town": "Yarrow", "job": "nurse"},
    {"name": "Abe Thorn", "email": "abe@mail.example", "town": "Xanten", "job": "nurse"},
    {"name": "Ida Marsh", "email": "ida@mail.example", "town": "Yarrow", "job": "baker"},
]
NAMED = [person | {"id": person["email"]} for person in PEOPLE]
PRIVATE = ("Quill", "Thorn", "Marsh", "mail.example")
TOWNS = ("Yarrow", "Xanten")
JOB = "You are a {{ persona.job }}. {{ mood }}"


@pytest.fixture
def ran(study, provider, tmp_path):
    provider.script = by_prompt

    def run(name, personas=PEOPLE, prompt=JOB, **keys):
        path = study(instruments=[FREE], personas=personas, prompt=prompt, **keys)
        return panelist.run(path, tmp_path / name, keep_going=True)

    return run


def rerun(file, provider):
    file.write_text(file.read_text().replace(NO_SERVER, provider.url))
    return panelist.run(file, file.parent.parent / f"again-{file.stem}")


@pytest.mark.parametrize(
    ("personas", "prompt"),
    [
        (PEOPLE, JOB),
        (NAMED, "{{ persona|list|length }} {{ 'email' in persona }} " + JOB),
    ],
)
def test_unprinted_columns_stay_out_and_the_study_reruns(personas, prompt, ran, provider, tmp_path):
    data = ran("out", personas, prompt, repeats=2)
    formats = FORMATS if personas is PEOPLE else ()
    made = panelist.release(data, rel := tmp_path / "rel", formats=formats)
    ids = {*data.answers["persona_id"], *data.answers["respondent_id"]}
    assert holding(rel, *PRIVATE, *TOWNS, *ids) == []
    assert "email, name, town" in made.notes[0]
    assert list(made.manifest.attributes) == ["job"]
    same = ["call_id", "item", "job", "mood", "score"]
    assert made.answers.select(same).sort(same).equals(data.answers.select(same).sort(same))
    again = rerun(rel / "study.yaml", provider).answers
    assert again.select(name for name in made.answers.columns).equals(made.answers)


def test_a_clone_whose_elder_has_left_is_named_anew(ran, tmp_path):
    ran("out", NAMED)
    data = ran("out", NAMED[1:])
    made = panelist.release(data, tmp_path / "rel", formats=())
    assert holding(made.path, *data.manifest.first_clones) == []
    nurses = made.answers.filter(job="nurse")["respondent_id"].str.strip_suffix("-1")
    assert made.manifest.first_clones == sorted(set(nurses))


def test_what_is_asked_for_or_read_stays_in(ran, tmp_path, cli):
    data = ran("out", NAMED, "{{ 'North' if persona.town == 'Yarrow' }}.", audit={"by": ["job"]})
    made = panelist.release(data, tmp_path / "a", formats=())
    assert list(made.manifest.attributes) == ["town", "job"]
    options = ("--keep", "Name, id", "--formats", "parquet")
    assert cli("release", data.path, "--out", tmp_path / "b", *options).code == 0
    assert panelist.open(tmp_path / "b").answers.equals(data.answers.drop("email"))
    with pytest.raises(InputError, match="Did you mean 'email'"):
        panelist.release(data, tmp_path / "c", keep="emial")


def test_merged_runs_are_each_judged_by_their_own_prompts(ran, provider, tmp_path):
    runs = [ran("one", NAMED), ran("two", NAMED[::-1], "From {{ persona.town }}. {{ mood }}")]
    both = panelist.merge(runs, tmp_path / "both")
    made = panelist.release(both, rel := tmp_path / "rel", formats=())
    assert holding(rel, *PRIVATE) == []
    rows = made.sql("SELECT DISTINCT persona_id, dataset, job, town FROM answers ORDER BY ALL")
    assert rows.rows()[:2] == [("p1", "one", "nurse", None), ("p1", "two", None, "Xanten")]
    assert set(rerun(rel / "study-two.yaml", provider).calls["call_id"]) == set(
        runs[1].calls["call_id"]
    )
    shown = PublicDataset(both, (), None).wide().select(rows.columns).unique().sort(rows.columns)
    assert shown.equals(rows)


def test_a_value_goes_only_where_its_own_prompt_read_it(ran, provider, tmp_path):
    chat = [
        {"role": "user", "content": "hi", "ip": "SECRET"},
        {"role": "assistant", "content": "o"},
    ]
    record = {"town": "Ulm", "SECRET": "SECRET"}
    patients = [
        {"id": "SECRET_48", "age": 40, "ok": False, "bio": "SECRET", "chat": chat, "file": record},
        {"id": "SECRET_10", "age": 50, "ok": True, "bio": "SECRET", "chat": chat, "file": record},
    ]
    own = "From {{ persona.file.town }}. {{ persona.age if persona.ok }} {{ mood }}"
    contexts = {
        "patients": {"personas": patients, "prompt": own, "history": "chat"},
        "made": {
            "personas": [{"id": "x9", "bio": "A baker"}],
            "prompt": "{{ persona.id }} {{ persona.bio }}",
        },
    }
    data = ran("out", None, None, contexts=contexts)
    made = panelist.release(data, rel := tmp_path / "rel", formats=())
    assert holding(rel, "SECRET") == []
    query = "SELECT DISTINCT persona_id, age, bio, file FROM answers ORDER BY ALL"
    town = '{"town":"Ulm"}'
    right = [("made:x9", None, "A baker", None), ("p1", 50, None, town), ("p2", None, None, town)]
    assert made.sql(query).rows() == right
    assert set(rerun(rel / "study.yaml", provider).calls["call_id"]) == set(data.calls["call_id"])
    both = panelist.merge([data, ran("other", [{"id": "made:x9", "job": "j"}])], tmp_path / "both")
    shown = PublicDataset(both, (), None)
    rows = shown.sql(query.replace("ORDER", "WHERE job IS NULL ORDER")).rows()
    assert {row[1:] for row in rows} == {row[1:] for row in right}
    assert "SECRET" not in shown.calls.write_json() + shown.scores.write_json()


@pytest.mark.parametrize(
    ("prompt", "kept"),
    [
        ("{{ r.a }}", {"a": "x"}),
        ("{{ 'old' if r.n > 1 }}", {"n": 2}),
        ("{{ r.posts[1].text|upper }}", {"posts": [{}, {"text": "v"}]}),
        ("{% for k, v in r.items() if k == 'n' %}{{ v }}{% endfor %}", {"n": 2}),
        ("{{ r|join }}", {"a": None, "n": None, "posts": []}),
        ("{{ r.posts|length }}", {"posts": [{}, {}]}),
        ("{{ r.posts|tojson }}", {"posts": [{"text": "u", "by": "x"}, {"text": "v", "by": "y"}]}),
    ],
)
def test_a_nested_field_stays_only_if_the_prompt_needs_it(prompt, kept):
    record = {"a": "x", "n": 2, "posts": [{"text": "u", "by": "x"}, {"text": "v", "by": "y"}]}
    study = {"prompt": "{% set r = persona.r %}You: " + prompt}
    assert printed(study, [{"id": "a", "r": record}])[0].values == {"r": kept}


@pytest.mark.parametrize(
    ("ids", "plain"),
    [
        (["a", "b"], True),
        (["r2", "r1"], True),
        (["00", "01"], True),
        (["r1", "r20"], False),
        (["hiv1", "hiv2"], False),
        (["m", "f"], False),
        (["nurse", "baker"], True),
        (["P0041", "P0042"], False),
        (["zoe1", "abe2"], False),
        (["20231187", "20231188"], False),
        (["491701234567", "491701234568"], False),
    ],
)
def test_which_ids_tell_nothing(ids, plain):
    people = pl.DataFrame({"id": ids, "job": ["nurse", "baker"]}).to_dicts()
    assert are_ids_plain(people, has_contexts=False) is plain


SLOW = [key for key in SECTIONS if key not in ("design", "loss", "comparisons", "explanations")]


def test_a_report_names_no_person_host_or_account(ran, provider, tmp_path):
    def script(asked):
        if "baker" in asked.prompt and "lost" in asked.prompt:
            return error(400, message="prompt is too long for account acme-lab-77")
        return by_prompt(asked)

    provider.script = script
    model = {"name": "ft:gpt-4o:acme-lab-77::x1", "params": {"user": "zoe@mail.example"}}
    data = ran("out", NAMED, model=model)
    assert holding(data.path, "acme-lab-77")
    page = panelist.report(data, out=tmp_path / "a", exclude=SLOW)
    panelist.release(data, tmp_path / "a/rel", formats=())
    assert holding(tmp_path / "a", *PRIVATE, *TOWNS, "acme", "127.0.0.1") == []
    assert any("The server answered 400." in caution for caution in page.cautions)
    panelist.report(data, out=tmp_path / "b", by="town", exclude=list(SECTIONS.keys() - {"design"}))
    assert holding(tmp_path / "b", *TOWNS) and not holding(tmp_path / "b", *PRIVATE)
