"""The test of a factor, or of an interaction, that fits a design of personas, cells and repeats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints
from panelist.stats.inference.least_squares import least_squares
from panelist.stats.inference.means import MeanTest, fitted_means, independent_means, repeated_means
from panelist.stats.inference.ranks import midranks

Scope = Literal["personas", "prompts"]

# Normal totals correlate .98 with their ranks. Below this, a test of ranks has the more power.
_LEAST_RANK_CORRELATION = 0.95
_MOST_TERMS = 300


@dataclass(frozen=True)
class DesignTest:
    """A test made for one design. Its functions take a value for each row.

    `of_ranks` gives the test of ranks where that is the better one, and None elsewhere. Its
    differences are in percentile ranks.
    `confounded` indexes the other factors that could not be held constant.
    """

    name: str
    of_means: Callable[[Floats], MeanTest]
    of_ranks: Callable[[Floats], MeanTest | None]
    confounded: tuple[int, ...] = ()


def _if_skewed(
    test: Callable[[Floats], MeanTest], level: Ints | None = None
) -> Callable[[Floats], MeanTest | None]:
    """The test of ranks, where the values are skewed or have long tails.

    The choice does not compare the levels, so it costs no error rate. A level that holds most of
    the rows must be skewed itself, or the long tail is only a small level's wider spread.
    """

    def run(y: Floats) -> MeanTest | None:
        if not _is_skewed(y, ranks := midranks(y)):
            return None
        if level is not None and (sizes := np.bincount(level)).max() > 0.7 * len(y):
            own = y[level == sizes.argmax()]
            if not _is_skewed(own, midranks(own)):
                return None
        return test(100 * ranks / len(y))

    return run


def _is_skewed(y: Floats, ranks: Floats) -> bool:
    y, ranks = y - y.mean(), ranks - ranks.mean()
    return bool(y @ ranks <= _LEAST_RANK_CORRELATION * np.sqrt((y @ y) * (ranks @ ranks)))


def _paired_test(means: Callable[[Floats], Floats], k: int, even: bool) -> DesignTest:
    """Ranks are taken around each persona's mean (Hodges & Lehmann, 1962); for two levels they
    are Wilcoxon's signed ranks. Unless repeats are `even`, skew alone would shift them."""
    test = _if_skewed(lambda ranks: repeated_means(ranks.reshape(-1, k)))

    def of_ranks(y: Floats) -> MeanTest | None:
        table = means(y).reshape(-1, k)
        return test((table - table.mean(axis=1, keepdims=True)).round(9).ravel()) if even else None

    name = "paired t" if k == 2 else "repeated-measures ANOVA"
    return DesignTest(name, lambda y: repeated_means(means(y).reshape(-1, k)), of_ranks)


def _unpaired_test(means: Callable[[Floats], Floats], level: Ints, of_rows: Ints) -> DesignTest:
    """Rows are ranked before they are averaged, so unequal repeats cannot shift a level."""
    return DesignTest(
        "Welch's t" if level.max() == 1 else "Brown-Forsythe ANOVA",
        lambda y: independent_means(means(y), level),
        _if_skewed(lambda ranks: independent_means(means(ranks), level, floor=True), of_rows),
    )


def combined(*codes: Ints) -> Ints:
    """A label 0, 1, … for each combination that occurs, in sorted order."""
    labels = np.zeros(len(codes[0]), np.int64)
    for code in codes:
        labels = labels * (code.max() + 1) + code
        if labels.max() < 8 * len(labels):
            labels = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
        else:
            labels = np.unique(labels, return_inverse=True)[1]
    return labels


def group_means(y: Floats, labels: Ints) -> Floats:
    return np.bincount(labels, y) / np.bincount(labels)


def per_group(code: Ints, labels: Ints) -> Ints:
    """Each group's value of a code that is constant within groups."""
    values = np.empty(labels.max() + 1, np.int64)
    values[labels] = code
    return values


def factor_test(level: Ints, persona: Ints, others: Sequence[Ints], scope: Scope) -> DesignTest:
    """The test of `level` (0 to k − 1), with the `others` held constant.

    For personas, the repeats of a prompt are averaged and each persona counts once. For prompts,
    the personas are fixed, and the error is the variation between repeats.
    """
    k, persona = int(level.max()) + 1, combined(persona)
    if scope == "personas":
        visits, personas = combined(persona, level), int(persona.max()) + 1
        count = int(visits.max()) + 1
        within = [code for code in others if combined(persona, code).max() >= personas]
        cells = combined(*within) if within else np.zeros_like(level)
        prompts = combined(visits, cells) if within else visits
        if prompts.max() + 1 == count * (cells.max() + 1):  # Every visit has every cell.
            owner, own_level = per_group(visits, prompts), per_group(level, visits)

            def means(y: Floats) -> Floats:
                return group_means(group_means(y, prompts), owner)

            if count == personas * k and personas > 1:
                repeats = np.bincount(level)
                return _paired_test(means, k, even=repeats.min() >= 0.9 * repeats.max())
            if count == personas > k and len(within) == len(others):
                return _unpaired_test(means, own_level, level)
    return _model_test([level], persona, others, scope)


