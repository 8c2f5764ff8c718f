"""The verdict of `panelist audit`, where the dataset has one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure

from panelist.analysis.result import Results
from panelist.dataset.layout import AUDIT
from panelist.errors import quantity
from panelist.reporting.figures.drawing import (
    INK,
    MUTED,
    FigureKind,
    dot,
    label_rows,
    legend,
    panels,
)
from panelist.reporting.phrases import named
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported
from panelist.validity.criteria import CONTENT, JUNG, PANELIST, PROTOCOLS, RELIABILITY
from panelist.validity.verdict import Verdict, stored_verdict

_IN_FULL, _MOST_HEADLINES = 2, 12
_OUTCOMES = {
    "passed": dot("#009e73", "o", markersize=6),
    "failed": dot("#d55e00", "X", markersize=7),
}
_OPEN = dot(MUTED, "o", markerfacecolor="white")
_RELIABILITY = (
    "Reliability comes first: internal consistency, another wording, and another order of the "
    "options. "
)
_THESIS = "a validation of the Ambivalent Sexism Inventory (Jung, 2025)"
# The introduction, the figure's caption and the methods.
_TEXTS = {
    PANELIST.name: (
        f"{_RELIABILITY}A valid score also agrees with other measures, fits its factor model, and "
        "follows what the items say. Where the data cannot decide, a criterion is not established.",
        "Each criterion with its 95% interval and its threshold. The CFI also needs a small SRMR "
        "to pass.",
        "Reliability (internal consistency, alternate form, option order) and validity "
        "(convergent, concurrent, factorial, content responsiveness) were audited. Alphas and "
        "correlations passed or failed where their 95% jackknife intervals over personas excluded "
        f"the thresholds of {_THESIS}. Factorial validity was judged by the robust CFI with its "
        "interval and the SRMR, and content responsiveness by reversed items, the discrimination "
        "of subscales and the pattern of item means. Alphas, correlations and the factor model "
        "were computed within the cells of the design, and an outcome that missing answers could "
        "change was left as not established.",
    ),
    JUNG.name: (
        f"{_RELIABILITY}Only where all three pass is validity judged. These criteria do not test "
        "whether answers follow what the items say.",
        "Each criterion with its interval (95%; 90% for RMSEA) and its threshold. Lower is better "
        "for RMSEA, which also needs a good CFI to pass.",
        "Reliability (internal consistency, alternate form, option order) and, where that passed, "
        "validity (convergent, concurrent, factorial) were audited with the criteria and "
        f"thresholds of {_THESIS}.",
    ),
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
    intro, caption, methods = _TEXTS[verdicts[0].protocol]
    return Section(
        intro=intro,
        verdict=lines,
        cautions=[
            f"{quantity(failed, 'audited score')} failed the audit. Findings about such a score "
            "describe the model's answers, and not the trait that the instrument names."
        ]
        if failed
        else (),
        plots=FIGURES[0].plots(verdicts, caption, per=12),
        results=verdicts,
        shown=("Criteria",) if len(verdicts) <= _IN_FULL else (),
        notes=["The verdict is of all the audited answers, not only those in this report."]
        if narrowed
        else (),
        methods=methods,
    )


def draw(verdicts: Sequence[Verdict]) -> Figure:
    rows = [", ".join(filter(None, [named(v.group), v.scale])) or v.instrument for v in verdicts]
    protocol = PROTOCOLS[verdicts[0].protocol]
    names = RELIABILITY + protocol.validity
    figure, every = panels(len(names), -(-len(names) // 2), 0.85 + 0.22 * len(rows), sharey=True)
    for axes, name in zip(every, names, strict=True):
        blank, found = protocol.blank(name), [verdict.criterion(name) for verdict in verdicts]
        for row, criterion in enumerate(found):
            look = _OUTCOMES.get(criterion.outcome, _OPEN)
            # The checks of content have a statistic each, and no axis in common.
            if criterion.value is None or name == CONTENT:
                left, shade = axes.get_yaxis_transform(), look["color"]
                behind = {"color": "white", "pad": 1}  # It may cross the threshold's line.
                words = criterion.outcome
                axes.text(
                    0.03, row, words, c=shade, va="center", size=7, transform=left, bbox=behind
                )
                continue
            axes.hlines(row, *(criterion.interval or (0, 0)), color=look["color"], linewidth=1.2)
            axes.plot(criterion.value, row, clip_on=False, **look)
        if name == CONTENT:
            axes.set_xticks([])
        else:
            axes.axvline(min(criterion.threshold for criterion in found), **_THRESHOLD)
            low, high = axes.get_xlim()
            axes.set_xlim(min(low, 0), max(high, 0.1 if blank.statistic == "RMSEA" else 1))
        axes.set_title(blank.title.capitalize(), size=8)
        axes.set_xlabel(blank.statistic)
        label_rows(axes, rows)
    legend(figure, _OUTCOMES | {protocol.open: _OPEN, "threshold": _THRESHOLD})
    return figure


FIGURES = (FigureKind("criteria", Verdict, "criteria", draw),)
