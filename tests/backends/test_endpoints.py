"""Keys, prices, headers and what providers silently drop. No provider is called."""

import time
from email.utils import formatdate

import pytest

import panelist
from panelist.backends.faults import allowances, retry_after
from panelist.backends.keys import key_variable
from panelist.backends.openai_chat import OpenAIChat
from panelist.backends.prices import find_price
from panelist.design.model import Model
from panelist.design.request import Message, Request
from tests.provider import completion, error

KEY = "sk-test-0123456789abcdef"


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


@pytest.mark.parametrize(
    ("model", "ask"),
    [
        ({"base_url": "https://api.anthropic.com/v1"}, {"format": "json"}),
        ({"base_url": "https://api.anthropic.com/v1", "params": {"seed": 1}}, {}),
        ({"base_url": "http://127.0.0.1:11434/v1", "params": {"top_k": 5}}, {}),
    ],
)
def test_a_setting_that_would_be_dropped_is_refused(study, model, ask):
    with pytest.raises(panelist.InputError, match="silently ignores"):
        panelist.plan(study(model, ask=ask))


def test_each_endpoint_gets_its_own_name_for_the_token_limit():
    def body(**fields):
        return OpenAIChat(Model(name="m", **fields), None).body(
            Request((Message("user", "x"),), 1), 9, 1
        )

    assert body()["max_completion_tokens"] == 9 and "max_tokens" not in body()
    local = body(base_url="http://127.0.0.1:11434/v1", params={"temperature": None})
    assert local == {"model": "m", "messages": [{"role": "user", "content": "x"}], "max_tokens": 9}
    assert body(base_url="https://openrouter.ai/api/v1")["provider"] == {"require_parameters": True}


def test_reasoning_that_the_completion_count_leaves_out_is_billed(study, out, provider):
    provider.script = lambda asked: completion(asked.answer(), total_tokens=2350)
    calls = panelist.run(study(), out).calls
    assert set(calls.select("output_tokens", "reasoning_tokens").rows()) == {(350, 300)}


def test_half_a_character_does_not_lose_a_reply(study, out, provider):
    provider.script = lambda asked: asked.answer() + " \ud83d"
    assert set(panelist.run(study(), out).answers["status"]) == {"ok"}


def test_prices_are_looked_up_but_never_guessed_for_open_models():
    price = find_price(Model(name="gpt-6-luna"))
    assert (price.input, price.output) == pytest.approx((0.1, 0.5))
    assert price.cached_input < price.input < price.cache_write
    assert find_price(Model(name="llama-3.3-70b", base_url="http://127.0.0.1:8000/v1")) is None
    assert find_price(Model(name="no-such-model")) is None


def test_waits_in_every_spelling():
    assert retry_after({"retry-after": "2", "retry-after-ms": "150"}) == 0.15
    assert 28 < retry_after({"retry-after": formatdate(time.time() + 30, usegmt=True)}) <= 30
    assert retry_after({"retry-after": "soon"}) is retry_after({}) is None
    headers = {"limit-tokens": "900", "remaining-tokens": "10", "reset-tokens": "6m0.5s"}
    headers |= {"limit-requests": "-1", "remaining-requests": "-1", "reset-requests": "0"}
    assert allowances(headers, "{part}-{resource}") == [("tokens", 900, 10, 360.5)]


def test_a_retired_model_is_a_warning(study):
    plan = panelist.plan(study({"name": "gpt-3.5-turbo-0125", "base_url": None}))
    assert any("retired gpt-3.5-turbo-0125 on 2026-10-23" in warning for warning in plan.warnings)
