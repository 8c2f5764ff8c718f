import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from panelist.errors import EstimationError, InputError
from panelist.stats.network.bootstrap import KINDS, bootstrap_ega
from panelist.stats.network.ega import ALGORITHMS, MODELS, ega, ega_from_correlation
from tests.stats.network.ega_data import CASES, case, labels, partition, reference, simulate


@pytest.mark.parametrize("name", CASES)
def test_simulated_cases_match_eganet_end_to_end(name):
    scores, stored = case(name)
    found = ega(scores)
    assert partition(found.membership) == partition(stored["membership"])
    if name != "mixed":  # EGAnet's polyserial is not the maximum-likelihood one.
        assert_allclose(found.network, stored["network"], atol=1e-3)


@pytest.mark.parametrize("name", ["bfi", "holzinger", "sim_grm60", "sim_unidim"])
def test_ordinary_reference_data_end_to_end(shared, name):
    scores, stored = reference(shared, name, "ega")
    found = ega(scores)
    assert_allclose(found.network, stored["glasso"]["network"], atol=1e-3)
    assert partition(found.membership) == partition(stored["default"]["membership"])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("name", ["phd_male", "prof_male"])
def test_phdgpt_end_to_end(shared, name, algorithm):
    scores, stored = reference(shared, name, "ega_sensitivity")
    found = ega(scores, algorithm=algorithm)
    assert partition(found.membership) == partition(stored["tight"][algorithm]["membership"])
    assert_allclose(found.network, stored["tight"]["network"], atol=1e-3)


@pytest.mark.parametrize(("name", "algorithm"), [("bfi", "walktrap"), ("phd_male", "louvain")])
def test_bootstrap_matches_the_reference(shared, name, algorithm):
    scores, stored, correlation = reference(shared, name, "bootega", "correlation")
    fit = ega_from_correlation(correlation["used"], len(scores), algorithm=algorithm)
    assert_array_equal(fit.membership, labels(stored["empirical_membership"]))
    found = bootstrap_ega(fit, 200)
    assert_allclose(found.stability.items, stored["item_stability"], atol=0.1)
    assert_allclose(
        found.stability.structural_consistency, stored["structural_consistency"], atol=0.1
    )
    frequency = stored["dimension_frequency"]
    for count, share in zip(frequency["n_dim"], frequency["share"], strict=True):
        assert found.stability.dimension_frequency.get(count, 0) == pytest.approx(share, abs=0.1)
    assert_allclose(found.median_network, stored["median_network"], atol=0.01)
    assert partition(found.median_membership) == partition(stored["median_membership"])


