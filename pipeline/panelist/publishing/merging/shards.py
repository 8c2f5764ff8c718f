"""Folders that each hold part of one study's run, as the one folder that a single run writes."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from panelist.dataset.calls.index import read_columns
from panelist.dataset.calls.journal import CALLS_A_GROUP, recover
from panelist.dataset.dataset import Dataset
from panelist.dataset.integrity.damage import find_damage
from panelist.dataset.integrity.inventory import Inventory
from panelist.dataset.layout import Layout
from panelist.errors import InputError
from panelist.files.atomic import write_parquet

_ATTEMPT = ["respondent_id", "call_id", "attempt", "sent_at"]


class ShardOverlap(Exception):
    """Two folders asked one respondent separately."""


def merge_shards(datasets: Sequence[Dataset], folder: Path) -> None:
    """Fill `folder`. Each respondent comes whole from one dataset.

    Folders may have begun as copies of one, say after a pilot. A respondent is then taken from the
    one that has all that the others have of it.
    """
    edition, target = datasets[0].manifest.edition, Layout(folder)
    copies = [_copied(dataset, folder.parent / str(n)) for n, dataset in enumerate(datasets)]
    duplicates = _duplicates(copies, datasets)
    for number, copy in enumerate(copies):
        taken = duplicates.filter(pl.col("folder") == number)["respondent_id"].implode()
        for table in ("calls", *copy.tables(edition)):
            for path in copy.parts(table, edition):
                part = f"{number + 1}.{path.stem.removeprefix(f'{edition}-')}"
                new = target.part(table, edition, part)
                new.parent.mkdir(exist_ok=True)
                own = ~read_columns(path, ["respondent_id"]).to_series().is_in(taken)
                if own.all():
                    path.rename(new)
                elif own.any():
                    rows = read_columns(path).filter(own)
                    write_parquet(rows, new, CALLS_A_GROUP if table == "calls" else None)
    if (study := datasets[0].path / "study").is_dir():
        shutil.copytree(study, folder / "study")
    datasets[0].manifest.write(folder)


def _copied(dataset: Dataset, folder: Path) -> Layout:
    """A copy in which the replies of a killed run have left its journal."""
    source, copy = dataset.layout, Layout(folder)
    if dataset.location.bucket or source.is_half_rebuilt():
        raise InputError(
            f"{dataset.location.name} is in a bucket, or was stopped while its rows were rebuilt.",
            "Have it in a folder, and run its shard to the end.",
            place=dataset.location.name,
        )
    find_damage(dataset.inventory).refuse(dataset.location.name)
    for path in _files(source, dataset.manifest.edition):
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / path.parent.name / path.name)
    for path in copy.journals():
        recover(copy, path)
    return copy


def _files(layout: Layout, edition: str) -> Iterator[Path]:
    """Rows before the calls that they derive from, so that a live run leaves no row without one."""
    for table in layout.tables(edition):
        yield from Inventory(layout).parts(table, edition)
    yield from layout.journals()
    yield from Inventory(layout).parts("calls")


def _duplicates(copies: Sequence[Layout], datasets: Sequence[Dataset]) -> pl.DataFrame:
    """Each `folder` and `respondent_id` that is not to be taken from there."""
    frames = [
        read_columns(path, _ATTEMPT).with_columns(folder=number)
        for number, copy in enumerate(copies)
        for path in copy.parts("calls")
    ]
    if not frames:
        raise InputError("None of these datasets has any calls yet.")
    attempts, keys = pl.concat(frames), ["respondent_id", "folder"]
    counts = attempts.group_by(keys).len().sort("len", "folder", descending=[True, False])
    best = counts.unique("respondent_id", keep="first")
    others = attempts.join(best, keys, "anti")
    lost = others.join(attempts.join(best, keys, "semi"), _ATTEMPT, "anti", nulls_equal=True)
    if lost.height:
        who, here = lost.sort(keys).select(keys).row(0)
        there = best.filter(pl.col("respondent_id") == who)["folder"].item()
        raise ShardOverlap(
            f"{datasets[here].location.name} and {datasets[there].location.name} each have "
            f"replies of their own from {lost['respondent_id'].n_unique():,} of the same "
            "respondents."
        )
    return others.select(keys).unique()
