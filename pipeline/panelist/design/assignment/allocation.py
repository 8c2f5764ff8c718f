"""Seeded, balanced draws of levels. More personas never change those of the earlier ones."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from math import prod
from random import Random

from panelist.errors import InputError

Levels = tuple[int, ...]

# Exclusions that leave under one combination in this many are taken for a mistake.
_MOST_TRIES = 100_000


def permuted_blocks(
    sizes: Sequence[int], strata: Sequence[Hashable], fixed: Sequence[Levels | None], seed: int
) -> list[Levels]:
    """A level of each factor for each persona, in turn. Those who are `fixed` keep theirs.

    A persona gets the level that is rarest in its stratum, among those who share its levels of the
    earlier factors, so that a stratum's arms never differ by more than one. Ties go to the level
    that is rarest in the stratum, then in the whole sample, and then to chance. Nothing favours a
    level, so every persona has the same chance of each.
    """
    draw = Random(seed).random
    tallies: list[dict[Hashable, list[int]]] = [
        defaultdict(lambda size=size: [0] * size)  # type: ignore[misc]
        for size in sizes
    ]

    def counts(stratum: Hashable, earlier: Levels) -> list[list[int]]:
        keys = (stratum, earlier), (stratum, None), (None, earlier), None
        return [tallies[len(earlier)][key] for key in keys]

    for stratum, levels in zip(strata, fixed, strict=True):
        for factor, level in enumerate(levels or ()):
            for tally in counts((stratum,), (levels or ())[:factor]):
                tally[level] += 1
    found = []
    for stratum, levels in zip(strata, fixed, strict=True):
        chances, own = [draw() for _ in sizes], levels or ()
        for chance in chances[len(own) :]:
            tallied = counts((stratum,), own)
            ranks = list(zip(*tallied, strict=True))
            least = min(ranks)
            rarest = [level for level, rank in enumerate(ranks) if rank == least]
            own += (rarest[int(chance * len(rarest))],)
            for tally in tallied:
                tally[own[-1]] += 1
        found.append(own)
    return found


def vignette_sets(
    sizes: Sequence[int], allowed: Callable[[Levels], bool], each: int, personas: int, seed: int
) -> list[list[Levels]]:
    """`each` different combinations for each persona.

    All personas' first vignettes are drawn without replacement until every allowed combination is
    used, and so on for their second ones (Auspurg & Hinz, 2015).
    """
    sets: list[dict[Levels, None]] = [{} for _ in range(personas)]
    for turn in range(each):
        drawn, passed = _without_replacement(sizes, Random(seed + turn).random), dict[Levels, int]()
        for own in sets:
            # What a persona already had waits for the next one.
            levels, tries = next((one for one in passed if one not in own), None), 0
            if levels and (waiting := passed.pop(levels) - 1):
                passed[levels] = waiting
            while levels is None:
                if (tries := tries + 1) > min(_MOST_TRIES, 2 * prod(sizes)):
                    raise InputError(
                        f"`exclude` leaves too few combinations for {each:,} a persona.",
                        "Lower `sample`, or exclude less.",
                    )
                if (one := next(drawn)) in own:
                    passed[one] = passed.get(one, 0) + 1
                elif allowed(one):
                    levels = one
            own[levels] = None
    return [list(own) for own in sets]


def _without_replacement(sizes: Sequence[int], draw: Callable[[], float]) -> Iterator[Levels]:
    """Every combination in random order, again and again: Fisher-Yates on those drawn alone."""
    total = prod(sizes)
    while True:
        moved: dict[int, int] = {}
        for first in range(total):
            place = first + int(draw() * (total - first))
            number, moved[place] = moved.get(place, place), moved.get(first, first)
            levels = []
            for size in sizes:
                number, level = divmod(number, size)
                levels.append(level)
            yield tuple(levels)
