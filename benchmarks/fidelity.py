"""How often fidelity's 95% intervals hold the truth: `python benchmarks/fidelity.py [RUNS]`.

Totals are simulated from 21 binary points, for 500 humans and for personas who answer once or in
four cells. The personas' totals are either bell-shaped or piled up at the floor.
"""

import sys
from itertools import product

import numpy as np
from scipy import special, stats

from panelist.stats.inference.resampled_totals import total_intervals
from panelist.stats.parallel import serial_blas

SHAPES = {"bell": 0.0, "floor": -2.0}


def totals(rng, centre, spread, people, cells=1):
    traits = np.repeat(rng.normal(centre, spread, people), cells)
    return rng.binomial(21, special.expit(traits)).astype(float)


def truths(rng, centre):
    ours, theirs = totals(rng, centre, 0.7, 2_000_000), totals(rng, -0.5, 1, 2_000_000)
    gap = ours.mean() - theirs.mean()
    return {
        "mean_difference": gap,
        "standardized_difference": gap / theirs.std(),
        "variance_ratio": ours.var() / theirs.var(),
        "wasserstein": stats.wasserstein_distance(ours, theirs),
    }


@serial_blas()
def main(runs=1000):
    rng = np.random.default_rng(0)
    known = {shape: truths(rng, centre) for shape, centre in SHAPES.items()}
    print("shape personas cells", *known["bell"])
    for shape, people, cells in product(SHAPES, (40, 100, 300), (1, 4)):
        clusters = np.arange(people).repeat(cells) if cells > 1 else None
        held = []
        for run in range(runs):
            sides = totals(rng, SHAPES[shape], 0.7, people, cells), totals(rng, -0.5, 1, 500)
            found = total_intervals(*sides, (clusters, None), seed=run)
            held.append([found[k][0] <= true <= found[k][1] for k, true in known[shape].items()])
        print(shape, people, cells, *(f"{share:.1%}" for share in np.mean(held, axis=0)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
