"""What is put to a model, in no provider's wire format."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Explanation = Literal["after", "before", "none"]


class Message(NamedTuple):
    role: str
    content: str


class Question(NamedTuple):
    """An item as shown: `options` are (code, label) in the order in which they appear."""

    id: str
    text: str
    options: tuple[tuple[int, str], ...]


@dataclass(frozen=True, slots=True)
class Sheet:
    """A questionnaire prompt's parts, for a backend that scores the options itself.

    `context` is all that precedes the questions: the persona, and any earlier turns.
    """

    context: tuple[Message, ...]
    instructions: str
    questions: tuple[Question, ...]
    explanation: Explanation


@dataclass(frozen=True, slots=True)
class Request:
    """One prompt, shared by all of its repeats.

    `answer_tokens` is the room that a whole reply needs, before any reasoning.
    """

    messages: tuple[Message, ...]
    answer_tokens: int
    schema: dict[str, Any] | None = None
    sheet: Sheet | None = None
    logprobs: bool = False
