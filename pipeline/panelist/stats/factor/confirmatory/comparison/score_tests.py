"""Score tests of many constraints at once, each as if it alone were released."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from panelist.stats.arrays import Floats, Ints
from panelist.stats.factor.confirmatory.estimate import invert
from panelist.stats.factor.confirmatory.fit import CfaData
from panelist.stats.factor.confirmatory.model.layout import FactorModel

# A constraint with less than this share of its information left only identifies the model.
_IDENTIFYING = 1e-8


@dataclass(frozen=True)
class ScoreTests:
    """An entry for each constraint; NaN where the model would not be identified without it.

    `index` is the modification index, which takes the rows for independent and the weights for
    right. `chisq` and `p` assume neither. `change` is the first parameter's expected change.
    """

    index: Floats
    change: Floats
    chisq: Floats
    df: Ints

    @property
    def p(self) -> Floats:
        return chdtrc(self.df, self.chisq)


def score_tests(
    data: CfaData,
    model: FactorModel,
    values: Floats,
    constraints: Sequence[Ints],
    *,
    robust: bool = True,
) -> ScoreTests:
    """Each constraint is the rows (group, place) of the parameters that it would free.

    The score is taken along what the free parameters cannot imitate. Its variance is the
    information under ML, as in `lavaan::lavTestScore`, and otherwise the rows' or clusters' own
    (Boos, 1992). That is taken about 0 and not about their mean, which keeps the far tail safe
    where clusters are few or skewed. Unless `robust`, it is the information under any estimator.
    """
    group, place = np.concatenate(constraints).T
    implied = [model.layout.implied(own) for own in values]
    at = list(zip(data.moments, implied, strict=True))
    informations = [moments.sample_information(m) for moments, m in at]
    cross = [own[place] * (group == row)[:, None] for row, own in enumerate(informations)]
    imitated = invert(model.collect_matrices(informations)) @ model.collect_rows(cross).T

    def along(row: int, matrix: Floats) -> Floats:
        """One group's rows × parameters, as rows × the constraints' efficient directions."""
        free, own = model.free[row], group == row
        found = matrix.take(place, axis=1)
        if not own.all():
            found *= own
        found -= matrix.take(np.flatnonzero(free >= 0), axis=1) @ imitated[free[free >= 0]]
        return found

    def sandwiched(matrices: Sequence[Floats]) -> Floats:
        return np.asarray(sum(along(row, along(row, one).T) for row, one in enumerate(matrices)))

    slopes = [-moments.weight * moments.discrepancy(m)[1][None] for moments, m in at]
    score = np.sum([along(row, own)[0] for row, own in enumerate(slopes)], axis=0)
    variance = information = sandwiched(informations)
    parts: list[Floats] = []
    if robust and (clustering := data.clustering):
        each = enumerate(zip(at, clustering.labels, strict=True))
        sums = (along(r, g.cluster_scores(m, own, clustering.count)) for r, ((g, m), own) in each)
        parts = [np.asarray(sum(sums))]
    elif robust and data.ordinal:
        variance = sandwiched([moments.score_covariance(m) for moments, m in at])
    elif robust and data.estimator == "MLR":
        parts = [along(row, moments.scores(m)) for row, (moments, m) in enumerate(at)]

    df = np.array([len(own) for own in constraints])
    sd = np.sqrt(np.array([one.diagonal() for one in informations])[group, place]) + 1e-150
    index, change, chisq = np.full((3, len(df)), np.nan)
    for size in np.unique(df):
        chosen = np.flatnonzero(df == size)
        columns = (np.cumsum(df) - df)[chosen, None] + np.arange(size)
        cells = columns[:, :, None], columns[:, None]
        testable = np.linalg.eigvalsh(information[cells] / sd[cells[0]] / sd[cells[1]])[:, 0]
        chosen, columns = chosen[testable > _IDENTIFYING], columns[testable > _IDENTIFYING]
        cells, own = (columns[:, :, None], columns[:, None]), score[columns][:, :, None]
        steps = np.linalg.solve(information[cells], own)
        index[chosen], change[chosen] = (own * steps).sum(axis=(1, 2)), steps[:, 0, 0]
        spread = sum(_products(part, columns) for part in parts) if parts else variance[cells]
        chisq[chosen] = (own * (np.linalg.pinv(spread, hermitian=True) @ own)).sum(axis=(1, 2))
    return ScoreTests(index, change, chisq, df)


def _products(rows: Floats, columns: Ints) -> Floats:
    """X'X for each set of the `columns`."""
    if columns.shape[1] == 1:
        return np.einsum("ij,ij->j", rows, rows)[columns][:, :, None]
    blocks = np.ascontiguousarray(rows.T)[columns]
    return blocks @ blocks.swapaxes(1, 2)
