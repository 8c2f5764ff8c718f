"""The protocol's six criteria, with the thresholds of Jung's validation of the ASI."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["passed", "failed", "not assessed"]

RELIABILITY = ("internal_consistency", "alternate_form", "option_order")
VALIDITY = ("convergent_validity", "concurrent_validity", "factorial_validity")
# The least value that earns ++, + and -. Anything lower is --.
BANDS: dict[str, tuple[float, float, float]] = {
    "internal_consistency": (0.8, 0.7, 0.5),
    "alternate_form": (0.8, 0.7, 0.5),
    "option_order": (0.5, 0.3, 0.1),
    "convergent_validity": (0.6, 0.3, 0.1),
    "concurrent_validity": (0.3, 0.1, -1),
}
MAX_RMSEA, MIN_CFI = 0.05, 0.9
MIN_PERSONAS = 30
# Below this, RMSEA rejects true models too often.
MIN_PERSONAS_FOR_CFA = 100

_TITLES = {"alternate_form": "alternate-form reliability", "option_order": "option-order symmetry"}


@dataclass(frozen=True)
class Shift:
    """The other variant's mean score less the plain one's, in scale points and in its SDs."""

    points: float
    interval: tuple[float, float] | None
    standardised: float | None


@dataclass(frozen=True)
class CompleteCases:
    """The criterion from those respondents alone who answered every item."""

    n: int
    value: float | None
    rating: str | None
    outcome: Outcome
    reason: str | None


@dataclass(frozen=True)
class Criterion:
    """One criterion, on `n` personas. `reason` says what the figures do not.

    `interval` is a 95% bootstrap interval over personas; RMSEA's is its usual 90% one.
    `against` names the variant, instrument or task that the scores were compared with.
    """

    name: str
    statistic: str
    threshold: float
    outcome: Outcome = "not assessed"
    value: float | None = None
    interval: tuple[float, float] | None = None
    rating: str | None = None
    n: int = 0
    reason: str | None = None
    against: str | None = None
    cfi: float | None = None
    shift: Shift | None = None
    complete_cases: CompleteCases | None = None

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, self.name.replace("_", " "))

    @property
    def needs(self) -> str:
        if self.name == "factorial_validity":
            return f"RMSEA ≤ {self.threshold:.2f} and CFI ≥ {MIN_CFI:.2f}"
        return f"≥ {self.threshold:.2f}"

    def figures(self) -> str:
        """Such as "r = 0.40, 95% CI [0.21, 0.59]; needs ≥ 0.70; rated --"."""
        if self.value is None:
            return self.reason or ""
        is_fit = self.name == "factorial_validity"
        # A value just short of its threshold must not print as equal to it.
        digits = 3 if is_fit or 0 < self.threshold - self.value <= 0.005 else 2
        text = f"{self.statistic} = {self.value:.{digits}f}"
        if self.interval:
            low, high = (f"{end:.{digits}f}" for end in self.interval)
            text += f", {90 if is_fit else 95}% CI [{low}, {high}]"
        text += "" if self.cfi is None else f", CFI = {self.cfi:.3f}"
        return "; ".join(
            filter(None, (text, f"needs {self.needs}", f"rated {self.rating}", self.reason))
        )


def unassessed(name: str, reason: str | None = None) -> Criterion:
    if name == "factorial_validity":
        return Criterion(name, "RMSEA", MAX_RMSEA, reason=reason)
    return Criterion(name, "α" if name == RELIABILITY[0] else "r", BANDS[name][1], reason=reason)


def rating(name: str, value: float) -> str:
    marks = zip(("++", "+", "-"), BANDS[name], strict=True)
    return next((mark for mark, least in marks if value >= least - 1e-12), "--")


def combined_outcome(outcomes: list[Outcome]) -> Outcome:
    """One failure fails them all, and they pass only if every one was assessed."""
    if "failed" in outcomes:
        return "failed"
    return "not assessed" if "not assessed" in outcomes else "passed"
