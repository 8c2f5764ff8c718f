"""A respondent's way through a flow, without a study or a model."""

from collections import Counter

import pytest

from panelist import InputError, Instrument
from panelist.questionnaire.routing.chance import Chance
from panelist.questionnaire.routing.checks import mistakes
from panelist.questionnaire.routing.interview import Interview, assigned
from panelist.questionnaire.routing.script import Script

MODES = {1: "Car", 2: "Bus", 3: "Bike", 9: "Not sure"}
REASONS = {1: "Cost", 2: "Time", 3: "Habit"}
TYPED = {
    "mode": {"type": "choice", "options": MODES, "no_answer": [9], "other": [3]},
    "km": {"type": "number"},
    "why": {"type": "multi", "options": REASONS},
    "order": {"type": "ranking", "options": REASONS},
    "split": {"type": "allocation", "options": REASONS, "total": 100},
    "more": {"type": "text"},
}
GIVEN = {
    "mode": 2, "km": 12.0, "why": (1, 3), "order": (2, 3, 1), "split": {1: 60.0, 2: 40.0, 3: 0.0},
    "more": "{{ 7*7 }}\nb: 2",
}  # fmt: skip
DISPLAY = {"type": "display"}


def script(items, flow=None):
    """`items` are ids, or {id: keys}."""
    items = items if isinstance(items, dict) else {name: {} for name in items}
    listed = [{"id": name, "text": name} | keys for name, keys in items.items()]
    return Script(Instrument(name="s", options={1: "No", 2: "Yes"}, items=listed, flow=flow), "s")


def walk(one, given=None, seed="", variables=None, **keys):
    """The items of each page, and the status of each item that is on none."""
    ids, pages, skipped = one.instrument.ids, [], []
    step = Interview(one, Chance(str(seed)), variables or {}, **keys)
    while True:
        skipped += [(ids[index], status) for index, status in step.skipped]
        if not step.shown:
            asked = [ids[shown.index] for page in pages for shown in page]
            answered = sorted(item.id for item in one.instrument.answered)
            assert sorted([*asked, *(name for name, _ in skipped)]) == answered
            return pages, dict(skipped)
        pages.append(step.shown)
        step = step.after([(given or {}).get(ids[shown.index], 1) for shown in step.shown])


def texts(pages):
    return [" ".join(shown.text for shown in page) for page in pages]


@pytest.mark.parametrize(
    ("template", "printed"),
    [
        ("{{ answers.mode }} {{ answers.mode.code }} {{ answers.km }}", "Bus 2 12"),
        ("{{ answers.why }}; {{ answers.order[0] }}", "Cost, Habit; Time"),
        ("{{ answers.split }}; {{ answers.split[2] + 1 }}", "Cost: 60, Time: 40, Habit: 0; 41"),
        ("{{ answers.more }}", "{{ 7*7 }} b: 2"),
        ("{{ answers.mode == 2 }} {{ answers.mode in [1, 3] }}", "True False"),
        ("{{ answers.mode == 'Bus' }} {{ answers.mode|lower }}", "True bus"),
        ("{{ 3 in answers.why }} {{ 2 in answers.why }} {{ answers.why|length }}", "True False 2"),
        ("{{ answers.why == [1, 3] }} {{ answers['km'] / 8 }}", "True 1.5"),
        ("[{{ answers.no }}{{ answers.no + 1 }}{{ answers.no[0] }}]", "[]"),
        ("{{ answers.no == 1 }} {{ answers.no != 1 }} {{ 1 in answers.no }}", "False True False"),
        ("{{ answers.no < 3 }} {{ 3 <= answers.no }} {{ answers.no|int(5) }}", "False False 5"),
        ("{{ answers.no is shown }} {{ answers.no is answered }}", "False False"),
        ("{{ answers.km is shown }} {{ answers.km is answered }}", "True True"),
    ],
)
def test_an_answer_prints_as_its_label_and_equals_its_code(template, printed):
    one = script(TYPED | {"no": {"if": "false"}, "b": {"text": template}})
    assert walk(one, GIVEN)[0][-1][-1].text == printed


def test_dont_know_is_an_answer_but_no_point_of_the_scale():
    text = "{{ answers.mode }} {{ answers.mode == 9 }} {{ answers.mode > 1 }}"
    one = script(TYPED | {"b": {"text": text + " {{ answers.mode is answered }}"}})
    assert walk(one, GIVEN | {"mode": 9})[0][-1][-1].text == "Not sure True False True"


