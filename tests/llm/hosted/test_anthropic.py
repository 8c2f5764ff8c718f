"""The native Anthropic backend, on a loopback server that follows the SDK's types."""

import pytest

import panelist
from panelist.design.model import Model
from panelist.design.prompts.request import Message, Request
from panelist.llm.hosted.anthropic import AnthropicMessages
from panelist.llm.hosted.openai_chat import OpenAIChat
from panelist.llm.keys import key_variable
from tests.batch_server import AnthropicServer, anthropic_error, message


@pytest.fixture
def provider():
    server = AnthropicServer()
    yield server
    server.close()


@pytest.fixture
def study(study):
    return lambda model=None, **rest: study({"backend": "anthropic"} | (model or {}), **rest)


def test_the_request_is_in_anthropics_form(study, out, provider, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "lab-0123456789")
    params = {"output_config": {"effort": "low"}, "thinking": {"budget_tokens": 20_000}}
    model = {"params": params, "api_key_env": "LAB_KEY", "base_url": provider.url[: -len("/v1")]}
    data = panelist.run(study(model, ask={"format": "json"}), out)
    sent, headers = provider.asked[0].body["sent"], provider.asked[0].headers
    assert set(sent) == {"model", "max_tokens", "system", "messages", "output_config", "thinking"}
    assert sent["system"][0]["text"].startswith("You are a") and sent["max_tokens"] > 20_000
    assert sent["output_config"]["effort"] == "low"
    assert set(sent["output_config"]["format"]) == {"type", "schema"}
    assert headers["Authorization"] == "Bearer lab-0123456789" and "X-Api-Key" not in headers
    assert set(data.answers["status"]) == {"ok"}


def test_thinking_is_not_the_reply_and_all_input_is_counted(study, out, provider):
    thinking = [{"type": "thinking", "thinking": "Q1: 3: Perhaps.", "signature": "x"}]
    usage = {"cache_read_input_tokens": 1000, "cache_creation_input_tokens": 400}
    usage["output_tokens_details"] = {"thinking_tokens": 30}
    provider.script = lambda asked: message(asked.answer(), blocks=thinking, **usage)
    data = panelist.run(study({"price": {"input": 2, "output": 10, "cached_input": 0.2}}), out)
    assert set(data.answers["score"]) == {1}
    assert set(data.calls.select("input_tokens", "reasoning_tokens").rows()) == {(1500, 30)}
    assert data.calls["cost"][0] == pytest.approx((100 * 2 + 1000 * 0.2 + 400 * 2.5 + 500) / 1e6)


@pytest.mark.parametrize(
    ("reason", "status"),
    [
        ("max_tokens", "truncated"),
        ("model_context_window_exceeded", "truncated"),
        ("refusal", "refused"),
        ("schema_enforcement_failed", "empty"),
    ],
)
def test_stop_reasons(study, out, provider, reason, status):
    provider.script = lambda asked: message(None, reason)
    assert set(panelist.run(study(reasks=0), out).answers["status"]) == {status}


def test_overload_passes_and_an_empty_account_stops(study, out, provider, cli, impatient):
    faults = {1: (529, "overloaded_error"), 3: (402, "billing_error")}
    provider.script = lambda a: anthropic_error(*faults[a.number]) if a.number in faults else None
    result = cli("run", study(), "--out", out, "--concurrency", 1)
    assert result.code == 1 and "out of credit" in result.err and "1 of 4 done" in result.out


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"params": {"seed": 1}}, "no setting `seed`"),
        ({"params": {"stop": ["x"]}}, "stop_sequences"),
        ({"n": 2}, "Remove `n`"),
        ({"name": "claude-haiku-5-5", "params": {"temperature": 1}}, "4.7 and later"),
        ({"name": "claude-opus-4-7", "params": {"top_k": 5}}, "4.7 and later"),
        ({"name": "claude-haiku-4-5", "params": {"temperature": 1.5}}, "from 0 to 1"),
        ({"max_tokens": 1500, "params": {"thinking": {"budget_tokens": 2000}}}, "budget_tokens"),
        ({"name": "claude-haiku-5-5", "backend": "openai", "base_url": None}, "backend: anthropic"),
    ],
)
def test_what_it_cannot_honour_is_refused_before_any_request(study, provider, model, words):
    with pytest.raises(panelist.InputError, match=words):
        panelist.plan(study(model))
    assert not provider.asked


def test_older_models_take_a_temperature(study, out, provider):
    panelist.run(study({"name": "claude-haiku-4-5-20251001", "params": {"temperature": 0.5}}), out)
    assert provider.asked[0].body["sent"]["temperature"] == 0.5


def test_its_key_goes_to_its_own_host_alone(study, out, provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-0123456789")
    assert key_variable(Model(name="m", backend="anthropic")) == "ANTHROPIC_API_KEY"
    panelist.run(study(), out)
    assert "sk-ant" not in str(provider.asked[0].headers)


def test_azure_takes_the_key_under_its_own_header():
    model = Model(
        name="m", backend="anthropic", base_url="https://a.services.ai.azure.com/anthropic"
    )
    assert AnthropicMessages(model, "key").headers["X-Api-Key"] == "key"


def test_a_reply_that_left_its_schema_is_kept_but_not_scored(study, out, provider):
    provider.script = lambda asked: message(asked.answer(), "schema_enforcement_failed")
    data = panelist.run(study(reasks=0, ask={"format": "json"}), out)
    assert data.answers["score"].is_null().all() and "Reply" in data.calls["envelope"][0]


def test_a_later_system_turn_keeps_its_place_or_is_refused():
    roles = ("system", "user", "system", "assistant", "user")
    request = Request(tuple(Message(role, "x") for role in roles), 1)
    native = AnthropicMessages(Model(name="claude-opus-5-6", backend="anthropic"), None)
    native.check(request)
    assert tuple(turn["role"] for turn in native.body(request, 9)["messages"]) == roles[1:]
    compatible = OpenAIChat(Model(name="m", base_url="https://api.anthropic.com/v1"), None)
    with pytest.raises(panelist.InputError, match="later system turn"):
        compatible.check(request)
