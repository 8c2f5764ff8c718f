import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from panelist.errors import InputError
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.instrument import Instrument
from tests.importing.surveys import CALM, saved, scale

SCORES = [[1, 2, 3], [3, np.nan, 1]]
QUALTRICS = """ResponseId,Q1,Q2,Q3,Q4
Response ID,Consent,Last week - I couldn’t sleep.,Last week - I felt calm.,Last week - I felt tense.
"{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}",,,
R_1,1,3,1,2
R_2,1,1,3,
"""


@pytest.mark.parametrize(
    ("text", "declared"),
    [
        ("q03,Q01,q2\n3,1,2\n1,3,\n", {}),
        ("Q1A,Q1I,Q2A,Q2I,Q3A,Q3I\n1,2,2,1,3,3\n3,1,,2,1,3\n", {}),
        ("calm_1,calm_2,calm_3\nnever,SOMETIMES , Often.\n3 - Often,,Never (1)\n", {}),
        ("How? [I felt calm.],2. I felt tense,I couldn&#39;t sleep.\n1,2,3\n3,,1\n", {}),
        (QUALTRICS, {}),
        ("Q1,Q2,Q3\n1,2,oft\n3,-9,1\n", {"missing": [-9], "labels": {"Oft": 3}}),
        ("Q1,Q2,Q3\n0,1,2\n2,Don't know,0\n", {"missing": "don’t know", "shift": 1}),
        ("Q1,Q2,Q3\n1,2,1\n3,,3\n", {"keyed": True}),
        ("z,a,b,c\n9,1,2,3\n9,3,,1\n", {"items": "a,b,c"}),
        ("x,Q2,Q3\n1,2,3\n3,,1\n", {"columns": {"q1": "X"}}),
        ("id,item,score\nb,Q3,1\na,Q1,1\na,Q2,2\na,Q3,Often\nb,Q1,3\n", {}),
    ],
)
def test_layouts_and_declarations_give_the_same_scores(tmp_path, text, declared):
    assert_array_equal(Survey(saved(tmp_path, text), **declared).read(CALM).scores, SCORES)


def test_tables_in_memory():
    frame = pd.DataFrame(SCORES, columns=CALM.ids, index=pd.Index(["a", "b"], name="id"))
    for table in (np.array(SCORES), frame, frame.astype(object), pl.from_pandas(frame)):
        assert_array_equal(Survey(table).read(CALM).scores, SCORES)
    assert Survey(frame).read(CALM).design["respondent_id"].to_list() == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "Title\n\nQ1,Q2,Q3\n1,2,3\n1,7,1\n",
            r"row 5, column 'Q2': 7 is off the 1-3 .*`missing=\[7]`",
        ),
        ("Q1,Q2,Q3\n1,2,2.5\n", "row 2, column 'Q3': 2.5 is off"),
        ("Q1,Q2,Q3\n1,0,2\n", "row 2, column 'Q2': 0 .* coded 0-2: if so, add `shift=1`"),
        ("Q1,Q2,Q3\n1,2,Oftn\n", "row 2, column 'Q3': 'Oftn' .* `labels={\"Oftn\": 3}`"),
        ("Q1,Q2,Q3\n1,2,2 - Often\n", "'2 - Often' is neither"),
        ("Q1,Q3,age\n1,2,30\n", '`columns={"Q2": "COLUMN"}`'),
        ("id,item,score\na,Q1,1\na,Q2,1\na,Q3,5\n", "row 4, item 'Q3': 5 is off"),
        ("id,item,score\na,Q1,1\na,Q1,2\n", "row 3: a answers Q1 a second time"),
        ("item,score\nQ1,1\n", "`id=`"),
    ],
)
def test_a_mistake_names_its_place_and_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        Survey(saved(tmp_path, text)).read(CALM)


def test_one_to_four_without_a_four_is_not_taken_for_zero_to_three():
    dass, scores = Instrument.load("dass42"), np.tile([1, 2, 3], (5, 14))
    with pytest.raises(InputError, match='`shift=-1` or use `instrument="dass42-1to4"`'):
        Survey(scores).read(dass)
    assert_array_equal(Survey(scores, shift=0).read(dass).scores, scores)
    assert_array_equal(Survey(scores, shift=-1).read(dass).scores, scores - 1)


