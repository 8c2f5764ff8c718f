"""A study, and the ways to make and change one."""

from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, Self, Unpack

import orjson
import polars as pl
from pydantic import BaseModel

from panelist.design.assignment.assign import ASSIGNED
from panelist.design.resolve import ResolvedStudy, resolve
from panelist.design.study_file import StudyKeys
from panelist.errors import InputError
from panelist.files.atomic import replacing
from panelist.files.bundled import Library
from panelist.files.tables.read import as_table
from panelist.files.yaml_file import Document, as_written, dump_yaml, is_frame, read_yaml
from panelist.questionnaire.instrument import Instrument

STUDY_FILE = "study.yaml"


class Study(ResolvedStudy):
    """The description of who is asked what, under which conditions, and by which models.

    Make one from the same keys as a study's file has, and it sends the same calls as that file
    would. `personas` may also be a polars or pandas frame, and `instruments` may hold `Instrument`
    objects. A mistake raises `InputError`. Give the study to `plan` to check and price it, and to
    `run` to collect its answers.
    """

    def __init__(self, /, **keys: Unpack[StudyKeys]) -> None:
        vars(self).update(vars(self.from_dict(keys)))

    @classmethod
    def _of(cls, document: Document, folder: Path, library: Library) -> Self:
        study = cls.__new__(cls)
        vars(study).update(vars(resolve(document, folder, library)))
        return study

    def __repr__(self) -> str:
        return f"Study({self.spec.name!r})"

    @property
    def folder(self) -> Path:
        return self.templates.folder

    @classmethod
    def load(cls, source: "str | Path | Study") -> "Study":
        """Read a study, and return it as a `Study`.

        `source` is a study's file, a folder that holds study.yaml, or the name of a bundled study,
        such as "demo".
        """
        if isinstance(source, Study):
            return source
        library = Library()
        path = study_file(source, library)
        # The user named this file, wherever it leads.
        library.own.clear()
        return cls._of(read_yaml(path), path.parent.absolute(), library)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], folder: str | Path = ".") -> "Study":
        """Return the study that the dict `data` describes, with the same keys as a study's file.

        Any relative path in it starts from `folder`.
        """
        return cls._of(Document("the study", as_written(data)), Path(folder).absolute(), Library())

    def replace(self, **changes: Unpack[StudyKeys]) -> "Study":
        """Return a copy of the study with some `changes`, as in `study.replace(repeats=20)`.

        Each key that you give is replaced as a whole, and the original study stays as it is.
        """
        kept = {
            key: value for key, value in self.document.data.items() if key.lower() not in changes
        }
        lines = {at: line for at, line in self.document.lines.items() if at[:1] and at[0] in kept}
        document = Document(self.document.name, kept | as_written(changes), lines)
        # What the old study read may be in the changes, as an `Instrument`.
        library = self.templates.library
        return self._of(document, self.folder, Library(library.pins, library.own))

    def save(self, path: str | Path) -> Path:
        """Write the study as a YAML file, and return that file's path.

        `path` is a .yaml file, or a folder in which to write study.yaml. Personas that came from a
        data frame are saved in a file beside it. If the files that the study reads cannot be found
        from the new place, their content is written out too, so that the saved study sends the same
        calls.
        """
        path = Path(path).expanduser()
        path = path if path.suffix.lower() in (".yaml", ".yml") else path / STUDY_FILE
        beside: dict[str, bytes] = {}

        def plain(value: Any) -> Any:
            if is_frame(value):
                name = f"{path.stem}-personas{len(beside) + 1 if beside else ''}.jsonl"
                beside[name] = as_table(value).frame.write_ndjson().encode()
                return name
            if isinstance(value, BaseModel):
                value = value.model_dump(mode="json", exclude_defaults=True)
            if isinstance(value, dict):
                return {key: plain(inner) for key, inner in value.items()}
            return list(map(plain, value)) if isinstance(value, list) else value

        def write(keys: dict[str, Any]) -> None:
            for name, content in (beside | {path.name: dump_yaml(keys).encode()}).items():
                with replacing(path.with_name(name)) as file:
                    file.write(content)

        write(plain(self.document.data))
        with suppress(InputError):
            if self.load(path)._content() == self._content():
                return path
        for name in beside:
            path.with_name(name).unlink()
        beside = {f"{path.stem}-personas.jsonl": file} if (file := self.personas_file()) else {}
        write(self.resolved() | ({"personas": next(iter(beside))} if beside else {}))
        return path

    def _content(self) -> tuple[dict[str, Any], bytes]:
        return self.resolved(), self.personas_file()

    def pinned(self, pins: Path) -> "Study":
        """This study as it reads with a dataset's copies of the bundled files."""
        used = self.templates.library.used
        copies = {pins / name: path for name, path in used.items() if (pins / name).is_file()}
        if all(copy.read_bytes() == path.read_bytes() for copy, path in copies.items()):
            return self
        own = next((copy for copy in copies if copy.parent.name == "studies"), None)
        library = Library(pins, self.templates.library.own)
        return self._of(read_yaml(own) if own else self.document, self.folder, library)

    def resolved(self) -> dict[str, Any]:
        """The study's keys with its instruments and templates in place, and without personas."""
        data = self.spec.model_dump(mode="json", exclude={"personas", "ask"}, exclude_defaults=True)
        data["instruments"] = [_written(instrument) for instrument in self.instruments]
        for wave in self.waves:
            data["waves"][wave.name]["instruments"] = list(wave.instruments)
        data["variants"] = {
            name: ask.model_dump(mode="json")
            | {"wording": {i: _written(w) for (v, i), w in self.wordings.items() if v == name}}
            for name, ask in self.variants.items()
        }
        if self.tasks:
            data["tasks"] = {
                name: task.model_dump(mode="json", exclude_defaults=True)
                for name, task in self.tasks.items()
            }
        for name, context_template in self.context_templates.items():
            kind = data["contexts"][name] if name else data
            kind.pop("personas", None)
            kind |= {"history": context_template.history} if context_template.history else {}
        fixed = {"repeats": self.spec.repeats, "seed": self.spec.seed, "reasks": self.spec.reasks}
        return data | fixed | {"files": dict(self.templates.files)}

    def personas_file(self) -> bytes:
        """The personas with their ids and levels, as JSONL that a study reads back unchanged."""
        personas = self.personas
        if self.spec.personas is None and not self.spec.contexts:
            return b""
        file = BytesIO()
        ids = pl.DataFrame({"id": personas.ids})
        frame = ids.hstack(personas.frame) if personas.frame.width else ids
        records = self.assignment.records(self.factors)
        for row in frame.iter_rows(named=True):
            lists = {name: orjson.Fragment(row[name]) for name in personas.nested if row[name]}
            row |= {ASSIGNED: next(records)} if self.assignment.levels else {}
            file.write(orjson.dumps(row | lists) + b"\n")
        return file.getvalue()


def study_file(source: str | Path, library: Library) -> Path:
    """The file that a path, a study's folder or a bundled name stands for."""
    inside = Path(source) / STUDY_FILE
    return inside if inside.is_file() else library.locate("studies", source)


def _written(instrument: Instrument) -> dict[str, Any]:
    return instrument.model_dump(mode="json", exclude_defaults=True)
