"""Have a model reword or translate an instrument, or write a new test of its construct.

The two forms are GPT.v1 and GPT.v2 of Angelelli, Oliva, Arima and Ciavolino, "Human- vs.
AI-generated tests".
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from panelist.dataset.dataset import Dataset
from panelist.errors import InputError, listed
from panelist.files.yaml_file import Document
from panelist.itemlab.checking.pool import read_pool
from panelist.itemlab.jobs.job import provenance, slug
from panelist.itemlab.jobs.models import Models, read_model
from panelist.itemlab.jobs.running import LabResult, Preview, carry_out, preview
from panelist.itemlab.listing import scale_warnings
from panelist.itemlab.outputs import INSTRUMENT_ENDINGS, Output
from panelist.itemlab.writing.draft import MAX_POINTS
from panelist.itemlab.writing.new_test import MAX_LENGTH, NewTest
from panelist.itemlab.writing.rewording import Rewording, reviewed, same_texts
from panelist.llm.embedder import DEFAULT_EMBEDDER, Embedder
from panelist.questionnaire.instrument import Instrument


@dataclass(frozen=True, kw_only=True, repr=False)
class Adapted(LabResult):
    """A new form of a questionnaire, and how the work on it ended.

    `wording` has a row for each of the `n` texts. `instrument` is the new form, which was also
    saved as `file`. It is None unless every text was usable. This call sent so many `requests`, and
    `cost` is the whole cost of the `dataset` in US dollars, where that is known. If calls are
    `remaining`, `stopped` says why.
    """

    wording: pl.DataFrame
    instrument: Instrument | None = field(default=None, repr=False)

    def finding(self) -> str:
        if self.instrument:
            return f"{self.instrument.title} has {len(self.instrument.items):,} items."
        causes = Counter(self.wording.filter(pl.col("status") != "ok")["status"])
        if not causes:
            return "The form is not complete yet."
        counts = ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common())
        more = ", max_tokens=N" * ("truncated" in causes)
        return (
            f"No form was written, as some of it is unusable: {counts}. "
            f'Ask for that again with `retry="failed"{more}`, or try another model.'
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        shown = ("item", "original", "text", "reverse", "similarity", "review", "problem")
        kept = [name for name in shown if name in self.wording and self.wording[name].count()]
        return {"Model-written wording": self.wording.select(*kept, "status")}


def adapt_items(
    instrument: str | Path | Instrument | None,
    model: Models,
    *,
    language: str = "",
    guidance: str = "",
    construct: str = "",
    length: int | None = None,
    scale: int | Mapping[int, str] | None = None,
    per_call: int = 20,
    repeat: int = 1,
    name: str | None = None,
    out: str | Path | None = None,
    to: str | Path | None = None,
    overwrite: bool = False,
    embedder: str | Path | Embedder = DEFAULT_EMBEDDER,
    schema: bool = True,
    reasks: int = 2,
    plan: bool = False,
    progress: bool = True,
    **options: Any,
) -> Adapted | Preview:
    """Have a model reword a questionnaire, translate it, or write a new one.

    A rewording or a translation keeps the ids, subscales, reverse keys and option codes.

    - `instrument` is the questionnaire to adapt. For a new test it may be None, or it may lend its
      length and its options.
    - `language` translates it into this language, such as "German". Without it, the items are
      reworded.
    - `construct` asks for a new test of this construct instead. The model then sees no existing
      item.
    - `length` is the new test's number of items.
    - `scale` is the new test's number of options, or a dict with the label of each code.
    - `per_call` is the number of items to reword in one call.
    - `repeat` numbers the draft. Give another number to get another draft.
    - `name` is the new instrument's name.
    - `out` is the folder of the dataset that keeps the replies. By default it is data/NAME.
    - `to` is the file for the new instrument. By default it is instrument.yaml in that folder.

    It returns an `Adapted`, or a `Preview` if you give `plan`.
    """
    source = None if instrument is None else read_pool(Instrument.load(instrument))
    if not 1 <= per_call <= MAX_LENGTH or not 1 <= repeat < 2**31:
        raise InputError(f"`per_call` must be from 1 to {MAX_LENGTH}, and `repeat` 1 or more.")
    models, suffix = [read_model(model)], f"-{repeat}" * (repeat > 1)
    asking: dict[str, Any] = {"schema": schema, "reasks": reasks}
    asking["repeats"] = range(repeat, repeat + 1)
    job: NewTest | Rewording
    if construct.strip():
        job = NewTest(name or slug(construct[:40], "-") + suffix, out, models, **asking)
        job.ask(construct.strip(), *_shape(source, length, scale), language, guidance)
    elif source is None or length is not None or scale is not None:
        raise InputError(
            "Name an instrument to reword, or for a new test give `construct=` with "
            "`length=` and `scale=`."
        )
    else:
        usual = f"{source.name}-{slug(language or 'reworded', '-')}{suffix}"
        job = Rewording(name or usual, out, models, **asking)
        job.ask(source, language, guidance, per_call)
    job.draws_on(instrument)
    if plan:
        return preview(job, options)
    output = Output(to or job.out / "instrument.yaml", INSTRUMENT_ENDINGS, overwrite, job.out)
    if isinstance(instrument, str | Path) and output.path.resolve() == Path(instrument).resolve():
        raise InputError(
            f"{output.path} holds the original.", "Name another file.", place=output.path
        )
    rows, ending = carry_out(job, progress, options)
    failed = bool((rows["status"] != "ok").any())
    if failed or ending["remaining"]:
        return Adapted(n=rows.height, wording=rows, failed=failed, **ending)
    data = job.fields(rows) | {"name": job.name, "provenance": provenance(Dataset(job.out))}
    form = Document("The model's form", data).validate(Instrument)
    file = output.write(form)
    warnings = scale_warnings(form) if construct.strip() else []
    if isinstance(job, Rewording) and not language:
        rows = reviewed(rows, embedder if isinstance(embedder, Embedder) else Embedder(embedder))
    if isinstance(job, Rewording) and (same := same_texts(rows)):
        warnings.append(f"{listed(same)} differ in the original and share a text here. Edit them.")
    if "review" in rows and (flagged := list(rows.drop_nulls("review")["item"])):
        warnings.append(
            f"Read {listed(flagged)} beside the original: the keys hold only if the meaning does."
        )
    return Adapted(
        n=rows.height, warnings=tuple(warnings), wording=rows, instrument=form, file=file, **ending
    )


def _shape(
    source: Instrument | None, length: int | None, scale: int | Mapping[int, str] | None
) -> tuple[int, dict[int, str]]:
    """A new test's length and options. Options without any label are for the model to label."""
    if source:
        length = len(source.items) if length is None else length
        scale = source.scale if scale is None else scale
    if length is None or scale is None:
        raise InputError("A new test needs `length=` and `scale=`, or an instrument that has them.")
    points = scale if isinstance(scale, int) else len(scale)
    if not (1 <= length <= MAX_LENGTH and 2 <= points <= MAX_POINTS):
        raise InputError(f"A new test has 1 to {MAX_LENGTH} items, and 2 to {MAX_POINTS} points.")
    options = dict.fromkeys(range(1, scale + 1), "") if isinstance(scale, int) else dict(scale)
    trial = {"name": "scale", "options": options, "items": [{"id": "Q1"}]}
    return length, Document("The scale", trial).validate(Instrument).options
