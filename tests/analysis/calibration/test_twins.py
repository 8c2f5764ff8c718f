"""`twins`, on people whose traits are known."""

import json

import numpy as np
import polars as pl
import pytest

import panelist
from panelist.analysis.calibration.labels import series_of

N = 400
ITEMS = [f"{block}_{at}" for block in ("calm", "trust", "risk") for at in range(1, 5)]


def people(twin_knows=0.3, twin_sees_item=0.0):
    """Each block has a trait. A twin knows a part of its person's, and of their view of an item."""
    rng = np.random.default_rng(0)
    traits, guesses = (np.repeat(one, 4, axis=1) for one in rng.normal(size=(2, N, 3)))
    views, noise = rng.normal(size=(2, N, 12))
    theirs = twin_knows * traits + (1 - twin_knows**2) ** 0.5 * guesses
    theirs += twin_sees_item * views + (1 - twin_sees_item**2) ** 0.5 * noise
    return (
        pl.DataFrame(1 + np.digitize(side, [-1.5, -0.5, 0.5, 1.5]), ITEMS).with_columns(
            id=pl.int_range(100, 100 + N)
        )
        for side in (traits + views, theirs)
    )


def r(a, b):
    return np.corrcoef(a, b)[0, 1]


def test_figures_follow_ids_and_stand_beside_their_baselines(cli, tmp_path):
    humans, model = people()
    older = pl.col("id") % 2 == 0
    humans = humans.select("id", "calm_1", vote=pl.when(older).then(1).otherwise(2))
    model = model.select(
        "id", "calm_1", vote=1, age=pl.when(older).then(pl.lit("old")).otherwise(pl.lit("young"))
    )
    model.write_csv(tmp_path / "twins.csv")
    humans.reverse().rename({"id": "who"}).write_csv(tmp_path / "humans.csv")
    done = cli(
        *("analyze", "twins", tmp_path / "twins.csv", "--human", tmp_path / "humans.csv"),
        *("--human-id", "who", "--retest", tmp_path / "humans.csv", "--json"),
    )
    calm, vote = json.loads(done.out)
    ours, theirs = model["calm_1"], humans["calm_1"]
    assert calm["r"] == pytest.approx(r(ours, theirs))
    assert calm["accuracy"] == pytest.approx((ours == theirs).mean())
    assert calm["closeness"] == pytest.approx(1 - (ours - theirs).abs().mean() / 4)
    assert calm["baselines"]["majority"]["accuracy"] == np.bincount(theirs).max() / N
    assert calm["baselines"]["retest"]["accuracy"] == 1
    assert abs(calm["baselines"]["demographics"]["r"]) < 0.15 and calm["gaps"][0]["p"] > 0.05
    assert (vote["r"], vote["accuracy"]) == (None, 0.5)
    assert vote["baselines"]["demographics"]["accuracy"] == 1
    assert (vote["gaps"][0]["best"], vote["gaps"][0]["gap"]) == ("old", 1)
    assert vote["gaps"][0]["p"] < 1e-6


def test_ids_that_could_pair_strangers_are_refused(tmp_path):
    humans, model = people()
    scale = panelist.Instrument(
        name="s", options=dict.fromkeys(range(1, 6), ""), items=[{"id": "calm_1"}]
    )
    numbered = panelist.import_answers(humans.select("calm_1"), tmp_path / "h", instrument=scale)
    for wrong, message in [
        (numbered, "numbered on import"),
        (humans.drop("id"), "no column that says which persona"),
        (humans.with_columns(pl.col("id") + 1000), "No human has the id"),
        (pl.concat([humans, humans.head(1)]), "several rows for 100"),
    ]:
        with pytest.raises(panelist.InputError, match=message):
            panelist.twins(model, human=wrong)


def test_tables_are_matched_on_the_column_that_both_have_however_its_ids_are_spelt():
    humans, model = (side.select("calm_1", key="id") for side in people(0.9, 0.9))
    right = pytest.approx(r(humans["calm_1"], model["calm_1"]))
    numbered = humans.with_columns(id=pl.col("key").reverse())
    assert panelist.twins(panelist.Survey(model, id="key"), human=numbered)[0].r == right
    model, humans = (side.select("calm_1", id=pl.col("key") - 100) for side in (model, humans))
    padded = model.with_columns(pl.col("id").cast(str).str.zfill(3))
    (found,) = panelist.twins(padded, human=humans)
    assert (found.n, found.r) == (N, right)


