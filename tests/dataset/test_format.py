"""Stored data stays readable. Never make `format1` again: later versions must open it as it is."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import panelist
from panelist.dataset.descriptions import DESCRIPTIONS
from panelist.dataset.schema import ANSWER, CALL, FORMAT_VERSION, RESPONDENT

FOLDER = Path(__file__).parent / "format1"
DATASET = FOLDER / "dataset"


@pytest.mark.parametrize("view", ["answers", "scores", "calls"])
def test_format_1_opens_whole(view):
    expected = json.loads((FOLDER / f"{view}.json").read_text(encoding="utf-8"))
    found = getattr(panelist.open(DATASET), view).select(list(expected[0]))
    assert json.loads(found.write_json()) == expected


def test_format_1_has_its_design_and_can_be_analysed_and_released(tmp_path):
    data = panelist.open(DATASET)
    assert data.manifest.format_version == 1
    assert data.instrument("calm").subscales == {"calm": ("Q1", "Q2"), "sleep": ("Q3",)}
    state = panelist.status(data)
    assert (state.answers, state.lost, state.superseded) == (36, {"refused": 12}, 4)
    assert panelist.describe(data)[0].n == 6
    whole = [*data.manifest.attributes, "id"]
    assert panelist.release(data, tmp_path / "rel", keep=whole).answers.equals(data.answers)


def test_format_2_opens_whole_and_resumes_with_no_request(provider, tmp_path):
    folder = shutil.copytree(FOLDER.with_name("format2"), tmp_path / "stored")
    expected = json.loads((folder / "views.json").read_text(encoding="utf-8"))
    data, study = panelist.open(folder / "dataset"), folder / "study.yaml"
    for view, rows in expected.items():
        assert json.loads(getattr(data, view).select(list(rows[0])).write_json()) == rows
    study.write_text(study.read_text().replace("http://127.0.0.1:8000/v1", provider.url))
    resumed = panelist.run(study, folder / "dataset", progress=False)
    assert resumed.done and not provider.asked and resumed.answers.height == 14


def test_a_newer_format_is_refused(tmp_path, cli):
    newer = shutil.copytree(DATASET, tmp_path / "newer")
    (newer / "manifest.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    for command in (("sql", newer, "FROM answers"), ("release", newer, "--out", tmp_path / "r")):
        result = cli(*command)
        assert result.code == 2 and "Upgrade Panelist" in result.err


def test_every_column_is_explained():
    page = (Path(__file__).parents[2] / "docs/reference/data.md").read_text(encoding="utf-8")
    for name in pl.Schema({**RESPONDENT, **ANSWER, **CALL}):
        assert name in DESCRIPTIONS and f"| `{name}` |" in page
