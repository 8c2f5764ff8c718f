"""Names in warnings."""

from collections.abc import Iterable


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names joined by commas, with a count for those past the first `most`."""
    every = [str(name) for name in names]
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more
