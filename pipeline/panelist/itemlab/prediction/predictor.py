"""A trained predictor and its file, which is plain JSON."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from panelist.errors import InputError
from panelist.itemlab.prediction.methods import METHODS, Weights, correlation_logit, spearman_brown
from panelist.itemlab.prediction.wording import Array, WordingFeatures
from panelist.llm.embedder import Embedder

SHIPPED = Path(__file__).with_name("alpha.json")
ALPHA = "alpha"
LEVEL = 0.9
_FORMAT = 1
_PROBE = "I feel calm when I am with other people."


@dataclass(frozen=True)
class Link:
    """Between an outcome and the units in which a method learns it and its errors are even."""

    outcome: str
    method: str

    def forward(self, values: Array, scales: Sequence[WordingFeatures]) -> Array:
        return correlation_logit(values, _lengths(scales)) if self._stepped else values

    def back(self, values: Array, scales: Sequence[WordingFeatures]) -> Array:
        """`values` may hold several rows, each with one column a scale."""
        if self._stepped:
            return spearman_brown(values, _lengths(scales))
        return np.minimum(values, 1.0) if self.outcome == ALPHA else values

    @property
    def _stepped(self) -> bool:
        return self.outcome == ALPHA and METHODS[self.method].via_correlation


@dataclass(frozen=True)
class Predictor:
    outcome: str
    method: str
    embedder: str
    probe: list[float]
    """The start of one sentence's embedding, which knows the embedder under any name."""
    scales: int
    lengths: list[int]
    """The fewest and the most items of a training scale."""
    interval: Weights
    weights: Weights
    keying: Weights

    def predict(self, scale: WordingFeatures) -> tuple[float, tuple[float, float]]:
        """The outcome and its prediction interval at `LEVEL`."""
        centre = METHODS[self.method].predict(self.weights, [scale])
        bounds = centre + margins(self.interval, _lengths([scale]))
        value, low, high = Link(self.outcome, self.method).back(bounds, [scale])[:, 0].tolist()
        return value, (low, high)

    def fits(self, embedder: Embedder) -> bool:
        return np.allclose(probe(embedder), self.probe, atol=1e-3)

    def save(self, path: str | Path) -> None:
        content = {"format": _FORMAT} | {f.name: getattr(self, f.name) for f in fields(self)}
        lines = [f" {json.dumps(name)}: {json.dumps(_short(v))}" for name, v in content.items()]
        Path(path).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")

    @classmethod
    def load(cls, source: "str | Path | Predictor" = SHIPPED) -> "Predictor":
        if isinstance(source, Predictor):
            return source
        try:
            content = json.loads(Path(source).read_bytes())
            if content.pop("format") != _FORMAT or content["method"] not in METHODS:
                raise ValueError
            for part in ("interval", "weights", "keying"):
                content[part] = {name: np.array(v, float) for name, v in content[part].items()}
            return cls(**content)
        except OSError as error:
            raise InputError(f"Cannot read the predictor {source}: {error.strerror}.") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{source} is not a predictor.",
                "Make one with `panelist items train --out`.",
                place=source,
            ) from None


def fit_interval(errors: Array, lengths: Array) -> Weights:
    """Normalised conformal margins (Lei et al., 2018) from out-of-fold errors.

    Short scales are harder to predict, so an error is first divided by a + b / length, the
    least-squares fit to its size with neither term below zero.
    """
    from scipy.optimize import nnls

    terms = np.c_[np.ones(len(lengths)), 1 / lengths]
    spread = nnls(terms, np.abs(errors) + 1e-12)[0]
    tails = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
    quantiles = np.quantile(errors / (terms @ spread), tails, method="weibull")
    return {"spread": spread, "quantiles": quantiles}


def margins(interval: Weights, lengths: Array) -> Array:
    """What to add to each scale's prediction: rows for itself, its lower and its upper bound."""
    constant, slope = interval["spread"]
    return np.outer([0, *interval["quantiles"]], constant + slope / lengths)


def probe(embedder: Embedder) -> list[float]:
    return embedder.embed([_PROBE])[0, :8].tolist()


def _lengths(scales: Sequence[WordingFeatures]) -> Array:
    return np.array([len(scale) for scale in scales], dtype=float)


def _short(value: Any) -> Any:
    """Six significant digits, as the embeddings hold no more."""
    if isinstance(value, dict):
        return {name: _short(array.tolist()) for name, array in value.items()}
    if isinstance(value, list):
        return [_short(inner) for inner in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value
