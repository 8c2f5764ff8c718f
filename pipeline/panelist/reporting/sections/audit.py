"""The verdict of `panelist audit`, where the dataset has one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure

from panelist.analysis.result import Results
from panelist.dataset.layout import AUDIT
from panelist.reporting.figures.drawing import (
    INK,
    MUTED,
    FigureKind,
    dot,
    label_rows,
    legend,
    panels,
)
from panelist.reporting.phrases import named, quantity
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported
from panelist.validity.criteria import RELIABILITY, VALIDITY, unassessed
from panelist.validity.verdict import Verdict, stored_verdict

_IN_FULL, _MOST_HEADLINES = 2, 12
_OUTCOMES = {
    "passed": dot("#009e73", "o", markersize=6),
    "failed": dot("#d55e00", "X", markersize=7),
    "not assessed": dot(MUTED, "o", markerfacecolor="white"),
}
_THRESHOLD: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 0.8}


def build(request: ReportRequest) -> Section:
    if not (verdicts := stored_verdict(request.dataset)):
        if (request.dataset.path / AUDIT).exists():
            raise Unsupported(
                "The stored verdict is not of the present answers.", "Run `panelist audit` again."
            )
        raise Unsupported(
            "These answers have not been audited.", "`panelist audit` gives a verdict."
        )
    public = request.dataset.models
    verdicts = Results(
        replace(one, group={name: public.get(level, level) for name, level in one.group.items()})
        for one in verdicts
    )
    lines = [
        (
            (f"{name}: " if (name := named(verdict.group)) else "") + verdict.headline(),
            verdict.summary().removeprefix(verdict.headline()) * (len(verdicts) <= _IN_FULL),
        )
        for verdict in verdicts
    ]
    if len(lines) > _MOST_HEADLINES:
        reliable = sum(verdict.reliability == "passed" for verdict in verdicts)
        valid = sum(verdict.passed for verdict in verdicts)
        lines = [
            (f"Of {len(lines):,} scores, {reliable:,} are reliable and {valid:,} also valid.", "")
        ]
    failed = sum("failed" in (verdict.reliability, verdict.validity) for verdict in verdicts)
    narrowed = request.where or request.instrument
    return Section(
        intro="Reliability comes first: internal consistency, another wording, and another order "
        "of the options. Only where all three pass is validity judged.",
        verdict=lines,
        cautions=[
            f"{quantity(failed, 'audited score')} failed the audit. Findings about such a score "
            "describe the model's answers, and not the trait that the instrument names."
        ]
        if failed
        else (),
        plots=FIGURES[0].plots(
            verdicts,
            "Each criterion with its interval (95%; 90% for RMSEA) and its threshold. Lower is "
            "better for RMSEA, which also needs a good CFI to pass.",
            per=12,
        ),
        results=verdicts,
        shown=("Criteria",) if len(verdicts) <= _IN_FULL else (),
        notes=["The verdict is of all the audited answers, not only those in this report."]
        if narrowed
        else (),
        methods="Reliability (internal consistency, alternate form, option order) and, where that "
        "passed, validity (convergent, concurrent, factorial) were audited with the criteria and "
        "thresholds of a validation of the Ambivalent Sexism Inventory (Jung, n.d.).",
    )


def draw(verdicts: Sequence[Verdict]) -> Figure:
    rows = [", ".join(filter(None, [named(v.group), v.scale])) or v.instrument for v in verdicts]
    figure, every = panels(6, 3, 0.85 + 0.22 * len(rows), sharey=True)
    for axes, name in zip(every, RELIABILITY + VALIDITY, strict=True):
        blank = unassessed(name)
        for row, criterion in enumerate(verdict.criterion(name) for verdict in verdicts):
            look = _OUTCOMES[criterion.outcome]
            if criterion.value is None:
                left, shade = axes.get_yaxis_transform(), look["color"]
                x = 0.03 if blank.threshold > 0.5 else 0.6  # Clear of the threshold's line.
                axes.text(x, row, criterion.outcome, c=shade, va="center", transform=left)
                continue
            axes.hlines(row, *(criterion.interval or (0, 0)), color=look["color"], linewidth=1.2)
            axes.plot(criterion.value, row, clip_on=False, **look)
        axes.axvline(blank.threshold, **_THRESHOLD)
        low, high = axes.get_xlim()
        axes.set_xlim(min(low, 0), max(high, 0.1 if name == "factorial_validity" else 1))
        axes.set(title=blank.title.capitalize(), xlabel=blank.statistic)
        label_rows(axes, rows)
    legend(figure, _OUTCOMES | {"threshold": _THRESHOLD})
    return figure


FIGURES = (FigureKind("criteria", Verdict, "criteria", draw),)
