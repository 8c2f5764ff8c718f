"""A conjoint item as it is written, and the profiles drawn from it."""

from collections import Counter
from itertools import product

import pytest

from panelist import Instrument
from panelist.errors import InputError
from panelist.questionnaire.formats.typed.options import ChoiceReader
from panelist.questionnaire.types.conjoint import ProfileDrawer, allowed_share
from tests.conjoints import CONJOINT, hiring


def loaded(tmp_path, lines):
    path = tmp_path / "shop.yaml"
    path.write_text(f"items:\n- id: c\n  type: conjoint\n  text: Which?\n{lines}", encoding="utf-8")
    return Instrument.load(path)


def test_levels_are_text_as_written_and_survive_a_save(tmp_path):
    levels = ["None", "No", "Yes", "null", "true", "1.50", "+5", "007", "1e3", "~"]
    one = loaded(
        tmp_path,
        f"  attributes:\n    A: [{', '.join(levels)}]\n    B:\n    - $1,500\n    - a | b\n"
        "    C: {0.10: 3, No: 0.5}\n  exclude: [{A: [1.50, null], C: 0.10}]\nflow: [c]\n",
    )
    (item,) = one.conjoints
    assert list(item.attributes["A"]) == levels
    assert item.attributes["B"] == {"$1,500": 1, "a | b": 1}
    assert item.attributes["C"] == {"0.10": 3, "No": 0.5}
    assert item.exclude == ({"A": ("1.50", "null"), "C": ("0.10",)},)
    for name in ("saved.yaml", "saved.json"):
        one.save(tmp_path / name)
        assert Instrument.load(tmp_path / name) == one
    assert one.model_dump()["flow"] == ("c",)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("attributes: {A: [$1,500, $2,750]}", r"'\$1,500' could be one level or two"),
        ("attributes: {A: {Low, cheap: 2}}", "'Low' has no weight"),
        ("attributes: {A: [a, A]}", "listed twice"),
        ("attributes: {A: {a: 0, b: 1}}", "greater than 0"),
        ("attributes: {A: low}", "list the levels"),
        ("tasks: 2", "`attributes` is missing"),
        ("attributes: {A: [a, b]}\n  options: {1: x, 2: y}", "rated: true"),
        ("attributes: {A: [a, b]}\n  rated: true", "`options` is missing"),
        (
            "attributes: {A: [a]}\n  rated: true\n  options: {1: x, 2: y, 3: Don't know}",
            "no_answer",
        ),
        ("attributes: {A: [a, b]}\n  exclude: [{B: a}]", "'B', which is no attribute"),
        ("attributes: {A: [a, b]}\n  exclude: [{A: c}]", "'c', which is no level"),
        (
            "attributes: {A: [a, b], B: [c, d]}\n  exclude: [{A: a}, {A: b, B: c}, {B: d}]",
            "leaves no profile",
        ),
        ("attributes: {A: [a, b]}\n- {id: c_1, type: text}", "used twice"),
    ],
)
def test_a_mistake_is_named(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, f"  {lines}\n")


def test_draws_follow_the_weights_among_the_profiles_that_are_allowed():
    (item,) = Instrument(**hiring()).conjoints
    drawer = ProfileDrawer(item.attributes, item.exclude)
    drawn = Counter((p["Job"], p["Degree"]) for p in map(drawer.draw, range(7000)))
    assert allowed_share(item.attributes, item.exclude) == 7 / 8
    for job, degree in product(item.attributes["Job"], item.attributes["Degree"]):
        share = item.attributes["Job"][job] / 7 * ((job, degree) != ("Doctor", "None"))
        assert drawn[job, degree] / 7000 == pytest.approx(share, abs=0.02 * bool(share))


def test_ratings_of_profiles_count_towards_no_score():
    rated = CONJOINT | {"rated": True, "tasks": 1}
    one = Instrument(**hiring(rated, {"id": "Q1", "text": "Well?"}, options={1: "No", 2: "Yes"}))
    assert one.ids == ("who_1_1", "who_1_2", "Q1")
    assert one.subscales == {"hiring": ("Q1",)}


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("2: I prefer Profile 2 over Profile 1.", 2),
        ("2: Profile 1 has no degree, so I prefer the doctor.", 2),
        ("2: Unlike Profile 1, she has a degree.", 2),
        ("1: Profile 2 is 70, which is too old.", 1),
        ("1: Profile 2 is not better in any way.", 1),
        ("2: I prefer Profile 1 over Profile 2.", None),
        ("2: Profile 1 is clearly the better one.", None),
        ("2: I would hire Profile 1 for the degree.", None),
        ("2: Actually, Profile 1.", None),
        ("2: or maybe Profile 1 for the degree.", None),
        ("2: Profile 1", None),
    ],
)
def test_a_reason_may_compare_the_profiles_but_not_favour_another(reply, code):
    one = Instrument(**hiring())
    assert ChoiceReader(one.question(one.items[0]), "after").read(reply).value == code


def test_the_order_of_levels_is_content():
    one, other = ({**CONJOINT, "exclude": None, "attributes": {"A": list(v)}} for v in ("ab", "ba"))
    assert Instrument(**hiring(one)).digest != Instrument(**hiring(other)).digest
