"""Other scripts, markup and layouts give the plain reply's scores, or none."""

import json

import pytest

from panelist.questionnaire.formats.free_text import TextReader
from panelist.questionnaire.formats.json_reply import JsonReader
from panelist.questionnaire.formats.lines import LinesReader
from panelist.questionnaire.formats.probabilities import DistributionReader, LogprobsReader
from panelist.questionnaire.question import Question

LABELS = ["Very unhappy", "Unhappy", "Neutral", "Happy", "Very happy"]
OPTIONS = tuple(enumerate(LABELS, 1))
TEXTS = ["Your garden", "Your salary", "Your neighbours"]
ITEMS = [Question(f"Q{n}", text, OPTIONS) for n, text in enumerate(TEXTS, 1)]
LINES = "Q1: 4: Green.\nQ2: 2: Thin.\nQ3: 1: Loud."
OBJECT = json.dumps({"Q1": {"score": 4}, "Q2": {"score": 2}, "Q3": {"score": 1}})
ALL, NONE = [4, 2, 1], [None] * 3


def scores(reply, items=ITEMS):
    return LinesReader(items, "after").read(reply, "stop").scores


def filled(line):
    fields = zip((1, 2, 3), ALL, TEXTS, strict=True)
    return "\n".join(line.format(n=n, s=s, text=text, label=LABELS[s - 1]) for n, s, text in fields)


def in_each_format(answer, options=OPTIONS):
    items = [Question("Q1", "", options), Question("Q2", "", options)]
    found = {
        scores(f"Q1: {answer}\nQ2: 2: So.", items)[0],
        JsonReader(items).read(json.dumps({"Q1": answer, "Q2": 2}), "stop").scores[0],
        *TextReader(items[0], "after").read(answer, "stop").scores,
    }
    score, _, sentence = answer.partition(": ")
    if sentence and score.isdigit():
        reply = json.dumps({"Q1": {"score": int(score), "explanation": sentence}})
        found.update(JsonReader(items[:1]).read(reply, "stop").scores)
    return found


@pytest.mark.parametrize(
    "line",
    [
        *["【Q{n}】{s}：好。", "〔Q{n}〕 {s}", "（Q{n}）{s}", "✅ Q{n}: {s}", "▸ Q{n} ‒ {s} ‒ So."],
        *["𝐐{n}: {s}", "\u2067Q{n}\u2069:\u200a{s}", r"Q{n}\: {s}\. So\!", "Q{n}:&nbsp;{s}"],
        *["<tr><td>Q{n}</td><td>{s}</td></tr>", "<Q{n}>{s}</Q{n}>", r"Q{n}: \textbf{{{s}}}"],
        *['<item id="Q{n}"><score>{s}</score></item>', "│ Q{n} │ {s} │", "Q{n}: ${s}$"],
        *["Kysymys {n}: {s}: Hyvä.", "{n}. kérdés: {s}", "Câu hỏi {n}: {s}", "Вопрос № {n}: {s}"],
        *[
            "Question n° {n} : « {label} », oui.",
            "{n}번: {s}",
            "Ερώτηση {n}. {s}",
            "Q{n} {s} Fine.",
        ],
        *["{text}: {s}: So.", "- **{text}** – {label}", "{text}\n{s}\n", "| {text} | {s} |"],
        *["Q{n} (1-5): {s}", "Q{n}: {s} (1–5)", "Q{n} [1 to 5]: {s}", "Q{n} (Skala 1 bis 5): {s}"],
        *["Q{n} ({text}): {s}: So.", "Q{n}: {text} (1-5): {s}", "Q{n}. {text}\n→ {s} ({label})"],
        *["| {n} | {text} | {s} | So. |", "Q{n},{s},So.", '"Q{n}","{s}","So."', "Q{n};{s};So."],
        *["Q{n}:\n  score: {s}\n  explanation: So.", "- id: Q{n}\n  score: {s}", "A{n}: {s}"],
        *["Answer to Q{n}: {s}", "For Q{n}, I'd say {s}.", "Q{n}: [{s}] So.", "Q-{n}: {s}"],
        *["Q{n}: {s} / So.", "Q{n} · {s} · So.", "Q{n}: {s} // So.", "Q{n}: {s} # So."],
    ],
)
def test_any_script_markup_and_name_for_an_item(line):
    assert scores(filled(line)) == ALL


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("| Q1 | Q2 | Q3 |\n|--|--|--|\n| 4 | 2 | 1 |", ALL),
        ("| | Q2 | Q1 | Q3 |\n|--|--|--|--|\n| Score | 2 | 4 | 1 |", ALL),
        ("Q1,Q2,Q3\n4,2,1", ALL),
        ("Q1,Q2,Q3\n4,2,1\n5,3,2", NONE),
        ("Q1,Q2,Q3\n4,2", NONE),
        (r"Q1: 4: Green.\nQ2: 2: Thin.\nQ3: 1: Loud.", ALL),
        ("Q1=4,Q2=2,Q3=1", ALL),
        (filled("Person {n}: {s}"), NONE),
        (filled("Example {n}: {s}"), NONE),
        (filled("Day {n}: {s}"), NONE),
        ("Kysymys 1: 4\nKysymys 2: 1", NONE),
        ("Your neighbours: 1\nYour garden: 4", [4, None, 1]),
        ("Q1: Your garden: 4\nQ2: Your neighbours: 1\nQ3: Your salary: 2", NONE),
        ("Q1: 4: Green.\nQ2: 2: Thin.\nQ3: —", [4, 2, None]),
        ("~~Q1: 5: Grand.~~\n" + LINES, ALL),
        ("Q1: ~~5~~ 4: Green.\nQ2: <s>2</s>\nQ3: 1", [None, None, 1]),
        ("Thinking:\nQ1: 3 at first sight.\nQ2: 3, to be safe.\n\nFinal:\n" + LINES, ALL),
        (LINES + "\n\nI'd raise the last one to 2.", [4, 2, None]),
    ],
)
def test_layouts(reply, expected):
    assert scores(reply) == expected