@pytest.mark.parametrize("kind", KINDS)
def test_bootstrap_of_a_weak_structure_matches_eganet(kind):
    scores, stored = case("weak")
    found = bootstrap_ega(ega(scores), 300, kind=kind).stability
    assert_allclose(found.items, np.array(stored[kind]["stability"], dtype=float), atol=0.1)
    for count, share in stored[kind]["frequency"]:
        assert found.dimension_frequency.get(count, 0) == pytest.approx(share, abs=0.1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", ["gaps", "tiny"])
def test_answers_and_their_matrix_give_one_result(name, model):
    scores, _ = case(name)
    raw = ega(scores, model=model, algorithm="louvain")
    drawn = bootstrap_ega(raw, 5)
    for matrix in (raw.correlation.raw, raw.correlation.matrix):
        given = ega_from_correlation(matrix, len(scores), model=model, algorithm="louvain")
        assert_allclose(given.network, raw.network, atol=1e-9)
        assert_array_equal(given.membership, raw.membership)
        assert_array_equal(bootstrap_ega(given, 5).memberships, drawn.memberships)
    assert (raw.correlation_method, given.correlation_method) == ("polychoric", "given")
    assert drawn.kind == "parametric"


@pytest.mark.parametrize("kind", KINDS)
def test_one_seed_gives_one_result_on_any_number_of_workers(kind):
    fit = ega(case("tiny")[0], algorithm="louvain", seed=3)
    one, four, other = (
        bootstrap_ega(fit, 16, kind=kind, seed=seed, workers=workers)
        for seed, workers in ((3, 1), (3, 4), (4, 4))
    )
    assert_array_equal(one.memberships, four.memberships)
    assert_array_equal(one.stability.items, four.stability.items)
    assert_array_equal(one.median_network, four.median_network)
    assert (one.memberships != other.memberships).any()


@pytest.mark.parametrize("kind", KINDS)
def test_degenerate_answers_are_named_and_never_crash(kind):
    scores = simulate(40, 60, 4)
    scores[:, 5], scores[:, 11], scores[:, 20] = 2, scores[:, 10], np.arange(40) == 0
    fit = ega(scores, [f"Q{j + 1}" for j in range(60)])
    text = " ".join(fit.warnings)
    assert "do not vary: Q6." in text
    assert "Q11 with Q12" in text
    assert "repaired" in text
    assert "40 respondents are few" in text
    assert fit.network.shape == (60, 60)
    assert (fit.membership[5], fit.network[5].any()) == (0, False)
    assert fit.membership[10] == fit.membership[11] > 0
    drawn = bootstrap_ega(fit, 8, kind=kind)
    assert (drawn.failed, drawn.repaired, len(drawn.memberships)) == (0, 8, 8)
    assert np.isnan(drawn.stability.items[5])
    assert ("there: Q21 (" in " ".join(drawn.warnings)) == (kind == "resampling")


def test_failed_replicates_are_counted():
    scores = simulate(60, 3, 1)
    scores[:, 2] = np.arange(60) == 0  # A resample without this respondent has two items left.
    drawn = bootstrap_ega(ega(scores), 40, kind="resampling")
    assert 5 < drawn.failed < 25
    assert len(drawn.memberships) == 40 - drawn.failed
    assert drawn.warnings[0].startswith(f"{drawn.failed} of 40 replicates failed")
    assert sum(drawn.stability.dimension_frequency.values()) == pytest.approx(1)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_unrelated_items_have_no_dimensions(algorithm):
    fit = ega_from_correlation(np.eye(5), 500, algorithm=algorithm)
    assert (fit.n_dimensions, fit.loadings.shape) == (0, (5, 0))
    assert "no dimensions" in fit.warnings[0]
    assert bootstrap_ega(fit, 10, workers=1).stability.dimension_frequency[0] > 0.5


def test_similarities_of_many_embeddings():
    rng, topics = np.random.default_rng(0), np.arange(400) % 5
    vectors = (rng.standard_normal((5, 64))[topics] + rng.standard_normal((400, 64))).astype("f4")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    fit = ega_from_correlation(vectors @ vectors.T, model="tmfg")
    assert np.count_nonzero(fit.network) == 2 * (3 * 400 - 6)
    assert all(len(set(topics[list(part)])) == 1 for part in partition(fit.membership))
    assert not fit.warnings


def test_bad_input_is_refused():
    with pytest.raises(EstimationError, match="These do not: b, c"):
        ega([[1, 1, 1], [2, 1, 1], [3, 1, 1]], "abc")
    with pytest.raises(InputError, match="Did you mean 'louvain'"):
        ega(simulate(20, 4, 1), algorithm="luvain")
    with pytest.raises(InputError, match="ones on its diagonal"):
        ega_from_correlation(2 * np.eye(4), 100)
    with pytest.raises(InputError, match="Give `n=`"):
        ega_from_correlation(np.eye(4))
    with pytest.raises(InputError, match="the limit is 1,000"):
        ega(np.zeros((3, 1001)))
    with pytest.raises(InputError, match="needs the answers"):
        bootstrap_ega(ega_from_correlation(np.eye(4), 100), kind="resampling")


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import numpy as np\n"
        "from panelist.stats.network.ega import ega_from_correlation\n"
        "from panelist.stats.network.bootstrap import bootstrap_ega\n"
        "fit = ega_from_correlation((np.eye(5) + 1) / 2, 900)\n"
        "print(bootstrap_ega(fit, 8, workers=2).stability.dimension_frequency)\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert done.stdout == "{1: 1.0}\n"
