"""The report's sections on calibration and on twins."""

import numpy as np
import polars as pl

import panelist
from benchmarks.error_rate_checks.calibration import poll, questionnaire
from panelist.reporting.sections import SECTIONS
from tests.reporting.data import opening


def only(key):
    return {"exclude": [other for other in SECTIONS if other != key], "model": "m"}


def test_twins_are_matched_by_ids_that_the_page_does_not_show(tmp_path):
    answers, _, _ = poll(np.random.default_rng(0), 3, 0, "right")
    answers = answers.head(40).with_columns(id=pl.format("member_{}", "id"))
    made = panelist.report(
        answers.head(39),
        human=answers.reverse(),
        instrument=questionnaire(3),
        out=tmp_path,
        include="twins",
        **only("twins"),
    )
    assert "give their person's answer 100% of the time" in made.findings[0]
    page = made.path.read_text(encoding="utf-8")
    assert "1 of 40 humans have no persona" in page and "member_" not in page


def test_published_results_bring_the_calibrated_shares(tmp_path):
    answers, published, _ = poll(np.random.default_rng(0), 13, 12, "biased")
    made = panelist.report(
        answers,
        published=published,
        instrument=questionnaire(13),
        out=tmp_path,
        **only("calibration"),
    )
    (result,) = made.results["calibration"]
    assert result.summary() in made.findings and list(result.items) == ["q12"]
    came_out, trust = opening(made)
    assert f"is {max(result.items['q12'].calibrated):.0%} (95% interval" in came_out
    assert "calibration cut the distance" in trust and "calibration cut" not in came_out
    assert {"calibration-shares.svg", "calibration-validation.svg"} <= {f.name for f in made.files}
