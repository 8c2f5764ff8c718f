"""The look that all figures share, and the parts that several are built from."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from math import ceil
from textwrap import fill
from typing import Any, Generic, TypeVar

import numpy as np
from matplotlib import rc_context, style
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import Affine2D, ScaledTranslation
from numpy.typing import NDArray

from panelist.analysis.result import Result
from panelist.reporting.figures.fonts import WHOLE, font_for
from panelist.reporting.phrases import elided, is_human, named
from panelist.reporting.section import Plot

R = TypeVar("R", bound=Result)

WIDTH = 9.0
INK, MUTED, FAINT = "#1f2933", "#66727f", "#d5dae0"
# Okabe and Ito's colours, which colour-blind readers can tell apart, and then Tol's.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#44aa99", "#ddcc77", "#aa4499"),
)
MARKERS = "osD^vPXph<>*"
FORMATS = ("svg", "pdf", "png")
MOST_LABELS = 110
_MOST_PLOTS = 8
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_STYLE = {
    "font.size": 8.5,
    "font.sans-serif": [WHOLE, "Helvetica", "Arial"],
    "text.color": INK,
    "text.hinting": "no_hinting",  # so that a layout measured once fits every format
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.labelcolor": MUTED,
    "axes.edgecolor": "#aab2bb",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.06,
    "figure.labelsize": 8.5,
    "grid.color": "#e9ecef",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "svg.fonttype": "none",
    "svg.hashsalt": "panelist",
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this. The caller's own matplotlib settings are left as they were."""
    with style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        # An SVG keeps its text, so the browser finds the letters that matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def render_figure(figure: Figure, form: str) -> bytes:
    """The figure's file, the same on every run."""
    buffer = BytesIO()
    dates: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    figure.savefig(buffer, format=form, dpi=200, metadata=dates.get(form))
    return buffer.getvalue()


def svg_and_pdf(figure: Figure) -> tuple[bytes, bytes]:
    """Both files, from one layout, which the figure then keeps."""
    for axes in figure.axes:
        axes.spines[:].set_in_layout(False)  # The ticks' labels reach further.
        if not _has_labels_above(axes):
            _fix_titles(axes)
        for axis in (axes.xaxis, axes.yaxis):
            if not axis.get_label_text():
                axis.set_label_coords(0, 0)  # Or every pass measures all the ticks to place it.
    # With a layout engine, even one that does nothing, each file is drawn twice.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    for axes in figure.axes:
        _fix_titles(axes)
    svg = render_figure(figure, "svg")
    with rc_context({"font.sans-serif": [font_for(svg.decode())]}):
        return svg, render_figure(figure, "pdf")


def _has_labels_above(axes: Axes) -> bool:
    """Whether the title must make way, for the columns' names or for a factor such as 1e6."""
    numbers = axes.yaxis.get_major_formatter()
    numbers.set_locs(list(axes.yaxis.get_majorticklocs()))
    return bool(axes.xaxis.get_tick_params().get("labeltop") or numbers.get_offset())


def _fix_titles(axes: Axes) -> None:
    """Keep the titles where they are. One that finds its own height measures all the ticks."""
    axes.set_title(axes.get_title("right"), loc="right", y=axes.title.get_position()[1])


def text(value: object, most: int = 44, lines: int = 1) -> str:
    """A user's or a model's words as a label: of bounded size, and never a $formula$."""
    short = _NOT_XML.sub("\ufffd", elided(value, most * lines))
    return (fill(short, most) if lines > 1 else short).replace("$", r"\$")


def item_labels(items: Iterable[str], most: int = 10) -> list[str]:
    """Ids for tight places. Long ones lose the words that all begin with, as in `legitimacy_2`."""
    ids = list(items)
    while len(ids) > 1 and max(map(len, ids)) > most:
        word = re.match(r"[^\W_]*[\W_]", ids[0])
        if not word or not all(item[:-1].startswith(word[0]) for item in ids):
            break
        ids = [item.removeprefix(word[0]) for item in ids]
    return [text(item, most) for item in ids]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def group_colours(results: Sequence[Result]) -> dict[str, str]:
    """A colour for each group's name. Humans are always black."""
    names = dict.fromkeys(named(result.group) for result in results if not is_human(result))
    humans = {named(result.group): INK for result in results if is_human(result)}
    return {name: colour(index) for index, name in enumerate(names)} | humans


class _NotebookFigure(Figure):
    """A notebook shows a plain figure only once pyplot has been used, and nothing here uses it."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        with styled():
            return render_figure(self, "png"), {"width": round(100 * self.get_figwidth())}


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return _NotebookFigure(figsize=(width, height), layout="constrained")


def panels(count: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """`count` panels of this height in rows of up to `columns`, with room for a legend."""
    rows = ceil(count / columns)
    columns = ceil(count / rows)
    figure = new_figure(rows * height + 0.5, WIDTH if count > 1 else 6.5)
    every = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in every[count:]:
        spare.remove()
    for axes in every[max(0, count - columns) : count]:
        axes.tick_params(labelbottom=True)
    for axes in every[:count]:
        axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    return figure, every[:count]


def item_panels(
    titles: Sequence[str], items: Sequence[str], **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A panel for each title, side by side, with a row for each item."""
    height = 1.5 + 0.115 * min(len(items), MOST_LABELS)
    figure = new_figure(max(height, 2.5), min(WIDTH, 2.5 + 2.2 * len(titles)))
    every = list(figure.subplots(1, len(titles), sharey=True, squeeze=False, **shared)[0])
    for axes, title in zip(every, titles, strict=True):
        axes.set_title(text(title, 20, 3), loc="center", size=8.5)
        axes.yaxis.set_visible(axes is every[0])
    label_rows(every[0], items if len(items) <= MOST_LABELS else [""], 7)
    every[0].set_ylim(len(items) - 0.3, -0.7)
    return figure, every


