"""Bad keys, failing servers and rate limits."""

import asyncio
import socket
import time
from collections import Counter
from importlib import import_module
from itertools import islice

import pytest
from aiohttp import web

import panelist
from panelist.engine.stops import RunStopped
from panelist.fieldwork.job import StudyJob
from tests.provider import completion, error


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (lambda: error(401, "invalid_api_key", "Incorrect API key"), "key was refused"),
        (lambda: error(429, "insufficient_quota"), "out of credit"),
        (lambda: error(429, "project_spend_limit_exceeded"), "out of credit"),
        (lambda: error(404, "model_not_found"), "model's name"),
        (lambda: error(400, "unsupported_value", param="temperature"), "`temperature`"),
        (
            lambda: web.json_response([{"error": {"code": 400, "message": "No seed"}}], status=400),
            "No seed",
        ),
        (lambda: web.Response(status=307, headers={"Location": "/elsewhere"}), "final address"),
    ],
)
def test_a_lasting_fault_stops_the_run_within_two_requests(
    study, out, provider, cli, response, words
):
    provider.script = lambda asked: response()
    path = study(repeats=50)
    result = cli("run", path, "--out", out, "--concurrency", 32)
    assert result.code == 1 and words in result.err and len(provider.asked) <= 2
    provider.script = lambda asked: None
    assert panelist.run(path, out).answers["status"].to_list() == ["ok"] * 600


def test_an_account_that_empties_midway_leaves_the_rest_resumable(study, out, provider, cli):
    provider.script = lambda asked: error(429, "insufficient_quota") if asked.number > 100 else None
    path = study(repeats=250)
    assert cli("run", path, "--out", out, "--concurrency", 8).code == 1
    assert len(provider.asked) <= 108
    counts = Counter(panelist.open(out).answers.filter(item="Q1").select("role", "mood").rows())
    assert len(counts) == 4 and max(counts.values()) - min(counts.values()) <= 2
    provider.script = lambda asked: None
    assert panelist.run(path, out).outcome.requests == 900


def test_a_server_that_is_not_there_is_named_quickly(study, out, cli, impatient):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        result = cli("run", study({"base_url": url}), "--out", out)
    assert result.code == 1 and f"Cannot connect to stand-in at {url}" in result.err


def test_the_first_call_goes_alone_and_is_kept(study, out, provider):
    provider.latency = 0.05
    data = panelist.run(study(repeats=10), out, concurrency=16)
    assert provider.asked[1].at - provider.asked[0].at >= 0.05
    assert provider.most_in_flight == 16 and len(provider.asked) == 40
    assert "Reply 1." in data.answers["explanation"]


def test_passing_faults_have_their_own_eight_tries(study, out, provider, impatient):
    async def script(asked):
        if asked.number == 1:
            await asyncio.sleep(1)
        if asked.number == 2:
            asked.http.transport.abort()
        choice = {"message": {"content": "Q1: 3: Part"}, "error": {"code": 502, "message": "Lost"}}
        return {
            3: error(500),
            4: error(503, "server_is_overloaded"),
            5: web.Response(text="<html>Gateway</html>"),
            6: web.Response(text='{"choices": [{"mess'),
            7: {"choices": [choice]},
            8: "Nonsense.",
            9: error(408),
            10: "Nonsense.",
        }.get(asked.number)

    provider.script = script
    data = panelist.run(
        study({"timeout": 0.3}, personas=[{"role": "x"}], factors={"mood": ["a"]}), out
    )
    assert data.calls["status"].to_list() == ["error"] * 7 + [
        "unreadable",
        "error",
        "unreadable",
        "ok",
    ]


def test_one_failing_cell_does_not_hold_up_the_others(study, out, provider, cli, impatient):
    provider.script = lambda a: error(500) if "professor. All is lost" in a.prompt else None
    result = cli("run", study(repeats=3), "--out", out)
    assert result.code == 1 and "3 calls got no reply" in result.err
    assert "9 of 12 done; 3 remain" in result.out


def test_all_workers_wait_out_a_rate_limit_and_it_uses_no_tries(study, out, provider):

    def script(asked):
        if 2 <= asked.number <= 9:
            return error(429, "rate_limit_exceeded", headers={"Retry-After": "0.5"})
        return error(429, headers={"retry-after-ms": "1"}) if 10 <= asked.number <= 18 else None

    provider.script = script
    data = panelist.run(study(repeats=3), out, concurrency=4)
    assert data.answers["status"].to_list() == ["ok"] * 36
    first = provider.asked[1].at
    assert not [a for a in provider.asked if first + 0.2 < a.at < first + 0.5]
    assert data.calls.filter(status="rate_limited").height == 17


def test_a_long_stall_stops_the_run(study, out, provider):
    provider.script = lambda asked: error(429) if asked.number > 2 else None
    with pytest.raises(RunStopped, match="same command"):
        panelist.run(study(), out, stall=0.5)
    provider.script = lambda asked: error(429, headers={"Retry-After": "86400"})
    began = time.monotonic()
    with pytest.raises(RunStopped, match="1,440 minutes"):
        panelist.run(study(), out)
    assert time.monotonic() - began < 60 and panelist.open(out).answers.height == 6


