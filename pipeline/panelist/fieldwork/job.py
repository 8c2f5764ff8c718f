"""A study as a job: its grid's prompts become tasks, and their replies become answers."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from hashlib import sha256
from io import BytesIO
from itertools import chain
from typing import Any

import numpy as np
import orjson
import polars as pl

from panelist.dataset.calls.attempt import labels_frame
from panelist.dataset.manifest import Manifest, column_type
from panelist.dataset.schema import ANSWER, with_design
from panelist.dataset.shard import Shard
from panelist.design.ask import DRAWN
from panelist.design.model import Model
from panelist.design.prompts.grid import Grid, Prompt
from panelist.design.prompts.pages import Page
from panelist.design.prompts.request import Message, Request
from panelist.design.study import Study
from panelist.engine.task import Call, Task
from panelist.fieldwork.readers import Readers
from panelist.files.hashing import digest
from panelist.llm.providers import cautions
from panelist.questionnaire.formats.probabilities import drawn
from panelist.questionnaire.formats.reading import PARSER_VERSION, Reading, spoken

PERSONAS_FILE = "study/personas.jsonl"


class StudyJob:
    table = "answers"

    def __init__(self, study: Study) -> None:
        self.study, self.grid = study, Grid(study)
        self.models: Sequence[Model] = study.spec.models
        self.reasks, self.folder = study.spec.reasks, study.folder
        self._personas = _personas_file(study)
        self.manifest = self._manifest()
        self._readers = Readers(study)
        self._reader = lru_cache(4096)(self._readers.of)
        self._first_row: dict[str, int] = {}
        rows: list[tuple[str, str | None, int, int]] = []
        for instrument in study.instruments:
            self._first_row[instrument.name] = len(rows)
            rows += [
                (i.id, instrument.subscale_of(i), *instrument.keying(i)) for i in instrument.items
            ]
        for name, task in study.tasks.items():
            self._first_row[name] = len(rows)
            rows += [(case, None, 0, 1) for case in task.rows]
        self._items = pl.DataFrame(rows, ["item", "subscale", " offset", " sign"], orient="row")

    def _manifest(self) -> Manifest:
        study, resolved = self.study, self.study.resolved()
        resolved |= {"personas": PERSONAS_FILE} if self._personas else {}
        design = {
            key: value for key, value in resolved.items() if key not in ("models", "description")
        }
        models = [(model.title, model.identity) for model in self.models]
        contents = sha256(self._personas + self.grid.hashes.tobytes()).hexdigest()
        prompts = [conversation.key for conversation in self.grid.conversations]
        return Manifest(
            name=study.spec.name,
            edition=digest(design, models, contents, prompts, PARSER_VERSION)[:16],
            attributes={name: column_type(t) for name, t in study.personas.frame.schema.items()},
            factors={factor.name: column_type(factor.levels.dtype) for factor in study.factors},
            instruments=list(study.instruments),
            planned_calls=self.grid.calls,
            study=resolved,
        )

    @property
    def scoring(self) -> str:
        """What a backend's `method` cannot know: the variants whose scores Panelist draws."""
        formats = sorted({ask.format for ask in self.study.variants.values()} & DRAWN.keys())
        return "".join(
            f" Under `format: {name}`, each score is a seeded draw from {DRAWN[name]}."
            for name in formats
        )

    def warnings(self) -> list[str]:
        """What may spoil the study, in its design and in its models."""
        repeats = self.study.spec.repeats
        return self.grid.warnings() + [n for m in self.models for n in cautions(m, repeats)]

    def files(self) -> dict[str, bytes]:
        used = self.study.templates.library.used
        pins = {f"study/bundled/{name}": path.read_bytes() for name, path in used.items()}
        return pins | ({PERSONAS_FILE: self._personas} if self._personas else {})

    def examples(self) -> Iterator[tuple[Model, Request]]:
        self._readers.check()
        for index, conversation in enumerate(self.grid.conversations):
            yield conversation.model, self.grid.prompt(0, 0, index).request

    def tasks(self, shard: Shard) -> Iterator[Task]:
        for prompt, repeats in self.grid.walk():
            for repeat in repeats:
                respondent = f"{prompt.respondent}-{repeat}"
                if shard.holds(respondent):
                    labels = {"respondent_id": respondent, **prompt.labels, "repeat": repeat}
                    yield self._first(prompt, repeat, labels)

    def _first(self, prompt: Prompt, repeat: int, labels: dict[str, Any]) -> Task:
        conversation, name = prompt.conversation, f"{prompt.key}-{repeat}"
        if not conversation.form.is_shuffled:
            return self._task(name, prompt, conversation.pages, prompt.request, labels)
        # From the context alone, so that every model sees the same order.
        occurrence = prompt.key.rpartition("-")[2].partition(".")[0]
        draw = digest(
            self.study.spec.seed, prompt.context.key, occurrence, repeat, conversation.pages[0].key
        )
        pages = conversation.form.pages(conversation.items, draw)
        request = pages[0].request(prompt.context)
        return self._task(_renamed(name, pages[0]), prompt, pages, request, labels)

    def _task(
        self,
        name: str,
        prompt: Prompt,
        pages: Sequence[Page],
        request: Request,
        labels: dict[str, Any],
    ) -> Task:
        model, page = prompt.conversation.model, pages[0]
        task = Task(name, model, request, labels, self._reader(page, model.backend), None, page)
        if len(pages) > 1:
            task.then = partial(self._next, name, prompt, pages[1:], request, labels)
        return task

    def _next(
        self,
        parent: str,
        prompt: Prompt,
        pages: Sequence[Page],
        asked: Request,
        labels: dict[str, Any],
        reply: str | None,
    ) -> Task:
        # Providers refuse an empty turn, so a silence is written out.
        said = spoken(reply).strip() or "(no answer)"
        request = pages[0].request(prompt.context, (*asked.messages, Message("assistant", said)))
        return self._task(_renamed(parent, pages[0], said), prompt, pages, request, labels)

    def tabulate(self, calls: Sequence[Call]) -> pl.DataFrame:
        pages: list[Page] = [call.task.detail for call in calls]
        sizes = np.array([len(page.items) for page in pages])
        seed = self.study.spec.seed
        readings = [_reading(call, page, seed) for call, page in zip(calls, pages, strict=True)]
        whose = np.repeat(np.arange(len(calls)), sizes)
        heads = labels_frame(
            [call.task.labels for call in calls], self.manifest.design
        ).with_columns(
            call_id=pl.Series([call.task.id for call in calls]),
            attempt=pl.Series(
                [call.chosen and call.chosen.attempt for call in calls], dtype=pl.Int32
            ),
        )
        distinct = {page: number for number, page in enumerate(dict.fromkeys(pages))}
        # Each distinct page's rows are built once, and then picked for each call that showed it.
        starts = np.cumsum([0, *(len(page.items) for page in distinct)])
        first = starts[[distinct[page] for page in pages]] - (np.cumsum(sizes) - sizes)
        shown = self._shown(list(distinct))[first[whose] + np.arange(len(whose))]

        def column(name: str, lists: Iterator[Any]) -> pl.Series:
            return pl.Series(name, list(chain.from_iterable(lists)), ANSWER[name])

        rows = (
            heads[whose]
            .hstack(shown)
            .with_columns(
                column("score", (reading.scores for reading in readings)),
                column("explanation", (reading.explanations for reading in readings)),
                column("status", (reading.statuses for reading in readings)),
                column(
                    "probabilities", (r.probabilities or [None] * len(r.scores) for r in readings)
                )
                if any(reading.probabilities for reading in readings)
                else pl.lit(None, ANSWER["probabilities"]).alias("probabilities"),
                parser_version=pl.lit(PARSER_VERSION, pl.Int32),
            )
        )
        keyed = pl.col(" offset") + pl.col(" sign") * pl.col("score")
        rows = rows.with_columns(keyed_score=keyed.cast(pl.Int32))
        return rows.select(with_design(self.manifest.design, ANSWER).names())

    def _shown(self, pages: list[Page]) -> pl.DataFrame:
        """A row per question of each page: its item, key, position and order of options."""
        rows = [self._first_row[page.form.name] + item for page in pages for item in page.items]
        orders = [
            list(codes) if page.form.ask.option_order != "standard" else None
            for page in pages
            for codes in page.codes
        ]
        return self._items[rows].with_columns(
            item_position=pl.Series(
                [at for page in pages for at in page.positions], dtype=pl.Int32
            ),
            options_shown=pl.Series(orders, dtype=ANSWER["options_shown"]),
        )


