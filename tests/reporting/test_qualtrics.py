"""A fielded survey on a loopback server, in one report with its humans."""

import csv
import re

import pytest

import panelist


def test_a_qualtrics_survey_stands_beside_its_humans(shared, provider, tmp_path):
    source = shared / "data/qualtrics/targeting_fairness.qsf"
    path = panelist.convert_qsf(source, tmp_path / "study").study.with_name("survey.yaml")
    path.write_text(re.sub(r"(image_\d): ''", r"\1: A picture", path.read_text("utf-8")), "utf-8")

    def script(asked):
        fair = 3 + 4 * ("women directly" in asked.prompt) + ("odd" in asked.prompt)
        return asked.answer(lambda text: fair if "How fair" in text else 1)

    provider.script = script
    study = panelist.Study(
        name="fairness",
        instruments=[panelist.Instrument.load(path)],
        personas=[{"age": age, "kind": ["plain", "odd"][age % 2]} for age in range(20, 44)],
        prompt="You are {{ persona.age }} and {{ persona.kind }}.",
        models=[{"name": "stand-in", "base_url": provider.url}],
    )
    panelist.run(study, out=tmp_path / "data", progress=False)
    export = source.with_suffix(".csv")
    made = panelist.report(tmp_path / "data", human=export, exclude="fidelity,comparisons")
    with export.open(encoding="utf-8-sig", newline="") as file:
        theirs = [int(row["fair1"]) for row in list(csv.DictReader(file))[2:]]
    (fair,) = (r for r in made.results["items"] if r.item == "fair1")
    assert fair.mean == 5.5 and fair.human.mean == pytest.approx(sum(theirs) / len(theirs))
    # The survey draws the arm as two fields, and the planted effect must survive that.
    (effects,) = made.results["effects"]
    assert abs(effects.effects[0].estimate) == pytest.approx(4, abs=0.5)
    assert "Among the humans it is +1.09" in " ".join(made.findings)
    assert made.absent["reliability"].startswith("It takes a scale")
    assert len(made.cautions) == 2


def test_effects_read_an_export_by_its_flow(shared, tmp_path):
    """Its draws are in columns of other names, and an arm that was not shown is no loss."""
    source = shared / "data/qualtrics/default_eric.qsf"
    survey = panelist.convert_qsf(source, tmp_path / "study").study.with_name("survey.yaml")
    (result,) = panelist.effects(
        source.with_suffix(".csv"), instrument=survey, outcome="OPTIN_Green=Stay with Twon"
    )
    assert result.n == 300 and [effect.factor for effect in result.effects] == ["FL_344"]
    assert not any(mean.lost for mean in result.marginal_means)