def test_a_stated_rate_is_kept(study, out, provider):
    panelist.run(study({"requests_per_minute": 2400}, repeats=5), out, concurrency=20)
    assert provider.asked[-1].at - provider.asked[0].at >= 18 / 40


def test_nearly_all_unusable_stops_soon_with_the_true_rate(study, out, provider, cli):
    provider.script = lambda asked: "Lovely weather."
    result = cli("run", study(repeats=500), "--out", out, "--concurrency", 256)
    assert result.code == 1 and "20 of the last 20 calls" in result.err and len(provider.asked) < 90


def test_a_cluster_of_failures_does_not_stop_a_good_run(study, out, provider):
    provider.script = lambda asked: "No." if 200 <= asked.number < 221 else None
    data = panelist.run(study(repeats=128, reasks=0), out)
    assert Counter(data.calls["status"]) == {"ok": 491, "unreadable": 21}


def test_a_prompt_that_the_provider_refuses_is_that_respondents_loss(study, out, provider):
    def script(asked):
        if "professor. All is lost" in asked.prompt:
            return error(400, "content_filter", param="prompt")
        if "student. All is lost" in asked.prompt and asked.number > 1:
            return error(400, "context_length_exceeded", param="messages")
        return None

    provider.script = script
    answers = panelist.run(study(repeats=2), out).answers.filter(repeat=2, mood="bad")
    assert set(answers.select("role", "status").rows()) == {
        ("professor", "filtered"),
        ("student", "rejected"),
    }


def test_a_change_of_served_model_stops_once_and_is_reported_after(study, out, provider, cli):
    provider.script = lambda a: completion(a.answer(), model="v1" if a.number <= 10 else "v2")
    path = study(repeats=20)
    first = cli("run", path, "--out", out, "--concurrency", 2)
    assert first.code == 1 and "was v1 and is now v2" in first.err
    second = cli("run", path, "--out", out)
    assert second.code == 0 and "10 from v1, 70 from v2" in second.out


def test_a_silently_cut_prompt_gives_no_scores(study, out, provider, cli):
    provider.script = lambda asked: completion(asked.answer(), input_tokens=2048)
    result = cli("run", study(personas=[{"role": "very " * 3000}], repeats=9), "--out", out)
    assert result.code == 1 and "OLLAMA_CONTEXT_LENGTH" in result.err and len(provider.asked) == 1
    assert set(panelist.open(out).answers["status"]) == {"prompt_cut"}


@pytest.mark.parametrize("failure", [lambda: error(500), lambda: error(400, "context_length")])
def test_calls_that_failed_before_do_not_keep_new_ones_from_their_turn(
    study, out, provider, cli, impatient, failure
):
    provider.script = lambda a: failure() if "dean" in a.prompt else None
    one = {"factors": {"mood": ["calm"]}}
    panelist.run(study(personas=[{"role": "x"}], **one), out)
    deans = [{"role": "x"}, {"role": "dean"}, {"role": "vice-dean"}]
    cli("run", study(personas=deans, **one), "--out", out)
    cli("run", study(personas=[*deans, {"role": "y"}], **one), "--out", out)
    assert panelist.open(out).answers.filter(role="y").height == 3


def test_a_retry_goes_past_prompts_that_are_rejected_again(study, out, provider):
    def script(asked):
        return error(400, "context_length") if "lost" in asked.prompt and asked.number > 1 else None

    provider.script = script
    panelist.run(study(repeats=3), out)
    data = panelist.run(study(repeats=3), out, retry="failed")
    assert data.done and data.answers.height == 36


def test_a_run_that_stands_still_says_why(study, out, provider, cli, monkeypatch):
    async def script(asked):
        await asyncio.sleep(0.6 * (asked.number == 1))
        busy = error(503, message="Loading \x1b[2J", headers={"Retry-After": "0.6"})
        return busy if asked.number == 1 else None

    progress = import_module("panelist.engine.progress")
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(progress, "_AGAIN", 0)
    provider.script = script
    said = cli("run", study(), "--out", out).err
    assert said.count("Waiting for the first reply from stand-in.") == 1
    assert "Trying again: stand-in at 127.0.0.1 answered 503: Loading" in said
    assert "\x1b" not in said


def test_a_job_that_breaks_keeps_the_replies_in_flight(study, out, provider, monkeypatch):
    def tasks(self, shard):
        yield from islice(working(self, shard), 6)
        raise ValueError("broken")

    working, provider.latency = StudyJob.tasks, 0.05
    monkeypatch.setattr(StudyJob, "tasks", tasks)
    with pytest.raises(ValueError, match="broken"):
        panelist.run(study(repeats=5), out, concurrency=2)
    assert panelist.open(out).answers.height == 3 * len(provider.asked) > 0


def test_python_warns_of_a_model_as_the_command_does(study, out, capsys):
    panelist.run(study({"params": {"temperature": 0}}, repeats=2), out)
    assert "may be copies of one reply" in capsys.readouterr().err


def test_a_slow_server_s_queue_is_kept_short_enough_to_answer_in_time(study, out, provider):
    slot = asyncio.Lock()

    async def one_at_a_time(asked):
        async with slot:
            await asyncio.sleep(0.06)

    provider.script = one_at_a_time
    data = panelist.run(study({"timeout": 2}, repeats=12), out)
    assert data.calls["status"].to_list() == ["ok"] * 48 and provider.most_in_flight > 1
