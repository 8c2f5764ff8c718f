"""Drawing the answers that are more than one option: numbers, lists, amounts and words."""

import json
import re
from collections.abc import Callable, Sequence
from math import ceil, floor
from random import Random
from typing import Any, NamedTuple, Protocol

from panelist.llm.embedded.questions.wording import ANSWER, QUOTE, ItemPrompt
from panelist.questionnaire import types
from panelist.questionnaire.formats.typed.battery import READERS
from panelist.questionnaire.question import Question
from panelist.questionnaire.types.base import figure

# Up to this many numbers are weighed one by one.
_STEPS = 100
# A number or a text that is not valid is drawn again, this many times in all.
_TRIES = 8
_NUMBER_TOKENS = 16
_NUMBER_ENDS = re.compile(r"[}\n]|,[^0-9]")


class Speaker(Protocol):
    """The model, before one item."""

    def choose(self, turns: Sequence[str], random: Random) -> int:
        """The index of a turn, drawn with the model confined to them."""

    def write(
        self, starts: Sequence[tuple[str, Random]], ending: re.Pattern[str], limit: int
    ) -> list[str | None]:
        """How each turn goes on, up to `ending`; None where `limit` came first."""


class Drawn(NamedTuple):
    """`said` is the model's turn up to the end of the value, which is None where none was valid."""

    value: Any
    said: str


class ValueDrawer:
    """Draws one item's value for each respondent, from that respondent's own `Random`."""

    def __init__(
        self, speaker: Speaker, question: Question, wording: ItemPrompt, text_tokens: int
    ) -> None:
        self._speaker, self._question, self._text_tokens = speaker, question, text_tokens
        self._names = dict(zip(dict(question.options), wording.names, strict=True))
        self._closer = wording.closer

    def draw(self, randoms: Sequence[Random]) -> list[Drawn]:
        ways: dict[str, Callable[[Sequence[Random]], list[Drawn]]] = {
            types.NUMBER.name: self._numbers,
            types.TEXT.name: self._texts,
            types.MULTI.name: lambda each: [self._multi(random) for random in each],
            types.RANKING.name: lambda each: [self._ranking(random) for random in each],
            types.ALLOCATION.name: lambda each: [self._allocation(random) for random in each],
        }
        return ways[self._question.type](randoms)

    def _numbers(self, randoms: Sequence[Random]) -> list[Drawn]:
        low, high = types.NUMBER.bounds(self._question)
        if not self._question.integer or high - low > _STEPS:
            return self._written(randoms, ANSWER.rstrip(), _NUMBER_ENDS, _NUMBER_TOKENS)
        numbers = range(ceil(low), floor(high) + 1)
        turns = [f"{ANSWER}{number}{self._closer}" for number in numbers]
        chosen = (numbers[self._speaker.choose(turns, random)] for random in randoms)
        return [Drawn(number, f"{ANSWER}{number}") for number in chosen]

    def _texts(self, randoms: Sequence[Random]) -> list[Drawn]:
        return self._written(randoms, f'{ANSWER}"', QUOTE, self._text_tokens)

    def _written(
        self, randoms: Sequence[Random], start: str, ending: re.Pattern[str], limit: int
    ) -> list[Drawn]:
        reader = READERS[self._question.type](self._question, "none")
        found = [Drawn(None, "")] * len(randoms)
        for _ in range(_TRIES):
            rows = [row for row, drawn in enumerate(found) if drawn.value is None]
            texts = self._speaker.write([(start, randoms[row]) for row in rows], ending, limit)
            for row, text in zip(rows, texts, strict=True):
                if text:
                    found[row] = Drawn(reader.from_json(unescaped(text)).value, start + text)
        return found

    def _multi(self, random: Random) -> Drawn:
        return self._listed(
            *types.MULTI.counts(self._question), types.MULTI.alone(self._question), random
        )

    def _ranking(self, random: Random) -> Drawn:
        return self._listed(*types.RANKING.counts(self._question), [], random)

    def _listed(self, least: int, most: int, alone: list[int], random: Random) -> Drawn:
        """One option at a time, among those that may still come, until the model ends the list."""
        chosen: list[int] = []
        said = f"{ANSWER}["
        while len(chosen) < most and not (chosen and chosen[0] in alone):
            left = [c for c in self._names if c not in chosen and not (chosen and c in alone)]
            turns = [said + ", " * bool(chosen) + self._names[code] for code in left]
            stop = [f"{said}]{self._closer}"] * (len(chosen) >= least)
            if (index := self._speaker.choose(turns + stop, random)) == len(left):
                break
            said = turns[index]
            chosen.append(left[index])
        return Drawn(chosen, f"{said}]")

    def _allocation(self, random: Random) -> Drawn:
        """Each amount in turn, from what is left of the total. The last option takes the rest."""
        total = self._question.total or 0
        is_whole = self._question.integer or (total >= _STEPS and not total % 1)
        steps = (total * step / _STEPS for step in range(_STEPS + 1))
        sizes = sorted({round(size) if is_whole else round(size, 10) for size in steps})
        amounts: dict[int, float] = {}
        said, left = f"{ANSWER}{{", total
        for place, (code, name) in enumerate(self._names.items(), 1):
            said += f"{', ' * (place > 1)}{name}: "
            open_ = [size for size in sizes if size <= left] if place < len(self._names) else [left]
            turns = [f"{said}{figure(size)}," for size in open_]
            amounts[code] = open_[self._speaker.choose(turns, random)]
            said, left = said + figure(amounts[code]), round(left - amounts[code], 10)
        return Drawn(amounts, f"{said}}}")


def unescaped(text: str) -> str:
    """The inside of a JSON string as it reads, unless the model's escapes are faulty."""
    try:
        return json.loads(f'"{text}"', strict=False)
    except ValueError:
        return text
