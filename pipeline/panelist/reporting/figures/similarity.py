"""A heat map of the similarities between an instrument's items."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from panelist.itemlab.checking.findings import SubscaleCheck
from panelist.reporting.figures.drawing import FigureKind, new_figure, text

_MAX_LABELS = 80


def draw(results: Sequence[SubscaleCheck]) -> Figure:
    """The results of `check_items`, with each subscale's items together in an outlined block."""
    items = [item for result in results for item in result.items]
    order = [item.position for item in items]
    matrix = results[0].similarity[np.ix_(order, order)]
    labelled = len(items) <= _MAX_LABELS
    side = min(max(4.5, 2 + 0.13 * len(items)), 12) if labelled else 9
    figure = new_figure(side, side + 2)
    axes = figure.subplots()
    image = axes.imshow(
        matrix.astype(np.float32),
        cmap="Blues",
        vmin=min(0, matrix.min()),
        vmax=1,
        interpolation="none" if labelled else "auto",
        interpolation_stage="data",
    )
    figure.colorbar(image, label="Cosine similarity", shrink=0.6)

    ids = [text(item.id) + " (R)" * item.reverse for item in items] if labelled else []
    axes.set_xticks(range(len(ids)), ids, rotation=90, fontsize=7)
    axes.set_yticks(range(len(ids)), ids, fontsize=7)
    axes.tick_params(length=0)
    axes.set_title(f"Similarity of wording: {text(results[0].instrument)}")
    if len(results) <= _MAX_LABELS:
        sizes = np.array([result.n for result in results])
        starts = np.cumsum(sizes) - sizes - 0.5
        for start, size in zip(starts, sizes, strict=True):
            axes.add_patch(Rectangle((start, start), size, size, fill=False, linewidth=1))
        names = [text(result.subscale) for result in results]
        right = axes.secondary_yaxis("right")
        right.set_yticks(starts + sizes / 2, names, fontsize=8)
        right.tick_params(length=0)
    return figure


FIGURES = (FigureKind("similarity", SubscaleCheck, "items", draw, most=5_000),)
