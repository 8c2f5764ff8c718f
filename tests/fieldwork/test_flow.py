"""Surveys with flow, end to end on the loopback provider."""

import json
import re
import zlib
from importlib import import_module
from types import SimpleNamespace

import polars as pl
import pytest

import panelist
from panelist.analysis.samples.clones import _prompts
from panelist.analysis.samples.source import samples
from panelist.design.prompts.context import respondent_key
from panelist.engine.execute import execute
from panelist.engine.options import read_options
from panelist.fieldwork.run import job_in
from panelist.validity.inputs.sources import _is_duplicate
from tests.batch_server import OpenAIServer
from tests.conftest import CALM

SURVEY = {
    "name": "policy",
    "options": {1: "No", 2: "Perhaps", 3: "Yes"},
    "items": [
        {"id": "consent1", "text": "Do you agree?"},
        {"id": "gain2", "text": "Save {{ lives }} lives?"},
        {"id": "loss3", "text": "Lose {{ lives }} lives?"},
        {"id": "vote4", "text": "Will you vote?"},
        {"id": "why5", "text": "You said {{ answers.vote4 }}. Sure?", "if": "answers.vote4 > 1"},
        {"id": "old6", "text": "Retired, at {{ persona.age }}?", "if": "persona.age >= 30"},
    ],
    "flow": [
        "consent1",
        {"end": True, "if": "answers.consent1 == 1"},
        {"set": {"lives": {"one_of": [200, 400]}}},
        {
            "block": "arm",
            "pick": 1,
            "even": True,
            "items": [{"block": "gain", "items": ["gain2"]}, {"block": "loss", "items": ["loss3"]}],
        },
        "vote4",
        "why5",
        "old6",
    ],
}
AGES = range(20, 32)
KEPT = ["persona_id", "age", "arm", "lives", "item", "score", "status", "item_position"]


@pytest.fixture
def survey(study, provider):
    provider.script = truth
    people = {"personas": [{"age": age} for age in AGES], "prompt": "Age {{ persona.age }}."}
    return lambda **keys: study(**{"instruments": [SURVEY], "factors": None} | people | keys)


def age_in(asked):
    return int(re.search(r"Age (\d+)", asked.prompt)[1])


def truth(asked):
    """Every fourth persona declines, and an even age votes where it was told of lives saved."""
    age, scores = age_in(asked), {"Save": 3, "Lose": 1}
    scores |= {
        "Do": 1 if age % 4 == 3 else 3,
        "Will": 1 if age % 2 else 2 + ("Save" in asked.prompt),
    }
    reply = asked.answer(lambda text: scores.get(text.split()[0], 2))
    return re.sub(r"Reply \d+", "So", reply)


def edited(item, **keys):
    return SURVEY | {"items": [one | keys if one["id"] == item else one for one in SURVEY["items"]]}


def check(data, variants=1):
    """Each row is what the planted truth and the respondent's own draws lead to."""
    rows = data.answers
    assert (
        rows.height == len(AGES) * 6 * variants
        and not rows.select("respondent_id", "variant", "item").is_duplicated().any()
    )
    for age, arm, item, score, status in rows["age", "arm", "item", "score", "status"].iter_rows():
        due = {"gain2": 3} if arm == "gain" else {"loss3": 1}
        due |= {"vote4": 1} if age % 2 else {"vote4": 2 + (arm == "gain"), "why5": 2}
        due |= {"consent1": 3} | ({"old6": 2} if age >= 30 else {})
        due = {"consent1": 1} if age % 4 == 3 else due
        assert (score, status) == ((due[item], "ok") if item in due else (None, "not_shown"))
    state = panelist.status(data)
    assert not state.remaining_calls and not state.lost


