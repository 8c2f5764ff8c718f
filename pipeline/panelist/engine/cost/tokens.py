"""How many tokens a request takes, as far as can be told without the model's tokenizer."""

import orjson

from panelist.dataset.calls.attempt import Attempt
from panelist.design.prompts.request import Request
from panelist.llm.base import Reply

# As English runs.
BYTES_A_TOKEN = 4
_CONTEXT_SIZES = [2**power for power in range(8, 21)]
_LONGER = "Give it a longer context: for Ollama, set OLLAMA_CONTEXT_LENGTH."


def size_of(request: Request) -> int:
    """The prompt's length in bytes, which tokens follow better than characters in any script."""
    size = len(orjson.dumps(request.schema)) if request.schema else 0
    for _, text in request.messages:
        size += (len(text) if text.isascii() else len(text.encode())) + 16
    return size


class TokenBounds:
    """Upper bounds for one model, tightened by the counts that its server reports."""

    def __init__(self) -> None:
        self._tokens_a_byte: float | None = None
        self.longest_output = self._first_count = 0
        # Some gateways report one made-up count for every prompt.
        self.counts_vary = False

    def most_input(self, size: int) -> float:
        return size * 1.25 * self._tokens_a_byte if self._tokens_a_byte else size / 2 + 100

    def learn(self, size: int, replies: list[Reply]) -> None:
        if tokens := replies[0].input_tokens:
            self._tokens_a_byte = max(self._tokens_a_byte or 0, tokens / size)
            self._first_count = self._first_count or tokens
            self.counts_vary |= tokens != self._first_count
        for reply in replies:
            self.longest_output = max(self.longest_output, reply.output_tokens or 0)


def prompt_cut(request: Request, size: int, reported: int | None) -> tuple[bool, str | None]:
    """Whether the server surely cut the prompt, and a note where it may have.

    A prompt has no fewer tokens than words. A count below that is suspect, and one that also stops
    at a usual context size is a cut.
    """
    if not reported or reported * 4.8 > size:
        return False, None
    words = sum(len(content.split()) for _, content in request.messages)
    at_limit = any(0.98 * limit <= reported <= limit + 4 for limit in _CONTEXT_SIZES)
    short = reported < 0.9 * words
    if not short and not (at_limit and reported > 2000):
        return False, None
    return short and at_limit, (
        f"The server counted {reported:,} tokens in a prompt of {words:,} words, so it "
        f"{'has' if short and at_limit else 'may have'} cut (truncated) the prompt. {_LONGER}"
    )


def turns_dropped(request: Request, earlier: Attempt, reported: int | None) -> str | None:
    """A note where a conversation's turn lacks some of those before it.

    Its prompt is the `earlier` turn's and two messages more, so the server's count must have grown
    by their words at least. One that was too low before may leave out cached tokens.
    """
    if earlier.status == "prompt_cut":
        return f"The server cut an earlier turn of this conversation. {_LONGER}"
    if not (reported and (before := earlier.input_tokens)):
        return None
    words = [len(content.split()) for _, content in request.messages]
    if before < 0.9 * sum(words[:-2]) or reported - before >= 0.9 * sum(words[-2:]):
        return None
    return (
        f"The server counted {reported:,} tokens, after {before:,} in the turn before, so it has "
        f"dropped some of the conversation. {_LONGER}"
    )
