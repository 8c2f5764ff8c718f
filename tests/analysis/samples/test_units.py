"""Every interval counts the same independent units, and every seed is checked."""

import numpy as np
import polars as pl
import pytest

import panelist
from panelist.importing.survey.survey import Survey
from tests.stats.irt.irt_data import scale, table

SCORES = scale(p=4)[0]
CELLS = list("abcd")


def crossed(personas, repeats):
    """Each persona gives one set of answers, in every cell and repeat."""
    who = np.repeat(np.arange(personas), 4 * repeats)
    return table(SCORES[who], persona_id=who, cell=np.resize(CELLS, len(who)))


def survey(frame):
    return Survey(frame, items=["Q1", "Q2", "Q3", "Q4"], factors=["cell"])


def reliability_and_form(personas, repeats):
    source = survey(crossed(personas, repeats))
    (alone,) = panelist.reliability(source, boot=20)
    return alone, panelist.forms(source, source, labels="a,b", dif=False, boot=20)[0].forms[0]


def test_reliability_and_forms_give_one_interval():
    alone, form = reliability_and_form(60, 1)
    assert alone.resampled == form.resampled == "personas"
    assert alone.intervals["alpha"] == pytest.approx(form.intervals["alpha"])


@pytest.mark.parametrize("repeats", [1, 3])
def test_twelve_personas_give_no_interval_however_often_they_answer(repeats):
    alone, form = reliability_and_form(12, repeats)
    assert not alone.intervals and not form.intervals
    assert any("takes" in warning and "12" in warning for warning in alone.warnings)


def test_a_persona_in_four_cells_is_not_four_people():
    (once,) = panelist.grm(SCORES[:300])
    (crossing,) = panelist.grm(survey(crossed(300, 1)))
    assert crossing.uncertainty == "by persona"
    assert crossing.a_se == pytest.approx(once.a_se, rel=0.25)


@pytest.mark.parametrize("seed", [-1, 0.5, None])
@pytest.mark.parametrize(
    "name",
    [
        *("ega", "reliability", "dimensions", "grm", "forms", "irtree"),
        *("fidelity", "report", "sample_explanations"),
    ],
)
def test_a_seed_is_a_whole_number_from_zero(name, seed):
    frame = pl.DataFrame(SCORES)
    human = {"human": frame} if name == "fidelity" else {}
    with pytest.raises(panelist.InputError, match="whole number, 0 or more"):
        getattr(panelist, name)(frame, seed=seed, **human)
