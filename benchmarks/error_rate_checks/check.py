"""A simulation, the targets that it is held to, and its rows in the table."""

import importlib
import pkgutil
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Target:
    """The range that a rate must lie in. For power, the range of its lead over a standard test."""

    low: float
    high: float
    text: str


TYPE_I = Target(0.035, 0.065, "3.5 to 6.5%")
COVERAGE = Target(0.93, 0.97, "93 to 97%")


def at_most(rate):
    return Target(0, rate, f"at most {100 * rate:g}%")


def at_least(rate):
    return Target(rate, 1, f"at least {100 * rate:g}%")


def power(standard):
    """The outcome is a pair: whether Panelist found the effect, and whether `standard` did."""
    return Target(-0.05, 1, f"within 5 points of {standard}")


def rejects(p):
    return None if p is None else bool(p < 0.05)


def covers(interval, truth):
    return None if interval is None or None in interval else interval[0] <= truth <= interval[1]


@dataclass(frozen=True)
class Rate:
    """`value` is over the `claims` of `runs` that made one. `standard` is the other test's."""

    analysis: str
    design: str
    measure: str
    target: Target
    runs: int
    claims: int
    value: float = np.nan
    error: float = np.nan
    standard: float | None = None

    def meets_target(self, errors=0):
        """Whether the rate is within so many Monte Carlo errors of its target, or has no claim."""
        if not self.claims:
            return True
        value = self.value - (self.standard or 0)
        nearest = np.clip(value, self.target.low, self.target.high)
        # A rate of 0 or 1 has no error of its own, so the target's is used.
        error = self.error if self.standard else np.sqrt(nearest * (1 - nearest) / self.claims)
        return abs(value - nearest) <= errors * error + 1e-12

    def row(self):
        found = f"{self.value:.1%} ± {100 * self.error:.1f}" if self.claims else "no claim"
        if self.standard is not None:
            found += f" against {self.standard:.1%}"
        if 0 < self.claims < self.runs:
            found += f" of {self.claims:,} claims"
        found = found if self.meets_target() else f"**{found}**"
        cells = (self.analysis, self.design, self.measure, self.target.text, found)
        return f"| {' | '.join(cells)} | {self.runs:,} |"


@dataclass(frozen=True)
class Check:
    """`run(rng)` simulates one study and analyses it with the defaults.

    It returns an outcome for each measure in `targets`: True, False, or None where Panelist made no
    claim. The test suite makes the first `test_runs` of the `runs`.
    """

    analysis: str
    design: str
    run: Callable[[np.random.Generator], Mapping[str, object]]
    targets: Mapping[str, Target]
    runs: int = 1000
    test_runs: int = 0

    @property
    def name(self):
        return f"{self.analysis}: {self.design}"

    def rates(self, runs):
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        outcomes = [self.run(rng) for _ in range(runs)]
        return [self._rate(measure, [one[measure] for one in outcomes]) for measure in self.targets]

    def _rate(self, measure, outcomes):
        made = [one for one in outcomes if one is not None]
        head = self.analysis, self.design, measure, self.targets[measure], len(outcomes), len(made)
        if not made:
            return Rate(*head)
        if isinstance(made[0], tuple):
            ours, theirs = np.array([[bool(side) for side in pair] for pair in made], float).T
            return Rate(*head, ours.mean(), (ours - theirs).std() / len(made) ** 0.5, theirs.mean())
        return Rate(*head, np.mean(made), np.std(made) / len(made) ** 0.5)


def all_checks():
    package = importlib.import_module(__package__)
    names = [f"{__package__}.{module.name}" for module in pkgutil.iter_modules(package.__path__)]
    return [one for name in names for one in getattr(importlib.import_module(name), "CHECKS", ())]
