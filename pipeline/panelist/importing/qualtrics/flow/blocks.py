"""A block of questions as steps of a flow, with its skips, its random order and its loops."""

import re
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from panelist.errors import InputError
from panelist.importing.qualtrics import expressions as ex
from panelist.importing.qualtrics import scripts
from panelist.importing.qualtrics.expressions import UnknownError
from panelist.importing.qualtrics.flow.blanks import reads
from panelist.importing.qualtrics.flow.steps import branch, randomised
from panelist.importing.qualtrics.logic import conditions, locators, piping
from panelist.importing.qualtrics.qsf import Json, entries, number, table, text, whole
from panelist.importing.qualtrics.questions import options
from panelist.importing.qualtrics.questions.builder import Builder
from panelist.importing.qualtrics.state import ConversionState, Loop, QsfQuestion
from panelist.questionnaire.flow.references import as_template
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.question import MAX_ITEMS

# These record how the page was used, and ask nothing.
_BROWSER_DATA = ("Timing", "Meta", "Captcha")


@dataclass
class Stimuli:
    """What was shown that the next questions may be about: blanks, fields and piped answers.

    A text's hold until its block ends, or a later page has a new picture. A question's hold for
    its page. Those that no question has followed yet pass to the next block.
    """

    unasked: set[str] = field(default_factory=set)
    block: set[str] = field(default_factory=set)
    page: set[str] = field(default_factory=set)
    is_earlier_page: bool = False

    def show(self, names: set[str], is_new: bool = False) -> None:
        if is_new and self.is_earlier_page:
            self.block, self.is_earlier_page = set(), False
        self.unasked |= names

    def ask(self, own: set[str], is_new: bool) -> set[str]:
        self.block |= self.unasked
        self.unasked = set()
        needed = self.block | (own if is_new else self.page)
        self.page |= own
        return needed

    def turn_page(self) -> None:
        self.page, self.is_earlier_page = set(), True