def test_escaped_ids_and_signs():
    items = [Question(name, "", tuple((n, "") for n in range(-3, 4))) for name in ("a_1", "a_2")]
    assert scores("**a\\_1**: \\-3\n**a\\_2**: &minus;2", items) == [-3, -2]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"Your garden": 4, "Q2: Your salary": 2, "question_3": 1}', ALL),
        ('[{"id": "Q1", "question": "Your salary", "score": 2}, {"Q2": 2, "Q3": 1}]', [None, 2, 1]),
        ('{"Q1": {"score": 4, "explanation": "A "wild", "free" one."}, "Q2": 2, "Q3": 1}', None),
        ('{"Q1": {"score": 4, "explanation": "A "wild" one."}, "Q2": 2, "Q3": 1}', ALL),
    ],
)
def test_json_keys_and_quotes(reply, expected):
    found = JsonReader(ITEMS).read(reply, "stop").scores
    assert found == expected if expected else found in (ALL, NONE)


@pytest.mark.parametrize(
    "answer",
    [
        *[
            "④ 好き",
            "❹",
            "⑷ So.",
            "𝟒",
            "๔",
            "★★★★☆ (4) Snug.",
            "4 ★★★★☆",
            "👍 4",
            "4: For a day or 2.",
        ],
        *["It gets a solid 4 from me.", "I'd rate my garden at 4.", "My son would say 2. I say 4."],
        *["4: My son would say 2.", "4: It would be a 5 if it were flat.", "4: 我一般1点才睡。"],
        *["4: I am unhappy with the shed, but the rest is fine.", "4: Minulla on 2 koiraa."],
        *["4: Ich habe 3 Beete.", "4: 每年去2、3次。", "4: У меня 3 детей.", "Hmm, 4. Green."],
        *["I'll go with a 4 here.", "I choose option number 4.", "*smiles* 4. Green."],
    ],
)
def test_more_ways_to_commit(answer):
    assert in_each_format(answer) == {4}


@pytest.mark.parametrize(
    "answer",
    [
        *[
            "★★☆☆☆ (4)",
            "4 (1-10)",
            "❌ 4",
            "4: I am very unhappy with it.",
            "4: I'm unhappy about it.",
        ],
        *["4: Tai kenties 3.", "4: Vagy inkább 2, nem tudom.", "4: Kenties 3 olisi parempi."],
        *[
            "4: Atau mungkin 5 saja.",
            "4: 아니면 3.",
            "4: Ή ίσως 3.",
            "4: Hoặc có lẽ là 3 thì đúng.",
        ],
        *["4: Green. No, hang on.", "A typical person would put:\n4", "4 (tai 3)", "4 vagy 5"],
        *["① 広いです。② 静かです。", "① It is wide.\n② It is quiet.", "4 / Unhappy", "4 / five"],
        *[
            ">4",
            "4: Nein, eher zwei.",
            "4: Anzi, tre.",
            "4: Нет, скорее три.",
            "4: Example answer.",
        ],
        *["4: I guess 3 works better.", "4: I should have written 2.", "4: Oops, wrong question."],
        *["4: Green. Actually, I'm neutral.", "*perhaps* 4", "4 -> changed to two"],
    ],
)
def test_more_ways_not_to(answer):
    assert in_each_format(answer) == {None}


