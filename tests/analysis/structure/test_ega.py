import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import panelist
from panelist.stats.network.ega import ega as ega_of_array
from tests.stats.network.ega_data import partition, read_scores, simulate

ITEMS = [f"Q{j}" for j in range(1, 10)]


@pytest.fixture
def instrument(tmp_path):
    items = [
        {"id": item, "text": f"Item {j}.", "subscale": "abc"[j % 3], "reverse": j == 0}
        for j, item in enumerate(ITEMS)
    ]
    options = {1: "Never", 2: "Rarely", 3: "Often", 4: "Always"}
    path = tmp_path / "three.yaml"
    path.write_text(
        json.dumps({"name": "three", "instructions": "Say.", "options": options, "items": items})
    )
    return path


def table(scores, **columns):
    frame = pl.DataFrame(scores, schema=ITEMS, orient="row").fill_nan(None).cast(pl.Int64)
    return frame.with_columns(**{name: pl.Series(values) for name, values in columns.items()})


def test_the_command_gives_the_network_in_the_instruments_order(cli, instrument, tmp_path):
    scores = simulate(400, 9, 3)
    scores[:, 0], scores[:, 4] = 5 - scores[:, 0], 2
    table(scores).select(ITEMS[::-1]).write_csv(path := tmp_path / "answers.csv")
    command = "analyze", "ega", path, "--instrument", instrument, "--boot", 10
    (found,) = json.loads(cli(*command, "--algorithm", "louvain", "--json").out)
    assert (found["n"], found["n_dimensions"], found["constant_items"]) == (400, 3, ["Q5"])
    assert found["membership"] == dict(zip(ITEMS, [1, 2, 3, 1, None, 3, 1, 2, 3], strict=True))
    assert (found["purity"], found["inverse_purity"]) == (1, 1)
    assert (found["item_stability"]["Q1"], found["item_stability"]["Q5"]) == (1, None)
    assert (found["correlation"], found["bootstrap"]) == ("polychoric", "parametric")
    assert (found["replicates"], found["failed_replicates"]) == (10, 0)
    assert_allclose(found["network"], ega_of_array(scores).network, atol=1e-12)
    assert found["network"][0][3] < 0  # As answered: the reverse-worded item is not turned round.
    assert found["loadings"]["Q1"][0] < 0 < found["loadings"]["Q4"][0]
    printed = cli(*command, "--network", "tmfg", "--bootstrap", "resampling")
    assert printed.code == 0
    assert all(word in printed.out for word in ("polychoric", "tmfg", "resampling", "Q5."))


def test_a_group_without_a_network_does_not_sink_the_others(instrument):
    scores = np.vstack([simulate(300, 9, 3), np.ones((20, 9)), simulate(1, 9, 3)])
    answers = table(scores, arm=["a"] * 300 + ["b"] * 20 + ["c"])
    results = panelist.ega(answers, instrument=instrument, by="arm", boot=3)
    assert [result.n_dimensions for result in results] == [3, None, None]
    assert results[1].constant_items == tuple(ITEMS)
    assert "at least 3 items whose answers vary" in results[1].warnings[-1]
    assert results.tables()["Networks"]["n_dimensions"].to_list() == [3, None, None]
    assert "No network" in repr(results)


def test_absent_rows_and_empty_rows_give_one_result(instrument):
    scores = simulate(200, 9, 3)
    scores[:30, 2] = np.nan
    padded = np.vstack([scores, np.full((50, 9), np.nan)])
    (absent,), (empty,) = (panelist.ega(table(x), instrument=instrument) for x in (scores, padded))
    assert absent.n == empty.n == 200
    assert_allclose(absent.network, empty.network, atol=0)
    assert any("30 of 200 respondents have a missing answer" in note for note in absent.warnings)


def test_an_array_needs_no_instrument_and_copied_items_are_redundant():
    scores = simulate(500, 9, 3)
    scores[:450, 3] = scores[:450, 0]
    (found,) = panelist.ega(scores, correlation="pearson")
    assert (found.n_dimensions, found.purity, found.correlation) == (3, None, "pearson")
    assert found.redundant_pairs[0][:2] == (found.items[0], found.items[3])
    assert "Redundant pairs" in found.tables()


def test_bad_arguments_are_refused():
    scores = simulate(50, 9, 3)
    for options in ({"boot": -1}, {"correlation": "spearman"}, {"network": "x"}, {"workers": 0}):
        with pytest.raises(panelist.InputError):
            panelist.ega(scores, **options)
    with pytest.raises(panelist.InputError, match="is a correlation matrix"):
        panelist.ega(np.corrcoef(scores.T))


@pytest.mark.parametrize("group", ["phd_male", "prof_male"])
def test_phdgpts_partitions_and_purities(shared, group):
    stored = json.loads((shared / "reference" / "paper_table1.json").read_text())[group]
    scores = read_scores(shared / "reference" / group / "data.csv").astype(int)
    answers = pl.DataFrame(scores, schema=[f"Q{j}" for j in range(1, 43)], orient="row")
    (found,) = panelist.ega(answers, instrument="dass42-1to4", algorithm="louvain")
    assert found.n_dimensions == stored["paper_n_dim"]
    assert partition(found.membership.values()) == partition(stored["membership"])
    assert found.purity == pytest.approx(stored["purity"])
    assert found.inverse_purity == pytest.approx(stored["inverse_purity"])


@pytest.mark.parametrize(("algorithm", "purity"), [("walktrap", 0.952), ("louvain", 0.905)])
def test_humans_have_four_dimensions(shared, algorithm, purity):
    path = shared / "data" / "dass" / "dass42_openpsychometrics_5000.csv"
    (found,) = panelist.ega(path, instrument="dass42-1to4", algorithm=algorithm)
    assert (found.n_dimensions, round(found.purity, 3)) == (4, purity)
