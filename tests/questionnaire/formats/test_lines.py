import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panelist.questionnaire.formats.free_text import TextReader
from panelist.questionnaire.formats.json_reply import JsonReader
from panelist.questionnaire.formats.lines import LinesReader
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.question import Question

OPTIONS = ((0, "Never"), (1, "Sometimes"), (2, "Often"), (3, "Almost always"))
TEXTS = ("I felt calm.", "I felt tense.", "I slept well.")
QUESTIONS = [Question(f"Q{n}", text, OPTIONS) for n, text in enumerate(TEXTS, 1)]
OTHERS = "\nQ2: 0: Other.\nQ3: 3: Last."


def read(text, finish="stop", explanation="after", questions=QUESTIONS):
    return LinesReader(questions, explanation).read(text, finish)


@pytest.mark.parametrize(
    "line",
    [
        "Q1: 2: It was so.",
        "Q1:2:It was so.",
        "q1 : 2 : It was so.  ",
        "Q 1) 2 - It was so.",
        "Q01. 2 — It was so.",
        "Q1 – 2 – It was so.",
        "Q1 = 2; It was so.",
        "Q1: 2. It was so.",
        "Q1: 2, It was so.",
        "Q1\t2\tIt was so.",
        "Q1：２：It was so.",
        "\u200bQ1:\xa02:\u202fIt was so.",
        "**Q1:** 2: It was so.",
        "**Q1: 2:** It was so.",
        "**Q1**: **2** - It was so.",
        "**Q1: 2: It was so.**",
        "- Q1: 2: It was so.",
        "* **Q1**: 2: *It was so.*",
        "• Q1: (2) It was so.",
        "1. Q1: 2: It was so.",
        "> `Q1`: 2: It was so.",
        "| Q1 | 2 | It was so. |",
        "Question 1: 2: It was so.",
        "Item Q1: 2: It was so.",
        "1: 2: It was so.",
        "1. 2 - It was so.",
        'Q1: 2: "It was so."',
        "Q1: 2 (Often): It was so.",
        "Q1: 2 = Often: It was so.",
        "Q1: 2 - often - It was so.",
        "Q1: Often: It was so.",
        "Q1: Often (2): It was so.",
        "Q1: Score: 2, Explanation: It was so.",
        "Q1: I felt calm.: 2: It was so.",
        "Q1: I felt calm. - 2 - It was so.",
        "Q1: I felt calm.\nQ1: 2: It was so.",
        "Q1: 2\nIt was so.",
        "Q1: 2: It was\n   so.",
        "### Q1\n**Score:** 2\n**Explanation:** It was so.",
        "**Q1: I felt calm.**\n- Answer: 2\n- Reason: It was so.",
        "Q1: It was so.: 2",
        "Sure! Here are my 3 answers:\n\n```\nQ1: 2: It was so.",
        "The scale:\n0 = Never\n1 = Sometimes\n2 = Often\n3 = Almost always\n\nQ1: 2: It was so.",
        "<think>\nQ1: 0: a draft\n</think>\nQ1: 2: It was so.",
        "Q1: 0: a draft\n</think>\nQ1: 2: It was so.",
    ],
)
def test_dress_does_not_change_the_answer(line):
    reading = read(line + OTHERS + "\n```\nI hope this helps!\n1. Rest well.\nQ2 was the hardest.")
    assert (reading.status, reading.scores) == ("ok", [2, 0, 3])
    assert reading.explanations == ["It was so.", "Other.", "Last."]


@pytest.mark.parametrize(
    "answer",
    [
        *["2-3", "2 - 3", "2–3", "2 or 3", "2 to 3", "2/3", "2, 3", "2 (or 3)", "2: 3", "2 ~ 3"],
        *["2.5", "2,5", "2.1", "4", "-1", "–1", "12", "2e1", "2+", "2?", "2x", "N/A", "2nd"],
        *["2 (Never)", "2 - Sometimes", "Often (1)", "2: Never", "3 times a week", "about 2"],
    ],
)
@pytest.mark.parametrize("tail", ["", ": It was so."])
def test_what_is_ambiguous_is_never_a_score(answer, tail):
    reading = read(f"Q1: {answer}{tail}" + OTHERS)
    assert reading.scores == [None, 0, 3] and reading.statuses[0] == "invalid"
    assert reading.status == "incomplete"