def test_the_start_of_a_long_form_is_not_the_short_form():
    table = pl.DataFrame({f"Q{i}A": [0, 3] for i in range(1, 43)})
    with pytest.raises(InputError, match="longer form"):
        Survey(table).read(Instrument.load("dass21"))


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("id,Age,A1,A2,B1,hand,total\n1,30,1,2,3,1,6\n2,40,2,2,2,2,6\n", ("A1", "A2", "B1")),
        (
            ",calm,tense,sad,height,sex,notes\n0,1,2,3,180,1,\n1,2,2,1,165,2,\n",
            ("calm", "tense", "sad"),
        ),
    ],
)
def test_without_an_instrument_only_items_count_and_are_named(tmp_path, text, items):
    responses = Survey(saved(tmp_path, text)).read()
    assert responses.items == items
    assert ", ".join(items) in responses.notes[0] and "Not counted" in responses.notes[0]


@pytest.mark.parametrize(("cell", "message"), [("99", r"`missing=\[99]`"), ("x", "'x' is neither")])
def test_without_an_instrument_an_odd_cell_is_not_passed_over(tmp_path, cell, message):
    with pytest.raises(InputError, match=f"row 4, column 'a2'.*{message}"):
        Survey(saved(tmp_path, f"a1,a2,a3\n1,2,3\n2,3,1\n1,{cell},2\n")).read()


def test_spss_labels_outrank_its_numbering(tmp_path):
    import pyreadstat

    frame = pd.DataFrame({"Q1": [2, 0], "Q2": [1, 8], "Q3": [0, 2], "sex": [1, 2]})
    labels = {i: {0: "Often", 1: "Sometimes", 2: "Never", 8: "Refused"} for i in CALM.ids}
    labels["sex"] = {1: "male", 2: "female"}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels)
    responses = Survey(tmp_path / "a.sav", missing=["refused"]).read(CALM)
    assert_array_equal(responses.scores, SCORES)
    assert responses.design["sex"].to_list() == ["male", "female"]


def test_signs_tell_labels_apart(tmp_path):
    signs = scale("signs", ["Q1", "Q2"], {1: "--", 2: "-", 3: "+", 4: "++"})
    scores = Survey(saved(tmp_path, "Q1,Q2\n++,-\n--,+\n")).read(signs).scores
    assert scores.tolist() == [[4, 2], [1, 3]]


GRID = np.random.default_rng(0).integers(1, 5, (8, 3))
LINES = ["Q1,Q2,Q3", *(",".join(map(str, row)) for row in GRID)]


def test_pasted_files_repeat_their_header(tmp_path):
    path = saved(tmp_path, "\n".join([*LINES[:4], LINES[0], *LINES[4:]]))
    assert Survey(path).read().scores.tolist() == GRID.tolist()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([*LINES, ",".join(map(str, GRID.sum(axis=0)))], "row 10.*holds the sums"),
        ([*LINES, ",".join(f"{mean:.2f}" for mean in GRID.mean(axis=0))], "holds the means"),
        (["2.5,1.25,3", *LINES[1:]], "row 1 holds numbers, not names"),
    ],
)
def test_a_row_that_would_be_misread_is_refused(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        Survey(saved(tmp_path, "\n".join(lines))).read()


def test_groups_ids_and_items_in_another_case_are_the_same(tmp_path):
    text = "id,sex,item,score\np1,Male,Q1,1\nP1,,Q2,2\np2,male,q1,3\np2,,Q2,4\np3,Male,Q1,2"
    found = Survey(saved(tmp_path, text)).read()
    np.testing.assert_equal(found.scores, [[1, 2], [3, 4], [2, np.nan]])
    assert found.design["sex"].to_list() == ["Male"] * 3
    assert "'male' as 'Male' in sex" in " ".join(found.notes)


def test_a_frame_without_names_is_an_array():
    for frame in (pl.DataFrame(GRID), pd.DataFrame(GRID)):
        found = Survey(frame).read()
        assert (found.items, found.scores.tolist()) == (("Q1", "Q2", "Q3"), GRID.tolist())


def test_a_pattern_takes_no_timer_or_total_and_lists_what_it_took(tmp_path):
    path = saved(tmp_path, "a_1,a_2,a_t_First Click,a_total\n1,2,17.5,3\n2,3,40.1,5")
    found = Survey(path, items="a_*").read()
    assert found.items == ("a_1", "a_2") and "a_1, a_2." in found.notes[0]
    assert Survey(path, items="*_total").read().items == ("a_total",)
