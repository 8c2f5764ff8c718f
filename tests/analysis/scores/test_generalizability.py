import json
import random
import re
from collections import Counter

import numpy as np
import polars.selectors as cs
import pytest

import panelist
from panelist.errors import InputError
from panelist.reporting.sections import SECTIONS
from panelist.stats.mixed import components
from tests.analysis.scores.score_data import ANSWERS, CASES, EXPECTED, instrument, table


def planted(personas=300, repeats=3, seed=0):
    """Variances: persona 0.5, persona × item 0.2, repeat 0.1 and residual 0.3."""
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(personas), repeats)
    own = rng.normal(0, 0.5**0.5, (personas, 1)) + rng.normal(0, 0.2**0.5, (personas, 6))
    drawn = rng.normal(0, 0.1**0.5, (len(who), 1)) + rng.normal(0, 0.3**0.5, (len(who), 6))
    return own[who] + drawn, who


def test_an_unbalanced_design_agrees_with_lme4(cli, tmp_path):
    instrument().save(tmp_path / "two.yaml")
    options = "--instrument", tmp_path / "two.yaml", "--factors", "mood", "--json"
    first, _ = json.loads(cli("analyze", "generalizability", CASES / "answers.csv", *options).out)
    assert (first["subscale"], first["method"]) == ("a", "REML")
    assert first["components"] == pytest.approx(EXPECTED["components"], rel=2e-3, abs=1e-5)


def test_a_named_factor_has_its_own_name():
    found = panelist.generalizability(ANSWERS, instrument=instrument(), facets="Mood,item")[0]
    expected = EXPECTED["components"]["persona:cell"]
    assert found.components["persona:mood"] == pytest.approx(expected, rel=2e-3)
    with pytest.raises(InputError, match="moods"):
        panelist.generalizability(ANSWERS, instrument=instrument(), facets="moods")


def test_planted_components_and_coefficients_come_back():
    scores, who = planted(2000)
    scores[np.random.default_rng(1).random(scores.shape) < 0.2] = np.nan
    (found,) = panelist.generalizability(table(scores, persona_id=who))
    truth = {"persona": 0.5, "item": 0, "persona:item": 0.2, "repeat": 0.1, "residual": 0.3}
    assert found.components == pytest.approx(truth, rel=0.08, abs=0.002)
    assert found.g == pytest.approx(0.5 / (0.5 + 0.2 / 6 + 0.1 / 3 + 0.3 / 18), abs=0.01)


def test_with_one_answer_a_persona_g_is_alpha():
    scores = planted(repeats=1)[0] + np.arange(6)
    (found,), (alpha,) = panelist.generalizability(scores), panelist.reliability(scores)
    assert found.g == pytest.approx(alpha.alpha) and found.phi < found.g - 0.2
    assert [plan.repeats for plan in found.decision] == [1]
    assert found.confounded == {"residual": ("persona:item",)}


def test_each_plan_reaches_its_precision():
    scores, who = planted(2000)
    (found,) = panelist.generalizability(table(scores, persona_id=who), precision=1)
    for plan in (found.decision[0], found.decision[3]):
        runs = (planted(plan.personas, plan.repeats, seed)[0] for seed in range(1500))
        assert 0.93 < np.mean([abs(run.sum(axis=1).mean()) <= 1 for run in runs]) < 0.97
    assert found.decision[3].personas < found.decision[0].personas


def test_personas_in_one_arm_each_are_nested_in_it():
    scores, who = planted(600, 2)
    source = panelist.Survey(
        table(scores + who[:, None] % 2, persona_id=who, arm=who % 2), factors=["arm"]
    )
    (found,) = panelist.generalizability(source)
    assert found.confounded["persona"] == ("persona:cell",)
    assert found.components["persona"] == pytest.approx(0.5, abs=0.07)
    assert found.components["cell"] == pytest.approx(0.5, abs=0.15)
    assert found.decision[0].respondents == 2 * found.decision[0].personas


@pytest.mark.parametrize("lost", [0, 0.2])
def test_repeats_that_are_all_alike_leave_no_residual(lost):
    scores, who = planted(200, 1)
    kept = np.random.default_rng(2).random(600) >= lost
    source = table(np.repeat(scores, 3, axis=0)[kept], persona_id=np.repeat(who, 3)[kept])
    (found,) = panelist.generalizability(source)
    assert found.components["residual"] == found.components["repeat"] == 0
    assert found.components["persona:item"] == pytest.approx(0.5, abs=0.06)


def test_where_reml_is_too_much_work_the_moments_stand(monkeypatch):
    scores, who = planted(50)
    source = table(scores + np.arange(6), persona_id=who)
    (exact,) = panelist.generalizability(source)
    monkeypatch.setattr(components, "_MOST_WORK", 0)
    monkeypatch.setattr(components, "_MOST_WORK_A_ROW", 0)
    (found,) = panelist.generalizability(source)
    assert found.method == components.MOMENTS and "moment estimates" in found.warnings[-1]
    assert found.components == pytest.approx(exact.components)


