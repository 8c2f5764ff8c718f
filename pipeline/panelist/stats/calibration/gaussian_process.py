"""A Gaussian process over options: alike options of alike questions have alike errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import inv

from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.calibration.questions import Questions


class KernelTerm(NamedTuple):
    """variance × exp(-Σ rate × squared distance), over `Questions.distances` and the options'."""

    variance: float
    questions: Mapping[str, float]
    position: float
    label: float = 0
    share: float = 0


# Fitted by marginal likelihood to OpinionQA's 391 questions with counts, and rounded.
KERNEL = (
    KernelTerm(
        6.5, {"meaning": 0.4, "correlation": 0.08, "loadings": 0.75, "mean": 2.7}, 13, 0.27, 0.1
    ),
    KernelTerm(1.0, {"meaning": 0.04, "words": 0.5}, 10, 0.08, 1.3),
    KernelTerm(2.0, {"meaning": 0.07, "options": 0.25, "mean": 1.8}, 2, 6.4),
    KernelTerm(0.4, {"correlation": 1.5, "mean": 8.5, "sd": 14}, 10, 0, 2),
    KernelTerm(1.6, {"subject": 1.6}, 16),
)
WORDING_KERNEL = (
    KernelTerm(6.5, {"meaning": 0.5}, 13, 0.27),
    KernelTerm(2.0, {"meaning": 0.04, "words": 0.5}, 10, 0.08),
    KernelTerm(2.0, {"meaning": 0.07, "options": 0.25}, 2, 6.4),
    KernelTerm(2.5, {"subject": 1.6}, 16),
)
_BLOCK = 256


def covariance(questions: Questions, terms: Sequence[KernelTerm], known: Mask) -> Floats:
    """All options × those of the `known` questions."""
    owner, wording, roots = questions.owner, questions.wording, np.sqrt(questions.shares)
    columns = np.flatnonzero(known[owner])
    between = [
        sum(rate * questions.distances[name] for name, rate in term.questions.items())
        for term in terms
    ]
    # An unordered option has no position, so its label takes that part.
    loose = ~questions.ordered[owner]
    found = np.zeros((len(owner), len(columns)))
    for start in range(0, len(owner), _BLOCK):
        rows: Ints = np.arange(start, min(start + _BLOCK, len(owner)))[:, None]
        label = 2 - 2 * wording.label_meaning[wording.labels[rows], wording.labels[columns]]
        position = (questions.position[rows] - questions.position[columns]) ** 2
        position += 0.1 * label * (loose[rows] & loose[columns])
        share, alike = (roots[rows] - roots[columns]) ** 2, loose[rows] == loose[columns]
        for term, apart in zip(terms, between, strict=True):
            exponent = term.position * position + term.label * label + term.share * share
            exponent += np.asarray(apart)[owner[rows], owner[columns]]
            found[start : start + _BLOCK] += term.variance * np.exp(-exponent) * alike
    return found


@dataclass(frozen=True)
class GaussianProcess:
    """`covariance` is all options × the `known` ones. `noise` is each option's own variance.

    One inverse serves every fold (Rasmussen & Williams, 2006, section 5.4.2).
    """

    covariance: Floats
    variance: float
    known: Mask
    noise: Floats

    @cached_property
    def _precision(self) -> Floats:
        return inv(self.covariance[self.known] + np.diag(self.noise[self.known]), assume_a="pos")

    def held_out(self, values: Floats, rows: Mask) -> tuple[Floats, Floats]:
        """The mean and SD of some known options, given the `values` of the other known ones."""
        own = rows[self.known]
        precision = self._precision[own]
        spread = inv(precision[:, own], assume_a="pos")
        mean = values[rows] - spread @ (precision @ values[self.known])
        return mean, np.sqrt(spread.diagonal())

    def predicted(self, values: Floats, rows: Mask) -> tuple[Floats, Floats]:
        """The mean and SD of other options, given the `values` of all the known ones."""
        weights = self.covariance[rows] @ self._precision
        explained = (weights * self.covariance[rows]).sum(axis=1)
        return weights @ values[self.known], np.sqrt(self.variance + self.noise[rows] - explained)
