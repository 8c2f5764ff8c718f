"""How consistently each subscale's items agree."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from panelist.analysis.structure.reliability import Reliability, reliability
from panelist.reporting.figures.drawing import (
    MUTED,
    FigureKind,
    colour,
    dot,
    label_rows,
    legend,
    new_figure,
)
from panelist.reporting.phrases import among, is_human, joined, span, title
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section

_ADEQUATE, _WITHIN, _ITEM_REST = 0.7, 0.5, 0.3
_SHOWN = {
    "alpha": dot(colour(0), markersize=8, markerfacecolor="white", markeredgewidth=1.4),
    "omega": dot(colour(2), "x"),
    "ordinal alpha": dot(colour(3), "D", markersize=4),
    "within-cell alpha": dot(colour(1), "s"),
}


def build(request: ReportRequest) -> Section:
    boot = request.reliability_boot
    results = request.run_beside_humans(reliability, boot=boot, seed=request.seed)
    ours = [result for result in results if not is_human(result)]
    alphas = [result.alpha for result in ours if result.alpha is not None]
    within = [r.within_cell_alpha for r in ours if r.within_cell_alpha is not None]
    humans = [r.alpha for r in results if is_human(r) and r.alpha is not None]
    findings, cautions = [], []
    if alphas:
        low = sum(alpha < _ADEQUATE for alpha in alphas)
        verdict = f"poorly{among(low, len(alphas), 'scale')}" if low else "well"
        if not low and within and min(within) < _WITHIN:
            verdict = "well only when the design's cells are pooled"
            if max(within) >= _WITHIN:
                verdict = "well, in part only because the design's cells are pooled"
        findings.append(
            f"The items of a subscale agree {verdict}: alpha is {span(alphas)}"
            + (f" (humans {span(humans)})" if humans else "")
            + (f", and {span(within)} within a cell of the design." if within else ".")
            + _weak_items([result for result in ours if not request.is_noise(result)])
        )
    inflated = sum(
        (r.alpha or 0) >= _ADEQUATE
        and r.between_cell_share is not None
        and (r.within_cell_alpha or 0) < _WITHIN
        for r in ours
    )
    if inflated:
        cautions.append(
            f"High alpha comes mostly from differences between the design's cells"
            f"{among(inflated, len(ours), 'scale')}: totals tell cells apart, not those within."
        )
    if absent := len(ours) - len(alphas):
        cautions.append(f"Reliability could not be estimated{among(absent, len(ours), 'scale')}.")
    units = sorted({result.resampled for result in results if result.resampled})
    pooled = " Alpha was also computed on answers centred within cells." if within else ""
    return Section(
        intro="Whether a subscale's items rise and fall together. Differences between cells alone "
        "can make alpha high, so it is also given within them.",
        findings=findings,
        cautions=cautions,
        plots=FIGURES[0].plots(
            results,
            f"Reliability coefficients. The dashed line is the customary {_ADEQUATE:.2f}."
            + (" Bars are 95% intervals for alpha." if units else ""),
            per=36,
        ),
        results=results,
        methods="Reliability is given as alpha (Cronbach, 1951), ordinal alpha (Zumbo et al., "
        "2007) and omega (McDonald, 1999)"
        + (f", with jackknife intervals over {joined(units)}." if units else ".")
        + pooled
        if alphas
        else "",
    )


def _weak_items(results: Sequence[Reliability]) -> str:
    """Alpha can be high around an item that measures nothing, so such items are named."""
    weak = [
        f"{one.item} in {title(result)}, at {one.item_rest:.2f}"
        for result in results
        for one in result.items
        if len(result.items) > 2 and one.item_rest + 2 / np.sqrt(result.n) < _ITEM_REST
    ]
    return (
        f" An item should correlate with the rest of its subscale at {_ITEM_REST:.2f} or more, and "
        f"{'this one does' if len(weak) == 1 else 'these do'} not: {joined(weak, 3)}."
    ) * bool(weak)


def draw(results: Sequence[Reliability]) -> Figure:
    scales = list(dict.fromkeys(result.subscale for result in results))
    results = sorted(results, key=lambda result: scales.index(result.subscale))
    figure = new_figure(1.0 + 0.24 * len(results))
    axes, key, lowest = figure.subplots(), {}, 0.5
    for name, look in _SHOWN.items():
        field = name.replace("-", "_").replace(" ", "_")
        values = np.array([getattr(result, field) for result in results], float)
        values[values > 1 + 1e-9] = np.nan  # A Heywood case; its warning says so.
        if not np.isnan(values).all():
            axes.plot(values, range(len(results)), clip_on=False, **look)
            key[name], lowest = look, min(lowest, np.nanmin(values))
    for row, result in enumerate(results):
        if interval := result.intervals.get("alpha"):
            axes.hlines(row, *interval, color=colour(0))
            lowest = min(lowest, interval[0])
    axes.axvline(_ADEQUATE, color=MUTED, linestyle="--", linewidth=0.8)
    axes.set_xlim(lowest - 0.03, 1.01)
    label_rows(axes, [title(result) for result in results])
    axes.grid(axis="y")
    legend(figure, key)
    return figure


FIGURES = (FigureKind("coefficients", Reliability, "alpha", draw),)
