"""The data and R's values that the correlation and network tests share."""

import json
from pathlib import Path

import numpy as np

CASES = ("gaps", "mixed", "single", "weak", "tiny")
ORDINAL_SETS = ("bfi", "phd_male", "prof_male", "cell_phd_male_e3_neg", "sim_grm60", "sim_unidim")
REFERENCE_SETS = (*ORDINAL_SETS, "holzinger")


def read_scores(path):
    return np.genfromtxt(path, delimiter=",", skip_header=1)


def case(name):
    """A simulated set and EGAnet's values for it, both written by ega_cases/make.R."""
    path = Path(__file__).parent / "ega_cases" / f"{name}.csv"
    return read_scores(path), json.loads(path.with_suffix(".json").read_text())


def reference(shared, name, *files):
    folder = shared / "reference" / name
    stored = [json.loads((folder / f"{file}.json").read_text()) for file in files]
    return read_scores(folder / "data.csv"), *stored


def labels(membership):
    return np.array([label or 0 for label in membership])


def partition(membership):
    """A membership, whatever its labels."""
    found = labels(membership)
    return {frozenset(np.flatnonzero(found == label)) for label in set(found) - {0}}


def simulate(n, p, factors, seed=0, loading=0.75):
    """Answers from 1 to 4. Item j loads on factor j % factors."""
    rng = np.random.default_rng(seed)
    traits = 0.9 * rng.standard_normal((n, factors)) + 0.436 * rng.standard_normal((n, 1))
    noise = np.sqrt(1 - loading**2) * rng.standard_normal((n, p))
    return 1.0 + np.digitize(loading * traits[:, np.arange(p) % factors] + noise, [-0.8, 0, 0.9])
