"""`grm`, `forms` and `irtree`, from Python and from the command line."""

import json
import re

import numpy as np
import polars as pl
import pytest

import panelist
from panelist.errors import InputError
from panelist.stats.factor.reliability_tests import feldt_paired
from tests.stats.irt.irt_data import graded, said, scale, table

QUICK = {"chains": 2, "warmup": 20, "draws": 20}


def instrument(name, prefix="Q", texts="abcde", options=(1, 2, 3, 4), reverse=()):
    items = [
        {"id": f"{prefix}{j + 1}", "text": f"Item {text}.", "subscale": "calm"}
        | {"reverse": j in reverse}
        for j, text in enumerate(texts)
    ]
    return {"name": name, "options": {k: f"Level {k}" for k in options}, "items": items}


def loaded(*args, **changes):
    return panelist.Instrument.model_validate(instrument(*args, **changes))


def with_gaps():
    """On 1 to 7, with no 1s and no 4s."""
    return np.array([2.0, 3, 5, 6, 7])[scale(p=5, options=5)[0].astype(int) - 1]


def test_grm_command_keys_scores_and_groups(cli, tmp_path):
    scores = scale(p=5)[0]
    flat = np.full((20, 5), 2.0)
    table(np.vstack([scores, flat]), role=["a"] * 400 + ["b"] * 20).write_csv(tmp_path / "y.csv")
    done = cli("analyze", "grm", tmp_path / "y.csv", "--by", "role", "--json", "--scores")
    first, second = json.loads(done.out)
    assert (first["group"], first["n"], first["subscale"]) == ({"role": "a"}, 400, "total")
    assert first["loglik"] < 0
    assert list(first["a"]) == ["Q1", "Q2", "Q3", "Q4", "Q5"]
    assert len(first["scores"]) == 400
    curves = np.array(list(first["item_information"].values()))
    assert curves.sum(axis=0) == pytest.approx(first["test_information"])
    area = np.trapezoid(first["test_information_normalised"], first["theta"])
    assert area == pytest.approx(1, abs=0.01)
    assert second["loglik"] is None
    assert "3 items whose answers vary" in second["warnings"][-1]
    printed = cli("analyze", "grm", tmp_path / "y.csv", "--by", "role").out
    assert "no model could be fitted" in printed
    assert cli("analyze", "grm", tmp_path / "y.csv", "--points", 3).code == 2


def test_reverse_keys_are_applied():
    scores = scale(p=5)[0]
    (plain,) = panelist.grm(table(scores))
    scores[:, 1] = 5 - scores[:, 1]
    (keyed,) = panelist.grm(table(scores), instrument=loaded("x", reverse=[1]))
    assert keyed.a == pytest.approx(plain.a)


@pytest.mark.parametrize("bayes", [False, True])
def test_thresholds_are_labelled_by_the_real_categories(bayes):
    seven = loaded("seven", options=range(1, 8))
    (result,) = panelist.grm(table(with_gaps()), instrument=seven, bayes=bayes, **QUICK)
    assert list(result.thresholds["Q3"]) == ["2|3", "3|5", "5|6", "6|7"]
    assert list(result.thresholds["Q3"].values()) == pytest.approx(
        scale(p=5, options=5)[2][2], abs=0.3
    )
    assert said(result, "(1, 4)")
    assert bool(result.posterior) == (result.max_rhat is not None) == bayes
    assert "b 3|5" in result.tables()["Items"].columns


def test_a_gap_in_one_form_only_keeps_every_label():
    full, gapped = scale(p=5, options=7)[0], scale(p=5, options=7, seed=1)[0]
    gapped[gapped[:, 2] == 1, 2] = 2
    gapped[gapped[:, 2] == 4, 2] = 3
    (result,) = panelist.forms(table(full), table(gapped), labels="full,gapped")
    first, second = (form.grm.thresholds["Q3"] for form in result.forms)
    assert list(first) == ["1|2", "2|3", "3|4", "4|5", "5|6", "6|7"]
    assert list(second) == ["2|3", "3|5", "5|6", "6|7"]
    assert second["6|7"] == pytest.approx(first["6|7"], abs=0.3)
    assert said(result, "gapped: Unused categories have no threshold: Q3 (1, 4).")
    assert said(result, "unused in gapped alone")
    assert result.comparisons[0].dif.flagged == ("Q3",)


def test_separate_tables_are_not_paired_by_row_number(cli, tmp_path):
    rng, (first, a, b, theta) = np.random.default_rng(5), scale(p=5)
    second = graded(rng, theta, a, b[::-1])
    paths = [tmp_path / f"{name}.csv" for name in ("human", "v1", "v2")]
    for scores, path in zip((first, second, first[:200, :4]), paths, strict=True):
        table(scores).write_csv(path)
    (result,) = json.loads(cli("analyze", "forms", *paths, "--no-dif", "--boot", 5, "--json").out)
    assert [form["name"] for form in result["forms"]] == ["human", "v1", "v2"]
    assert [form["n_dimensions"] for form in result["forms"]] == [1, 1, 1]
    assert set(result["forms"][0]["detect"]) == {"median", "grm"}
    assert "alpha" in result["forms"][0]["intervals"]
    pair = result["comparisons"][0]
    assert (pair["n_paired"], pair["feldt"]["paired"]) == (0, False)
    assert pair["difficulty"]["kendall"] < -0.7
    assert len(result["comparisons"]) == 3
    (paired,) = panelist.forms(*paths[:2], paired=True, dif=False)
    assert paired.comparisons[0].feldt.p_rows == pytest.approx(feldt_paired(first, second).p)
    assert "Co-monotonicity" in cli("analyze", "forms", *paths[:2], "--no-dif").out
    assert "There is one form here" in cli("analyze", "forms", paths[0]).err


