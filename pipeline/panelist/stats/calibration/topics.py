"""Which questions are on a new topic, where nobody says what survey each belongs to."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.stats import hypergeom

from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.calibration.questions import Questions

_NEIGHBOURS = 8
_MOST_TOPICS = 15


def topic_distances(questions: Questions) -> Floats:
    """Mostly by wording. The personas' answers decide where there is none."""
    distances = questions.distances
    return distances["meaning"] + distances["words"] / 2 + distances["correlation"] / 10


def topics(distances: Floats) -> Ints:
    """Each question's topic, by Ward's clustering."""
    tree = linkage(squareform(np.sqrt(distances), checks=False), "ward")
    count = int(np.clip(len(distances) // 5, 3, _MOST_TOPICS))
    found = fcluster(tree, count, "maxclust").astype(np.int64)
    return found if found.max() > 1 else np.arange(len(found)) % count


def on_new_topic(distances: Floats, known: Mask) -> Mask:
    """The unknown questions that do not lie among the known ones as a random choice would.

    Either they lie `among_unknown` ones, or the nearest known one is further off than it is for any
    known one. Where most are new, and some lie together, all are.
    """
    nearest = _from_others(distances)[:, known].min(axis=1)
    together = among_unknown(distances, known)
    new = together | (~known & (nearest > nearest[known].max() + 1e-9))
    return ~known if new.sum() > (~known).sum() / 2 and together.any() else new


def among_unknown(distances: Floats, known: Mask) -> Mask:
    """The unknown questions with fewer known neighbours than chance gives (p < .01)."""
    apart, count = _from_others(distances), min(_NEIGHBOURS, len(known) - 1)
    neighbours = np.argsort(apart, axis=1, kind="stable")[:, :count]
    chance = hypergeom.cdf(known[neighbours].sum(axis=1), len(known) - 1, known.sum(), count)
    # Among equally distant questions, the first few are no nearer than the rest.
    return ~known & (chance < 0.01) & (apart.min(axis=1) < np.median(apart, axis=1))


def _from_others(distances: Floats) -> Floats:
    return distances + np.diag(np.full(len(distances), np.inf))
