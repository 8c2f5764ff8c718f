"""`--batch`, on loopback servers that follow the providers' SDKs."""

import json
import os
import signal
import zlib
from collections import Counter
from importlib import import_module
from itertools import count
from pathlib import Path

import polars as pl
import pytest
from aiohttp import web

import panelist
from panelist.dataset.calls.index import AttemptIndex
from panelist.engine.stops import RunStopped
from panelist.llm import providers
from tests.batch_server import AnthropicServer, OpenAIServer
from tests.fieldwork import test_types
from tests.pages import commands
from tests.provider import completion, error

PRICE = {"price": {"input": 2, "output": 10}}
ONE_CELL = {"personas": [{"role": "x"}], "factors": {"mood": ["calm"]}}
both = pytest.mark.parametrize("provider", ["openai", "anthropic"], indirect=True)


@pytest.fixture
def provider(request, monkeypatch, impatient):
    monkeypatch.setattr(import_module("panelist.engine.batches.runner"), "FIRST_POLL", 0.001)
    monkeypatch.setattr(import_module("panelist.engine.batches.tracker"), "DOUBT", 0.01)
    backend = getattr(request, "param", "openai")
    server = OpenAIServer() if backend == "openai" else AnthropicServer()
    server.backend = backend
    yield server
    server.close()


@pytest.fixture
def study(study, provider):
    return lambda model=None, **changes: study(
        {"backend": provider.backend} | (model or {}), **changes
    )


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(import_module("panelist.engine.batches.planner"), "MOST_CALLS", 4)


def leave_open(provider, path, out, **options):
    provider.fate = lambda batch: None
    data = panelist.run(path, out, batch=True, wait=False, **options)
    assert not data.done
    return data


def finish(provider, path, out, **options):
    provider.fate = lambda batch: "completed"
    return panelist.run(path, out, batch=True, **options)


def assert_whole(data, calls):
    answers = pl.read_parquet(data.path / "answers/*.parquet")
    columns = ["call_id", "attempt", "status", "current"]
    attempts = pl.concat(pl.read_parquet(f, columns=columns) for f in data.path.glob("calls/*"))
    assert data.done and set(answers["status"]) == {"ok"}
    assert answers.height == answers.n_unique(["respondent_id", "item"]) == 3 * calls
    assert not attempts.select("call_id", "attempt").is_duplicated().any()
    assert not {"queued", "unread"} & set(attempts.filter("current")["status"])
    assert not list(data.path.glob("batches/*.json"))


@both
@pytest.mark.parametrize("presentation", ["battery", "sequential"])
def test_rows_equal_those_of_a_live_run(study, tmp_path, provider, presentation):
    """Each reply is a function of its prompt alone, and holds an odd line break."""

    def script(asked):
        score = list(asked.options)[zlib.crc32(asked.prompt.encode()) % 3]
        return asked.answer(score).replace(f"Reply {asked.number}", "So\u2028it is")

    provider.script = script
    ask = {"presentation": presentation, "format": ["lines", "json"]}
    path = study(ask=ask | {"item_order": "shuffled", "option_order": "shuffled"}, repeats=3)
    batch = panelist.run(path, tmp_path / "batch", batch=True)
    assert len(provider.asked) == 2 and len(provider.batches) == (presentation != "battery") * 2 + 1
    live = panelist.run(path, tmp_path / "live")
    assert batch.answers.sort("call_id", "item").equals(live.answers.sort("call_id", "item"))
    assert batch.answers.height == 72 and batch.answers["score"].n_unique() == 3
    sent = ["call_id", "messages", "params", "max_tokens", "reply", "status"]
    assert batch.calls.select(sent).sort("call_id").equals(live.calls.select(sent).sort("call_id"))


