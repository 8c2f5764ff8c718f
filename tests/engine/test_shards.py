"""Many requests at once, and many processes in one folder."""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from aiohttp import web

import panelist
from panelist.engine.cost.history import even_share
from tests.pages import commands, examples
from tests.provider import Provider, completion


def test_512_requests_are_in_flight_at_once(study, out, provider):
    """After the first reply, none is given until 512 requests are waiting."""
    crowd = asyncio.Event()

    async def script(asked):
        if provider.in_flight == 512:
            crowd.set()
        if asked.number > 1:
            await asyncio.wait_for(crowd.wait(), 60)

    provider.script = script
    assert panelist.run(study(repeats=130), out, concurrency=512).done
    assert provider.most_in_flight == 512 and len(provider.asked) == 520


def test_shards_that_start_together_give_the_respondents_of_one_run(study, out, tmp_path, provider):
    path = study(repeats=40, ask={"presentation": "sequential"})
    whole = panelist.run(path, tmp_path / "whole").answers
    provider.asked.clear()
    everyone = asyncio.Event()

    async def script(asked):
        if provider.in_flight == 3:
            everyone.set()
        await asyncio.wait_for(everyone.wait(), 120)

    provider.script = script
    command = [sys.executable, "-m", "panelist", "run", path, "--out", out, "--shard"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    shards = [subprocess.Popen([*command, f"{number}/3"], **pipes) for number in (1, 2, 3)]
    for shard in shards:
        printed = shard.communicate(timeout=240)[0]
        assert shard.returncode == 0, printed
    keys = ["respondent_id", "item", "score", "status"]
    assert panelist.open(out).answers.select(keys).sort(keys).equals(whole.select(keys).sort(keys))
    assert len(provider.asked) == 480 and panelist.run(path, out).outcome.requests == 0


def test_shards_at_once_cannot_pass_a_budget_that_one_has_overdrawn():
    assert even_share(1, [0, 0, 0, 0]) == 0.25
    assert even_share(10, [6, 0, 0]) == even_share(10, [6, 2, 1]) == 2
    assert even_share(1, [0.7, 0.6, 0]) == 0


def test_a_shard_leaves_room_for_the_others(study, out, provider):
    provider.script = lambda asked: completion(asked.answer(), output_tokens=100)
    path = study({"price": {"input": 0, "output": 100}, "max_tokens": 100}, repeats=60)
    runs = [("1/3", 1.815), ("2/3", 1.01), ("3/3", 1.01)]
    sent = [panelist.run(path, out, shard=s, budget=b).outcome.requests for s, b in runs]
    assert sent == [60, 20, 20]


def test_a_reply_that_broke_on_its_way_counts_against_the_budget(study, out, provider, impatient):
    def script(asked):
        if asked.number % 2:
            return completion(asked.answer(), output_tokens=100)
        return web.Response(text='{"choices": [{"mess')

    provider.script = script
    path = study({"price": {"input": 0, "output": 100}, "max_tokens": 100}, repeats=10)
    assert not panelist.run(path, out, budget=0.105).done and len(provider.asked) == 10


def test_ray_options_that_cannot_work_are_refused(study, out, cli):
    pytest.importorskip("ray")
    for flags, words in {
        ("--workers", 2): "is for --ray",
        ("--ray", "local"): "HOST:PORT",
        ("--ray", "local", "--batch"): "Leave out",
    }.items():
        result = cli("run", study(), "--out", out, *flags)
        assert result.code == 2 and words in result.err


@pytest.mark.skipif(not all(map(shutil.which, ["bash", "curl"])), reason="needs bash and curl")
def test_the_shard_command_and_the_slurm_script_in_the_docs(study, out, cli, tmp_path, monkeypatch):
    """`vllm` is a stand-in that exits at once, and the loopback provider answers in its place."""
    statuses = [503]

    async def health(request):
        return web.Response(status=statuses[-1])

    for name in ("vllm", "sleep"):
        (tmp_path / name).write_text("#!/bin/sh\n")
        (tmp_path / name).chmod(0o755)
    folders = [str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]]
    env = os.environ | {"PATH": os.pathsep.join(folders), "no_proxy": "127.0.0.1"}
    env |= {"SLURM_ARRAY_TASK_ID": "2", "MODEL": "stand-in"}
    monkeypatch.chdir(tmp_path)
    with closing(Provider([web.get("/health", health)])) as server:
        study({"base_url": server.url, "server": "lab"}, repeats=20)
        script = examples("clusters", "slurm", out)
        job = ["bash", "-c", script.replace("http://127.0.0.1:8000", server.url[: -len("/v1")])]
        assert subprocess.run(job, env=env, timeout=60).returncode == 1 and not server.asked
        statuses.append(200)
        subprocess.run(job, env=env, timeout=240, check=True)
        assert 0 < panelist.status(out).finished_calls == len(server.asked) < 20
        (shard,) = (words for words in commands("clusters", out) if "--shard" in words)
        again = cli(*shard)
        assert again.code == 0 and "Sent 0 requests" in again.out and "2/8 is done" in again.out
