"""Items that the flow skipped, or that got no score, are not loss in any analysis."""

import numpy as np
import polars as pl
import pytest

import panelist
from panelist.analysis.samples.source import samples
from panelist.errors import InputError

SURVEY = panelist.Instrument(
    name="work",
    options={1: "No", 2: "Hardly", 3: "Partly", 4: "Yes", 9: "Unsure"},
    no_answer=[9],
    items=[
        {"id": "job", "type": "choice", "options": {1: "Yes", 2: "No"}},
        {"id": "hours", "type": "number"},
        *({"id": f"Q{i}", "if": "answers.job == 1"} for i in range(1, 6)),
    ],
)


@pytest.fixture(scope="module")
def table():
    """Half of one group has no job, and a quarter of the other is unsure of one item."""
    rng, row = np.random.default_rng(1), np.arange(80)
    scores = np.clip(
        rng.integers(1, 4, (80, 1)) + rng.integers(0, 2, (80, 5)) + (row[:, None] < 40), 1, 4
    )
    scores = np.where(row[:, None] >= 60, np.nan, scores)
    scores[:10, 0] = 9
    own = {"group": np.where(row < 40, "a", "b"), "job": 1 + (row >= 60), "hours": row / 2}
    return pl.DataFrame(scores, [f"Q{i}" for i in range(1, 6)]).with_columns(**own)


@pytest.mark.parametrize("imported", [False, True])
def test_a_comparison_is_among_those_who_were_asked(table, out, imported):
    source = panelist.import_answers(table, out, instrument=SURVEY) if imported else table
    (found,) = panelist.compare(source, factor="group", instrument=SURVEY)
    assert [(level.n, level.incomplete, level.lost) for level in found.levels] == [
        (40, 0, 0),
        (20, 0, 0),
    ]
    (alone,) = panelist.compare(table[:60], factor="group", instrument=SURVEY)
    assert found.loss_p is None and found.p == pytest.approx(alone.p) and found.p < 0.05
    assert all("not loss" in warning for warning in found.warnings if "respondents" in warning)
    (effect,) = panelist.effects(source, outcome="work", factor="group", instrument=SURVEY)
    assert not any("Loss differs" in warning for warning in effect.warnings)
    (sample,) = samples(
        source, instrument=SURVEY, types=("choice", "number"), where="\"group\" = 'b'"
    )
    assert sample.items == ("job", "hours") and sample.scores[-1].tolist() == [2, 39.5]


def test_without_ratings_an_analysis_says_why_and_the_report_is_made(table, out, tmp_path):
    data = panelist.import_answers(table, out, instrument=SURVEY.only(["job", "hours"]))
    with pytest.raises(InputError, match="needs items of the type rating"):
        panelist.reliability(data)
    with pytest.raises(InputError, match="work has no ratings"):
        panelist.audit(data)
    panelist.report(data, out=tmp_path / "report.html")
    assert "none of them a rating" in (tmp_path / "report.html").read_text()
