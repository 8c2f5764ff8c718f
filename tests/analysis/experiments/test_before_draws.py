"""Questions that are asked before a flow's draw takes effect."""

import pytest

import panelist
from panelist.questionnaire.routing.exposure import later_draws
from panelist.questionnaire.routing.script import Script

ITEMS = [
    {"id": "Q1", "text": "Before?"},
    {"id": "good", "type": "display", "text": "Good news."},
    {"id": "bad", "type": "display", "text": "Bad news."},
    {"id": "Q2", "text": "After?"},
]
PICK = {"block": "arm", "pick": 1, "even": True, "items": ["good", "bad"]}
DRAW = {"set": {"arm": {"one_of": ["a", "b"]}}}
BRANCHES = [{"if": "arm == 'a'", "items": ["good"]}, {"if": "arm == 'b'", "items": ["bad"]}]


def survey(flow, items=ITEMS):
    options = {1: "Low", 2: "Some", 3: "High"}
    return {"name": "news", "total": False, "options": options, "items": items, "flow": flow}


def test_a_question_before_the_draw_is_neither_affected_nor_tested(study, provider, out):
    def script(asked):
        return asked.answer(1 + ("Good news" in asked.prompt) + ("#0" in asked.prompt))

    provider.script = script
    people = [{"kind": f"#{n % 3}{n}"} for n in range(12)]
    keys = {"personas": people, "factors": None, "prompt": "{{ persona.kind }}"}
    data = panelist.run(study(instruments=[survey(["Q1", PICK, "Q2"])], **keys), out)
    assert set(data.answers.filter(item="Q1", arm="good")["score"]) == {1, 2}
    (result,) = panelist.effects(data)
    assert result.outcome == "Q2" and result.effects[0].p_adjusted == result.effects[0].p
    assert "cannot have affected them: Q1." in result.warnings[0]
    (check,) = panelist.effects(data, outcome="Q1")
    assert not check.effects[0].is_clear and "and no effect" in check.warnings[0]


def test_items_that_are_asked_alone_need_no_new_page(study, provider, out):
    path = study(instruments=[survey(["Q1", PICK, "Q2"])], ask={"presentation": "single"})
    assert panelist.run(path, out).answers["status"].to_list() == ["ok"] * 8


@pytest.mark.parametrize(
    ("flow", "before"),
    [
        ([DRAW, "Q1", *BRANCHES, "Q2"], ["Q1"]),
        (
            [{"pick": 1, "items": [{"set": {"arm": n}} for n in "ab"]}, "Q1", *BRANCHES, "Q2"],
            ["Q1"],
        ),
        ([{"shuffle": True, "items": ["Q1", PICK]}, "Q2"], []),
        ([DRAW, {"if": "arm == 'a'", "end": True}, "Q1", "good", "bad", "Q2"], []),
        (["Q1", DRAW, "good", "bad", "Q2"], []),
    ],
)
def test_a_draw_takes_effect_where_it_first_changes_what_is_shown(flow, before):
    later = later_draws(Script(panelist.Instrument(**survey(flow)), "news"))
    assert [item for item, draws in later.items() if draws] == before


def test_a_shuffled_neighbour_may_follow_a_piped_draw():
    items = [ITEMS[0], {"id": "Q2", "text": "Is {{ word }} fair?"}]
    flow = [DRAW, {"set": {"word": "plan {{ arm }}"}}, "Q1", "Q2"]
    script = Script(panelist.Instrument(**survey(flow, items)), "news")
    assert later_draws(script)["Q1"] == {"arm"} and not later_draws(script, shuffle=True)["Q1"]
