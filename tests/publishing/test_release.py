import json
import os
import shutil
import subprocess
import sys
import zipfile

import duckdb
import polars as pl
import pyreadstat
import pytest
import yaml
from polars.testing import assert_frame_equal

import panelist
from panelist.files.bundled import locate
from panelist.files.yaml_file import read_yaml
from panelist.publishing.documents.markdown import fenced, plain
from panelist.publishing.exports.duckdb_file import write_duckdb
from panelist.publishing.privacy.redaction import NO_SERVER, Redactor
from tests.conftest import CALM
from tests.provider import completion, error
from tests.publishing.releases import all_text, by_prompt, holding, people

FREE = CALM | {"redistribute": True, "licence": "CC0"}
KEY = "a-made-up-key-0123456789"


@pytest.fixture
def rel(tmp_path):
    return tmp_path / "rel"


def test_a_release_has_the_same_answers_in_every_form(study, provider, out, rel, cli):
    def script(asked):
        return "I cannot help with that." if "professor. All is lost" in asked.prompt else None

    provider.script = script
    model = {"params": {"temperature": 0.7}, "price": {"input": 1, "output": 2}}
    personas = [{"role": "student", "all": "=1+1"}, {"role": "professor", "all": "<b>x</b>"}]
    data = panelist.run(study(model, instruments=[FREE], personas=personas, repeats=2), out)
    flags = ["--author", "Panelist's tests", "--licence", "CC-BY-4.0", "--title", "A | small *one*"]
    flags += ["--keep", "all"]
    assert cli("release", out, "--out", rel, *flags).code == 0

    assert panelist.open(rel).answers.equals(data.answers)
    assert pl.read_parquet(rel / "answers").sort("respondent_id", "item").equals(data.answers)
    assert pl.read_parquet(rel / "scores").equals(data.scores)
    assert pl.read_parquet(rel / "calls")["reply"].sort().equals(data.calls["reply"].sort())
    with duckdb.connect(rel / "data.duckdb", read_only=True) as connection:
        assert connection.sql("FROM answers ORDER BY respondent_id, item").pl().equals(data.answers)
        assert connection.sql("SELECT count(total) FROM scores").fetchall() == [(12,)]
    wide = pl.read_csv(rel / "wide/calm.csv")
    assert wide["Q2"].to_list() == data.wide()["Q2"].to_list()
    assert set(wide["all"]) == {"'=1+1", "<b>x</b>"}
    saved, about = pyreadstat.read_sav(rel / "wide/calm.sav", output_format="polars")
    assert saved["Q2"].fill_nan(None).to_list() == data.wide()["Q2"].to_list()
    assert about.column_names_to_labels["Q2"] == "I felt tense."
    assert about.column_names_to_labels["all_2"] == "all"
    assert about.variable_value_labels["Q2"] == CALM["options"]

    card = (rel / "README.md").read_text()
    assert yaml.safe_load(card.split("---\n")[1])["license"] == "cc-by-4.0"
    for fact in (
        "model-generated",
        '"temperature":0.7',
        "6 refused",
        "Spend: \\$",
        "All is",
        "CC0",
    ):
        assert fact in card
    assert "<b>" not in card and r"# A \| small \*one\*" in card
    assert yaml.safe_load((rel / "CITATION.cff").read_text())["license"] == "CC-BY-4.0"
    assert "| Q2 | calm | yes | I felt tense. |" in (rel / "CODEBOOK.md").read_text()
    assert cli("release", out, "--out", rel).code == 2
    assert "another kind" in cli("run", study(), "--out", rel).err
    assert panelist.verify(rel).ok


def test_the_same_dataset_gives_the_same_checksums(study, out, rel, tmp_path):
    panelist.run(study(instruments=[FREE], repeats=3), out)
    panelist.release(out, rel)
    moved = shutil.copytree(out, tmp_path / "elsewhere" / "moved")
    again = [sys.executable, "-m", "panelist", "release", moved, "--out", moved.with_name("again")]
    subprocess.run(again, check=True, env=os.environ | {"TZ": "Asia/Tokyo"}, cwd=moved)
    assert (moved.with_name("again") / "SHA256SUMS").read_text() == (rel / "SHA256SUMS").read_text()


