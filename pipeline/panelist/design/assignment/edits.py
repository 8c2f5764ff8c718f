"""Which assigned levels a study that has run keeps, when it is edited."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from panelist.design.assignment.assign import Record
from panelist.design.assignment_settings import between_factors, sampled_factors
from panelist.design.factors import Factor
from panelist.design.study_file import StudyFile


class Arms(BaseModel):
    """What an assignment drew from. `between` and `sampled` have each factor's levels."""

    seed: int
    block_by: list[str]
    between: dict[str, list[str]]
    sampled: dict[str, list[str]]


def arms_of(spec: StudyFile, factors: Sequence[Factor]) -> Arms | None:
    if spec.between is None and spec.vignettes is None:
        return None
    between, sampled = (
        {factor.name: list(map(str, factor.levels)) for factor in own}
        for own in (
            between_factors(spec.between, factors),
            sampled_factors(spec.vignettes, spec.between, factors),
        )
    )
    block_by = sorted(map(str.casefold, spec.between.block_by)) if spec.between else []
    return Arms(seed=spec.seed, block_by=block_by, between=between, sampled=sampled)


def carried_over(
    records: Mapping[str, Record], old: Arms | None, new: Arms | None
) -> tuple[Mapping[str, Record], list[str]]:
    """The personas' `records` under today's names, and a note on any that no longer hold.

    An arm that was added later would get only the later personas, who may differ from the others.
    So where the number of arms changes, everybody is assigned afresh.
    """
    if old is None or new is None:
        return records, []
    names: dict[str, tuple[str, dict[str, str]]] = {}
    notes = []
    for key, before, now, is_same in (
        ("between", old.between, new.between, old.block_by == new.block_by),
        ("vignettes", old.sampled, new.sampled, True),
    ):
        factors = _renamed(list(before), list(now))
        levels = {name: _renamed(before[name], now[own]) for name, own in factors.items()}
        if is_same and old.seed == new.seed and factors and all(levels.values()):
            names |= {name: (factors[name], own) for name, own in levels.items()}
        elif before and now:
            notes.append(
                f"`{key}`, its levels or the seed have changed, so the personas are assigned "
                "afresh. The calls of those who move are bought anew."
            )
    return {
        persona: {
            own: [levels.get(level, level) for level in record.get(name, ())]
            for name, (own, levels) in names.items()
        }
        for persona, record in records.items()
    }, notes


def _renamed(old: list[str], new: list[str]) -> dict[str, str]:
    """Each old name's new one, in order where it has gone. Empty where their numbers differ."""
    if len(old) != len(new):
        return {}
    added = (name for name in new if name not in old)
    return {name: name if name in new else next(added) for name in old}
