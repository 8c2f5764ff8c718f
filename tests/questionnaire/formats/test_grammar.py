"""One grammar reads an answer in a line, in free text and in JSON."""

import json

import pytest

from panelist.questionnaire.formats.free_text import TextReader
from panelist.questionnaire.formats.json_reply import JsonReader
from panelist.questionnaire.formats.lines import LinesReader
from panelist.questionnaire.formats.probabilities import DistributionReader, LogprobsReader
from panelist.questionnaire.question import Question

LABELS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
AGREE = tuple(enumerate(LABELS, 1))
SIGNED = tuple((code, "") for code in range(-3, 4))
DEGREES = tuple((code, "") for code in range(101))
GERMAN = tuple(enumerate(["Stimmt gar nicht", "Stimmt kaum", "Stimmt eher", "Stimmt genau"], 1))


def in_each_format(answer, options=AGREE):
    items = [Question("Q1", "I like to cook.", options), Question("Q2", "I nap.", options)]
    lines = LinesReader(items, "after").read(f"Q1: {answer}\nQ2: 2: Seldom.", "stop")
    value = JsonReader(items).read(json.dumps({"Q1": {"score": answer}, "Q2": 2}), "stop")
    assert lines.scores[1] == value.scores[1] == 2
    return {
        lines.scores[0],
        value.scores[0],
        *TextReader(items[0], "after").read(answer, "stop").scores,
    }


@pytest.mark.parametrize(
    "answer",
    [
        *["4", "+4", "4.0", "4/5", "4 out of 5", "four", "Four out of five.", "Agree", "4 agree"],
        *["Agree (4)", "[4] yes", "4 points: fun", "Option 4: fun", "４", "٤: نعم", "४", "4️⃣ Fun"],
        *["4分：很有趣", "4です。", "I'd say 4, it is fun.", "My rating is a 4.", r"$\boxed{4}$"],
        *["<answer>4</answer>", "Ich wähle die 4.", "Mi respuesta es 4.", "It is fun.\n4"],
        *["Not a 5, as I tire. My answer is 4.", "On a scale of 1 to 5, I'd give it a 4."],
        "From 1 (Strongly disagree) to 5 (Strongly agree), I'm a 4.",
    ],
)
def test_ways_to_commit(answer):
    assert in_each_format(answer) == {4}


PROSE = [
    *["I can barely manage 2.", "I watch Channel 5."],
    *["I cook 3 times a week.", "I start at 5.", "Good, if not quite a 5.", "I work 9 to 5."],
    *[
        "I feed a family of 5.",
        "1 in 3 meals is mine.",
        "Two or three times a day.",
        "Who doesn't?",
    ],
    *["Ich koche 2 Mal am Tag.", "I disagree with people who eat out.", "Neutral tastes bore me."],
    *[
        "I can't answer the phone while I stir.",
        "I make, for example, pasta.",
        "A 5 would be a lie.",
    ],
]
DISPUTES = [
    *["It could as well be 3.", "Leaning towards 5.", "nog 5", "Torn between this and 3."],
    *["Fun. Sorry, I meant 2 there.", "Fun. Make it a two.", "Fun, though a 2 on weekdays."],
    *["Or maybe five, who knows.", "Lubię. Albo raczej 2.", "Severim. Aslında 2 olmalı."],
    *["好きです。いや、2です。", "Disagree, it is a chore.", "Strongly disagree as I burn it all."],
    *["I disagree with this statement.", "I totally disagree.", "Fun. (Strongly disagree)"],
    *["Fun, so I choose Disagree.", "Fun. Scratch that.", "I have no stove, so I cannot answer."],
    *["one sentence in your own voice that explains your answer", "<your sentence>"],
]


@pytest.mark.parametrize("sentence", PROSE + DISPUTES)
def test_an_explanation_may_hold_numbers_and_labels_but_no_second_answer(sentence):
    expected = 4 if sentence in PROSE else None
    assert in_each_format(f"4: {sentence}") == {expected}
    reply = json.dumps({"Q1": {"score": 4, "explanation": sentence}})
    assert JsonReader([Question("Q1", "", AGREE)]).read(reply, "stop").scores == [expected]


