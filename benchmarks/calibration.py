"""`calibrate` and `twins` on public data, with their defaults: `python benchmarks/calibration.py`.

It reads OpinionQA, Twin-2K-500 and its mega-study from `../shared/data`. Every figure is scored
here, on answers that the function was not given.
"""

import argparse
import re
import time
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

import panelist
from panelist.llm.embedder import Embedder

DATA = Path(__file__).resolve().parents[2] / "shared/data"


def remembering(embed):
    """Each text is embedded once, however many folds there are."""
    vectors = {}

    def remembered(self, texts):
        if new := [text for text in dict.fromkeys(texts) if text not in vectors]:
            vectors.update(zip(new, embed(self, new), strict=True))
        return np.array([vectors[text] for text in texts])

    return remembered


def polls(data, protocols):
    questions = pl.read_parquet(data / "polls/opinionqa_questions.parquet")
    answers = pl.read_parquet(data / "polls/opinionqa_model_answers.parquet")
    counted, rng = questions.drop_nulls("human_counts"), np.random.default_rng(0)
    truth = {item: np.array(c) / sum(c) for item, c in counted["item", "human_counts"].rows()}

    def run(asked, known):
        items = [
            {"id": item, "text": text, "options": dict(enumerate(options, 1)), "no_answer": []}
            for item, text, options in asked["item", "text", "options"].rows()
        ]
        published = known.select("item", code=pl.lit([1, 2, 3, 4, 5]), count="human_counts")
        (result,) = panelist.calibrate(
            answers.select("id", *asked["item"]),
            instrument=panelist.Instrument(name="opinionqa", items=items),
            published=published.explode("code", "count"),
        )
        return result

    order, surveys = rng.permutation(counted.height), counted["survey"].to_numpy()
    splits = {
        "five folds": [order % 5 != fold for fold in range(5)],
        "each survey": [surveys != survey for survey in np.unique(surveys)],
        "ten known": [rng.permutation(counted.height) < 10 for _ in range(10)],
    }
    print("| Held out | Raw | Calibrated | Its own estimate | No model | Coverage | Width |")
    for name in (name for name in splits if re.search(protocols, name)):
        rows = []
        for known in splits[name]:
            result = run(counted, counted.filter(known))
            for item, one in result.items.items():
                low, high, shares = np.array(one.low), np.array(one.high), truth[item]
                distances = np.abs(np.array([one.raw, one.calibrated]) - shares).sum(axis=1) / 2
                own = result.validation.calibrated, result.validation.no_model
                covered = (low <= shares) & (shares <= high)
                rows.append([*distances, *own, covered.mean(), (high - low).mean()])
        print(f"| {name} | {' | '.join(f'{x:.3f}' for x in np.mean(rows, axis=0))} |", flush=True)
    if re.search(protocols, "time"):
        for when in ("with the embeddings left to make", "after the embeddings"):
            began = time.process_time()
            result = run(questions, counted)
            print(f"2,058 personas, 489 questions, {when}: {time.process_time() - began:.1f} CPU s")
        print(result.summary())


def fisher_mean(pairs):
    """A prediction that does not vary counts as r = 0."""
    z = []
    for predicted, truth in pairs:
        both = ~np.isnan(predicted + truth)
        r = np.corrcoef(predicted[both], truth[both])[0, 1] if np.ptp(predicted[both]) else 0
        z.append(np.arctanh(r))
    return np.tanh(np.mean(z))


def twins(data, protocols):
    @cache
    def read(name):
        return pl.read_parquet(data / f"twins/{name}.parquet").cast({"TWIN_ID": pl.Int64})

    mega = read("megastudy_humans"), read("megastudy_model")
    spec = pl.col("spec") == "Text Persona - GPT4.1-mini"
    twin2k = read("twin2k_humans"), read("twin2k_models").filter(spec).drop("spec")
    variables = pl.read_csv(data / "twins/megastudy_variables.csv")
    studies = {
        c: study for c, study in variables["DV_variable", "study_name"].rows() if c in mega[0]
    }
    listed = pl.read_csv(data / "twins/megastudy_test_outcomes.csv").to_series().to_list()
    outcomes = twin2k[0].columns[1:]
    blocks = {c: "prices" if c.endswith("Q295") else re.sub(r"\s*_\d+$", "", c) for c in outcomes}

    def each(labels):
        return [[c for c in labels if labels[c] == one] for one in dict.fromkeys(labels.values())]

    runs = {
        "mega-study, 83 listed outcomes": (mega, [listed], None),
        "mega-study, each study": (mega, each(studies), None),
        "mega-study, each study, blocks named": (mega, each(studies), studies),
        "Twin-2K, each outcome": (twin2k, [[outcome] for outcome in outcomes], None),
        "Twin-2K, every twelfth outcome": (twin2k, [outcomes[at::12] for at in range(12)], None),
        "Twin-2K, each large block": (twin2k, [b for b in each(blocks) if len(b) > 5], None),
        "Twin-2K, each block": (twin2k, each(blocks), None),
        "Twin-2K, each block, blocks named": (twin2k, each(blocks), blocks),
    }
    print("| Held out | Raw | Calibrated |")
    for name in (name for name in runs if re.search(protocols, name)):
        (humans, model), parts, named = runs[name]
        raw, calibrated = [], []
        for part in parts:
            found = panelist.twins(model, human=humans.drop(part), calibrate=True, blocks=named)
            predictions = found.tables()["Predictions"].cast({"id": pl.Int64})
            for table, pairs in ((model.rename({"TWIN_ID": "id"}), raw), (predictions, calibrated)):
                own = humans.select(id="TWIN_ID").join(table, "id", "left", maintain_order="left")
                # A table's headers are read without the spaces around them.
                own = own.rename(str.strip)
                pairs += [(own[c.strip()].to_numpy(), humans[c].to_numpy()) for c in part]
        print(f"| {name} | {fisher_mean(raw):.3f} | {fisher_mean(calibrated):.3f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regex for the rows to measure")
    parser.add_argument("--data", type=Path, default=DATA)
    options = parser.parse_args()
    with patch.object(Embedder, "embed", remembering(Embedder.embed)):
        polls(options.data, options.filter)
    twins(options.data, options.filter)


if __name__ == "__main__":
    main()
