"""One analysis's figure, outside any report."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from panelist.analysis.result import Result
from panelist.errors import EstimationError, InputError
from panelist.report.drawing import FORMATS, rendered, styled
from panelist.report.sections import SECTIONS, module
from panelist.store.files import replacing

MAX_RESULTS = 200


def figure(
    results: Result | Sequence[Result], path: str | Path | None = None, *, kind: str | None = None
) -> Figure:
    """The report's figure of one result, or of several of one analysis side by side.

    It is saved where `path` ends in .svg, .pdf or .png. `kind` chooses among an analysis's figures:
    `ega` has "network" and "stability".
    """
    every = [results] if isinstance(results, Result) else list(results)
    if not 0 < len(every) <= MAX_RESULTS or len({type(result) for result in every}) > 1:
        raise InputError(f"A figure takes 1 to {MAX_RESULTS} results, all of one analysis.")
    form = None if path is None else Path(path).suffix.lower()[1:]
    if form is not None and form not in FORMATS:
        raise InputError(f"Cannot draw to {path}. End the name in .svg, .pdf or .png.")
    offered = {
        drawing.name: drawing
        for key in SECTIONS
        for drawing in getattr(module(key), "DRAWINGS", ())
        if isinstance(every[0], drawing.of)
    }
    if not offered or (kind and kind not in offered):
        raise InputError(
            f"{type(every[0]).__name__} has no {f'{kind!r} ' if kind else ''}figure."
            + (f" Choose from: {', '.join(offered)}." if offered else "")
        )
    drawing = offered[kind or next(iter(offered))]
    if not (usable := drawing.usable(every)):
        reasons = dict.fromkeys(warning for result in every for warning in result.warnings)
        raise EstimationError(" ".join([f"There is no {drawing.name} to draw.", *reasons]))
    with styled():
        drawn = drawing.draw(usable)
        if path is not None and form:
            with replacing(Path(path).expanduser()) as file:
                file.write(rendered(drawn, form))
    return drawn
