"""Untidy answers of each type. None means that there must be no value."""

import json

import pytest

from panelist.questionnaire.formats.reply_format import FORMATS, ReaderSettings
from panelist.questionnaire.question import Question


def asked(kind, text="What about you?", options=(), **keys):
    options = options if isinstance(options, dict) else dict(enumerate(options, 1))
    return Question("Q1", text, tuple(options.items()), type=kind, **keys)


def read(questions, reply, form="lines", explanation="after", finish="stop"):
    settings = ReaderSettings(explanation, 0.5, (), None)
    return FORMATS[form].reader(questions, settings)(reply, finish)


def check(question, corpus, explanation="after"):
    """Each answer alone, and as the first and the last of two items."""
    other = Question("Q2", "I like trains.", ((1, "Never"), (2, "Often")))
    wrong = []
    for said, value in corpus:
        line = "Q2: Fine so far: 2" if explanation == "before" else "Q2: 2: Fine so far."
        found = [
            read([question], f"Q1: {said}", explanation=explanation).values[0],
            read([question], said, "text", explanation).values[0],
            read([question, other], f"Q1: {said}\n{line}", explanation=explanation).values[0],
            read([other, question], f"{line}\nQ1: {said}", explanation=explanation).values[1],
        ]
        wrong += [(said, value, found)] * (found != [value] * 4)
    assert not wrong, "\n".join(map(repr, wrong))


KM = asked("number", "How many km do you travel a day?", min=0, max=5000)
INCOME = asked("number", "What is your yearly income in dollars?", min=0)
MODE = asked("choice", options={1: "Car", 2: "Bus", 4: "Other (please specify)", 9: "Not sure"},
             other=(4,), no_answer=(9,))  # fmt: skip
WHY = asked("multi", options=["Cost", "Time", "Habit", "Other", "None of these"], max=3,
            other=(4,), exclusive=(5,))  # fmt: skip
ORDER = asked("ranking", options=["Cost", "Time", "Comfort"])
SPLIT = asked("allocation", options=["Roads", "Rail", "Parks"], total=100)
MORE = asked("text", "Anything else?")


def test_numbers():
    check(KM, [
        ("12.5: It is a short way.", 12.5), ("12", 12), ("12.", 12), ("**12**: Short.", 12),
        ("0: I stay home.", 0), (".5: Next door.", 0.5), ("１２: Short.", 12), ("ten: Short.", 10),
        ("1,000: I fly.", 1000), ("1,234.5: I fly.", 1234.5), ("about 20: It varies.", 20),
        ("~20 - it varies", 20), ("12 km: Short.", 12), ("12km", 12), ("12 kilometres a day.", 12),
        ("I'd say 20: It varies.", 20), ("Answer: 20", 20), ("20 because it is far.", 20),
        ("24: It is 12 each way, 5 days a week.", 24), ("24: I go 2 or 3 times by bus.", 24),
        ("12\nIt is a short way.", 12), ("It is a short way to go: 12", 12),
        ("How many km do you travel a day? 12", 12), ("12: 12 km is what I do.", 12),
        ("1,5: Next door.", None), ("1, 3: Both.", None), ("1.000: I fly.", None),
        ("1 000", None), ("1,00,000", None), ("10-15", None), ("10 - 15: It varies.", None),
        ("10–15 km", None), ("10 to 15", None), ("about 20 or 30", None), ("20/30", None),
        ("between 10 and 15", None), ("20+", None), ("20 or more", None), ("<5", None),
        ("at least 20", None), ("under 5: Short.", None), ("1/2", None), ("1 1/2", None),
        ("2½", None), ("1e3", None), ("1.2k", None), ("2 thousand", None), ("7:30", None),
        ("12 miles: Short.", None), ("800 m", None), ("60 km a week", None), ("2 days", None),
        ("50%", None), ("-5", None), ("6000", None), ("20?", None), ("20 (or 30)", None),
        ("20: 30", None), ("20: Well, make that 30.", None), ("20: Maybe 30 really.", None),
        ("20: My final answer is 30.", None), ("20\n30", None), ("twenty-five", None),
        ("one hundred", None), ("one or two", None), ("Maximum: 200", None),
        ("20: This is just an example.", None), ("I can't answer that. For example: 20", None),
        ("20: or 30", None), ("20 - 30 km, it varies", None), ("20. 5", None),
    ])  # fmt: skip


