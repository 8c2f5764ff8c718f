import json
import random
import re

import numpy as np
import polars as pl
import pytest

import panelist
from panelist.errors import InputError
from tests.analysis.scores.score_data import ANSWERS, CASES, EXPECTED, instrument, table


def planted(n, r, seed=0, shift=0):
    """Two traits that correlate at r, each behind four five-point items."""
    rng = np.random.default_rng(seed)
    traits = rng.multivariate_normal([0, 0], [[1, r], [r, 1]], n) + np.reshape(shift, (-1, 1))
    latent = np.repeat(traits, 4, axis=1) + rng.normal(size=(n, 8))
    return np.digitize(latent, [-1.8, -0.6, 0.6, 1.8]) + 1.0, traits


def test_r_and_htmt_agree_with_r(cli, tmp_path):
    instrument().save(tmp_path / "two.yaml")
    options = "--instrument", tmp_path / "two.yaml", "--with", "mood", "--json"
    (found,) = json.loads(cli("analyze", "correlations", CASES / "answers.csv", *options).out)
    assert found["names"] == ["a", "b", "mood = bad", "mood = flat", "mood = good"]
    for key in ("r", "htmt", "htmt2"):
        assert found[key][0][1] == found[key][1][0] == pytest.approx(EXPECTED[key], abs=1e-6)
    assert found["htmt"][0][2] is None and found["unit"] == "persona"


def test_the_planted_correlation_comes_back_once_disattenuated():
    scores, traits = planted(4000, 0.5)
    source = table(scores, age=np.round(40 + 10 * traits[:, 0]), sex=["f", "m"] * 2000)
    (found,) = panelist.correlations(source, instrument=instrument(), attributes="Age, sex")
    assert found.names == ("a", "b", "age", "sex = m")
    assert found.r[0, 1] < 0.42 and found.low[0, 3] < 0 < found.high[0, 3]
    assert found.disattenuated[0, 1:3] == pytest.approx([0.5, 1], abs=0.04)
    assert found.htmt[0, 1] == pytest.approx(0.5, abs=0.04)


def test_copies_of_personas_do_not_narrow_the_interval():
    scores = planted(60, 0.5)[0]
    copied = table(np.repeat(scores, 10, axis=0), persona_id=np.repeat(range(60), 10))
    (once,), (often,) = (
        panelist.correlations(one, instrument=instrument()) for one in (table(scores), copied)
    )
    assert often.low == pytest.approx(once.low) and often.high == pytest.approx(once.high)
    (few,) = panelist.correlations(copied[:80], instrument=instrument())
    assert np.isnan(few.low[0, 1]) and "It takes 20 personas" in " ".join(few.warnings)


def test_a_correlation_that_the_conditions_make_is_named():
    arm = np.arange(600) % 2
    source = panelist.Survey(table(planted(600, 0, shift=2 * arm - 1)[0], arm=arm), factors=["arm"])
    (found,) = panelist.correlations(source, instrument=instrument())
    assert found.r[0, 1] > 0.35 and abs(found.within_cells[0, 1]) < 0.1
    assert "2 cells add over" in found.warnings[-1]


def test_the_humans_stand_beside_with_the_difference():
    ours = table(planted(400, 0.9)[0], age=range(400))
    humans = table(planted(500, 0.2, seed=1)[0])
    (found,) = panelist.correlations(ours, instrument=instrument(), human=humans, attributes="age")
    (theirs,) = panelist.correlations(humans, instrument=instrument())
    assert found.human.r[0, 1] == pytest.approx(theirs.r[0, 1]) and np.isnan(found.human.r[0, 2])
    assert 0.3 < found.human.difference_low[0, 1] < 0.55 < found.human.difference_high[0, 1]
    assert "The humans' answers lack age." in found.warnings
    assert len(panelist.figure(found).axes[0].get_yticks()) == 3


def test_instruments_are_joined_by_respondent(study, provider, out):
    def answer(asked):
        number, rng = int(re.search(r"\d+", asked.prompt)[0]), random.Random(asked.prompt)
        if "Q5" in asked.items:
            return (
                "No." if number == 3 else asked.answer(lambda _: 4 - number % 4 + rng.randint(0, 1))
            )
        return asked.answer(lambda _: 1 + number % 4 + rng.randint(0, 1))

    provider.script = answer
    forms = [instrument("one", "aabb"), instrument("other", "aaaa", 5)]
    path = study(
        instruments=[form.model_dump(exclude_defaults=True, mode="json") for form in forms],
        personas=[{"role": f"pupil {k}", "rank": k % 4} for k in range(24)],
        reasks=0,
    )
    (found,) = panelist.correlations(panelist.run(path, out, progress=False), attributes="rank")
    assert found.names == ("one: a", "b", "other: a", "rank")
    assert found.pairs[0].tolist() == [48, 48, 46, 48]
    assert found.high[0, 2] < -0.8 and found.low[0, 3] > 0.8


def test_a_table_without_an_instrument_has_its_columns_correlated():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(50, 3)), ["x", "y", "z"], orient="row")
    (found,) = panelist.correlations(frame)
    assert found.names == ("x", "y", "z") and found.r == pytest.approx(
        np.corrcoef(frame.to_numpy().T)
    )
    with pytest.raises(InputError, match="is one, a"):
        panelist.correlations(ANSWERS, instrument=instrument(subscales="aaaaaaaa"))


def test_a_factor_is_not_said_to_inflate_its_own_correlation():
    arm = np.arange(200) % 2
    scores = planted(200, 0.5, shift=arm)[0]
    scores[:20, :4] = np.nan
    source = panelist.Survey(table(scores, arm=arm), factors=["arm"])
    (found,) = panelist.correlations(source, instrument=instrument(), attributes="arm")
    assert found.r[0, 2] > 0.2 and not any("with arm" in note for note in found.warnings)
    assert "(n = 180)" in found.summary()
