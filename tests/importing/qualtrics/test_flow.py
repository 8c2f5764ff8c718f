"""Logic, the survey flow, piped text and loops, as a respondent meets them."""

from collections import Counter
from itertools import product

import pytest

from tests.importing.qualtrics import surveys as q


def test_and_binds_before_or_within_a_logic_set(converted):
    a, b, c = q.chose(1, 1), q.chose(2, 1, join="Or"), q.chose(3, 1, join="And")
    _, survey = converted(
        q.block(
            "A",
            *map(q.mc, (1, 2, 3)),
            q.mc(4, DisplayLogic=q.logic(a, b, c)),
            q.mc(5, DisplayLogic=q.logic(a, b, AndIf=[c])),
        )
    )
    for one, two, three in product((True, False), repeat=3):
        shown = q.walk(survey, {"Q1": 2 - one, "Q2": 2 - two, "Q3": 2 - three})
        assert ("Q4" in shown) == (one or (two and three))
        assert ("Q5" in shown) == ((one or two) and three)


def test_skips(converted):
    hidden = q.skip(q.mc(3, DisplayLogic=q.logic(q.chose(2, 1))), 1, "ENDOFSURVEY", "NotSelected")
    _, survey = converted(
        q.block(
            "A",
            q.skip(q.mc(1), 2, "QID4"),
            q.mc(2),
            hidden,
            q.skip(q.mc(4), 2, "ENDOFBLOCK"),
            q.mc(5),
        ),
        q.block("B", q.mc(6)),
    )

    def path(**given):
        return "".join(name[1] for name in q.walk(survey, given))

    assert [path(), path(Q1=2), path(Q3=2), path(Q4=2)] == ["123456", "1456", "123", "12346"]
    # A question that was not shown skips nothing.
    assert path(Q2=2) == "12456"


def test_a_text_box_that_logic_compares_is_a_number(converted):
    young = q.logic(q.asked("q://QID1/ChoiceTextEntryValue", "LessThan", "18"))
    _, survey = converted(q.block("A", q.entry(1)), q.branch(young, q.END), q.block("B", q.mc(2)))
    assert survey.items[0].type == "number"
    assert ["Q2" in q.walk(survey, {"Q1": age}) for age in (17.0, 18.0)] == [False, True]


def test_randomisers_are_even_and_recorded_and_a_block_may_stand_twice(converted):
    a, b = q.block("A", q.mc(1)), q.block("B", q.mc(2))
    _, survey = converted(
        q.randomiser(1, q.fields(item="1"), q.fields(item="2")),
        q.branch(q.logic(q.field_is("item", "1")), a, b),
        q.branch(q.logic(q.field_is("item", "2")), b, a),
        q.randomiser(1, q.block("Ad", q.mc(3)), q.block("Control")),
    )
    assert survey.recorded == {"item_": (1, 2), "FL_11": ("Ad", "Control")}
    paths = [tuple(q.walk(survey, seed=seed)) for seed in range(8)]
    assert Counter(path[:2] for path in paths) == {("Q1", "Q2"): 4, ("Q2", "Q1"): 4}
    assert Counter(map(len, paths)) == {2: 4, 3: 4}


def test_piped_text_random_numbers_and_maths(converted):
    other = {"Display": "Other", "TextEntry": "true"}
    piped = (
        "${q://QID1/ChoiceGroup/SelectedChoices}|${q://QID1/ChoiceGroup/UnselectedChoices}|"
        "${q://QID1/ChoiceTextEntryValue/3}|${q://QID1/SelectedChoicesCount}|"
        "${q://QID2/SelectedChoicesRecode}|${e://Field/my sum}|${e://Field/draw}"
    )
    _, survey = converted(
        q.block("A", q.multi(1, ["Car", "Bus", other]), q.mc(2, ["0", "1", "2"]), q.entry(3)),
        q.fields(draw="${rand://int/3:5}"),
        q.fields(**{"my sum": "$e{ round( ${q://QID3/ChoiceTextEntryValue} / 2 ) + 2^3 }"}),
        q.block("B", q.mc(4, text=piped)),
    )
    assert survey.recorded == {"draw": (3, 4, 5)}
    text = q.walk(survey, {"Q1": (1, 3), "Q2": 0, "Q3": 5.0})["Q4"].text
    assert text[:-1] == "Car, Other|Bus|typed|2|1|11|" and text[-1] in "345"


