"""Write reference.md and the JSON Schemas from the models: `python docs/make_reference.py`."""

import json
from pathlib import Path

from pydantic import TypeAdapter

from panelist.design.ask import Ask
from panelist.design.personas.sources import PersonaSource
from panelist.design.study_file import StudyFile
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


def files():
    found = definitions()
    names = [*HEADINGS, *(name for name in found if name not in HEADINGS)]
    sections = [f"## {HEADINGS.get(name, name)}\n\n{table(found[name])}\n" for name in names]
    written = {"reference.md": "\n".join([INTRODUCTION, *sections])}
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
