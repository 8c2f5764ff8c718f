"""A poll's questions as arrays, and how far apart any two of them are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from panelist.stats.arrays import Floats, Ints, Mask

_COMPONENTS = 5
# Personas who all but agree say nothing about what a question goes with.
_LEAST_SD = 0.0125


@dataclass(frozen=True)
class Wording:
    """Cosine similarities between questions, and between the distinct labels of their options.

    `meaning` is that of the whole text, `subject` that of the words that a question does not share
    with its battery, and `words` that of the words themselves. `labels` gives each option's row in
    `label_meaning`.
    """

    meaning: Floats
    subject: Floats
    words: Floats
    labels: Ints
    label_meaning: Floats


@dataclass(frozen=True)
class Questions:
    """Questions with `sizes` options each. An array of options has them question after question.

    `shares` are the personas'. `positions` is personas × questions: where among the options each
    persona answered, from 0 to 1, or NaN. `ordered` marks those whose options' order counts.
    """

    sizes: Ints
    shares: Floats
    positions: Floats
    weights: Floats
    ordered: Mask
    wording: Wording

    @cached_property
    def owner(self) -> Ints:
        """Each option's question."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def rank(self) -> Ints:
        """Each option's place in its question, from 0."""
        return np.arange(len(self.owner)) - self.starts[self.owner]

    @cached_property
    def position(self) -> Floats:
        """Each option's place from 0 to 1. Unordered options all stand in the middle."""
        return np.where(self.ordered[self.owner], self.rank / (self.sizes[self.owner] - 1), 0.5)

    @cached_property
    def mean(self) -> Floats:
        return self.sums(self.shares * self.position)

    def sums(self, values: Floats) -> Floats:
        """The sum over each question's options."""
        return np.add.reduceat(values, self.starts)

    def normalised(self, values: Floats) -> Floats:
        return values / self.sums(values)[self.owner]

    @cached_property
    def distances(self) -> dict[str, Floats]:
        """Squared distances between questions, by their wording and by the personas' answers."""
        wording, scores = self.wording, self._standardised()
        correlations, count = scores.T @ scores, len(self.sizes)
        top = (max(count - _COMPONENTS, 0), count - 1)
        values, vectors = eigh(correlations, subset_by_index=top)
        loadings = vectors * np.sqrt(np.maximum(values, 0))
        held = np.zeros((count, len(wording.label_meaning)))
        np.add.at(held, (self.owner, wording.labels), 1)
        options = held @ wording.label_meaning @ held.T
        lengths = np.sqrt(options.diagonal())
        sd = np.sqrt(np.maximum(self.sums(self.shares * self.position**2) - self.mean**2, 0))
        products = {
            "meaning": wording.meaning,
            "subject": wording.subject,
            "words": wording.words,
            "options": options / np.outer(lengths, lengths),
            "question": np.eye(count),
            "correlation": correlations,
            "loadings": loadings @ loadings.T,
            "mean": np.outer(self.mean, self.mean),
            "sd": np.outer(sd, sd),
        }
        return {name: _squared_distances(one) for name, one in products.items()}

    def _standardised(self) -> Floats:
        answered = ~np.isnan(self.positions) & self.ordered
        weights, values = self.weights[:, None] * answered, np.where(answered, self.positions, 0)
        weights = weights / np.maximum(weights.sum(axis=0), 1e-300)
        centred = np.sqrt(weights) * (values - (weights * values).sum(axis=0))
        return centred / np.maximum(np.linalg.norm(centred, axis=0), _LEAST_SD)


def _squared_distances(products: Floats) -> Floats:
    squares = products.diagonal()
    return np.maximum(squares[:, None] + squares - 2 * products, 0)
