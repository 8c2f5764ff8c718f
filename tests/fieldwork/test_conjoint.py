"""Conjoints, end to end on the loopback provider."""

import json
from functools import partial
from importlib import import_module

import duckdb
import polars as pl
import pytest

import panelist
from tests.batch_server import OpenAIServer
from tests.conjoints import CONJOINT, PLANTED, chooser, hiring, questions_in

DRAWN = ["persona_id", "repeat", "task", "profile", "Age", "Job", "Degree", "attribute_order"]
RATED = CONJOINT | {"rated": True, "options": dict.fromkeys(range(1, 11), "")}


@pytest.fixture
def survey(study, provider):
    provider.script = chooser

    def write(instrument=None, people=3, **keys):
        own = {"personas": [{"age": 20 + n} for n in range(people)], "factors": None}
        own |= {"prompt": "You are {{ persona.age }}.", "instruments": [instrument or hiring()]}
        return study(**own | keys)

    return write


def check_against_prompts(data):
    """Every profile in a prompt has its row, with the reply's choice, and there are no others."""
    expected = []
    for call, messages, reply in data.calls.select("call_id", "messages", "reply").iter_rows():
        for name, profiles in questions_in(json.loads(messages)[-1]["content"]).items():
            is_json = reply.startswith("{")
            said = json.loads(reply)[name]["answer"] if is_json else reply.split(f"{name}: ")[1][0]
            expected += [
                (call, number, list(one), *map(one.get, DRAWN[4:7]), int(int(said) == number))
                for number, one in enumerate(profiles, 1)
            ]
    rows = data.profiles.select("call_id", "profile", "attribute_order", *DRAWN[4:7], "chosen")
    assert expected
    assert sorted(rows.rows()) == sorted(expected)


def test_the_view_holds_what_each_way_of_asking_showed(survey, out):
    variants = {
        f"{form}-{way}": {"format": form, "presentation": way}
        for form in ("lines", "json")
        for way in ("battery", "single", "sequential")
    }
    variants["mixed"] = {"item_order": "shuffled", "option_order": "shuffled", "renumber": True}
    data = panelist.run(survey(variants=variants, repeats=2), out)
    check_against_prompts(data)
    rows = data.profiles
    assert rows.height == 7 * 3 * 2 * 3 * 2
    assert rows.select(DRAWN).n_unique() == 3 * 2 * 3 * 2
    orders = rows.group_by("respondent_id").agg(pl.col("attribute_order").n_unique())
    assert set(orders["attribute_order"]) == {1}
    assert rows["attribute_order"].n_unique() > 1
    seen = rows.filter(variant="mixed").group_by("respondent_id").agg("Age", "Job", "Degree")
    assert seen.drop("respondent_id").n_unique() == 6
    assert set(rows["persona_age"]) == {20, 21, 22}
    assert set(rows["Age"]) == {"35", "70"}
    assert data.sql(
        "SELECT bool_and(item = 'who_' || item_position) FROM answers WHERE variant = 'mixed'"
    ).item()


def test_more_tasks_people_models_or_shards_change_no_draw(survey, provider, tmp_path):
    first = panelist.run(survey(), tmp_path / "first").profiles.select(DRAWN)
    models = [{"name": name, "base_url": provider.url} for name in "ab"]
    path = survey(hiring(CONJOINT | {"tasks": 4}), people=5, models=models)
    shards = [panelist.run(path, tmp_path / n, shard=f"{n}/2") for n in "12"]
    rows = panelist.merge(shards, tmp_path / "whole").profiles
    for model in "ab":
        same = rows.filter(pl.col("task") < 4, pl.col("persona_age") < 23, model=model)
        assert sorted(same.select(DRAWN).rows()) == sorted(first.rows())


