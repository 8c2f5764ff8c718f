"""A sample as the test of a factor sees it: levels, personas, other conditions, and the scope."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from panelist.analysis.descriptive.absent import absent_rows
from panelist.analysis.samples.source import Sample
from panelist.analysis.samples.units import level_codes
from panelist.dataset.schema import WAVE
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.inference.design_tests import (
    DesignTest,
    Scope,
    combined,
    factor_test,
    group_means,
    per_group,
)

LEAST_PERSONAS = 10
Unit = Literal["row", "persona"]


@dataclass(frozen=True)
class FactorDesign:
    """Codes for each row. `level` indexes the levels to compare, and is −1 for any other.

    `repeat` is given where the levels are waves, in which one repeat is one respondent.
    """

    level: Ints
    persona: Ints
    others: dict[str, Ints]
    unit: Unit | None
    claim: Scope | None = None
    repeat: Ints | None = None

    @classmethod
    def of(
        cls, sample: Sample, factor: str, levels: Sequence[Any], unit: Unit | None
    ) -> "FactorDesign":
        """The sample's rows, then those of respondents who answered nothing, then any absent."""
        held = [*sample.factors, "model", "variant"]
        is_panel = factor == WAVE and sample.design[factor].dtype == pl.Enum
        held += ["repeat"] if is_panel else []
        names = [n for n in dict.fromkeys([factor, "persona_id", *held]) if n in sample.design]
        columns = {name: sample.design[name] for name in names}
        for more in (one for one in (sample.unanswered, sample.unasked) if one.height):
            columns = {n: pl.concat([own, more[n]]) for n, own in columns.items()}
        codes = {
            name: combined(level_codes(values))
            for name, values in columns.items()
            if name in (factor, "persona_id") or not values.eq_missing(values[0]).all()
        }
        places = {level: index for index, level in enumerate(levels)}
        seen = columns[factor].gather(per_group(np.arange(len(codes[factor])), codes[factor]))
        level = np.array([places.get(one, -1) for one in seen])[codes[factor]]
        repeat = codes.pop("repeat", None) if is_panel else None
        others = {n: code for n, code in codes.items() if n not in (factor, "persona_id")}
        persona = codes["persona_id"]
        like, lacking = absent_rows(level, persona, list(others.values()))
        if len(like):
            level, persona = np.r_[level, lacking], np.r_[persona, persona[like]]
            others = {name: np.r_[code, code[like]] for name, code in others.items()}
            repeat = None if repeat is None else np.r_[repeat, repeat[like]]
        # Those whom the flow did not ask are not absent, and are in no comparison.
        kept, start = np.ones(len(level), bool), sample.n + sample.unanswered.height
        kept[start : start + sample.unasked.height] = False
        return cls(level, persona, others, unit, repeat=repeat).keep(kept)

    def keep(self, rows: Mask) -> "FactorDesign":
        if rows.all():
            return self
        others = {name: code[rows] for name, code in self.others.items()}
        varying = {name: code for name, code in others.items() if rows.any() and np.ptp(code)}
        repeat = None if self.repeat is None else self.repeat[rows]
        level, persona = self.level[rows], self.persona[rows]
        return replace(self, level=level, persona=persona, others=varying, repeat=repeat)

    def claiming(self, scope: Scope) -> "FactorDesign":
        """The design with that scope, whatever its number of personas."""
        return self if self.scope == scope else replace(self, claim=scope)

    @cached_property
    def personas(self) -> int:
        return int(np.count_nonzero(np.bincount(self.persona)))

    @cached_property
    def visits(self) -> Ints:
        """A label for each persona in each level."""
        return combined(self.persona, self.level)

    @cached_property
    def personas_by_level(self) -> Ints:
        return np.bincount(per_group(self.level, self.visits))

    @cached_property
    def scope(self) -> Scope:
        if self.claim:
            return self.claim
        if self.unit == "row":
            return "personas" if self.personas == len(self.level) else "prompts"
        many = self.personas >= LEAST_PERSONAS and (self.personas_by_level > 1).sum() > 1
        return "personas" if many or self.unit else "prompts"

    @property
    def counted(self) -> Unit:
        return self.unit or ("persona" if self.scope == "personas" else "row")

    @cached_property
    def test(self) -> DesignTest:
        level = combined(self.level)
        if self.unit == "row":
            return factor_test(level, np.arange(len(level)), [], "personas")
        if self.scope == "prompts" and self.repeat is not None:
            respondent = combined(self.persona, self.repeat, *self.others.values())
            return factor_test(level, respondent, [], "personas")
        return factor_test(level, self.persona, list(self.others.values()), self.scope)

    @property
    def is_one_way(self) -> bool:
        """Whether the Kruskal-Wallis test of the rows fits.

        It does for the repeats of one prompt a level, and for personas that answer once, in levels
        of like size. With unlike sizes, unequal variances would pass for an effect.
        """
        if self.unit == "row":
            return True
        sizes = np.bincount(combined(self.level))
        if self.repeat is not None:
            return False
        if self.scope == "prompts":
            prompts = combined(self.visits, *self.others.values()).max() + 1
            return bool(prompts == len(sizes) and sizes.min() >= 5)
        once = self.personas == len(self.level) and not self.others
        return bool(once and sizes.min() >= max(20, 0.8 * sizes.max()))

    def by_level(self, y: Floats, count: int) -> list[Floats]:
        """Each level's values, of the unit that is counted."""
        level = self.level
        if self.counted == "persona" and len(y):
            prompts = combined(self.visits, *self.others.values())
            y = group_means(group_means(y, prompts), per_group(self.visits, prompts))
            level = per_group(level, self.visits)
        return [y[level == index] for index in range(count)]
