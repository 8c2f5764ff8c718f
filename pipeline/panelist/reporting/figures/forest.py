"""Forest plots: a row for each level, with its estimate and 95% interval."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from panelist.analysis.experiments.results import Effects
from panelist.analysis.humans.subgroups import NOT_OF_HUMANS
from panelist.reporting.figures.drawing import (
    FAINT,
    INK,
    MUTED,
    WIDTH,
    colour,
    dot,
    label_rows,
    legend,
    new_figure,
    text,
)
from panelist.reporting.phrases import HUMANS, named

_MOST_ROWS, _MOST_PANELS = 150, 4


class _Point(NamedTuple):
    """`figures` has `estimate`, `low` and `high`. A reference has none."""

    heading: str
    label: str
    figures: Any = None
    side: str = ""


def draw_effects(results: Sequence[Effects]) -> Figure:
    def points(result: Effects) -> Iterator[_Point]:
        for one in result.effects:
            yield _Point(one.factor, f"{one.reference} (reference)")
            yield _Point(one.factor, str(one.level), one)
            for side, figures in ((HUMANS, one.human), ("shrunken", one.shrunken)):
                if figures:
                    yield _Point(one.factor, str(one.level), figures, side)

    return _forest(results, points, "Difference from the reference", lambda _: 0)


def draw_means(results: Sequence[Effects]) -> Figure:
    def points(result: Effects) -> Iterator[_Point]:
        return (_Point(one.factor, str(one.level), one) for one in result.marginal_means)

    return _forest(results, points, "Mean", _chance)


def draw_interactions(results: Sequence[Effects]) -> Figure:
    def points(result: Effects) -> Iterator[_Point]:
        for one in result.interactions:
            heading = f"{one.moderator}: {one.moderator_level} − {one.moderator_reference}"
            yield _Point(heading, f"{one.factor}: {one.level} − {one.reference}", one)

    return _forest(results, points, "Difference between the effects", lambda _: 0)


def draw_positions(results: Sequence[Effects]) -> Figure:
    def points(result: Effects) -> Iterator[_Point]:
        return (_Point("position", f"profile {one.profile}", one) for one in result.position_bias)

    return _forest(results, points, "Share of tasks in which it is chosen", _chance)


def _chance(result: Effects) -> float | None:
    return result.position_bias[0].chance if result.position_bias else None


def _forest(
    results: Sequence[Effects],
    points: Callable[[Effects], Iterator[_Point]],
    label: str,
    line: Callable[[Effects], float | None],
) -> Figure:
    """A panel for each outcome, and a colour for each group."""
    drawn = [(result, list(points(result))) for result in results]
    headings: dict[str, dict[str, None]] = {}
    looks: dict[tuple[str, str], dict[str, Any]] = {}
    groups = list(dict.fromkeys(named(result.group) for result in results))

    def series(result: Effects, point: _Point) -> tuple[str, str]:
        """The same humans stand beside every model, and are drawn once."""
        ours = NOT_OF_HUMANS if point.side == HUMANS else ()
        return named({k: v for k, v in result.group.items() if k not in ours}), point.side

    for result, own in drawn:
        for point in own:
            headings.setdefault(point.heading, {})[point.label] = None
            shade = colour(groups.index(named(result.group)))
            key = series(result, point)
            sides = {"": dot(shade), "shrunken": dot(shade, "D", markerfacecolor="white")}
            humans = dot(shade if key[0] else INK, "s")
            looks[key] = sides.get(point.side, humans)
    looks = dict(sorted(looks.items(), key=lambda pair: pair[0][1] == HUMANS))
    every = [(heading, name) for heading, names in headings.items() for name in (None, *names)]
    rows = {row: y for y, row in enumerate(every[:_MOST_ROWS])}
    outcomes = list(dict.fromkeys(result.outcome for result in results))
    columns, step = min(len(outcomes), _MOST_PANELS), min(0.13 + 0.06 * len(looks), 0.6)
    tiers = -(-len(outcomes) // columns)
    figure = new_figure(tiers * (1.2 + step * len(rows)), min(WIDTH, 4 + 2.5 * columns))
    panels = list(figure.subplots(tiers, columns, sharey=True, squeeze=False).flat)
    for spare in panels[len(outcomes) :]:
        spare.remove()
    for result, own in drawn:
        axes = panels[outcomes.index(result.outcome)]
        for index, (key, look) in enumerate(looks.items()):
            shift = 0.7 * ((index + 0.5) / len(looks) - 0.5)
            found = [
                (
                    rows[p.heading, p.label] + shift,
                    p.figures.estimate,
                    p.figures.low,
                    p.figures.high,
                )
                for p in own
                if p.figures and series(result, p) == key and (p.heading, p.label) in rows
            ]
            if found:
                y, estimate, low, high = np.array(found, float).T
                axes.hlines(y, low, high, color=look["color"], lw=1.2)
                axes.plot(estimate, y, **look)
        zeros = {rows.get((p.heading, p.label)) for p in own if p.figures is None} - {None}
        axes.plot(np.zeros(len(zeros)), list(zeros), **dot(MUTED, markersize=3))
        if axes.get_title("left"):
            continue
        wording = f"\n{text(result.wording, 150 // (columns + 1), 2)}" if result.wording else ""
        axes.set_title(text(result.outcome, 150 // (columns + 1)) + wording)
        if (at := line(result)) is not None:
            axes.axvline(at, color=MUTED, lw=0.8, zorder=1)
        for (_, name), place in rows.items():
            if name is None and place:
                axes.axhline(place - 0.5, color=FAINT, lw=0.6)
        axes.xaxis.set_major_locator(MaxNLocator(7 - columns))
        if result.is_share:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="x")
    label_rows(panels[0], [heading if name is None else name for heading, name in rows])
    for axes in panels[: len(outcomes) : columns]:
        for tick, (_, name) in zip(axes.get_yticklabels(), rows, strict=True):
            tick.set_fontweight("bold" if name is None else "normal")
    left = f" (another {len(every) - len(rows):,} rows are not drawn)" * (len(every) > len(rows))
    figure.supxlabel(f"{label}, with its 95% interval{left}", color=MUTED)
    if len(looks) > 1:
        names = {key: ", ".join(filter(None, key)) or "this study" for key in looks}
        legend(figure, {names[key]: look for key, look in looks.items()})
    return figure
