"""What `effects` returns."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from panelist.analysis.result import Result, plain, tables_of
from panelist.dataset.schema import WAVE
from panelist.stats.inference.least_squares import TTests

ALPHA = 0.05


@dataclass(frozen=True, kw_only=True)
class TestedEstimate:
    """An `estimate` with its 95% interval and its test against 0.

    The standard error is clustered (CR2), `df` is Satterthwaite's, and `p` is not adjusted for
    other tests.
    """

    estimate: float | None = None
    se: float | None = None
    df: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None

    def figures(self) -> str:
        limits = "" if self.low is None else f" [{number(self.low)}, {number(self.high)}]"
        return f"{number(self.estimate, '+')}{limits}"


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """The effect that the benchmarks predict in people, with its 95% prediction interval."""

    estimate: float
    low: float | None
    high: float | None


@dataclass(frozen=True, kw_only=True)
class Effect(TestedEstimate):
    """The outcome at one `level` of a `factor`, less the outcome at its `reference` level.

    That difference is the `estimate`. `note` says why a figure is absent or needs care, and
    `bounds` are the least and the most that it could be, whatever the lost answers were. `human` is
    the people's effect, `difference` is the model's effect less that one, and `shrunken` is what
    the benchmarks predict for people. Where some combinations of levels never occur,
    `within_strata` is the effect among the rows in which both levels are possible.
    """

    factor: str
    level: Any
    reference: Any
    p_adjusted: float | None = None
    note: str | None = None
    bounds: tuple[float, float] | None = None
    within_strata: TestedEstimate | None = None
    human: TestedEstimate | None = None
    difference: TestedEstimate | None = None
    shrunken: Forecast | None = None

    @property
    def is_clear(self) -> bool:
        return self.p_adjusted is not None and self.p_adjusted < ALPHA

    @property
    def name(self) -> str:
        return f"{self.factor} = {self.level} against {self.reference}"


@dataclass(frozen=True, kw_only=True)
class InteractionEffect(Effect):
    """How much an effect depends on a second factor, the `moderator`.

    The `estimate` is the effect at the `moderator_level`, less the effect at the
    `moderator_reference`. The other fields are as in `Effect`.
    """

    moderator: str
    moderator_level: Any
    moderator_reference: Any

    @property
    def name(self) -> str:
        at = f"{self.moderator} = {self.moderator_level} against {self.moderator_reference}"
        return f"{super().name}, for {at}"


@dataclass(frozen=True, kw_only=True)
class MarginalMean:
    """The mean outcome at one level of a factor.

    `estimate` is the mean of that level's own `n` rows, and `lost` counts its lost answers.
    `adjusted` is the mean that the regression predicts if every row had that level.
    """

    factor: str
    level: Any
    n: int
    lost: int
    estimate: float | None
    se: float | None
    df: float | None
    low: float | None
    high: float | None
    adjusted: float | None


@dataclass(frozen=True, kw_only=True)
class PositionShare(TestedEstimate):
    """How often the `profile` in one position on the page is chosen, in a conjoint.

    `p` tests that share against `chance`, which it would equal if the position did not matter.
    """

    profile: Any
    chance: float
    p_adjusted: float | None


@dataclass(frozen=True, kw_only=True)
class EffectAgreement:
    """How well the model's effects match the people's, over the `effects` that both sides have.

    `r` is their correlation, and `slope` says how large the people's effects are for each unit of
    the model's. `rmse` is the root mean square error of the model's effects, and `rmse_no_effect`
    that of predicting no effect at all. The people show `clear` effects that are significant, and
    the model has the `same_sign` for so many of those. `differ` counts the effects on which the two
    sides clearly differ.
    """

    humans: int
    effects: int
    r: float | None
    slope: float | None
    rmse: float | None
    rmse_no_effect: float | None
    clear: int
    same_sign: int
    differ: int


@dataclass(frozen=True, kw_only=True)
class BenchmarkSlope:
    """How much of a `model`'s predicted effects has appeared in people before.

    `slope` is that share, with its 95% interval. It rests on so many `contrasts`, or effects, from
    so many `studies`.
    """

    model: str | None
    slope: float
    low: float | None
    high: float | None
    studies: int
    contrasts: int


@dataclass(frozen=True, kw_only=True)
class Effects(Result):
    """The effects of all the factors on one outcome, in one group.

    `effects` has each level's effect, and `marginal_means` its mean. `n` counts the rows, and
    `clusters` the independent units behind them, which are usually personas. `sd` is the outcome's
    spread within the conditions, and `scale` its possible range, where that is known. `restricted`
    lists the sets of factors in which some combinations of levels never occur. With people's
    answers there is an `agreement`, and with benchmarks a `shrinkage`.
    """

    outcome: str
    wording: str = ""
    scale: tuple[float, float] | None = None
    scope: str = "personas"
    cluster: str | None = None
    clusters: int = 0
    weights: str | None = None
    covariates: tuple[str, ...] = ()
    sd: float | None = None
    correction: str = "holm"
    effects: tuple[Effect, ...] = ()
    marginal_means: tuple[MarginalMean, ...] = ()
    interactions: tuple[InteractionEffect, ...] = ()
    restricted: tuple[tuple[str, ...], ...] = ()
    position_bias: tuple[PositionShare, ...] = ()
    agreement: EffectAgreement | None = None
    shrinkage: BenchmarkSlope | None = None
    human_sd: float | None = None
    is_share: bool = field(default=False, repr=False)

    def summary(self) -> str:
        main = self.finding()
        if change := self.change_finding():
            main = f"{change} Averaged over all waves and conditions, {main[0].lower()}{main[1:]}"
        parts = [main, self.interaction_finding(), self.position_finding()]
        return " ".join(filter(None, [*parts, self.human_finding(), self.shrinkage_finding()]))

    def finding(self) -> str:
        tested = [effect for effect in self.effects if effect.p is not None]
        clear = [effect for effect in tested if effect.is_clear]
        reach = ", for these prompts only" if self.scope == "prompts" else ""
        if not tested:
            lost = any(effect.bounds for effect in self.effects)
            why = "lost answers could change the conclusion" if lost else "none could be tested"
            return f"No effect on {self.outcome} is established, as {why}."
        top = max(clear or tested, key=lambda effect: abs(effect.estimate or 0))
        if len(self.effects) == 1 and clear:
            return f"The effect of {top.name} on {self.outcome} is {top.figures()}{reach}."
        if len(self.effects) == 1:
            return f"There is no clear effect of {top.name} on {self.outcome}: {top.figures()}."
        count = f"{len(clear):,}" if clear else "None"
        return (
            f"{count} of {len(self.effects):,} effects on {self.outcome} "
            f"{'are' if len(clear) > 1 else 'is'} clear{reach}. "
            f"The largest is that of {top.name}: {top.figures()}."
        )

    @property
    def changes(self) -> list[InteractionEffect]:
        """The effects on change: the interactions with the wave, where that is a factor."""
        has_waves = any(one.factor == WAVE for one in self.effects)
        return [one for one in self.interactions if has_waves and one.moderator == WAVE]

    def change_finding(self) -> str:
        """It leads, as an average over the waves dilutes a treatment that came between them."""
        if not (changes := self.changes):
            return ""
        if not (tested := [one for one in changes if one.p is not None]):
            return f"No effect on the change in {self.outcome} is established."
        clear = [one for one in tested if one.is_clear]
        top = max(clear or tested, key=lambda one: abs(one.estimate or 0))
        reach = ", for these prompts only" if self.scope == "prompts" else ""
        which = (
            f"of {top.factor} = {top.level} against {top.reference} on the change in "
            f"{self.outcome} from {top.moderator_reference} to {top.moderator_level}"
        )
        if len(changes) == 1 and clear:
            return f"The effect {which} is {top.figures()}{reach}."
        if len(changes) == 1:
            return f"There is no clear effect {which}: {top.figures()}."
        return (
            f"{len(clear) or 'None'} of {len(changes):,} effects on change "
            f"{'are' if len(clear) > 1 else 'is'} clear{reach}. "
            f"The largest is that {which}: {top.figures()}."
        )

    def interaction_finding(self) -> str:
        changes = self.changes
        others = [one for one in self.interactions if one.moderator != WAVE or not changes]
        if not any(one.p is not None for one in others):
            return ""
        if not (clear := [one for one in others if one.is_clear]):
            other = "other " if changes else ""
            return f"No {other}interaction is clear, which does not rule out a small one."
        top = max(clear, key=lambda one: abs(one.estimate or 0))
        return (
            f"The effect of {top.factor} depends on {top.moderator}: that of {top.level} against "
            f"{top.reference} differs by {top.figures()} for {top.moderator_level} against "
            f"{top.moderator_reference}."
            + (f" {len(clear):,} interactions are clear in all." if len(clear) > 1 else "")
        )

    @property
    def has_position_bias(self) -> bool:
        """Whether a position is clearly favoured, or is chosen every time."""
        return any(
            one.estimate == 1 if one.p_adjusted is None else one.p_adjusted < ALPHA
            for one in self.position_bias
        )

    def position_finding(self) -> str:
        if not self.has_position_bias:
            tested = any(one.p is not None for one in self.position_bias)
            return "No position is clearly chosen more often than another." * tested
        top = max(self.position_bias, key=lambda one: one.estimate or 0)
        return (
            f"Position matters: profile {top.profile} is chosen in {top.estimate:.0%} of tasks, "
            f"where chance gives {top.chance:.0%}."
        )

    def human_finding(self) -> str:
        if not (own := self.agreement) or not own.effects:
            return ""
        if own.effects == 1:
            ((theirs, gap),) = (
                (one.human, one.difference) for one in self.effects if one.human and one.difference
            )
            differs = "differs clearly" if own.differ else "does not clearly differ"
            verdict = (
                "; whether they differ is not established"
                if gap.p is None
                else f", which {differs}"
            )
            return f"Among the humans it is {theirs.figures()}{verdict}."
        return (
            f"Of the humans' {own.clear:,} clear effects, {own.same_sign:,} have the same sign "
            f"here, and {own.differ:,} of all {own.effects:,} differ clearly from theirs. The "
            f"typical error is {number(own.rmse)}, against {number(own.rmse_no_effect)} for "
            "predicting no effect" + (f" (r = {own.r:.2f})." if own.r is not None else ".")
        )

    def shrinkage_finding(self) -> str:
        if not (own := self.shrinkage):
            return ""
        return (
            f"In {own.studies:,} earlier studies, people's effects were {own.slope:.2f} times "
            f"those of {own.model or 'the model'}."
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        tests = ("estimate", "se", "df", "low", "high", "p")

        def named(one: Effect) -> dict[str, Any]:
            keys = ["factor", "level", "reference"]
            if isinstance(one, InteractionEffect):
                keys += ["moderator", "moderator_level", "moderator_reference"]
            return {key: str(getattr(one, key)) for key in keys}

        def rows(effects: tuple[Effect, ...]) -> list[dict[str, Any]]:
            keys = [*tests, "p_adjusted", *(["note"] if any(e.note for e in effects) else [])]
            return [named(one) | {key: getattr(one, key) for key in keys} for one in effects]

        def beside(key: str, label: str, own: str) -> list[dict[str, Any]]:
            return [
                named(one)
                | {own: one.estimate, label: other.estimate, "low": other.low, "high": other.high}
                | (
                    {"difference": one.difference.estimate, "p_difference": one.difference.p}
                    if key == "human" and one.difference
                    else {}
                )
                for one in self.effects
                if (other := getattr(one, key))
            ]

        return tables_of(
            {
                "Effects": rows(self.effects),
                "Marginal means": [vars(m) | {"level": str(m.level)} for m in self.marginal_means],
                "Interactions": rows(self.interactions),
                "Within comparable strata": beside("within_strata", "within_strata", "additive"),
                "Position bias": [
                    {"profile": str(one.profile)}
                    | {key: getattr(one, key) for key in ("chance", *tests, "p_adjusted")}
                    for one in self.position_bias
                ],
                "Beside humans": beside("human", "human", "estimate"),
                "Agreement with humans": [vars(self.agreement)] if self.agreement else [],
                "Predicted in people": beside("shrunken", "shrunken", "raw"),
                "Shrinkage": [vars(self.shrinkage)] if self.shrinkage else [],
            },
            outcome=self.outcome,
        )


def number(value: float | None, sign: str = "") -> str:
    """Two decimals, or two figures where those would show too little."""
    if value is None:
        return "unknown"
    return format(value, f"{sign}#.2g" if 0 < abs(value) < 0.1 else f"{sign},.2f")


def figures_of(tests: TTests) -> list[dict[str, Any]]:
    """The fields of a `TestedEstimate`, for each test."""
    estimate, margin = tests.estimate, tests.margin
    columns = plain([*tests, estimate - margin, estimate + margin, tests.p])
    keys = ("estimate", "se", "df", "low", "high", "p")
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
