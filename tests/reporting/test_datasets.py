"""Datasets of every shape, and where their reports go."""

import json
import re
import shutil
from importlib import import_module

import polars as pl
import pytest

import panelist
from panelist.reporting.phrases import named
from tests.reporting.data import NORMS, answers, instrument, long, only
from tests.validity.respondents import at_random, design

TEST = instrument()
BARE = only("design", "loss")


def browser_data(made):
    return json.loads(re.search(r'id="explanations-data">(.*?)</script>', made.path.read_text())[1])


def test_constant_answers_give_reasons_and_no_findings_of_structure(out):
    rows = long(answers(40).select(pl.all() * 0 + 2))
    made = panelist.report(rows, instrument=TEST, model="m", norms=NORMS, out=out)
    assert made.findings == ("Mean totals, on a scale of 4 to 16: calm 8.0 and tense 8.0.",)
    assert "Everyone has the same total on calm and tense" in " ".join(made.cautions)
    assert made.path.read_text().count("These data give nothing to draw") == 6
    assert "Cronbach" not in made.path.read_text()


def test_four_imported_people(out):
    made = panelist.report(answers(4), instrument=TEST, boot=5, out=out)
    assert made.cautions[0].startswith("With as few as 4 respondents")
    assert made.absent["explanations"] == "These answers have no explanations."
    assert {"comparisons", "forms", "fidelity"} < set(made.absent)


def test_a_run_that_lost_everything(study, provider, out):
    provider.script = lambda asked: "I cannot help with that."
    panelist.run(study(reasks=0), out, progress=False)
    made = panelist.report(out)
    assert made.cautions[0].startswith("12 answers of 12 could not be used (12 refused).")
    assert made.absent["reliability"] == "The dataset holds no usable answer."


def test_instruments_and_models_stay_apart(study, provider, out):
    provider.script = lambda asked: asked.answer(1 + (asked.body["model"] == "b"))
    models = [{"name": name, "base_url": provider.url} for name in "ab"]
    tests = [one.model_dump(exclude_defaults=True) for one in (TEST, instrument("other", ["x"]))]
    panelist.run(study(models=models, instruments=tests), out, progress=False)
    made = panelist.report(out, exclude=only("design", "distributions", "forms", "explanations"))
    assert "calm in mood 4.0 to 8.0" in made.findings[0] and "x in other" in made.findings[0]
    assert "instruments with the same subscales" in made.absent["forms"]
    menus = [facet["name"] for facet in browser_data(made)["facets"]]
    assert "The conditions differ in mood (" in made.path.read_text()
    assert "<dt>mood: " in made.path.read_text()
    assert menus == ["instrument", "model", "role", "mood", "item", "score"]


def test_the_verdict_leads_until_the_answers_change(study, provider, out):
    provider.script = at_random
    plain = {"tasks": None, "audit": None}
    (verdict,) = panelist.audit(study(**design(30, **plain)), out=out, boot=100, progress=False)
    made = panelist.report(out, exclude=only("audit"))
    assert made.findings == (f"stand-in: {verdict.headline()}",)
    assert "failed the audit" in made.cautions[0]
    html = made.path.read_text()
    assert html.index("Internal consistency failed") < html.index("<h2>Further cautions")
    assert "<code>panelist items adapt</code>" in html and "`panelist" not in html
    prose = panelist.report(out, exclude=only("audit", "design")).path.read_text()
    assert '"prose">30 respondents answered' in prose
    panelist.run(study(**design(31, **plain)), out, progress=False)
    assert (
        "not of the present answers" in panelist.report(out, exclude=only("audit")).absent["audit"]
    )


def test_people_in_a_merged_dataset_are_the_humans_and_its_release_is_reported(tmp_path, out):
    parts = [
        panelist.import_answers(answers(n), tmp_path / name, instrument=TEST, model=model)
        for n, name, model in ((20, "sim", "m"), (70, "staff", None))
    ]
    merged, sections = panelist.merge(parts, out), only("design", "distributions", "fidelity")
    made = panelist.report(merged, exclude=sections)
    assert "(humans " in made.findings[0] and {r.n for r in made.results["fidelity"]} == {20}
    assert made.findings[1].startswith("Whether totals are like the humans' is not established")
    assert all("30" in " ".join(result.warnings) for result in made.results["fidelity"])
    assert "20 respondents answered mood, as simulated by m" in made.path.read_text()
    assert "those of 70 people, from the dataset “staff”" in made.path.read_text()
    assert "fidelity" in panelist.report(merged, where="true", exclude=sections).absent
    panelist.release(merged, tmp_path / "public", formats="parquet")
    made = panelist.report(tmp_path / "public", out=tmp_path, exclude=sections)
    assert "Nothing here compares them with people's" in made.cautions[0]


