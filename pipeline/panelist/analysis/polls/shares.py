"""Each persona's shares of each item's options: its probabilities, or else its answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from panelist.analysis.polls.plain_tables import unused_weight_columns, with_conditions
from panelist.analysis.polls.selections import Selections, dataset_selections, table_selections
from panelist.analysis.samples.columns import Columns, column, names
from panelist.analysis.samples.source import (
    InstrumentLike,
    Pooled,
    Source,
    chosen_instruments,
    groups,
    opened,
)
from panelist.analysis.samples.weights import (
    SampleWeights,
    TargetsLike,
    TrimLike,
    WeightsLike,
    apart,
    asked_weighting,
    weights_of,
)
from panelist.dataset.dataset import Dataset
from panelist.design.personas.kinds import CONTEXT
from panelist.design.personas.weighting import WeightSummary
from panelist.errors import InputError, listed
from panelist.questionnaire.instrument import Instrument
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.survey.shares import SurveyDesign, WeightedShares, weighted_shares

_ONE_PERSONA = "There is one persona, so its repeats are counted, and speak of its prompt alone."


@dataclass(frozen=True)
class ItemShares:
    """`shares` is personas × options, in the order of `options`, and NaN without an answer.

    A persona's row is the mean over its repeats. It sums to 1, unless the item `is_multi`.
    `base` is the share of those repeats in which it was shown the item, and 0 where `all_lost`.
    `lost` and `not_shown` count respondents, and `with_probabilities` those who gave them.
    """

    text: str
    options: dict[int, str]
    no_answer: tuple[int, ...]
    is_multi: bool
    shares: Floats
    base: Floats
    all_lost: Mask
    lost: int
    not_shown: int
    with_probabilities: int


@dataclass(frozen=True)
class PersonaShares:
    """One group's personas, a row each in `personas`, and their answers by item id.

    They are the `units` of `design`, which is the whole sample that the group is part of.
    `weighting` is None where there are no weights. `conditions` are those of the group's columns
    that say how it was asked, and not who.
    """

    group: dict[str, Any]
    conditions: tuple[str, ...]
    personas: pl.DataFrame
    respondents: int
    items: dict[str, ItemShares]
    design: SurveyDesign
    units: Ints
    weighting: WeightSummary | None
    instrument: Instrument | None
    warnings: tuple[str, ...]

    @property
    def weights(self) -> Floats:
        return self.design.weights[self.units]

    def estimate(self, item: str, confidence: float = 0.95) -> WeightedShares:
        """The item's weighted shares, with their errors and intervals."""
        own = self.items[item]
        return weighted_shares(
            self.design, self.units, np.nan_to_num(own.shares), own.base, confidence
        )


def persona_shares(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    pool: Columns = (),
    weights: WeightsLike = None,
    rake: TargetsLike = None,
    trim: TrimLike = None,
) -> list[PersonaShares]:
    """The ratings, choices and multis of each group, by persona.

    Instruments, variants, models and cells are groups of their own, unless `pool` names them.
    Every persona is a draw from its population, so two with the same prompt stay two.
    """
    pooled = names(pool)
    while isinstance(source := opened(source), Pooled):
        source, pooled = source.source, [*pooled, "model"]
    if isinstance(source, Dataset):
        chosen = chosen_instruments(source, instrument)
        parts = [dataset_selections(source, one, where) for one in chosen]
        studies = [origin.study or {} for origin in source.manifest.origins().values()]
        contexts, everyone = [CONTEXT] * any(study.get("contexts") for study in studies), None
    else:
        loaded = None if instrument is None else Instrument.load(instrument)
        weighting = asked_weighting(weights, rake, trim)
        if loaded and weighting and (both := [c for c in weighting.columns if c in loaded.ids]):
            raise InputError(
                f"{both[0]} is an item, and weights come from what is known of the personas.",
                "To weight by its answers, copy them to a column of another name.",
            )
        source = apart(source, weighting)
        source = replace(source, attributes=[*source.attributes, *names(by)])
        table = source.cells(loaded)
        part, everyone = table_selections(with_conditions(source, table), table, loaded, where)
        if weighting is None and weights is not False:
            part = replace(part, notes=(*part.notes, *unused_weight_columns(everyone)))
        parts, contexts = [part], []
    if not (asked := [part for part in parts if part.design.height and part.ids]):
        cause = f"No answers meet the condition {where}" if where else "There are no answers"
        raise InputError(f"{cause} to a rating, a choice or a multi in {parts[0].name}.")
    found = weights_of(source, weights=weights, rake=rake, trim=trim, respondents=everyone)
    design = asked[0].design
    settings = ("instrument", "variant", "model", *contexts, *asked[0].factors)
    varied = [
        name
        for name in dict.fromkeys(settings)
        if name in design and pl.concat([part.design[name] for part in asked]).n_unique() > 1
    ]
    known = pl.DataFrame(schema=[*dict.fromkeys([*design.columns, "model", "variant"])])
    pooled = [column(known, name) for name in pooled]
    joined = [name for name in varied if name in pooled and name != "instrument"]
    notes = [f"Each persona's answers are averaged over {listed(joined)}."] if joined else []
    conditions = [name for name in varied if name not in joined]
    return [
        group
        for part in asked
        for group in _split(part, [*conditions, *names(by)], settings, found, notes)
    ]


def all_personas(groups: Sequence[PersonaShares]) -> pl.DataFrame:
    return pl.concat([group.personas for group in groups], how="diagonal_relaxed")


def _split(
    part: Selections,
    by: list[str],
    settings: Sequence[str],
    weights: SampleWeights | None,
    notes: list[str],
) -> Iterator[PersonaShares]:
    keys = list(dict.fromkeys(column(part.design, name) for name in by))
    found, summing, unit = [], [], "persona_id"
    if not weights and part.design[unit].n_unique() == 1 < part.design["repeat"].n_unique():
        unit, notes = "repeat", [*notes, _ONE_PERSONA]
    for group, rows in groups(part.design, keys):
        own = part.design[rows]
        persona = own[unit].rank("dense").cast(pl.Int64).to_numpy() - 1
        first = np.unique(persona, return_index=True)[1]
        if weights:
            design, units, summary = weights.design_of(own)
            units = units[first]
        else:
            design, units, summary = SurveyDesign(np.ones(len(first))), np.arange(len(first)), None
        conditions = tuple(name for name in keys if name in (*settings, "repeat"))
        found.append(
            PersonaShares(
                group, conditions, own[first], len(rows), {}, design, units, summary,
                part.instrument, (*part.notes, *notes),
            )
        )  # fmt: skip
        places = (np.ones(len(rows)), (persona, np.arange(len(rows))))
        summing.append((rows, sparse.csr_array(places)))
    for item in part.items():
        for one, (rows, to_personas) in zip(found, summing, strict=True):
            answered, skipped = item.answered[rows], item.not_shown[rows]
            answers, kept = to_personas @ answered, to_personas @ (answered | skipped)
            with np.errstate(invalid="ignore"):
                shares = to_personas @ item.selected[rows] / answers[:, None]
            one.items[item.id] = ItemShares(
                text=item.text,
                options=item.options,
                no_answer=item.no_answer,
                is_multi=item.is_multi,
                shares=shares,
                base=answers / np.maximum(kept, 1),
                all_lost=kept == 0,
                lost=int((~answered & ~skipped).sum()),
                not_shown=int(skipped.sum()),
                with_probabilities=int(item.has_probabilities[rows].sum()),
            )
    yield from found
