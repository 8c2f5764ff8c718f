"""Two or three versions of a test, side by side."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from panelist.analysis.irt.forms import FormsResult, forms
from panelist.errors import InputError
from panelist.reporting.figures.drawing import MUTED, FigureKind, colour, legend, new_figure, text
from panelist.reporting.phrases import joined, span, title
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported


def build(request: ReportRequest) -> Section:
    form = request.form or _versions(request)
    by = [name for name in request.by if name.casefold() != form.casefold()]
    try:
        results = request.run(forms, form=form, by=by, seed=request.seed)
    except InputError as error:
        if request.form:
            raise
        raise Unsupported(str(error)) from None
    pairs = [pair for result in results for pair in result.comparisons]
    names = joined(dict.fromkeys(one.name for result in results for one in result.forms))
    parts = []
    if overlaps := [float(p.test_information.overlap) for p in pairs if p.test_information]:
        parts.append(f"their information overlaps by {span(overlaps, '.0%')}")
    if tests := [pair.dif for pair in pairs if pair.dif]:
        flagged, items = sum(len(t.flagged) for t in tests), sum(len(t.items) for t in tests)
        parts.append(f"{flagged:,} of {items:,} item comparisons show the item working differently")
    return Section(
        intro="Whether versions of a test are interchangeable: equally reliable, precise in the "
        "same range, and with their items in the same order.",
        findings=[f"Between the versions {names}, {' and '.join(parts)}."] if parts else (),
        plots=FIGURES[0].plots(
            results,
            "Test information in each version, and each item's difficulty and discrimination in "
            "the first version against the others. Items on the diagonal behave alike.",
            per=4,
        ),
        results=results,
        shown=("Forms",),
        methods=f"The versions ({names}) were compared in reliability, dimensionality, the order "
        "of their items and the overlap of their information (Angelelli et al., 2025), and items "
        "were tested for differential functioning.",
    )


def _versions(request: ReportRequest) -> str:
    """The column that tells versions apart. Instruments are versions if they share subscales."""
    variants, tests = request.count("variant"), request.instruments
    if variants in (2, 3):
        return "variant"
    if len(tests) in (2, 3) and len({frozenset(test.subscales) for test in tests}) == 1:
        return "instrument"
    if variants > 3:
        raise Unsupported(
            f"Two or three versions can be compared, and here are {variants} variants.",
            "Keep some with `where=`.",
        )
    raise Unsupported(
        "It needs two or three variants, or instruments with the same subscales.",
        "`form=` names another column that tells versions apart, such as model.",
    )


def draw(results: Sequence[FormsResult]) -> Figure:
    names = list(dict.fromkeys(form.name for result in results for form in result.forms))
    figure = new_figure(0.4 + 2.4 * len(results))
    grid = figure.subplots(len(results), 3, squeeze=False)
    for (curves, difficulty, slope), result in zip(grid, results, strict=True):
        for form in result.forms:
            if (information := form.grm.test_information) is not None:
                curves.plot(form.grm.theta, information, color=colour(names.index(form.name)))
        curves.set(title=text(title(result), 34), xlabel="Trait", ylabel="Information")
        curves.set(xlim=(-4, 4), ylim=(0, None))
        curves.locator_params(nbins=4)
        _against(difficulty, result, "difficulty", "Difficulty", names)
        _against(slope, result, "a", "Discrimination", names)
    legend(figure, {name: {"color": colour(k)} for k, name in enumerate(names)})
    return figure


def _against(axes: Axes, result: FormsResult, field: str, label: str, names: list[str]) -> None:
    values = {form.name: getattr(form.grm, field) for form in result.forms}
    first, drawn = result.forms[0].name, []
    for pair in result.comparisons:
        points = [(values[pair.first][i], values[pair.second][j]) for i, j in pair.matches.items()]
        if pair.first == first and (points := [point for point in points if None not in point]):
            x, y = zip(*points, strict=True)
            axes.scatter(x, y, s=16, color=colour(names.index(pair.second)))
            drawn += [value for point in points for value in point]
    if drawn:
        ends = [min(drawn), max(drawn)]
        axes.plot(ends, ends, color=MUTED, linewidth=0.6, zorder=0)
    else:
        axes.text(0.5, 0.5, "No items to compare", ha="center", transform=axes.transAxes)
    axes.set(title=label, xlabel=text(first, 30), ylabel="Other version")
    axes.locator_params(nbins=4)


FIGURES = (FigureKind("versions", FormsResult, "comparisons", draw),)
