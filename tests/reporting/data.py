"""Simulated answers for reports. No model wrote them."""

import re
from html import unescape

import numpy as np
import polars as pl

from panelist.questionnaire.instrument import Instrument
from panelist.reporting.sections import SECTIONS

MARKUP = '</script><img src="x.png" onerror="window.ran=1"><!--'
FORMULA = r"$\frac{$ 5"
SPREADSHEET = "=1+1"


def instrument(name="mood", scales=("calm", "tense"), size=4, text="Item"):
    items = [
        {"id": f"Q{k + 1}", "text": f"{text} {k + 1}", "subscale": scales[k // size]}
        for k in range(len(scales) * size)
    ]
    return Instrument(name=name, options={1: "No", 2: "Some", 3: "Much", 4: "All"}, items=items)


def answers(n, seed=0, shift=0.0, scales=2, size=4):
    """Items Q1, Q2, … from one trait a subscale."""
    random = np.random.default_rng(seed)
    traits = random.normal(size=(n, scales)) + np.reshape(shift, (-1, 1))
    latent = np.repeat(traits, size, axis=1) + random.normal(0, 0.8, (n, scales * size))
    scores = np.digitize(latent, [-1, 0, 1]) + 1
    return pl.DataFrame(scores, [f"Q{k + 1}" for k in range(scales * size)], orient="row")


def long(wide, explain=lambda row: f"I feel {('calm', 'fine', 'tired', 'sad')[row['score'] - 1]}."):
    """One row an answer, with an explanation."""
    items = [name for name in wide.columns if name[0] == "Q"]
    rows = wide.with_row_index("id").unpivot(
        items, index=["id", *wide.drop(items).columns], variable_name="item", value_name="score"
    )
    texts = [explain(row) if row["score"] else None for row in rows.iter_rows(named=True)]
    return rows.with_columns(explanation=pl.Series(texts))


NORMS = pl.DataFrame({"word": ["calm", "fine", "tired", "sad"], "valence": [8.0, 6.0, 4.0, 2.0]})


def opening(report):
    """The page's text under "What came out", and under "How far to trust it"."""
    text = unescape(re.sub(r"<[^>]+>", "", report.path.read_text(encoding="utf-8")))
    top = re.search(r"What came out(.*?)Terms", text, re.DOTALL)[1]
    return top.partition("How far to trust it")[::2]


def only(*kept):
    """The `exclude` that leaves these sections."""
    return [key for key in SECTIONS if key not in kept]
