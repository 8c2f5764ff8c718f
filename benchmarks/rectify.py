"""How often rectified 95% intervals cover the truth when the model is biased."""

import sys
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.stats.intervals.ppi_data import MODELS, SHAPES, coverage

RUNS = 4000

print(f"{RUNS:,} runs a row, 500 personas a group. Gain: human-only over rectified variance.")
print("totals         model       humans  rectified  synthetic  gain  claimed gain")
targets = [*((shape, None) for shape in SHAPES), ("skewed", "flat")]
for seed, ((shape, other), model, humans) in enumerate(product(targets, MODELS, (30, 50, 200))):
    ours, theirs, gain, claimed = coverage(shape, model, humans, RUNS, other, seed=seed)
    name = f"{shape} - {other}" if other else shape
    print(f"{name:15}{model:12}{humans:6}{ours:11.1%}{theirs:11.1%}{gain:6.2f}{claimed:14.2f}")
