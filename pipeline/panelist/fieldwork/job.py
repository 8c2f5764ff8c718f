"""A study as a job: its grid's prompts become tasks, and their replies become answers."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from hashlib import sha256

import polars as pl

from panelist.dataset.manifest import Manifest, column_type
from panelist.dataset.schema import FORMAT_VERSION
from panelist.dataset.shard import Shard
from panelist.design.columns import WAVE
from panelist.design.model import Model
from panelist.design.prompts.grid import Grid
from panelist.design.prompts.panel import Panel, Unasked, WaveTurn
from panelist.design.prompts.request import Request
from panelist.design.prompts.turns import FlowTurn, Turn, first_turns
from panelist.design.study import Study
from panelist.engine.stops import READ_THEM
from panelist.engine.task import Call, ParsedReply, Task
from panelist.fieldwork.answers import AnswerTable, own_reading
from panelist.fieldwork.memory import PERSONAS_FILE, Memory, memory_files
from panelist.fieldwork.readers import Readers, check_models
from panelist.fieldwork.unasked import UnaskedRows
from panelist.fieldwork.weights import study_weights, weight_warnings
from panelist.files.hashing import digest
from panelist.llm.params import cautions
from panelist.questionnaire.formats.reading import PARSER_VERSION
from panelist.questionnaire.routing.interview import Interview

_NOT_OF_THE_ROWS = ("models", "description", "weights", "independent_personas")


class StudyJob:
    table = "answers"
    fixes: Mapping[str, str] = {
        "low_mass": "Use `format: text`, or lower `min_mass`.",
        "no_logprobs": "This server gives no log-probabilities. Use `format: distribution`.",
    } | dict.fromkeys(
        ("incomplete", "invalid", "unreadable"), f"{READ_THEM} Try `ask: {{format: json}}`."
    )

    def __init__(self, study: Study, memory: Memory | None = None) -> None:
        """`memory` is that of the dataset in which the study has run."""
        check_models(study)
        memory = memory or Memory()
        study, self._draws = memory.apply(study)
        self.study, self.grid = study, Grid(study, memory.holders)
        self.panel = Panel(self.grid) if study.waves else None
        self._may_skip = bool(self.grid.paths) or self.grid.schedule.may_lose
        self.weights = study_weights(study)
        self.models: Sequence[Model] = study.spec.models
        self.reasks, self.folder = study.spec.reasks, study.folder
        self.outside = study.templates.seal()
        self._personas = study.personas_file()
        self.manifest = self._manifest()
        self._answers = AnswerTable(study, self.manifest.design)
        self._unasked = UnaskedRows(study.instruments, self.manifest.design)
        # Most pages of a flow are shown once, and their readers would only fill the memory.
        self._reader = lru_cache(256 if self.grid.paths else 4096)(Readers(study).of)

    def _manifest(self) -> Manifest:
        study, resolved = self.study, self.study.resolved()
        resolved |= {"personas": PERSONAS_FILE} if self._personas else {}
        design = {key: value for key, value in resolved.items() if key not in _NOT_OF_THE_ROWS}
        models = [(model.title, model.identity) for model in self.models]
        contents = sha256(self._personas + self.grid.hashes.tobytes()).hexdigest()
        prompts = [conversation.key for conversation in self.grid.conversations]
        factors = {f.name: f.levels.dtype for f in study.factors} | self.grid.flows.columns
        factors |= {WAVE: pl.String()} if study.waves else {}
        return Manifest(
            name=study.spec.name,
            edition=digest(
                design,
                models,
                contents,
                prompts,
                PARSER_VERSION,
                FORMAT_VERSION,
                *self.grid.renumbering(),
            )[:16],
            attributes={name: column_type(t) for name, t in study.personas.frame.schema.items()},
            factors={name: column_type(dtype) for name, dtype in factors.items()},
            instruments=list(study.instruments),
            planned_calls=self.grid.calls,
            planned_rows=self.grid.answers if self._may_skip else None,
            study=resolved,
            first_clones=self.grid.first_clones(),
        )

    @property
    def scoring(self) -> str:
        """What a backend's `method` cannot know: the variants whose scores Panelist draws."""
        drawn = {ask.format: ask.reply_format.drawn_from for ask in self.study.variants.values()}
        return "".join(
            f" Under `format: {name}`, each score is a seeded draw from {source}."
            for name, source in sorted(drawn.items())
            if source
        )

    def warnings(self) -> list[str]:
        """What may spoil the study, in its design and in its models."""
        repeats = self.study.spec.repeats
        weights = weight_warnings(self.study, self.weights, self.grid.contexts.used)
        models = [note for model in self.models for note in cautions(model, repeats)]
        return self.grid.warnings() + weights + models

    def files(self) -> dict[str, bytes]:
        used = self.study.templates.library.used
        pins = {f"study/bundled/{name}": path.read_bytes() for name, path in used.items()}
        # The personas last: until the rest is there, the stored ones stand in for it.
        return pins | self._memory | ({PERSONAS_FILE: self._personas} if self._personas else {})

    @cached_property
    def _memory(self) -> dict[str, bytes]:
        return memory_files(self._draws, self.grid)

    def examples(self) -> Iterator[tuple[Model, Request]]:
        for index, conversation in enumerate(self.grid.conversations):
            # Making a reader raises whatever would keep a paid reply from being read.
            if conversation.form.reply_format.anchored:
                self._reader(conversation.pages[0], conversation.model.is_embedded)
            yield conversation.model, self.grid.prompt(0, 0, index).request

    def tasks(self, shard: Shard) -> Iterator[Task]:
        holds = shard.holds
        turns = self.panel.first_turns(holds) if self.panel else first_turns(self.grid, holds)
        return (self._task(turn) for turn in turns if not _is_void(turn))

    def void_tasks(self, shard: Shard) -> Iterator[Task]:
        if any(form.may_be_empty for form in self.grid.paths):
            turns = (
                self.panel.first_turns(shard.holds)
                if self.panel
                else first_turns(self.grid, shard.holds, lambda form: form.may_be_empty)
            )
            yield from map(self._task, filter(_is_void, turns))

    def _task(self, turn: Turn | FlowTurn | WaveTurn) -> Task:
        if isinstance(turn, WaveTurn):
            task = self._task(turn.turn)
            task.detail, task.spare = turn, turn.spare
            task.then = None if turn.is_last else partial(self._later, turn)
            return task
        model = turn.prompt.conversation.model
        read = self._reader(turn.page, model.is_embedded)
        task = Task(turn.id, model, turn.request, turn.labels, read, None, turn)
        if isinstance(turn, FlowTurn):
            task.spare = turn.spare
            task.then = partial(self._branch, turn) if turn.interview else None
        elif turn.later:
            task.then = partial(self._next, turn)
        return task

    def _next(self, turn: Turn, reply: str | None, _: ParsedReply | None = None) -> Task:
        return self._task(turn.after(reply))

    def _branch(self, turn: FlowTurn, reply: str | None, parsed: ParsedReply) -> Task | None:
        step = self._onward(turn, parsed)
        return self._task(turn.after(reply, step)) if step.shown else None

    def _onward(self, turn: FlowTurn, parsed: ParsedReply) -> Interview:
        assert turn.interview
        reading = own_reading(parsed, turn.page, self.study.spec.seed, turn.id)
        step = turn.interview.after(reading.values, reading.specified)
        turn.ending = parsed, () if step.shown else step.skipped
        return step

    def _later(self, turn: WaveTurn, reply: str | None, parsed: ParsedReply) -> Task | None:
        assert self.panel
        reading = own_reading(parsed, turn.page, self.study.spec.seed, turn.turn.id)
        following, unasked = self.panel.after(turn, reply, reading.values, reading.specified)
        turn.ending = parsed, unasked
        return self._task(following) if following else None

    def _skipped(self, call: Call) -> Unasked:
        """The items passed over on the way to a call's page, and after it if it proves the last."""
        turn = call.task.detail
        if isinstance(turn, WaveTurn):
            if not (turn.is_last or (turn.ending and turn.ending[0] is call.parsed)):
                self._later(turn, None, call.parsed)
            return [one for one in (*turn.unasked, *(turn.ending or (0, ()))[1]) if one[1]]
        if not isinstance(turn, FlowTurn):
            return ()
        if turn.interview and not (turn.ending and turn.ending[0] is call.parsed):
            self._onward(turn, call.parsed)
        skipped = [*turn.skipped, *turn.ending[1]] if turn.ending else turn.skipped
        return [(turn.labels, skipped)] if skipped else ()

    def tabulate(self, calls: Sequence[Call]) -> pl.DataFrame:
        if not self._may_skip:
            return self._answers.tabulate(calls, PARSER_VERSION)
        asked = [call for call in calls if not _is_void(call.task.detail)]
        frames = [self._answers.tabulate(asked, PARSER_VERSION)] if asked else []
        if skips := [(call, skipped) for call in calls if (skipped := self._skipped(call))]:
            frames.append(self._unasked.tabulate(skips, PARSER_VERSION))
        return pl.concat(frames)


def _is_void(turn: Turn | FlowTurn | WaveTurn) -> bool:
    return not isinstance(turn, Turn) and turn.is_void
