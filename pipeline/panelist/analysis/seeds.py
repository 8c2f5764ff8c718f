"""The check that every seeded analysis makes before it starts."""

from numbers import Integral

from panelist.errors import InputError


def check_seed(seed: object) -> None:
    """numpy would take None for a new seed each time, and refuse the rest only once it draws."""
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed is {seed!r}.", "Give a whole number, 0 or more.")
