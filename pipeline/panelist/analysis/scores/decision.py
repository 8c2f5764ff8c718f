"""A decision study: what other numbers of personas and repeats would give (Brennan, 2001)."""

from dataclasses import dataclass
from math import ceil, sqrt

from scipy.special import stdtrit

from panelist.analysis.scores.facets import ITEM, PERSONA, REPEAT, RESIDUAL

_REPEATS = (1, 2, 3, 5, 10, 20)


@dataclass(frozen=True)
class Decision:
    """One plan for the main study: so many `personas` in each cell, each with so many `repeats`.

    The 95% interval of a cell's mean total would then reach `margin` points either way.
    `respondents` and `cost` are for all the cells together.
    """

    personas: int
    repeats: int
    respondents: int
    margin: float
    g: float | None
    phi: float | None
    cost: float | None


@dataclass(frozen=True)
class DecisionStudy:
    """`variances` and the `levels` that a persona's score averages over go by a term's facets.

    `prompts` is the number of cells, variants and models together, and `price` a respondent's.
    """

    variances: dict[tuple[str, ...], float]
    levels: dict[tuple[str, ...], float]
    items: int
    prompts: int
    price: float | None

    def coefficients(self, repeats: float) -> tuple[float | None, float | None]:
        """G = σ²(persona) / (σ²(persona) + relative error), and phi with absolute error."""
        if (universe := self.variances.get((PERSONA,))) is None:
            return None, None
        errors = {
            term: variance / self.levels[term] / (repeats if _is_random(term) else 1)
            for term, variance in self.variances.items()
            if term != (PERSONA,)
        }
        relative = sum(e for term, e in errors.items() if PERSONA in term or _is_random(term))
        if not universe:
            return 0.0, 0.0
        return universe / (universe + relative), universe / (universe + sum(errors.values()))

    def spread(self, repeats: float) -> float:
        """The SD of personas' mean totals in one cell, with the items and the cell held fixed."""
        parts = (
            variance
            / (self.items if ITEM in term or RESIDUAL in term else 1)
            / (repeats if _is_random(term) else 1)
            for term, variance in self.variances.items()
            if PERSONA in term or _is_random(term)
        )
        return self.items * sqrt(sum(parts))

    def plans(self, precision: float, repeats: float) -> tuple[Decision, ...]:
        """`repeats` is the study's own number. Without repeats, nothing tells what they add."""
        if not any(PERSONA in term for term in self.variances):
            needed, margin = _sample_size(self.spread(1), precision)
            return (self._plan(1, needed, margin),)
        counts = sorted({*_REPEATS, round(repeats)}) if repeats > 1 else [1]
        sizes = (_sample_size(self.spread(count), precision) for count in counts)
        return tuple(self._plan(n, r, m) for r, (n, m) in zip(counts, sizes, strict=True))

    def _plan(self, personas: int, repeats: int, margin: float) -> Decision:
        respondents = personas * repeats * self.prompts
        cost = None if self.price is None else self.price * respondents
        return Decision(personas, repeats, respondents, margin, *self.coefficients(repeats), cost)


def _is_random(term: tuple[str, ...]) -> bool:
    """Whether the term is drawn afresh in each repeat."""
    return term in ((REPEAT,), (RESIDUAL,))


def _sample_size(sd: float, precision: float) -> tuple[int, float]:
    """The least n for which t × sd / √n is within `precision`, and that margin."""
    n = max(2, ceil((1.9599 * sd / precision) ** 2))
    while (margin := float(stdtrit(n - 1, 0.975)) * sd / sqrt(n)) > precision:
        n += 1 + n // 10_000
    return n, margin
