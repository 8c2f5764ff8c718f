import json

import numpy as np
import polars as pl
import pytest

from panelist.analysis.samples.source import samples
from panelist.analysis.text import explanations, norms
from panelist.analysis.text.explanations import sample_explanations
from panelist.analysis.text.language import language
from panelist.errors import InputError
from panelist.importing.answers import import_answers
from panelist.importing.survey.survey import Survey
from tests.importing.surveys import CALM, saved

NORMS = "Words,Length,VAL,,SIZE,\n,,M,SD,M,SD\ncalm,4,8,1,2,1\nSAD,3,2,1,2,1\nsad (old),3,9,1,9,1\n"
VALENCE = pl.DataFrame({"word": ["calm", "sad"], "VAL": [8, 2]})
TEXTS = {1: "=Sad, so sad.", 2: "Calm but sad.", 3: "Calm."}
SCORES = np.random.default_rng(1).integers(1, 4, (40, 3))
LONG = pl.DataFrame(
    [
        (f"p{person:02}", "ab"[person % 2], item, int(score), TEXTS[score])
        for person, row in enumerate(SCORES)
        for item, score in zip(CALM.ids, row, strict=True)
    ],
    schema=["id", "mood", "item", "score", "explanation"],
    orient="row",
)
TOTALS = SCORES @ [1, -1, -1] + 8


@pytest.fixture
def dataset(tmp_path):
    return import_answers(LONG, tmp_path / "d", instrument=CALM, factors=["mood"])


def test_correlations_by_cell(dataset, tmp_path):
    path = saved(tmp_path, NORMS)
    results = language(dataset, norms=path)
    valence = (3 * SCORES - 1).mean(axis=1)
    for start, result in enumerate(results):
        assert (result.group, result.n) == ({"mood": "ab"[start]}, 20)
        expected = np.corrcoef(valence[start::2], TOTALS[start::2])[0, 1]
        assert result.r == {"VAL": pytest.approx(expected), "SIZE": None}
        assert "No correlation exists for SIZE" in result.warnings[0]
    plain = language(Survey(LONG, factors="mood"), instrument=CALM, norms=path)
    assert plain.to_dicts() == results.to_dicts()
    (pooled,) = language(dataset, norms=path, dimensions="val", across_cells=True)
    assert pooled.r == {"VAL": pytest.approx(np.corrcoef(valence, TOTALS)[0, 1])}


def test_texts_are_read_a_batch_at_a_time(dataset, tmp_path, monkeypatch):
    path = saved(tmp_path, NORMS)
    whole, sheet = language(dataset, norms=path), sample_explanations(dataset, n=9, by="mood")
    monkeypatch.setattr(explanations, "_BATCH", 1)
    reader = explanations.Explanations(dataset, samples(dataset), None)
    assert reader.read(lambda batches: [len(batch.texts) for batch in batches]) == [40] * 3
    assert language(dataset, norms=path).to_dicts() == whole.to_dicts()
    assert sample_explanations(dataset, n=9, by="mood").equals(sheet)


def test_what_is_lacking_is_named(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(norms, "public_data", lambda name: tmp_path / name)
    with pytest.raises(InputError, match="panelist download glasgow"):
        language(dataset)
    with pytest.raises(InputError, match="no explanations"):
        language(SCORES, norms=saved(tmp_path, NORMS))
    with pytest.raises(InputError, match="row 4, column 'v': 'x' is no number"):
        language(dataset, norms=saved(tmp_path, "word,v\ncalm,1\nsad,2\nglad,x\n"))


def test_samples_to_code(dataset):
    first, again, other = (sample_explanations(dataset, n=5, by="mood", seed=s) for s in (1, 1, 2))
    assert first.height == 10 and first.equals(again) and not first.equals(other)
    assert first["explanation"].to_list() == [TEXTS[score] for score in first["score"]]
    top = sample_explanations(dataset, n=4, top="calm")
    assert top["total"][::3].to_list() == sorted(TOTALS, reverse=True)[:4]


def test_the_command(dataset, cli, tmp_path):
    command = "analyze", "language", dataset.path
    assert len(json.loads(cli(*command, "--norms", saved(tmp_path, NORMS), "--json").out)) == 2
    assert "Correlations with the total" in cli(*command, "--norms", saved(tmp_path, NORMS)).out
    assert cli(*command, "--export", tmp_path / "code.csv").code == 0
    assert "'=Sad" in (tmp_path / "code.csv").read_text("utf-8")
    assert cli(*command, "--export", tmp_path / "code.csv").code == 2


def test_repeats_are_not_people():
    table = LONG.with_columns(repeat=0)
    (once,) = language(table, instrument=CALM, norms=VALENCE)
    copies = pl.concat(table.with_columns(repeat=pl.lit(k)) for k in range(5))
    (repeated,) = language(copies, instrument=CALM, norms=VALENCE)
    assert repeated.r == pytest.approx(once.r) and repeated.unit == "persona"
    assert repeated.p["VAL"] > once.p["VAL"] / 10
    (few,) = language(copies.filter(pl.col("id") < "p06"), instrument=CALM, norms=VALENCE)
    assert few.scope == "prompts" and few.r["VAL"] and few.p == few.r_within == {"VAL": None}
