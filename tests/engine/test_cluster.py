"""`--ray`, on a real Ray cluster of two nodes that talks to loopback alone."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

import panelist
from panelist.llm.embedded import checkpoint
from tests.llama import NAME
from tests.llm.embedded.reference_decoder import write_checkpoint
from tests.pages import commands
from tests.provider import completion

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not find_spec("ray"), reason="needs Linux and panelist[ray]"
)

LOOPBACK_ONLY = {
    # Or Ray finds its own address by opening a socket towards a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "disabled",
    "RAY_enable_metrics_collection": "0",
}
CLUSTER = """
import sys, ray
from ray._private.node import Node
from ray.cluster_utils import Cluster
# Even with the dashboard and usage reports off, this process would ask the clouds' metadata
# services where it is, and tell Ray's makers that reports are off.
Node.start_api_server = lambda *args, **kwargs: None
# Finding a TPU also leads to a metadata service.
node = dict(node_ip_address="127.0.0.1", resources={"TPU": 0}, include_log_monitor=False)
cluster = Cluster(enable_token_auth=False)
cluster.add_node(include_dashboard=False, no_monitor=True, **node)
cluster.add_node(**node)
print("at", cluster.address, flush=True)
for _ in sys.stdin:
    ray.init(cluster.address)
    ray.get(ray.util.placement_group([{"CPU": 1}] * 2).ready())
    print("full", flush=True)
cluster.shutdown()
"""


@pytest.fixture
def on_ray(tmp_path):
    """Starts `panelist run` on the cluster. Its `fill` has another job take every CPU."""
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        env = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "TPU_"))}
        env |= LOOPBACK_ONLY | {"RAY_TMPDIR": home, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        pipes = {"stdout": subprocess.PIPE, "text": True, "env": env}
        with subprocess.Popen(
            [sys.executable, "-c", CLUSTER], stdin=subprocess.PIPE, **pipes
        ) as ray:
            address = next(line for line in ray.stdout if line.startswith("at ")).split()[1]
            command = [sys.executable, "-m", "panelist", "run", "--ray", address]

            def start(*args, under=(), **options):
                words = [*under, *command, *(str(a).replace("head:6379", address) for a in args)]
                return subprocess.Popen(words, stderr=subprocess.STDOUT, **pipes, **options)

            def fill():
                print(file=ray.stdin, flush=True)
                next(line for line in ray.stdout if line.startswith("full"))

            start.fill = fill
            yield start


def writer_of(out, shard):
    """The process that has this shard's journal open."""
    import psutil

    for process in psutil.Process().children(recursive=True):
        if process.name().startswith("ray::_work") and any(
            file.path.startswith(str(out)) and file.path.endswith(f".{shard}.jsonl")
            for file in process.open_files()
        ):
            return process
    return None


def test_a_study_on_two_nodes(study, out, provider, on_ray, tmp_path, monkeypatch):
    each = 400 * 10 / 1e6
    provider.script = lambda asked: completion(asked.answer(), input_tokens=100, output_tokens=400)
    paid = {"price": {"input": 0, "output": 10}, "max_tokens": 400, "requests_per_minute": 2400}
    design = {"repeats": 50, "ask": {"explanation": "none"}}
    path = study(paid, **design)

    # The budget and the rate hold across the workers, though one of them is killed.
    with on_ray(path, "--out", out, "--budget", 150 * each, "--concurrency", 2) as run:
        deadline = time.monotonic() + 240
        while len(provider.asked) < 40 or not (victim := writer_of(out, "2of2")):
            assert run.poll() is None, run.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.05)
        victim.send_signal(signal.SIGKILL)
        printed = run.communicate(timeout=240)[0]
    assert run.returncode == 1 and "Raise --budget" in printed, printed
    assert 135 <= len(provider.asked) <= 150
    times = [asked.at for asked in provider.asked]
    assert min(late - early for early, late in zip(times, times[80:], strict=False)) > 1.5
    assert panelist.open(out).answers.height >= 3 * (len(provider.asked) - 2)

    # The embedded model, with random weights, answers as it does in one process.
    tokenizer = Path(snapshot_download(NAME, allow_patterns=["*.json"]))
    write_checkpoint(tmp_path / "tiny", tokenizer)
    served = {"name": "stand-in", "base_url": provider.url, "price": paid["price"]}
    models = [served, {"name": "tiny", "backend": "embedded"}]
    path = study(models=models, **design)
    # Where a parent is called `uv run`, Ray would send this folder to the nodes and start uv there.
    (tmp_path / "run").write_text('"$@"; exit $?')
    as_uv = {"under": ("uv", "run"), "executable": "bash", "cwd": tmp_path}
    (documented,) = (words[1:] for words in commands("clusters", out) if "--ray" in words)
    with on_ray(*documented, **as_uv) as run:
        printed = run.communicate(timeout=240)[0]
    assert run.returncode == 0 and "400 of 400 done" in printed, printed
    assert len(provider.asked) <= 200 + 2
    monkeypatch.setattr(checkpoint, "user_cache_path", lambda name: tmp_path / "cache" / name)
    alone = panelist.run(path, tmp_path / "alone", progress=False)
    columns = ["respondent_id", "model", "item", "score", "status"]
    answers = panelist.open(out).answers.select(columns).sort(columns)
    assert answers.equals(alone.answers.select(columns).sort(columns))
    assert {path.stem[-4:] for path in out.glob("calls/*")} >= {"1of2", "2of2"}

    # Ctrl-C stops every worker, and each keeps the replies that it had in flight.
    provider.asked.clear()
    provider.latency, stopped = 0.2, tmp_path / "stopped"
    with on_ray(study(repeats=500), "--out", stopped, "--concurrency", 2) as run:
        while len(provider.asked) < 10:
            assert run.poll() is None, run.stdout.read()
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
        printed = run.communicate(timeout=240)[0]
    assert run.returncode == 1 and "Interrupted" in printed and "Traceback" not in printed, printed
    assert panelist.open(stopped).answers.height == 3 * len(provider.asked) < 3000

    # On a cluster with no room, the run says what it waits for, and Ctrl-C ends the wait.
    on_ray.fill()
    with on_ray(study(repeats=500), "--out", stopped) as run:
        limit = threading.Timer(120, run.kill)
        limit.start()
        assert any("Waiting for Ray" in line for line in run.stdout)
        run.send_signal(signal.SIGINT)
        printed = run.communicate()[0]
        limit.cancel()
    assert run.returncode == 1 and "Interrupted" in printed, printed
