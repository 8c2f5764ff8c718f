"""The layouts of a published table, each turned into one with a row for each option."""

import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from panelist.analysis.samples.columns import spelling
from panelist.errors import InputError, listed
from panelist.files.tables.columns import find_column, find_columns
from panelist.files.tables.figures import require_plain_counts
from panelist.files.tables.read import Table
from panelist.files.text import cell_text, words

EVERYONE = ("", "all", "total", "overall", "everyone", "all adults", "all respondents")
_COLUMNS = {
    "item": ("item", "itemid", "questionid", "variable"),
    "question": ("question",),
    "code": ("code", "score", "value"),
    "label": ("label", "option", "answer", "response", "choice"),
    "share": ("share", "percent", "percentage", "pct", "proportion"),
    "count": ("count", "freq", "frequency"),
    "n": ("n", "base", "samplesize", "unweightedn"),
    "survey": ("survey", "poll"),
}
_FIGURE = re.compile(r"(?i)(<|less than|under)?[\s%]*[\d.,' ]*\d(e-\d+)?[\s%]*|\*%?")
_NO_OPTION = re.compile(r"year|date|wave|id|number|page|mean|median|sd")
_WIDE = {"code": " option", "share": " figure"}
_MOST_LEVELS = 100


def by_option(table: Table, personas: pl.DataFrame) -> tuple[Table, dict[str, str], dict[str, str]]:
    """The table with a row for each option, its column of each role, and that of each attribute.

    Its own columns of figures may be options, with an item a row, or subgroups, as in a banner.
    `personas` has the attributes.
    """
    found = find_columns(table.frame.columns, table.name, _COLUMNS)
    if "%" in table.frame.columns:
        found.setdefault("share", "%")
    if question := found.pop("question", None):
        found.setdefault("item", question)
    has_options = bool(found.keys() & {"code", "label"})
    if has_options and not found.keys() & {"share", "count"} and "n" in found:
        found["count"] = found.pop("n")
    has_figures = bool(found.keys() & {"share", "count"})
    free = [name for name in table.frame.columns if name not in found.values()]
    parts = {name: own for name in personas.columns if (own := find_column(free, name))}
    free = [name for name in free if name not in parts.values()]
    figures = [name for name in free if _holds_figures(table.frame[name])]
    levels = _levels(personas)
    _require_named_subgroups(table, [name for name in free if name not in figures], levels)
    if "item" not in found and not has_figures and free and free[0] not in figures:
        found["item"] = free[0]
    if "item" in found and has_options and has_figures:
        if "count" in found:
            require_plain_counts(table, found["count"])
        return table, found, parts
    if "item" in found and figures and not has_figures:
        # A question may be named once, over its rows.
        table = replace(table, frame=table.frame.with_columns(pl.col(found["item"]).forward_fill()))
        if not has_options:
            return _from_wide(table, found, figures), found | _WIDE, parts
        if banner := _banner(figures, levels):
            return _from_banner(table, found, parts, figures, banner)
    raise InputError(
        f"{table.name} needs the columns item, code, and share or count, with a row for each "
        f"option; or item and a column for each option. It has {listed(table.frame.columns)}.",
        place=table.name,
    )


def _holds_figures(column: pl.Series) -> bool:
    cells = map(cell_text, column.drop_nulls().unique()) if not column.dtype.is_nested() else ()
    is_figure = [bool(_FIGURE.fullmatch(cell) or not words(cell)) for cell in cells]
    return 2 * sum(is_figure) >= len(is_figure) > 0 and not _NO_OPTION.fullmatch(words(column.name))


def _levels(personas: pl.DataFrame) -> dict[str, set[str]]:
    """Each attribute's levels that are words. A number could be anything's."""
    texts = personas.select(pl.col(pl.String, pl.Categorical, pl.Enum))
    return {
        column.name: {s for s in map(spelling, column.unique()) if not s.isdigit()} - {*EVERYONE}
        for column in texts
        if column.n_unique() <= _MOST_LEVELS
    }


def _require_named_subgroups(table: Table, free: list[str], levels: Mapping[str, set[str]]) -> None:
    """A subgroup's rows under another header would pass for everyone's."""
    for name in (name for name in free if table.frame[name].dtype == pl.String):
        own = set(map(spelling, table.frame[name].unique()))
        if attribute := next((key for key, known in levels.items() if own & known), None):
            raise InputError(
                f"The column '{name}' has levels of the personas' {attribute}, so its rows may be "
                "those of subgroups.",
                f"If they are, head it '{attribute}'. Otherwise remove it.",
                place=table.name,
            )


def _heading(header: str) -> str:
    return re.sub(r"^%\s*|[\s,]*(%|[(\[]%[)\]])$", "", header)


def _stacked(table: Table, figures: list[str], cells: Mapping[str, Mapping[str, str]]) -> Table:
    """A row for each cell of the `figures`, with the `cells` that its column stands for."""
    kept = table.frame.drop(figures).with_columns(table.rows.alias(" row"))
    whole = pl.concat(
        (
            kept.with_columns(
                pl.Series(
                    _WIDE["share"], [cell_text(v) or None for v in table.frame[name]], pl.String
                ),
                *(pl.lit(text).alias(key) for key, text in own.items()),
            )
            for name, own in cells.items()
        ),
        how="diagonal",
    ).sort(" row", maintain_order=True)
    return replace(table, frame=whole.drop(" row"), rows=whole[" row"])


def _from_wide(table: Table, found: Mapping[str, str], figures: list[str]) -> Table:
    """An empty cell is an option that the row's item does not have."""
    long = _stacked(table, figures, {name: {_WIDE["code"]: _heading(name)} for name in figures})
    return long.filter(long.frame[_WIDE["share"]].is_not_null())


def _banner(figures: list[str], levels: Mapping[str, set[str]]) -> dict[str, dict[str, str]]:
    """The subgroup of each column that is everyone's, or that of a level of one attribute."""
    found: dict[str, dict[str, str]] = {}
    for name in figures:
        level = spelling(_heading(name))
        owners = [attribute for attribute, known in levels.items() if level in known]
        if level in EVERYONE or len(owners) == 1:
            found[name] = {f" of {attribute}": level for attribute in owners}
    return found


def _from_banner(
    table: Table,
    found: dict[str, str],
    parts: dict[str, str],
    figures: list[str],
    banner: Mapping[str, Mapping[str, str]],
) -> tuple[Table, dict[str, str], dict[str, str]]:
    long = _stacked(table, figures, banner)
    if others := [name for name in figures if name not in banner]:
        note = f"The published {listed(others)} name no one subgroup of the personas."
        long = replace(long, notes=(*long.notes, note))
    marked = {key.removeprefix(" of "): key for own in banner.values() for key in own}
    return long, found | {"share": _WIDE["share"]}, parts | marked
