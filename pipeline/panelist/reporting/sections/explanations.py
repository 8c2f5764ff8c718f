"""A browser for explanations by cell, item and score."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.analysis.samples.sample import Sample
from panelist.analysis.text.explanations import Explanations
from panelist.errors import InputError
from panelist.reporting import browser
from panelist.reporting.phrases import clipped, worded
from panelist.reporting.request import FEW_PERSONAS, ReportRequest
from panelist.reporting.section import Section, Unsupported


def build(request: ReportRequest) -> Section:
    if not request.status.answers:
        raise Unsupported("The dataset holds no usable answer.")
    samples = request.samples_of("rating", "choice")
    people = pl.concat([sample.design for sample in samples])
    found = Explanations(request.dataset, samples, request.where)
    try:
        written = found.written()
    except InputError:
        raise Unsupported("These answers have no explanations.") from None
    if not (total := sum(int(own.sum()) for own in written)):
        raise Unsupported("No answer with a score has an explanation.")
    columns = _columns(request, samples[0].group, people)
    facets = [browser.facet(name, people[name]) for name in columns]
    codes = {f"facet {k}": own for k, (_, own) in enumerate(facets)}
    chosen, items, strata = _stratified_sample(samples, written, codes, request.seed)
    scores, keys = browser.facet("score", chosen["score"]), [*codes, "item", "score"]
    texts = found.texts(chosen["person"].to_numpy(), chosen["column"].to_numpy())
    chosen = chosen.with_columns(
        score=scores[1],
        text=browser.cut(texts, browser.LONGEST),
        persona=browser.personas(request.dataset, people, columns).gather(chosen["person"]),
    )
    scores[0]["titles"] = [_labelled(score, items.values()) for score in scores[0]["levels"]]
    kept = browser.within_budget(chosen, len(keys), browser.BUDGET)
    data = browser.packed(kept, keys) | {
        "noun": "explanation",
        "facets": [*(menu for menu, _ in facets), {"name": "item", "levels": [*items]}, scores[0]],
        "labels": [*items.values()],
        "sampled": kept.height < total,
        "every_stratum": (kept["turn"] == 0).sum() == strata,
    }
    notes = [f"All {total:,} explanations are here."]
    if data["sampled"]:
        notes = [
            f"A sample of {kept.height:,} of the {total:,} explanations, drawn with seed "
            f"{request.seed}. Combinations of cell, item and score take turns, so rare answers are "
            "more frequent here than in the data. The dataset has them all."
        ]
    if (texts.head(kept.height).str.len_chars() > browser.LONGEST).any():
        notes.append(f"Explanations are cut at {browser.LONGEST:,} characters.")
    return Section(
        intro="What respondents wrote beside each score, as they gave it.",
        notes=notes,
        browser=data,
    )


def _labelled(score: str, options: Iterable[dict[int, str]]) -> str:
    """A score with its label, where all the items that have it agree on that."""
    labels = {own[int(score)] for own in options if int(score) in own} - {"", score}
    return f"{score}: {labels.pop()}" if len(labels) == 1 else score


def _stratified_sample(
    samples: list[Sample], written: list[NDArray[np.bool_]], facets: dict[str, pl.Series], seed: int
) -> tuple[pl.DataFrame, dict[str, dict[int, str]], int]:
    """Explained answers, a random one of each stratum at a time, as far as the page could reach.

    With them come each item's wording with its options' labels, and the number of strata.
    """
    items, start, strata, chosen = dict[str, int](), 0, 0, list[pl.DataFrame]()
    labels: dict[str, dict[int, str]] = {}
    by_column: dict[int, list[pl.DataFrame]] = {}
    for sample, own in zip(samples, written, strict=True):
        for j, item in enumerate(sample.definitions):
            label = ": ".join(filter(None, (item.id, worded(item, 160))))
            options = sample.instrument.options_of(item) if sample.instrument else {}
            labels.setdefault(label, {code: clipped(text, 100) for code, text in options.items()})
            row = np.flatnonzero(own[:, j]).astype(np.int32)
            part = {"person": start + row, "score": sample.scores[row, j].astype(np.int32)}
            part["item"] = np.full_like(row, items.setdefault(label, len(items)))
            by_column.setdefault(j, []).append(pl.DataFrame(part))
        start += sample.n
    random, keys = np.random.default_rng(seed), [*facets, "item", "score"]
    for j, parts in by_column.items():
        rows = pl.concat(parts, rechunk=True)
        rows = rows[random.permutation(rows.height)]
        rows = rows.with_columns(
            **{key: codes.gather(rows["person"]) for key, codes in facets.items()},
            column=j,
            tiebreak=random.random(rows.height),
        ).with_columns(turn=pl.int_range(pl.len()).over(keys), total=pl.len().over(keys))
        strata += int((rows["turn"] == 0).sum())
        # No row takes under 20 bytes, so those past this many cannot be reached.
        chosen = [
            pl.concat([*chosen, rows]).bottom_k(
                browser.BUDGET // 20, by=pl.col("turn") + pl.col("tiebreak")
            )
        ]
    return chosen[0].sort("turn", "tiebreak"), labels, strata


def _columns(request: ReportRequest, group: Iterable[str], people: pl.DataFrame) -> list[str]:
    """The design's columns that become menus."""
    few = request.count("persona_id") <= FEW_PERSONAS
    wanted = [*group, *(request.traits if few else ()), *request.distinct_factors]
    return [
        name for name in dict.fromkeys(wanted) if 1 < people[name].n_unique() <= browser.MOST_LEVELS
    ]