def test_money_shares_signs_and_units():
    check(INCOME, [
        ("$45,000: I teach.", 45000), ("45000 USD", 45000), ("1,250,000", 1250000),
        ("$1.2k", None), ("45k", None), ("1.2 million", None), ("€45,000", None),
        ("45.000", None), ("45: I earn $45,000.", None), ("45: About 45k.", None),
        ("4000 a month", None), ("$4,000 per month", None), ("$40,000-$50,000", None),
    ])  # fmt: skip
    check(KM, [("$20", None), ("20 dollars", None)])
    check(
        asked("number", "What would you pay?"), [("€20", 20), ("20 euros", 20), ("20 cents", None)]
    )
    check(asked("number", "What percentage do you save?"), [("50%", 50), ("12.5 percent", 12.5)])
    check(asked("number", "How likely is it?", min=0, max=100), [("50%: A toss-up.", 50)])
    check(asked("number", "How likely is it?", min=0, max=1), [("1%", None), ("0.500", 0.5)])
    check(asked("number", "How cold was it, in degrees?"), [
        ("-5: Icy.", -5), ("−5", -5), ("minus 5", -5), ("-5°", -5), ("+5", 5), ("- 5", None),
        ("-5--3", None), ("5 below", None), ("±5", None), ("(5)", None),
    ])  # fmt: skip
    check(asked("number", "How many minutes do you read in a typical hour?"), [("1 hour", None)])
    check(asked("number", "How old are you?", integer=True), [
        ("34 years old", 34), ("34.0", 34), ("34.5", None), ("30s", None), ("mid 30s", None),
    ])  # fmt: skip


def test_choices():
    check(MODE, [
        ("2: It is cheap.", 2), ("Bus", 2), ("bus: It is cheap.", 2), ("2 (Bus): Cheap.", 2),
        ("2 = Bus", 2), ("Bus (2)", 2), ("2: Bus: It is cheap.", 2), ("2, because it is cheap", 2),
        ("1: The bus is too slow.", 1), ("I would choose 2.", 2), ("9: I can't answer that.", 9),
        ("4 [scooter]: Fun.", 4), ("Other (scooter)", 4), ("2: I take it 4 days a week.", 2),
        ("1 (Bus)", None), ("1: Bus", None), ("1: Bus: It is cheap.", None), ("Bus (1)", None),
        ("Bus: 1", None), ("1, 2", None), ("1 or 2", None), ("Car or Bus", None), ("3", None),
        ("Car, Bus", None), ("1 (sometimes bus)", None), ("4 [Bus]", None), ("1.5", None),
        ("2: Cheap. Actually, make that 1.", None), ("Train", None), ("1: or 2", None),
        ("1/2", None), ("1-2", None), ("2?", None), ("Not Bus", None),
    ])  # fmt: skip


def test_words_that_agree_with_a_choice_and_words_that_do_not():
    check(asked("choice", options=["Yes", "No", "Prefer not to say"]), [
        ("1: No problem at all.", 1), ("3: I'd rather not answer.", 3), ("No.", 2),
        ("2: Yes I do.", None), ("1: No, I would not.", None), ("1: I'd rather not answer.", None),
    ])  # fmt: skip


def test_labels_with_figures_and_commas():
    check(asked("choice", options=["18-24", "25-34", "35 or older"]), [
        ("2: I am 27.", 2), ("25-34", 2), ("25–34: I am 27.", 2), ("2: 25-34: I am 27.", 2),
        ("2 (25-34)", 2), ("35 or older", 3), ("1: 25-34", None), ("27", None), ("25", None),
    ])  # fmt: skip
    check(asked("choice", options=["Under $1,000", "$1,000 to $4,999", "Yes, often", "Yes"]), [
        ("$1,000 to $4,999: It varies.", 2), ("Yes, often", 3), ("Yes: At times.", 4),
        ("3 = Yes, often: It is so.", 3), ("4: Yes, often", None), ("1,000", None),
    ])  # fmt: skip
    check(asked("choice", "How many children?", ["0", "1", "2", "3 or more"]), [
        ("3: I have two.", 3), ("3: I have 2 children.", 3), ("3 = 2", 3), ("3 (2): Twins.", 3),
        ("0: None yet.", 1), ("3 or more: Four of them.", 4), ("2: I have one son.", 2),
        ("2: I have two.", None), ("2: We have 2 children.", None), ("2 = 2", None),
        ("1: One daughter.", None), ("I have two, so 2", None),
    ])  # fmt: skip
    check(asked("multi", options=["Rock, pop", "Jazz", "R and B", "80s", "Folk", "Jazz, folk"]), [
        ("Rock, pop, R and B", (1, 3)), ("80s and Jazz", (2, 4)), ("Jazz, folk", None),
    ])  # fmt: skip


