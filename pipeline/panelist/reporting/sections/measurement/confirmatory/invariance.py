"""Whether the items mean the same in every group."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from panelist.analysis.structure.confirmatory.cfa import cfa
from panelist.analysis.structure.confirmatory.groups import CfaInvariance
from panelist.errors import listed
from panelist.reporting.figures.drawing import FigureKind, colour, legend, new_figure
from panelist.reporting.phrases import among, joined, named
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported


def compared_by(request: ReportRequest) -> list[str]:
    across = list(request.by) or [n for n in ("model", "variant") if n in request.samples[0].group]
    if not across or len(request.samples) == len(request.instruments):
        raise Unsupported("There is only one group.", "Name the groups to compare with `by=`.")
    return across


def build(request: ReportRequest) -> Section:
    across = compared_by(request)
    found = request.run(
        cfa, by=(), invariance=across, syntax=request.syntax, estimator=request.estimator
    )
    results = [result for result in found if isinstance(result, CfaInvariance)]
    tested = len(FIGURES[0].usable(results))
    held = [r.supported for r in results if r.supported and not request.is_noise(r)]
    meaning = {
        "configural": "the same items form each factor, but totals cannot be compared",
        "metric": "the items weigh alike, but means cannot be compared",
        "scalar": "means can be compared",
    }
    findings = [
        f"Across {joined(across)}, {level} invariance holds"
        f"{among(held.count(level), tested, 'comparison')}"
        + (f": {meaning[level]}." if level in meaning else ".")
        for level in dict.fromkeys(held)
    ]
    if few := sum(not result.unit for result in FIGURES[0].usable(results)):
        findings.append(
            f"Across {joined(across)}, invariance is not established"
            f"{among(few, tested, 'comparison')}: the groups have too few personas for a test."
        )
    if partial := [r.untested for r in FIGURES[0].usable(results) if r.unit and r.untested]:
        items = list(dict.fromkeys(item for own in partial for item in own))
        findings.append(
            f"Across {joined(across)}, invariance is not established"
            f"{among(len(partial), tested, 'comparison')}: {listed(items)} could not be compared, "
            "for lack of varied answers in some group."
        )
    if none := tested - len(held) - few - len(partial):
        findings.append(
            f"Across {joined(across)}, no invariance is shown"
            f"{among(none, tested, 'comparison')}: the scale may not mean the same in each."
        )
    return Section(
        intro="The groups are fitted together under ever stricter equalities. Means can be "
        "compared where the scalar model holds.",
        findings=findings,
        plots=FIGURES[0].plots(results, "Fit as the groups are held more alike.", per=6),
        results=results,
        shown=("Invariance",),
        methods=f"Configural, metric and scalar invariance across {joined(across)} were tested by "
        f"{request.estimator}, with differences in fit (Chen, 2007) and chi-square. Each group's "
        "own model had to fit.",
    )


def draw(results: Sequence[CfaInvariance]) -> Figure:
    figure = new_figure(2.8)
    for axes, index in zip(figure.subplots(1, 3), ("cfi", "rmsea", "srmr"), strict=True):
        for k, result in enumerate(results):
            values = [getattr(step, index) for step in result.steps]
            axes.plot([step.level for step in result.steps], values, "o-", color=colour(k))
        axes.set_title(f"{index.upper()} ({'higher' if index == 'cfi' else 'lower'} is better)")
        axes.margins(0.15)
        axes.grid(axis="y")
    legend(figure, {named(r.group): {"color": colour(k)} for k, r in enumerate(results) if r.group})
    return figure


FIGURES = (FigureKind("fit", CfaInvariance, "fits", draw),)
