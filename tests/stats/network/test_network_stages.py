"""Each stage of EGA, from R's input to that stage."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from panelist.stats.correlation.matrix import correlate
from panelist.stats.network.communities import (
    as_membership,
    is_one_dimension,
    modularity,
    purity,
    walktrap,
)
from panelist.stats.network.glasso import GAMMAS, PenaltyPath, ebic_glasso
from panelist.stats.network.item_stability import align, stability
from panelist.stats.network.loadings import network_loadings
from panelist.stats.network.louvain import consensus_louvain
from panelist.stats.network.tefi import tefi
from panelist.stats.network.tmfg import tmfg
from panelist.stats.network.uva import uva
from tests.stats.network.ega_data import (
    CASES,
    REFERENCE_SETS,
    case,
    labels,
    partition,
    reference,
    simulate,
)


def louvain(network, **options):
    return consensus_louvain(network, np.random.default_rng(1), **options)


@pytest.mark.parametrize("name", CASES)
def test_simulated_cases_match_eganet(name):
    scores, stored = case(name)
    used, network = np.array(stored["used"]), np.array(stored["network"])
    membership = labels(stored["membership"])
    assert_allclose(ebic_glasso(used, len(scores)).network, network, atol=1e-3)
    assert_allclose(tmfg(used) + np.eye(len(used)), stored["tmfg"], atol=1e-9)
    assert partition(walktrap(network)) == partition(stored["walktrap"])
    found = as_membership(louvain(network).partitions[0])
    if name == "single":  # EGAnet splits it at a loss of modularity; igraph's Louvain does not.
        assert modularity(network, labels(stored["louvain"])) < 0
        assert found.tolist() == [1] * 6
    else:
        assert partition(found) == partition(stored["louvain"])
    assert is_one_dimension(used, np.random.default_rng(0)) == (name == "single")
    assert tefi(used, membership) == pytest.approx(stored["tefi"], abs=1e-5)
    assert_allclose(network_loadings(network, membership), stored["loadings"], atol=1e-5)
    assert_allclose(uva(network).overlap, np.abs(stored["wto"]), atol=1e-5)


@pytest.mark.parametrize("name", REFERENCE_SETS)
class TestReference:
    @pytest.fixture(autouse=True)
    def load(self, shared, name):
        _, self.r, correlation, self.meta = reference(shared, name, "ega", "correlation", "meta")
        self.used = np.array(correlation["used"])
        self.network = np.array(self.r["glasso"]["network"])

    def test_glasso(self):
        found, stored = ebic_glasso(self.used, self.r["n"]), self.r["glasso"]
        assert (found.index, found.gamma) == (stored["lambda_index"], stored["gamma"])
        assert found.penalty == pytest.approx(stored["lambda"])
        assert_allclose(found.network, self.network, atol=1e-3)
        assert_allclose(found.network, stored["tight"]["network_at_same_lambda"], atol=1e-4)
        assert found.ebic == pytest.approx(min(stored["tight"]["ebic_path"]), rel=1e-4)

    def test_tmfg(self):
        found = tmfg(self.used)
        assert_allclose(found + np.eye(len(found)), self.r["tmfg"]["network"], atol=1e-12)
        assert partition(walktrap(found)) == partition(self.r["tmfg"]["walktrap"]["membership"])

    def test_walktrap_and_its_measures(self):
        found, stored = walktrap(self.network), self.r["walktrap"]
        assert partition(found) == partition(stored["membership"])
        assert modularity(self.network, found) == pytest.approx(stored["modularity"], abs=1e-5)
        assert tefi(self.used, found) == pytest.approx(stored["tefi"], abs=1e-5)
        scale = {item: name for name, items in self.meta["scales"].items() for item in items}
        both = purity(found, [scale[item] for item in self.r["items"]])
        assert both == pytest.approx((stored["purity"], stored["inverse_purity"]))

    def test_louvain(self):
        rivals = self.r["louvain"]["solutions"]
        allowed = rivals[:1] if rivals[0]["share"] > 0.7 else rivals
        for options in ({}, {"least": 32, "most": 1000}):
            found = as_membership(louvain(self.network, **options).partitions[0])
            assert partition(found) in [partition(rival["membership"]) for rival in allowed]

    def test_one_dimension_rule(self):
        found = is_one_dimension(self.used, np.random.default_rng(0))
        assert found == self.r["unidimensional"]["result"]

    def test_loadings(self):
        found = network_loadings(self.network, labels(self.r["default"]["membership"]))
        assert_allclose(found.ravel(), np.ravel(self.r["loadings"]["revised_std"]), atol=1e-5)

    def test_uva(self):
        found, stored = uva(self.network), self.r["uva"]
        assert_allclose(found.overlap, stored["wto"], atol=1e-5)
        assert {self.r["items"][j] for j in found.remove} == set(stored["remove"])
        assert {self.r["items"][j] for j in found.keep} == set(stored["keep"]) - set(
            stored["remove"]
        )


@pytest.mark.parametrize("name", ["bfi", "phd_male"])
def test_louvains_first_level_matches_the_reference(shared, name):
    _, stored = reference(shared, name, "ega")
    found = louvain(np.array(stored["glasso"]["network"]), first_level=True)
    expected = partition(stored["louvain_lower"]["membership"])
    assert partition(as_membership(found.partitions[0])) == expected


@pytest.mark.parametrize("name", ["bfi", "phd_male"])
def test_alignment_and_stability_match_the_reference(shared, name):
    _, stored = reference(shared, name, "bootega")
    empirical = labels(stored["empirical_membership"])
    replicates = np.array([labels(row) for row in stored["replicate_memberships"]])
    aligned = [labels(row).tolist() for row in stored["replicate_memberships_aligned"]]
    assert [align(empirical, row).tolist() for row in replicates] == aligned
    found = stability(empirical, replicates)
    assert_allclose(found.items, stored["item_stability"])
    assert_allclose(found.item_by_dimension, stored["item_by_dimension"])
    assert_allclose(found.structural_consistency, stored["structural_consistency"])


@pytest.mark.parametrize("seed", range(24))
def test_the_shortened_path_gives_the_whole_paths_answer(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([15, 60, 400, 5000]), rng.choice([4, 12, 30])
    matrix = correlate(simulate(n, p, 3, seed, rng.choice([0.2, 0.7, 0.97]))).matrix
    path = PenaltyPath(matrix, n)
    whole = [path.solve(index, 1e-7) for index in range(100)]
    for gamma in GAMMAS:
        cost = math.log(n) + 4 * gamma * math.log(p)
        index = np.argmin([misfit + edges * cost for _, misfit, edges in whole])
        if np.count_nonzero(whole[index][0], axis=0).min() > 1:
            break
    found = ebic_glasso(matrix, n)
    assert (found.index, found.gamma) == (index, gamma)
    # The optimality conditions hold, which owes nothing to the solver.
    precision = whole[index][0]
    gap = (np.linalg.inv(precision) - matrix) / found.penalty
    edges = (precision != 0) & ~np.eye(p, dtype=bool)
    assert_allclose(gap[edges], np.sign(precision[edges]), atol=1e-3)
    assert np.abs(gap).max() < 1.001


def test_items_alone_are_in_no_dimension():
    network = np.zeros((7, 7))
    network[1, 2] = network[4, 5] = network[5, 6] = -0.3
    network += network.T
    assert walktrap(network).tolist() == [0, 1, 1, 0, 2, 2, 2]
    assert as_membership(louvain(network).partitions[0]).tolist() == [0, 1, 1, 0, 2, 2, 2]
    assert purity(walktrap(network), list("aaaabbc")) == (4 / 7, 5 / 7)
    assert not walktrap(0 * network).any()
    assert not as_membership(louvain(0 * network).partitions[0]).any()


def test_a_split_dimension_goes_to_its_larger_part():
    empirical = np.array([1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 0])
    split = np.array([1, 1, 1, 2, 2, 2, 2, 3, 3, 0, 0])
    assert align(empirical, split).tolist() == [3, 3, 3, 1, 1, 1, 1, 2, 2, 0, 0]
    found = stability(empirical, np.array([empirical, split]))
    assert_allclose(found.items, [0.5, 0.5, 0.5, 1, 1, 1, 1, 1, 1, 0.5, np.nan])
    assert found.structural_consistency.tolist() == [0.5, 1]
    assert found.dimension_frequency == {2: 0.5, 3: 0.5}


def test_a_chain_of_redundant_items_loses_only_the_kept_ones_partners():
    network = np.diag([0.45, 0.45, 0.45, 0.45, 0.45], 1)
    found = uva(network + network.T)
    assert len(found.keep) > 1
    assert all({j - 1, j + 1} & set(found.keep) for j in found.remove)
