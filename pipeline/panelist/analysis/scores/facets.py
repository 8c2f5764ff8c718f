"""The facets of a design, and the terms whose variances it can tell apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from panelist.analysis.samples.columns import column
from panelist.analysis.samples.source import Sample
from panelist.analysis.samples.units import level_codes
from panelist.dataset.schema import RESPONDENT
from panelist.errors import InputError
from panelist.stats.arrays import Ints, Mask
from panelist.stats.inference.design_tests import combined

PERSONA, CELL, ITEM, REPEAT, RESIDUAL = "persona", "cell", "item", "repeat", "residual"
# They are facets whether or not they are named.
ALWAYS = (PERSONA, "persona_id", CELL, ITEM, REPEAT)
MOST_FACETS = 6
_MOST_LEVELS, _BALANCED = 30, 0.8


@dataclass(frozen=True)
class VarianceTerm:
    """`labels` has each answer's level. `confounded` are terms that divide the answers alike."""

    facets: tuple[str, ...]
    labels: Ints
    confounded: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return ":".join(self.facets)


def facet_codes(sample: Sample, named: Sequence[str]) -> dict[str, Ints]:
    """Each row's level of the facets that vary. Factors that are not `named` make up the cell."""
    design = sample.design
    own = [column(design, name) for name in named if name.casefold() not in ALWAYS]
    factors = [level_codes(design[name]) for name in sample.factors if name not in own]
    # An import that declared no factors may still have a column of cells.
    factors += [level_codes(design[CELL])] if CELL in design and not sample.factors else []
    found = {PERSONA: level_codes(design["persona_id"])}
    found |= {CELL: combined(*factors)} if factors else {}
    for name in dict.fromkeys([*own, *(n for n in ("variant", "model") if n in design)]):
        found[name] = level_codes(design[name])
    found = {name: combined(codes) for name, codes in found.items() if np.ptp(codes)}
    if len(found) >= MOST_FACETS:
        raise InputError(
            f"There are {len(found) + 1} facets with the items; the limit is {MOST_FACETS}.",
            "Name fewer in `facets=`.",
        )
    return found


def nested_in(facets: dict[str, Ints]) -> list[str]:
    """The facets of which each persona has one level."""
    if (persona := facets.get(PERSONA)) is None:
        return []
    others = (name for name in facets if name != PERSONA)
    return [name for name in others if combined(persona, facets[name]).max() == persona.max()]


def unnamed_facets(sample: Sample, facets: dict[str, Ints]) -> dict[str, bool]:
    """The other columns of few values that differ between the rows taken for repeats, and whether
    each is balanced over them, as a condition is and a second outcome is not."""
    prompts, found = combined(np.zeros(sample.n, np.int64), *facets.values()), {}
    for own in sample.design.drop(RESPONDENT, strict=False):
        if (levels := own.n_unique()) <= _MOST_LEVELS and not own.dtype.is_nested():
            counts = np.bincount(combined(prompts, level_codes(own)))
            if len(counts) > (count := prompts.max() + 1):
                found[own.name] = bool(np.bincount(counts).max() >= _BALANCED * levels * count)
    return found


def terms_of(facets: dict[str, Ints], answered: Mask) -> tuple[list[VarianceTerm], tuple[str, ...]]:
    """Every facet and interaction, and the names of those that the residual takes in.

    `answered` is rows × items. Of terms that divide the answers alike, as persona and persona:cell
    do where each persona has one cell, the simplest stands for all.
    """
    rows, items = np.nonzero(answered)
    codes = {name: own[rows] for name, own in facets.items()}
    codes |= {ITEM: items} if np.ptp(items) else {}
    candidates = [
        VarianceTerm(own, combined(*(codes[name] for name in own)))
        for size in range(1, len(codes) + 1)
        for own in combinations(codes, size)
    ]
    prompts = combined(np.zeros(len(rows), np.int64), *(codes[name] for name in facets))
    if (respondents := combined(rows)).max() > prompts.max():
        candidates.append(VarianceTerm((REPEAT,), respondents))
    found: list[VarianceTerm] = []
    residual = []
    for term in candidates:
        same = next((at for at, one in enumerate(found) if _alike(one.labels, term.labels)), None)
        if term.labels.max() + 1 == len(rows):
            residual.append(term.name)
        elif same is not None:
            first = found[same]
            found[same] = VarianceTerm(first.facets, first.labels, (*first.confounded, term.name))
        elif term.labels.max():
            found.append(term)
    return found, tuple(residual)


def levels_a_persona(facets: dict[str, Ints], names: Sequence[str]) -> float:
    """How many combinations of these facets a persona has, as the harmonic mean."""
    persona = facets.get(PERSONA)
    codes = [facets[name] for name in names if name in facets and name != PERSONA]
    if not codes:
        return 1.0
    if persona is None:
        return float(combined(*codes).max() + 1)
    first = np.unique(combined(persona, *codes), return_index=True)[1]
    return harmonic_count(persona[first])


def harmonic_count(labels: Ints) -> float:
    counts = np.bincount(labels)
    return float(1 / np.mean(1 / counts[counts > 0]))


def _alike(first: Ints, second: Ints) -> bool:
    return bool(first.max() == second.max() == combined(first, second).max())
