"""The files of a converted survey, written to be read and edited."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from textwrap import indent, wrap
from typing import Any

from panelist.errors import listed
from panelist.files.yaml_file import Inline, dump_yaml
from panelist.importing.qualtrics.qsf import Json, Qsf
from panelist.importing.qualtrics.state import Blank, ConversionLoss
from panelist.questionnaire.flow.references import is_template

_ORDER = ("id", "type", "if", "stem", "text", "options")
_ROW_KEYS = ("id", "text", "export", "if")
_SHORT = 70

_STUDY = """\
# Check this file with `panelist plan`, then start it with `panelist run`.
name: {name}
instruments: [survey.yaml]       # conversion.md lists what it lacks of the Qualtrics survey
personas: adults                 # a table, a list, or attributes to cross or sample
prompt: |
  You are a {{{{ persona.age }}}}-year-old {{{{ persona.gender }}}}. Your occupation: {{{{ persona.occupation }}}}.
seed: 1
ask: {{presentation: battery, format: lines}}
models:
  - name: gpt-6-luna             # reads its key from OPENAI_API_KEY
  # A server of your own (llama.cpp, vLLM, Ollama):
  # - name: my-model
  #   base_url: http://127.0.0.1:8080/v1
"""  # noqa: E501


def study_text(name: str) -> str:
    return _STUDY.format(name=json.dumps(name, ensure_ascii=False))


def survey_text(qsf: Qsf, items: list[Json], steps: list[Any], blanks: dict[str, Blank]) -> str:
    """The flow comes first, so that its blanks are the first thing that a reader sees."""
    head = dump_yaml({"name": "survey"} | ({"title": qsf.title} if qsf.title else {}))
    lines = [head + "total: false  # Ratings are summed only where you give them a `subscale`."]
    lines.append("hide_ids: true  # Personas see no export tags, as people saw none.\n")
    lines.append("flow:")
    if blanks:
        lines.append("# Fill in these blanks. A question that needs one is not asked until you do.")
        lines.append("- set:")
    for name, blank in blanks.items():
        about = f"{blank.place}: {blank.problem} {blank.hint}".removeprefix(": ")
        printable = "".join(c if c.isprintable() else " " for c in about)
        lines += wrap(printable, 100, initial_indent="    # ", subsequent_indent="    # ")
        lines.append(indent(dump_yaml({name: blank.value}), "    ").rstrip())
    lines += [dump_yaml(_compact(steps)), "items:"]
    lines += [dump_yaml([_compact(entry)]) for entry in _matrices(_tidied(items, qsf.labelled))]
    return "\n".join(lines)


def _tidied(items: list[Json], labelled: set[str]) -> list[Json]:
    """The items with their keys in order, and with only as much of `export` as `import` needs."""
    headers = Counter(item["export"]["column"].casefold() for item in items if "export" in item)
    found = []
    for item in items:
        export = dict(item.get("export", {}))
        column, import_id = export.get("column", ""), export.get("import_id", "")
        # The ImportId decides where a row's number may be another row's id.
        is_moved = "stem" in item and import_id.rsplit("_")[-1] != column.rsplit("_")[-1]
        # So it does where the header has a label or a piped field in place of the wording.
        has_label = not labelled.isdisjoint(import_id.replace("#", "_").split("_"))
        is_reworded = has_label or is_template(item.get("text"))
        if not import_id or (
            column == item["id"]
            and headers[column.casefold()] == 1
            and not (is_moved or is_reworded)
        ):
            export.pop("import_id", None)
        if column == item["id"]:
            del export["column"]
        keys = {key: item[key] for key in _ORDER if key in item} | item | {"export": export}
        found.append({key: value for key, value in keys.items() if value != {}})
    return found


def _matrices(items: list[Json]) -> list[Json]:
    """Neighbours that differ only as rows do are written once, with `rows`."""

    def shared(item: Json) -> Json:
        return {k: v for k, v in item.items() if k not in _ROW_KEYS} if "stem" in item else item

    found = []
    for common, group in groupby(items, shared):
        first, *others = rows = list(group)
        if not others:
            found.append(first)
            continue
        same = {
            k: first[k]
            for k in ("if", "export")
            if k in first and all(r.get(k) == first[k] for r in others)
        }
        own = {r["id"]: {k: r[k] for k in _ROW_KEYS[1:] if k in r and k not in same} for r in rows}
        matrix = {"text" if key == "stem" else key: value for key, value in common.items()} | same
        found.append(matrix | {"rows": {n: r if len(r) > 1 else r["text"] for n, r in own.items()}})
    return found


def _compact(value: Any) -> Any:
    """Short lists and tables stand on one line."""
    if isinstance(value, dict):
        value = {key: _compact(inner) for key, inner in value.items()}
        parts = [*value.values()]
    elif isinstance(value, list):
        value = parts = [_compact(inner) for inner in value]
    else:
        return value
    is_flat = not any(isinstance(p, dict | list | Inline) or "\n" in str(p) for p in parts)
    is_short = len(str(value)) < _SHORT or isinstance(value, list)
    return Inline(value) if is_flat and is_short and "id" not in value else value


def loss_lines(losses: Sequence[ConversionLoss]) -> list[str]:
    """A line for each kind of loss, with its places. Those that hold questions back come first."""
    kinds: dict[tuple[bool, str], list[ConversionLoss]] = {}
    for loss in sorted(losses, key=lambda loss: not loss.items):
        kinds.setdefault((bool(loss.items), loss.problem), []).append(loss)
    lines = []
    for (_, problem), group in kinds.items():
        line = f"{listed(dict.fromkeys(loss.place for loss in group), 8)}: {problem}"
        if fields := [loss.field for loss in group if loss.field]:
            line += f" Blank: {listed(fields, 8)}."
        if items := dict.fromkeys(item for loss in group for item in loss.items):
            line += f" Not asked without it: {listed(items, 8)}."
        lines.append(line)
    return lines


def losses_text(source: str, losses: Sequence[ConversionLoss]) -> str:
    def cell(words: str) -> str:
        return "".join(f"\\{c}" if c in "\\|<>[]`*" else c for c in " ".join(words.split()))

    lines = [f"# What the conversion of {cell(source)} lost", ""]
    lines += ["Timers, captchas, browser data, layout and the trash are always left out.", ""]
    if not losses:
        return "\n".join([*lines, "Nothing else was lost.", ""])
    lines += [
        "Each blank is in the first step of the flow in survey.yaml. Fill it in, and the questions",
        "that need it are asked.",
        "",
        "| Where | What | Blank | Not asked without it |",
        "| --- | --- | --- | --- |",
    ]
    for loss in losses:
        cells = (loss.place, loss.problem, loss.field, ", ".join(loss.items))
        lines.append(f"| {' | '.join(map(cell, cells))} |")
    return "\n".join([*lines, ""])
