import json

import numpy as np
import polars as pl
import pytest

from panelist.analysis.humans.rectify import rectify
from panelist.errors import InputError
from panelist.importing.survey.survey import Survey
from panelist.stats.intervals.ppi import rectified_mean

rng = np.random.default_rng(0)
TRAIT = rng.normal(10, 3, 400) + np.resize([0, 2], 400)
PERSONAS = pl.DataFrame({"id": [f"p{i}" for i in range(400)], "role": ["a", "b"] * 200})
MODEL = PERSONAS.with_columns(Q1=TRAIT / 2 + rng.normal(0, 0.5, 400))
PEOPLE = PERSONAS.select("id", Q1=TRAIT)[:80].reverse()


def test_the_join_is_by_id_and_removes_the_bias():
    (found,) = rectify(MODEL, human=PEOPLE, factor="role", levels="B,a")
    expected, _ = rectified_mean(np.r_[TRAIT[:80], [np.nan] * 320], MODEL["Q1"].to_numpy())
    assert vars(found.rectified) == pytest.approx(vars(expected.interval()))
    assert found.synthetic_only.high < found.rectified.low < 11 < found.rectified.high
    assert (found.n, found.human_n) == (400, 80) and found.bias.high < -5
    assert found.humans_worth == pytest.approx(80 * (found.human_only.se / expected.se) ** 2 - 80)
    (gap,) = found.differences
    assert (gap.first, gap.second, found.levels["b"].human_n) == ("b", "a", 40)
    assert gap.rectified.low < 2 < gap.rectified.high and gap.humans_worth > 80
    a, b = rectify(MODEL, human=PEOPLE, by="role")
    assert gap.rectified.estimate == pytest.approx(b.rectified.estimate - a.rectified.estimate)


def test_repeats_are_not_more_people():
    (once,) = rectify(MODEL, human=PEOPLE)
    model = pl.concat([MODEL, *(MODEL[:150].with_columns(pl.col("Q1") + d) for d in (-1, 1))])
    (again,) = rectify(model, human=pl.concat([PEOPLE, PEOPLE[:9]]))
    assert (again.n, again.human_n) == (400, 80)
    for method in ("rectified", "synthetic_only"):
        assert vars(getattr(again, method)) == pytest.approx(vars(getattr(once, method)))


def test_a_factor_within_personas_is_paired_and_needs_the_humans_condition():
    def both(table, effect, levels):
        change = effect + np.random.default_rng(effect).normal(0, 0.3, table.height)
        after = table.with_columns(pl.col("Q1") + change, event=pl.lit(levels[1]))
        return pl.concat([table.with_columns(event=pl.lit(levels[0])), after])

    model = Survey(both(MODEL, 3, ["calm", "exam"]), factors=["event"])
    with pytest.raises(InputError, match="does not say under which level"):
        rectify(model, human=PEOPLE, factor="event")
    meanings = {"event": {0: "calm", 1: "exam"}}
    (found,) = rectify(model, human=both(PEOPLE, 1, [0, 1]), factor="event", human_levels=meanings)
    (gap,) = found.differences
    assert gap.rectified.low < -1 < gap.rectified.high and gap.synthetic_only.high < -2.9
    assert gap.human_n == 80 and gap.rectified.se < found.rectified.se / 2


def test_rows_are_never_paired_by_position():
    with pytest.raises(InputError, match=r"`human=Survey\(\.\.\., id=\)`"):
        rectify(MODEL, human=PEOPLE.drop("id"))
    with pytest.raises(InputError, match=r"`Survey\(\.\.\., id=\)`"):
        rectify(MODEL.drop("id"), human=PEOPLE)
    with pytest.raises(InputError, match="No human has the id"):
        rectify(MODEL, human=PEOPLE.with_columns(pl.col("id") + "x"))


def test_doubts_are_in_the_warnings():
    def said(model, human):
        return " ".join(rectify(model, human=human)[0].warnings)

    assert "10 of 80 humans have no persona" in said(MODEL[10:], PEOPLE)
    assert "not look like a random part" in said(MODEL, PEOPLE.filter(pl.col("Q1") > 12))
    assert "hardly vary" in said(MODEL.with_columns(Q1=pl.lit(2.5)), PEOPLE)
    results = rectify(MODEL, human=PEOPLE[:7], factor="role")
    assert results[0].rectified and results[0].differences[0].rectified is None
    assert "role = a: An estimate needs 5" in " ".join(results[0].warnings)
    assert results.tables()["Differences"].height == 3


def test_the_command(cli, tmp_path):
    MODEL.write_csv(tmp_path / "m.csv")
    PEOPLE.rename({"id": "twin"}).write_csv(tmp_path / "h.csv")
    command = ["analyze", "rectify", tmp_path / "m.csv", "--human", tmp_path / "h.csv"]
    assert cli(*command).code == 2
    command += ["--human-id", "twin", "--factor", "role"]
    (found,) = json.loads(cli(*command, "--json").out)
    assert found["differences"][0]["rectified"]["high"] < 0
    assert "more humans" in cli(*command).out
    assert cli(*command, "--confidence", 95).code == cli(*command, "--levels", "a,c").code == 2
