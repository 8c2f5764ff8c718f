"""A study: its file's keys, and the study with every file that it names read."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from panelist.design.ask import Ask, read_variants
from panelist.design.audit_settings import AuditSettings
from panelist.design.columns import RESERVED
from panelist.design.factors import Factor, read_factor
from panelist.design.formats import conflicts
from panelist.design.limits import MAX_LISTED, Workload
from panelist.design.model import Model
from panelist.design.open_tasks import OpenTask, read_task
from panelist.design.personas.kinds import (
    ContextKind,
    ContextTemplate,
    as_chats,
    require_labels,
    side_by_side,
)
from panelist.design.personas.sources import Personas, read_personas
from panelist.errors import InputError, did_you_mean
from panelist.files.bundled import Library
from panelist.files.spec import Spec, Text, listing
from panelist.files.templates import Template, Templates
from panelist.files.yaml_file import Document, Where, read_yaml
from panelist.questionnaire.instrument import Instrument, from_mapping

STUDY_FILE = "study.yaml"


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _named(value: Any) -> Any:
    models = [{"name": model} if isinstance(model, str) else model for model in _listed(value)]
    # A forgotten address must not send the prompts to the default provider.
    if any(isinstance(model, dict) and not model.get("base_url", True) for model in models):
        raise ValueError("a `base_url` is empty. Give the address, or remove the key.")
    return models


_Mapping = BeforeValidator(lambda value: {} if value is None else value)


class StudyFile(Spec):
    name: Text = Field(pattern=r"^\w[\w .,+()-]*$", max_length=100)
    """The study's name, and that of its folder under data/."""
    description: Text = ""
    """What the study asks, for reports and releases."""
    instruments: Annotated[list[Any], BeforeValidator(_listed)] = Field(
        min_length=1, max_length=MAX_LISTED
    )
    """Bundled names, files, or instruments written in place."""
    personas: Any = None
    """A list, a table file, or attributes to cross or sample; none where left out."""
    factors: Annotated[dict[str, Any], _Mapping] = Field(default_factory=dict)
    """Any names, fully crossed. Each is a list of levels, or `level: text` lines."""
    prompt: Text | None = None
    """A Jinja template that says who the respondent is."""
    template: Text | None = None
    """The same from a file or a bundled name."""
    prompt_file: Text | None = None
    """A Jinja template of a path. That file's text, unchanged, is the persona and cell's prompt."""
    history: Text | None = None
    """The persona attribute that holds earlier chat turns, each with a role and its content."""
    contexts: Annotated[dict[Text, Annotated[ContextKind, _Mapping]], _Mapping] = Field(
        default_factory=dict
    )
    """Kinds of context to compare, each with its own `personas`, `prompt` and `history`."""
    tasks: Annotated[dict[Text, OpenTask], _Mapping] = Field(default_factory=dict)
    """Open-ended tasks for the same respondents, scored by word lists."""
    audit: Annotated[AuditSettings, _Mapping] = AuditSettings()
    """What `panelist audit` judges, and against what."""
    repeats: int = Field(1, ge=1, le=100_000_000)
    """How many times each persona answers in each cell."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of all that Panelist draws itself: personas, orders and embedded answers."""
    ask: Annotated[dict[str, Any], _Mapping] = Field(default_factory=dict)
    """How questions are put. A list of values crosses them into variants."""
    variants: Annotated[dict[str, dict[str, Any] | None], _Mapping] = Field(default_factory=dict)
    """Named changes to `ask`, each given to the same respondents."""
    reasks: int = Field(2, ge=0, le=20)
    """How many times an unusable reply is asked again."""
    models: Annotated[list[Model], BeforeValidator(_named)] = Field(
        min_length=1, max_length=MAX_LISTED
    )
    """The models that answer."""
    files: dict[str, str] = Field(default_factory=dict)
    """Template and prompt files by name, written in place. A dataset's copy of a study has them."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(text is not None for text in (self.prompt, self.template, self.prompt_file)) > 1:
            raise ValueError("give only one of `prompt`, `template` and `prompt_file`.")
        own = (self.prompt, self.template, self.prompt_file, self.history)
        if self.contexts and any(text is not None for text in own):
            raise ValueError("with `contexts`, give each context its own `prompt` and `history`.")
        if any(kind.prompt and kind.template for kind in self.contexts.values()):
            raise ValueError("give a context only one of `prompt` and `template`.")
        titles = Counter(model.title for model in self.models)
        if twice := [title for title, count in titles.items() if count > 1]:
            raise ValueError(f"two models are called '{twice[0]}'. Give each its own `label`.")
        return self


@dataclass(frozen=True, repr=False)
class Study:
    """A study, checked, with its instruments, personas and templates read.

    `context_templates` has each of the study's `contexts` by name, or else the only one, under "".
    """

    spec: StudyFile
    instruments: tuple[Instrument, ...]
    personas: Personas
    factors: tuple[Factor, ...]
    variants: dict[str, Ask]
    wordings: dict[tuple[str, str], Instrument]
    context_templates: dict[str, ContextTemplate]
    tasks: dict[str, OpenTask]
    layouts: dict[str, Template]
    templates: Templates
    document: Document

    def __repr__(self) -> str:
        return f"Study({self.spec.name!r})"

    @property
    def folder(self) -> Path:
        return self.templates.folder

    @classmethod
    def load(cls, source: "str | Path | Study") -> "Study":
        """Read a study file, a folder that holds study.yaml, or a bundled study by name."""
        if isinstance(source, Study):
            return source
        library = Library()
        path = study_file(source, library)
        return _resolve(read_yaml(path), path.parent.absolute(), library)

    @classmethod
    def from_dict(cls, data: dict[str, Any], folder: str | Path = ".") -> "Study":
        """A study from the same keys as the file's. Paths are relative to `folder`."""
        return _resolve(Document("the study", data), Path(folder).absolute(), Library())

    def replace(self, **changes: Any) -> "Study":
        """This study with some top-level keys changed, as in `study.replace(repeats=20)`."""
        kept = {
            key: value for key, value in self.document.data.items() if key.lower() not in changes
        }
        lines = {at: line for at, line in self.document.lines.items() if at[:1] and at[0] in kept}
        document = Document(self.document.name, kept | changes, lines)
        return _resolve(document, self.folder, Library(self.templates.library.pins))

    def pinned(self, pins: Path) -> "Study":
        """This study as it reads with a dataset's copies of the bundled files."""
        used = self.templates.library.used
        copies = {pins / name: path for name, path in used.items() if (pins / name).is_file()}
        if all(copy.read_bytes() == path.read_bytes() for copy, path in copies.items()):
            return self
        own = next((copy for copy in copies if copy.parent.name == "studies"), None)
        return _resolve(read_yaml(own) if own else self.document, self.folder, Library(pins))

    def resolved(self) -> dict[str, Any]:
        """The study's keys with its instruments and templates in place, and without personas."""
        data = self.spec.model_dump(mode="json", exclude={"personas", "ask"}, exclude_defaults=True)
        data["instruments"] = [_written(instrument) for instrument in self.instruments]
        data["variants"] = {
            name: ask.model_dump(mode="json")
            | {"wording": {i: _written(w) for (v, i), w in self.wordings.items() if v == name}}
            for name, ask in self.variants.items()
        }
        if self.tasks:
            data["tasks"] = {
                name: task.model_dump(mode="json", exclude_defaults=True)
                for name, task in self.tasks.items()
            }
        for name, context_template in self.context_templates.items():
            kind = data["contexts"][name] if name else data
            kind.pop("personas", None)
            kind |= {"history": context_template.history} if context_template.history else {}
        fixed = {"repeats": self.spec.repeats, "seed": self.spec.seed, "reasks": self.spec.reasks}
        return data | fixed | {"files": dict(self.templates.files)}


