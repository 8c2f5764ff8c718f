import json

import numpy as np
import polars as pl
import pytest

from panelist import EstimationError, InputError, Instrument, check_items
from panelist.itemlab.prediction.scales import purged_folds, read_scales
from panelist.itemlab.prediction.train import train_predictor
from tests.itemlab.encoder import ENCODER
from tests.pages import commands


@pytest.fixture(scope="module")
def frame():
    """48 made-up scales in 6 inventories, whose `cost` is exactly twice their length."""
    rng = np.random.default_rng(0)
    rows = []
    for scale in range(48):
        length, alpha = int(rng.integers(2, 6)), rng.uniform(0.6, 0.9)
        rows += [
            (
                f"s{scale}",
                f"Like {scale} {item}.",
                f"g{scale % 6}",
                scale < 40,
                alpha,
                2 * length,
                (-1) ** item,
            )
            for item in range(length)
        ]
    columns = ["scale_id", "item_text", "source", "open", "alpha", "cost", "key"]
    return pl.DataFrame(rows, columns, orient="row").with_columns(
        pl.when("open").then(pl.lit("yes")).otherwise(pl.lit("no")).alias("open")
    )


def train(frame, folder, **options):
    frame.write_csv(folder / "scales.csv")
    options = {"methods": ["length", "mixed"], "embedder": ENCODER} | options
    return train_predictor(folder / "scales.csv", **options)


def test_folds_purge_scales_that_share_an_item_however_it_is_spelt(frame, tmp_path):
    frame.with_columns(pl.col("item_text").replace("Like 1 0.", "I like 0 0")).write_csv(
        tmp_path / "s.csv"
    )
    scales = read_scales(tmp_path / "s.csv", "alpha", "source", None, False)
    folds = purged_folds(scales, None, 0)
    assert sorted(index for fold in folds for index in fold.test) == list(range(48))
    for fold in folds:
        purged = set(range(48)) - {*fold.train, *fold.test}
        assert len({scales[index].group for index in fold.test}) == 1
        assert purged == ({1} if 0 in fold.test else {0} if 1 in fold.test else set())


def test_cross_validation_equals_least_squares_by_hand(frame, tmp_path):
    (result,) = train(frame, tmp_path, group="source", methods=["length"])
    table = frame.group_by("scale_id").agg(pl.first("alpha", "source"), pl.len())
    errors = []
    for (source,), test in table.group_by("source"):
        rest = table.filter(pl.col("source") != source)
        line = np.polyfit(rest["len"].to_numpy(), rest["alpha"].to_numpy(), 1)
        errors += list(np.polyval(line, test["len"].to_numpy()) - test["alpha"].to_numpy())
    expected = 1 - np.mean(np.square(errors)) / table["alpha"].var(ddof=0)
    assert result.cross_validated.r2 == pytest.approx(expected)


def test_held_out_outcomes_change_nothing_but_their_own_figures(frame, tmp_path):
    other = frame.with_columns(
        pl.when(open="no").then(pl.col("alpha") / 2).otherwise("alpha").alias("alpha")
    )
    first = train(frame, tmp_path, only=("open", "yes"), out=tmp_path / "a.json")
    second = train(other, tmp_path, only=("open", "yes"), out=tmp_path / "b.json")
    assert (tmp_path / "a.json").read_text() == (tmp_path / "b.json").read_text()
    assert first[1].cross_validated == second[1].cross_validated
    assert (first[1].n, first[1].held_out.scales) == (40, 8)
    assert second[1].held_out.bias > first[1].held_out.bias + 0.3


def test_any_outcome_can_be_trained_and_used(cli, frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.rename({"cost": "citations"}).write_csv("scales.csv")
    training, checking, _ = commands("item-check")
    trained, checked = cli(*training, "--keys"), cli(*checking, "--json")
    assert (trained.code, checked.code) == (0, 0)
    assert "length: R² for citations is 1.00" in trained.out
    assert "cnn: R²" in trained.out
    results = json.loads(checked.out)
    assert len(results) == 5
    for result in results:
        prediction = result["prediction"]
        assert (prediction["outcome"], prediction["value"]) == ("citations", pytest.approx(20))
        assert result["predicted_alpha"] is not None


def test_a_saved_network_predicts_as_it_did(frame, tmp_path):
    (result,) = train(frame, tmp_path, methods=["cnn"], folds=2, out=tmp_path / "cnn.json")
    texts = [item.text for item in Instrument.load("gad7").items]
    before, after, shipped = (
        check_items(texts, predictor=each, embedder=ENCODER)[0].predicted_alpha
        for each in (result.predictor, tmp_path / "cnn.json", None)
    )
    assert after == pytest.approx(before, abs=1e-4) != shipped


def test_bad_tables_are_refused(frame, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'cost'"):
        train(frame, tmp_path, outcome="costs")
    with pytest.raises(InputError, match="between 0 and 1"):
        train(frame.with_columns(pl.col("alpha") * 100), tmp_path)
    with pytest.raises(InputError, match=r"row 2: the scale 's0' has \d values"):
        train(frame.with_row_index(), tmp_path, outcome="index")
    with pytest.raises(EstimationError, match="at least 30 scales"):
        train(frame.filter(source="g0"), tmp_path)
    with pytest.raises(EstimationError, match="purged"):
        train(frame.with_columns(item_text=pl.lit("I worry.")), tmp_path)
