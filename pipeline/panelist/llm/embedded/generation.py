"""A loaded model's three abilities: read a prompt, weigh given continuations, write its own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from random import Random
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from panelist.files.hashing import digest
from panelist.llm.base import Fault
from panelist.llm.embedded.architecture import Architecture
from panelist.llm.embedded.chat import Chat
from panelist.llm.embedded.checkpoint import Converted, read_json
from panelist.llm.embedded.decoder import Decoder, Logits, Memory, Tokens
from panelist.llm.embedded.sampling import Sampler, draw

T = TypeVar("T")

_CHUNK = 128
_BATCH = 96
_BATCH_BYTES = 2**29
_CACHE_BYTES = 2**29


class Cache:
    """Keeps what was used most lately, up to a total size. Threads may share it."""

    def __init__(self, limit: int, size: Callable[[Any], int] | None = None) -> None:
        self._entries: LRUCache[str, Any] = LRUCache(limit, size)
        self._lock = Lock()

    def get(self, key: str) -> Any:
        with self._lock:
            return self._entries.get(key)

    def put(self, key: str, value: T) -> T:
        with self._lock:
            if self._entries.getsizeof(value) <= self._entries.maxsize:
                self._entries[key] = value
        return value


class State(NamedTuple):
    """The model after some tokens: `shared` is a prefix that other states continue too."""

    key: str
    shared: Memory
    own: Memory
    logits: Logits


@dataclass(slots=True)
class Completion:
    """A text being written. `finish_reason` is stop, or length where `limit` cut it."""

    sampler: Sampler
    random: Random
    limit: int
    is_whole: Callable[[list[int]], bool] = lambda tokens: False
    tokens: list[int] = field(default_factory=list)
    finish_reason: str = "stop"


class Generator:
    def __init__(self, model: Converted) -> None:
        self.title = model.title
        self.chat = Chat(model.folder)
        shape = Architecture.read(read_json(model.folder / "config.json"))
        self.context = shape.context
        self.decoder = Decoder(model.folder, shape)
        self._states = Cache(_CACHE_BYTES, lambda parts: sum(part.nbytes for part in parts))

    def require_room(self, tokens: int) -> None:
        if tokens > self.context:
            raise Fault(
                "rejected",
                f"The prompt and its answer need {tokens:,} tokens, and the model's context holds "
                f"{self.context:,}. Shorten the prompt, or name a model with a longer context.",
            )

    def prefix(self, tokens: Tokens) -> State:
        """Read what many texts begin with. In chunks, so a growing conversation is read once."""
        nothing = self.decoder.nothing
        state = State("", nothing, nothing, np.zeros(0, np.float32))
        for start in range(0, len(tokens), _CHUNK):
            key, shared, own, logits = self.extend(state, tokens[start : start + _CHUNK])
            state = State(f"{key}.", np.concatenate([shared, own], axis=3), nothing, logits)
        return state

    def extend(self, state: State, tokens: Tokens) -> State:
        if not tokens:
            return state
        key = digest(state.key, tokens)
        new, logits = self._states.get(key) or self._states.put(
            key, self.decoder.read(tokens, state.shared, state.own)
        )
        return State(key, state.shared, np.concatenate([state.own, new], axis=3), logits)

    def weigh(
        self, state: State, options: Sequence[Tokens], sampler: Sampler
    ) -> NDArray[np.float64]:
        """Each continuation's probability when sampling is confined to them, as a grammar does.

        Wherever options part, the tokens that lead on to one share all the probability. So an
        option is not penalised for its length. None may be a prefix of another.
        """
        if len(options) == 1:
            return np.ones(1)
        stem = common_prefix(options)
        state, rests = self.extend(state, stem), [option[len(stem) :] for option in options]
        forks = sorted({rest[0] for rest in rests})
        probabilities = np.zeros(len(options))
        for token, probability in zip(
            forks, sampler.probabilities(state.logits[forks]), strict=True
        ):
            if probability > 0:
                under = [index for index, rest in enumerate(rests) if rest[0] == token]
                probabilities[under] = probability * self.weigh(
                    state, [rests[i] for i in under], sampler
                )
        return probabilities

    def write(self, jobs: Iterable[tuple[State, Completion]], longest: int) -> None:
        """Fill each text. All states share one prefix, and reach `longest` tokens beyond it."""
        rows = min(max(_BATCH_BYTES // (longest * self.decoder.token_bytes), 1), _BATCH)
        waiting: Iterator[tuple[State, Completion]] = iter(jobs)
        while batch := list(islice(waiting, rows)):
            self.decoder.write(
                batch[0][0].shared,
                [(state.own, state.logits) for state, _ in batch],
                [self._writer(text) for _, text in batch],
            )

    def _writer(self, text: Completion) -> Callable[[Logits], int | None]:
        def choose(logits: Logits) -> int | None:
            token = draw(text.sampler.probabilities(logits[: self.chat.vocabulary]), text.random)
            if token in self.chat.stops:
                return None
            text.tokens.append(token)
            if text.is_whole(text.tokens):
                return None
            if len(text.tokens) < text.limit:
                return token
            text.finish_reason = "length"
            return None

        return choose


def common_prefix(sequences: Sequence[Tokens]) -> Tokens:
    first, last = min(sequences), max(sequences)
    return first[: next((i for i, token in enumerate(first) if token != last[i]), len(first))]