def test_a_skipped_task_has_no_rows_and_a_lost_one_no_choice(survey, provider, out):
    items = [
        {"id": "ok1", "type": "choice", "text": "Ready?", "options": {1: "Yes", 2: "No"}},
        CONJOINT | {"if": "answers.ok1 == 1 and persona.age > 20"},
        {"id": "why2", "type": "number", "text": "{{ answers.who_1 }}?", "if": "answers.who_1 > 0"},
    ]
    flow = ["ok1", {"block": "main", "shuffle": True, "fixed": ["who"], "items": ["who", "why2"]}]
    provider.script = lambda asked: "\n".join(
        line for line in chooser(asked).splitlines() if not line.startswith("Q3")
    )
    data = panelist.run(survey(hiring(*items, flow=flow), reasks=0), out)
    rows = data.profiles
    assert (set(rows["persona_age"]), rows.height) == ({21, 22}, 12)
    assert (rows["chosen"].is_null() == (rows["task"] == 2)).all()
    assert data.answers.filter(age=20)["status"].to_list() == ["ok", *["not_shown"] * 4]
    assert any("Q5: Profile " in asked.prompt for asked in provider.asked)


def test_a_conjoint_runs_in_batches(survey, out, monkeypatch):
    monkeypatch.setattr(import_module("panelist.engine.batches.runner"), "FIRST_POLL", 0.001)
    server = OpenAIServer()
    server.script = chooser
    try:
        data = panelist.run(
            survey(model={"base_url": server.url, "backend": "openai"}), out, batch=True
        )
    finally:
        server.close()
    check_against_prompts(data)


def test_planted_effects_and_position_bias_come_back(survey, provider, out, cli):
    provider.script = partial(chooser, lean=0.05)
    data = panelist.run(survey(hiring(CONJOINT | {"tasks": 20}), people=100), out)
    (result,) = panelist.effects(data)
    assert (result.outcome, result.restricted) == ("chosen", (("Job", "Degree"),))
    for one in result.effects:
        truth = PLANTED.get((one.factor, one.level), 0) - PLANTED.get(
            (one.factor, one.reference), 0
        )
        assert one.low < truth < one.high
        assert one.is_clear
    assert result.has_position_bias
    printed = cli("analyze", "effects", out, "--outcome", "chosen", "--factor", "age,Job", "--json")
    assert [e["level"] for e in json.loads(printed.out)[0]["effects"]][:2] == [
        "70",
        "Cook, part-time",
    ]
    (job,) = panelist.effects(data, factor="Job")
    assert [one.factor for one in job.effects] == ["Job", "Job", "Degree"]
    (young,) = panelist.effects(data, outcome="who", where="age < 70 AND task > 10")
    assert sum(mean.n for mean in young.marginal_means if mean.factor == "Age") == 50 * 10 * 2


def test_rated_profiles_go_through_merge_and_release(survey, tmp_path):
    attributes = CONJOINT["attributes"] | {"Rating": ["A/B", 'it\'s "{{ x }}"']}
    rated = panelist.run(
        survey(hiring(RATED | {"attributes": attributes}), people=12), tmp_path / "a"
    )
    (result,) = panelist.effects(rated, outcome="rating")
    assert [round(one.estimate, 9) for one in result.effects] == [-4, -3, -3, 2, 0]
    assert set(rated.profiles["profile_Rating"]) == set(attributes["Rating"])
    assert rated.profiles["chosen"].count() == 0
    plain = {
        "name": "plain",
        "options": {1: "No", 2: "Yes"},
        "items": [{"id": "Q1", "text": "So?"}],
    }
    other = panelist.run(survey(plain), tmp_path / "b")
    merged = panelist.merge([other, rated], tmp_path / "both", labels="b,a")
    public = panelist.release(merged, tmp_path / "public")
    columns = [*DRAWN[1:], "persona_age", "rating"]
    expected = sorted(rated.profiles.select(columns).rows())
    with duckdb.connect(tmp_path / "public/data.duckdb", read_only=True) as connection:
        in_file = connection.sql("FROM profiles").pl()
    for rows in (
        merged.profiles,
        public.profiles,
        in_file,
        pl.read_parquet(public.path / "profiles"),
    ):
        assert sorted(rows.select(columns).rows()) == expected
    codebook = (public.path / "CODEBOOK.md").read_text(encoding="utf-8")
    assert "The profile's level of Age" in codebook
    assert "No profile has Job = Doctor together with Degree = None." in codebook
    assert panelist.verify(public.path).ok
