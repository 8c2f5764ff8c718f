"""Prompt caching is asked for only where it pays, and changes no call."""

import json
from importlib import import_module

import pytest

import panelist
from panelist.design.model import Model
from panelist.design.prompts.request import Message, Request
from panelist.llm.hosted.openai_chat import OpenAIChat
from tests.batch_server import AnthropicServer, message, text_of
from tests.conftest import CALM
from tests.provider import Provider, completion

PRICE = {"price": {"input": 2, "output": 10, "cached_input": 0.2}}
LONG = CALM | {"instructions": "Think of last week. " * 300}
MANY = [{"role": f"person {number}"} for number in range(50)]


@pytest.fixture
def provider():
    """It keeps a cache as Anthropic describes one, and bills by it."""
    server, stored = AnthropicServer(), set()

    def script(asked):
        sent, text, marks = asked.body["sent"], "", []
        for content in [sent.get("system", ""), *(turn["content"] for turn in sent["messages"])]:
            for block in [{"text": content}] if isinstance(content, str) else content:
                text += block["text"]
                marks += [text] * ("cache_control" in block)
        read = max((len(mark) // 4 for mark in marks if mark in stored), default=0)
        written = max((len(mark) // 4 for mark in marks), default=0) - read
        stored.update(marks)
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        return message(asked.answer(), input_tokens=len(text) // 4 - read - written, **usage)

    server.script, server.stored = script, stored
    yield server
    server.close()


def claude(study, cache=None, **changes):
    return study({"backend": "anthropic", "cache": cache} | PRICE, **changes)


def saved(calls):
    full = (2 * calls["input_tokens"] + 10 * calls["output_tokens"]) / 1e6
    return full.sum() - calls["cost"].sum()


def planned(path, words):
    return next(
        (v for k, v in panelist.plan(path).estimates[0].savings.items() if words in k), None
    )


@pytest.mark.parametrize(
    "design",
    [
        {"instruments": [LONG], "repeats": 50},
        {"instruments": [LONG], "personas": MANY, "ask": {"persona": "last"}},
        {"instruments": [LONG], "ask": {"presentation": "sequential"}},
        {
            "personas": [{"role": f"{number} " + "long " * 1200} for number in range(32)],
            "factors": {"mood": ["calm"]},
            "ask": {"presentation": "single"},
        },
    ],
    ids=["repeats", "persona last", "conversation", "long persona"],
)
def test_what_recurs_is_cached_and_saves_what_the_plan_says(
    study, out, provider, design, monkeypatch
):
    # This cache serves a write at once, even to calls that are in flight with it.
    monkeypatch.setattr(import_module("panelist.engine.cost.caching"), "TOGETHER", 1)
    low, high = planned(path := claude(study, **design), "Prompt caching")
    calls = panelist.run(path, out).calls
    assert 0 < low <= saved(calls) <= high
    assert sorted(turn["content"] for a in provider.asked for turn in a.body["messages"]) == sorted(
        turn["content"] for turns in calls["messages"] for turn in json.loads(turns)
    )
    assert panelist.run(claude(study, cache=False, **design), out).outcome.requests == 0


@pytest.mark.parametrize(
    "design",
    [
        {"repeats": 20},
        {"instruments": [LONG], "personas": MANY},
        {"instruments": [LONG], "repeats": 20, "cache": False},
    ],
    ids=["too short", "nothing recurs", "turned off"],
)
def test_nothing_is_written_that_would_not_be_read(study, out, provider, design):
    panelist.run(claude(study, **design), out)
    assert not provider.stored


def test_caching_stops_where_the_provider_never_reads(study, out, provider, monkeypatch):
    monkeypatch.setattr(import_module("panelist.engine.cost.caching"), "_HORIZON", 60)
    honest = provider.script
    provider.script = lambda asked: provider.stored.clear() or honest(asked)
    calls = panelist.run(claude(study, instruments=[LONG], repeats=30), out, concurrency=1).calls
    assert (calls["cache_write_tokens"] > 0).sum() == 61


def test_the_plan_prices_each_saving(study, cli):
    path = claude(study, instruments=[LONG], personas=MANY)
    cost = panelist.plan(path).estimates[0].cost
    assert planned(path, "batch=True") == pytest.approx([part / 2 for part in cost])
    assert "tokens recur): saves nothing" in cli("plan", path).out
    promised = planned(path, "persona: last")
    moved = claude(study, instruments=[LONG], personas=MANY, ask={"persona": "last"})
    assert planned(moved, "Prompt caching") == pytest.approx(promised, rel=0.02)
    assert planned(moved, "persona: last") is None


def test_openais_newer_models_are_told_what_to_cache(study, out):
    def body(name):
        return OpenAIChat(Model(name=name), None).body(Request((Message("user", "x"),), 1), 9, 1)

    assert body("gpt-6-luna")["prompt_cache_options"] == {"mode": "explicit"}
    assert "prompt_cache_options" not in body("gpt-5.4-mini")
    server = Provider()
    server.script = lambda asked: completion("Q1: 1: a\nQ2: 1: b\nQ3: 1: c")
    model = {"base_url": server.url, "cache": True}
    try:
        panelist.run(study(model, instruments=[LONG], personas=MANY, ask={"persona": "last"}), out)
    finally:
        server.close()
    head, tail = content = server.asked[0].body["messages"][-1]["content"]
    assert head["prompt_cache_breakpoint"] == {"mode": "explicit"} and "You are a" in tail["text"]
    assert text_of(content).endswith(tail["text"]) and "You are a" not in head["text"]
