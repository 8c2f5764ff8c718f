import itertools
import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from panelist.stats.correlation.bivariate import cdf, log_density, log_rectangle

INF = math.inf


@pytest.mark.parametrize("rho", [-0.9999, -0.95, -0.92, -0.5, 0.0, 0.24, 0.74, 0.92, 0.93, 0.9999])
def test_cdf_agrees_with_owens_t(rho):
    sd = math.sqrt(1 - rho**2)
    for h, k in itertools.product([-4.0, -1.3, -0.2, 0.21, 0.7, 3.5], repeat=2):
        expected = (special.ndtr(h) + special.ndtr(k) - (h * k < 0)) / 2
        expected -= special.owens_t(h, (k / h - rho) / sd) + special.owens_t(k, (h / k - rho) / sd)
        assert cdf(h, k, rho) == pytest.approx(expected, abs=1e-14)


def density(h, k, rho):
    return math.exp(log_density(h, k, rho))


def test_infinite_limits():
    assert cdf(INF, 0.3, 0.5) == pytest.approx(special.ndtr(0.3))
    assert (cdf(-INF, 0.3, 0.5), cdf(INF, INF, -0.99), density(INF, 0.0, 0.5)) == (0, 1, 0)
    assert math.exp(log_rectangle(-INF, INF, -INF, INF, 0.7)) == 1


def test_density():
    expected = stats.multivariate_normal(cov=[[1, -0.6], [-0.6, 1]]).pdf([0.4, 1.1])
    assert density(0.4, 1.1, -0.6) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize(
    ("x0", "x1", "y0", "y1", "rho"),
    [
        (0.2, 1.0, -0.5, 0.4, 0.6),
        (2.8, INF, -INF, -1.1, 0.8),
        (1.2, 1.25, -0.7, -0.6, 0.97),
        (3.0, 3.4, 1.0, 2.0, 0.99),
        (2.0, INF, -INF, -2.0, 0.999),
        (4.0, INF, -INF, -4.0, 0.05),
    ],
)
def test_rectangles_keep_their_relative_accuracy(x0, x1, y0, y1, rho):
    sd = math.sqrt(1 - rho**2)

    def log_slice(x):
        low, high = special.log_ndtr((np.array([y0, y1]) - rho * x) / sd)
        return stats.norm.logpdf(x) + high + math.log1p(-math.exp(low - high))

    top = log_slice(x0)
    area, _ = integrate.quad(
        lambda x: math.exp(log_slice(x) - top), x0, min(x1, x0 + 6 * sd), epsabs=0, epsrel=1e-10
    )
    expected = pytest.approx(top + math.log(area), abs=1e-7)
    assert log_rectangle(x0, x1, y0, y1, rho) == expected
    assert log_rectangle(y0, y1, x0, x1, rho) == expected
    assert log_rectangle(x0, x1, -y1, -y0, -rho) == expected
