"""Every type of item, in the layouts in which tools and people save it."""

import csv
import json

import polars as pl
import pytest

import panelist
from panelist.errors import InputError
from panelist.files.spreadsheet import write_csv
from panelist.importing.survey.typed.numbers import TypedNumbers

ITEMS = [
    {
        "id": "calm",
        "text": "I stay calm.",
        "options": {1: "No", 2: "Some", 3: "Yes", 9: "Unsure"},
        "no_answer": [9],
    },
    {
        "id": "mode",
        "type": "choice",
        "text": "How do you travel?",
        "options": {1: "Car", 2: "Bus", 7: "Other"},
        "other": [7],
    },
    {"id": "km", "type": "number", "text": "How many km?", "min": 0, "max": 2000},
    {
        "id": "why",
        "type": "multi",
        "text": "Why so?",
        "options": {1: "Cost, mostly", 10: "Time", 3: "Habit", 9: "Cannot say"},
        "no_answer": [9],
    },
    {
        "id": "order",
        "type": "ranking",
        "text": "Rank these.",
        "options": {1: "Price", 2: "Speed", 3: "Ease"},
    },
    {"id": "note", "type": "display", "text": "Nearly done."},
    {
        "id": "split",
        "type": "allocation",
        "text": "Split 100 points.",
        "options": {1: "Roads", 2: "Rail"},
        "total": 100,
    },
    {"id": "more", "type": "text", "text": "Anything else?"},
]
COMMUTE = panelist.Instrument(name="commute", items=ITEMS)
VALUES = ["status", "score", "answer_label", "answer_number", "answer_codes", "answer_amounts"]
EXPECTED = [
    ("ok", 3, "Yes", None, None, None, None),
    ("ok", 7, "Other", None, None, None, "by boat"),
    ("ok", None, None, 12.5, None, None, None),
    ("ok", None, None, None, [1, 10], None, None),
    ("ok", None, None, None, [2, 3, 1], None, None),
    ("ok", None, None, None, [1, 2], [60, 40], None),
    ("ok", None, None, None, None, None, "1.50"),
    ("no_answer", None, "Unsure", None, None, None, None),
    ("ok", 2, "Bus", None, None, None, None),
    ("missing", None, None, None, None, None, None),
    ("no_answer", None, "Cannot say", None, None, None, None),
    ("missing", None, None, None, None, None, None),
    ("ok", None, None, None, [1, 2], [0, 100], None),
    ("missing", None, None, None, None, None, None),
]


def values(data):
    return data.answers.select(*VALUES, "answer_text").rows()


