"""Two-step maximum-likelihood polychoric and polyserial correlations (Olsson, 1979; 1982).

Thresholds are the normal quantiles of each pair's own complete rows; rho then maximises the
likelihood. Empty cells get no correction and unlikely ones no floor.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray
from scipy.special import ndtri

from panelist.stats.arrays import Floats, Ints
from panelist.stats.correlation.bivariate import TINY, cdf, log_density, normal_cdf, refine_log
from panelist.stats.kernel import kernel

LIMIT = 0.9999
# What is special about a pair.
REGULAR, OUTLIER, BOUNDARY, UNDEFINED = range(4)
# Log-likelihoods this close cannot be told apart.
_FLAT = 1e-3


def polychorics(
    codes: NDArray[np.int8], first: Ints, second: Ints, near: Floats | None = None
) -> tuple[Floats, Any]:
    """rho and the kind of each pair of rows of `codes` (items × respondents, -1 for missing).

    `near` holds values to start from, where there are good ones.
    """
    size = int(codes.max()) + 1
    chosen = np.packbits(codes[:, None, :] == np.arange(size, dtype=np.int8)[:, None], axis=2)
    words = np.zeros((len(codes), size, -(-chosen.shape[2] // 8)), np.uint64)
    words.view(np.uint8)[:, :, : chosen.shape[2]] = chosen
    tables = np.zeros((len(first), size, size))
    _cross_tabulate(words, first, second, tables)

    cuts = np.zeros((2, len(first), size + 1))
    cuts[0, :, 1:] = np.einsum("pij->pi", tables).cumsum(axis=1)
    cuts[1, :, 1:] = np.einsum("pij->pj", tables).cumsum(axis=1)
    cuts = ndtri(cuts / np.maximum(cuts[:, :, -1:], 1))
    rho = np.full(len(first), np.nan) if near is None else near.copy()
    kinds = np.empty(len(first), np.int64)
    _fit_tables(tables, cuts[0], cuts[1], np.empty((4, size + 1, size + 1)), rho, kinds)
    return rho, kinds


@intrinsic
def _count_bits(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@kernel
def _cross_tabulate(words: Any, first: Ints, second: Ints, tables: Floats) -> None:
    """A bit a respondent, so that one AND counts 64 of them."""
    for pair in range(len(first)):
        left, right = first[pair], second[pair]
        for i in range(words.shape[1]):
            for j in range(words.shape[1]):
                count = 0
                for w in range(words.shape[2]):
                    count += _count_bits(words[left, i, w] & words[right, j, w])  # type: ignore
                tables[pair, i, j] = count


@kernel
def _fit_tables(
    tables: Floats, rows: Floats, columns: Floats, work: Floats, rho: Floats, kinds: Ints
) -> None:
    """Newton's method on atanh(rho), kept inside a bracket. It starts from `rho` unless NaN."""
    for pair in range(len(tables)):
        table, a, b = tables[pair], rows[pair], columns[pair]
        start, direction, saturated = _scan_table(table, a, b, work[0, 0])
        if math.isnan(start):
            rho[pair], kinds[pair] = math.nan, UNDEFINED
            continue
        if abs(rho[pair]) < 0.99 and not direction:
            start = rho[pair]
        high, last_z, last_curve = math.atanh(LIMIT), math.inf, 0.0
        low, z, smallest = -high, math.atanh(start), 0.0
        for _ in range(100):
            r = math.tanh(z)
            loglik, slope, curve, smallest = _likelihood(table, a, b, r, work)
            slope, curve = slope * (1 - r * r), (curve * (1 - r * r) - 2 * r * slope) * (1 - r * r)
            if direction:
                # The supremum is at ±1, often at the end of a long plateau: find where that starts.
                deficit = max(saturated - loglik, 1e-300)
                slope, curve = direction * math.log(deficit / _FLAT), -direction * slope / deficit
            if slope > 0:
                low = z
            else:
                high = z
            step = -slope / curve if curve < 0 else math.inf
            # Newton's step errs by about its square. The change in curvature corrects most of that.
            moved = z - last_z
            if abs(step) < 1e-4 or (step * step * abs(moved) < 2e-8 and abs(step) < abs(moved) / 9):
                z += step - (curve - last_curve) / moved * step * step / (2 * curve)
                break
            last_z, last_curve = z, curve
            step = max(-1.0, min(1.0, step)) if curve < 0 else math.copysign(1.0, slope)
            z = z + step if low < z + step < high else (low + high) / 2
            if high - low < 1e-7:
                break
        rho[pair] = max(-LIMIT, min(LIMIT, math.tanh(z)))
        if direction and rho[pair] * direction < 0:
            rho[pair] = 0.0
        kinds[pair] = BOUNDARY if direction else OUTLIER if smallest < math.log(TINY) else REGULAR


