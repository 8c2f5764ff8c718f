"""Outcomes in a plain table: any column, or the items and subscales of an instrument."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from panelist.analysis.experiments.sources.datasets import is_outcome, of_answers
from panelist.analysis.experiments.sources.outcome import (
    CHOSEN,
    POOLED,
    PROFILE,
    RATING,
    TASK,
    OutcomeRows,
    chosen_options,
    conjoint_attributes,
    everyone,
    of_codes,
    of_subscale,
    share,
    split_name,
)
from panelist.analysis.polls.selections import rating_rows
from panelist.analysis.samples.columns import spelling
from panelist.analysis.samples.source import filtered, rows_where, samples
from panelist.dataset.schema import NOT_LOST
from panelist.errors import InputError, did_you_mean
from panelist.files.tables.read import Table
from panelist.importing.conjoint.long import long_columns
from panelist.importing.survey.coding.values import (
    CodedColumn,
    Place,
    ValueCoder,
    on_scale,
    without_scale,
)
from panelist.importing.survey.exports import is_qualtrics
from panelist.importing.survey.people import labelled_column, person_column
from panelist.importing.survey.spelling import one_spelling
from panelist.importing.survey.summary_rows import without_summaries
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.instrument import Instrument, Item
from panelist.stats.arrays import Floats, Mask

_FEWEST_IDS, _MOST_OPTIONS, _MOST_LEVELS = 12, 20, 200
_OWN = ("persona_id", "respondent_id", "model", "variant", "repeat", "wave", TASK, PROFILE)


def table_outcomes(
    survey: Survey,
    wanted: Sequence[str],
    instrument: Instrument | None,
    where: str | None,
    named: Sequence[str],
    ends: tuple[float, float] | None,
) -> list[OutcomeRows]:
    """`named` are the other columns that the user has named, with the cluster's first, if any."""
    whole = survey.cells(instrument)
    if instrument and is_export(whole, instrument):
        own = [*instrument.subscales, *(item.id for item in instrument.items if is_outcome(item))]
        asked = [(found, option) for n in wanted for found, option in [split_name(n, own)] if found]
        if len(asked) == len(wanted):
            return list(_of_export(survey, asked, instrument, where))
    table = _kept(without_summaries(whole), where)
    if not wanted and not instrument and table.find(TASK) and table.find(PROFILE):
        wanted = [c for c in map(table.find, (CHOSEN, RATING)) if c and table.frame[c].count()]
    if not (wanted or instrument or survey.items):
        raise InputError(
            f"Which column of {table.name} is the outcome?",
            "Name it with `outcome=`, or name an `instrument=`.",
        )
    columns = [*table.frame.columns, *survey.columns]
    parsed = {name: split_name(name, columns) for name in wanted}
    direct = [(column, option) for column, option in parsed.values() if column]
    found: list[OutcomeRows] = []
    if direct:
        blank = _blank(survey, table, named, [column for column, _ in direct])
        for column, option in direct:
            found += _of_column(survey, table, instrument, column, option, blank, ends)
    if (rest := [name for name in wanted if not parsed[name][0]]) or not wanted:
        found += _of_instrument(survey, rest, instrument, where, columns)
    return found


def is_export(table: Table, instrument: Instrument) -> bool:
    """Whether the table's codes, draws and skipped items can be read only with the instrument."""
    return instrument.flow is not None and is_qualtrics(table)


def _of_export(
    survey: Survey, asked: list[tuple[str, str | None]], instrument: Instrument, where: str | None
) -> Iterator[OutcomeRows]:
    part = filtered(survey.read(instrument), where)
    items = {item.id: item for item in instrument.items if is_outcome(item)}
    others = [name for name in part.others if name in items]
    asked = asked or [(name, None) for name in (*instrument.subscales, *others)]
    if totals := [name for name, option in asked if name in instrument.subscales and not option]:
        (sample,) = samples(survey, instrument=instrument, where=where, pool=POOLED)
        yield from (of_subscale(sample, name) for name in totals if name in sample.subscales)
    for name, option in asked:
        if name in items and (option or name not in totals):
            item = items[name]
            rows = part.others[name] if name in others else rating_rows(part, instrument, item)
            yield from of_answers(
                instrument,
                item,
                option,
                rows,
                lost=~rows["status"].is_in(NOT_LOST).to_numpy(),
                design=part.design,
                factors=part.factors,
                cluster="persona_id",
                warnings=part.notes,
            )
        elif option:
            raise InputError(f"'{name}' is a subscale, so it has no option '{option}'.")