def test_croissant_and_hugging_face_load_it(study, out, rel, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    mlcroissant, datasets = map(pytest.importorskip, ("mlcroissant", "datasets"))
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    personas = [{"role": "student", "age": 20}, {"role": "professor", "age": 50}]
    data = panelist.run(study(personas=personas, ask={"option_order": "reversed"}), out)
    panelist.release(out, rel, licence="MIT", formats="parquet", keep="age")
    described = mlcroissant.Dataset(rel / "croissant.json")
    assert not described.metadata.issues.errors
    records = list(described.records("answers"))
    assert sorted(row["answers/score"] for row in records) == sorted(data.answers["score"])
    assert len(list(described.records("calls"))) == 4
    for name, rows in ((None, data.answers), ("calls", data.calls), ("scores", data.scores)):
        loaded = datasets.load_dataset(
            str(rel), name, split="train", cache_dir=str(tmp_path / "hf")
        )
        assert (loaded.num_rows, loaded.column_names) == (rows.height, rows.columns)


def test_nothing_private_is_in_any_file(
    study, provider, out, rel, tmp_path, monkeypatch, impatient
):
    weights = "/srv/secret-lab/weights/tiny.gguf"

    def script(asked):
        if asked.number == 2:
            return error(503, message=f"upstream gpu-node-7 failed for {KEY}")
        body = completion(f"{asked.answer()} {KEY} at {provider.url}", model=weights)
        return body | {"kv_transfer_params": {"remote_host": "gpu-node-7"}}

    provider.script = script
    monkeypatch.setenv("LAB_PASS", KEY)
    (tmp_path / "who.j2").write_text("You are a {{ persona.role }}. {{ mood }}")
    params = {"lora": [{"path": "/srv/secret-lab/lora.bin"}], "access_token": "hunter2hunter2"}
    model = {"name": weights, "server": "basement-box", "api_key_env": "LAB_PASS", "params": params}
    origin = {"base_url": "https://llm.secret-lab.example/v1", "seed": str(tmp_path / "seed.csv")}
    path = study(
        model,
        instruments=[FREE | {"provenance": origin}],
        prompt=None,
        template=str(tmp_path / "who.j2"),
        description="Run on http://10.1.2.3:8000 from /srv/secret-lab/x; see https://example.org/a.",
    )
    data = panelist.run(path, out)
    private = [KEY, "secret-lab", "gpu-node-7", "basement-box", "hunter2", "127.0.0.1", "10.1.2.3"]
    private += [str(tmp_path), "LAB_PASS"]
    assert {text for _, text in holding(out, *private)} >= set(private) - {KEY}

    made = panelist.release(out, rel)
    assert holding(rel, *private) == []
    assert made.answers["score"].equals(data.answers["score"])
    assert set(made.calls["model"]) == set(made.calls["served_model"].drop_nulls()) == {"tiny.gguf"}
    assert made.calls["error"].drop_nulls().to_list() == ["The server answered 503."]
    assert "https://example.org/a" in made.manifest.study["description"]
    assert "4 of reply" in made.notes[-1]


@pytest.mark.parametrize("way", ["template", "prompt_file", "relative"])
def test_a_stranger_reruns_the_released_study(study, provider, out, rel, tmp_path, way):
    provider.script = by_prompt
    for role in ("student", "professor"):
        (tmp_path / f"{role}.txt").write_text(f"You are a {role}.")
    (tmp_path / "who.j2").write_text(f'{{% include "{tmp_path}/student.txt" %}} {{{{ mood }}}}')
    prompt = {
        "template": {"template": str(tmp_path / "who.j2")},
        "prompt_file": {"prompt_file": f"{tmp_path}/{{{{ persona.role }}}}.txt"},
        "relative": {"prompt_file": f"../{tmp_path.name}/{{{{ persona.role }}}}.txt"},
    }[way]
    ask = {"item_order": ["standard", "shuffled"]}
    data = panelist.run(study(instruments=[FREE, "gad7"], prompt=None, ask=ask, **prompt), out)
    panelist.release(out, rel, formats=(), keep="role")
    assert holding(rel, tmp_path.name) == []
    for path in tmp_path.glob("*.*"):
        path.unlink()
    (rel / "study.yaml").write_text(
        (rel / "study.yaml").read_text().replace(NO_SERVER, provider.url)
    )
    again = panelist.run(rel / "study.yaml", tmp_path / "again")
    assert again.calls["messages"].equals(data.calls["messages"])
    assert again.answers.equals(data.answers)


def test_wording_stays_out_unless_it_is_free_or_asked_for(study, provider, out, rel, tmp_path):
    other = FREE | {
        "redistribute": False,
        "items": [item | {"text": f"Private words {item['id']}"} for item in CALM["items"]],
    }
    variants = {"plain": None, "other": {"wording": {"calm": other}}}
    prompt = "You are a {{ persona.role }}. {{ mood }} Think of: I felt calm."
    panelist.run(study(instruments=[CALM, "gad7"], variants=variants, prompt=prompt), out)
    wording = ["I felt calm", "I slept well", "How often was each", "Sometimes", "Private words"]
    made = panelist.release(out, rel)
    assert holding(rel, *wording) == []
    assert "may echo it" in (rel / "README.md").read_text()
    assert set(made.calls.drop_nulls("messages")["instrument"]) == {"gad7"}
    assert made.scores.equals(panelist.open(out).scores)
    with pytest.raises(panelist.InputError, match="no wording"):
        panelist.Study.load(rel)
    panelist.release(out, tmp_path / "all", wording=True)
    assert {text for _, text in holding(tmp_path / "all", *wording)} == set(wording)


def test_people_stay_out_unless_asked_for(study, out, rel, tmp_path, cli):
    humans = people(tmp_path, FREE, diagnosis=["rare-one", "rare-two"])
    assert "--humans" in cli("release", humans.path, "--out", rel).err and not rel.exists()
    model = panelist.run(study(instruments=[FREE]), out)
    both = panelist.merge([model, humans], tmp_path / "both")
    made = panelist.release(both, rel)
    assert holding(rel, "rare-one", "diagnosis", "people/ann") == []
    assert made.manifest.respondents == "model" and made.answers.height == 12
    assert panelist.Study.load(rel / "study-out.yaml").personas.ids
    whole = panelist.release(both, tmp_path / "whole", humans=True)
    assert whole.answers.equals(both.answers)
    assert "are people's answers" in (whole.path / "README.md").read_text()


def test_superseded_calls_stay_out_and_other_tables_go_in(study, out, rel):
    panelist.run(study(prompt="An earlier idea, {{ persona.role }}. {{ mood }}"), out)
    data = panelist.run(study(), out, yes=True)
    (out / "codes").mkdir()
    codes = data.answers.select("call_id", "model", code=pl.lit("a"))
    codes.write_parquet(out / "codes" / f"{data.manifest.edition}-1.parquet")
    made = panelist.release(out, rel, wording=True)
    assert holding(rel, "An earlier idea") == [] and "4 attempts from earlier" in made.notes[0]
    assert made.sql("FROM codes").height == 12


def test_the_verdict_comes_along_only_while_it_holds(study, out, rel, tmp_path):
    data = panelist.run(study(), out)
    (out / "audit.json").write_text(json.dumps(data.state() | {"sentences": ["It is sound."]}))
    made = panelist.release(out, rel, formats=())
    assert "It is sound." in (rel / "README.md").read_text()
    assert json.loads((rel / "audit.json").read_text()).items() >= made.state().items()
    panelist.run(study(repeats=2), out)
    panelist.release(out, tmp_path / "later", formats=())
    assert holding(tmp_path / "later", "It is sound.") == []


def test_the_phdgpt_layout_survives_import(provider, out, rel, tmp_path, study, cli):
    def script(asked):
        lines = by_prompt(asked).splitlines()
        lines[0] = 'Q1: 2: "So", it is | was,=1+1.'
        return "\n".join(lines[:4] + lines[5:] if asked.number == 3 else lines)

    provider.script = script
    spec = read_yaml(locate("studies", "phdgpt")).data
    events = {name: spec["factors"]["event"][name] for name in ("research", "balance")}
    spec |= {"repeats": 2, "reasks": 0, "models": [{"name": "a/b", "base_url": provider.url}]}
    spec["factors"] = {"event": events, "valence": ["neutral", "negative"]}
    data = panelist.run(panelist.Study.from_dict(spec), out)
    panelist.release(out, rel, formats=(), phdgpt=True)
    keys = ["role", "gender", "event", "valence", "repeat", "item"]
    ours = data.answers.select(*keys, "call_id", "score", "explanation").sort(keys)
    assert ours["score"].null_count() > 0
    for name, bar in (("whole", "|"), ("without-fmn", "/")):
        back = panelist.import_answers(rel / "phdgpt", tmp_path / name).answers
        said = pl.col("explanation").str.replace(",=", ", =").str.replace("|", bar, literal=True)
        assert_frame_equal(back.select(ours.columns).sort(keys), ours.with_columns(said))
        for path in rel.rglob("*_FMN.csv"):
            path.unlink()
    panelist.run(study(), tmp_path / "other")
    assert (
        "another design" in cli("release", tmp_path / "other", "--out", out / "x", "--phdgpt").err
    )


def test_verify_finds_every_kind_of_change(study, out, rel, tmp_path, cli):
    edition = panelist.run(study(), out).manifest.edition
    assert cli("verify", out).code == 0 and cli("verify", tmp_path).code == 2
    panelist.release(out, rel, formats=())
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "rel")
    assert panelist.verify(packed).ok and zipfile.is_zipfile(packed)
    (rel / "report.html").write_text("Ours.")
    (rel / "answers" / f"._{edition}-00001.parquet").write_text("As macOS leaves them.")
    assert cli("verify", rel).code == 0
    shutil.copy(next(rel.glob("answers/*")), rel / "answers" / f"{edition}-more.parquet")
    (rel / "manifest.json").write_text("{}")
    (rel / "CODEBOOK.md").unlink()
    with (rel / "SHA256SUMS").open("a") as sums:
        sums.write(f"{'0' * 64}  ../study.yaml\n")
    found = panelist.verify(rel)
    assert found.changed == ("manifest.json",) and len(found.added) == 1
    assert found.missing == ("CODEBOOK.md", "../study.yaml") and cli("verify", rel).code == 1


