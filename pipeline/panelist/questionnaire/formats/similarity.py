"""Semantic similarity rating: the model's own words, as probabilities for the options."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from panelist.questionnaire.formats.free_text import read_prose
from panelist.questionnaire.formats.reading import Reading

Embed = Callable[[Sequence[str]], NDArray[np.float32]]


def rate(similarities: NDArray[np.float64]) -> NDArray[np.float64]:
    """From cosines (anchor sets × options) to a probability for each option.

    Within a set, p(option) ∝ its cosine less the set's lowest; the sets are then averaged.
    """
    above = similarities - similarities.min(axis=1, keepdims=True)
    above[above.sum(axis=1) == 0] = 1
    return (above / above.sum(axis=1, keepdims=True)).mean(axis=0)


class SimilarityReader:
    """`embed` gives unit vectors; each of `anchors` has a statement for every option's code."""

    def __init__(self, anchors: Sequence[Mapping[int, str]], embed: Embed) -> None:
        self._embed = embed
        self._anchors = np.array([embed([one[code] for code in sorted(one)]) for one in anchors])

    def read(self, text: str | None, finish_reason: str | None) -> Reading:
        reading = read_prose(text, finish_reason)
        if reading.status == "ok":
            # One text at a time, so that no rounding depends on which replies came together.
            vector = self._embed([reading.explanations[0] or ""])[0]
            probabilities = rate((self._anchors @ vector).astype(np.float64))
            reading.probabilities = [probabilities.round(6).tolist()]
        return reading
