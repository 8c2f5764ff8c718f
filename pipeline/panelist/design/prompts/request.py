"""What is put to a model, in no provider's wire format."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from panelist.questionnaire.question import Explanation, Question


class Message(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True, slots=True)
class PromptParts:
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
    parts: PromptParts | None = None
    logprobs: bool = False
