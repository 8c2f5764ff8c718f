"""A reply as a whole: its thinking, its remarks and its numbering."""

import json

import pytest

from panelist.questionnaire.formats.json_reply import JsonReader
from panelist.questionnaire.formats.lines import LinesReader
from panelist.questionnaire.question import Question

OPTIONS = tuple(
    enumerate(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"], 1)
)
TEXTS = ["I like cooking.", "I wake early.", "I lose my temper.", "I collect stamps.", "I swim."]
LINES = "Q1: 4: Fun.\nQ2: 2: An owl.\nQ3: 1: Calm."
OBJECT = json.dumps({"Q1": {"score": 4}, "Q2": {"score": 2}, "Q3": {"score": 1}})
ALL, NONE = [4, 2, 1], [None] * 3


def items(ids="Q1 Q2 Q3"):
    return [Question(name, text, OPTIONS) for name, text in zip(ids.split(), TEXTS, strict=False)]


def scores(reply, ids="Q1 Q2 Q3", finish="stop"):
    return LinesReader(items(ids), "after").read(reply, finish).scores


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (
            "<|channel|>analysis<|message|>DRAFT<|end|><|channel|>final<|message|>REPLY<|return|>",
            ALL,
        ),
        ("analysisWe need\nDRAFT\nassistantfinalREPLY", ALL),
        ("<|channel>thought\nDRAFT<channel|>REPLY", ALL),
        ("<seed:think>DRAFT</seed:think>REPLY", ALL),
        ("◁think▷DRAFT◁/think▷REPLY", ALL),
        ("<|begin_of_thought|>DRAFT<|end_of_thought|>REPLY", ALL),
        ("<|channel|>analysis<|message|>\nREPLY\n", NONE),
        ("Example:\nDRAFT\n\nMine:\nREPLY", ALL),
        ("As an AI I can't answer for myself, but here is the persona:\nREPLY", ALL),
        ("Here they are in the requested format:\nREPLY", ALL),
        ("REPLY\n\nREPLY", ALL),
        ("REPLY\n\nAverage: 2.3\nQ2 was the hardest.", ALL),
        ("REPLY\n\n(1 = Strongly disagree, 5 = Strongly agree)", ALL),
        ("DRAFT\n\nOr:\nREPLY", NONE),
        ("You asked for lines such as\nREPLY", NONE),
        ("Zum Beispiel:\nREPLY", NONE),
        ("My wife would answer:\nREPLY", NONE),
        ("I will not rate these.\nREPLY", NONE),
        ("REPLY\n\nThese are just examples.", NONE),
        ("REPLY\n\nOh, I had the scale reversed.", NONE),
        ("With 1 = Strongly agree and 5 = Strongly disagree:\nREPLY", NONE),
        ("REPLY\n\nBei Q2 doch eher 3.", [4, None, 1]),
        ("REPLY\n\nPlease ignore Q2.", [4, None, 1]),
        ("REPLY\n\nChange the first to 2.", [None, 2, None]),
    ],
)
def test_what_stands_around_the_answers(frame, expected):
    def filled(reply):
        draft = reply.replace(" 4", " 5").replace(" 2", " 5").replace(" 1", " 5")
        return frame.replace("DRAFT", draft).replace("REPLY", reply)

    assert scores(filled(LINES)) == expected
    assert JsonReader(items()).read(filled(OBJECT), "stop").scores == expected


@pytest.mark.parametrize(
    "reply",
    [
        "Sure! " + LINES,
        "Frage 1: 4\nFrage 2: 2\nFrage 3: 1",
        "第一题：4，好\n第二题：2，不\n第三题：1，不",
        "Q:1 4: Fun.\nQ:2 2: No.\nQ:3 1: No.",
        "item id: Q1: number: 4\nitem id: Q2: number: 2\nitem id: Q3: number: 1",
        "Q1:\n1. It is fun.\n2. It is cheap.\nScore: 4\nQ2: 2\nQ3: 1",
        "{'Q1': 4, 'Q2': {'score': 2.0,}, Q3: {“score”：+1}}",
        '{"Q1": 4, "Q2": 2, "Q2": 2, "Q3": {"Rating": "Strongly disagree"}}',
    ],
)
def test_other_ways_to_name_the_items(reply):
    assert scores(reply) == ALL