def test_bad_options_and_a_live_run_are_refused(study, out, rel, cli):
    panelist.run(study(), out)
    assert "Did you mean 'spss'" in cli("release", out, "--out", rel, "--formats", "spps").err
    assert "SPDX" in cli("release", out, "--out", rel, "--licence", "CC BY").err
    (out / "journal" / "part.jsonl").touch()
    assert "was killed" in cli("release", out, "--out", rel).err
    assert not rel.exists() and all_text(out)


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("at http://gpu7:8000/v1 now", "at [removed] now"),
        ("at http://gpu7 now", "at [removed] now"),
        ("on 192.168.0.12 or node.lab.internal", "on [removed] or [removed]"),
        (r"from C:\Users\me\w.gguf", "from w.gguf"),
        ('{"path":"/a/b/c.bin"}', '{"path":"c.bin"}'),
        ("from ~/w.gguf", "from w.gguf"),
        ("org/model, version 10.2.1 and/or https://doi.org/10.1/a", None),
    ],
)
def test_strict_text(text, clean):
    assert Redactor([]).data(text, strict=True) == (clean or text)
    assert Redactor([]).data(text) == text


def test_markdown_keeps_text_as_text():
    assert plain("[a](b) <i>\n# keyed_score") == r"\[a\](b) &lt;i&gt; # keyed_score"
    assert fenced("```\nx").startswith("````text\n")