@pytest.mark.parametrize(
    ("condition", "pages"),
    [
        ("answers.a == 1", ["a b", "c d"]),
        ("answers.a == 2", ["a b", "d"]),
        ("age > 30", ["a b c d"]),
        ("age < 30 and answers.a == 1", ["a b d"]),
        ("answers.a is shown", ["a b c d"]),
    ],
)
def test_only_an_answer_that_is_needed_ends_a_page(condition, pages):
    one = script({"a": {}, "b": {}, "c": {"if": condition}, "d": {}})
    assert texts(walk(one, variables={"age": 40})[0]) == pages


def test_a_field_waits_for_its_answers_without_a_page_of_its_own():
    def count(item):
        return {"set": {"n": "{{ n + 1 }}"}, "if": f"answers.{item} == 2"}

    flow = [{"set": {"n": 0, "k": "x"}}, "a", count("a"), "b", count("b"), "c", count("c"), "d"]
    flow.insert(3, {"set": {"k": "{{ k }}y"}})
    one = script(
        {"a": {}, "b": {}, "c": {"text": "{{ k }}"}, "d": {"text": "{{ n }} {{ k }}"}}, flow
    )
    assert texts(walk(one, {"a": 2, "c": 2})[0]) == ["a b xy", "2 xy"]
    assert walk(one, {"b": None})[1] == {"d": "not_reached"}


def test_what_needs_a_lost_answer_is_lost_and_the_rest_is_asked():
    items = {
        "a": {},
        "b": {"if": "answers.a == 1"},
        "c": {"text": "{{ answers.a|default('x') }}"},
        "d": {"if": "answers.b is shown"},
        "e": {"options_if": {1: "answers.a == 1"}},
        "f": {"if": "answers.a is not answered"},
        "g": {"if": "false and answers.a == 1"},
        "h": {"if": "answers.a is shown"},
    }
    pages, skipped = walk(script(items), {"a": None})
    assert texts(pages) == ["a", "h"]
    assert skipped == dict.fromkeys("bcdef", "not_reached") | {"g": "not_shown"}


@pytest.mark.parametrize(("given", "status"), [(1, "not_shown"), (None, "not_reached")])
def test_an_end_settles_all_that_follows(given, status):
    branch = {"if": "answers.a == 1", "items": [{"end": True}]}
    assert walk(script("abc", ["a", branch, "b", "c"]), {"a": given})[1] == {
        "b": status,
        "c": status,
    }


def test_no_question_is_asked_without_the_text_that_leads_to_it():
    one = script({"a": {}, "story": DISPLAY | {"if": "answers.a == 2"}, "b": {}, "c": {}})
    assert [shown.lead for shown in walk(one, {"a": 2})[0][1]] == ["story", ""]
    assert [shown.lead for shown in walk(one, {"a": 2}, keeps_leads=True)[0][1]] == ["story"] * 2
    assert walk(one, {"a": None})[1] == {"b": "not_reached", "c": "not_reached"}


def test_a_template_that_fails_loses_its_item():
    one = script({"km": TYPED["km"], "b": {"if": "1 / answers.km > 1"}, "c": {}})
    assert walk(one, {"km": 0.0})[1] == {"b": "template_error"}


def test_options_are_carried_forward():
    carried = {code: f"{code} in answers.why" for code in (1, 2)}
    best = {"type": "choice", "options": {1: "Cost", 2: "Time"}, "options_if": carried}
    one = script({"why": TYPED["why"], "best": best})
    assert walk(one, {"why": (2, 3), "best": 2})[0][1][0].options == ((2, "Time"),)
    assert walk(one, {"why": (3,)})[1] == {"best": "not_shown"}


def test_orders_and_subsets_are_uniform_and_keep_what_is_fixed():
    options = {"type": "choice", "options": MODES, "shuffle": True, "pick": 2, "fixed": [9]}
    flow = [{"items": list("abcd"), "shuffle": True, "pick": 2, "fixed": ["a"]}]
    one = script({"a": options, "b": {}, "c": {}, "d": {}}, flow)
    pages = [walk(one, seed=seed)[0][0] for seed in range(600)]
    orders = Counter(texts(pages))
    shown = Counter(tuple(dict(page[0].options)) for page in pages)
    assert {order[0] for order in orders} == {"a"} and {codes[2:] for codes in shown} == {(9,)}
    for counts in (orders, shown):
        assert len(counts) == 6 and min(counts.values()) > 70


@pytest.mark.parametrize(("personas", "repeats"), [(12, 1), (1, 12), (6, 2)])
def test_even_picks_are_balanced_also_within_each_other(personas, repeats):
    def arms(field, *inner):
        each = [{"items": [{"set": {field: level}}, *inner]} for level in "xy"]
        return {"pick": 1, "even": True, "items": each}

    three = {"block": "g", "pick": 1, "even": True, "items": ["a", "b", "c"]}
    one = script("abc", [arms("outer", arms("inner")), three])
    chances = [Chance(f"{p} {r}", "", p, r) for p in range(personas) for r in range(repeats)]
    drawn = [assigned(one, chance, {}) for chance in chances]
    assert Counter(row["g"] for row in drawn) == dict.fromkeys("abc", 4)
    assert Counter(row["outer"] for row in drawn) == {"x": 6, "y": 6}
    if 1 in (personas, repeats):
        assert set(Counter((row["outer"], row["inner"]) for row in drawn).values()) == {3}