def test_choices_are_carried_forward_and_have_their_own_logic(converted):
    carried = {"Locator": "q://QID1/ChoiceGroup/SelectedChoices"}
    own = {"Display": "Walk", "DisplayLogic": q.logic(q.chose(1, 2))}
    _, survey = converted(
        q.block(
            "A",
            q.multi(1, ["Car", "Bus", "Bike"]),
            q.mc(2, [own], DynamicChoices=carried),
            q.question(3, "Matrix", "Likert", answers=q.AGREE, DynamicChoices=carried),
            q.mc(4, DisplayLogic=q.logic(q.chose(2, "x3"))),
        )
    )
    shown = q.walk(survey, {"Q1": (1, 3), "Q2": 3})
    assert shown["Q2"].options == ((1, "Car"), (3, "Bike"))
    assert list(shown) == ["Q1", "Q2", "Q3_1", "Q3_3", "Q4"]


def test_random_order_of_choices_and_questions(converted):
    def advanced(first, *free):
        order = [first, *["{~Randomized~}"] * len(free)]
        return {"Type": "Advanced", "Advanced": {"FixedOrder": order, "RandomizeAll": free}}

    first = q.mc(1, ["A", "B", "C"], Randomization=advanced("3", "1", "2"))
    order = {"RandomizeQuestions": "Advanced", "Randomization": advanced("QID1", "QID2", "QID3")}
    subset = {"Advanced": {"TotalRandSubset": "1"}}
    _, survey = converted(
        q.block("A", first, q.mc(2), q.mc(3), **order),
        q.block("B", q.mc(4), q.mc(5), RandomizeQuestions="RandomWithOnlyX", Randomization=subset),
    )
    paths = [q.walk(survey, seed=seed) for seed in range(24)]
    assert {"".join(n[1] for n in path) for path in paths} == {"1234", "1235", "1324", "1325"}
    assert {"".join(t for _, t in path["Q1"].options) for path in paths} == {"CAB", "CBA"}


def test_loops(converted):
    text = "${lm://CurrentLoopNumber} of ${lm://TotalLoops}: ${lm://Field/1}"
    static = {"Static": {"1": {"1": "<b>Tea</b>"}, "2": {"1": "Milk"}}, "Randomization": "All"}
    chosen = {"Locator": "q://QID3/ChoiceGroup/SelectedChoices"}
    why = q.entry(2, DisplayLogic=q.logic(q.chose(1, 2)))
    _, survey = converted(
        q.block("A", q.mc(1, text=text), why, Looping="Static", LoopingOptions=static),
        q.block("B", q.multi(3, ["Car", "Bus", "Bike"])),
        q.block("C", q.mc(4, text=text), Looping="Question", LoopingOptions=chosen),
    )
    paths = [q.walk(survey, {"2_Q1": 2, "2_Q2": "x", "Q3": (1, 3)}, seed) for seed in range(8)]
    assert {path["1_Q1"].text for path in paths} == {"1 of 2: Tea", "2 of 2: Tea"}
    assert set(paths[0]) == {"1_Q1", "2_Q1", "2_Q2", "Q3", "1_Q4", "3_Q4"}
    assert paths[0]["3_Q4"].text == "2 of 2: Bike"


PICTURE = '<img src="https://example.org/a.png">'
SETS = 'Qualtrics.SurveyEngine.setEmbeddedData("price", 3);'


