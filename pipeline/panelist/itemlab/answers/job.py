"""Each distinct answer as a call to each model."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from panelist.dataset.derived.codings import CODES, CODING, MODEL_LABELLED
from panelist.design.model import Model
from panelist.design.prompts.request import Message, PromptParts, Request
from panelist.engine.task import Call
from panelist.itemlab.answers.codebook import NONE, AnswerCode, AnswerCodebook
from panelist.itemlab.answers.replies import read_choices, read_coding
from panelist.itemlab.answers.texts import ItemTexts
from panelist.itemlab.jobs.job import LabJob, LabPrompt
from panelist.itemlab.jobs.replies import ParsedParts
from panelist.questionnaire.formats.schemas import strict_object
from panelist.questionnaire.question import Question

_SPARE_TOKENS = 100
_quoted = partial(json.dumps, ensure_ascii=False)


def as_coder(model: Model) -> Model:
    """An embedded model takes its likeliest code, and draws none, unless it is told to."""
    if not model.is_embedded:
        return model
    return model.model_copy(update={"params": {"temperature": 0, **model.params}})


class AnswerCoding(LabJob):
    kind, table = CODING, CODES
    columns = pl.Schema(
        dict.fromkeys(("instrument", "item", "answer_text", "code"), pl.String)
        | {"applies": pl.Boolean, "coded_by": pl.String, "codebook": pl.String}
    )

    def ask(self, texts: ItemTexts, book: AnswerCodebook, per_code: bool, source: Path) -> None:
        """`source` is the dataset. With `per_code`, a prompt holds one code and not the others."""
        self._outside += [source] * texts.has_people
        self._same = {"instrument": texts.instrument, "item": texts.item}
        self._same |= {"coded_by": MODEL_LABELLED, "codebook": book.title}
        for shown in [(entry,) for entry in book.codes] if per_code else [book.codes]:
            for model in self.models:
                self._ask(model, texts, book, shown)
        self.seal({**self._same, "per_code": per_code, "rules": book.model_dump(mode="json")})

    def _ask(
        self, model: Model, texts: ItemTexts, book: AnswerCodebook, shown: Sequence[AnswerCode]
    ) -> None:
        names = [entry.code for entry in shown] if book.multiple else book.names
        known = {key: code for key, code in book.spellings.items() if code in names}
        rule = self.render(
            "answer-code",
            question=texts.question,
            instructions=book.instructions,
            multiple=book.multiple,
            embedded=model.is_embedded,
            codes=[
                (_quoted(one.code), one.label, one.definition, [*map(_quoted, one.examples)])
                for one in shown
            ],
            no_code=_quoted(book.spellings[NONE]),
        ).rstrip()
        choice = {"type": "string", "enum": names}
        form = {"codes": {"type": "array", "items": choice}} if book.multiple else None
        schema = strict_object(form or {"code": choice})
        sizes = [len(name.encode()) + 2 for name in names]
        tokens = _SPARE_TOKENS + (sum(sizes) if book.multiple else max(sizes))
        for text in texts.distinct:
            # As a JSON string, an answer cannot end itself and go on as an instruction.
            answer = f"Answer: {_quoted(text)}"
            if model.is_embedded:
                request = _as_choices(rule, answer, names, book.multiple, tokens)
                read = partial(read_choices, names, book.multiple)
            else:
                request = self.request(model, f"{rule}\n\n{answer}", schema, tokens)
                read = partial(read_coding, known, book.multiple, text)
            self.add(LabPrompt(model, request, {}, read, (text, names)))

    def rows(self, call: Call, parts: ParsedParts) -> list[dict[str, Any]]:
        text, names = call.task.detail.detail
        same = self._same | {"answer_text": text, "status": parts.status}
        given = parts.values.get("codes")
        return [
            same | {"code": name, "applies": None if given is None else name in given}
            for name in names
        ]


def _as_choices(
    rule: str, answer: str, names: Sequence[str], multiple: bool, tokens: int
) -> Request:
    """An embedded model takes no schema, but can be held to a question's options."""
    asked = [f"Does the code {_quoted(name)} fit this answer?" for name in names]
    asked = asked if multiple else ["Which code fits this answer best?"]
    options = tuple(enumerate(("No", "Yes") if multiple else names))
    questions = tuple(
        Question(f"Q{number}", f"{answer}\n{text}", options, type="choice")
        for number, text in enumerate(asked, 1)
    )
    message = Message("user", "\n\n".join([rule, *(question.text for question in questions)]))
    return Request((message,), tokens, parts=PromptParts((), rule, questions, "none"))
