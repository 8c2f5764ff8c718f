"""An item's wording as the predictors read it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from panelist.files.text import normalise
from panelist.llm.embedder import Embedder

Array = NDArray[np.float64]

_SPELLED_OUT = {
    "’": "'",
    "can't": "can not",
    "cannot": "can not",
    "won't": "will not",
    "n't": " not",
}
_NEGATION = re.compile(
    r"\b(?:(?:do|does|did) not|not|never|no|seldom|rarely|hardly(?: ever)?|scarcely)\b"
)

_ENGLISH = {"the", "and", "of", "my", "that", "with", "have", "it", "you", "about", "when", "not"}
# The share of word pieces that are fragments or unknown is .06 in the DASS.
_FRAGMENTS = 0.25


@dataclass(frozen=True)
class WordingFeatures:
    """Items, one a row."""

    vectors: Array
    """Embeddings of the texts as written."""
    content: Array
    """Embeddings of the texts in their affirmative form."""
    polarity: Array
    """-1 where the affirmative form lost a negation, else 1."""
    keys: Array
    """-1 where the item is marked as reverse-keyed, else 1."""

    @classmethod
    def read(
        cls, texts: Sequence[str], reverse: Sequence[bool], embedder: Embedder
    ) -> "WordingFeatures":
        forms, negated = zip(*map(affirmative, texts), strict=True)
        both = embedder.embed([*texts, *forms]).astype(np.float64)
        polarity, keys = np.where([negated, reverse], -1.0, 1.0)
        return cls(both[: len(texts)], both[len(texts) :], polarity, keys)

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Sequence[int] | NDArray[np.intp]) -> "WordingFeatures":
        return WordingFeatures(
            self.vectors[rows], self.content[rows], self.polarity[rows], self.keys[rows]
        )


def affirmative(text: str) -> tuple[str, bool]:
    """The item in the first person and without its first negation, and whether it had one.

    An encoder hardly tells "I like art" from "I don't like art", so content and polarity are
    read apart. IPIP prints its items without the "I" that other inventories have.
    """
    stem, negations = _NEGATION.subn("", _stem(text), count=1)
    return f"i {' '.join(stem.split()).rstrip('.')}.", bool(negations)


def identity(text: str) -> str:
    """The same for one item in two inventories, whatever its case, punctuation or leading "I"."""
    return re.sub(r"\W+", "", _stem(text))


def reads_as_english(pieces: Sequence[Sequence[str]]) -> bool:
    """From each text's word pieces: most are whole words, or else jargon among English words."""
    words = [piece for text in pieces for piece in text[1:-1] if any(map(str.isalpha, piece))]
    odd = sum(not piece.isascii() or piece.startswith(("##", "[UNK]")) for piece in words)
    texts = [" ".join(text).replace(" ##", "").split() for text in pieces]
    plain = sum(text[1] == "i" or not _ENGLISH.isdisjoint(text) for text in texts)
    return odd < _FRAGMENTS * len(words) or 2 * plain >= len(pieces)


def pair_similarities(vectors: Array) -> Array:
    """The cosine similarity of each pair of different rows."""
    return (vectors @ vectors.T)[np.tri(len(vectors), k=-1, dtype=bool)]


def _stem(text: str) -> str:
    text = normalise(text)
    for short, long in _SPELLED_OUT.items():
        text = text.replace(short, long)
    return re.sub(r"^i'm\b", "am", text).removeprefix("i ")
