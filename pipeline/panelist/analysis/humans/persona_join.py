"""Synthetic and human totals on one list of personas."""

from collections.abc import Sequence

import polars as pl

from panelist.analysis.samples.source import Source, unpooled
from panelist.dataset.dataset import Dataset
from panelist.errors import InputError, listed
from panelist.importing.survey.people import id_column
from panelist.stats.arrays import Floats

# A spreadsheet's 7.0 is the persona 7.
PERSONA_ID = pl.col("persona_id").str.strip_chars().str.replace(r"^(\d+)\.0$", "$1")


def persona_ids(designs: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Every persona of these designs, once."""
    return pl.concat(design.select(PERSONA_ID) for design in designs).unique().sort("persona_id")


def persona_means(
    personas: pl.DataFrame, design: pl.DataFrame, totals: Floats, cells: Sequence[str] = ()
) -> Floats:
    """Each persona's mean total, or NaN. Its cells weigh alike, however many repeats they have."""
    rows = design.select(PERSONA_ID, *cells).with_columns(
        pl.Series(" total", totals, nan_to_null=True)
    )
    for keys in (["persona_id", *cells], ["persona_id"]):
        rows = rows.group_by(keys, maintain_order=True).agg(pl.col(" total").mean())
    joined = personas.join(rows, on="persona_id", how="left", maintain_order="left")
    return joined[" total"].to_numpy()


def check_ids(source: Source, design: pl.DataFrame, side: str, option: str) -> list[str]:
    """Rows without ids are numbered, and those numbers would pair strangers."""
    source = unpooled(source)
    if isinstance(source, Dataset):
        ids = design["persona_id"].unique().sort().to_list()
        numbers = [str(row + 1).zfill(len(str(len(ids)))) for row in range(len(ids))]
        text = (
            f"The {side} ids look like row numbers. If the table had no ids when it was imported, "
            "its rows may be paired with strangers: import it again with `id=`."
        )
        return [text] if ids == numbers else []
    if not source.id and not id_column(table := source.cells()):
        raise InputError(
            f"{table.name} has no column that says which persona a {side} row belongs to.",
            f"Call it persona_id, or name it with {option}.",
            place=table.name,
        )
    return []


def check_overlap(personas: pl.DataFrame, design: pl.DataFrame) -> list[str]:
    humans = persona_ids([design])
    extra = humans.join(personas, on="persona_id", how="anti", maintain_order="left")["persona_id"]
    if len(extra) == humans.height:
        raise InputError(
            f"No human has the id of a persona. The humans are {listed(extra, 3)}; the personas "
            f"are {listed(personas['persona_id'], 3)}.",
            "Give the human table a persona_id column, or name its column with "
            "`human=Survey(..., id=)`.",
        )
    text = (
        f"{len(extra):,} of {humans.height:,} humans have no persona with answers, and are left "
        f"out: {listed(extra, 5)}."
    )
    return [text] if len(extra) else []
