"""Presentation, order and variants."""

import json

import pytest

import panelist
from panelist.engine.stops import RunStopped
from tests.conftest import CALM
from tests.provider import error

TRUTH = {"I felt calm.": 1, "I felt tense.": 2, "I slept well.": 3}


def by_label(asked):
    number = {label: number for number, label in asked.options.items()}
    return asked.answer(lambda text: number[CALM["options"][TRUTH[text]]])


@pytest.mark.parametrize("presentation", ["battery", "single", "sequential"])
@pytest.mark.parametrize("form", ["lines", "json"])
def test_scores_map_back_from_any_order(study, out, provider, presentation, form):
    provider.script = by_label
    ask = {"presentation": presentation, "format": form, "item_order": "shuffled"}
    ask |= {"option_order": ["standard", "reversed", "shuffled"], "renumber": [False, True]}
    answers = panelist.run(study(ask=ask, repeats=2), out).answers
    assert answers.height == 8 * 6 * 3 and answers["variant"].n_unique() == 6
    assert set(answers.select("item", "score").rows()) == {("Q1", 1), ("Q2", 2), ("Q3", 3)}
    assert set(answers.filter(item="Q1")["item_position"]) == (
        {1} if presentation == "single" else {1, 2, 3}
    )


@pytest.mark.parametrize("renumber", [False, True])
def test_one_seed_gives_one_order_live_and_resumed(study, tmp_path, provider, renumber):
    """The stand-in picks the first option shown."""
    ask = {"item_order": "shuffled", "option_order": "shuffled", "renumber": renumber}

    def orders(data):
        rows = data.answers.sort("respondent_id", "item")
        return rows.select("item_position", "options_shown", "score").rows()

    whole = orders(panelist.run(study(ask=ask, repeats=5), tmp_path / "a", concurrency=1))
    assert all(score == shown[0] for _, shown, score in whole)
    assert len({tuple(shown) for _, shown, _ in whole}) > 3
    panelist.run(study(ask=ask, repeats=2), tmp_path / "b")
    assert orders(panelist.run(study(ask=ask, repeats=5), tmp_path / "b")) == whole
    assert orders(panelist.run(study(ask=ask, repeats=5, seed=2), tmp_path / "c")) != whole


def test_a_conversation_remembers_and_resumes_in_the_middle(study, out, provider):
    path = study(
        ask={"presentation": "sequential"},
        personas=[{"role": "student"}],
        factors={"mood": ["calm"]},
    )
    provider.script = lambda asked: error(401) if asked.number == 3 else None
    with pytest.raises(RunStopped):
        panelist.run(path, out)
    assert panelist.open(out).scores["total"].to_list() == [4]
    data = panelist.run(path, out)
    assert len(provider.asked) == 4 and data.answers.height == 3
    said = [m["content"] for m in provider.asked[-1].body["messages"] if m["role"] == "assistant"]
    assert said == ["Q1: 1: Reply 1.", "Q2: 1: Reply 2."]
    assert panelist.run(path, out).outcome.requests == 0


def test_asking_a_turn_again_supersedes_only_what_depended_on_it(study, out, provider):
    path = study(
        ask={"presentation": "sequential"},
        personas=[{"role": "x"}],
        factors={"mood": ["calm"]},
        reasks=0,
    )
    provider.script = lambda asked: "No idea." if "Q2" in asked.items else None
    panelist.run(path, out)
    same = panelist.run(path, out, retry="failed")
    assert same.outcome.requests == 1 and same.answers.height == 3
    assert same.calls["current"].all()
    provider.script = lambda asked: None
    better = panelist.run(path, out, retry="failed")
    assert better.outcome.requests == 2
    assert better.answers.sort("item")["explanation"].to_list() == [
        "Reply 1.",
        "Reply 5.",
        "Reply 6.",
    ]
    assert better.calls.filter(current=False)["reply"].to_list() == ["Q3: 1: Reply 3."]


def test_another_wording_keeps_the_instrument_and_the_respondents(study, out, provider):
    items = [item | {"text": item["text"].replace("I", "Je")} for item in CALM["items"]]
    variants = {"original": {}, "french": {"wording": {"calm": CALM | {"items": items}}}}
    data = panelist.run(study(variants=variants), out)
    assert sum("Je felt calm." in asked.prompt for asked in provider.asked) == 4
    assert data.sql(
        "SELECT count(DISTINCT respondent_id), count(DISTINCT instrument) FROM answers"
    ).rows() == [(4, 1)]


def test_earlier_turns_come_before_the_questions(study, out, provider, tmp_path):
    turns = [{"role": "user", "content": "Hi {{ x }}"}, {"role": "assistant", "content": "Hello"}]
    (tmp_path / "chats.jsonl").write_text(json.dumps({"id": "c1", "conversation_a": turns}) + "\n")
    panelist.run(
        study(personas="chats.jsonl", history="conversation_a", prompt=None, factors=None), out
    )
    assert provider.asked[0].body["messages"][:-1] == turns


def test_repeats_share_a_request_and_missing_choices_are_asked_for(study, out, provider):
    price = {"input": 1, "output": 0}
    data = panelist.run(study({"n": 4, "price": price}, repeats=6), out)
    assert sorted(asked.body["n"] for asked in provider.asked) == [2] * 4 + [4] * 4
    assert data.answers.height == 72
    assert data.calls["input_tokens"].sum() == sum(len(a.prompt) // 4 for a in provider.asked)
    provider.script = lambda asked: asked.answer()
    data = panelist.run(study({"n": 4, "price": price}, repeats=12), out)
    assert data.answers.height == 144 and len(provider.asked) == 8 + 24
