"""A flow's random draws. Each depends on the respondent and its own name, and on nothing else."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from panelist.files.hashing import seed_of, shuffled

T = TypeVar("T")


class Chance(NamedTuple):
    """One respondent's luck. `seed` is its own, and `group` that of those it is balanced among.

    `rank` is the persona's place in that group and `repeat` the repeat's, both from 0.
    """

    seed: str
    group: str = ""
    rank: int = 0
    repeat: int = 0

    def one_of(self, values: Sequence[T], name: str) -> T:
        return values[seed_of(self.seed, name) % len(values)]

    def order(self, values: Sequence[T], name: str, fixed: Collection[T] = ()) -> list[T]:
        free = iter(shuffled([v for v in values if v not in fixed], self.seed, name, "order"))
        return [value if value in fixed else next(free) for value in values]

    def pick(self, values: Sequence[T], size: int, name: str) -> dict[T, "Chance"]:
        return dict.fromkeys(shuffled(values, self.seed, name, "pick")[:size], self)

    def pick_evenly(self, values: Sequence[T], size: int, name: str) -> dict[T, "Chance"]:
        """Permuted blocks, as Latin squares of personas by repeats.

        Each value comes with the respondent's place among those who got it, so that a draw within
        it is balanced too.
        """
        count = len(values)
        (across, row), (down, column) = divmod(self.rank, count), divmod(self.repeat, count)
        rows, columns, symbols = _square(self.group, name, across, down, count)
        start = rows[row] + columns[column]
        return {
            values[symbols[(start + n) % count]]: self._replace(rank=across * size + n, repeat=down)
            for n in range(size)
        }


@lru_cache(4096)
def _square(group: str, name: str, across: int, down: int, size: int) -> list[tuple[int, ...]]:
    return [shuffled(range(size), group, name, across, down, side) for side in range(3)]