def qualtrics(path, columns, finished="1"):
    """`columns` has each header's wording and cells."""
    size = len(next(iter(columns.values()))) - 1
    own = {
        "StartDate": ["Start Date", *["2026-01-01"] * size],
        "EndDate": ["End Date", *["2026-01-01"] * size],
        "Finished": ["Finished", *[finished] * size],
    }
    cells = [
        [h, w, json.dumps({"ImportId": h}), *rest] for h, (w, *rest) in (own | columns).items()
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(zip(*cells, strict=True))
    return path


AS_CODES = {
    "calm": ["I stay calm.", 3, 9],
    "mode": ["How do you travel? - Selected Choice", 7, 2],
    "mode_7_TEXT": ["How do you travel? - Other - Text", "by boat", -99],
    "km": ["How many km?", "12,5 km", -99],
    "why": ["Why so?", "1,10", 9],
    # The suffixes are the choices' ids, and in another order than the codes.
    "order_2": ["Rank these. - Price", 3, -99],
    "order_3": ["Rank these. - Speed", 1, -99],
    "order_1": ["Rank these. - Ease", 2, -99],
    "split_4": ["Split 100 points. - Roads", 60, 0],
    "split_5": ["Split 100 points. - Rail", 40, 100],
    "more": ["Anything else?", "1.50", ""],
}
AS_LABELS = AS_CODES | {
    "calm": ["I stay calm.", "Yes", "Unsure"],
    "mode": ["How do you travel? - Selected Choice", "Other", "Bus"],
    "why": ["Why so?", "Cost, mostly,Time", "Cannot say"],
}
SPLIT = {name: cells for name, cells in AS_CODES.items() if name != "why"} | {
    "why_1": ["Why so? - Cost, mostly", 1, 0],
    "why_10": ["Why so? - Time", "Time", ""],
    "why_3": ["Why so? - Habit", "", ""],
    "why_9": ["Why so? - Cannot say", 0, 1],
}


@pytest.mark.parametrize("columns", [AS_CODES, AS_LABELS, SPLIT])
def test_qualtrics_layouts_give_the_same_answers(tmp_path, out, columns):
    data = panelist.import_answers(qualtrics(tmp_path / "q.csv", columns), out, instrument=COMMUTE)
    assert values(data) == EXPECTED
    assert list(data.manifest.design) == ["StartDate", "EndDate", "Finished"]
    assert data.answers.filter(pl.col("item") != "calm")["subscale"].count() == 0
    assert data.scores["total"].to_list() == [3, None]


PLAIN = """id;calm;mode;mode_other;km;why;order;split;more
a;3;7;by boat;12,5;1,10;2,3,1;1=60, 2=40;1.50
b;9;Bus;;;9;;Rail=100;
"""
FORM = """Timestamp,I stay calm.,How do you travel?,How many km?,Why so?,Rank these. [Price],\
Rank these. [Speed],Rank these. [Ease],Split 100 points. [Roads],Split 100 points. [Rail],\
Anything else?
2026/01/01 9:00:00,Yes,by boat,12.5,"Cost, mostly;Time",3rd,1st,2nd,60,40,1.50
2026/01/01 9:05:00,Unsure,Bus,,Cannot say,,,,,100,
"""


@pytest.mark.parametrize("text", [PLAIN, FORM])
def test_plain_tables_and_google_forms_give_them_too(tmp_path, out, text):
    (tmp_path / "t.csv").write_text(text)
    assert values(panelist.import_answers(tmp_path / "t.csv", out, instrument=COMMUTE)) == EXPECTED


@pytest.mark.parametrize("view", ["wide", "answers"])
def test_our_own_tables_come_back(tmp_path, view):
    path = qualtrics(tmp_path / "q.csv", AS_CODES | {"more": ["Anything else?", "=1+1", "n/a"]})
    data = panelist.import_answers(path, tmp_path / "first", instrument=COMMUTE)
    write_csv(data.wide() if view == "wide" else data.answers, tmp_path / "own.csv")
    again = panelist.import_answers(tmp_path / "own.csv", tmp_path / "again", instrument=COMMUTE)
    assert values(again) == values(data) and again.manifest.design == data.manifest.design
    assert data.wide().select(pl.nth(range(9, 24))).row(0, named=True) == {
        "calm": 3, "calm_NO_ANSWER": None, "mode": 7, "mode_TEXT": "by boat", "km": 12.5,
        "why_1": 1, "why_10": 1, "why_3": 0, "why_9": 0, "order_1": 3, "order_2": 1, "order_3": 2,
        "split_1": 60, "split_2": 40, "more": "=1+1",
    }  # fmt: skip


def test_answers_that_break_the_rules_have_a_status_and_no_value(tmp_path, out):
    odd = {"km": ["How many km?", "10-20", 5000], "why": ["Why so?", "1,9", 3]}
    odd |= {
        "order_2": ["Rank these. - Price", 1, ""],
        "split_4": ["Split 100 points. - Roads", 59, 0],
    }
    path = qualtrics(tmp_path / "q.csv", AS_CODES | odd)
    data = panelist.import_answers(path, out, instrument=COMMUTE)
    lost = data.answers.filter(pl.col("status").is_in(["invalid", "unreadable"]))
    assert lost.select("item", "status").rows() == [
        ("km", "unreadable"), ("why", "invalid"), ("order", "invalid"), ("split", "invalid"),
        ("km", "invalid"),
    ]  # fmt: skip
    assert not any(lost[name].count() for name in VALUES[1:])
    assert "km (1, first in row 4)" in " ".join(data.manifest.source["notes"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mode": ["How do you travel?", "Buss", 2]}, r"row 4, column 'mode'.*\"Buss\": 2"),
        ({"why": ["Why so?", "1,4", 9]}, "'4' is no option of why"),
        ({"split_4": ["", 60, 0], "split_5": ["", 40, 100]}, "none is known to be that of its"),
    ],
)
def test_what_names_no_option_is_refused(tmp_path, out, changes, message):
    path = qualtrics(tmp_path / "q.csv", AS_CODES | changes)
    with pytest.raises(InputError, match=message):
        panelist.import_answers(path, out, instrument=COMMUTE)


