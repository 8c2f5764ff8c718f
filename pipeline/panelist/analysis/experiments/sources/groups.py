"""An outcome's rows in groups, as the arrays of a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from panelist.analysis.experiments.sources.factors import (
    MAX_LEVELS,
    default_factors,
    default_moderators,
    varies,
    with_tied,
    without_later_draws,
)
from panelist.analysis.experiments.sources.outcome import ITEM, PROFILE, TASK, WAVE, OutcomeRows
from panelist.analysis.samples.columns import Columns, column, names, spelling
from panelist.analysis.samples.source import (
    groups,
)
from panelist.analysis.samples.units import level_codes
from panelist.analysis.samples.weights import TargetsLike, TrimLike, WeightsLike
from panelist.errors import InputError, did_you_mean, listed
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.experiments.factorial import FactorialModel, FactorTerm

# A covariate with more values than this, nearly all of them numbers, is meant as a number.
_FEW_CODES = 10
_BASELINES = ("control", "placebo", "baseline", "before", "pre", "pretest")


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    """The columns that a user named. What is left out is the source's own.

    With `waves_apart`, the wave is a factor only where there is no other.
    """

    factors: Sequence[str] = ()
    reference: Mapping[str, Any]
    cluster: str | None = None
    weights: WeightsLike = None
    rake: TargetsLike = None
    trim: TrimLike = None
    covariates: Sequence[str] = ()
    by: Sequence[str] = ()
    pooled: bool = False
    waves_apart: bool = False

    @classmethod
    def of(
        cls,
        factor: Columns,
        reference: Mapping[str, Any] | None,
        cluster: str | None,
        weights: WeightsLike,
        rake: TargetsLike,
        trim: TrimLike,
        by: Columns,
    ) -> Self:
        """From the keywords that `effects` and `power` share."""
        return cls(
            factors=names(factor),
            reference=reference or {},
            cluster=cluster,
            weights=weights,
            rake=rake,
            trim=trim,
            by=names(by),
        )


@dataclass(frozen=True)
class FactorLevels:
    """`levels` are those of the whole source, so a group may lack some."""

    name: str
    levels: list[Any]
    reference: int

    @property
    def others(self) -> list[Any]:
        return [level for i, level in enumerate(self.levels) if i != self.reference]

    @property
    def baseline(self) -> Any:
        return self.levels[self.reference]


@dataclass(frozen=True, kw_only=True)
class Observations:
    """One group's rows of one outcome. `y` is NaN where the answer was lost.

    `model` has a term for each of the `factors`, and then for each covariate that is not a number.
    `scope` is "prompts" where the rows are one persona's, and `models` says who answered.
    The `moderators` have interactions with the factors, and no effects of their own.
    """

    outcome: OutcomeRows
    group: dict[str, Any]
    y: Floats
    model: FactorialModel
    factors: list[FactorLevels]
    moderators: list[tuple[FactorLevels, FactorTerm]]
    cluster: str | None
    weights: str | None
    covariates: list[str]
    scope: str
    models: list[str]
    positions: pl.Series | None
    warnings: list[str]

    def conjoint_respondents(self, factor: str) -> int:
        """How many answered the tasks, where the factor is an attribute of a conjoint; else 0."""
        design = self.outcome.design
        if self.positions is None or not self.cluster:
            return 0
        who = ["respondent_id"] if "respondent_id" in design else [self.cluster, "repeat"]
        who = [name for name in dict.fromkeys([*who, "variant", "model"]) if name in design]
        count = design.select(who).n_unique()
        return count if design.select(*dict.fromkeys([*who, factor])).n_unique() > count else 0

    def keep(self, rows: Mask) -> "Observations":
        if rows.all():
            return self
        old = self.model
        model = FactorialModel(
            [FactorTerm(term.codes[rows], term.size) for term in old.terms],
            old.covariates[rows],
            old.clusters[rows],
            None if old.weights is None else old.weights[rows],
        )
        positions = None if self.positions is None else self.positions.filter(rows)
        moderators = [(f, FactorTerm(term.codes[rows], term.size)) for f, term in self.moderators]
        return replace(
            self, y=self.y[rows], model=model, positions=positions, moderators=moderators
        )

    def with_moderators(self) -> "Observations":
        """With the moderators as the last factors."""
        if not self.moderators:
            return self
        (factors, added), k = zip(*self.moderators, strict=True), len(self.factors)
        terms = [*self.model.terms[:k], *added, *self.model.terms[k:]]
        model = replace(self.model, terms=terms)
        return replace(self, factors=[*self.factors, *factors], model=model, moderators=[])


def observations(
    outcome: OutcomeRows, choice: ModelChoice, *, apart: bool = False
) -> list[Observations]:
    """One for each group. Models, variants and waves are groups, unless they are in the model.

    `apart` names the instrument in the group too. An outcome that precedes all factors has none.
    """
    design = outcome.design
    by, covariates, factors = (
        list(dict.fromkeys(column(design, name) for name in own))
        for own in (choice.by, choice.covariates, choice.factors)
    )
    held, moderators = [*by, *covariates], list[str]()
    if not factors:
        outcome, factors = default_factors(outcome, held)
        if not choice.waves_apart:
            outcome, moderators = default_moderators(outcome, factors, held)
    if not factors:
        raise InputError("No factor varies here.", "Name the conditions' column with `factor=`.")
    outcome, factors = without_later_draws(outcome, factors, bool(choice.factors))
    if not factors:
        return []
    if choice.waves_apart:
        factors = [name for name in factors if name != WAVE] or factors
    outcome, factors = with_tied(outcome, factors, held)
    moderators = [name for name in moderators if name not in factors]
    cluster = column(design, choice.cluster) if choice.cluster else outcome.cluster
    named = choice.weights if choice.rake is None else None
    weights = column(design, named) if isinstance(named, str) else outcome.weights
    roles = [outcome.name, *factors, *moderators, *held]
    if twice := [name for name in design.columns if roles.count(name) > 1]:
        raise InputError(
            f"'{twice[0]}' is named twice.",
            "It can be in only one of `outcome=`, `factor=`, `covariates=` and `by=`.",
        )
    kinds = ["variant", *(() if choice.pooled else ["model"]), WAVE]
    kinds += [ITEM] if {TASK, PROFILE} <= set(design.columns) else []
    split = [n for n in kinds if n in design and n not in roles and varies(design[n])]
    described = _factors(outcome, [*factors, *moderators], choice.reference)
    described, across = described[: len(factors)], described[len(factors) :]
    whole = {"instrument": outcome.instrument.name} if apart and outcome.instrument else {}
    found = []
    for group, rows in groups(design, [*split, *by]):
        part = outcome if len(rows) == design.height else _rows_of(outcome, rows)
        # One conjoint's attributes are empty in the rows of another.
        present = [f for f in described if ITEM not in group or part.design[f.name].count()]
        model = present or described, across, cluster, weights, covariates
        found.append(_observed(part, whole | group, *model))
    return found


def _rows_of(outcome: OutcomeRows, rows: Ints) -> OutcomeRows:
    return replace(
        outcome, values=outcome.values[rows], lost=outcome.lost[rows], design=outcome.design[rows]
    )


def _factors(
    outcome: OutcomeRows, names: list[str], given: Mapping[str, Any]
) -> list[FactorLevels]:
    references = {column(outcome.design, name): level for name, level in given.items()}
    if odd := [name for name in references if name not in names and name not in outcome.factors]:
        raise InputError(f"`reference=` names '{odd[0]}', which is not in `factor=`.")
    found = []
    for name in names:
        values = outcome.design[name]
        levels = [] if values.dtype.is_nested() else values.drop_nulls().unique().sort().to_list()
        if not 2 <= len(levels) <= MAX_LEVELS:
            raise InputError(
                f"A factor needs 2 to {MAX_LEVELS} levels, and '{name}' has {len(levels):,} here.",
                "A number to hold constant belongs in `covariates=`."
                if len(levels) > 2
                else "Check `factor=` and `where=`.",
            )
        written = {spelling(level): i for i, level in enumerate(outcome.order.get(name, ()))}
        levels.sort(key=lambda level: written.get(spelling(level), len(written)))
        spelt = [spelling(level) for level in levels]
        answered = set(map(spelling, values.filter(~np.isnan(outcome.values)).unique()))
        usable = (word for word in (*_BASELINES, *spelt) if word in answered and word in spelt)
        reference = spelt.index(next(usable, spelt[0]))
        if name in references:
            if (wanted := spelling(references[name])) not in spelt:
                hint = did_you_mean(str(references[name]), map(str, levels))
                raise InputError(f"'{name}' has no level '{references[name]}'.", hint)
            exact = [i for i, level in enumerate(levels) if str(level) == str(references[name])]
            reference = exact[0] if exact else spelt.index(wanted)
        found.append(FactorLevels(name, levels, reference))
    return found


def _observed(
    outcome: OutcomeRows,
    group: dict[str, Any],
    factors: list[FactorLevels],
    moderators: list[FactorLevels],
    cluster: str | None,
    weights: str | None,
    covariates: list[str],
) -> Observations:
    design, warnings = outcome.design, list(outcome.warnings)
    for factor in factors:
        seen, written = set(map(spelling, factor.levels)), outcome.order.get(factor.name, ())
        if unseen := [level for level in written if spelling(level) not in seen]:
            warnings.append(f"These levels of {factor.name} have no rows: {listed(unseen)}.")
    kept = outcome.lost | ~np.isnan(outcome.values)
    for name in dict.fromkeys([*(f.name for f in factors), *covariates, *filter(None, [weights])]):
        if count := int((kept & (absent := design[name].is_null().to_numpy())).sum()):
            warnings.append(f"{count:,} rows have no {name}, and are left out.")
            kept = kept & ~absent
    w = _weights(design[weights]) if weights else None
    kept = kept if w is None else kept & (w > 0)
    design = design if kept.all() else design.filter(kept)
    terms = [_term(design, factor) for factor in factors]
    numeric = [name for name in covariates if design[name].dtype.is_numeric()]
    terms += _covariate_terms(design, [name for name in covariates if name not in numeric])
    numbers = np.zeros((design.height, 0))
    if numeric and not np.isfinite(numbers := design[numeric].cast(pl.Float64).to_numpy()).all():
        raise InputError(f"The covariates {listed(numeric)} hold an infinite value.")
    cluster, clusters, scope = _clusters(design, cluster, warnings)
    if cluster is None and scope == "personas" and PROFILE in design:
        warnings.append(
            "No column says who answered, so each profile counts as another person. Name that "
            "column with `cluster=`."
        )
    return Observations(
        outcome=outcome,
        group=group,
        y=outcome.values[kept],
        model=FactorialModel(terms, numbers, clusters, None if w is None else w[kept]),
        factors=factors,
        moderators=[(f, _term(design, f)) for f in moderators],
        cluster=cluster,
        weights=weights,
        covariates=covariates,
        scope=scope,
        models=list(map(str, design["model"].drop_nulls().unique().sort()))
        if "model" in design
        else [],
        positions=design.get_column(PROFILE, default=None),
        warnings=warnings,
    )


def _term(design: pl.DataFrame, factor: FactorLevels) -> FactorTerm:
    size = len(factor.levels)
    codes = design[factor.name].replace_strict(factor.levels, range(size), return_dtype=pl.Int64)
    return FactorTerm(codes.cast(pl.Int64).to_numpy(), size)


def _covariate_terms(design: pl.DataFrame, names: list[str]) -> Iterator[FactorTerm]:
    for name in names:
        texts = design[name].unique(maintain_order=True).cast(pl.String).str.strip_chars()
        odd = texts.filter(texts.cast(pl.Float64, strict=False).is_null())
        if len(texts) > _FEW_CODES and 0 < len(odd) < len(texts) / 4:
            raise InputError(
                f"The covariate '{name}' holds numbers, and also '{odd[0]}'.",
                "Correct or empty the cells that are not numbers.",
            )
        if (count := design[name].n_unique()) > MAX_LEVELS:
            raise InputError(
                f"The covariate '{name}' is not a number, and has {count:,} values; the limit is "
                f"{MAX_LEVELS}.",
                "If it should be a number, correct the cells that are not.",
            )
        yield FactorTerm(level_codes(design[name]) - 1, count)


def _weights(values: pl.Series) -> Floats:
    numbers = values.cast(pl.Float64).fill_null(0).to_numpy() if values.dtype.is_numeric() else None
    if numbers is None or not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise InputError(f"The weights in '{values.name}' must be numbers, and none below 0.")
    return numbers


def _clusters(
    design: pl.DataFrame, cluster: str | None, warnings: list[str]
) -> tuple[str | None, Ints, str]:
    """The column that the errors are clustered by, its codes, and the scope of a claim."""
    personas = design["persona_id"].n_unique() if "persona_id" in design else design.height
    scope = "personas"
    if (
        cluster
        and design.height > 1
        and design[cluster].n_unique() == 1
        and design[cluster].count()
    ):
        # One conversation holds all of a repeat's waves.
        again = ["repeat"] if WAVE in design and varies(design[WAVE]) else ["respondent_id"]
        again += ["repeat"] if PROFILE in design else []
        cluster, scope = next((name for name in again if name in design), None), "prompts"
    elif cluster != "persona_id" and personas < (
        design[cluster].n_unique() if cluster else design.height
    ):
        scope = "prompts"
    if scope == "prompts":
        warnings.append(
            "Errors take a persona's replies for separate respondents, so they speak of these "
            "prompts alone, and not of other personas."
        )
    if cluster is None:
        return None, np.arange(design.height), scope
    if unknown := design[cluster].null_count():
        warnings.append(f"{unknown:,} rows have no {cluster}, and count as a cluster each.")
    codes = level_codes(design[cluster])
    return cluster, np.where(codes, codes, design.height + 1 + np.arange(len(codes))), scope
