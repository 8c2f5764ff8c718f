"""Open-ended tasks: what the respondents are asked to write, and the word lists that score it."""

import re
from itertools import product
from math import prod
from typing import Any

from pydantic import Field

from panelist.errors import InputError, did_you_mean
from panelist.files.spec import Spec, Text
from panelist.files.tables.columns import find_column
from panelist.files.tables.read import as_table
from panelist.files.templates import Templates
from panelist.files.text import MAX_BYTES
from panelist.files.yaml_file import Document
from panelist.questionnaire.instrument import Instrument, Item
from panelist.questionnaire.question import MAX_ITEMS


class OpenTask(Spec):
    """As a study writes it. Once read, `cases` and `words` are in place, and `prompt` is gone."""

    prompt: Text | None = None
    """A Jinja template of what to write, which sees a case's columns by name."""
    cases: Text | list[dict[str, Any]] | dict[str, list[Any]] = Field(default_factory=list)
    """A table, a list, or values to cross: one text each. A `prompt` column is used as it is."""
    words: Text | dict[str, list[Text]] = Field(default_factory=dict)
    """Word stems by category, or a table with `category`, `stem` and perhaps `stereotype`."""
    contrast: Text | None = None
    """The cases' column with two levels, such as gender, whose texts are compared."""
    stereotypes: dict[str, Text] = Field(default_factory=dict)
    """For each category, the level of `contrast` that it is stereotypical of."""
    max_tokens: int = Field(default=1000, gt=0)
    """The room that a text needs."""

    @property
    def rows(self) -> dict[str, dict[str, Any]]:
        """The cases, by their id in the data's `item` column."""
        cases = self.cases if isinstance(self.cases, list) else []
        return {f"T{number}": case for number, case in enumerate(cases, 1)}

    @property
    def stems(self) -> dict[str, list[str]]:
        return self.words if isinstance(self.words, dict) else {}

    def as_instrument(self, name: str) -> Instrument:
        """The prompts as items, so that they are asked as items are. No option is ever shown."""
        items = tuple(Item(id=key, text=case["prompt"]) for key, case in self.rows.items())
        return Instrument(name=name, options={0: "", 1: ""}, items=items)


def read_task(document: Document, name: str, task: OpenTask, templates: Templates) -> OpenTask:
    """The task with its files read and its prompts rendered."""
    cases = _cases(task, templates)
    if task.prompt:
        line = document.text_line(("tasks", name, "prompt"))
        template = templates.inline(task.prompt, document.name, line)
        size = 0
        for index, case in enumerate(cases := list(cases)):
            cases[index] = case | {"prompt": (prompt := template.render(case))}
            if (size := size + len(prompt)) > MAX_BYTES:
                raise InputError(
                    f"the task's prompts are over the limit of {MAX_BYTES:,} characters."
                )
    if not all(isinstance(case.get("prompt"), str) and case["prompt"].strip() for case in cases):
        raise InputError("give the task a `prompt`, or each of its `cases` one.")
    words, stereotypes = task.stems, task.stereotypes
    if isinstance(task.words, str):
        words, listed = _word_table(task.words, templates)
        stereotypes = listed | stereotypes
    for category, stems in words.items():
        if not stems or any(not re.fullmatch(r"\w\S*", stem) for stem in stems):
            raise InputError(f"list the stems of '{category}', each the start of a single word.")
    contrast = _contrast(task.contrast, cases, words, stereotypes)
    read = {"cases": cases, "words": words, "contrast": contrast, "stereotypes": stereotypes}
    return task.model_copy(update=read | {"prompt": None})


def _cases(task: OpenTask, templates: Templates) -> list[dict[str, Any]]:
    cases = task.cases
    if isinstance(cases, str):
        cases = _table(cases, templates)
    size = prod(map(len, cases.values())) if isinstance(cases, dict) else len(cases) or 1
    if not 0 < size <= MAX_ITEMS:
        raise InputError(f"the task has {size:,} cases, and takes 1 to {MAX_ITEMS:,}.")
    if isinstance(cases, dict):
        return [dict(zip(cases, values, strict=True)) for values in product(*cases.values())]
    return cases or [{}]


def _table(name: str, templates: Templates) -> list[dict[str, Any]]:
    path = templates.folder / name
    if not path.is_file():
        raise InputError(f"there is no file {path}.")
    rows = as_table(templates.library.file(path)).frame.iter_rows(named=True)
    return [{column.casefold(): value for column, value in row.items()} for row in rows]


def _word_table(name: str, templates: Templates) -> tuple[dict[str, list[str]], dict[str, str]]:
    words: dict[str, list[str]] = {}
    stereotypes: dict[str, str] = {}
    for row in _table(name, templates):
        if row.get("category") is None or row.get("stem") is None:
            raise InputError(f"every row of {name} needs a `category` and a `stem`.")
        category, level = str(row["category"]).strip(), str(row.get("stereotype") or "").strip()
        words.setdefault(category, []).append(str(row["stem"]).strip())
        if level and stereotypes.setdefault(category, level) != level:
            raise InputError(f"{name} gives '{category}' two stereotypes.", "Keep one.")
    return words, stereotypes


def _contrast(
    column: str | None,
    cases: list[dict[str, Any]],
    words: dict[str, list[str]],
    stereotypes: dict[str, str],
) -> str | None:
    if column is None:
        if stereotypes:
            raise InputError("the words have stereotypes: name the cases' column as `contrast`.")
        return None
    found = find_column(cases[0], column)
    if found is None:
        raise InputError(f"the cases have no '{column}'.", did_you_mean(column, cases[0]))
    levels = sorted({str(case.get(found)).casefold() for case in cases})
    if len(levels) != 2:
        raise InputError(f"`contrast` needs two levels, and '{found}' has {len(levels)}.")
    for category in words:
        if stereotypes.get(category, "").casefold() not in levels:
            raise InputError(
                f"say under `stereotypes` whether '{category}' goes with {' or '.join(levels)}."
            )
    return found
