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
from panelist.stats.correlation.bivariate import (
    TINY,
    cdf_from_margins,
    log_density,
    normal_cdf,
    refine_log,
)
from panelist.stats.kernel import kernel

LIMIT = 0.9999
FINE = 1e-4
# What is special about a pair.
REGULAR, OUTLIER, BOUNDARY, UNDEFINED = range(4)
# Log-likelihoods this close cannot be told apart.
_FLAT = 1e-3


def polychorics(
    codes: NDArray[np.int8],
    first: Ints,
    second: Ints,
    near: Floats | None = None,
    last_step: float = FINE,
) -> tuple[Floats, Any]:
    """rho and the kind of each pair of rows of `codes` (items × respondents, -1 for missing).

    `near` holds values to start from, where there are good ones. Newton's method ends with a step
    below `last_step`, and errs by about its square.
    """
    size = int(codes.max()) + 1
    chosen = np.packbits(codes[:, None, :] == np.arange(size, dtype=np.int8)[:, None], axis=2)
    words = np.zeros((len(codes), size, -(-chosen.shape[2] // 8)), np.uint64)
    words.view(np.uint8)[:, :, : chosen.shape[2]] = chosen
    tables = np.zeros((len(first), size, size))
    _cross_tabulate(words, first, second, tables)

    shares = np.zeros((len(first), 2, size + 1))
    _margins(tables, shares)
    rho = np.full(len(first), np.nan) if near is None else near.copy()
    kinds = np.empty(len(first), np.int64)
    _fit_tables(
        tables, ndtri(shares), shares, np.empty((3, size + 1, size + 1)), last_step, rho, kinds
    )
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
def _margins(tables: Floats, shares: Floats) -> None:
    """The share of each table's answers below each threshold: the rows', then the columns'."""
    size = tables.shape[1]
    for pair in range(len(tables)):
        for i in range(size):
            row, column = shares[pair, 0, i], shares[pair, 1, i]
            for j in range(size):
                row, column = row + tables[pair, i, j], column + tables[pair, j, i]
            shares[pair, 0, i + 1], shares[pair, 1, i + 1] = row, column
        n = max(shares[pair, 0, size], 1.0)
        for i in range(size + 1):
            shares[pair, 0, i] /= n
            shares[pair, 1, i] /= n


@kernel
def _fit_tables(
    tables: Floats,
    cuts: Floats,
    shares: Floats,
    work: Floats,
    last_step: float,
    rho: Floats,
    kinds: Ints,
) -> None:
    """Newton's method on atanh(rho), kept inside a bracket. It starts from `rho` unless NaN."""
    for pair in range(len(tables)):
        table, at, below = tables[pair], cuts[pair], shares[pair]
        start, direction = _scan_table(table, at, below, work[0])
        if math.isnan(start):
            rho[pair], kinds[pair] = math.nan, UNDEFINED
            continue
        if abs(rho[pair]) < 0.99 and not direction:
            start = rho[pair]
        high, last_z, last_curve = math.atanh(LIMIT), math.inf, 0.0
        low, z, smallest = -high, math.atanh(start), 0.0
        for _ in range(100):
            r = math.tanh(z)
            deficit, slope, curve, smallest = _likelihood(table, at, below, r, direction != 0, work)
            slope, curve = slope * (1 - r * r), (curve * (1 - r * r) - 2 * r * slope) * (1 - r * r)
            if direction:
                # The supremum is at ±1, often at the end of a long plateau: find where that starts.
                deficit = max(deficit, 1e-300)
                slope, curve = direction * math.log(deficit / _FLAT), -direction * slope / deficit
            if slope > 0:
                low = z
            else:
                high = z
            step = -slope / curve if curve < 0 else math.inf
            # Newton's step errs by about its square. The change in curvature corrects most of that.
            moved = z - last_z
            is_close = step * step * abs(moved) < 2e-8 and abs(step) < abs(moved) / 9
            if is_close or abs(step) < (FINE if direction else last_step):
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
        kinds[pair] = BOUNDARY if direction else OUTLIER if smallest <= TINY else REGULAR


@kernel
def _scan_table(table: Floats, cuts: Floats, below: Floats, means: Floats) -> tuple[float, int]:
    """A starting value (NaN where an item is constant), and ±1 where a correlation of ±1
    reproduces the table and else 0."""
    n = xx = yy = xy = 0.0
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
        return math.nan, 0
    for side in range(2):
        height = 0.0
        for i in range(len(table)):
            last, height = height, math.exp(-(cuts[side, i + 1] ** 2) / 2) / math.sqrt(2 * math.pi)
            means[side, i] = (last - height) / (below[side, i + 1] - below[side, i])
    for i in range(len(table)):
        for j in range(len(table)):
            count = table[i, j]
            if count > 0:
                x, y = means[0, i], means[1, j]
                n += count
                xx, yy, xy = xx + count * x * x, yy + count * y * y, xy + count * x * y
    # Cutting into categories shrinks a weak correlation by the factor sqrt(xx yy) / n.
    seen = xy / math.sqrt(xx * yy)
    start = math.tanh(math.atanh(0.99 * seen) * n / math.sqrt(xx * yy))
    return max(-0.97, min(0.97, start)), int(rising) - int(falling)


@kernel
def _likelihood(
    table: Floats, cuts: Floats, below: Floats, rho: float, with_deficit: bool, work: Floats
) -> tuple[float, float, float, float]:
    """How far the log-likelihood is below a perfect fit's, if that is asked for; its two
    derivatives in rho; and the least probability of a filled cell."""
    size, scale = len(table), 1 / ((1 - rho) * (1 + rho))
    peak = math.sqrt(scale) / (2 * math.pi)
    # At each corner of a filled cell: the CDF, the density, and the slope of its log.
    for u in range(size + 1):
        up, down = max(u - 1, 0), min(u, size - 1)
        for v in range(size + 1):
            h, k, left, right = cuts[0, u], cuts[1, v], max(v - 1, 0), min(v, size - 1)
            if math.isinf(h) or math.isinf(k):
                work[0, u, v], work[1, u, v], work[2, u, v] = (
                    min(below[0, u], below[1, v]),
                    0.0,
                    0.0,
                )
            elif table[up, left] + table[up, right] + table[down, left] + table[down, right]:
                square = (h * h - 2 * rho * h * k + k * k) * scale
                work[0, u, v] = cdf_from_margins(h, k, below[0, u], below[1, v], rho)
                work[1, u, v] = peak * math.exp(-square / 2)
                work[2, u, v] = (rho + h * k - rho * square) * scale
    n = deficit = slope = curve = 0.0
    smallest = 1.0
    for i in range(size):
        for j in range(size):
            count = table[i, j]
            if count == 0:
                continue
            rough = work[0, i + 1, j + 1] - work[0, i, j + 1] - work[0, i + 1, j] + work[0, i, j]
            log_p = first = second = 0.0
            if with_deficit or rough <= TINY:
                log_p = refine_log(
                    rough, cuts[0, i], cuts[0, i + 1], cuts[1, j], cuts[1, j + 1], rho
                )
                n, deficit = n + count, deficit + count * (math.log(count) - log_p)
            inverse = 1 / rough
            for corner in range(4):
                u, v = i + corner // 2, j + corner % 2
                term = work[1, u, v] * inverse
                if rough <= TINY:
                    term = math.exp(log_density(cuts[0, u], cuts[1, v], rho) - log_p)
                term *= 1.0 if corner % 3 == 0 else -1.0
                first, second = first + term, second + term * work[2, u, v]
            slope += count * first
            curve += count * (second - first * first)
            smallest = min(smallest, rough)
    deficit = deficit - n * math.log(n) if with_deficit else math.nan
    return deficit, slope, curve, smallest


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
