"""Networks in a common layout, and item stability, with dimensions in common colours."""

from collections.abc import Sequence
from math import ceil

import igraph
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from panelist.analysis.structure.ega import EgaResult
from panelist.errors import InputError, quantity
from panelist.reporting.figures.drawing import (
    FAINT,
    INK,
    MARKERS,
    MOST_LABELS,
    MUTED,
    colour,
    dot,
    item_labels,
    item_panels,
    legend,
    panels,
    text,
)
from panelist.reporting.phrases import SIDE, named
from panelist.stats.network.bootstrap import STABLE

Floats = NDArray[np.float64]

MOST_EDGES = 500
_STEPS = 40  # Of an edge's width and shade.
_POSITIVE, _NEGATIVE = "#4a5866", "#d1392b"


class NetworkLayout:
    """The places of the items and the colours of the dimensions, for networks of the same items.

    A dimension takes the colour of the subscale, or the earlier dimension, that it overlaps most.
    """

    def __init__(self, results: Sequence[EgaResult]) -> None:
        first = results[0]
        if any(result.items != first.items for result in results):
            raise InputError(
                "Networks in one figure need the same items.", "Draw each instrument's."
            )
        self.items = first.items
        intended = first.subscales or dict.fromkeys(self.items, "")
        self.scales = list(dict.fromkeys(intended.values()))
        self.scale = np.array([self.scales.index(intended[item]) for item in self.items])
        self._clusters = [self.scale == k for k in range(len(self.scales))]
        self._shades = {id(result): self._match(_labels(result)) for result in results}
        mean = np.mean([np.abs(r.network) for r in results if r.network is not None], axis=0)
        self.places, self.strongest = _layout(mean), max(float(mean.max()), 0.3)

    def _match(self, labels: NDArray[np.int64]) -> dict[int, str]:
        numbers = [int(label) for label in np.unique(labels) if label]
        shared = np.array(
            [[(own & (labels == n)).sum() / (own | (labels == n)).sum() for own in self._clusters]
             for n in numbers]
        ).reshape(len(numbers), len(self._clusters))  # fmt: skip
        found = {numbers[i]: j for i, j in np.transpose(linear_sum_assignment(-shared))}
        for number in numbers:
            if number not in found:
                found[number] = len(self._clusters)
                self._clusters.append(labels == number)
        return {number: colour(found[number]) for number in numbers}

    def dimensions(self, result: EgaResult) -> dict[int, str]:
        return self._shades[id(result)]

    def shades(self, result: EgaResult) -> list[str]:
        return [self.dimensions(result).get(label, FAINT) for label in _labels(result)]


def _heading(result: EgaResult) -> str:
    return named(result.group) or result.group.get(SIDE, "")


def _labels(result: EgaResult) -> NDArray[np.int64]:
    return np.array([(result.membership or {}).get(item) or 0 for item in result.items])


def _layout(weights: Floats) -> Floats:
    """Kamada and Kawai's layout in the unit square, with nodes then eased off each other."""
    size = len(weights)
    i, j = np.triu_indices(size, 1)
    # A long edge between every pair keeps unconnected items in view.
    lengths = (weights[i, j] / (weights.max() or 1) + 0.012) ** -0.6
    graph = igraph.Graph(size, np.c_[i, j].tolist())
    places = np.array(graph.layout_kamada_kawai(weights=lengths.tolist()).coords)
    gap = min(0.3, 0.7 / np.sqrt(size))
    for _ in range(80):
        places = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
        apart = places[:, None] - places
        distance = np.maximum(np.linalg.norm(apart, axis=2, keepdims=True), 1e-9)
        places += 0.3 * (apart / distance * np.maximum(gap - distance, 0)).sum(axis=1)
    return places


def networks(results: Sequence[EgaResult], common: NetworkLayout | None = None) -> Figure:
    common = common or NetworkLayout(results)
    columns = 1 if len(common.items) > 70 else 3 if len(common.items) <= 22 else 2
    columns = ceil(len(results) / ceil(len(results) / columns))
    side = {1: 5.0, 2: 4.0, 3: 2.9}[columns] * (1.3 if len(common.items) > 70 else 1)
    figure, every = panels(len(results), columns, side)
    for axes, result in zip(every, results, strict=True):
        _network(axes, result, common, min(24, side * 30 / np.sqrt(len(common.items))))
    key = {
        name: dot("white", MARKERS[k], markeredgecolor=INK, markersize=7)
        for k, name in enumerate(common.scales)
        if 1 < len(common.scales) <= len(MARKERS)
    }
    legend(figure, key | {"positive": {"color": _POSITIVE}, "negative": {"color": _NEGATIVE}})
    return figure


