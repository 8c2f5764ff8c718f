"""Which humans belong beside a group of synthetic respondents."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from panelist.analysis.humans.answers import HumanTotals, humans_by_instrument
from panelist.analysis.samples.columns import column, mentioned, spelling
from panelist.analysis.samples.source import Sample, Source
from panelist.errors import InputError, did_you_mean, listed

# By column: the synthetic level that each human value stands for.
Levels: TypeAlias = Mapping[str, Mapping[Any, Any]]

# Groups of these say how the synthetic answers were got, so they pick no humans.
NOT_OF_HUMANS = ("model", "variant", "instrument", "repeat")
_MOST_CODES = 10


def by_instrument(
    source: Source, found: Sequence[Sample], where: str | None
) -> list[tuple[list[Sample], HumanTotals, list[str]]]:
    """Each instrument's samples and its humans, with a warning for each one that has no humans."""
    humans, refusals = humans_by_instrument(source, found, where)
    notes = [
        f"{name} is left out, for lack of human answers. {why}" for name, why in refusals.items()
    ]
    return [
        ([s for s in found if s.instrument_name == name], one, notes)
        for name, one in humans.items()
    ]


def matched(
    humans: HumanTotals,
    wanted: Mapping[str, Iterable[Any]],
    columns: Mapping[str, str] | None = None,
    levels: Levels | None = None,
) -> HumanTotals:
    """`humans` with their level in each `wanted` column, which lists the synthetic levels.

    `columns` names the human column where it has another name. Levels that differ in more than
    letter case must be declared in `levels`: nothing is guessed.
    """
    renamed, declared = _by_column(columns or {}, wanted), _by_column(levels or {}, wanted)
    theirs = {name.casefold() for name in humans.design.columns}
    found, notes = {}, list(humans.warnings)
    for name, ours in wanted.items():
        if name.casefold() not in theirs and name not in renamed and name not in declared:
            notes.append(
                f"The humans have no column '{name}', so each level of it is set beside the same "
                f"humans. If it has another name there, give `human_columns={ {name: 'COLUMN'} }`."
            )
            continue
        try:
            values = humans.design[column(humans.design, renamed.get(name, name))]
        except InputError as error:
            raise InputError(f"In the human source: {error.problem}", error.fix) from None
        spelt = [spelling(value) for value in values]
        own = {spelling(level) for level in ours} - {""}
        meaning = {spelling(k): spelling(v) for k, v in declared.get(name, {}).items()}
        notes += _checked(name, own, set(spelt) - {""}, meaning)
        # An undeclared value keeps its own meaning, unless another was declared to have that.
        meaning = dict.fromkeys(filter(_is_code, meaning.values()), "") | meaning
        found[name] = np.array([meaning.get(value, value) for value in spelt], str)
    return replace(humans, levels=found, warnings=tuple(notes))


def _by_column(given: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    known = {name.casefold(): name for name in wanted}
    for name in given:
        if name.casefold() not in known:
            raise InputError(
                f"The humans are not matched on '{name}', so `human_levels=` and `human_columns=` "
                "cannot name it.",
                did_you_mean(name, wanted) if wanted else "Group by it first.",
            )
    return {known[name.casefold()]: value for name, value in given.items()}


def _is_code(level: str) -> bool:
    return level.lstrip("-").isdigit()


def _checked(name: str, ours: set[str], theirs: set[str], meaning: dict[str, str]) -> list[str]:
    both = (
        f"'{name}' is {listed(sorted(ours))} among the synthetic respondents and "
        f"{listed(sorted(theirs)) or 'blank'} among the humans."
    )
    example = {name: {"HUMAN": "SYNTHETIC"}}
    fix = f"Say what each human value means with `human_levels={example}`."
    if meaning:
        if not any(value in theirs and level in ours for value, level in meaning.items()):
            raise InputError(f"{both} No declared level joins the two.", fix)
        return []
    coded = all(map(_is_code, ours | theirs)) and len(ours | theirs) <= _MOST_CODES
    # 0/1 against 1/2 has a level in common, which may well mean two things.
    if not ours & theirs or (coded and ours - theirs):
        raise InputError(both, fix)
    return [f"{both} Equal codes are taken to mean the same. If not: {fix}"] if coded else []


def one_sided(where: str | None, human_where: str | None, names: Iterable[str]) -> list[str]:
    """A warning where a condition on one of `names` narrows the synthetic side alone."""
    used = [] if human_where else mentioned(where, names)
    text = (
        f"`where=` tests {listed(used)} on the synthetic side only. The humans take `human_where=`."
    )
    return [text] if used else []
