"""The correlation matrix of a questionnaire's items, and its repair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc, ndtri

from panelist.errors import EstimationError, InputError, listed
from panelist.stats.arrays import Floats, Ints, Mask, item_names
from panelist.stats.correlation.polychoric import (
    BOUNDARY,
    FINE,
    OUTLIER,
    UNDEFINED,
    polychorics,
    polyserial,
)
from panelist.stats.kernel import kernel

Codes = NDArray[np.int8]
Pairs = tuple[tuple[int, int], ...]

# An item with more distinct values than this is continuous, unless the caller says otherwise.
MAX_CATEGORIES = 7
_MOST_CATEGORIES = 30
_BLOCK_CELLS = 30_000  # Few enough to stay in the cache.


@dataclass(frozen=True)
class Correlation:
    """`raw` holds the pairwise estimates; `matrix` is `raw` made positive definite, on demand.

    Pairs are column numbers (i, j) with i < j. In a boundary pair the likelihood is highest at
    ±1; the estimate is the value nearest 0 that comes within .001 of that. An outlier pair has an
    answer in a cell of model probability under 1e-8. In an undefined pair one item is constant
    among those who answered both: `raw` has NaN there, and `matrix` starts from 0.
    """

    raw: Floats
    n: int
    names: tuple[str, ...]
    ordinal: Mask
    categories: tuple[Floats, ...]  # The values that each ordinal item takes, ascending.
    thresholds: tuple[Floats, ...]  # Threshold k lies between categories k and k + 1.
    boundary_pairs: Pairs = ()
    outlier_pairs: Pairs = ()
    undefined_pairs: Pairs = ()

    @property
    def method(self) -> str:
        """polychoric, pearson, or mixed (those two and polyserial)."""
        return "polychoric" if self.ordinal.all() else "mixed" if self.ordinal.any() else "pearson"

    @cached_property
    def repaired(self) -> bool:
        return not is_positive_definite(np.nan_to_num(self.raw))

    @cached_property
    def matrix(self) -> Floats:
        filled = np.nan_to_num(self.raw)
        return nearest_correlation(filled) if self.repaired else filled

    def warnings(self, *, repair: bool = True) -> list[str]:
        """What a reader must know, in words. `repair=False` suits a caller that uses `raw`."""
        notes = {
            "The answers fit a correlation of ±1 best, so the estimate is poorly determined, for": (
                self.boundary_pairs
            ),
            "Stray answers, all but impossible under normality, weigh on the correlation of": (
                self.outlier_pairs
            ),
            "One item is constant where both were answered, so 0 stands for the correlation of": (
                self.undefined_pairs
            ),
        }
        found = [f"{note} {self._name(pairs)}." for note, pairs in notes.items() if pairs]
        if repair and self.repaired:
            found.append(repair_warning(self.raw, self.matrix))
        return found

    def _name(self, pairs: Pairs) -> str:
        named = listed((f"{self.names[i]} with {self.names[j]}" for i, j in pairs), 5)
        return f"{len(pairs)} item pair{'s' * (len(pairs) > 1)}: {named}"


def constant_columns(scores: ArrayLike) -> Mask:
    """Which columns have fewer than two distinct answers, and so no correlation."""
    values = np.asarray(scores, dtype=float)

    def flat(rows: Floats) -> Mask:
        highest = np.fmax.reduce(rows, axis=0, initial=-np.inf)
        return ~(highest > np.fmin.reduce(rows, axis=0, initial=np.inf))

    # As a rule, the first rows settle it.
    found = flat(values[:100])
    return flat(values) if found.any() else found


def correlate(
    scores: ArrayLike, names: Sequence[str] | None = None, *, ordinal: ArrayLike | None = None
) -> Correlation:
    """Correlate the columns of `scores` (respondents × items, NaN for missing), pair by pair.

    Two ordinal items get a polychoric, two continuous a Pearson, and one of each a polyserial.
    `ordinal` (one flag, or one an item) overrides the rule of at most 7 distinct values; pass the
    sample's own flags when resampling it. Leave out `constant_columns` first.
    In R, `EGAnet::auto.correlate(x)` or `lavaan::lavCor(x, ordered = ...)`.
    """
    columns = np.ascontiguousarray(np.asarray(scores, dtype=float).T)
    p, n = columns.shape
    names = item_names(names, p)
    if np.isinf(columns).any():
        name = names[np.isinf(columns).any(axis=1).argmax()]
        raise InputError(f"{name} has an infinite score.", "Correct it, or leave it empty.")
    if (constant := constant_columns(columns.T)).any():
        flat = listed(np.array(names)[constant])
        raise EstimationError(f"No correlation exists for {flat}: the answers do not vary.")
    answered = ~np.isnan(columns)
    _require_overlap(answered, names)

    codes, levels, counts = _encoded(columns, ordinal)
    sizes = np.count_nonzero(counts, axis=1)
    flags = sizes > 0
    if ordinal is not None and (refused := np.asarray(ordinal, dtype=bool) & ~flags).any():
        raise EstimationError(
            f"{names[refused.argmax()]} has over {_MOST_CATEGORIES} distinct values, too many "
            "for a polychoric correlation.",
            "Treat it as continuous.",
        )
    cuts = ndtri(counts.cumsum(axis=1) / answered.sum(axis=1, keepdims=True))

    first, second = _upper(p)
    raw, kinds = _pairwise(columns, codes, flags)

    def pairs(kind: int) -> Pairs:
        return tuple(
            zip(first[kinds == kind].tolist(), second[kinds == kind].tolist(), strict=True)
        )

    return Correlation(
        raw=raw,
        n=n,
        names=names,
        ordinal=flags,
        categories=tuple(levels[j, :size] for j, size in enumerate(sizes)),
        thresholds=tuple(cuts[j, : max(size - 1, 0)] for j, size in enumerate(sizes)),
        boundary_pairs=pairs(BOUNDARY),
        outlier_pairs=pairs(OUTLIER),
        undefined_pairs=pairs(UNDEFINED),
    )


def shuffler(scores: Floats, ordinal: ArrayLike) -> Callable[[np.random.Generator], Floats]:
    """Draws `correlate`'s matrix, with each item's answers shuffled among those who gave one."""
    values = scores.T.copy()
    numbers, _, counts = _encoded(values, ordinal)
    flags, answered = counts[:, 0] > 0, [np.flatnonzero(~np.isnan(c)) for c in values]

    def draw(rng: np.random.Generator) -> Floats:
        codes, columns = numbers.copy(), values if flags.all() else values.copy()
        for j, rows in enumerate(answered):
            _shuffle(codes[j] if flags[j] else columns[j], rows, rng.random(len(rows)))
        # Chance moves each correlation a hundred times further than such a last step errs.
        raw = np.nan_to_num(_pairwise(columns, codes, flags, last_step=0.01)[0])
        return raw if is_positive_definite(raw) else nearest_correlation(raw)

    return draw


def resampler(scores: Floats, sample: Correlation) -> Callable[[Ints], tuple[Floats, Mask]]:
    """For some rows of `sample`'s scores: the pairwise matrix, and the items that vary, which it
    covers."""
    values, names = np.ascontiguousarray(scores.T), np.array(sample.names)
    numbers, complete = _encoded(values, sample.ordinal)[0], not np.isnan(values).any()

    def draw(rows: Ints) -> tuple[Floats, Mask]:
        codes = numbers.take(rows, axis=1)
        # Copying the scores is slow, and ordinal items need only their codes.
        if sample.ordinal.all():
            columns = values[:, :0]
            # Read without its sign, a gap's -1 is never the least.
            varied = codes.max(axis=1) > codes.view(np.uint8).min(axis=1).view(np.int8)
        else:
            columns = values.take(rows, axis=1)
            varied = ~constant_columns(columns.T)
        if varied.sum() < 3:
            raise EstimationError("Fewer than 3 items varied.")
        if not complete or len(rows) < 3:
            answered = codes >= 0 if sample.ordinal.all() else ~np.isnan(columns)
            _require_overlap(answered[varied], names[varied].tolist())
        near = sample.raw[varied][:, varied]
        raw = _pairwise(columns[varied], codes[varied], sample.ordinal[varied], near)[0]
        return np.nan_to_num(raw), varied

    return draw


@kernel
def _shuffle(values: NDArray[Any], rows: Ints, uniform: Floats) -> None:
    """Fisher and Yates' shuffle of these rows. On bytes, numpy's takes over twice as long."""
    for k in range(len(rows)):
        i, j = rows[k], rows[int(uniform[k] * (k + 1))]
        values[i], values[j] = values[j], values[i]


def _encoded(columns: Floats, ordinal: ArrayLike | None) -> tuple[Codes, Floats, Ints]:
    """The ordinal items' answers by number, and the values and counts of those numbers."""
    p = len(columns)
    most = MAX_CATEGORIES if ordinal is None else np.where(ordinal, _MOST_CATEGORIES, 0)
    codes, levels = np.empty(columns.shape, np.int8), np.empty((p, _MOST_CATEGORIES))
    counts = np.zeros((p, _MOST_CATEGORIES), np.int64)
    _encode(columns, np.full(p, most, np.int64), codes, levels, counts)
    return codes, levels, counts