def _network(axes: Axes, result: EgaResult, common: NetworkLayout, diameter: float) -> None:
    assert result.network is not None
    i, j = np.nonzero(np.triu(result.network, 1))
    drawn = np.argsort(np.abs(result.network[i, j]))[-MOST_EDGES:]
    i, j, places = i[drawn], j[drawn], common.places
    # Edges that look alike make one broken line, which is far quicker to write than each alone.
    looks = np.ceil(np.minimum(np.abs(result.network[i, j]) / common.strongest, 1) * _STEPS)
    looks *= np.sign(result.network[i, j])
    kinds = np.array(sorted(set(looks), key=lambda look: (abs(look), look)))
    strength = (np.abs(kinds) - 0.5) / _STEPS
    tones = np.where(kinds[:, None] > 0, to_rgb(_POSITIVE), to_rgb(_NEGATIVE))
    lines = np.stack([places[i], places[j], np.full((len(i), 2), np.nan)], axis=1)
    edges = LineCollection(
        [lines[looks == kind].reshape(-1, 2) for kind in kinds],
        colors=np.c_[tones, 0.06 + 0.8 * strength],
        linewidths=0.3 + 3 * strength,
    )
    axes.add_collection(edges)
    shades = np.array([to_rgb(shade) for shade in common.shades(result)])
    for k in range(len(common.scales)):
        own, marker = common.scale == k, MARKERS[k] if len(common.scales) <= len(MARKERS) else "o"
        size = (diameter * {"s": 0.9, "D": 0.82}.get(marker, 1)) ** 2
        pale = 0.55 + 0.45 * shades[own]
        x, y = places[own].T
        axes.scatter(x, y, size, pale, marker=marker, edgecolors=shades[own], zorder=3)
    if len(common.items) <= MOST_LABELS:
        for label, (x, y) in zip(item_labels(common.items), places, strict=True):
            size = min(8, diameter * 0.36)
            axes.text(x, y, label, size=size, ha="center", va="center_baseline", in_layout=False)
    heading = f"{quantity(result.n_dimensions or 0, 'dimension')}, n = {result.n:,}"
    name = text(_heading(result), 30 if len(common.items) <= 22 else 50)
    axes.set_title(f"{name}\n{heading}" if name else heading, loc="center")
    axes.set(xlim=(-0.16, 1.16), ylim=(-0.17, 1.1))
    axes.set_axis_off()
    numbers = list(common.dimensions(result).items())[:12]
    for k, (number, shade) in enumerate(numbers):
        x = 0.5 + (k - (len(numbers) - 1) / 2) * min(0.14, 1.05 / len(numbers))
        axes.text(x, -0.16, f"● {number}", color=shade, size=8, ha="center")


def stability(results: Sequence[EgaResult], common: NetworkLayout | None = None) -> Figure:
    common = common or NetworkLayout(results)
    order = np.argsort(common.scale, kind="stable")
    items, rows = [common.items[j] for j in order], np.arange(len(order))
    names = [common.scales[k] for k in common.scale[order]]
    starts = [k == 0 or names[k] != names[k - 1] for k in rows]
    labels = [
        f"{name[:24]}  {item}" if start and len(common.scales) > 1 else item
        for item, name, start in zip(items, names, starts, strict=True)
    ]
    figure, every = item_panels([_heading(result) for result in results], labels)
    for axes, result in zip(every, results, strict=True):
        shares = np.array([(result.item_stability or {})[item] for item in items], float)
        shades = np.array(common.shades(result))[order].tolist()
        axes.hlines(rows, 0, np.nan_to_num(shares), colors=shades, linewidth=1, alpha=0.45)
        axes.scatter(shares, rows, 16, shades, clip_on=False)
        axes.axvline(STABLE, color=MUTED, linestyle="--", linewidth=0.8)
        axes.set_xticks([0, STABLE, 1], ["0", f"{STABLE:.0%}", "100%"])
        axes.set_xlim(0, 1.06)
    figure.supxlabel("Replicates with the item in its own dimension")
    return figure
