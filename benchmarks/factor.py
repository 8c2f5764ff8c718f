"""Factor models and reliability's replicates beside lavaan and semTools, and growth in respondents.

Run `python benchmarks/factor.py`, with `Rscript` on PATH. Times are CPU seconds on one thread,
once the code is loaded. Both sides get the same simulated answers. Panelist's replicates are those
of its jackknife and R's are resampled, which is as many fits; the values are compared on R's rows.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from panelist import Instrument, cfa, dimensions, reliability
from panelist.stats.factor.reliability import coefficients

REPLICATES = 30
NAMES = [f"q{j + 1}" for j in range(42)]
SHARED = ("alpha", "ordinal_alpha", "omega", "omega3", "categorical_omega", "categorical_omega3")
# A cross-loading, two correlated residuals and a higher-order factor.
SYNTAX = "".join(f"f{k + 1} =~ {' + '.join(NAMES[14 * k : 14 * k + 14])}\n" for k in range(3))
SYNTAX += "f1 =~ q15\nq1 ~~ q2\nq20 ~~ q30\ng =~ f1 + f2 + f3\n"


def simulate(n):
    """Skewed four-point answers to three correlated factors, with a little misfit."""
    items, people = np.random.default_rng(0), np.random.default_rng(n)
    loadings = np.repeat(np.eye(3), 14, axis=0) * items.uniform(0.55, 0.85, (42, 1))
    loadings += items.normal(0, 0.06, loadings.shape)
    latent = people.multivariate_normal(np.zeros(3), 0.6 + 0.4 * np.eye(3), n) @ loadings.T
    latent += people.normal(0, 0.6, latent.shape)
    cuts = np.array([-0.3, 0.6, 1.4]) + items.normal(0, 0.3, (42, 1))
    return (latent[:, :, None] > cuts).sum(axis=2).astype(float)


def in_groups(answers):
    """Two halves, the second of which answers q3 and q20 higher one time in three."""
    later = np.arange(len(answers)) % 2
    moved = np.outer(np.arange(len(answers)) % 6 == 1, np.isin(NAMES, ["q3", "q20"]))
    table = pl.DataFrame(np.minimum(answers + moved, 3), NAMES, orient="row")
    return table.cast(pl.Int64).with_columns(half=later)


def instrument(count):
    items = [{"id": name, "subscale": f"f{j // 14 + 1}"} for j, name in enumerate(NAMES[:count])]
    return Instrument(name="simulated", options=dict.fromkeys(range(4), ""), items=items)


def cpu(job, runs=3):
    """The median of a few runs, and the result."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
    return float(np.median(times)), result


def in_r(answers, rows):
    with tempfile.TemporaryDirectory() as folder:
        options = {"fmt": "%d", "delimiter": ",", "comments": ""}
        np.savetxt(Path(folder, "answers.csv"), answers, header=",".join(NAMES), **options)
        np.savetxt(Path(folder, "rows.csv"), rows + 1, **options)
        Path(folder, "model.lav").write_text(SYNTAX, encoding="utf-8")
        in_groups(answers).write_csv(Path(folder, "groups.csv"))
        command = ["Rscript", Path(__file__).with_suffix(".R"), folder]
        env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        return json.loads(
            subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout
        )


def main():
    answers, whole, scale = simulate(4_500), instrument(42), instrument(14)
    rows = np.random.default_rng(1).integers(len(answers), size=(REPLICATES, len(answers)))
    r = in_r(answers, rows)
    jobs = {
        "cfa, WLSMV": lambda y: cfa(y, instrument=whole, estimator="WLSMV"),
        "cfa, MLR": lambda y: cfa(y, instrument=whole),
        "syntax, MLR": lambda y: cfa(y, instrument=whole, syntax=SYNTAX),
        "syntax, WLSMV": lambda y: cfa(y, instrument=whole, syntax=SYNTAX, estimator="WLSMV"),
        "bifactor, MLR": lambda y: cfa(y, instrument=whole, bifactor=True),
        "partial, MLR": lambda y: cfa(
            in_groups(y), instrument=whole, invariance="half", partial=True
        ),
        "reliability": lambda y: reliability(y[:, :14], instrument=scale, boot=REPLICATES),
        "dimensions": lambda y: dimensions(y, instrument=whole),
    }
    for job in jobs.values():
        job(answers[:500])
    timed = {name: cpu(lambda job=job: job(answers)) for name, job in jobs.items()}

    ours, theirs = timed["cfa, WLSMV"][1][0], r["wlsmv"]["value"]
    estimates = np.array([(row.loading, row.se) for row in ours.loadings]).T
    fit_gap = max(
        np.abs(estimates - [theirs["loadings"], theirs["se"]]).max(),
        abs(ours.fit["chisq.scaled"] / theirs["fit"]["chisq.scaled"] - 1),
        *(
            abs(ours.fit[key] - theirs["fit"][key])
            for key in ("cfi.robust", "rmsea.scaled", "srmr")
        ),
    )
    drawn = [coefficients(answers[one, :14]).values for one in rows]
    drawn = np.array([[values[name] for name in SHARED] for values in drawn])
    gaps = {
        key: np.abs(drawn[:, : len(r[key]["value"][0])] - r[key]["value"]).max()
        for key in ("three", "every")
    }

    def model_gap(job):
        (found,), expected = timed[job][1], r[job]["value"]
        fit = found.fits["partial"] if "partial" in job else found.fit
        if "bifactor" in job:
            return abs(found.omega_hierarchical - expected["omega"])
        return abs(fit["chisq.scaled"] / expected["chisq"] - 1)

    lines = [
        ("WLSMV, 4,500 × 42", "cfa, WLSMV", "wlsmv", fit_gap),
        *((job, job, job, model_gap(job)) for job in jobs if job in r),
        (f"{REPLICATES} replicates, 14 items", "reliability", "every", gaps["every"]),
        ("  R on alpha, ordinal alpha, omega", "reliability", "three", gaps["three"]),
    ]
    print(f"{'':36}{'Panelist':>9}{'lavaan ' + r['version']:>14}{'ratio':>7}{'largest gap':>13}")
    for label, job, key, gap in lines:
        seconds, peer = timed[job][0], r[key]["seconds"]
        print(f"{label:36}{seconds:9.3f}{peer:14.2f}{peer / seconds:7.1f}{gap:13.0e}")

    large = simulate(45_000)
    print(f"\n{'Respondents':36}{'4,500':>9}{'45,000':>14}{'ratio':>7}")
    for name, job in jobs.items():
        small, seconds = timed[name][0], cpu(lambda job=job: job(large), runs=1)[0]
        print(f"{name:36}{small:9.3f}{seconds:14.3f}{seconds / small:7.1f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
