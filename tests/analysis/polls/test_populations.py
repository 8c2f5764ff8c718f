"""From a table of cells to a run, its weights, its release and its report."""

import json
from collections import Counter

import polars as pl
import pytest

import panelist
from panelist import InputError
from panelist.files.bundled import bundled
from panelist.files.yaml_file import read_yaml
from panelist.reporting import browser
from panelist.reporting.public import PublicDataset
from panelist.reporting.sections import SECTIONS

CELLS = 'age,place,n\nyoung,city,"4,000"\nyoung,farm,0\nold,city,"1,000"\nold,farm,"5,000"\n'
VOTE = {
    "name": "vote",
    "options": {1: "No", 2: "Yes", 9: "Not sure"},
    "no_answer": [9],
    "items": [{"id": "Q1", "text": "Build the road?"}, {"id": "Q2", "text": "Raise the tax?"}],
}
AGES = {"age": {"young": 70, "old": 30}}


@pytest.fixture
def poll(study, provider, tmp_path):
    """A study of people drawn from the cells. The young say yes, and the old no or not sure."""
    (tmp_path / "cells.csv").write_text(CELLS)
    provider.script = lambda asked: asked.answer(
        2 if "young" in asked.prompt else 9 if "city" in asked.prompt else 1
    )

    def write(sample=40, **changes):
        personas = {"file": "cells.csv", "count": "n", "sample": sample}
        keys = {"instruments": [VOTE], "personas": personas, "factors": None, "prompt": None}
        return study(**(keys | changes))

    return write


def drawn(path):
    personas = panelist.Study.load(path).personas
    return dict(zip(personas.ids, personas.frame.rows(), strict=True))


def test_draws_follow_the_counts_and_stay_as_the_sample_grows(poll, tmp_path):
    few, many = drawn(poll(50)), drawn(poll(2000))
    counts = Counter(many.values())
    assert len(many) == 2000 and few.items() <= many.items() and drawn(poll(50, seed=1)) != few
    shares = {("young", "city"): 0.4, ("old", "city"): 0.1, ("old", "farm"): 0.5}
    assert {cell: count / 2000 for cell, count in counts.items()} == pytest.approx(shares, abs=0.03)
    header, *rows = CELLS.splitlines()
    (tmp_path / "cells.csv").write_text("\n".join([header, *rows[::-1], 'Total,Total,"10,000"']))
    assert drawn(poll(50)) == few


def test_margins_among_the_cells_are_left_out_and_counts_may_be_percentages(poll, tmp_path):
    few, path = drawn(poll(50)), tmp_path / "cells.csv"
    path.write_text(CELLS + "old,All places,6000\nBoth,city,5000\nAll ages,All places,10000")
    assert drawn(poll(50)) == few
    path.write_text("age,place,n\nyoung,city,40%\nold,city,10%\nold,farm,50%")
    assert drawn(poll(50)) == few
    path.write_text(CELLS + "old,both,3000")
    assert ("old", "both") in drawn(poll(50)).values()


def test_a_report_s_weights_reach_its_effects(tmp_path):
    young = [1] * 4 + [0] * 12
    rows = pl.DataFrame({"young": young * 2, "arm": ["a"] * 16 + ["b"] * 16, "Q2": 1})
    rows = rows.with_columns(Q1=1 + pl.col("young") * (pl.col("arm") == "b"), w=1 + pl.col("young"))
    source = panelist.Survey(rows, factors="arm")
    data = panelist.import_answers(source, tmp_path / "d", instrument=panelist.Instrument(**VOTE))
    only = {"include": "effects", "exclude": [*SECTIONS.keys() - {"effects"}]}
    made = panelist.report(data, **only, weights="w", rake={"young": {1: 70, 0: 30}})
    assert made.results["effects"][0].effects[0].estimate == pytest.approx(0.7)


def test_a_planted_population_comes_back_and_new_weights_buy_nothing(poll, provider, out, tmp_path):
    data = panelist.run(poll(), out, progress=False)
    assert not any("000" in asked.prompt for asked in provider.asked)
    first = panelist.topline(data)[0]
    assert first.n == 40 and all(first.low < [0.5, 0.4, 0.1]) and all(first.high > [0.5, 0.4, 0.1])
    assert not any("same prompts" in note for note in panelist.describe(data)[0].warnings)

    bought = len(provider.asked)
    (tmp_path / "targets.csv").write_text("variable,level,share\nage,Young,70%\n,old,30%\n")
    pl.read_csv(tmp_path / "cells.csv").with_columns(note=1).write_csv(tmp_path / "cells.csv")
    prompt = "Answer as this person would.\nage: {{ persona.age }}\nplace: {{ persona.place }}"
    data = panelist.run(poll(weights={"rake": "targets.csv"}, prompt=prompt), out, progress=False)
    (tmp_path / "targets.csv").unlink()
    raked = panelist.topline(data)[0]
    assert len(provider.asked) == bought
    assert (raked.shares[1], raked.se[1]) == pytest.approx((0.7, 0))
    assert panelist.topline(data, weights=False)[0].shares == pytest.approx(first.shares)
    assert panelist.describe(data)[0].weighting.method == "raked to age"
    assert any(
        "cannot use weights" in note for note in panelist.compare(data, factor="place")[0].warnings
    )


def test_a_poll_s_run_points_to_its_toplines(poll, out, cli):
    assert "panelist analyze topline" in cli("run", poll(sample=3), "--out", out).out


