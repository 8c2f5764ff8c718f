"""Shrinkage on earlier experiments, each study held out in turn: python shrinkage.py FILE."""

import sys

import numpy as np
import polars as pl

from panelist.stats.experiments.shrinkage import fit_shrinkage


def held_out(path, model):
    """RMSEs in percent of the scale, and the 95% prediction intervals' coverage in percent."""
    table = pl.read_parquet(path).filter(model=model)
    x, y = table["predicted"].to_numpy(), table["human"].to_numpy()
    study = table["study"].rank("dense").to_numpy().astype(int) - 1
    slope, low, high = np.zeros((3, len(x)))
    for one in range(study.max() + 1):
        own, rest = study == one, study[study != one]
        fit = fit_shrinkage(x[~own], y[~own], rest - (rest > one))
        slope[own], (low[own], high[own]) = fit.slope, fit.interval(x[own])
    errors = {"no effect": y, "raw": y - x, "shrunken": y - slope * x}
    found = {name: 100 * np.mean(error**2) ** 0.5 for name, error in errors.items()}
    return found | {"slope": slope.mean(), "coverage": 100 * np.mean((low <= y) & (y <= high))}


if __name__ == "__main__":
    for model in pl.read_parquet(sys.argv[1])["model"].unique().sort():
        figures = held_out(sys.argv[1], model).items()
        print(f"{model:32}", *(f"{name} {value:5.2f} " for name, value in figures))