def _kept(table: Table, where: str | None) -> Table:
    if where:
        kept = np.zeros(table.frame.height, bool)
        kept[rows_where(table.frame, where)] = True
        table = table.filter(pl.Series(kept))
    if table.frame.is_empty():
        cause = f"No rows meet the condition {where}" if where else "There are no rows"
        raise InputError(f"{cause} in {table.name}.")
    return table


def _blank(survey: Survey, table: Table, named: Sequence[str], outcomes: list[str]) -> OutcomeRows:
    """What the outcomes in the table's columns have in common."""
    factors = [table.require(name) for name in survey.factors]
    used = [c for name in (*named, *factors, *outcomes) if name and (c := table.find(name))]
    who = _personas(survey, table, named[0], used)
    own = {c: name for name in _OWN if (c := table.find(name)) and name not in table.frame}
    layout = long_columns(survey, table)
    if layout.task and layout.profile and (layout.chosen or layout.rating):
        usual = {layout.task: TASK, layout.profile: PROFILE}
        own |= {c: n for c, n in usual.items() if c not in (*used, who) and not table.find(n)}
    spelt = [c for c in (*used, *map(table.find, ("model", "wave"))) if c and c != who]
    table = one_spelling(table, list(dict.fromkeys(spelt)), most=_MOST_LEVELS)
    design = pl.DataFrame(
        [c if c.name in (who, *outcomes) else labelled_column(c, table) for c in table.frame]
    ).rename(own)
    who = own.get(who or "", who)
    if not factors:
        factors = [c for c in conjoint_attributes(design, who) if c not in outcomes]
    return OutcomeRows(
        name="",
        values=np.zeros(0),
        lost=np.zeros(0, bool),
        design=design,
        factors=tuple(own.get(name, name) for name in factors),
        cluster=who,
        warnings=table.notes,
    )


def _personas(survey: Survey, table: Table, cluster: str, used: list[str]) -> str | None:
    """The column that says who answered. Rows are not taken for people while one may say so."""
    if own := table.find("persona_id"):
        return own
    if survey.id:
        return table.require(survey.id)
    if own := (cluster and table.find(cluster)) or person_column(table, used):
        return own
    if cluster or (own := table.find("caseid", "case id")):
        return own or None
    for values in table.frame:
        if values.name not in used and _is_like_ids(values):
            raise InputError(
                f"Values of '{values.name}' recur in {table.name}, so its rows may not be "
                "different people.",
                f'If it says who answered, add `cluster="{values.name}"`. If not, add a column '
                "headed id that numbers the people.",
            )
    return None


def _is_like_ids(values: pl.Series) -> bool:
    """Whether values recur under a header for ids, or nearly all recur equally often."""
    if values.dtype.is_nested() or not _FEWEST_IDS <= values.n_unique() <= len(values) / 2:
        return False
    if values.name.casefold().endswith("id") and values.n_unique() > _MOST_OPTIONS:
        return True
    counts = np.bincount(values.drop_nulls().unique_counts().to_numpy())
    return values.name.casefold() not in _OWN and counts[2:].max(initial=0) >= 0.8 * counts.sum()


def _of_column(
    survey: Survey,
    table: Table,
    instrument: Instrument | None,
    name: str,
    option: str | None,
    blank: OutcomeRows,
    ends: tuple[float, float] | None,
) -> Iterator[OutcomeRows]:
    def place(column: str, index: int) -> str:
        return f"{table.place(index)}, column '{column}'"

    coder = ValueCoder(survey.labels, survey.missing, place)
    column = table.frame[table.require(survey.columns.get(name, name))]
    column = column.cast(pl.Int8) if column.dtype == pl.Boolean else column
    labels = table.labels.get(column.name, {})
    items = {spelling(item.id): item for item in instrument.items} if instrument else {}
    if instrument and (item := items.get(spelling(name))) and item.kind.is_code:
        coded = coder.read(column, labels, instrument.options_of(item), instrument.scale_of(item))
        scores, no_answer = _on_options(survey, coded, instrument, item, place)
        shared = {key: getattr(blank, key) for key in ("design", "factors", "cluster", "warnings")}
        lost = np.isnan(scores) & ~no_answer
        yield from of_codes(instrument, item, option, scores, lost=lost, **shared)
        return
    if not coder.holds_codes(column, labels):
        yield from _of_text(survey, column, option, blank)
        return
    coded = coder.read(column, labels, {}, {})
    values = coded.codes + (survey.shift or 0)
    if ends is None:
        try:
            values = without_scale([coded], survey.shift, place)[:, 0]
        except InputError as error:
            fix = error.fix.replace(
                "name an `instrument=` that has it", "give the ends in `scale=`"
            )
            raise InputError(error.problem, fix, place=error.place) from None
    elif option is None and (off := (values < ends[0]) | (values > ends[1])).any():
        raise InputError(
            f"{values[off][0]:g} is off the scale of {ends[0]:g} to {ends[1]:g}.",
            f"If it means no answer, add `missing=[{values[off][0]:g}]`.",
            place=place(column.name, int(off.argmax())),
        )
    blank = replace(blank, lost=np.isnan(values) & ~np.asarray(coded.no_answer))
    seen = np.unique(values[~np.isnan(values)])
    if option is None:
        ends = ends or ((0, 1) if np.isin(seen, (0, 1)).all() else None)
        wording = table.questions.get(column.name, "")
        yield replace(blank, name=name, values=values, ends=ends, wording=wording)
        return
    options = {code: labels.get(code, f"{code:g}") for code in seen.tolist()}
    for code, title in chosen_options(name, options, option).items():
        yield replace(blank, name=title, values=share(values == code, values), ends=(0, 1))


