"""What the item lab's jobs share: prompts become tasks, and a run becomes a dataset."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from panelist import __version__
from panelist.dataset.calls.attempt import Attempt, labels_frame
from panelist.dataset.dataset import Dataset
from panelist.dataset.integrity.inventory import Inventory
from panelist.dataset.layout import Layout
from panelist.dataset.manifest import Manifest
from panelist.dataset.schema import CALL
from panelist.dataset.shard import Shard
from panelist.design.model import Model
from panelist.design.prompts.request import Message, Request
from panelist.engine.task import Call, Task
from panelist.errors import InputError
from panelist.files.atomic import write_parquet
from panelist.files.bundled import Library
from panelist.files.hashing import digest
from panelist.files.templates import Template, Templates
from panelist.itemlab.jobs.models import public, public_name
from panelist.itemlab.jobs.replies import READER_VERSION, ParsedParts
from panelist.llm.params import cautions
from panelist.llm.providers import profile_of
from panelist.questionnaire.instrument import Instrument

_PINS = "study/bundled"


@dataclass(frozen=True)
class LabPrompt:
    """One thing to ask one model. `labels` are its conditions, and `detail` is for the rows."""

    model: Model
    request: Request
    labels: dict[str, str | None]
    read: Callable[[Attempt], ParsedParts]
    detail: Any = None


class LabJob:
    """A `Job` of independent prompts. A subclass `add`s them, `seal`s, and gives a call's `rows`.

    `columns` are those of the table, beside the conditions, `status`, `call_id` and `attempt`.
    """

    kind: str
    table: str
    columns: pl.Schema
    manifest: Manifest
    scoring = ""
    fixes: Mapping[str, str] = {}

    def __init__(
        self,
        name: str,
        out: str | Path | None,
        models: Sequence[Model],
        *,
        schema: bool,
        reasks: int,
        repeats: range = range(1, 2),
    ) -> None:
        if not name.strip():
            raise InputError("The name is empty.", "Give one, such as my-items.")
        if not 0 <= reasks <= 20:
            raise InputError(f"`reasks` must be from 0 to 20, not {reasks}.")
        self.name, self.models, self.reasks, self.repeats = name.strip(), models, reasks, repeats
        self.out = Path("data", slug(name, "-")) if out is None else Path(out).expanduser()
        self.folder = Path()
        self.prompts: dict[str, LabPrompt] = {}
        self._strict = {m.title: schema and profile_of(m).schemas for m in models}
        self._templates = Templates(self.folder, Library(self.out / _PINS), {})
        self._compiled: dict[str, Template] = {}
        self._occurrences: Counter[str] = Counter()
        self._outside: list[Path] = []

    def draws_on(self, *sources: object) -> None:
        """Note what these instruments' files read from outside their own folders."""
        for source in sources:
            path = Path(source).expanduser() if isinstance(source, str | Path) else Path()
            if path.is_file():
                library = Library()
                if path.suffix.lower() in (".yaml", ".yml", ".json"):
                    Instrument.load(path, library=library)
                library.file(path)
                self._outside += library.outside(path.parent)

    @property
    def outside(self) -> list[Path]:
        return [*self._outside, *self._templates.seal()]

    def render(self, template: str, **variables: Any) -> str:
        if template not in self._compiled:
            self._compiled[template] = self._templates.file(template)
        return self._compiled[template].render(variables)

    def request(self, model: Model, text: str, schema: dict[str, Any], tokens: int) -> Request:
        return Request((Message("user", text),), tokens, schema if self.is_strict(model) else None)

    def is_strict(self, model: Model) -> bool:
        return self._strict[model.title]

    def add(self, prompt: LabPrompt) -> None:
        content = digest(prompt.model.identity, prompt.request.messages, prompt.request.schema)
        self._occurrences[content] += 1
        self.prompts[f"{content}-{self._occurrences[content]}"] = prompt

    def seal(self, settings: dict[str, Any], contents: Any = None) -> None:
        """Write the manifest. `contents` is whatever else the rows depend on."""
        models = [public(model) | {"strict_schema": self.is_strict(model)} for model in self.models]
        source = {"method": self.kind, **settings, "models": models}
        asked = [(key, p.model.title, p.labels) for key, p in self.prompts.items()]
        self.manifest = Manifest(
            name=self.name,
            kind=self.kind,
            edition=digest(self.name, source, asked, self.repeats, contents, READER_VERSION)[:16],
            factors={name: "text" for prompt in self.prompts.values() for name in prompt.labels},
            planned_calls=len(self.prompts) * len(self.repeats),
            source=source,
        )

    def files(self) -> dict[str, bytes]:
        used = self._templates.library.used
        return {f"{_PINS}/{name}": path.read_bytes() for name, path in used.items()}

    def examples(self) -> Iterator[tuple[Model, Request]]:
        return ((prompt.model, prompt.request) for prompt in self.prompts.values())

    def tasks(self, shard: Shard) -> Iterator[Task]:
        """Round all prompts before any is repeated, but for repeats that may share a request."""
        step = max((model.n for model in self.models), default=1)
        for start in range(0, len(self.repeats), step):
            for key, prompt in self.prompts.items():
                for repeat in self.repeats[start : start + step]:
                    if shard.holds(name := f"{key}-{repeat}"):
                        labels = {"respondent_id": name, **prompt.labels, "repeat": repeat}
                        labels |= {"model": prompt.model.title, "instrument": self.name}
                        yield Task(
                            name, prompt.model, prompt.request, labels, prompt.read, None, prompt
                        )

    def rows(self, call: Call, parts: ParsedParts) -> list[dict[str, Any]]:
        """One row at least, each with a `status` and any of `columns`."""
        raise NotImplementedError

    def tabulate(self, calls: Sequence[Call]) -> pl.DataFrame:
        labels, rows = [], []
        for call in calls:
            parsed = call.parsed
            own = self.rows(
                call, parsed if isinstance(parsed, ParsedParts) else ParsedParts(parsed.status)
            )
            source = {"call_id": call.task.id, "attempt": call.chosen and call.chosen.attempt}
            labels += [call.task.labels] * len(own)
            rows += [row | source for row in own]
        schema = {**self.columns, **{name: CALL[name] for name in ("status", "call_id", "attempt")}}
        heads = labels_frame(labels, self.manifest.design)
        kept = heads.select(*self.manifest.design, "model", "repeat")
        return kept.hstack(pl.DataFrame(rows, schema))

    def landed(self) -> pl.DataFrame:
        """The rows so far, in the order of the prompts within each repeat."""
        parts = Inventory(Layout(self.out)).parts(self.table, self.manifest.edition)
        frames = [self.tabulate([]), *(pl.read_parquet(path.read_bytes()) for path in parts)]
        order = {key: number for number, key in enumerate(self.prompts)}
        key = pl.col("call_id").str.replace(r"-\d+$", "")
        position = key.replace_strict(order, return_dtype=pl.Int64)
        return pl.concat(frames).sort("repeat", position, maintain_order=True)

    def keep(self, table: str, frame: pl.DataFrame) -> None:
        """Store a table that needs all the replies, in place of any earlier one."""
        path = Layout(self.out).derived(table, self.manifest.edition, "all")
        write_parquet(frame, path)
        for stale in set(path.parent.glob(f"{'[0-9a-f]' * 16}-all.parquet")) - {path}:
            stale.unlink(missing_ok=True)

    def cautions(self) -> list[str]:
        return [note for model in self.models for note in cautions(model, len(self.repeats))]


def slug(text: str, gap: str = "_") -> str:
    return re.sub(r"[\W_]+", gap, text.lower())[:60].strip(gap) or "items"


def provenance(dataset: Dataset) -> dict[str, Any]:
    """Who wrote a dataset's items, when and how. The same replies always give the same record."""
    calls = dataset.sql(
        "SELECT DISTINCT model, served_model, sent_at::DATE::VARCHAR AS day FROM calls "
        "WHERE current AND status = 'ok' ORDER BY ALL"
    )
    manifest, models = dataset.manifest, []
    for model in manifest.source["models"]:
        served = calls.filter(model=model["label"])["served_model"].drop_nulls()
        models.append(model | {"served_as": sorted(set(map(public_name, served)))})
    return {
        "model_written": True,
        **manifest.source,
        "models": models,
        "date": calls["day"].max(),
        "dataset": {"name": manifest.name, "edition": manifest.edition},
        "panelist": __version__,
    }
