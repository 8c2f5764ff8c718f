"""Names in messages."""

from collections.abc import Iterable


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names joined by commas, with a count for those past the first `most`.

    A long one, such as a whole question in a header, keeps its two ends.
    """
    every = [name if len(name) <= 60 else f"{name[:20]}…{name[-39:]}" for name in map(str, names)]
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more
