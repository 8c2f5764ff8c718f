"""The arms of a between-subjects experiment: their sizes, their personas and their loss."""

from matplotlib.figure import Figure

from panelist.analysis.descriptive.balance import Balance, balance
from panelist.reporting.figures.drawing import colour, dot, label_rows, legend, new_figure, text
from panelist.reporting.phrases import joined, span
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Plot, Section, Unsupported

_MOST_PLOTS = 4
_MOST_ROWS = 40
# A gap in loss of this much of the answers can outweigh a small effect.
_LOSS_GAP = 0.05


def build(request: ReportRequest) -> Section:
    results = [one for one in balance(request.dataset) if one.arms]
    if not results:
        drawn = any(one.recorded for one in request.instruments)
        raise Unsupported(
            "The survey's own flow drew the conditions. Their sizes are under Lost answers."
            if drawn
            else "No factor was assigned between personas."
        )
    cautions = []
    for one in results:
        lost = {arm.level: arm.share_lost for arm in one.arms if arm.share_lost is not None}
        if lost and max(lost.values()) - min(lost.values()) >= _LOSS_GAP:
            shares = joined(f"{share:.0%} under {level}" for level, share in lost.items())
            cautions.append(
                f"The arms of {one.factor} lost different shares of their answers: {shares}. "
                "Those who remain may no longer be alike."
            )
    plots = [
        Plot(f"balance-{number}", _figure(one), _caption(one))
        for number, one in enumerate(results[:_MOST_PLOTS], 1)
        if one.attributes
    ]
    sizes = joined(
        f"{one.factor} ({span((arm.personas for arm in one.arms), ',')} personas a level)"
        for one in results
    )
    return Section(
        intro="An arm is the group of personas that got one level of a factor. Chance decided who "
        "is in which, so the arms should have like personas and lose like shares of their answers.",
        cautions=cautions,
        plots=plots,
        results=results,
        shown=("Personas and loss by arm",),
        notes=["Arms are counted over the whole dataset."] if request.where else [],
        methods=f"Personas were assigned in permuted blocks to one level of {sizes}.",
    )


def _caption(result: Balance) -> str:
    return (
        f"How the personas in each arm of {result.factor} differ from those in the other arms. "
        "Chance alone keeps 19 of 20 dots within the grey band."
    )


def _figure(result: Balance) -> Figure:
    names = list(dict.fromkeys(row.attribute for row in result.attributes))[:_MOST_ROWS]
    levels = list(dict.fromkeys(row.level for row in result.attributes))
    figure = new_figure(1.3 + 0.25 * len(names), 6.5)
    axes = figure.subplots()
    for index, level in enumerate(levels):
        own = [row for row in result.attributes if row.level == level and row.attribute in names]
        places = [names.index(row.attribute) for row in own]
        axes.plot([row.difference for row in own], places, **dot(colour(index)))
    reach = [max(r.chance for r in result.attributes if r.attribute == name) for name in names]
    axes.barh(range(len(names)), [2 * r for r in reach], 1, [-r for r in reach], color="#e9ecef")
    axes.use_sticky_edges = False
    axes.axvline(0, color="#868e96", linewidth=0.8)
    label_rows(axes, names)
    axes.set_xlabel("Difference from the other arms, in standard deviations")
    legend(figure, {text(level): dot(colour(index)) for index, level in enumerate(levels[:12])})
    return figure
