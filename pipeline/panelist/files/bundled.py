"""The instruments, personas, prompts and studies that ship with Panelist."""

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


class Library:
    """Finds files by name, and remembers which bundled ones it gave out.

    `pins` is a dataset's copy of the bundled files that it began with, which then take precedence.
    """

    def __init__(self, pins: Path | None = None) -> None:
        self.pins = pins
        self.used: dict[str, Path] = {}

    def locate(self, kind: Kind, name: str | Path, folder: Path = Path()) -> Path:
        """The user's file of that name, relative to `folder`, or else the bundled one."""
        path = folder / Path(name).expanduser()
        if path.is_file():
            return path
        known = bundled(kind) | (bundled(kind, self.pins) if self.pins else {})
        if found := known.get(str(name).casefold()):
            self.used[f"{kind}/{found.name}"] = found
            return found
        raise InputError(
            f"'{name}' is neither a file (looked for {path}) nor one of the bundled {kind}.",
            did_you_mean(str(name), known),
        )


def locate(kind: Kind, name: str | Path, folder: Path = Path()) -> Path:
    return Library().locate(kind, name, folder)
