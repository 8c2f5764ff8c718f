import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import panelist
from panelist import InputError

CASES = Path(__file__).parents[2] / "stats/survey/survey_cases"
R = json.loads((CASES / "survey.json").read_text())
POLL = panelist.Survey(CASES / "poll.csv", shift=0)
TARGETS = {"sex": {"f": 50, "m": 50}, "age": {"young": 0.3, "middle": 0.4, "old": 0.3}}
ITEMS = [{"id": "Q1", "text": "Raise the tax?"}, {"id": "Q2", "text": "Build the road?"}]
SCALE = panelist.Instrument(name="p", options={1: "Oppose", 2: "Neither", 3: "Favor"}, items=ITEMS)


@pytest.mark.parametrize(
    ("case", "options", "tolerance"),
    [
        ("weighted", {"weights": "w"}, 1e-8),
        ("raked", {"rake": TARGETS}, 1e-6),
        ("raked_old", {"rake": TARGETS, "where": "age = 'old'"}, 1e-6),
        # R takes these residuals without the starting weights.
        ("raked_from_w", {"rake": TARGETS, "weights": "w"}, 0.02),
    ],
)
def test_shares_and_clustered_errors_match_r(case, options, tolerance):
    for result in panelist.topline(POLL, instrument=SCALE, **options):
        assert result.shares == pytest.approx(R[case][result.item]["shares"], abs=1e-8)
        assert result.se == pytest.approx(R[case][result.item]["se"], rel=tolerance)
        if (case, result.item) == ("weighted", "Q1"):
            # Ours allows for a heavy persona that was missed, so it is a little wider than R's.
            low, high = R["beta"]
            assert result.low[2] < low and high < result.high[2] < result.low[2] + 1.1 * (
                high - low
            )


@pytest.mark.parametrize(
    ("case", "flags"),
    [
        ("raked", ["--rake", "targets.csv"]),
        ("weighted_by_w", ["--weights", "w"]),
        ("unweighted", []),
    ],
)
def test_the_command_matches_the_reference(shared, cli, monkeypatch, case, flags):
    monkeypatch.chdir(shared / "reference/topline")
    printed = cli("analyze", "topline", "poll.csv", "--instrument", "poll.yaml", *flags, "--json")
    expected = json.loads(Path("values.json").read_text())[case]
    for ours, theirs in zip(json.loads(printed.out), expected, strict=True):
        for key in ("n", "codes", "shares", "se", "effective_n"):
            assert ours[key] == pytest.approx(theirs[key], rel=1e-7)
        assert "not the model's error" in ours["warnings"][0]


def test_weighted_totals_match_r():
    (result,) = panelist.describe(POLL, instrument=SCALE, weights="w")
    assert (result.mean, result.sd**2) == pytest.approx(
        (R["total"]["mean"], R["total"]["variance"])
    )
    assert [result.q1, result.median, result.q3] == R["total"]["quartiles"]
    assert sum(result.counts) == pytest.approx(result.n) and result.effective_n < result.n


def test_a_crosstab_is_the_subgroups_of_one_raking():
    results = panelist.topline(POLL, rake=TARGETS, by="age")
    old = results.crosstab().filter(item="Q1")["age = old"]
    assert old.to_list() == pytest.approx(R["raked_old"]["Q1"]["shares"])


def test_fidelity_with_weights_is_that_of_repeated_rows():
    rng = np.random.default_rng(0)
    times = rng.integers(0, 4, 80)
    trait = rng.normal(times / 2, 1)[:, None]
    answers = pl.DataFrame(np.digitize(trait + rng.normal(size=(80, 2)), [0, 1]) + 1, ["Q1", "Q2"])
    people = answers[np.repeat(np.arange(80), times)]
    options = {"instrument": SCALE, "human": people}
    (result,) = panelist.fidelity(answers.with_columns(w=times), weights="w", **options)
    for name in ("mean_difference", "wasserstein", "correlation_rmsd"):
        assert result.measures[name].value == pytest.approx(0, abs=1e-9)
    assert result.instrument_measures["extreme_responding"].value == pytest.approx(0, abs=1e-9)
    low, high = result.measures["mean_difference"].interval
    assert low < 0 < high and any("cannot use weights" in note for note in result.warnings)
    humans = {"human": answers.with_columns(w=times), "human_weights": "w"}
    (plain,) = panelist.describe(people, instrument=SCALE, **humans)
    assert plain.human.mean == pytest.approx(plain.mean)