def test_many_long_personas_get_a_seeded_sample_within_the_budget(out, monkeypatch):
    monkeypatch.setattr(import_module("panelist.reporting.browser"), "BUDGET", 100_000)
    bios = pl.Series("bio", [f"Person {k}. " + "Words. " * 300 for k in range(1000)])
    rows = long(answers(1000).with_columns(bios), lambda row: f"{row['id']} " + "<é" * 60)
    dataset = panelist.import_answers(rows, out, instrument=TEST, model="m")

    def sample(seed):
        made = panelist.report(dataset, seed=seed, exclude=only("design", "loss", "explanations"))
        data, html = browser_data(made), made.path.read_text()
        assert f"A sample of {len(data['rows'])} of the 8,000 explanations, drawn with seed" in html
        assert 100_000 < made.path.stat().st_size < 125_000 and "1,000 different values" in html
        return data

    data = sample(1)
    assert data == sample(1) != sample(2)
    counts = dataset.sql("SELECT count(*) FROM answers GROUP BY item, score ORDER BY item, score")
    assert [stratum[-1] for stratum in data["strata"]] == counts.to_series().to_list()
    for _, text, persona in data["rows"]:
        assert f"Person {data['texts'][text].split()[0]}." in data["personas"][persona]


def test_people_are_not_described_beside_their_words(out):
    rows = long(answers(40).with_columns(town=pl.format("Town {}", pl.int_range(40))))
    made = panelist.report(rows, instrument=TEST, out=out, exclude=only("explanations"))
    assert browser_data(made)["personas"] == [""]


def test_long_levels_keep_different_names():
    assert named({"bio": "a" * 50 + "x" + "a" * 50}) != named({"bio": "a" * 50 + "y" + "a" * 50})


def test_a_page_too_large_to_send_leaves_more_to_its_files(out, monkeypatch):
    monkeypatch.setattr(import_module("panelist.reporting.html"), "MAX_BYTES", 0)
    made = panelist.report(answers(99), instrument=TEST, out=out, exclude=only("grm"))
    assert made.path.read_text().count("<img") == 1 and "In the files only" in made.path.read_text()
    assert "download=" not in made.path.read_text()
    assert (out / "report-files" / "grm-items.svg").is_file()


def test_a_new_report_replaces_its_own_files_and_no_others(out):
    dataset = panelist.import_answers(answers(50), out, instrument=TEST)
    first = panelist.report(dataset, exclude=only("reliability"))
    assert first.path == out / "report.html"
    (mine := out / "report-files" / "reliability-mine.svg").write_text("mine")
    second = panelist.report(dataset, exclude=BARE)
    assert set(mine.parent.iterdir()) == {mine, *second.files} != {mine, *first.files}
    (thesis := out / "thesis.html").write_text("mine")
    with pytest.raises(panelist.InputError, match="is not a report"):
        panelist.report(dataset, out=thesis)
    assert thesis.read_text() == "mine"


def test_a_table_a_zip_and_a_release_are_reported_in_the_working_folder(
    cli, tmp_path, out, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    answers(50).with_columns(Q1=-9).write_csv("my people.csv")
    done = cli("report", "my people.csv", "--missing", "-9", "--without", ",".join(BARE))
    assert done.code == 0 and "50 answers of 400 could not be used" in done.out
    assert done.out.endswith(f"The report is {tmp_path / 'my-people-report.html'}\n")
    panelist.import_answers(answers(50), out)
    packed = shutil.make_archive("packed", "zip", out)
    assert panelist.report(packed, exclude=BARE).path == tmp_path / "out-report.html"
    (out / "SHA256SUMS").touch()
    assert panelist.report(out, exclude=BARE).path == tmp_path / "out-report.html"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--with", "irtee"], "Did you mean 'irtree'?"),
        (["--by", "grop"], "Did you mean 'group'?"),
        (["--factor", "grop"], "Did you mean 'group'?"),
        (["--levels", "a,b"], "--levels needs --factor"),
        (["--human-level", "group:1=a"], "need --human"),
        (["--human", "nowhere.csv"], "nowhere.csv"),
        (["--norms", "nowhere.csv"], "nowhere.csv"),
        (["--where", "Q9 ="], "query failed"),
        (["--boot", "-1"], "replicates"),
    ],
)
def test_a_wrong_option_is_an_error_and_writes_nothing(cli, out, options, message):
    panelist.import_answers(answers(20).with_columns(group=pl.lit("a")), out, instrument=TEST)
    done = cli("report", out, *options)
    assert done.code == 2 and message in done.err and not list(out.glob("report*"))
