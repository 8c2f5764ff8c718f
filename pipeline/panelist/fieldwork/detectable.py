"""The smallest effect that a study's design can detect, before any answer is known."""

from collections.abc import Iterator
from dataclasses import dataclass

from panelist.design.assignment_settings import between_factors
from panelist.design.prompts.grid import Grid

_SPREADS = {
    "between": "of personas' mean scores",
    "within": "of a persona's difference between two levels",
    "replies": "of single replies",
}


@dataclass(frozen=True)
class DetectableEffect:
    """The smallest difference between two levels of a `factor` that the study is likely to find.

    `d` is the difference, in SDs, that a test at 5% finds in 80% of studies. `design` says which SD
    that is. `d` is None where the design allows no test.
    """

    factor: str
    design: str
    d: float | None

    def sentence(self) -> str:
        size = f"{self.d:.2f} SD {_SPREADS[self.design]}" if self.d else "none, with so few"
        return f"  {self.factor}: {size}."


def detectable_effects(grid: Grid, design_effect: float = 1) -> Iterator[DetectableEffect]:
    """One for each factor, on each model. Repeats of a persona are not more personas.

    Unequal weights divide the personas by their `design_effect` (Kish, 1965).
    """
    study, personas = grid.study, grid.personas
    between = {factor.name for factor in between_factors(study.spec.between, study.factors)}
    crossed = {factor.name for factor in grid.contexts.crossed}
    for factor in study.factors:
        if (levels := len(factor.levels)) < 2:
            continue
        # Here, as scipy takes longer to load than a study without factors takes to plan.
        from panelist.stats.experiments.power import detectable

        if factor.name in between:
            design, n = "between", personas // levels
        elif personas == 1:
            design, n = "replies", grid.cells * study.spec.repeats // levels
        elif factor.name in crossed or grid.cells >= levels:
            design, n = "within", personas
        else:
            design, n = "replies", personas * grid.cells // levels
        size = max(n / design_effect, 2)
        d = detectable(size, 1 if design == "within" else 2) if n > 1 else None
        yield DetectableEffect(factor.name, design, d)