class Blocks:
    """`items` are those made so far. `unasked` is as in `Stimuli`, between two blocks."""

    def __init__(self, state: ConversionState) -> None:
        self.state = state
        self.items: list[Json] = []
        self.unasked: set[str] = set()
        # For a block that the flow has again: its steps, the items that need what was shown
        # before it, and what it leaves unasked.
        self._done: dict[str, tuple[list[Any], list[str], set[str]]] = {}
        self._stimuli = Stimuli()

    def steps(self, name: str) -> list[Any]:
        if name not in self._done:
            start, self._stimuli = len(self.items), Stimuli()
            steps = self._looped(self.state.qsf.blocks[name])
            asked = [item["id"] for item in self.items[start:] if item["type"] != "display"]
            self._done[name] = steps, asked, self._stimuli.unasked
        steps, asked, left = self._done[name]
        for item in asked:
            self.state.needs[item] |= self.unasked
        self.unasked = left | (set() if asked else self.unasked)
        return deepcopy(steps)

    def _looped(self, block: Json) -> list[Any]:
        state, settings = self.state, table(block.get("Options"))
        if text(settings.get("Looping")) in ("", "None"):
            return self._once(block)
        place = state.place = f"Block '{text(block.get('Description'))}'"
        looping = table(settings.get("LoopingOptions"))
        try:
            passes = _passes(text(settings["Looping"]), looping, state)
        except UnknownError as error:
            state.lose(f"It is left out, because it loops over {error}.")
            return []
        if len(passes) * len(state.qsf.questions_in(block)) > 2 * MAX_ITEMS:
            raise InputError(f"{place} loops past the limit of {MAX_ITEMS:,} items.")
        placing = options.order(looping, [*passes], state, text(looping.get("Randomization")))
        tests = [condition for _, condition in passes.values()]
        is_certain = set(tests) == {ex.TRUE}
        total = str(placing.pick or len(passes)) if is_certain else ex.count_of(tests)
        if placing.pick and not is_certain:
            state.lose("Its loops are drawn before their conditions are known, so fewer may show.")
        counter = "" if is_certain and not placing.keys else state.numbered("loop")
        outer, found = state.path, {}
        for count, (name, (fields, _)) in enumerate(passes.items(), 1):
            state.loop = Loop(name, fields, counter or str(count), total)
            state.path = (*outer, (id(block), name)) if placing.keys else outer
            found[name] = self._once(block)
            self._stimuli = Stimuli(self._stimuli.unasked)
        state.loop, state.path, state.place = None, outer, place
        # The fields that nothing reads are removed later.
        count_up = [{"set": {counter: f"{{{{ {counter}|int(0) + 1 }}}}"}}] if counter else []
        loops = {
            name: branch(passes[name][1], [*deepcopy(count_up), *steps])
            for name, steps in found.items()
        }
        name = text(block.get("Description")) if placing.pick == 1 else ""
        return randomised(placing, loops, state, name)

    def _once(self, block: Json) -> list[Any]:
        state, settings = self.state, table(block.get("Options"))
        state.place = place = f"Block '{text(block.get('Description'))}'"
        names = list(dict.fromkeys(state.qsf.questions_in(block)))
        if absent := [name for name in names if name not in state.qsf.questions]:
            state.lose(f"It lists {', '.join(absent)}, which the file does not have.")
        names = [name for name in names if name not in absent]
        kind = text(settings.get("RandomizeQuestions")) or "false"
        placing = options.order(settings.get("Randomization"), names, state, kind)
        mixed = (placing.subset or placing.shuffled) if "shuffle" in placing.keys else ()
        elements, last_on_page = _pages(block)
        # Each skip's destination, and the condition under which it is taken.
        skips: list[tuple[str, str]] = []
        outer, found = state.path, {}
        for at, name in enumerate(placing.ids):
            skips = [skip for skip in skips if skip[0] != name]
            state.path = (*outer, (place, name)) if name in mixed else outer
            converted = self._question(name, ex.all_of(ex.negated(taken) for _, taken in skips))
            found[name] = list(converted.steps)
            if elements[name].get("SkipLogic") and name in mixed:
                state.lose("Its skip logic is left out, because the block's order is random.")
                state.place = place
                gate = state.blank("order", "It has skip logic in a random order.", "Write true.")
                self._stimuli.show({gate})
            for goal, taken in () if name in mixed else _skips(elements[name], converted, state):
                if goal == "ENDOFSURVEY":
                    found[name] += branch(taken, [{"end": True}])
                elif goal == "ENDOFBLOCK" or goal in placing.ids[at + 1 :]:
                    skips.append((goal, taken))
                else:
                    state.lose("It skips to a question that does not follow it. That is left out.")
            if name in last_on_page:
                self._stimuli.turn_page()
        state.path, state.place = outer, place
        return randomised(placing, found, state, text(block.get("Description")))

    def _question(self, name: str, reached: str) -> QsfQuestion:
        state = self.state
        question, loop = state.qsf.questions[name], state.loop.id if state.loop else ""
        if loop in state.converted.get(name, {}):
            return state.converted[name][loop]
        state.place = text(question.get("DataExportTag")).strip() or name
        code = scripts.script_of(question, "QuestionText")
        default = text(table(table(question.get("DefaultChoices")).get("TEXT")).get("Text"))
        result = QsfQuestion(state.place)
        if default and scripts.hides_question(code):
            state.lose("A script hides it, so it is not asked, and its default is its answer.")
            result.value = ex.of_text(piping.template(default, state))
        elif question.get("QuestionType") in _BROWSER_DATA:
            self._stimuli.show(_script_blanks(code, state))
        else:
            if default:
                state.lose("Its default answer is not shown.")
            result = self._asked(name, question, code, reached)
        result.path = state.path
        state.converted.setdefault(name, {})[loop] = result
        return result

    def _asked(self, name: str, question: Json, code: str, reached: str) -> QsfQuestion:
        state = self.state
        shown_if = (question.get(key) for key in ("DisplayLogic", "InPageDisplayLogic"))
        condition = ex.all_of([reached, *(conditions.condition(one, state) for one in shown_if)])
        builder = Builder(name, question, _wording(question, state), state)
        scripted = _script_blanks(code, state)
        # What a text prints may be what the questions after it are about.
        own = scripted | reads(builder.words)
        is_new = not own.isdisjoint(state.blanks.keys() - scripted)
        try:
            result = builder.build()
            for part in result.parts:
                _check(part.item)
        except UnknownError as error:
            state.lose(f"It is left out, because {error}.")
            self._stimuli.ask(own, is_new)
            return QsfQuestion(state.place)
        if question.get("QuestionType") == "DB":
            self._stimuli.show(own | reads(as_template(condition)), is_new)
            needs = scripted
        else:
            needs = scripted | self._stimuli.ask(own, is_new)
        rows: dict[str, list[Any]] = {}
        for part in result.parts:
            part.item = item = self._named(part.item, condition)
            state.needs[item["id"]] = set(needs)
            rows.setdefault(part.row or "", []).append(item["id"])
        if len(self.items) > MAX_ITEMS:
            raise InputError(f"the survey is past the limit of {MAX_ITEMS:,} items.")
        result.steps = [part.item["id"] for part in result.parts]
        placing = builder.row_order
        if placing.keys or placing.ids != [name for name in rows if name in placing.ids]:
            result.steps = randomised(placing, rows, state)
        if state.draws:
            result.steps, state.draws = [{"set": state.draws}, *result.steps], {}
        return result

    def _named(self, keys: Json, condition: str) -> Json:
        state, export = self.state, keys.pop("export")
        if state.loop:
            for key in filter(export.get, ("column", "import_id")):
                export[key] = f"{state.loop.id}_{export[key]}"
        is_display = keys["type"] == "display"
        # A text has no column, so a question that shares its tag keeps the id.
        shares = is_display and state.tags[export["column"].strip().casefold()] > 1
        name = state.item_id(export["column"] + "_text" * shares)
        item = {"id": name} | keys | ({} if is_display else {"export": export})
        if (condition := ex.all_of([condition, item.get("if", ex.TRUE)])) != ex.TRUE:
            item["if"] = condition
        if keys["type"] == "number":
            state.numbers.add(ex.answer(name))
        self.items.append(item)
        return item