@pytest.mark.parametrize(
    "sentence",
    [
        "3 times, I think.",
        "Never have I been calmer.",
        "Sometimes I forget to breathe.",
        "See Q3: 1 night.",
    ],
)
def test_a_sentence_may_start_with_a_number_or_a_labels_word(sentence):
    reading = read(f"Q1: 2: {sentence}" + OTHERS)
    assert (reading.scores, reading.explanations[0]) == ([2, 0, 3], sentence)


@pytest.mark.parametrize("second", ["2: Again.", "1: Other.", "2 or 3"])
def test_an_item_given_twice_has_no_score(second):
    reading = read(f"Q1: 2: So.\nQ1: {second}\nQ3: 3: Last.")
    assert reading.statuses == ["duplicate", "missing", "ok"] and reading.scores == [None, None, 3]


def test_answers_on_one_line():
    assert read("Q1: 2, Q2: 0, Q3: 3", explanation="none").scores == [2, 0, 3]


def test_the_score_may_come_last():
    text = "Q1: Never a dull day, 3 of 7: 2\nQ2: 2 nights were bad: 1 (Sometimes)\nQ3: Mixed: 1-2"
    reading = read(text, explanation="before")
    assert reading.scores == [2, 1, None]
    assert reading.explanations[:2] == ["Never a dull day, 3 of 7", "2 nights were bad"]


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("2", 2),
        ("1: It was so.", 1),
        ("Sure:\n\n**3** - It was so.", 3),
        ("Often", 2),
        ("Answer: 2", 2),
        ("Q1: 2: It was so.", 2),
        ("1: 2: It was so.", 2),
        ("Q2: 2: It was so.", None),
        ("0 = Never\n1 = Sometimes", None),
        ("1 or 2", None),
        ("1-2", None),
    ],
)
def test_a_lone_item_needs_no_id(text, score):
    assert read(text, questions=QUESTIONS[:1]).scores == [score]


def test_other_ids_and_negative_codes():
    scale = tuple((code, "") for code in range(-2, 3))
    questions = [Question(name, "Text", scale) for name in ("a1", "a10", "sleep.b")]
    assert read("A10: -2: x\nsleep.b: +1\na1: −1: y", questions=questions).scores == [-1, -2, 1]
    assert read("a1: - 2: x\na10 - 2\nsleep.b: 0", questions=questions).scores[0] is None


def test_a_cut_reply_keeps_whole_lines_only():
    reading = read("Q1: 2: So.\nQ2: 1", "length")
    assert (reading.status, reading.statuses) == ("truncated", ["ok", "truncated", "truncated"])
    assert read("<think>Q1: 1: x\nQ2: 1: x\nQ3: 1: x\n", "length").valid == 0
    assert read("Q1: 2: So." + OTHERS + "\nIn summ", "length").status == "ok"


def test_a_skipped_item_does_not_shift_the_scores_after_it():
    dass = Instrument.load("dass21")
    questions = [Question(item.id, item.text, OPTIONS) for item in dass.items]
    kept = [item.text for item in dass.items if item.id != "Q13"]
    echoed = read(
        "\n".join(f"Q{n}: 1: {t} at times." for n, t in enumerate(kept, 1)), questions=questions
    )
    assert echoed.statuses == ["ok"] * 12 + ["misnumbered"] * 8 + ["missing"]
    bare = read("\n".join(f"Q{n}: 1" for n in range(1, 21)), questions=questions)
    assert bare.valid == 0
    ended = "\n".join(f"{item.id}: 1: {item.text} at times." for item in dass.items[:-1])
    assert read(ended, questions=questions).valid == 20


SENTENCES = st.from_regex(
    r"(I|My|We) [a-m]{1,9}( ([a-m]{1,9},?|[0-9]{1,2} days)){0,5}\.", fullmatch=True
)


