"""CPU time of `effects` beside estimatr on a conjoint, and its time and memory as rows grow."""

import argparse
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import panelist
from panelist.stats.inference.least_squares import least_squares
from panelist.stats.parallel import serial_blas

LEVELS = (7, 2, 10, 3, 11, 4, 4, 5, 4)  # Those of the immigration conjoint: 41 effects.


def cpu(work, times=5):
    def once():
        start = time.process_time()
        work()
        return time.process_time() - start

    return float(np.median([once() for _ in range(times)]))


def beside_estimatr(path, rscript):
    table = pl.read_parquet(path).cast({pl.Categorical: pl.String})
    factors, y = table.columns[2:11], table["ChosenImmigrant"].to_numpy()

    @serial_blas()
    def fit():
        dummies = table.select(factors).to_dummies(drop_first=True).to_numpy()
        x = np.c_[dummies, np.ones(len(y))]
        return least_squares(x, y, table["CaseID"].to_numpy()).tests(np.eye(x.shape[1]))

    def whole():
        return panelist.effects(table, outcome="ChosenImmigrant", factor=factors, cluster="CaseID")

    with TemporaryDirectory() as folder:
        table.write_csv(csv := Path(folder, "conjoint.csv"))
        script = Path(__file__).with_suffix(".R")
        command = [rscript, script, csv, "ChosenImmigrant", "CaseID", *factors]
        one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        theirs, se = map(float, subprocess.check_output(command, env=one_core).split())
    assert np.isclose(max(effect.se for effect in whole()[0].effects), se, rtol=1e-7)
    print(f"estimatr, one fit: {theirs:.2f} s")
    works = {"the same fit": fit, "all of `effects`, with marginal means and strata": whole}
    for name, work in works.items():
        print(f"Panelist, {name}: {(ours := cpu(work)):.3f} s, {theirs / ours:.1f} times faster")


def scaled(rows, size, weighted):
    rng = np.random.default_rng(0)
    factors = {f"f{j}": rng.integers(0, k, rows) for j, k in enumerate(LEVELS)}
    others = {"id": np.arange(rows) // size, "y": rng.normal(size=rows), "w": 1 + rng.random(rows)}
    table, weights = pl.DataFrame(factors | others), "w" if weighted else None
    seconds = cpu(
        lambda: panelist.effects(table, outcome="y", factor=[*factors], weights=weights), 1
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    case = f"{rows:9,} rows, {size:7,} a cluster{', weighted' * weighted}"
    print(f"{case}: {seconds:.1f} s, {peak:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conjoint", help="cregg's immigration data, as Parquet")
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--one", nargs=3, type=int, metavar=("ROWS", "SIZE", "WEIGHTED"))
    options = parser.parse_args()
    if options.one:
        scaled(*options.one)
    elif options.conjoint:
        beside_estimatr(options.conjoint, options.rscript)
    else:
        cases = [(10**5, 10, 0), *((10**6, size, 0) for size in (10, 1, 10**5)), (10**6, 10, 1)]
        for case in cases:  # Each in a process of its own, for its peak memory.
            subprocess.run([sys.executable, __file__, "--one", *map(str, case)], check=True)
