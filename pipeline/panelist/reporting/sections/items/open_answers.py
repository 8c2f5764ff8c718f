"""A browser for open answers, and for the words that go with an option such as Other."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from panelist.analysis.descriptive.items.rows import ItemRows
from panelist.analysis.samples.columns import column
from panelist.errors import quantity
from panelist.importing.answers import HUMAN
from panelist.importing.open_answers import REMOVED
from panelist.reporting import browser
from panelist.reporting.phrases import joined, worded
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported

_SIDE = "answers from"


def build(request: ReportRequest) -> Section:
    if not request.status.answers or not (items := request.items).ours:
        raise Unsupported("No question has an open answer.")
    names = ["variant", "model", *request.distinct_factors]
    names += [column(request.everyone, name) for name in request.by]
    names = [name for name in dict.fromkeys(names) if name != "instrument"]
    parts = [rows for one in items.ours for rows in _written(request, one, names, False)]
    parts += [rows for one in items.humans.values() for rows in _written(request, one, names, True)]
    if not parts or (rows := pl.concat(parts)).is_empty():
        raise Unsupported("Nobody gave an answer in their own words.")
    kept = [name.casefold() for name in request.keep]
    private = pl.col(" human") & ~pl.col(" id").str.to_lowercase().is_in(kept)
    withheld, rows, notes = rows.filter(private), rows.filter(~private), []
    if withheld.height:
        ids = withheld[" id"].unique(maintain_order=True)
        notes.append(
            f"What people typed may identify them, so {quantity(withheld.height, 'answer')} to "
            f"{joined(ids)} {'is' if withheld.height == 1 else 'are'} left out. Read an item's "
            "answers first, and then name it in `keep=` to show them."
        )
    if rows.is_empty():
        raise Unsupported(notes[0])
    menus = [name for name in names if 1 < rows[name].n_unique() <= browser.MOST_LEVELS]
    labels = rows[" item"].unique(maintain_order=True)
    facets = [browser.facet(_SIDE if name == "model" else name, rows[name]) for name in menus]
    facets.append(browser.facet("item", rows[" item"].cast(pl.Enum(labels))))
    codes = {f"facet {k}": own for k, (_, own) in enumerate(facets)}
    chosen = pl.DataFrame(
        codes | {"text": browser.cut(rows[" text"], browser.LONGEST), "persona": rows[" persona"]}
    )
    chosen = chosen[np.random.default_rng(request.seed).permutation(rows.height)]
    chosen = chosen.with_columns(
        turn=pl.int_range(pl.len()).over(*codes), total=pl.len().over(*codes)
    ).sort("turn", maintain_order=True)
    shown = browser.within_budget(chosen, len(codes), browser.BUDGET // 2)
    if sampled := shown.height < rows.height:
        notes.append(
            f"A sample of {shown.height:,} of the {rows.height:,} answers, drawn with seed "
            f"{request.seed}, in which the items and cells take turns. The dataset has them all."
        )
    if (rows[" text"].str.len_chars() > browser.LONGEST).any():
        notes.append(f"Answers are cut at {browser.LONGEST:,} characters.")
    data = browser.packed(shown, [*codes]) | {
        "noun": "answer",
        "facets": [menu for menu, _ in facets],
        "sampled": sampled,
        "every_stratum": (shown["turn"] == 0).sum() == (chosen["turn"] == 0).sum(),
    }
    return Section(
        intro="What respondents wrote in their own words, also beside an option such as “Other”.",
        notes=notes,
        browser=data,
    )


def _written(
    request: ReportRequest, part: ItemRows, names: list[str], are_humans: bool
) -> Iterator[pl.DataFrame]:
    """Each item's texts with the columns `names`. Ours begin with a space, so that none clashes."""
    design = part.design
    design = design.with_columns(model=pl.lit(HUMAN)) if are_humans else design
    who = design.select(
        *(
            pl.col(n).cast(pl.String) if n in design else pl.lit(None, pl.String).alias(n)
            for n in names
        ),
        (pl.col("model") == HUMAN).alias(" human"),
        browser.personas(request.dataset, design, names).alias(" persona"),
    )
    for item in (item for item in part.instrument.items if item.id in part.answers):
        text = pl.col("answer_text")
        rows = part.answers[item.id].filter(text != "", text != REMOVED, status="ok")
        wording = worded(item, 160)
        label = ": ".join(filter(None, [item.id + " (Other)" * (item.type != "text"), wording]))
        yield who[rows["row"]].with_columns(
            rows["answer_text"].alias(" text"),
            pl.lit(item.id).alias(" id"),
            pl.lit(label).alias(" item"),
        )
