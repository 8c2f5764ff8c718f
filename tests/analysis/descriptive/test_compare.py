import json

import polars as pl
import pytest

from panelist.analysis.descriptive.compare import compare
from panelist.errors import InputError
from panelist.importing.survey.survey import Survey

TABLE = pl.DataFrame(
    {
        "model": list("aaaaaabbbbbccccccc"),
        "persona_id": list("ppqqrr" + "sstuu" + "vvwwxxx"),
        "Q1": [3, 5, 5, 8, 9, 9, 1, 2, 2, 5, 4, 7, 9, 12, 12, 10, 8, 15],
    }
)


def test_models_can_be_the_factor_and_the_unit_is_stated():
    (result,) = compare(Survey(TABLE, items="Q1"), factor="Model")
    assert (result.n, result.H) == pytest.approx((18, 11.405877820856944))
    assert "row-level" in result.summary() and "row-level" in result.warnings[-1]
    assert [(p.first, p.second) for p in result.pairs] == [("a", "b"), ("a", "c"), ("b", "c")]
    assert result.pairs[2].p_adjusted == pytest.approx(3 * result.pairs[2].p)
    (means,) = compare(Survey(TABLE, items="Q1"), factor="model", levels="B,a", unit="persona")
    assert [(v.level, v.n, v.median) for v in means.levels] == [("b", 3, 2), ("a", 3, 6.5)]


def test_a_group_without_a_test_does_not_sink_the_others():
    flat = TABLE.with_columns(Q1=pl.lit(4, pl.Int64), site=pl.lit("flat"))
    table = pl.concat([flat, TABLE.with_columns(site=pl.lit("real"))])
    results = compare(Survey(table, items="Q1", factors="site"), factor="model", by="site")
    assert results[0].H is None and "Every total is 4" in results[0].warnings[-1]
    assert results[1].p_adjusted == results[1].p
    assert results.tables()["Kruskal-Wallis tests"].height == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"levels": "a,z"}, "no level 'z'"),
        ({"levels": ["a"]}, "2 to 100"),
        ({"by": "model"}, "`by=`"),
    ],
)
def test_bad_questions(arguments, message):
    with pytest.raises(InputError, match=message):
        compare(TABLE, factor="model", **arguments)


@pytest.mark.parametrize("name", ["phd_male", "prof_male"])
def test_every_reference_test(shared, name):
    folder = shared / "reference" / name
    table = pl.read_csv(folder / "data.csv").hstack(pl.read_csv(folder / "design.csv"))
    found = {}
    for levels in ("positive,negative", "positive,neutral,negative"):
        for r in compare(
            table, instrument="dass42-1to4", factor="valence", levels=levels, by="event"
        ):
            found[r.group["event"], r.subscale, levels] = r
    for test in json.loads((folder / "kruskal.json").read_text())["tests"]:
        result = found[test["event"], test["scale"], ",".join(test["groups"])]
        assert (result.H, result.df) == pytest.approx((test["H"], test["df"]), abs=1e-8)
        assert result.p == pytest.approx(test["p"], rel=1e-8, abs=0)
        assert [level.median for level in result.levels] == test["medians"]
