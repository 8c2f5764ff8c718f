"""A study folder to edit."""

import re
from pathlib import Path

from panelist.design.bundled import Library
from panelist.design.study import STUDY_FILE, study_file
from panelist.design.yaml_file import read_text, read_yaml
from panelist.errors import InputError


def init(folder: str | Path, source: str | Path = "starter") -> Path:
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
    for name in _strings(data):
        path = origin.parent / name
        if "\0" not in name and path.is_file():
            if Path(name).is_absolute():
                continue
            if ".." in Path(name).parts:
                raise InputError(
                    f"{origin} names {name}, outside its folder. Copy that folder by hand."
                )
            copies[Path(name)] = path
    if source == "starter" and (
        name := re.sub(r"[^\w.-]+", "-", folder.absolute().name).strip("-.")
    ):
        text = text.replace("name: my-study", f'name: "{name}"', 1)
    contents = {Path(STUDY_FILE): text.encode()} | {
        to: at.read_bytes() for to, at in copies.items()
    }
    if taken := [name for name in contents if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists, and is left as it is. Name a new folder.")
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder / STUDY_FILE


def _strings(value: object) -> list[str]:
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [text for part in inner for text in _strings(part)]
    return [value] if isinstance(value, str) and len(value) < 200 else []