def _pages(block: Json) -> tuple[dict[str, Json], set[str]]:
    """Each question's entry in the block, and the questions that end a page."""
    elements: dict[str, Json] = {}
    last = set()
    for element in entries(block.get("BlockElements")):
        if "QuestionID" in element:
            elements[text(element["QuestionID"])] = element
        elif elements:
            last.add(next(reversed(elements)))
    return elements, last


def _wording(question: Json, state: ConversionState) -> str:
    words = piping.template(text(question.get("QuestionText")), state)
    if question.get("Graphics"):
        # A graphic without text has its file's name in place of the text.
        name = piping.picture(state, name=text(question.get("GraphicsDescription")))
        kept = "" if question.get("SubSelector") == "WOTXB" else words
        words = f"{kept}\n[Image: {{{{ {name} }}}}]".strip()
    if question.get("Files") or question.get("Selector") == "FLB":
        words += f"\n[File: {{{{ {piping.picture(state, 'file')} }}}}]"
    return words


def _script_blanks(code: str, state: ConversionState) -> set[str]:
    if not scripts.changes_content(code):
        if code:
            state.lose("Its JavaScript is not run.")
        return set()
    hint = "Put what the script shows into the item's text, and then write true."
    return {state.blank("script", "Its JavaScript, which changes the page, is not run.", hint)}


def _check(keys: Json) -> None:
    """One question that the instrument would refuse must not stop the rest."""
    if keys["type"] != "display":
        keys["text"] = keys["text"] or "Please answer."
        try:
            Instrument(name="survey", items=[{"id": "it"} | keys])
        except InputError as error:
            problem = error.problem.removeprefix("items.1.").removeprefix("it: ").rstrip(".")
            raise UnknownError(f"no item can be like it ({problem})") from None


def _skips(element: Json, question: QsfQuestion, state: ConversionState) -> list[tuple[str, str]]:
    """The first skip whose test holds is taken, and none from a question that was not shown."""
    found: list[tuple[str, str]] = []
    earlier: list[str] = []
    for skip in entries(element.get("SkipLogic")):
        name = text(skip.get("Condition"))
        written = {
            "LogicType": "Question",
            "LeftOperand": skip.get("Locator") or skip.get("ChoiceLocator"),
            "Operator": name,
            "RightOperand": skip.get("Value", skip.get("RightOperand")),
            "Description": skip.get("Description"),
        }
        holds = conditions.test(written, state)
        if name != "Selected" and question.parts:
            holds = ex.all_of([locators.shown(question), holds])
        if holds not in earlier:
            taken = ex.all_of([*map(ex.negated, earlier), holds])
            found.append((text(skip.get("SkipToDestination")), taken))
        earlier.append(holds)
    return found


def _passes(
    kind: str, looping: Json, state: ConversionState
) -> dict[str, tuple[dict[str, Any], str]]:
    """Each pass of a loop by its id: its fields, and the condition under which it is made."""
    static = {
        name: {key: text(value) for key, value in table(fields).items()}
        for name, fields in table(looping.get("Static")).items()
    }
    if kind == "Static" and static:
        return {name: (fields, ex.TRUE) for name, fields in static.items()}
    if kind != "Question":
        raise UnknownError(f"fields of a kind that Panelist does not know ({kind})")
    address = text(looping.get("Locator"))
    locator = locators.Locator(address, state)
    if not locator.passes:
        raise UnknownError("a later question")
    source = locator.passes[0]
    if locator.keys[:1] != ["MergeOnNumericResponse"]:
        return {
            one.id: (static.get(one.id, {}) | {"1": one}, one.condition)
            for one in locators.group(source, locator.keys)
        }
    most = re.search(r"[?&]v=(\d+)", address)
    count = locators.value(source, "ChoiceTextEntryValue", locator.keys[1:])
    fixed = number(state.constants.get(count, ex.constant(count)))
    if not (size := whole(most[1]) if most else len(static)):
        raise UnknownError("a number with no upper limit")
    size = min(size, 2 * MAX_ITEMS + 1, size if fixed is None else int(fixed))
    return {
        str(n): (
            static.get(str(n), {}) | {"1": str(n)},
            f"{count}|float(0) >= {n}" if fixed is None else ex.TRUE,
        )
        for n in range(1, size + 1)
    }
