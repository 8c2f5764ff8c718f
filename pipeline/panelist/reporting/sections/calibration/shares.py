"""Calibrated shares against the raw ones, and how both fared on the published questions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from panelist.analysis.calibration.calibrate import calibrate
from panelist.analysis.calibration.calibration import Calibration
from panelist.errors import InputError
from panelist.reporting.figures.drawing import (
    FAINT,
    INK,
    FigureKind,
    colour,
    dot,
    label_rows,
    legend,
    new_figure,
    panels,
    text,
)
from panelist.reporting.phrases import clipped, excerpt, named
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Plot, Section, Unsupported

_ITEMS_A_FIGURE, _MOST_FIGURES, _MOST_GROUPS, _MOST_FINDINGS = 6, 4, 3, 2
_RAW, _CALIBRATED = dot(colour(1), markerfacecolor="none"), dot(colour(0))


def build(request: ReportRequest) -> Section:
    if request.published is None:
        raise Unsupported("Calibration learns from a poll's results.", "Give `published=`.")
    scope = {"instrument": request.instrument, "where": request.where, **request.weighting}
    try:
        results = calibrate(
            request.dataset,
            published=request.published,
            surveys=request.surveys,
            seed=request.seed,
            **scope,
        )
    except InputError as error:
        raise Unsupported(error.problem) from None
    plots = FIGURES[1].plots(
        results,
        "Each dot is an option of a published question, predicted while that question was held "
        "out. On the diagonal, the prediction equals the poll."
        + " The calibrated distance is the mean over both ways of holding questions out."
        * any(len(one.used) > 1 for one in results),
        per=1,
    )
    for result in results[:_MOST_GROUPS]:
        plots += _share_plots(result)
    validations = [
        f"{named(one.group)}: {one.summary()}" if one.group else one.summary()
        for one in results[:_MOST_GROUPS]
    ]
    return Section(
        intro="Calibration learns how the personas err on the questions that a real poll also "
        "asked, and corrects their shares on the others. It is tested on published questions that "
        "it was not shown. The distance is the share of people who would have to change their "
        "answer for the prediction to equal the poll: 0 is perfect. “No model” predicts from the "
        "published results and the wording alone, without the personas.",
        findings=[*validations, *_predictions(results)],
        evidence=validations,
        plots=plots,
        results=results,
        tables={"Predicted questions": wording} if (wording := _wording(results)).height else {},
        shown=("Validation",),
        notes=[
            "In the validation, “gain low” and “gain high” are a 95% interval for what the "
            "personas added: the distance with no model less the calibrated one."
        ],
        methods="The personas' shares were calibrated to published results for other questions "
        "by a conditional logit and a Gaussian process over the wording and the personas' answers "
        "(Rasmussen & Williams, 2006). The choice of model, its error and the width of the 95% "
        "intervals came from published questions that were held out.",
    )


def _predictions(results: Sequence[Calibration]) -> list[str]:
    """The largest share of the first questions that no poll has asked."""
    items = [(one, name, item) for one in results for name, item in one.items.items()]
    found = []
    for one, name, item in [own for own in items if not own[2].is_raw][:_MOST_FINDINGS]:
        at, group = int(np.argmax(item.calibrated)), named(one.group)
        found.append(
            f"To “{excerpt(item.text or name, 120)}”{f' ({group})' * bool(group)}, the calibrated "
            f"share of “{clipped(item.labels[at] or item.codes[at], 60)}” is "
            f"{item.calibrated[at]:.0%} (95% interval {item.low[at]:.0%} to {item.high[at]:.0%}; "
            f"raw share {item.raw[at]:.0%})."
        )
    return found


def _wording(results: Sequence[Calibration]) -> pl.DataFrame:
    texts = {name: item.text for one in results for name, item in one.items.items() if item.text}
    return pl.DataFrame({"item": list(texts), "wording": list(texts.values())})


def _share_plots(result: Calibration) -> list[Plot]:
    items, most = list(result.items.items()), _ITEMS_A_FIGURE * _MOST_FIGURES
    caption = "The personas' raw shares, and the calibrated ones with their 95% intervals"
    caption += f", for {named(result.group)}." if result.group else "."
    caption += f" Another {len(items) - most:,} items are in the tables only." * (len(items) > most)
    return [
        Plot(
            "shares",
            draw_shares([replace(result, items=dict(items[at : at + _ITEMS_A_FIGURE]))]),
            caption,
            folded=at > 0,
        )
        for at in range(0, min(len(items), most), _ITEMS_A_FIGURE)
    ]


def draw_shares(results: Sequence[Calibration]) -> Figure:
    items = list(results[0].items.items())[: _ITEMS_A_FIGURE * _MOST_FIGURES]
    options = min(max(len(item.codes) for _, item in items), 15)
    figure, every = panels(len(items), 2, 0.8 + 0.2 * options, sharex=True)
    for axes, (name, item) in zip(every, items, strict=True):
        rows = range(len(item.codes))
        axes.hlines(rows, item.low, item.high, color=colour(0), alpha=0.5)
        axes.plot(item.calibrated, rows, **_CALIBRATED, clip_on=False)
        axes.plot(item.raw, rows, **_RAW, clip_on=False)
        labels = zip(item.labels, item.codes, strict=True)
        label_rows(axes, [text(label or code, 24) for label, code in labels])
        axes.set_title(text(f"{name}: {item.text}" if item.text else name, 44, 3), size=8.5)
        axes.set_xlim(0, 1)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="x")
    legend(figure, {"raw": _RAW, "calibrated": _CALIBRATED})
    return figure


def draw_validation(results: Sequence[Calibration]) -> Figure:
    (result,), figure = results, new_figure(3.6, 7.5)
    published = np.concatenate([item.published or [] for item in result.known.values()])
    every = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, key, shade in zip(every, ("raw", "calibrated"), (colour(1), colour(0)), strict=True):
        ours = np.concatenate([getattr(item, key) for item in result.known.values()])
        axes.plot([0, 1], [0, 1], color=FAINT)
        alpha = 0.35 if len(ours) > 300 else 0.8
        axes.plot(ours, published, **dot(shade, markersize=3, alpha=alpha), markeredgewidth=0)
        title = f"{key.capitalize()}: distance {getattr(result.validation, key):.3f}"
        axes.set_title(title, color=INK)
        axes.set_xlabel(f"The {key} share")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    every[0].set_ylabel("The published share")
    if result.group:
        figure.suptitle(text(named(result.group), 80))
    return figure


FIGURES = (
    FigureKind("shares", Calibration, "items", draw_shares, most=1),
    FigureKind("validation", Calibration, "known", draw_validation, most=1),
)