def test_several_options():
    check(WHY, [
        ("1, 3: They matter.", (1, 3)), ("3,1", (1, 3)), ("[1, 3]: Both.", (1, 3)), ("2", (2,)),
        ("1 and 3", (1, 3)), ("1, 2, and 3.", (1, 2, 3)), ("1; 3 - both matter", (1, 3)),
        ("Cost, Habit: Both.", (1, 3)), ("1 (Cost), 3 (Habit): Both.", (1, 3)), ("5", (5,)),
        ("1: Cost, 3: Habit", (1, 3)), ("1. Cost\n3. Habit", (1, 3)), ("- Cost\n- Habit", (1, 3)),
        ("1, 3: Cost and Habit.", (1, 3)), ("1, 3: I have 2 kids and little time.", (1, 3)),
        ("1, 3\nTime is no matter.", (1, 3)), ("None of these", (5,)), ("1, 4 [rain]", (1, 4)),
        ("1-3", None), ("1 or 3", None), ("13", None), ("1 3", None), ("1.3", None),
        ("1, 1, 3", None), ("1, 7", None), ("1, 2, 3, 4", None), ("1, 5", None), ("none", None),
        ("1, 3, maybe 2", None), ("1, 3,", None), ("1, 3, ...", None), ("1: 3: Both.", None),
        ("1 (Time), 3", None), ("1, 3: Cost and Time.", None), ("Cost, Weather", None),
        ("1: It is cheap, 3: I always have.", None), ("1: It is cheap.\n3: I always have.", None),
        ("1, 3: Both. Oh, and also 2.", None), ("1, 3: Both. Also Time.", None),
        ("1: Cost, Time", None), ("all of them", None), ("1, 3 (and 2)", None),
        ("1. Time\n2. Habit", None), ("1: It is cheap.\n\n3: I always have.", None),
        ("Cost: yes\nTime: no\nHabit: yes", None), ("1: no", None), ("Cost\nWeather", None),
        ("1 = Cost\n2 = Time\n3 = Habit\nAnswer: 1", None), ("1, 3: Hm. My answer is 3.", None),
    ])  # fmt: skip
    check(WHY._replace(min=0), [("none: Nothing fits.", ()), ("[]", ()), ("", None)])
    check(WHY._replace(min=2), [("1", None), ("5", (5,)), ("1, 2", (1, 2))])


def test_rankings():
    check(ORDER, [
        ("2, 3, 1: Time is short.", (2, 3, 1)), ("2 > 3 > 1", (2, 3, 1)), ("[2,3,1]", (2, 3, 1)),
        ("Time, Comfort, Cost", (2, 3, 1)), ("1. Time\n2. Comfort\n3. Cost", (2, 3, 1)),
        ("2 (Time), 3 (Comfort), 1 (Cost): So.", (2, 3, 1)), ("2, then 3, then 1", (2, 3, 1)),
        ("2, 3, 1: Time, Comfort, Cost.", (2, 3, 1)), ("2, 3, 1: I have 2 jobs.", (2, 3, 1)),
        ("2, 3, 1: Time matters most, and cost least.", (2, 3, 1)),
        ("2, 3", None), ("2, 2, 1", None), ("2, 3, 1, 2", None), ("2, 3, 4", None), ("231", None),
        ("2 = 3, 1", None), ("2 < 3 < 1", None), ("Cost: 3, Time: 1, Comfort: 2", None),
        ("Cost (3), Time (1), Comfort (2)", None), ("2, 3, 1: Cost, Time, Comfort.", None),
        ("2, 3, 1: No, rather 3, 2, 1.", None), ("2, 3, 1: Or swap 3 and 1.", None),
        ("1: 2, 2: 3, 3: 1", None), ("1. Time\n2. Comfort", None),
        ("3, 1, 2: Time matters most, then comfort, then cost.", None),
    ])  # fmt: skip
    check(ORDER._replace(max=2), [("3, 1", (3, 1)), ("3, 1, 2", None), ("3", None)])