def test_results_are_stored_a_piece_at_a_time(study, out, monkeypatch):
    def amend(ledger, facts, **options):
        heights.append(facts.height)
        working(ledger, facts, **options)

    heights, working = [], AttemptIndex.amend
    monkeypatch.setattr(AttemptIndex, "amend", amend)
    for name in ("_CHUNK", "_UPDATES_HELD"):
        monkeypatch.setattr(import_module("panelist.engine.resume"), name, 4)
    assert_whole(panelist.run(study(repeats=6), out, batch=True), 24)
    assert max(heights) <= 8


@both
def test_a_batch_costs_half(study, out, provider):
    calls = panelist.run(study(PRICE, repeats=2), out, batch=True).calls
    full = (2 * calls["input_tokens"] + 10 * calls["output_tokens"]) / 1e6
    halved = calls["batch_id"].is_not_null()
    assert calls["cost"].to_list() == pytest.approx((full / (1 + halved.cast(int))).to_list())
    assert halved.sum() == 7 and not calls["cost_at_risk"].sum()


@both
@pytest.mark.parametrize("state", ["expired", "cancelled"])
def test_what_an_unfinished_batch_did_is_kept(study, out, provider, state):
    path = study(repeats=11, **ONE_CELL)
    leave_open(provider, path, out)
    provider.batches["batch_1"].done = 7
    provider.fate = lambda batch: state if batch.done else "completed"
    assert_whole(panelist.run(path, out, batch=True), 11)
    assert provider.sizes == [10, 3] and provider.bought == 11


@pytest.mark.parametrize(("says_limit", "wait"), [(True, False), (False, True)])
def test_a_full_queue_leads_to_smaller_waves(study, out, provider, says_limit, wait):

    def fate(batch):
        if batch.looks == 1:
            return None
        if batch.tokens <= 1500:
            return "completed" if batch.looks > 2 else None
        words = "Enqueued token limit reached." + " Limit: 1,500 enqueued tokens." * says_limit
        batch.errors = [{"code": "token_limit_exceeded", "message": words}]
        return "failed"

    provider.fate, provider.validation, path = fate, 1, study(repeats=6)
    for _ in range(40):
        if (data := panelist.run(path, out, batch=True, wait=wait)).done:
            break
        assert list(provider.batches.values())[-1].state != "failed"
    assert_whole(data, 24)
    states = Counter(batch.state for batch in provider.batches.values())
    assert provider.bought == data.calls.height == 24
    assert states["failed"] == 1 if says_limit else states["failed"] <= 4


def test_a_queue_that_others_keep_full_is_never_done(study, out, provider):
    def fate(batch):
        batch.errors = [{"code": "token_limit_exceeded", "message": "Limit: 90,000 enqueued."}]
        return "failed"

    provider.fate = fate
    with pytest.raises(RunStopped, match="queue stays full"):
        panelist.run(study(), out, batch=True, stall=0.2)
    assert_whole(finish(provider, study(), out), 4)


@both
def test_a_queue_that_refuses_at_the_door_is_waited_for(study, out, provider, small_batches):
    def door(request):
        waiting = any(batch.state is None for batch in provider.batches.values())
        if waiting and request.method == "POST" and request.path.endswith("/batches"):
            return error(429, "rate_limit_error")
        return None

    provider.intercept = door
    assert_whole(panelist.run(study(repeats=3), out, batch=True), 12)
    assert provider.bought == 12


def test_batches_keep_to_size_count_and_a_stated_queue(study, tmp_path, provider, monkeypatch):
    wave = import_module("panelist.engine.batches.planner")
    assert wave.MOST_CALLS <= 50_000 and wave.MOST_BYTES <= 100e6
    monkeypatch.setattr(wave, "MOST_BYTES", 2000)
    leave_open(provider, study(repeats=5), tmp_path / "a")
    assert sum(provider.sizes) == 19 and max(map(len, provider.files.values())) < 2700
    provider.batches.clear()
    leave_open(provider, study({"queued_tokens": 1000}, repeats=5), tmp_path / "b")
    assert 500 < sum(batch.tokens for batch in provider.batches.values()) <= 1000


