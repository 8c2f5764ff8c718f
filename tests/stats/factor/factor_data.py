"""Answers for the tests of reliability, dimensions and CFA, with R's values where there are any."""

import json
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl

from panelist import Instrument

FOLDER = Path(__file__).with_name("factor_cases")
TABLE = pl.read_csv(FOLDER / "answers.csv")
ITEMS = TABLE.columns[1:]
ANSWERS = TABLE[ITEMS].to_numpy().astype(float)
GROUPS = {name: ANSWERS[(TABLE["group"] == name).to_numpy()] for name in "abc"}
FACTORS = {"f1": [0, 1, 2, 3], "f2": [4, 5, 6, 7]}
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
LOADINGS = np.array([0.8, 0.7, 0.6, 0.75, 0.7, 0.8, 0.65, 0.55])


def simulate(n, seed=0, *, cuts=(-1, -0.1, 0.8), loadings=LOADINGS, correlation=0.4, shift=0.0):
    """Eight items on `FACTORS`, coded from 1; continuous where `cuts` is None."""
    random = np.random.default_rng(seed)
    traits = random.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n)
    noise = random.normal(size=(n, 8)) * np.sqrt(1 - LOADINGS**2)
    latent = np.repeat(traits, 4, axis=1) * loadings + noise + shift
    return latent if cuts is None else np.searchsorted(cuts, latent) + 1.0


def instrument(points=4, reverse=()):
    items = [
        {"id": name, "subscale": f"f{j // 4 + 1}", "reverse": name in reverse}
        for j, name in enumerate(ITEMS)
    ]
    return Instrument(name="two", options=dict.fromkeys(range(1, points + 1), ""), items=items)


def table(scores, **columns):
    return pl.DataFrame(scores, schema=ITEMS, orient="row").with_columns(
        pl.Series(name, values) for name, values in columns.items()
    )


@cache
def reference(shared, name):
    """A folder of reference values: its keyed answers, its scales' columns, and `read(file)`."""
    folder = shared / "reference" / name

    def read(file):
        return json.loads((folder / f"{file}.json").read_text())

    meta = read("meta")
    keyed = np.genfromtxt(folder / "data.csv", delimiter=",", skip_header=1)
    for item in meta["reverse"]:
        column = meta["items"].index(item)
        keyed[:, column] = sum(meta["range"]) - keyed[:, column]
    scales = {s: [meta["items"].index(i) for i in items] for s, items in meta["scales"].items()}
    return SimpleNamespace(
        folder=folder, keyed=keyed, items=meta["items"], scales=scales, read=read
    )


def mentions(warnings, *words):
    return any(all(word in warning for word in words) for warning in warnings)
