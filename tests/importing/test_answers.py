import csv
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panelist.dataset.schema import ANSWER, with_design
from panelist.errors import InputError
from panelist.importing import answers as importing
from panelist.importing.answers import import_answers
from panelist.questionnaire.instrument import Instrument
from tests.importing.surveys import CALM, saved, scale

TABLE = "ID,Status,E-mail,mood,Q1,Q2,Q3\n007,done,a@example.com,good,1,1,\n008,,,bad,3,2,1\n"


def alpha(dataset):
    x = dataset.wide(keyed=True).select(dataset.instrument().ids).drop_nulls().to_numpy()
    k = x.shape[1]
    return round(k / (k - 1) * (1 - x.var(axis=0).sum() / x.sum(axis=1).var()), 2)


def test_a_table_becomes_a_dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "_PART_CELLS", 1)
    dataset = import_answers(
        saved(tmp_path, TABLE), tmp_path / "d", instrument=CALM, factors="mood"
    )
    manifest = dataset.manifest
    assert (manifest.kind, manifest.respondents) == ("import", "human")
    assert (list(manifest.attributes), list(manifest.factors)) == (
        ["ID", "source_Status"],
        ["mood"],
    )
    assert "E-mail" in manifest.source["notes"][0]
    answers = pl.read_parquet(tmp_path / "d" / "answers")
    assert answers.schema == with_design(manifest.design, ANSWER)
    assert answers.select("respondent_id", "score", "keyed_score", "status").rows()[:3] == [
        ("007", 1, 1, "ok"),
        ("007", 1, 3, "ok"),
        ("007", None, None, "missing"),
    ]
    assert dataset.scores["total"].to_list() == [None, 8]


def test_the_command_needs_no_instrument_and_never_overwrites(cli, tmp_path):
    command = "import", saved(tmp_path, TABLE), "--out", tmp_path / "d"
    done = cli(*command, "--model", "m", "--keep", "mood")
    assert "2 model respondents" in done.out and "Columns: mood." in done.out
    before = {path: path.read_bytes() for path in (tmp_path / "d").rglob("*.*")}
    assert cli(*command).code == 2
    assert before == {path: path.read_bytes() for path in (tmp_path / "d").rglob("*.*")}


def test_a_failure_leaves_nothing(tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(importing.Manifest, "write", full)
    with pytest.raises(OSError, match="No space"):
        import_answers(saved(tmp_path, TABLE), tmp_path / "d", instrument=CALM)
    assert [path.name for path in tmp_path.iterdir()] == ["answers.csv"]


HEADERS = ["id", "ID", "item", "score", "model", "repeat", "variant", "Q1", "Q2", "Q3", "q1", "Q4"]
HEADERS += [
    "",
    "*",
    "^a$",
    "explanation",
    "instrument",
    "persona_id",
    "column_x",
    "row",
    "Q1A",
    "Q1I",
]
CELLS = [
    "1",
    "2",
    "3",
    "",
    "Q1",
    "Q2",
    "Often",
    "NA",
    "-9",
    "1,5",
    '"',
    "é",
    "true",
    "1e+99",
    "a b",
]


@settings(max_examples=60)
@given(
    header=st.lists(st.sampled_from(HEADERS), min_size=1, max_size=4),
    rows=st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=4),
    items=st.booleans(),
    separator=st.sampled_from(",;\t"),
    instrument=st.sampled_from([CALM, None]),
)
def test_any_table_is_imported_soundly_or_refused(header, rows, items, separator, instrument):
    if items:
        header, rows = [*CALM.ids, *header], [["1", "2", "3", *row[: len(header)]] for row in rows]
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        path = saved(Path(folder), "\n".join(separator.join(row) for row in [header, *rows]))
        dataset = import_answers(path, Path(folder) / "d", instrument=instrument)
        answers = pl.read_parquet(dataset.path / "answers")
        assert set(answers["score"].drop_nulls()) <= set(dataset.instrument().options)
        assert answers.select("respondent_id", "variant", "item").is_unique().all()


