"""The instruments, personas, prompts and studies that ship with Panelist."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from panelist.errors import InputError, did_you_mean

Kind = Literal["instruments", "personas", "prompts", "studies"]

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the folders inside the package; a checkout has them at its top.
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]


def bundled(kind: Kind, root: Path = ROOT) -> dict[str, Path]:
    """The bundled files of one kind, by name."""
    files = sorted((root / kind).glob("*.*"))
    return {path.stem: path for path in files if path.suffix != ".md"}


def is_within(path: Path, folder: Path) -> bool:
    """Whether a file is in `folder` once links are followed. A hidden one, such as .env, is not."""
    real, home = (Path(os.path.realpath(one)) for one in (path, folder))
    return real.is_relative_to(home) and not any(
        part.startswith(".") for part in real.relative_to(home).parts
    )


class Library:
    """Finds every file that a study names, and remembers which it gave out.

    `pins` is a dataset's copy of the bundled files that it began with, which then take precedence.
    `used` are the bundled files, by name, and `own` all others, with their links followed.
    """

    def __init__(self, pins: Path | None = None, own: Iterable[Path] = ()) -> None:
        self.pins = pins
        self.used: dict[str, Path] = {}
        self.own = dict.fromkeys(own)

    def file(self, path: Path) -> Path:
        """`path`, noted as read. What is read in any other way could be sent unasked."""
        self.own[Path(os.path.realpath(path))] = None
        return path

    def outside(self, folder: Path) -> list[Path]:
        """The files given out that a study in `folder` cannot call its own."""
        return [path for path in self.own if not is_within(path, folder)]

    def locate(self, kind: Kind, name: str | Path, folder: Path = Path()) -> Path:
        """The user's file of that name, relative to `folder`, or else the bundled one."""
        path = folder / Path(name).expanduser()
        if path.is_file():
            return self.file(path)
        known = bundled(kind) | (bundled(kind, self.pins) if self.pins else {})
        if found := known.get(str(name).casefold()):
            self.used[f"{kind}/{found.name}"] = found
            # A dataset's copy may be a stranger's too.
            if self.pins and self.pins in found.parents and not is_within(found, self.pins.parent):
                self.file(found)
            return found
        raise InputError(
            f"'{name}' is neither a file (looked for {path}) nor one of the bundled {kind}.",
            did_you_mean(str(name), known),
        )


def locate(kind: Kind, name: str | Path, folder: Path = Path()) -> Path:
    return Library().locate(kind, name, folder)
