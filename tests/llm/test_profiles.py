"""What providers honour, on loopback servers that behave as their documents say."""

import asyncio
import json
import math

import pytest
from aiohttp import web

import panelist
from panelist.dataset.shard import Shard
from panelist.engine.stops import RunStopped
from panelist.fieldwork.job import StudyJob
from panelist.questionnaire.formats.schemas import count_properties
from tests.conftest import CALM
from tests.provider import Provider, completion, error

GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"
DEEPSEEK = "https://api.deepseek.com"
AZURE = "https://lab.openai.azure.com"
CALM_MODEL = {"thinking": {"type": "disabled"}}
SEVEN = CALM | {"options": {n: f"Step {n}" for n in range(1, 8)}}
LOGPROBS = {"format": "logprobs", "presentation": "single"}


def model(name, url, **params):
    return {"name": name, "base_url": url, "params": params}


@pytest.mark.parametrize(
    ("asked", "ignored"),
    [
        (model("gemini-3.6-flash", GEMINI, temperature=0.2), True),
        (model("gemini-3.5-flash-lite", GEMINI, top_p=0.5), True),
        (model("google/gemini-3.10-pro", "https://openrouter.ai/api/v1", top_k=5), True),
        (model("gemini-3.5-flash", GEMINI, temperature=0.2), False),
        (model("gemini-2.5-pro", GEMINI, temperature=0.2, extra_body={}), False),
        (model("deepseek-v4-pro", DEEPSEEK, top_p=0.5), True),
        (model("deepseek-v4-pro", DEEPSEEK, top_p=0.5, **CALM_MODEL), False),
        (model("deepseek-flash", DEEPSEEK, top_p=0.5), True),
        (model("deepseek-flash", DEEPSEEK, top_p=0.97), False),
        (model("deepseek-flash", DEEPSEEK, top_p=0.97, **CALM_MODEL), True),
        (model("deepseek-reasoner", "http://127.0.0.1:4000/v1", temperature=0.2), True),
        (model("deepseek-ai/DeepSeek-R1", "http://127.0.0.1:8000/v1", temperature=0.2), False),
    ],
)
def test_sampling_that_is_taken_and_ignored_is_refused(study, asked, ignored):
    asked = asked | {"price": {"input": 1, "output": 1}}
    if ignored:
        with pytest.raises(panelist.InputError, match="silently ignores"):
            panelist.plan(study(asked))
        asked["profile"] = {"ignores": []}
    assert panelist.plan(study(asked)).estimates


def test_a_declared_thinking_model_gets_room_and_buys_nothing_anew(study, out, provider):
    def script(asked):
        return None if asked.body["max_tokens"] > 5000 else completion("", "length")

    provider.script = script
    assert set(panelist.run(study({"profile": {"reasons": True}}), out).calls["status"]) == {"ok"}
    assert panelist.run(study(), out).outcome.requests == 0


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        ({"reason": True}, "Did you mean 'reasons'"),
        ({"provider": "Olama"}, "Did you mean 'Ollama'"),
        ({"context": 0}, "greater than 0"),
        ({"client": "os:system"}, "unknown key"),
        ({"provider": "ollama"}, "Ollama silently ignores top_k"),
        ({"ignores": ["top_k"]}, "stand-in silently ignores top_k"),
    ],
)
def test_a_profile_is_checked_like_any_key(study, profile, words):
    with pytest.raises(panelist.InputError, match=words):
        panelist.plan(study({"profile": profile, "params": {"top_k": 5}}))


