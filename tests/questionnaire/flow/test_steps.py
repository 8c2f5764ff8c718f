"""How a flow is written, and which of its draws become columns."""

import pytest

from panelist import InputError, Instrument


def survey(flow, ids="ab"):
    items = [{"id": name, "text": name} for name in ids]
    return Instrument(name="s", options={1: "No", 2: "Yes"}, items=items, flow=flow)


def arms(field="frame", **keys):
    return {"pick": 1, "items": [{"set": {field: "gain"}}, {"set": {field: "loss"}}]} | keys


@pytest.mark.parametrize("ending", ["yaml", "json"])
def test_a_flow_is_saved_and_loaded_whole(tmp_path, ending):
    draws = {"set": {"Anchor": {"random": [1, 3]}, "c": {"one_of": ["x", "y"]}, "k": "1", "e": ""}}
    flow = ["a", {"end": True, "if": "answers.a == 1"}, draws, arms(block="arm"), {"items": ["b"]}]
    one = survey(flow)
    one.save(path := tmp_path / f"s.{ending}")
    assert Instrument.load(path) == one
    assert one.model_dump(exclude_defaults=True)["flow"][1] == flow[1]
    assert one.recorded == {
        "Anchor": (1, 2, 3), "c": ("x", "y"), "arm": ("1", "2"), "frame": ("gain", "loss"),
    }  # fmt: skip


@pytest.mark.parametrize(
    ("flow", "message"),
    [
        (["a"], "leaves out b"),
        (["a", "b", "a"], "'a' twice"),
        (["a", "B"], "Did you mean 'b'"),
        ([{"items": ["a", "b"], "pik": 1}], "Did you mean 'pick'"),
        ([{"items": ["a", "b"], "pick": 2, "fixed": ["a"]}], "only 1 to pick"),
        ([{"items": ["a", "b"], "shuffle": True, "fixed": ["c"]}], "`fixed` lists 'c'"),
        ([{"items": ["a", "b"], "even": True}], "`even` needs `pick`"),
        (["a", "b", {"set": {"my field": 1}}], "cannot print a field"),
        (["a", "b", {"set": {"x": {"random": [3, 1]}}}], "lowest number first"),
        (["a", "b", {"set": {"x": [1, 2]}}], "one_of"),
        (["a", "b", arms(block="frame")], "so is a field"),
        (["a", "b", arms(block="A")], "names an item"),
    ],
)
def test_a_mistake_is_named(flow, message):
    with pytest.raises(InputError, match=message):
        survey(flow)


YES, NO = {"if": "answers.a == 2"}, {"if": "answers.a == 1"}
COIN = {"set": {"r": {"random": [1, 2]}}}


@pytest.mark.parametrize(
    ("steps", "columns"),
    [
        ([{"set": {"frame": "gain"}}], []),
        ([{"set": {"frame": ""}}, arms(**YES)], ["frame"]),
        ([{"set": {"frame": "none"}}, arms()], ["frame"]),
        ([{"set": {"frame": "none"}}, arms(**YES)], []),
        ([arms(**YES), arms(**NO, block="second")], ["second"]),
        ([arms(), {"set": {"frame": "{{ answers.a }}"}}], []),
        ([COIN, {"set": {"x": 1}, "if": "r == 1"}, {"set": {"x": 2}, "if": "r == 2"}], ["r", "x"]),
        ([COIN | YES, {"set": {"x": 1}}, {"set": {"x": 2}, "if": "r == 2"}], ["r"]),
    ],
)
def test_only_what_follows_from_the_seed_is_a_column(steps, columns):
    assert list(survey(["a", *steps, "b"]).recorded) == columns
