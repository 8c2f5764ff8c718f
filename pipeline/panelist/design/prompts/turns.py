"""The grid as calls: each turn of each respondent's conversations, under the id of its content."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from panelist.design.prompts.grid import Grid, Prompt
from panelist.design.prompts.pages import Form, Page
from panelist.design.prompts.request import Message, Request
from panelist.files.hashing import digest
from panelist.questionnaire.formats.grammar.thinking import without_blocks
from panelist.questionnaire.formats.reading import spoken, within_limit
from panelist.questionnaire.routing.chance import Chance
from panelist.questionnaire.routing.interview import Interview
from panelist.questionnaire.routing.script import ShownItem

_SILENCE = "(no answer)"
# An item's index in its instrument, and why it is not asked.
Skipped = Sequence[tuple[int, str]]


class Turn(NamedTuple):
    """One call. It shows `page`, and `later` pages follow in the same conversation."""

    id: str
    prompt: Prompt
    page: Page
    request: Request
    labels: dict[str, Any]
    later: tuple[Page, ...]

    def after(self, reply: str | None) -> "Turn":
        name, request = _following(self, self.later[0], reply)
        return Turn(name, self.prompt, self.later[0], request, self.labels, self.later[1:])


@dataclass(slots=True)
class FlowTurn:
    """One call of a flow. Where a next page depends on its reply, `interview` leads to it.

    `spare` is how many more calls the plan allows its conversation. A turn that `is_void` shows
    nothing and is never sent: it stands for the rows of a conversation that the flow skips whole.
    `ending` is for the job, to keep what a reading of the reply led to.
    """

    id: str
    prompt: Prompt
    page: Page
    request: Request
    labels: dict[str, Any]
    skipped: Skipped
    interview: Interview | None
    draw: str | None
    spare: int
    is_void: bool = False
    ending: tuple[object, Skipped] | None = None

    def after(self, reply: str | None, step: Interview) -> "FlowTurn":
        page = self.page.form.page(tuple(step.shown), step.before, self.draw)
        name, request = _following(self, page, reply)
        onward = None if step.is_last else step
        return FlowTurn(
            name, self.prompt, page, request, self.labels, step.skipped, onward, self.draw,
            self.spare - 1,
        )  # fmt: skip


def first_turns(
    grid: Grid, holds: Callable[[str], bool], only: Callable[[Form], bool] | None = None
) -> Iterator[Turn | FlowTurn]:
    """The turn that begins each conversation, for the respondents that `holds` takes.

    `only` narrows them to some forms.
    """
    # Under `single`, one walk through a flow serves a conversation for each of its items.
    alone = lru_cache(1024)(partial(items_alone, grid))
    for prompt, repeats in grid.walk():
        form, requests = prompt.conversation.form, dict[Page, Request]()
        for repeat in () if only and not only(form) else repeats:
            if not holds(f"{prompt.respondent}-{repeat}"):
                continue
            turn = first_turn(grid, prompt, repeat, alone)
            if isinstance(turn, FlowTurn) and not (turn.interview or turn.is_void):
                # Repeats that share the request itself can go as one, with `n`.
                turn.request = requests.setdefault(turn.page, turn.request)
            yield turn


def first_turn(
    grid: Grid, prompt: Prompt, repeat: int, alone: Callable[..., dict[int, ShownItem | str]]
) -> Turn | FlowTurn:
    """`alone` is `items_alone` for this grid."""
    form, flows = prompt.conversation.form, grid.flows
    labels = {"respondent_id": f"{prompt.respondent}-{repeat}", **prompt.labels, "repeat": repeat}
    if form.script or flows.columns:
        who = f"{prompt.context.key}-{_occurrence(prompt)}"
        chance, columns = flows.drawn(*prompt.place, who, repeat)
        labels |= columns
    if form.script:
        return _first_of_flow(grid, prompt, labels, chance, alone)
    return _first(grid, prompt, labels, repeat)


def _occurrence(prompt: Prompt) -> str:
    return prompt.key.rpartition("-")[2].partition(".")[0]


def _first(grid: Grid, prompt: Prompt, labels: dict[str, Any], repeat: int) -> Turn:
    conversation = prompt.conversation
    name, pages, request = f"{prompt.key}-{repeat}", conversation.pages, prompt.request
    if conversation.form.is_shuffled:
        # From the context alone, so that every model sees the same order.
        seed = grid.study.spec.seed
        draw = digest(seed, prompt.context.key, _occurrence(prompt), repeat, pages[0].key)
        pages = conversation.form.pages(conversation.items, draw)
        name, request = _renamed(name, pages[0]), pages[0].request(prompt.context)
    return Turn(name, prompt, pages[0], request, labels, pages[1:])


def _first_of_flow(
    grid: Grid,
    prompt: Prompt,
    labels: dict[str, Any],
    chance: Chance,
    alone: Callable[..., dict[int, ShownItem | str]],
) -> FlowTurn:
    conversation, name = prompt.conversation, f"{prompt.key}-{labels['repeat']}"
    form, onward = conversation.form, None
    if form.ask.presentation == "single":
        item = conversation.items[0]
        fate, most = alone(form, prompt.place, chance)[item], 1
        shown, skipped = ([], [(item, fate)]) if isinstance(fate, str) else ([fate], [])
    else:
        step = form.interview(chance, grid.contexts.variables(*prompt.place))
        shown, skipped, most = step.shown, step.skipped, grid.paths[form].longest.calls
        onward = None if step.is_last else step
    if not shown:
        name, page = _renamed(name, None), conversation.pages[0]
        return FlowTurn(name, prompt, page, prompt.request, labels, skipped, None, None, most, True)
    draw = chance.seed if form.ask.option_order == "shuffled" else None
    page = form.page(tuple(shown), 0, draw)
    # The id is the page's own, as if there were no flow, so no later step can change it.
    if (key := grid.opening_key(page, conversation.model)) in grid.fixed_keys:
        key = digest(key)
    name = f"{digest(prompt.context.key, key)}-{name.partition('-')[2]}"
    request = page.request(prompt.context)
    return FlowTurn(name, prompt, page, request, labels, skipped, onward, draw, most - 1)


def items_alone(
    grid: Grid, form: Form, place: tuple[int, int], chance: Chance
) -> dict[int, ShownItem | str]:
    """Each item as it is shown, or why it is not."""
    step = form.interview(chance, grid.contexts.variables(*place))
    return {**dict(step.skipped), **{one.index: one for one in step.shown}}


def _following(turn: Turn | FlowTurn, page: Page, reply: str | None) -> tuple[str, Request]:
    earlier, after = _answered(turn, reply)
    return _renamed(turn.id, page, after), page.request(turn.prompt.context, earlier)


def closed(turn: Turn | FlowTurn, reply: str | None) -> tuple[str, tuple[Message, ...]]:
    """The key and the messages of a conversation that ends with this reply."""
    messages, after = _answered(turn, reply)
    return digest(turn.id.partition("-")[0], after), messages


def _answered(turn: Turn | FlowTurn, reply: str | None) -> tuple[tuple[Message, ...], str]:
    """The messages with the reply, and the reply as ids take it."""
    # Providers refuse an empty turn, so a silence is written out.
    said = spoken(reply).strip() or _SILENCE
    # The id is not made from `said`, or each new way to mark thinking would buy turns again.
    after = within_limit(without_blocks(reply or "")).strip() or _SILENCE
    return (*turn.request.messages, Message("assistant", said)), after


def _renamed(name: str, page: Page | None, said: str = "") -> str:
    """The id of a call that shows `page` after `said`, with the same occurrence and repeat."""
    key, _, numbers = name.partition("-")
    return f"{digest(key, page and page.key, said)}-{numbers}"
