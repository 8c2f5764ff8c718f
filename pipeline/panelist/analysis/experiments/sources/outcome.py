"""An outcome's values with the design behind them, and the names that a user gives outcomes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.samples.columns import spelling
from panelist.analysis.samples.source import Sample
from panelist.analysis.samples.warnings import incomplete
from panelist.dataset.schema import WAVE as WAVE
from panelist.errors import InputError, did_you_mean
from panelist.files.tables.columns import find_column
from panelist.files.text import normalise
from panelist.questionnaire.instrument import Instrument, Item
from panelist.stats.arrays import Floats, Mask

# Outcomes are read whole, and split into groups later.
POOLED = ("model", "variant", WAVE)
# The columns of a conjoint's profiles that are no attributes.
ITEM = "item"
TASK = "task"
PROFILE = "profile"
CHOSEN = "chosen"
RATING = "rating"


@dataclass(frozen=True, kw_only=True)
class OutcomeRows:
    """A value for each row of `design`, or NaN. `lost` marks those that were asked for in vain.

    `factors`, `cluster` and `weights` are the source's own, for where the user names none. `order`
    has the levels as the study lists them, `restricted` the sets of factors whose combinations it
    limits, and `ends` the lowest and highest possible value, where known. `moderators` can change
    the factors' effects, but not the outcome's mean. `later` are the flow's draws that come after
    it was asked, and `is_named` says that the user asked for it.
    """

    name: str
    values: Floats
    lost: Mask
    design: pl.DataFrame
    wording: str = ""
    ends: tuple[float, float] | None = None
    factors: tuple[str, ...] = ()
    moderators: tuple[str, ...] = ()
    cluster: str | None = None
    weights: str | None = None
    order: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    restricted: Sequence[Sequence[str]] = ()
    instrument: Instrument | None = None
    later: frozenset[str] = frozenset()
    is_named: bool = False
    warnings: tuple[str, ...] = ()


def split_name(name: str, known: Collection[str]) -> tuple[str | None, str | None]:
    """The known name that is meant, if any, and the option after its `=`, if any."""
    if whole := find_column(known, name, key=normalise):
        return whole, None
    head, _, option = name.partition("=")
    return find_column(known, head.strip(), key=normalise), option.strip() or None


def chosen_options(owner: str, options: Mapping[Any, str], wanted: str | None) -> dict[Any, str]:
    """The name of each option's outcome, by code: of the one `wanted`, or else of all."""
    labels = list(options.values())
    named = {
        code: label if label and labels.count(label) == 1 else str(code)
        for code, label in options.items()
    }
    codes = [code for code, label in named.items() if spelling(label) == spelling(wanted)]
    codes = codes or [code for code in options if spelling(code) == spelling(wanted)]
    if wanted is not None and not codes:
        raise InputError(
            f"'{owner}' has no option '{wanted}'.", did_you_mean(wanted, named.values())
        )
    return {code: f"{owner}={named[code]}" for code in (options if wanted is None else codes[:1])}


def of_codes(
    instrument: Instrument, item: Item, option: str | None, codes: Floats, **shared: Any
) -> Iterator[OutcomeRows]:
    """A rating as answered, or the share of one option. A choice gives each option's share."""
    scale = instrument.scale_of(item)
    shared |= {"wording": item.wording, "instrument": instrument}
    if item.kind.is_scored and option is None:
        yield OutcomeRows(name=item.id, values=codes, ends=(min(scale), max(scale)), **shared)
        return
    for code, name in chosen_options(item.id, scale, option).items():
        yield OutcomeRows(name=name, values=share(codes == code, codes), ends=(0, 1), **shared)


def place_of(code: int) -> pl.Expr:
    """Where an option stands in `answer_codes`, from 0; null where it is not there."""
    codes = pl.col("answer_codes").list
    return pl.when(codes.contains(code)).then(codes.eval(pl.element() == code).list.arg_max())


def amount_of(code: int) -> pl.Expr:
    """What an allocation gave an option; null where that was not shown."""
    return pl.col("answer_amounts").list.get(place_of(code), null_on_oob=True)


def share(chosen: Mask, values: Floats) -> Floats:
    return np.where(np.isnan(values), np.nan, chosen)


def everyone(sample: Sample, values: Floats) -> tuple[Floats, dict[str, Any]]:
    """The values of all who were asked, and what the sample gives their `OutcomeRows`."""
    silent = sample.unanswered
    values = np.r_[values, np.full(silent.height, np.nan)]
    return values, {
        "lost": np.isnan(values),
        "design": pl.concat([sample.design, silent]) if silent.height else sample.design,
        "factors": sample.factors,
        "cluster": "persona_id",
        # Each group counts its own loss.
        "warnings": tuple(line for line in sample.warnings if "answered no item" not in line),
    }


def of_subscale(sample: Sample, subscale: str) -> OutcomeRows:
    values, shared = everyone(sample, sample.totals(subscale))
    low, high = sample.item_ranges(subscale).sum(axis=1).tolist()
    # A total is lost only where the items that were not skipped would have given one.
    shared["lost"] &= sample.could_total(subscale)
    shared["warnings"] += tuple(incomplete(sample, subscale))
    return OutcomeRows(
        name=subscale,
        values=values,
        wording=next((item.wording for item in sample.definitions if item.id == subscale), "")
        * (len(sample.subscales[subscale]) == 1),
        ends=(low, high) if sample.instrument else None,
        instrument=sample.instrument,
        **shared,
    )


def conjoint_attributes(design: pl.DataFrame, respondent: str | None) -> tuple[str, ...]:
    """In a table with a row for each profile, the columns that differ within a task."""
    task = [respondent, *(c for c in ("respondent_id", "model", "variant", WAVE) if c in design)]
    keys = list(dict.fromkeys([*filter(None, task), *(c for c in (ITEM, TASK) if c in design)]))
    others = [c for c in design.columns if c not in (*keys, PROFILE, CHOSEN, RATING)]
    others = [c for c in others if not design[c].dtype.is_nested()]
    if not respondent or not {TASK, PROFILE} <= set(design.columns) or not others:
        return ()
    first = design[keys].with_row_index(" row").select(pl.first(" row").over(keys)).to_series()
    varying = [c for c in design[others] if not c.equals(c.gather(first))]
    # A column that numbers the rows differs within a task too.
    return tuple(c.name for c in varying if c.n_unique() < len(c))
