"""p values adjusted for the number of tests."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from panelist.errors import check_choice

Correction = Literal["holm", "bonferroni", "fdr", "none"]


def adjusted(p: Sequence[float | None], method: Correction = "holm") -> list[float | None]:
    """As R's `p.adjust`. A None is a test that was not made, and does not count.

    With the m values ascending, Holm (1979) is the running maximum of (m − i + 1) pᵢ, and `fdr`
    (Benjamini & Hochberg, 1995) is the running minimum, from the top, of m pᵢ / i.
    """
    check_choice("correction", method, get_args(Correction))
    made = sorted((value, index) for index, value in enumerate(p) if value is not None)
    values, m = np.array([value for value, _ in made]), len(made)
    rank = np.arange(1, m + 1)
    if method == "holm":
        values = np.maximum.accumulate((m - rank + 1) * values)
    elif method == "fdr":
        values = np.minimum.accumulate((m * values / rank)[::-1])[::-1]
    elif method == "bonferroni":
        values = m * values
    found = {index: min(1.0, float(value)) for (_, index), value in zip(made, values, strict=True)}
    return [found.get(index) for index in range(len(p))]