def _on_options(
    survey: Survey, coded: CodedColumn, instrument: Instrument, item: Item, place: Place
) -> tuple[Floats, Mask]:
    """A rating's or a choice's codes, checked against its options, and which are no answer."""
    codes = coded.codes
    if item.kind.is_scored:
        scores, no_answer, _ = on_scale(
            {item.id: coded}, instrument, len(codes), survey.shift, survey.keyed, place
        )
        j = instrument.ratings.index(item)
        return scores[:, j], no_answer[:, j]
    if (off := ~(np.isnan(codes) | np.isin(codes, list(instrument.options_of(item))))).any():
        raise InputError(
            f"{codes[off][0]:g} is no option of {item.id}.",
            f"If it means no answer, add `missing=[{codes[off][0]:g}]`. Otherwise correct it.",
            place=place(coded.name, int(off.argmax())),
        )
    unscored = np.isin(codes, instrument.no_answer_of(item))
    return np.where(unscored, np.nan, codes), unscored | coded.no_answer


def _of_text(
    survey: Survey, column: pl.Series, option: str | None, blank: OutcomeRows
) -> Iterator[OutcomeRows]:
    """The share of each text in a column, or of the one named."""
    texts = blank.design[column.name].cast(pl.String)
    missing = {spelling(value) for value in (*survey.missing, "NA", "")}
    seen = [text for text in texts.drop_nulls().unique().sort() if spelling(text) not in missing]
    if option is None and len(seen) > _MOST_OPTIONS:
        raise InputError(
            f"'{column.name}' holds {len(seen):,} different texts, and not numbers.",
            f'For the share of one of them, write `outcome="{column.name}=TEXT"`.',
        )
    lost = ~texts.is_in(seen).fill_null(False).to_numpy()
    for text, name in chosen_options(column.name, {t: t for t in seen}, option).items():
        values = np.where(lost, np.nan, texts.eq_missing(text).to_numpy())
        yield replace(blank, name=name, values=values, lost=lost, ends=(0, 1))


def _of_instrument(
    survey: Survey,
    wanted: Sequence[str],
    instrument: Instrument | None,
    where: str | None,
    columns: Sequence[str],
) -> Iterator[OutcomeRows]:
    """Subscale totals, and items that are found by their wording or in a long table."""
    known = [*instrument.subscales, *instrument.ids] if instrument else ["total"]
    parsed = [split_name(name, known) for name in wanted]
    for name, (found, _) in zip(wanted, parsed, strict=True):
        if found is None:
            hint = did_you_mean(name, [*known, *columns])
            raise InputError(f"There is no column, item or subscale '{name}'.", hint)
    (sample,) = samples(survey, instrument=instrument, where=where, pool=POOLED)
    for found, option in parsed or [(name, None) for name in sample.subscales]:
        if found in sample.subscales and option is None:
            yield of_subscale(sample, found)
        elif instrument and found in sample.items:
            j = sample.items.index(found)
            codes, shared = everyone(sample, sample.scores[:, j])
            shared["lost"] = sample.lost()[:, j]
            yield from of_codes(instrument, sample.definitions[j], option, codes, **shared)
        else:
            raise InputError(
                f"The table has no column of numbers for '{found}'.",
                "Import it with `panelist import`, and analyse the dataset.",
            )
