"""Where public data that the user has asked for is kept."""

from pathlib import Path

from platformdirs import user_cache_path

GLASGOW_FILE = "glasgow_norms.csv"


def public_data(name: str) -> Path:
    """The folder of one download. It exists only once its checksum has been verified."""
    return user_cache_path("panelist") / "public" / name
