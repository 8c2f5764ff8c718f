"""`manifest.json`: what a dataset holds and how it was made."""

from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json

from panelist import __version__
from panelist.dataset.integrity.inventory import LISTED
from panelist.dataset.layout import MANIFEST, Layout
from panelist.dataset.schema import FORMAT_VERSION, PROFILES_SHOWN, TABLES, WAVE, with_design
from panelist.files.atomic import replacing
from panelist.questionnaire.instrument import Instrument

ColumnType = Literal["text", "integer", "number", "boolean"]
DTYPES: dict[ColumnType, pl.DataType] = {
    "text": pl.String(),
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
}
# In a release's `source`: how the study was weighted, where the attributes for that stay out.
WEIGHTS_LEFT_OUT = "weights_left_out"


class Manifest(BaseModel):
    """`attributes` and `factors` are the design's columns. `conditions` make its cells.

    `edition` names the derived files that belong to this manifest: `answers/<edition>-*.parquet`.
    Writing the manifest therefore switches from one design's answers to the next in one step.
    `table` is where the calls' rows land. Where a flow makes the number of calls vary,
    `planned_calls` is the most, and the study is complete once it has its `planned_rows`.
    `methods` says in words how each model's scores were obtained. `study` is the resolved study,
    and `source` the facts of a dataset that no study made. `members` are the datasets that were
    merged into this one, by their label. `first_clones` are the respondents, less the repeat, whose
    calls are numbered after a clone that has since left the study.
    """

    format_version: int = FORMAT_VERSION
    panelist_version: str = __version__
    name: str
    kind: str = "run"
    respondents: Literal["model", "human", "mixed"] = "model"
    edition: str = "data"
    table: str = Field(default="answers", pattern=r"^\w+$")
    attributes: dict[str, ColumnType] = {}
    factors: dict[str, ColumnType] = {}
    instruments: list[Instrument] = []
    methods: dict[str, str] = {}
    planned_calls: int | None = None
    planned_rows: int | None = Field(default=None, exclude_if=lambda rows: rows is None)
    study: dict[str, Any] | None = None
    source: dict[str, Any] = {}
    members: dict[str, "Manifest"] = {}
    first_clones: list[str] = []

    @property
    def design(self) -> pl.Schema:
        columns = self.attributes | self.factors
        return pl.Schema({name: DTYPES[kind] for name, kind in columns.items()})

    @property
    def has_conjoint(self) -> bool:
        return any(instrument.conjoints for instrument in self.instruments)

    def columns(self, table: str) -> pl.Schema:
        """A table's whole schema; of one that Panelist does not know, who answered."""
        shown = {PROFILES_SHOWN: pl.String()} if table == "answers" and self.has_conjoint else {}
        return with_design(self.design, {**TABLES.get(table, {}), **shown})

    @property
    def waves(self) -> list[str]:
        """The levels of the factor `wave`, in order, where a study behind the rows has waves."""
        studies = [one.study or {} for one in self.origins().values() if WAVE in self.factors]
        return list(dict.fromkeys(name for study in studies for name in study.get("waves", ())))

    def in_wave_order(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows with a `wave` that sorts as the study does."""
        if not (waves := self.waves) or WAVE not in rows:
            return rows
        # A merge can bring other levels.
        others = sorted(set(rows[WAVE].unique().drop_nulls()).difference(waves))
        return rows.cast({WAVE: pl.Enum([*waves, *others])})

    @property
    def conditions(self) -> list[str]:
        """The factors, less the draws with too many levels, such as a completion code."""
        wide = {name for one in self.instruments for name in one.wide_draws}
        return [name for name in self.factors if name not in wide]

    def origins(self) -> dict[str, "Manifest"]:
        """The runs and imports that the rows came from, by label: itself, unless it was merged."""
        return {
            f"{label}/{inner}" if member.members else label: origin
            for label, member in self.members.items()
            for inner, origin in member.origins().items()
        } or {self.name: self}

    def write(self, folder: Path, *, listed: bool = False) -> None:
        """`listed` says that the folder's list of files is kept up."""
        stored = self.model_dump(mode="json") | ({LISTED: True} if listed else {})
        with replacing(folder / MANIFEST) as file:
            file.write(to_json(stored, indent=1))

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        return cls.of(Layout(folder).manifest(), folder)

    @classmethod
    def of(cls, stored: dict[str, Any], folder: Path) -> "Manifest":
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            raise Layout(folder).damaged_manifest(error) from None


def column_type(dtype: pl.DataType) -> ColumnType:
    """The stored type for a column of this polars type."""
    if dtype.is_integer():
        return "integer"
    if dtype.is_float():
        return "number"
    return "boolean" if dtype == pl.Boolean else "text"
