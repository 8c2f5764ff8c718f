"""A study made in Python is the same study as its file."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import panelist
from panelist import InputError, Instrument, Study
from panelist.dataset.shard import Shard
from panelist.design.study_file import StudyFile, StudyKeys
from panelist.fieldwork.job import StudyJob
from panelist.files.yaml_file import dump_yaml
from panelist.questionnaire.instrument import InstrumentKeys
from tests.conftest import CALM

PEOPLE = {"age": [25, 40, None], "job": ["nurse", "no", "007"]}
KEYS = {
    "name": "calm",
    "prompt": "{{ persona.job }}, {{ persona.age | default('') }}. {{ hours }}",
    "factors": {"hours": {4: "You slept little.", 8: "You slept well."}},
    "models": [{"name": "m", "base_url": "http://127.0.0.1:9/v1"}],
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def calls(study):
    return [(task.id, task.labels) for task in StudyJob(Study.load(study)).tasks(Shard())]


def in_yaml(tmp_path, **changes):
    pl.DataFrame(PEOPLE).write_csv(tmp_path / "people.csv")
    keys = KEYS | {"instruments": [CALM], "personas": "people.csv"} | changes
    (tmp_path / "s.yaml").write_text(dump_yaml(keys))
    return tmp_path / "s.yaml"


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_python_yaml_and_the_saved_study_have_the_same_calls(frame, tmp_path):
    study = Study(**KEYS, instruments=[Instrument(**CALM)], personas=frame(PEOPLE))
    expected = calls(in_yaml(tmp_path))
    assert len(expected) == 6 and calls(study) == expected
    assert calls(study.save("elsewhere/mine.yaml")) == expected
    assert "variants" not in (tmp_path / "elsewhere/mine.yaml").read_text()


def test_a_frame_can_be_sampled_and_the_saved_sample_can_grow(tmp_path):
    some = {"file": pl.DataFrame(PEOPLE), "sample": 2}
    study = Study(**KEYS, instruments=Instrument(**CALM), personas=some)
    assert calls(study) == calls(in_yaml(tmp_path, personas=some | {"file": "people.csv"}))
    assert "sample: 2" in study.save("folder").read_text()


def test_a_study_saved_away_from_its_files_keeps_its_calls(tmp_path):
    (tmp_path / "who.j2").write_text(KEYS["prompt"])
    study = Study.load(in_yaml(tmp_path, prompt=None, template="who.j2")).replace(repeats=2)
    (tmp_path / "away").mkdir()
    (tmp_path / "away/people.csv").write_text("age,job\n1,other\n")
    (tmp_path / "away/who.j2").write_text("Another {{ persona.job }}. {{ hours }}")
    assert calls(study.save("away")) == calls(study) == calls(study.save("copy.yaml"))
    assert "people.csv" in (tmp_path / "copy.yaml").read_text()


def test_pythons_own_values_are_taken_as_a_file_would_give_them():
    born = pl.DataFrame({"job": ["nurse"], "born": [datetime.datetime(1990, 1, 2, 3, 4)]})
    keys = KEYS | {"instruments": ("gad7",), "personas": born, "prompt": "{{ persona.born }}{{h}}"}
    plain = Study(**keys | {"factors": {"h": [4, 5]}, "repeats": 2})
    for levels in (range(4, 6), np.array([4, 5]), pl.Series([4, 5]), {5, 4}):
        study = Study(**keys | {"factors": {"h": levels}, "repeats": np.int64(2)})
        assert calls(study) == calls(plain) == calls(study.save("s.yaml"))


def test_an_instrument_takes_the_keys_of_its_file():
    calm = Instrument(**CALM)
    assert Instrument(**CALM | {"items": pd.DataFrame(CALM["items"]).fillna(False)}) == calm
    assert Instrument(name="mine", extends="gad7").ids == Instrument.load("gad7").ids
    assert Instrument(extends=calm, name="other").items == calm.items
    assert pickle.loads(pickle.dumps(calm)) == calm


@pytest.mark.parametrize(
    "changes",
    [
        {"promt": "You are tired."},
        {"repeats": 0},
        {"models": [{"name": "m", "base_url": "localhost"}]},
        {"ask": {"format": "text"}},
        {"instruments": [CALM | {"options": ["Never", "Often"]}]},
        {"factors": {"score": ["a", "b"]}},
    ],
)
def test_a_mistake_gets_the_message_that_it_gets_in_a_file(changes, tmp_path):
    with pytest.raises(InputError) as in_file:
        Study.load(in_yaml(tmp_path, **changes))
    with pytest.raises(InputError) as in_python:
        keys = KEYS | {"instruments": [CALM], "personas": pl.DataFrame(PEOPLE)} | changes
        Study(**keys | {"instruments": [Instrument(**one) for one in keys["instruments"]]})
    file, python = in_file.value, in_python.value
    assert (python.problem, python.fix) == (file.problem, file.fix)
    assert "s.yaml, line" in file.place and python.place in ("the study", "the instrument")
    assert str(pickle.loads(pickle.dumps(python))) == str(python)


def test_the_keywords_that_editors_see_are_the_keys():
    assert StudyKeys.__annotations__.keys() == StudyFile.model_fields.keys()
    assert InstrumentKeys.__annotations__.keys() == {"extends", *Instrument.model_fields}


def test_it_runs_and_its_file_buys_nothing(provider):
    model = {"name": "stand-in", "base_url": provider.url}
    keys = KEYS | {"models": [model], "personas": pd.DataFrame(PEOPLE)}
    study = Study(**keys, instruments=[Instrument(**CALM)])
    assert panelist.run(study, out="data/calm").answers.height == 18
    assert panelist.run(study.save("calm.yaml"), out="data/calm").outcome.requests == 0


def test_a_frames_values_reach_the_prompt_as_they_print():
    chat = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
    people = pd.DataFrame(
        {
            "band": pd.cut([20], [18, 30]),
            "share": np.array([0.1], np.float32),
            "month": pd.period_range("2026-03", periods=1, freq="M"),
            "pets": [["cat", "dog"]],
            "chat": [chat],
        }
    )
    prompt = "{{ persona.band }} {{ persona.share }} {{ persona.month }} {{ persona.pets[1] }}"
    keys = {"name": "calm", "instruments": [CALM], "models": KEYS["models"], "history": "chat"}
    (example,) = panelist.plan(Study(**keys, prompt=prompt, personas=people)).examples
    assert [text for _, text in example.messages[:3]] == [
        "(18, 30] 0.1 2026-03 dog",
        "Hi.",
        "Hello.",
    ]
    lazy = pl.LazyFrame({"chat": [chat]})
    assert len(Study(**keys, prompt="You.", personas=lazy).personas) == 1
