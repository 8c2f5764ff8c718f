"""Four fielded surveys, against the exports of the people who answered them."""

import csv
import json
import re

import pytest

import panelist
from panelist.questionnaire.routing.chance import Chance
from panelist.questionnaire.routing.interview import assigned
from panelist.questionnaire.routing.script import Script
from tests.importing.qualtrics.surveys import walk

NAMES = ["consumer_minimalism", "default_eric", "preference_redistribution", "targeting_fairness"]
# Export tags that would tell a persona what people were not told.
HINTS = ["ATTENTION_CHECK", "OPTOUT_Green", "OPTIN_Green"]


@pytest.fixture(params=NAMES)
def fielded(request, shared, tmp_path):
    """The instrument with its pictures described, the export's rows, and the .qsf file."""
    source = shared / f"data/qualtrics/{request.param}.qsf"
    path = panelist.convert_qsf(source, tmp_path / "study").study.with_name("survey.yaml")
    path.write_text(re.sub(r"(image_\d): ''", r"\1: A picture", path.read_text("utf-8")), "utf-8")
    with source.with_suffix(".csv").open(encoding="utf-8-sig", newline="") as file:
        return panelist.Instrument.load(path), list(csv.reader(file)), source


def test_ids_codes_and_paths_are_the_humans(fielded):
    survey, (header, _, import_ids, *rows), _ = fielded
    answers = re.compile(r'\{"ImportId":"QID\d+(_\d+|_TEXT)?"\}')
    columns = {name for name, one in zip(header, import_ids, strict=True) if answers.fullmatch(one)}
    assert {item.id for item in survey.answered} == columns

    def draw(person, name):
        picked = [c.split("_DO_")[1] for c in header if c.startswith(f"{name}_DO_") and person[c]]
        return person.get(name) or "|".join(picked)

    script, paths = Script(survey, "survey"), {}
    for seed in range(16):
        drawn = assigned(script, Chance(str(seed), rank=seed), {})
        paths[tuple(str(value or "") for value in drawn.values())] = set(walk(survey, seed=seed))
    for row in rows:
        person = dict(zip(header, row, strict=True))
        shown = paths[tuple(draw(person, name) for name in survey.recorded)]
        # Only the box for comments was optional.
        assert {name for name in columns if person[name]} | (shown & {"comments"}) == shown
        for item in survey.answered:
            assert not (item.options and person[item.id]) or int(person[item.id]) in item.options


def test_it_runs_and_its_export_imports_as_codes_and_as_labels(fielded, provider, tmp_path):
    survey, rows, source = fielded
    provider.script = lambda asked: asked.answer(1)
    model = {"name": "stand-in", "base_url": provider.url}
    people = [{"age": age} for age in (20, 30, 40, 50)]
    prompt = "You are {{ persona.age }}."
    study = panelist.Study(
        name="s", instruments=[survey], personas=people, prompt=prompt, models=[model]
    )
    panelist.run(study, out=tmp_path / "personas")
    assert not any(f"{name}:" in one.prompt for one in provider.asked for name in HINTS)
    statuses = panelist.open(tmp_path / "personas").answers["status"]
    assert len(statuses) == 4 * len(survey.answered) and set(statuses) <= {"ok", "not_shown"}

    rows = rows[:43]
    expected = {
        item.id: sorted(int(row[at]) for row in rows[3:] if row[at])
        for item in survey.answered
        for at in [rows[0].index(item.id)]
        if item.options
    }
    for name, table in (("codes", rows), ("labels", as_labels(rows, source))):
        with (tmp_path / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(table)
        panelist.import_answers(tmp_path / f"{name}.csv", instrument=survey, out=tmp_path / name)
        answers = panelist.open(tmp_path / name).answers
        for item in survey.answered:
            if item.options:
                own = answers.filter(item=item.id)
                unscored = len(own.filter(status="no_answer")) * [*(item.no_answer or ())]
                assert sorted([*own["score"].drop_nulls(), *unscored]) == expected[item.id]
        assert set(survey.recorded) <= set(answers.columns)


def as_labels(rows, source):
    """The export as Qualtrics gives it with "Use choice text", made from the .qsf file alone."""
    elements = json.loads(source.read_text("utf-8"))["SurveyElements"]
    questions = {e["PrimaryAttribute"]: e["Payload"] for e in elements if e["Element"] == "SQ"}
    labels = []
    for import_id in rows[2]:
        found = re.fullmatch(r'\{"ImportId":"(QID\d+)(_\d+)?"\}', import_id)
        question = questions[found[1]] if found else {}
        options = question.get("Answers") or question.get("Choices") or {}
        recodes = question.get("RecodeValues") or {}
        labels.append(
            {
                str(recodes.get(key, key)): re.sub("<[^>]*>", "", option["Display"])
                for key, option in options.items()
            }
        )
    people = [
        [by.get(cell, cell) for by, cell in zip(labels, row, strict=True)] for row in rows[3:]
    ]
    return rows[:3] + people