def test_models_and_cells_stay_apart_unless_pooled_and_a_persona_counts_once():
    rows = pl.DataFrame(
        {
            "persona_id": ["a", "a", "a", "b", "a", "b"],
            "frame": ["gain"] * 4 + ["loss"] * 2,
            "Q1": [1, 1, 1, 3, 2, 2],
            "Q2": [1, 2, 3, 1, 2, 3],
        }
    )
    table = panelist.Survey(rows, factors="frame")
    gain, _, loss, _ = panelist.topline(table, instrument=SCALE)
    assert (gain.group, gain.n, [*gain.shares]) == ({"frame": "gain"}, 2, [0.5, 0, 0.5])
    assert [*loss.shares] == [0, 1, 0] and loss.low[1] < 0.2
    assert len(panelist.topline(table, instrument=SCALE, pool="frame")) == 2
    assert len(panelist.topline(rows.rename({"frame": "model"}), instrument=SCALE)) == 4


@pytest.mark.parametrize("unscored", [{9: "Not sure"}, {8: "Don't know", 9: "Refused"}])
def test_no_answer_options_are_options(unscored):
    options = {1: "No", 2: "Yes"} | unscored
    form = panelist.Instrument(name="p", options=options, no_answer=[*unscored], items=ITEMS[:1])
    rows = pl.DataFrame({"id": range(5), "Q1": [1, 2, 9, 9, None]})
    (result,) = panelist.topline(rows, instrument=form)
    assert (result.codes, result.n, result.lost, result.shares[-1]) == ((*options,), 4, 1, 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"rake": {"sex": {"f": 50, "m": 48, "x": 2}}},
            "2.0% for sex = x cannot be met: no persona",
        ),
        ({"rake": {"sex": {"f": 100}}}, "sex = m, for which there is no target"),
        ({"rake": {"sex": {"f": 50, "m": 40}}}, "'sex' sum to 90.0%"),
        ({"rake": {"sex": {"f": 10, "m": 90}}, "trim": 1.5}, "sex = m cannot be met: its"),
        ({"rake": TARGETS, "trim": (0.7, 1.5)}, "cannot be met"),
        ({"rake": {"gender": {"f": 50, "m": 50}}}, "no column 'gender'"),
        ({"weights": "sex"}, "is no count"),
        ({"trim": 5}, "needs `rake`"),
    ],
)
def test_weights_that_cannot_be_had_are_named(options, message):
    with pytest.raises(InputError, match=message):
        panelist.topline(POLL, instrument=SCALE, **options)


def test_targets_that_contradict_each_other_are_named_and_numbers_fall_in_bands():
    rows = pl.DataFrame({"age": [20, 29, 30, 70], "job": [*"ssww"], "Q1": [1, 1, 2, 3], "Q2": 1})
    bands = {"age": {"18–29": 20, "30 to 64": 50, "65+": 30}}
    assert panelist.topline(rows, instrument=SCALE, rake=bands)[0].shares == pytest.approx(
        [0.2, 0.5, 0.3]
    )
    with pytest.raises(InputError, match="age = 18–29 cannot be met together with the others"):
        panelist.topline(rows, instrument=SCALE, rake=bands | {"job": {"s": 60, "w": 40}})


@pytest.fixture
def beside(tmp_path):
    """The toplines beside a file of published results, whose lines are given joined by |."""
    rows = pl.DataFrame({"sex": [*"ffmm"], "Q1": [1, 2, 3, 3], "Q2": [1, 1, 2, 3]})

    def read(lines, **options):
        (path := tmp_path / "published.csv").write_text(lines.replace("|", "\n"), encoding="utf-8")
        return panelist.topline(rows, **({"instrument": SCALE, "published": path} | options))

    return read