def test_a_target_that_cannot_be_met_stops_the_run_before_any_call(poll, provider, out, cli):
    path = poll(weights={"rake": {"age": {"young": 50, "middle": 20, "old": 30}}})
    for command in ("plan", "run"):
        result = cli(command, path, "--out", out)
        assert result.code == 2 and "age = middle cannot be met" in result.err
    assert not provider.asked
    with pytest.raises(InputError, match="not weighted by it again"):
        panelist.plan(poll(weights="n"))
    assert "The design effect is 1." in repr(panelist.plan(poll(weights={"rake": AGES})))


def test_weights_travel_through_a_release_a_merge_and_a_report(poll, out, tmp_path):
    people = [{"age": "young", "w": 3, "town": "Ayr"}, {"age": "old", "w": 1, "town": "Ely"}]
    keys = {"personas": people, "prompt": "You are {{ persona.age }}."}
    panelist.run(poll(weights="w", **keys), out, progress=False)
    panelist.run(poll(**keys), tmp_path / "plain", progress=False)
    panelist.release(out, tmp_path / "release", keep="w")
    assert "town" not in panelist.open(tmp_path / "release").answers
    panelist.merge([tmp_path / "release", tmp_path / "plain"], tmp_path / "both")
    shares = {r.group["dataset"]: r.shares[1] for r in panelist.topline(tmp_path / "both")}
    assert sorted(shares.values()) == [0.5, 0.75]
    published = pl.DataFrame({"item": "Q1", "code": [1, 2], "count": [500, 500]})
    made = panelist.report(out, published=published, exclude=[*SECTIONS.keys() - {"toplines"}])
    assert "“Build the road?”, the commonest answer is “Yes” (75%" in made.findings[0]
    assert "25% of the answers would have to change" in made.findings[-1]


def test_what_only_the_weights_read_is_not_passed_on(poll, out, tmp_path):
    people = [
        {"age": age, "faith": f"Creed{n % 2}", "w": 1.23456 + n}
        for n, age in enumerate(["young", "young", "old"])
    ]
    weights = {"attribute": "w", "rake": {"faith": {"Creed0": 30, "Creed1": 70}}}
    study = poll(weights=weights, personas=people, prompt="You are {{ persona.age }}.")
    panelist.run(study, out, progress=False)
    made = panelist.release(out, release := tmp_path / "release", formats="parquet")
    assert 'add `keep="w,faith"`' in " ".join(made.notes)
    assert "cannot be reproduced" in (release / "README.md").read_text()
    assert not {"w", "faith"} & {*panelist.open(release).answers.columns}
    assert "Creed" not in (release / "study/personas.jsonl").read_text()
    assert "weights" not in read_yaml(release / "study.yaml").data
    with pytest.raises(InputError, match="raked from w to faith, but its release left out"):
        panelist.topline(release)
    assert panelist.topline(release, weights=False)[0].shares[1] == pytest.approx(2 / 3)
    reported = PublicDataset(panelist.open(out), (), None)
    assert panelist.topline(reported)[0].shares == pytest.approx(panelist.topline(out)[0].shares)
    assert set(browser.personas(reported, reported.answers, [])) == {"young", "old"}


def test_probabilities_stand_in_for_the_answers_drawn(poll, provider, out):
    def stated(asked):
        chances = [0.1, 0.7, 0.2] if "young" in asked.prompt else [0.6, 0.4, 0]
        return json.dumps(
            {item: dict(zip(asked.options, chances, strict=True)) for item in asked.items}
        )

    provider.script = stated
    study = poll(20, ask={"format": "distribution"}, weights={"rake": AGES})
    result = panelist.topline(panelist.run(study, out, progress=False))[0]
    assert result.from_probabilities and result.shares == pytest.approx([0.25, 0.61, 0.14])


def test_the_bundled_poll_s_targets_are_the_sums_of_its_cells():
    cells = pl.read_csv(bundled("personas")["us-adults"])
    for name, shares in read_yaml(bundled("studies")["poll"]).data["weights"]["rake"].items():
        sums = cells.group_by(name).agg(100 * pl.sum("thousands") / cells["thousands"].sum())
        assert dict(sums.rows()) == pytest.approx(shares, abs=0.06)
    assert len(panelist.Study.load("poll").personas) == 200


def test_choices_and_multis_have_those_who_were_shown_them_as_their_base(poll, provider, out):
    how = {"id": "Q1", "type": "choice", "text": "How?", "options": {3: "Bus", 1: "Car"}}
    why = {"id": "Q2", "type": "multi", "text": "Why?", "options": {1: "Cost", 2: "Time", 5: "Fun"}}
    form = {"name": "trip", "items": [how, why | {"if": "answers.Q1 == 3"}]}
    replies = {"Ann": (3, "1, 5"), "Bo": (3, "1"), "Cy": (1, None)}

    def reply(asked):
        first, second = next(own for name, own in replies.items() if f"{name}." in asked.prompt)
        return asked.answer(lambda text: first if text.startswith("How") else second)

    provider.script = reply
    people = [{"name": name, "w": w} for name, w in zip(replies, (1, 3, 4), strict=True)]
    keys = {"personas": people, "prompt": "You are {{ persona.name }}.", "weights": "w"}
    data = panelist.run(poll(instruments=[form], **keys), out, progress=False)
    published = pl.DataFrame({"item": "Q2", "code": ["Cost", "Fun"], "share": [90, 55]})
    first, second = panelist.topline(data, published=published)
    assert (first.codes, [*first.shares]) == ((3, 1), [0.5, 0.5])
    assert (second.n, second.not_shown, second.lost, [*second.shares]) == (2, 1, 0, [1, 0, 0.25])
    assert second.distance == pytest.approx(0.2)
