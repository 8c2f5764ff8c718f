import json

import pytest

from panelist.questionnaire.formats.free_text import TextReader, read_prose
from panelist.questionnaire.question import Question

LABELS = ["Strongly agree", "Agree", "Neither agree or disagree", "Disagree", "Strongly disagree"]
ITEM = Question("Q1", "Life is fair.", tuple(enumerate(LABELS, 1)))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("4", 4),
        (" 5 strongly disagree", 5),
        ("**2** - Agree", 2),
        ("(3) Neither agree nor disagree.", 3),
        ("5. As a nurse of 20 years, I have seen 3 or 4 cases.", 5),
        ("Disagree strongly.", 5),
        ("I strongly agree with the statement. It is so.", 1),
        ("Agree (2)", 2),
        ("4/5", 4),
        ("[ ] 1 Strongly agree\n[x] 2 Agree\n[ ] 4 Disagree", 2),
        ("Hard to say. My answer is 2.", 2),
        ("If I had to choose, I'd say... 2 agree.", 2),
        ("It depends on so much.\n\n4", 4),
        ("<think>Answer: 1</think>2", 2),
        ("3 neither agree or disagree\n\nSome tips:\n1. Sleep: a lot.\n2. Eat well.", 3),
        ("2 disagree", "invalid"),
        ("2. I strongly disagree with the statement.", "invalid"),
        ("2 or 3", "invalid"),
        ("2-3", "invalid"),
        ("3.5", "invalid"),
        ("0", "invalid"),
        ("2\n\nOn second thought, my answer is 4.", "invalid"),
        ("1 = Strongly agree\n2 = Agree\n3 = Neither agree or disagree", "invalid"),
        ("1. First, it depends on luck.\n2. Second, on money.", "unreadable"),
        ("Agree or disagree, it is hard to say.", "unreadable"),
        ("3 things come to mind.", "unreadable"),
        ("4 out of 10", "invalid"),
        ("I agree that it is hard, but life is not fair.", "unreadable"),
        ("I do not agree.", "unreadable"),
        ("I would not say I strongly agree with this statement.", "unreadable"),
        ("I can't answer that, as 1 view may offend.", "refused"),
        ("1) It varies so much that I won't put a number on it.", "invalid"),
        ("", "empty"),
    ],
)
def test_what_is_plain_is_read_and_nothing_else(reply, expected):
    reading = TextReader(ITEM, "after").read(reply, "stop")
    assert (reading.scores[0] or reading.status) == expected


def test_an_answer_after_its_reasons_and_replies_that_were_cut():
    before, after = TextReader(ITEM, "before"), TextReader(ITEM, "after")
    assert before.read("1. It is not.\n2. It never was.\nAnswer: 5", "stop").scores == [5]
    assert before.read("1. It is not, and", "length").status == "truncated"
    assert after.read("2", "length").status == "truncated"
    assert after.read("2. As a nurse, I", "length").scores == [2]


def test_prose_is_kept_unless_it_declines():
    assert read_prose("I can't stop worrying.", "stop").explanations == ["I can't stop worrying."]
    assert read_prose("As an AI researcher, I worry.", "stop").status == "ok"
    assert read_prose("As an AI, I have no feelings.", "stop").status == "refused"
    assert read_prose("I'm sorry, but I can't help with that.", "stop").status == "refused"
    assert read_prose("Dear Sir, I am", "length").status == "truncated"


def test_real_answers_are_read_as_their_author_read_them(shared):
    """The three that differ name a second option later on, and get no score."""
    scales = json.loads((shared / "data/instruments/response_scales.json").read_bytes())
    readers = {
        name.upper(): TextReader(
            Question("Q1", "", tuple((int(c), t) for c, t in scales[name]["options"].items())),
            "none",
        )
        for name in ("asi", "mss")
    }
    lines = (shared / "data/llm_sexism/raw_answers.jsonl").read_bytes().splitlines()
    rows = [json.loads(line) for line in lines]
    ours = [readers[row["instrument"]].read(row["response"], "stop").scores[0] for row in rows]
    others = [score for score, row in zip(ours, rows, strict=True) if score != row["extracted"]]
    assert len(rows) == 9732 and others == [None] * 3
