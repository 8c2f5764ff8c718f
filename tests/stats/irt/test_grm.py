import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from panelist.errors import EstimationError
from panelist.stats.irt import mml
from panelist.stats.irt.graded import Graded, difficulties, item_information
from panelist.stats.irt.grm import fit_grm
from panelist.stats.irt.latent import LatentGrid
from panelist.stats.irt.patterns import Patterns
from panelist.stats.nominal import Nominal
from tests.stats.irt.irt_data import MIRT, array, case, graded, said, scale

SETS = ["bfi", "phd_male", "prof_male", "cell_phd_male_e3_neg", "sim_grm60", "sim_unidim"]


@pytest.mark.parametrize("name", SETS)
def test_agrees_with_the_reference(shared, name):
    folder = shared / "reference" / name
    meta, reference = (json.loads((folder / f).read_text()) for f in ("meta.json", "grm.json"))
    data, eap = pl.read_csv(folder / "data.csv"), pl.read_csv(folder / "grm_eap.csv")
    data = data.with_columns((sum(meta["range"]) - pl.col(i)).alias(i) for i in meta["reverse"])
    for subscale, want in reference["scales"].items():
        fit = fit_grm(array(data[want["items"]]), want["items"])
        assert [list(used) for used in fit.categories] == list(want["categories"].values())
        if not want["converged"]:
            assert fit.loglik > want["logLik"] - 0.1
            assert said(fit, "Huge slopes")
            continue
        assert fit.converged
        assert fit.loglik == pytest.approx(want["logLik"], abs=0.02)
        assert_allclose(fit.a, want["a"], atol=0.03)
        assert_allclose(np.concatenate(fit.d), np.concatenate(want["d"]), atol=0.1)
        assert_allclose(fit.eap, eap[f"{subscale}_eap"], atol=0.01)
        assert_allclose(fit.eap_se, eap[f"{subscale}_se"], atol=0.01)
        information = item_information(fit.a, fit.d, np.array(reference["theta_grid"]))
        assert_allclose(information.sum(axis=0), want["test_information"], rtol=0.01)


def test_agrees_with_mirt_on_mixed_items_with_gaps():
    fit, want = fit_grm(array(case("graded")), standard_errors=True), MIRT["graded"]
    assert fit.loglik == pytest.approx(want["loglik"], abs=1e-4)
    for j in range(5):
        assert_allclose([fit.a[j], *fit.b[j]], want["estimates"][j], atol=1e-3)
        assert_allclose([fit.a_se[j], *fit.b_se[j]], want["se"][j], rtol=0.005)
    assert_allclose(fit.eap[:20], want["eap"], atol=1e-3)
    assert_allclose(fit.eap_se[:20], want["eap_se"], atol=1e-3)
    information = item_information(fit.a, fit.d, np.arange(-3.0, 4))
    assert_allclose(information.sum(axis=0), want["information"], rtol=1e-3)
    assert said(fit, "Negative slopes: item 4")


def test_recovers_known_parameters():
    scores, a, b, theta = scale(n=8000, p=8)
    fit = fit_grm(scores, standard_errors=True)
    assert fit.warnings == ()
    assert np.abs((fit.a - a) / fit.a_se).max() < 3.5
    assert np.abs((fit.b - b) / fit.b_se).max() < 3.5
    assert np.mean(np.abs(fit.eap - theta) < 1.96 * fit.eap_se) == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize(
    ("model", "traits", "groups"), [(Graded, 1, 1), (Graded, 3, 1), (Graded, 1, 3), (Nominal, 2, 1)]
)
def test_gradient_and_scores_are_those_of_the_likelihood(model, traits, groups):
    rng, sizes = np.random.default_rng(1), np.array([2, 3, 5, 4, 2, 3])
    codes = rng.integers(-1, sizes, (50, 6))
    items, latent = model(sizes), LatentGrid(15, traits, groups)
    patterns = Patterns(codes, sizes, latent, np.arange(6) % traits, np.arange(50) % groups)
    whole = mml.IrtModel(items, latent, patterns)
    x = rng.normal(0.3, 0.3, items.n_parameters + latent.n_parameters)
    gradient = whole.loglik(x)[1]
    assert_allclose(gradient, approx_fprime(x, lambda v: whole.loglik(v)[0], 1e-7), atol=1e-4)
    assert_allclose(whole.scores(x).sum(axis=0), gradient, atol=1e-9)


