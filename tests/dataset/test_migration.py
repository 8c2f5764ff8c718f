"""Datasets of format 1 that have the names of later columns. Never make `format1/names` again."""

import json
import shutil
from itertools import count
from pathlib import Path

import pytest

import panelist
from panelist.dataset.schema import TYPED
from panelist.design.columns import TYPED_COLUMNS
from panelist.errors import InputError
from tests.importing.test_types import COMMUTE, PLAIN
from tests.publishing.releases import holding

FOLDER = Path(__file__).parent / "format1" / "names"
STORED = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))


def is_whole(data, name):
    columns = [column for column in STORED[name][0] if column != "parser_version"]
    return data.answers.select(columns).rows() == [
        tuple(row[column] for column in columns) for row in STORED[name]
    ]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def old_study(tmp_path, provider):
    text = (FOLDER / "study.yaml").read_text().replace("http://127.0.0.1:8000/v1", provider.url)
    (path := tmp_path / "study.yaml").write_text(text)
    return path


@pytest.mark.parametrize("name", STORED)
def test_it_opens_whole_and_stays_as_it_is(name):
    before, data = files(FOLDER / name), panelist.open(FOLDER / name)
    assert is_whole(data, name) and panelist.verify(FOLDER / name)
    assert (
        data.wide()["answer_text"].null_count() == data.answers["panelist_answer_text"].count() == 0
    )
    assert files(FOLDER / name) == before


def test_its_columns_keep_their_names_and_differing_ranges_get_no_total():
    data = panelist.open(FOLDER / "run")
    labels = dict(data.answers.select("score", "panelist_answer_label").rows())
    assert labels.items() <= {1: "Never", 2: "Sometimes", 3: "Often"}.items()
    totals = data.sql(
        "SELECT subscale, count(total), count(mean) FROM scores GROUP BY 1 ORDER BY 1"
    )
    assert totals.rows() == [("calm", 0, 0), ("ease", 4, 4)]
    found = panelist.describe(data, by="answer_codes", where="answer_text = 'a student'")
    assert [one.subscale for one in found] == ["ease", "Q3", "Q4"] * 2
    assert "calm differ in range (1 to 3, 1 to 4)" in found[0].warnings[0]


def test_a_half_finished_one_buys_only_the_rest(old_study, provider, out):
    data = panelist.run(old_study, shutil.copytree(FOLDER / "shard", out), progress=False)
    assert len(provider.asked) == 1 and data.manifest.format_version == 2
    assert data.answers.height == 16


class Killed(BaseException):
    pass


def test_a_migration_that_stops_at_any_step_loses_nothing(
    old_study, provider, tmp_path, monkeypatch
):
    left = -1

    def fatal(function):
        def wrapped(path, *args, **keywords):
            nonlocal left
            # Once dead, it tidies nothing up.
            if left == 0:
                raise Killed
            left -= function.__name__ == "replace" or path.exists()
            return function(path, *args, **keywords)

        return wrapped

    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, fatal(getattr(Path, name)))
    study, formats = panelist.Study.load(old_study), set()
    for step in count(1):
        out, left = shutil.copytree(FOLDER / "run", tmp_path / str(step)), step
        try:
            panelist.run(study, out, progress=False)
            break
        except Killed:
            left = -1
        formats.add(panelist.open(out).manifest.format_version)
        assert is_whole(panelist.open(out), "run")
        assert is_whole(panelist.run(study, out, progress=False), "run")
        assert len(list(out.glob("answers/*"))) == 1
    assert formats == {1, 2} and not provider.asked


def test_it_is_merged_with_open_answers_and_released(tmp_path):
    (tmp_path / "t.csv").write_text(PLAIN)
    new = panelist.import_answers(
        tmp_path / "t.csv", tmp_path / "new", instrument=COMMUTE, model="m"
    )
    both = panelist.merge([FOLDER / "run", new], tmp_path / "both")
    assert set(both.answers["answer_text"]) == {"a student", "a professor", None}
    assert both.wide("commute").select("more", "why_10").row(0) == ("1.50", 1)
    made = panelist.release(both, tmp_path / "public", formats=(), wording=True)
    # No prompt prints Answer_Label, so it leaves, and its name is free again.
    assert {"Often", "Bus"} & set(made.answers["answer_label"]) and not holding(
        made.path, "private one"
    )


def test_a_study_with_open_answers_needs_their_columns_names(study):
    assert {*TYPED, "profiles_shown"} == TYPED_COLUMNS
    keys = {"personas": [{"role": "student", "answer_text": "x"}]}
    with pytest.raises(InputError, match="'answer_text' is already a column"):
        panelist.Study.load(study(instruments=[COMMUTE.model_dump(mode="json")], **keys))
