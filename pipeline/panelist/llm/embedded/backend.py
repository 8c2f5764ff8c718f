"""The backend for a language model that runs in this process."""

import asyncio
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from threading import Lock
from typing import TYPE_CHECKING

from panelist.design.model import Model
from panelist.design.prompts.request import Message, Request
from panelist.errors import PanelistError
from panelist.llm.base import Fault, ModelInput, Reply, Response
from panelist.llm.embedded.questions.wording import as_said, word
from panelist.llm.embedded.settings import Settings
from panelist.questionnaire.types import TYPES

if TYPE_CHECKING:
    from panelist.llm.embedded.questions.answering import Answerer

# Each thread holds a batch in memory, and beyond this many they only wait for that memory.
_MAX_THREADS = 16
_SMALL_BILLIONS = 3
_PIECES = (
    " Lists and allocations are drawn one option at a time. Numbers and open answers are drawn "
    "again until they are valid."
)


class EmbeddedBackend:
    def __init__(self, model: Model, key: str | None = None) -> None:
        self._name, self._settings = model.name, Settings.of(model)
        self._threads = ThreadPoolExecutor(self.max_concurrency, "panelist-model")
        self._loading = Lock()
        self._loaded: Answerer | None = None
        self._failure: str | None = None

    @property
    def method(self) -> str:
        settings = self._settings
        name = Path(self._name).name if Path(self._name).is_absolute() else self._name
        weights = " in 8-bit arithmetic" if settings.precision == "int8" else ""
        parts = [f"{name} answers on this machine{weights}."]
        if mapping := settings.yes_no:
            steps = len(mapping.scale) - 1
            parts.append(
                f'It is shown each item with "{mapping.question}", without the instructions or '
                f"options. From the scale's start, the score takes each of {steps} steps with "
                f"the model's probability of yes, a Binomial({steps}, P(yes)) draw. So it is a "
                "mapping, not the model's own choice of an option."
            )
        else:
            way = "label (by number where labels are missing or repeated)"
            parts.append(
                "Each score is a seeded draw from the model's probabilities for the item's "
                f"options, chosen by {way if settings.answer_with == 'labels' else 'number'}."
            )
        parts.append(
            "Each item's score is drawn by itself, so in repeats of one prompt the items do not "
            "correlate, unless they are asked in sequence. Any explanation is written after the "
            "draw, to fit it."
        )
        if pool := settings.explanation_pool:
            shared = "its explanation" if pool == 1 else f"{pool} explanations"
            parts.append(f"Repeats that give the same answer share {shared}.")
        size = re.search(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([mb])(?![a-z])", Path(name).name.lower())
        if not size:
            parts.append(
                f"A model of under {_SMALL_BILLIONS} billion parameters only shows the workflow."
            )
        elif float(size[1]) / (1000 if size[2] == "m" else 1) < _SMALL_BILLIONS:
            parts.append("A model this small only shows the workflow: draw no conclusions from it.")
        return " ".join(parts)

    @property
    def max_concurrency(self) -> int:
        allowed = getattr(os, "sched_getaffinity", None)
        return min(len(allowed(0)) if allowed else os.cpu_count() or 1, _MAX_THREADS)

    def check(self, request: Request) -> None:
        """Raise the fatal `Fault` of a request that cannot be honoured, without the model."""
        if request.parts:
            word(request.parts, self._settings)
        elif request.schema or request.logprobs:
            wanted = "enforce a JSON schema on" if request.schema else "give log-probabilities for"
            raise Fault(
                "fatal",
                f"An embedded model cannot {wanted} free text. Serve the model with llama.cpp, "
                "vLLM or Ollama, and give the study its `base_url`.",
            )

    def model_input(self, request: Request) -> ModelInput:
        """The context, and then a turn for each item. The model reads one such turn at a time."""
        if not (parts := request.parts):
            return ModelInput(request.messages)
        turns = [Message("user", w.preamble + w.item) for w in word(parts, self._settings)]
        alone = " It reads each item's turn alone, after the persona." * (len(turns) > 1)
        pieces = _PIECES * any(not TYPES[question.type].is_code for question in parts.questions)
        return ModelInput((*map(as_said, parts.context), *turns), method=alone + pieces)

    async def send(self, request: Request, max_tokens: int, seeds: Sequence[int]) -> Response:
        self.check(request)
        work = self._threads.submit(self._reply, request, max_tokens, seeds)
        return Response(await asyncio.wrap_future(work))

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._loaded:
            self._loaded.engine.decoder.interrupt()
        self._loaded, self._failure = None, "The embedded model has been closed."

    def _reply(self, request: Request, max_tokens: int, seeds: Sequence[int]) -> list[Reply]:
        from panelist.llm.embedded.generation import Completion

        respondents = self._load()
        if request.parts:
            return respondents.answer(request.parts, seeds)
        engine = respondents.engine
        prompt = engine.chat.encode(engine.chat.prompt(request.messages))
        engine.require_room(len(prompt) + 1)
        limit = min(max_tokens, engine.context - len(prompt))
        state = engine.prefix(prompt)
        texts = [Completion(respondents.chooser, Random(str(seed)), limit) for seed in seeds]
        engine.write([(state, text) for text in texts], limit)
        return [
            Reply(
                engine.chat.decode(text.tokens),
                text.finish_reason,
                engine.title,
                input_tokens=len(prompt),
                output_tokens=len(text.tokens),
            )
            for text in texts
        ]

    def _load(self) -> "Answerer":
        # Planning a study builds the backend, and should not wait for these libraries.
        from panelist.llm.embedded.checkpoint import prepare
        from panelist.llm.embedded.generation import Generator
        from panelist.llm.embedded.questions.answering import Answerer

        settings = self._settings
        with self._loading:
            if not self._loaded and not self._failure:
                try:
                    converted = prepare(self._name, settings.revision, settings.precision)
                    self._loaded = Answerer(Generator(converted), settings)
                except (PanelistError, OSError) as error:
                    self._failure = f"The embedded model '{self._name}' cannot be loaded: {error}"
            if self._failure or not self._loaded:
                raise Fault("fatal", str(self._failure))
            return self._loaded
