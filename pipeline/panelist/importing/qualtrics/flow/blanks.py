"""Holds back whatever depends on something missing, until the user has filled in its blank."""

from collections.abc import Iterable
from typing import Any

from panelist.importing.qualtrics import expressions as ex
from panelist.importing.qualtrics.flow.steps import every
from panelist.importing.qualtrics.qsf import Json, entries, nested, text
from panelist.importing.qualtrics.state import Blank, ConversionLoss, ConversionState
from panelist.questionnaire.flow.references import as_template, is_template, of_text


def reads(*templates: Any) -> set[str]:
    """The fields that templates read, and the items, as `answers.ID`."""
    found = [of_text(one) for one in templates if isinstance(one, str)]
    return {name for one in found for name in (*one.names, *(f"answers.{a}" for a in one.answers))}


def _tested(step: Json) -> set[str]:
    return reads(as_template(step["if"])) if "if" in step else set()


def _item_reads(item: Json) -> set[str]:
    texts = [item.get("text"), item.get("stem"), *item.get("options", {}).values()]
    return _tested(item) | reads(*texts, *map(as_template, item.get("options_if", {}).values()))


class Dependencies:
    """`own` has what each item and field reads, and `around` what the branches above it test."""

    def __init__(self, items: list[Json], steps: list[Any], state: ConversionState) -> None:
        self.own = {f"answers.{i['id']}": _item_reads(i) | state.needs[i["id"]] for i in items}
        self.around: dict[str, set[str]] = {}
        self.tested: set[str] = set()
        self._visit(steps, set())

    def _visit(self, steps: list[Any], around: set[str]) -> None:
        for step in steps:
            if isinstance(step, str):
                self.around.setdefault(f"answers.{step}", set()).update(around)
                continue
            inner = around | _tested(step)
            if "set" not in step:
                self.tested |= inner
            for name, value in step.get("set", {}).items():
                self.own.setdefault(name, set()).update(reads(value))
                self.around.setdefault(name, set()).update(inner)
            self._visit(step.get("items", []), inner)

    def behind(self, names: Iterable[str]) -> set[str]:
        """The names, and all that they depend on."""
        found, pending = set(names), list(names)
        while pending:
            name = pending.pop()
            new = (self.own.get(name, set()) | self.around.get(name, set())) - found
            found |= new
            pending += new
        return found


def hold_back(items: list[Json], steps: list[Any], state: ConversionState) -> dict[str, Blank]:
    """Add a test of its blanks to each item and step that has any. Returns the blanks in use."""
    graph = Dependencies(items, steps, state)
    used = graph.behind({f"answers.{item['id']}" for item in items} | graph.tested)
    _drop_unread(steps, used)
    every_blank = state.blanks | _outside_fields(state)
    blanks = {name: blank for name, blank in every_blank.items() if name in used}
    rank = {name: at for at, name in enumerate(blanks)}

    def missing(read: set[str]) -> list[str]:
        return sorted(graph.behind(read) & rank.keys(), key=rank.__getitem__)

    def gate(step: Json, read: set[str]) -> None:
        if names := missing(read):
            step["if"] = ex.all_of([*(f"{name} != ''" for name in names), step.get("if", ex.TRUE)])

    held: dict[str, list[str]] = {name: [] for name in blanks}
    ends: set[str] = set()
    for item in items:
        key = f"answers.{item['id']}"
        gate(item, graph.own[key])
        for name in missing({key}) if item["type"] != "display" else ():
            held[name].append(item["id"])
    for step in every(steps):
        if isinstance(step, dict):
            if any(isinstance(one, dict) and "end" in one for one in every([step])):
                ends.update(missing(_tested(step)))
            gate(step, _tested(step))
    for name, blank in every_blank.items():
        if name in blanks:
            problem = blank.problem + " Nobody is screened out on it." * (name in ends)
            state.losses[ConversionLoss(blank.place, problem, name, tuple(held[name]))] = None
        elif name in state.blanks:
            state.losses[ConversionLoss(blank.place, blank.problem)] = None
    return blanks | _read_early(steps, graph, blanks)


def _drop_unread(steps: list[Any], used: set[str]) -> None:
    """Remove the fields that only copy something for the export, such as a date or a timer."""
    sets = [step["set"] for step in every(steps) if isinstance(step, dict) and "set" in step]
    unread = {name for one in sets for name, value in one.items() if is_template(value)} - used
    for one in sets:
        for name in unread & one.keys():
            del one[name]
    blocks = [step for step in every(steps) if isinstance(step, dict) and "items" in step]
    for block in [{"items": steps}, *blocks]:
        left = [s if isinstance(s, str) or s.get("set", True) else None for s in block["items"]]
        # An arm that is now empty keeps its chance in a draw.
        block["items"][:] = [s or {"items": []} for s in left if s or "pick" in block]


def _outside_fields(state: ConversionState) -> dict[str, Blank]:
    """The fields that the flow does not set. One from a panel or link is a persona's attribute."""
    flow = nested(state.qsf.flow)
    declared = {text(e.get("Field")) for step in flow for e in entries(step.get("EmbeddedData"))}
    found = {}
    for name, field in state.fields.items():
        if name in state.values and name not in state.set_by:
            continue
        place, own = f"Field {name}", f"{{{{ persona.{field.rstrip('_')}|default('') }}}}"
        hint = 'Write a value, {one_of: [a, b]} or "{{ persona.NAME }}".'
        if name in state.set_by:
            found[field] = Blank(place, f"It is set by {state.set_by[name]}.", hint)
        elif name not in declared:
            problem = "The flow does not set it: a script, a contact list or the link may."
            found[field] = Blank(place, problem, hint)
        elif name in state.tested:
            # A panel's codes are rarely the personas' own, and a test would then fail for all.
            problem = "It comes from the panel or the link, and logic tests its value."
            found[field] = Blank(place, problem, hint)
        else:
            problem = "It comes from the panel or the link, so it is read from the persona."
            found[field] = Blank(place, problem, "Give the personas this attribute.", own)
    return found


def _read_early(
    steps: list[Any], graph: Dependencies, blanks: dict[str, Blank]
) -> dict[str, Blank]:
    """The fields that are read above their first `set`. They start empty, as in Qualtrics."""
    known, early = set(blanks), {}
    for step in every(steps):
        if isinstance(step, str):
            order = [(graph.own[f"answers.{step}"], "")]
        else:
            values = step.get("set", {}).items()
            order = [(_tested(step), ""), *((reads(value), name) for name, value in values)]
        for read, name in order:
            for one in sorted(read - known - {name}):
                if not one.startswith("answers."):
                    early[one] = Blank("", "", "It is set further down.")
            known.add(name)
    return early
