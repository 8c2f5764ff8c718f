"""Write the two reference pages and the JSON Schemas: `python docs/make_reference.py`."""

import ast
import dataclasses
import inspect
import json
import re
import sys
import textwrap
import typing
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

import panelist
from panelist.analysis.result import Result
from panelist.design.ask import Ask
from panelist.design.personas.sources import PersonaSource
from panelist.design.study_file import StudyFile
from panelist.engine.options import Options
from panelist.questionnaire.instrument import Instrument

INTRODUCTION = """# Study file reference

Every key of a study and of an instrument. `docs/make_reference.py` writes this page from the code.
For completion and checks in an editor with YAML support, start a file with one of these lines:

```yaml
# yaml-language-server: $schema=PATH/TO/docs/study.schema.json
# yaml-language-server: $schema=PATH/TO/docs/instrument.schema.json
```
"""
HEADINGS = {
    "StudyFile": "The study",
    "PersonaSource": "`personas`, as a mapping",
    "Weighting": "`weights`, as a mapping",
    "Ask": "`ask`, and each of `variants`",
    "Model": "Each of `models`",
    "Price": "A model's `price`",
    "Profile": "A model's `profile`",
    "WaveSettings": "Each of `waves`",
    "ContextKind": "Each of `contexts`",
    "OpenTask": "Each of `tasks`",
    "AuditSettings": "`audit`",
    "Convergent": "`audit.convergent`, as a mapping",
    "Concurrent": "`audit.concurrent`, as a mapping",
    "Instrument": "An instrument",
    "Item": "Each of an instrument's `items`",
    "Block": "A block in `flow`",
    "SetFields": "A `set` in `flow`",
    "RandomValue": "A field's value, drawn at random",
    "End": "An `end` in `flow`",
}
TEXT = {"type": "string"}
LABEL = {"type": ["string", "number", "boolean", "null"]}

PYTHON_INTRODUCTION = """# Python reference

What does a function take, and what does it give back? This page lists every name that
`import panelist` provides. `docs/make_reference.py` writes it from the code, and the
[glossary](../start/glossary.md) explains its terms.

In a signature, whatever follows `*` must be given by name, and a value after `=` is the default.
These kinds of argument recur:

| Kind | What you may give |
| --- | --- |
| `Source` | A dataset, the path of a dataset or a table, a polars or pandas frame, a numpy array, \
a [`Survey`](#survey) or a [`Pooled`](#pooled). |
| `InstrumentLike` | A bundled instrument's name, a file, or an [`Instrument`](#instrument). |
| `Columns` | A list of column names, or one text with commas between them. |
| `where` | A condition in SQL that chooses rows, such as `"valence = 'neutral'"`. |

An analysis returns `Results`, a sequence with one result for each group, or for each group and
subscale. Print it for a summary. Its `tables()` gives polars frames by title, and its `to_dicts()`
gives what `--json` prints. Each result has `group`, `n`, `warnings`, `summary()`, `tables()` and
`to_dict()`, besides the fields that are listed here. A figure that the data cannot support is
`None`, and `warnings` says why.
"""
# A name goes under the subject that has the longest start of its module's path.
SUBJECTS = {
    "Designing a study": ("design", "questionnaire", "importing.new_study", "importing.qualtrics"),
    "Running it": ("fieldwork", "dataset.status"),
    "Opening and importing data": ("dataset", "importing", "analysis.samples"),
    "Describing and comparing": ("analysis",),
    "Experiments": ("analysis.experiments",),
    "Polls and calibration": ("analysis.polls", "analysis.calibration"),
    "Reliability and structure": ("analysis.scores", "analysis.structure"),
    "Item response models": ("analysis.irt",),
    "Validity, and closeness to people": ("validity", "analysis.humans"),
    "Writing, checking and coding": ("itemlab",),
    "Reports and releases": ("reporting", "publishing"),
    "Errors": ("errors",),
    "Other": ("",),
}
# These classes have further public members, which serve Panelist's own code.
MEMBERS = {
    "Study": ("load", "from_dict", "replace", "save"),
    "Instrument": ("load", "save", "subscales"),
    "Dataset": ("answers", "scores", "calls", "profiles", "wide", "sql", "connect", "instrument"),
}
PIPE = "\\|"
KEYS = {"Study": "keys.md#the-study", "Instrument": "keys.md#an-instrument"}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def one_or_many(*kinds):
    return [*kinds, {"type": "array", "items": {"anyOf": list(kinds)}}]