def _pairwise(
    columns: Floats, codes: Codes, flags: Mask, near: Floats | None = None, last_step: float = FINE
) -> tuple[Floats, Ints]:
    """The matrix, and the kind of each pair above its diagonal."""
    first, second = _upper(len(columns))
    rho, kinds = np.empty(len(first)), np.zeros(len(first), np.int64)
    if (both := flags[first] & flags[second]).any():
        pairs = first[both], second[both]
        start = None if near is None else near[pairs]
        rho[both], kinds[both] = polychorics(codes, *pairs, start, last_step)
    if (neither := ~flags[first] & ~flags[second]).any():
        rho[neither] = pearson(columns.T)[first[neither], second[neither]]
        kinds[np.isnan(rho) & neither] = UNDEFINED
    for pair in np.flatnonzero(~both & ~neither):
        i, j = sorted((first[pair], second[pair]), key=lambda item: bool(flags[item]))
        rho[pair], kinds[pair] = polyserial(columns[i], codes[j])
    raw = np.eye(len(columns))
    raw[first, second] = raw[second, first] = rho
    return raw, kinds


def _upper(size: int) -> tuple[Ints, ...]:
    return np.nonzero(np.arange(size)[:, None] < np.arange(size))


def _require_overlap(answered: Mask, names: Sequence[str]) -> None:
    if answered.all(axis=0).sum() >= 3:
        return
    shared = answered.astype(np.float32) @ answered.T.astype(np.float32)
    np.fill_diagonal(shared, np.inf)
    if shared.min(initial=np.inf) < 3:
        i, j = divmod(int(shared.argmin()), len(shared))
        raise EstimationError(
            f"Fewer than 3 respondents answered both {names[i]} and {names[j]}, so they cannot be "
            "correlated.",
            "Leave one out, or collect more answers.",
        )


