"""Answers that were asked for and not obtained, by cell and cause."""

import numpy as np
import polars as pl

from panelist.errors import quantity
from panelist.reporting.figures.drawing import stacked_bars
from panelist.reporting.phrases import joined, named
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Plot, Section

_MOST_CELLS = 30


def build(request: ReportRequest) -> Section:
    state = request.status
    lost, cells, notes, cautions = sum(state.lost.values()), state.cells, [], []
    # The counts follow the design's columns: got, lost, and then each cause.
    keys = cells.columns[: cells.width - 2 - len(state.lost)]
    got, missed, *causes = (cells[name].to_numpy() for name in cells.columns[len(keys) :])
    shares, plots = missed / np.maximum(got + missed, 1), []
    if lost:
        worst = np.argsort(-shares, kind="stable")[:_MOST_CELLS]
        labels = [named({key: cells[key][int(row)] for key in keys}) or "all" for row in worst]
        reasons = joined(f"{count:,} {cause}" for cause, count in state.lost.items())
        cautions.append(
            f"{quantity(lost, 'answer')} of {lost + state.answers:,} could not be used ({reasons})."
            + (f" Loss reaches {shares.max():.1%} in {labels[0]}." if cells.height > 1 else "")
            + " Loss is seldom random, so what remains may be biased."
        )
        parts = {c: (n / (got + missed))[worst] for c, n in zip(state.lost, causes, strict=True)}
        most = f" The {len(worst)} cells with most loss." if len(worst) < cells.height else ""
        figure = stacked_bars(labels, parts, "Share of the cell's answers")
        plots = [Plot("cells", figure, f"Answers lost, by cell and cause.{most}")]
        cells = cells.with_columns(pl.Series("share lost", shares))
        notes = cautions[:1]
    elif state.answers:
        notes.append(f"None of the {state.answers:,} answers in the dataset is missing.")
    if state.no_answer:
        notes.append(
            f"{quantity(state.no_answer, 'answer')} chose an option that gets no score, such as "
            "“Don't know”. That is not loss, but such an answer counts towards no total."
        )
    if state.not_shown:
        notes.append(
            f"The survey's flow skipped a question {quantity(state.not_shown, 'time')}. That is "
            "not loss."
        )
    if state.remaining_calls:
        cautions.append(
            f"The run is unfinished: {state.remaining_calls:,} of {state.planned_calls:,} calls "
            "remain, so the figures will change."
        )
    if state.warnings:
        cautions.append(state.warnings[0])
    if request.dataset.manifest.kind == "import":
        notes.append("These answers were imported, so any dropped before that are not counted.")
    if request.where or request.instrument:
        notes.append("Loss is counted over the whole dataset, not only the part in this report.")
    return Section(
        intro="Refusals and unreadable replies are not random, so they are counted in each cell.",
        cautions=cautions,
        plots=plots,
        notes=notes,
        tables={"Answers by cell": cells},
        warnings=state.warnings,
        methods=f"Of {lost + state.answers:,} answers, {lost:,} were missing." if lost else "",
    )
