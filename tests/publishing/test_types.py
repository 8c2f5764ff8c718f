"""Releases of surveys with every type of item, and with flow."""

import polars as pl
import pyreadstat
import pytest

import panelist
from tests.importing.test_types import COMMUTE, EXPECTED, PLAIN, values
from tests.publishing.releases import holding


@pytest.fixture
def people(tmp_path):
    (tmp_path / "t.csv").write_text(PLAIN)
    return panelist.import_answers(tmp_path / "t.csv", tmp_path / "people", instrument=COMMUTE)


def test_every_format_carries_every_type(people, tmp_path, out):
    made = panelist.release(people, out, humans=True, wording=True, keep="more,mode")
    assert values(made) == EXPECTED and panelist.verify(out)
    assert ("data.duckdb", '"answer_amounts":[60.0,40.0]') in holding(
        out, '"answer_amounts":[60.0,40.0]'
    )
    _, about = pyreadstat.read_sav(out / "wide/commute.sav", metadataonly=True)
    assert about.column_names_to_labels["order_2"] == "Speed: its rank, from 1. Rank these."
    assert about.variable_value_labels["calm_NO_ANSWER"] == {9: "Unsure"}
    assert (about.variable_measure["mode"], about.variable_measure["km"]) == ("nominal", "scale")
    for ending in ("csv", "sav"):
        again = panelist.import_answers(
            out / f"wide/commute.{ending}", tmp_path / ending, instrument=COMMUTE
        )
        assert values(again) == EXPECTED
    codebook = (out / "CODEBOOK.md").read_text()
    assert "allocation" in codebook and "in all 100" in codebook and "Roads: its amount" in codebook
    assert "1 of the type ranking" in (out / "README.md").read_text()


def test_peoples_words_and_withheld_labels_stay_out(people, out):
    made = panelist.release(people, out, humans=True, formats="csv")
    assert not holding(out, "by boat", "Unsure", "Cannot say", "Roads", "Nearly done")
    assert "2 answers that people typed" in " ".join(made.notes)
    public, whole = (one.wide().drop("more", "mode_TEXT") for one in (made, people))
    assert public.equals(whole)


def test_only_what_a_piped_text_has_printed_is_public(study, provider, tmp_path, out):
    items = [
        {
            "id": "Q1",
            "text": "Do you rent a flat there?",
            "stem": "Think of {{ persona.home.town }} today.",
        },
        {"id": "Q2", "text": "Is {{ persona.boss }} fair to you?", "if": "persona.employed"},
    ]
    flow = [{"set": {"story": "A long and protected story."}}, "Q1", "Q2"]
    survey = {"name": "work", "options": {1: "No", 2: "Yes"}, "items": items, "flow": flow}
    personas = [
        {
            "role": "cook",
            "employed": True,
            "boss": "Ms Quill",
            "home": {"town": "Bath", "street": "Mill Lane"},
        },
        {
            "role": "poet",
            "employed": False,
            "boss": "Mr Vole",
            "home": {"town": "Ely", "street": "Fen Road"},
        },
    ]
    provider.script = lambda asked: "\n".join(f"{name}: 1: So." for name in asked.items)
    data = panelist.run(study(instruments=[survey], personas=personas), out, progress=False)
    made = panelist.release(data, tmp_path / "worded", wording=True, formats=())
    assert not holding(made.path, "Mr Vole", "Mill Lane", "Fen Road")
    assert made.answers.filter(role="cook").select("boss", "employed").row(0) == ("Ms Quill", True)
    rerun = made.path / "study.yaml"
    rerun.write_text(rerun.read_text().replace("http://your-server.invalid/v1", provider.url))
    again = panelist.run(rerun, tmp_path / "again", progress=False)
    assert set(again.calls["messages"]) == set(data.calls["messages"])
    blank = panelist.release(data, tmp_path / "blank", formats=())
    assert not holding(blank.path, "Think of", "fair to you", "protected story")
    assert blank.answers.filter(pl.col("status") == "not_shown").height == 2