def test_each_respondent_goes_its_own_way(survey, provider, out, cli):
    found = panelist.plan(path := survey(), out)
    assert (found.fewest_calls, found.calls, found.warnings) == (12, 36, ())
    result = cli("run", path, "--out", out)
    assert result.code == 0 and "Calls: 27 of 27 done." in result.out and len(provider.asked) == 27
    check(data := panelist.open(out))
    assert data.manifest.factors == {"lives": "integer", "arm": "text"}
    people = data.answers.unique("respondent_id")
    assert people["arm"].value_counts()["count"].to_list() == [6, 6]
    for asked in (one for one in provider.asked if len(one.body["messages"]) == 6):
        arm, lives = people.filter(age=age_in(asked))["arm", "lives"].row(0)
        words = ("Save", "Yes") if arm == "gain" else ("Lose", "Perhaps")
        assert f"{words[0]} {lives} lives" in asked.prompt and f"said {words[1]}." in asked.prompt
    assert panelist.run(path, out).outcome.requests == 0
    assert panelist.plan(path, out).bought == 27


def test_the_plan_has_a_range_and_a_sample_path(survey, cli, out):
    path = survey(model={"price": {"input": 1000, "output": 1000}})
    printed = cli("plan", path, "--out", out).out
    assert "12 to 36 calls" in printed and re.search(
        r"Page 3\n +why5: You said \w+\. Sure", printed
    )
    assert len(json.loads(cli("plan", path, "--json").out)["paths"][0]["pages"]) == 3
    low, high = panelist.plan(path).estimates[0].cost
    stopped = panelist.run(path, out, budget=3)
    state = panelist.status(stopped)
    assert not stopped.done and 0 < state.cost <= 3 and "at most" in state.lines()[0]
    assert state.remaining_calls >= 27 - state.finished_calls > 0
    check(data := panelist.run(path, out))
    assert low < panelist.status(data).cost < high and data.calls.height == 27


def test_progress_ends_at_its_total(survey, out):
    seen = []
    execute(*job_in(survey(), out), read_options(), lambda p: seen.append((p.done, p.expected)))
    assert seen[-1] == (27, 27)


def test_draws_are_the_same_in_shards_and_on_every_model(survey, provider, tmp_path):
    whole = panelist.run(survey(), tmp_path / "whole").answers
    models = [{"name": name, "base_url": provider.url} for name in "ab"]
    for shard in ("2/2", "1/2"):
        parts = panelist.run(survey(models=models), tmp_path / "parts", shard=shard, concurrency=3)
    for own in parts.answers.partition_by("model"):
        assert own[KEPT].sort("age", "item").equals(whole[KEPT].sort("age", "item"))


def test_variants_share_the_draws_and_the_flow(survey, provider, out):
    variants = {
        "steps": {"presentation": "sequential"},
        "json": {"format": "json", "option_order": "reversed"},
        "mixed": {"item_order": "shuffled", "option_order": "shuffled"},
    }
    check(data := panelist.run(survey(variants=variants), out), 3)
    assert data.answers.n_unique(["respondent_id", "arm", "lives"]) == len(AGES)


def test_a_flow_runs_in_batches(study, out, monkeypatch):
    monkeypatch.setattr(import_module("panelist.engine.batches.runner"), "FIRST_POLL", 0.001)
    server = OpenAIServer()
    server.script = truth
    people = {"personas": [{"age": age} for age in AGES], "prompt": "Age {{ persona.age }}."}
    model = {"base_url": server.url, "backend": "openai"}
    try:
        data = panelist.run(
            study(model, instruments=[SURVEY], factors=None, **people), out, batch=True
        )
    finally:
        server.close()
    check(data)
    assert data.calls["batch_id"].count() == 26


def test_an_edit_buys_only_the_turns_that_it_changes(survey, provider, out):
    before = panelist.run(survey(), out).answers
    data = panelist.run(
        survey(instruments=[edited("why5", text="Really {{ answers.vote4 }}?")]), out
    )
    assert data.outcome.requests == 6 and data.answers[KEPT].equals(before[KEPT])


def test_a_first_condition_buys_only_the_pages_that_it_changes(study, out):
    panelist.run(study(), out)
    items = [*CALM["items"][:2], CALM["items"][2] | {"if": "mood == 'good'"}]
    data = panelist.run(study(instruments=[CALM | {"items": items}]), out)
    assert data.outcome.requests == 2
    assert data.answers.filter(status="not_shown")["mood"].to_list() == ["bad", "bad"]


