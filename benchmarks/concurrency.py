"""Throughput against a server with a fixed delay: `python benchmarks/concurrency.py`.

It must not fall as workers are added. The ideal is workers over delay. The rate is taken from the
dataset's own times, after the first tenth of the calls.
"""

import tempfile
from pathlib import Path

from loopback import running
from run import ours

import panelist

DELAY = 0.5
RATE = """
    SELECT count(*) / (max(ended) - min(ended))
    FROM (SELECT epoch(sent_at) + seconds AS ended FROM calls ORDER BY sent_at OFFSET {})
"""


def main():
    print(f"{'workers':>8}{'calls':>8}{'calls a second':>16}{'of ideal':>10}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder, running("--latency", DELAY) as url:
        for workers in (32, 128, 512):
            repeats = workers // 2
            used = ours(Path(folder), url, repeats, workers)
            rate = panelist.open(Path(folder, "out")).sql(RATE.format(6 * repeats)).item()
            share = rate * DELAY / workers
            print(f"{workers:>8}{60 * repeats:>8}{rate:>16.0f}{share:>10.0%}{used.megabytes:>9.0f}")


if __name__ == "__main__":
    main()
