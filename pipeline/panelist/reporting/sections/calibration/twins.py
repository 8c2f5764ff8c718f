"""Personas against the real people that they stand for."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from panelist.analysis.calibration.pairs import twin_samples
from panelist.analysis.calibration.twin_item import TwinItem
from panelist.analysis.calibration.twins import twins_of
from panelist.errors import quantity
from panelist.reporting.figures.drawing import (
    INK,
    MUTED,
    FigureKind,
    colour,
    dot,
    label_rows,
    legend,
    new_figure,
    text,
)
from panelist.reporting.phrases import joined, named
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported

_MOST_GROUPS = 3
_BASELINES = {
    "majority": ("the majority answer", dot(INK, "|", markersize=9)),
    "demographics": ("demographics alone", dot(colour(1), "s", markerfacecolor="none")),
    "retest": ("the same people again", dot(colour(2), "D", markerfacecolor="none")),
}


def build(request: ReportRequest) -> Section:
    if request.human is None:
        raise Unsupported("Twins need the real people's answers.", "Give `human=`.")
    # The page shows other ids than the people's own, by which they are matched.
    own = pl.col("persona_id").replace(
        {new: old for old, new in request.dataset.private.ids.items()}
    )
    found = twin_samples(request.dataset, request.instrument, request.where, request.by, ())
    found = [replace(one, design=one.design.with_columns(own)) for one in found]
    results = [
        replace(one, warnings=tuple(map(_without_ids, one.warnings)))
        for one in twins_of(
            found, request.human, human_where=request.human_where, seed=request.seed
        )
    ]
    groups: dict[str, list[TwinItem]] = {}
    for result in results:
        groups.setdefault(named(result.group), []).append(result)
    wording = {one.item: one.text for one in results if one.text}
    return Section(
        intro="A twin is a persona that stands for one real person. Accuracy is the share of its "
        "answers that equal that person's. Closeness is one less the mean error as a share of the "
        "scale's range. The correlation r says whether the twins of people who answer high also "
        "answer high. Two predictions need no model: giving everybody the majority answer, and "
        "predicting from demographics alone.",
        findings=[
            f"{name}: {line}" if name else line
            for name, items in list(groups.items())[:_MOST_GROUPS]
            for line in _findings(items)
        ],
        plots=FIGURES[0].plots(
            results,
            "Each item's accuracy and correlation, beside the predictions without a model. The "
            "line is the correlation's 95% interval.",
            per=30,
            apart=lambda one: named(one.group),
        ),
        results=results,
        tables={"Items": pl.DataFrame({"item": [*wording], "wording": [*wording.values()]})}
        if wording
        else {},
        methods="Each persona's answers were compared with those of the person it stood for, "
        "beside the majority answer and a ridge regression on demographics in ten folds. Gaps "
        "between subgroups were tested with Holm's correction.",
    )


def _without_ids(warning: str) -> str:
    return re.sub(r"(have no persona with answers, and are left out):.*", r"\1.", warning)


def _findings(items: Sequence[TwinItem]) -> list[str]:
    def mean(side: str) -> float:
        return float(np.mean([own.accuracy for one in items if (own := one.baselines[side])]))

    ours = np.mean([one.accuracy or 0 for one in items])
    first = (
        f"Over {quantity(len(items), 'item')}, the twins give their person's answer {ours:.0%} of "
        f"the time. The majority answer is right {mean('majority'):.0%} of the time"
    )
    if all(one.baselines["demographics"] for one in items):
        first += f", and demographics alone {mean('demographics'):.0%}"
    found = [f"{first}."]
    if correlations := [one.r for one in items if one.r is not None]:
        found.append(
            f"The median correlation of twins and people is {np.median(correlations):.2f}."
        )
    if columns := dict.fromkeys(gap.column for one in items for gap in one.clear_gaps):
        count = quantity(sum(bool(one.clear_gaps) for one in items), "item")
        found.append(f"On {count}, the twins fit some people better, by {joined(columns)}.")
    return found


def draw(results: Sequence[TwinItem]) -> Figure:
    figure, rows = new_figure(1.3 + 0.24 * len(results)), range(len(results))
    left, right = figure.subplots(1, 2, sharey=True)
    shown = {"twins": dot(colour(0))}
    for axes, key in ((left, "accuracy"), (right, "r")):
        for side, (name, look) in _BASELINES.items():
            values = np.array([getattr(one.baselines[side], key, None) for one in results], float)
            if not np.isnan(values).all():
                axes.plot(values, rows, **look)
                shown[name] = look
        axes.plot(np.array([getattr(one, key) for one in results], float), rows, **shown["twins"])
        axes.grid(axis="x")
    ends = np.array([one.r_interval or (None, None) for one in results], float)
    right.hlines(rows, ends[:, 0], ends[:, 1], color=colour(0), alpha=0.5)
    right.axvline(0, color=MUTED, linewidth=0.8)
    left.set(xlabel="Accuracy", xlim=(0, 1.02), title=text(named(results[0].group), 60))
    right.set_xlabel("Correlation across people")
    label_rows(left, [f"{one.item}: {one.text}" if one.text else one.item for one in results])
    legend(figure, shown)
    return figure


FIGURES = (FigureKind("agreement", TwinItem, "baselines", draw),)
