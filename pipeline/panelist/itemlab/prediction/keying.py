"""Which items of a scale point the other way.

Each pair of items gets the log odds that the two are keyed alike, from five cues: their cosine
along directions learnt from keyed scales, their negations, their desirability, their similarity
and a constant. An item's evidence is the mean over its pairs.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from panelist.itemlab.prediction.methods import Weights
from panelist.itemlab.prediction.wording import Array, WordingFeatures
from panelist.llm.embedder import Embedder

# Log odds against its key at which an item is flagged. A key that someone set deserves more trust.
_MARKED, _UNMARKED = 1.5, 0.5
_DIRECTIONS, _SHRINKAGE = 10, 3.0
_GOOD = ("I am a good person.", "I am happy and successful.", "I am kind, calm and capable.")
_BAD = ("I am a bad person.", "I am unhappy and a failure.", "I am cruel, nervous and incompetent.")


def desirability_axis(embedder: Embedder) -> Array:
    return (embedder.embed(_GOOD) - embedder.embed(_BAD)).mean(axis=0, dtype=np.float64)


def fit_directions(scales: Sequence[WordingFeatures], axis: Array) -> Weights:
    """The directions along which keyed items of one scale agree most, against their variance."""
    keyed = [_signed(scale) * scale.keys[:, None] / len(scale) for scale in scales]
    sums, rows = np.array([scale.sum(axis=0) for scale in keyed]), np.concatenate(keyed)
    agreement = sums.T @ sums - rows.T @ rows
    total = np.cov(np.concatenate([_signed(scale) for scale in scales]), rowvar=False)
    total += _SHRINKAGE * np.trace(total) / len(total) * np.eye(len(total))
    whiten = np.linalg.inv(np.linalg.cholesky(total))
    values, vectors = np.linalg.eigh(whiten @ agreement @ whiten.T)
    strength = np.sqrt(np.abs(values[-_DIRECTIONS:]))
    desirability = np.concatenate([scale.content for scale in scales]) @ axis
    return {
        "directions": (whiten.T @ vectors[:, -_DIRECTIONS:] * strength).T,
        "desirability": np.r_[-desirability.mean(), axis] / desirability.std(),
    }


def key_cues(weights: Weights, scale: WordingFeatures) -> Array:
    """Items × cues: how far each cue supports each item's key, given the other items' keys."""
    return np.stack([_support(cue, scale.keys) for cue in _pair_cues(weights, scale)], axis=1)


def fit_slopes(cues: Array) -> Array:
    """Logistic regression by Newton's method, on keys that are all right, with a light ridge."""
    slopes = np.zeros(cues.shape[1])
    for _ in range(25):
        doubt = 1 / (1 + np.exp(cues @ slopes))
        curvature = (cues.T * doubt * (1 - doubt)) @ cues + np.eye(len(slopes))
        slopes += np.linalg.solve(curvature, cues.T @ doubt - slopes)
    return slopes


def doubtful_keys(weights: Weights, scale: WordingFeatures) -> NDArray[np.bool_]:
    """The items whose wording contradicts their key."""
    cues = _pair_cues(weights, scale)
    odds = np.tensordot(weights["slopes"], cues, axes=1)
    keys, threshold = scale.keys, _MARKED
    if (keys > 0).all():
        # Nothing is marked, so half of the other items may point the other way too. Split the
        # scale first; the larger side, or the first item's, sets the direction.
        keys = np.where(np.linalg.eigh(odds)[1][:, -1] < 0, -1.0, 1.0)
        keys *= np.sign(keys.sum()) or keys[0]
        threshold = _UNMARKED
    return _support(odds, keys) * keys * scale.keys < -threshold


def _signed(scale: WordingFeatures) -> Array:
    return scale.content * scale.polarity[:, None]


def _pair_cues(weights: Weights, scale: WordingFeatures) -> list[Array]:
    traits = _signed(scale) @ weights["directions"].T
    traits /= np.linalg.norm(traits, axis=1, keepdims=True)
    desirability = np.tanh(weights["desirability"][0] + scale.content @ weights["desirability"][1:])
    factors = [traits, _signed(scale), (desirability * scale.polarity)[:, None], scale.content]
    cues = [factor @ factor.T for factor in [*factors, np.ones((len(scale), 1))]]
    for cue in cues:
        np.fill_diagonal(cue, 0)
    return cues


def _support(pairs: Array, keys: Array) -> Array:
    return keys * (pairs @ keys) / (len(keys) - 1)
