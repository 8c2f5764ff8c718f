"""The report of a survey with items of each type, beside humans."""

import polars as pl
import pytest

import panelist
from panelist.reporting.sections import SECTIONS
from tests.analysis.typed import ANSWERS, SURVEY

PEOPLE = ANSWERS.with_columns(pl.col("more").str.replace("Ann", "Bea"))


def only(*keys):
    return [*SECTIONS.keys() - {*keys}]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("items") / "models"
    return panelist.import_answers(ANSWERS, folder, instrument=SURVEY, model="m", factors=["arm"])


def test_each_question_stands_beside_the_humans_and_texts_stay_text(dataset, visit):
    made = panelist.report(dataset, human=PEOPLE, exclude=only("items", "open", "toplines"))
    assert "toplines" in made.absent and "0% of the answers would have" in made.findings[0]
    page = visit(made.path)
    mode = page.locator(".item", has_text="How do you go?")
    assert mode.locator("tbody tr").nth(2).inner_text().split() == ["<b>Bike</b>", "20%", "20%"]
    assert "Humans: b" in mode.locator("details").text_content()
    km = page.locator(".item", has_text="How far by [answers.mode]?")
    assert "n = 3; 2 not shown; 1 lost" in km.inner_text()
    assert sorted(page.locator("#open q").all_text_contents()) == sorted(ANSWERS["more"][:4])
    page.select_option("#open select[name=arm]", label="b")
    assert page.inner_text("#open .count") == "1 answer."
    assert not any(b"Bea next" in path.read_bytes() for path in (made.path, *made.files))


def test_merged_humans_stand_beside_the_models_and_their_words_need_keep(dataset, tmp_path):
    panelist.import_answers(PEOPLE, tmp_path / "people", instrument=SURVEY, factors=["arm"])
    panelist.merge([dataset.path, tmp_path / "people"], tmp_path / "both")
    made = panelist.report(tmp_path / "both", exclude=only("items", "open"))
    assert [r.human.n for r in made.results["items"]] == [6, 5, 3, 6, 6, 6, 4]
    assert "Bea next" not in made.path.read_text() and "Ann next" in made.path.read_text()
    people = tmp_path / "people"
    assert "may identify" in panelist.report(people, exclude=only("open")).absent["open"]
    assert "Bea next" in panelist.report(people, keep="more", exclude=only("open")).path.read_text()


def test_a_poll_has_its_shares_once(dataset, tmp_path):
    options = {"weights": "w", "exclude": only("items", "toplines"), "out": tmp_path}
    made = panelist.report(dataset, where="item IN ('mode', 'km')", **options)
    assert [r.item for r in made.results["items"]] == ["km"]
    made = panelist.report(dataset, where="item IN ('mode', 'km')", human=PEOPLE, **options)
    assert [r.item for r in made.results["items"]] == ["mode", "km"]
    assert "<img" not in made.path.read_text()
