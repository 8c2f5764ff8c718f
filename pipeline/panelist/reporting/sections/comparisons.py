"""Whether totals differ between conditions and between kinds of persona."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure

from panelist.analysis.descriptive.compare import MAX_LEVELS, asked_levels, compare, compare_samples
from panelist.analysis.descriptive.comparison import Comparison
from panelist.analysis.descriptive.interactions import Interaction, interactions
from panelist.analysis.result import tables_of
from panelist.analysis.samples.columns import column, divide_alike
from panelist.dataset.schema import WAVE
from panelist.errors import quantity
from panelist.reporting.figures.drawing import (
    INK,
    FigureKind,
    colour_bar,
    heatmap,
    label_rows,
    new_figure,
    text,
)
from panelist.reporting.phrases import clipped, joined, named, span, title
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported
from panelist.stats.inference.multiplicity import adjusted

# Past this many attributes, they are crossed with the conditions but not with each other.
_MOST_CROSSED = 8
_TESTED = "tested factor"


def build(request: ReportRequest) -> Section:
    repeated = {*request.factors} - {*request.distinct_factors}
    conditions = [name for name in request.dataset.manifest.conditions if name not in repeated]
    factors, traits = (_comparable(request, own) for own in (conditions, request.traits))
    if request.factor:
        factor = column(request.people, request.factor)
        by = [n for n in (*request.by, *request.factors) if n.casefold() != factor.casefold()]
        by = [n for n in by if n in request.by or not divide_alike(request.people, n, factor)]
        options = {"levels": request.levels, "by": by, "unit": request.unit}
        families = {factor: request.run(compare, factor=factor, **options)}
        pairs = [(factor, other) for other in (*factors, *traits) if other != factor]
        how = "within each cell of the other factors"
        how += f", between the levels {joined(request.levels)}" if request.levels else ""
    else:
        families = {
            name: compare_samples(request.samples, name, unit=request.unit)
            for name in (*factors, *traits)
        }
        families |= _corrected_together({name: families[name] for name in traits})
        crossed = families if len(traits) <= _MOST_CROSSED else factors
        pairs = [pair for pair in combinations(families, 2) if pair[0] in crossed]
        how = "averaged over the other factors" if request.unit != "row" else "pooled over the rest"
        if request.across_waves:
            families[WAVE] = compare_samples(request.across_waves, WAVE, unit=request.unit)
    if not families:
        raise Unsupported(
            "No condition, and no attribute with a few levels, varies within a group.",
            "To compare the levels of a column, name it with `factor=`.",
        )
    results = [
        replace(r, group={_TESTED: r.factor} | r.group) for own in families.values() for r in own
    ]
    levels = {name: [one.level for one in own[0].levels] for name, own in families.items()}
    biased = {result.factor for result in results if _withheld(result)}
    pairs = [pair for pair in pairs if biased.isdisjoint(pair)]
    pairs = [pair for pair in pairs if not (WAVE in pair and request.across_waves)]
    crossings = interactions(request.samples, levels, pairs, request.unit)
    if WAVE in families and request.across_waves:
        changes = [(WAVE, name) for name in factors if biased.isdisjoint((WAVE, name))]
        crossings += interactions(request.across_waves, levels, changes, request.unit)
    rows = [one.group | {k: v for k, v in vars(one).items() if k != "group"} for one in crossings]
    tested = [[r for r in own if r.test or r.lost_levels] for own in families.values()]
    return Section(
        intro=f"Tests of {request.scores}, {how}, each chosen to fit the design. H and ε² describe "
        "single respondents: ε² is the share of the variation in ranks that lies between the "
        "levels.",
        findings=_findings(tested, crossings, request.scores),
        cautions=_cautions(results),
        plots=FIGURES[0].plots(
            results,
            "Each tile is one comparison, with its row-level H, and is darker for a larger effect. "
            "A star marks p < .05 in the test that fits the design, after Holm's correction.",
            per=30 * min(6, len({result.subscale for result in results})),
        ),
        results=results,
        tables=tables_of({"Interactions": rows}),
        methods=_methods(results, how, bool(crossings), request.scores),
    )


def _comparable(request: ReportRequest, columns: Sequence[str]) -> list[str]:
    return [
        name
        for name in columns
        if name not in request.samples[0].group
        and 2 <= asked_levels(request.samples, name).drop_nulls().n_unique() <= MAX_LEVELS
    ]


def _corrected_together(families: dict[str, list[Comparison]]) -> dict[str, list[Comparison]]:
    """Nobody chose the attributes for testing, so the more there are, the stricter each test."""
    p = iter(adjusted([result.p for own in families.values() for result in own]))
    return {name: [replace(r, p_adjusted=next(p)) for r in own] for name, own in families.items()}


def _significant(result: Comparison | Interaction) -> bool:
    return result.p_adjusted is not None and result.p_adjusted < 0.05


def _withheld(result: Comparison) -> bool:
    return result.test is not None and result.p is None


def _reach(results: Sequence[Comparison | Interaction]) -> str:
    return ", for these prompts only" if any(r.scope == "prompts" for r in results) else ""


def _findings(
    families: list[list[Comparison]], crossings: Sequence[Interaction], scores: str
) -> list[str]:
    found, no_effect = [], []
    by_pair: dict[tuple[str, str], list[Interaction]] = {}
    for one in crossings:
        by_pair.setdefault((one.first, one.second), []).append(one)
    clear = {pair: own for pair, own in by_pair.items() if any(map(_significant, own))}
    sizes = {own[0].factor: [r.epsilon_squared or 0 for r in own] for own in families if own}
    for own in sorted(filter(None, families), key=lambda own: -np.median(sizes[own[0].factor])):
        factor = own[0].factor
        if kinds := {result.tested for result in own if result.tested and _significant(result)}:
            found += [_difference(own, tested, scores) for tested in sorted(kinds)]
        elif any(_withheld(result) or result.lost_levels for result in own):
            found.append(
                f"Whether {scores} differ by {factor} is not established: loss differs too."
            )
        elif not any(factor in pair for pair in clear):
            no_effect.append(factor)
    for (first, second), tests in clear.items():
        found.append(
            f"The effect of {first} depends on {second}: their interaction is significant in "
            f"{sum(map(_significant, tests)):,} of {quantity(len(tests), 'test')}{_reach(tests)}. "
            f"Compare {first} within each level of {second}."
        )
    crossed = [name for name in no_effect if any(name in pair for pair in by_pair)]
    if crossed:
        found.append(
            f"{scores.title()} show no clear difference by {joined(crossed)}, alone or in the "
            "interactions tested. That does not rule out a small one."
        )
    if alone := [name for name in no_effect if name not in crossed]:
        found.append(
            f"{scores.title()} show no clear difference by {joined(alone)} on average. That does "
            "not rule out a small one."
        )
    return found


def _difference(own: Sequence[Comparison], tested: str, scores: str) -> str:
    """What the significant tests of means, or those of ranks, have found."""
    alike = [result for result in own if result.tested == tested]
    clear = list(filter(_significant, alike))
    tests = quantity(len(own), "test")
    if len({result.tested for result in own if result.tested}) > 1:
        tests = f"{quantity(len(alike), 'test')} of {tested}, among {len(own):,} in all"
    gaps, ranks = [result.largest for result in clear], tested == "ranks"
    highest = [gap.higher for gap in gaps]
    top = max(highest, key=highest.count)
    always = "each time" if highest.count(top) == len(clear) else f"in {highest.count(top)}"
    count, always = f" in {len(clear):,} of {tests}", f" {always}"
    if len(clear) == 1:
        group = {name: level for name, level in clear[0].group.items() if name != _TESTED}
        count = f"{count}," * (len(own) > 1) + f" on {title(replace(clear[0], group=group))}"
        always = ""
    two = [clipped(one.level, 40) for one in own[0].levels]
    which = f" ({' against '.join(two)})" if len(two) == 2 else ""
    size = span((abs(gap.tested_difference) for gap in gaps), ".1f") + " percentile" * ranks
    found = (
        f"{scores.title()} differ{' in rank' * ranks} by {own[0].factor}{which}{count}"
        f" (by {size} points{' from lowest to highest' * (not which)})"
        f"{_reach(clear)}; “{clipped(top, 60)}” {'ranks' if ranks else 'is'} "
        f"{'higher' if which else 'highest'}{always}."
    )
    if not ranks:
        return found
    if not (agreeing := [abs(gap.difference or 0) for gap in gaps if gap.means_agree]):
        return f"{found} That the means differ in the same way is not established."
    some = f" in {len(agreeing):,} of these" if len(agreeing) < len(gaps) else ""
    return f"{found} The means differ in the same way{some}, by {span(agreeing, '.1f')} points."


def _cautions(results: Sequence[Comparison]) -> list[str]:
    uneven = dict.fromkeys(r.factor for r in results if r.loss_p is not None and r.loss_p < 0.05)
    line = (
        f"More answers are lost in some levels of {joined(uneven)} than in others. The comparisons "
        "give bounds on what that can have done to each difference."
    )
    lost = dict.fromkeys(f"{r.factor} = {level}" for r in results for level in r.lost_levels)
    none = f"Nobody has a total, in one comparison or more, where {joined(lost)}."
    return [line] * bool(uneven) + [none] * bool(lost)


def _methods(results: Sequence[Comparison], how: str, crossed: bool, scores: str) -> str:
    if not (tests := sorted({result.test for result in results if result.test})):
        return ""
    scopes = {(result.scope, result.unit) for result in results if result.test}
    parts = {
        "Each persona counted once.": ("personas", "persona") in scopes,
        "Where replies were counted, the conclusions hold for these prompts only.": (
            ("prompts", "row") in scopes
        ),
        "Two-way interactions were tested in linear models.": crossed,
        "Differences were bounded for lost answers.": any(r.loss_p is not None for r in results),
    }
    return (
        f"{scores.title()} were compared by "
        f"{joined(dict.fromkeys(r.factor for r in results), 20)}, {how}. "
        f"The tests were: {joined(tests, 20)}. "
        + "".join(f"{sentence} " for sentence, applies in parts.items() if applies)
        + "H is the row-level rank statistic (Kruskal & Wallis, 1952). p was adjusted over the "
        "tests of each factor, of all attributes, and of all interactions (Holm, 1979)."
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
