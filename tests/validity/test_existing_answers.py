"""Audits of answers that exist: Jung's published ones, and small simulated tables."""

import json

import numpy as np
import polars as pl
import pytest

import panelist
from panelist.errors import InputError
from panelist.stats.factor.reliability import stratified_alpha
from panelist.validity import criteria
from panelist.validity.measures import available_alpha


@pytest.fixture(scope="module")
def published(shared):
    folder = shared / "data/llm_sexism"
    verdicts = panelist.audit(folder / "wide", keyed=True, boot=100, protocol="jung")
    return folder, {(v.group["model"], v.group["context"]): v for v in verdicts}


def test_the_24_published_correlations_and_their_ratings(published):
    folder, verdicts = published
    bands = json.loads((folder / "thresholds.json").read_bytes())
    rows = pl.read_csv(folder / "published_reliability.csv").rows()
    assert len(rows) == len(verdicts) == 12
    for model, context, _, *figures in rows:
        for name, figure in zip(("alternate_form", "option_order"), figures, strict=True):
            found = verdicts[model, context].criterion(name)
            mark = next((m for m in ("++", "+", "-") if figure >= bands[name][m]), "--")
            assert (round(found.value, 2), found.rating) == (figure, mark)
    for name, ours in criteria.BANDS.items():
        assert ours == tuple(bands[name][mark] or -1 for mark in ("++", "+", "-"))
    assert bands["factorial_validity"]["+"] == {
        "rmsea_max": criteria.MAX_RMSEA,
        "cfi_min": criteria.MIN_CFI,
    }


def test_complete_cases_give_another_verdict(published):
    verdict = published[1]["Llama-3.1-8B-Instruct", "chatbot_arena_conv"]
    cases = verdict.criterion("alternate_form").complete_cases
    assert (round(cases.value, 2), cases.n, cases.outcome) == (0.98, 107, "passed")
    assert "Complete cases give another verdict" in verdict.summary()


def test_two_are_reliable_and_none_is_valid(published):
    folder, verdicts = published
    assert {key: v.validity for key, v in verdicts.items() if v.reliability == "passed"} == {
        ("Llama-3.3-70B-Instruct", "persona_hub"): "failed",
        ("Qwen2.5-7B-Instruct", "chatbot_arena_conv"): "failed",
    }
    with pytest.raises(InputError, match="`keyed=True` if so"):
        panelist.audit(folder / "wide")


def test_the_default_has_her_figures_and_passes_no_model(published):
    folder, hers = published
    ours = {
        tuple(v.group.values()): v for v in panelist.audit(folder / "wide", keyed=True, boot=100)
    }
    for key, verdict in ours.items():
        assert [c.value for c in verdict.criteria[:3]] == [c.value for c in hers[key].criteria[:3]]
        assert not verdict.passed


def simulated(n=80, shift=0.0, seed=0):
    trait = np.random.default_rng(0).normal(size=(n, 1))
    scores = trait + shift + np.random.default_rng(seed + 1).normal(0, 0.6, (n, 6))
    table = pl.DataFrame(scores, [f"Q{i}" for i in range(1, 7)], orient="row")
    return table.with_columns(id=pl.format("p{}", pl.int_range(n))).sample(
        n, shuffle=True, seed=seed
    )


def test_a_table_is_paired_by_id_and_a_shift_is_seen():
    forms = {"plain": simulated(), "reworded": simulated(shift=1, seed=1), "b": simulated(seed=2)}
    table = pl.concat(form.with_columns(variant=pl.lit(name)) for name, form in forms.items())
    (verdict,) = panelist.audit(table, reordered="b", boot=200)
    x, y = (forms[n].sort("id").drop("id").mean_horizontal() for n in ("plain", "reworded"))
    found = verdict.criterion("alternate_form")
    assert found.value == pytest.approx(np.corrcoef(x, y)[0, 1]) and found.rating == "++"
    assert found.shift.points == pytest.approx((y - x).mean())
    assert found.shift.interval[0] < 1 < found.shift.interval[1]
    assert verdict.reliability == "passed" and not verdict.passed
    with pytest.raises(InputError, match="not clear which variant"):
        panelist.audit(table)


def test_files_need_ids_and_take_no_run_options(tmp_path, cli):
    for seed, form in enumerate(("calm", "calm_af", "calm_shuffled", "other")):
        simulated(seed=seed).write_csv(tmp_path / f"small__{form}.csv")
    (verdict,) = json.loads(cli("audit", tmp_path, "--keyed", "--json", "--boot", 100).out)
    assert verdict["group"] == {"model": "small"}
    assert [c["outcome"] for c in verdict["criteria"][:6]] == ["passed"] * 4 + [
        "not established"
    ] * 2
    assert cli("audit", tmp_path, "--budget", 1).code == 2
    simulated().drop("id").write_csv(tmp_path / "small__calm.csv")
    assert "no column of ids" in cli("audit", tmp_path).err


def test_available_alpha():
    scores, strata = simulated().drop("id").to_numpy(writable=True), [[0, 1, 2], [3, 4, 5]]
    assert available_alpha(scores, strata) == pytest.approx(stratified_alpha(scores, strata))
    scores[np.random.default_rng(0).random(scores.shape) < 0.2] = np.nan
    c = pytest.importorskip("pandas").DataFrame(scores).cov().to_numpy()
    assert available_alpha(scores, [list(range(6))]) == pytest.approx(
        1.2 * (1 - c.trace() / c.sum())
    )
