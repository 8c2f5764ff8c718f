"""Time `import` and `analyze language` on 756,000 explanations, and on a tenth as many.

    python benchmarks/language.py [RELEASE NORMS]

Explanations and norms are simulated, unless PhDGPT's release and a table of norms are named.
Each figure is a whole command, start-up included; the best of three is shown.
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import polars as pl

ITEMS, WORDS = 42, 18


def simulate(folder: Path, respondents: int) -> tuple[list[object], Path]:
    random, rows = np.random.default_rng(1), respondents * ITEMS
    words = pl.Series(["".join(w) for w in islice(product(ascii_lowercase, repeat=5), 20_000)])
    norms = {f"norm_{i}": random.uniform(1, 9, 5_000) for i in range(9)}
    pl.DataFrame({"word": words.gather_every(4)} | norms).write_csv(folder / "norms.csv")
    drawn = {str(i): words.gather(random.zipf(1.3, rows) % len(words)) for i in range(WORDS)}
    person, item = np.divmod(np.arange(rows), ITEMS)
    pl.DataFrame(drawn).select(
        id=person,
        cell=person % 60,
        item=item + 1,
        score=random.integers(0, 4, rows),
        explanation=pl.concat_str(list(drawn), separator=" "),
    ).write_parquet(folder / "answers.parquet")
    options = ["--instrument", "dass42", "--factors", "cell"]
    return [folder / "answers.parquet", *options], folder / "norms.csv"


def timed(*arguments: object) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "panelist", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    print(f"{'command':10}{'explanations':>14}{'wall s':>9}{'CPU s':>8}{'peak MB':>9}")
    for respondents in (18_000,) if sys.argv[1:] else (1_800, 18_000):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            given = sys.argv[1:]
            source, norms = (given[:1], given[1]) if given else simulate(folder, respondents)
            analysis = "analyze", "language", folder / "0", "--norms", norms, "--json"
            runs = {
                "import": [timed("import", *source, "--out", folder / str(i)) for i in range(3)],
                "language": [timed(*analysis) for _ in range(3)],
            }
            for name, figures in runs.items():
                wall, cpu, peak = min(figures)
                print(f"{name:10}{respondents * ITEMS:>14,}{wall:>9.2f}{cpu:>8.2f}{peak:>9.0f}")


if __name__ == "__main__":
    main()