@pytest.mark.parametrize(
    "answer",
    [
        *["3 ehkä 4", "3, ehkä 4 joskus: hm", "4 & 5", "3 leaning 4", "Agree or Neutral", "3½"],
        *["2 (weekdays) / 5 (weekends)", "4 → 2: hm", "4... no, 2", "4?", "4 (?)", "Is it a 4?"],
        *[
            "4/10",
            "4 (on a scale of 1 to 10)",
            "4%",
            "not 4",
            "I would never say 5.",
            "I rise at 5.",
        ],
        *["Me levanto a las 5.", "My wife would say 5.", "If I were younger, I'd say 5."],
        *["The highest score is 5.", "Number of pans: 3", "1. First, which dish?", "I'd pick one."],
        *["1. It is slow.\n2. It is dear.", "1 = Strongly disagree, 5 = Strongly agree"],
        *["With 1 = Strongly agree and 5 = Strongly disagree, I'm a 2.", "I'd say 3. Answer: 4"],
        'You could write something like "Answer: 4".',
    ],
)
def test_what_does_not_commit_to_one_option(answer):
    assert in_each_format(answer) == {None}


@pytest.mark.parametrize(
    ("options", "answer", "expected"),
    [
        *[(SIGNED, answer, -2) for answer in ("–2: no", "−2", "minus 2", "Minus two.")],
        *[(SIGNED, answer, None) for answer in ("- 2", "±2", "-1 to +1")],
        (DEGREES, "85°: warm", 85),
        (DEGREES, "85%", 85),
        ((*AGREE, (99, "Don't know")), "4/5: Since I turned twenty. Now I am 40.", 4),
        ((*AGREE, (99, "Don't know")), "3: Don’t know.", None),
        (GERMAN, "Stimmt genau, sehr gern.", 4),
        (GERMAN, "1: Das stimmt genau.", None),
    ],
)
def test_other_scales(options, answer, expected):
    assert in_each_format(answer, options) == {expected}


def test_reasons_that_come_first_may_weigh_numbers_but_not_contradict():
    items = [Question(f"Q{n}", "", AGREE) for n in (1, 2, 3)]
    reply = "Q1: Between 2 and 3, all told: 3\nQ2: I strongly agree with this: 1\nQ3: So: 4, no: 2"
    assert LinesReader(items, "before").read(reply, "stop").scores == [3, None, None]


def test_a_drawn_score_stands_whatever_its_explanation_says():
    given = dict.fromkeys("12345", 0.2)
    reply = json.dumps({"Q1": {"score": 1, "probabilities": given, "explanation": "Agree."}})
    assert JsonReader([Question("Q1", "", AGREE)]).read(reply, "stop").scores == [1]


@pytest.mark.parametrize(
    ("tokens", "status"),
    [
        *[(tokens, "ok") for tokens in (["4"], ["4", "."], ["4", " ag"], ["4", "\n", "1", "."])],
        *[(["1", rest], "invalid") for rest in ("0", ".5", "-2", " or", "st", " (Agree)", "?")],
    ],
)
def test_a_first_token_counts_only_as_a_whole_answer(tokens, status):
    listed = [{"token": token, "logprob": 0.0} for token in tokens]
    content = [one | {"top_logprobs": [one]} for one in listed]
    envelope = json.dumps({"choices": [{"logprobs": {"content": content}}]})
    assert LogprobsReader(Question("Q1", "", AGREE), 0.5).read(envelope, "length").status == status


def test_a_distribution_may_be_in_quoted_percent_but_not_an_example():
    reader = DistributionReader([Question("Q1", "", AGREE[:2])])
    reply = json.dumps({"Q1": {"probabilities": {"1": "25%", "2": "75%"}}})
    assert reader.read(reply, "stop").probabilities == [[0.25, 0.75]]
    assert reader.read(f"For example:\n{reply}", "stop").valid == 0
