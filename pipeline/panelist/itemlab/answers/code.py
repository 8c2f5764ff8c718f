"""`panelist.code_answers`: models apply a codebook to open answers, beside the user's own codes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from panelist.analysis.result import Result, describe, with_interval
from panelist.analysis.samples.columns import Columns
from panelist.analysis.samples.weights import WeightsLike, weights_of
from panelist.dataset.dataset import Dataset
from panelist.dataset.derived.codings import CODINGS, MODEL_LABELLED, with_codes
from panelist.dataset.layout import SUMS
from panelist.errors import InputError, listed
from panelist.files.hashing import digest
from panelist.files.tables.read import TableSource
from panelist.itemlab.answers.agreement import agreement_table, answer_clusters, disagreements
from panelist.itemlab.answers.codebook import AnswerCodebook, CodebookLike, read_codebook
from panelist.itemlab.answers.job import AnswerCoding, as_coder
from panelist.itemlab.answers.own import blind_sheet, read_own
from panelist.itemlab.answers.shares import code_shares, conditions
from panelist.itemlab.answers.texts import ItemTexts, item_texts
from panelist.itemlab.jobs.job import slug
from panelist.itemlab.jobs.models import Models, read_models
from panelist.itemlab.jobs.running import LabResult, Preview, carry_out, preview
from panelist.itemlab.outputs import Output
from panelist.stats.arrays import Floats
from panelist.stats.intercoder import constant_coders

MAX_CALLS = 500_000
_CODES, _DISAGREEMENTS = "Model-labelled codes", "Disagreements"


@dataclass(frozen=True, kw_only=True, repr=False)
class BlindSheet(Result):
    """A sheet of `n` distinct answers for a person to code."""

    file: Path

    def summary(self) -> str:
        return (
            f"Wrote {self.n:,} answers to {self.file}. Fill in its column code, with none where no "
            "code fits, and give it as `own=`."
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        return {}

    def __repr__(self) -> str:
        return "\n".join(describe(self))


@dataclass(frozen=True, kw_only=True, repr=False)
class CodedItem(LabResult):
    """The codes of `n` open answers, of which `distinct` are different.

    `shares` says how often each code was given, `agreement` how well the `coders` agree, and
    `disagreements` on which answers they do not. In `agreement`, a row without a `code` is for all
    the codes together. `codes` has a row for each answer, model and code, as the view
    `coded_answers` does. `codebook` gives its name and version. `scope` is "personas", or "prompts"
    where there are under ten personas and the intervals speak of these prompts alone. The fields on
    the calls and their cost are as in `Adapted`.
    """

    saved_only: ClassVar[tuple[str, ...]] = (_CODES, _DISAGREEMENTS)

    item: str
    codebook: str
    coders: tuple[str, ...]
    distinct: int
    scope: str
    shares: pl.DataFrame
    agreement: pl.DataFrame
    codes: pl.DataFrame = field(repr=False)
    disagreements: pl.DataFrame = field(repr=False)

    def finding(self) -> str:
        lines = [
            f"{self.n:,} answers to {self.item}, {self.distinct:,} of them distinct, with the "
            f"codebook {self.codebook}. Coders: {', '.join(self.coders)}."
        ]
        for row in self.agreement.filter(pl.col("code").is_null()).iter_rows(named=True):
            kappa, alpha = (_figure(row, name) for name in ("kappa", "alpha"))
            whose = "Fleiss'" if len(lines) == 1 and len(self.coders) > 2 else "Cohen's"
            lines.append(
                f"{row['coders']}, on {row['n']:,} answers: {whose} κ {kappa}, Krippendorff's α "
                f"{alpha}."
            )
        return "\n".join(lines)

    def summary(self) -> str:
        has_model = any(name.endswith(f"({MODEL_LABELLED})") for name in self.coders)
        return super().summary() if has_model else self.finding()

    def tables(self) -> dict[str, pl.DataFrame]:
        tables = {
            "Shares of the codes": self.shares,
            "Agreement": self.agreement.with_columns(pl.col("code").fill_null("(all codes)")),
            _DISAGREEMENTS: self.disagreements,
        }
        source = pl.lit(self.codebook).alias("codebook")
        named = {
            title: table if "codebook" in table else table.with_columns(source)
            for title, table in tables.items()
        }
        return {
            title: table for title, table in (named | {_CODES: self.codes}).items() if len(table)
        }


def _figure(row: dict[str, Any], name: str) -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    if row[name] is None:
        return "not established"
    return "= " + with_interval(row[name], None if low is None else (low, high))


def code_answers(
    source: Dataset | str | Path,
    *,
    item: str,
    codebook: CodebookLike | None = None,
    models: Models = (),
    own: TableSource | Sequence[TableSource] = (),
    sheet: str | Path | None = None,
    sample: int | None = None,
    multiple: bool | None = None,
    per_code: bool = False,
    instrument: str | None = None,
    where: str | None = None,
    by: Columns = (),
    weights: WeightsLike = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    schema: bool = True,
    reasks: int = 2,
    plan: bool = False,
    progress: bool = True,
    **options: Any,
) -> CodedItem | BlindSheet | Preview:
    """What did respondents write about, and can a model be trusted to sort their answers?

    Models apply your codebook to the open answers to one item. Their codes are compared with each
    other's, and with any that people gave.

    - `source` is a `Dataset` or its folder.
    - `item` is the id of a text item, or of an item with an "other" option.
    - `instrument` names that item's instrument, where several have the same id.
    - `codebook` defines the codes, as a YAML file, a table or a dict.
    - `multiple` allows an answer to get several codes. By default the codebook says whether it may.
    - `per_code` then asks about each code in a call of its own.
    - `sheet` is a .csv file in which to write the answers for a person to code. Give it without
      `models` or `own`, since nothing is coded in that step.
    - `sample` puts only so many answers on that sheet, drawn at random.
    - `own` has the codes that people gave, with one filled-in sheet or table for each person.
    - `by` names the columns by which the codes' shares are given. By default they are the study's
      factors.
    - `out` is a folder in which to keep the calls. By default they go in the dataset's own folder
      "codings", which makes them part of its `coded_answers`.

    It returns a `CodedItem`. With `sheet` it returns a `BlindSheet`, and with `plan` a `Preview`.
    """
    dataset = source if isinstance(source, Dataset) else Dataset(source)
    texts = item_texts(dataset, item, instrument, where)
    coders = [] if isinstance(models, list | tuple) and not models else read_models(models)
    files = list(own) if isinstance(own, list | tuple) else [own]
    if sheet and not (coders or files or plan):
        return _write_sheet(texts, Output(sheet, (".csv",), overwrite), sample)
    if sheet or sample is not None:
        raise InputError(
            "A blind sheet is written on its own, before you see any model's codes.",
            "Give `sheet=` and any `sample=` without `models=`, `own=` or `plan=True`.",
        )
    if codebook is None or not (coders or len(files) > 1):
        raise InputError(
            "Coding takes a `codebook=`, and `models=` or two tables as `own=`.",
            "Naming the models of an earlier coding again buys nothing.",
        )
    book = read_codebook(codebook, multiple)
    if per_code and not book.multiple:
        raise InputError("`per_code=True` is for several codes an answer.", "Add `multiple=True`.")
    calls = len(texts.distinct) * len(coders) * (len(book.codes) if per_code else 1)
    if calls > MAX_CALLS:
        raise InputError(
            f"That is {calls:,} calls, and the limit is {MAX_CALLS:,}.",
            "Code fewer, with `where=`.",
        )
    keys = conditions(texts.rows, list(dataset.manifest.factors), by)
    weighted = weights_of(dataset, weights=weights)
    theirs, warnings = _own_marks(files, texts, book)

    name, is_inside = _coding_name(texts, book), out is None and _takes_codings(dataset)
    folder = dataset.layout.file(f"{CODINGS}/{name}") if is_inside else out
    job = AnswerCoding(name, folder, [*map(as_coder, coders)], schema=schema, reasks=reasks)
    job.ask(texts, book, per_code, Path(dataset.location.name))
    if plan:
        return preview(job, options)
    # Editing the codebook is the usual next step, and the earlier replies stay for a way back.
    rows, ending = carry_out(job, progress, options | {"yes": True}) if coders else _no_calls(job)

    labelled = {
        f"{model.title} ({MODEL_LABELLED})": _marks(rows.filter(model=model.title), texts, book)
        for model in coders
    }
    marks, (clusters, scope) = labelled | theirs, answer_clusters(texts.rows, texts.distinct)
    agreement, notes = agreement_table(marks, book.names, clusters)
    lost = rows.filter(pl.col("status") != "ok")["call_id"].n_unique()
    same = [n for n, m in labelled.items() if len(m) > 1 and constant_coders(m[:, None]).item()]
    others = {
        f"{listed(same)} gave every answer the same codes, and may not have read them.": same,
        f"{lost:,} of {calls:,} calls gave no usable reply, so their answers have no code. "
        '`retry="failed"` asks again.': lost,
        "No person's codes were compared, and models can agree and all be wrong. `sheet=` writes "
        "answers to code, and `own=` reads them.": not theirs,
        f"The codes are kept in {job.out}, and so are not in the view coded_answers.": coders
        and not is_inside,
        "coded_answers now holds only the answers that meet `where=`. Run without it for all; "
        "what was bought before is not bought again.": where and coders and is_inside,
        "The shares are weighted.": weighted,
        "There are under ten personas, so the intervals of agreement speak of these prompts "
        "alone.": scope == "prompts" and len(agreement),
    }
    answers = texts.rows.select(
        pl.exclude("answer_text"), item=pl.lit(texts.item), answer_text="answer_text"
    )
    return CodedItem(
        n=texts.rows.height,
        warnings=(*warnings, *notes, *(note for note, holds in others.items() if holds)),
        item=texts.item,
        codebook=book.title,
        coders=tuple(marks),
        distinct=len(texts.distinct),
        scope=scope,
        shares=code_shares(texts, labelled or theirs, book.names, keys, weighted),
        agreement=agreement,
        codes=with_codes(answers, rows, dataset.manifest.design),
        disagreements=disagreements(marks, book.names, texts.distinct),
        failed=not ending["remaining"] and any(np.isnan(m).all() for m in labelled.values()),
        **ending,
    )


def _write_sheet(texts: ItemTexts, output: Output, sample: int | None) -> BlindSheet:
    if sample is not None and sample < 1:
        raise InputError(f"`sample=` must be 1 or more, not {sample}.")
    rows = blind_sheet(texts, sample)
    return BlindSheet(n=rows.height, file=output.write(rows))


def _coding_name(texts: ItemTexts, book: AnswerCodebook) -> str:
    parts = (texts.instrument, texts.item, book.name)
    return f"{slug(texts.item)[:30]}.{slug(book.name)[:30]}.{digest(*parts)[:6]}"


def _takes_codings(dataset: Dataset) -> bool:
    """A release must stay as it was made, and a zip file or a bucket is only read."""
    return not (dataset.location.scratch or (dataset.path / SUMS).exists())


def _no_calls(job: AnswerCoding) -> tuple[pl.DataFrame, dict[str, Any]]:
    ending = {"dataset": job.out, "requests": 0, "remaining": 0, "stopped": None, "cost": 0.0}
    return job.tabulate([]), ending


def _own_marks(
    files: Sequence[Any], texts: ItemTexts, book: AnswerCodebook
) -> tuple[dict[str, Floats], list[str]]:
    paths = [Path(file).expanduser() for file in files if isinstance(file, str | Path)]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("One file is given twice as `own=`, and would agree with itself.")
    marks, warnings = dict[str, Floats](), []
    for number, file in enumerate(files, 1):
        name = Path(file).stem if isinstance(file, str | Path) else f"table {number}"
        name = f"{name} {number}" if f"{name} (own)" in marks else name
        marks[f"{name} (own)"], notes = read_own(file, texts, book)
        warnings += notes
    return marks, warnings


def _marks(rows: pl.DataFrame, texts: ItemTexts, book: AnswerCodebook) -> Floats:
    """One model's rows as distinct answers × codes."""
    places = [
        rows[column].cast(pl.Enum(values)).to_physical().to_numpy()
        for column, values in (("answer_text", texts.distinct), ("code", book.names))
    ]
    marks = np.full((len(texts.distinct), len(book.names)), np.nan)
    marks[*places] = rows["applies"].cast(pl.Float64).to_numpy()
    return marks
