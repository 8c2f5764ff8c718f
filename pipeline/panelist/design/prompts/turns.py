"""The grid as calls: each turn of each respondent's conversations, under the id of its content."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from panelist.design.prompts.grid import Grid, Prompt
from panelist.design.prompts.pages import Page
from panelist.design.prompts.request import Message, Request
from panelist.files.hashing import digest
from panelist.questionnaire.formats.grammar.thinking import without_blocks
from panelist.questionnaire.formats.reading import spoken, within_limit

_SILENCE = "(no answer)"


class Turn(NamedTuple):
    """One call. It shows the first of `pages`, and the others follow in the same conversation."""

    id: str
    prompt: Prompt
    pages: tuple[Page, ...]
    request: Request
    labels: dict[str, Any]

    def after(self, reply: str | None) -> "Turn":
        # Providers refuse an empty turn, so a silence is written out.
        said, pages = spoken(reply).strip() or _SILENCE, self.pages[1:]
        earlier = (*self.request.messages, Message("assistant", said))
        request = pages[0].request(self.prompt.context, earlier)
        # The id is not made from `said`, or each new way to mark thinking would buy turns again.
        after = within_limit(without_blocks(reply or "")).strip() or _SILENCE
        return Turn(_renamed(self.id, pages[0], after), self.prompt, pages, request, self.labels)


def first_turns(grid: Grid, holds: Callable[[str], bool]) -> Iterator[Turn]:
    """The turn that begins each conversation, for the respondents that `holds` takes."""
    for prompt, repeats in grid.walk():
        conversation = prompt.conversation
        for repeat in repeats:
            if not holds(respondent := f"{prompt.respondent}-{repeat}"):
                continue
            labels = {"respondent_id": respondent, **prompt.labels, "repeat": repeat}
            name, pages, request = f"{prompt.key}-{repeat}", conversation.pages, prompt.request
            if conversation.form.is_shuffled:
                # From the context alone, so that every model sees the same order.
                occurrence = prompt.key.rpartition("-")[2].partition(".")[0]
                seed = grid.study.spec.seed
                draw = digest(seed, prompt.context.key, occurrence, repeat, pages[0].key)
                pages = conversation.form.pages(conversation.items, draw)
                name, request = _renamed(name, pages[0]), pages[0].request(prompt.context)
            yield Turn(name, prompt, pages, request, labels)


def _renamed(name: str, page: Page, said: str = "") -> str:
    """The id of a call that shows `page` after `said`, with the same occurrence and repeat."""
    key, _, numbers = name.partition("-")
    return f"{digest(key, page.key, said)}-{numbers}"
