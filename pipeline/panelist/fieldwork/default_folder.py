"""Where a study's dataset is when no `out` is given, from whichever working folder it is run."""

import os
from contextlib import suppress
from pathlib import Path

from panelist.dataset.layout import MANIFEST, Layout
from panelist.design.study import Study
from panelist.errors import InputError
from panelist.files.atomic import replacing
from panelist.files.bundled import ROOT
from panelist.files.hashing import digest
from panelist.llm.hosts import hosts_file

_DESIGN = ("prompt", "prompt_file", "template", "factors", "models")


def default_folder(study: Study) -> Path:
    """data/NAME here, unless that is no dataset and the study has one elsewhere."""
    here = _usual(study)
    if (here / MANIFEST).exists() or _is_bundled(study):
        return here
    known = [study.folder / here]
    with suppress(OSError):
        known.insert(0, Path(os.fsdecode(_note(study).read_bytes())))
    for folder in known:
        if (folder / MANIFEST).exists():
            return folder
    # A project that was moved, or last run by the first release, has no note.
    above = (parent / here for parent in study.folder.resolve().parents)
    return next((folder for folder in above if _holds(folder, study)), here)


def remember_folder(study: Study, folder: Path) -> None:
    """Note a run into data/NAME with the user's settings, which no stranger's study can write."""
    if folder == _usual(study) and not _is_bundled(study):
        with suppress(OSError), replacing(_note(study)) as file:
            file.write(os.fsencode(folder.absolute()))


def _usual(study: Study) -> Path:
    return Path("data", study.spec.name)


def _is_bundled(study: Study) -> bool:
    """Such a study belongs to no project, so each working folder has a dataset of its own."""
    return study.folder == ROOT / "studies"


def _note(study: Study) -> Path:
    settings = hosts_file().parent
    return (
        settings / "datasets" / digest(os.fsencode(study.folder.resolve()).hex(), study.spec.name)
    )


def _holds(folder: Path, study: Study) -> bool:
    """Whether a dataset is this study's, and not that of a neighbour with the same name."""
    try:
        stored, own = Layout(folder).manifest(), study.resolved()
    except (InputError, OSError):
        return False
    keys = stored.get("study")
    names = [one.get("name") for one in stored.get("instruments", [])]
    return (
        stored.get("kind") == "run"
        and names == [instrument.name for instrument in study.instruments]
        and isinstance(keys, dict)
        and all(keys.get(key) == own.get(key) for key in _DESIGN)
    )