@kernel
def _scan_table(table: Floats, a: Floats, b: Floats, means: Floats) -> tuple[float, int, float]:
    """A starting value (NaN where an item is constant), ±1 where a correlation of ±1 reproduces
    the table and else 0, and the log-likelihood of a perfect fit."""
    n = xx = yy = xy = saturated = 0.0
    rising = falling = True
    highest, lowest = -1, len(table)
    for i in range(len(table)):
        left, right = len(table), -1
        for j in range(len(table)):
            if table[i, j] > 0:
                left, right = min(left, j), j
        if right >= 0:
            rising, falling = rising and left >= highest, falling and right <= lowest
            highest, lowest = right, left
    if rising and falling:
        return math.nan, 0, 0.0
    for j in range(len(table)):
        means[j] = _mean_between(b[j], b[j + 1])
    for i in range(len(table)):
        x = _mean_between(a[i], a[i + 1])
        for j in range(len(table)):
            count = table[i, j]
            if count > 0:
                y = means[j]
                n += count
                xx, yy, xy = xx + count * x * x, yy + count * y * y, xy + count * x * y
                saturated += count * math.log(count)
    # Cutting into categories shrinks a weak correlation by the factor sqrt(xx yy) / n.
    seen = xy / math.sqrt(xx * yy)
    start = math.tanh(math.atanh(0.99 * seen) * n / math.sqrt(xx * yy))
    return max(-0.97, min(0.97, start)), int(rising) - int(falling), saturated - n * math.log(n)


@kernel
def _mean_between(low: float, high: float) -> float:
    drop = math.exp(-low * low / 2) - math.exp(-high * high / 2)
    return drop / math.sqrt(2 * math.pi) / (normal_cdf(high) - normal_cdf(low))


@kernel
def _likelihood(
    table: Floats, a: Floats, b: Floats, rho: float, work: Floats
) -> tuple[float, float, float, float]:
    """The log-likelihood, its two derivatives in rho, and the least log probability of a cell."""
    size, spread = len(table), 1 - rho * rho
    # Corners are computed when a filled cell first needs them: CDF, log density, its slope,
    # and the density.
    for i in range(size + 1):
        for j in range(size + 1):
            work[0, i, j] = -1.0
    loglik = slope = curve = smallest = 0.0
    for i in range(size):
        for j in range(size):
            if table[i, j] == 0:
                continue
            for corner in range(4):
                u, v = i + corner // 2, j + corner % 2
                if work[0, u, v] == -1.0:
                    h, k = a[u], b[v]
                    work[0, u, v], work[1, u, v] = cdf(h, k, rho), log_density(h, k, rho)
                    square = (h * h - 2 * rho * h * k + k * k) / spread
                    work[2, u, v] = (rho + h * k - rho * square) / spread
                    work[3, u, v] = math.exp(work[1, u, v])
            rough = work[0, i + 1, j + 1] - work[0, i, j + 1] - work[0, i + 1, j] + work[0, i, j]
            log_p = refine_log(rough, a[i], a[i + 1], b[j], b[j + 1], rho)
            first = second = 0.0
            for corner in range(4):
                u, v = i + corner // 2, j + corner % 2
                if work[1, u, v] > -math.inf:
                    term = (
                        work[3, u, v] / rough if rough > TINY else math.exp(work[1, u, v] - log_p)
                    )
                    term *= 1.0 if corner % 3 == 0 else -1.0
                    first, second = first + term, second + term * work[2, u, v]
            loglik += table[i, j] * log_p
            slope += table[i, j] * first
            curve += table[i, j] * (second - first * first)
            smallest = min(smallest, log_p)
    return loglik, slope, curve, smallest


def polyserial(values: Floats, codes: NDArray[np.int8]) -> tuple[float, int]:
    """rho and the kind of pair, for a continuous item and an ordinal one's category numbers."""
    from scipy.optimize import brentq

    complete = ~np.isnan(values) & (codes >= 0)
    values, codes = values[complete], codes[complete]
    if not len(values) or np.ptp(values) == 0 or np.ptp(codes) == 0:
        return math.nan, UNDEFINED
    cuts = ndtri(np.append(0, np.bincount(codes).cumsum()) / len(codes))
    data = (values - values.mean()) / values.std(), cuts[codes], cuts[codes + 1]
    for end in (-LIMIT, LIMIT):
        if end * _polyserial_slope(end, *data) >= 0:
            return end, BOUNDARY
    return brentq(_polyserial_slope, -LIMIT, LIMIT, args=data, xtol=1e-8), REGULAR


@kernel
def _polyserial_slope(rho: float, z: Floats, lower: Floats, upper: Floats) -> float:
    """The log-likelihood's derivative, times a positive factor that keeps it nearly linear."""
    sd, total = math.sqrt(1 - rho * rho), 0.0
    for i in range(len(z)):
        x, low, high = z[i], lower[i], upper[i]
        if low + high > 2 * rho * x:  # Mirror into the lower tail, where the CDF keeps its digits.
            x, low, high = -x, -high, -low
        u, v = (low - rho * x) / sd, (high - rho * x) / sd
        if v < -30:  # Mills' ratio, where the CDF would underflow.
            total -= (v + 1 / v) * (rho * high - x)
            continue
        change = math.exp(-v * v / 2) * (rho * high - x)
        if low > -math.inf:
            change -= math.exp(-u * u / 2) * (rho * low - x)
        total += change / math.sqrt(2 * math.pi) / (normal_cdf(v) - normal_cdf(u))
    return total * sd
