"""Whether the answers have the structure of the scoring key."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from panelist.analysis.structure.confirmatory.cfa import cfa
from panelist.analysis.structure.confirmatory.single import Cfa
from panelist.reporting.figures.drawing import MUTED, FigureKind, colour, dot, item_panels, legend
from panelist.reporting.phrases import among, joined, named, span
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section

_GOOD_CFI, _GOOD_RMSEA = 0.95, 0.06


def _is_good(fit: dict[str, float]) -> bool:
    return fit["cfi"] >= _GOOD_CFI and fit["rmsea"] <= _GOOD_RMSEA


def build(request: ReportRequest) -> Section:
    request.require_quick("cfa")
    results = [r for r in request.run(cfa, estimator=request.estimator) if isinstance(r, Cfa)]
    several = any(len(result.factors) > 1 for result in results)
    model = "a factor for each subscale" if several else "one factor"
    return fit_section(request, results, f"A model with {model}")


def fit_section(request: ReportRequest, results: Sequence[Cfa], model: str) -> Section:
    """The verdict on some fits of the `model`, which starts a sentence."""
    fits = [
        r.headline
        for r in results
        if r.admissible and r.headline.get("df") and r.tested and not request.is_noise(r)
    ]
    findings, cautions = [], []
    if noise := sum(map(request.is_noise, results)):
        findings.append(
            f"The fit of a factor model is not established{among(noise, len(results), 'group')}: "
            f"the items of {joined(dict.fromkeys(name for _, name in request.noise), 3)} have no "
            "more in common than chance gives, and such answers fit any model."
        )
    if few := sum(r.admissible and not r.tested and not request.is_noise(r) for r in results):
        findings.append(
            f"The fit of a factor model is not established{among(few, len(results), 'group')}: "
            "there are too few personas for a test."
        )
    # In a small sample a true model often misses the cut-offs, so that also takes the test.
    decided = [fit for fit in fits if _is_good(fit) or fit["pvalue"] < 0.05]
    if unsure := len(fits) - len(decided):
        findings.append(
            f"The fit of a factor model is not established{among(unsure, len(results), 'group')}: "
            "its indices fall short of the usual cut-offs, but by no more than chance could give."
        )
    if fits := decided:
        good = sum(map(_is_good, fits))
        verdict = "meets" if good else "misses"
        findings.append(
            f"{model} {verdict} the usual cut-offs for good fit"
            f"{among(good or len(fits), len(results), 'group')}: CFI "
            f"{span(fit['cfi'] for fit in fits)} (good from {_GOOD_CFI}), RMSEA "
            f"{span((fit['rmsea'] for fit in fits), '.3f')} (good up to {_GOOD_RMSEA})."
        )
    if bad := sum(not result.admissible for result in results):
        cautions.append(
            f"The factor model failed or gave impossible values{among(bad, len(results), 'group')}"
            ", so its fit there says nothing."
        )
    return Section(
        intro="One factor for each subscale, free to correlate, with each item on its own factor.",
        findings=findings,
        cautions=cautions,
        plots=FIGURES[0].plots(results, "Standardised loadings with 95% intervals.", per=6),
        results=results,
        names_items=True,
        shown=("Fit",),
        methods=f"{model} was fitted by {request.estimator} to "
        f"{'all answers (FIML)' if results[0].missing == 'fiml' else 'complete cases'}, and judged "
        "by conventional cut-offs (Hu & Bentler, 1999)."
        + " Tests and standard errors are clustered by persona."
        * any(result.unit == "persona" for result in results)
        + " The test and RMSEA rest on the residual covariances, corrected for small samples."
        * any("chisq.corrected" in (result.fit or {}) for result in results)
        if any(result.fit for result in results)
        else "",
    )


def draw(results: Sequence[Cfa]) -> Figure:
    loadings = [row for result in results for row in result.loadings]
    factors = list(dict.fromkeys(row.factor for row in loadings))
    # An item of several factors stands with the one that it loads on most.
    owners = {row.item: row.factor for row in loadings}
    owners |= {row.item: row.factor for row in sorted(loadings, key=lambda r: abs(r.std_loading))}
    items = sorted(owners, key=lambda item: factors.index(owners[item]))
    titles = [named(r.group) + ("" if r.admissible else " (inadmissible)") for r in results]
    figure, every = item_panels(titles, items, sharex=True)
    for axes, result in zip(every, results, strict=True):
        rows = [items.index(row.item) for row in result.loadings]
        shades = [colour(factors.index(row.factor)) for row in result.loadings]
        value, low, high = np.array(
            [(r.std_loading, r.std_low, r.std_high) for r in result.loadings]
        ).T
        axes.hlines(rows, low, high, colors=shades, linewidth=1)
        axes.scatter(value, rows, 14, shades)
        axes.axvline(0, color=MUTED, linewidth=0.6)
        axes.grid(axis="x")
        axes.spines["left"].set_visible(False)
    values = [row.std_loading for result in results for row in result.loadings]
    every[0].set_xlim(np.nanmin([0, *values]) - 0.1, np.nanmax([1, *values]) + 0.1)
    figure.supxlabel("Standardised loading")
    legend(figure, {name: dot(colour(k)) for k, name in enumerate(factors[:12])})
    return figure


FIGURES = (FigureKind("loadings", Cfa, "loadings", draw),)
