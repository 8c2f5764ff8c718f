"""Each measure of fidelity, beside what humans reach (the ceiling) and what noise does (the floor).

A comparison takes the synthetic and the human rows and gives figures by name. The same function
gives the ceiling, from two halves of the humans, and the floor, from shuffled synthetic rows.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints
from panelist.stats.parallel import parallel_map, workers_for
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


class Subsets(Protocol):
    """What a comparison needs of one sample: of all its rows, or of the two sides of a split."""

    def whole(self) -> Any: ...

    def split(self, first: Ints, unused: Ints) -> tuple[Any, Any]: ...


class SubsetRows:
    """For a comparison that needs the rows themselves, and takes no weights."""

    def __init__(self, rows: Rows, weights: Floats | None = None) -> None:
        self._rows = np.ascontiguousarray(rows)

    def whole(self) -> Rows:
        return self._rows

    def split(self, first: Ints, unused: Ints) -> tuple[Rows, Rows]:
        second = np.ones(len(self._rows), bool)
        second[first] = second[unused] = False
        return self._rows.take(first, axis=0), self._rows.compress(second, axis=0)


@dataclass(frozen=True)
class FidelityMetric:
    """`compare` gives a value for each of `names`, from what `subsets` makes of each side."""

    names: Sequence[str]
    compare: Callable[[Any, Any], MetricValues]
    subsets: Callable[[Rows, Floats | None], Subsets] = SubsetRows
    least: int = 2
    splits: int = SPLITS
    shuffles: int = 0

    def __call__(self, ours: Rows, theirs: Rows, weights: RowWeights = UNWEIGHTED) -> MetricValues:
        if lack := self.too_few(len(ours), len(theirs)):
            return lack
        sides = self.subsets(ours, weights[0]), self.subsets(theirs, weights[1])
        return self.of(*(side.whole() for side in sides))

    def too_few(self, *sizes: int) -> MetricValues | None:
        lack = f"Each side needs at least {self.least} respondents."
        return MetricValues(dict.fromkeys(self.names, lack)) if min(sizes) < self.least else None

    def of(self, *sides: Any) -> MetricValues:
        try:
            return self.compare(*sides)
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
        # Measures of as many humans split them alike, and shuffling is much of a split's cost.
        self._halves = lru_cache(3)(partial(_first_halves, seed))

    def measure(
        self,
        key: Hashable,
        how: FidelityMetric,
        ours: Rows,
        theirs: Rows,
        weights: RowWeights = UNWEIGHTED,
    ) -> MetricResult:
        """`key` names the comparison and the human rows."""
        humans = cache(lambda: how.subsets(theirs, weights[1]))
        everyone = cache(lambda: humans().whole())

        def against_humans(rows: Rows) -> MetricValues:
            lack = how.too_few(len(rows), len(theirs))
            return lack or how.of(how.subsets(rows, weights[0]).whole(), everyone())

        found = against_humans(ours)
        # A small sample strays further by chance, so the half that stands for it is no larger.
        # Two digits are near enough, and let groups of much the same size share their splits.
        count = round(len(ours) * _efficiency(weights[0]) / _efficiency(weights[1]))
        size = min(count - count % 10 ** max(len(str(count)) - 2, 0), len(theirs) // 2)
        if (key, size) not in self._splits:
            lack = how.too_few(size)
            self._splits[key, size] = [lack] if lack else self._ceiling(how, humans(), theirs, size)
        ceiling, rng = self._splits[key, size], np.random.default_rng(self._seed)
        floor = [against_humans(rng.permuted(ours, axis=0)) for _ in range(how.shuffles)]
        measures = {name: _measure(name, found, ceiling, floor) for name in how.names}
        return MetricResult(measures, found, ceiling, floor)

    def _ceiling(
        self, how: FidelityMetric, humans: Subsets, rows: Rows, size: int
    ) -> list[MetricValues]:
        """`size` rows of one half, against all of the other."""
        halves = self._halves(len(rows), how.splits)

        def compare(k: int) -> MetricValues:
            half = halves[k].astype(np.intp)
            return _brief(how.of(*humans.split(half[:size], half[size:])))

        return parallel_map(compare, how.splits, "splits of the humans", workers_for(rows.size))


def _first_halves(seed: int, n: int, splits: int) -> list[Rows]:
    rng = np.random.default_rng(seed)
    return [rng.permutation(n)[: n // 2].astype(np.min_scalar_type(n)) for _ in range(splits)]


def _efficiency(weights: Floats | None) -> float:
    """What a weighted row is worth, in unweighted ones."""
    return effective_n(weights) / len(weights) if weights is not None and len(weights) else 1.0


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