@both
def test_leaving_and_coming_back(study, out, provider, cli):
    provider.fate, path = lambda batch: None, study(PRICE, repeats=3)
    for _ in range(2):
        left = cli("run", path, "--out", out, "--batch", "--no-wait")
        assert left.code == 1 and "11 calls are in open batches" in left.err
    shown = cli("status", out).out
    assert "Open batches: 1, with 11 calls, which can cost up to $" in shown and "batch_1" in shown
    assert json.loads(cli("status", out, "--json").out)["batches"][0]["calls"] == 11
    provider.fate = lambda batch: "completed"
    assert cli("run", path, "--out", out, "--batch", "--no-wait").code == 0
    assert provider.sizes == [11] and "Open" not in cli("status", out).out


def test_the_commands_in_the_docs(study, out, provider, cli, monkeypatch):
    monkeypatch.chdir(study().parent)
    provider.fate = lambda batch: "completed" if batch.looks > 1 else None
    submit, look, collect = (cli(*words) for words in commands("batches", out))
    assert (submit.code, look.code, collect.code) == (1, 0, 0)
    assert "Open batches: 1" in look.out and "4 of 4 done" in collect.out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_batch_running(study, out, provider, cli, number):
    provider.fate = lambda batch: os.kill(os.getpid(), number) if batch.looks == 2 else None
    result = cli("run", study(), "--out", out, "--batch")
    assert result.code == 1 and "Open batches go on" in result.err
    assert_whole(finish(provider, study(), out), 4)
    assert provider.sizes == [3]


def test_a_live_run_buys_only_what_no_batch_holds(study, out, provider):
    leave_open(provider, study(repeats=2), out)
    data = panelist.run(study(repeats=3), out)
    assert not data.done and len(provider.asked) == 1 + 4
    provider.fate = lambda batch: "completed"
    assert_whole(panelist.run(study(repeats=3), out), 12)
    assert provider.bought == 12


def test_an_edit_while_a_batch_is_open_loses_nothing(study, out, provider):
    leave_open(provider, study(repeats=3), out)
    edited = {"personas": [{"role": "dean"}], "repeats": 3}
    with pytest.raises(panelist.InputError, match="supersede 12 of the 12"):
        panelist.run(study({"name": "other"}, **edited), out, batch=True)
    data = finish(provider, study({"name": "other"}, **edited), out, yes=True)
    assert_whole(data, 6)
    assert data.calls.filter(current=False)["reply"].count() == 12
    assert_whole(panelist.run(study(repeats=3), out, batch=True), 12)
    assert provider.bought == 18


def test_a_folder_cannot_send_a_key_to_a_host_that_the_study_does_not_name(
    study, out, provider, monkeypatch
):
    monkeypatch.setenv("LAB_KEY", "lab-0123456789")
    leave_open(provider, study({"api_key_env": "LAB_KEY"}), out)
    other, before = OpenAIServer(), len(provider.http)
    try:
        data = panelist.run(study({"base_url": other.url}), out, yes=True)
    finally:
        other.close()
    assert data.done and len(provider.http) == before and len(panelist.status(out).batches) == 1
    assert_whole(finish(provider, study({"api_key_env": "LAB_KEY"}), out), 4)


def test_unusable_replies_and_passing_errors_go_in_later_waves(study, out, provider):
    provider.script = lambda a: {2: "No.", 3: error(500), 4: error(400, "context_length")}.get(
        a.number
    )
    data = panelist.run(study(repeats=2), out, batch=True)
    assert provider.sizes == [7, 2]
    assert Counter(data.calls["status"]) == {"ok": 7, "unreadable": 1, "error": 1, "rejected": 1}


def test_a_call_that_always_fails_ends_the_run(study, out, provider):
    provider.script = lambda a: error(500) if "professor. All is lost" in a.prompt else None
    with pytest.raises(RunStopped, match="no reply in 8 batches"):
        panelist.run(study(), out, batch=True)
    assert panelist.open(out).answers.height == 9


