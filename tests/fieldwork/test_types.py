"""Every type from a study to its rows, with a respondent whose answers are known."""

import json
import re

import pytest

import panelist
from panelist.errors import InputError

MODES = {3: "Bike", 1: "Car", 7: "Other", 9: "Not sure"}
REASONS = {1: "Cost", 2: "Time", 3: "Habit", 4: "Rain", 8: "Can't say"}
COMMUTE = {
    "name": "commute",
    "items": [
        {"id": "mode", "type": "choice", "text": "How do you go?", "options": MODES,
         "other": 7, "no_answer": 9},
        {"id": "back", "type": "choice", "text": "And back?", "options": MODES, "no_answer": 9},
        {"id": "km", "type": "number", "text": "How many km?", "min": 0, "max": 200},
        {"id": "why", "type": "multi", "text": "Why?", "options": REASONS,
         "other": 4, "no_answer": 8},
        {"id": "stay", "type": "multi", "text": "Why stay?", "options": REASONS, "no_answer": 8},
        {"id": "order", "type": "ranking", "text": "Rank these.", "options": REASONS, "max": 3},
        {"id": "split", "type": "allocation", "text": "Split 100.", "options": MODES, "total": 100},
        {"text": "How good is each?", "options": {1: "Bad", 2: "", 3: "Good"},
         "rows": {"bus": "The bus.", "tram": {"text": "The tram.", "reverse": True}}},
        {"id": "more", "type": "text", "text": "Anything else?"},
    ],
}  # fmt: skip
# By each question's text: what the respondent means, in labels.
MEANT = {
    "How do you go?": "Other",
    "And back?": "Not sure",
    "How many km?": 12.5,
    "Why?": ["Rain", "Cost"],
    "Why stay?": ["Can't say"],
    "Rank these.": ["Habit", "Cost", "Time"],
    "Split 100.": {"Car": 70, "Bike": 30},
    "The bus.": "Bad",
    "The tram.": "Bad",
    "Anything else?": "Yes: fares.",
}
WORDS = {"How do you go?": "ferry", "Why?": "hail"}
ROWS = {
    "mode": {"score": 7, "answer_label": "Other", "answer_text": "ferry"},
    "back": {"answer_label": "Not sure", "status": "no_answer"},
    "km": {"answer_number": 12.5},
    "why": {"answer_codes": [1, 4], "answer_text": "hail"},
    "stay": {"answer_label": "Can't say", "status": "no_answer"},
    "order": {"answer_codes": [3, 1, 2]},
    "split": {"answer_codes": [1, 3, 7, 9], "answer_amounts": [70, 30, 0, 0]},
    "bus": {"score": 1, "keyed_score": 1, "subscale": "commute", "answer_label": "Bad"},
    "tram": {"score": 1, "keyed_score": 3, "subscale": "commute", "answer_label": "Bad"},
    "more": {"answer_text": "Yes: fares."},
}


def shown(prompt):
    """Each question's id, text and numbers by label, as the prompt has them."""
    for part in prompt.split("\n\n"):
        for name, text in re.findall(r"^(\w+): (.+)$", part, re.MULTILINE):
            options = re.findall(r"^ *(\d+) = (.+)$", part if " = " in part else prompt, re.M)
            if text in MEANT:
                yield name, text, {label: int(code) for code, label in options}


def respond(asked):
    prompt, answers, lines = asked.body["messages"][-1]["content"], {}, []
    for name, text, codes in shown(prompt):
        meant = MEANT[text]
        if isinstance(meant, dict):
            value = {code: meant.get(label, 0) for label, code in codes.items()}
            said = ", ".join(f"{code}={amount}" for code, amount in value.items())
        else:
            labels = meant if isinstance(meant, list) else [meant]
            value = [codes.get(label, label) for label in labels]
            notes = [f" [{WORDS[text]}]" if text in WORDS else "", *[""] * 2]
            said = ", ".join(f"{code}{note}" for code, note in zip(value, notes, strict=False))
            value = value if isinstance(meant, list) else value[0]
        answers[name] = {"answer": value, "other": WORDS.get(text, "")}
        lines.append(said if name == "Item" else f"{name}: {said}")
    return json.dumps(answers) if "response_format" in asked.body else "\n".join(lines)