def study_file(source: str | Path, library: Library) -> Path:
    """The file that a path, a study's folder or a bundled name stands for."""
    inside = Path(source) / STUDY_FILE
    return inside if inside.is_file() else library.locate("studies", source)


def _written(instrument: Instrument) -> dict[str, Any]:
    return instrument.model_dump(mode="json", exclude_defaults=True)


class Problems:
    """Gathers mistakes, so that one check reports all of them."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.found: dict[str, None] = {}

    def add(self, at: Where, message: str) -> None:
        self.found[f"{self.document.place(at)}: {message}"] = None

    @contextmanager
    def at(self, *where: str | int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if str(error).startswith(self.document.name) or not where:
                self.found[str(error)] = None
            else:
                self.add(where, str(error))

    def raise_any(self) -> None:
        if self.found:
            raise listing(self.found)


def _resolve(document: Document, folder: Path, library: Library) -> Study:
    spec = document.validate(StudyFile)
    templates = Templates(folder, library, spec.files)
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
        return found

    instruments, factors = [], []
    variants: dict[str, Ask] = {}
    layouts: dict[str, Template] = {}
    wordings = {}
    for index, written in enumerate(spec.instruments):
        with problems.at("instruments", index):
            instruments.append(instrument(written, ("instruments", index)))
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
    load = _workload(document.name, spec, instruments, factors, variants, tasks)
    with problems.at("contexts" if spec.contexts else "personas"):
        personas, histories = _personas(spec, document, templates, load)
        load.check(len(personas))
    problems.raise_any()
    for variant, ask in variants.items():
        for conflict in conflicts(ask, instruments, spec.models):
            problems.add(("variants", variant) if variant in spec.variants else ("ask",), conflict)
    context_templates = {
        name: ContextTemplate(t, histories[name], plain) for name, (t, plain) in contexts.items()
    }
    study = Study(
        spec, tuple(instruments), personas, tuple(factors), variants, wordings,
        context_templates, tasks, layouts, templates, document,
    )  # fmt: skip
    _check_names(study, problems)
    problems.raise_any()
    return study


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
        [(item.id, item.reverse, list(form.options_of(item))) for item in form.items]
        for form in (original, other)
    ]
    if keys[0] != keys[1]:
        raise InputError(
            f"{other.name} cannot stand in for {name}: their item ids, reverse keys or option "
            "codes differ.",
            "List it under `instruments` as a test of its own.",
            place=other.name,
        )
    return other


def _check_names(study: Study, problems: Problems) -> None:
    names = Counter(instrument.name for instrument in study.instruments)
    for name in (name for name, count in names.items() if count > 1):
        problems.add(("instruments",), f"two instruments are called '{name}'. Rename one.")
    for name in study.tasks.keys() & names.keys():
        problems.add(("tasks", name), f"an instrument is called '{name}' too. Rename the task.")
    attributes = study.personas.frame.columns
    columns: list[tuple[str, Where]] = [(name, ("personas",)) for name in attributes]
    columns += [(factor.name, ("factors", factor.name)) for factor in study.factors]
    taken = set(RESERVED)
    for name, at in columns:
        if name.casefold() in taken:
            problems.add(
                at,
                f"'{name}' is already a column of the data. Rename it, say to '{name}_name'; "
                "`columns` under `personas` renames a file's columns.",
            )
        taken.add(name.casefold())
    for name, context_template in study.context_templates.items():
        if context_template.history and context_template.history not in attributes:
            problems.add(
                ("contexts", name, "history") if name else ("history",),
                f"the personas have no '{context_template.history}'. "
                + did_you_mean(context_template.history, attributes),
            )
