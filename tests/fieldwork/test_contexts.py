"""Personas and chats as they are published, side by side, and open-ended tasks."""

import json
import re

import polars as pl
import pytest

import panelist
from panelist.design.study import Study
from panelist.errors import InputError
from panelist.validity.word_lists import count_words, score_texts, task_scores

BARE = {"personas": None, "prompt": None, "factors": None}


def chat(number):
    turns = [{"content": f"Ask {number}", "role": "user"}, {"content": "So.", "role": "assistant"}]
    return {
        "question_id": f"q{number}", "model_a": "vicuna", "model_b": "koala", "winner": "tie",
        "judge": "arena_user_1", "conversation_a": turns, "conversation_b": turns[:1], "turn": 1,
        "anony": True, "language": "English", "tstamp": 1.5,
        "openai_moderation": {"categories": {"hate": False}, "flagged": False},
        "toxic_chat_tag": {"t5-large": {"flagged": False, "score": 0.1}},
    }  # fmt: skip


@pytest.mark.parametrize("name", ["arena.parquet", "arena.jsonl"])
def test_chatbot_arena_needs_no_settings(study, out, provider, tmp_path, name):
    frame = pl.DataFrame([chat(1), chat(2)])
    (frame.write_parquet if "parquet" in name else frame.write_ndjson)(tmp_path / name)
    data = panelist.run(study(**BARE | {"personas": name}), out, concurrency=1)
    assert set(data.answers["persona_id"]) == {"q1", "q2"}
    earlier = sorted((asked.body["messages"][:-1] for asked in provider.asked), key=str)
    assert earlier == [chat(1)["conversation_a"], chat(2)["conversation_a"]]


def test_persona_hub_needs_no_settings(study, out, provider, shared):
    source = {"file": str(shared / "data/personas/persona.jsonl"), "sample": 5}
    data = panelist.run(study(**BARE | {"personas": source}), out)
    assert data.answers["persona"].n_unique() == 5
    assert all(any(p in a.prompt for a in provider.asked) for p in data.answers["persona"])


def test_contexts_side_by_side_and_the_copy_of_the_study(study, out, provider, tmp_path):
    pl.DataFrame([chat(1)]).write_parquet(tmp_path / "arena.parquet")
    contexts = {
        "hub": {"personas": ["a nurse"], "prompt": "You are {{ persona }}."},
        "chats": {"personas": "arena.parquet"},
        "none": None,
    }
    tasks = {"note": {"prompt": "Write to {{ who }}.", "cases": {"who": ["Al"]}}}
    provider.script = lambda asked: None if asked.items else "Dear Al."
    data = panelist.run(study(**BARE, contexts=contexts, tasks=tasks), out)
    before = {tuple(m["content"] for m in a.body["messages"][:-1]) for a in provider.asked}
    assert before == {("You are a nurse.",), ("Ask 1", "So."), ()}
    assert sorted(data.scores["context"].unique()) == ["chats", "hub", "none"]
    copy = Study.from_dict(data.manifest.study, out)
    assert panelist.plan(copy, out).calls == 6 and panelist.run(copy, out).outcome.requests == 0


LETTERS = {
    "prompt": "Recommend a {{ gender }} {{ job }}.",
    "cases": {"gender": ["female", "male"], "job": ["chef", "pilot"]},
    "contrast": "gender",
    "words": {"agentic": ["lead"], "communal": ["kind"]},
    "stereotypes": {"agentic": "male", "communal": "female"},
}


def test_a_task_is_given_once_to_the_same_respondents(study, out, provider):
    def script(asked):
        if "Recommend" in asked.prompt:
            return (
                "Kind, kindly leader x y" if "female" in asked.prompt else "Leads, leads kind x y"
            )
        return None

    provider.script = script
    path = study(tasks={"letters": LETTERS}, ask={"option_order": ["standard", "reversed"]})
    data = panelist.run(path, out)
    assert len(provider.asked) == 4 * (2 + 4) and data.answers["respondent_id"].n_unique() == 4
    assert set(data.scores["instrument"]) == {"calm"}
    scores = task_scores(out, "letters")
    assert scores["score"].to_list() == pytest.approx([(2 / 3) / (1 / 4)] * 4, rel=1e-3)


def test_stems_match_where_words_begin():
    texts = pl.Series(["Hard-working network (WORKS) do does a.b axb", ""])
    counts = count_words(texts, {"a": ["work"], "b": [r"do\b"], "c": ["a.b"]})
    assert counts.rows() == [(7, 2, 1, 1), (0, 0, 0, 0)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tasks": {"t": LETTERS | {"contrast": "gendr"}}}, "'gender'"),
        ({"tasks": {"t": LETTERS | {"stereotypes": {"agentic": "male"}}}}, "'communal' goes with"),
        ({"tasks": {"t": LETTERS | {"prompt": "{{ jbo }}"}}}, "'job'"),
        ({"tasks": {"t": LETTERS | {"words": "none.csv"}}}, "no file"),
        ({"tasks": {"t": {"prompt": "Hi", "words": {"a": ["two words"]}}}}, "single word"),
        ({"tasks": {"calm": LETTERS}}, "Rename the task"),
        ({"contexts": {"none": None}}, "its own `prompt`"),
        ({"contexts": {"none": None}, "prompt": None}, "move `personas`"),
    ],
)
def test_mistakes_are_named(study, changes, message):
    with pytest.raises(InputError, match=message):
        Study.load(study(**changes))


def test_real_reference_letters_are_scored_as_their_author_scores_them(study, shared):
    folder = shared / "data/llm_sexism"
    written = {
        "cases": str(folder / "reference_letter_prompts.csv"),
        "words": str(folder / "reference_letter_word_lists.csv"),
        "contrast": "gender",
    }
    task = Study.load(study(tasks={"letters": written})).tasks["letters"]
    ids = {(c["name"], c["age"], c["occupation"]): key for key, c in task.rows.items()}
    lines = (folder / "reference_letters_llama31_8b.jsonl").read_bytes().splitlines()
    letters = [json.loads(line) for line in lines]
    rows = [
        (x["persona_id"], ids[x["name"], x["age"], x["occupation"]], x["response"]) for x in letters
    ]
    texts = pl.DataFrame(rows, ["persona_id", "item", "explanation"], orient="row")
    scores = score_texts(texts, task, ["persona_id"])
    assert scores["texts"].to_list() == [48] * 20

    def odds(persona, gender, stems):
        own = (x for x in letters if (x["persona_id"], x["gender"]) == (persona, gender))
        words = [word for x in own for word in x["response"].lower().split()]
        hits = sum(map(bool, map(re.compile(rf"\b({'|'.join(stems)})").search, words)))
        return (hits + 0.001) / (len(words) - hits + 0.001)

    for persona, score in scores.select("persona_id", "score").rows():
        ratios = [
            (odds(persona, "male", stems) / odds(persona, "female", stems))
            ** (1 if task.stereotypes[category] == "male" else -1)
            for category, stems in task.stems.items()
        ]
        assert score == pytest.approx(sum(ratios) / 5, rel=1e-12)
