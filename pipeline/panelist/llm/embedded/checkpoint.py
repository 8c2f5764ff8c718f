"""Find a model's files, in a folder or on the hub, and convert them once. None of them is run."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path

from panelist.errors import InputError
from panelist.files.hashing import digest
from panelist.llm.embedded.architecture import Architecture
from panelist.llm.embedded.files import download, hub_file

# Raise this whenever graph.py writes something else.
_FORMAT = 1
_INDEX = "model.safetensors.index.json"
_DESCRIPTIONS = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
)


class Converted(NamedTuple):
    """`folder` holds all that the model needs; `title` is its name and revision."""

    folder: Path
    title: str


def prepare(name: str, revision: str | None, precision: str) -> Converted:
    source = Path(name).expanduser()
    if is_local := source.is_dir():
        if revision:
            raise InputError("a folder has no revisions.", "Remove `revision`.")
        stats = [(path.name, path.stat()) for path in (*_descriptions(source), *_shards(source))]
        name = source.resolve().name
        version = "local-" + digest([(file, s.st_size, s.st_mtime_ns) for file, s in stats])[:12]
    else:
        source = hub_file(name, "config.json", revision).parent
        version = source.name
    # Before the weights are downloaded, so that another family is refused at once.
    shape = Architecture.read(read_json(source / "config.json", needed=True))
    title = f"{name}@{version}"
    home = user_cache_path("panelist") / "models"
    folder = home / f"{Path(name).name}-{precision}-{digest(title, _FORMAT)[:12]}"
    if not folder.is_dir():
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                if not is_local:
                    _say(f"Downloading {name} from Hugging Face, unless it is already here.")
                    download(name, version, [*_DESCRIPTIONS, _INDEX, "model*.safetensors"])
                _say(f"Converting {name} to {precision}, once, into {folder}.")
                _convert(source, shape, precision, folder)
    return Converted(folder, title)


def read_json(path: Path, *, needed: bool = False) -> dict[str, Any]:
    if not path.is_file():
        if needed:
            raise InputError(f"it has no {path.name}.")
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"its {path.name} is not a JSON object: {error}.") from None


def _convert(source: Path, shape: Architecture, precision: str, folder: Path) -> None:
    # onnx is slow to import, and needed only here.
    from panelist.llm.embedded.graph import convert

    partial = Path(f"{folder}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        if not (source / "tokenizer.json").is_file():
            raise InputError("it has no tokenizer.json.")
        for path in _descriptions(source):
            shutil.copyfile(path, partial / path.name)
        convert(_shards(source), shape, precision, partial)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _descriptions(source: Path) -> list[Path]:
    return [source / name for name in _DESCRIPTIONS if (source / name).is_file()]


def _shards(source: Path) -> list[Path]:
    names = set(read_json(source / _INDEX).get("weight_map", {}).values())
    shards = [source / Path(name).name for name in sorted(names or ["model.safetensors"])]
    if missing := [path.name for path in shards if not path.is_file()]:
        raise InputError(f"it has no {missing[0]}. Only weights in safetensors form are read.")
    return shards


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
