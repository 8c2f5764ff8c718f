"""Simulated answers for the item response tests, and the cases that mirt has fitted."""

import json
from pathlib import Path

import numpy as np
import polars as pl

CASES = Path(__file__).with_name("irt_cases")
MIRT = json.loads((CASES / "mirt.json").read_text())


def case(name):
    return pl.read_csv(CASES / f"{name}.csv")


def array(frame):
    return frame.cast(pl.Float64).to_numpy(writable=True)


def graded(rng, theta, a, b, own=0.0):
    """Answers from 1 up. `b` is items × thresholds, and `own` is added to each answer's logit."""
    a = np.asarray(a, dtype=float)
    latent = a * theta[:, None] + own + rng.logistic(size=(len(theta), len(a)))
    return 1.0 + (latent[..., None] > a[:, None] * b).sum(axis=2)


def scale(n=400, p=6, options=4, seed=0):
    """Answers, and the slopes, thresholds and traits that made them."""
    rng = np.random.default_rng(seed)
    a, theta = np.linspace(1, 2.2, p), rng.standard_normal(n)
    b = np.linspace(0.5, -0.5, p)[:, None] + np.linspace(-1.2, 1.2, options - 1)
    return graded(rng, theta, a, b), a, b, theta


def table(scores, **columns):
    names = [f"Q{j + 1}" for j in range(scores.shape[1])]
    frame = pl.DataFrame(scores, names, orient="row").fill_nan(None).cast(pl.Int64)
    return frame.with_columns(pl.Series(name, values) for name, values in columns.items())


def said(result, text):
    return any(text in warning for warning in result.warnings)
