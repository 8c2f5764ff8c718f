"""A battery whose questions are of any type."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from panelist.questionnaire import types
from panelist.questionnaire.formats.battery import Battery, Entry, Remarks
from panelist.questionnaire.formats.grammar.answer import Role
from panelist.questionnaire.formats.reading import Reading
from panelist.questionnaire.formats.typed.numbers import NumberReader
from panelist.questionnaire.formats.typed.options import (
    AllocationReader,
    ChoiceReader,
    MultiReader,
    RankingReader,
)
from panelist.questionnaire.formats.typed.value import ValueReader
from panelist.questionnaire.formats.typed.words import WordsReader
from panelist.questionnaire.question import Explanation, Question

# Ratings have none: they are read as on any other page.
READERS: dict[str, type[ValueReader]] = {
    types.CHOICE.name: ChoiceReader,
    types.MULTI.name: MultiReader,
    types.NUMBER.name: NumberReader,
    types.RANKING.name: RankingReader,
    types.ALLOCATION.name: AllocationReader,
    types.TEXT.name: WordsReader,
}


class TypedBattery(Battery):
    def __init__(self, questions: Sequence[Question], explanation: Explanation) -> None:
        super().__init__(questions)
        self.readers = {
            index: READERS[question.type](question, explanation)
            for index, question in enumerate(questions)
            if question.type in READERS
        }
        # A model counts on past an item that it skipped only where the ids count too.
        self.may_slip = sum(name[-1].isdigit() for name in self.ids) > 1

    def reading(
        self, entries: Sequence[Entry], remarks: Remarks, said: str, finish_reason: str | None
    ) -> Reading:
        reading = super().reading(entries, remarks, said, finish_reason)
        specified: list[str | None] = [None] * len(self.ids)
        for entry in entries:
            if (index := entry.item) is None:
                continue
            if entry.is_refusal and reading.statuses[index] == "invalid":
                reading.statuses[index] = "refused"
            elif entry.specified and reading.statuses[index] == "ok":
                chosen = self.readers[index].kind.codes(reading.values[index])
                if set(chosen) & set(self.questions[index].other):
                    specified[index] = entry.specified
        if reading.status == "invalid" and "invalid" not in reading.statuses:
            reading.status = "refused" if "refused" in reading.statuses else reading.status
        return replace(reading, specified=specified) if any(specified) else reading

    def _has_rival(self, text: str, index: int, value: Any, role: Role) -> bool:
        if reader := self.readers.get(index):
            return value is not None and reader.is_disputed(text, value, role)
        return super()._has_rival(text, index, value, role)

    def _rivalled(self, closing: str, scores: list[Any]) -> set[int]:
        return {i for i, one in enumerate(scores) if self._has_rival(closing, i, one, "closing")}
