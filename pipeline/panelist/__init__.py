"""Give questionnaires to LLM personas, keep every reply, and learn how far to trust the answers."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

__version__ = "0.1.0"

# Public name: its module. Loaded on first use, so that `panelist --help` starts at once.
_PUBLIC = {
    "PanelistError": "errors",
    "InputError": "errors",
    "EstimationError": "errors",
    "Instrument": "design.instrument",
    "Dataset": "store.dataset",
    "open": "store.dataset",
    "Study": "design.study",
    "init": "design.starter",
    "plan": "run.plan",
    "run": "run.api",
    "status": "store.status",
    "import_answers": "exchange.importing",
    "download": "exchange.download",
    "Survey": "store.survey",
    "Pooled": "analysis.source",
    "sample_explanations": "analysis.explanations",
    "describe": "analysis.describe",
    "compare": "analysis.compare",
    "language": "analysis.language",
    "ega": "analysis.ega",
    "reliability": "analysis.reliability",
    "dimensions": "analysis.dimensions",
    "cfa": "analysis.cfa",
    "grm": "analysis.grm",
    "forms": "analysis.forms",
    "irtree": "analysis.irtree",
    "fidelity": "analysis.fidelity",
    "rectify": "analysis.rectify",
    "report": "report.page",
    "figure": "report.figures",
    "audit": "audit.protocol",
    "release": "exchange.release",
    "verify": "exchange.verify",
    "merge": "exchange.merge",
    "generate_items": "items.generate",
    "adapt_items": "items.adapt",
    "code_items": "items.code",
    "export_items": "items.export",
    "check_items": "items.check",
    "train_predictor": "items.prediction.train",
}
__all__ = sorted(_PUBLIC)


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in _PUBLIC:
            raise AttributeError(f"module 'panelist' has no attribute {name!r}")
        return getattr(import_module(f"panelist.{_PUBLIC[name]}"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # `run`, `audit` and `report` name a function and a layer; importing the layer must not
        # hide the function.
        if not (name in _PUBLIC and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Package
