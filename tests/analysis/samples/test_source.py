import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from panelist.analysis.samples.source import Pooled, samples
from panelist.errors import InputError
from panelist.importing.answers import import_answers
from panelist.importing.survey.survey import Survey
from tests.importing.surveys import CALM

LONG = pl.DataFrame(
    [
        (person, model, mood, repeat, item, 1 + (number + repeat + len(mood)) % 3)
        for person in ("ann", "bo")
        for model in ("m1", "m2")
        for mood in ("bad", "good")
        for repeat in (1, 2)
        for number, item in enumerate(CALM.ids)
    ],
    schema=["id", "model", "mood", "repeat", "item", "score"],
    orient="row",
)


@pytest.fixture(params=["table", "dataset"])
def source(request, tmp_path):
    def make(frame, name="d"):
        survey = Survey(frame, factors=["mood"])
        if request.param == "table":
            return survey
        return import_answers(survey, tmp_path / name, instrument=CALM).path

    return make


def test_models_stay_apart_unless_pooled(source):
    data = source(LONG)
    found = samples(data, instrument=CALM, by="Mood")
    assert [tuple(s.group.values()) for s in found] == [
        (model, mood) for model in ("m1", "m2") for mood in ("bad", "good")
    ]
    (pooled,) = samples(Pooled(data), instrument=CALM, where="mood = 'bad'")
    assert (pooled.group, pooled.n) == ({}, 8)
    assert_array_equal(pooled.keyed, pooled.scores * [1, -1, -1] + [0, 4, 4])


def test_cells_name_the_persona_only_where_it_repeats(source):
    repeated = samples(source(LONG), instrument=CALM)[0]
    once = samples(source(LONG.filter(repeat=1), "e"), instrument=CALM)[0]
    assert np.bincount(repeated.cells).tolist() == [2, 2, 2, 2]
    assert np.bincount(once.cells).tolist() == [2, 2]


def test_absent_rows_and_empty_ones_give_one_sample(source):
    refused = (pl.col("id") == "ann") & ((pl.col("item") == "Q1") | (pl.col("repeat") == 2))
    empty = LONG.with_columns(score=pl.when(refused).then(np.nan).otherwise("score"))
    a = samples(source(LONG.filter(~refused).reverse()), instrument=CALM)[0]
    b = samples(source(empty, "e"), instrument=CALM)[0]
    assert a.n == b.n == 6 and a.design.equals(b.design)
    assert_array_equal(a.scores, b.scores)
    assert_array_equal(a.cells, b.cells)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "mod"}, "Did you mean"),
        ({"where": "mood = 'x'"}, "No answers"),
        ({"where": "x y"}, "x y"),
    ],
)
def test_bad_questions(source, arguments, message):
    with pytest.raises(InputError, match=message):
        samples(source(LONG), instrument=CALM, **arguments)


def test_reference_tables_need_no_instrument(shared):
    for path in sorted(shared.glob("reference/*/data.csv")):
        (sample,) = samples(path)
        assert_array_equal(sample.scores, np.genfromtxt(path, delimiter=",", skip_header=1))
