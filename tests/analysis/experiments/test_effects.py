import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import panelist
from panelist import InputError, Pooled, Survey
from panelist.reporting.sections import SECTIONS

ARMS = np.array(["control", "treated"])


def two_arms(n=60, effect=1.0, seed=0):
    rng, arm = np.random.default_rng(seed), np.arange(n) % 2
    y = effect * arm + rng.normal(size=n)
    return pl.DataFrame({"persona_id": np.arange(n), "arm": ARMS[arm], "y": y})


def one(source, **options):
    (result,) = panelist.effects(source, **{"outcome": "y", "factor": "arm"} | options)
    return result


def profiles(personas=40, tasks=5, first=0.0):
    rng = np.random.default_rng(1)
    who, task, profile = np.indices((personas, tasks, 2)).reshape(3, -1)
    price, colour = rng.integers(0, 2, (2, len(who)))
    utility = -2 * price + first * (profile == 0) + rng.gumbel(size=len(who))
    return pl.DataFrame(
        {
            "persona_id": who,
            "age": 20 + who,
            "item": "car",
            "task": task + 1,
            "profile": profile + 1,
            "price": np.array(["cheap", "dear"])[price],
            "colour": np.array(["None", "red"])[colour],
            "chosen": utility > utility.reshape(-1, 2)[:, ::-1].ravel(),
        }
    )


@pytest.mark.parametrize("case", ["small", "small_covariate", "small_weighted", "conjoint"])
def test_estimatr(shared, case):
    wanted = json.loads((shared / "reference/effects/values.json").read_text())[case]
    conjoint = shared / "data/experiments/conjoint_immigration.parquet"
    options = {key: wanted.get(key) for key in ("outcome", "reference", "cluster", "weights")}
    found = one(
        conjoint if case == "conjoint" else shared / "reference/effects/small.csv",
        factor=list(wanted["reference"]),
        covariates=wanted.get("covariates"),
        **options,
    ).to_dict()
    for key in ("effects", "marginal_means"):
        ours = {(row["factor"], row["level"]): row for row in found[key]}
        assert len(ours) == len(wanted[key])
        for row in wanted[key]:
            own = ours[row.pop("factor"), row.pop("level")]
            assert own.get("reference") == row.pop("reference", None)
            assert {name: own[name] for name in row} == pytest.approx(row, rel=1e-7, abs=0)


