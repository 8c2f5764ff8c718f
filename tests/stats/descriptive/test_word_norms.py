import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from panelist.stats.descriptive import word_norms
from panelist.stats.descriptive.word_norms import sentence_norms
from panelist.stats.inference.correlation_tests import pearson_test


@pytest.mark.parametrize("batch", [2, 100])
def test_a_sentence_scores_the_mean_of_its_listed_words(monkeypatch, batch):
    monkeypatch.setattr(word_norms, "_BATCH", batch)
    words = pl.Series(["calm", "sad", "can't", "müde"])
    norms = np.array([[8, 1], [2, np.nan], [3, 5], [4, 2]])
    texts = pl.Series(["Calm, calm—SAD!", "I can’t\u00a0MÜDE", "calmly", "", None, " sad\n", "…"])
    found = sentence_norms(texts, words, norms)
    none = [np.nan, np.nan]
    assert_allclose(found.means, [[6, 1], [3.5, 3.5], none, none, none, [2, np.nan], none])
    assert found.words.tolist() == [3, 3, 1, 0, 0, 1, 0]
    assert found.matched.tolist() == [3, 2, 0, 0, 0, 1, 0]


def test_pearson_matches_cor_test():
    x, y = np.array([1, 2, 4, 7, 9, 3, np.nan]), np.array([2.0, 1, 5, 6, 12, 7, 1])
    assert pearson_test(x, y) == pytest.approx((0.8585566324596128, 0.0285944653274994, 6))
    assert pearson_test(np.array([0.1 + 0.2, 0.3, 0.3]), y[:3]) == (None, None, 3)