def test_a_lost_answer_loses_what_needs_it_until_it_is_asked_again(survey, provider, out):
    provider.script = lambda asked: re.sub(r"vote4: .", "vote4: 7", truth(asked))
    data = panelist.run(path := survey(reasks=0), out, keep_going=True)
    assert panelist.status(data).lost == {"invalid": 9, "not_reached": 9}
    assert not any("You said" in asked.prompt for asked in provider.asked)
    assert data.answers.filter(item="old6", status="ok")["age"].to_list() == [30]
    provider.script = truth
    check(panelist.run(path, out, retry="failed"))


@pytest.mark.parametrize("presentation", ["battery", "single", "sequential"])
def test_a_respondent_who_is_shown_nothing_has_rows_and_no_call(study, provider, out, presentation):
    flow = [{"end": True, "if": "mood == 'bad'"}, "Q1", {"pick": 1, "items": ["Q2", "Q3"]}]
    path = study(instruments=[CALM | {"flow": flow}], ask={"presentation": presentation})
    rows = (data := panelist.run(path, out)).answers
    counts = rows.group_by("mood").agg((pl.col("status") == "not_shown").sum(), pl.len())
    assert sorted(counts.rows()) == [("bad", 6, 6), ("good", 2, 6)]
    calls = 2 if presentation == "battery" else 4
    assert len(provider.asked) == panelist.status(data).planned_calls == calls
    again = panelist.run(path, out, retry="failed")
    assert not again.outcome.requests and again.answers.equals(rows)


def test_numbered_ids_follow_the_order_shown(study, provider, out):
    provider.script = lambda asked: asked.answer(lambda text: 1 + zlib.crc32(text.encode()) % 3)
    flow = [{"shuffle": True, "items": ["Q1", "Q2", "Q3"]}]
    rows = panelist.run(study(instruments=[CALM | {"flow": flow}], repeats=3), out).answers
    assert {tuple(asked.items) for asked in provider.asked} == {("Q1", "Q2", "Q3")}
    due = {(one["id"], 1 + zlib.crc32(one["text"].encode()) % 3) for one in CALM["items"]}
    assert set(rows["item", "score"].rows()) == due and rows.n_unique(["item", "item_position"]) > 6


def test_every_type_of_answer_is_piped_in_its_own_codes(study, provider, out):
    modes = {1: "Car", 2: "Bus", 3: "Other"}
    items = [
        {"id": "mode", "type": "choice", "text": "How?", "options": modes, "other": [3]},
        {"id": "why", "type": "multi", "text": "Why?", "options": {1: "Cost", 2: "Time", 3: "Fun"}},
        {"id": "more", "type": "text", "text": "More?"},
        {"id": "note", "type": "display", "text": "You said: {{ answers.more }}"},
        {
            "id": "best",
            "type": "choice",
            "text": "Which is best about {{ answers.mode.text }}?",
            "options": {1: "Cost", 2: "Time by {{ answers.mode }}", 3: "Fun"},
            "options_if": {code: f"{code} in answers.why" for code in (1, 2, 3)},
        },
    ]
    first = "mode: 1 (Tram): So.\nwhy: 1, 2: So.\nmore: {{ 7*7 }} is {% raw"
    provider.script = lambda asked: "best: 3: So." if "best" in asked.prompt else first
    ask = {"option_order": "reversed", "renumber": True}
    rows = panelist.run(study(instruments=[{"name": "s", "items": items}], ask=ask), out).answers
    page = provider.asked[-1].body["messages"][-1]["content"]
    assert "You said: {{ 7*7 }} is {% raw" in page and "about Tram?" in page and "Cost" not in page
    best = rows.filter(item="best")["score", "answer_label", "options_shown"].rows()
    assert best == [(2, "Time by Other", [3, 2])] * 4


