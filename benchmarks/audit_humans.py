"""What the audit makes of people's answers: `python benchmarks/audit_humans.py [RUNS]`.

The five scales of the R package psych's `bfi` and the three of the DASS-42 are read from ../shared,
and audited whole and in random samples. These people answered once, so only the criteria that need
one form are reached.
"""

import sys
from collections import Counter
from pathlib import Path

import polars as pl

import panelist

SHARED = Path(__file__).resolve().parents[2] / "shared"
CRITERIA = ("internal_consistency", "factorial_validity", "content_responsiveness")
OUTCOMES = ("passed", "not established", "failed")
REVERSED = ("A1", "C4", "C5", "E1", "E2", "O2", "O5")


def inventories():
    ids = [f"{trait}{number}" for trait in "ACENO" for number in range(1, 6)]
    items = [{"id": i, "text": i, "subscale": i[0], "reverse": i in REVERSED} for i in ids]
    key = panelist.Instrument(name="bfi", options=dict.fromkeys(range(1, 7), ""), items=items)
    yield pl.read_csv(SHARED / "reference/bfi/data.csv").select(ids), key
    dass = pl.read_csv(SHARED / "data/dass/dass42_openpsychometrics_5000.csv")
    answers = dass.select(pl.col(f"Q{i}A").alias(f"Q{i}") for i in range(1, 43))
    yield answers, panelist.Instrument.load("dass42-1to4")


def verdicts(answers, key):
    return panelist.audit(answers, instrument=key, scale="each", boot=100)


def main(runs="20"):
    for size in (None, 300, 120):
        counts = Counter()
        for answers, key in inventories():
            drawn = (
                [answers.sample(size, seed=run) for run in range(int(runs))] if size else [answers]
            )
            for verdict in (verdict for one in drawn for verdict in verdicts(one, key)):
                counts.update((name, verdict.criterion(name).outcome) for name in CRITERIA)
        for name in CRITERIA:
            print(size or "all", name, *(f"{o}: {counts[name, o]}" for o in OUTCOMES), sep=" | ")


if __name__ == "__main__":
    main(*sys.argv[1:])
