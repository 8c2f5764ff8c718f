"""The graded response model: where on the trait each subscale measures well."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from panelist.analysis.irt.grm import GrmResult, grm
from panelist.reporting.figures.drawing import (
    FigureKind,
    colour,
    group_colours,
    inner_legend,
    item_labels,
    legend,
    panels,
    text,
)
from panelist.reporting.phrases import among, joined, named, title
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section

_HUGE_SLOPE = 10
_MOST_NAMED = 24
_REACH = 4
_DASHES = ("-", "--")


def build(request: ReportRequest) -> Section:
    return section(
        request,
        request.run(grm),
        "Graded response models (Samejima, 1969) were fitted to each subscale by marginal maximum "
        "likelihood (Bock & Aitkin, 1981).",
    )


def section(request: ReportRequest, results: Sequence[GrmResult], methods: str) -> Section:
    fitted, cautions = FIGURES[0].usable(results), []
    sound = list(filter(_is_sound, fitted))
    telling = [result for result in sound if not request.is_noise(result)]
    if doubtful := len(results) - len(sound):
        cautions.append(
            "The item response model failed, did not converge or has implausibly steep items"
            f"{among(doubtful, len(results), 'scale')}. Do not rely on its figures there."
        )
    groups = len({named(result.group) for result in results})
    return Section(
        intro="Information is high where a scale tells respondents apart precisely. The trait is "
        "in standard deviations from each group's own mean, so groups share no common zero.",
        findings=[_finding(telling, len(results))] if telling else (),
        cautions=cautions,
        plots=[
            *FIGURES[0].plots(
                results,
                "How precisely each subscale measures at each level of the trait. A dot marks the "
                "highest point of a curve."
                + " A dotted curve is from a model that is not to be relied on."
                * (len(sound) < len(fitted)),
                per=min(groups, 8) * 6,
            ),
            *FIGURES[1].plots(
                results[:12], "What each item adds to that precision.", per=6, folded=True
            ),
        ],
        results=results,
        names_items=True,
        methods=methods if fitted else "",
    )


def _is_sound(result: GrmResult) -> bool:
    return bool(result.converged) and max(abs(a or 0) for a in result.a.values()) <= _HUGE_SLOPE


def _peak(result: GrmResult) -> tuple[float, float]:
    """The highest point of the test information, within the part of the trait that is drawn."""
    assert result.theta is not None and result.test_information is not None
    at = np.where(np.abs(result.theta) <= _REACH, result.test_information, -np.inf).argmax()
    return float(result.theta[at]), float(result.test_information[at])


def _finding(sound: Sequence[GrmResult], curves: int) -> str:
    """Each peak by itself, since a range would claim precision in the troughs between them."""
    peaks: dict[str, dict[str, None]] = {}
    for result in sorted(sound, key=_peak):
        peaks.setdefault(result.subscale, {})[f"{_peak(result)[0]:+z.1f}"] = None
    scales = dict.fromkeys(result.subscale for result in sound)
    some = f"Where the model is sound ({len(sound):,} of {curves:,} curves), the"
    return (
        f"{some if len(sound) < curves else 'The'} scores are most precise at these levels of the "
        "trait, in standard deviations from the mean: "
        f"{joined(f'{name} ({joined(peaks[name], 4)})' for name in scales)}."
    )


def draw_tests(results: Sequence[GrmResult]) -> Figure:
    scales = list(dict.fromkeys(result.subscale for result in results))
    figure, every = panels(len(scales), 3, 2.3, sharex=True)
    shades = group_colours(results)
    for result in results:
        assert result.theta is not None and result.test_information is not None
        axes = every[scales.index(result.subscale)]
        shade, is_sound = shades[named(result.group)], _is_sound(result)
        axes.plot(result.theta, result.test_information, "-" if is_sound else ":", color=shade)
        if is_sound:
            axes.scatter(*_peak(result), 16, shade, zorder=3)
    for axes, name in zip(every, scales, strict=True):
        axes.set(title=text(name, 36), xlim=(-_REACH, _REACH), ylim=(0, None))
        # A spike from an unsound model would flatten the curves beside it.
        if tops := [_peak(r)[1] for r in results if r.subscale == name and _is_sound(r)]:
            axes.set_ylim(0, min(axes.get_ylim()[1], 1.5 * max(tops)))
    figure.supxlabel("Trait, in standard deviations from the mean")
    figure.supylabel("Information")
    legend(figure, {name: {"color": shade} for name, shade in shades.items() if name})
    return figure


def draw_items(results: Sequence[GrmResult]) -> Figure:
    figure, every = panels(len(results), 2, 2.3, sharex=True)
    for axes, result in zip(every, results, strict=True):
        assert result.theta is not None
        curves, near = result.item_information, np.abs(result.theta) <= _REACH
        lines = [
            axes.plot(result.theta[near], curve[near], _DASHES[k // 12 % 2], c=colour(k), lw=1)[0]
            for k, curve in enumerate(curves.values())
        ]
        if len(curves) <= _MOST_NAMED:
            inner_legend(axes, lines, item_labels(curves), rows=12)
        axes.set(title=text(title(result), 56), xlim=(-_REACH, _REACH), ylim=(0, None))
    figure.supxlabel("Trait, in standard deviations from the mean")
    figure.supylabel("Information")
    return figure


FIGURES = (
    FigureKind("information", GrmResult, "test_information", draw_tests),
    FigureKind("items", GrmResult, "item_information", draw_items),
)
