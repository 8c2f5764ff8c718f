"""Variance components beside lme4, and their growth in respondents.

Run `python benchmarks/generalizability.py`, with `Rscript` and lme4. Times are CPU seconds on one
thread for three subscales of 14 items, with 5% of the answers lost. Panelist's include reading the
table and the decision study, and lme4's only the fits, without derivatives at the optimum.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import panelist
from benchmarks.error_rate_checks import designs
from benchmarks.factor import cpu

SCALE = designs.scale(42, 3)
# Personas, cells and repeats.
DESIGNS = ((4_500, 1, 1), (450, 1, 10), (300, 3, 5))
FIT = """suppressMessages(library(lme4)); args <- commandArgs(TRUE)
d <- read.csv(args[1], stringsAsFactors = TRUE); terms <- strsplit(args[2], " ")[[1]]
for (own in split(d, d$subscale)) {
  time <- system.time(fit <- suppressMessages(lmer(reformulate(sprintf("(1 | %s)", terms), "y"),
    own, control = lmerControl(calc.derivs = FALSE))))[1]
  parts <- as.data.frame(VarCorr(fit))
  cat(time, parts$vcov[match(c(terms, "Residual"), parts$grp)], "\\n")
}"""


def simulate(personas, cells, repeats):
    rng, rows = np.random.default_rng(0), designs.layout(personas, repeats, within={"cell": cells})
    trait = designs.persona_values(rng, rows, 0.6) + 0.3 * designs.level(rows, "cell")
    trait += rng.normal(0, 0.3, rows.height)
    own = designs.persona_values(rng, rows, 0.3, 42) + rng.normal(0, 0.3, 42)
    scores = designs.item_scores(rng, trait[:, None] + own)
    return rows, np.where(rng.random(scores.shape) < 0.05, np.nan, scores)


def in_r(rows, scores, terms):
    subscales = {item.id: item.subscale for item in SCALE.items}
    long = (
        designs.table(rows, scores)
        .rename({"persona_id": "persona"})
        .with_row_index("row")
        .unpivot(SCALE.ids, index=["persona", "cell", "row"], variable_name="item", value_name="y")
        .with_columns(
            persona=pl.format("p{}", "persona"), subscale=pl.col("item").replace(subscales)
        )
    )
    with tempfile.TemporaryDirectory() as folder:
        long.write_csv(file := Path(folder, "answers.csv"))
        Path(folder, "fit.R").write_text(FIT)
        named = " ".join(term.replace("repeat", "row") for term in terms)
        command = ["Rscript", Path(folder, "fit.R"), file, named]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return np.loadtxt(printed.splitlines())


def timed(rows, scores):
    source = designs.survey(rows, scores)
    return cpu(lambda: panelist.generalizability(source, instrument=SCALE))


def main():
    print("| Personas × cells × repeats | Panelist | lme4 | Ratio | Largest gap | Ten times |")
    for personas, *rest in DESIGNS:
        seconds, results = timed(*(data := simulate(personas, *rest)))
        theirs = in_r(*data, [*results[0].components][:-1])
        gap = np.abs([[*r.components.values()] for r in results] - theirs[:, 1:]).max()
        peer, larger = theirs[:, 0].sum(), timed(*simulate(10 * personas, *rest))[0]
        name = " × ".join(f"{size:,}" for size in (personas, *rest))
        figures = (
            f"{seconds:.2f} s | {peer:.1f} s | {peer / seconds:.0f} | {gap:.0e} | {larger:.1f}"
        )
        print(f"| {name} | {figures} s |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
