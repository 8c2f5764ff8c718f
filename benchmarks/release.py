"""Stored data: `python benchmarks/release.py [release] [tenfold] [query] [import]`.

`--replies FILE` gives real replies, such as PhDGPT's, to the loopback run that is released.
`tenfold` releases ten merged copies of that run. `query` groups 75.6 million answer rows, which
are the run's, a hundred times over. `--dataset DIR` takes a run that is already there.
`import` reads simulated wide tables of 42 items.
"""

import argparse
import os
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from loopback import running
from run import PANELIST, measure, ours

QUERY = "SELECT role, gender, event, valence, item, avg(score), count(*) FROM {} GROUP BY ALL"
ROUNDS = 3


def show(name, cost, more=""):
    print(
        f"{name:<34}{cost.seconds:>8.2f}{cost.cpu:>8.2f}{cost.megabytes:>9.0f}  {more}", flush=True
    )


def megabytes(paths):
    return sum(path.stat().st_size for path in paths) / 1e6


def best(*commands, how=measure):
    """Each command's cheapest of a few turns."""
    rounds = [[how(command) for command in commands] for _ in range(ROUNDS)]
    return [min(costs, key=lambda cost: cost.cpu) for costs in zip(*rounds, strict=True)]


def release(name, dataset, out, *flags):
    cost = measure([*PANELIST, "release", dataset, "--out", out, *flags])
    parquet, whole = megabytes(out.rglob("*.parquet")), megabytes(out.rglob("*"))
    show(name, cost, f"{parquet:.1f} MB of Parquet, {whole:.0f} MB in all")


def usual(dataset, scratch):
    release("release, 756,000 answers", dataset, scratch / "whole")
    release("  Parquet alone", dataset, scratch / "bare", "--formats", "parquet")
    show("verify", measure([*PANELIST, "verify", scratch / "whole"]))
    reads(dataset)


def reads(dataset):
    show("sql, with start-up", *best([*PANELIST, "sql", dataset, QUERY.format("answers")]))
    show("status", *best([*PANELIST, "status", dataset]))
    for part in ("answers", "scores", "wide()"):
        code = f"import panelist, sys; panelist.open(sys.argv[1]).{part}"
        show(f".{part}, with start-up", measure([sys.executable, "-c", code, dataset]))


def tenfold(dataset, scratch):
    copies = [shutil.copytree(dataset, scratch / f"copy{number}") for number in range(10)]
    labels = ",".join(copy.name for copy in copies)
    merge = [*PANELIST, "merge", *copies, "--labels", labels, "--out", scratch / "ten"]
    show("merge, 7,560,000 answers", measure(merge))
    release("release, 7,560,000 answers", scratch / "ten", scratch / "ten-whole")
    show("verify", measure([*PANELIST, "verify", scratch / "ten-whole"]))
    reads(scratch / "ten")


def imports(_, scratch):
    import numpy as np
    import polars as pl
    import pyreadstat

    for people in (200, 18_000, 180_000):
        scores = np.random.default_rng(0).integers(0, 4, (people, 42))
        table = pl.DataFrame(scores, [f"Q{number}" for number in range(1, 43)])
        table.write_csv(scratch / "table.csv")
        pyreadstat.write_sav(table, scratch / "table.sav")
        for kind in ("csv", "sav"):
            flags = ["--instrument", "dass42", "--out", scratch / f"{kind}{people}"]
            cost = measure([*PANELIST, "import", scratch / f"table.{kind}", *flags])
            show(f"import, {people:,} people, {kind}", cost)


def query(dataset, scratch):
    import duckdb

    import panelist
    from panelist.dataset.integrity.inventory import list_files

    large = shutil.copytree(dataset, scratch / "large")
    # Named and listed as a merge's parts are, or they would be taken for a sync tool's copies.
    for path in [*large.glob("answers/*.parquet"), *large.glob("calls/*.parquet")]:
        edition = path.stem.split("-")[0] + "-" if path.parent.name == "answers" else ""
        for number in range(1, 100):
            os.link(path, path.with_stem(f"{edition}{number}.{path.stem.removeprefix(edition)}"))
    list_files(large)
    assert panelist.open(large).sql("SELECT count(*) FROM answers").item() == 75_600_000
    files, view = QUERY.format(f"'{large}/answers/*.parquet'"), QUERY.format("answers")
    plain = "import duckdb, sys; print(duckdb.sql(sys.argv[1]).fetchall())"
    commands = [sys.executable, "-c", plain, files], [*PANELIST, "sql", large, view]
    compare("with start-up", *best(*commands))

    calls = lambda: duckdb.connect().sql(files).fetchall(), lambda: panelist.open(large).sql(view)
    compare("in Python", *best(*calls, how=timed))


def timed(call):
    began, cpu = time.perf_counter(), time.process_time()
    call()
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return SimpleNamespace(seconds=seconds, cpu=cpu, megabytes=peak)


def compare(way, theirs, own):
    show(f"75.6M rows {way}, DuckDB", theirs)
    ratios = own.seconds / theirs.seconds, own.cpu / theirs.cpu
    show("  Panelist", own, "{:.2f} of its time, {:.2f} of its CPU".format(*ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["release", "query"])
    parser.add_argument("--replies")
    parser.add_argument("--dataset", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if not options.dataset and options.parts != ["import"]:
            with running(*(["--replies", options.replies] if options.replies else [])) as url:
                ours(scratch, url, 300, 256)
        print(f"{'':<34}{'seconds':>8}{'CPU s':>8}{'peak MB':>9}")
        for part in options.parts:
            parts = {"release": usual, "tenfold": tenfold, "query": query, "import": imports}
            parts[part](options.dataset or scratch / "out", scratch)


if __name__ == "__main__":
    main()
