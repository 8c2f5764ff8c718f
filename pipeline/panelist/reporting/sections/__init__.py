"""The report's sections, in the order of the page.

To add one, write a module here with `build(request) -> Section`, and give it a line in `SECTIONS`.
`build` raises `Unsupported` to say why the data cannot support it. A module's `DRAWINGS` are what
`figures.figure` can draw.
"""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple


class Entry(NamedTuple):
    title: str
    module: str
    on_request: bool = False


SECTIONS = {
    "audit": Entry("Audit", "audit"),
    "design": Entry("Design", "design"),
    "loss": Entry("Lost answers", "loss"),
    "distributions": Entry("Distributions", "distributions"),
    "comparisons": Entry("Comparisons", "comparisons"),
    "fidelity": Entry("Fidelity to humans", "fidelity"),
    "reliability": Entry("Reliability", "measurement.reliability"),
    "networks": Entry("Networks and item stability", "measurement.networks"),
    "dimensions": Entry("Number of factors", "measurement.dimensions"),
    "cfa": Entry("Confirmatory factor analysis", "measurement.cfa"),
    "invariance": Entry("Measurement invariance", "measurement.invariance", on_request=True),
    "grm": Entry("Item response model", "measurement.grm"),
    "bayes": Entry("Bayesian item response model", "measurement.bayes", on_request=True),
    "forms": Entry("Versions of the test", "measurement.forms"),
    "irtree": Entry("Response trees", "measurement.irtree", on_request=True),
    "language": Entry("Language", "language"),
    "explanations": Entry("Explanations", "explanations"),
}


def module(key: str) -> ModuleType:
    return import_module(f"{__name__}.{SECTIONS[key].module}")
