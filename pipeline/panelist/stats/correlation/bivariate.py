"""The standard bivariate normal distribution, as scalar kernels that other kernels can call.

Limits may be infinite; the correlation lies strictly between -1 and 1.
"""

import math

import numpy as np
from numpy.polynomial.legendre import leggauss

from panelist.stats.kernel import kernel

# Under this, a difference of four CDF values has lost too many digits to rounding.
TINY = 1e-8

_TWO_PI = 2 * math.pi
# Gauss-Legendre rules of 6, 12 and 20 points on [0, 1], end to end.
_NODES = np.concatenate([(leggauss(m)[0] + 1) / 2 for m in (6, 12, 20)])
_WEIGHTS = np.concatenate([leggauss(m)[1] / 2 for m in (6, 12, 20)])


@kernel
def normal_cdf(x: float) -> float:
    return 0.5 * math.erfc(-x * math.sqrt(0.5))


@kernel
def log_density(h: float, k: float, rho: float) -> float:
    """The density at (h, k) is also the derivative of `cdf` in rho (Plackett, 1954)."""
    if math.isinf(h) or math.isinf(k):
        return -math.inf
    spread = (1 - rho) * (1 + rho)
    return (rho * h * k - (h * h + k * k) / 2) / spread - math.log(_TWO_PI * math.sqrt(spread))


@kernel
def cdf(h: float, k: float, rho: float) -> float:
    """P(X <= h, Y <= k), to about 1e-15. In R, `pbivnorm::pbivnorm(h, k, rho)`."""
    return cdf_from_margins(h, k, normal_cdf(h), normal_cdf(k), rho)


@kernel
def cdf_from_margins(h: float, k: float, below_h: float, below_k: float, rho: float) -> float:
    """`cdf`, for a caller that knows P(X <= h) and P(Y <= k).

    The density is integrated over the correlation, from 0 or, where |rho| is high, from ±1
    (Drezner & Wesolowsky, 1990; Genz, 2004).
    """
    if math.isinf(h) or math.isinf(k):
        return min(below_h, below_k)
    if rho >= 0.925:
        return min(below_h, below_k) - _mass_to_one(h, k, rho)
    if rho <= -0.925:
        return max(0.0, below_h - normal_cdf(-k)) + _mass_to_one(h, -k, -rho)
    first, last = (0, 6) if abs(rho) < 0.25 else (6, 18) if abs(rho) < 0.75 else (18, 38)
    # With r = 2t / (1 + t²) the integrand is smooth and needs no sine.
    end = rho / (1 + math.sqrt(1 - rho * rho))
    total, product, squares = 0.0, 2 * h * k, (h * h + k * k) / 2
    for i in range(first, last):
        t = end * _NODES[i]
        more, less = 1 + t * t, 1 - t * t
        exponent = (t * product - more * squares) * more / (less * less)
        total += _WEIGHTS[i] / more * math.exp(exponent)
    return below_h * below_k + total * end / math.pi


@kernel
def _mass_to_one(h: float, k: float, rho: float) -> float:
    """The density's integral over correlations from rho to 1: a series, plus its remainder."""
    hk, gap, spread = h * k, (h - k) * (h - k), (1 - rho) * (1 + rho)
    if gap / spread + hk > 200:
        return 0.0
    a, b, c, d = math.sqrt(spread), abs(h - k), (4 - hk) / 8, (12 - hk) / 16
    series = c * (1 - d * gap / 5) / 3
    total = a * math.exp(-(gap / spread + hk) / 2)
    total *= 1 - (gap - spread) * series + c * d * spread * spread / 5
    total -= math.exp(-hk / 2) * math.sqrt(_TWO_PI) * normal_cdf(-b / a) * b * (1 - gap * series)
    for i in range(18, 38):
        x = spread * _NODES[i] * _NODES[i]
        exponent = -(gap / x + hk) / 2
        if exponent > -40:
            r = math.sqrt(1 - x)
            exact = math.exp(-hk * x / (2 * (1 + r) * (1 + r))) / r
            total += a * _WEIGHTS[i] * math.exp(exponent) * (exact - 1 - c * x * (1 + d * x))
    return total / _TWO_PI


@kernel
def log_rectangle(x0: float, x1: float, y0: float, y1: float, rho: float) -> float:
    """log P(x0 < X <= x1, y0 < Y <= y1), with its relative accuracy kept far from the diagonal."""
    rough = cdf(x1, y1, rho) - cdf(x0, y1, rho) - cdf(x1, y0, rho) + cdf(x0, y0, rho)
    return refine_log(rough, x0, x1, y0, y1, rho)


@kernel
def refine_log(rough: float, x0: float, x1: float, y0: float, y1: float, rho: float) -> float:
    """A rectangle's log probability, given the difference of the CDF at its corners.

    A tiny rectangle is rebuilt from the quadrants that open away from the ridge of the density.
    The nearest of them dominates, so nothing cancels, and nothing underflows on the log scale.
    """
    if rough > TINY:
        return math.log(rough)
    if rho < 0:
        y0, y1, rho = -y1, -y0, -rho
    if y0 >= x1:
        x0, x1, y0, y1 = y0, y1, x0, x1
    if x0 < y1:  # On the ridge: small only because its margins are.
        return math.log(max(rough, 1e-17))
    nearest = _log_quadrant(x0, y1, rho)
    share = 1 - math.exp(_log_quadrant(x1, y1, rho) - nearest)
    share -= math.exp(_log_quadrant(x0, y0, rho) - nearest)
    share += math.exp(_log_quadrant(x1, y0, rho) - nearest)
    return nearest + math.log(max(share, 1e-17))


@kernel
def _log_quadrant(h: float, k: float, rho: float) -> float:
    """log P(X > h, Y < k) for h >= k and rho >= 0.

    With u² = (1 + r) / (1 - r), the density's integral from rho to 1 is exp(-(h² + k²) / 4) / π
    times that of exp(-a u² - b / u²) / (1 + u²), taken in panels as wide as its slope allows.
    """
    if math.isinf(h) or math.isinf(k):
        return -math.inf
    a, b = (h - k) * (h - k) / 8, (h + k) * (h + k) / 8
    u = math.sqrt((1 + rho) / (1 - rho))
    peak = a * u * u + b / (u * u) if a * u * u * u * u > b else 2 * math.sqrt(a * b)
    total = 0.0
    for _ in range(200):
        slope = 2 * abs(a * u - b / (u * u * u))
        width = min(u, 12 / (slope + 3 * math.sqrt(a + 3 * b / (u * u * u * u))))
        panel = 0.0
        for i in range(6, 18):
            v = (u + width * _NODES[i]) * (u + width * _NODES[i])
            panel += width * _WEIGHTS[i] * math.exp(peak - a * v - b / v) / (1 + v)
        total += panel
        u += width
        if panel < 1e-9 * total:
            break
    return math.log(total / math.pi) - peak - (h * h + k * k) / 4