@pytest.mark.parametrize("presentation", ["battery", "sequential"])
def test_a_retry_has_the_same_allowance_as_live(study, tmp_path, provider, presentation):
    path, found = study(reasks=1, ask={"presentation": presentation}), []
    provider.script = lambda a: "No." if "lost" in a.prompt and "Q2" in a.items else None
    for batch in (False, True):
        panelist.run(path, tmp_path / str(batch), batch=batch)
        data = panelist.run(path, tmp_path / str(batch), batch=batch, retry="failed")
        assert data.done and data.outcome.requests == 4 and data.answers.height == 12
        found.append(Counter(data.calls.select("attempt", "status", "current").rows()))
    assert found[0] == found[1]


def test_a_retry_left_in_a_batch_is_collected_by_a_plain_run(study, out, provider):
    provider.script = lambda asked: "No." if asked.number == 2 else None
    panelist.run(study(reasks=0), out, concurrency=1)
    leave_open(provider, study(reasks=0), out, retry="failed")
    assert not panelist.run(study(reasks=0), out).done
    assert_whole(finish(provider, study(reasks=0), out), 4)


def test_repeats_share_a_line_and_missing_choices_are_asked_for(study, out, provider):
    assert_whole(panelist.run(study({"n": 3}, repeats=3), out, batch=True), 12)
    assert provider.sizes == [4]
    provider.script = lambda asked: asked.answer()
    assert_whole(panelist.run(study({"n": 3}, repeats=6), out, batch=True), 24)
    assert provider.sizes == [4, 4, 8]


def test_the_budget_holds_and_counts_open_batches(study, out, provider):
    provider.script = lambda asked: completion(asked.answer(), input_tokens=100, output_tokens=400)
    path = study(PRICE | {"max_tokens": 500}, repeats=50)
    leave_open(provider, path, out, budget=0.1)
    state = panelist.status(out)
    assert 0.09 < state.cost + state.reserved <= 0.1
    assert panelist.run(path, out, budget=0.1).outcome.requests == 0
    data = finish(provider, path, out, budget=0.1)
    billed = 0.0042 * (len(provider.asked) + len(provider.batched) / 2)
    assert not data.done and 0.09 <= billed <= 0.1
    assert data.calls["cost"].sum() == pytest.approx(billed)


@pytest.mark.parametrize(
    ("script", "words", "most"),
    [
        (lambda a: error(401, "invalid_api_key"), "key was refused", 1),
        (lambda a: error(400, message="No such setting"), "No such setting", 2),
        (
            lambda a: error(400, param="response_format") if "JSON" in a.prompt else None,
            "format",
            2,
        ),
        (lambda a: "Lovely weather.", "ended unusable", 60),
    ],
)
def test_a_lasting_fault_is_found_before_any_batch(study, out, provider, cli, script, words, most):
    provider.script = script
    result = cli(
        "run", study(repeats=50, ask={"format": ["lines", "json"]}), "--out", out, "--batch"
    )
    assert result.code == 1 and words in result.err
    assert not provider.http and len(provider.asked) <= most


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (lambda a: "Lovely weather.", "39 of the last 39"),
        (lambda a: error(429, "insufficient_quota"), "out of credit"),
        (lambda a: completion("No." * (a.number == 2) or a.answer(), model="v2"), "is now v2"),
    ],
)
def test_a_spoilt_batch_is_not_followed_by_another(study, out, provider, script, words):
    provider.script = lambda asked: script(asked) if asked.number > 1 else None
    with pytest.raises(RunStopped, match=words):
        panelist.run(study(repeats=10), out, batch=True)
    assert provider.sizes == [39]


def test_a_batch_that_fails_whole_gives_the_providers_reason(study, out, provider):
    def fate(batch):
        batch.errors = [{"code": "model_not_found", "message": "Not supported by the Batch API."}]
        return "failed"

    provider.fate = fate
    with pytest.raises(RunStopped, match="Not supported by the Batch API"):
        panelist.run(study(), out, batch=True)
    assert_whole(panelist.run(study(), out), 4)


