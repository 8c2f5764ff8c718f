"""A real model behind a real llama-server."""

import json

import httpx2
import pytest

import panelist
from panelist.engine.stops import RunStopped
from tests.conftest import CALM


def test_strict_json_from_a_real_server(study, out, llama):
    model = {"base_url": llama, "params": {"temperature": 0.7}, "n": 2}
    path = study(model, ask={"format": "json", "explanation": "none"}, repeats=2)
    data = panelist.run(path, out)
    assert data.answers["status"].to_list() == ["ok"] * 24
    replies = dict(data.calls.filter(status="ok").select("call_id", "reply").rows())
    for call, item, score in data.answers.select("call_id", "item", "score").rows():
        assert json.loads(replies[call])[item]["score"] == score
    assert data.calls["output_tokens"].min() > 0
    assert panelist.run(path, out).outcome.requests == 0


@pytest.mark.parametrize("stem", ["Q", "legitimacy_1_", "Lebenszufriedenheit_Übersicht_"])
def test_the_token_limit_holds_a_long_indented_reply(study, out, provider, llama, stem):
    items = [{"id": f"{stem}{n}", "text": f"I did task {n}."} for n in range(1, 301)]
    reply = json.dumps({item["id"]: {"score": 1} for item in items}, indent=4, ensure_ascii=False)
    provider.script = lambda asked: reply
    ask = {"format": "json", "explanation": "none"}
    data = panelist.run(study(instruments=[CALM | {"items": items}], ask=ask), out)
    url = llama.removesuffix("v1") + "tokenize"
    tokens = httpx2.post(url, json={"content": reply}, trust_env=False).json()["tokens"]
    assert len(tokens) < data.calls["max_tokens"].min() < 2 * len(tokens)


def test_a_real_server_truncates_and_refuses(study, out, llama):
    data = panelist.run(
        study({"base_url": llama, "max_tokens": 3}, ask={"format": "json"}, reasks=0), out
    )
    assert set(data.answers["status"]) == {"truncated"}
    with pytest.raises(RunStopped, match="longer context"):
        panelist.run(
            study({"base_url": llama}, personas=[{"role": "very " * 20_000}]), out, yes=True
        )
