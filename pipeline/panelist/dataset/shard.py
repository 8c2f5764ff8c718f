"""The part of a dataset's respondents that one run asks."""

from hashlib import blake2b
from typing import NamedTuple


class Shard(NamedTuple):
    """Part `number` of `of`, counted from 1."""

    number: int = 1
    of: int = 1

    def number_of(self, respondent_id: str) -> int:
        """The number of the part that asks this respondent."""
        if self.of == 1:
            return 1
        hashed = blake2b(respondent_id.encode(), digest_size=8).digest()
        return int.from_bytes(hashed) % self.of + 1

    def holds(self, respondent_id: str) -> bool:
        return self.number_of(respondent_id) == self.number