def test_estimatr_with_weights_a_covariate_and_an_interaction():
    """lm_robust(y ~ a * b + x, weights = w, clusters = id, se_type = "CR2"), estimatr 1.0.0."""
    i = np.arange(60)
    table = pl.DataFrame(
        {"id": np.sqrt(2 * i).astype(int), "a": i % 2, "b": i // 3 % 2, "x": np.cos(i)}
        | {"w": 1 + i % 5, "y": np.sin(i * i) + i % 2}
    )
    result = one(table, factor="a,b", covariates="x", weights="w", interactions=True)
    (found,) = result.interactions
    assert (found.estimate, found.se, found.df) == pytest.approx(
        (0.1690990595, 0.4049459387, 6.4069706463)
    )


def test_repeats_and_models_are_not_more_people():
    table = two_arms()
    (plain,) = one(table).effects
    welch = stats.ttest_ind(table["y"][1::2], table["y"][::2], equal_var=False)
    assert plain.estimate / plain.se == pytest.approx(welch.statistic)
    both = pl.concat(table.with_columns(model=pl.lit(name)) for name in "aabb")
    results = panelist.effects(both, outcome="y", factor="arm")
    assert [result.group for result in results] == [{"model": "a"}, {"model": "b"}]
    pooled = one(Pooled(both))
    assert "averages over these models" in pooled.warnings[0]
    for result in (*results, pooled):
        assert (result.effects[0].se, result.effects[0].df) == pytest.approx((plain.se, plain.df))
    assert results[0].effects[0].p_adjusted == pytest.approx(2 * plain.p)


def test_one_persona_speaks_of_its_prompts_and_one_an_arm_of_nothing():
    alone = one(two_arms().with_columns(persona_id=1))
    assert alone.scope == "prompts" and "for these prompts only" in alone.summary()
    each = one(two_arms().with_columns(persona_id="arm"))
    assert (each.effects[0].p, each.effects[0].low, each.effects[0].note) == (
        None,
        None,
        "no error",
    )
    constant = one(two_arms().with_columns(y=pl.col("arm") == "treated"))
    assert (constant.effects[0].estimate, constant.effects[0].p) == (pytest.approx(1), None)


def test_aliased_and_empty_levels_are_named():
    table = two_arms().with_columns(copy="arm", g=pl.col("persona_id") % 3)
    result = one(table, factor="arm,copy,g")
    assert [effect.note for effect in result.effects] == ["aliased", "aliased", None, None]
    assert "arm = treated against control; copy = treated" in " ".join(result.warnings)
    table = table.filter((pl.col("g") < 2) | (pl.col("arm") == "control"))
    _, treated = panelist.effects(table, outcome="y", factor="g", by="arm")
    assert [(effect.level, effect.note) for effect in treated.effects] == [(1, None), (2, "empty")]


def test_restricted_factors_are_compared_within_strata():
    cells = [(d, j) for d in range(3) for j in range(3) if (d, j) != (0, 2)]
    degree, job = np.tile(cells, (40, 1)).T
    y = 3.0 * (job == 1) * (degree == 0) + (job == 2) + np.repeat([-0.1, 0.1] * 20, 8) * (job + 1)
    result = one(pl.DataFrame({"degree": degree, "job": job, "y": y}), factor="job,degree")
    assert result.restricted == (("job", "degree"),)
    assert [effect.estimate for effect in result.effects[:2]] == pytest.approx([3 * 2 / 8, 1])
    assert result.effects[1].note == "within strata"


def test_waves_give_change_and_are_never_pooled_unasked():
    before = two_arms(effect=0).with_columns(wave=pl.lit("before"))
    change = two_arms(effect=2, seed=1)["y"]
    table = pl.concat([before, before.with_columns(y=pl.col("y") + change, wave=pl.lit("after"))])
    (found,) = one(table, factor="wave,arm").interactions
    (wanted,) = one(before.with_columns(y=change)).effects
    assert (found.factor, found.moderator_level) == ("arm", "after")
    assert (found.estimate, found.se) == pytest.approx((wanted.estimate, wanted.se))
    assert len(panelist.effects(table, outcome="y", factor="arm")) == 2


def test_loss_that_differs_by_arm_makes_no_effect():
    refuses = (pl.col("arm") == "treated") & (pl.col("y") > 0.3)
    result = one(two_arms(200, effect=0).with_columns(y=pl.when(~refuses).then("y")))
    (effect,) = result.effects
    assert effect.estimate < -0.4 and effect.p is None and effect.low < 0 < effect.bounds[1]
    assert "Loss differs by arm" in result.warnings[0] and result.marginal_means[1].lost > 20


def test_a_conjoint_needs_no_options_and_shows_position_bias(tmp_path):
    (result,) = panelist.effects(profiles(first=1.5))
    assert [(e.factor, e.reference, e.is_clear) for e in result.effects] == [
        ("price", "cheap", True),
        ("colour", "None", False),
    ]
    assert result.clusters == 40 and "profile 1 is chosen in" in result.summary()
    assert not panelist.effects(profiles())[0].has_position_bias
    labels = panelist.figure(result).axes[0].get_yticklabels()
    assert [label.get_text() for label in labels][:3] == ["price", "cheap (reference)", "dear"]
    assert panelist.figure(result, kind="position").axes[0].lines[0].get_xdata()[0] > 0.6


def test_shares_and_missing_codes():
    table = two_arms().with_columns(
        mode=pl.when(pl.col("y") > 0.5).then(pl.lit("Bus")).otherwise(pl.lit("car")),
        rating=pl.when(pl.col("persona_id") == 3).then(99).otherwise(pl.col("persona_id") % 5 + 1),
    )
    means = one(table, outcome="mode=bus").marginal_means
    assert means[1].estimate == pytest.approx((table["y"][1::2] > 0.5).mean())
    with pytest.raises(InputError, match=r"row 4, column 'rating'.*99 lies apart"):
        one(table, outcome="rating")
    assert one(Survey(table, missing=[99]), outcome="rating").n == 59


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "z"}, "no column, item or subscale 'z'"),
        ({"outcome": ()}, "is the outcome"),
        ({"reference": {"arm": "treted"}}, "Did you mean 'treated'"),
        ({"by": "arm"}, "named twice"),
        ({"weights": "y"}, "none below 0"),
        ({"scale": "0,1"}, "off the scale"),
        ({"where": "arm = 'control'"}, "has 1 here"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(InputError, match=message):
        one(two_arms(), **options)


def test_humans_stand_beside_the_model():
    people = two_arms(400, effect=0.2, seed=2)
    coded = people.select(group=(pl.col("arm") == "treated").cast(int), y="y")
    with pytest.raises(InputError, match="human_levels="):
        one(two_arms(), human=coded, human_columns={"arm": "group"})
    levels = {"arm": {0: "control", 1: "treated"}}
    result = one(
        two_arms(effect=2), human=coded, human_columns={"arm": "group"}, human_levels=levels
    )
    (effect,), (theirs,) = result.effects, one(people).effects
    assert (effect.human.estimate, effect.human.se) == pytest.approx((theirs.estimate, theirs.se))
    assert effect.difference.se == pytest.approx(np.hypot(effect.se, theirs.se))
    assert (result.agreement.humans, result.agreement.differ) == (400, 1)


def benchmarks():
    rng = np.random.default_rng(3)
    x, noise = rng.normal(0, [[0.1], [0.01]], (2, 120))
    models = np.repeat(["big", "small"], 60)
    human = np.where(models == "big", 0.5, 0.2) * x + noise
    return pl.DataFrame(
        {"model": models, "study": np.arange(120) // 3, "predicted": x, "human": human}
    )


def test_a_slope_belongs_to_one_model():
    table = pl.concat(two_arms().with_columns(model=pl.lit(name)) for name in ("big", "other"))
    options = {"outcome": "y", "factor": "arm", "benchmarks": benchmarks(), "scale": "-5,5"}
    big, other = panelist.effects(table, **options)
    (effect,) = big.effects
    assert big.shrinkage.slope == pytest.approx(0.5, abs=0.03)
    assert effect.shrunken.estimate == pytest.approx(big.shrinkage.slope * effect.estimate)
    assert 0.2 < effect.shrunken.high - effect.shrunken.estimate < 0.5
    assert other.effects[0].shrunken is None and "no benchmarks of other" in other.warnings[0]
    with pytest.raises(InputError, match="belongs to one model"):
        panelist.effects(two_arms(), **options)
    asked = one(two_arms(), **options, benchmark_model="small")
    assert asked.shrinkage.slope == pytest.approx(0.2, abs=0.03)


def test_power_runs_from_shrunken_to_raw_with_the_humans_spread():
    table, options = two_arms().with_columns(model=pl.lit("big")), {"outcome": "y", "factor": "arm"}
    raw = one(table).effects[0].estimate
    (result,) = panelist.power(table, **options, sd=2 * raw, benchmarks=benchmarks())
    assert (result.sizes[0].share, result.sizes[-1].per_arm) == (result.slope, 64)
    people = pl.DataFrame({"y": 3 * two_arms(effect=0)["y"]})
    (result,) = panelist.power(table, **options, human=people)
    assert (result.sd, result.sd_from) == (pytest.approx(people["y"].std()), "humans")
    (result,) = panelist.power(table, **options, design="within", sd=2 * raw)
    assert result.sizes[-1].total == 34
    assert "at least" in panelist.power(table, **options)[0].summary()
    (unclear,) = panelist.power(two_arms(effect=0), **options)
    assert "establishes no effect" in unclear.summary()
    assert set(unclear.tables()["Human sample"].select("per_arm", "total").rows()) == {(None, None)}


def test_a_planted_effect_comes_back_through_a_run(study, provider, out, cli):
    def script(asked):
        persona = int(asked.prompt.split("#")[1])
        return asked.answer(1 + (persona % 3 == 0) + ("well." in asked.prompt.splitlines()[0]))

    provider.script = script
    path = study(
        personas=[{"number": i, "w": 1 + i % 2} for i in range(24)],
        prompt="You are #{{ persona.number }}#. {{ mood }}",
        between=["mood"],
        weights="w",
    )
    (detectable,) = panelist.plan(path, out).detectable
    # The weights leave 10.8 effective personas in an arm: R's power.t.test(10.8, power = 0.8).
    assert (detectable.design, detectable.d) == ("between", pytest.approx(1.2689, abs=1e-3))
    panelist.run(path, out=out)
    done = cli("analyze", "effects", out, "--outcome", "sleep,Q1=Never", "--json")
    sleep, never = json.loads(done.out)
    (effect,) = sleep["effects"]
    assert (effect["level"], effect["reference"], sleep["clusters"]) == ("bad", "good", 24)
    assert effect["low"] < -1 < effect["high"] < 0 and sleep["weights"]
    assert never["marginal_means"][0]["estimate"] == 0
    assert "people in all" in cli("analyze", "power", out, "--outcome", "sleep", "--sd", 1).out
    others = [key for key in SECTIONS if key != "effects"]
    report = panelist.report(out, exclude=others)
    assert "The effect of mood = bad against good on sleep is -" in report.findings[0]
    assert any(file.name == "effects.svg" for file in report.files)


def test_personas_are_found_whatever_else_numbers_the_rows():
    table = pl.concat([two_arms()] * 3)
    assert one(table.with_row_index("respondent_id")).clusters == 60
    assert one(table.rename({"persona_id": "CaseID"})).clusters == 60
    with pytest.raises(InputError, match='cluster="workerid"'):
        one(table.rename({"persona_id": "workerid"}))


def test_every_type_of_item_is_an_outcome(study, provider, out):
    options = {1: "Cost", 2: "Time"}
    items = [
        {"id": "Q1", "type": "number", "text": "How far?", "min": 0, "max": 50},
        {"id": "Q2", "type": "multi", "text": "Why?", "options": options},
        {"id": "Q3", "type": "ranking", "text": "Rank these.", "options": options},
        {"id": "Q4", "type": "allocation", "text": "Split 10.", "options": options, "total": 10},
        {"id": "Q5", "type": "choice", "text": "Which?", "options": options},
    ]
    replies = ("12.5", "1, 2", "2, 1", "1=7, 2=3", "2"), ("2", "2", "1, 2", "1=1, 2=9", "1")

    def script(asked):
        own = replies["All is well." in asked.prompt]
        return "\n".join(f"Q{i}: {answer}: So it is." for i, answer in enumerate(own, 1))

    provider.script = script
    panelist.run(study(instruments=[{"name": "trip", "items": items}]), out=out)
    found = {r.outcome: r.effects[0].estimate for r in panelist.effects(out)}
    wanted = {"Q1": 10.5, "Q2=Cost": 1, "Q2=Time": 0, "Q3=Cost": -1, "Q3=Time": 1}
    assert found == pytest.approx(
        wanted | {"Q4=Cost": 6, "Q4=Time": -6, "Q5=Cost": -1, "Q5=Time": 1}
    )


def test_each_arm_may_have_an_item_of_its_own():
    table = two_arms().with_columns(
        a=pl.when(arm="control").then("y"), b=pl.when(arm="treated").then("y")
    )
    assert one(table, outcome="a|b").effects == one(table).effects
    with pytest.raises(InputError, match="30 respondents answered more than one"):
        one(table, outcome="a|y")


@pytest.mark.parametrize("kind", ["rating", "choice"])
def test_a_condition_that_changes_who_has_an_opinion_is_named(kind):
    options = {1: "No", 2: "Yes", 9: "Not sure"}
    poll = panelist.Instrument(
        name="poll", options=options, no_answer=[9], items=[{"id": "Q1", "text": "?", "type": kind}]
    )
    table = two_arms().with_columns(Q1=pl.Series([1, 9, 2, 1, 1, 2] * 10))
    result = one(table, outcome="Q1=Yes", instrument=poll)
    assert (result.n, result.effects[0].estimate) == (50, pytest.approx(1 / 2 - 1 / 3))
    assert "0% in control, 33% in treated" in result.warnings[0]
