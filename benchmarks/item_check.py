"""How fast `items check` is beside bare embedding, and how well it finds misplaced items.

Run: python benchmarks/item_check.py
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import islice, product
from pathlib import Path

import numpy as np
import polars as pl

from panelist import Instrument, check_items
from panelist.itemlab.checking.similarity import affinities, misplaced
from panelist.llm.embedder import Embedder

PLACES = [
    "",
    "At work",
    "At home",
    "At school",
    "On holiday",
    "With friends",
    "With my family",
    "Among strangers",
]
TIMES = ["", "lately", "last week", "in the morning", "in the evening", "this year"]
# Start Python, load the model and embed each text once: the least that any check could cost.
FLOOR = (
    "import csv, sys; from panelist.llm.embedder import Embedder;"
    "Embedder().embed([row['text'] for row in csv.DictReader(open(sys.argv[1], encoding='utf-8'))])"
)


def pool(count: int) -> pl.DataFrame:
    """Real items, each made distinct by a setting and a time."""
    items = [*Instrument.load("ipip50").items, *Instrument.load("dass42").items]
    rows = [
        (f"{place} {item.text.rstrip('.')} {when}".strip() + ".", item.subscale, item.reverse)
        for place, when, item in islice(product(PLACES, TIMES, items), count)
    ]
    return pl.DataFrame(rows, ["text", "subscale", "reverse"], orient="row")


def seconds(arguments: list[str], repeats: int) -> tuple[float, float]:
    """The best wall time of a Python process, and its CPU time."""
    runs = []
    for _ in range(repeats):
        before, start = os.times(), time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        runs.append((time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])))
    return min(runs)


def speed(folder: Path, embedder: Embedder) -> None:
    print("items  command s  CPU s  floor s  ratio  Python, model loaded s")
    for count, repeats in ((50, 3), (500, 1), (2000, 1)):
        path = folder / f"pool{count}.csv"
        pool(count).write_csv(path)
        wall, cpu = seconds(["-m", "panelist", "items", "check", str(path), "--json"], repeats)
        floor, _ = seconds(["-c", FLOOR, str(path)], repeats)
        start = time.perf_counter()
        check_items(path, embedder=embedder)
        warm = time.perf_counter() - start
        print(
            f"{count:5}  {wall:9.2f}  {cpu:5.2f}  {floor:7.2f}  {wall / floor:5.1f}  {warm:22.2f}"
        )


def placement(embedder: Embedder) -> None:
    print("\ninstrument  flagged as published  flagged when moved to another subscale")
    for name in ("ipip50", "dass42"):
        similarity = check_items(name, embedder=embedder)[0].similarity
        labels = [str(item.subscale) for item in Instrument.load(name).items]
        right = np.unique(labels, return_inverse=True)[1]
        caught = []
        for item, other in product(range(len(right)), range(right.max() + 1)):
            if other != right[item]:
                moved = np.where(np.arange(len(right)) == item, other, right)
                caught.append(item in misplaced(affinities(similarity, moved), moved))
        false = len(misplaced(affinities(similarity, right), right)) / len(right)
        print(f"{name:10}  {false:20.0%}  {np.mean(caught):38.0%}")


if __name__ == "__main__":
    model = Embedder()
    check_items("gad7", embedder=model)  # Download and compile outside the timings.
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch), model)
    placement(model)
