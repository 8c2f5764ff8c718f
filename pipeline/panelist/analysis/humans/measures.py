"""Each measure of fidelity, beside what humans reach (the ceiling) and what noise does (the floor).

A comparison takes the synthetic and the human rows and gives figures by name. The same function
gives the ceiling, from two halves of the humans, and the floor, from shuffled synthetic rows.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats
from panelist.stats.survey.raking import effective_n

Rows: TypeAlias = NDArray[Any]

# The weights of the synthetic rows and of the human ones.
RowWeights: TypeAlias = tuple[Floats | None, Floats | None]

SPLITS = 200
UNWEIGHTED: RowWeights = (None, None)


@dataclass(frozen=True)
class Measure:
    """One comparison of the model with the people. `value` is the figure that compares them.

    `synthetic` and `human` are each side's own figure, if it has one. The measures of totals have a
    95% bootstrap `interval`. `ceiling` is the median value between two halves of the people, which
    is as close as a model can be expected to come, and `ceiling_range` holds the middle 95% of such
    splits. The measures of structure also have a `floor`, which is the value for shuffled answers.

    A measure with a `margin` is tested for equivalence. Its `outcome` is "like humans" where both
    of its one-sided 95% `bounds` lie within the margin, "unlike humans" where both lie beyond it,
    and otherwise "not established". `like_humans` says the same as True, False or None. `reason`
    says why a figure is None, or that missing answers leave the outcome open.
    """

    value: float | None = None
    interval: tuple[float, float] | None = None
    synthetic: float | None = None
    human: float | None = None
    ceiling: float | None = None
    ceiling_range: tuple[float, float] | None = None
    floor: float | None = None
    like_humans: bool | None = None
    reason: str | None = None
    margin: tuple[float, float] | None = None
    bounds: tuple[float, float] | None = None
    outcome: str | None = None


@dataclass(frozen=True)
class MetricValues:
    """What one comparison gives. A text in place of a value is the reason for its absence."""

    values: Mapping[str, float | str]
    sides: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class FidelityMetric:
    """`compare` gives a value for each of `names`. It may take the keyword `weights`."""

    names: Sequence[str]
    compare: Callable[..., MetricValues]
    least: int = 2
    splits: int = SPLITS
    shuffles: int = 0

    def __call__(self, ours: Rows, theirs: Rows, weights: RowWeights = UNWEIGHTED) -> MetricValues:
        try:
            if min(len(ours), len(theirs)) < self.least:
                raise EstimationError(f"Each side needs at least {self.least} respondents.")
            if all(own is None for own in weights):
                return self.compare(ours, theirs)
            return self.compare(ours, theirs, weights=weights)
        except EstimationError as error:
            return MetricValues(dict.fromkeys(self.names, str(error)))


@dataclass(frozen=True)
class MetricResult:
    """`ceiling` and `floor` are the comparisons behind those figures."""

    measures: dict[str, Measure]
    found: MetricValues
    ceiling: Sequence[MetricValues] = ()
    floor: Sequence[MetricValues] = ()


def unmeasured(names: Iterable[str], reason: str) -> MetricResult:
    return MetricResult(dict.fromkeys(names, Measure(reason=reason)), MetricValues({}))


class HumanBenchmark:
    """Measures against one group of humans, whose splits serve every group set beside them."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._splits: dict[Hashable, list[MetricValues]] = {}

    def measure(
        self,
        key: Hashable,
        how: FidelityMetric,
        ours: Rows,
        theirs: Rows,
        weights: RowWeights = UNWEIGHTED,
    ) -> MetricResult:
        """`key` names the comparison and the human rows."""
        found = how(ours, theirs, weights)
        # A small sample strays further by chance, so the half that stands for it is no larger.
        # Two digits are near enough, and let groups of much the same size share their splits.
        count = round(len(ours) * _efficiency(weights[0]) / _efficiency(weights[1]))
        size = min(count - count % 10 ** max(len(str(count)) - 2, 0), len(theirs) // 2)
        if (key, size) not in self._splits:
            rng = np.random.default_rng(self._seed)
            rows = np.ascontiguousarray(theirs)
            halves = (_halves(rows, weights[1], size, rng) for _ in range(how.splits))
            self._splits[key, size] = [_brief(how(*pair)) for pair in halves]
        ceiling, rng = self._splits[key, size], np.random.default_rng(self._seed)
        floor = [how(rng.permuted(ours, axis=0), theirs, weights) for _ in range(how.shuffles)]
        measures = {name: _measure(name, found, ceiling, floor) for name in how.names}
        return MetricResult(measures, found, ceiling, floor)


def _efficiency(weights: Floats | None) -> float:
    """What a weighted row is worth, in unweighted ones."""
    return effective_n(weights) / len(weights) if weights is not None and len(weights) else 1.0


def _halves(
    rows: Rows, weights: Floats | None, size: int, rng: np.random.Generator
) -> tuple[Rows, Rows, RowWeights]:
    order = rng.permutation(len(rows))
    first, second = order[:size], order[len(rows) // 2 :]
    own = UNWEIGHTED if weights is None else (weights[first], weights[second])
    return rows.take(first, axis=0), rows.take(second, axis=0), own


def weights_of_rows(weights: RowWeights, ours: Rows, theirs: Rows) -> RowWeights:
    """The weights of those rows of each side."""
    first, second = weights
    return None if first is None else first[ours], None if second is None else second[theirs]


def _brief(found: MetricValues) -> MetricValues:
    """Without the matrices, of which hundreds would be kept."""
    words = {name: value for name, value in found.details.items() if isinstance(value, str)}
    return MetricValues(found.values, details=words)


def _figures(name: str, draws: Sequence[MetricValues]) -> tuple[list[float], str | None]:
    """The draws' values, unless most have none: the rest would then be a lucky few."""
    values = [draw.values[name] for draw in draws]
    reasons = [value for value in values if isinstance(value, str)]
    if 2 * len(reasons) > len(values):
        return [], reasons[0]
    return [value for value in values if not isinstance(value, str)], None


def _measure(
    name: str, found: MetricValues, ceiling: Sequence[MetricValues], floor: Sequence[MetricValues]
) -> Measure:
    value = found.values[name]
    (halves, no_ceiling), (noise, no_floor) = _figures(name, ceiling), _figures(name, floor)
    fields: dict[str, Any] = {}
    if name in found.sides:
        fields["synthetic"], fields["human"] = found.sides[name]
    if halves:
        low, fields["ceiling"], high = np.quantile(halves, [0.025, 0.5, 0.975]).tolist()
        fields["ceiling_range"] = low, high
    if isinstance(value, str):
        return Measure(reason=value, **fields)
    reasons = [
        *([f"No ceiling, from halves of the humans: {no_ceiling}"] if no_ceiling else []),
        *([f"No floor, from shuffled answers: {no_floor}"] if no_floor else []),
    ]
    return Measure(
        value=value,
        floor=float(np.median(noise)) if noise else None,
        reason=" ".join(reasons) or None,
        **fields,
    )