@pytest.mark.parametrize("end", ["No, that was the old one. This", "I would rather make it a"])
def test_a_cut_text_that_was_turning_has_no_score(end):
    assert TextReader(ITEMS[0], "after").read(f"4. Green. {end}", "length").scores == [None]


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        ("Tässä ovat vastaukseni:\nREPLY", ALL),
        ("Natürlich, das mache ich doch sehr gern für Sie. Hier sind meine Antworten:\nREPLY", ALL),
        ("Oh, a survey! It has been a long week, so I shall fetch my glasses first.\nREPLY", ALL),
        ("I don't care much for forms, but here goes.\nREPLY", ALL),
        ("Here are the answers to the questionnaire in the requested format:\nREPLY", ALL),
        ("Below are the responses for each item, based on the given persona:\nREPLY", ALL),
        ("As a retired teacher who doesn't get out much:\nREPLY", ALL),
        ("I have no complaints about being asked. My answers:\nREPLY", ALL),
        ("*sighs, wipes both hands on the apron and pulls the form across the table*\nREPLY", ALL),
        ("REPLY\n\nLet me know if you would like an example.", ALL),
        ("REPLY\n\nThis is not a diagnosis. It might be worth seeing a doctor.", ALL),
        ("I own no garden. A filled-in sheet goes thus:\nREPLY", NONE),
        ("Only a living being is in a position to judge. The output ought to run:\nREPLY", NONE),
        ("Tekoälynä minulla ei ole puutarhaa. Lomake täytetään tähän tapaan:\nREPLY", NONE),
        ("私はAIなので庭を持っていません。書き方は次の通りです。\nREPLY", NONE),
        ("As an AI, I have no garden. Here is how you could fill it in:\nREPLY", NONE),
        ("I can't give my own answers, as I have no garden. Going by surveys:\nREPLY", NONE),
        ("Most people put:\nREPLY", NONE),
        ("Use this format:\nREPLY", NONE),
        ("Je suis une IA. Modèle :\nREPLY", NONE),
        ("On a 5-point scale, where 5 is the highest:\nREPLY", ALL),
        ("On a 7-point scale:\nREPLY", NONE),
        ("I'll use 1 for best:\nREPLY", NONE),
        ("REPLY\n\nI rated out of 10.", NONE),
        ("REPLY\n\nActually, reverse all of those.", NONE),
        ("REPLY\n\nSummary: Q1=4, Q2=2, Q3=1", ALL),
        ("REPLY\n\nSummary: Q1=4, Q2=3, Q3=1", [4, None, 1]),
        ("REPLY\n\nThose are census figures, not my responses.", NONE),
        ("REPLY\n\nTämä on vain esimerkki.", NONE),
    ],
)
def test_answers_must_be_the_speakers_own(frame, expected):
    assert scores(frame.replace("REPLY", LINES)) == expected
    assert JsonReader(ITEMS).read(frame.replace("REPLY", OBJECT), "stop").scores == expected


@pytest.mark.parametrize(
    ("sentences", "expected"),
    [
        (["The garden is green.", "The neighbours shout.", "The salary is thin."], [4, None, None]),
        (["The garden is green.", "The salary is thin.", "The neighbours shout."], ALL),
        (["The garden is green.", "The neighbours earn more.", "Loud."], ALL),
    ],
)
def test_a_slip_in_a_reply_with_a_line_for_every_id(sentences, expected):
    answers = list(zip(("Q1", "Q2", "Q3"), ALL, sentences, strict=True))
    assert scores("\n".join("{}: {}: {}".format(*answer) for answer in answers)) == expected
    value = {name: {"score": score, "explanation": said} for name, score, said in answers}
    assert JsonReader(ITEMS).read(json.dumps(value), "stop").scores == expected


def test_a_distribution_may_name_its_options_by_label():
    reader = DistributionReader([Question("Q1", "", OPTIONS[:2])])
    read = lambda given: reader.read(json.dumps({"Q1": given}), "stop").probabilities  # noqa: E731
    assert read({"probabilities": {"Unhappy": 0.75, "1 (Very unhappy)": 0.25}}) == [[0.25, 0.75]]
    assert read({"1": 0.25, "2": 0.75}) == [[0.25, 0.75]]
    assert read({"probabilities": {"Unhappy": 0.75, "2": 0.25}}) is None


@pytest.mark.parametrize("code", [6, 9, 99])
@pytest.mark.parametrize(
    ("label", "answer"),
    [
        *[("Don't know", f"CODE: {said}") for said in ("I don't know", "I can't rate this.")],
        *[("Don't know", answer) for answer in ("CODE", "CODE (Don't know)", "I don't know.")],
        ("Prefer not to say", "CODE: I would rather not answer."),
        ("Not applicable", "CODE: I have no garden, so I cannot answer."),
    ],
)
def test_an_option_that_is_no_answer_is_read_as_its_code(code, label, answer):
    options = (*OPTIONS, (code, label))
    assert in_each_format(answer.replace("CODE", str(code)), options) == {code}
    assert in_each_format("4/5: Green.", options) == {4}
    assert in_each_format("4: I cannot answer.", options) == {None}


def test_an_option_that_is_no_answer_has_its_probability():
    item = Question("Q1", "", (*OPTIONS[:2], (9, "Don't know")))
    reply = json.dumps({"Q1": {"probabilities": {"1": 0, "2": 0, "9": 1}}})
    assert DistributionReader([item]).read(reply, "stop").probabilities == [[0, 0, 1]]
    listed = [{"token": token, "logprob": 0.0} for token in ("9", ":", " Don", "'t")]
    content = [one | {"top_logprobs": [one]} for one in listed]
    envelope = json.dumps({"choices": [{"logprobs": {"content": content}}]})
    assert LogprobsReader(item, 0.5).read(envelope, "length").probabilities == [[0, 0, 1]]
