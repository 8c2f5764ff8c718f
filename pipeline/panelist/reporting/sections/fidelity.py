"""How closely the answers match humans', beside what humans and noise reach."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FormatStrFormatter, MaxNLocator, NullLocator

from panelist.analysis.humans.equivalence import LOSS, MARGIN
from panelist.analysis.humans.fidelity import fidelity
from panelist.analysis.humans.fidelity_result import OF_TOTALS, Fidelity
from panelist.analysis.humans.measures import Measure
from panelist.errors import InputError
from panelist.reporting.figures.drawing import (
    MUTED,
    FigureKind,
    colour,
    dot,
    label_rows,
    legend,
    panels,
    stacked_bars,
)
from panelist.reporting.phrases import among, named, span, title
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported

_OF_SUBSCALES = {
    "standardized_difference": "Difference in mean (SDs)",
    "variance_ratio": "Variance ratio (log scale)",
    "wasserstein": "Distance (points)",
    "correlation_agreement": "Item correlations agree",
}
_OF_ALL_ITEMS = {
    "correlation_agreement": "Item correlations agree",
    "ega_agreement": "Dimensions agree",
    "acquiescence": "Acquiescence, less humans'",
    "extreme_responding": "Extreme answers, less humans'",
    "straight_lining": "Straight lines, less humans'",
    "duplicates": "Duplicates, less humans'",
}
_KEY: dict[str, dict[str, Any]] = {
    "this study against humans": dot(colour(0)),
    "humans against humans": {
        "color": "#8fd3bd",
        "linewidth": 6,
        "solid_capstyle": "butt",
        "marker": "|",
    },
    "shuffled answers": dot(MUTED, "x"),
    "margin": dot(MUTED, "|", markersize=9),
}


def build(request: ReportRequest) -> Section:
    if request.human is None:
        raise Unsupported("It needs human answers to the same items.", "Name them with `human=`.")
    request.require_quick("fidelity")
    matching = ("human", "human_where", "human_columns", "human_levels")
    options = (*matching, "estimator", "algorithm", "seed")
    try:
        results = request.run(
            fidelity, **{name: getattr(request, name) for name in options}, **request.weighting
        )
    except InputError as error:
        if request.human_columns or request.human_levels:
            raise
        raise Unsupported(str(error)) from None
    firsts = [result for result in results if result.subscale == result.subscales[0]]
    firsts = firsts if any(len(sample.items) > 1 for sample in request.samples) else []
    matched = any(result.human_group for result in results)
    return Section(
        intro="No sample matches another exactly. The ceiling is how well one half of the humans "
        "matches the other, and the floor is what answers shuffled item by item reach.",
        findings=_findings(results, request.scores),
        cautions=_cautions(results),
        plots=[
            *FIGURES[0].plots(
                results,
                f"Each {'subscale' if request.has_scales else 'rating'} against humans. The green "
                "band is the middle 95% of splits of the humans. "
                "Lines are 95% intervals, and grey ticks the margin of equivalence. A "
                "perfect match has a difference of 0, a variance ratio of 1 and a Wasserstein "
                "distance of 0.",
                per=24,
            ),
            *FIGURES[1].plots(
                firsts,
                "All the items together, against humans: whether they go together in the same way, "
                "and the habits of acquiescence, extreme answers, straight lines and duplicates.",
                per=12,
            ),
            *FIGURES[2].plots(
                results,
                f"Where the variance of the {request.scores} comes from. Resampling is the same "
                "prompt getting another reply.",
                per=24,
            ),
        ],
        results=results,
        notes=["Here each group is set beside its own subgroup of the humans."] * matched,
        methods="Fidelity to the human sample was measured by differences in mean, variance "
        "ratios, Wasserstein distances, agreement of correlations and of dimensions, and response "
        "styles, each beside the same measure between random halves of the humans. "
        + "Measurement invariance was tested between each group and the humans. "
        * any(result.invariance for result in results)
        + "Intervals for the measures of totals come from 2,000 resamples of both sides, "
        "studentised for all but the Wasserstein distance (Efron & Tibshirani, 1993). "
        "Equivalence was tested by two one-sided tests at the 5% level, with a margin of "
        f"{MARGIN:g} human standard deviations, and had to hold whatever the missing synthetic "
        "totals were.",
    )


def _findings(results: Sequence[Fidelity], scores: str) -> list[str]:
    tested = [result for result in results if result.measures["wasserstein"].outcome]
    if not tested:
        return []
    verdicts = [{r.measures[name].like_humans for name in OF_TOTALS} for r in tested]
    alike, unlike = verdicts.count({True}), sum(False in own for own in verdicts)
    within, ours = f"a margin of {MARGIN:g} SD", scores.title()
    counts = {
        f"{ours} are like the humans' in mean, variance and distribution, within {within}": alike,
        f"{ours} differ from the humans' in mean, variance or distribution, beyond {within}": (
            unlike
        ),
        f"Whether {scores} are like the humans' is not established": len(tested) - alike - unlike,
    }
    text = " ".join(
        f"{claim}{among(count, len(tested), 'comparison')}."
        for claim, count in counts.items()
        if count
    )
    undecided = [r for r, own in zip(tested, verdicts, strict=True) if False not in own]
    if any(result.open_for_loss() for result in undecided):
        text += f" {LOSS}"
    agreement = [r.instrument_measures["correlation_agreement"] for r in results]
    pairs = [(m.value, m.ceiling) for m in agreement if m.value is not None and m.ceiling]
    if pairs:
        reached, theirs = zip(*pairs, strict=True)
        text += (
            f" The pattern of item correlations agrees with theirs at {span(reached)}, where two "
            f"halves of the humans reach {span(theirs)}."
        )
    return [text]


def _cautions(results: Sequence[Fidelity]) -> list[str]:
    tested = [result for result in results if result.invariance]
    short = sum(result.invariance != "scalar" for result in tested)
    text = (
        "Evidence that the items measure the same as in humans is lacking"
        f"{among(short, len(tested), 'comparison')}, so a gap in means need not be one in the "
        "trait."
    )
    return [text] if short else []


def _measures(axes: Axes, label: str, measures: Sequence[Measure]) -> None:
    study, humans, floor, margin = _KEY.values()
    rows = np.arange(len(measures))
    for row, measure in enumerate(measures):
        if measure.ceiling_range:
            axes.plot(measure.ceiling_range, [row, row], **humans)
        if measure.margin:
            axes.plot(measure.margin, [row, row], **margin)
        if measure.interval:
            axes.plot(measure.interval, [row, row], color=study["color"])
    axes.plot(np.array([measure.floor for measure in measures], float), rows, **floor)
    axes.plot(np.array([measure.value for measure in measures], float), rows, **study)
    if all(measure.value is None for measure in measures):
        axes.text(0.5, 0.5, "not available", c=MUTED, ha="center", transform=axes.transAxes)
        axes.tick_params(bottom=False, labelbottom=False)
    axes.set_title(label, size=8.5)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.margins(x=0.1)
    axes.grid(axis="y")


def _log_axis(axes: Axes, ratios: Sequence[Measure]) -> None:
    """Half the humans' variance lies as far from 1 as twice it. A ratio of 0 is written in."""
    spans = (part for m in ratios for part in (m.interval, m.margin, m.ceiling_range) if part)
    values = [*(x for m in ratios for x in (m.value, m.floor)), *(x for own in spans for x in own)]
    shown = np.array([0.5, 2, *(x for x in values if x and 0 < x < np.inf)])
    low, high = max(shown.min(), 1e-4) / 1.3, shown.max() * 1.3
    axes.set_xlim(low, high)
    axes.set_xscale("log")
    base = next((base for base in (2, 4) if high / low < base**5), 10)
    axes.xaxis.set_major_locator(FixedLocator([float(base) ** k for k in range(-5, 6)]))
    axes.xaxis.set_major_formatter(FormatStrFormatter("%.2g" if high < 100 else "%g"))
    axes.xaxis.set_minor_locator(NullLocator())
    for row, measure in enumerate(ratios):
        if measure.value is not None and measure.value < low:
            axes.text(low, row, f"◂ {measure.value:.1g}", color=colour(0), va="center")


