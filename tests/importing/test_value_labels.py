"""Value labels that are not the instrument's word for word."""

import polars as pl
import pytest

from panelist import Survey
from panelist.errors import InputError
from tests.importing.surveys import CALM, scale

AGREE = ["Strongly disagree", "Disagree", "Neither", "Agree", "Strongly agree"]
FIVE = scale("five", ["Q1"], dict(enumerate(AGREE, 1)))
FROM_ZERO = scale("zero", ["Q1"], {0: "Never", 1: "Sometimes", 2: "Often"})
BARE = scale("bare", ["Q1"], dict.fromkeys(range(3), ""))
TURNED = "Completely agree|Somewhat agree|Undecided|Somewhat disagree|Completely disagree"
GERMAN = "Stimme voll zu|Stimme zu|Teils|Stimme nicht zu|Stimme gar nicht zu"


def counted(text, step=1, prefix=""):
    return {n: prefix.format(n) + label for n, label in enumerate(text.split("|")[::step], 1)}


def read(labels, form, answers=(1, 2), item="Q1", declared=None, **more):
    columns = dict.fromkeys(form.ids if form else ["Q1"], answers)
    survey = Survey(pl.DataFrame(columns), labels=declared or {}, **more)
    table = survey.cells()
    table.labels[item] = labels
    return survey.read(form, table)


@pytest.mark.parametrize(
    ("labels", "form", "expected"),
    [
        ({1: "1 - Never", 2: "2 - Sometimes", 3: "3 - Often"}, FROM_ZERO, [0, 1]),
        ({1: "Never (0)", 3: "Often (2)"}, FROM_ZERO, [0, 1]),
        ({1: "0", 2: "1", 3: "2"}, None, [0, 1]),
        ({-1: "Sijui", 1: "a", 2: "b", 3: "c"}, None, [1, 2]),
        (counted(TURNED), FIVE, [5, 4]),
        (counted(TURNED, -1), FIVE, [1, 2]),
        (counted(TURNED, prefix="{} - "), FIVE, [5, 4]),
        (counted(TURNED.replace("Undecided", "Neither")), FIVE, [5, 4]),
        ({1: "Fully agree", 5: "Fully disagree"}, FIVE, [5, 4]),
        ({1: "Never", 2: "At times", 3: "A lot"}, FROM_ZERO, [0, 1]),
        ({1: "0 - Kamwe", 2: "1 - Pengine", 3: "2 - Sana", 4: "Sijui"}, FROM_ZERO, [0, 1]),
        ({1: "0 - Kamwe", 2: "1 - Pengine", 3: "2 - Sana", 4: "Sijui"}, BARE, [0, 1]),
        ({0: "a", 1: "b", 2: "c"}, BARE, [1, 2]),
    ],
)
def test_labels_give_the_codes(labels, form, expected):
    assert read(labels, form).scores[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("labels", "form", "message"),
    [
        (counted(GERMAN), FIVE, '`labels={"Stimme voll zu": 1}`.*`labels={"Stimme voll zu": 5}`'),
        (counted(GERMAN, prefix="{} = "), FIVE, "run the other way"),
        (counted(GERMAN.replace("Teils", "Neither")), FIVE, "run the other way"),
        ({1: "Yes, fully", 5: "Do not agree"}, FIVE, "run the other way"),
        (counted("Strongly disagree|Mildly disagree|Mildly agree|Fully agree|?!"), FIVE, "matched"),
        ({1: "Fully disagree", 7: "Fully agree"}, FIVE, "7 = Fully agree.* cannot be matched"),
        (counted(f"{GERMAN}|Sijui"), FIVE, r'`missing=\["Sijui"]`'),
        ({1: "Nie", 2: "Manchmal", 3: "Oft"}, BARE, "run from 1 to 3.*`shift=-1`"),
    ],
)
def test_labels_of_unknown_meaning_are_refused(labels, form, message):
    with pytest.raises(InputError, match=message):
        read(labels, form)


def test_one_declared_label_says_which_way_a_translation_runs():
    for code, expected in ((5, [5, 4]), (1, [1, 2])):
        found = read(counted(GERMAN), FIVE, declared={"Stimme voll zu": code})
        assert found.scores[:, 0].tolist() == expected
        assert f"'Stimme zu' as {expected[1]}" in found.notes[0]


def test_a_label_beyond_the_scale_gets_no_score_in_any_language():
    found = read(counted(TURNED) | {9: "Sijui"}, FIVE, answers=(1, 9))
    assert found.no_answer[:, 0].tolist() == [False, True] and "Sijui" in found.notes[0]
    with pytest.raises(InputError, match=r'`missing=\["Sijui"]`'):
        read(FIVE.options | {6: "Sijui"}, FIVE, answers=(1, 6))


def test_keyed_answers_under_moved_labels_are_turned_back():
    labels = {0: "Never", 1: "Sometimes", 2: "Often"}
    assert read(labels, CALM, item="Q2", keyed=True, shift=0).scores[:, 1].tolist() == [2, 1]


def test_a_column_without_labels_is_not_trusted_beside_turned_ones():
    with pytest.raises(InputError, match="column 'Q2': it has no value labels"):
        read(counted("Often|Sometimes|Never"), CALM)
