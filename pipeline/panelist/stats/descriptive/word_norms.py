"""Texts scored by the norms of their words, and those scores against a total."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from panelist.stats.arrays import Floats, Ints

# Letters, joined by an apostrophe: "don't" is one word, and "over-react" is two.
WORD = r"[\p{L}\p{M}]+(?:'[\p{L}\p{M}]+)*"
_BATCH = 12_500


@dataclass(frozen=True)
class SentenceNorms:
    """`means` is texts × dimensions, NaN where no word has a norm. The others count words."""

    means: Floats
    words: Floats
    matched: Floats


def folded(text: pl.Series) -> pl.Series:
    """Text as it is looked up: composed, in lower case, with the plain apostrophe."""
    return text.str.normalize("NFC").str.to_lowercase().str.replace_all("’", "'", literal=True)


def sentence_norms(texts: pl.Series, words: pl.Series, norms: Floats) -> SentenceNorms:
    """S_d = Σ s(w, d) / |S'| over the words S' of each text that have a norm on dimension d.

    This is equation 3 of De Duro et al.'s PhDGPT. `words` are distinct and `folded`, with a row of
    `norms` each (NaN for none). A word counts as often as it occurs.
    """
    d = norms.shape[1]
    # Per word: its norms, whether it has each, that it is listed, that it is a word.
    features = np.zeros((len(words) + 1, 2 * d + 2))
    features[:-1, :d], features[:-1, d:-2] = np.nan_to_num(norms), ~np.isnan(norms)
    features[:-1, -2], features[:, -1] = 1, 1
    means, counts = np.full((len(texts), d), np.nan), np.zeros((len(texts), 2))

    def score(start: int) -> None:
        rows = slice(start, start + _BATCH)
        sums = _sums(texts[rows].fill_null(""), words, features)
        np.divide(sums[:, :d], sums[:, d:-2], out=means[rows], where=sums[:, d:-2] > 0)
        counts[rows] = sums[:, -2:]

    with ThreadPoolExecutor(min(pl.thread_pool_size(), 8)) as pool:
        list(pool.map(score, range(0, len(texts), _BATCH)))
    return SentenceNorms(means, words=counts[:, 1], matched=counts[:, 0])


def _sums(texts: pl.Series, words: pl.Series, features: Floats) -> Floats:
    """Texts repeat few distinct chunks between spaces, so only those are split into words."""
    chunks = pc.ascii_split_whitespace(texts.rechunk().to_arrow().cast(pa.large_string()))
    distinct = chunks.values.dictionary_encode()
    inside = folded(pl.Series(distinct.dictionary)).str.extract_all(WORD)
    found = pl.Series(inside.to_arrow().flatten(), dtype=pl.String)
    index = found.replace_strict(words, np.arange(len(words)), default=len(words))
    starts = np.concatenate([[0], inside.list.len().to_numpy().cumsum()]).astype(np.int64)
    per_chunk = _counts(index.to_numpy(), starts, len(features)) @ features
    return _counts(distinct.indices.to_numpy(), chunks.offsets.to_numpy(), len(inside)) @ per_chunk


def _counts(members: Ints, starts: Ints, width: int) -> csr_array:
    return csr_array((np.ones(len(members)), members, starts), shape=(len(starts) - 1, width))