def one(study, **changes):
    keys = {"instruments": [COMMUTE], "personas": [{"role": "cook"}], "prompt": "You cook."}
    return study(factors=None, **keys | changes)


def filled(row):
    kept = ("score", "keyed_score", "subscale", *(name for name in row if "answer_" in name))
    found = {name: row[name] for name in kept if row[name] is not None}
    return found | ({} if row["status"] == "ok" else {"status": row["status"]})


def test_what_a_respondent_means_comes_back_however_it_is_asked(study, out, provider):
    provider.script = respond
    mixed = {"option_order": "shuffled", "item_order": "shuffled", "renumber": True}
    variants = {
        "lines": {},
        "json": {"format": "json", "explanation": "before"},
        "mixed": mixed,
        "reversed": {"option_order": "reversed", "explanation": "none"},
        "single": {"format": "json", "presentation": "single", **mixed},
        "turns": {"presentation": "sequential", "option_order": "reversed", "renumber": True},
        "text": {"presentation": "single", "format": "text", **mixed},
    }
    rows = panelist.run(one(study, variants=variants), out=out).answers.to_dicts()
    assert len(rows) == len(variants) * len(ROWS)
    for row in rows:
        assert filled(row) == ROWS[row["item"]], row["variant"]
    orders = {(row["variant"], row["item"]): row["options_shown"] for row in rows}
    assert orders["lines", "mode"] is None is orders["reversed", "km"]
    assert orders["reversed", "mode"] == [9, 7, 1, 3]


def test_an_allocation_off_its_total_is_asked_again(study, out, provider):
    provider.script = lambda asked: respond(asked).replace("=70", "=60", asked.number == 1)
    rows = panelist.run(one(study), out=out).answers.to_dicts()
    assert [filled(row) for row in rows] == list(ROWS.values())
    assert {row["attempt"] for row in rows} == {2}


def test_a_choice_is_drawn_from_stated_probabilities(study, out, provider):
    def stated(asked):
        (name, _, codes), *_ = shown(asked.prompt)
        chances = {code: float(label == "Car") for label, code in codes.items()}
        return json.dumps({name: {"probabilities": chances}})

    provider.script = stated
    ask = {"format": "distribution", "option_order": "reversed", "renumber": True}
    back = COMMUTE | {"items": COMMUTE["items"][1:2]}
    (row,) = panelist.run(one(study, instruments=[back], ask=ask), out=out).answers.to_dicts()
    assert (row["score"], row["answer_label"], row["probabilities"]) == (1, "Car", [1, 0, 0, 0])


KIDS = {"id": "kids", "type": "choice", "text": "Children?", "options": {1: "0", 2: "1-2"}}


@pytest.mark.parametrize(
    ("item", "ask", "message"),
    [
        (COMMUTE["items"][2], {"format": "distribution"}, "km of commute is a number"),
        (COMMUTE["items"][0], {"format": "distribution"}, "no room for the words"),
        (KIDS, {"format": "logprobs", "presentation": "single"}, "start of another's label"),
        (KIDS, {"format": "similarity", "presentation": "single"}, "takes only ratings"),
        (KIDS, {"template": "old.j2"}, "lays out only plain ratings"),
        (KIDS, {"wording": {"commute": {"name": "b", "items": [KIDS | {"type": "multi"}]}}},
         "their types"),
    ],
)  # fmt: skip
def test_what_cannot_work_is_refused_when_planned(study, tmp_path, item, ask, message):
    (tmp_path / "old.j2").write_text("{% for i in items %}{{ i.id }}: {{ i.text }}{% endfor %}")
    with pytest.raises(InputError, match=message):
        panelist.plan(one(study, instruments=[COMMUTE | {"items": [item]}], ask=ask))
