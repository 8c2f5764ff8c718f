import json
from pathlib import Path

import numpy as np
import polars as pl

import panelist

CASES = Path(__file__).with_name("score_cases")
EXPECTED = json.loads((CASES / "expected.json").read_text())
ANSWERS = panelist.Survey(CASES / "answers.csv", factors=["mood"])


def instrument(name="two", subscales="aaaabbbb", first=1, points=5):
    items = [
        {"id": f"Q{j}", "text": f"Item {j}.", "subscale": own}
        for j, own in enumerate(subscales, first)
    ]
    options = dict.fromkeys(range(1, points + 1), "")
    return panelist.Instrument(name=name, options=options, items=items, no_answer=[])


def table(scores, **columns):
    names = [f"Q{j + 1}" for j in range(scores.shape[1])]
    own = {name: np.asarray(values) for name, values in columns.items()}
    return pl.DataFrame(scores, names, orient="row").fill_nan(None).with_columns(**own)