@given(
    answers=st.lists(st.tuples(st.integers(0, 3), SENTENCES), min_size=3, max_size=3),
    order=st.permutations([0, 1, 2]),
    bullet=st.sampled_from(["", "- ", "* ", "  ", "> ", "• "]),
    bold=st.sampled_from(["", "**", "__"]),
    separator=st.sampled_from([": ", ":", " : ", " - ", " – ", " | ", ":\t", ":\xa0", "："]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n", "  \n"]),
    frame=st.sampled_from(
        ["{}", "Sure:\n{}\n\nThanks!", "```text\n{}\n```", "<think>Q1: 1</think>{}"]
    ),
)
def test_any_dress_and_order_reads_back(answers, order, bullet, bold, separator, newline, frame):
    lines = [
        separator.join([f"{bullet}{bold}Q{i + 1}{bold}", *map(str, answers[i])]) for i in order
    ]
    reading = read(frame.format(newline.join(lines)))
    assert list(zip(reading.scores, reading.explanations, strict=True)) == answers


PIECES = [
    *'Q0123459:-.,/ \n*|(){}[]"\\',
    "Q1",
    "Q2: ",
    "Often",
    " or ",
    "<think>",
    '"score":',
    "²",
    "٣",
]


@settings(max_examples=400)
@given(
    text=st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=40).map("".join),
    finish=st.sampled_from(["stop", "length", None]),
    explanation=st.sampled_from(["after", "before"]),
    size=st.sampled_from([1, 3]),
)
def test_any_text_gives_scores_on_the_scale_or_a_cause(text, finish, explanation, size):
    for reader in (LinesReader(QUESTIONS[:size], explanation), JsonReader(QUESTIONS[:size])):
        reading = reader.read(text, finish)
        for score, status in zip(reading.scores, reading.statuses, strict=True):
            assert score in (0, 1, 2, 3) if status == "ok" else score is None
        assert (reading.status == "ok") == (reading.valid == size)


@pytest.mark.parametrize(
    "piece",
    [
        *[" ", "*", "Q1: ", "\n", "\n\n", "1", "<think>", '{"', "[{", "{'a", ": 9 (", "Score: "],
        *["1-", "at 1 ", "often ", "\n1. a", "0 = Never ", "<|channel|>", "I can't ", "[ ", "Q2 "],
    ],
)
def test_a_runaway_reply_is_read_in_linear_time(piece):
    def cost(size):
        began = time.process_time()
        assert TextReader(QUESTIONS[0], "after").read("x" + piece * size, "stop").valid == 0
        for questions in (QUESTIONS, QUESTIONS[:1]):
            assert read("Q1: x" + piece * size, questions=questions).valid == 0
            assert JsonReader(questions).read(piece * size, "stop").valid == 0
        return time.process_time() - began

    # Quadratic work would be 400 times as much.
    assert cost(20_000) < 100 * (cost(1_000) + 0.005)


ANSWERS = {f"Q{n}": {"score": n, "explanation": "So {x}."} for n in (3, 1, 2)}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ANSWERS),
        f"Here {{you}} go:\n```json\n{json.dumps(ANSWERS, indent=2)}\n```\nDone.",
        '<think>{"Q1": {"score": 0}}</think>' + json.dumps(ANSWERS),
        json.dumps({"answers": ANSWERS}).replace("Q", "q"),
        json.dumps([{"id": name} | answer for name, answer in ANSWERS.items()]),
        "\n".join(json.dumps({name: answer}) for name, answer in ANSWERS.items()),
        json.dumps(ANSWERS).replace(": 2", ': "2"'),
    ],
)
def test_json_in_any_dress(text):
    reading = JsonReader(QUESTIONS).read(text, "stop")
    assert (reading.scores, reading.explanations) == ([1, 2, 3], ["So {x}."] * 3)


@pytest.mark.parametrize(
    "first",
    [
        *[f'"Q1": {{"score": {s}}}' for s in ("2.5", "true", "null", '"2-3"', "[1]", "7", "NaN")],
        '"Q1": {"score": 1, "score": 2}',
        '"Q1": {"score": 1}, "Q1": {"score": 2}',
        '"Q1": {"score": 1}, "q1": {"score": 3}',
    ],
)
def test_ambiguous_json_is_never_a_score(first):
    reading = JsonReader(QUESTIONS).read(f'{{{first}, "Q2": 1, "Q3": {{"score": 0}}}}', "stop")
    assert reading.scores == [None, 1, 0] and reading.statuses[0] in ("invalid", "duplicate")
