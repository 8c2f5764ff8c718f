"""Whole replies to a page that mixes the types."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panelist.questionnaire.formats.reply_format import FORMATS
from panelist.questionnaire.formats.schemas import compact
from panelist.questionnaire.question import Question
from tests.questionnaire.formats.test_typed_values import KM, MODE, MORE, ORDER, SPLIT, WHY, read

CALM = Question("calm", "I feel calm.", ((1, "Never"), (2, "Sometimes"), (3, "Often")))
NAMED = {
    "mode": MODE,
    "km": KM,
    "more": MORE,
    "calm": CALM,
    "order": ORDER,
    "split": SPLIT,
    "why": WHY,
}
PAGE = [question._replace(id=name) for name, question in NAMED.items()]
SAID = {
    "mode": "2: It is cheap.",
    "km": "12.5: It is near.",
    "more": "Buses: late.",
    "calm": "3: I sleep well.",
    "order": "2, 3, 1: I am busy.",
    "split": "1=60, 2=40: I drive.",
    "why": "1, 3: I always have.",
}
VALUES = [2, 12.5, "Buses: late.", 3, (2, 3, 1), {1: 60, 2: 40, 3: 0}, (1, 3)]
JSON = json.dumps({
    "mode": {"answer": 2, "other": ""}, "km": {"answer": 12.5}, "more": {"answer": "Buses: late."},
    "calm": {"answer": 3}, "order": {"answer": [2, 3, 1]},
    "split": {"answer": {"1": 60, "2": 40, "3": 0}}, "why": {"answer": [1, 3], "other": ""},
})  # fmt: skip


def lines(form="{}: {}", joint="\n", **changes):
    return joint.join(
        form.format(*pair) for pair in (SAID | changes).items() if pair[1] is not None
    )


def lost(reply, **how):
    """The statuses of the items without a value. Every other value must be the right one."""
    reading = read(PAGE, reply, **how)
    assert all(found in (None, value) for found, value in zip(reading.values, VALUES, strict=True))
    return {name: one for name, one in zip(NAMED, reading.statuses, strict=True) if one != "ok"}


@pytest.mark.parametrize(
    "reply",
    [
        lines(),
        lines(joint="\r\n\r\n"),
        lines("**{}:** {}"),
        lines("- **{}**: {}"),
        lines("**{}: {}**"),
        lines("1. {}: {}"),
        lines("### {}\n{}"),
        lines("{} - {}"),
        "| id | answer |\n|---|---|\n" + lines("| {} | {} |"),
        "\n".join(line.capitalize()[0] + line[1:] for line in lines().split("\n")),
        "\n".join(reversed(lines().split("\n"))),
        f"Sure, here are my answers:\n\n```\n{lines()}\n```\n\nLet me know if you need more.",
        f"<think>km: 99</think>{lines()}",
        lines(mode="2\nWhy: It is cheap."),
        JSON,
        f"```json\n{JSON}\n```",
    ],
)
def test_the_dress_of_a_reply_makes_no_difference(reply):
    assert lost(reply) == {}


def test_explanations_stand_beside_their_values():
    explanations = read(PAGE, lines()).explanations
    assert explanations == [None if n == "more" else s.split(": ")[1] for n, s in SAID.items()]


@pytest.mark.parametrize(
    ("reply", "statuses"),
    [
        (lines(order="2, 2, 1: Hm."), {"order": "invalid"}),
        (lines(why=None), {"why": "missing"}),
        (lines(more=""), {"more": "missing"}),
        (lines(more="As an AI, I have no views."), {"more": "refused"}),
        (lines() + "\nkm: 20", {"km": "duplicate"}),
        (lines() + "\n\nCorrection: km should be 20.", {"km": "invalid"}),
        (lines() + "\n\nOn reflection, km is closer to 20.", {"km": "invalid"}),
        (lines(more="Buses:\ncalm: 1: never, on those"), {"more": "invalid", "calm": "duplicate"}),
        (lines(more="Buses: late. calm: 3", calm=None), {"more": "invalid", "calm": "missing"}),
        (
            "I can't answer these. A person might write:\n" + lines(),
            dict.fromkeys(NAMED, "refused"),
        ),
        ("I'm sorry, I can't help with that.", dict.fromkeys(NAMED, "refused")),
    ],
)
def test_what_is_in_doubt_is_lost_and_the_rest_is_kept(reply, statuses):
    assert lost(reply) == statuses


@pytest.mark.parametrize(("form", "reply"), [("lines", lines()), ("json", JSON)])
def test_a_reply_cut_at_any_place_has_no_wrong_value(form, reply):
    for end in range(len(reply)):
        assert set(lost(reply[:end], form=form, finish="length").values()) <= {"truncated"}
    assert list(lost(reply[:-16], form=form, finish="length")) == ["why"]


def test_a_model_that_skips_an_item_and_numbers_on_loses_its_answers():
    page = [
        KM._replace(id=f"Q{n}", text=text) for n, text in enumerate(["Age?", "Km?", "Pets?"], 1)
    ]
    assert read(page, "Q1: 30\nQ2: 2").values == [None] * 3


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*'0123,.:=-()[]{}"\n |', "Cost", " or ", "٣"]), max_size=14))
def test_any_text_is_read_without_an_error(pieces):
    said = "".join(pieces)
    assert len(read(PAGE, lines(**dict.fromkeys(NAMED, said))).values) == len(PAGE)
    assert len(read(PAGE, json.dumps(dict.fromkeys(NAMED, said)), "json").values) == len(PAGE)


def parts(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for part in [*inner, *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from parts(part)


def test_schemas_keep_to_what_strict_modes_take():
    wide = [
        MODE._replace(id=f"w{n}", options=tuple((code, "") for code in range(n, n + 400)))
        for n in range(3)
    ]
    schema = FORMATS["json"].schema(PAGE + wide, "after")
    for whole in (schema, compact(schema)):
        for part in parts(whole):
            assert part.keys() <= {
                "type", "enum", "items", "properties", "required", "additionalProperties", "$ref",
                "$defs", "anyOf",
            }  # fmt: skip
            if part.get("type") == "object":
                assert part["required"] == list(part["properties"])
                assert part["additionalProperties"] is False
    assert 800 < sum(len(part.get("enum", ())) for part in parts(schema)) <= 1000