def test_a_declared_provider_gets_no_key(study, out, provider, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-0123456789abcdef")
    panelist.run(study({"profile": {"provider": "DeepSeek"}}), out)
    assert "Authorization" not in provider.asked[0].headers


def test_deepseek_is_asked_in_plain_json_mode(study, out, provider):
    def script(asked):
        plain = asked.body["response_format"] == {"type": "json_object"}
        return None if plain else error(400, message="This response_format type is unavailable now")

    provider.script = script
    with pytest.raises(RunStopped, match="schemas: false"):
        panelist.run(study(ask={"format": "json"}), out)
    for asked in ({"profile": {"schemas": False}}, {"name": "deepseek-chat"}):
        path = study(asked, ask={"format": "json"})
        plan = panelist.plan(path)
        assert "plain JSON mode" in repr(plan) and plan.examples[0].schema is None
        run = panelist.run(path, out / str(len(provider.asked)))
        assert set(run.answers["status"]) == {"ok"}
        assert "plain JSON mode" in str(run.manifest.methods)


def test_claude_gets_a_compact_schema_for_a_long_instrument(study, out):
    async def messages(request):
        schema = (await request.json())["output_config"]["format"]["schema"]
        if count_properties(schema) > 70:
            return error(400, message="The compiled grammar is too large")
        ids = schema["properties"]["answers"]["items"]["properties"]["id"]["enum"]
        records = [{"id": i, "score": int(i[1:]) % 3 + 1, "explanation": "So."} for i in ids]
        text = json.dumps({"answers": records})
        body = {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
        return web.json_response(body)

    server = Provider([web.post("/v1/messages", messages)])
    items = [{"id": f"Q{n}", "text": f"I felt {n}."} for n in range(1, 43)]
    claude = {"name": "claude-haiku-5-5", "backend": "anthropic", "base_url": server.url}
    claude["price"] = {"input": 1, "output": 1}

    def long(profile=None, reply_format="json"):
        asked = claude | {"profile": profile}
        return study(asked, instruments=[CALM | {"items": items}], ask={"format": reply_format})

    def ids(path):
        return [task.id for task in StudyJob(panelist.Study.load(path)).tasks(Shard())]

    try:
        with pytest.raises(RunStopped, match="schema_properties"):
            panelist.run(long({"schema_properties": 500}), out)
        run = panelist.run(long(), out)
    finally:
        server.close()
    assert set(run.answers.select("item", "score").rows()) == {
        (f"Q{n}", n % 3 + 1) for n in range(1, 43)
    }
    assert "compact" in str(run.manifest.methods) and "compact" in repr(panelist.plan(long()))
    assert ids(long()) == ids(long({"schema_properties": 500}))
    assert "prompt alone" in repr(panelist.plan(long(reply_format="distribution")))
    short = panelist.plan(study(claude, ask={"format": "json"}))
    assert list(short.examples[0].schema["properties"]) == ["Q1", "Q2", "Q3"]


def five_tokens(asked):
    listed = [{"token": str(n), "logprob": math.log(0.18)} for n in range(1, 6)]
    body = completion("1")
    body["choices"][0]["logprobs"] = {"content": [listed[0] | {"top_logprobs": listed}]}
    return body


def test_a_cap_on_top_logprobs_is_kept_to(study, out, provider):
    def script(asked):
        if asked.body["top_logprobs"] <= 5:
            return five_tokens(asked)
        said = "Invalid value for 'top_logprobs': must be less than or equal to 5."
        return error(400, message=said, param="top_logprobs")

    provider.script = script
    with pytest.raises(RunStopped, match="top_logprobs: 5"):
        panelist.run(study(ask=LOGPROBS), out)
    capped = {"profile": {"top_logprobs": 5}}
    assert set(panelist.run(study(capped, ask=LOGPROBS), out).answers["status"]) == {"ok"}
    for asked in (capped, {"name": "gpt-5.4-mini"}, {"base_url": f"{AZURE}/openai/v1"}):
        with pytest.raises(panelist.InputError, match="5 tokens, and there are 7 options"):
            panelist.plan(study(asked, ask=LOGPROBS, instruments=[SEVEN]))


def test_a_silent_cap_below_the_options_stops_the_run(study, out, provider):
    provider.script = five_tokens
    with pytest.raises(RunStopped, match="5 tokens, and there are 7 options"):
        panelist.run(study(ask=LOGPROBS, instruments=[SEVEN]), out)
    assert len(provider.asked) == 1


@pytest.mark.parametrize(
    "path",
    ["", "/openai/deployments/mine", "/openai/deployments/mine/chat/completions?api-version=1"],
)
def test_an_azure_address_that_cannot_work_is_put_right(study, path):
    with pytest.raises(panelist.InputError, match=f"base_url: {AZURE}/openai/v1"):
        panelist.plan(study({"base_url": AZURE + path}))


@pytest.mark.parametrize("first", [21, 151])
def test_an_empty_account_stops_a_fast_run_within_a_few_requests(study, out, provider, first):
    async def script(asked):
        await asyncio.sleep(0)
        return error(429, "insufficient_quota") if asked.number >= first else None

    provider.script = script
    with pytest.raises(RunStopped, match="out of credit"):
        panelist.run(study(repeats=150), out)
    assert len(provider.asked) - first < 20
