"""Answers as sequences of decisions, and whether the decisions measure one trait."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from panelist.analysis.irt.irtree import IrtreeResult, irtree
from panelist.reporting.figures.drawing import FAINT, FigureKind, colour, new_figure, text
from panelist.reporting.phrases import among, title
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section
from panelist.stats.inference.multiplicity import adjusted


def build(request: ReportRequest) -> Section:
    results = request.run(irtree, tree=request.tree, seed=request.seed)
    tested = [r for r in results if any(not np.isnan(stage.slope_p) for stage in r.invariance)]
    stages = [(i, s) for i, r in enumerate(tested) for s in r.invariance if not np.isnan(s.slope_p)]
    clear = [p is not None and p < 0.05 for p in adjusted([s.slope_p for _, s in stages])]
    lower = len({i for i, stage in compress(stages, clear) if stage.loading_difference < 0})
    findings = [
        f"Later steps of an answer tell respondents apart less well than the first"
        f"{among(lower, len(tested), 'scale')}, as item-specific factors would make them."
        if lower
        else "No later step of an answer tells respondents apart clearly less well than the first."
    ]
    failed = sum(result.best is None for result in results)
    return Section(
        intro="Each answer is taken as a series of decisions. Slopes that fall at later stages "
        "suggest that something particular to each item carries over between them.",
        findings=findings if tested else (),
        cautions=[f"The tree models did not converge{among(failed, len(results), 'scale')}."]
        * bool(failed),
        plots=FIGURES[0].plots(
            results,
            "Left: each item's slope at each stage, and their median. Middle: a later stage's mean "
            "slope less the first's, if item-specific factors of a given size are assumed. Right: "
            "the median score that the nominal model gives each answer.",
            per=4,
        ),
        results=results,
        shown=("Tree models",),
        methods=f"Answers were modelled by a {results[0].tree} response tree (De Boeck & Partchev, "
        "2012), with a sensitivity analysis for item-specific factors (Lyu et al., 2023).",
    )


def draw(results: Sequence[IrtreeResult]) -> Figure:
    figure = new_figure(0.2 + 2.5 * len(results))
    grid = figure.subplots(len(results), 3, squeeze=False)
    for (stages, sensitivity, scoring), result in zip(grid, results, strict=True):
        slopes = np.array([list(own.values()) for own in result.stage_a.values()], float)
        stages.plot(slopes, color=FAINT, linewidth=0.8)
        stages.plot([_median(row) for row in slopes], "o-", color=colour(0))
        stages.set_xticks(range(len(slopes)), [text(node, 10, 2) for node in result.stage_a])
        stages.set(title=text(title(result), 34), xlabel="Stage", ylabel="Slope")
        lines: dict[str, list[tuple[float, float]]] = {}
        for row in result.sensitivity:
            difference = row["slope_difference"] if row["converged"] else None
            lines.setdefault(row["stage"], []).append((row["sd"], _median([difference])))
        _lines(sensitivity, lines)
        sensitivity.axhline(0, color=FAINT, zorder=0)
        sensitivity.set(xlabel="SD of item-specific factors", ylabel="Difference in slope")
        labels = list(result.mapping)
        medians = {
            scenario: [
                (k, _median([own.get(c) for own in items.values()])) for k, c in enumerate(labels)
            ]
            for scenario, items in result.scoring.items()
        }
        _lines(scoring, medians)
        scoring.set_xticks(range(len(labels)), [text(label, 8) for label in labels])
        scoring.set(xlabel="Answer", ylabel="Score")
    return figure


def _median(values: Sequence[float | None] | np.ndarray) -> float:
    known = np.array(values, float)
    return float(np.nanmedian(known)) if np.isfinite(known).any() else np.nan


def _lines(axes: Axes, lines: Mapping[str, Sequence[tuple[float, float]]]) -> None:
    drawn = [
        axes.plot(*np.transpose(points), "o-", color=colour(k), markersize=3)[0]
        for k, points in enumerate(lines.values())
    ]
    if drawn:
        axes.legend(drawn, [text(name, 20) for name in lines], fontsize=7)


FIGURES = (FigureKind("stages", IrtreeResult, "stage_a", draw),)