def definitions():
    """The models' schemas, widened to the short forms that the loader also takes."""
    found = TypeAdapter(StudyFile | Ask | PersonaSource | Instrument).json_schema()["$defs"]

    def allow(model, key, *kinds):
        field = found[model]["properties"][key]
        kept = {name: field[name] for name in ("description", "default") if name in field}
        found[model]["properties"][key] = kept | {"anyOf": list(kinds)}

    lists = {"type": "object", "additionalProperties": {"type": "array"}}
    allow("StudyFile", "instruments", *one_or_many(TEXT, ref("Instrument")))
    allow("WaveSettings", "instruments", *one_or_many(TEXT, ref("Instrument")))
    allow("StudyFile", "models", *one_or_many(TEXT, ref("Model")))
    allow("StudyFile", "personas", TEXT, {"type": "array"}, ref("PersonaSource"), lists)
    allow("StudyFile", "weights", TEXT, ref("Weighting"))
    allow("StudyFile", "between", *one_or_many(TEXT), ref("Between"))
    allow("StudyFile", "vignettes", {"type": "integer"}, ref("Vignettes"))
    allow("Weighting", "trim", *one_or_many({"type": "number"}))
    allow("StudyFile", "ask", ref("Ask"))
    variant = {"anyOf": [ref("Ask"), {"type": "null"}]}
    allow("StudyFile", "variants", {"type": "object", "additionalProperties": variant})
    for key, field in found["Ask"]["properties"].items():
        if "enum" in field or field.get("type") == "boolean":
            allow("Ask", key, *one_or_many({k: field[k] for k in ("enum", "type") if k in field}))
    allow("AuditSettings", "convergent", TEXT, ref("Convergent"))
    allow("AuditSettings", "concurrent", TEXT, ref("Concurrent"))
    allow("AuditSettings", "by", *one_or_many(TEXT))
    options = {"type": "object", "additionalProperties": LABEL}
    allow("Instrument", "options", options)
    allow("Instrument", "items", TEXT, {"type": "array", "items": ref("Item")})
    allow("Item", "options", options)
    weights = {"type": "object", "additionalProperties": {"type": "number"}}
    levels = {"anyOf": [{"type": "array", "items": LABEL}, weights]}
    allow("Item", "attributes", {"type": "object", "additionalProperties": levels})
    rule = {"type": "object", "additionalProperties": {"anyOf": one_or_many(LABEL)}}
    allow("Item", "exclude", *one_or_many(rule))
    allow("Item", "id", {"type": ["string", "integer"]})
    extends = "An instrument to start from: a bundled name or a file."
    found["Instrument"]["properties"]["extends"] = TEXT | {"description": extends}
    return found


def table(definition):
    rows = ["| Key | Default | Meaning |", "| --- | --- | --- |"]
    for key, field in definition["properties"].items():
        default = field.get("default")
        shown = (
            ""
            if default in (None, "", []) or isinstance(default, dict)
            else f"`{json.dumps(default).strip(chr(34))}`"
        )
        choices = field.get("enum") or field.get("anyOf", [{}])[0].get("enum") or ()
        listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
        meaning = " ".join(field.get("description", "").split()).replace("|", "\\|")
        required = key in definition.get("required", ())
        rows.append(f"| `{key}` | {'required' if required else shown} | {meaning}{listed} |")
    return "\n".join(rows)


@cache
def module_tree(name):
    return ast.parse(inspect.getsource(sys.modules[name]))


def source_of(thing):
    """The definition as it is written, so that types keep their short names."""
    node = module_tree(thing.__module__)
    for name in thing.__qualname__.split("."):
        # Overloads come before the function itself.
        *_, node = (part for part in node.body if getattr(part, "name", None) == name)
    return node


def type_of(annotation):
    """A type as it is written, without the quotes of a forward reference."""
    quoted = isinstance(annotation, ast.Constant) and isinstance(annotation.value, str)
    return annotation.value if quoted else ast.unparse(annotation)


def signature(name, function):
    node = source_of(function)
    given = node.args
    positional = [a for a in given.posonlyargs + given.args if a.arg not in ("self", "cls")]
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults

    def shown(argument, default=None):
        kind = f": {type_of(argument.annotation)}" if argument.annotation else ""
        return argument.arg + kind + (f" = {ast.unparse(default)}" if default else "")

    parts = [*map(shown, positional, defaults)]
    if given.vararg or given.kwonlyargs:
        parts.append("*" + (shown(given.vararg) if given.vararg else ""))
    parts += map(shown, given.kwonlyargs, given.kw_defaults)
    if given.kwarg:
        parts.append(f"**{shown(given.kwarg)}")
    returns = f" -> {type_of(node.returns)}" if node.returns else ""
    line = f"{name}({', '.join(parts)}){returns}"
    if len(line) > 100:
        line = "\n".join([f"{name}(", *(f"    {part}," for part in parts), f"){returns}"])
    return f"```text\n{line}\n```"


