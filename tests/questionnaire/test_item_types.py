"""How items of each type are written, checked and kept."""

import polars as pl
import pytest

import panelist
from panelist.errors import InputError
from panelist.questionnaire.instrument import Instrument
from tests.fieldwork.test_types import COMMUTE

YES_NO = {2: "No", 1: "Yes"}


@pytest.mark.parametrize("ending", ["yaml", "json"])
def test_a_saved_survey_is_the_same_survey(tmp_path, ending):
    last = {"id": "x", "type": "text", "if": "answers.km > 1"}
    survey = Instrument(**COMMUTE | {"items": [*COMMUTE["items"], last]})
    survey.save(path := tmp_path / f"survey.{ending}")
    again = Instrument.load(path)
    assert (again, again.digest) == (survey, survey.digest)
    assert list(again.items[0].options) == [3, 1, 7, 9]
    assert again.subscales == {"commute": ("bus", "tram")}
    assert [item.stem for item in again.ratings] == ["How good is each?"] * 2


def test_the_order_of_a_choices_options_is_part_of_its_content():
    def digest(kind, options):
        return Instrument(name="a", items=[{"id": "a", "type": kind, "options": options}]).digest

    ascending = dict(sorted(YES_NO.items()))
    assert digest("choice", YES_NO) != digest("choice", ascending)
    assert digest("rating", YES_NO) == digest("rating", ascending)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"type": "slider"}, "'rating', 'choice'"),
        ({"type": "choice"}, "`options` is missing, which a needs"),
        ({"type": "display"}, "every item is a `display`"),
        ({"type": "text", "options": YES_NO}, "takes no `options`"),
        ({"options": YES_NO, "min": 0}, "takes no `min`"),
        ({"type": "choice", "options": YES_NO, "reverse": True}, "takes no `reverse`"),
        ({"type": "choice", "options": YES_NO, "other": 3}, "`other` lists 3"),
        ({"type": "number", "min": 5, "max": 1}, "above `max`"),
        ({"type": "number", "min": 0.2, "max": 0.8, "integer": True}, "no whole number"),
        ({"type": "multi", "options": YES_NO, "max": 3}, "of which there are 2"),
        ({"type": "multi", "options": YES_NO, "min": 2, "exclusive": 2}, "chosen together"),
        ({"type": "ranking", "options": YES_NO, "max": 1.5}, "whole number from 1 to 2"),
        ({"type": "allocation", "options": YES_NO}, "needs a `total`"),
        ({"options": YES_NO, "rows": "Buses"}, "a matrix needs `rows`"),
    ],
)
def test_an_item_that_cannot_be_answered_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        Instrument(name="a", items=[{"id": "a"} | keys])


def test_a_mistake_after_a_matrix_is_placed_on_its_own_line(tmp_path):
    (path := tmp_path / "a.yaml").write_text(
        "items:\n- {id: m, type: text, rows: [a, b]}\n- {id: x, type: txt}\n- {id: y, type: text}"
    )
    with pytest.raises(InputError, match="line 3"):
        Instrument.load(path)


TABLE = """\
ID;Type;Text;Options;Subscale;Min;Max;Integer;Total;Other;Exclusive;Stem;If;Shuffle;Options if
intro;Display;Hello.;;;;;;;;;;;;
mode;Choice;How?;"2=Bus; 1=Car; 7=Other";;;;no;;7;;;;yes;
a;;Buses.;"1=Bad; 2=Good";liking;;;no;;;;How good?;;no;
b;rating;Trams.;;liking;;;;;;;How good?;;;
km;number;How far?;;;0;200.5;yes;;;;;answers.mode in [1, 2];;
why;multi;Why?;"1=Cost; 2=Time; 3=None";;1;2;;;;3;;;;"1: answers.km > 1; 2: answers.a == 2"
split;allocation;Split.;"1=Road; 2=Rail";;;;;100;;;;;;
"""


def test_a_table_takes_every_key(tmp_path):
    (path := tmp_path / "trip.csv").write_text(TABLE)
    reasons = {"options": {1: "Cost", 2: "Time", 3: "None"}, "min": 1, "max": 2, "exclusive": 3}
    written = Instrument(name="trip", options={1: "Bad", 2: "Good"}, items=[
        {"id": "intro", "type": "display", "text": "Hello."},
        {"id": "mode", "type": "choice", "text": "How?", "other": 7, "shuffle": True,
         "options": {2: "Bus", 1: "Car", 7: "Other"}},
        {"text": "How good?", "subscale": "liking", "rows": {"a": "Buses.", "b": "Trams."}},
        {"id": "km", "type": "number", "text": "How far?", "min": 0, "max": 200.5, "integer": True,
         "if": "answers.mode in [1, 2]"},
        {"id": "why", "type": "multi", "text": "Why?", **reasons,
         "options_if": {1: "answers.km > 1", 2: "answers.a == 2"}},
        {"id": "split", "type": "allocation", "text": "Split.", "total": 100,
         "options": {1: "Road", 2: "Rail"}},
    ])  # fmt: skip
    assert Instrument.load(path).digest == written.digest
    frame = pl.DataFrame({"text": ["Age?"], "type": ["number"], "max": [99.0]})
    assert Instrument(name="a", items=frame).items[0].max == 99


def test_a_table_of_ratings_may_describe_its_scale_in_columns_of_those_names():
    frame = pl.DataFrame({"text": ["I am calm.", "I rest."]})
    described = frame.with_columns(type=pl.lit("Likert"), min=0, max=2)
    assert (
        len({Instrument(name="a", options=YES_NO, items=f).digest for f in (frame, described)}) == 1
    )


def test_the_item_lab_says_that_it_takes_only_ratings():
    with pytest.raises(InputError, match=r"works on ratings.*mode"):
        panelist.check_items(Instrument(**COMMUTE))


def test_a_faulty_only_item_gets_one_message():
    with pytest.raises(InputError) as raised:
        Instrument(name="s", items=[{"id": "a", "type": "single", "text": "Which?"}])
    assert "single" in str(raised.value) and "at least 1" not in str(raised.value)
