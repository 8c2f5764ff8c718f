"""Whom an experiment counts, where some personas have the same prompts."""

from dataclasses import replace

import polars as pl

from panelist.analysis.experiments.sources.outcome import POOLED, PROFILE, TASK, OutcomeRows
from panelist.analysis.samples.clones import JOINED
from panelist.dataset.dataset import Dataset


def with_units(dataset: Dataset, outcome: OutcomeRows) -> OutcomeRows:
    """Clones that chance assigned one by one count one by one (Abadie et al., 2023).

    Joined within their arms, a few kinds of persona would pass for a few who were assigned whole,
    and no effect could be found.
    """
    if (alone := _one_persona(outcome)) is not outcome:
        return alone
    others = tuple(note for note in outcome.warnings if JOINED not in note)
    is_conjoint = {TASK, PROFILE} <= set(outcome.design.columns)
    if len(others) == len(outcome.warnings) or not (is_conjoint or _is_randomised(dataset)):
        return outcome
    own = dataset.sql("SELECT respondent_id, any_value(persona_id) FROM answers GROUP BY ALL")
    ids = pl.col("respondent_id").replace_strict(*own).alias("persona_id")
    note = (
        "Many personas have the same prompts. Each was assigned on its own and counts as one, so "
        "the effects are averages over these kinds of persona, and may not hold for others."
    )
    return replace(outcome, design=outcome.design.with_columns(ids), warnings=(*others, note))


def _is_randomised(dataset: Dataset) -> bool:
    studies = (origin.study or {} for origin in dataset.manifest.origins().values())
    drawn = any(instrument.recorded for instrument in dataset.instruments.values())
    return drawn or any(study.get("between") or study.get("vignettes") for study in studies)


def _one_persona(outcome: OutcomeRows) -> OutcomeRows:
    """Where all are clones, each arm of a factor between personas holds the same one."""
    design = outcome.design
    personas, factors = design["persona_id"].n_unique(), outcome.factors
    between = [name for name in factors if design.n_unique(["persona_id", name]) == personas]
    if not between or design.n_unique(between) < personas:
        return outcome
    keys = dict.fromkeys(n for n in ("persona_id", *factors, *POOLED, "repeat") if n in design)
    if design.n_unique([*keys]) == design.n_unique([*keys, "respondent_id"]):
        return outcome
    return replace(outcome, design=design.with_columns(pl.col("persona_id").first()))
