"""The copy of a study's personas that a dataset keeps."""

import re

from panelist.dataset.dataset import Dataset
from panelist.dataset.integrity.study_files import is_altered
from panelist.dataset.manifest import Manifest
from panelist.errors import InputError


def stored_personas(dataset: Dataset, origin: Manifest) -> tuple[str, bytes] | None:
    """The file's name and content. A manifest from a stranger could name any file here."""
    name = (origin.study or {}).get("personas")
    if name is None:
        return None
    if isinstance(name, str) and re.fullmatch(r"study/[\w-]+\.jsonl", name):
        path = dataset.layout.file(name)
        if is_altered(dataset.inventory, name):
            raise InputError(
                f"{name} in {dataset.location.name} is damaged.",
                "Restore it from a copy, or run the study again.",
            )
        if path.is_file():
            return name, path.read_bytes()
    raise InputError(
        f"The manifest of {dataset.location.name} names personas that are not in its study folder.",
        "Restore the dataset from a copy.",
    )
