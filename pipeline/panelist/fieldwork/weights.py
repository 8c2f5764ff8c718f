"""A study's weights, tried on its personas before anything is bought."""

from collections.abc import Collection

from panelist.design.personas.kinds import CONTEXT
from panelist.design.personas.weighting import WeightSummary, weigh
from panelist.design.study import Study
from panelist.errors import InputError
from panelist.files.tables.columns import find_column


def study_weights(study: Study) -> tuple[WeightSummary, ...]:
    """The weights of each context's personas. A target that they cannot meet is an error."""
    if not (weighting := study.spec.weights):
        return ()
    frame, place = study.personas.frame, study.document.place(("weights",))
    is_drawn = any(pool.counts is not None for pool in study.personas.pools.values())
    if is_drawn and weighting.attribute and not find_column(frame.columns, weighting.attribute):
        raise InputError(
            f"the personas have no '{weighting.attribute}'.",
            "Personas drawn in proportion to a `count` are not weighted by it again.",
            place=place,
        )
    contexts = frame.partition_by(CONTEXT) if study.spec.contexts else [frame]
    try:
        return tuple(WeightSummary.of(str(weighting), weigh(own, weighting)) for own in contexts)
    except InputError as error:
        raise error.at(place) from None


def weight_warnings(
    study: Study, weights: tuple[WeightSummary, ...], printed: Collection[str]
) -> list[str]:
    """`printed` are the attributes that the prompts show."""
    attribute = study.spec.weights.attribute if study.spec.weights else None
    shown = attribute and find_column(printed, attribute)
    told = f"The prompts show each persona's weight, '{shown}'. Write a `prompt` without it."
    return [*([told] if shown else []), *(note for own in weights for note in own.warnings)]
