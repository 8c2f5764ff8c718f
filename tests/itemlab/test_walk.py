"""The examples of docs/how-to/item-lab.md, run as written against the stand-in."""

import json
import random
import re
import shlex
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

import panelist
from tests.itemlab.writer import item, judge, reword
from tests.pages import fenced


def stand_in(seen, asked):
    prompt = asked.prompt
    if prompt.startswith(("Reword", "Translate")):
        return reword(asked)
    if prompt.startswith("Classify"):
        return judge(asked)
    if "psychological test" in prompt:
        items = [{"text": f"I notice signal {n}.", "reverse": False} for n in range(18)]
        labels = {n: f"Level {n}" for n in range(1, 8)}
        return json.dumps({"instructions": "Rate each.", "labels": labels, "items": items})
    if not (sleep := re.search(r"sleep (\d) hours", prompt)):
        return item()
    # Short sleepers are anxious, and the reworded "Trouble relaxing" is easier to endorse.
    seen[prompt] += 1  # Personas with one prompt still answer independently.
    draw, trait = random.Random(f"{seen[prompt]}{prompt}"), (6.5 - int(sleep[1])) / 2.5
    return asked.answer(
        lambda text: min(
            3, max(0, round(draw.gauss(1.4 + trait + (text == "Lately: Trouble relaxing"), 0.8)))
        )
    )


@pytest.fixture
def blocks(provider, tmp_path, monkeypatch):
    provider.script = partial(stand_in, Counter())
    monkeypatch.chdir(tmp_path)
    return lambda kind: [
        block.replace("http://127.0.0.1:8000/v1", provider.url).replace("\\\n", "")
        for block in fenced("item-lab", kind)
    ]


def run_all(cli, block):
    for line in block.splitlines():
        done = cli(*shlex.split(line)[1:])
        assert done.code == 0, (line, done.err)


def test_the_walk_finds_the_item_that_the_rewording_changed(cli, blocks):
    Path("walk.yaml").write_text(blocks("yaml")[0])
    run_all(cli, blocks("bash")[0])
    answers = panelist.open("data/walk").answers
    assert answers["status"].to_list() == ["ok"] * 200 * 2 * 7
    (result,) = panelist.forms("data/walk")
    dif = result.comparisons[0].dif
    assert "Q4" in dif.flagged
    # One point, less what the ends of the scale cut off. Other items differ by chance alone.
    shifts = {name: found["signed"] for name, found in dif.items.items()}
    assert shifts == pytest.approx(dict.fromkeys(shifts, 0) | {"Q4": 0.72}, abs=0.25)


def test_the_other_examples_run(cli, blocks, provider):
    for block in blocks("bash")[1:]:
        run_all(cli, block)
    exec(blocks("python")[0], {})
    assert len(Path("tuning.jsonl").read_text().splitlines()) == 10
    assert len(panelist.Instrument.load("chosen.yaml").items) == 2
    assert sum(asked.prompt.startswith("Classify") for asked in provider.asked) == 30 + 3
