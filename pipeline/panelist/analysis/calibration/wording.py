"""How alike the questions and their options' labels are in wording."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from panelist.files.text import words
from panelist.llm.embedder import Embedder
from panelist.stats.arrays import Floats
from panelist.stats.calibration.questions import Wording

# Three words in a row that more questions than this share are a battery's, not a question's own.
_MOST_SHARING = 3


def wording_of(
    texts: Sequence[str], labels: Sequence[Sequence[str]], embedder: Embedder | None
) -> Wording:
    """An empty text is like no other. An empty label is like those in the same place."""
    keys = [label.strip() or (len(own), rank) for own in labels for rank, label in enumerate(own)]
    rows = {key: row for row, key in enumerate(dict.fromkeys(keys))}
    return Wording(
        meaning=_similarities(texts, embedder),
        subject=_similarities(_subjects(texts), embedder),
        words=_similarities(texts, None),
        labels=np.array([rows[key] for key in keys]),
        label_meaning=_similarities([k if isinstance(k, str) else "" for k in rows], embedder),
    )


def _similarities(texts: Sequence[str], embedder: Embedder | None) -> Floats:
    found, worded = np.zeros((len(texts), len(texts))), [i for i, t in enumerate(texts) if t]
    if own := [texts[index] for index in worded]:
        if embedder:
            vectors = embedder.embed(own).astype(float)
        found[np.ix_(worded, worded)] = vectors @ vectors.T if embedder else _word_overlap(own)
    np.fill_diagonal(found, 1)
    return found


def _word_overlap(texts: Sequence[str]) -> Floats:
    """Cosines of the texts' words and pairs of words, weighted by inverse document frequency."""
    split = [words(text).split() for text in texts]
    terms = [dict.fromkeys([*own, *map(" ".join, pairwise(own))]) for own in split]
    counts = Counter(term for own in terms for term in own)
    index = {term: column for column, term in enumerate(counts)}
    rows = np.repeat(np.arange(len(texts)), [len(own) for own in terms])
    columns = np.array([index[term] for own in terms for term in own], int)
    weights = np.log1p(len(texts) / np.array(list(counts.values())))[columns]
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    vectors = csr_array((weights, (rows, columns)), shape=(len(texts), len(counts) + 1))
    return (vectors @ vectors.T).toarray()


def _subjects(texts: Sequence[str]) -> list[str]:
    """Each question without the words that its battery shares."""
    split = [words(text).split() for text in texts]
    runs = [list(zip(own, own[1:], own[2:], strict=False)) for own in split]
    counts = Counter(run for own in runs for run in set(own))
    subjects = []
    for own, triples in zip(split, runs, strict=True):
        starts = [at for at, run in enumerate(triples) if counts[run] > _MOST_SHARING]
        shared = {at + step for at in starts for step in range(3)}
        subjects.append(" ".join([word for at, word in enumerate(own) if at not in shared] or own))
    return subjects