def pearson(scores: Floats, weights: Floats | None = None) -> Floats:
    """Pearson correlations over each pair's complete rows; NaN where an item is constant there."""
    sums = _pair_sums(scores, _origin(scores), weights)
    matrix = _from_sums(sums, sums)
    np.fill_diagonal(matrix, 1)
    return matrix


class SubsetCorrelations:
    """`pearson` for many subsets of one sample's rows, with a NaN diagonal for a constant item.

    Sums add over rows, so those of a large subset are the whole's less those of the other rows.
    """

    def __init__(self, scores: Floats, weights: Floats | None = None) -> None:
        self._origin, self._weights = _origin(scores), weights
        # Single precision is twice as fast, and exact for whole numbers whose sums stay small.
        span = np.fmax.reduce(scores, None, initial=0) - np.fmin.reduce(scores, None, initial=0)
        exact = span**2 * _block_rows(scores) < 2**24 and not (np.floor(scores) < scores).any()
        self._scores = np.ascontiguousarray(scores, np.float32 if exact else float)
        self._origin = self._origin.astype(self._scores.dtype)
        self._total = _pair_sums(self._scores, self._origin, weights)

    def _sums(self, rows: Ints) -> Floats:
        weights = None if self._weights is None else self._weights[rows]
        return _pair_sums(self._scores.take(rows, axis=0), self._origin, weights)

    def whole(self) -> Floats:
        return _from_sums(self._total, self._total)

    def without(self, rows: Ints) -> Floats:
        return _from_sums(self._total - self._sums(rows), self._total)

    def split(self, first: Ints, unused: Ints) -> tuple[Floats, Floats]:
        """Of the `first` rows, and of those that are neither these nor `unused`."""
        own = self._sums(first)
        return _from_sums(own, own), _from_sums(self._total - own - self._sums(unused), self._total)


