"""A respondent's way through the waves: all of its conversations, one after another.

A conversation keeps the id that it has in a study without waves, unless it is told or remembers
something more. So a first wave costs nothing anew, and neither does a wave that an edit left alone.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

from panelist.design.columns import WAVE
from panelist.design.prompts.context import Context
from panelist.design.prompts.grid import Grid, Prompt
from panelist.design.prompts.pages import Page
from panelist.design.prompts.request import Message
from panelist.design.prompts.turns import (
    FlowTurn,
    Skipped,
    Turn,
    closed,
    first_turn,
    items_alone,
)
from panelist.design.waves.recall import answer_line, recalled, wave_prompt
from panelist.design.waves.wave import Wave
from panelist.errors import InputError
from panelist.files.hashing import digest
from panelist.questionnaire.question import Value
from panelist.questionnaire.routing.interview import NOT_REACHED, NOT_SHOWN, TEMPLATE_ERROR
from panelist.questionnaire.routing.values import NOTHING, Unknown, as_answer

# Items that are not asked, under the labels of their conversation.
Unasked = Sequence[tuple[dict[str, Any], Skipped]]
_LOST = Unknown(NOT_REACHED, True)


class Course(NamedTuple):
    """One variant on one model: each of its conversations, by its wave and its index in the grid.

    `calls` is the most that they take.
    """

    stops: tuple[tuple[Wave, int], ...]
    calls: int


class Past(NamedTuple):
    """What a respondent has been through.

    `answers` are those that some prompt reads, by wave, instrument and item. `lines` has each
    wave's answers in words, and `messages` the conversations, which `key` names. `openings` are
    the ids that the conversations began with.
    """

    answers: Mapping[tuple[str, str, str], Any] = {}
    lines: tuple[tuple[str, ...], ...] = ()
    messages: tuple[Message, ...] = ()
    key: str = ""
    openings: tuple[str, ...] = ()
    calls: int = 0


class Setting(NamedTuple):
    """What all conversations of a wave begin from. `key` is empty where the wave adds nothing."""

    wave: Wave
    context: Context
    key: str


@dataclass(slots=True)
class WaveTurn:
    """A `turn` of the conversation at `stop` of a course. `unasked` were passed on the way to it.

    `ending` is for the job, to keep what a reading of the reply led to.
    """

    turn: Turn | FlowTurn
    course: Course
    stop: int
    setting: Setting
    past: Past
    unasked: Unasked = ()
    ending: tuple[object, Unasked] | None = None

    @property
    def page(self) -> Page:
        return self.turn.page

    @property
    def is_void(self) -> bool:
        """Whether the respondent is shown nothing in any wave, so that this is never sent."""
        return isinstance(self.turn, FlowTurn) and self.turn.is_void

    @property
    def is_last(self) -> bool:
        goes_on = self.turn.interview if isinstance(self.turn, FlowTurn) else self.turn.later
        return self.is_void or (self.stop + 1 == len(self.course.stops) and not goes_on)

    @property
    def spare(self) -> int:
        return self.course.calls - self.past.calls - (not self.is_void)


class Panel:
    def __init__(self, grid: Grid) -> None:
        self._grid, self._memory = grid, grid.study.spec.memory
        self._alone = lru_cache(1024)(partial(items_alone, grid))
        self._read = {(n.wave, n.instrument.name) for w in grid.schedule.waves for n in w.needs}
        self.courses = dict(self._courses())

    def _courses(self) -> Iterator[tuple[tuple[str, str], Course]]:
        grid, indices = self._grid, defaultdict(list)
        for index, one in enumerate(grid.conversations):
            indices[one.form, one.model.title].append(index)
        for variant in grid.study.variants:
            asked = [(w, f) for w in grid.schedule.waves for f in grid.schedule.forms(w, variant)]
            calls = sum(grid.calls_of(form)[1] for _, form in asked)
            for title in (model.title for model in grid.study.spec.models if asked):
                stops = ((wave, at) for wave, form in asked for at in indices[form, title])
                yield (variant, title), Course(tuple(stops), calls)

    def first_turns(self, holds: Callable[[str], bool]) -> Iterator[WaveTurn | Turn | FlowTurn]:
        """The turn that begins each course. An open-ended task stands apart, in the first wave."""
        grid = self._grid
        for prompt, repeats in grid.walk():
            own = prompt.conversation
            course = None if own.form.task else self.courses[own.form.variant, own.model.title]
            if course and own is not grid.conversations[course.stops[0][1]]:
                continue
            for repeat in (r for r in repeats if holds(f"{prompt.respondent}-{r}")):
                if course:
                    yield self.begin(course, prompt.place, repeat)
                else:
                    yield self._plain(prompt, repeat, grid.schedule.waves[0])

    def begin(self, course: Course, place: tuple[int, int], repeat: int) -> WaveTurn:
        found, unasked = self._onward(course, 0, place, repeat, None, Past(), [])
        if found:
            return found
        wave, index = course.stops[0]
        turn = self._plain(self._grid.prompt(*place, index), repeat, wave)
        key, _, numbers = turn.id.partition("-")
        name = f"{digest(key, WAVE)}-{numbers}"
        void = FlowTurn(
            name, turn.prompt, turn.page, turn.request, turn.labels, (), None, None, 0, True
        )
        return WaveTurn(void, course, 0, Setting(wave, turn.prompt.context, ""), Past(), unasked)

    def after(
        self,
        own: WaveTurn,
        reply: str | None,
        values: Sequence[Value | None],
        specified: Sequence[str | None] | None = None,
    ) -> tuple[WaveTurn | None, Unasked]:
        """The next turn, given the page's values, and the items that are settled unasked here."""
        turn, past = own.turn, self._noted(own, values, specified)
        unasked: list[tuple[dict[str, Any], Skipped]] = []
        following: Turn | FlowTurn | None = None
        if isinstance(turn, Turn):
            following = turn.after(reply) if turn.later else None
        elif turn.interview:
            step = turn.interview.after(values, specified)
            past = self._passed(past, turn, step.skipped)
            following = turn.after(reply, step) if step.shown else None
            unasked = [(turn.labels, step.skipped)]
        if following:
            return WaveTurn(following, own.course, own.stop, own.setting, past, unasked), ()
        if self._memory == "conversation":
            key, messages = closed(turn, reply)
            context = own.setting.context
            start = len(context.history) + (messages[0].role == "system")
            past = past._replace(
                messages=past.messages + messages[start:], key=digest(past.key, key)
            )
        place, repeat = turn.prompt.place, turn.labels["repeat"]
        return self._onward(own.course, own.stop + 1, place, repeat, own.setting, past, unasked)

    def _noted(
        self, own: WaveTurn, values: Sequence[Value | None], specified: Sequence[str | None] | None
    ) -> Past:
        page, past = own.page, own.past._replace(calls=own.past.calls + 1)
        where, instrument = (own.setting.wave.name, page.form.name), page.form.instrument
        if where not in self._read and self._memory != "answers":
            return past
        answers, lines = dict(past.answers), []
        for at, (question, value) in enumerate(zip(page.questions, values, strict=True)):
            item, answer = instrument.items[page.items[at]], _LOST
            if value is not None:
                labels = dict(zip(page.codes[at], (o[1] for o in question.options), strict=True))
                words = specified[at] if specified else None
                answer = as_answer(value, labels, instrument.no_answer_of(item), words)
                lines += [answer_line(question, answer)] if self._memory == "answers" else []
            if where in self._read:
                answers[*where, item.id] = answer
        return past._replace(answers=answers, lines=(*past.lines[:-1], (*past.lines[-1], *lines)))

    def _passed(self, past: Past, turn: Turn | FlowTurn, skipped: Skipped) -> Past:
        form = turn.page.form
        if (where := (turn.labels[WAVE], form.name)) not in self._read:
            return past
        items = form.instrument.items
        lost = {(*where, items[at].id): Unknown(why) for at, why in skipped if why != NOT_SHOWN}
        return past._replace(answers={**past.answers, **lost})

    def _onward(
        self,
        course: Course,
        start: int,
        place: tuple[int, int],
        repeat: int,
        setting: Setting | None,
        past: Past,
        unasked: list[tuple[dict[str, Any], Skipped]],
    ) -> tuple[WaveTurn | None, Unasked]:
        """The first conversation from `start` on that shows something."""
        lost: str | None = None
        for stop, (wave, index) in enumerate(course.stops[start:], start):
            prompt = self._grid.prompt(*place, index)
            if setting is None or setting.wave is not wave:
                # With a memory, what follows a lost wave would be about an event never told.
                is_cut_off = lost and self._memory != "none"
                told = Unknown(NOT_REACHED) if is_cut_off else self._prompt(wave, place, past)
                lost = told.status if isinstance(told, Unknown) else None
                setting = self._setting(wave, prompt.context, "" if lost else str(told), past)
                past = past._replace(lines=(*past.lines, ()))
            turn = self._plain(prompt, repeat, wave)
            skipped = turn.skipped if isinstance(turn, FlowTurn) else ()
            skipped = [(item, lost) for item in prompt.conversation.items] if lost else skipped
            past = self._passed(past, turn, skipped)
            unasked.append((turn.labels, skipped))
            if not (lost or (isinstance(turn, FlowTurn) and turn.is_void)):
                turn, past = _placed(turn, setting, past)
                return WaveTurn(turn, course, stop, setting, past, unasked), ()
        return None, unasked

    def _plain(self, prompt: Prompt, repeat: int, wave: Wave) -> Turn | FlowTurn:
        turn = first_turn(self._grid, prompt, repeat, self._alone)
        turn.labels[WAVE] = wave.name
        return turn

    def _prompt(self, wave: Wave, place: tuple[int, int], past: Past) -> str | Unknown:
        if wave.prompt is None:
            return ""
        variables = self._grid.contexts.variables(*place)
        try:
            return wave_prompt(wave, variables, lambda *key: past.answers.get(key, NOTHING))
        except InputError:
            return Unknown(TEMPLATE_ERROR)

    def _setting(self, wave: Wave, context: Context, prompt: str, past: Past) -> Setting:
        lead = "\n\n".join(filter(None, (recalled(past.lines), prompt)))
        if not (lead or past.key):
            return Setting(wave, context, "")
        context = replace(context, history=context.history + past.messages, lead=lead)
        return Setting(wave, context, digest(past.key, lead))


def _placed(turn: Turn | FlowTurn, setting: Setting, past: Past) -> tuple[Turn | FlowTurn, Past]:
    """A conversation's first turn with its wave's memory and prompt, under an id of its own."""
    key, _, numbers = turn.id.partition("-")
    opening = f"{digest(key, setting.key) if setting.key else key}-{numbers}"
    # With no memory, two waves can be asked the very same thing.
    again = past.openings.count(opening)
    name = f"{digest(key, setting.key, again)}-{numbers}" if again else opening
    request = turn.page.request(setting.context) if setting.key else turn.request
    past = past._replace(openings=(*past.openings, opening))
    if isinstance(turn, Turn):
        return turn._replace(id=name, request=request), past
    return replace(turn, id=name, request=request), past
