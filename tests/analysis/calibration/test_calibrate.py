"""`calibrate`, on polls whose true shares are known."""

import json

import numpy as np
import polars as pl
import pytest

import panelist
from benchmarks.error_rate_checks.calibration import poll, questionnaire
from panelist.analysis.calibration.wording import wording_of
from panelist.stats.calibration.gaussian_process import GaussianProcess
from panelist.stats.calibration.topics import on_new_topic


def calibrated(personas, count=36, known=24, seed=0, **options):
    answers, published, truth = poll(np.random.default_rng(seed), count, known, personas)
    options = {"instrument": questionnaire(count), "published": published} | options
    (result,) = panelist.calibrate(answers, **options)
    return result, truth


def distance(result, truth, key):
    errors = [np.abs(getattr(one, key) - truth[item]).sum() for item, one in result.items.items()]
    return np.mean(errors) / 2


def test_a_planted_bias_is_removed_from_ratings_and_choices_of_any_size():
    result, truth = calibrated("biased")
    assert list(result.items) == list(truth)[24:]
    assert distance(result, truth, "calibrated") < 0.6 * distance(result, truth, "raw")
    assert result.validation.calibrated < min(result.validation.raw, result.validation.no_model)
    inside = []
    for item, one in result.items.items():
        assert sum(one.calibrated) == pytest.approx(1)
        inside += [*((one.low <= truth[item]) & (truth[item] <= one.high))]
    assert np.mean(inside) > 0.85 and "personas added something" in result.summary()


def test_personas_that_are_right_stay_as_they_are():
    result, _ = calibrated("right", 14, 10)
    assert all(one.is_raw and one.calibrated == one.raw for one in result.items.values())
    assert all(np.less(one.low, one.high).all() for one in result.items.values())
    assert result.validation.calibrated == result.validation.raw < result.validation.no_model
    assert "the raw shares stand" in result.summary()


def test_unrelated_results_give_the_personas_no_credit():
    result, _ = calibrated("unrelated", 24, 20)
    assert "not shown to add anything" in result.summary()
    assert any("not established" in warning for warning in result.warnings)


def test_too_few_results_are_refused():
    with pytest.raises(panelist.InputError, match=r"at least 5 items .* there are 2"):
        calibrated("biased", 6, 2)


def test_each_item_is_validated_as_its_survey_calls_for():
    surveys = {f"q{at}": "new" if at > 9 else "AB"[at % 2] for at in range(12)}
    result, _ = calibrated("biased", 12, 8, surveys=surveys)
    assert [one.held_out for one in result.items.values()] == ["at random"] * 2 + ["by survey"] * 2
    assert result.validation.no_model == pytest.approx(
        np.mean([one.no_model for one in result.validations])
    )
    with pytest.raises(panelist.InputError, match="none of the items a survey"):
        calibrated("biased", 12, 8, surveys={"other": "A"})


def test_a_new_topic_is_told_from_its_wording():
    subjects = ("guns at home", "privacy online", "future robots", "family life")
    texts = [
        f"{subject} number{10 * k + at}" for k, subject in enumerate(subjects) for at in range(10)
    ]
    distances = 2 - 2 * wording_of(texts, [["a", "b"]] * 40, None).words
    known = (np.arange(40) < 30) & (np.arange(40) != 3)
    assert on_new_topic(distances, known)[30:].all()
    assert not on_new_topic(distances, np.arange(40) % 5 > 0).any()


def test_holding_out_equals_fitting_without():
    rng = np.random.default_rng(0)
    points, values, noise = rng.random(12), rng.normal(size=12), np.full(12, 0.1)
    kernel, held = np.exp(-((points[:, None] - points) ** 2)), np.arange(12) < 4
    ours = GaussianProcess(kernel, 1, np.ones(12, bool), noise).held_out(values, held)
    refit = GaussianProcess(kernel[:, ~held], 1, ~held, noise).predicted(values, held)
    np.testing.assert_allclose(ours, refit, atol=1e-9)


def test_the_command_weights_a_dataset_and_takes_dont_knows(cli, tmp_path):
    rng, options = np.random.default_rng(0), {0: "Don't know", 1: "Yes", 2: "No"}
    items = [{"id": f"q{at}", "options": options, "no_answer": [0]} for at in range(7)]
    instrument = panelist.Instrument(name="poll", items=items)
    table = pl.DataFrame(rng.integers(3, size=(60, 7)), list(instrument.ids), orient="row")
    table = table.with_columns(w=pl.Series([3, 1] * 30))
    panelist.import_answers(table, tmp_path / "data", instrument=instrument, model="m")
    rows = [(f"q{at}", code, n) for at in range(6) for code, n in enumerate((50, 700 + at, 250))]
    pl.DataFrame(rows, ["item", "code", "count"], orient="row").write_csv(tmp_path / "poll.csv")
    done = cli(
        *("analyze", "calibrate", tmp_path / "data", "--published", tmp_path / "poll.csv"),
        *("--weights", "w", "--json"),
    )
    (result,) = json.loads(done.out)
    assert set(result["validation"]) == {"raw", "calibrated", "no_model"}
    last = result["items"]["q6"]
    assert last["codes"] == [0, 1, 2]
    assert last["raw"] == pytest.approx(np.bincount(table["q6"], table["w"]) / 120)
    assert last["calibrated"] == pytest.approx([0.05, 0.7, 0.25], abs=0.04)


def test_each_option_of_a_multi_is_calibrated_by_itself(study, provider, out):
    options = {2: "Time", 1: "Cost"}
    items = [
        {"id": f"q{at}", "type": "multi", "text": "Why?", "options": options} for at in range(6)
    ]
    provider.script = lambda asked: "\n".join(f"q{at}: 1: Because." for at in range(6))
    data = panelist.run(study(instruments=[{"name": "why", "items": items}]), out, yes=True)
    rows = [(f"q{at}", code, 0.9 - 0.3 * code) for at in range(5) for code in options]
    published = pl.DataFrame(rows, ["item", "code", "share"], orient="row")
    why = panelist.calibrate(data, published=published, embedder=None)[0].items["q5"]
    assert (why.codes, why.raw) == ([2, 1], [0, 1])
    assert why.calibrated == pytest.approx([0.3, 0.6], abs=0.03)
