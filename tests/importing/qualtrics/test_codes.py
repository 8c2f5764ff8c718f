"""Exports whose numbers for the options the survey's file does not give."""

import csv
import json

import pytest

import panelist
from panelist.errors import InputError
from tests.importing.qualtrics import surveys as q

CARRIED = {"DynamicChoices": {"Locator": "q://QID1/ChoiceGroup/DisplayedChoices"}}
# A choice was deleted, so Bus has the id 3 and the second place.
MODES = {1: "Car", 3: "Bus", 4: "Bike"}


@pytest.fixture
def imported(converted, tmp_path):
    """The answers after Q1, from (header, ImportId, wording, cell) for each column."""

    def read(question, *columns, modes=MODES, header_rows=3):
        _, survey = converted(q.block("A", q.mc(1, modes), question))
        columns = [("ResponseId", "_recordId", "Id", "R_1"), ("Q1", "QID1", "Which?", ""), *columns]
        names, ids, texts, cells = zip(*columns, strict=True)
        header = [names, texts, [json.dumps({"ImportId": one}) for one in ids]]
        with (path := tmp_path / "export.csv").open("w", newline="") as file:
            csv.writer(file).writerows([*header[:header_rows], cells])
        out = tmp_path / f"data{len([*tmp_path.iterdir()])}"
        panelist.import_answers(path, out, instrument=survey)
        return panelist.open(out).answers.remove(item="Q1")

    return read


@pytest.mark.parametrize(
    "question",
    [
        q.mc(2, None, **CARRIED),
        q.mc(2, ["Car", "Bus", "Bike"], RecodeValues={"1": "2.5", "2": "3", "3": "4"}),
        q.mc(2, ["Car", "Bus", "Bike"], RecodeValues={"1": "1", "2": "3", "3": "3"}),
    ],
)
def test_unknown_codes_are_refused_and_labels_import(imported, question):
    with pytest.raises(InputError, match="does not say which number"):
        imported(question, ("Q2", "QID2", "Which?", "3"))
    assert imported(question, ("Q2", "QID2", "Which?", "Bus"))["answer_label"].item() == "Bus"


def test_carried_codes_import_where_they_are_known(imported):
    cell, question = ("Q2", "QID2", "Which?", "3"), q.mc(2, None, **CARRIED)
    recoded = question | {"RecodeValues": {"x1": "1", "x3": "3", "x4": "2"}}
    found = [
        imported(question, cell, modes=["Car", "Bike", "Bus"]),
        imported(recoded, cell),
    ]
    assert [one["answer_label"].item() for one in found] == ["Bus"] * 2


@pytest.mark.parametrize("header_rows", [2, 3])
def test_carried_rows_go_by_their_import_ids_or_their_wording(imported, header_rows):
    question = q.question(2, "Matrix", "Likert", answers=q.AGREE, **CARRIED)
    columns = [(f"Q2_{n}", f"QID2_x{n}", f"Which? - {mode}", n) for n, mode in MODES.items()]
    assert imported(question, *columns, header_rows=header_rows)["score"].to_list() == [1, 3, 4]


def test_a_matrix_s_amounts_go_by_their_wording(imported):
    total = q.rules(Type="ChoicesTotal", ChoiceTotal="100")
    question = q.question(2, "Matrix", "CS", "Split", ["Now"], {2: "Road", 1: "Rail"}, **total)
    road, rail = ("Q2_1_1", "QID2_1_2"), ("Q2_1_2", "QID2_1_1")
    found = imported(question, (*road, "Split - Now - Road", 70), (*rail, "Split - Now - Rail", 30))
    assert found.select("answer_codes", "answer_amounts").rows() == [([1, 2], [30, 70])]
    with pytest.raises(InputError, match="does not say which number"):
        imported(question, (*road, "Split", 70), (*rail, "Split", 30))


def test_the_columns_of_a_maxdiff_are_not_taken_for_its_choices(imported):
    question = q.question(2, "Matrix", "MaxDiff", choices=["A", "B"], answers=["Best", "Worst"])
    with pytest.raises(InputError, match="Q2_pick1"):
        imported(question, ("Q2_1", "QID2_1", "Which? - A", 2), ("Q2_2", "QID2_2", "Which? - B", 1))
