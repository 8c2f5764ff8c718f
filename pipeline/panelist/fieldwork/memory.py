"""What a dataset remembers of its study: who was drawn, and whose each call is.

study/personas.jsonl        the personas, with their ids and any assigned levels
study/draws.json            the rows that they were drawn from
study/occurrences.parquet   who holds which of the calls that have the same content
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import orjson
import polars as pl
from pydantic import BaseModel

from panelist.dataset.integrity.inventory import UNREADABLE, Inventory
from panelist.dataset.integrity.study_files import is_altered
from panelist.dataset.layout import MANIFEST, Layout
from panelist.design.assignment.assign import ASSIGNED, assign
from panelist.design.assignment.edits import Arms, arms_of, carried_over
from panelist.design.personas.draws import Draw, fresh, keep
from panelist.design.personas.kinds import as_chats, side_by_side
from panelist.design.prompts.grid import Grid, Holders
from panelist.design.prompts.occurrences import HOLDERS
from panelist.design.study import Study
from panelist.errors import InputError, PanelistError

PERSONAS_FILE = "study/personas.jsonl"
_DRAWS_FILE = "study/draws.json"
_OCCURRENCES_FILE = "study/occurrences.parquet"


class Draws(BaseModel):
    """`printed` are the attributes that the prompts showed. `sources` go by their context.

    `arms` are what the personas were assigned to, if anything.
    """

    printed: list[str] = []
    sources: dict[str, Draw] = {}
    arms: Arms | None = None


@dataclass(frozen=True)
class Memory:
    """That of a study that has not run is empty."""

    personas: dict[str, dict[str, Any]] = field(default_factory=dict)
    draws: Draws = field(default_factory=Draws)
    holders: Holders | None = None

    def apply(self, study: Study) -> tuple[Study, dict[str, Draw]]:
        """The study with the personas that the dataset has, and the draws to remember."""
        pools = study.personas.pools
        if not pools or not self.draws.sources:
            return study, {name: fresh(pool) for name, pool in pools.items()}
        parts, draws = {}, {}
        for name, pool in pools.items():
            earlier = self.draws.sources.get(name, Draw())
            kept, draws[name] = keep(pool, earlier, _of(name, self.personas), self.draws.printed)
            template = study.context_templates.get(name)
            parts[name] = as_chats(kept, template.history if template else None)[0]
        records = {name: row[ASSIGNED] for name, row in self.personas.items() if ASSIGNED in row}
        arms = arms_of(study.spec, study.factors)
        kept_levels, notes = carried_over(records, self.draws.arms, arms)
        personas = parts[""] if "" in parts else side_by_side(parts)
        personas, assignment = assign(study.spec, study.factors, personas, kept_levels)
        study = copy(study)
        vars(study).update(
            personas=personas, assignment=replace(assignment, notes=(*notes, *assignment.notes))
        )
        return study, draws


def _of(context: str, personas: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    prefix = f"{context}:" if context else ""
    return {name[len(prefix) :]: row for name, row in personas.items() if name.startswith(prefix)}


def memory_files(draws: dict[str, Draw], grid: Grid) -> dict[str, bytes]:
    frames = [frame.with_columns(of=pl.lit(of)) for of, frame in grid.holders._asdict().items()]
    pl.concat(frames).write_parquet(buffer := BytesIO())
    arms = arms_of(grid.study.spec, grid.study.factors)
    record = Draws(printed=sorted(grid.contexts.used), sources=draws, arms=arms)
    return {_DRAWS_FILE: record.model_dump_json().encode(), _OCCURRENCES_FILE: buffer.getvalue()}


def read_memory(folder: Path, study: Study) -> Memory:
    """What the dataset in `folder` remembers, if there is one. Nothing is changed."""
    layout, personas, draws, holders = Layout(folder), {}, None, None
    with _reading(layout.file(PERSONAS_FILE)):
        lines = _content(layout, PERSONAS_FILE).splitlines()
        personas = {str(row.pop("id")): row for row in map(orjson.loads, lines)}
    with _reading(layout.file(_DRAWS_FILE)):
        draws = Draws.model_validate_json(_content(layout, _DRAWS_FILE))
    with _reading(layout.file(_OCCURRENCES_FILE)):
        rows = pl.read_parquet(_content(layout, _OCCURRENCES_FILE))
        parts = (rows.filter(of=of).select(HOLDERS.names()).cast(HOLDERS) for of in Holders._fields)
        holders = Holders(*parts)
    if (draws is None or holders is None) and (grid := _stored_grid(layout)):
        holders = holders or grid.holders
        is_reseeded = grid.study.spec.seed != study.spec.seed
        sources = {
            name: Draw(drawn=[] if is_reseeded and pool.seed == study.spec.seed else ids)
            for name, pool in study.personas.pools.items()
            for ids in [list(_of(name, personas))]
        }
        draws = draws or Draws(printed=sorted(grid.contexts.used), sources=sources)
    return Memory(personas, draws or Draws(), holders)


def _content(layout: Layout, name: str) -> bytes:
    """A file that is not as listed counts as lost: a run then says so, or writes it anew."""
    if is_altered(Inventory(layout), name):
        raise FileNotFoundError(name)
    return layout.file(name).read_bytes()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        return
    except (ValueError, KeyError, TypeError, AttributeError, *UNREADABLE):
        raise InputError(
            f"{path} is damaged.",
            "Restore it from a copy. If there is none, delete it and run the study unchanged.",
            place=path,
        ) from None


def _stored_grid(layout: Layout) -> Grid | None:
    """The first release kept no record, but its calls follow from the study in its manifest."""
    if (layout.folder / MANIFEST).is_file() and (keys := layout.manifest().get("study")):
        with suppress(PanelistError):
            if isinstance(keys, dict) and keys.get("personas") in (None, PERSONAS_FILE):
                return Grid(Study.from_dict(keys, layout.folder))
    return None
