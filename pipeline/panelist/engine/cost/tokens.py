"""How many tokens a request takes, as far as can be told without the model's tokenizer."""

import orjson

from panelist.design.prompts.request import Request
from panelist.llm.base import Reply

# As English runs.
BYTES_A_TOKEN = 4
_CONTEXT_SIZES = [2**power for power in range(8, 21)]


def size_of(request: Request) -> int:
    """The prompt's length in bytes, which tokens follow better than characters in any script."""
    texts = (content for _, content in request.messages)
    size = sum((len(text) if text.isascii() else len(text.encode())) + 16 for text in texts)
    return size + (len(orjson.dumps(request.schema)) if request.schema else 0)


class TokenBounds:
    """Upper bounds for one model, tightened by the counts that its server reports."""

    def __init__(self) -> None:
        self._tokens_a_byte: float | None = None
        self.longest_output = 0

    def most_input(self, size: int) -> float:
        return size * 1.25 * self._tokens_a_byte if self._tokens_a_byte else size / 2 + 100

    def learn(self, size: int, replies: list[Reply]) -> None:
        if tokens := replies[0].input_tokens:
            self._tokens_a_byte = max(self._tokens_a_byte or 0, tokens / size)
        self.longest_output = max(self.longest_output, *(r.output_tokens or 0 for r in replies))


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
        f"{'has' if short and at_limit else 'may have'} cut (truncated) the prompt. Give it a "
        "longer context: for Ollama, set OLLAMA_CONTEXT_LENGTH."
    )
