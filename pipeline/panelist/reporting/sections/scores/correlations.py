"""How the subscales go together, beside the humans'."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from panelist.analysis.scores.correlations import MAX_VARIABLES, Correlations, correlations
from panelist.reporting.figures.drawing import (
    INK,
    MUTED,
    FigureKind,
    colour,
    dot,
    label_rows,
    legend,
    new_figure,
)
from panelist.reporting.phrases import joined, named, span
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported

# Henseler et al.'s stricter bound for two scales that are distinct.
_HTMT = 0.85
_MOST_PAIRS = 30
_MOST_SCALES = MAX_VARIABLES // 5


def build(request: ReportRequest) -> Section:
    scales: dict[object, int] = {}
    for sample in request.samples:
        group = sample.group_without("instrument")
        scales[group] = scales.get(group, 0) + len(sample.subscales)
    if min(scales.values()) < 2:
        raise Unsupported("There is only one score, so there is nothing to correlate.")
    if max(scales.values()) > _MOST_SCALES:
        raise Unsupported("There are too many scores.", "Use `panelist analyze correlations`.")
    results = request.run(correlations, human=request.human, human_where=request.human_where)
    pairs = [(result, pair) for result in results for pair in result.known_pairs()]
    if not pairs:
        raise Unsupported("No two scores vary among the same respondents.")
    theirs = [r.human.r[pair] for r, pair in pairs if r.human and not np.isnan(r.human.r[pair])]
    within = [r.within_cells[pair] for r, pair in pairs if r.within_cells is not None]
    within = [value for value in within if not np.isnan(value)]
    finding = (
        f"The scores correlate with each other at r = {span(r.r[pair] for r, pair in pairs)}"
        + (f" (humans {span(theirs)})" if theirs else "")
        + (f", and at {span(within)} among respondents in the same condition." if within else ".")
    )
    close = dict.fromkeys(
        f"{r.names[i]} from {r.names[j]}" for r, (i, j) in pairs if r.htmt[i, j] > _HTMT
    )
    return Section(
        intro="Whether respondents who are high on one score are high on another. A disattenuated "
        "correlation is what r would be if the scales had no error. HTMT compares how items agree "
        f"across two scales with how they agree within each; above {_HTMT:.2f}, the two may "
        "measure the same thing.",
        findings=[finding],
        cautions=[f"By HTMT, it is hard to tell {joined(close)}."] * bool(close),
        plots=FIGURES[0].plots(
            results,
            f"Correlations with 95% intervals, for up to {_MOST_PAIRS} of the strongest pairs.",
            per=4,
        ),
        results=results,
        methods="Pearson correlations of subscale totals have jackknife intervals on Fisher's z, "
        "and discriminant validity was judged by HTMT (Henseler et al., 2015).",
    )


def draw(results: Sequence[Correlations]) -> Figure:
    places = [{f"{r.names[i]} – {r.names[j]}": (i, j) for i, j in r.known_pairs()} for r in results]
    strength = {
        name: abs(result.r[pair])
        for result, own in zip(results, places, strict=True)
        for name, pair in own.items()
    }
    rows = sorted(strength, key=lambda name: -strength[name])[:_MOST_PAIRS]
    series = [
        (named(result.group) or "this study", colour(index), result, places[index])
        for index, result in enumerate(results)
    ]
    humans = [("humans", INK, results[0].human, places[0])] if results[0].human else []
    every = [*series, *humans]
    figure = new_figure(1.1 + len(rows) * (0.16 + 0.08 * len(every)))
    axes = figure.subplots()
    for index, (_, shade, side, own) in enumerate(every):
        shift = 0.7 * ((index + 0.5) / len(every) - 0.5)
        at = np.array([row + shift for row, name in enumerate(rows) if name in own])
        r, low, high = (
            [matrix[own[name]] for name in rows if name in own]
            for matrix in (side.r, side.low, side.high)
        )
        axes.hlines(at, low, high, color=shade)
        axes.plot(r, at, **dot(shade))
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.set(xlim=(-1.02, 1.02), xlabel="Correlation (r)")
    label_rows(axes, rows)
    axes.grid(axis="x")
    legend(figure, {name: dot(shade) for name, shade, *_ in every if every[1:]})
    return figure


FIGURES = (FigureKind("pairs", Correlations, "names", draw, most=12),)