def legend(figure: Figure, entries: Mapping[str, Mapping[str, Any]]) -> None:
    """A key above the panels. Each entry has the properties of its line or marker."""
    labels = [text(name, 60) for name in entries]
    if labels:
        room = int(figure.get_figwidth() * 14 // (max(map(len, labels)) + 7))
        handles = [Line2D([], [], **look) for look in entries.values()]
        columns = max(1, min(len(labels), room))
        figure.legend(handles, labels, loc="outside upper left", ncols=columns)
        figure.set_figheight(figure.get_figheight() + 0.2 * (ceil(len(labels) / columns) - 1))


def inner_legend(axes: Axes, lines: Sequence[Line2D], labels: Sequence[str], rows: int) -> None:
    """A small key in a panel's upper left corner. Matplotlib's own takes longer than the panel."""
    # In points from the corner.
    corner = ScaledTranslation(0, 1, axes.transAxes)  # type: ignore[arg-type]
    points = Affine2D().scale(1 / 72) + axes.figure.dpi_scale_trans + corner
    look: dict[str, Any] = {"transform": points, "in_layout": False, "zorder": 5}
    width = 20 + 4.2 * max(map(len, labels))
    places = [(6 + k // rows * width, -9 - k % rows * 7.8) for k in range(len(labels))]
    for (x, y), label in zip(places, labels, strict=True):
        axes.text(x + 14, y - 2.3, label, size=6.5, **look)
    samples = LineCollection(
        [[(x, y), (x + 9, y)] for x, y in places],
        colors=[line.get_color() for line in lines],
        linestyles=[line.get_linestyle() for line in lines],
        linewidths=1,
        **look,
    )
    axes.add_collection(samples, autolim=False)


def dot(shade: str, marker: str = "o", **more: Any) -> dict[str, Any]:
    return {"color": shade, "marker": marker, "linestyle": "", "markersize": 5} | more


def label_rows(axes: Axes, names: Sequence[object], size: float = 8) -> None:
    """Name the rows 0, 1, … from the top down."""
    axes.set_yticks(range(len(names)), [text(name, 56) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    for sharing in axes.get_shared_y_axes().get_siblings(axes):
        sharing.tick_params(axis="y", left=False, length=0, labelsize=size, labelcolor=INK)


def stacked_bars(
    rows: Sequence[str], parts: Mapping[str, NDArray[np.float64]], label: str
) -> Figure:
    """A bar of shares for each row, in a colour for each part."""
    figure = new_figure(1.1 + 0.22 * len(rows))
    axes, left = figure.subplots(), np.zeros(len(rows))
    for index, shares in enumerate(parts.values()):
        axes.barh(range(len(rows)), shares, 0.7, left, color=colour(index))
        left = left + shares
    label_rows(axes, rows)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel(label)
    axes.grid(axis="x")
    legend(figure, {name: dot(colour(index), "s") for index, name in enumerate(parts)})
    return figure


def heatmap(
    axes: Axes, values: NDArray[np.float64], shades: str, low: float, high: float
) -> QuadMesh:
    """Tiles centred on whole coordinates; NaN leaves one out."""
    rows, columns = values.shape
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    mesh = axes.pcolormesh(*edges, values, cmap=shades, vmin=low, vmax=high, ec="white", lw=0.5)
    axes.set_ylim(rows - 0.5, -0.5)
    axes.spines[:].set_visible(False)
    axes.tick_params(left=False, bottom=False, length=0, labeltop=True, labelbottom=False)
    return mesh


def colour_bar(figure: Figure, mesh: QuadMesh, label: str) -> None:
    shrink = min(1, 2.2 / figure.get_figheight())
    bar = figure.colorbar(mesh, ax=figure.axes, label=label, shrink=shrink, aspect=18, pad=0.02)
    bar.ax.spines[:].set_visible(False)


@dataclass(frozen=True)
class FigureKind(Generic[R]):
    """How results of the class `of` are drawn. Only those whose field `needs` is filled can be.

    One figure takes up to `most` of them.
    """

    name: str
    of: type[R]
    needs: str
    draw: Callable[[Sequence[R]], Figure]
    most: int = 200

    def usable(self, results: Sequence[R]) -> list[R]:
        def filled(value: Any) -> bool:
            return value is not None and not (isinstance(value, Sized) and len(value) == 0)

        return [result for result in results if filled(getattr(result, self.needs))]

    def plots(
        self,
        results: Sequence[R],
        caption: str,
        *,
        per: int,
        apart: Callable[[R], object] = lambda result: result.group.get("instrument"),
        folded: bool = False,
    ) -> list[Plot]:
        """A figure for every `per` results, never mixing those that `apart` tells apart."""
        families: dict[object, list[R]] = {}
        for result in self.usable(results):
            families.setdefault(apart(result), []).append(result)
        pages = [own[i : i + per] for own in families.values() for i in range(0, len(own), per)]
        if left := sum(map(len, pages[_MOST_PLOTS:])):
            caption += f" Another {left:,} results are in the tables only."
        return [
            Plot(self.name, self.draw(page), caption, folded or index > 0)
            for index, page in enumerate(pages[:_MOST_PLOTS])
        ]
