"""CPU time per bootstrap replicate of EGA, beside EGAnet, on one core.

    python benchmarks/ega.py [ANSWERS.csv]

Needs `Rscript` on PATH, with EGAnet and jsonlite. ANSWERS.csv (a header, then only item columns)
takes the place of the simulated 4,500 × 42 case. Both tools' times are slopes between two numbers
of replicates. The last three columns compare the answers: the sample's partition, its largest
difference in an edge, and the mean difference in item stability, which is mostly the sampling
error of EGAnet's few replicates.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from panelist.stats.network.bootstrap import bootstrap_ega
from panelist.stats.network.communities import as_membership
from panelist.stats.network.ega import ALGORITHMS, ega

# Answers, algorithm, kind of bootstrap, and the number of EGAnet's replicates.
Case = tuple[np.ndarray, str, str, int]

REPLICATES = 100
ROW = "{:<13}{:<10}{:<12}{:>10}{:>13}{:>7}{:>11}{:>9}{:>11}"


def simulate(n: int, p: int, factors: int) -> np.ndarray:
    """Skewed answers from 1 to 4, on factors that correlate at .5."""
    rng = np.random.default_rng(n + p)
    traits = (rng.standard_normal((n, factors)) + rng.standard_normal((n, 1))) / np.sqrt(2)
    loadings = rng.uniform(0.55, 0.85, p)
    latent = traits[:, np.arange(p) % factors] * loadings
    latent += rng.standard_normal((n, p)) * np.sqrt(1 - loadings**2) + rng.uniform(-0.4, 0.4, p)
    return 1.0 + np.digitize(latent, [-0.3, 0.6, 1.4])


def peer(cases: list[Case]) -> list[dict]:
    with tempfile.TemporaryDirectory() as name:
        folder, jobs = Path(name), []
        for number, (scores, algorithm, kind, replicates) in enumerate(cases):
            header, file = ",".join(f"q{j:03}" for j in range(scores.shape[1])), f"{number}.csv"
            np.savetxt(folder / file, scores, "%g", ",", header=header, comments="")
            jobs.append(
                {"file": file, "algorithm": algorithm, "kind": kind, "replicates": replicates}
            )
        (folder / "jobs.json").write_text(json.dumps(jobs))
        command = ["Rscript", Path(__file__).resolve().with_suffix(".R")]
        one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(command, env=one_core, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"EGAnet failed:\n{done.stderr}")
        return json.loads((folder / "results.json").read_text())


def compare(scores: np.ndarray, algorithm: str, kind: str, theirs: dict) -> str:
    fit, times = ega(scores, algorithm=algorithm), []
    for count in (2, 2, 2 + REPLICATES):
        start = time.process_time()
        drawn = bootstrap_ega(fit, count, kind=kind, workers=1)
        times.append(time.process_time() - start)
    seconds = (times[2] - times[1]) / REPLICATES
    labels = [label or -1 - j for j, label in enumerate(theirs["membership"])]
    stability = np.array(theirs["stability"], dtype=float)
    return ROW.format(
        "{:,} × {}".format(*scores.shape),
        algorithm,
        kind,
        f"{theirs['seconds'] * 1000:.0f}",
        f"{seconds * 1000:.1f}",
        f"{theirs['seconds'] / seconds:.0f}×",
        "same" if (as_membership(labels) == fit.membership).all() else "DIFFERS",
        f"{np.abs(fit.network - theirs['network']).max():.0e}",
        f"{np.nanmean(np.abs(drawn.stability.items - stability)):.3f}",
    )


def main() -> None:
    if len(sys.argv) > 1:
        usual = np.genfromtxt(sys.argv[1], delimiter=",", skip_header=1)
    else:
        usual = simulate(4500, 42, 3)
    sizes = [
        (usual, "parametric", 12),
        (usual, "resampling", 10),
        (simulate(2000, 100, 5), "parametric", 6),
        (simulate(40_000, 42, 3), "parametric", 6),
    ]
    cases = [(x, algorithm, kind, count) for x, kind, count in sizes for algorithm in ALGORITHMS]
    results = peer(cases)
    titles = "EGAnet ms", "Panelist ms", "ratio", "partition", "edges", "stability"
    print(ROW.format("answers", "algorithm", "bootstrap", *titles))
    with threadpool_limits(1):
        for (scores, algorithm, kind, _), theirs in zip(cases, results, strict=True):
            print(compare(scores, algorithm, kind, theirs))
    print(f"EGAnet {results[0]['version']}")


if __name__ == "__main__":
    main()
