"""The test that two alphas are equal, as `reliability` and `forms` give it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from panelist.analysis.samples.clusters import FOR_RELIABILITY, Clusters
from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints, complete_rows
from panelist.stats.factor.reliability import alpha
from panelist.stats.factor.reliability_tests import (
    Feldt,
    feldt_paired,
    feldt_test,
    jackknife_alpha_test,
)


@dataclass(frozen=True, kw_only=True)
class AlphaTest(Feldt):
    """A two-sided test of whether two `alphas`, from `n` rows each, are equal. Read its `p`.

    That is not adjusted for other tests. `test` says whether it is from a jackknife over the units
    that `level` names or, on request, is Feldt's own. `statistic`, `df` and `p_rows` are always
    those of Feldt's test, which needs independent rows and normal answers.
    """

    test: str
    level: str
    alphas: tuple[float, float]
    n: tuple[int, int]
    p_rows: float


def alpha_test(
    first: Floats, second: Floats, shared: tuple[Ints, Ints], clusters: Clusters, unit: str
) -> AlphaTest:
    """`shared` gives each side's rows for the respondents on both. Raises `EstimationError`."""
    kept = [np.flatnonzero(~np.isnan(scores).any(axis=1)) for scores in (first, second)]
    # Item by item in memory, which is how every later step reads them.
    one, two = np.asfortranarray(first[kept[0]]), np.asfortranarray(second[kept[1]])
    clusters = clusters.of_rows(*kept)
    if unit != "row" and (few := clusters.shortfall(FOR_RELIABILITY, one, two)):
        raise EstimationError(few)
    alphas = alpha(one), alpha(two)
    both = complete_rows(np.hstack([first[shared[0]], second[shared[1]]]))
    pair = np.split(both, [first.shape[1]], axis=1)
    # Where few answered on both sides, pairing would discard most of the data.
    if paired := 2 * len(both) >= max(len(one), len(two)):
        feldt = feldt_paired(*pair)
    else:
        feldt = feldt_test(alphas[0], len(one), alphas[1], len(two))
    found: dict[str, Any] = vars(feldt) | {"test": "Feldt", "level": "rows", "p_rows": feldt.p}
    if unit == "row":
        one, two = pair if paired else (one, two)
        alphas = alpha(one), alpha(two)
    else:
        p = jackknife_alpha_test(one, clusters.labels[0], two, clusters.labels[1])
        found |= {"test": "jackknife", "level": f"{clusters.unit}s", "p": p}
        found["p_corrected"] = p if paired else None
    return AlphaTest(alphas=alphas, n=(len(one), len(two)), **found)
