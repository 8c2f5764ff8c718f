"""A heat map of the similarities between an instrument's items."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from panelist.errors import InputError
from panelist.items.findings import SubscaleCheck

FORMATS = (".svg", ".pdf", ".png")
_MAX_LABELS = 80


def similarity_figure(results: Sequence[SubscaleCheck]) -> Figure:
    """The results of `check_items`, with each subscale's items together in an outlined block."""
    items = [item for result in results for item in result.items]
    order = [item.position for item in items]
    matrix = results[0].similarity[np.ix_(order, order)]
    labelled = len(items) <= _MAX_LABELS
    side = min(max(4.5, 2 + 0.13 * len(items)), 12) if labelled else 9
    figure = Figure(figsize=(side + 2, side), layout="constrained")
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

    # Names are the user's text, where $ must not start a formula.
    ids = [item.id + " (R)" * item.reverse for item in items] if labelled else []
    axes.set_xticks(range(len(ids)), ids, rotation=90, fontsize=7, parse_math=False)
    axes.set_yticks(range(len(ids)), ids, fontsize=7, parse_math=False)
    axes.tick_params(length=0)
    axes.set_title(f"Similarity of wording: {results[0].instrument}", parse_math=False)
    if len(results) <= _MAX_LABELS:
        sizes = np.array([result.n for result in results])
        starts = np.cumsum(sizes) - sizes - 0.5
        for start, size in zip(starts, sizes, strict=True):
            axes.add_patch(Rectangle((start, start), size, size, fill=False, linewidth=1))
        names = [result.subscale[:40] for result in results]
        right = axes.secondary_yaxis("right")
        right.set_yticks(starts + sizes / 2, names, fontsize=8, parse_math=False)
        right.tick_params(length=0)
    return figure


def save_similarity(results: Sequence[SubscaleCheck], path: str | Path) -> None:
    """Save the heat map as SVG, PDF or PNG, by the file's ending."""
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"Cannot draw to {path}. End the name in .svg, .pdf or .png.")
    similarity_figure(results).savefig(path, dpi=200)
