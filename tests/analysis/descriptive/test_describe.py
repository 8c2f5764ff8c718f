import json

import numpy as np
import polars as pl
import pytest

from panelist.analysis.descriptive.describe import describe
from panelist.errors import InputError
from panelist.importing.answers import import_answers
from panelist.importing.survey.survey import Survey
from tests.importing.surveys import CALM, saved, scale

MODEL = np.array([[1, 3, 3], [2, 2, 2], [2, 2, 2], [3, np.nan, 1]])
PEOPLE = np.array([[0, 2, 2], [2, 0, 0], [2, 1, 0]])


def test_totals_are_keyed_and_need_every_item():
    (result,) = describe(MODEL, instrument=CALM)
    assert (result.n, result.incomplete, result.mean, result.median) == (3, 1, 5, 6)
    assert result.sd == pytest.approx(3**0.5)
    assert (result.values, result.counts) == ((3, 6), (1, 2))
    assert (result.possible, result.floor, result.ceiling) == ((3, 9), 1 / 3, 0)
    assert "1 of 4 respondents" in result.warnings[0]


@pytest.mark.parametrize("kind", ["items", "totals", "dataset"])
def test_humans_coded_from_zero_are_moved_and_it_is_said(kind, tmp_path):
    human = pl.DataFrame({"calm_score": [0, 6, 5]}) if kind == "totals" else PEOPLE
    if kind == "dataset":
        from_zero = CALM.model_copy(update={"name": "calm0", "options": {0: "", 1: "", 2: ""}})
        human = import_answers(PEOPLE, tmp_path / "d", instrument=from_zero)
    (result,) = describe(MODEL, instrument=CALM, human=human)
    assert result.human.values == (3, 8, 9)
    assert "coded 0-2" in result.warnings[-1]


def test_a_doubtful_human_coding_is_refused(tmp_path):
    totals = pl.DataFrame({"calm": [3, 4, 6]})
    other = scale("other", CALM.ids, dict.fromkeys(range(5), ""))
    for human, message in [
        (totals, "human=Survey.*shift=0.*human=Survey.*shift=1"),
        (totals * 7, "not whole-number sums"),
        (np.array([[0, 1, 1]]), "off the 1-3 scale"),
        (import_answers(PEOPLE, tmp_path / "d", instrument=other), "number of options"),
    ]:
        with pytest.raises(InputError, match=message):
            describe(MODEL, instrument=CALM, human=human)
    assert describe(MODEL, instrument=CALM, human=Survey(totals, shift=1))[0].human.max == 9


def test_the_command_prints_and_saves(cli, tmp_path):
    path = saved(tmp_path, "g,a1,a2,a3\n=x,1,2,-9\n=x,1,2,3\ny,2,2,3\n")
    done = cli(
        "analyze", "describe", path, "--by", "g", "--missing", "-9", "--save", tmp_path / "t"
    )
    assert done.code == 0 and "a1, a2, a3" in done.out
    assert "'=x,total,1,1,6.0" in (tmp_path / "t" / "totals.csv").read_text("utf-8")


def test_both_dass_files_agree(shared, cli):
    items, totals = sorted(shared.glob("data/dass/dass42_*.csv"))
    options = "--instrument", "dass42-1to4", "--human", totals, "--json"
    results = json.loads(cli("analyze", "describe", items, *options).out)
    means = {r["subscale"]: (round(r["mean"], 2), round(r["human"]["mean"], 2)) for r in results}
    assert means == {
        "depression": (35.04, 35.06),
        "anxiety": (29.99, 30.05),
        "stress": (35.08, 35.15),
    }
