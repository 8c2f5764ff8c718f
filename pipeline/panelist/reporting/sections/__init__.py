"""The report's sections, in the order of the page.

To add one, write a module here with `build(request) -> Section`, and give it a line in `SECTIONS`.
`build` raises `Unsupported` to say why the data cannot support it. A module's `FIGURES` are what
`panelist.figure` can draw.
"""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple


class SectionEntry(NamedTuple):
    title: str
    module: str
    on_request: bool = False


_CFA = "measurement.confirmatory"
SECTIONS = {
    "audit": SectionEntry("Audit", "audit"),
    "design": SectionEntry("Design", "design"),
    "assignment": SectionEntry("Assignment", "assignment"),
    "loss": SectionEntry("Lost answers", "loss"),
    "toplines": SectionEntry("Toplines", "toplines"),
    "items": SectionEntry("Each question", "items.answers"),
    "open": SectionEntry("Open answers", "items.open_answers"),
    "distributions": SectionEntry("Distributions", "distributions"),
    "comparisons": SectionEntry("Comparisons", "comparisons"),
    "effects": SectionEntry("Effects", "effects"),
    "fidelity": SectionEntry("Fidelity to humans", "fidelity"),
    "calibration": SectionEntry("Calibrated shares", "calibration.shares", on_request=True),
    "twins": SectionEntry("Twins of real people", "calibration.twins", on_request=True),
    "reliability": SectionEntry("Reliability", "measurement.reliability"),
    "generalizability": SectionEntry("Sources of variance", "scores.generalizability"),
    "correlations": SectionEntry("Correlations between scores", "scores.correlations"),
    "networks": SectionEntry("Networks and item stability", "measurement.networks"),
    "dimensions": SectionEntry("Number of factors", "measurement.dimensions"),
    "cfa": SectionEntry("Confirmatory factor analysis", f"{_CFA}.cfa"),
    "syntax": SectionEntry("The written factor model", f"{_CFA}.syntax", on_request=True),
    "bifactor": SectionEntry("Bifactor model", f"{_CFA}.bifactor", on_request=True),
    "method_factors": SectionEntry("Method factors", f"{_CFA}.method_factors", on_request=True),
    "invariance": SectionEntry("Invariance between groups", f"{_CFA}.invariance", on_request=True),
    "partial": SectionEntry("Items that differ", f"{_CFA}.partial", on_request=True),
    "grm": SectionEntry("Item response model", "measurement.grm"),
    "bayes": SectionEntry("Bayesian item response model", "measurement.bayes", on_request=True),
    "forms": SectionEntry("Versions of the test", "measurement.forms"),
    "irtree": SectionEntry("Response trees", "measurement.irtree", on_request=True),
    "language": SectionEntry("Language", "language"),
    "explanations": SectionEntry("Explanations", "explanations"),
}

# Ratings that stand alone measure no one thing, so these are made of them only on request.
OF_SCALES = ("reliability", "generalizability", "networks", "dimensions", "cfa", "grm", "forms")
# These are always on request, and take a scale too.
OF_FACTORS = ("syntax", "bifactor", "method_factors", "invariance", "partial", "bayes", "irtree")
# A poll with nothing to compare is told by its shares, and gets these only on request.
OF_TOTALS = ("distributions", "comparisons", "correlations")
# The sections that take each reply for a person, with what they find.
OF_STRUCTURE = {
    "networks": "Which items form a dimension",
    "dimensions": "The number of factors",
    "grm": "Where the scores are most precise",
    "bayes": "Where the scores are most precise",
}


def module(key: str) -> ModuleType:
    return import_module(f"{__name__}.{SECTIONS[key].module}")
