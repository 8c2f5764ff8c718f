"""Options whose labels are other numbers than their codes."""

import pytest

import panelist
from panelist.design.prompts.grid import Grid
from panelist.errors import InputError
from panelist.questionnaire.option_numbers import unambiguous

CHILDREN = {1: "0", 2: "1", 3: "2", 4: "3 or more"}


def asking(study, options=CHILDREN, **keys):
    items = [{"id": "Q1", "text": "How many children have you?"}]
    instrument = {"name": "family", "options": options, "items": items}
    return study(instruments=[instrument], factors=None, prompt="{{ persona.role }}", **keys)


def two_children(asked):
    """The student answers with the label, and the professor with the number before it."""
    number = next(number for number, label in asked.options.items() if label == "2")
    return asked.answer(2 if "student" in asked.prompt else number)


def test_the_label_and_the_number_shown_give_one_score(study, out, provider):
    provider.script = two_children
    answers = panelist.run(asking(study, ask={"format": ["lines", "json"]}), out).answers
    assert answers.select("score", "answer_label").rows() == [(3, "2")] * 4


def test_a_label_gives_no_score_where_the_options_are_numbered_anew(study, out, provider):
    provider.script = two_children
    ask = {"option_order": "reversed", "renumber": True}
    path = asking(study, {1: "1", 2: "2", 3: "3", 4: "4"}, ask=ask)
    answers = panelist.run(path, out, keep_going=True).answers.sort("role")
    assert answers.select("score", "status").rows() == [(2, "ok"), (None, "invalid")]


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (["Not at all", *"123456789", "Fully"], range(11)),
        (["Never", "1 time", "2 times", "More often"], [0, 1, 2, 3]),
        (["Bad (0)", "Fair (1)", "Good (2)"], [0, 1, 2]),
        (["$0", "$1", "$5"], [0, 1, 5]),
        (["5", "4", "3", "2", "1"], [5, 4, 3, 2, 1]),
        (["0.5", "1", "1.5", "2"], [11, 12, 13, 14]),
        (["1", "2", "3 or more"], [1, 2, 3]),
        (["10", "20", "30"], [1, 2, 3]),
        (["None", "1-2", "3 to 5"], [1, 2, 3]),
        (["1 day", "1 week", "1 month"], [1, 2, 3]),
    ],
)
def test_the_numbers_shown(labels, numbers):
    assert unambiguous(tuple(enumerate(labels, 1))) == tuple(zip(numbers, labels, strict=True))


def test_no_answer_keeps_its_code():
    options = (*CHILDREN.items(), (99, "Don't know"))
    assert [number for number, _ in unambiguous(options, (99,))] == [0, 1, 2, 3, 99]


def test_a_model_that_chooses_among_labels_keeps_its_calls(study):
    path = asking(study, models=[{"name": "any", "backend": "embedded"}])
    (page,) = Grid(panelist.Study.load(path)).forms[0].pages((0,), None)
    assert page.questions[0].options == tuple(CHILDREN.items())


def test_what_cannot_show_other_numbers_is_refused(study, tmp_path):
    ask = {"format": "logprobs", "presentation": "single"}
    with pytest.raises(InputError, match="weighs one digit"):
        panelist.plan(asking(study, {1: "0", 2: "1", 3: "10"}, ask=ask))
    (tmp_path / "own.j2").write_text("1 = 0, 2 = 1. {{ items[0].id }}: {{ items[0].text }}")
    with pytest.raises(InputError, match="does not print the options' numbers"):
        panelist.plan(asking(study, ask={"template": "own.j2"}))