def test_endpoints_without_batches_say_so(study, out, provider, cli):
    provider.intercept = lambda request: web.Response(status=404, text="Not Found")
    assert "leave out --batch" in cli("run", study(), "--out", out, "--batch").err
    embedded = cli("run", study({"backend": "embedded", "base_url": None}), "--out", out, "--batch")
    assert embedded.code == 2 and "no batches" in embedded.err


@both
def test_cancelling_keeps_what_was_done_and_sends_nothing(study, out, provider, cli):
    leave_open(provider, study(repeats=2), out)
    provider.batches["batch_1"].done = 4
    result = cli("run", study(repeats=2), "--out", out, "--cancel-batches")
    assert result.code == 1 and "5 of 8 done" in result.out and provider.bought == 5
    assert_whole(panelist.run(study(repeats=2), out), 8)


def test_a_batch_cancelled_under_a_waiting_run_is_not_sent_again(study, out, provider):
    provider.created = lambda batch: setattr(batch, "done", 1)
    provider.fate = lambda batch: "cancelled"
    with pytest.raises(RunStopped, match="was cancelled"):
        panelist.run(study(), out, batch=True)
    assert provider.sizes == [3] and panelist.open(out).answers.height == 6


def test_a_batch_that_cannot_be_found_is_not_bought_again_unasked(study, out, provider):
    leave_open(provider, study(), out)
    provider.batches.clear()
    with pytest.raises(RunStopped, match="gone for good, delete"):
        finish(provider, study(), out)
    next(out.glob("batches/*.json")).unlink()
    assert finish(provider, study(), out, accept_loss=True).answers.height == 12


@pytest.mark.parametrize("lost", ["batches/*.json", "calls/*.batch.*"])
def test_a_batch_that_has_lost_a_file_is_not_bought_again_unasked(study, out, provider, lost):
    leave_open(provider, study(), out)
    aside = (file := next(out.glob(lost))).rename(out / "aside")
    with pytest.raises(panelist.InputError, match=r"is missing.*accept_loss"):
        finish(provider, study(), out, yes=True)
    aside.rename(file)
    assert_whole(finish(provider, study(), out), 4)
    assert provider.bought == 4


def test_a_copy_of_a_batchs_note_is_not_a_batch(study, out, provider):
    leave_open(provider, study(), out)
    note = next(out.glob("batches/*.json"))
    for name in (f"{note.stem} 2", "kept"):
        note.with_stem(name).write_bytes(note.read_bytes())
    assert len(panelist.status(out).batches) == 1
    assert finish(provider, study(), out).answers.height == 12 and provider.bought == 4


def test_replies_that_are_counted_but_not_handed_over_are_not_bought_again(study, out, provider):
    leave_open(provider, study(), out)
    provider.intercept = lambda request: web.Response() if "content" in request.path else None
    with pytest.raises(RunStopped, match="counts 3 replies"):
        finish(provider, study(), out)
    provider.intercept = lambda request: None
    assert_whole(finish(provider, study(), out), 4)
    assert provider.bought == 4


@both
@pytest.mark.parametrize("made", [True, False])
def test_an_unanswered_creation_is_looked_for_before_it_is_repeated(
    study, out, provider, small_batches, made
):
    def created(batch):
        if next(creations) > 0:
            return None
        if not made:
            provider.batches[batch.id].lines = [("other", body) for _, body in batch.lines]
            batch.metadata, batch.state = None, "completed"
        return web.Response(status=502, text="Bad gateway")

    creations, provider.created = count(), created
    assert_whole(panelist.run(study(repeats=4), out, batch=True), 16)
    assert provider.bought == 16 and len(provider.batches) == 4 + (not made)


@both
def test_passing_faults_of_the_batch_endpoints_are_retried(study, out, provider):
    def flaky(request):
        creating = request.method == "POST" and request.path.endswith("/batches")
        if creating or "content" in request.path or "results" in request.path:
            return error(503) if next(turns) % 2 and not creating else None
        return [error(500), web.Response(text="<html>"), None][next(turns) % 3]

    turns, provider.intercept = count(), flaky
    assert_whole(panelist.run(study(), out, batch=True), 4)
    assert provider.sizes == [3]


