"""The same effects among humans, and how well the two sides agree."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.experiments.estimation import estimate
from panelist.analysis.experiments.results import (
    ALPHA,
    Effect,
    EffectAgreement,
    Effects,
    TestedEstimate,
    figures_of,
)
from panelist.analysis.experiments.sources.groups import (
    ModelChoice,
    Observations,
    observations,
)
from panelist.analysis.experiments.sources.outcome import OutcomeRows
from panelist.analysis.experiments.sources.read import read_outcomes
from panelist.analysis.experiments.sources.tables import is_export
from panelist.analysis.humans.subgroups import NOT_OF_HUMANS, Levels
from panelist.analysis.samples.columns import column, spelling
from panelist.analysis.samples.source import Source, unpooled
from panelist.dataset.dataset import Dataset
from panelist.errors import InputError, listed
from panelist.files.tables.columns import find_column
from panelist.files.text import normalise
from panelist.importing.survey.survey import Survey
from panelist.stats.inference.correlation_tests import pearson_test
from panelist.stats.inference.least_squares import TTests
from panelist.stats.inference.multiplicity import adjusted

# A correlation over fewer effects than this says next to nothing.
_FEWEST_FOR_R = 5


@dataclass(frozen=True)
class HumanExperiment:
    """The humans' source. `columns` and `levels` say what it calls the synthetic side's."""

    source: Source
    where: str | None
    columns: Mapping[str, str]
    levels: Levels
    weights: str | None
    _read: dict[tuple[str, str], OutcomeRows] = field(default_factory=dict)

    def outcome(self, rows: Observations) -> OutcomeRows:
        ours = rows.outcome
        key = ours.name, ours.instrument.name if ours.instrument else ""
        if key not in self._read:
            head, mark, option = ours.name.partition("=")
            name = self._name(ours.name) if not mark else f"{self._name(head)}={option}"
            named = [self._name(n) for n in (*(f.name for f in rows.factors), *rows.group)]
            choice = ModelChoice(
                factors=named, reference={}, cluster=rows.cluster and self._name(rows.cluster)
            )
            source, instrument = unpooled(self.source), ours.instrument
            if isinstance(source, Dataset) and not (
                instrument and instrument.name in source.instruments
            ):
                instrument = None
            is_first = not (self._read or self.columns)
            if (
                is_first
                and isinstance(source, Survey)
                and instrument
                and is_export(source.cells(instrument), instrument)
            ):
                # An export is read whole, so its outcomes are kept for those that follow.
                for one in read_outcomes(source, [], instrument, self.where, choice):
                    self._read[one.name, instrument.name] = one
            found = read_outcomes(source, [name], instrument, self.where, choice, ours.ends)
            if len(found) > 1:
                raise InputError(f"'{name}' is {len(found)} outcomes, and not one.")
            self._read[key] = found[0]
        return self._read[key]

    def matched(self, rows: Observations) -> Observations:
        """The humans of this group, with the synthetic side's factors, levels and references."""
        theirs = self.outcome(rows)
        design, notes = theirs.design, list(theirs.warnings)

        def find(name: str | None) -> str | None:
            return name and find_column(design.columns, self._name(name), key=normalise)

        kept = np.ones(design.height, bool)
        for name, level in rows.group.items():
            if name in NOT_OF_HUMANS:
                continue
            if own := find(name):
                kept &= self._meant(design[own], name).eq_missing(spelling(level)).to_numpy()
            else:
                notes.append(f"There is no column '{name}', so all stand beside each level of it.")
        columns = []
        for factor in rows.factors:
            spelt = self._meant(design[column(design, self._name(factor.name))], factor.name)
            ours, found = {spelling(v): v for v in factor.levels}, set(spelt.drop_nulls())
            coded = all(text.lstrip("-").isdigit() for text in found | set(ours))
            # 0/1 against 1/2 has a level in common, which may well mean two things.
            if len(found & set(ours)) < 2 or (coded and found - set(ours) and set(ours) - found):
                example = {factor.name: {"HUMAN": "SYNTHETIC"}}
                raise InputError(
                    f"'{factor.name}' is {listed(sorted(found))}, where the synthetic side has "
                    f"{listed(factor.levels)}.",
                    f"Say what each means with `human_levels={example}`.",
                )
            if odd := sorted(found - set(ours)):
                notes.append(f"These levels of {factor.name} are left out: {listed(odd)}.")
                kept &= ~spelt.is_in(odd).fill_null(False).to_numpy()
            columns.append(spelt.replace_strict(ours, default=None).alias(factor.name))
        covariates = [own for name in rows.covariates if (own := find(name))]
        if lacking := [name for name in rows.covariates if not find(name)]:
            notes.append(f"These covariates are lacking, and not held constant: {listed(lacking)}.")
        cluster = find(rows.cluster) if rows.scope == "personas" else None
        design = design.with_columns(columns).drop("variant", strict=False)
        if "model" in design and design.filter(kept)["model"].n_unique() > 1:
            raise InputError("It holds several models.", "Choose the people with `human_where=`.")
        weights = self.weights or find(rows.weights)
        if rows.weights and not (weights or theirs.weights):
            notes.append("The effects are unweighted. Name any weights with `human_weights=`.")
        # Rows of other groups stay, as answers not asked for, so that every level is known.
        theirs = replace(
            theirs,
            design=design,
            values=np.where(kept, theirs.values, np.nan),
            lost=theirs.lost & kept,
            order={factor.name: factor.levels for factor in rows.factors},
            restricted=rows.outcome.restricted,
            warnings=tuple(notes),
        )
        choice = ModelChoice(
            factors=[factor.name for factor in rows.factors],
            reference={factor.name: factor.baseline for factor in rows.factors},
            cluster=theirs.cluster or cluster,
            weights=weights,
            covariates=covariates,
            pooled=True,
        )
        groups = [own for own in observations(theirs, choice) if len(own.y)]
        if len(groups) > 1:
            raise InputError(
                f"It has several levels of {listed(groups[0].group)}.",
                "Choose one with `human_where=`.",
            )
        return groups[0] if groups else observations(theirs, choice)[0]

    def spread(self, rows: Observations) -> float | None:
        """The humans' SD: within the conditions, if they were in the experiment."""
        theirs = self.outcome(rows)
        have = [
            f
            for f in rows.factors
            if find_column(theirs.design.columns, self._name(f.name), key=normalise)
        ]
        if have:
            own = self.matched(replace(rows, factors=have))
            own = own.keep(~np.isnan(own.y))
            return own.model.residual_sd(own.y) if len(own.y) else None
        values = theirs.values[~np.isnan(theirs.values)]
        return float(values.std(ddof=1)) if len(values) > 1 else None

    def _name(self, name: str) -> str:
        return {normalise(k): v for k, v in self.columns.items()}.get(normalise(name), name)

    def _meant(self, values: pl.Series, name: str) -> pl.Series:
        """The spelling of the synthetic level that each value stands for."""
        given = {normalise(k): v for k, v in self.levels.items()}.get(normalise(name), {})
        meaning = {spelling(theirs): spelling(ours) for theirs, ours in given.items()}
        seen = values.drop_nulls().unique()
        meant = [meaning.get(spelling(value), spelling(value)) for value in seen]
        return values.replace_strict(seen, meant, default=None, return_dtype=pl.String)


