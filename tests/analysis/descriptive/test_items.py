"""`describe` for items of each type, on answers few enough to count by hand."""

import json

import polars as pl
import pytest

import panelist
from panelist.errors import InputError
from tests.analysis.typed import ANSWERS, SURVEY

approx = pytest.approx


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("items") / "models"
    return panelist.import_answers(ANSWERS, folder, instrument=SURVEY, model="m", factors=["arm"])


def items(results, **group):
    return {r.item: r for r in results if hasattr(r, "item") and group.items() <= r.group.items()}


@pytest.mark.parametrize("is_table", [False, True])
def test_each_type_has_its_figures_and_its_base(dataset, is_table):
    results = panelist.describe(ANSWERS if is_table else dataset, instrument=SURVEY)
    assert [r.subscale for r in results[:2]] == ["calm", "safe"]
    found = items(results)
    assert list(found) == ["safe", "mode", "km", "why", "order", "split", "more"]
    counts = {name: (r.n, r.no_answer, r.not_shown, r.lost) for name, r in found.items()}
    assert counts["mode"] == (5, 1, 0, 1) and counts["safe"] == (6, 2, 0, 0)
    assert counts["km"] == (3, 0, 2, 1)
    assert found["mode"].codes == (2, 1, 3, 9)
    assert found["mode"].shares == approx([0.2, 0.4, 0.2, 0.2])
    assert found["safe"].mean == 2.25 and found["safe"].shares[-1] == approx(1 / 3)
    assert (found["km"].mean, found["km"].median, found["km"].q3) == (30, 20, 40)
    assert found["why"].shares == approx([4 / 6, 4 / 6])
    assert found["order"].mean_ranks == approx([1.2, 1.6, 2])
    assert found["order"].first == approx([4 / 6, 2 / 6, 0])
    assert found["order"].ranked == approx([5 / 6, 5 / 6, 2 / 6])
    assert [one.mean for one in found["split"].amounts] == [60, 40]
    assert (found["more"].n, found["more"].distinct) == (4, 3)


def test_weights_reach_every_type(dataset):
    found = items(panelist.describe(dataset, weights="w"))
    assert found["mode"].shares == approx([1 / 7, 4 / 7, 1 / 7, 1 / 7])
    assert found["km"].mean == approx(22) and found["km"].effective_n == approx(25 / 11)
    assert found["order"].first[0] == approx(6 / 8)
    assert found["split"].amounts[0].mean == approx(70)
    human = items(panelist.describe(dataset, human=ANSWERS, human_weights="w"))["km"]
    assert (human.mean, human.human.mean) == approx((30, 22))


def test_a_group_stands_beside_the_humans_of_that_group(dataset, tmp_path):
    people = ANSWERS.with_columns(pl.col("arm").replace({"a": "B", "b": "A"}))
    imported = panelist.import_answers(people, tmp_path / "people", instrument=SURVEY)
    for human in (people, imported):
        mode = items(panelist.describe(dataset, by="arm", human=human), arm="a")["mode"]
        assert mode.human.group == {"arm": "A"} and mode.human.shares == approx([0, 0, 0.5, 0.5])
        assert mode.distance == 1 and 0 < mode.noise < 1
    whole = items(panelist.describe(dataset, by="arm", human=people.drop("arm")), arm="a")["mode"]
    assert whole.human.n == 5 and "are not split by that" in whole.warnings[-1]


def test_a_survey_without_ratings_is_described(cli, tmp_path):
    survey = SURVEY.only(["mode", "more"])
    table = ANSWERS.select("mode", "more")
    panelist.import_answers(table, tmp_path / "d", instrument=survey)
    printed = cli("analyze", "describe", tmp_path / "d", "--json")
    mode, more = json.loads(printed.out)
    assert (mode["type"], mode["text"], more["n"]) == ("choice", "How do you go?", 4)
    assert "Ann" not in printed.out
    with pytest.raises(InputError, match="No answers meet"):
        panelist.describe(tmp_path / "d", where="model = 'x'")
    with pytest.raises(InputError):
        panelist.describe(tmp_path / "d", human=pl.DataFrame({"other": [1, 2]}))


def test_each_wave_has_its_own_answers(provider, tmp_path):
    provider.script = lambda asked: asked.answer(2 if "Later" in asked.prompt else 1)
    item = {"id": "Q1", "type": "choice", "text": "Which?", "options": {1: "A", 2: "B"}}
    study = panelist.Study(
        name="waves",
        instruments=[panelist.Instrument(name="one", items=[item])],
        personas=[{"age": 20}, {"age": 30}],
        prompt="You are {{ persona.age }}.",
        models=[{"name": "m", "base_url": provider.url}],
        waves={
            "before": {"instruments": ["one"]},
            "after": {"instruments": ["one"], "prompt": "Later."},
        },
    )
    panelist.run(study, out=tmp_path / "d", progress=False)
    found = [(r.group["wave"], r.n, r.lost, r.shares[0]) for r in panelist.describe(tmp_path / "d")]
    assert found == [("before", 2, 0, 1), ("after", 2, 0, 0)]