def test_one_persona_and_constant_answers_get_no_coefficient():
    scores = planted(1, 80)[0]
    (found,) = panelist.generalizability(table(scores, persona_id=["a"] * 80))
    assert found.g is None and [plan.personas for plan in found.decision] == [1]
    assert found.decision[0].repeats == pytest.approx(387, abs=2)
    (found,) = panelist.generalizability(table(np.ones((9, 3)), persona_id=[1, 2, 3] * 3))
    assert not found.components and "do not vary" in found.warnings[-1]


def test_a_run_has_models_as_a_facet_and_its_own_prices(study, provider, out):
    seen = Counter()

    def answer(asked):
        seen[key := asked.prompt + asked.body["model"]] += 1
        rng, number = random.Random(f"{key}{seen[key]}"), int(re.search(r"\d+", asked.prompt)[0])
        level = 2 + number % 3 + (asked.body["model"] == "b")
        return asked.answer(lambda _: level + rng.choice([-1, 0, 0, 0]))

    provider.script = answer
    models = [
        {"name": name, "base_url": provider.url, "price": {"input": 1, "output": 20}}
        for name in "ab"
    ]
    path = study(
        instruments=[instrument().model_dump(exclude_defaults=True, mode="json")],
        personas=[{"role": f"pupil {k}"} for k in range(12)],
        models=models,
        repeats=2,
    )
    data = panelist.run(path, out, progress=False)
    only = [key for key in SECTIONS if key not in ("generalizability", "correlations")]
    report = panelist.report(data, exclude=only)
    found = report.results["generalizability"][0]
    assert found.levels == {"persona": 12, "cell": 2, "model": 2, "item": 4}
    assert found.components["persona"] == pytest.approx(8 / 11, abs=0.1)
    assert found.components["model"] == pytest.approx(0.5, abs=0.15)
    plan = found.decision[1]
    assert (plan.repeats, plan.respondents) == (2, 8 * plan.personas)
    assert plan.cost == pytest.approx(panelist.status(data).cost * plan.personas / 12)
    assert len(report.results["correlations"]) == 2 and "HTMT" in report.cautions[0]
    apart = panelist.generalizability(data, facets="mood")
    assert [result.group for result in apart[::2]] == [{"model": "a"}, {"model": "b"}]


def crossed():
    """Two arms a point apart, which each persona answers twice."""
    scores, who = planted(150, 4)
    arm, repeat = np.arange(600) // 2 % 2, np.arange(600) % 2 + 1
    return table(scores + arm[:, None], persona_id=who, arm=arm, repeat=repeat)


def test_a_tables_conditions_are_not_taken_for_repeats():
    wide = crossed()
    (found,) = panelist.generalizability(wide, facets="arm")
    assert found.components["repeat"] == pytest.approx(0.1, abs=0.03)
    assert not any("repeats of" in note for note in found.warnings)
    long = wide.unpivot(
        index=["persona_id", "arm", "repeat"], variable_name="item", value_name="score"
    )
    (again,) = panelist.generalizability(long, facets="arm")
    assert again.components == pytest.approx(found.components, abs=1e-5)
    (cells,) = panelist.generalizability(wide.rename({"arm": "cell"}))
    assert cells.components["cell"] == pytest.approx(found.components["arm"], rel=1e-3)
    with pytest.raises(InputError, match="same persona and repeat differ in arm"):
        panelist.generalizability(wide)
    (unnumbered,) = panelist.generalizability(wide.drop("repeat"))
    assert any("repeats differ in arm" in note for note in unnumbered.warnings)
    outcome = wide.with_columns(mood=np.random.default_rng(0).choice(["up", "down"], 600))
    assert panelist.generalizability(outcome, facets="arm")[0].warnings == found.warnings


def test_an_attribute_is_part_of_the_persona_and_an_arm_is_not():
    scores, who = planted(300, 2)
    answers = table(scores + 0.3 * (who[:, None] % 10), persona_id=who, age=who % 10)
    source = panelist.Survey(answers, attributes=["age"])
    (plain,), (split,) = (panelist.generalizability(source, facets=f) for f in ((), "age"))
    assert split.components["age"] > 0.5
    assert (split.g, split.phi) == pytest.approx((plain.g, plain.phi), abs=0.01)
    assert split.decision[0].respondents == split.decision[0].personas
    (arms,) = panelist.generalizability(answers, facets="age")
    assert arms.phi < 0.5 and any("within a level" in note for note in arms.warnings)


def test_a_report_says_why_an_unnamed_condition_gives_no_components(tmp_path):
    others = [name for name in SECTIONS if name != "generalizability"]
    answers = crossed().head(80).with_columns(cs.float().round().clip(-2, 2).cast(int) + 3)
    made = panelist.report(answers, exclude=others, out=tmp_path)
    assert "differ in arm" in made.absent["generalizability"]
