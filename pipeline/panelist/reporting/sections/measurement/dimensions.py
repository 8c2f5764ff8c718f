"""How many factors the eigenvalues support."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullFormatter

from panelist.analysis.structure.dimensions import Dimensions, dimensions
from panelist.reporting.figures.drawing import FigureKind, colour, legend, panels, text
from panelist.reporting.phrases import among, span, title
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section

_MOST_RANKS = 12
_LINES: dict[str, tuple[str, dict[str, Any]]] = {
    "observed": ("eigenvalues", {"color": colour(0), "marker": "o", "markersize": 4}),
    "empirical Kaiser criterion": ("ekc_reference", {"color": colour(1), "linestyle": "--"}),
    "parallel analysis": ("parallel_reference", {"color": colour(2), "linestyle": ":"}),
}


def build(request: ReportRequest) -> Section:
    request.require_quick("dimensions")
    results = request.run(dimensions, seed=request.seed)
    fitted = [r for r in results if r.ekc_factors is not None]
    kaiser = [r.ekc_factors or 0 for r in fitted if r.established]
    parallel = [r.parallel_factors or 0 for r in fitted if r.established]
    findings = []
    if kaiser:
        findings.append(
            f"The eigenvalues support {span(kaiser, 'd')} factor{'s' * (set(kaiser) != {1})} by "
            f"the empirical Kaiser criterion, and {span(parallel, 'd')} by parallel analysis."
        )
    if noise := len(fitted) - len(kaiser):
        findings.append(
            f"No factor is established{among(noise, len(fitted), 'group')}: the items have no more "
            "in common than chance gives."
        )
    return Section(
        intro="A factor is kept while its eigenvalue exceeds what chance would give. The tables "
        "add an exploratory factor analysis and polyDETECT.",
        findings=findings,
        plots=FIGURES[0].plots(
            results, "The largest eigenvalues and their chance levels, on a log scale.", per=8
        ),
        results=results,
        methods="The number of factors was judged by the empirical Kaiser criterion (Braeken & van "
        "Assen, 2017), parallel analysis of permuted answers (Horn, 1965) and polyDETECT (Zhang, "
        "2007); exploratory factors were extracted by minimum residuals and rotated by oblimin."
        if fitted
        else "",
    )


def draw(results: Sequence[Dimensions]) -> Figure:
    figure, every = panels(len(results), 4, 2.3, sharey=True)
    for axes, result in zip(every, results, strict=True):
        shown = max(_MOST_RANKS, (result.ekc_factors or 0) + 3)
        for field, look in _LINES.values():
            if (values := getattr(result, field)) is not None:
                values = np.where(values > 0.01, values, np.nan)[:shown]
                axes.plot(np.arange(len(values)) + 1, values, **look)
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.set_title(text(title(result), 26, 2))
    figure.supxlabel("Factor")
    figure.supylabel("Eigenvalue")
    legend(figure, {name: look for name, (_, look) in _LINES.items()})
    return figure


FIGURES = (FigureKind("eigenvalues", Dimensions, "eigenvalues", draw),)
