"""Samples for the analyses that use weights."""

from dataclasses import replace

import numpy as np
import polars as pl

from panelist.analysis.samples.columns import Columns
from panelist.analysis.samples.source import (
    InstrumentLike,
    Pooled,
    Sample,
    Source,
    opened,
    samples,
    unpooled,
)
from panelist.analysis.samples.weights import (
    SampleWeights,
    TargetsLike,
    TrimLike,
    WeightsLike,
    apart,
    asked_weighting,
    weights_of,
)
from panelist.design.personas.weighting import WeightSummary
from panelist.errors import InputError
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.instrument import Instrument


def weighted_samples(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    weights: WeightsLike = None,
    rake: TargetsLike = None,
    trim: TrimLike = None,
) -> list[Sample]:
    """`samples` with the source's weights, if it has any. Those whose weight is 0 are left out."""
    source = opened(source)
    whole, loaded = unpooled(source), None
    if isinstance(whole, Survey):
        whole = apart(whole, asked_weighting(weights, rake, trim))
        source = Pooled(whole) if isinstance(source, Pooled) else whole
        loaded = None if instrument is None else Instrument.load(instrument)
    found = samples(source, instrument=instrument, where=where, by=by, weighted=True)
    own = weights_of(whole, instrument=loaded, weights=weights, rake=rake, trim=trim)
    if own is None:
        return found
    if not (found := [one for sample in found if (one := _weighted(sample, own)).n]):
        raise InputError("Everyone who answered has the weight 0.")
    return found


def _weighted(sample: Sample, weights: SampleWeights) -> Sample:
    kept = weights.of(sample.design) > 0
    silent = np.ones(sample.unanswered.height, bool)
    notes = weights.design_of(sample.design)[2].warnings
    if not kept.all():
        notes.append(f"{(~kept).sum():,} respondents have the weight 0, and are left out.")
    return replace(
        sample,
        scores=sample.scores[kept],
        keyed=sample.keyed[kept],
        design=sample.design.filter(pl.Series(kept)),
        skipped=None if sample.skipped is None else sample.skipped[np.r_[kept, silent]],
        warnings=(*sample.warnings, *notes),
        weighting=weights,
    )


def weight_summary(sample: Sample) -> WeightSummary | None:
    """That of the whole sample that this one is part of."""
    return sample.weighting.design_of(sample.design)[2] if sample.weighting else None