@pytest.mark.parametrize(("name", "public"), [("/model", "model"), ("llama-3", "llama-3")])
def test_cleaning_spares_what_only_resembles_it(study, provider, out, rel, name, public):
    provider.script = lambda asked: completion(f"{asked.answer()} A role/model llama.", model=name)
    data = panelist.run(study({"name": name, "server": "llama"}), out)
    made = panelist.release(out, rel, formats=())
    assert made.answers["explanation"].equals(data.answers["explanation"])
    assert made.calls.select("model", "served_model").unique().rows() == [(public, public)]
    assert made.manifest.methods[public].startswith(f"{public} wrote")


def test_a_real_servers_path_and_address_stay_out(study, llama, out, rel, cli):
    model = {"base_url": llama, "max_tokens": 8}
    path = study(model, personas=None, factors=None, prompt="Be brief.", reasks=0)
    cli("run", path, "--out", out)
    data = panelist.open(out)
    made = panelist.release(out, rel)
    assert made.answers.equals(data.answers)
    assert "/" not in made.calls["served_model"].item()
    assert holding(rel, "127.0.0.1", "/model.gguf") == []


def test_ids_that_identify_people_become_numbers(tmp_path, rel):
    ids = ["5f1aa", "5f1bb", "5f1aa"]
    table = pl.DataFrame({"Prolific ID": ids, "FirstName": ["Ann", "Bob", "ann"]})
    table = table.with_columns(**{f"Q{i}": pl.Series([1, 2, 3]) for i in (1, 2, 3)})
    data = panelist.import_answers(table, tmp_path / "d")
    assert data.wide().select("persona_id", "repeat").rows() == [("1", 1), ("2", 1), ("1", 2)]
    panelist.release(data, rel, humans=True, formats="csv")
    assert holding(rel, "5f1aa", "5f1bb", "Ann") == []
    kept = panelist.import_answers(table, tmp_path / "kept", keep="Prolific ID")
    assert set(kept.wide()["persona_id"]) == set(ids)
    paired = panelist.import_answers(
        table.with_columns(persona_id=7), tmp_path / "p", id="Prolific ID"
    )
    assert set(paired.wide()["persona_id"]) == {"7"}