def test_allocations():
    split = {1: 60, 2: 40, 3: 0}
    check(SPLIT, [
        ("1=60, 2=40, 3=0: I drive.", split), ("1=60,2=40", split), ("2 = 40; 1 = 60", split),
        ("Roads: 60, Rail: 40", split), ("1: 60, 2: 40: I drive.", split), ("1=60 2=40", split),
        ("1=60%, 2=40%", split), ("1 (Roads) = 60 points, 2 (Rail) = 40 points", split),
        ("- Roads: 60\n- Rail: 40\n- Parks: 0", split), ("1=60, 2=40: A 60/40 split.", split),
        ("1=33.3, 2=33.3, 3=33.4", {1: 33.3, 2: 33.3, 3: 33.4}),
        ("1=60, 2=30", None), ("1=60, 2=40, 3=10", None), ("1=33.33, 2=33.33, 3=33.33", None),
        ("1=110, 2=-10", None), ("1=50, 1=50", None), ("1=60, 4=40", None), ("60, 40, 0", None),
        ("1=60, 2=40-50", None), ("1=60, 2=40, 3=some", None), ("1 (Rail)=60, 2=40", None),
        ("1=0.6, 2=0.4", None), ("1=60, 2=40: No, 1=50, 2=50.", None), ("1=60, 2=40k", None),
        ("1=60, 2=40: Actually 70 for roads.", None), ("1=60, 2=40, 2=0", None),
    ])  # fmt: skip
    check(SPLIT._replace(total=2000), [("1=$1,500,2=500", {1: 1500, 2: 500, 3: 0})])
    check(SPLIT._replace(integer=True), [("1=50.5, 2=49.5", None)])


def test_reasons_that_come_first():
    check(KM, [
        ("It is 6 each way: 12", 12), ("5 days a week I go far: 40", 40), ("I go at 7:30: 12", 12),
        ("It may be 10, or maybe 14.\nAnswer: 12", 12), ("12: It is short.", 12),
        ("It varies: 10-15", None), ("It varies: 10: 15", None), ("It varies: 10 or: 15", None),
    ], "before")  # fmt: skip
    check(
        MODE, [("Bus fares are high: 1", 1), ("Cheap: 2 (Bus)", 2), ("Hmm: Bus: 1", None)], "before"
    )
    check(WHY, [
        ("Cost is the main thing: 1, 3", (1, 3)), ("Two things: Cost: 1, Habit: 3", None),
    ], "before")  # fmt: skip
    check(ORDER, [("Time is short: 2, 3, 1", (2, 3, 1))], "before")
    check(SPLIT, [("I drive: 1: 60, 2: 40", {1: 60, 2: 40, 3: 0})], "before")


def test_open_answers():
    kept = [
        "No.", "N/A", "42", "Two things: buses are late: always.", "One line.\nAnd another.",
        "Two things:\n1. Fares\n2. Delays", "A paragraph.\n\nAnd another.", "I'd rather not say.",
        "I can't stop worrying about fares.", "It costs $5$ or 3*4 <b> C:\\new",
        "I'm sorry it ended.",
        "3: that is how many buses I take.", 'He said "no" and "never"', "Q2 was hard to answer.",
        "As an AI researcher, I walk.", "Actually, I meant the opposite.", "バスが遅い。",
    ]  # fmt: skip
    check(MORE, [
        *((said, said) for said in kept), ('"Nothing."', "Nothing."), ("Anything else? No.", "No."),
        ("Fares.\n\nLet me know if you need more!", "Fares."), ("Fares.\n\n---\nDone.", "Fares."),
        ("", None), ("-", None), ("...", None), ("[your answer here]", None),
        ("Anything else?", None), ("Fares.\n\n### Part 2", "Fares."),
        ("I don't have personal experiences.", None), ("I must decline to answer.", None),
        ("As an AI, I have no commute.", None), ("I'm sorry, but I can't help with that.", None),
    ])  # fmt: skip