def test_shuffled_items_stay_after_those_that_they_need():
    one = script({"a": {}, "b": {}, "c": {"if": "answers.a == 1"}, "d": {}})
    orders = {" ".join(texts(walk(one, seed=seed, shuffle=True)[0])) for seed in range(40)}
    assert orders == {"a b c d", "b a c d", "a b d c", "b a d c"}


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("answers.z == 1", "answer to z, which is not asked before"),
        ("answers.b == 1", "answer to b, which is not asked before"),
        ("answers.modes == 1", "Did you mean 'mode'"),
        ("answers.mode in [1, 4]", "mode has no option 4"),
        ("-1 in answers.why", "why has no option -1"),
        ("answers.mode == 'car'", "no option 'car'"),
        ("answers.why == 2", "2 in answers.why"),
        ("answers.km == '5'", "km is a number"),
        ("answers.why in [1, 2]", "1 in answers.why"),
        ("answers.mode == 1 or 2", "2 stands by itself"),
        ("answers.mode == true", "no option True"),
        ("answers.split[9] > 3", "split has no option 9"),
        ("answers.order[3] == 1", "always empty"),
        ("answers.why > 1", "neither above nor below"),
        ("mode == 1", "Write answers.mode"),
        ("late == 1", "set only later"),
        ("answers.mode = 1", "item b, `if`"),
        ("answers[late]", "written out"),
    ],
)
def test_a_condition_that_cannot_work_is_found(condition, message):
    with pytest.raises(InputError, match=message):
        one = script(
            TYPED | {"b": {"if": condition}, "z": {}}, [*TYPED, "b", {"set": {"late": 1}}, "z"]
        )
        raise next(mistakes(one, []))


@pytest.mark.parametrize(("fixed", "found"), [([], 1), (["a"], 0), (["b"], 1), (["b", "c"], 0)])
def test_a_shuffle_must_keep_an_item_after_the_one_that_it_needs(fixed, found):
    flow = [{"items": list("abc"), "shuffle": True, "fixed": fixed}]
    assert (
        len([*mistakes(script({"a": {}, "b": {"if": "answers.a == 1"}, "c": {}}, flow), [])])
        == found
    )


def test_an_item_in_several_places_is_asked_at_the_first_that_is_reached():
    first = {"if": "answers.a == 1", "items": ["b", "c"]}
    stop = {"end": True, "if": "answers.a == 3"}
    items = {"a": TYPED["mode"], "b": {}, "c": {"if": "answers.b == 1"}, "d": {}}
    one = script(items, ["a", first, stop, "d", {"items": ["b", "c"]}])
    assert not list(mistakes(one, []))
    assert texts(walk(one, {"a": 1})[0]) == ["a", "b", "c d"]
    assert texts(walk(one, {"a": 2})[0]) == ["a", "d b", "c"]
    assert walk(one, {"a": 1, "b": 2})[1] == {"c": "not_shown"}
    assert walk(one, {"a": 3})[1] == dict.fromkeys("bcd", "not_shown")
    assert walk(one, {"a": None})[1] == dict.fromkeys("bcd", "not_reached")


def test_a_block_in_two_branches_shows_what_its_column_says():
    arm = {"block": "arm", "pick": 1, "items": ["b", "c"]}
    one = script("abc", ["a", *({"if": f"answers.a == {n}", "items": [arm]} for n in (1, 2))])
    for seed in range(20):
        shown = texts(walk(one, {"a": 1 + seed % 2}, seed)[0])[1]
        assert shown == assigned(one, Chance(str(seed)), {})["arm"]


@pytest.mark.parametrize(
    ("flow", "expected"),
    [
        ([{"shuffle": True, "items": ["a", "b"]}], True),
        ([{"pick": 1, "items": ["a", "b"]}], True),
        ([{"pick": 1, "items": ["a", {"set": {"x": 1}}]}, "b"], True),
        ([{"pick": 1, "items": ["a", "b", {"set": {"x": 1}}]}], False),
        ([{"shuffle": True, "items": ["a", {"end": True}]}, "b"], False),
        ([{"if": "persona.age > 17", "items": ["a", "b"]}], False),
    ],
)
def test_a_flow_knows_whether_everybody_is_asked_something(flow, expected):
    assert script("ab", flow).always_asks is expected
