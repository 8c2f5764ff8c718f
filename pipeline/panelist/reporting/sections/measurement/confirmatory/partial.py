"""Which items work differently in some group, and how the groups' means compare without them."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from panelist.analysis.result import with_interval
from panelist.analysis.structure.confirmatory.cfa import cfa
from panelist.analysis.structure.confirmatory.groups import CfaInvariance
from panelist.reporting.figures.drawing import MUTED, FigureKind, colour, dot, item_panels, legend
from panelist.reporting.phrases import joined, named
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported
from panelist.reporting.sections.measurement.confirmatory.common import (
    item_table,
    quoted,
    within,
    wordings,
)
from panelist.reporting.sections.measurement.confirmatory.invariance import compared_by


def build(request: ReportRequest) -> Section:
    if request.humans:
        if not all(humans.sample for humans in request.humans.values()):
            raise Unsupported("The human source has totals only, and this needs the items.")
        names = "human", "human_where", "human_columns", "human_levels"
        groups = {name: getattr(request, name) for name in names}
    else:
        groups = {"by": (), "invariance": compared_by(request)}
    found = request.run(
        cfa, partial=True, syntax=request.syntax, estimator=request.estimator, **groups
    )
    results = [result for result in found if isinstance(result, CfaInvariance)]
    findings = [
        line
        for result in results[:6]
        for line in _findings(result, wordings(request, result), within(result, results))
    ]
    items = item_table(request, ((r, row.item) for r in results for row in r.freed or ()))
    caption = "How much higher each freed item is answered, at the same level of the factor."
    return Section(
        intro="An item differs where two respondents at the same level of a factor answer it "
        "differently because of their group: by a constant (its intercept), or more at one end "
        "(its loading). dMACS is the size of that difference in the item's standard deviations; "
        "0.2 is small and 0.7 large. The groups' factor means are compared on the other items.",
        findings=findings,
        plots=FIGURES[0].plots(results, caption, per=4),
        results=results,
        tables={"The freed items": items} if items.height else {},
        shown=("The freed items", "Size of", "Factor means in the partial"),
        methods="Equalities of the scalar model were released one at a time by score tests, at 5% "
        "over all of them (Bonferroni), to reach partial invariance (Byrne et al., 1989). Items' "
        "differences were sized by dMACS (Nye & Drasgow, 2011).",
    )


def _findings(result: CfaInvariance, texts: dict[str, str], place: str) -> list[str]:
    sides = f"{joined(result.compared)}{place}"
    if result.freed is None or (result.unexplained and not result.freed):
        return [f"Which items differ between {sides} is not established."]
    sizes = {row.item: row.dmacs for row in sorted(result.differing, key=lambda row: row.dmacs)}
    doubtful = zip(result.indicators, result.item_factors, strict=True)
    unsure = {item for item, factor in doubtful if factor in result.unanchored}
    items = [item for item in dict.fromkeys(r.item for r in result.freed) if item not in unsure]
    items.sort(key=lambda item: -sizes.get(item, 0))
    lines = [] if result.freed else [f"No item is shown to differ between {sides}."]
    if items:
        each = (
            quoted(item, texts) + (f" by {sizes[item]:.2f} SD" if item in sizes else "")
            for item in items
        )
        lines.append(f"Between {sides}, these items differ: {joined(each, 4)}.")
    if result.unanchored:
        lines.append(
            f"So many items of {joined(result.unanchored)} differ between {sides} that their "
            "means cannot be compared."
        )
    for label in result.compared[1:4]:
        rows = [row for row in result.latent_means if row.compared == label]
        if means := [f"{r.factor} {with_interval(r.difference, (r.low, r.high))}" for r in rows]:
            lines.append(
                f"The factor means of {label}{place}, in standard deviations above those of "
                f"{result.compared[0]} and with 95% intervals, are: {joined(means)}."
            )
    return lines


def draw(results: Sequence[CfaInvariance]) -> Figure:
    items = list(dict.fromkeys(row.item for result in results for row in result.differing))
    labels = list(dict.fromkeys(row.compared for result in results for row in result.differing))
    figure, every = item_panels([named(r.group) for r in results], items, sharex=True)
    for axes, result in zip(every, results, strict=True):
        for row in result.differing:
            axes.plot(row.signed, items.index(row.item), **dot(colour(labels.index(row.compared))))
        axes.axvline(0, color=MUTED, linewidth=0.6)
        axes.grid(axis="x")
    figure.supxlabel(f"Item SDs above {results[0].compared[0]}")
    legend(figure, {label: dot(colour(k)) for k, label in enumerate(labels[:12])})
    return figure


FIGURES = (FigureKind("differences", CfaInvariance, "differing", draw),)
