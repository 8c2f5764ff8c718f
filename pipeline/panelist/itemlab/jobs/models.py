"""The models that write or code items, however they are given, and what may be said of them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from panelist.design.model import Model
from panelist.design.study import STUDY_FILE, Study
from panelist.errors import InputError
from panelist.files.bundled import locate
from panelist.files.yaml_file import Document, read_yaml

OneModel = str | Path | Mapping[str, Any] | Model | Study
Models = OneModel | Sequence[OneModel]

# A hub's name is `owner/model`; anything else with a separator may be a place on a disk.
_PATH = re.compile(r"^[/~.]|\\|^[A-Za-z]:/|/.*/|/.*\.gguf$")
_PLAIN_SETTINGS = ("reasoning_effort", "verbosity", "precision", "revision")


def read_models(given: Models) -> list[Model]:
    """Models from names, a study's `models` entries, studies, or YAML files with `models`."""
    several = isinstance(given, Sequence) and not isinstance(given, str)
    found = [model for each in (given if several else [given]) for model in _read(each)]  # type: ignore[union-attr]
    models = [m.model_copy(update={"label": m.label or public_name(m.name)}) for m in found]
    if not models:
        raise InputError("Name a model, and its address where it has one.")
    if twice := [title for title, n in Counter(m.title for m in models).items() if n > 1]:
        raise InputError(f"Two models are called '{twice[0]}'.", "Give each its own `label`.")
    return models


def read_model(given: Models) -> Model:
    first, *others = read_models(given)
    if others:
        titles = ", ".join(model.title for model in (first, *others))
        raise InputError(f"This takes one model, and there are several: {titles}.", "Name one.")
    return first


def _read(given: Any) -> list[Model]:
    if isinstance(given, Model):
        return [given]
    if isinstance(given, Study):
        return [model.rooted(given.folder) for model in given.spec.models]
    if isinstance(given, Path) or str(given).lower().endswith((".yaml", ".yml", ".json")):
        inside = Path(given) / STUDY_FILE
        return _from_file(inside if inside.is_file() else locate("studies", given))
    entry = dict(given) if isinstance(given, Mapping) else {"name": given}
    return [Document("The model", entry).validate(Model)]


def _from_file(path: Path) -> list[Model]:
    document = read_yaml(path)
    key = next((key for key in document.data if key.lower() == "models"), None)
    if key is None:
        return [document.validate(Model).rooted(path.parent)]
    listed = document.data[key]
    entries = listed if isinstance(listed, list) else [listed]
    models = [
        document.validate(Model, entry if isinstance(entry, dict) else {"name": entry}, (key, at))
        for at, entry in enumerate(entries)
    ]
    return [model.rooted(path.parent) for model in models]


def public_name(name: str) -> str:
    """A model's name without the folders by which local servers know it."""
    if _PATH.search(name) or Path(name[:255]).is_dir():
        return re.split(r"[/\\]", name.rstrip("/\\"))[-1]
    return name


def public(model: Model) -> dict[str, Any]:
    """What a file that travels may say of a model: no address, key, path or free-text setting."""
    params = {
        key: value if isinstance(value, int | float) or key in _PLAIN_SETTINGS else "(set)"
        for key, value in model.sampling.items()
    }
    names = {"label": model.title, "name": public_name(model.name)}
    return names | {"backend": model.backend, "params": params}
