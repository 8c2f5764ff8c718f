"""Eigenvalue criteria, exploratory factors and polyDETECT."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from panelist.errors import EstimationError
from panelist.stats.correlation.matrix import correlate
from panelist.stats.factor.detect import (
    ConditionalCovariances,
    conditional_covariances,
    sum_score_covariances,
)
from panelist.stats.factor.efa import EXTRACTIONS, ROTATIONS, efa
from panelist.stats.factor.eigenvalues import eigenvalues, empirical_kaiser, parallel_analysis
from tests.stats.factor.factor_data import (
    ANSWERS,
    EXPECTED,
    LOADINGS,
    mentions,
    reference,
    simulate,
)

ORDINAL = ["sim_unidim", "sim_grm60", "bfi", "phd_male", "prof_male", "cell_phd_male_e3_neg"]
POLYCHORIC = np.array(EXPECTED["polychoric"])


def test_the_papers_table_2(shared):
    forms = json.loads((shared / "reference" / "human_vs_ai_tables.json").read_text())["forms"]
    found = [
        empirical_kaiser(form["eigenvalues"], form["n"], subtract="reference")
        for form in forms.values()
    ]
    for one, form in zip(found, forms.values(), strict=True):
        assert_allclose(one.reference, form["ekc_reference"], atol=5e-4)
    assert [one.n_factors for one in found] == [1, 1, 2]


def test_retention_stops_at_the_first_eigenvalue_that_falls_short():
    found = empirical_kaiser([5.4, 2.2, 2.1, *[0.55] * 15], 56, subtract="reference")
    assert_allclose(found.reference[:3], [2.455, 2.245, 2.041], atol=5e-4)
    assert found.n_factors == 1


def test_the_kaiser_criterion_finds_factors_behind_a_strong_first_one():
    found = empirical_kaiser([9, 1.2, 1.05, *[0.45] * 15], 200)
    limit = (1 + (18 / 200) ** 0.5) ** 2
    assert_allclose(found.reference[:4], [limit, 1, 1, 1])
    assert found.n_factors == 3
    weak = empirical_kaiser([3, 2, *[13 / 16] * 16], 200)
    assert_allclose(weak.reference[:3], limit * np.array([1, 15 / 17, 13 / 16]))


@pytest.mark.parametrize(("loadings", "count"), [(LOADINGS, 2), (0, 0)])
def test_parallel_analysis_finds_the_factors(loadings, count):
    scores = simulate(400, loadings=loadings)
    scores[::7, 0] = np.nan
    values = eigenvalues(correlate(scores).matrix)
    one, same = (parallel_analysis(values, scores, True, draws=40, seed=3) for _ in "12")
    assert one.n_factors == count and (one.reference == same.reference).all()


@pytest.mark.parametrize("case", EXPECTED["efa"], ids=lambda case: case["rotation"])
def test_efa_agrees_with_psych(case):
    found = efa(POLYCHORIC, 2, extraction=case["method"], rotation=case["rotation"])
    overlap = found.loadings.T @ np.array(case["loadings"])
    turn = np.sign(overlap) * (abs(overlap) == abs(overlap).max(axis=0))
    assert_allclose(found.loadings @ turn, case["loadings"], atol=2e-4)
    assert_allclose(turn.T @ found.phi @ turn, case["phi"], atol=2e-4)


@pytest.mark.parametrize("extraction", EXTRACTIONS)
@pytest.mark.parametrize("rotation", ROTATIONS)
def test_loadings_and_factor_correlations_rebuild_the_matrix(extraction, rotation):
    loadings = np.repeat(np.eye(3), 4, axis=0) * np.linspace(0.85, 0.5, 12)[:, None]
    phi = np.array([[1, 0.5, 0.2], [0.5, 1, -0.3], [0.2, -0.3, 1]])
    matrix = loadings @ phi @ loadings.T
    np.fill_diagonal(matrix, 1)
    found = efa(matrix, 3, extraction=extraction, rotation=rotation)
    rebuilt = found.loadings @ found.phi @ found.loadings.T + np.diag(1 - found.communalities)
    assert_allclose(rebuilt, matrix, atol=1e-5)
    if rotation == "oblimin":
        assert_allclose(found.loadings, loadings, atol=1e-4)
        assert_allclose(found.phi, phi, atol=1e-4)
    elif rotation != "geomin":
        assert (found.phi == np.eye(3)).all()


def test_efa_names_what_breaks_it():
    heywood = np.array([[1, 0.8, 0.7], [0.8, 1, 0.4], [0.7, 0.4, 1]])
    assert mentions(efa(heywood, 1, list("abc")).warnings, "Heywood", "to a.")
    with pytest.raises(EstimationError, match="8 items cannot identify 5"):
        efa(POLYCHORIC, 5)
    with pytest.raises(EstimationError, match="singular"):
        efa(np.ones((4, 4)), 1, extraction="ml")


def test_detect_agrees_with_sirt():
    found = {
        "mean": conditional_covariances(ANSWERS, ANSWERS.mean(axis=1)),
        "sum": sum_score_covariances(ANSWERS),
    }
    for score, covariances in found.items():
        one, expected = covariances.indices(np.arange(8) // 4), EXPECTED["detect"][score]
        assert one.detect == pytest.approx(expected["DETECT"], abs=0.01)
        assert_allclose([one.assi, one.ratio], [expected["ASSI"], expected["RATIO"]], atol=1e-3)
        assert not one.unidimensional


def by_score(data):
    expected = data.read("detect")
    scores = pl.read_csv(data.folder / "detect_scores.csv", infer_schema_length=None)
    for score, block in expected["by_score"].items():
        yield score, conditional_covariances(data.keyed, scores[score].to_numpy()), block
    if "sum_score" in expected:
        yield "sum", sum_score_covariances(data.keyed), expected["sum_score"]


@pytest.mark.parametrize("name", ORDINAL)
def test_detect_reference(shared, name):
    data = reference(shared, name)
    for score, found, expected in by_score(data):
        assert_allclose(found.values, expected["ccov"], atol=1e-4)
        for kind in ("unweighted", "weighted"):
            one = found.indices(data.read("detect")["cluster"], weighted=kind == "weighted")
            figures = [expected[kind][key] for key in ("DETECT", "ASSI", "RATIO")]
            if (score, name) == ("sum", "cell_phd_male_e3_neg"):
                # 202 of these covariances are 0, and R's ASSI counts the signs of their rounding.
                exact = ConditionalCovariances(np.round(expected["ccov"], 12), found.n)
                figures[1] = exact.indices(data.read("detect")["cluster"]).assi
            assert_allclose([one.detect, one.assi, one.ratio], figures, atol=0.01)


def test_detect_refuses_a_score_that_does_not_vary():
    with pytest.raises(EstimationError, match="varies"):
        conditional_covariances(ANSWERS, np.ones(len(ANSWERS)))