def _block_rows(scores: Floats) -> int:
    return int(max(_BLOCK_CELLS // max(scores.shape[1], 1), scores.shape[1]))


def _origin(scores: Floats) -> Floats:
    """About one of its own answers, an item's sums keep their digits, and a constant's are 0."""
    origin = np.fmax.reduce(scores[: _block_rows(scores)], initial=np.nan)
    late = np.isnan(origin)
    origin[late] = np.fmax.reduce(scores[:, late], initial=np.nan)
    return origin


def _pair_sums(scores: Floats, origin: Floats, weights: Floats | None) -> Floats:
    """Over each pair's complete rows, the sums of xy, x, x² and 1."""
    step, found = _block_rows(scores), np.zeros((4, len(origin), len(origin)))
    products, sums, about_origin, counts = found
    for start in range(0, len(scores), step):
        block = scores[start : start + step] - origin
        gaps, own = np.isnan(block), None if weights is None else weights[start : start + step]
        if own is None and not gaps.any():
            products += (inner := block.T @ block)
            sums += (np.ones(len(block), block.dtype) @ block)[:, None]
            about_origin += inner.diagonal()[:, None]
            counts += len(block)
            continue
        block[gaps] = 0
        answered = (~gaps).astype(block.dtype)
        weighted, mask = (v if own is None else v * own[:, None] for v in (block, answered))
        products += weighted.T @ block
        sums += block.T @ mask
        about_origin += np.square(block).T @ mask
        counts += mask.T @ answered
    return found


def _from_sums(own: Floats, source: Floats) -> Floats:
    """`source` are the sums that these were taken from, whose size sets their rounding error."""
    products, sums, about_origin, counts = own
    counts = np.maximum((counts + counts.T) / 2, 1e-300)
    squares = about_origin - sums**2 / counts
    squares[(squares <= 1e-12 * source[2]) | (counts <= 1e-12 * source[3])] = np.nan
    products = (products + products.T) / 2 - sums * sums.T / counts
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix = np.clip(products / np.sqrt(squares * squares.T), -1, 1)
    np.fill_diagonal(matrix, np.where(np.isnan(squares.diagonal()), np.nan, 1))
    return matrix


def sphericity(matrix: Floats, n: int) -> float:
    """The p of Bartlett's (1950) test that no items correlate. In R, `psych::cortest.bartlett`."""
    p = len(matrix)
    chisq = -(n - 1 - (2 * p + 5) / 6) * np.linalg.slogdet(matrix)[1]
    return float(chdtrc(p * (p - 1) / 2, max(chisq, 0)))


def is_positive_definite(matrix: Floats) -> bool:
    """Whether the smallest eigenvalue stands clear of rounding error."""
    values = np.linalg.eigvalsh(matrix)
    return bool(values[0] > np.finfo(float).eps * len(values) * values[-1])


def nearest_correlation(matrix: Floats, *, quick: bool = False) -> Floats:
    """The nearest positive definite correlation matrix (Higham, 2002).

    Alternating projections with Dykstra's correction, for at most 100 rounds; then eigenvalues
    are raised to 1e-8 of the largest. In R, `Matrix::nearPD(x, corr = TRUE)`.
    `quick`, for replicates, takes Newton's steps to the same limit, and so needs a few rounds.
    """
    current, target = np.array(matrix, dtype=float), np.array(matrix, dtype=float)
    diagonal = np.einsum("ii->i", target)  # A view. Dykstra's correction changes nothing else.
    for done in range(100):
        values, vectors = np.linalg.eigh(target)
        first = int(values.searchsorted(0 if quick else 1e-6 * values[-1], side="right"))
        previous, current = current, (vectors[:, first:] * values[first:]) @ vectors[:, first:].T
        gap = 1 - current.diagonal()
        current.flat[:: len(current) + 1] = 1
        if quick:
            settled = np.abs(gap).max() <= 1e-6
        else:
            change = np.abs(previous - current).sum(axis=1).max()
            settled = change <= 1e-7 * np.abs(previous).sum(axis=1).max()
        if settled:
            break
        # Should Newton's steps fail, the plain ones converge from anywhere.
        diagonal += _newton_step(values, vectors, first, gap) if quick and done < 20 else gap
    values, vectors = np.linalg.eigh(current)
    root = vectors * np.sqrt(np.maximum(values, 1e-8 * values[-1]))
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    current = root @ root.T
    np.fill_diagonal(current, 1)
    return current


def _newton_step(values: Floats, vectors: Floats, first: int, gap: Floats) -> Floats:
    """The change in a matrix's diagonal that moves its positive part's by `gap` (Qi & Sun, 2006).

    Eigenvalues from `first` on are positive. The weights of the pairs of a positive and a negative
    one have a low rank, so a few products give the Jacobian.
    """
    kept, dropped = vectors[:, first:], vectors[:, :first]
    weights = values[first:, None] / (values[first:, None] - values[:first])
    left, sizes, right = np.linalg.svd(weights, full_matrices=False)
    mixed = ((kept * left.T[:5, None]) @ kept.T) * ((dropped * right[:5, None]) @ dropped.T)
    jacobian = np.square(kept @ kept.T) + 2 * np.einsum("r,rij->ij", sizes[:5], mixed)
    jacobian.flat[:: len(gap) + 1] += 0.01 * min(1, np.abs(gap).max())
    return np.linalg.solve(jacobian, gap)


def repair_warning(raw: Floats, repaired: Floats) -> str:
    return (
        "The correlation matrix was not positive definite and was repaired to the nearest one "
        f"that is; the largest change was {np.nanmax(np.abs(repaired - raw)):.3f}."
    )


@kernel
def _encode(columns: Floats, most: Ints, codes: Codes, levels: Floats, counts: Ints) -> None:
    """Number and count each item's answers in ascending order, if it has at most `most` kinds."""
    for j in range(len(columns)):
        column, size = columns[j], 0
        for value in column:
            known = value != value
            for k in range(size):
                known |= levels[j, k] == value
            if known:
                continue
            if size == most[j]:
                size = 0
                break
            k = size
            while k > 0 and levels[j, k - 1] > value:
                levels[j, k] = levels[j, k - 1]
                k -= 1
            levels[j, k] = value
            size += 1
        for i in range(len(column)):
            codes[j, i] = -1
        for k in range(size):
            level, count = levels[j, k], 0
            for i in range(len(column)):
                codes[j, i] += column[i] >= level
                count += column[i] == level
            counts[j, k] = count
