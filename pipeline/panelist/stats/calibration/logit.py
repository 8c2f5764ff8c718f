"""A conditional logit from what is known of each option to its share among humans."""

from dataclasses import dataclass

import numpy as np

from panelist.stats.arrays import Floats, Mask
from panelist.stats.calibration.questions import Questions

# Added to a share before its logarithm is taken, since personas leave many options empty.
_FLOOR = 0.005
_MOST_POSITIONS, _MOST_CROSSED, _MOST_LABELS = 11, 7, 40


@dataclass(frozen=True)
class Logit:
    """Shares ∝ exp(offset + features · β), with the penalty ‖β‖²/2 (McFadden, 1974).

    Each question weighs as one answer, so a feature's scale is the prior SD of its effect.
    """

    questions: Questions
    features: Floats
    offset: Floats

    def shares(self, published: Floats, training: Mask) -> Floats:
        """Every option's share, from a fit to the `training` questions by Newton's method."""
        questions, rows = self.questions, training[self.questions.owner]
        target, beta = np.where(rows, published, 0), np.zeros(self.features.shape[1])

        def fitted(beta: Floats) -> tuple[Floats, float]:
            utility = self.offset + self.features @ beta
            utility -= np.maximum.reduceat(utility, questions.starts)[questions.owner]
            logs = utility - np.log(questions.sums(np.exp(utility)))[questions.owner]
            return np.exp(logs), float(beta @ beta / 2 - target @ logs)

        shares, loss = fitted(beta)
        for _ in range(50):
            weighted = (shares * rows)[:, None] * self.features
            means = questions.sums(weighted)
            hessian = weighted.T @ self.features - means.T @ means + np.eye(len(beta))
            gradient = self.features.T @ (target - shares * rows) - beta
            step = np.linalg.solve(hessian, gradient)
            if step @ gradient < 1e-6:
                break
            while (trial := fitted(beta + step))[1] > loss:
                step /= 2
            beta, (shares, loss) = beta + step, trial
        return shares


def without_personas(questions: Questions) -> Logit:
    """Only an option's position and label count."""
    return Logit(questions, _of_options(questions), np.zeros(len(questions.owner)))


def with_personas(questions: Questions) -> Logit:
    """The personas' shares count too. With nothing to learn from, all options are alike."""
    roots, owner, crossed = np.sqrt(questions.shares), questions.owner, []
    for size, rows in _by_size(questions, _MOST_CROSSED):
        all_roots = np.zeros((len(owner), size))
        all_roots[rows] = roots[questions.starts[owner[rows], None] + np.arange(size)]
        crossed += [all_roots * (questions.rank == rank)[:, None] for rank in range(size)]
    features = np.hstack([_of_options(questions), 3 * _of_personas(questions), *crossed])
    return Logit(questions, features, np.zeros(len(owner)))


def near_personas(questions: Questions) -> Logit:
    """With nothing to learn from, the personas are right."""
    features = np.hstack([_of_options(questions) / 3, _of_personas(questions)])
    return Logit(questions, features, np.log(questions.shares + _FLOOR))


def _of_options(questions: Questions) -> Floats:
    centred, labels = 2 * questions.position - 1, questions.wording.labels
    columns = [centred, centred**2]
    for size, rows in _by_size(questions, _MOST_POSITIONS):
        columns += [3.0 * (rows & (questions.rank == rank)) for rank in range(size)]
    counts = np.bincount(labels)
    common = np.argsort(-counts, kind="stable")[:_MOST_LABELS]
    # A label that always stands in one place adds little to that place.
    scale = np.where(questions.ordered[questions.owner], 0.3, 2.0)
    return np.column_stack([*columns, *(scale * (labels == k) for k in common if counts[k] > 2)])


def _of_personas(questions: Questions) -> Floats:
    shares, owner = questions.shares, questions.owner
    roots, ordered = np.sqrt(shares), questions.ordered[owner]
    before = np.roll(roots, 1) * (ordered & (questions.rank > 0))
    after = np.roll(roots, -1) * (ordered & (questions.rank < questions.sizes[owner] - 1))
    away = 2 * np.abs(questions.position - questions.mean[owner])
    return np.column_stack([shares, roots, np.log(shares + _FLOOR) / 4, before, after, away])


def _by_size(questions: Questions, most: int) -> list[tuple[int, Mask]]:
    """For each number of ordered options, the options of the questions that have so many."""
    sizes = np.where(questions.ordered, questions.sizes, 0)
    return [(size, sizes[questions.owner] == size) for size in np.unique(sizes) if 0 < size <= most]
