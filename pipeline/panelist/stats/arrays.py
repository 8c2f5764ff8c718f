"""The kinds of array that statistics take, and what all of them do to a table of answers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def complete_rows(scores: ArrayLike) -> Floats:
    """The rows that miss nothing, of a table or of one column."""
    values = np.asarray(scores, dtype=float)
    missing = np.isnan(values)
    return values[~missing.any(axis=tuple(range(1, values.ndim)))] if missing.any() else values


def item_names(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    return tuple(f"item {j + 1}" for j in range(count)) if names is None else tuple(names)