def test_codes_that_start_elsewhere_are_refused_with_the_humans_option():
    humans, model = (side.select("id", "calm_1") for side in people())
    lower = model.with_columns(pl.col("calm_1") - 1)
    options = dict.fromkeys(range(5), "")
    for scale in (None, panelist.Instrument(name="s", options=options, items=[{"id": "calm_1"}])):
        with pytest.raises(panelist.InputError, match=r"human=Survey\(..., shift=-1"):
            panelist.twins(lower, human=humans, instrument=scale)
    (found,) = panelist.twins(lower, human=panelist.Survey(humans, shift=-1))
    assert found.accuracy == pytest.approx((humans["calm_1"] == model["calm_1"]).mean())


def test_a_table_s_kinds_of_twin_stay_apart_and_items_may_differ_in_range():
    humans = pl.DataFrame({"id": [1, 2, 3], "Q1": [1, 2, 2], "Q2": [1, 2, 3]})
    model = pl.concat([humans, humans.with_columns(Q1=3 - pl.col("Q1"))])
    items = [{"id": f"Q{i}", "options": dict.fromkeys(range(1, i + 2), "")} for i in (1, 2)]
    scale = panelist.Instrument(name="s", items=items)
    found = panelist.twins(
        model.with_columns(spec=pl.Series([*"aaabbb"])), human=humans, instrument=scale
    )
    assert {one.group["spec"]: one.accuracy for one in found[::2]} == {"a": 1, "b": 0}
    assert not any("range" in warning for one in found for warning in one.warnings)


def test_a_single_item_is_predicted_from_the_persons_other_answers(cli, tmp_path):
    humans, model = people()
    model.write_csv(tmp_path / "twins.csv")
    humans.drop("calm_2").write_csv(tmp_path / "humans.csv")
    command = "analyze", "twins", tmp_path / "twins.csv", "--human", tmp_path / "humans.csv"
    done = cli(*command, "--calibrate", "--save", tmp_path)
    assert "calm_2: calibrated. With single items held out" in done.out
    saved = pl.read_csv(tmp_path / "predictions.csv")
    assert saved.columns == ["id", "calm_2"] and saved["id"].equals(humans["id"])
    assert r(saved["calm_2"], humans["calm_2"]) > r(model["calm_2"], humans["calm_2"]) + 0.25


@pytest.mark.parametrize("blocks", [None, {item: item[:4] for item in ITEMS}])
def test_a_missing_block_keeps_the_raw_answers_where_calibration_does_not_win(blocks):
    humans, model = people(0.8, 0.8)
    found = panelist.twins(model, human=humans.drop(ITEMS[:4]), calibrate=True, blocks=blocks)
    assert {(one.is_raw, one.validation.held_out) for one in found[8:]} == {(True, "whole blocks")}
    np.testing.assert_array_equal(found.tables()["Predictions"].drop("id"), model[ITEMS[:4]])


def test_a_datasets_repeats_count_once_and_a_choice_has_no_correlation(tmp_path):
    options = {1: "Car", 2: "Bus", 3: "Bike"}
    items = [{"id": name, "type": "choice", "options": options} for name in ("mode", "wish")]
    instrument = panelist.Instrument(name="travel", items=items)
    table = pl.DataFrame({"persona_id": [*"aaab"], "mode": [1, 1, 2, 3], "wish": [1, 3, 3, 2]})
    data = panelist.import_answers(table, tmp_path / "data", instrument=instrument, model="m")
    humans = pl.DataFrame({"id": [*"ba"], "mode": ["Bike", "Car"]})
    found = panelist.twins(data, human=humans, calibrate=True)
    assert (found[0].n, found[0].r) == (2, None)
    assert found[0].accuracy == pytest.approx((2 / 3 + 1) / 2)
    assert found.tables()["Predictions"].rows() == [("a", 3), ("b", 2)]


def test_series_are_ids_with_one_stem():
    labels = series_of(["Q1", "Q2", "Q8_1", "Q8_2", "1_Q9", "2_Q9"])
    assert len(set(labels)) == 4 and labels[2] == labels[3] and labels[4] == labels[5]
