import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from panelist.errors import InputError
from panelist.stats.irt.irtree import at_nodes, fit_tree, invariance
from panelist.stats.irt.latent import LatentGrid
from panelist.stats.irt.mml import IrtModel
from panelist.stats.irt.trees import TREES, Tree, named_tree
from panelist.stats.item_factors import fit_with_factors, hint_scenario, simulate
from panelist.stats.nominal import fit_nominal
from tests.stats.irt.irt_data import MIRT, array, case

_ = np.nan


@pytest.fixture(scope="module")
def verbagg(shared):
    folder = shared / "reference" / "verbagg"
    nodes = at_nodes(array(pl.read_csv(folder / "data.csv")), named_tree("sequential", [0, 1, 2]))
    return nodes, json.loads((folder / "irtree.json").read_text())


@pytest.mark.parametrize(("key", "traits"), [("one_trait_2pl", None), ("two_trait_2pl", [0, 1])])
def test_agrees_with_the_reference(verbagg, key, traits):
    fit, want = fit_tree(verbagg[0], traits), verbagg[1][key]
    assert fit.loglik == pytest.approx(want["logLik"], abs=0.02)
    assert fit.n_parameters == want["n_parameters"]
    assert_allclose(fit.a, want["a"], atol=0.03)
    assert_allclose(np.concatenate(fit.d), want["d"], atol=0.1)
    assert_allclose(fit.correlations, want["cov"], atol=0.005)


def test_rasch_agrees_with_the_reference(verbagg):
    fit, want = fit_tree(verbagg[0], [0, 1], rasch=True), verbagg[1]["two_trait_rasch"]
    sd = fit.a[[0, -1]]
    assert fit.n_parameters == want["n_parameters"]
    assert_allclose(fit.correlations * np.outer(sd, sd), want["cov"], atol=0.01)
    assert_allclose(np.concatenate(fit.d), want["d"], atol=0.1)
    # mirt's grid ends at 6 logits, which is 4.3 of these traits' SDs and costs it .02.
    as_mirt = IrtModel(fit.items, LatentGrid(41, 2, limit=6 / sd.mean()), fit.model.patterns)
    assert as_mirt.loglik(fit.x)[0] == pytest.approx(want["logLik"], abs=0.02)
    assert fit.loglik > want["logLik"]


def test_a_likert_tree_with_a_graded_node_agrees_with_mirt():
    nodes = at_nodes(array(case("likert")), named_tree("likert", range(1, 7)))
    fit, want = fit_tree(nodes, [0, 1]), MIRT["likert"]
    assert fit.loglik == pytest.approx(want["loglik"], abs=1e-3)
    assert_allclose(fit.a, want["a"], atol=0.01)
    assert fit.correlations[0, 1] == pytest.approx(want["r"], abs=0.002)


def test_the_nominal_model_agrees_with_mirt():
    fit, want = fit_nominal(array(case("nominal"))), MIRT["nominal"]
    assert fit.loglik == pytest.approx(want["loglik"], abs=1e-4)
    for ours, key in ((fit.a, "a"), (fit.scoring, "scoring"), (fit.d, "d")):
        assert_allclose(ours, want[key], atol=0.002)


def test_recovers_three_correlated_traits():
    rng, tree = np.random.default_rng(0), named_tree("likert", range(1, 6))
    correlations = np.array([[1, 0, -0.5], [0, 1, 0.3], [-0.5, 0.3, 1]])
    theta = rng.multivariate_normal(np.zeros(3), correlations, 1200)
    logits = 1.5 * theta[:, None] + [-1, 0.3, 0] + rng.logistic(size=(1200, 8, 3))
    fit = fit_tree(at_nodes(tree.collapse(1.0 * (logits > 0)), tree), [0, 1, 2], points=21)
    assert_allclose(fit.correlations, correlations, atol=0.1)
    assert_allclose(fit.a.reshape(3, 8).mean(axis=1), 1.5, atol=0.15)
    assert min(np.corrcoef(fit.eap[:, t], theta[:, t])[0, 1] for t in range(3)) > 0.75


def attempts(sd):
    """Two attempts at each item, with the same slope and difficulty at both."""
    rng, tree = np.random.default_rng(1), named_tree("attempts", [0, 1, 2])
    logits = rng.standard_normal((6000, 1, 1)) + sd * rng.standard_normal((6000, 8, 1))
    return at_nodes(tree.collapse(1.0 * (logits + rng.logistic(size=(6000, 8, 2)) > 0)), tree)


def test_stages_are_invariant_without_item_factors():
    nodes = attempts(0)
    (stage,) = invariance(nodes, fit_tree(nodes))
    assert min(stage.slope_p, stage.equal_slopes_p, stage.difficulty_p, stage.equal_shift_p) > 0.02


def test_item_factors_break_invariance_and_their_true_sd_restores_it():
    nodes = attempts(1.5)
    plain = fit_tree(nodes)
    (stage,) = invariance(nodes, plain)
    assert max(stage.slope_difference, stage.loading_difference) < 0 < stage.difficulty_difference
    assert max(stage.slope_p, stage.difficulty_p) < 0.01
    fit = fit_with_factors(nodes, plain, 1.5)
    assert_allclose(nodes.grid(fit.a).mean(axis=0), 1, atol=0.06)
    assert_allclose(nodes.locations(fit.a, fit.d).mean(axis=0), 0, atol=0.06)
    shares = [
        np.mean(simulate(nodes, fit, shared=shared, n=6000, seed=0) == 1)
        for shared in (True, False)
    ]
    assert shares[0] == pytest.approx(np.mean(nodes.tree.collapse(nodes.outcomes) == 1), abs=0.01)
    assert shares[1] > shares[0] + 0.03  # a fresh draw helps a second attempt


def test_appendix_c_reverses_the_two_wrong_answers():
    shared, independent = (
        np.mean(fit_nominal(hint_scenario(shared=shared)).scoring, axis=0)
        for shared in (True, False)
    )
    # Wrong with a hint is fixed at 0. Wrong without one scores below it only if factors are shared.
    assert shared[1] < -0.03
    assert independent[1] > 0.15
    # The paper has right with a hint fall below wrong without one; its own model cannot do that.
    assert min(shared[2] - shared[1], independent[2] - independent[1]) > 1.5


def test_the_five_point_likert_tree():
    tree = named_tree("likert", range(1, 6))
    assert tree.nodes == ("midpoint", "direction", "extremity")
    assert_array_equal(tree.matrix, [[0, 0, 1], [0, 0, 0], [1, _, _], [0, 1, 0], [0, 1, 1]])


@pytest.mark.parametrize("name", TREES)
def test_every_tree_gives_the_answers_back(name):
    for size in range(TREES[name][1], TREES[name][2] + 1):
        tree = named_tree(name, range(size))
        answers = np.append(np.arange(size), np.nan)[:, None]
        assert_array_equal(tree.collapse(tree.expand(answers)), answers)


@pytest.mark.parametrize(
    ("matrix", "reason"),
    [
        ([[0, _], [1, 0], [1, 0]], "two outcomes or more"),
        ([[0, _], [_, 0], [1, 1]], "tells the categories 0 and 1 apart"),
        ([[0, 0], [1, 0], [1, 1]], "lead to no category"),
    ],
)
def test_a_mapping_that_is_no_tree_is_refused(matrix, reason):
    with pytest.raises(InputError, match=reason):
        Tree("mapping", np.arange(3.0), ("a", "b"), np.array(matrix), (0, 1))
