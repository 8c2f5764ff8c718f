"""Answer a questionnaire: weigh each item's options, draw from them, and explain the draw."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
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
from panelist.llm.embedded.questions.values import Drawn, ValueDrawer, unescaped
from panelist.llm.embedded.questions.wording import ANSWER, QUOTE, ItemPrompt, as_said, word
from panelist.llm.embedded.sampling import Sampler, draw
from panelist.llm.embedded.settings import Settings
from panelist.questionnaire.question import Question
from panelist.questionnaire.types import TYPES

# An entry takes about half a kilobyte.
_REMEMBERED = 200_000
_TOKENS_TO_SPECIFY = 30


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
        answers: list[dict[str, dict[str, Any]]] = [{} for _ in seeds]
        # For each explanation that is needed: its item and option, and who gives it.
        needed: dict[str, tuple[int, int]] = {}
        givers: list[tuple[int, str, str]] = []
        written, read = [len(parts.questions)] * len(seeds), len(scorer.prefix)
        for item, question in enumerate(parts.questions):
            randoms = [Random(f"{seed} {question.id} {question.text}") for seed in seeds]
            speaker = _ItemSpeaker(scorer, item, randoms)
            if not TYPES[question.type].is_code:
                for row, fields in enumerate(speaker.answers(question)):
                    answers[row][question.id] = fields
                    written[row] += speaker.tokens[randoms[row]]
                read += speaker.prompt_tokens
                continue
            probabilities, tokens = scorer.weigh(item, scorer.wordings[item].replies)
            read += tokens
            codes = [code for code, _ in question.options]
            listed = {
                str(code): float(f"{p:.6g}") for code, p in zip(codes, probabilities, strict=True)
            }
            for row, random in enumerate(randoms):
                option = draw(probabilities, random)
                answers[row][question.id] = {"score": codes[option], "probabilities": listed}
                if parts.explanation == "after":
                    pool = self.settings.explanation_pool
                    which = int(random.random() * (pool or 2**53))
                    key = f"{scorer.keys[item]} {option} {which}"
                    needed[key] = item, option
                    givers.append((row, question.id, key))
                if codes[option] in question.other:
                    said = ANSWER + scorer.wordings[item].names[option]
                    answers[row][question.id]["other"] = speaker.specify(said, random)
                    written[row] += speaker.tokens[random]
        explanations = scorer.explain(needed)
        for row, name, key in givers:
            answers[row][name]["explanation"] = explanations[key].text
            written[row] += explanations[key].tokens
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

    def weigh(self, item: int, turns: Sequence[str]) -> _OptionProbabilities:
        wording = self.wordings[item]
        key = self.keys[item] if turns is wording.replies else digest(self.keys[item], turns)
        if found := self.remembered.get(key):
            return found
        stem, replies = self.tokens(wording, turns)
        if any(a == b[: len(a)] for a, b in pairwise(sorted(replies))):
            raise Fault("rejected", f"The model cannot tell the options of '{wording.item}' apart.")
        probabilities = self.engine.weigh(self.asked(stem), replies, self.respondents.chooser)
        weighed = _OptionProbabilities(wording.option_probabilities(probabilities), len(stem))
        return self.remembered.put(key, weighed)

    def explain(self, needed: dict[str, tuple[int, int]]) -> dict[str, _Explanation]:
        """An explanation for each key, which also seeds it."""
        found = {key: known for key in needed if (known := self.remembered.get(key))}
        missing = {key: place for key, place in needed.items() if key not in found}
        items = {item: self.wordings[item] for item, _ in missing.values()}
        starts = {item: self.tokens(w, w.openings) for item, w in items.items()}
        texts: dict[str, Completion] = {}

        def jobs() -> Iterator[tuple[State, Completion]]:
            for key, (item, option) in missing.items():
                stem, openings = starts[item]
                texts[key] = self._text(key, items[item], openings[option])
                yield self.engine.extend(self.asked(stem), openings[option]), texts[key]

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

    def tokens(self, wording: ItemPrompt, turns: Sequence[str]) -> tuple[Tokens, list[Tokens]]:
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

    def asked(self, stem: Tokens) -> State:
        return self.engine.extend(self._shared, stem)

    @cached_property
    def _shared(self) -> State:
        return self.engine.prefix(self.prefix)


class _ItemSpeaker:
    """The model before one item, for answers that it gives piece by piece.

    `tokens` counts what it wrote for each respondent, who is known by their `Random`.
    """

    def __init__(self, scorer: _ItemScorer, item: int, randoms: Sequence[Random]) -> None:
        self._scorer, self._item, self._randoms = scorer, item, randoms
        self._wording, self._answerer = scorer.wordings[item], scorer.respondents
        self.tokens = Counter[Random]()

    @property
    def prompt_tokens(self) -> int:
        return len(self._scorer.tokens(self._wording, [ANSWER])[0])

    def answers(self, question: Question) -> list[dict[str, Any]]:
        """Each respondent's fields in the reply."""
        kind, settings = TYPES[question.type], self._answerer.settings
        drawn = ValueDrawer(self, question, self._wording, settings.text_tokens).draw(self._randoms)
        found: list[dict[str, Any]] = [{"answer": value} for value, _ in drawn]
        valid: list[tuple[Drawn, Random, dict[str, Any]]] = [
            row for row in zip(drawn, self._randoms, found, strict=True) if row[0].value is not None
        ]
        for (value, said), random, fields in valid:
            if set(kind.codes(value)) & set(question.other):
                fields["other"] = self.specify(said, random)
        if self._scorer.room and kind.is_explained:
            starts = [(f'{one.said}, "reason": "', random) for one, random, _ in valid]
            texts = self._write(
                starts, self._wording.ending, self._scorer.room, self._answerer.explainer
            )
            for (*_, fields), (text, is_cut) in zip(valid, texts, strict=True):
                fields["explanation"] = unescaped(text).strip() + "…" * is_cut or None
        return found

    def specify(self, said: str, random: Random) -> str:
        """What an "other" option stands for, after a turn that gives it."""
        start = f'{said}, "what the other is": "'
        return unescaped(self.write([(start, random)], QUOTE, _TOKENS_TO_SPECIFY)[0] or "")

    def choose(self, turns: Sequence[str], random: Random) -> int:
        self.tokens[random] += 1
        if len(turns) == 1:
            return 0
        return draw(self._scorer.weigh(self._item, turns).probabilities, random)

    def write(
        self, starts: Sequence[tuple[str, Random]], ending: re.Pattern[str], limit: int
    ) -> list[str | None]:
        texts = self._write(starts, ending, limit, self._answerer.chooser)
        return [None if is_cut else text for text, is_cut in texts]

    def _write(
        self,
        starts: Sequence[tuple[str, Random]],
        ending: re.Pattern[str],
        limit: int,
        sampler: Sampler,
    ) -> list[tuple[str, bool]]:
        """How each turn goes on, and whether the limit cut it."""
        if not starts:
            return []
        scorer, engine = self._scorer, self._scorer.engine
        # Each turn is split by itself, or a text would depend on who else is in the batch.
        split = {start: scorer.tokens(self._wording, [start]) for start in dict(starts)}
        longest = max(len(stem) + len(rest) for stem, (rest,) in split.values()) + limit
        engine.require_room(len(scorer.prefix) + longest)

        def said(start: str, tokens: list[int]) -> str:
            return scorer.chat.decode(tokens, split[start][1][0][-1:]).lstrip("\n")

        def is_whole(start: str, tokens: list[int]) -> bool:
            return bool(ending.search(said(start, tokens)))

        texts = [(s, Completion(sampler, r, limit, partial(is_whole, s))) for s, r in starts]
        engine.write(
            ((engine.extend(scorer.asked(split[s][0]), split[s][1][0]), text) for s, text in texts),
            longest,
        )
        for _, text in texts:
            self.tokens[text.random] += len(text.tokens)
        return [
            (ending.split(said(start, text.tokens))[0], text.finish_reason == "length")
            for start, text in texts
        ]
