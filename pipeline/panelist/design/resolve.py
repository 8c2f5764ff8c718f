"""From a study's keys to the study with every file that it names read, and checked."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

from panelist.design.ask import Ask, read_variants
from panelist.design.assignment.assign import Assignment, assign
from panelist.design.assignment_settings import between_factors, sampled_factors
from panelist.design.columns import RESERVED, TYPED_COLUMNS, WAVE
from panelist.design.factors import Factor, read_factor
from panelist.design.limits import Workload
from panelist.design.open_tasks import OpenTask, read_task
from panelist.design.personas.kinds import (
    ContextKind,
    ContextTemplate,
    as_chats,
    require_labels,
    side_by_side,
)
from panelist.design.personas.sources import Personas, read_personas
from panelist.design.study_file import StudyFile
from panelist.design.waves.references import WORDS
from panelist.design.waves.wave import Wave, read_wave, wave_instruments
from panelist.errors import InputError, did_you_mean
from panelist.files.bundled import Library
from panelist.files.spec import InputErrors
from panelist.files.templates import Template, Templates
from panelist.files.yaml_file import Document, Where
from panelist.questionnaire.instrument import Instrument, from_mapping
from panelist.questionnaire.routing.values import TESTS

_NO_WORDS: dict[str, Any] = {"text": "", "stem": "", "options": ()}


@dataclass(frozen=True, repr=False)
class ResolvedStudy:
    """A study, checked, with its instruments, personas and templates read.

    `context_templates` has each of the study's `contexts` by name, or else the only one, under "".
    `instruments` has each one once, however many `waves` ask it.
    """

    spec: StudyFile
    instruments: tuple[Instrument, ...]
    personas: Personas
    factors: tuple[Factor, ...]
    assignment: Assignment
    variants: dict[str, Ask]
    wordings: dict[tuple[str, str], Instrument]
    context_templates: dict[str, ContextTemplate]
    tasks: dict[str, OpenTask]
    layouts: dict[str, Template]
    templates: Templates
    document: Document
    waves: tuple[Wave, ...] = ()
    notes: tuple[str, ...] = ()


class Problems:
    """Gathers mistakes, so that one check reports all of them."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.found: list[InputError] = []

    def add(self, at: Where, problem: str, fix: str = "") -> None:
        self.found.append(InputError(problem, fix, place=self.document.place(at)))

    @contextmanager
    def at(self, *where: str | int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            for one in error.errors if isinstance(error, InputErrors) else [error]:
                placed = str(one).startswith(self.document.name) or not where
                self.found.append(one if placed else one.at(self.document.place(where)))

    def raise_any(self) -> None:
        if self.found:
            raise InputErrors(self.found)


def resolve(document: Document, folder: Path, library: Library) -> ResolvedStudy:
    spec = document.validate(StudyFile)
    templates = Templates(folder, library, spec.files, TESTS)
    problems = Problems(document)

    def instrument(written: Any, at: Where) -> Instrument:
        if isinstance(written, dict):
            found = from_mapping(document, written, folder, library, at)
        else:
            name = written if isinstance(written, Instrument | Path) else str(written)
            found = Instrument.load(name, folder, library)
        if blank := [item.id for item in found.items if not item.text]:
            raise InputError(
                f"{found.name} has no wording for {', '.join(blank)}.",
                "Add `text`.",
                place=found.name,
            )
        _refuse_templates(found)
        return found

    instruments, factors = [], []
    variants: dict[str, Ask] = {}
    layouts: dict[str, Template] = {}
    wordings = {}
    for index, written in enumerate(spec.instruments):
        with problems.at("instruments", index):
            instruments.append(instrument(written, ("instruments", index)))
    waves, notes = tuple[Wave, ...](), tuple[str, ...]()
    if spec.waves:
        problems.raise_any()
        instruments, waves, notes = _waves(spec, instruments, instrument, templates, problems)
    for name, written in spec.factors.items():
        with problems.at():
            factors.append(read_factor(document, name, written, templates))
    contexts, tasks = {}, {}
    kinds: dict[str, StudyFile | ContextKind] = dict(spec.contexts) or {"": spec}
    for name, kind in kinds.items():
        with problems.at(*(at := ("contexts", name) if name else ()), "template"):
            contexts[name] = _context(kind, at, document, templates)
    for name, task in spec.tasks.items():
        with problems.at("tasks", name):
            tasks[name] = read_task(document, name, task, templates)
    with problems.at():
        variants = read_variants(document, spec.ask, spec.variants)
    for variant, ask in variants.items():
        with problems.at("ask", "template"):
            layouts[ask.template] = layouts.get(ask.template) or templates.file(ask.template)
        for name, written in ask.wording.items():
            with problems.at("variants", variant, "wording"):
                other = instrument(written, ("variants", variant, "wording", name))
                wordings[variant, name] = _same_form(instruments, name, other)
    assigned = list(factors) if spec.between or spec.vignettes else []
    if len(factors) == len(spec.factors):
        with problems.at("between"):
            arms = between_factors(spec.between, factors)
            with problems.at("vignettes"):
                assigned = arms + sampled_factors(spec.vignettes, spec.between, factors)
    crossed = [factor for factor in factors if all(factor is not one for one in assigned)]
    load = _workload(document.name, spec, instruments, crossed, variants, tasks)
    with problems.at("contexts" if spec.contexts else "personas"):
        personas, histories = _personas(spec, document, templates, load)
        load.check(len(personas))
    with problems.at("weights"):
        weights = spec.weights and spec.weights.read(folder, library)
    problems.raise_any()
    is_drawn = any(pool.counts is not None for pool in personas.pools.values())
    spec = spec.model_copy(
        update={"weights": weights, "independent_personas": spec.independent_personas or is_drawn}
    )
    with problems.at("between" if spec.between else "vignettes"):
        personas, assignment = assign(spec, factors, personas)
    problems.raise_any()
    for variant, ask in variants.items():
        for conflict in ask.conflicts(instruments):
            problems.add(spec.variant_key(variant), conflict.problem, conflict.fix)
        with problems.at("ask", "template"):
            ask.check_layout(layouts[ask.template], instruments)
    context_templates = {
        name: ContextTemplate(t, histories[name], plain) for name, (t, plain) in contexts.items()
    }
    study = ResolvedStudy(
        spec, tuple(instruments), personas, tuple(factors), assignment, variants, wordings,
        context_templates, tasks, layouts, templates, document, waves, notes,
    )  # fmt: skip
    _check_names(study, problems)
    problems.raise_any()
    return study


def _waves(
    spec: StudyFile,
    listed: list[Instrument],
    load: Callable[[Any, Where], Instrument],
    templates: Templates,
    problems: Problems,
) -> tuple[list[Instrument], tuple[Wave, ...], tuple[str, ...]]:
    """Every instrument that is asked, the waves, and a note for each `listed` one that is not."""
    known, asked, waves, document = list(listed), {}, [], problems.document
    for name, wave in spec.waves.items():
        with problems.at("waves", name, "instruments"):
            asked[name] = wave_instruments(name, wave.instruments, known, load) or listed
    problems.raise_any()
    for name, wave in spec.waves.items():
        with problems.at(*(at := ("waves", name, "prompt"))):
            text = wave.prompt or ""
            prompt = templates.inline(text, document.name, document.text_line(at)) if text else None
            waves.append(read_wave(name, text, prompt, asked, spec.factors))
    used = {one.name for own in asked.values() for one in own}
    notes = [f"No wave names {i.name}, so it is not asked." for i in known if i.name not in used]
    return [one for one in known if one.name in used], tuple(waves), tuple(notes)


def _refuse_templates(instrument: Instrument) -> None:
    """Instructions are sent as they are, so a template in them would be sent in its braces."""
    if found := re.search(r"\{[{%#].{0,40}", instrument.instructions):
        raise InputError(
            f"{instrument.name} has a template in the instructions, at '{found[0]}'. It would be "
            "sent with its braces.",
            "Put what differs by persona or factor in an item of `type: display`, or in `prompt`.",
        )


def _workload(
    name: str,
    spec: StudyFile,
    instruments: list[Instrument],
    factors: list[Factor],
    variants: dict[str, Ask],
    tasks: dict[str, OpenTask],
) -> Workload:
    questions = calls = sum(len(task.rows) for task in tasks.values())
    for ask in variants.values():
        sizes = [len(form.items) for form in instruments if ask.asks(form.name)]
        questions += sum(sizes)
        calls += len(sizes) if ask.presentation == "battery" else sum(sizes)
    cells, models = prod(len(factor.levels) for factor in factors), len(spec.models)
    calls *= len(spec.waves) or 1
    cells *= spec.vignettes.sample if spec.vignettes else 1
    return Workload(name, cells, spec.repeats, questions * models, calls * models)


def _personas(
    spec: StudyFile, document: Document, templates: Templates, load: Workload
) -> tuple[Personas, dict[str, str | None]]:
    """The personas of every context, and the attribute that holds each context's earlier turns."""

    def read(kind: StudyFile | ContextKind) -> tuple[Personas, str | None]:
        found = read_personas(
            document, kind.personas, spec.seed, templates.folder, templates.library, load
        )
        return as_chats(found, kind.history)

    if spec.contexts and spec.personas is None:
        kinds = {name: read(kind) for name, kind in spec.contexts.items()}
        personas = side_by_side({name: own for name, (own, _) in kinds.items()})
        return personas, {name: history for name, (_, history) in kinds.items()}
    personas, history = read(spec)
    if spec.contexts:
        require_labels(personas, spec.contexts)
    return personas, {name: kind.history for name, kind in spec.contexts.items()} or {"": history}


def _context(
    kind: StudyFile | ContextKind, at: Where, document: Document, templates: Templates
) -> tuple[Template, bool]:
    """A context's template, and whether it is the default one."""
    for key in ("prompt", "prompt_file"):
        if (text := getattr(kind, key, None)) is not None:
            return templates.inline(text, document.name, document.text_line((*at, key))), False
    return templates.file(kind.template or "persona"), kind.template is None


def _same_form(instruments: list[Instrument], name: str, other: Instrument) -> Instrument:
    known = {instrument.name: instrument for instrument in instruments}
    if name not in known:
        raise InputError(f"the study has no instrument '{name}'.", did_you_mean(name, known))
    original = known[name]
    keys = [
        [
            (item.reverse, [*form.options_of(item)], form.question(item)._replace(**_NO_WORDS))
            for item in form.items
        ]
        for form in (original, other)
    ]
    if keys[0] != keys[1]:
        raise InputError(
            f"{other.name} cannot stand in for {name}: their item ids, reverse keys or option "
            "codes differ, or their types and limits.",
            "List it under `instruments` as a test of its own.",
            place=other.name,
        )
    return other


def _check_names(study: ResolvedStudy, problems: Problems) -> None:
    names = Counter(instrument.name for instrument in study.instruments)
    for name in (name for name, count in names.items() if count > 1):
        problems.add(("instruments",), f"two instruments are called '{name}'.", "Rename one.")
    for name in study.tasks.keys() & names.keys():
        problems.add(("tasks", name), f"an instrument is called '{name}' too.", "Rename the task.")
    attributes = study.personas.frame.columns
    columns: list[tuple[str, Where]] = [(name, ("personas",)) for name in attributes]
    columns += [(factor.name, ("factors", factor.name)) for factor in study.factors]
    typed = any(len(one.ratings) < len(one.answered) for one in study.instruments)
    taken = set(RESERVED | TYPED_COLUMNS if typed else RESERVED)
    taken |= {WAVE} if study.waves else set()
    for name in (name for name in WORDS if study.waves and name in study.spec.factors):
        problems.add(("factors", name), f"waves' prompts have their own `{name}`.", "Rename it.")
    for name, at in columns:
        if name.casefold() in taken:
            problems.add(
                at,
                f"'{name}' is already a column of the data.",
                f"Rename it, say to '{name}_name'; `columns` under `personas` "
                "renames a file's columns.",
            )
        taken.add(name.casefold())
    for name, context in study.context_templates.items():
        if (history := context.history) and history not in attributes:
            at = ("contexts", name, "history") if name else ("history",)
            problems.add(
                at, f"the personas have no '{history}'.", did_you_mean(history, attributes)
            )
