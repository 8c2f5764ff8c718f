"""One model on several servers."""

import socket
from importlib import import_module

import pytest

import panelist
from tests.provider import Provider, error


@pytest.fixture
def second():
    server = Provider()
    yield server
    server.close()


@pytest.fixture
def nowhere():
    """An address of our own at which nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}/v1"


def lab(*urls, **more):
    return {"base_url": list(urls), "server": "lab"} | more


def test_calls_go_to_the_servers_that_are_up(study, out, provider, second, nowhere):
    provider.latency, second.latency = 0.05, 0.005
    data = panelist.run(
        study(lab(nowhere, provider.url, second.url), repeats=15), out, concurrency=4
    )
    assert data.calls["status"].to_list() == ["ok"] * 60
    assert 0 < len(provider.asked) < len(second.asked)
    assert panelist.run(study(lab(second.url), repeats=15), out).outcome.requests == 0


def test_a_failing_server_rests_and_is_taken_back(
    study, out, provider, second, impatient, monkeypatch
):
    monkeypatch.setattr(import_module("panelist.llm.hosted.servers"), "FIRST_REST", 0.02)
    provider.latency = 0.01
    second.script = lambda asked: error(503) if asked.number <= 2 else None
    data = panelist.run(study(lab(provider.url, second.url), repeats=15), out, concurrency=1)
    assert data.done and data.calls.filter(status="error").height == 2 < len(second.asked)
    assert second.asked[2].at - second.asked[1].at >= 0.04


def test_with_none_up_the_run_says_so(study, out, cli, nowhere, impatient):
    result = cli("run", study(lab(nowhere, nowhere + "/other")), "--out", out)
    assert result.code == 1 and "Cannot connect" in result.err


def test_a_list_needs_a_name_and_has_no_batches(study, out, provider, second, cli):
    assert "server: NAME" in cli("plan", study({"base_url": [provider.url, second.url]})).err
    assert "as a list" in cli("plan", study({"base_url": f"{provider.url}, {second.url}"})).err
    assert "several servers" in cli("run", study(lab(provider.url, second.url)), "--batch").err


def test_key_rules_hold_for_each_server(study, out, provider, second, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    named = second.url.replace("127.0.0.1", "localhost")
    path = study(lab(provider.url, named, api_key_env="OPENAI_API_KEY"))
    for command in ("plan", "run"):
        result = cli(command, path, "--out", out, "--allow-host", "127.0.0.1")
        assert result.code == 2 and "--allow-host localhost" in result.err
    assert not provider.asked and not second.asked
