"""Each kind of Qualtrics question, with its ids, codes and wording."""

import pytest

import panelist
from tests.importing.qualtrics import surveys as q


@pytest.fixture
def items(converted):
    return lambda *questions: {i.id: i for i in converted(q.block("A", *questions))[1].items}


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (q.AGREE, "rating"),
        (["Never", "Rarely", "Sometimes", "Often", "Always"], "rating"),
        (["Excellent", "Good", "Fair", "Poor", "Don't know"], "rating"),
        (["Low", "&nbsp;", "&nbsp;", "High"], "rating"),
        (["1<br>Not at all", "2", "3", "4<br>Very"], "rating"),
        (["Car", "Bus", "Bike"], "choice"),
        (["Yes", "No"], "choice"),
        (["Never", "Always", "Sometimes"], "choice"),
        (["No, never married", "Divorced", "Married"], "choice"),
        (["Strong Republican", "Independent", "Strong Democrat"], "choice"),
        # The ids of a scale that was edited are no scale.
        (dict(zip([1, 2, 6, 3, 4], q.AGREE, strict=True)), "choice"),
    ],
)
def test_only_an_ordered_scale_is_a_rating(items, labels, kind):
    assert items(q.mc(1, labels))["Q1"].type == kind


def test_recodes_naming_and_special_options(items):
    choices = {
        7: "Car",
        3: {"Display": "Other", "TextEntry": "true"},
        5: {"Display": "Don't know", "ExclusiveAnswer": True},
    }
    keys = {"RecodeValues": {"7": "1", "5": 99}, "VariableNaming": {"7": "car"}}
    item = items(q.multi(1, choices, **keys, **q.rules(Type="MaxChoices", MaxChoices="2")))["Q1"]
    assert list(item.options.items()) == [(1, "Car"), (3, "Other"), (99, "Don't know")]
    assert (item.other, item.exclusive, item.no_answer, item.max) == ((3,), (99,), (99,), 2)
    assert item.export.labels == {1: "car"}


def test_a_number_shown_is_never_the_code_of_another_option(items):
    found = items(q.mc(1, ["0", "1", "2", "3"]), q.mc(2, ["None", "1", "2", "Many"]))
    assert found["Q1"].export.codes == {0: 1, 1: 2, 2: 3, 3: 4}
    assert found["Q2"].options == {99: "None", 1: "1", 2: "2", 4: "Many"}


def test_a_reversed_recode_is_the_code(items):
    labels, recodes = ["1 - Left", "2", "3", "4 - Right"], {"1": "4", "2": "3", "3": "2", "4": "1"}
    item = items(q.mc(1, labels, RecodeValues=recodes))["Q1"]
    assert item.options == {1: "Right", 2: "", 3: "", 4: "Left"}
    assert item.export.codes is None and item.export.labels[3] == "2"


def test_tables_as_lists_and_orders_as_numbers(items):
    choices = {"Choices": [{"Display": n} for n in range(11)], "ChoiceOrder": list(range(11))}
    ends = [{"Display": "Not at all likely"}, {"Display": "Extremely likely"}]
    empty = {"Validation": None, "Randomization": "", "RecodeValues": False, "DisplayLogic": []}
    item = items(q.question(1, "MC", "NPS", ColumnLabels=ends, **choices, **empty))["Q1"]
    assert (item.type, list(item.options)) == ("rating", list(range(11)))
    assert item.options[10] == "Extremely likely"


def test_matrix_columns_count_the_rows_and_ratings_are_not_summed(converted):
    rows = {1: "Buses", 5: "Trains"}
    _, survey = converted(
        q.block(
            "A",
            q.question(1, "Matrix", "Likert", "Rate", rows, q.AGREE),
            q.question(
                2, "Matrix", "Likert", "Rate", rows, q.AGREE, ChoiceDataExportTags={"5": "t"}
            ),
            q.question(3, "Matrix", "Bipolar", "It is", ["Bad:Good"], {1: "1", 4: "4", 5: "5"}),
        )
    )
    assert survey.subscales == {name: (name,) for name in ("Q1_1", "Q1_2", "Q2_1", "t", "Q3_1")}
    assert survey.items[1].export.import_id == "QID1_5"
    assert survey.items[4].options == {1: "Bad", 2: "", 3: "Good"}
    assert survey.items[4].export.codes == {1: 1, 2: 4, 3: 5}


