"""Have models write survey items: concepts × models × prompting techniques × repeats."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from panelist.dataset.dataset import Dataset
from panelist.engine.task import Call
from panelist.errors import InputError, did_you_mean
from panelist.files.hashing import digest
from panelist.files.templates import ENDINGS
from panelist.itemlab.checking.similarity import REDUNDANT, cosines, near_duplicates
from panelist.itemlab.jobs.job import LabJob, LabPrompt, slug
from panelist.itemlab.jobs.models import Models, read_models
from panelist.itemlab.jobs.replies import ParsedParts
from panelist.itemlab.jobs.running import LabResult, Preview, carry_out, preview
from panelist.itemlab.listing import GENERATED, ITEM, as_instrument, scale_warnings
from panelist.itemlab.outputs import INSTRUMENT_ENDINGS, Output
from panelist.itemlab.writing.concepts import Concept, Concepts, read_concepts
from panelist.itemlab.writing.draft import draft_schema, read_draft
from panelist.llm.embedder import DEFAULT_EMBEDDER, Embedder
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.question import MAX_ITEMS

TECHNIQUES = ("zero-shot", "role", "chain-of-thought")
MAX_CALLS = 200_000
_ITEM_TOKENS, _REASONING_TOKENS = 700, 1_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Generated(LabResult):
    """The items that the models wrote.

    `items` has a row for each of the `n` finished calls, usable or not. `instrument` holds the
    usable ones, and was saved as `file`. `failures("technique")` counts the failures by their
    cause, for each level of the conditions that you name. The fields on the calls and their cost
    are as in `Adapted`.
    """

    items: pl.DataFrame
    instrument: Instrument | None = field(default=None, repr=False)

    def failures(self, *by: str) -> pl.DataFrame:
        """Calls, usable items, near-duplicates and each cause of failure, by these conditions.

        `replies` also counts those that were asked again.
        """
        status = pl.col("status")
        causes = sorted(set(self.items["status"]) - {"ok"})
        return self.items.group_by(by or ("model", "technique"), maintain_order=True).agg(
            pl.len().alias("calls"),
            pl.sum("replies"),
            (status == "ok").sum().alias("usable"),
            pl.count("duplicate_of").alias("near_duplicates"),
            (status != "ok").mean().alias("failure_rate"),
            *((status == cause).sum().alias(cause) for cause in causes),
        )

    def finding(self) -> str:
        usable, repeated = (self.items["status"] == "ok").sum(), self.items["duplicate_of"].count()
        return (
            f"{usable:,} of {self.n:,} calls gave a usable model-written item. "
            f"Near-duplicates of an earlier item: {repeated:,}."
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"By model and technique": self.failures(), "By concept": self.failures("concept")}


class Generation(LabJob):
    kind, table = GENERATED, "drafts"
    columns = pl.Schema(
        {**ITEM, "reasoning": pl.String(), "problem": pl.String(), "replies": pl.Int32()}
    )

    def ask(
        self, concepts: Sequence[Concept], techniques: dict[str, str], language: str, guidance: str
    ) -> None:
        stems: Counter[str] = Counter()
        for concept, (technique, template) in product(concepts, techniques.items()):
            labels = {"domain": concept.domain or None, "concept": concept.name}
            about = {"definition": concept.definition, "language": language, "guidance": guidance}
            text = self.render(template, **labels, **about)
            reasons = '"reasoning"' in text
            schema, tokens = draft_schema(reasons), _ITEM_TOKENS + _REASONING_TOKENS * reasons
            for model in self.models:
                # From the prompt, so that an id keeps its item when conditions are added.
                request = self.request(model, text, schema, tokens)
                mark = digest(model.identity, text, request.schema)[:5]
                stems[stem := f"{slug(concept.name[:24])}_{mark}"] += 1
                stem += f"x{stems[stem]}" * (stems[stem] > 1)
                self.add(
                    LabPrompt(model, request, labels | {"technique": technique}, read_draft, stem)
                )
        settings = {"techniques": list(techniques), "language": language, "guidance": guidance}
        self.seal({key: value for key, value in settings.items() if value})

    def rows(self, call: Call, parts: ParsedParts) -> list[dict[str, Any]]:
        item = f"{call.task.detail.detail}_{call.task.labels['repeat']}"
        outcome = {"status": parts.status, "problem": parts.problems.get("item")}
        return [parts.values | outcome | {"item": item, "replies": call.drawn}]


def generate_items(
    concepts: Concepts,
    models: Models,
    *,
    techniques: str | Sequence[str | Path] = TECHNIQUES,
    repeats: int = 1,
    language: str = "",
    guidance: str = "",
    name: str = "generated",
    out: str | Path | None = None,
    to: str | Path | None = None,
    overwrite: bool = False,
    redundant: float = REDUNDANT,
    embedder: str | Path | Embedder = DEFAULT_EMBEDDER,
    schema: bool = True,
    reasks: int = 0,
    plan: bool = False,
    progress: bool = True,
    **options: Any,
) -> Generated | Preview:
    """Have models write a pool of new items for the concepts that you name.

    Each call asks for one item, with its introduction and its response scale. There is a call for
    every combination of concept, model, technique and repeat.

    - `concepts` is a list of names, a dict with each name's definition, or a table with a column
      called "concept".
    - `techniques` are the ways of prompting. "zero-shot" simply asks, "role" tells the model that
      it is an expert, and "chain-of-thought" has it reason first. You can also give a template file
      of your own.
    - `repeats` is the number of items to write for each combination.
    - `language` is the language to write them in.
    - `redundant` is the similarity, up to 1, from which an item is marked as repeating an earlier
      one.
    - `name` is the name of the dataset, and of the instrument that is made of the usable items.
    - `out` is the dataset's folder. By default it is data/NAME.
    - `to` is the instrument's file. By default it is instrument.yaml in that folder.
    - `reasks` is how often an unusable reply is asked for again. By default it never is, because
      how often a model fails is itself a finding.

    It returns a `Generated`, or a `Preview` if you give `plan`.
    """
    listed, writers, ways = read_concepts(concepts), read_models(models), _techniques(techniques)
    each = len(writers) * len(ways) * repeats
    if not 1 <= each <= MAX_ITEMS or each * len(listed) > MAX_CALLS:
        raise InputError(
            f"This asks for {each:,} items for each of {len(listed):,} concepts.",
            f"Ask for 1 to {MAX_ITEMS:,} a concept, and {MAX_CALLS:,} in all at most.",
        )
    if not 0 < redundant <= 1:
        raise InputError(f"`redundant` is a similarity above 0 and up to 1, not {redundant}.")
    job = Generation(
        name, out, writers, schema=schema, reasks=reasks, repeats=range(1, repeats + 1)
    )
    job.ask(listed, ways, language, guidance)
    if plan:
        return preview(job, options)
    output = Output(to or job.out / "instrument.yaml", INSTRUMENT_ENDINGS, overwrite, job.out)
    drafts, ending = carry_out(job, progress, options)
    encoder = embedder if isinstance(embedder, Embedder) else Embedder(embedder)
    items = _marked(drafts, encoder, redundant)
    job.keep("items", items)
    usable, instrument, file, warnings = items.filter(status="ok"), None, None, []
    if usable.height > MAX_ITEMS:
        warnings.append(f"An instrument holds {MAX_ITEMS:,} items. Choose with `items export`.")
    elif usable.height and not ending["remaining"]:
        instrument = as_instrument(Dataset(job.out), usable)
        file, warnings = output.write(instrument), scale_warnings(instrument)
    if "truncated" in items["status"]:
        warnings.append('Replies ran out of tokens. Try `retry="truncated", max_tokens=N`.')
    if language and language.casefold() != "english" and encoder.name == DEFAULT_EMBEDDER:
        warnings.append("The embedder knows English alone. For near-duplicates, choose another.")
    return Generated(
        n=items.height,
        warnings=tuple(warnings),
        items=items,
        instrument=instrument,
        file=file,
        failed=not usable.height and not ending["remaining"],
        **ending,
    )


def _techniques(given: str | Sequence[str | Path]) -> dict[str, str]:
    """Each technique's template, by its name in the data."""
    found: dict[str, str] = {}
    for each in map(str, given.split(",") if isinstance(given, str) else given):
        own = each.lower().endswith(ENDINGS)
        name = Path(each).stem if own else slug(each, "-")
        if not own and name not in TECHNIQUES:
            raise InputError(
                f"'{each}' is neither a technique nor a .j2 file.", did_you_mean(name, TECHNIQUES)
            )
        if name in found:
            raise InputError(f"The technique '{name}' is given twice.", "Use `repeats=` for more.")
        found[name] = each if own else f"item-{name}"
    return found


def _marked(drafts: pl.DataFrame, embedder: Embedder, threshold: float) -> pl.DataFrame:
    """With `duplicate_of`: the earlier item of the same concept whose question this one repeats."""
    marks = []
    for group in drafts.filter(status="ok").partition_by("concept"):
        ids, similarity = group["item"].to_list(), cosines(embedder.embed(list(group["question"])))
        marks += [
            (ids[row], ids[earlier], round(float(similarity[row, earlier]), 3))
            for row, earlier in near_duplicates(similarity, threshold).items()
        ]
    types = {"item": pl.String, "duplicate_of": pl.String, "similarity": pl.Float64}
    found = pl.DataFrame(marks, types, orient="row")
    return drafts.join(found, on="item", how="left", maintain_order="left")
