"""Designs in which the plain additive effect is not the one that was planted."""

import json
import re

import numpy as np
import polars as pl
import pytest

import panelist
from panelist import InputError
from tests.conjoints import chooser, hiring, questions_in

FAIR = {"name": "fair", "options": dict.fromkeys(range(1, 8), "")}
FAIR["items"] = [{"id": "Q1", "text": "Is it fair?"}]


def applicants(kept):
    """Only a degree counts. `kept` says which drawn profiles the design allows."""
    drawn = np.random.default_rng(0).integers(0, 2, (3, 3000))
    job, degree, age = drawn[:, kept(*drawn)][:, :1200]
    who, task, profile = np.indices((120, 5, 2)).reshape(3, -1)
    return pl.DataFrame(
        {
            "id": who,
            "contest_no": task + 1,
            "profile": profile + 1,
            "job": np.array(["cook", "doctor"])[job],
            "degree": np.array(["a none", "college"])[degree],
            "age": np.array(["old", "young"])[age],
            "rating": 2 + 3 * degree,
        }
    )


@pytest.mark.parametrize(
    "kept", [lambda j, d, a: j <= d, lambda j, d, a: (j <= d) | (a == 1)], ids=["two", "three"]
)
def test_an_undeclared_exclusion_brings_in_the_tied_attribute(kept, tmp_path):
    table = applicants(kept)
    table.write_csv(path := tmp_path / "people.csv")
    for source in (table, panelist.import_answers(path, out=tmp_path / "people")):
        (result,) = panelist.effects(source, outcome="rating", factor="job")
        found = {one.factor: one.estimate for one in result.effects}
        assert (found["job"], found["degree"]) == pytest.approx((0, 3))
        assert any("design ties degree" in line for line in result.warnings)


def test_a_table_without_a_design_warns_of_a_tied_column():
    table = applicants(lambda j, d, a: j <= d).drop("contest_no", "profile")
    (result,) = panelist.effects(table, outcome="rating", factor="job")
    assert ["some of degree." in line for line in result.warnings] == [True]
    (free,) = panelist.effects(table, outcome="rating", factor="age")
    assert not free.warnings


def test_an_excluded_vignette_is_no_effect_of_age(study, provider, out, cli):
    provider.script = lambda asked: asked.answer(2 + 3 * ("surgeon" in asked.prompt))
    path = study(
        instruments=[FAIR],
        personas=[{"number": i} for i in range(6)],
        factors={"years": [20, 40], "job": ["cook", "surgeon"]},
        vignettes={"sample": 2, "exclude": [{"years": 20, "job": "surgeon"}]},
        prompt="You are #{{ persona.number }}. A {{ job }} is {{ years }}.",
    )
    assert "panelist analyze effects" in cli("run", path, "--out", out).out
    (result,) = panelist.effects(out, factor="years")
    assert {one.factor: one.estimate for one in result.effects} == pytest.approx(
        {"years": 0, "job": 3}
    )


def test_a_treatment_between_waves_is_not_diluted():
    rng, (who, wave) = np.random.default_rng(0), np.indices((60, 2)).reshape(2, -1)
    y = rng.normal(size=60)[who] + 0.2 * rng.normal(size=120) + 2 * (who % 2) * wave
    table = pl.DataFrame({"id": who, "arm": who % 2, "wave": wave + 1, "y": y})
    (result,) = panelist.effects(table, outcome="y", factor="arm,wave")
    (change,) = result.changes
    assert change.low < 2 < change.high
    assert result.summary().startswith(
        f"The effect of arm = 1 against 0 on the change in y from 1 to 2 is {change.figures()}."
    )
    before, after = panelist.power(table, outcome="y", factor="arm,wave", sd=2)
    assert not before.sizes[-1].clear and after.sizes[-1].effect == pytest.approx(2, abs=0.5)
    (alone,) = panelist.power(table, outcome="y", factor="wave", sd=2)
    assert alone.sizes[-1].design == "within"


def test_a_condition_moderates_a_forced_choice_unasked(study, provider, out, cli, tmp_path):
    def script(asked):
        """A good mood takes the doctor, and a bad one the cook."""
        liked = "Doctor" if re.search(r"Mood: (\w+)", asked.prompt)[1] == "good" else "Cook"
        tasks = questions_in(asked.body["messages"][-1]["content"]).items()
        return "\n".join(f"{name}: {1 + (own[0]['Job'] != liked)}: So." for name, own in tasks)

    provider.script = script
    item = {"id": "who", "type": "conjoint", "text": "Whom?", "tasks": 6}
    path = study(
        instruments=[hiring(item | {"attributes": {"Job": ["Cook", "Doctor"]}})],
        personas=[{"number": i, "sex": "fm"[i < 4]} for i in range(16)],
        prompt="You are #{{ persona.number }}. Mood: {{ mood.level }}",
        between=["mood"],
    )
    panelist.run(path, out=out)
    (result,) = panelist.effects(out)
    (moderated,) = result.interactions
    assert [one.factor for one in result.effects] == ["Job"] and moderated.moderator == "mood"
    assert moderated.low < -1 < moderated.high < 0
    (plain,) = panelist.effects(out, factor="Job")
    assert plain.effects == result.effects

    (targets := tmp_path / "targets.csv").write_text("variable,level,share\nsex,f,.5\nsex,m,.5\n")
    done = cli("analyze", "effects", out, "--rake", targets, "--trim", 5, "--json")
    (raked,) = panelist.effects(out, rake=targets, trim=5)
    assert json.loads(done.out)[0]["effects"][0]["se"] == raked.effects[0].se != plain.effects[0].se


def test_a_mistyped_number_does_not_turn_a_covariate_into_categories():
    ages = ["thirty", *map(str, range(20, 59))]
    table = pl.DataFrame({"arm": np.arange(80) % 2, "age": ages * 2, "y": np.arange(80) % 7})
    with pytest.raises(InputError, match="holds numbers, and also 'thirty'"):
        panelist.effects(table, outcome="y", factor="arm", covariates="age")


def test_repeated_people_under_an_unknown_header_are_not_counted_by_the_row():
    who = np.repeat(np.arange(15), 4)[:-1]
    table = pl.DataFrame({"VP": who, "arm": who % 2, "y": np.arange(59) % 7})
    with pytest.raises(InputError, match="Values of 'VP' recur"):
        panelist.effects(table, outcome="y", factor="arm")
    assert panelist.effects(table, outcome="y", factor="arm", cluster="VP")[0].clusters == 15


def test_a_study_without_totals_is_not_told_to_query_them(study, provider, out, cli):
    provider.script = lambda asked: "why: It is near."
    item = {"id": "why", "type": "text", "text": "Why?"}
    said = cli("run", study(instruments=[{"name": "open", "items": [item]}]), "--out", out).out
    assert "total" not in (query := said.split('"')[-2])
    assert panelist.open(out).sql(query)["item"].to_list() == ["why"]


def test_a_conjoint_s_waves_come_in_the_study_s_order(study, provider, out):
    provider.script = chooser
    waves = {"before": {}, "after": {"prompt": "Time passed."}}
    data = panelist.run(study(instruments=[hiring()], waves=waves, memory="none"), out=out)
    assert [one.group["wave"] for one in panelist.effects(data)] == ["before", "after"]
