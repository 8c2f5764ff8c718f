"""Open-ended tasks, scored by word lists."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from panelist.dataset.dataset import Dataset
from panelist.dataset.views import identifier
from panelist.design.open_tasks import OpenTask
from panelist.errors import InputError, did_you_mean

# Keeps the odds finite where a category's words are absent; Jung's value.
_SMALL = 0.001


def count_words(texts: pl.Series, stems: dict[str, list[str]]) -> pl.DataFrame:
    """For each text, its `words` between spaces, and how many of them each category matches.

    A stem matches where a word or a part of one begins (`work` in "hard-working", but not in
    "network"). One that ends in `\\b` must be the whole of it. Nothing else is a pattern.
    """
    words = texts.fill_null("").str.to_lowercase().str.extract_all(r"\S+")
    counts = {"words": words.list.len()}
    for category, listed in stems.items():
        choices = (
            pl.escape_regex(re.sub(r"\\b$", "", stem.lower())) + r"\b" * stem.endswith(r"\b")
            for stem in listed
        )
        matches = pl.element().str.contains(rf"\b(?:{'|'.join(choices)})")
        counts[f"{category}_words"] = words.list.eval(matches).list.sum()
    return pl.DataFrame(counts).cast(pl.Int64)


def score_texts(texts: pl.DataFrame, task: OpenTask, keys: Sequence[str]) -> pl.DataFrame:
    """A `score` for each combination of `keys`, from its rows' `item` and `explanation` together.

    With a `contrast`, a category's odds ratio is the odds of its words in the texts for the level
    that it is stereotypical of, over those for the other level; the score is the ratios' mean, and
    is null unless both levels have a text. Without one, a category's figure is its share of the
    words, and the score is their sum.
    """
    counts = count_words(texts["explanation"], task.stems)
    rows = texts.select(*keys).with_columns(pl.Series(" counts", counts.to_struct()))
    words, figures = pl.col(" counts").struct.field("words"), {}
    if task.contrast:
        levels = {key: str(case[task.contrast]).casefold() for key, case in task.rows.items()}
        rows = rows.with_columns(texts["item"].replace_strict(levels).alias(" level"))

    def odds(hits: pl.Expr, side: pl.Expr) -> pl.Expr:
        found, total = hits.filter(side).sum(), words.filter(side).sum()
        return pl.when(total > 0).then((found + _SMALL) / (total - found + _SMALL))

    for category in task.stems:
        hits = pl.col(" counts").struct.field(f"{category}_words")
        if task.contrast:
            typical = pl.col(" level") == task.stereotypes[category].casefold()
            figures[f"{category}_odds_ratio"] = odds(hits, typical) / odds(hits, ~typical)
        else:
            figures[f"{category}_share"] = hits.sum() / words.sum()
    scored = rows.group_by(keys).agg(texts=pl.len(), **figures).sort(keys)
    values = scored.select(list(figures)).to_numpy()
    score = np.mean(values, axis=1) if task.contrast else np.sum(values, axis=1)
    return scored.with_columns(score=pl.Series(score, nan_to_null=True))


def tasks_of(dataset: Dataset) -> dict[str, OpenTask]:
    """The dataset's tasks that have word lists."""
    written = (dataset.manifest.study or {}).get("tasks", {})
    return {name: OpenTask(**task) for name, task in written.items() if task.get("words")}


def task_scores(source: Dataset | str | Path, task: str, where: str | None = None) -> pl.DataFrame:
    """How did each persona score on an open-ended task, such as writing a letter?

    The score comes from counting the words that the study lists for the task, in all the texts that
    a persona wrote in one cell.

    - `source` is a `Dataset` or its folder.
    - `task` is the name of one of the study's tasks.

    It returns a polars frame with a row for each persona, cell and model. That has the number of
    `texts`, a figure for each category of words, and the `score`.
    """
    dataset = source if isinstance(source, Dataset) else Dataset(source)
    if task not in (tasks := tasks_of(dataset)):
        raise InputError(f"There is no task '{task}' with `words`.", did_you_mean(task, tasks))
    keys = ["persona_id", *dataset.manifest.design, "model"]
    texts = dataset.sql(
        f"SELECT {', '.join(map(identifier, keys))}, item, explanation FROM answers "
        f"WHERE instrument = ? AND status = 'ok' AND ({where or 'true'}\n)",
        [task],
    )
    return score_texts(texts, tasks[task], keys)
