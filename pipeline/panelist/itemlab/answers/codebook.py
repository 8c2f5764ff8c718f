"""A codebook for open answers, from YAML, a table or Python."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from panelist.errors import InputError, listed
from panelist.files.hashing import digest
from panelist.files.spec import Spec, Text
from panelist.files.tables.columns import find_columns
from panelist.files.tables.read import TableSource, as_table
from panelist.files.text import cell_text, normalise, plain_word
from panelist.files.yaml_file import Document, read_yaml

# What a coder says where no code fits.
NONE = "none"
MAX_CODES = 200

CodebookLike: TypeAlias = TableSource | Mapping[str, Any]


def spelling(text: str) -> str:
    """What two ways of writing one code share. A sheet puts an apostrophe before "-" or "+"."""
    return normalise(text.replace("_", " ")).removeprefix("'")


class AnswerCode(Spec):
    code: Text = Field(min_length=1, max_length=200)
    label: Text = Field("", max_length=200)
    definition: Text = Field("", max_length=5_000)
    examples: tuple[Text, ...] = Field((), max_length=50)

    @field_validator("label", "definition", mode="before")
    @classmethod
    def _may_be_empty(cls, value: Any) -> Any:
        return "" if value is None else value

    @field_validator("examples", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else () if value is None else [value]


class AnswerCodebook(Spec):
    """With `multiple`, an answer gets every code that fits, and otherwise the best one."""

    name: Text = Field(min_length=1, max_length=200)
    instructions: Text = Field("", max_length=20_000)
    multiple: bool = False
    codes: tuple[AnswerCode, ...] = Field(min_length=1, max_length=MAX_CODES)

    @field_validator("codes", mode="before")
    @classmethod
    def _as_entries(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return [
                {**(about if isinstance(about, dict) else {"definition": about}), "code": code}
                for code, about in value.items()
            ]
        if isinstance(value, list | tuple):
            return [entry if isinstance(entry, dict) else {"code": entry} for entry in value]
        return value

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        owners: dict[str, AnswerCode] = {}
        for entry in self.codes:
            for word in filter(None, (entry.code, entry.label)):
                if owners.setdefault(spelling(word), entry) is not entry:
                    raise ValueError(f"two codes are called '{word}'.", "Give each its own name.")
        return self

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Each code by the `spelling` of its name and of its label."""
        return {NONE: NONE} | {
            spelling(word): entry.code
            for entry in self.codes
            for word in filter(None, (entry.code, entry.label))
        }

    @cached_property
    def names(self) -> list[str]:
        """The codes. Where an answer gets one, `none` is among them."""
        own = [entry.code for entry in self.codes]
        return own if self.multiple else list(dict.fromkeys([*own, self.spellings[NONE]]))

    @cached_property
    def title(self) -> str:
        """Its name and a digest of its content, by which codes say where they came from."""
        return f"{self.name}@{digest(self.model_dump(exclude={'name'}))[:8]}"


def read_codebook(source: CodebookLike, multiple: bool | None = None) -> AnswerCodebook:
    """`multiple`, where given, overrides the codebook's own."""
    path = Path(source).expanduser() if isinstance(source, str | Path) else None
    if isinstance(source, Mapping):
        document = Document("The codebook", dict(source))
    elif path and path.suffix.lower() in (".yaml", ".yml", ".json"):
        document = read_yaml(path)
    else:
        document = Document(str(path or "The codebook"), {"codes": _entries(source)})
    data = {"name": path.stem if path else "codebook"}
    data |= {str(key).lower(): value for key, value in document.data.items()}
    if "codes" not in data:
        raise InputError(
            "`codes` is missing.", "List each `name: definition` under it.", place=document.name
        )
    chosen = {} if multiple is None else {"multiple": multiple}
    return document.validate(AnswerCodebook, data | chosen)


def _entries(source: TableSource) -> list[dict[str, Any]]:
    table = as_table(source, "The codebook")
    roles = {
        "code": ("code", "codes", "category", "theme", "name", "label"),
        "label": ("label", "name", "category", "theme"),
        "definition": ("definition", "definitions", "description", "meaning"),
    }
    columns = find_columns(table.frame.columns, table.name, roles)
    if "code" not in columns or len(set(columns.values())) < 2:
        raise InputError(
            f"{table.name} needs the columns `code` and `definition`, and may have `label` and "
            f"`examples`. It has {listed(table.frame.columns)}.",
            place=table.name,
        )
    if columns.get("label") == columns["code"]:
        del columns["label"]
    examples = [c for c in table.frame.columns if re.fullmatch(r"examples?\d*", plain_word(c))]
    # A column such as "Do not use when" is part of the rule, so it must reach the coder.
    others = [c for c in table.frame.columns if c not in (*columns.values(), *examples)]
    entries = []
    for index, row in enumerate(table.frame.iter_rows(named=True)):
        entry: dict[str, Any] = {role: cell_text(row[name]) for role, name in columns.items()}
        if not entry["code"]:
            raise InputError("the code is empty.", "Give each row one.", place=table.place(index))
        more = [f"{name}: {cell_text(row[name])}" for name in others if cell_text(row[name])]
        entry["definition"] = " ".join([entry.get("definition", ""), *more])
        parts = (part for name in examples for part in re.split(r"[|\n]", cell_text(row[name])))
        entries.append(entry | {"examples": [part.strip() for part in parts if part.strip()]})
    return entries
