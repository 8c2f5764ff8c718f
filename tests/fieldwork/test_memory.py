"""A study that has run keeps its folder, its personas, and each respondent's own replies."""

import json
import shutil

import polars as pl
import pytest

import panelist
from panelist.llm.hosts import hosts_file
from panelist.validity.inputs.sources import _is_duplicate


def run(path, out=None, **options):
    return panelist.run(path, out, progress=False, **options)


def replies(data, *keys):
    """Each reply is numbered by the server, so that no two are alike."""
    rows = data.answers.filter(item="Q1").select(*keys, "explanation").rows()
    return {"/".join(row[:-1]): row[-1] for row in rows}


def as_first_released(out):
    for name in ("files.json", "study/draws.json", "study/occurrences.parquet"):
        (out / name).unlink()
    manifest = json.loads((out / "manifest.json").read_text())
    del manifest["files_listed"]
    (out / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("first", "noted"), [("lab/one", False), ("lab", False), ("elsewhere", True)]
)
def test_another_working_folder_buys_nothing(study, tmp_path, provider, monkeypatch, first, noted):
    places = [tmp_path / name for name in ("lab/one", "lab", "elsewhere")]
    for place in places:
        place.mkdir(parents=True, exist_ok=True)
    path = shutil.move(study(), places[0])
    monkeypatch.chdir(tmp_path / first)
    assert run(path).path == tmp_path / first / "data/small"
    for place in {*places} - {tmp_path / first}:
        if not noted:
            shutil.rmtree(hosts_file().parent, ignore_errors=True)
        monkeypatch.chdir(place)
        assert run(path).path == tmp_path / first / "data/small"
    assert len(provider.asked) == panelist.plan(path).bought == 4


