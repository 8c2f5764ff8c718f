"""A changed id makes every user buy that call again. Never make `released/` again."""

import json
import shutil
from pathlib import Path

import pytest

import panelist
from panelist.dataset.shard import Shard
from panelist.fieldwork.job import StudyJob
from tests.batch_server import AnthropicServer, OpenAIServer
from tests.conftest import CALM
from tests.itemlab.writer import item, judge, reword

RELEASED = Path(__file__).with_name("released")
MODELS = {
    "openai": {"name": "gpt-5.4-mini", "params": {"temperature": 1.0}},
    "served": {"name": "local", "base_url": "http://127.0.0.1:8000/v1", "server": "lab"},
    "anthropic": {"name": "claude-haiku-4-5", "backend": "anthropic"},
    "embedded": {"name": "HuggingFaceTB/SmolLM2-135M-Instruct", "backend": "embedded"},
}
STUDY = {
    "name": "pinned",
    "instruments": [CALM],
    "personas": [{"role": "student"}],
    "prompt": "You are a {{ persona.role }}.",
    "seed": 7,
}


def stored(name):
    return json.loads((RELEASED / name).read_text(encoding="utf-8"))


def call_ids(backend, changes):
    """Every call's id, with the turns that follow a reply of "1"."""
    study = panelist.Study.from_dict(STUDY | {"models": [MODELS[backend]]} | changes)
    ids = []
    for task in StudyJob(study).tasks(Shard()):
        while task:
            ids.append(task.id)
            task = task.then and task.then("1")
    return ids


@pytest.mark.parametrize("case", stored("call_ids.json"), ids=lambda case: case["case"])
def test_call_ids_are_those_of_the_release(case):
    assert call_ids(case["backend"], case["study"]) == case["ids"]


def lab_ids(provider, folder):
    def script(asked):
        if asked.prompt.startswith("Reword"):
            return reword(asked)
        return judge(asked) if asked.prompt.startswith("Classify") else item()

    provider.script = script
    model = MODELS["served"] | {"base_url": provider.url}
    out = {name: folder / name for name in ("generate", "adapt", "code")}
    panelist.generate_items(["job satisfaction"], model, out=out["generate"])
    panelist.adapt_items("gad7", model, out=out["adapt"])
    panelist.code_items("gad7", model=model, out=out["code"])
    return {name: sorted(panelist.open(at).calls["call_id"]) for name, at in out.items()}


def test_the_item_labs_call_ids_are_those_of_the_release(provider, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert lab_ids(provider, tmp_path) == stored("item_lab_ids.json")


def views(data):
    """What no better reader may change: the answers, and every call as it was bought."""
    answers = data.answers.drop("parser_version")
    return {
        "answers": json.loads(answers.write_json()),
        "scores": json.loads(data.scores.write_json()),
        "calls": json.loads(data.calls.write_json()),
    }


@pytest.mark.parametrize(
    ("backend", "server"), [("openai", OpenAIServer), ("anthropic", AnthropicServer)]
)
def test_a_released_dataset_opens_whole_and_resumes_with_no_request(backend, server, tmp_path):
    folder = shutil.copytree(RELEASED / backend, tmp_path / backend)
    expected = stored(f"{backend}/views.json")

    def as_released(data):
        return {
            view: [{name: row[name] for name in expected[view][0]} for row in rows]
            for view, rows in views(data).items()
        }

    assert as_released(panelist.open(folder / "dataset")) == expected
    provider, study = server(), folder / "study.yaml"
    try:
        study.write_text(study.read_text().replace("http://127.0.0.1:8000/v1", provider.url))
        resumed = panelist.run(study, folder / "dataset")
        assert resumed.done and resumed.outcome.requests == 0 and not provider.asked
        assert as_released(resumed) == expected
        more = panelist.run(panelist.Study.load(study).replace(repeats=2), folder / "dataset")
        assert more.calls.filter(repeat=1).height == len(expected["calls"])
        assert len(provider.asked) == more.calls.filter(repeat=2).height > 0
    finally:
        provider.close()
