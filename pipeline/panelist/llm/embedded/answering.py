"""Answer a questionnaire: weigh each item's options, draw from them, and explain the draw."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panelist.design.prompts.request import Message, PromptParts
from panelist.files.hashing import digest
from panelist.llm.base import Fault, Reply
from panelist.llm.embedded.decoder import Tokens
from panelist.llm.embedded.generation import Cache, Completion, Generator, State, common_prefix
from panelist.llm.embedded.sampling import Sampler, draw
from panelist.llm.embedded.settings import Settings
from panelist.llm.embedded.wording import ItemPrompt, as_said, word

# An entry takes about half a kilobyte.
_REMEMBERED = 200_000


class _OptionProbabilities(NamedTuple):
    """`tokens` is the length of the item's prompt beyond the shared prefix."""

    probabilities: NDArray[np.float64]
    tokens: int


class _Explanation(NamedTuple):
    text: str | None
    tokens: int


class Answerer:
    """Gives the replies to prompts, and remembers what their repeats share."""

    def __init__(self, engine: Generator, settings: Settings) -> None:
        self.engine, self.settings = engine, settings
        self.chooser = Sampler(settings.temperature, settings.top_p, settings.top_k)
        heat = settings.explanation_temperature
        self.explainer = Sampler(
            settings.temperature if heat is None else heat, settings.top_p, settings.top_k
        )
        self.remembered = Cache(_REMEMBERED)

    def answer(self, parts: PromptParts, seeds: Sequence[int]) -> list[Reply]:
        scorer = _ItemScorer(self, parts)
        weighed = [scorer.weigh(item) for item in range(len(parts.questions))]
        answers: list[dict[str, dict[str, Any]]] = [{} for _ in seeds]
        # For each explanation that is needed: its item and option, and who gives it.
        needed: dict[str, tuple[int, int]] = {}
        givers: list[tuple[int, str, str]] = []
        for item, (question, (probabilities, _)) in enumerate(
            zip(parts.questions, weighed, strict=True)
        ):
            codes = [code for code, _ in question.options]
            listed = {
                str(code): float(f"{p:.6g}") for code, p in zip(codes, probabilities, strict=True)
            }
            for row, seed in enumerate(seeds):
                random = Random(f"{seed} {question.id} {question.text}")
                option = draw(probabilities, random)
                answers[row][question.id] = {"score": codes[option], "probabilities": listed}
                if parts.explanation == "after":
                    pool = self.settings.explanation_pool
                    which = int(random.random() * (pool or 2**53))
                    key = f"{scorer.keys[item]} {option} {which}"
                    needed[key] = item, option
                    givers.append((row, question.id, key))
        explanations = scorer.explain(needed)
        written = [len(parts.questions)] * len(seeds)
        for row, name, key in givers:
            answers[row][name]["explanation"] = explanations[key].text
            written[row] += explanations[key].tokens
        read = len(scorer.prefix) + sum(tokens for _, tokens in weighed)
        return [
            Reply(
                json.dumps(answer, ensure_ascii=False),
                served_model=self.engine.title,
                input_tokens=read,
                output_tokens=tokens,
            )
            for answer, tokens in zip(answers, written, strict=True)
        ]


class _ItemScorer:
    """One parts before the model. Each item is asked alone, after the same prefix."""

    def __init__(self, respondents: Answerer, parts: PromptParts) -> None:
        self.respondents, self.engine = respondents, respondents.engine
        self.chat, self.remembered = self.engine.chat, respondents.remembered
        self.context = tuple(map(as_said, parts.context))
        self.wordings = word(parts, respondents.settings)
        self.room = respondents.settings.explanation_tokens * (parts.explanation == "after")
        self.preamble = self.wordings[0].preamble
        shared = digest(self.context, self.preamble)
        self.keys = [digest(shared, w.item, w.replies, w.ranks) for w in self.wordings]
        # The last shared token may merge with an item's first letter.
        self.prefix = common_prefix([self.chat.encode(self._prompt(x)) for x in "AZ"])[:-1]

    def weigh(self, item: int) -> _OptionProbabilities:
        if found := self.remembered.get(self.keys[item]):
            return found
        wording = self.wordings[item]
        stem, replies = self._tokens(wording, wording.replies)
        if any(a == b[: len(a)] for a, b in pairwise(sorted(replies))):
            raise Fault("rejected", f"The model cannot tell the options of '{wording.item}' apart.")
        probabilities = self.engine.weigh(self._asked(stem), replies, self.respondents.chooser)
        weighed = _OptionProbabilities(wording.option_probabilities(probabilities), len(stem))
        return self.remembered.put(self.keys[item], weighed)

    def explain(self, needed: dict[str, tuple[int, int]]) -> dict[str, _Explanation]:
        """An explanation for each key, which also seeds it."""
        found = {key: known for key in needed if (known := self.remembered.get(key))}
        missing = {key: place for key, place in needed.items() if key not in found}
        items = {item: self.wordings[item] for item, _ in missing.values()}
        starts = {item: self._tokens(w, w.openings) for item, w in items.items()}
        texts: dict[str, Completion] = {}

        def jobs() -> Iterator[tuple[State, Completion]]:
            for key, (item, option) in missing.items():
                stem, openings = starts[item]
                texts[key] = self._text(key, items[item], openings[option])
                yield self.engine.extend(self._asked(stem), openings[option]), texts[key]

        if missing:
            longest = max(len(stem) + max(map(len, rests)) for stem, rests in starts.values())
            self.engine.write(jobs(), longest + self.room)
        for key, (item, option) in missing.items():
            wording, text = items[item], texts[key]
            said = self.chat.decode(text.tokens, starts[item][1][option][-1:])
            sentence = wording.ending.split(said.lstrip("\n"))[0].replace('\\"', '"').rstrip()
            cut = "…" if text.finish_reason == "length" else ""
            whole = (wording.first_word + sentence + cut).strip() if sentence else None
            found[key] = _Explanation(whole, len(text.tokens))
            if self.respondents.settings.explanation_pool:
                self.remembered.put(key, found[key])
        return found

    def _text(self, key: str, wording: ItemPrompt, opening: Tokens) -> Completion:
        def is_whole(tokens: list[int]) -> bool:
            return bool(wording.ending.search(self.chat.decode(tokens, opening[-1:]).lstrip("\n")))

        return Completion(self.respondents.explainer, Random(key), self.room, is_whole)

    def _tokens(self, wording: ItemPrompt, turns: Sequence[str]) -> tuple[Tokens, list[Tokens]]:
        """The item's prompt beyond the prefix, and each turn's tokens beyond that."""
        prompt = self._prompt(wording.item)
        wholes = [
            self.chat.encode(prompt + self.chat.gap + self.chat.literal(turn)) for turn in turns
        ]
        self.engine.require_room(max(map(len, wholes)) + self.room)
        stem = common_prefix([self.chat.encode(prompt), *wholes])
        if stem[: len(self.prefix)] != self.prefix:
            raise Fault("rejected", f"The model's tokenizer joins '{wording.item}' to its context.")
        return stem[len(self.prefix) :], [whole[len(stem) :] for whole in wholes]

    def _prompt(self, item: str) -> str:
        return self.chat.prompt([*self.context, Message("user", self.preamble + item)])

    def _asked(self, stem: Tokens) -> State:
        return self.engine.extend(self._shared, stem)

    @cached_property
    def _shared(self) -> State:
        return self.engine.prefix(self.prefix)
