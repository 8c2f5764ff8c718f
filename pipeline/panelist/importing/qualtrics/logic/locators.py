"""What Qualtrics' addresses, such as q://QID4/SelectableChoice/2, stand for in templates."""

import re
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import unquote

from panelist.importing.qualtrics import expressions as ex
from panelist.importing.qualtrics.expressions import UnknownError, answer
from panelist.importing.qualtrics.qsf import text
from panelist.importing.qualtrics.state import ConversionState, Part, QsfChoice, QsfQuestion

_QUESTION = re.compile(r"q://(?:([^/]+)_)?(QID[^/#]+)(?:#(\d+))?/?([^/?]*)/?([^?]*)")


class Locator:
    """`passes` has the question as converted in each pass of a loop that the address may mean.

    It has none where the question comes later, and so is still unanswered.
    """

    def __init__(self, address: str, state: ConversionState, every_pass: bool = False) -> None:
        if not (found := _QUESTION.match(unquote(address))):
            raise UnknownError(f"'{address}'")
        loop, self.question, column, self.kind, rest = found.groups()
        self.keys = [key for key in rest.split("/") if key]
        if self.question not in state.asked:
            raise UnknownError(f"{self.question}, which is not in the survey's flow")
        done = state.converted.get(self.question, {})
        loop = loop or ("" if "" in done or not state.loop else state.loop.id)
        self.passes = [one for key, one in done.items() if every_pass or key == loop]
        tag = text(state.qsf.questions[self.question].get("DataExportTag"))
        here = dict(state.path)
        is_mixed = any(here.get(list_, at) != at for one in self.passes for list_, at in one.path)
        if is_mixed or (not self.passes and not found[1] and (done or here)):
            raise UnknownError(f"{tag}, which has no fixed place before it")
        if not self.passes and not found[1]:
            state.lose(f"It refers to {tag}, which comes later and so counts as unanswered.")
        if any(not one.parts and one.value is None for one in self.passes):
            raise UnknownError(f"{tag}, which is left out")
        if column:
            self.passes = [
                replace(one, parts=[part for part in one.parts if part.column == column])
                for one in self.passes
            ]


def holds(question: QsfQuestion, kind: str, keys: list[str]) -> str:
    """The condition that something was selected, or that it was displayed."""
    match kind, keys:
        case "SelectableChoice", [choice]:
            return _selected(question, choice)
        case (("SelectableChoice" | "SelectableAnswer"), [row, point]):
            return ex.any_of(_has(part, point) for part in _rows(question, row))
        case "SelectableAnswer", [point]:
            return ex.any_of(_has(part, point) for part in _rows(question))
        case (("ChoiceDisplayed" | "SelectableChoiceDisplayed"), [choice]):
            return _displayed(question, choice)
        case "AnswerDisplayed", [point]:
            own = (one.condition for one in question.scale if one.id == point)
            return ex.all_of([shown(question), *own])
        case (("QuestionDisplayed" | "ChoiceDisplayed"), []):
            return shown(question)
    raise UnknownError(f"the {kind} of {question.tag}")


def shown(question: QsfQuestion) -> str:
    if question.value is not None:
        return ex.TRUE
    parts = question.parts
    if len({part.item.get("if") for part in parts}) == 1 and len(question.steps) == len(parts):
        parts = parts[:1]
    return ex.any_of(f"{answer(part.item['id'])} is shown" for part in parts)


def group(question: QsfQuestion, keys: list[str]) -> list[QsfChoice]:
    """A group such as SelectedChoices: every choice, with the condition that it belongs."""

    def unselected(choice: str) -> str:
        return ex.negated(_selected(question, choice))

    name, *rest = keys or [""]
    tests: dict[str, Callable[[str], str]] = {
        "All": lambda _: ex.TRUE,
        "Selected": lambda choice: _selected(question, choice),
        "Entered": lambda choice: _selected(question, choice),
        "Unselected": unselected,
        "NotSelected": unselected,
        "Displayed": lambda choice: _displayed(question, choice),
        "NotDisplayed": lambda choice: ex.negated(_displayed(question, choice)),
        "Undisplayed": lambda choice: ex.negated(_displayed(question, choice)),
    }
    which, _, suffix = name.partition("Choices")
    if suffix == "ForAnswer" and rest and which in ("Selected", "Unselected"):
        test = lambda choice: holds(question, "SelectableChoice", [choice, rest[0]])  # noqa: E731
        chosen = [replace(one, condition=test(one.id)) for one in question.choices]
        flipped = [replace(one, condition=ex.negated(one.condition)) for one in chosen]
        return chosen if which == "Selected" else flipped
    if which not in tests or suffix not in ("", "TextEntry") or not question.choices:
        raise UnknownError(f"the {name} of {question.tag}")
    found = [replace(one, condition=tests[which](one.id)) for one in question.choices]
    if suffix:
        return [_with_typed_words(question, one) for one in found]
    return found