def test_people_stay_out_however_their_model_is_spelt(tmp_path, rel):
    mixed = people(tmp_path, FREE, model=["Human", "gpt"])
    assert panelist.release(mixed, rel, formats=()).wide()["respondent_id"].to_list() == ["bob"]


def test_an_earlier_duckdb_can_open_the_file_wherever_it_was_made(tmp_path):
    folder = tmp_path / "why? it's [1]*"
    made = panelist.release(people(folder, FREE), folder / "rel", humans=True, formats="duckdb")
    with duckdb.connect(shutil.copy(made.path / "data.duckdb", tmp_path)) as connection:
        query = "SELECT tags FROM duckdb_databases() WHERE NOT internal"
        assert connection.sql(query).fetchall() == [({"storage_version": "v1.3.0+"},)]


def test_a_licence_is_spelt_as_each_format_needs(tmp_path, rel):
    data = people(tmp_path, FREE)
    with pytest.raises(panelist.InputError, match="SPDX"):
        panelist.release(data, rel, humans=True, licence="CC-BY")
    panelist.release(data, rel, humans=True, formats=(), licence="odbl-1.0", authors="A lab")
    assert yaml.safe_load((rel / "CITATION.cff").read_text())["license"] == "ODbL-1.0"
    assert "license: odbl\n" in (rel / "README.md").read_text()
    croissant = json.loads((rel / "croissant.json").read_text())
    assert croissant["license"] == "https://spdx.org/licenses/ODbL-1.0.html"
    assert croissant["creator"] == [{"@type": "sc:Organization", "name": "A lab"}]


def test_the_checksums_do_not_depend_on_how_the_rows_are_filed(tmp_path, monkeypatch):
    monkeypatch.setattr("panelist.publishing.parts._USUAL_ROWS", 4)
    data, options = people(tmp_path, FREE), {"humans": True, "formats": ()}
    whole = panelist.release(data, tmp_path / "whole", **options)
    for number, rows in enumerate(data.answers.iter_slices(3), 1):
        rows.write_parquet(data.path / "answers" / f"data-{number:05}.parquet")
    split = panelist.release(data, tmp_path / "split", **options)
    assert (split.path / "SHA256SUMS").read_text() == (whole.path / "SHA256SUMS").read_text()
    assert split.answers.equals(data.answers) and len(list(split.path.glob("answers/*"))) == 2


def test_the_duckdb_file_has_the_same_bytes_where_it_is_compressed(tmp_path):
    data = people(tmp_path, FREE)
    rows = data.answers.sample(20_000, with_replacement=True, seed=1)
    rows = rows.with_columns(explanation=pl.format("So it is, {}.", pl.int_range(pl.len())))
    rows.write_parquet(next(data.path.glob("answers/*")))
    for name in "ab":
        write_duckdb(data, tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
