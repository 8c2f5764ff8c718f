"""The cost of a run: `python benchmarks/run.py [cpu] [size] [tenfold] [single] [flow] …`.

CPU per call is the client process's, as the slope between two runs, so start-up is left out.
The other parts are `flow-size`, for 100,000 respondents, and `pacing`.
`--peer NAME=COMMAND` adds a program that takes URL CALLS IN_FLIGHT OUT, as scripts.py does.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from loopback import running

from panelist import Instrument, status
from panelist.files.bundled import locate
from panelist.files.yaml_file import dump_yaml, read_yaml

HERE = Path(__file__).parent
PANELIST = [sys.executable, "-m", "panelist"]


def measure(command):
    began = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, code, usage = os.wait4(process.pid, 0)
        if code:
            log.seek(0)
            sys.exit(log.read().decode()[-3000:])
    cpu, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    return SimpleNamespace(cpu=cpu, megabytes=megabytes, seconds=time.perf_counter() - began)


def ours(scratch, url, repeats, in_flight, fresh=True, **changes):
    model = {"name": "loopback", "base_url": url, "price": {"input": 0.5, "output": 1.5}}
    study = read_yaml(locate("studies", "phdgpt")).data | {"repeats": repeats, "models": [model]}
    (scratch / "study.yaml").write_text(dump_yaml(study | changes))
    if fresh:
        shutil.rmtree(scratch / "out", ignore_errors=True)
    flags = ["--concurrency", in_flight] if in_flight else []
    return measure([*PANELIST, "run", scratch / "study.yaml", "--out", scratch / "out", *flags])


def on_disk(scratch):
    return sum(path.stat().st_size for path in (scratch / "out").rglob("*")) / 1e6


def cpu(scratch, url, peers):
    script = [sys.executable, HERE / "scripts.py"]
    programs = {"plain SDK script": [*script, "sdk"], "bare aiohttp": [*script, "aiohttp"], **peers}
    small, large = 1020, 9000
    print(f"{'in flight':>9}  {'client':<18}{'CPU ms a call':>14}{'of plain':>10}{'peak MB':>9}")
    for in_flight in (256, 1024):
        plain = None
        for name, command in (programs | {"Panelist": None}).items():
            if name in peers and in_flight > 256:
                continue
            first, second = (
                measure([*command, url, calls, in_flight, scratch / "peer.parquet"])
                if command
                else ours(scratch, url, calls // 60, in_flight)
                for calls in (small, large)
            )
            slope = 1000 * (second.cpu - first.cpu) / (large - small)
            plain = plain or slope
            print(
                f"{in_flight:>9}  {name:<18}{slope:>14.3f}{slope / plain:>10.2f}"
                f"{second.megabytes:>9.0f}"
            )


def whole(scratch, url, repeats, each=1, **changes):
    start = ours(scratch, url, 1, 256, **changes)
    run = ours(scratch, url, repeats, 256, **changes)
    again = ours(scratch, url, repeats, 256, fresh=False, **changes)
    calls = 60 * each * repeats
    print(
        f"{calls:,} calls: {1000 * (run.cpu - start.cpu) / (calls - 60 * each):.3f} CPU ms a call,"
        f" {run.seconds:.0f} s, {run.megabytes:.0f} MB in memory,"
        f" {on_disk(scratch):.1f} MB on disk; "
        f"resuming it takes {again.seconds:.2f} s and {again.megabytes:.0f} MB, "
        f"--help {measure([*PANELIST, '--help']).seconds:.2f} s"
    )


def survey(pages, shuffle):
    """The 42 items in blocks: on one page, or on up to three, with an arm and an end."""
    keys = Instrument.load("dass42-1to4").model_dump(exclude_defaults=True)
    items = [dict(item) for item in keys["items"]]
    ids = [item["id"] for item in items]
    flow = [{"shuffle": shuffle, "items": ids}]
    if pages > 1:
        for at, earlier in [(at, "Q2") for at in range(14, 18)] + [(28, "Q20"), (29, "Q21")]:
            items[at]["if"] = f"answers.{earlier} > 1"
            items[at]["text"] += (
                f" You said: {{{{ answers.{earlier} }}}}, over {{{{ days }}}} days."
            )
        arms = [{"block": "a", "items": ids[30:36]}, {"block": "b", "items": ids[36:]}]
        flow = [
            {"shuffle": shuffle, "items": ids[:14]},
            {"end": True, "if": "answers.Q1 == 1"},
            {"set": {"days": {"random": [3, 9]}}},
            {"shuffle": shuffle, "items": ids[14:28]},
            *ids[28:30],
            {"block": "arm", "pick": 1, "even": True, "items": arms},
        ]
    return keys | {"items": items, "flow": flow}


FLOWS = {
    "three pages": (3, False),
    "three shuffled pages": (3, True),
    "one shuffled page": (1, True),
}


def flow(scratch, url, repeats, cases=("no flow", *FLOWS)):
    model = {"name": "loopback-flow", "base_url": url, "price": {"input": 0.5, "output": 1.5}}
    for case in cases:
        keys = {"instruments": [survey(*FLOWS[case])], "models": [model]} if case in FLOWS else {}
        runs = []
        for size in (repeats // 10, repeats):
            run = ours(scratch, url, size, 256, **keys)
            runs.append((run.cpu, status(scratch / "out").finished_calls, run.megabytes))
        (first, few, less), (second, calls, more) = runs
        print(
            f"{case}: {1000 * (second - first) / (calls - few):.3f} CPU ms a call; "
            f"{less:.0f} MB at {60 * (repeats // 10):,} respondents, "
            f"{more:.0f} MB at {60 * repeats:,}",
            flush=True,
        )


def pacing(scratch):
    import panelist

    for flags in ([], ["--retry-after"]):
        with running("--latency", 0.5, "--limit", 100, *flags) as url:
            ours(scratch, url, 100, None)
        used, refused = (
            panelist.open(scratch / "out")
            .sql(
                "SELECT count(*) FILTER (status = 'ok') / max(epoch(sent_at) + seconds - "
                "(SELECT min(epoch(sent_at)) FROM calls)), "
                "avg((status = 'rate_limited')::INT) FROM calls"
            )
            .row(0)
        )
        print(f"6,000 calls against 100 a second {flags}: {used:.1f}% used, {refused:.2%} refused")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["cpu", "size"])
    parser.add_argument("--replies", help="a Parquet file of real replies to serve")
    parser.add_argument("--peer", action="append", default=[])
    options = parser.parse_args()
    peers = {
        name: shlex.split(command) for name, command in (p.split("=", 1) for p in options.peer)
    }
    replies = ["--replies", options.replies] if options.replies else []
    with tempfile.TemporaryDirectory() as folder, running(*replies) as url:
        scratch = Path(folder)
        parts = {
            "cpu": lambda: cpu(scratch, url, peers),
            "size": lambda: whole(scratch, url, 300),
            "tenfold": lambda: whole(scratch, url, 3000),
            "single": lambda: whole(scratch, url, 300, 42, ask={"presentation": "single"}),
            "flow": lambda: flow(scratch, url, 100),
            "flow-size": lambda: flow(scratch, url, 1670, ["three pages"]),
            "pacing": lambda: pacing(scratch),
        }
        for part in options.parts:
            parts[part]()


if __name__ == "__main__":
    main()
