"""The outcomes that a user names, from a source of any kind."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from panelist.analysis.experiments.sources.datasets import dataset_outcomes
from panelist.analysis.experiments.sources.factors import varies
from panelist.analysis.experiments.sources.groups import ModelChoice
from panelist.analysis.experiments.sources.outcome import WAVE, OutcomeRows
from panelist.analysis.experiments.sources.tables import table_outcomes
from panelist.analysis.samples.source import InstrumentLike, Source, unpooled
from panelist.analysis.samples.weights import weights_of
from panelist.dataset.dataset import Dataset
from panelist.errors import InputError
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.routing.exposure import later_draws
from panelist.questionnaire.routing.script import Script
from panelist.stats.arrays import Floats

STUDY_WEIGHTS, RAKED_WEIGHTS = "the study's weights", "raked weights"


def read_outcomes(
    source: Source,
    wanted: Sequence[str],
    instrument: InstrumentLike,
    where: str | None,
    choice: ModelChoice,
    ends: tuple[float, float] | None = None,
) -> list[OutcomeRows]:
    """In a name, `|` joins the items of which each arm is asked one."""
    own = unpooled(source)

    def read(names: Sequence[str]) -> list[OutcomeRows]:
        if isinstance(own, Dataset):
            found = dataset_outcomes(own, names, instrument, where)
            return [replace(one, ends=one.ends or ends) for one in found]
        loaded = None if instrument is None else Instrument.load(instrument)
        named = [choice.cluster or "", *choice.factors, *choice.covariates, *choice.by]
        return table_outcomes(own, names, loaded, where, named, ends)

    plain = [name for name in wanted if "|" not in name]
    found = read(plain) if plain or not wanted else []
    for name in (name for name in wanted if "|" in name):
        parts = [part.strip() for part in name.split("|")]
        found.append(_whichever(name, read(parts), len(parts)))
    found = _with_later_draws(found, _shuffles(own), is_named=bool(wanted))
    if choice.rake is not None or choice.trim is not None:
        if not isinstance(own, Dataset):
            raise InputError("`rake=` needs a dataset.", "Name a table's weights with `weights=`.")
        if raked := weights_of(own, weights=choice.weights, rake=choice.rake, trim=choice.trim):
            return [_weighted(one, raked.of(one.design), RAKED_WEIGHTS) for one in found]
    if isinstance(own, Dataset) and choice.weights in (None, True) and (weights := weights_of(own)):
        found = [_weighted(one, weights.of(one.design), STUDY_WEIGHTS) for one in found]
    return found


def _shuffles(source: object) -> bool:
    origins = source.manifest.origins().values() if isinstance(source, Dataset) else ()
    asks = (ask for origin in origins for ask in (origin.study or {}).get("variants", {}).values())
    return any(ask.get("item_order") == "shuffled" for ask in asks)


def _with_later_draws(found: list[OutcomeRows], shuffle: bool, is_named: bool) -> list[OutcomeRows]:
    flows = {one.instrument.name: one.instrument for one in found if one.instrument}
    later = {
        name: later_draws(Script(one, name), shuffle) for name, one in flows.items() if one.recorded
    }

    def after(one: OutcomeRows) -> frozenset[str]:
        # A later wave may remember the treatment.
        if not one.instrument or (WAVE in one.design and varies(one.design[WAVE])):
            return frozenset()
        name, own = one.name.partition("=")[0], later.get(one.instrument.name, {})
        items = (*one.instrument.subscales.get(name, ()), *[name] * (name in own)) or (name,)
        return frozenset.intersection(*(own.get(item, frozenset()) for item in items))

    return [replace(one, later=after(one), is_named=is_named) for one in found]


def _whichever(name: str, parts: list[OutcomeRows], count: int) -> OutcomeRows:
    first = parts[0]
    if len(parts) != count or any(
        one.ends != first.ends or not one.design.equals(first.design) for one in parts
    ):
        raise InputError(
            f"The parts of '{name}' must be single items of one instrument, on one scale.",
            "For choices, name an option of each, as in Q1=Yes|Q2=Yes.",
        )
    values = np.array([one.values for one in parts])
    if both := int(((~np.isnan(values)).sum(axis=0) > 1).sum()):
        raise InputError(
            f"{both:,} respondents answered more than one part of '{name}'.",
            "For separate outcomes, put commas between them.",
        )
    values = np.fmax.reduce(values)
    lost = np.isnan(values) & np.any([one.lost for one in parts], axis=0)
    return replace(first, name=name, values=values, lost=lost, wording="")


def _weighted(outcome: OutcomeRows, weights: Floats, name: str) -> OutcomeRows:
    design = outcome.design.with_columns(pl.Series(name, weights))
    return replace(outcome, design=design, weights=name)
