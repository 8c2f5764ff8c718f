"""CPU time of the graded response model beside mirt and JAGS, and its growth, on one core.

    python benchmarks/irt.py [mirt] [jags] [growth]

Needs `Rscript` on PATH, with mirt, rjags and jsonlite. mirt is timed at the loosest stopping rule
that brings it within .02 of the maximum log-likelihood and .03 of each slope; its time is for the
fit alone, and Panelist's includes the scores. Effective draws are the smallest bulk effective size
of any slope or threshold, by one estimator for both. Panelist's seconds include its warm-up and
summaries; JAGS's leave its warm-up out, which would weigh too much in so short a run.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from panelist.stats.irt.bayes_grm import fit_bayes_grm
from panelist.stats.irt.dif import dif
from panelist.stats.irt.grm import fit_grm
from panelist.stats.irt.irtree import at_nodes, fit_tree
from panelist.stats.irt.mcmc import summarise
from panelist.stats.irt.trees import named_tree


def simulate(n: int, p: int, options: int, slopes: tuple[float, float] = (0.8, 2.5)) -> np.ndarray:
    rng = np.random.default_rng(p)
    a = rng.uniform(*slopes, p)
    b = rng.uniform(-0.6, 0.6, (p, 1)) + np.linspace(-1.5, 1.5, options - 1)
    latent = a * rng.standard_normal((n, 1)) + rng.logistic(size=(n, p))
    return 1.0 + (latent[..., None] > a[:, None] * b).sum(axis=2)


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = job()
    return time.process_time() - start, result


def peer(tool: str, scores: np.ndarray, **given: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        answers, inputs, out = (Path(folder, name) for name in ("y.csv", "in.json", "out.json"))
        header = ",".join(f"q{j}" for j in range(scores.shape[1]))
        np.savetxt(answers, scores, fmt="%g", delimiter=",", header=header, comments="")
        inputs.write_text(json.dumps(given))
        command = ["Rscript", Path(__file__).with_suffix(".R"), tool, answers, inputs, out]
        one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(command, env=one_core, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{tool} failed:\n{done.stderr}")
        return json.loads(out.read_text())


def mirt() -> None:
    row = "{:<26}{:>8}{:>9}{:>12}{:>7}{:>13}{:>11}"
    print(row.format("GRM", "mirt s", "its TOL", "Panelist s", "ratio", "loglik gain", "slope gap"))
    cases = {
        "4,500 x 14": simulate(4500, 14, 4),
        "4,500 x 14, slopes 3 to 8": simulate(4500, 14, 4, (3, 8)),
        "300 x 18, 7 options": simulate(300, 18, 7),
        "45,000 x 14": simulate(45_000, 14, 4),
    }
    fit_grm(simulate(200, 4, 4))
    for name, scores in cases.items():
        seconds, fit = timed(partial(fit_grm, scores))
        theirs = peer("mirt", scores, loglik=fit.loglik, a=fit.a.tolist())
        times = f"{theirs['seconds']:.2f}", f"{theirs['tolerance']:g}", f"{seconds:.3f}"
        gaps = f"{fit.loglik - theirs['loglik']:.4f}", f"{np.abs(fit.a - theirs['a']).max():.4f}"
        print(row.format(name, *times, f"{theirs['seconds'] / seconds:.1f}", *gaps))


def jags() -> None:
    scores = simulate(60, 18, 7, (0.7, 2))
    seconds, fit = timed(partial(fit_bayes_grm, scores))
    theirs = peer("jags", scores, draws=500)
    other = summarise(np.array(theirs["draws"]))

    def ours(figure: str) -> np.ndarray:
        return np.append(getattr(fit.thresholds, figure).T, getattr(fit.gamma, figure))

    row = "{:<26}{:>8}{:>17}{:>10}{:>7}"
    print(row.format("Bayesian GRM, 60 x 18", "CPU s", "effective draws", "a second", "ratio"))
    runs = {"JAGS": (theirs["seconds"], other.ess.min()), "Panelist": (seconds, ours("ess").min())}
    for name, (spent, ess) in runs.items():
        ratio = ess / spent / (other.ess.min() / theirs["seconds"])
        print(row.format(name, f"{spent:.1f}", f"{ess:.0f}", f"{ess / spent:.1f}", f"{ratio:.0f}"))
    gap = np.abs(ours("mean") - other.mean) / np.hypot(ours("mcse"), other.mcse)
    print(f"The posterior means differ by at most {gap.max():.1f} Monte Carlo standard errors.")


def growth() -> None:
    names, tree = list("abcdefghijklmn"), named_tree("sequential", range(1, 5))
    jobs: dict[str, Callable[[np.ndarray], Any]] = {
        "GRM": fit_grm,
        "GRM, standard errors": partial(fit_grm, standard_errors=True),
        "Bayesian GRM, 2 x 40": partial(fit_bayes_grm, chains=2, warmup=20, draws=20),
        "Tree, two traits": lambda scores: fit_tree(at_nodes(scores, tree), [0, 1, 1]),
        "DIF, two halves": lambda scores: dif(np.split(scores, 2), names, anchors=names),
    }
    row = "{:<26}{:>10}{:>10}{:>8}"
    print(row.format("CPU s, 14 items", "4,500", "45,000", "ratio"))
    for name, job in jobs.items():
        small, large = (timed(partial(job, simulate(n, 14, 4)))[0] for n in (4500, 45_000))
        print(row.format(name, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"))


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in (mirt, jags, growth):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part()
                print()
