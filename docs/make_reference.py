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

Each entry begins with the function's signature, which lists its keywords. Whatever follows `*` must
be given by name, as in `panelist.ega("answers.csv", boot=500)`. After a colon comes the kind of
value that a keyword takes, and after `=` comes its default. A keyword of the kind `Columns` takes a
list of names, or one text with commas between them, such as `"role,gender"`.

[Keywords that many functions share](#shared-keywords) are explained once, and so is
[what an analysis returns](#results).
"""
RESULTS = """## Results

An analysis returns `Results`, which works like a list. It has a result for each group, or for each
subscale or item in each group. Instruments, variants, models and waves are as a rule analysed
apart, so each makes a group, and `by` divides the groups further.

| Write | To get |
| --- | --- |
| `print(results)` | Each finding in a sentence or two, with its warnings |
| `results.tables()` | A dict of polars frames by title, with the rows of all the results |
| `results.to_dicts()` | Plain lists and dicts, the same as a command prints with `--json` |
| `results[0]` | The first result, which has its own `summary()`, `tables()` and `to_dict()` |

Each entry below lists the fields of its results, which you read as in `results[0].alpha`. Every
result also has these three:

| Field | What it holds |
| --- | --- |
| `group` | A dict that says which part of the data this is, such as `{"model": "my-model"}` |
| `n` | The number of respondents, unless the entry says that it counts something else |
| `warnings` | What you should know before you rely on the result |

A figure that the data cannot support is `None`, and `warnings` says why. Wherever they appear, `se`
is a standard error, `df` the degrees of freedom, and `low` and `high` the ends of an interval,
which is a 95% one unless the entry says otherwise. `p_adjusted` is `p` after a correction for the
number of tests.
"""
# A function's docstring explains each of its other keywords, and any of these that it uses in a
# way of its own, in a list item that begins with the keyword.
SHARED = {
    "Choosing the answers": {
        "source": "The answers to analyse. Give a [`Dataset`](#dataset) or its folder, the path of "
        "a table, a polars or pandas frame, or a numpy array. Wrap a table in "
        "[`Survey`](#survey) to say how it is coded, or a source in [`Pooled`](#pooled) to take "
        "its models together. A signature calls all of these `Source`.",
        "instrument": "The questionnaire, which says what the subscales are and which items are "
        'reversed. Give a bundled name such as `"gad7"`, a file, or an '
        "[`Instrument`](#instrument). A dataset knows its own instruments, and there this "
        "chooses one of them.",
        "where": "A condition in SQL that chooses the rows to use, such as "
        "`\"valence = 'neutral' AND age > 30\"`. It can name the columns of a table, or those of "
        "a dataset's `answers`.",
        "by": "The columns that divide the respondents into groups. Each combination of their "
        "values is analysed by itself.",
    },
    "Tests and chance": {
        "unit": 'What counts as one independent observation. With `"persona"`, a persona counts '
        'once however often it answered. With `"row"`, every row counts. If personas repeat, '
        "the conclusion is then about these very prompts alone.",
        "correction": 'How p values are adjusted for the number of tests: `"holm"`, '
        '`"bonferroni"`, `"fdr"` (the false discovery rate) or `"none"`.',
        "seed": "A whole number that fixes the random draws, so that the same data give the same "
        "result again.",
    },
    "Weights": {
        "weights": "The column that says how much each respondent counts. By default a study's "
        "own weights are used, if it has any. `False` leaves them out.",
        "rake": "The population's shares, which the sample is then [weighted to match]"
        "(../how-to/polls.md#weights). Give a table with the columns `variable`, `level` and "
        '`share`, or a dict such as `{"gender": {"woman": 51.5, "man": 48.5}}`.',
        "trim": "Limits on the raked weights, as multiples of their mean. `(0.2, 5)` sets both, "
        "and `5` sets the upper one alone.",
    },
    "People's answers, which you give as `human`": {
        "human_where": "A condition in SQL that chooses among the people. `where` does not "
        "apply to them.",
        "human_columns": "The name that a column has in the people's data, where it differs. "
        '`{"gender": "sex"}` says that your `gender` is their `sex`.',
        "human_levels": "What the values in the people's data mean, as in "
        '`{"gender": {1: "male", 2: "female"}}`.',
        "human_weights": "The column that holds the people's own survey weights.",
    },
    "Having a model write or code": {
        "model": "The model to ask. Give its name, a dict with [the keys that it has in a study]"
        "(../how-to/models.md), or a study or YAML file whose model is to be used.",
        "models": "The same, or a list of several.",
        "guidance": "Your own instructions to add to the prompt, such as who will answer the "
        "items.",
        "schema": "Whether the server is told to hold each reply to a strict form, which "
        "prevents many unusable replies.",
        "reasks": "How often an unusable reply is asked for again.",
        "plan": "If true, nothing is sent, and you get a preview of the prompts and the cost.",
        "overwrite": "Whether an existing file with other content may be replaced.",
        "progress": "Whether to show how far the work has got.",
        "options": "Any of the options of [`run`](#run), such as `budget=5`.",
        "embedder": "The small model that measures how close two texts are in meaning. It runs on "
        "your machine, and is downloaded on first use. Give a Hugging Face name or a folder. The "
        "default reads English.",
    },
}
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
    "Dataset": (
        *("answers", "scores", "calls", "profiles", "coded_answers"),
        *("wide", "sql", "connect", "instrument"),
    ),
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
        if default is None:
            return argument.arg + kind
        # A constant's value tells a reader more than its name.
        value = inspect.signature(function).parameters[argument.arg].default
        is_plain = isinstance(value, str | int | float | tuple)
        return f"{argument.arg}{kind} = {repr(value) if is_plain else ast.unparse(default)}"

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
    """A docstring's paragraphs."""
    if not (docstring := ast.get_docstring(source_of(thing))):
        raise ValueError(f"{thing.__qualname__} needs a docstring.")
    return docstring.split("\n\n")


def shared_keywords(thing, shared=()):
    """The keywords that a docstring leaves to the `shared` ones. It must explain all the others."""
    text = "\n".join(prose(thing))
    leads = " ".join(re.findall(r"^- ((?:`\w+`(?:, | and )?)+)", text, re.MULTILINE))
    keywords = [name for name in inspect.signature(thing).parameters if name != "self"]
    if unexplained := [k for k in keywords if k not in shared and f"`{k}`" not in text]:
        raise ValueError(f"The docstring of {thing.__qualname__} must explain {unexplained}.")
    return [k for k in keywords if k in shared and f"`{k}`" not in leads]


def described_fields(kind):
    """A table of a dataclass's fields, each with the docstring that follows it."""
    body, rows = source_of(kind).body, ["| Field | Type | Meaning |", "| --- | --- | --- |"]
    for field, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(field, ast.AnnAssign) and not field.target.id.startswith("_"):
            if not isinstance(following, ast.Expr):
                raise ValueError(f"{kind.__name__}.{field.target.id} needs a docstring.")
            meaning = following.value.value
            cells = f"`{field.target.id}`", f"`{type_of(field.annotation)}`", meaning
            rows.append(f"| {' | '.join(' '.join(c.split()).replace('|', PIPE) for c in cells)} |")
    return "\n".join(rows)


def result_types(annotation):
    """The dataclasses that a type names, such as the `Fidelity` of `Results[Fidelity]`."""
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return [annotation]
    parts = typing.get_args(annotation) or getattr(annotation, "__orig_bases__", ())
    return [kind for part in parts for kind in result_types(part)]


def own_fields(kind):
    shared = {f.name for f in dataclasses.fields(Result)} if issubclass(kind, Result) else ()
    return [f for f in dataclasses.fields(kind) if f.name[0] != "_" and f.name not in shared]


def returned(function):
    """The types that a function returns and those of their parts, each with its depth."""
    found = {}

    def add(annotation, depth):
        for kind in result_types(annotation):
            if kind not in (*found, Result) and kind.__name__ not in panelist.__all__:
                found[kind] = depth
                for field in filter(lambda field: field.repr, own_fields(kind)):
                    add(field.type, depth + 1)

    add(inspect.signature(function).return_annotation, 0)
    return found


@cache
def owners():
    """The function under which each type is described: the first that returns it most directly."""
    functions = [n for names in subjects().values() for n in names if n.islower()]
    every = [
        (k, depth, n) for n in functions for k, depth in returned(getattr(panelist, n)).items()
    ]
    found = {}
    for kind, _, name in sorted(every, key=lambda one: one[1]):
        found.setdefault(kind, name)
    return found


def filled(text, indent=""):
    return textwrap.fill(text, 100, subsequent_indent=indent, break_on_hyphens=False)


def results(name):
    """A list item for each type that a function returns, or a link to where it is described."""
    elsewhere = {}
    for kind in returned(getattr(panelist, name)):
        if (owner := owners()[kind]) != name:
            elsewhere.setdefault(owner, []).append(f"`{kind.__name__}`")
            continue
        fields = ", ".join(f"`{field.name}`" for field in own_fields(kind))
        words = " ".join([f"- **`{kind.__name__}`**:", *prose(kind), f"Its fields are {fields}."])
        yield filled(" ".join(words.split()), "  ")
    for owner, kinds in elsewhere.items():
        yield filled(f"- See [`{owner}`](#{owner}) for {', '.join(kinds)}.", "  ")


def function_entry(name):
    function = getattr(panelist, name)
    parts = [signature(f"panelist.{name}", function), *prose(function)]
    if function is panelist.run:
        shared_keywords(Options)
        parts += prose(Options)
    if shared := shared_keywords(function, {k for group in SHARED.values() for k in group}):
        listed = ", ".join(f"`{keyword}`" for keyword in shared)
        parts.append(filled(f"It also takes these [shared keywords](#shared-keywords): {listed}."))
    described = "\n".join(results(name))
    return [*parts, "What the results hold:", described] if described else parts


def class_entry(name):
    kind = getattr(panelist, name)
    parts = prose(kind)
    if name in KEYS:
        parts.append(f"[The study file reference]({KEYS[name]}) lists its keywords.")
    elif dataclasses.is_dataclass(kind):
        parts.append(described_fields(kind))
    for member in MEMBERS.get(name, ()):
        found = inspect.getattr_static(kind, member)
        if getter := getattr(found, "fget", None) or getattr(found, "func", None):
            parts += [f"```text\n{name}.{member}\n```", *prose(getter)]
        else:
            method = getattr(kind, member)
            shared_keywords(method)
            parts += [signature(f"{name}.{member}", method), *prose(method)]
    return parts


def subject_of(name):
    module = getattr(panelist, name).__module__.removeprefix("panelist.")
    starts = {start: title for title, own in SUBJECTS.items() for start in own}
    return starts[max(filter(module.startswith, starts), key=len)]


def subjects():
    names = sorted(panelist.__all__, key=str.lower)
    found = {title: [n for n in names if subject_of(n) == title] for title in SUBJECTS}
    return {title: own for title, own in found.items() if own}


def python_reference():
    index, sections = ["| Subject | Names |", "| --- | --- |"], ["## Shared keywords"]
    for title, group in SHARED.items():
        rows = [f"| `{keyword}` | {meaning} |" for keyword, meaning in group.items()]
        sections += [f"**{title}**", "\n".join(["| Keyword | Meaning |", "| --- | --- |", *rows])]
    sections.append(RESULTS.rstrip())
    for title, names in subjects().items():
        index.append(f"| {title} | {', '.join(f'[`{n}`](#{n.lower()})' for n in names)} |")
        sections.append(f"## {title}")
        for name in names:
            sections += [
                f"### `{name}`",
                *(function_entry if name.islower() else class_entry)(name),
            ]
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
