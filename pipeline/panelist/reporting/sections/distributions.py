"""Subscale totals, beside humans."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, sqrt

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from panelist.analysis.descriptive.describe import Description, describe_totals
from panelist.analysis.samples.columns import column
from panelist.reporting.figures import drawing
from panelist.reporting.figures.drawing import (
    FAINT,
    FigureKind,
    colour,
    label_rows,
    legend,
    panels,
    text,
)
from panelist.reporting.phrases import among, joined, named, span, title
from panelist.reporting.request import NO_SCALE, ReportRequest
from panelist.reporting.section import Plot, Section, Unsupported
from panelist.stats.descriptive.distribution import Distribution

_MOST_LINES, _MOST_ROWS, _MOST_COLUMNS, _MOST_GRIDS = 6, 6, 4, 6
_HUMANS = {"color": FAINT, "linewidth": 8}


def build(request: ReportRequest) -> Section:
    options = {"human": request.human, "human_where": request.human_where, **request.weighting}
    options |= {} if request.humans else {"human": None}
    single = {
        (one.instrument.name, one.instrument.subscale_of(item))
        for one in (request.items.ours if "items" in request.sections else ())
        for item in one.instrument.ratings
        if item.id in one.answers and not one.instrument.total
    }

    def run(*by: str) -> list[Description]:
        """Without the ratings that stand alone, whose shares have their own section."""
        found = request.run(describe_totals, by=[*request.by, *by], **options)
        only = request.samples[0].instrument_name
        return [r for r in found if (r.group.get("instrument", only), r.subscale) not in single]

    # A poll's single ratings are told by their shares.
    is_told = request.is_poll and "toplines" in request.sections and not request.humans
    if (is_told and not request.has_scales) or not (groups := run()):
        raise Unsupported(NO_SCALE)
    factors = [name for name in request.factors if name not in groups[0].group]
    cells = run(*factors) if factors else []
    beside = " Grey is all the humans." if request.humans else ""
    grid, lines, shown = _grid_factors(request, factors), groups, []
    if grid and len(request.samples) == len(request.instruments):
        lines = run(grid[0])
    pooled = ", all other conditions pooled" if factors else ""
    per = len({tuple(r.group.items()) for r in lines}) * 12
    plots = FIGURES[0].plots(lines, f"Each subscale's totals{pooled}.{beside}", per=per)
    if grid and len(request.samples) <= _MOST_LINES and (len(grid) > 1 or lines is groups):
        whole = len(grid) == len(factors)
        shown = cells if whole else run(*grid)
        plots += _grids(shown, grid, beside)
    return Section(
        intro="A total is the sum of a subscale's keyed items. It is prorated for those who "
        "answered at least 80% of them, and the rest have none.",
        findings=_findings(groups, request.scores),
        cautions=_cautions(groups, cells, request.scores),
        plots=plots,
        results=[*groups, *(replace(cell, human=None) for cell in cells)],
        methods="Subscale totals are sums of keyed items, prorated where at least 80% of the items "
        "were answered." + " Their distributions are weighted." * any(r.weighting for r in groups),
    )


def _grid_factors(request: ReportRequest, factors: list[str]) -> list[str]:
    """The factor for the columns, by choice the tested one, and perhaps one for the rows."""
    tested = column(request.people, request.factor) if request.factor else None
    ranked = sorted(factors, key=lambda n: (n != tested, request.count(n), -factors.index(n)))
    columns = [name for name in ranked if request.count(name) <= _MOST_COLUMNS][:1]
    rows = [n for n in ranked if n not in columns and request.count(n) <= _MOST_ROWS][:1]
    return columns + rows if columns else []


def _findings(results: Sequence[Description], scores: str) -> list[str]:
    scales: dict[str, list[Description]] = {}
    for result in FIGURES[0].usable(results):
        test = result.group.get("instrument", result.subscale)
        name = result.subscale + (f" in {test}" if test != result.subscale else "")
        scales.setdefault(name, []).append(result)
    parts, ranges = [], {own[0].possible for own in scales.values()}
    common = next(iter(ranges)) if len(ranges) == 1 else None
    for name, own in scales.items():
        human, possible = own[0].human, own[0].possible
        facts = ["on a scale of {} to {}".format(*possible)] if possible and not common else []
        facts += [f"humans {human.mean:.1f}"] if human else []
        context = f" ({'; '.join(facts)})" if facts else ""
        parts.append(f"{name} {span((r.mean or 0 for r in own), '.1f')}{context}")
    several = " across the groups" if any(len(own) > 1 for own in scales.values()) else ""
    several += ", on a scale of {} to {}".format(*common) if common else ""
    means = "Weighted mean" if any(result.weighting for result in results) else "Mean"
    found = [f"{means} {scores}{several}: {joined(parts, 5)}."] if parts else []
    if ratios := [
        r.sd / r.human.sd for r in results if r.sd is not None and r.human and r.human.sd
    ]:
        found[0] += f" Their standard deviations are {span(ratios, '.0%')} of the humans'."
    return found


def _cautions(
    groups: Sequence[Description], cells: Sequence[Description], scores: str
) -> list[str]:
    found = []
    if constant := [title(result) for result in groups if result.sd == 0]:
        found.append(
            f"Everyone has the same total on {joined(constant, 3)}, so it measures nothing."
        )
    elif constant_cells := sum(result.sd == 0 for result in cells):
        share = among(constant_cells, len(cells), "subscale-by-cell result")
        found.append(f"{scores.title()} do not vary at all{share}.")
    at_limits = [r for r in groups if r.sd and max(r.floor or 0, r.ceiling or 0) > 0.25]
    if at_limits:
        found.append(
            f"Over a quarter of the {scores} lie at one end of "
            f"{joined(map(title, at_limits), 3)}, which hides differences there."
        )
    if empty := [title(result) for result in groups if not result.n]:
        found.append(f"Nobody answered enough items of {joined(empty, 3)}, so there is no total.")
    return found


def _edges(results: Sequence[Description]) -> np.ndarray:
    """Bins of whole points where totals are whole, and wider where respondents are few."""
    first = results[0]
    values = [value for result in results for value in result.values]
    values += [*(first.possible or ()), *(first.human.values if first.human else ())]
    low, high = min(values), max(values)
    bins = min(45, max(10, round(2 * sqrt(np.median([result.n for result in results])))))
    if any(value % 1 for value in values):
        return np.linspace(low - 1e-9, high + 1e-9, min(bins, 15) + 1)
    width = ceil((high - low + 1) / bins)
    return np.arange(low - 0.5, high + width, width)


def _histograms(
    axes: Axes, results: dict[str, Description], edges: np.ndarray, shades: dict[str, str]
) -> None:
    def shares(of: Description | Distribution) -> np.ndarray:
        return np.histogram(of.values, edges, weights=of.counts)[0] / of.n

    if human := next((result.human for result in results.values() if result.human), None):
        axes.stairs(shares(human), edges, fill=True, color=FAINT)
    for name, result in results.items():
        if len(shades) <= 2:  # More would blend into the humans' grey.
            axes.stairs(shares(result), edges, fill=True, color=shades[name], alpha=0.15)
        axes.stairs(shares(result), edges, color=shades[name], linewidth=1.2)
    axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5]))


def _key(figure: Figure, shades: dict[str, str], results: Sequence[Description]) -> None:
    entries = {name or "this study": {"color": shade} for name, shade in shades.items()}
    humans = {"humans": _HUMANS} if any(result.human for result in results) else {}
    legend(figure, entries | humans if humans or len(entries) > 1 else {})


def draw(results: Sequence[Description]) -> Figure:
    """A panel for each subscale, with a histogram for each group, or quartiles if they are many."""
    shades = drawing.group_colours(results)
    scales: dict[tuple[object, str], dict[str, Description]] = {}
    for r in results:
        scales.setdefault((r.group.get("instrument"), r.subscale), {})[named(r.group)] = r
    many = len(shades) > _MOST_LINES
    height = min(1 + 0.17 * len(shades), 36) if many else 2.3
    figure, every = panels(len(scales), 3, height, sharey=many)
    for axes, ((_, subscale), own) in zip(every, scales.items(), strict=True):
        possible = next(iter(own.values())).possible
        axes.set_title(text(subscale, 28) + (" ({} to {})".format(*possible) if possible else ""))
        if many:
            _quartiles(axes, own, list(shades))
        else:
            _histograms(axes, own, _edges(list(own.values())), shades)
    figure.supxlabel("Total: median, middle half and range" if many else "Total")
    if not many:
        figure.supylabel("Respondents")
    _key(figure, {} if many else shades, results)
    return figure


def _quartiles(axes: Axes, own: dict[str, Description], names: list[str]) -> None:
    rows = [names.index(name) for name in own]
    low, q1, median, q3, high = np.array(
        [(r.min, r.q1, r.median, r.q3, r.max) for r in own.values()], float
    ).T
    human = next(iter(own.values())).human
    if human and human.q1 is not None and human.q3 is not None:
        axes.axvspan(human.q1, human.q3, color=FAINT, linewidth=0)
    axes.hlines(rows, low, high, color=colour(0), linewidth=0.6)
    axes.hlines(rows, q1, q3, color=colour(0), linewidth=3.5)
    axes.plot(median, rows, "o", color="white", markeredgecolor=colour(0), markersize=4)
    label_rows(axes, names, 7)


def _grids(results: Sequence[Description], factors: list[str], beside: str) -> list[Plot]:
    scales: dict[tuple[object, str], list[Description]] = {}
    for result in FIGURES[0].usable(results):
        scales.setdefault((result.group.get("instrument"), result.subscale), []).append(result)
    return [
        Plot(
            "cells",
            _grid(own, factors),
            f"Totals of {subscale}{f' in {test}' if test else ''} by {joined(factors)}.{beside}",
            folded=index > 0,
        )
        for index, ((test, subscale), own) in enumerate(list(scales.items())[:_MOST_GRIDS])
    ]


def _grid(results: Sequence[Description], factors: list[str]) -> Figure:
    """One subscale: a column for each level of one factor, and a row for each of the other."""
    placed: dict[tuple[str, str], dict[str, Description]] = {}
    for result in results:
        across, down = (named({f: result.group[f] for f in factors[k : k + 1]}) for k in (0, 1))
        rest = named({name: v for name, v in result.group.items() if name not in factors})
        placed.setdefault((across, down), {})[rest] = result
    columns, rows = (list(dict.fromkeys(place[k] for place in placed)) for k in (0, 1))
    lines = dict.fromkeys(name for own in placed.values() for name in own)
    shades, edges = {name: colour(k) for k, name in enumerate(lines)}, _edges(results)
    figure = drawing.new_figure(1.2 + 1.15 * len(rows))
    grid = figure.subplots(len(rows), len(columns), sharex=True, sharey="row", squeeze=False)
    for (across, down), own in placed.items():
        _histograms(grid[rows.index(down), columns.index(across)], own, edges, shades)
    for axes, name in zip(grid[0], columns, strict=True):
        axes.set_title(text(name, 28))
    for axes, name in zip(grid[:, 0], rows, strict=True):
        axes.set_ylabel(text(name or "Respondents", 16, 2), color=drawing.INK)
    figure.supxlabel(text(f"{results[0].subscale} total"))
    _key(figure, shades, results)
    return figure


FIGURES = (FigureKind("totals", Description, "values", draw),)
