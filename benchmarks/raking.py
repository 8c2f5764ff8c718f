"""Raking a million rows to five margins, beside R's `survey::rake`.

Run `python benchmarks/raking.py`, with `Rscript` and survey on PATH. Times are CPU seconds, from
a table of labels in memory to the weights. R is not charged for making its factors or its design.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from panelist.design.personas.weighting import Weighting, weigh

ROWS = 1_000_000
LEVELS = {"state": 50, "age": 6, "education": 5, "ethnicity": 4, "sex": 2}


def simulate():
    """A sample whose attributes go together, and targets that it misses."""
    rng = np.random.default_rng(0)
    shared, people, targets = rng.normal(size=ROWS), {}, []
    for name, count in LEVELS.items():
        value = 0.4 * shared + rng.normal(size=ROWS)
        codes = np.digitize(value, np.quantile(value, np.arange(1, count) / count))
        labels = pl.Series([f"{name}{level}" for level in range(count)])
        people[name] = labels.gather(codes)
        shares = rng.dirichlet(np.full(count, 20))
        targets.append(pl.DataFrame({"variable": name, "level": labels, "share": shares}))
    return pl.DataFrame(people), pl.concat(targets)


def main():
    people, targets = simulate()
    times = []
    for _ in range(3):
        start = time.process_time()
        ours = weigh(people, Weighting(rake=targets).read()).weights
        times.append(time.process_time() - start)
    with tempfile.TemporaryDirectory() as folder:
        people.write_csv(Path(folder, "sample.csv"))
        targets.write_csv(Path(folder, "targets.csv"))
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True)
        seconds, theirs = np.split(np.fromfile(Path(folder, "r.bin")), [1])
    own, gap = np.median(times), np.abs(ours - theirs).max()
    print(f"Panelist {own:.2f} s, survey {seconds[0]:.2f} s: {seconds[0] / own:.0f} times faster.")
    print(f"The weights differ by at most {gap:.1g}.")


if __name__ == "__main__":
    main()
