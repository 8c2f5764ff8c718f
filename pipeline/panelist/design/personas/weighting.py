"""A study's `weights`: an attribute, or raking to a population's margins."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from pydantic import BeforeValidator, model_validator

from panelist.design.personas.targets import Targets, levels_of, read_targets
from panelist.errors import InputError
from panelist.files.bundled import Library
from panelist.files.spec import Spec, Text
from panelist.files.tables.columns import require_column
from panelist.files.tables.figures import decimal_marks, printed_count
from panelist.stats.arrays import Floats, Ints
from panelist.stats.survey.raking import effective_n, rake
from panelist.stats.survey.shares import SurveyDesign

_HIGH_DESIGN_EFFECT = 3


def _as_bounds(trim: Any) -> Any:
    return (0, trim) if isinstance(trim, int | float) else trim


class Weighting(Spec):
    attribute: Text | None = None
    """The attribute that holds each persona's weight. With `rake`, the weight to start from."""
    rake: Any = None
    """A table of targets with `variable`, `level` and `share`, or `variable: {level: share}`."""
    trim: Annotated[tuple[float, float] | None, BeforeValidator(_as_bounds)] = None
    """The largest raked weight, or `[smallest, largest]`, where the mean weight is 1."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.rake is None and self.trim:
            raise ValueError("`trim` bounds raked weights, so it needs `rake`.")
        if self.rake is None and not self.attribute:
            raise ValueError("name the attribute that holds the weights, or targets to `rake` to.")
        if isinstance(self.rake, list | bool | int | float) or (
            isinstance(self.rake, dict) and not all(isinstance(v, dict) for v in self.rake.values())
        ):
            raise ValueError("`rake` takes a file, or shares as in {sex: {female: 51, male: 49}}.")
        if self.trim and not 0 <= self.trim[0] < 1 < self.trim[1] < np.inf:
            raise ValueError("`trim` needs bounds on either side of 1.", "Try 5, or [0.2, 5].")
        return self

    def read(self, folder: Path = Path(), library: Library | None = None) -> Self:
        """The same with its targets in place."""
        if self.rake is None:
            return self
        source = self.rake
        if library and isinstance(source, str):
            source = library.file(folder / source)
        return self.model_copy(update={"rake": read_targets(source)})

    @property
    def targets(self) -> Targets:
        return self.rake or {}

    @property
    def columns(self) -> list[str]:
        """The attributes that the weights depend on."""
        return [*filter(None, [self.attribute]), *self.targets]

    def __str__(self) -> str:
        if not self.targets:
            return f"weighted by {self.attribute}"
        start = f" from {self.attribute}" if self.attribute else ""
        trim = ", within {:g} to {:g} times the mean weight".format(*self.trim) if self.trim else ""
        return f"raked{start} to {', '.join(self.targets)}{trim}"


@dataclass(frozen=True)
class WeightSummary:
    """How unequal the weights are, and what that costs in precision.

    The mean weight is 1, and they run from `smallest` to `largest`. `effective_n` is the size of an
    unweighted sample that would be as precise (Kish's), and `design_effect` is `n` divided by it.
    """

    method: str
    n: int
    effective_n: float
    design_effect: float
    smallest: float
    largest: float
    trimmed: int

    @classmethod
    def of(cls, method: str, design: SurveyDesign) -> Self:
        weights, size = design.weights, effective_n(design.weights)
        trimmed = 0 if design.trimmed is None else int(design.trimmed.sum())
        ends = float(weights.min()), float(weights.max())
        return cls(method, len(weights), size, len(weights) / size, *ends, trimmed)

    @property
    def warnings(self) -> list[str]:
        text = (
            f"The weights are so unequal (up to {self.largest:.1f} times their mean) that "
            f"{self.n:,} personas are worth {self.effective_n:,.0f}."
        )
        return [text] * (self.design_effect > _HIGH_DESIGN_EFFECT)

    def __str__(self) -> str:
        trimmed = f", {self.trimmed:,} of them trimmed" if self.trimmed else ""
        return (
            f"The sample is {self.method}. Its {self.n:,} weights run from {self.smallest:.2f} to "
            f"{self.largest:.2f}{trimmed}. The design effect is {self.design_effect:.2f}, and the "
            f"effective n is {self.effective_n:,.0f}."
        )


def weigh(personas: pl.DataFrame, weighting: Weighting) -> SurveyDesign:
    """The weights of `personas`, one a row, with mean 1. A target that is not met is an error."""

    def column(name: str) -> pl.Series:
        return personas[require_column(personas.columns, "The sample", name)]

    start = amounts(column(weighting.attribute), "weight") if weighting.attribute else None
    if not (targets := weighting.targets):
        assert start is not None
        return SurveyDesign(start / start.mean())
    levels = [levels_of(column(name), shares) for name, shares in targets.items()]
    for (name, shares), own in zip(targets.items(), levels, strict=True):
        _require_reach(name, shares, own if start is None else own[start > 0], personas, weighting)
    shares_of = [np.array([*shares.values()]) for shares in targets.values()]
    raking = rake(levels, shares_of, start, weighting.trim)
    if raking.worst:
        variable, index = raking.worst
        name = [*targets][variable]
        level, share = [*targets[name].items()][index]
        raise InputError(
            f"The target of {share:.1%} for {name} = {level} cannot be met together with the "
            f"others: raking stops at {raking.reached[variable][index]:.1%}.",
            f"{'Widen `trim`, draw' if weighting.trim else 'Draw'} more personas, or join levels.",
        )
    return SurveyDesign(raking.weights, tuple(levels), start, raking.trimmed)


def _require_reach(
    name: str, shares: dict[str, float], levels: Ints, personas: pl.DataFrame, weighting: Weighting
) -> None:
    low, high = weighting.trim or (0, np.inf)
    counts = np.bincount(levels, minlength=len(shares))
    for (level, share), count in zip(shares.items(), counts, strict=True):
        target = f"The target of {share:.1%} for {name} = {level} cannot be met"
        if share and not count:
            raise InputError(
                f"{target}: no persona is in it.",
                "Draw more personas, or join it to another level.",
            )
        if share and not low <= (needed := share * personas.height / count) <= high:
            raise InputError(
                f"{target}: its {count:,} of {personas.height:,} personas would need a mean weight "
                f"of {needed:.2f}.",
                "Widen `trim`, draw other personas, or join it to another level.",
            )


def amounts(values: pl.Series, what: str) -> Floats:
    """A column of weights or counts: a number from 0 up in every row, and not all 0."""
    name = values.name
    if not values.dtype.is_numeric():
        # Only proportions matter, so percentages do as well as numbers of people.
        if values.dtype == pl.String and values.str.ends_with("%").all():
            values = values.str.strip_chars("% ").str.replace(",", ".")
        marks = decimal_marks(cells := values.drop_nulls().unique(maintain_order=True))
        read = {cell: printed_count(cell, f"'{name}'", marks) for cell in cells}
        values = values.replace_strict(read, default=None, return_dtype=pl.Float64)
    numbers = values.cast(pl.Float64).to_numpy()
    if odd := int((~(np.isfinite(numbers) & (numbers >= 0))).sum()):
        raise InputError(
            f"'{name}' is empty or negative in {odd:,} of {len(numbers):,} rows.",
            f"Give every row its {what}, with 0 for one that is not to count.",
        )
    if not numbers.any():
        raise InputError(f"'{name}' is 0 in every row, so it is no {what}.")
    return numbers
