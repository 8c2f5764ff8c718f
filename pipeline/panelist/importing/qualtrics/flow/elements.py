"""The survey flow: blocks, branches, randomisers, groups, embedded data and ends."""

import re
from typing import Any

from panelist.importing.qualtrics import expressions as ex
from panelist.importing.qualtrics import scripts
from panelist.importing.qualtrics.flow.blocks import Blocks
from panelist.importing.qualtrics.flow.steps import branch, named, randomised
from panelist.importing.qualtrics.logic import conditions, piping
from panelist.importing.qualtrics.qsf import (
    Json,
    entries,
    is_on,
    nested,
    number,
    table,
    text,
    whole,
)
from panelist.importing.qualtrics.questions.options import Order
from panelist.importing.qualtrics.state import ConversionState

_TEXT_BOX = (
    r"q://(?:\w+_)?(QID\d+)/(?:ChoiceTextEntryValue|LoopAndMerge/MergeOnNumericResponse)/?(\w*)"
)


class Flow:
    def __init__(self, state: ConversionState) -> None:
        self.state, self.blocks = state, Blocks(state)
        # The blocks that everybody meets.
        self._certain: set[str] = set()
        _note_outside_fields(state)
        _note_numbers(state)

    def steps(self) -> list[Any]:
        steps = self._within(self.state.qsf.flow, is_top=True)
        return steps[:-1] if steps[-1:] == [{"end": True}] else steps

    def _within(self, parent: Json, is_top: bool = False) -> list[Any]:
        return [step for one in entries(parent.get("Flow")) for step in self._element(one, is_top)]

    def _element(self, element: Json, is_top: bool = False) -> list[Any]:
        state, kind = self.state, text(element.get("Type"))
        state.place = f"Flow element {text(element.get('FlowID'))}".strip()
        match kind:
            case "Block" | "Standard" | "Default":
                if (name := text(element.get("ID"))) not in state.qsf.blocks:
                    problem = "Its block is not in the file, as with one from a library."
                    hint = "Add any text that the next questions need, and then write true."
                    self.blocks.unasked.add(state.blank("block", problem, hint))
                    return []
                if is_top and name in self._certain:
                    state.lose("It repeats a block, whose questions are asked only once.")
                self._certain |= {name} if is_top else set()
                steps = self.blocks.steps(name)
                return [named(self._name(element, " "), steps)] if steps else []
            case "EmbeddedData":
                return self._embedded_data(element, is_top)
            case "Branch":
                condition = conditions.condition(element.get("BranchLogic") or [{}], state)
                before = set(self.blocks.unasked)
                steps = self._within(element)
                self.blocks.unasked |= before
                return branch(condition, steps)
            case "BlockRandomizer":
                return self._randomiser(element)
            case "Group":
                return self._within(element)
            case "EndSurvey":
                return [{"end": True}]
            case "WebService":
                state.lose("Its web service is not called.")
                return []
        then = " What it holds is asked in order." if entries(element.get("Flow")) else ""
        state.lose(f"It is of the type {kind or 'unknown'}, which is left out.{then}")
        return self._within(element)

    def _name(self, element: Json, space: str = "") -> str:
        """What the export's display order calls an element."""
        block = self.state.qsf.blocks.get(text(element.get("ID")), {})
        described = space.join(text(block.get("Description")).replace("|", "").split())
        return described or text(element.get("FlowID")) or "block"

    def _randomiser(self, element: Json) -> list[Any]:
        state, children = self.state, entries(element.get("Flow"))
        count = whole(element.get("SubSet"))
        if count is None or count < 1:
            state.lose("It does not say how many elements to show, so all are shown.")
            count = len(children)
        if count < len(children) and any(child.get("Type") == "Branch" for child in children):
            state.lose("It draws among branches before their conditions are known.")
        arms: dict[str, list[Any]] = {}
        outer, before, after = state.path, self.blocks.unasked, set()
        for child in children:
            name = self._name(child)
            while name in arms:
                name += "_"
            state.path = outer if count == 1 else (*outer, (id(element), name))
            self.blocks.unasked = set(before)
            arms[name] = self._element(child)
            after |= self.blocks.unasked
        state.path, self.blocks.unasked = outer, after if children else before
        names = tuple(arms)
        is_even = is_on(element.get("EvenPresentation"))
        is_subset = count < len(names)
        placing = (
            Order([*names], (), names, count, is_even) if is_subset else Order([*names], names)
        )
        # Fields that are drawn are columns already.
        only_fields = not any(text(one.get("ID")) for one in nested(children))
        column = "" if only_fields else text(element.get("FlowID")) or "randomiser"
        return randomised(placing, arms, state, column)

    def _embedded_data(self, element: Json, is_top: bool) -> list[Any]:
        state = self.state
        steps: list[Json] = []
        for entry in entries(element.get("EmbeddedData")):
            name, markup = text(entry.get("Field")), text(entry.get("Value"))
            if not markup or name in state.set_by:
                continue
            state.place = f"Field {name}"
            field, value = state.field(name), self._value(markup)
            if is_top and state.values[name] == [markup] and isinstance(value, int):
                state.constants[field] = str(value)
            if state.draws:
                steps.append({"set": state.draws})
                state.draws = {}
            if not steps or field in steps[-1]["set"]:
                steps.append({"set": {}})
            steps[-1]["set"][field] = value
        return steps

    def _value(self, markup: str) -> Any:
        words = piping.template(markup, self.state)
        if len(self.state.draws) == 1 and ex.of_text(words) in self.state.draws:
            return self.state.draws.popitem()[1]
        return int(words) if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", words) else words


def _note_outside_fields(state: ConversionState) -> None:
    """The fields that a script or a web service sets. The flow's own value is not their last."""
    qsf = state.qsf
    codes = [scripts.script_of(qsf.questions[name], "QuestionText") for name in state.asked]
    for settings in qsf.others.get("SO", []):
        if code := scripts.script_of(table(settings), "Header", "Footer"):
            state.lose("The JavaScript in its header or footer is not run.")
            codes.append(code)
    state.set_by |= {name: "a script" for code in codes for name in scripts.fields_set(code)}
    for element in nested(qsf.flow):
        for entry in entries(element.get("ResponseMap")):
            state.set_by[text(entry.get("Value") or entry.get("value"))] = "a web service"


def _note_numbers(state: ConversionState) -> None:
    """A text box that logic compares with a number, or reckons with, is asked as a number."""
    qsf = state.qsf
    for one in nested([qsf.flow, qsf.blocks, [qsf.questions[name] for name in state.asked]]):
        name = text(one.get("Operator") or one.get("Condition"))
        is_number = number(one.get("RightOperand", one.get("Value"))) is not None
        address = text(one.get("LeftOperand") or one.get("Locator"))
        used = [formula for v in one.values() for formula in text(v).split("$e{")[1:]]
        if (
            name in conditions.ORDERS
            or ("EqualTo" in name and is_number)
            or "MergeOnNum" in address
        ):
            used.append(address)
        state.numeric.update(found for words in used for found in re.findall(_TEXT_BOX, words))
