"""The report's sections, in the order of the page.

To add one, write a module here with `build(inquiry) -> Section`, and give it a line in `SECTIONS`.
`build` raises `Unsupported` to say why the data cannot support it. A module's `DRAWINGS` are what
`figures.figure` can draw.
"""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple


class Entry(NamedTuple):
    title: str
    on_request: bool = False


SECTIONS = {
    "audit": Entry("Audit"),
    "design": Entry("Design"),
    "loss": Entry("Lost answers"),
    "distributions": Entry("Distributions"),
    "comparisons": Entry("Comparisons"),
    "fidelity": Entry("Fidelity to humans"),
    "reliability": Entry("Reliability"),
    "networks": Entry("Networks and item stability"),
    "dimensions": Entry("Number of factors"),
    "cfa": Entry("Confirmatory factor analysis"),
    "invariance": Entry("Measurement invariance", on_request=True),
    "grm": Entry("Item response model"),
    "bayes": Entry("Bayesian item response model", on_request=True),
    "forms": Entry("Versions of the test"),
    "irtree": Entry("Response trees", on_request=True),
    "language": Entry("Language"),
    "explanations": Entry("Explanations"),
}


def module(key: str) -> ModuleType:
    return import_module(f"{__name__}.{key}")