def test_google_forms(shared, tmp_path):
    path = shared / "data/survey_exports/google_forms_flaky_tests.csv"
    header = next(csv.reader(path.read_text("utf-8").splitlines()))
    texts = [text.partition("[")[2][:-1] for text in header[3:11]]
    options = dict(enumerate(["Strongly disagree", "Disagree", "Agree", "Strongly agree"], 1))
    instrument = scale("flaky", [f"F{i}" for i in range(8)], options, texts)
    assert alpha(import_answers(path, tmp_path / "d", instrument=instrument)) == 0.73


def test_qualtrics(shared, tmp_path):
    path = shared / "data/survey_exports/qualtrics_voting_legitimacy.csv"
    labels = [
        "strongly disagree",
        "somewhat disagree",
        "neutral",
        "somewhat agree",
        "strongly agree",
    ]
    instrument = scale(
        "fair", [f"legitimacy_1_{i}" for i in range(1, 5)], dict(enumerate(labels, 1))
    )
    with pytest.raises(InputError, match=r'`labels={"stronlgy disagree": 1}`'):
        import_answers(path, tmp_path / "d", instrument=instrument)
    fixed = {"stronlgy disagree": 1}
    wide = import_answers(path, tmp_path / "d", instrument=instrument, labels=fixed).wide()
    assert (wide.height, wide["respondent_id"][0]) == (154, "R_0001")


def test_excel_by_declared_labels(shared, tmp_path):
    labels = ["Never", "Rarely", "Sometimes", "Very often", "Always"]
    path = shared / "data/survey_exports/excel_replication_survey.xlsx"
    codes = {label: code for code, label in enumerate(labels, 1)}
    dataset = import_answers(path, tmp_path / "d", labels=codes, missing=["I am not sure"])
    first = dataset.instrument().items[0].text
    raw = pl.read_excel(path).rename(lambda name: " ".join(name.split())).sort("ID")[first]
    assert dataset.wide()["Q1"].to_list() == [codes.get(label) for label in raw]


@pytest.mark.parametrize(
    ("name", "declared", "expected"),
    [
        ("semicolon_chatgpt_adoption.csv", {"items": "*advantage*", "missing": [-9]}, 0.79),
        ("spss_work_wellbeing.sav", {"items": "WGS_*"}, 0.93),
    ],
)
def test_published_alphas(shared, tmp_path, name, declared, expected):
    path = shared / "data/survey_exports" / name
    assert alpha(import_answers(path, tmp_path / "d", **declared)) == expected


def test_openpsychometrics(shared, tmp_path):
    path = shared / "data/dass/dass42_openpsychometrics_5000.csv"
    with pytest.raises(InputError, match="coded 1-4: if so, add `shift=-1` or use `instrument="):
        import_answers(path, tmp_path / "d", instrument="dass42")
    scores = import_answers(path, tmp_path / "d", instrument="dass42", shift=-1).scores
    assert scores.filter(subscale="depression")["total"].mean() == pytest.approx(21.04, abs=0.005)
    raw = import_answers(shared / "data/dass/raw_layout_standin_pwe_data.csv", tmp_path / "e")
    first = raw.sql("SELECT item, score, item_position FROM answers LIMIT 2").rows()
    assert first == [("Q1A", 4, 18), ("Q2A", 1, 6)]


def test_scores_that_are_keyed_already(shared, tmp_path):
    key = pl.read_csv(shared / "data/instruments/asi_key.csv").rows()
    items = [{"id": f"Q{i}", "subscale": name, "reverse": sign < 0} for i, name, sign in key]
    asi = Instrument(name="asi", options=dict.fromkeys(range(6), ""), items=items)
    path = shared / "data/llm_sexism/wide/Dolphin3.0-Llama3.1-8B__chatbot_arena_conv__ASI.csv"
    dataset = import_answers(path, tmp_path / "d", instrument=asi, keyed=True, model="dolphin")
    raw = pl.read_csv(path).sort("question_id")
    keyed, answered = (dataset.wide(keyed=k).select(asi.ids).to_numpy() for k in (True, False))
    np.testing.assert_array_equal(keyed, raw.drop("question_id").to_numpy())
    np.testing.assert_array_equal(answered[:, 2], 5 - keyed[:, 2])
