"""Keys, requests and headers. No provider is called."""

import asyncio
import time
from contextlib import closing
from email.utils import formatdate

import openai
import pytest
from aiohttp import web

import panelist
from panelist.design.model import Model
from panelist.design.prompts.request import Message, Request
from panelist.llm.hosted.faults import rate_limits, retry_after
from panelist.llm.hosted.openai_chat import OpenAIChat
from panelist.llm.keys import key_variable
from panelist.llm.params import cautions
from panelist.llm.registry import open_batches
from tests.provider import Provider, completion, error

KEY = "sk-test-0123456789abcdef"
HELLO = Request((Message("user", "x"),), 1)


def test_a_providers_key_goes_to_that_provider_alone(study, out, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    panelist.run(study(), out)
    assert "Authorization" not in provider.asked[0].headers
    assert key_variable(Model(name="m")) == "OPENAI_API_KEY"
    for url in ("https://api.openai.com.example.org/v1", "http://api.openai.com/v1"):
        assert key_variable(Model(name="m", base_url=url)) is None


@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "SAME_KEY"])
def test_sending_it_elsewhere_needs_the_users_word(
    study, out, provider, cli, monkeypatch, variable
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("SAME_KEY", KEY)
    path = study({"api_key_env": variable})
    result = cli("run", path, "--out", out)
    assert result.code == 2 and "--allow-host 127.0.0.1" in result.err and not provider.asked
    assert cli("run", path, "--out", out, "--allow-host", "127.0.0.1").code == 0
    assert provider.asked[0].headers["Authorization"] == f"Bearer {KEY}"


def test_a_key_that_the_server_echoes_is_never_kept(study, out, provider, cli, monkeypatch):
    path = study({"api_key_env": "LAB_KEY"})
    assert "LAB_KEY" in cli("run", path, "--out", out).err
    monkeypatch.setenv("LAB_KEY", KEY)
    provider.script = lambda a: (
        error(401, message=f"Bad {KEY}") if a.number > 1 else a.answer() + KEY
    )
    result = cli("run", path, "--out", out)
    assert "Bad [key]" in result.err
    data = panelist.open(out)
    assert (
        KEY
        not in data.calls.write_json()
        + data.answers.write_json()
        + (out / "manifest.json").read_text()
    )


def test_each_endpoint_gets_its_own_name_for_the_token_limit():
    def body(**fields):
        return OpenAIChat(Model(name="m", **fields), None).body(HELLO, 9, 1)

    assert body()["max_completion_tokens"] == 9 and "max_tokens" not in body()
    local = body(base_url="http://127.0.0.1:11434/v1", params={"temperature": None})
    assert local == {"model": "m", "messages": [{"role": "user", "content": "x"}], "max_tokens": 9}
    assert "max_tokens" in body(base_url="http://lab.westeurope.cloudapp.azure.com:11434/v1")
    assert "max_completion_tokens" in body(base_url="https://lab.openai.azure.com/openai/v1")


def test_a_regional_address_is_still_openai():
    model = Model(name="gpt-6-luna", base_url="https://eu.api.openai.com/v1")
    body = OpenAIChat(model, None).body(HELLO, 9, 1)
    assert body["max_completion_tokens"] == 9 and "prompt_cache_options" in body


def test_openrouter_may_neither_drop_a_setting_nor_cut_the_prompt():
    model = Model(name="m", base_url="https://openrouter.ai/api/v1")
    body = OpenAIChat(model, None).body(HELLO, 9, 1)
    assert body["provider"] == {"require_parameters": True}
    assert body["plugins"] == [{"id": "context-compression", "enabled": False}]


def test_the_request_is_the_one_that_openais_sdk_sends(provider):
    schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    model = Model(name="m", base_url=provider.url, params={"temperature": 0.5}, cache=True)
    chat = OpenAIChat(model, KEY)
    provider.script = lambda asked: completion(["a", "b"])

    async def send():
        await chat.send(Request(HELLO.messages, 1, schema, logprobs=True), 9, [0, 0])
        await chat.close()

    asyncio.run(send())
    with openai.OpenAI(api_key=KEY, base_url=provider.url) as client:
        client.chat.completions.create(
            model="m",
            messages=[{"role": "user", "content": "x"}],
            temperature=0.5,
            max_tokens=9,
            n=2,
            logprobs=True,
            top_logprobs=20,
            prompt_cache_options={"mode": "explicit"},
            response_format={
                "type": "json_schema",
                "json_schema": {"name": "answers", "strict": True, "schema": schema},
            },
        )
    ours, theirs = provider.asked
    assert ours.body == theirs.body
    assert all(ours.headers[h] == theirs.headers[h] for h in ("Authorization", "Content-Type"))


def test_a_batch_waits_for_its_file_and_lets_it_expire(monkeypatch):
    forms = []

    async def upload(request):
        forms.append(await request.read())
        return web.json_response({"id": "file-1", "status": "pending"})

    async def look(request):
        forms.append(None)
        return web.json_response({"id": "file-1", "status": "processed"})

    monkeypatch.setattr("panelist.llm.providers.provider_of", lambda _: "Azure", raising=False)
    with (
        closing(Provider([web.post("/v1/files", upload), web.get("/v1/files/file-1", look)])) as at,
        closing(open_batches(Model(name="m", base_url=at.url), None)) as batches,
    ):
        assert batches.upload("tag", [b"{}"]) == "file-1"
    assert len(forms) == 2 and b"expires_after[seconds]" in forms[0]


def test_reasoning_that_the_completion_count_leaves_out_is_billed(study, out, provider):
    provider.script = lambda asked: completion(asked.answer(), total_tokens=2350)
    calls = panelist.run(study(), out).calls
    assert set(calls.select("output_tokens", "reasoning_tokens").rows()) == {(350, 300)}


def test_half_a_character_does_not_lose_a_reply(study, out, provider):
    provider.script = lambda asked: asked.answer() + " \ud83d"
    assert set(panelist.run(study(), out).answers["status"]) == {"ok"}


def test_waits_in_every_spelling():
    assert retry_after({"retry-after": "2", "retry-after-ms": "150"}) == 0.15
    assert 28 < retry_after({"retry-after": formatdate(time.time() + 30, usegmt=True)}) <= 30
    assert retry_after({"retry-after": "soon"}) is retry_after({}) is None
    headers = {"limit-tokens": "900", "remaining-tokens": "10", "reset-tokens": "6m0.5s"}
    headers |= {"limit-requests": "-1", "remaining-requests": "-1", "reset-requests": "0"}
    assert rate_limits(headers, "{part}-{resource}") == [("tokens", 900, 10, 360.5)]


def test_a_retired_model_is_a_warning(study):
    plan = panelist.plan(study({"name": "gpt-3.5-turbo-0125", "base_url": None}))
    assert any("retired gpt-3.5-turbo-0125 on 2026-10-23" in warning for warning in plan.warnings)
    claude = Model(name="claude-opus-4-5", backend="anthropic")
    assert "claude-opus-4-5 on 2027-01-22" in cautions(claude, 1)[0]


def test_a_placeholder_key_is_left_in_the_models_words(study, out, provider, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "anything")
    provider.script = lambda asked: asked.answer() + " I cannot enjoy anything."
    assert (
        "enjoy anything" in panelist.run(study({"api_key_env": "LAB_KEY"}), out).calls["reply"][0]
    )
