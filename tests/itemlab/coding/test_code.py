import json

import polars as pl
import pytest
from scipy.stats import chi2

import panelist
from panelist import InputError, Instrument
from panelist.itemlab.coding.rules import count, syllables
from tests.conftest import CALM
from tests.itemlab.encoder import ENCODER
from tests.itemlab.writer import AGREE, item, judge, model_of


@pytest.fixture
def code(provider, out):
    provider.script = judge

    def run(*sources, **options):
        options = {"model": model_of(provider), "out": out} | options
        return panelist.code_items(*(sources or [Instrument(**CALM)]), **options)

    return run


def test_rules_count_wording_and_scale():
    labels = ["Agree", "", "", "Disagree", "Don't know"]
    options = [{"code": 5 - at, "label": label} for at, label in enumerate(labels)]
    text = "The U.S. cat isn't on the mat. Do you never mind?"
    row = {"question": text, "introduction": "Some pets now.", "other_options": []}
    found = count(row | {"options": options}, english=True)
    expected = {
        "categories": 4, "labelling": "partial", "numbering": "descending", "lowest_code": 2,
        "middle_category": "no", "dont_know": "yes", "agree_disagree": "yes", "form": "question",
        "introduction_words": 3, "sentences": 2, "negations": 2,
    }  # fmt: skip
    assert {name: found[name] for name in expected} == expected
    plain = count(row | {"question": "The cat sat on the mat.", "options": None}, english=True)
    assert plain["reading_ease"] == pytest.approx(206.835 - 1.015 * 6 - 84.6, abs=0.06)
    assert "categories" not in plain
    chinese = count(row | {"question": "你快乐吗？", "options": None}, english=False)
    assert not {"words", "negations", "reading_ease"} & set(chinese)
    words = {"table": 2, "made": 1, "wanted": 2, "worried": 2, "being": 2, "places": 2, "the": 1}
    assert {word: syllables(word) for word in words} == words


def test_conditions_are_compared_and_the_judge_is_blind_to_them(code, provider, tmp_path):
    def write(asked):
        labels = [*AGREE, "Fully agree"] if asked.body["model"] == "wide" else AGREE
        return item(labels=labels, introduction="Now work." * ("step by step" in asked.prompt))

    provider.script = write
    models = [model_of(provider, name=name) for name in ("narrow", "wide")]
    made = panelist.generate_items("pay", models, repeats=5, out=tmp_path / "g", embedder=ENCODER)
    provider.script = judge
    found = code(made.dataset)
    assert len(provider.asked) == 60
    assert not any("wide" in asked.prompt for asked in provider.asked[30:])
    assert ("categories: mean", 3, 4) in found.profiles["model"].rows()
    assert ("has_introduction: yes", 0, 0, 1) in found.profiles["technique"].rows()
    tests = {(row["by"], row["characteristic"]): row for row in found.tests.to_dicts()}
    assert tests["model", "middle_category"]["p"] == pytest.approx(chi2.sf(30, 1))
    assert tests["model", "categories"]["statistic"] == pytest.approx(29)
    assert tests["technique", "categories"]["p"] == pytest.approx(1)
    from_file = code(made.file, model=None, out=tmp_path / "f")
    assert ("has_introduction: yes", 0, 0, 1) in from_file.profiles["technique"].rows()


def test_one_scale_shared_by_an_instrument_is_not_tested_as_many(code):
    found = code("gad7", "mini-ipip", model=None, by="instrument")
    assert ("categories: mean", 4, 5) in found.profiles["instrument"].rows()
    assert "words" in found.tests["characteristic"]
    assert "categories" not in found.tests["characteristic"]


def test_a_bad_judgement_stays_missing(code, provider):
    provider.script = lambda asked: judge(asked, polarity="both", double_barrelled=False)
    found = code(reasks=0)
    assert found.items["polarity"].to_list() == [None] * 3
    assert found.items["double_barrelled"].to_list() == ["no"] * 3


def edit(path, **cells):
    """Changes the first row, and saves the sheet as a German spreadsheet would."""
    rows = pl.read_csv(path, infer_schema=False).to_dicts()
    rows[0] |= {next(h for h in rows[0] if h.split()[0] == k): v for k, v in cells.items()}
    pl.DataFrame(rows[::-1]).write_csv(path, separator=";")


def test_a_persons_corrections_are_read_back_and_marked(code, provider, out):
    sheet = code().file
    assert "polarity (model-coded)" in sheet.read_text()
    edit(sheet, polarity="Bipolar", reading_ease="80,5", symmetric="?", words="")
    with pytest.raises(InputError, match="`corrections=`"):
        code()
    assert code(corrections=sheet).requests == 0
    query = "SELECT item, characteristic, value FROM codes WHERE coded_by = ? ORDER BY ALL"
    assert panelist.open(out).sql(query, ["corrected"]).rows() == [
        ("Q1", "polarity", "bipolar"),
        ("Q1", "reading_ease", "80.5"),
        ("Q1", "symmetric", None),
    ]
    assert panelist.open(out).sql(query, ["model-coded"]).height == 28
    with pytest.raises(InputError, match="other codes when this sheet was made"):
        code(corrections=sheet, model=None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("item,polarity\nQ1,bipolr", "row 2: polarity is 'bipolr'. Did you mean 'bipolar'"),
        ("item,words\nQ1,2.5", "whole number"),
        ("item,words\nQ9,2", "no item 'Q9'"),
        ("item,words\nQ1,2\nq1,3", "second row"),
        ("item,words,polarty\nQ1,2,bipolar", "Did you mean 'polarity'"),
    ],
)
def test_a_wrong_correction_names_its_place(code, tmp_path, content, cause):
    (tmp_path / "mine.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        code(corrections=tmp_path / "mine.csv", model=None)


def test_sqp_gets_texts_and_only_imported_scores_bear_its_name(cli, out, tmp_path):
    first = cli("items", "code", "gad7", "--out", out, "--sqp-export", tmp_path / "sqp.csv")
    assert first.code == 0
    assert "sqp_quality" not in first.out
    exported = pl.read_csv(tmp_path / "sqp.csv")
    assert exported["Answer options"][0].splitlines()[0] == "0 not at all"
    assert all(name.startswith("Panelist: ") for name in exported.columns[5:])
    scores = tmp_path / "scores.csv"
    scores.write_text("Question name;Quality (q2);Quality coefficient\nq1;0,64;0,8\nQ2;;\n")
    done = cli("items", "code", "gad7", "--out", out, "--sqp-scores", scores, "--json")
    (imported,) = [row for row in json.loads(done.out)[0]["codes"] if "SQP" in row["coded_by"]]
    assert (imported["characteristic"], imported["number"]) == ("sqp_quality", 0.64)
    scores.write_text("item,quality\nQ1,64\n")
    assert cli("items", "code", "gad7", "--out", out, "--sqp-scores", scores).code == 2


def test_items_without_options_get_no_scale_codes_and_stay_text(code, provider):
    found = code(["=I like {{ art }} and the theatre.", "I do not go out."])
    assert found.items.select("categories", "polarity").null_count().row(0) == (2, 2)
    assert "{{ art }}" in provider.asked[0].prompt
    assert "'=I like" in found.file.read_text()