def interaction_test(
    first: Ints, second: Ints, persona: Ints, others: Sequence[Ints], scope: Scope
) -> DesignTest:
    """The test that the effect of `first` is the same at every level of `second`."""
    return _model_test([combined(first), combined(second)], combined(persona), others, scope)


def _model_test(
    tested: Sequence[Ints], persona: Ints, others: Sequence[Ints], scope: Scope
) -> DesignTest:
    """An additive model of the prompts' means, whose last columns are those to test."""
    prompts = combined(persona, *tested, *others)
    who, *codes = (per_group(code, prompts) for code in (persona, *tested, *others))
    base, target = np.ones((len(who), 1)), _dummies(codes[0])
    if len(tested) == 2:
        if (size := int(combined(*codes[:2]).max()) + 1) > _MOST_TERMS:
            raise EstimationError(f"An interaction of {size:,} cells is too large to test.")
        base = np.hstack([base, _independent(base, np.hstack([target, _dummies(codes[1])]))])
        target = _independent(base, _dummies(combined(*codes[:2])))
        if not target.size:
            raise EstimationError("The two factors are not crossed, so they have no interaction.")
    held, confounded = codes[len(tested) :], []
    for index, code in enumerate([*held, *([who] if scope == "prompts" else [])]):
        if code.max() + base.shape[1] <= _MOST_TERMS:
            wider = np.hstack([base, _independent(base, _dummies(code))])
            if _independent(wider, target).shape == target.shape:
                base = wider
                continue
        confounded += [index] if index < len(held) else []
    x, q = np.hstack([base, target]), target.shape[1]
    weights = np.vstack([np.zeros(x.shape[1]), np.eye(x.shape[1])[-q:]])
    letter = "t" if q == 1 else "F"
    if scope == "prompts" and np.median(np.bincount(prompts)) > 1:
        # The first level's mean is added to each row, so that the rows are the levels' means.
        of_cells = weights @ np.linalg.pinv(x)
        of_cells += 1 / len(x) - x[:, -q:].mean(axis=0) @ of_cells[1:]
        return DesignTest(
            f"Welch's {letter} of repeats",
            lambda y: independent_means(y, prompts, of_cells),
            # Ranks bend the scale, and so would make an interaction of two additive effects.
            _if_skewed(lambda ranks: independent_means(ranks, prompts, of_cells, floor=True))
            if len(tested) == 1
            else _never,
            tuple(confounded),
        )
    if len(x) <= x.shape[1]:
        raise EstimationError("There are too few totals for a test: nothing shows how they vary.")
    mixed = scope == "personas" and who.max() + 1 < len(who)
    clusters = who if mixed else np.arange(len(who))

    def run(y: Floats) -> MeanTest:
        table = np.column_stack([x, group_means(y, prompts)])
        table = _random_intercepts(table, who) if mixed else table
        return fitted_means(least_squares(table[:, :-1], table[:, -1], clusters), weights, y)

    name = f"{'mixed-model' if mixed else 'regression'} {letter} (CR2)"
    between = len(tested) == 1 and combined(who, codes[0]).max() == who.max()
    return DesignTest(
        name, run, _if_skewed(run, tested[0]) if between else _never, tuple(confounded)
    )


def _never(_: Floats) -> None:
    return None


def _dummies(code: Ints) -> Floats:
    return (code[:, None] == np.unique(code)[1:]).astype(float)


def _independent(base: Floats, columns: Floats) -> Floats:
    """Those of the 0/1 columns that neither `base`, of full rank, nor earlier ones determine."""
    cross = base.T @ columns
    left = columns.T @ columns - cross.T @ np.linalg.solve(base.T @ base, cross)
    kept = []
    for j in range(len(left)):
        if left[j, j] > 1e-6:
            kept.append(j)
            left = left - np.outer(left[j], left[j]) / left[j, j]
    return columns[:, kept]


def _random_intercepts(table: Floats, persona: Ints) -> Floats:
    """[X, y] transformed so that least squares is GLS for a random intercept by persona.

    Each row loses the share 1 − √(σ²ₑ / (σ²ₑ + m σ²ᵤ)) of its persona's mean (Fuller & Battese,
    1973). The variances are moment estimates. They affect power only, as the errors are robust.
    """
    sizes = np.bincount(persona)
    means = np.column_stack([group_means(column, persona) for column in table.T])

    def residuals(part: Floats, rows: int) -> tuple[float, int]:
        products = part.T @ part
        slopes, _, rank, _ = np.linalg.lstsq(products[:-1, :-1], products[:-1, -1], rcond=1e-10)
        return ((part[:, -1] - part[:, :-1] @ slopes) ** 2).sum(), int(rows - rank)

    inside, inside_df = residuals(table - means[persona], len(table) - len(sizes))
    outside, outside_df = residuals(means, len(sizes))
    if min(inside_df, outside_df) < 1 or not outside:
        return table
    # Where few personas show σ²ₑ, a chance low value would give them all the weight.
    total, prior = outside / outside_df, 4 / inside_df
    within = max((inside + prior * total) / (inside_df + prior), 1e-4 * total)
    ratio = max(total / within - (1 / sizes).mean(), 0)
    return table - ((1 - (1 + sizes * ratio) ** -0.5)[:, None] * means)[persona]
