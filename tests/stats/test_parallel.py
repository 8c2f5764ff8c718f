import numpy as np
import polars as pl
import pytest

import panelist
from panelist.stats import parallel


@pytest.mark.parametrize(
    ("answers", "workers"), [(1_000, 1), (100_000, 64), (2_000_000, 10), (50_000_000, 2)]
)
def test_many_cores_do_not_multiply_a_large_samples_memory(monkeypatch, answers, workers):
    monkeypatch.setattr(parallel, "cores", lambda: 64)
    assert parallel.workers_for(answers) == workers


def test_forms_compared_side_by_side_keep_each_result_with_its_scale_and_pair(monkeypatch):
    rng, ids = np.random.default_rng(0), [f"Q{j}" for j in range(10)]
    items = [{"id": name, "text": name, "subscale": "ab"[j // 5]} for j, name in enumerate(ids)]
    instrument = panelist.Instrument(name="two", options={1: "x", 2: "y", 3: "z"}, items=items)
    latent = 1.5 * rng.normal(size=(3, 600, 2)).repeat(5, axis=2) + rng.logistic(size=(3, 600, 10))
    latent[2, :, 7] += 1.5
    tables = [pl.DataFrame(1 + np.digitize(own, [-1, 1]), ids) for own in latent]

    def compared():
        return panelist.forms(*tables, instrument=instrument, labels=list("ABC"))

    alone = compared()
    monkeypatch.setattr(parallel, "_ANSWERS_FOR_THREADS", 0)
    monkeypatch.setattr("panelist.analysis.irt.forms.cores", lambda: 2)
    together = compared()
    flagged = {
        (one.subscale, pair.first + pair.second): pair.dif.flagged
        for one in together
        for pair in one.comparisons
        if pair.dif.flagged
    }
    assert flagged == {("b", "AC"): ("Q7",), ("b", "BC"): ("Q7",)}
    assert together.to_dicts() == alone.to_dicts()