@pytest.mark.parametrize("kind", ["rating", "choice"])
def test_a_label_that_is_a_number_is_not_taken_for_a_code(tmp_path, kind):
    item = {"id": "kids", "type": kind, "options": {1: "0", 2: "1", 3: "2", 4: "3 or more"}}
    kids = panelist.Instrument(name="kids", items=[item])

    def scores(name, cells, finished):
        path = qualtrics(tmp_path / "q.csv", {"kids": ["", *cells]}, finished)
        return (
            panelist.import_answers(path, tmp_path / name, instrument=kids).wide()["kids"].to_list()
        )

    assert scores("labels", [1, 2], "True") == [2, 3]
    assert scores("codes", [1, 2], "1") == [1, 2]
    assert scores("words", [1, "3 or more"], "") == [2, 4]
    with pytest.raises(InputError, match="may be the codes or the labels"):
        panelist.import_answers(pl.DataFrame({"kids": [1, 2]}), tmp_path / "x", instrument=kids)


@pytest.mark.parametrize(("cells", "finished"), [([4, 6], "1"), ([3, 5], "True")])
def test_an_export_may_code_a_scale_its_own_way(tmp_path, out, cells, finished):
    export = {"import_id": "QID7", "codes": {code: code + 1 for code in range(11)}}
    item = {"id": "likely", "options": dict.fromkeys(range(11), ""), "export": export}
    path = qualtrics(tmp_path / "q.csv", {"QID7": ["", *cells]}, finished)
    data = panelist.import_answers(
        path, out, instrument=panelist.Instrument(name="n", items=[item])
    )
    assert data.wide()["likely"].to_list() == [3, 5]


@pytest.mark.parametrize(
    ("typed", "others", "number"),
    [
        ("12 hours", [], 12), ("1 hour", [], 1), ("$1,200", [], 1200), ("50,000", [], 50_000),
        ("1 200,5", [], 1200.5), ("1.200,50", [], 1200.5), ("１２", [], 12), ("−3", [], -3),
        (".5", [], 0.5), ("7.", [], 7), ("1,200", ["2.5"], 1200), ("1.200", ["2,5"], 1200),
        ("1,200", [], None), ("20 minutes", [], None), ("20-30", [], None), ("20+", [], None),
        ("about 20", [], None), ("5k", [], None), ("1/2", [], None), ("1½", [], None),
        ("20 or more", [], None), ("5%", [], None), ("1.2.3", [], None), ("9" * 400, [], None),
    ],
)  # fmt: skip
def test_numbers_as_people_type_them(typed, others, number):
    assert TypedNumbers([typed, *others], "How many hours or more?", False).read(typed) == number


def test_open_answers_that_identify_people_are_not_stored(tmp_path):
    items = [{"id": "who", "type": "text", "text": "Your full name"}, ITEMS[-1]]
    flow = ["who", {"set": {"greeting": "Dear {{ answers.who }}"}}, "more"]
    survey = panelist.Instrument(name="open", items=items, flow=flow)
    table = pl.DataFrame(
        {"who": ["Ada Quill", None], "more": ["Fine.", "ada@example.org"], "greeting": "Dear Ada"}
    )
    data = panelist.import_answers(table, tmp_path / "a", instrument=survey)
    assert data.answers["answer_text"].to_list() == ["[removed]", "Fine.", None, "[removed]"]
    assert not data.manifest.design
    kept = panelist.import_answers(table, tmp_path / "b", instrument=survey, keep="who")
    assert kept.wide()["who"].to_list() == ["Ada Quill", None]


def test_an_attribute_keeps_clear_of_the_answers_own_columns(tmp_path):
    table = pl.DataFrame({"calm": [1], "more": ["Fine."], "Answer_Text": ["mine"]})
    typed = panelist.import_answers(
        table, tmp_path / "a", instrument=COMMUTE.only(["calm", "more"])
    )
    assert typed.answers.select("source_Answer_Text", "answer_text").row(1) == ("mine", "Fine.")
    rated = panelist.import_answers(table, tmp_path / "b", instrument=COMMUTE.only(["calm"]))
    assert rated.answers.select("Answer_Text", "panelist_answer_text").row(0) == ("mine", None)
