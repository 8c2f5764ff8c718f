"""One analysis's figure, outside any report."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from panelist.analysis.descriptive.describe import Description
from panelist.analysis.descriptive.items.results import ItemDescription
from panelist.analysis.result import Result
from panelist.errors import EstimationError, InputError
from panelist.files.atomic import replacing
from panelist.reporting.figures import similarity
from panelist.reporting.figures.drawing import FORMATS, FigureKind, render_figure, styled
from panelist.reporting.sections import SECTIONS, module


def figure(
    results: Result | Sequence[Result], path: str | Path | None = None, *, kind: str | None = None
) -> Figure:
    """Draw the figure that the report would show for an analysis, and return it.

    - `results` is what an analysis returned, or one result from it. Several results are drawn side
      by side, and must all be of the same analysis.
    - `path` is a file in which to save the figure. It must end in .svg, .pdf or .png.
    - `kind` chooses the figure where an analysis has several, and the first is the default. `ega`
      has "network" and "stability". `effects` has "effects", "means", "interactions" and
      "position". `fidelity` has "subscales", "items" and "variance". `grm` has "information" and
      "items". `calibrate` has "shares" and "validation". A `Cfa` has "loadings" and "bifactor", and
      a `CfaInvariance` has "fit" and "differences".

    The figure is Matplotlib's, so a notebook shows it and you can change it further.
    """
    every = [results] if isinstance(results, Result) else list(results)
    if any(isinstance(result, Description) for result in every):
        every = [result for result in every if not isinstance(result, ItemDescription)]
    if len({type(result) for result in every}) != 1:
        raise InputError("A figure takes one or more results, all of one analysis.")
    form = None if path is None else Path(path).suffix.lower()[1:]
    if form is not None and form not in FORMATS:
        raise InputError(f"Cannot draw to {path}.", "End the name in .svg, .pdf or .png.")
    offered = _kinds(every[0], kind)
    if not offered or (kind and kind not in offered):
        raise InputError(
            f"{type(every[0]).__name__} has no {f'{kind!r} ' if kind else ''}figure.",
            f"Choose from: {', '.join(offered)}." if offered else "",
        )
    chosen = offered[kind or next(iter(offered))]
    if len(every) > chosen.most:
        raise InputError(f"A figure takes up to {chosen.most:,} results.", "Draw them in parts.")
    if not (usable := chosen.usable(every)):
        reasons = dict.fromkeys(warning for result in every for warning in result.warnings)
        raise EstimationError(" ".join([f"There is no {chosen.name} to draw.", *reasons]))
    with styled():
        drawn = chosen.draw(usable)
        if path is not None and form:
            with replacing(Path(path).expanduser()) as file:
                file.write(render_figure(drawn, form))
    return drawn


def _kinds(result: Result, wanted: str | None) -> dict[str, FigureKind[Any]]:
    """The figures of such results, up to the one wanted; later modules need not be imported."""
    found: dict[str, FigureKind[Any]] = {}
    for owner in chain([similarity], map(module, SECTIONS)):
        found |= {d.name: d for d in getattr(owner, "FIGURES", ()) if isinstance(result, d.of)}
        if found and wanted in (None, *found):
            break
    return found