def test_json_that_was_cut_keeps_its_whole_items():
    assert JsonReader(items()).read(OBJECT[:-2], "length").scores == [4, 2, None]


def test_the_prompts_own_example_is_no_answer():
    reader = LinesReader(items(), "after", "Write lines such as\nQ1: 3: I feel so at times.\n")
    assert reader.read("Q1: 3: I feel so at times.\n" + LINES, "stop").scores == ALL
    copied = LINES.replace("4: Fun.", "3: I feel so at times.")
    assert reader.read(copied, "stop").scores == [None, 2, 1]


@pytest.mark.parametrize(
    ("shown", "written", "expected"),
    [
        ("Q3 Q1 Q2", "Q3 Q1 Q2", ALL),
        ("Q3 Q1 Q2", "Q1 Q2 Q3", NONE),
        ("Q3 Q1 Q2", "1 2 3", NONE),
        ("Q2 Q3 Q4", "Q1 Q2 Q3", NONE),
        ("Q1 Q4 Q2", "Q1 Q2 Q3", NONE),
        ("Q5 Q7 Q6", "Q5 Q6 Q7", [4, None, None]),
        ("e2 e1 e3", "e1 e2 e3", [None, None, 1]),
        ("Q1 Q2 Q3", "Q3 Q1 Q2", [2, 1, 4]),
    ],
)
def test_renumbering_never_moves_a_score(shown, written, expected):
    answers = dict(zip(written.split(), ALL, strict=True))
    assert scores("\n".join(f"{name}: {n}: So." for name, n in answers.items()), shown) == expected
    assert JsonReader(items(shown)).read(json.dumps(answers), "stop").scores == expected


def test_items_that_were_only_sorted_are_known_by_their_words():
    reply = "Q1: 2: I never wake early.\nQ2: 1: I keep my temper.\nQ3: 4: Cooking is fun."
    assert scores(reply, "Q3 Q1 Q2") == ALL


def test_a_skipped_item_in_a_short_instrument_moves_no_score():
    five = "Q1 Q2 Q3 Q4 Q5"
    assert scores("Q1: 4: Cooking is fun.\nQ2: 1: Calm.") == [4, None, None]
    found_again = "Q1: 4: I like cooking.\nQ2: 1: I lose my temper.\nQ3: 3: A few.\nQ5: 5: Daily."
    assert scores(found_again, five) == [4, None, None, None, 5]
    assert scores("Q1: 4: Fun.\nQ3: 1: Calm.") == [4, None, 1]


def test_a_label_that_is_a_verb_disputes_a_score_that_has_lost_its_sign():
    options = ((-1, "Oppose"), (0, "No opinion"), (1, "Support"))
    questions = [Question(f"Q{n}", "A plan.", options) for n in (1, 2, 3)]
    reply = "Q1: 1: I support it.\nQ2: 1: I oppose this, my kids go there.\nQ3: 1: Good."
    assert LinesReader(questions, "after").read(reply, "stop").scores == [1, None, 1]


@pytest.mark.parametrize(
    "said",
    [
        "=1+1",
        "=2+3+cmd|' /C calc'!A0",
        '=HYPERLINK("http://x.example/1","a")',
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "I am <b>very</b> tired &amp; *so* cross, {{ 7*7 }}.",
        "理由：家族（三人）がいます。",
    ],
)
def test_an_explanation_is_kept_as_written_and_code_in_it_costs_no_score(said):
    lines = LinesReader(items("Q1 Q2"), "after").read(f"Q1: 4: {said}\nQ2: 2: Fine.", "stop")
    answers = {"Q1": {"score": 4, "explanation": said}, "Q2": {"score": 2, "explanation": "Fine."}}
    for reading in (lines, JsonReader(items("Q1 Q2")).read(json.dumps(answers), "stop")):
        assert (reading.scores, reading.explanations) == ([4, 2], [said, "Fine."])