@pytest.mark.parametrize(
    ("flow", "held"),
    [
        ([q.block("A", q.mc(1, text=PICTURE), q.mc(2), None, q.mc(3))], "12"),
        ([q.block("A", q.mc(1, [PICTURE, "B"]), q.mc(2))], "1"),
        ([q.block("A", q.mc(1), q.display(8, PICTURE), None, q.mc(2), None, q.mc(3))], "23"),
        (
            [
                q.randomiser(1, q.block("A", q.display(8, PICTURE)), q.block("B")),
                q.block("C", q.mc(1)),
            ],
            "1",
        ),
        ([q.fields(ad=PICTURE), q.block("A", q.display(8, "${e://Field/ad}"), q.mc(1))], "1"),
        (
            [
                q.fields(price="0"),
                q.block("A", q.mc(1, QuestionJS=SETS), q.mc(2, text="${e://Field/price}")),
            ],
            "2",
        ),
        ([q.block("A", q.display(8, "Hi", QuestionJS="x.innerHTML = y"), q.mc(1))], "1"),
        (
            [
                q.block(
                    "A",
                    q.question(8, "HeatMap", ""),
                    q.mc(1, DisplayLogic=q.logic(q.chose(8, 1, "NotSelected"))),
                )
            ],
            "1",
        ),
        # Nobody fails a check that was not asked.
        (
            [
                q.block("A", q.mc(1, text=PICTURE)),
                q.branch(q.logic(q.chose(1, 1, "NotSelected")), q.END),
            ],
            "1",
        ),
        (
            [
                q.block("A", q.mc(1, text=PICTURE)),
                q.branch(q.logic(q.chose(1, 2, "NotSelected")), q.block("B", q.mc(2))),
            ],
            "12",
        ),
    ],
)
def test_what_depends_on_a_loss_waits_for_its_blank(converted, flow, held):
    conversion, survey = converted(*flow, q.block("Last", q.mc(9)))
    assert conversion.held == tuple(f"Q{number}" for number in held)
    assert set(q.walk(survey)) == set(conversion.items) - set(conversion.held)
    path = conversion.study.with_name("survey.yaml")
    path.write_text(path.read_text().replace(": ''\n", ": true\n"))
    assert set(q.walk(type(survey).load(path))) == set(conversion.items)


def test_a_panels_field_is_the_personas_attribute(converted):
    conversion, survey = converted(
        q.fields(town=None, unused=None, day="${date://CurrentDate/SL}"),
        q.block("A", q.mc(1, text="In ${e://Field/town}?"), None, q.mc(2)),
    )
    assert [loss.field for loss in conversion.losses if loss.field] == ["town"]
    assert q.walk(survey, town="Leeds")["Q1"].text == "In Leeds?"
    assert list(q.walk(survey)) == ["Q2"]


def test_an_arm_with_nothing_left_in_it_keeps_its_chance(converted):
    timer = q.fields(at="${q://QID1/ChoiceTextEntryValue}")
    arms = q.randomiser(1, timer, q.fields(shown="yes"))
    _, survey = converted(
        q.block("A", q.entry(1)), arms, q.block("B", q.mc(2, text="${e://Field/shown}?"))
    )
    assert sorted(q.walk(survey, {"Q1": "x"}, seed)["Q2"].text for seed in (0, 1)) == ["?", "yes?"]


def test_a_loop_that_draws_among_empty_passes_loads(converted):
    passes = {
        "Static": {n: {"1": n} for n in "123"},
        "Randomization": "Subset",
        "TotalRandSubset": 2,
    }
    timer = q.question(2, "Timing", "PageTimer")
    loop = q.block("B", timer, Looping="Static", LoopingOptions=passes)
    assert [*q.walk(converted(q.block("A", q.mc(1)), loop)[1])] == ["Q1"]


def test_steps_of_one_draw_get_names_of_their_own(converted):
    grid = q.question(1, "Matrix", "Likert", choices="ab", answers=q.AGREE)
    subset = {"Advanced": {"TotalRandSubset": 1}}
    both = grid, q.mc(2, DataExportTag="QID1")
    _, survey = converted(
        q.block("A", *both, RandomizeQuestions="RandomWithOnlyX", Randomization=subset)
    )
    assert sorted(survey.recorded["A"]) == ["QID1", "QID1_"]