def test_items_match_by_text_and_scales_by_rank():
    scores = scale(p=5)[0]
    original, recoded = loaded("one"), loaded("two", texts="edcba", options=range(4))
    tables = table(scores), table(scores[:, ::-1] - 1)
    (result,) = panelist.forms(*tables, instrument=[original, recoded])
    (pair,) = result.comparisons
    assert (pair.matched_by, pair.matches["Q1"]) == ("text", "Q5")
    assert pair.difficulty.comonotone and pair.discrimination.comonotone
    assert pair.test_information.overlap == pytest.approx(1, abs=1e-4)
    assert max(item["chi2"] for item in pair.dif.items.values()) < 0.001


def test_a_constant_form_leaves_the_other_standing():
    scores = np.vstack([scale(p=5)[0], np.full((30, 5), 3.0)])
    (result,) = panelist.forms(table(scores, way=["a"] * 400 + ["b"] * 30), form="way")
    (pair,) = result.comparisons
    assert result.forms[0].reliability["alpha"] > 0.6
    assert (pair.feldt, pair.test_information, pair.dif) == (None, None, None)
    assert said(result, "No DIF tests. Fewer than 3 items vary in b")
    assert result.tables()["Forms"].height == 2


@pytest.mark.parametrize("kind", ["instruments", "variants"])
def test_a_run_with_two_forms_needs_no_options(kind, study, out, provider, cli):
    rng = np.random.default_rng(0)
    traits = rng.standard_normal(60)

    def answer(asked):
        theta = traits[int(re.search(r"person (\d+)", asked.prompt)[1])]
        return asked.answer(
            lambda text: (
                1 + int((2 * theta + rng.logistic() - 3 * ("z" in text) > [-2, 0, 2]).sum())
            )
        )

    provider.script = answer
    forms = {"instruments": [instrument("original"), instrument("adapted", "R", "vwxyz")]}
    if kind == "variants":
        wording = {"wording": {"original": instrument("original", texts="vwxyz")}}
        forms = {"instruments": forms["instruments"][:1]}
        forms["variants"] = {"original": {}, "adapted": wording}
    personas, prompt = [{"who": k} for k in range(60)], "You are person {{ persona.who }}."
    panelist.run(study(personas=personas, factors=None, prompt=prompt, repeats=3, **forms), out)
    (result,) = json.loads(cli("analyze", "forms", out, "--json").out)
    (pair,) = result["comparisons"]
    assert (pair["first"], pair["second"], pair["n_paired"]) == ("original", "adapted", 180)
    feldt = pair["feldt"]
    assert (feldt["level"], feldt["paired"], feldt["n"]) == ("personas", True, [180, 180])
    assert pair["dif"]["level"] == "persona"
    assert pair["dif"]["items"]["Q5"]["p_adjusted"] < 0.001
    assert pair["dif"]["items"]["Q5"]["signed"] < -0.5
    assert result["forms"][0]["grm"]["uncertainty"] == "by persona"
    few = panelist.forms(out, where="who < 8", dif=False)[0]
    assert said(few, "No test of the alphas. It takes 20 personas in each group")


def test_irtree_from_a_mapping_file_equals_the_named_tree(cli, tmp_path):
    table(scale(p=5, options=3)[0]).write_csv(tmp_path / "y.csv")
    (tmp_path / "tree.csv").write_text("answer;any;strong\n1;0;NA\n2;1;0\n3;1;1\n")
    command = ["analyze", "irtree", tmp_path / "y.csv"]
    (named,) = json.loads(cli(*command, "--json").out)
    quick = ["--mapping", tmp_path / "tree.csv", "--factor-sd", 0]
    (mapped,) = json.loads(cli(*command, *quick, "--json").out)
    assert mapped["nodes"] == ["any", "strong"]
    assert [m["loglik"] for m in mapped["models"]] == [m["loglik"] for m in named["models"]]
    assert [row["sd"] for row in named["sensitivity"]] == [0, 0.5, 1, 1.5]
    assert list(named["scoring"]) == ["observed", "shared", "independent"]
    assert "Invariance across stages" in cli(*command, *quick).out
    assert "Did you mean 'likert'?" in cli(*command, "--tree", "likret").err
    assert "no place for the answers 1" in cli(*command, "--options", "2,3,4").err


def test_an_unused_end_does_not_move_the_midpoint():
    options = {"tree": "likert", "options": range(1, 8), "factor_sd": (), "points": 21}
    (result,) = panelist.irtree(table(with_gaps()), **options)
    assert result.mapping["4"] == [1, None, None]
    assert set(result.models[0].a["midpoint"].values()) == {None}
    assert said(result, "Fewer than 3 items vary at midpoint")
    assert result.stage_tree == "branching"


def test_skipping_is_a_category():
    rng, (scores, _, _, theta) = np.random.default_rng(3), scale(n=800)
    scores[rng.logistic(size=scores.shape) - theta[:, None] > 1.5] = np.nan
    (result,) = panelist.irtree(table(scores), tree="skipping", factor_sd=())
    assert np.mean(list(result.models[0].a["answered"].values())) == pytest.approx(1, abs=0.25)
    assert list(result.scoring["observed"]["Q1"]) == ["1", "2", "3", "4", "skipped"]


def test_bad_requests_are_refused():
    answers = table(scale(p=5)[0])
    with pytest.raises(InputError, match="for each of the 3 nodes"):
        panelist.irtree(answers, traits="a,b")
    with pytest.raises(InputError, match="Two or three forms"):
        panelist.forms(answers.with_columns(way=pl.col("Q1").cast(str) + "x"), form="way")
    with pytest.raises(InputError, match="no item 'Q9'"):
        panelist.forms(answers, answers, anchors="Q1,Q9")
