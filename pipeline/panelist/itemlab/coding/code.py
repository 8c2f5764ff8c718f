"""Code items' formal and linguistic characteristics, and compare them across conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from panelist.errors import InputError, did_you_mean
from panelist.itemlab.coding import rules, sheets
from panelist.itemlab.coding.codebook import CODEBOOK, CORRECTED, COUNTED, JUDGED, SQP_SCORES
from panelist.itemlab.coding.contrasts import differences, profile
from panelist.itemlab.coding.judging import Judging
from panelist.itemlab.jobs.models import Models, read_model
from panelist.itemlab.jobs.running import LabResult, Preview, carry_out, preview
from panelist.itemlab.listing import CONDITIONS, ItemSource, list_items
from panelist.itemlab.outputs import Output
from panelist.itemlab.prediction.wording import reads_as_english
from panelist.llm.embedder import Embedder

_ALL = (*CODEBOOK, *SQP_SCORES)
_FACTORS = ("instrument", *CONDITIONS)
_MOST_LEVELS = 100


@dataclass(frozen=True, kw_only=True, repr=False)
class Coded(LabResult):
    """The features of `n` items.

    `codes` has a row for each item and feature, and says who coded it. `items` has the same codes
    with a row for each item. `profiles` has a table of means and shares for each condition, and
    `tests` says whether its levels differ. The fields on the calls and their cost are as in
    `Adapted`.
    """

    codes: pl.DataFrame
    profiles: dict[str, pl.DataFrame]
    tests: pl.DataFrame
    items: pl.DataFrame = field(repr=False)

    def finding(self) -> str:
        counts = self.codes.group_by("coded_by", maintain_order=True).len().iter_rows()
        return f"{self.n:,} items. Codes: {'; '.join(f'{n:,} {who}' for who, n in counts)}."

    def tables(self) -> dict[str, pl.DataFrame]:
        tables = {f"Means and shares by {name}": table for name, table in self.profiles.items()}
        tests = self.tests.sort("p", nulls_last=True, maintain_order=True)
        return tables | ({"Item-level tests": tests} if tests.height else {})


def code_items(
    *sources: ItemSource,
    model: Models | None = None,
    where: str | None = None,
    by: str | Sequence[str] = (),
    corrections: str | Path | None = None,
    sqp_export: str | Path | None = None,
    sqp_scores: str | Path | None = None,
    out: str | Path | None = None,
    to: str | Path | None = None,
    overwrite: bool = False,
    schema: bool = True,
    reasks: int = 2,
    plan: bool = False,
    progress: bool = True,
    **options: Any,
) -> Coded | Preview:
    """Do some models or prompts write longer, more negative or otherwise different items?

    Each item is described by a set of features, which are then compared across conditions. Some
    features are counted by rule, such as the number of words. Others take judgement, such as
    whether the item asks two things at once.

    - `sources` have the items. Each is a dataset from `generate_items`, or anything that
      `check_items` takes.
    - `model` is the model that judges. Without one, the judged features are left for a person to
      fill in.
    - `where` chooses among a dataset's items, by a condition in SQL.
    - `by` names the conditions to compare, such as "technique". By default they are all that vary.
    - `out` is the folder of the dataset that keeps the replies and the codes.
    - `to` is a .csv sheet of the codes for a person to correct. By default it is codes.csv in that
      folder.
    - `corrections` is that sheet after it has been corrected.
    - `sqp_export` is a .csv file to write for entering the items in the Survey Quality Predictor.
    - `sqp_scores` is a table of that predictor's results, which are then compared like the other
      features.

    It returns a `Coded`, or a `Preview` if you give `plan`.
    """
    name, items = _gather(sources, where)
    factors = _factors(items, by)
    judges = [] if model is None else [read_model(model)]
    job = Judging(f"{name}-codes", out, judges, schema=schema, reasks=reasks)
    job.draws_on(*sources)
    job.ask(items)
    if plan:
        return preview(job, options)
    given = [Path(path).expanduser() for path in (corrections, sqp_scores) if path]
    for path in (path for path in given if not path.is_file()):
        raise InputError(f"{path} is not there.", place=path)
    scores = sheets.read_sqp_scores(given[-1], list(items["item"])) if sqp_scores else {}
    hint = "If you corrected it, give it as `corrections=`. "
    sheet = None if corrections and not to else to or job.out / "codes.csv"
    output = sheet and Output(sheet, (".csv",), overwrite, job.out, hint)
    export = sqp_export and Output(sqp_export, (".csv",), overwrite, job.out)
    taken = [
        p.resolve() for p in (*given, *(Path(s) for s in sources if isinstance(s, str | Path)))
    ]
    for each in (each for each in (output, export) if each):
        if each.path.resolve() in taken:
            raise InputError(
                f"{each.path} is already in use here.",
                "Name another file to write.",
                place=each.path,
            )
        taken.append(each.path.resolve())

    counted, warnings = _counted(items)
    judged, ending = carry_out(job, progress, options)
    coded = items.hstack(counted).hstack(_judged(items, judged))
    file, changes = None, {}
    if not ending["remaining"]:
        changes = sheets.read_corrections(given[0], coded) if corrections else {}
        file = output.write(sheets.correction_sheet(coded)) if output else None
    coded = _with(coded, changes | scores)
    if export and not ending["remaining"]:
        export.write(sheets.sqp_sheet(coded))
    codes = _long(coded, changes)
    job.keep("codes", codes)
    tests = differences(coded, factors, _ALL)
    lost = judged.filter(pl.col("status") != "ok").height
    notes = {
        "No model was named, so the judged characteristics are left for a person.": not judges,
        f'The model left codes out for {lost:,} items. `retry="failed"` asks again.': lost,
        f"A person corrected {len(changes):,} cells; `coded_by` in `codes` marks them.": changes,
        "The tests take items as independent, and one condition at a time. They do not carry over "
        "to other concepts or prompts. A p is left out where there are too few items.": len(tests),
    }
    return Coded(
        n=coded.height,
        warnings=(*warnings, *(note for note, holds in notes.items() if holds)),
        codes=codes,
        items=coded,
        profiles={factor: profile(coded, factor, _ALL) for factor in factors or ["instrument"]},
        tests=tests,
        file=file,
        failed=bool(lost) and lost == judged.height,
        **ending,
    )


def _gather(sources: Sequence[ItemSource], where: str | None) -> tuple[str, pl.DataFrame]:
    """All the items. With several sources, an id starts with its source's name."""
    if not sources:
        raise InputError("Name the items to code: an instrument, a table or a generated dataset.")
    frames: dict[str, pl.DataFrame] = {}
    for source in sources:
        name, items = list_items(source, where)
        if name in frames:
            raise InputError(f"Two sources are called '{name}'.", "Give each its own name.")
        prefix = pl.lit(f"{name}." if len(sources) > 1 else "")
        frames[name] = items.with_columns(item=prefix + pl.col("item"), instrument=pl.lit(name))
    return "-".join(frames), pl.concat(frames.values())