@pytest.mark.parametrize(
    ("lines", "shares", "n"),
    [
        ("item,code,share|Q1,1,0.2|Q1,2,0.3|Q1,3,0.5", [20, 30, 50], None),
        ("Item;Code;%|q1;1;20,5|;2;29,5|;3;50", [20.5, 29.5, 50], None),
        ('item,code,count|Q1,1,200|Q1,2,300|Q1,3,"1,500"|Q1,Total,2000', [10, 15, 75], 2000),
        ("item,code,share,n|Q1,3,34%,900|Q1,2,34%,900|Q1,1,33%,900", [33, 34, 34], 900),
        ('item,code,count|Q1,1,"1,500"|Q1,2,"0,5"|Q1,3,198', [1.5, 0.5, 198], 200),
        ("item,code,share|Q1,1,<1|Q1,2,*|Q1,3,99", [0.5, 0.25, 99], None),
        ("item,code,share|Q1,1,<1%|Q1,2,0.99|Q1,3,–", [0.5, 99, 0], None),
        ('item,code,share|Q1,1,20|Q1,2,30|Q1,3,45|Q1,99,5|Q1,N,"1,000"', [20, 30, 45], 950),
        ("item,code,share|Q1,1,20|Q1,2,30|Q1,3,44", [20, 30, 44], None),
        (
            "question,answer,percent|Raise the tax?,NET Not in favor,48|,oppose,18"
            "|,Neither (VOL.),30|,FAVOR,48|,Don't know/Refused,3|,Skipped,1|,Total,100",
            [18, 30, 48],
            None,
        ),
        ("item,answer,share|Q1,1,20|Q1,2,30|Q1,3,50|Q1,Margin of error,3.1", [20, 30, 50], None),
        ("item,code,share|Q17. Raise the tax?,1,40|,3,60|Source: us", [40, 0, 60], None),
        ("item,3,1,2|Q1,0.5,0.2,0.3", [20, 30, 50], None),
        ("item,Oppose,Neither,Favor,Total|Q1,200,300,500,1000", [20, 30, 50], 1000),
        (
            "Topic,% Favor,Oppose (%),Neither,Yes,No,NET,Refused,Year,N"
            "|Raise the tax?,45,20,30,–,,65,5,2020,1000|Q9,,,,50,50,,,2020,500",
            [20, 30, 45],
            950,
        ),
        ("item,code,Total,F,M|Q1,1,20,10,30|,2,30,30,30|,3,50,60,40|,N,90,50,40", [2, 3, 5], 90),
    ],
)
def test_published_results_are_read_as_printed(beside, lines, shares, n):
    first, second = beside(lines)
    shares = np.array(shares) / sum(shares)
    assert first.published == pytest.approx(shares) and first.published_n == pytest.approx(n)
    assert first.distance == pytest.approx(abs(shares - [0.25, 0.25, 0.5]).sum() / 2)
    assert (first.noise is None) == (n is None) and second.distance is None


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("item,code,share|Q1,1,20|Q1,2,30", "sum to 50.0%. Add the rows for Favor"),
        ("item,code,share|Q1,1,50|Q1,2,30|Q1,3,50", "sum to 130.0%"),
        ("item,code,share|Q1,Oppose,50|Q1,Favour,50", "row 3: Q1 has no option 'Favour'"),
        ("item,code,share|Q1,1,50|Q1,1,50", "two rows for '1'"),
        ("item,code,label,share|Q1,1,Favor,60|Q1,3,Oppose,40", "the code 1 here, and 3"),
        ("item,code,share|Q1,1,50|Q1,2,|Q1,3,50", "'2' has no figure"),
        ("item,code,share|Q7,1,100", "none of the items"),
        ("item,code,count|Q1,1,950|Q1,2,1.200|Q1,3,2.450", "decimals or thousands"),
        ("item,code,share,n|Q1,1,50,1.204|Q1,2,50,1.204", "reads as 1.204"),
        ("item,yes,no|Q1,50,50", "Q1 has no option 'yes'"),
        ("item,code|Q1,1", "needs the columns"),
        ("item,Oppose,Neither,Favor|Q1,50,30,50", "sum to 130.0%"),
        ("item,code,share|Q1. Lower the tax?,1,100", "none of the items"),
        ("item,code,share,gender|Q1,1,100,F", "head it 'sex'"),
    ],
)
def test_published_results_that_are_unclear_are_refused(beside, lines, message):
    with pytest.raises(InputError, match=message):
        beside(lines)


def test_a_subgroup_is_set_beside_its_own_published_results_alone(beside):
    lines = "item,sex,code,share|Q1,All,3,100|Q1,F,1,50|Q1,F,2,50"
    women, _, men, _ = beside(lines, by="sex")
    assert (women.distance, men.distance, beside(lines)[0].distance) == (0, None, 0.5)


