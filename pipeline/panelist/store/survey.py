"""A table of answers, as researchers save them, and what they declare about it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.design.instrument import Instrument
from panelist.design.tables import read_table
from panelist.errors import InputError


class PandasFrame(Protocol):
    def itertuples(self) -> Any: ...


TableLike: TypeAlias = str | Path | pl.DataFrame | PandasFrame | NDArray[Any]


@dataclass(frozen=True)
class Responses:
    """Scores as answered (respondents × items, NaN for missing), and who gave them."""

    name: str
    items: tuple[str, ...]
    scores: NDArray[np.float64]
    design: pl.DataFrame
    factors: tuple[str, ...] = ()
    instrument: Instrument | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Survey:
    """A table of answers with what only its owner can know about it."""

    table: TableLike
    _: KW_ONLY
    items: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, int] = field(default_factory=dict)
    missing: Sequence[str | float] = ()
    keyed: bool = False
    shift: int | None = None
    id: str | None = None
    factors: Sequence[str] = ()

    def read(self, instrument: Instrument | None = None) -> Responses:
        table = self.table
        if isinstance(table, str | Path):
            frame = read_table(Path(table)).frame
        elif isinstance(table, np.ndarray):
            ids = [f"Q{i + 1}" for i in range(table.shape[1])]
            frame = pl.DataFrame(table, list(instrument.ids if instrument else ids), orient="row")
        else:
            frame = pl.DataFrame(table)
        items = [c for c in frame.columns if frame[c].dtype.is_numeric()]
        if instrument:
            import re

            def plain(name: str) -> str:
                return re.sub(r"(?<!\d)0+(?=\d)|(?<=\d)a$", "", name.casefold())

            known = {plain(c): c for c in frame.columns}
            if lost := [i for i in instrument.ids if plain(i) not in known]:
                raise InputError(f"No column holds the item {lost[0]}.")
            items = [known[plain(i)] for i in instrument.ids]
        number = pl.int_range(1, frame.height + 1, eager=True).cast(pl.String)
        design = pl.DataFrame({"respondent_id": number, "persona_id": number})
        design = design.with_columns(frame[c] for c in frame.columns if c not in items)
        return Responses(
            name=str(table) if isinstance(table, str | Path) else "the table",
            items=instrument.ids if instrument else tuple(items),
            scores=frame.select(items).cast(pl.Float64).to_numpy(order="c"),
            design=design,
            factors=tuple(self.factors),
            instrument=instrument,
            notes=() if instrument else (f"These columns form one scale: {', '.join(items)}.",),
        )
