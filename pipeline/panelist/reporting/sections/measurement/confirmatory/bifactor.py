"""Whether the total measures one thing, and whether the subscales add to it."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from panelist.analysis.structure.confirmatory.single import Cfa
from panelist.reporting.figures.drawing import FigureKind, colour, dot, item_panels, legend
from panelist.reporting.phrases import among, named, span
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section
from panelist.reporting.sections.measurement.confirmatory.common import where_possible


def build(request: ReportRequest) -> Section:
    results: list[Cfa] = where_possible(request, bifactor=True)
    sound, findings = [r for r in results if r.omegas and not request.is_noise(r)], []
    if sound:
        general = span((r.omegas[0].omega_hierarchical for r in sound), ".0%")
        own = span((row.omega_hierarchical for r in sound for row in r.omegas[1:]), ".0%")
        findings.append(
            f"One general factor explains {general} of the variance of the total score"
            f"{among(len(sound), len(results), 'group')} (omega hierarchical). Beyond it, a "
            f"subscale's own factor explains {own} of that subscale's score."
        )
    if lost := len(results) - len(sound):
        findings.append(
            f"A bifactor structure remains unproven{among(lost, len(results), 'group')}: the model "
            "has no proper solution, a factor is too weak to show, reversed items are not marked, "
            "or personas are too few."
        )
    return Section(
        intro="A bifactor model gives every item a general factor, and each subscale's items one "
        "more of their own. Omega is the share of a score's variance that both explain, and omega "
        "hierarchical the share that one explains alone. ECV is a factor's share of what its items "
        "have in common. Bifactor models fit almost any answers well, so fit is weak evidence.",
        findings=findings,
        plots=FIGURES[0].plots(
            sound, "Omega hierarchical with its 95% interval, and omega.", per=4
        ),
        results=results,
        shown=("Bifactor indices",),
        methods=f"An orthogonal bifactor model was fitted by {request.estimator}, and summarised "
        "by omega hierarchical, explained common variance and the share of uncontaminated "
        "correlations (Rodriguez et al., 2016).",
    )


def draw(results: Sequence[Cfa]) -> Figure:
    factors = list(dict.fromkeys(row.factor for result in results for row in result.omegas))
    figure, every = item_panels([named(r.group) for r in results], factors, sharex=True)
    for axes, result in zip(every, results, strict=True):
        for row in result.omegas:
            at = factors.index(row.factor)
            axes.hlines(at, row.low, row.high, colors=colour(0), linewidth=1.2)
            axes.plot(row.omega_hierarchical, at, **dot(colour(0)))
            axes.plot(row.omega, at, **dot(colour(1), "s"))
        axes.set_xlim(0, 1)
        axes.grid(axis="x")
    figure.supxlabel("Share of the score's variance")
    legend(figure, {"This factor alone": dot(colour(0)), "All factors": dot(colour(1), "s")})
    return figure


FIGURES = (FigureKind("bifactor", Cfa, "omegas", draw),)
