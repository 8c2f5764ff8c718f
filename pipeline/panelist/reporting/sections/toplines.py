"""Toplines and crosstabs: the population's shares as the personas give them."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from panelist.analysis.polls.topline import COVERS, Topline, Toplines, topline
from panelist.analysis.samples.weights import study_weightings
from panelist.dataset.views import identifier
from panelist.errors import quantity
from panelist.files.tables.columns import find_column
from panelist.reporting.figures.drawing import (
    INK,
    MARKERS,
    FigureKind,
    colour,
    dot,
    label_rows,
    legend,
    new_figure,
    text,
)
from panelist.reporting.phrases import clipped, excerpt, joined, named, percent, span
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Plot, Section, Unsupported

_MOST_CROSSTABS, _MOST_LEVELS, _MOST_SERIES, _MOST_DISTANCES = 4, 8, 12, 6
_MOST_FINDINGS, _ITEMS_A_FIGURE, _MOST_FIGURES, _MOST_OPTIONS = 3, 8, 4, 25


def build(request: ReportRequest) -> Section:
    if not request.status.answers or not request.is_poll:
        raise Unsupported(
            "The study is no poll: it has no population, weights or published results.",
            'To see each option\'s share all the same, ask for it: `include="toplines"`.',
        )

    def run(*by: str) -> Toplines:
        return topline(
            request.dataset,
            by=[*request.by, *by],
            published=request.published,
            instrument=request.instrument,
            where=request.where,
            **request.weighting,
        )

    whole = run()
    if not (results := [one for one in whole if one.effective_n]):
        raise Unsupported("Nobody answered a rating, a choice or a multi.")
    polled = " A black mark is the published poll's share." * any(
        one.distance is not None for one in results
    )
    shown = [one for one in results if not _is_beside_humans(request, one)]
    plots = _plots(shown, f"Each option's share, with its 95% interval.{polled}")
    tables = {"Toplines": _table(shown)} if shown else {}
    for name in _attributes(request):
        parts = run(name)
        caption = f"The shares by {name}, with their 95% intervals."
        plots += _plots(
            [one for one in parts if one.effective_n], caption, folded=len(tables) > bool(shown)
        )
        tables[f"Crosstab by {name}"] = _crosstab(parts)
    weightings = [*dict.fromkeys(one.weighting for one in results if one.weighting)]
    distances = _distances(shown)
    return Section(
        intro="A topline is the share that chose each option of a question, and a crosstab gives "
        "those shares in subgroups. Those who were not shown a question are outside its base, and "
        "“Don't know” counts as an option.",
        findings=[*_findings(shown), *distances],
        evidence=distances,
        cautions=[COVERS] * any(COVERS in one.warnings for one in results),
        plots=plots,
        results=whole,
        tables=tables,
        shown=("Toplines",),
        notes=[*map(str, weightings[:3]), *_terms(request, results)]
        + ["Single questions' shares stand beside the humans', under Each question."]
        * (len(shown) < len(results)),
        methods=_methods(results),
    )


def _is_beside_humans(request: ReportRequest, result: Topline) -> bool:
    """Whether the section on each question has these shares, and there is nothing to add."""
    return (
        "items" in request.sections
        and bool(request.items.humans)
        and result.published is None
        and any(
            result.item in one.answers
            and result.group.get("instrument") in (None, one.instrument.name)
            for one in request.items.ours
        )
    )


def _attributes(request: ReportRequest) -> list[str]:
    """The attributes with a few levels, of which the raked ones come first."""
    manifest = request.dataset.manifest
    weightings = study_weightings(manifest).values()
    raked = [find_column(manifest.attributes, name) for own in weightings for name in own.targets]
    names = dict.fromkeys([*filter(None, raked), *request.attributes])
    if request.by or not (free := [name for name in names if name.casefold() != "context"]):
        return []
    counts = ", ".join(f"count(DISTINCT {identifier(name)})" for name in ("persona_id", *free))
    personas, *levels = request.dataset.sql(
        f"SELECT {counts} FROM answers WHERE ({request.where or 'true'}\n)"
    ).row(0)
    most = min(_MOST_LEVELS, personas // 10)
    return [name for name, n in zip(free, levels, strict=True) if 1 < n <= most][:_MOST_CROSSTABS]


def _question(result: Topline) -> str:
    return f"{result.item}: {result.text}" if result.text else result.item


def _findings(results: Sequence[Topline]) -> list[str]:
    found = []
    # Question by question, so that the findings are not all of one condition or model.
    items = list(dict.fromkeys(one.item for one in results))
    for one in sorted(results, key=lambda one: items.index(one.item))[:_MOST_FINDINGS]:
        (top, *tied), group = one.commonest, named(one.group)
        answer = joined(f"“{clipped(one.options[at], 60)}”" for at in one.commonest)
        ends = one.low[top], one.high[top]
        interval = "" if np.isnan(ends[0]) else "; 95% interval {:.0%} to {:.0%}".format(*ends)
        found.append(
            f"To “{excerpt(one.text or one.item, 160)}”{f' ({group})' * bool(group)}, the "
            + (
                f"commonest answers are {answer} ({one.shares[top]:.0%} each)."
                if tied
                else f"commonest answer is {answer} ({one.shares[top]:.0%}{interval})."
            )
        )
    return found


def _distances(results: Sequence[Topline]) -> list[str]:
    polled: dict[str, list[Topline]] = {}
    for one in (one for one in results if one.distance is not None):
        polled.setdefault(_series(one), []).append(one)
    return [_distance(own, group) for group, own in polled.items()][:_MOST_DISTANCES]


def _distance(polled: Sequence[Topline], group: str) -> str:
    def mean(name: str) -> str:
        return f"{np.mean([getattr(one, name) for one in polled]):.0%}"

    is_no_closer = sum((one.distance or 0) - (one.even_distance or 0) for one in polled) >= 0
    has_noise = all(one.noise is not None for one in polled)
    return (
        f"On {quantity(len(polled), 'question')} with published results"
        f"{f' ({group})' * bool(group)}, {mean('distance')} of the answers would have to change, "
        f"on average, to match the poll. Guessing equal shares gives {mean('even_distance')}"
        + (f", and the poll's own sampling noise is {mean('noise')}." if has_noise else ".")
        + " So the raw shares are no closer to the poll than that guess." * is_no_closer
    )


def _terms(request: ReportRequest, results: Sequence[Topline]) -> list[str]:
    terms = []
    if any(one.weighting for one in results):
        terms.append(
            "Weights make the sample stand for the population, and raking chooses them so that it "
            "has the population's share of each level of some attributes. The effective n is the "
            "size of an unweighted sample that is as precise, and the design effect is n over "
            "that. Comparisons, reliability and the measurement models do not use the weights."
        )
    if any(one.from_probabilities for one in results):
        terms.append("The shares average the model's probabilities, where it gave them.")
    if any(one.is_multi for one in results):
        terms.append("Where several options can be chosen, the shares sum to more than 100%.")
    if request.published is not None:
        terms.append(
            "The distance is the share of answers that would have to change to match the poll; "
            "where several options can be chosen, it is the mean gap of an option. Noise is the "
            "distance to expect between the poll and its own population. The even distance is "
            "that of guessing equal shares."
        )
    return terms


def _methods(results: Sequence[Topline]) -> str:
    weightings = [*dict.fromkeys(one.weighting for one in results if one.weighting)]
    methods = [*dict.fromkeys(own.method for own in weightings)]
    weighted = ""
    if weightings:
        effects = span(own.design_effect for own in weightings)
        weighted = f"The sample was {joined(methods)} (design effect {effects}; Kish, 1965). "
    raked = any(method.startswith("raked") for method in methods)
    return (
        f"{weighted}Shares have linearised standard errors, clustered by persona"
        f"{', that allow for the raking (Deville & Särndal, 1992)' * raked}, and Clopper-Pearson "
        "intervals adapted to the design (after Korn & Graubard, 1998)."
    )


def _table(results: Sequence[Topline]) -> pl.DataFrame:
    rows = [
        one.group
        | {"question": "" if index else _question(one), "answer": option}
        | {"share": percent(one.shares[index])}
        | {"95% interval": None if np.isnan(low) else f"{low:.0%} to {one.high[index]:.0%}"}
        | ({} if one.published is None else {"poll": percent(one.published[index])})
        | {"n": one.n}
        for one in results
        for index, (option, low) in enumerate(zip(one.options, one.low, strict=True))
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def _crosstab(results: Toplines) -> pl.DataFrame:
    """A row for each option, and under each question its base in each subgroup."""
    rows: dict[tuple[object, ...], dict[str, object]] = {}
    for one in results:
        asked = {name: level for name, level in one.group.items() if name not in one.subgroup}
        cells = [*zip(one.options, map(percent, one.shares), strict=True), ("n", f"{one.n:,}")]
        for index, (option, cell) in enumerate(cells):
            head = asked | {"question": "" if index else _question(one), "answer": option}
            row = rows.setdefault((*asked.values(), one.item, index), head)
            row[", ".join(f"{name}: {level}" for name, level in one.subgroup.items())] = cell
    return pl.DataFrame([*rows.values()], infer_schema_length=None)


def _by_item(results: Sequence[Topline]) -> list[list[Topline]]:
    items: dict[tuple[object, str], list[Topline]] = {}
    for one in results:
        items.setdefault((one.group.get("instrument"), one.item), []).append(one)
    return [*items.values()]


def _series(result: Topline) -> str:
    return named({name: level for name, level in result.group.items() if name != "instrument"})


def _plots(results: Sequence[Topline], caption: str, folded: bool = False) -> list[Plot]:
    if len(set(map(_series, results))) > _MOST_SERIES:
        return []
    items = _by_item(results)
    pages = [items[at : at + _ITEMS_A_FIGURE] for at in range(0, len(items), _ITEMS_A_FIGURE)]
    if left := sum(map(len, pages[_MOST_FIGURES:])):
        caption += f" Another {quantity(left, 'question')} are in the tables only."
    return [
        Plot("shares", _shares([one for own in page for one in own]), caption, folded or index > 0)
        for index, page in enumerate(pages[:_MOST_FIGURES])
    ]


def _shares(results: Sequence[Topline]) -> Figure:
    """A panel for each question, with a row for each option and a colour for each group."""
    items, series = _by_item(results), [*dict.fromkeys(map(_series, results))]
    columns = min(2, len(items))
    sizes = [min(len(own[0].codes), _MOST_OPTIONS) for own in items]
    heights = [max(sizes[at : at + columns]) for at in range(0, len(items), columns)]
    line = 0.17 + 0.07 * len(series)
    figure = new_figure(0.5 + sum(0.85 + line * height for height in heights), 4.5 + 2.25 * columns)
    grid = figure.subplots(
        ceil(len(items) / columns), columns, squeeze=False, height_ratios=heights
    )
    for spare in grid.flat[len(items) :]:
        spare.remove()
    for axes, own, size in zip(grid.flat, items, sizes, strict=False):
        # Of very many options, the commonest are drawn.
        shown = np.sort(np.argsort(-own[0].shares, kind="stable")[:size])
        for one in own:
            index = series.index(_series(one))
            rows = np.arange(size) + 0.7 * ((index + 0.5) / len(series) - 0.5)
            axes.hlines(rows, one.low[shown], one.high[shown], color=colour(index))
            axes.plot(one.shares[shown], rows, **_mark(index), clip_on=False)
            if one.published is not None:
                axes.plot(one.published[shown], rows, **_POLL, clip_on=False)
        label_rows(axes, [text(own[0].options[at], 24) for at in shown])
        axes.set_title(text(_question(own[0]), 48, 3), size=8.5)
        axes.set_xlim(0, 1)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="x")
    entries = {name or "personas": _mark(index) for index, name in enumerate(series)}
    entries |= {"published poll": _POLL} if any(r.published is not None for r in results) else {}
    legend(figure, entries if len(entries) > 1 else {})
    return figure


def _mark(index: int) -> dict[str, object]:
    return dot(colour(index), MARKERS[index % len(MARKERS)], markersize=4.5)


_POLL = dot(INK, "|", markersize=9, markeredgewidth=1.6)
FIGURES = (FigureKind("shares", Topline, "effective_n", _shares, most=100),)