@pytest.mark.parametrize(
    "lines",
    ["item,code,All,F,M|Q1,1,0,50,0|,2,0,50,0|,3,100,0,100", "item,sex,1,2,3|Q1,,,,100|,f,50,50,"],
)
def test_a_subgroup_chosen_by_a_condition_is_set_beside_its_own_results(beside, lines):
    women = beside(lines, where="sex = 'f'")[0]
    assert women.distance == beside(lines, by="sex")[0].distance == 0
    assert "answers to Q1 are 'Oppose', 'Neither', with 50% each" in women.summary()


def test_results_for_subgroups_alone_are_not_passed_over_in_silence(beside):
    first = beside("item,sex,code,share|Q1,f,1,100")[0]
    assert first.distance is None and "none is for everyone" in first.warnings[-1]


def test_a_split_ballot_s_other_questions_keep_their_results():
    rows = pl.DataFrame({"form": [*"aabb"], "Q1": [1, 1, 3, 3], "Q2": [2] * 4})
    poll = {"item": ["Q1", "Q1", "Q2"], "form": ["a", "b", None], "code": [1, 3, 2], "share": 100}
    source = panelist.Survey(rows, factors="form")
    found = panelist.topline(source, instrument=SCALE, published=pl.DataFrame(poll))
    assert [one.distance for one in found] == [0] * 4


def test_labels_that_are_numbers_are_not_taken_for_codes(beside):
    items = [{"id": name, "type": "choice"} for name in ("Q1", "Q2")]
    guns = panelist.Instrument(name="g", options={1: "None", 2: "1", 3: "2"}, items=items)
    for lines in ("item,code,share|Q1,None,60|Q1,1,30|Q1,2,10", "item,1,2,3|Q1,60,30,10"):
        assert beside(lines, instrument=guns)[0].published == pytest.approx([0.6, 0.3, 0.1])
    with pytest.raises(InputError, match="codes or the labels"):
        beside("item,code,share|Q1,1,60|Q1,2,40", instrument=guns)


def test_a_bare_table_s_questions_need_not_be_one_scale_and_its_prompts_stay_apart():
    rows = {"id": [*range(30)] * 2, "prompt": ["a"] * 30 + ["b"] * 30, "weight": 1.5}
    rows |= {"Q1": [1] * 30 + [2] * 30, "Q2": [1, 5, 7] * 20, "Q3": [1, 2] * 30}
    found = [one for one in panelist.topline(pl.DataFrame(rows)) if one.item == "Q1"]
    assert {one.group["prompt"]: one.shares[0] for one in found} == {"a": 1, "b": 0}
    warnings = " ".join(found[0].warnings)
    assert "one scale" not in warnings and "To weight them by weight" in warnings


def test_lost_answers_are_told_by_their_weight():
    rows = pl.DataFrame({"sex": [*"fmmm"], "Q1": [None, 1, 1, 3], "Q2": [1, 3, 3, 3]})
    first, second = panelist.topline(rows, instrument=SCALE, rake={"sex": TARGETS["sex"]})
    assert "Personas with 50% of the weight gave none" in first.warnings[-1]
    assert not second.se.any()
    with pytest.raises(InputError, match="Q2 is an item"):
        panelist.topline(rows, instrument=SCALE, rake={"Q2": {1: 50, 3: 50}})


def test_an_option_that_no_persona_chose_counts_without_an_instrument(beside):
    first, _ = beside("item,code,share|Q1,1,25|Q1,2,25|Q1,3,25|Q1,4,25", instrument=None)
    assert (first.codes, first.distance) == ((1, 2, 3, 4), 0.25)


def test_a_table_s_choices_and_multis_follow_its_flow():
    how = {
        "id": "Q1",
        "type": "choice",
        "text": "How?",
        "options": {3: "Bus", 1: "Car", 9: "Not sure"},
    }
    why = {"id": "Q2", "type": "multi", "text": "Why?", "options": {1: "Cost", 2: "Time"}}
    items = [how | {"no_answer": [9]}, why | {"if": "answers.Q1 == 3"}]
    rows = pl.DataFrame(
        {"Q1": ["Bus", "Bus", "Car", "Not sure"], "Q2": ["Cost,Time", "Cost", None, None]}
    )
    first, second = panelist.topline(rows, instrument=panelist.Instrument(name="t", items=items))
    assert [*first.shares] == [0.5, 0.25, 0.25]
    assert (second.n, second.not_shown, [*second.shares]) == (2, 2, [1, 0.5])
