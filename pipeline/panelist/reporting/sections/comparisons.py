"""Whether totals differ between conditions and between kinds of persona."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from panelist.analysis.descriptive.compare import MAX_LEVELS, Comparison, compare
from panelist.analysis.samples.columns import column
from panelist.analysis.samples.units import persona_clusters
from panelist.reporting.figures.drawing import (
    INK,
    FigureKind,
    colour_bar,
    heatmap,
    label_rows,
    new_figure,
    text,
)
from panelist.reporting.phrases import clipped, joined, named, quantity, span
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported

_MOST_TRAITS = 4
_TESTED = "tested factor"


def build(request: ReportRequest) -> Section:
    repeated = persona_clusters(request.people.unique("respondent_id")) is not None
    unit = request.unit or ("persona" if repeated else "row")
    if request.factor:
        factor = column(request.people, request.factor)
        by = [n for n in (*request.by, *request.factors) if n.casefold() != factor.casefold()]
        families = [request.run(compare, factor=factor, levels=request.levels, by=by, unit=unit)]
        scope = "within each cell of the other factors"
        scope += f", between the levels {joined(request.levels)}" if request.levels else ""
    else:
        traits = request.traits if len(request.traits) <= _MOST_TRAITS else []
        families = [
            request.run(compare, factor=name, unit=unit)
            for name in (*request.factors, *traits)
            if name not in request.samples[0].group
            and request.people[name].drop_nulls().n_unique() in range(2, MAX_LEVELS + 1)
        ]
        scope = "with the other factors pooled"
    if not families:
        raise Unsupported(
            "No condition, and no short list of attributes, varies within a group.",
            "To compare the levels of a column, name it with `factor=`.",
        )
    results = [replace(r, group={_TESTED: r.factor} | r.group) for own in families for r in own]
    tested = [[result for result in own if result.H is not None] for own in families]
    ranked = sorted(filter(None, tested), key=lambda own: -np.median(_effects(own)))
    level = f"{unit}-level " if request.count("persona_id") < request.count("respondent_id") else ""
    return Section(
        intro=f"Kruskal-Wallis tests of totals, {scope}. The effect size ε² is the share of the "
        "variation in ranks that lies between the levels.",
        findings=_findings(ranked, level),
        plots=FIGURES[0].plots(
            results,
            f"Each tile is one {level}test, with its H, and is darker for a larger effect. A star "
            "marks p < .05 after Holm's correction over all tests of that factor.",
            per=30 * min(6, len({result.subscale for result in results})),
        ),
        results=results,
        methods=f"Totals were compared by {joined(own[0].factor for own in families)}, {scope}, "
        f"in {level}Kruskal-Wallis tests (Kruskal & Wallis, 1952) with pairwise follow-ups (Dunn, "
        "1964); p was adjusted over all tests of a factor (Holm, 1979).",
    )


def _effects(results: Sequence[Comparison]) -> list[float]:
    return [result.epsilon_squared or 0 for result in results]


def _significant(result: Comparison) -> bool:
    return result.p_adjusted is not None and result.p_adjusted < 0.05


def _findings(families: list[list[Comparison]], level: str) -> list[str]:
    found, no_effect = [], []
    for own in families:
        if not (clear := list(filter(_significant, own))):
            no_effect.append(own[0].factor)
            continue
        highest = [max(r.levels, key=lambda one: one.mean_rank or 0).level for r in clear]
        top = max(highest, key=highest.count)
        always = "each time" if highest.count(top) == len(clear) else f"in {highest.count(top)}"
        two = [clipped(one.level, 40) for one in own[0].levels]
        which = f" ({' against '.join(two)})" if len(two) == 2 else ""
        found.append(
            f"Totals differ by {own[0].factor}{which} in {len(clear):,} of "
            f"{quantity(len(own), level + 'test')} (effect size {span(_effects(clear))} out of 1); "
            f"“{clipped(top, 60)}” is {'higher' if which else 'highest'} {always}."
        )
    return found + (
        [f"Totals show no clear difference by {joined(no_effect)}."] if no_effect else []
    )


def draw(results: Sequence[Comparison]) -> Figure:
    def row(result: Comparison) -> str:
        rest = named({name: level for name, level in result.group.items() if name != _TESTED})
        return f"{result.factor} ({rest})" if rest and len(factors) > 1 else rest or result.factor

    factors = list(dict.fromkeys(result.factor for result in results))
    rows = list(dict.fromkeys(map(row, results)))
    scales = list(dict.fromkeys(result.subscale for result in results))
    effects = np.full((len(rows), len(scales)), np.nan)
    figure = new_figure(max(1.9, 0.8 + 0.24 * len(rows)), min(9, 4.5 + 1.3 * len(scales)))
    axes = figure.subplots()
    for result in results:
        y, x = rows.index(row(result)), scales.index(result.subscale)
        effects[y, x] = effect = result.epsilon_squared or 0
        star = "*" if _significant(result) else ""
        if label := f"{result.H:.3f} {star:1}" if len(scales) <= 8 else star:
            axes.text(x, y, label, ha="center", va="center", c="white" if effect > 0.55 else INK)
    colour_bar(figure, heatmap(axes, effects, "Blues", 0, 1), "Effect size ε²")
    label_rows(axes, rows)
    turn = 90 if len(scales) > 6 else 0
    axes.set_xticks(range(len(scales)), [text(s, 14, 2) for s in scales], c=INK, rotation=turn)
    if len(factors) == 1:
        levels = joined((one.level for one in results[0].levels), 5)
        axes.set_title(text(f"H by {factors[0]}: {levels}", 70))
    return figure


FIGURES = (FigureKind("tests", Comparison, "H", draw),)