def test_clones_stay_one_persona_whatever_they_draw(study, provider, out):
    provider.script = lambda asked: asked.answer(1 + asked.number % 3)
    items = [one | {"text": one["text"] + " {{ n }}"} for one in CALM["items"]]
    flow = [{"set": {"n": {"random": [1, 999]}}}, "Q1", "Q2", "Q3"]
    path = study(instruments=[CALM | {"items": items, "flow": flow}], personas=[{"role": "x"}] * 4)
    data = panelist.run(path, out)
    part = SimpleNamespace(design=data.answers.unique("respondent_id"), factors=["mood", "n"])
    assert _prompts(data, data.instruments["calm"], part)["prompts"].list.sort().n_unique() == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ask": {"presentation": "single"}}, "reads the answer to consent1, vote4"),
        ({"factors": {"lives": [1, 2]}}, "'lives', which is a factor"),
        ({"personas": [{"age": 30, "arm": "left"}]}, "'arm', which is already a column"),
        ({"instruments": [edited("old6", text="{{ persona.job }}")]}, "no 'job'"),
        ({"instruments": [edited("why5", text="{{ 1 / (answers.vote4 - 3) }}")]}, "by zero"),
        ({"instruments": [edited("old6", **{"if": "persona.__class__.x"})]}, "__class__"),
        ({"ask": {"wording": {"policy": edited("old6", **{"if": "true"})}}}, "conditions differ"),
    ],
)
def test_plan_refuses_what_cannot_work(survey, keys, message):
    with pytest.raises(panelist.InputError, match=message):
        panelist.plan(survey(**keys))


def test_plan_finds_the_one_persona_and_the_one_answer_that_matter(survey):
    people = [{"age": age, "job": "x"} for age in range(1, 300)]
    rare = edited(
        "old6", text="{{ persona.job }}", **{"if": "persona.age == 0 and answers.why5 == 1"}
    )
    assert (
        panelist.plan(survey(instruments=[rare], personas=[*people, {"age": 0, "job": "y"}])).calls
        == 1200
    )
    with pytest.raises(panelist.InputError, match="'job' is empty"):
        panelist.plan(survey(instruments=[rare], personas=[*people, {"age": 0}]))


def on_its_own(*items, **keys):
    listed = [{"id": f"q{number}"} | item for number, item in enumerate(items, 1)]
    return [{"name": "own", "options": SURVEY["options"], "items": listed} | keys]


def test_a_completion_code_is_a_column_but_makes_no_cells(study, out, tmp_path):
    flow = [{"set": {"code": {"random": [1000, 9999]}, "price": {"random": [1, 2]}}}, "q1"]
    own = on_its_own({"text": "Is {{ price }} fair? Your code is {{ code }}."}, flow=flow)
    people = [{"id": f"person-{age * 7}", "age": age} for age in range(4)]
    keys = {"instruments": own, "factors": None, "prompt": "Age {{ persona.age }}.", "repeats": 2}
    data = panelist.run(study(personas=people, **keys), out)
    assert data.answers["code"].n_unique() == 8 and data.manifest.conditions == ["price"]
    assert "code" not in panelist.status(data).cells.columns
    assert samples(data)[0].factors == ("price",)
    # Private ids give way to those that a rerun has, which no draw is part of.
    panelist.release(data, tmp_path / "public", formats=["parquet"])
    rows = panelist.open(tmp_path / "public").answers
    for name, persona, model in rows["respondent_id", "persona_id", "model"].iter_rows():
        assert name.startswith(respondent_key(persona, {}, model))


@pytest.mark.parametrize("later", [False, True])
def test_those_who_differ_only_in_piped_text_are_no_clones(study, out, later):
    piped = {"text": "Is {{ topic }} good in {{ persona.town }}?"}
    items = [{"text": "Ready?"}, piped | {"if": "answers.q1 is answered"}] if later else [piped]
    people = [{"id": f"p{n}", "town": town} for n, town in enumerate(["Rome", "Oslo", "Rome"])]
    keys = {"personas": people, "factors": {"topic": ["tax", "rail"]}, "prompt": "Be yourself."}
    data = panelist.run(study(instruments=on_its_own(*items), repeats=1, **keys), out)
    dropped = data.sql(
        f"SELECT DISTINCT persona_id FROM answers WHERE {_is_duplicate(data, 'own')}"
    )
    assert dropped["persona_id"].to_list() == ["p2"]
    assert set(samples(data)[0].design["persona_id"]) == {"p0", "p1"}