def test_every_other_kind(items):
    two, total = ["A", "B"], q.rules(Type="ChoicesTotal", ChoiceTotal="10")
    limits = {"Min": "0", "Max": "9", "NumDecimals": "0"}
    columns = {
        "1": q.question(0, "Matrix", "Likert", "Like", answers=two, SubSelector="MultipleAnswer"),
        "2": q.question(0, "Matrix", "TE", "Why", answers=["Reason"]),
    }
    found = items(
        q.entry(1, **q.rules(Type="ContentType", ContentType="ValidNumber", ValidNumber=limits)),
        q.question(2, "TE", "FORM", choices={4: "Name"}),
        q.question(3, "Slider", "HSLIDER", choices={2: " "}, Configuration={"CSSliderMax": 7}),
        q.question(4, "RO", "DND", choices=two),
        q.question(5, "CS", "VRTL", choices=two, **total),
        q.question(6, "CS", "VRTL", choices=["A"]),
        q.question(7, "SBS", "SBSMatrix", choices=["A"], AdditionalQuestions=columns),
        q.question(8, "Matrix", "RO", choices=["Row"], answers=two),
        q.question(9, "Matrix", "Profile", choices=["Row"], Answers={"1": q.listed(two)}),
        q.question(10, "Matrix", "MaxDiff", choices=two, answers=["Best", "Worst"]),
        q.question(11, "Timing", "PageTimer"),
    )
    assert {name: item.type for name, item in found.items()} == {
        "Q1": "number", "Q2_4": "text", "Q3_2": "number", "Q4": "ranking", "Q5": "allocation",
        "Q6_1": "number", "Q7_1_1": "multi", "Q7_2_1_1": "text", "Q8_1": "ranking",
        "Q9_1": "choice", "Q10_pick1": "choice", "Q10_pick2": "choice",
    }  # fmt: skip
    assert (found["Q1"].max, found["Q1"].integer, found["Q3_2"].max) == (9, True, 7)
    assert (found["Q5"].total, found["Q7_1_1"].export.column) == (10, "Q7#1_1")


def test_a_tag_that_is_used_twice(items):
    same = {"DataExportTag": "my tag"}
    found = items(q.display(1, "Hi", **same), q.mc(2, **same), q.mc(3, **same))
    assert list(found) == ["my_tag_text", "my_tag", "my_tag.2"]
    assert found["my_tag.2"].export.model_dump(exclude_none=True) == {
        "import_id": "QID3",
        "column": "my tag",
    }


def test_html_becomes_text_and_braces_stay_text(converted):
    markup = (
        "<style>p {color: red}</style><p>Is {{ 7*7 }} &lt; {% x %} {#{${e://Field/n}}?</p>"
        '<span style="display:none">hidden</span><table><tr><td>A</td><td>B</td></tr></table>'
    )
    _, survey = converted(q.fields(n="3"), q.block("A", q.mc(1, text=markup)))
    assert q.walk(survey)["Q1"].text == "Is {{ 7*7 }} < {% x %} {#{3}?\n\nA | B"


@pytest.mark.parametrize(
    ("odd", "said"),
    [
        (q.question(2, "HeatMap", "Image"), "a heat map"),
        (q.question(2, "Hologram", "3D"), "unknown type 'Hologram'"),
        (q.question(2, "MC", "Wheel", choices=["A"]), "unknown kind MC Wheel"),
        (q.mc(2, Choices={"1": "A", "2": "B"}), "choices are in a form"),
        (q.mc(2, ()), "no options"),
    ],
)
def test_an_unknown_shape_is_a_listed_loss(converted, odd, said):
    conversion, survey = converted(q.block("A", q.mc(1), odd))
    (loss,) = conversion.losses
    assert survey.ids == ("Q1",) and loss.place == "Q2" and said in loss.problem


def test_labels_above_a_scale_are_kept(converted):
    def above(*labels, **keys):
        return {"ColumnLabels": [{"Display": label} | keys for label in labels]}

    points = {n: str(n) for n in range(11)}
    usual = above("Unlikely", "Likely", IsLabelDefault=True)
    made, survey = converted(q.block(
        "A",
        q.question(1, "MC", "NPS", choices=points, **usual),
        q.question(2, "MC", "SAHR", choices="12345", **above("Cold", "Mild", "Hot")),
        q.question(3, "Matrix", "Likert", "Which?", "a", "1234", **above("Bad", "So", "Good")),
    ))  # fmt: skip
    assert [{c: t for c, t in survey.options_of(one).items() if t} for one in survey.items] == [
        {0: "Unlikely", 10: "Likely"},
        {1: "Cold", 3: "Mild", 5: "Hot"},
        {1: "Bad", 4: "Good"},
    ]
    assert [loss.problem for loss in made.losses] == ["Labels above its scale are left out: So."]


def test_a_column_headed_by_its_question_label_imports(converted, tmp_path):
    label = {"Configuration": {"QuestionDescriptionOption": "SpecifyLabel"}}
    texts = ["Would you buy this?", "Do you own a car?", "Have you any children?"]
    asked = [q.mc(n, text=text, **(label if n == 1 else {})) for n, text in enumerate(texts, 1)]
    ids = ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in (1, 2, 3))
    (path := tmp_path / "export.csv").write_text(
        f"Q1,Q2,Q3\nPurchase intention main outcome,{texts[1]},{texts[2]}\n{ids}\n2,1,1\n"
    )
    data = panelist.import_answers(
        path, tmp_path / "out", instrument=converted(q.block("A", *asked))[1]
    )
    assert data.wide()["Q1"].to_list() == [2]
