"""The criteria, their thresholds, and the two protocols that judge by them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

# "not assessed" is the word of Jung's protocol for a criterion without an outcome.
Outcome = Literal["passed", "failed", "not established", "not assessed"]

RELIABILITY = ("internal_consistency", "alternate_form", "option_order")
VALIDITY = ("convergent_validity", "concurrent_validity", "factorial_validity")
CONTENT = "content_responsiveness"
# The least value that earns ++, + and -. Anything lower is --.
BANDS: dict[str, tuple[float, float, float]] = {
    "internal_consistency": (0.8, 0.7, 0.5),
    "alternate_form": (0.8, 0.7, 0.5),
    "option_order": (0.5, 0.3, 0.1),
    "convergent_validity": (0.6, 0.3, 0.1),
    "concurrent_validity": (0.3, 0.1, -1),
}
MAX_RMSEA, MIN_CFI = 0.05, 0.9
MAX_SRMR = 0.08
# Past this many items, the cutoff for the CFI is a step lower. A further step down is a poor fit.
MANY_ITEMS, CFI_STEP = 30, 0.05
# A check of content passes above its first figure. Otherwise it fails below the second, which is
# near the least that people show: the SD of item means in SDs of an item, and a difference in r.
SPREAD, DISCRIMINATION = (0.05, 0.125), (0.03, 0.08)
MIN_PERSONAS = 30
# Below this, RMSEA rejects true models too often.
MIN_PERSONAS_FOR_CFA = 100

# The statistic and threshold of each criterion that has no bands.
_UNBANDED = {
    "factorial_validity": ("CFI", MIN_CFI),
    CONTENT: ("", 0.0),
    "reversed_items": ("r of reversed and other items", 0.0),
    "subscale_discrimination": ("r within less r between subscales", DISCRIMINATION[0]),
    "item_means": ("SD of item means", SPREAD[0]),
}
_TITLES = {"alternate_form": "alternate-form reliability", "option_order": "option-order symmetry"}


@dataclass(frozen=True)
class Shift:
    """How much higher the mean score is in the other variant than in the plain one.

    It is given in `points` of the scale, with an `interval`, and `standardised` by the plain
    variant's SD.
    """

    points: float
    interval: tuple[float, float] | None
    standardised: float | None


@dataclass(frozen=True)
class CompleteCases:
    """The same criterion among only those `n` respondents who answered every item."""

    n: int
    value: float | None
    rating: str | None
    outcome: Outcome
    reason: str | None


@dataclass(frozen=True)
class Criterion:
    """One criterion's `outcome` on `n` personas, with any `reason` that the figures do not show.

    `value` is the `statistic` that is set against the `threshold`. Its `interval` is a 95% one over
    personas, except that an RMSEA has its usual 90% one. `against` names the variant, instrument or
    task with which the scores were compared. Content responsiveness has several `checks`, and shows
    the figures of the one that decided.
    """

    name: str
    statistic: str
    threshold: float
    outcome: Outcome = "not established"
    value: float | None = None
    interval: tuple[float, float] | None = None
    rating: str | None = None
    n: int = 0
    reason: str | None = None
    against: str | None = None
    cfi: float | None = None
    shift: Shift | None = None
    complete_cases: CompleteCases | None = None
    srmr: float | None = None
    checks: tuple["Criterion", ...] = ()

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, self.name.replace("_", " "))

    @property
    def needs(self) -> str:
        return {
            "RMSEA": f"RMSEA ≤ {self.threshold:.2f} and CFI ≥ {MIN_CFI:.2f}",
            "CFI": f"CFI ≥ {self.threshold:.2f} and SRMR ≤ {MAX_SRMR:.2f}",
            "": "",
        }.get(self.statistic, f"≥ {self.threshold:.2f}")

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
            text += f", {90 if self.statistic == 'RMSEA' else 95}% CI [{low}, {high}]"
        if is_fit:
            text += f", CFI = {self.cfi:.3f}" if self.srmr is None else f", SRMR = {self.srmr:.3f}"
        rated = self.rating and f"rated {self.rating}"
        return "; ".join(filter(None, (text, f"needs {self.needs}", rated, self.reason)))


def undecided(name: str, reason: str | None = None) -> Criterion:
    if name in _UNBANDED:
        return Criterion(name, *_UNBANDED[name], reason=reason)
    return Criterion(name, "α" if name == RELIABILITY[0] else "r", BANDS[name][1], reason=reason)


def rating(name: str, value: float) -> str:
    marks = zip(("++", "+", "-"), BANDS[name], strict=True)
    return next((mark for mark, least in marks if value >= least - 1e-12), "--")


def by_interval(found: Criterion) -> Criterion:
    """Passed or failed where the whole interval says so. A `reason` is one against the interval."""
    if found.reason or found.interval is None:
        return replace(found, interval=None, reason=found.reason or "it rests on a few personas")
    low, high = found.interval
    if low <= found.threshold <= high:
        return replace(found, reason="the interval includes the threshold")
    return replace(found, outcome="passed" if low > found.threshold else "failed")


def by_estimate(found: Criterion) -> Criterion:
    """The rating decides. A pass also takes an interval that rules out chance."""
    interval, reason = found.interval, None
    passed = str(found.rating).startswith("+")
    if passed and (interval is None or interval[0] <= 0):
        passed = False
        reason = "it cannot be told from 0" if interval else "it rests on a few personas"
    elif found.reason:
        reason = found.reason
    elif interval and interval[0] < found.threshold < interval[1]:
        reason = "the interval includes the threshold"
    shown = None if found.reason else interval
    return replace(found, outcome="passed" if passed else "failed", interval=shown, reason=reason)


@dataclass(frozen=True)
class Protocol:
    """`judge` gives a measured criterion its outcome, and one without any is `open`."""

    name: str
    validity: tuple[str, ...]
    judge: Callable[[Criterion], Criterion]
    open: Outcome
    fit: tuple[str, float]

    def blank(self, name: str, reason: str | None = None) -> Criterion:
        found = replace(undecided(name, reason), outcome=self.open)
        if name == "factorial_validity":
            return replace(found, statistic=self.fit[0], threshold=self.fit[1])
        return found

    def combined(self, outcomes: list[Outcome]) -> Outcome:
        """One failure fails them all, and they pass only if every one does."""
        if "failed" in outcomes:
            return "failed"
        return self.open if self.open in outcomes else "passed"


PANELIST = Protocol(
    "panelist", (*VALIDITY, CONTENT), by_interval, "not established", ("CFI", MIN_CFI)
)
JUNG = Protocol("jung", VALIDITY, by_estimate, "not assessed", ("RMSEA", MAX_RMSEA))
PROTOCOLS = {protocol.name: protocol for protocol in (PANELIST, JUNG)}
