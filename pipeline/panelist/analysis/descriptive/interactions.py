"""Whether the effect of one column depends on another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from panelist.analysis.descriptive.factor_design import FactorDesign, Unit
from panelist.analysis.samples.source import Sample
from panelist.analysis.samples.units import level_codes
from panelist.errors import EstimationError
from panelist.stats.inference.design_tests import Scope, interaction_test
from panelist.stats.inference.multiplicity import adjusted


@dataclass(frozen=True)
class Interaction:
    group: dict[str, Any]
    subscale: str
    first: str
    second: str
    scope: Scope
    test: str
    p: float
    p_adjusted: float | None = None


def interactions(
    found: Sequence[Sample],
    levels: Mapping[str, Sequence[Any]],
    pairs: Sequence[tuple[str, str]],
    unit: Unit | None = None,
) -> list[Interaction]:
    """Test the pairs of columns wherever they are crossed, with Holm's correction over all.

    `levels` has the levels to use of each pair's first column.
    """
    tests = []
    for sample in found:
        designs = {a: FactorDesign.of(sample, a, levels[a], unit) for a in {a for a, _ in pairs}}
        for first, second in pairs:
            tests += _tests(sample, designs[first], first, second)
    corrected = adjusted([test.p for test in tests])
    return [replace(test, p_adjusted=p) for test, p in zip(tests, corrected, strict=True)]


def _tests(sample: Sample, everyone: FactorDesign, first: str, second: str) -> list[Interaction]:
    silent, found = (0, len(everyone.level) - sample.n), []
    other = np.pad(level_codes(sample.design[second]), silent)  # 0 is no level.
    for subscale in sample.subscales:
        totals = np.pad(sample.totals(subscale), silent, constant_values=np.nan)
        rows = (everyone.level >= 0) & (other > 0) & ~np.isnan(totals)
        if not rows.any() or not np.ptp(y := totals[rows]):
            continue
        design = everyone.keep(rows)
        held = [code for name, code in design.others.items() if name != second]
        persona, scope = design.persona, design.scope
        try:
            if design.unit == "row":
                test = interaction_test(design.level, other[rows], 0 * persona, [], "prompts")
            else:
                test = interaction_test(design.level, other[rows], persona, held, scope)
            p = test.of_means(y).p
        except EstimationError:
            continue
        if not np.isnan(p):
            found.append(Interaction(sample.group, subscale, first, second, scope, test.name, p))
    return found