class Crash(BaseException):
    pass


@both
def test_a_crash_at_any_step_submits_no_batch_twice(study, tmp_path, provider, monkeypatch):
    """Before each rename and each deletion. Every step at the provider lies between two of them."""
    path, left = study(), [0]

    def fatal(function):
        def wrapped(self, *args, **kwargs):
            # Deleting a draft changes nothing, but one follows each write of a batch's note.
            counts = self.parent.name == "batches" or function.__name__ == "replace"
            if provider.http and counts and "manifest" not in self.name:
                left[0] -= 1
                if left[0] <= 0 < left[1]:
                    raise Crash
            return function(self, *args, **kwargs)

        return wrapped

    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, fatal(getattr(Path, name)))
    for step in count(1):
        for log in (provider.http, provider.asked, provider.batched, provider.batches):
            log.clear()
        left[:] = step, True
        try:
            panelist.run(path, tmp_path / str(step), batch=True)
            break
        except Crash:
            left[1] = False
        assert_whole(panelist.run(path, tmp_path / str(step), batch=True), 4)
        assert provider.bought == 4 and len(provider.batches) == 1
    assert step > 10


def test_the_sdk_takes_nothing_from_the_environment(study, out, provider, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient-secret")
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url + "/ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient-secret")
    assert panelist.run(study(), out, batch=True).done
    assert not any("ambient" in f"{r.path} {r.headers}" for r in provider.http)
    assert not any("Authorization" in request.headers for request in provider.http)


@both
def test_the_key_is_sent_and_never_kept(study, out, provider, monkeypatch):
    monkeypatch.setenv("LAB_KEY", key := "lab-0123456789")
    provider.script = lambda asked: f"{asked.answer()} {key}"
    path = study({"api_key_env": "LAB_KEY"})
    leave_open(provider, path, out)
    assert key not in next(out.glob("batches/*.json")).read_text()
    assert key not in finish(provider, path, out).calls.write_json()
    assert all(key in str(request.headers) for request in provider.http)


def test_shards_keep_their_own_batches_and_any_run_can_collect_them(study, out, provider):
    path = study(repeats=5)
    for shard in ("1/2", "2/2", "1/2", "2/3"):
        leave_open(provider, path, out, shard=shard)
    assert len(provider.batches) == 2
    assert_whole(finish(provider, path, out), 20)
    assert provider.bought == 20


def test_a_live_retry_does_not_buy_a_later_turn_that_a_batch_holds(study, out, provider):
    path = study(ask={"presentation": "sequential"}, reasks=0, **ONE_CELL)
    provider.script = lambda asked: "No." if "Q1" in asked.items else None
    leave_open(provider, path, out)
    assert panelist.run(path, out, retry="failed").outcome.requests == 1
    assert finish(provider, path, out).answers.height == 3 and provider.bought == 4


def test_open_batches_are_neither_released_nor_merged(study, out, provider, tmp_path):
    leave_open(provider, study(), out)
    other = panelist.run(study(), tmp_path / "live")
    with pytest.raises(panelist.InputError, match="open batches"):
        panelist.release(out, tmp_path / "release")
    with pytest.raises(panelist.InputError, match="open batches"):
        panelist.merge([out, other], tmp_path / "merged")


def test_azure_s_batch_deployment_gets_no_live_call(study, out, provider, monkeypatch):
    monkeypatch.setitem(providers.PROVIDERS, "Azure", providers.Provider(("127.0.0.1",), ()))
    data = panelist.run(study(), out, batch=True)
    assert_whole(data, 4)
    assert data.calls["batch_id"].null_count() == 0


@both
def test_every_type_of_item_comes_back_from_a_batch(study, out, provider):
    provider.script = test_types.respond
    answers = finish(provider, test_types.one(study), out).answers
    assert {row["item"]: test_types.filled(row) for row in answers.to_dicts()} == test_types.ROWS
