"""A column's id never outranks its wording."""

from dataclasses import replace

import polars as pl
import pytest

from panelist import Survey
from panelist.errors import InputError
from tests.importing.surveys import scale

TEXTS = ["I am calm.", "I am rested.", "I sleep well."]
FORM = scale("ease", ["Q1", "Q2", "Q3"], dict.fromkeys(range(1, 6), ""), TEXTS)
NEAR = "I am calm today|I am well rested|I sleep very well"
GERMAN = "Ich bin ruhig|Ich bin ausgeruht|Ich schlafe gut"


def read(wording, stem="Q", **declared):
    questions = {f"{stem}{n}": text for n, text in enumerate(wording.split("|"), 1)}
    survey = Survey(pl.DataFrame({c: [n] for n, c in enumerate(questions, 1)}), **declared)
    return survey.read(FORM, replace(survey.cells(), questions=questions))


@pytest.mark.parametrize(
    ("wording", "declared"),
    [
        (f"{NEAR}|How old are you?", {}),
        ("calm|rest|sleep|age", {}),
        ("Ease item 1|Ease item 2|Ease item 3|Age", {}),
        ("Do you agree?|Do you agree?|Do you agree?|Age", {}),
        (GERMAN, {}),
        (f"{GERMAN}|Alter", {"stem": "ease_"}),
        (f"{GERMAN}|Alter", {"items": "Q1,Q2,Q3"}),
    ],
)
def test_other_wordings_of_the_same_items_pass(wording, declared):
    assert read(wording, **declared).scores.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("wording", "message"),
    [
        (f"Do you consent?|{NEAR}", '`columns={"Q1": "Q2", "Q2": "Q3", "Q3": "Q4"}`'),
        ("I am well rested|I am calm today|I sleep well", '`columns={"Q1": "Q2", "Q2": "Q1"}`'),
        ("Do you consent?|I am rested|I sleep well", "'Q1' is worded 'Do you consent"),
        (f"Stimmen Sie zu?|{GERMAN}", "'Q1' is worded 'Stimmen.*`items="),
    ],
)
def test_an_id_that_its_wording_belies_is_refused(wording, message):
    with pytest.raises(InputError, match=message):
        read(wording)


def test_named_columns_settle_it_and_a_translation_has_a_note():
    for declared in ({"items": "Q2,Q3,Q4"}, {"columns": {"Q1": "Q2", "Q2": "Q3", "Q3": "Q4"}}):
        for wording in (NEAR, GERMAN):
            assert read(f"Consent?|{wording}", **declared).scores.tolist() == [[2, 3, 4]]
    assert "matched by their ids alone" in read(GERMAN).notes[0]
