"""The personas behind a measurement's intervals and tests, and whether they are enough."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from panelist.analysis.samples.source import Sample
from panelist.analysis.samples.units import MIN_UNITS, level_codes
from panelist.errors import check_choice
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.inference.clusters import effective_count

UNITS = ("persona", "row")
# The fewest personas, in each group, with which intervals and tests kept their error rates in
# benchmarks/error_rates.py. Skewed answers take more.
FOR_RELIABILITY, FOR_MODELS, FOR_WLSMV = 20, 30, 80
_MOST_TIMES = 6


@dataclass(frozen=True)
class Clusters:
    """A label for each row of each sample. Rows with one label are not independent.

    `unit` is "persona", or "row" where no persona has two rows, where each sample is one persona's
    answers, or on request. A respondent who is in two samples is then still one unit.
    `notes` says what a row-level claim about repeats is worth.
    """

    labels: tuple[Ints, ...]
    unit: str
    notes: tuple[str, ...] = ()

    @cached_property
    def repeated(self) -> tuple[Ints, ...] | None:
        """The labels, or None where every row has its own."""
        every = np.concatenate(self.labels)
        return self.labels if len(np.unique(every)) < len(every) else None

    def of_rows(self, *kept: Mask | Ints) -> "Clusters":
        labels = tuple(own[rows] for own, rows in zip(self.labels, kept, strict=True))
        return replace(self, labels=labels)

    def shortfall(self, least: int, *scores: Floats) -> str | None:
        """A sentence on how many it would take, where some sample has too few for its `scores`."""
        for labels, answers in zip(self.labels, scores, strict=True):
            worth = round(effective_count(labels))
            if worth >= _MOST_TIMES * least or worth >= (needed := personas_needed(answers, least)):
                continue
            count = len(np.unique(labels))
            who = "persona" if self.unit == "persona" else "respondent"
            return (
                f"It takes {needed} {who}s{' in each group' * (len(scores) > 1)}"
                f"{' with answers as skewed as these' * (needed > least)}, and there "
                f"{'is' if count == 1 else 'are'} {count}"
                + (f", so unequal in their rows as to be worth {worth}" if worth < count else "")
                + "."
                + ' `unit="row"` speaks of these prompts alone.' * (count < len(labels))
            )
        return None


def structure_clusters(sample: Sample, unit: str) -> Ints | None:
    """The personas, where an exploratory analysis is about personas like these and some repeat.

    With under ten, its dimensions are those of these prompts alone, and every row counts.
    """
    clusters = clusters_of([sample], unit)
    (labels,) = clusters.labels
    return labels if clusters.unit == "persona" and labels.max() + 1 >= MIN_UNITS else None


def check_unit(unit: str) -> str:
    return check_choice("unit", unit, UNITS)


def personas_needed(scores: Floats, least: int) -> int:
    """`least`, or up to six times as many as the typical item's skewness grows, in whole tens.

    As in Cochran's (1977) rule for a mean: a small sample of floored answers often lacks the few
    high scorers, and then nothing in it shows how uncertain it is.
    """
    answers = [own[~np.isnan(own)] for own in scores.T]
    gaps = [own - own.mean() for own in answers if len(own) and np.ptp(own)]
    skew = np.median([np.mean(g * g * g) ** 2 / np.mean(g * g) ** 3 for g in gaps] or [0])
    return min(least + 10 * round(0.07 * least * skew), _MOST_TIMES * least)


def clusters_of(parts: Sequence[Sample], unit: str = "persona", *, shared: bool = True) -> Clusters:
    """The samples' rows by persona. Unless `shared`, one id in two samples is two personas."""
    keys, by_persona, by_row = [], False, 0
    for sample in parts:
        count = sample.design["persona_id"].n_unique()
        whole = unit == "persona" and count > 1
        keys.append(sample.design["persona_id" if whole else "respondent_id"].cast(pl.String))
        by_persona, by_row = by_persona or whole, by_row + (not whole and count < sample.n)
    sizes = [sample.n for sample in parts]
    owner = 0 if shared else np.repeat(np.arange(len(parts)), sizes)
    used, labels = np.unique(level_codes(pl.concat(keys)) * len(parts) + owner, return_inverse=True)
    note = (
        "Intervals and tests take a persona's replies for separate respondents, so they speak of "
        "these prompts alone, not of other personas."
    )
    return Clusters(
        tuple(np.split(labels, np.cumsum(sizes)[:-1])),
        "persona" if by_persona and len(used) < len(labels) else "row",
        (note,) if by_row else (),
    )
