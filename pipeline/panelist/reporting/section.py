"""What a section of the report gives the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl
from matplotlib.figure import Figure

from panelist.analysis.result import Result
from panelist.errors import PanelistError


class Unsupported(PanelistError):
    """These data cannot support a section. The page prints the message in its place."""


@dataclass(frozen=True)
class Plot:
    """`name` is part of a file name, so it never holds a user's text. `folded` opens on a click."""

    name: str
    figure: Figure
    caption: str
    folded: bool = False


class Bar(NamedTuple):
    """A figure in a `BarTable`. `length` and `interval` run from 0 to 1."""

    text: str
    length: float | None = None
    interval: tuple[float, float] | None = None
    note: str = ""


class BarColumn(NamedTuple):
    name: str
    base: str
    is_human: bool


class BarTable(NamedTuple):
    """One with a `title` is folded."""

    title: str
    columns: Sequence[BarColumn]
    rows: Sequence[tuple[str, Sequence[Bar]]]
    note: str


@dataclass(frozen=True, kw_only=True)
class ItemBlock:
    """A question with its results. `whole` is its wording, where `text` is only a part of that."""

    name: str
    stem: str
    text: str
    whole: str
    kind: str
    tables: Sequence[BarTable]


@dataclass(frozen=True, kw_only=True)
class Section:
    """All strings are plain text.

    `findings` and `cautions` open the page, in plain words, and above them stands a `verdict`, as
    headlines with their grounds. The page itself prints the summary, the tables and every warning
    of each of the `results`; `tables` and `warnings` are further ones. Tables are folded unless
    their title starts with one of `shown`. `methods` cites by the keys of `paper.references`.
    `names_items` lists the items' wording under figures that show their ids, and `codes` are
    abbreviations in the results, which the page writes out. `evidence` has those of the findings
    that say how far to trust the others.
    """

    intro: str
    verdict: Sequence[tuple[str, str]] = ()
    findings: Sequence[str] = ()
    evidence: Sequence[str] = ()
    cautions: Sequence[str] = ()
    details: Sequence[tuple[str, str]] = ()
    plots: Sequence[Plot] = ()
    items: Sequence[ItemBlock] = ()
    results: Sequence[Result] = ()
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    shown: tuple[str, ...] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    methods: str = ""
    browser: dict[str, Any] | None = None
    names_items: bool = False
    codes: Mapping[str, str] = field(default_factory=dict)