def _renamed(name: str, page: Page, said: str = "") -> str:
    """The id of a call that shows `page` after `said`, with the same occurrence and repeat."""
    key, _, numbers = name.partition("-")
    return f"{digest(key, page.key, said)}-{numbers}"


def _reading(call: Call, page: Page, seed: int) -> Reading:
    """A call's answers in the instrument's own codes, with probabilities from lowest code up."""
    reading = call.parsed
    if not isinstance(reading, Reading):
        return Reading.blank(len(page.items), reading.status)
    if page.form.ask.format in DRAWN:
        reading = drawn(reading, page.questions, seed, call.task.id)
    if page.form.ask.option_order == "standard":
        return reading
    scores = [
        None if score is None else codes[[shown for shown, _ in question.options].index(score)]
        for score, codes, question in zip(reading.scores, page.codes, page.questions, strict=True)
    ]
    probabilities = reading.probabilities and [
        listed and [probability for _, probability in sorted(zip(codes, listed, strict=True))]
        for listed, codes in zip(reading.probabilities, page.codes, strict=True)
    ]
    return Reading(
        reading.status, reading.valid, scores, reading.explanations, reading.statuses, probabilities
    )


def _personas_file(study: Study) -> bytes:
    """The personas with their ids, in a form that a study reads back unchanged."""
    personas = study.personas
    if study.spec.personas is None and not study.spec.contexts:
        return b""
    file = BytesIO()
    ids = pl.DataFrame({"id": personas.ids})
    frame = ids.hstack(personas.frame) if personas.frame.width else ids
    for row in frame.iter_rows(named=True):
        lists = {name: orjson.Fragment(row[name]) for name in personas.nested if row[name]}
        file.write(orjson.dumps(row | lists) + b"\n")
    return file.getvalue()
