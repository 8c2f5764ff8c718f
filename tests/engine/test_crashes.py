"""Real processes, killed at seeded points."""

import asyncio
import errno
import os
import random
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import pytest

import panelist
from panelist.dataset.calls.journal import Journal
from panelist.engine.stops import RunStopped

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")

# Runs the command line, and dies without warning at its n-th write, rename or deletion.
DYING = """
import os, sys, pathlib
from panelist.cli.main import main
from panelist.dataset.calls import journal, recorder
recorder._PART_BYTES = 6000
left = int(sys.argv[1])
def fatal(function):
    def wrapped(*args, **kwargs):
        global left
        # To delete what is not there is no step.
        is_step = function.__name__ != "unlink" or args[0].exists()
        if is_step and (left := left - 1) == 0:
            os.kill(os.getpid(), 9)
        return function(*args, **kwargs)
    return wrapped
for name in ("replace", "unlink", "rmdir"):
    setattr(pathlib.Path, name, fatal(getattr(pathlib.Path, name)))
journal.Journal.append = fatal(journal.Journal.append)
import panelist.cli.study
for line in sys.stdin:
    left, args = int(line.split()[0]), line.split()[1:]
    if (child := os.fork()) == 0:
        sys.stdout = sys.stderr = open(os.devnull, "w")
        try:
            main(args)
        except SystemExit as stop:
            os._exit(stop.code)
        finally:
            os._exit(70)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.fixture
def dying():
    """Forks each run from one process that has done the imports, which take most of the time."""
    command = [sys.executable, "-W", "ignore", "-c", DYING, "0"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as parent:

        def run(step, *args):
            print(step, *args, file=parent.stdin, flush=True)
            return int(parent.stdout.readline())

        yield run


def start(*args):
    command = [sys.executable, "-m", "panelist", "run", *map(str, args)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def assert_whole(out, calls):
    data = panelist.open(out)
    answers = data.answers
    assert answers.height == answers.n_unique(["respondent_id", "item"]) == 3 * calls
    assert answers["explanation"].n_unique() == calls and set(answers["status"]) == {"ok"}
    assert not data.calls.select("call_id", "attempt").is_duplicated().any()
    assert data.calls.filter(status="ok", current=True).height == calls
    assert not list(out.glob("journal/*")) and not list(out.glob("*/.*.tmp"))
    assert len({path.name[:16] for path in out.glob("answers/*")}) == 1


def test_a_kill_at_each_write_loses_nothing(study, tmp_path, provider, dying):
    """Journal lines, Parquet files, the manifest and the clean-up after them."""
    path = study(repeats=5)
    for step in count(1):
        out, before = tmp_path / str(step), len(provider.asked)
        if dying(step, "run", path, "--out", out, "--concurrency", 1) == 0:
            break
        assert not (out / "manifest.json").exists() or panelist.verify(out).ok
        panelist.run(path, out, progress=False)
        assert_whole(out, 20)
        assert len(provider.asked) - before <= 21
    assert step > 40


def test_a_kill_while_the_design_changes_loses_nothing(study, tmp_path, provider, dying):
    edited = [{"role": "student"}, {"role": "dean"}]
    for step in count(1):
        out = tmp_path / str(step)
        panelist.run(study(), out, progress=False)
        if dying(step, "run", study(personas=edited), "--out", out, "--concurrency", 1) == 0:
            break
        roles = set(panelist.open(out).answers["role"])
        assert "student" in roles and not {"dean", "professor"} <= roles
        assert panelist.run(study(), out, progress=False).outcome.requests == 0
        assert_whole(out, 4)
    assert step > 10


def test_kills_in_a_row_buy_again_only_the_calls_in_flight(study, out, provider, dying):
    path, draw, kills = study(repeats=100), random.Random(1), 0
    while dying(draw.randint(1, 60), "run", path, "--out", out, "--concurrency", 8):
        kills += 1
    assert_whole(out, 400)
    assert kills > 15 and len(provider.asked) <= 400 + 8 * kills


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_a_readable_and_resumable_dataset(study, out, provider, number):
    provider.latency = 0.2
    path = study(repeats=100)
    with start(path, "--out", out, "--concurrency", 8) as process:
        wait_for(lambda: len(provider.asked) >= 60)
        process.send_signal(number)
        printed = process.communicate(timeout=120)[0]
    assert "Traceback" not in printed and process.returncode == (-9 if number == 9 else 1)
    assert panelist.open(out).answers.height > 0
    provider.latency = 0
    panelist.run(path, out)
    assert_whole(out, 400)
    assert len(provider.asked) <= 400 + 8 * (number == signal.SIGKILL)


def test_a_second_run_is_refused_while_sql_and_other_shards_work(study, out, provider, cli):
    provider.latency = 0.1
    path = study(repeats=500)
    with start(path, "--out", out, "--concurrency", 2, "--shard", "1/2") as process:
        try:
            wait_for(lambda: list(out.glob("answers/*.parquet")))
            for shard in ([], ["--shard", "1/2"], ["--shard", "2/3"]):
                refused = cli("run", path, "--out", out, *shard)
                assert refused.code == 1 and "already working" in refused.err
            assert int(
                cli("sql", out, "SELECT count(*) FROM answers", "--format", "csv").out.split()[1]
            )
            assert "remain" in cli("status", out).out
            assert cli("run", path, "--out", out, "--shard", "2/2", "--concurrency", 200).code == 0
        finally:
            process.terminate()
    provider.latency = 0
    panelist.run(path, out)
    assert_whole(out, 2000)
    assert len(provider.asked) == 2000


def test_a_torn_journal_line_costs_that_call_alone(study, out, provider, dying):
    path = study(repeats=5)
    for step in count(1):
        dying(step, "run", path, "--out", folder := out / str(step), "--concurrency", 1)
        if (journals := list(folder.glob("journal/*"))) and journals[0].read_bytes().count(
            b"\n"
        ) == 3:
            break
    journals[0].write_bytes(journals[0].read_bytes()[:-40] + b"\0" * 100)
    assert panelist.run(path, folder).outcome.requests == 18
    assert_whole(folder, 20)


@pytest.mark.parametrize("failing", [(Journal, "append"), (Path, "replace")])
def test_a_full_disk_stops_the_run_and_keeps_its_replies(
    study, out, provider, monkeypatch, failing
):
    working = getattr(*failing)

    def full(*args):
        if len(provider.asked) > 20:
            raise OSError(errno.ENOSPC, "No space left on device")
        return working(*args)

    with monkeypatch.context() as patch:
        patch.setattr(*failing, full)
        with pytest.raises(RunStopped, match="No space left"):
            panelist.run(study(repeats=20), out, concurrency=4)
    panelist.run(study(repeats=20), out)
    assert_whole(out, 80)
    assert len(provider.asked) <= 84


def test_a_kill_cannot_hide_spend_from_the_budget(study, out, provider):
    provider.latency = 0.3
    path = study({"price": {"input": 0, "output": 100}, "max_tokens": 50}, repeats=100)
    with start(path, "--out", out, "--concurrency", 32, "--budget", 0.25) as process:
        wait_for(lambda: len(provider.asked) >= 33)
        process.kill()
    provider.latency = 0
    assert not panelist.run(path, out, budget=0.25).done
    assert 45 <= len(provider.asked) <= 50


def test_a_second_ctrl_c_drops_the_calls_in_flight_and_says_so(study, out, provider):
    async def script(asked):
        await asyncio.sleep(0 if asked.number == 1 else 600)

    provider.script = script
    with start(study(), "--out", out) as process:
        wait_for(lambda: len(provider.asked) == 4)
        process.send_signal(signal.SIGINT)
        next(line for line in process.stdout if "Stopping" in line)
        process.send_signal(signal.SIGINT)
        printed = process.communicate(timeout=15)[0]
    assert process.returncode == 1 and "in flight (3) were dropped" in printed


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_stop_that_is_sent_twice_still_waits_for_the_calls_in_flight(
    study, out, provider, cli, number
):
    async def script(asked):
        for _ in range(2 * (asked.number == 2)):
            # Without a handler, the signal would end the tests.
            assert callable(signal.getsignal(number))
            os.kill(os.getpid(), number)
            await asyncio.sleep(0.4)

    provider.script, before = script, signal.signal(number, signal.SIG_DFL)
    try:
        result = cli("run", study(), "--out", out, "--concurrency", 1)
    finally:
        signal.signal(number, before)
    assert result.code == 1 and "2 of 4 done" in result.out and "dropped" not in result.err


def test_a_host_s_own_signal_handler_is_left_alone(study, out, monkeypatch):
    """Python cannot name a handler that was set in C, as R sets one."""
    monkeypatch.setattr(signal, "getsignal", lambda number: None)
    monkeypatch.setattr(signal, "signal", lambda *args: pytest.fail("It could not be put back."))
    assert panelist.run(study(), out).done


def test_a_write_that_fails_with_nothing_in_flight_keeps_the_journal(
    study, out, provider, monkeypatch
):
    def full(path, target):
        if target.parent.name == "calls":
            raise OSError(errno.ENOSPC, "No space left on device")
        return working(path, target)

    working, path = Path.replace, study({"requests_per_minute": 6})
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full)
        with pytest.raises(RunStopped, match="No space left"):
            panelist.run(path, out)
    panelist.run(study(), out)
    assert len(provider.asked) == 4
