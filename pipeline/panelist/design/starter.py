"""A study folder to edit."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from panelist.design.study import STUDY_FILE, study_file
from panelist.errors import InputError
from panelist.files.bundled import Library, is_within
from panelist.files.templates import ENDINGS
from panelist.files.text import read_text
from panelist.files.yaml_file import read_yaml

_INCLUDED = re.compile(r"""\{%[-+]?\s*(?:include|extends|import|from)\s+["']([^"']{1,200})""")


def copy_study(folder: str | Path, source: str | Path) -> Path:
    """Copy a study into `folder`, with the files that it names. Returns its file."""
    folder = Path(folder)
    origin = study_file(source, Library())
    data = read_yaml(origin).data
    text = read_text(origin)
    copies: dict[Path, Path] = {}
    for kind, key in (("personas", "personas"), ("prompts", "template")):
        if isinstance(name := data.get(key), str):
            library = Library()
            path = library.locate(kind, name, origin.parent)  # type: ignore[arg-type]
            if library.used:
                copies[Path(kind, path.name)] = path
                text = re.sub(
                    rf"(?m)^({key}: *){re.escape(name)}", rf"\g<1>{kind}/{path.name}", text
                )
    pending = list(_names(origin, Path()))
    while pending:
        named = Path(os.path.normpath(pending.pop()))
        path = origin.parent / named
        if named not in copies and not named.is_absolute() and path.is_file():
            if ".." in named.parts or not is_within(path, origin.parent):
                raise InputError(
                    f"{origin} needs {named}, which is hidden or outside its folder.",
                    "Copy that folder by hand.",
                    place=origin,
                )
            copies[named] = path
            pending += _names(path, named.parent)
    if source == "starter" and (name := study_name(folder)):
        text = text.replace("name: my-study", f'name: "{name}"', 1)
    contents = {Path(STUDY_FILE): text.encode()} | {
        to: at.read_bytes() for to, at in copies.items()
    }
    write_new(folder, contents)
    return folder / STUDY_FILE


def study_name(folder: Path) -> str:
    return re.sub(r"[^\w.-]+", "-", folder.absolute().name).strip("-.")


def write_new(folder: Path, contents: dict[Path, bytes]) -> None:
    """Write all of the files, or none if any exists."""
    if taken := [name for name in contents if os.path.lexists(folder / name)]:
        raise InputError(f"{folder / taken[0]} exists, and is left as it is.", "Name a new folder.")
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _names(path: Path, within: Path) -> Iterator[Path]:
    """Whatever in a file may name another, as a path from the study's folder."""
    texts = [read_text(path)] if path.suffix.lower() in ENDINGS else []
    if path.suffix.lower() in (".yaml", ".yml"):
        texts = _strings(read_yaml(path).data)
        yield from (within / text for text in texts if len(text.encode()) < 200)
    yield from (Path(name) for text in texts for name in _INCLUDED.findall(text))


def _strings(value: object) -> list[str]:
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [text for part in inner for text in _strings(part)]
    return [value] if isinstance(value, str) else []