def _with_typed_words(question: QsfQuestion, choice: QsfChoice) -> QsfChoice:
    is_box = any(p.row == choice.id and p.item["type"] == "text" for p in question.parts)
    if not (choice.has_text_box or is_box):
        return choice
    typed = value(question, "ChoiceTextEntryValue", [choice.id])
    return replace(choice, text=f"{{{{ {typed} }}}}")


def value(question: QsfQuestion, kind: str, keys: list[str]) -> str:
    """The expression for an answer, a count or a code."""
    if question.value is not None:
        return question.value
    first = question.parts[0] if question.parts else Part({"type": "", "id": ""})
    own, type_ = answer(first.item["id"]), first.item["type"]
    is_one = len(question.parts) == 1 and first.row is None
    match kind, keys:
        case (("ChoiceTextEntryValue" | "ChoiceNumericEntryValue"), _):
            place = (*keys, None, None)[:2]
            for part in question.parts:
                if (part.row, part.column) == place and part.item["type"] in ("text", "number"):
                    return answer(part.item["id"])
            if is_one and keys and keys[0] in first.codes:
                code = first.codes[keys[0]]
                if kind == "ChoiceTextEntryValue" and code in first.item.get("other", ()):
                    return f"({own}.text if {_has(first, keys[0])} else '')"
                if type_ == "allocation":
                    return f"{own}[{code}]"
                if type_ == "ranking":
                    return f"(({own}|list).index({code}) + 1 if {code} in {own} else '')"
        case "SelectedChoicesCount", []:
            if is_one and type_ == "multi":
                return f"{own}|length"
            return ex.count_of(_selected(question, one.id) for one in question.choices)
        case "SelectedAnswerCount", [point]:
            return ex.count_of(_has(part, point) for part in _rows(question))
        case ("SelectedChoicesRecode", []) | ("ChoiceGroup", ["SelectedChoicesRecode"]) if is_one:
            return _recode(first)
        case "SelectedAnswerRecode", [row]:
            return _recode(_rows(question, row)[0])
        case "ChoiceGroup", ["SelectedChoices"] if is_one:
            return own
        case "ChoiceGroup", ["SelectedAnswers", row]:
            return answer(_rows(question, row)[0].item["id"])
        case "ChoiceGroup", _:
            members = group(question, keys)
            labels = (f"{ex.of_text(one.text)} if {one.condition} else ''" for one in members)
            return f"[{', '.join(labels)}]|select|join(', ')"
    raise UnknownError(f"the {'/'.join([kind, *keys])} of {question.tag}")


def _recode(part: Part) -> str:
    if part.item["type"] not in ("rating", "choice"):
        raise UnknownError(f"the codes of {part.item['id']}")
    own, stored = answer(part.item["id"]), part.item.get("export", {}).get("codes")
    code = f"{stored}[{own}|int]" if stored else f"{own}|int"
    return f"({code} if {own} is answered else '')"


def _rows(question: QsfQuestion, row: str | None = None) -> list[Part]:
    parts = [part for part in question.parts if part.codes and row in (None, part.row)]
    if not parts:
        raise UnknownError(f"a row that {question.tag} does not have")
    return parts


def _has(part: Part, option: str) -> str:
    if option not in part.codes:
        raise UnknownError(f"an option that {part.item['id']} does not have")
    own, code = answer(part.item["id"]), part.codes[option]
    return f"{own} == {code}" if part.item["type"] in ("rating", "choice") else f"{code} in {own}"


def _selected(question: QsfQuestion, choice: str) -> str:
    if rows := [part for part in question.parts if part.row == choice]:
        return ex.any_of(f"{answer(part.item['id'])} is answered" for part in rows)
    if not question.parts or question.parts[0].row is not None:
        raise UnknownError(f"a row that {question.tag} does not have")
    return ex.any_of(_has(part, choice) for part in question.parts)


def _displayed(question: QsfQuestion, choice: str) -> str:
    if rows := [part for part in question.parts if part.row == choice]:
        return ex.any_of(f"{answer(part.item['id'])} is shown" for part in rows)
    own = [one.condition for one in question.choices if one.id == choice]
    if not own or any("pick" in part.item for part in question.parts):
        raise UnknownError(f"whether an option of {question.tag} was displayed")
    return ex.all_of([shown(question), *own])
