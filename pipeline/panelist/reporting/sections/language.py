"""The words of the explanations, against the totals."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from panelist.analysis.text.language import Language, language
from panelist.errors import InputError, quantity
from panelist.reporting.figures.drawing import (
    INK,
    FigureKind,
    colour_bar,
    heatmap,
    label_rows,
    new_figure,
    text,
)
from panelist.reporting.phrases import joined, named, span
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported

# The Glasgow norms' column names.
_GLASGOW = {
    "AROU": "arousal",
    "VAL": "valence",
    "DOM": "dominance",
    "CNC": "concreteness",
    "IMAG": "imageability",
    "FAM": "familiarity",
    "AOA": "age of acquisition",
    "SIZE": "size",
    "GEND": "gender association",
}
_GLASGOW_CODES = {code: f"word {name}" for code, name in _GLASGOW.items()}


def build(request: ReportRequest) -> Section:
    by = [*request.by, *request.factors] if request.by else ()
    try:
        results = request.run(language, norms=request.norms, by=by)
    except InputError as error:
        raise Unsupported(str(error)) from None
    known = [result for result in results if any(r is not None for r in result.tested.values())]
    first = results[0]
    if len(first.group) > 2:
        # Blocks of the last factor's levels are easier to read than its levels in turn.
        known.sort(key=lambda result: str([*result.group.values()][-1]))
    norms = (
        "the Glasgow Norms (Scott et al., 2019)"
        if set(first.dimensions) == set(_GLASGOW)
        else f"the word norms in {first.norms}"
    )
    coverage = [result.coverage for result in results if result.coverage is not None]
    scales = list(dict.fromkeys((r.group.get("instrument"), r.subscale) for r in known))
    return Section(
        intro="Each explanation is scored by the mean norm of its words, and those scores are "
        "correlated with the subscale's total within each cell.",
        findings=_findings(known),
        plots=FIGURES[0].plots(
            known,
            "Pearson correlations of totals with the word norms of their explanations. A dot marks "
            "p < .05 after Holm's correction over all cells. Grey has no correlation.",
            per=64 * min(3, len(scales) or 1),
            apart=lambda r: (
                r.group.get("instrument"),
                scales.index((r.group.get("instrument"), r.subscale)) // 3,
            ),
        ),
        results=results,
        codes=_GLASGOW_CODES,
        notes=[
            f"Words are scored for {joined((_GLASGOW.get(n, n) for n in first.dimensions), 12)}.",
            f"The norms list {span(coverage or [0], '.0%')} of the words. Negation is not seen, "
            "and explanations often repeat the item's own words.",
        ],
        methods=f"Following De Duro et al. (2024), explanations were scored by {norms}, averaged "
        "within respondent and subscale, and correlated with totals within cells. Tests were "
        "clustered by persona or, with under ten personas, made within prompts; p "
        "values were adjusted over all correlations (Holm, 1979)."
        if known
        else "",
    )


def _significant(result: Language, dimension: str) -> bool:
    p = result.p_adjusted[dimension]
    return p is not None and p < 0.05


def _findings(results: Sequence[Language]) -> list[str]:
    """The link that is significant, after correction and in one direction, in the most cells."""
    links: dict[tuple[str, str, bool], list[float]] = {}
    tested: Counter[tuple[str, str]] = Counter()
    for result in results:
        for dimension, r in result.tested.items():
            tested[result.subscale, dimension] += result.p[dimension] is not None
            if r is not None and _significant(result, dimension):
                links.setdefault((result.subscale, dimension, r > 0), []).append(r)
    if not links:
        return ["No word norm clearly goes with a total."] if tested.total() else []
    (subscale, dimension, rises), values = max(
        links.items(), key=lambda link: (len(link[1]), abs(np.median(link[1])))
    )
    opposite = len(links.get((subscale, dimension, not rises), ()))
    return [
        f"The clearest pattern in the explanations: higher {subscale} goes with words of "
        f"{'higher' if rises else 'lower'} {_GLASGOW.get(dimension, dimension)}, in "
        f"{len(values):,} of {quantity(tested[subscale, dimension], 'cell')} (those where it is "
        f"significant; median r = {np.median(values):.2f})."
        + (f" It is significantly the reverse in {opposite:,}." if opposite else "")
    ]


def draw(results: Sequence[Language]) -> Figure:
    scales = list(dict.fromkeys(result.subscale for result in results))
    rows = list(dict.fromkeys(named(result.group) for result in results))
    dimensions = results[0].dimensions[:20]
    height = 1.9 + len(rows) * (0.135 if len(rows) > 20 else 0.24)
    figure = new_figure(height, min(9, 4.5 + len(scales) * max(1.5, 0.3 * len(dimensions))))
    every = figure.subplots(1, len(scales), sharey=True, squeeze=False)[0]
    for axes, subscale in zip(every, scales, strict=True):
        values, dots = np.full((len(rows), len(dimensions)), np.nan), []
        for result in (result for result in results if result.subscale == subscale):
            row = rows.index(named(result.group))
            values[row] = np.array([result.tested[name] for name in dimensions], float)
            dots += [(x, row) for x, name in enumerate(dimensions) if _significant(result, name)]
        mesh = heatmap(axes, values, "RdBu_r", -1, 1)
        axes.plot(*np.reshape(dots, (-1, 2)).T, ".", color=INK, markersize=2)
        labels = [text(_GLASGOW.get(name, name), 20) for name in dimensions]
        axes.set_xticks(range(len(labels)), labels, rotation=90, size=7.5, color=INK)
        axes.set(facecolor="#b8bfc6", xlim=(-0.5, len(labels) - 0.5))
        axes.set_title(text(subscale, 18, 2), loc="center")
        axes.yaxis.set_visible(axes is every[0])
    label_rows(every[0], rows, 7 if len(rows) > 20 else 8)
    colour_bar(figure, mesh, "Correlation with the total")
    return figure


FIGURES = (FigureKind("correlations", Language, "r", draw),)
