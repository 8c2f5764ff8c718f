"""Where the variance of the answers comes from, and how large a study would have to be."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from panelist.analysis.samples.units import MIN_UNITS
from panelist.analysis.scores.facets import CELL, ITEM, PERSONA, REPEAT, RESIDUAL
from panelist.analysis.scores.generalizability import (
    Generalizability,
    UnnamedFacet,
    generalizability,
)
from panelist.reporting.figures.drawing import FigureKind, stacked_bars
from panelist.reporting.phrases import span, title
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported

_QUICK_ANSWERS = 300_000
_MOST_TERMS = 7
_WORDS = {CELL: "condition", REPEAT: "repeat of the same prompt"}


def build(request: ReportRequest) -> Section:
    if request.count("persona_id") == request.count("respondent_id", "variant"):
        raise Unsupported("Each respondent answered once, so G would only repeat alpha.")
    answers = sum(sample.keyed.size for sample in request.samples)
    if answers > _QUICK_ANSWERS and "generalizability" not in request.requested:
        raise Unsupported(
            f"With {answers:,} answers this is slow.", 'Ask for it: `include="generalizability"`.'
        )
    try:
        results = request.run(generalizability)
    except UnnamedFacet as error:
        raise Unsupported(error.problem, "Name a table's conditions in `factors=`.") from None
    known = [
        result for result in results if result.g is not None and result.levels[PERSONA] >= MIN_UNITS
    ]
    findings = []
    if known:
        shares = span((result.shares[PERSONA] for result in known), ".0%")
        findings.append(
            f"Stable differences between personas make up {shares} of the variance of single "
            "answers. A persona's mean over all its answers has a reliability (G) of "
            f"{span(result.g or 0 for result in known)}."
        )
    return Section(
        intro="How much of the variation in single answers is due to the persona, the condition "
        "(cell), the model, the item, or chance in a repeat. G is a reliability that counts all of "
        "these as error in ranking personas, and phi does so for their absolute scores. The "
        "decision study gives the personas and repeats that would fix one condition's mean total "
        "to within the margin.",
        findings=findings,
        plots=FIGURES[0].plots(
            results,
            f"Shares of variance. “{PERSONA} × {ITEM}” means that personas differ in which items "
            "they rate highly, and likewise for other pairs.",
            per=24,
        ),
        results=results,
        methods="Variance components of a random-effects model gave generalizability "
        "coefficients and a decision study (Brennan, 2001).",
    )


def draw(results: Sequence[Generalizability]) -> Figure:
    terms = dict.fromkeys(term for result in results for term in result.components)
    shares = {term: np.array([r.shares.get(term, 0) for r in results]) for term in terms}
    largest = sorted(shares, key=lambda term: (term != RESIDUAL, -shares[term].sum()))
    parts = {
        _WORDS.get(term) or " × ".join(_WORDS.get(one, one) for one in term.split(":")): own
        for term, own in shares.items()
        if term in largest[:_MOST_TERMS]
    }
    if len(shares) > _MOST_TERMS:
        parts["other terms"] = 1 - np.sum([*parts.values()], axis=0)
    return stacked_bars([title(result) for result in results], parts, "Share of the variance")


FIGURES = (FigureKind("components", Generalizability, "components", draw),)