def _factors(items: pl.DataFrame, by: str | Sequence[str]) -> list[str]:
    levels = {name: items[name].drop_nulls().n_unique() for name in _FACTORS}
    varying = [name for name, count in levels.items() if 1 < count <= _MOST_LEVELS]
    named = [each.strip().casefold() for each in (by.split(",") if isinstance(by, str) else by)]
    named = ["concept" if name == "subscale" else name for name in named if name]
    for name in (name for name in named if name not in varying):
        raise InputError(
            f"These items have no condition '{name}' with 2 to {_MOST_LEVELS} levels.",
            did_you_mean(name, varying),
        )
    # Two instruments of one subscale each differ by concept in just the same way.
    firsts = items.with_row_index().select(pl.first("index").over(n).alias(n) for n in varying)
    groupings = {tuple(firsts[name]): name for name in reversed(varying)}
    return list(dict.fromkeys(named)) or [name for name in varying if name in groupings.values()]


def _counted(items: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    rows, warnings, embedder = [], [], Embedder()
    for part in items.partition_by("instrument"):
        english = reads_as_english(embedder.tokens(list(part["question"])))
        rows += [rules.count(item, english) for item in part.iter_rows(named=True)]
        if not english:
            warnings.append(
                f"The items of {part['instrument'][0]} do not read as English, so the rules that "
                "need English leave their codes empty."
            )
    return pl.DataFrame(rows, {each.name: each.dtype for each in COUNTED}), warnings


def _judged(items: pl.DataFrame, judged: pl.DataFrame) -> pl.DataFrame:
    by_item = {row["item_id"]: row for row in judged.iter_rows(named=True)}
    rows = [by_item.get(item, {}) for item in items["item"]]
    return pl.DataFrame(
        pl.Series(c.name, [row.get(c.name) for row in rows], c.dtype) for c in JUDGED
    )


def _with(coded: pl.DataFrame, cells: sheets.Cells) -> pl.DataFrame:
    """The codes with these cells set, and with a column for each of SQP's scores."""
    ids, columns = list(coded["item"]), []
    for each in _ALL:
        before = coded[each.name] if each.name in coded else [None] * len(ids)
        values = [cells.get((item, each.name), old) for item, old in zip(ids, before, strict=True)]
        columns.append(pl.Series(each.name, values, each.dtype))
    return coded.with_columns(columns)


def _long(coded: pl.DataFrame, changes: sheets.Cells) -> pl.DataFrame:
    parts = []
    for each in _ALL:
        corrected = pl.col("item").is_in([item for item, name in changes if name == each.name])
        part = coded.filter(corrected | pl.col(each.name).is_not_null()).select(
            "item",
            *_FACTORS,
            characteristic=pl.lit(each.name),
            value=pl.col(each.name).cast(pl.String),
            number=pl.col(each.name).cast(pl.Float64, strict=False),
            coded_by=pl.when(corrected).then(pl.lit(CORRECTED)).otherwise(pl.lit(each.coder)),
        )
        parts.append(part)
    return pl.concat(parts)