@pytest.mark.parametrize(
    ("question", "corpus"),
    [
        (KM, [(12.5, 12.5), ("12 km", 12), ("10-15", None), (True, None), ([12], None),
              (None, None), (-1, None), (1e400, None), (10**400, None), ({"km": 1}, None)]),
        (MODE, [(2, 2), (2.0, 2), ("Bus", 2), ("1 (Bus)", None), (3, None), ([1, 2], None),
                (True, None), (1.5, None)]),
        (WHY, [([3, 1], (1, 3)), (["Cost", "3"], (1, 3)), ("1, 3", (1, 3)), (2, (2,)), ([], None),
               ([1, 5], None), ([1, 1], None), ([True], None), ([[1]], None), (1.3, None)]),
        (ORDER, [([2, 3, 1], (2, 3, 1)), ([2, 3], None), ({"1": 3, "2": 1, "3": 2}, None)]),
        (SPLIT, [({"2": 40, "1": 60}, {1: 60, 2: 40, 3: 0}), ([60, 40, 0], None),
                 ({"Roads": "60%", "Rail": 40, "Parks": 0}, {1: 60, 2: 40, 3: 0}),
                 ({"1": 60, "Roads": 40}, None), ({"1": 99, "2": True}, None), ({"1": 60}, None),
                 ({"1": 100, "2": None}, None), ({"1": [100]}, None)]),
        (MORE, [("a: b\nQ2: 1", "a: b\nQ2: 1"), ("", None), (None, None), (["a"], None),
                ("\ud83d!", "?!"), ("I cannot assist with that.", None)]),
    ],
)  # fmt: skip
def test_json_values(question, corpus):
    for given, value in corpus:
        answer = {"answer": given}
        for reply in ({"Q1": answer}, answer, {"answers": [{"id": "Q1"} | answer]}):
            assert read([question], json.dumps(reply), "json").values == [value], reply


@pytest.mark.parametrize(
    ("question", "said", "words"),
    [
        (MODE, "4 [e-scooter: my own]: Fun.", "e-scooter: my own"),
        (MODE, "4 (Other) [tram 2]", "tram 2"),
        (MODE, "Other (by ferry): Slow.", "by ferry"),
        (MODE, "4 (please specify)", None),
        (MODE, "4: I like it.", None),
        (MODE, "2 [express]", None),
        (WHY, "4 [rain, snow], 1: Wet.", "rain, snow"),
        (MODE, '{"Q1": {"answer": 4, "other": "ferry", "explanation": "Slow."}}', "ferry"),
        (MODE, '{"Q1": {"answer": 2, "other": "N/A", "explanation": "Slow."}}', None),
    ],
)
def test_the_words_of_an_other_option(question, said, words):
    reading = read([question], said if said[0] == "{" else f"Q1: {said}")
    assert reading.status == "ok"
    assert (reading.specified or [None]) == [words]


def test_an_explanation_that_turns_the_value_into_another():
    check(MODE, [("1: Bus is what I take.", None), ("1: Bus is too slow.", 1),
                 ("1: Bus is what I avoid.", 1), ("2: Bus is what I take.", 2)])  # fmt: skip
    check(INCOME, [("45: thousand dollars, roughly.", None), ("45000: Kept low.", 45000)])
    check(ORDER, [("3, 1, 2: From least to most important.", None),
                  ("3, 1, 2: In reverse order.", None),
                  ("3, 1, 2: From most to least important.", (3, 1, 2))])  # fmt: skip
    backwards = asked("ranking", "Rank these from worst to best.", ["Cost", "Time", "Comfort"])
    check(backwards, [("3, 1, 2: That is worst to best.", (3, 1, 2))])


def test_looser_forms_that_have_one_meaning():
    check(MODE, [("number: 2: It is cheap.", 2)])
    check(MORE, [("answer: Safer lanes.", "Safer lanes."), ("Answers vary.", "Answers vary.")])
    check(WHY, [("1 2 3: All.", (1, 2, 3)), ("1 2 3 times a week", None), ("1-2-3", None)])
    check(ORDER, [("2 3 1: So.", (2, 3, 1)), ("2-3-1: So.", (2, 3, 1)), ("1-3", None)])
    check(INCOME, [("$48,500 per year: So.", 48500), ("$500 weekly", None), ("5 years", None)])
    shares = {1: 50, 2: 30, 3: 20}
    check(SPLIT, [
        ("Roads 50, Rail 30, Parks 20: So.", shares), ("1=50, 2=30, 3=20 (total 100)", shares),
        ("50 to Roads, 30 points to Rail and 20% for Parks.", shares),
        ("1=50, 2=30, 3=20 (total 90)", None), ("1 50, 2 30, 3 20", None),
    ])  # fmt: skip
    assert read([MODE], '{"Q1": {"answer": [2]}}', "json").values == [2]
