"""Ways in which an analysis could give a wrong number without a word, and must not."""

import json
import time

import numpy as np
import polars as pl
import pytest

import panelist
from panelist import progress
from panelist.analysis.samples.source import samples
from panelist.errors import InputError
from panelist.progress import counted, listener
from panelist.stats.factor.reliability_tests import feldt_paired
from tests.stats.irt.irt_data import scale, table

SCORES = scale(p=6)[0]
NOISE = np.random.default_rng(0).permuted(SCORES, axis=0)
IDS = [f"Q{j}" for j in range(1, 7)]


def said(result):
    return " ".join(result.warnings)


def instrument(name):
    items = [{"id": item, "text": f"{name} {item}."} for item in IDS]
    return {"name": name, "options": {k: f"Level {k}" for k in range(1, 5)}, "items": items}


def loaded(name):
    return panelist.Instrument.model_validate(instrument(name))


@pytest.mark.parametrize("estimator", ["ML", "WLSMV"])
def test_noise_is_not_invariant_with_real_answers(estimator):
    both = table(np.vstack([SCORES, NOISE]), kind=["real"] * 400 + ["noise"] * 400)
    (result,) = panelist.cfa(both, invariance="kind", estimator=estimator)
    assert result.supported is None
    assert "do not clearly correlate in kind = noise" in said(result)


def test_the_good_fit_of_noise_is_called_vacuous():
    rng = np.random.default_rng(1)
    weak = 0.25 * rng.normal(size=(300, 1)) + rng.normal(size=(300, 6))
    (result,) = panelist.cfa(weak, estimator="ML")
    assert result.fit["rmsea"] < 0.05 and "Noise fits any model" in said(result)
    assert "Noise" not in said(panelist.cfa(SCORES, estimator="ML")[0])


def test_describe_checks_the_humans_coding_without_an_instrument():
    with pytest.raises(InputError, match="1 to 4 and the human ones from 0 to 3"):
        panelist.describe(SCORES, human=SCORES - 1)
    (result,) = panelist.describe(SCORES, human=panelist.Survey(SCORES - 1, shift=1))
    assert result.human.mean == result.mean
    # One group need not reach the ends of the scale.
    groups = table(np.vstack([SCORES, np.full((5, 6), 2)]), role=["b"] * 400 + ["a"] * 5)
    assert len(panelist.describe(groups, by="role", human=SCORES)) == 2


def test_one_human_table_does_not_pass_for_two_instruments(study, out):
    data = panelist.run(study(instruments=[instrument("hope"), instrument("fear")]), out)
    for analysis in (panelist.describe, panelist.fidelity):
        with pytest.raises(InputError, match="'Q1' fits both"):
            analysis(data, human=table(SCORES))
    people = panelist.import_answers(SCORES, out.parent / "people", instrument=loaded("hope"))
    assert "otherwise" not in said(panelist.describe(data, instrument="hope", human=people)[0])
    assert "answered hope" in said(panelist.describe(data, instrument="fear", human=people)[0])


def test_a_group_in_which_nobody_answered_is_named():
    scores = np.vstack([SCORES, np.full((5, 6), np.nan)])
    (sample,) = samples(table(scores, role=["a"] * 400 + ["b"] * 5), by="role")
    assert "Nobody answered, so there is no result, in: (role = b)." in sample.warnings


def test_forms_passes_on_the_corrected_p_and_its_caveats():
    other = SCORES.copy()
    other[:, 0], other[0, 1] = NOISE[:, 0], np.nan
    (result,) = panelist.forms(SCORES, other, paired=True, dif=False, unit="row")
    test = result.comparisons[0].feldt
    assert test.p_corrected == pytest.approx(feldt_paired(SCORES, other).p_corrected)
    assert test.p < test.p_corrected
    assert result.tables()["Test of equal alphas"]["test"][0] == "Feldt"
    assert "no evidence of one dimension" in said(result)
    assert "1 of 400 respondents missed an item" in said(result)


def test_a_matrix_and_n_give_the_answers_own_network(cli, tmp_path):
    scores = np.hstack([SCORES[:, :3], SCORES[::-1, 3:]])
    (raw,) = panelist.ega(scores, boot=3)
    (given,) = panelist.ega(raw.correlations, n=400, boot=3)
    assert (given.membership, given.item_stability) == (raw.membership, raw.item_stability)
    np.testing.assert_allclose(given.network, raw.network, atol=1e-9)
    # As a paper prints it, with the items in another order than the instrument's.
    lower = np.where(np.tri(6), raw.correlations[::-1, ::-1], np.nan)
    frame = pl.DataFrame(lower, IDS[::-1], orient="row").fill_nan(None)
    frame.insert_column(0, pl.Series("item", IDS[::-1])).write_csv(path := tmp_path / "r.csv")
    (ordered,) = panelist.ega(path, n=400, instrument=loaded("hope"))
    np.testing.assert_allclose(ordered.network, raw.network, atol=1e-9)
    (found,) = json.loads(cli("analyze", "ega", path, "--n", 400, "--json").out)
    assert (found["n"], found["n_dimensions"], found["correlation"]) == (400, 2, "given")
    for kind in ("ega", "reliability"):
        assert "is a correlation matrix" in cli("analyze", kind, path).err
    with pytest.raises(InputError, match="is not one"):
        panelist.ega(scores, n=400)


@pytest.mark.parametrize("scores", [SCORES[:, :1], np.full((40, 6), 2.0)])
def test_a_tree_needs_two_items_that_vary(scores):
    (result,) = panelist.irtree(scores)
    assert not result.models and "vary" in said(result)


def test_a_long_wait_is_not_silent(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0.005)
    printed, deadline = "", time.monotonic() + 20
    with progress.waiting("grm"):
        list(counted(range(1), "draws", 2))
        while "1 of 2 draws" not in printed and time.monotonic() < deadline:
            time.sleep(0.01)
            printed += capsys.readouterr().err
    assert "Working on grm: 0:00:" in printed and "1 of 2 draws" in printed


def test_the_sampler_counts_its_draws():
    heard = []
    token = listener.set(lambda *step: heard.append(step))
    try:
        panelist.grm(SCORES[:60, :3], bayes=True, chains=2, warmup=20, draws=20)
    finally:
        listener.reset(token)
    assert ("draws", 80, 80) in heard


def test_a_condition_on_single_answers_and_pooled_cells_are_named(tmp_path):
    rows = table(SCORES, mood=["good", "bad"] * 200)
    data = panelist.import_answers(rows, tmp_path / "d", factors="mood")
    assert "tests single answers (score)" in said(panelist.describe(data, where="score > 1")[0])
    assert "single answers" not in said(panelist.describe(data, where="mood <> 'score'")[0])
    for analysis in (panelist.cfa, panelist.grm, panelist.ega):
        assert "2 cells of the design are pooled" in said(analysis(data)[0])