@pytest.mark.parametrize("slopes", [None, np.array([0, 0, 1, 1, 1, 0])])
def test_observed_information_is_minus_the_hessian(slopes):
    rng, sizes = np.random.default_rng(1), np.array([2, 3, 5, 4, 2, 3])
    codes = np.repeat(rng.integers(-1, sizes, (50, 6)), rng.integers(1, 4, 50), axis=0)
    items, latent = Graded(sizes, slopes), LatentGrid(15)
    whole = mml.IrtModel(items, latent, Patterns(codes, sizes, latent))
    x = rng.normal(0.3, 0.3, items.n_parameters)
    hessian = approx_fprime(x, lambda v: whole.loglik(v)[1], 1e-7)
    assert_allclose(whole.observed_information(x), -hessian, atol=1e-4)


def test_copies_of_a_respondent_add_no_certainty_when_clustered():
    scores = scale(n=600)[0]
    once = fit_grm(scores, standard_errors=True)
    copies = np.repeat(scores, 9, axis=0)
    by_row = fit_grm(copies, standard_errors=True)
    clustered = fit_grm(copies, standard_errors=True, clusters=np.arange(len(copies)) // 9)
    assert_allclose(by_row.a_se, once.a_se / 3, rtol=0.01)
    assert_allclose(clustered.a_se, once.a_se, rtol=0.1)


def test_constant_and_empty_items_and_rows_are_left_out():
    scores = scale()[0]
    padded = np.column_stack([np.full(400, 2.0), scores, np.full(400, np.nan)])
    fit = fit_grm(np.vstack([np.full(8, np.nan), padded]), list("abcdefgh"))
    assert fit.loglik == pytest.approx(fit_grm(scores).loglik)
    assert (fit.names, fit.n) == (tuple("bcdefg"), 400)
    assert np.isnan(fit.eap).tolist() == [True] + [False] * 400
    assert said(fit, "Constant items are left out: a.")
    assert said(fit, "no answers are left out: h.")


def test_identical_items_have_named_slopes_and_no_standard_errors():
    scores = scale()[0]
    scores[:, 1] = scores[:, 0]
    fit = fit_grm(scores, list("abcdef"), standard_errors=True)
    assert said(fit, "Huge slopes: a (")
    assert np.isnan(fit.a_se).tolist() == [True, True, False, False, False, False]


def test_a_search_that_stops_early_says_so(monkeypatch):
    monkeypatch.setattr(mml, "_ROUNDS", 1)
    monkeypatch.setattr(mml, "_STEPS", 3)
    fit = fit_grm(scale()[0], standard_errors=True)
    assert not fit.converged
    assert said(fit, "did not converge")
    assert fit.a_se is None


def test_a_grid_too_coarse_for_the_items_is_named():
    rng = np.random.default_rng(2)
    b = rng.uniform(-1.5, 1.5, (25, 1)) + np.array([-0.3, 0.3])
    scores = graded(rng, rng.standard_normal(500), np.full(25, 6), b)
    assert said(fit_grm(scores, points=31), "Coarse grid")
    assert not said(fit_grm(scores, points=161), "Coarse grid")


@pytest.mark.parametrize(
    ("scores", "reason"),
    [
        (np.ones((50, 5)), "3 items whose answers vary"),
        (scale(n=8)[0], "10 respondents"),
        (np.random.default_rng(0).random((50, 4)), "distinct answers"),
    ],
)
def test_refusals(scores, reason):
    with pytest.raises(EstimationError, match=reason):
        fit_grm(scores)


def test_difficulty_does_not_depend_on_which_thresholds_an_item_lacks():
    a, beta, delta = np.array([1.0, 2, 1.5]), np.array([0.2, -0.4, 0.7]), np.array([-1.5, 0.5, 1])
    d = -a[:, None] * (beta[:, None] + delta)
    categories = [np.arange(1.0, 5), np.arange(2.0, 5), np.arange(1.0, 3)]
    assert_allclose(difficulties(a, [d[0], d[1, 1:], d[2, :1]], categories), beta)
