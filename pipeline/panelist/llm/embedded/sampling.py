"""From logits to probabilities, and seeded draws from them."""

from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.typing import NDArray

from panelist.llm.base import Fault


@dataclass(frozen=True, slots=True)
class Sampler:
    temperature: float
    top_p: float
    top_k: int | None

    def probabilities(self, logits: NDArray[np.float32]) -> NDArray[np.float64]:
        """Temperature, then top-k, then top-p, in the order of transformers and vLLM."""
        if not np.isfinite(logits).all():
            raise Fault("fatal", "The model's output is not finite, so its weights are damaged.")
        if self.temperature == 0:
            return (np.arange(len(logits)) == logits.argmax()).astype(np.float64)
        weights = np.exp((logits.astype(np.float64) - logits.max()) / self.temperature)
        if self.top_k or self.top_p < 1:
            order = np.argsort(-logits, kind="stable")
            mass = np.cumsum(weights[order[: self.top_k]])
            weights[order[np.searchsorted(mass, self.top_p * mass[-1]) + 1 :]] = 0
        return weights / weights.sum()


def draw(probabilities: NDArray[np.float64], random: Random) -> int:
    """An index, by inversion. Python keeps `Random.random` the same in all its versions."""
    mass = np.cumsum(probabilities)
    return int(np.searchsorted(mass, random.random() * mass[-1], side="right"))