def prose(thing):
    """A docstring's paragraphs. One that is laid out in columns keeps its layout."""
    paragraphs = (ast.get_docstring(source_of(thing)) or "").split("\n\n")
    return [f"```text\n{p}\n```" if re.search(r"\S   ", p) else p for p in paragraphs if p]


def described_fields(kind):
    """A table of a dataclass's fields, each with the docstring that follows it."""
    body, rows = source_of(kind).body, ["| Field | Type | Meaning |", "| --- | --- | --- |"]
    for field, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(field, ast.AnnAssign) and not field.target.id.startswith("_"):
            meaning = following.value.value if isinstance(following, ast.Expr) else ""
            cells = f"`{field.target.id}`", f"`{type_of(field.annotation)}`", meaning
            rows.append(f"| {' | '.join(' '.join(c.split()).replace('|', PIPE) for c in cells)} |")
    return "\n".join(rows)


def result_types(annotation):
    """The dataclasses that a type names, such as the `Fidelity` of `Results[Fidelity]`."""
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return [annotation]
    parts = typing.get_args(annotation) or getattr(annotation, "__orig_bases__", ())
    return [kind for part in parts for kind in result_types(part)]


def results(annotation, listed):
    """A list item for each type that is returned, and for its parts, unless it is `listed`."""
    for kind in result_types(annotation):
        if kind in listed or kind.__name__ in panelist.__all__:
            continue
        listed.add(kind)
        shared = {f.name for f in dataclasses.fields(Result)} if issubclass(kind, Result) else ()
        own = [f for f in dataclasses.fields(kind) if f.name[0] != "_" and f.name not in shared]
        names = ", ".join(f"`{field.name}`" for field in own)
        text = " ".join([f"**`{kind.__name__}`**:", *prose(kind), f"Its fields are {names}."])
        yield textwrap.fill(
            text, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
        )
        for field in own:
            if field.repr:
                yield from results(field.type, listed)


def entry(name):
    thing = getattr(panelist, name)
    parts = [f"### `{name}`"]
    if inspect.isfunction(thing):
        parts += [signature(f"panelist.{name}", thing), *prose(thing)]
        if thing is panelist.run:
            parts += prose(Options)
        returned = "\n".join(results(inspect.signature(thing).return_annotation, {Result}))
        return [*parts, "What it returns:", returned] if returned else parts
    parts += prose(thing)
    if name in KEYS:
        parts.append(f"[The study file reference]({KEYS[name]}) lists its keywords.")
    elif dataclasses.is_dataclass(thing):
        parts.append(described_fields(thing))
    for member in MEMBERS.get(name, ()):
        found = inspect.getattr_static(thing, member)
        if getter := getattr(found, "fget", None) or getattr(found, "func", None):
            parts += [f"```text\n{name}.{member}\n```", *prose(getter)]
        else:
            method = getattr(thing, member)
            parts += [signature(f"{name}.{member}", method), *prose(method)]
    return parts


def subject_of(name):
    module = getattr(panelist, name).__module__.removeprefix("panelist.")
    starts = {start: title for title, own in SUBJECTS.items() for start in own}
    return starts[max(filter(module.startswith, starts), key=len)]


def python_reference():
    index, sections = ["| Subject | Names |", "| --- | --- |"], []
    for title in SUBJECTS:
        if names := sorted((n for n in panelist.__all__ if subject_of(n) == title), key=str.lower):
            index.append(f"| {title} | {', '.join(f'[`{n}`](#{n.lower()})' for n in names)} |")
            sections += [f"## {title}", *(part for n in names for part in entry(n))]
    return "\n\n".join([PYTHON_INTRODUCTION.rstrip(), "\n".join(index), *sections]) + "\n"


def files():
    found = definitions()
    names = [*HEADINGS, *(name for name in found if name not in HEADINGS)]
    sections = [f"## {HEADINGS.get(name, name)}\n\n{table(found[name])}\n" for name in names]
    written = {"reference/keys.md": "\n".join([INTRODUCTION, *sections])}
    written["reference/python.md"] = python_reference()
    # An instrument's name may come from its file, and the rest from `extends`.
    del found["Instrument"]["required"]
    for name, root in (("study", "StudyFile"), ("instrument", "Instrument")):
        parts = ("Instrument", "Item", "Block", "SetFields", "RandomValue", "End")
        own = found if name == "study" else {key: found[key] for key in parts}
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **ref(root)}
        written[f"{name}.schema.json"] = json.dumps(schema | {"$defs": own}, indent=1) + "\n"
    return written


if __name__ == "__main__":
    for name, text in files().items():
        (Path(__file__).parent / name).write_text(text, encoding="utf-8")
