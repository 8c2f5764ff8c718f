"""Hard replies through a whole run, and what a run does when the rules for reading change."""

import json
from contextlib import contextmanager
from importlib import import_module

import pytest

import panelist
from panelist.questionnaire.formats.lines import LinesReader
from tests.provider import completion

ONE = {"personas": [{"role": "student"}], "factors": {"mood": ["calm"]}}


def test_hard_replies_get_no_wrong_score(shared, provider, tmp_path):
    lines = (shared / "faults/replies.jsonl").read_text(encoding="utf-8").splitlines()
    designs = {}
    for case in map(json.loads, lines):
        keys = ("format", "presentation", "explanation", "options", "items")
        designs.setdefault(json.dumps({key: case[key] for key in keys}), []).append(case)
    wrong, lost, readable = [], [], 0
    for number, (design, cases) in enumerate(designs.items()):
        ask = json.loads(design)
        options = {int(code): label for code, label in ask.pop("options").items()}

        def serve(asked, cases=cases):
            reply = cases[int(asked.body["messages"][0]["content"])]["reply"]
            return reply if isinstance(reply, str) else completion("") | {"choices": [reply]}

        provider.script = serve
        study = {
            "name": "hard",
            "instruments": [{"name": "scale", "options": options, "items": ask.pop("items")}],
            "personas": {"cross": {"row": list(range(len(cases)))}},
            "prompt": "{{ persona.row }}",
            "ask": ask,
            "reasks": 0,
            "models": [{"name": "replay", "base_url": provider.url}],
        }
        data = panelist.run(
            panelist.Study.from_dict(study), tmp_path / str(number), keep_going=True
        )
        assert data.answers.height == sum(len(case["truth"]) for case in cases)
        for row, item, score in data.answers.select("row", "item", "score").rows():
            case = cases[row]
            truth = case["truth"][item]
            readable += truth is not None
            wrong += [case["id"]] * (score not in (None, truth, case.get("also_ok", {}).get(item)))
            lost += [case["id"]] * (score is None and truth is not None)
    assert (wrong, lost, readable) == ([], [], 189)


@pytest.mark.parametrize(
    ("message", "finish", "score"),
    [
        ({"content": None, "reasoning": "Q1: 2\nQ2: 2\nQ3: 2"}, "stop", 2),
        ({"content": "", "reasoning_content": "Q1: 2\nQ2: 2\nQ3: 2\n"}, "length", None),
        ({"content": "", "reasoning_content": "Perhaps\nQ1: 2\nQ2: 2\nQ3: 2"}, "stop", None),
        ({"content": [{"type": "thinking", "text": "Q1: 2\nQ2: 2\nQ3: 2"}]}, "stop", None),
    ],
)
def test_reasoning_is_read_only_where_it_is_the_reply(study, out, provider, message, finish, score):
    choice = {"message": message, "finish_reason": finish}
    provider.script = lambda asked: completion("") | {"choices": [choice]}
    assert panelist.run(study(**ONE, reasks=0), out).answers["score"].to_list() == [score] * 3


@contextmanager
def earlier_rules(**read_as):
    """A release that read each of these words as something else."""
    read = LinesReader.read

    def earlier(self, text, finish):
        for word, meant in read_as.items():
            text = text.replace(word, meant)
        return read(self, text, finish)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LinesReader, "read", earlier)
        patch.setattr(import_module("panelist.fieldwork.job"), "PARSER_VERSION", 1)
        yield


@pytest.mark.parametrize("presentation", ["battery", "sequential"])
def test_a_score_that_is_now_lost_is_bought_again_only_on_request(
    study, out, provider, presentation
):
    path = study(**ONE, ask={"presentation": presentation})
    provider.script = lambda asked: asked.answer(2).replace("Q1: 2", "Q1: 2 or 3")
    with earlier_rules(**{" or 3": ""}):
        assert panelist.run(path, out).answers["score"].to_list() == [2, 2, 2]
    provider.script = lambda asked: asked.answer(1)
    for retry in ((), (), "refused"):
        data = panelist.run(path, out, retry=retry)
        assert data.done and data.outcome.requests == 0
        assert data.answers.sort("item")["score"].to_list() == [None, 2, 2]
    assert panelist.run(path, out, retry="failed").answers["score"].to_list() == [1, 1, 1]


def test_a_conversation_keeps_the_reply_that_it_went_on_from(study, out, provider):
    path = study(**ONE, ask={"presentation": "sequential"})
    provider.script = lambda asked: "Q1: three" if asked.number == 1 else asked.answer(2)
    with earlier_rules(three="?"):
        panelist.run(path, out)
    for retry in ((), "failed"):
        data = panelist.run(path, out, retry=retry)
        assert data.done and data.outcome.requests == 0
        assert data.answers.sort("item").select("score", "attempt").rows() == [
            (2, 2),
            (2, 1),
            (2, 1),
        ]


def test_a_thinking_channel_stays_out_of_the_conversation(study, out, provider):
    provider.script = lambda asked: "<|channel>thought\nA draft.<channel|>" + asked.answer(2)
    panelist.run(study(**ONE, ask={"presentation": "sequential"}), out)
    assert len(provider.asked) == 3 and "draft" not in provider.asked[-1].prompt