def draw_subscales(results: Sequence[Fidelity]) -> Figure:
    figure, every = panels(4, 4, 0.6 + 0.22 * len(results), sharey=True)
    for axes, (name, label) in zip(every, _OF_SUBSCALES.items(), strict=True):
        _measures(axes, label, [result.measures[name] for result in results])
    _log_axis(every[1], [result.measures["variance_ratio"] for result in results])
    label_rows(every[0], [title(result) for result in results])
    legend(figure, _KEY)
    return figure


def draw_items(results: Sequence[Fidelity]) -> Figure:
    groups = {named(result.group) or "this study": result for result in results}
    figure, every = panels(6, 3, 0.7 + 0.22 * len(groups), sharey=True)
    for axes, (name, label) in zip(every, _OF_ALL_ITEMS.items(), strict=True):
        _measures(axes, label, [result.instrument_measures[name] for result in groups.values()])
    label_rows(every[0], list(groups))
    legend(figure, _KEY)
    return figure


def draw_variance(results: Sequence[Fidelity]) -> Figure:
    shares = [result.variance_shares or {} for result in results]
    sources = dict.fromkeys(name for own in shares for name in own)
    parts = {name: np.array([own.get(name) or 0 for own in shares]) for name in sources}
    return stacked_bars([title(result) for result in results], parts, "Share of the variance")


FIGURES = (
    FigureKind("subscales", Fidelity, "measures", draw_subscales),
    FigureKind("items", Fidelity, "instrument_measures", draw_items),
    FigureKind("variance", Fidelity, "variance_shares", draw_variance),
)