def test_a_neighbour_of_the_same_name_gets_its_own_dataset(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(study())
    (other := tmp_path / "other").mkdir()
    path = shutil.move(study(prompt="Be a {{ persona.role }}. {{ mood }}"), other)
    monkeypatch.chdir(other)
    assert run(path).path == other / "data/small"


PEOPLE = pl.DataFrame(
    {
        "job": [f"job {n % 7}" for n in range(30)],
        "name": [f"name {n}" for n in range(30)],
        "note": [f"note {n % 4}" for n in range(30)],
    }
)
EDITS = {
    "other columns": PEOPLE.drop("note").with_columns(town=pl.lit("Leeds")),
    "ids": PEOPLE.with_row_index("id"),
    "all at once": pl.concat([PEOPLE, PEOPLE.with_columns(name=pl.col("name") + "b")])
    .with_columns(note=pl.lit("none"))
    .reverse(),
}


@pytest.fixture
def sampled(study, tmp_path, out):
    def sampled(table, sample=6, **source):
        table.write_csv(tmp_path / "p.csv")
        personas = {"file": "p.csv", "sample": sample} | source
        path = study(personas=personas, factors=None, prompt="You are a {{ persona.job }}.")
        return run(path, out, yes="seed" in source)

    return sampled


@pytest.mark.parametrize("edit", EDITS)
def test_an_unrelated_edit_keeps_the_sample_and_its_replies(sampled, provider, edit):
    before = replies(sampled(PEOPLE), "name")
    assert replies(sampled(EDITS[edit]), "name") == before and len(provider.asked) == 6


def test_a_sample_grows_shrinks_and_is_redrawn_only_by_its_seed(sampled, provider, out):
    before, table = replies(sampled(PEOPLE), "name", "persona_id"), EDITS["all at once"]
    as_first_released(out)
    more = replies(sampled(table, 9), "name", "persona_id")
    assert more.items() > before.items() and len(provider.asked) == 9
    assert replies(sampled(table, 3), "name", "persona_id").items() < before.items()
    assert replies(sampled(table, 9), "name", "persona_id") == more and len(provider.asked) == 9
    assert len(replies(sampled(table, 9, seed=5), "name", "persona_id").keys() & more.keys()) < 5


def test_a_deleted_row_alone_is_replaced_and_passes_nothing_on(sampled, provider):
    before = replies(sampled(PEOPLE), "name")
    gone = before.pop(name := min(before))
    after = replies(sampled(PEOPLE.filter(pl.col("name") != name)), "name")
    assert after.items() > before.items() and gone not in after.values()
    assert len(provider.asked) == 7


def test_clones_are_found_again_by_their_place_or_spelling(sampled):
    before = replies(sampled(PEOPLE), "name")
    codes = {name: f"p{n * 7 % 30}" for n, name in enumerate(PEOPLE["name"])}
    table = PEOPLE.with_columns(pl.col("name").replace(codes), note=pl.lit("none"))
    assert replies(sampled(table), "name") == {codes[n]: reply for n, reply in before.items()}
    after = replies(sampled(table.with_columns(pl.col("name") + "!").reverse()), "name")
    assert after == {f"{codes[name]}!": reply for name, reply in before.items()}


def clones(kind, names, url):
    """A study in which each of `names` is asked the same thing, and the column that names them."""
    model = {"name": "stand-in", "base_url": url}
    changes = {
        "persona_id": {"personas": [{"id": name, "role": "nurse"} for name in names]},
        "mood": {"factors": {"mood": dict.fromkeys(names, "All is well.")}},
        "variant": {"variants": {name: {} for name in names}},
        "model": {"models": [model | {"label": name} for name in names]},
    }
    return {"personas": [{"role": "nurse"}], "factors": {"mood": ["calm"]}} | changes[kind]


@pytest.mark.parametrize("kind", ["persona_id", "mood", "variant", "model"])
def test_clones_keep_their_own_replies(study, out, provider, kind):
    def ask(names):
        return replies(run(study(**clones(kind, names, provider.url)), out, yes=True), kind)

    own = ask("ab")
    as_first_released(out)
    assert ask("b") == {"b": own["b"]}
    own |= ask("cb")
    assert ask("bca") == own and len({*own.values()}) == len(provider.asked) == 3
    if kind != "persona_id":
        assert ask("bcd") == {"b": own["b"], "c": own["c"], "d": own["a"]}


def test_the_clone_who_stays_is_no_duplicate_to_the_audit(study, out, provider):
    for names in ("abc", "cb"):
        data = run(study(**clones("persona_id", names, provider.url)), out)
    is_duplicate = _is_duplicate(data, "calm")
    kept = data.sql(f"SELECT DISTINCT persona_id FROM answers WHERE NOT {is_duplicate}")
    assert kept.rows() == [("b",)]


def test_each_context_keeps_its_sample(study, tmp_path, out):
    kinds = {"job": {"personas": {"file": "p.csv", "sample": 4}, "prompt": "{{ persona.job }}"}}
    path = study(contexts=kinds | {"none": {}}, personas=None, factors=None, prompt=None)
    found = []
    for table in (PEOPLE, EDITS["all at once"]):
        table.write_csv(tmp_path / "p.csv")
        found.append(replies(run(path, out), "persona_id"))
    assert found[0] == found[1] and len(found[0]) == 5


@pytest.mark.parametrize("ids", [[f"P{n}" for n in range(30)], range(1, 31), range(29, -1, -1)])
def test_other_ids_for_the_same_rows_keep_the_sample(study, out, tmp_path, ids):
    def people(ids, table=PEOPLE):
        table.with_columns(id=pl.Series(ids)).write_csv(tmp_path / "p.csv")
        return study(personas={"file": "p.csv", "sample": 3}, prompt="{{ persona.job }} {{ mood }}")

    first = replies(run(people(range(30)), out), "name", "mood")
    data = run(people(ids), out)
    assert (data.outcome.requests, replies(data, "name", "mood")) == (0, first)
    others = people(range(50, 80), PEOPLE.with_columns(name=pl.col("name") + "b"))
    assert "3 of the sample's personas are no longer found" in repr(panelist.plan(others, out))