def in_humans(error: InputError) -> InputError:
    return InputError(f"In the human source: {error.problem}", error.fix, place=error.place)


def beside_humans(result: Effects, rows: Observations, humans: HumanExperiment) -> Effects:
    try:
        theirs = estimate(humans.matched(rows))
    except InputError as error:
        raise in_humans(error) from None
    known = {(one.factor, spelling(one.level)): one for one in theirs.effects}
    effects = [_paired(one, known.get((one.factor, spelling(one.level)))) for one in result.effects]
    return replace(
        result,
        effects=tuple(effects),
        agreement=_agreement([one for one in effects if one.difference], theirs.clusters),
        human_sd=theirs.sd,
        warnings=(*result.warnings, *(f"Humans: {warning}" for warning in theirs.warnings)),
    )


def _paired(ours: Effect, theirs: Effect | None) -> Effect:
    """With the human effect, and Welch's test of the difference, as the samples are independent."""
    if theirs is None or theirs.estimate is None:
        return ours
    human = TestedEstimate(**{key: getattr(theirs, key) for key in vars(TestedEstimate())})
    if ours.estimate is None:
        return replace(ours, human=human)
    se, df = np.array([[ours.se, theirs.se], [ours.df, theirs.df]], float)
    # Loss that leaves either effect in doubt leaves their difference in doubt too.
    variance = np.nan if ours.bounds or theirs.bounds else se @ se
    gap = [ours.estimate - theirs.estimate, variance**0.5, variance**2 / (se**4 @ (1 / df))]
    (figures,) = figures_of(TTests(*np.array(gap)[:, None]))
    return replace(ours, human=human, difference=TestedEstimate(**figures))


def _agreement(effects: list[Effect], humans: int) -> EffectAgreement:
    def values(side: str, key: str) -> list[Any]:
        return [getattr(getattr(one, side), key) for one in effects]

    def clear(side: str) -> Any:
        return np.array([p is not None and p < ALPHA for p in adjusted(values(side, "p"))], bool)

    ours, theirs = (
        np.array([one.estimate for one in effects]),
        np.array(values("human", "estimate")),
    )
    return EffectAgreement(
        humans=humans,
        effects=len(effects),
        r=pearson_test(ours, theirs).r if len(effects) >= _FEWEST_FOR_R else None,
        slope=float(ours @ theirs / (ours @ ours)) if ours.any() else None,
        rmse=float(np.mean((ours - theirs) ** 2) ** 0.5) if effects else None,
        rmse_no_effect=float(np.mean(theirs**2) ** 0.5) if effects else None,
        clear=int(clear("human").sum()),
        same_sign=int((clear("human") & (ours * theirs > 0)).sum()),
        differ=int(clear("difference").sum()),
    )
