"""Written models, bifactor models and partial invariance, against lavaan and semTools."""

import json

import numpy as np
import polars as pl
import pytest

from panelist import InputError, Instrument, Survey, cfa
from panelist.stats.factor.confirmatory.fit import ESTIMATORS
from panelist.stats.factor.confirmatory.model.syntax import parse
from tests.stats.factor.factor_data import FOLDER, mentions

TABLE = pl.read_csv(FOLDER / "models.csv")
R = json.loads((FOLDER / "models.json").read_text())
SYNTAX, ITEMS = R["syntax"], TABLE.columns[:12]
THREE = SYNTAX["three"]
ROW = pl.int_range(1, pl.len() + 1)
GAPPY = TABLE.with_columns(
    q2=pl.when((pl.col("q1") < 4) | (ROW % 2 > 0)).then("q2"), q7=pl.when(ROW % 9 > 0).then("q7")
)


def scale(reverse=(), subscales=3):
    items = [
        {"id": name, "subscale": f"f{j * subscales // 12 + 1}", "reverse": name in reverse}
        for j, name in enumerate(ITEMS)
    ]
    return Instrument(name="three", options=dict.fromkeys(range(1, 6), ""), items=items)


def fitted(table=TABLE, instrument=None, **options):
    return cfa(table, instrument=instrument or scale(), **options)[0]


def assert_fit(fit, expected):
    for key, value in expected["fit"].items():
        assert fit[key] == pytest.approx(value, rel=1e-3, abs=1e-4), key


def assert_like_lavaan(fit, groups, expected):
    assert_fit(fit, expected)
    found = {
        (group, row.op, *sorted([row.lhs, row.rhs])): (row.estimate, row.se, row.std, row.std_se)
        for group, rows in enumerate(groups, 1)
        for row in rows
    }
    for group, lhs, op, rhs, *numbers in zip(*expected["parameters"], strict=True):
        key = group, op.removesuffix("1"), *sorted([lhs, rhs or "1"])
        assert found[key] == pytest.approx(numbers, abs=1e-3), key


def assert_indices(result, expected):
    for row, theirs in zip(result.modification_indices, expected, strict=False):
        assert (row.lhs, row.op, row.rhs) == (theirs["lhs"], theirs["op"], theirs["rhs"])
        numbers = theirs["mi"], theirs["epc"], theirs["sepc.all"]
        assert (row.mi, row.epc, row.std_epc) == pytest.approx(numbers, rel=2e-3, abs=1e-3)
    assert len(result.modification_indices) >= 3 and mentions(result.warnings, "exploratory")


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_written_model_agrees_with_lavaan(estimator):
    result = fitted(syntax=SYNTAX["written"], estimator=estimator)
    assert_like_lavaan(result.fit, [result.parameters], R[estimator]["written"])
    assert [(row.item, row.factor) for row in result.loadings[-2:]] == [("f2", "g"), ("f3", "g")]


@pytest.mark.parametrize(
    ("key", "syntax", "table"), [("means", "means", TABLE), ("gaps", "written", GAPPY)]
)
def test_means_and_missing_answers_agree_with_lavaan(key, syntax, table):
    result = fitted(table, syntax=SYNTAX[syntax])
    assert_like_lavaan(result.fit, [result.parameters], R["MLR"][key])


@pytest.mark.parametrize(
    ("estimator", "syntax", "level", "key"),
    [(name, "groups", "configural", "groups") for name in ESTIMATORS]
    + [("MLR", "looser", "metric", "metric")],
)
def test_groups_agree_with_lavaan(estimator, syntax, level, key):
    result = fitted(syntax=SYNTAX[syntax], invariance="group", estimator=estimator)
    groups = [own.parameters for own in result.estimates[level].values()]
    assert_like_lavaan(result.fits[level], groups, R[estimator][key])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_modification_indices_and_a_nested_test_agree_with_lavaan(estimator):
    result = fitted(syntax=THREE, estimator=estimator, against=SYNTAX["looser"])
    assert_indices(result, R[estimator]["indices"])
    assert result.modification_indices[0].p_adjusted < 0.05
    test, expected = result.nested, R[estimator]["nested"]
    assert (test.chisq_diff, test.df_diff) == pytest.approx((expected["chisq"], 2), rel=1e-3)
    assert test.stricter == "model" and "is not shown to fit worse" in result.summary()


def test_modification_indices_with_missing_answers_agree_with_lavaan():
    assert_indices(fitted(GAPPY, syntax=THREE), R["MLR"]["gap_indices"])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_bifactor_model_agrees_with_lavaan_and_semtools(estimator):
    result = fitted(bifactor=True, estimator=estimator)
    assert_like_lavaan(result.fit, [result.parameters], R[estimator]["bifactor"])
    omegas = {row.factor: row.omega_hierarchical for row in result.omegas}
    assert omegas == pytest.approx(R[estimator]["omega_hierarchical"], abs=1e-3)
    assert result.omegas[0].low < result.omega_hierarchical < result.omegas[0].high
    squares = np.array([(row.std_loading**2, row.factor == "general") for row in result.loadings])
    assert result.ecv == pytest.approx(squares.prod(axis=1).sum() / squares[:, 0].sum())
    assert result.puc == pytest.approx(48 / 66)


def test_the_random_intercept_follows_the_keying():
    reverse = ITEMS[1::2]
    result = fitted(TABLE.with_columns(-pl.col(reverse) + 6), scale(reverse), acquiescence=True)
    assert_fit(result.fit, R["MLR"]["acquiescence"])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_partial_invariance_frees_the_planted_item_and_agrees_with_lavaan(estimator):
    result = fitted(invariance="group", partial=True, estimator=estimator)
    assert [(row.item, row.parameter) for row in result.freed] == [("q3", "intercept")]
    assert_fit(result.fits["partial"], R[estimator]["partial"])
    rows = zip(*R[estimator]["partial"]["parameters"], strict=True)
    means = [(est, se) for _, lhs, op, _, est, se, *_ in rows if op == "~1" and lhs[0] == "f"]
    found = [(row.difference, row.se) for row in result.latent_means]
    np.testing.assert_allclose(found, means, atol=1e-3)
    # Half a point of a latent response whose SD is about 1.
    assert result.differing[0].signed == pytest.approx(0.5, abs=0.1)
    if estimator == "ML":
        assert result.freed[0].chisq == pytest.approx(R["ML"]["score"], rel=1e-3)


def test_the_default_model_is_its_syntax_and_a_file_is_its_text(tmp_path):
    (path := tmp_path / "model.lav").write_text(THREE.replace("\n", "\r\n"), "utf-8-sig")
    plain, written = fitted(), fitted(syntax=str(path), std_lv=True)
    assert written.fit == pytest.approx(plain.fit, rel=1e-5, abs=1e-6)
    assert [row.loading for row in written.loadings] == pytest.approx(
        [row.loading for row in plain.loadings], abs=1e-5
    )


def test_the_ways_to_write_one_model():
    def terms(text):
        model = parse(text, {name: name for name in ITEMS})
        return repr([(t.kind, t.left, t.right, t.fixed, t.labels) for t in model.terms])

    assert terms("f=~NA*q1+a*q1+-.5*q2+q3;q1~~q2") == terms(
        "! title\nf\n =~ NA*'a'*Q1 + # so; far\n\n (-0.5)*`q2`\n + start(1)*q3\nq1 ~~ q2;"
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("f1 =~ q13", "no item or factor 'q13'"),
        ("f1 ~ f2", "regressions"),
        ("d := a*b", "defined parameters"),
        ("q1 | t1", "thresholds"),
        ("q1 q2", "no operator"),
        ("q1 ~~ q2 q3", "'q3' stands where +"),
        ("q1 ~~ q2 +", "the line ends"),
        ("q1 ~~ q2 +\nq3 ~~ q4", "run together"),
        ("q1 ~~ f1", "two items or two factors"),
        ("f1 =~ q2", "already stands on line 1"),
        ("q1 =~ q2 + q3", "is an item"),
        ("f1 =~ f2; f2 =~ f1", "indicator of itself"),
        ("q1 ~~ c(a, b)*q2", "2 entries for 1 group"),
        ("q1 ~~ equal('x')*q2", "equal()"),
        ("q1 ~~ 1*a*q2 + 2*a*q3", "different values"),
    ],
)
def test_a_mistake_is_named_by_its_line(line, words):
    with pytest.raises(InputError, match="line 4") as error:
        fitted(syntax=THREE + line)
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("syntax", "named"),
    [
        (THREE.replace("=~ q5", "=~ NA*q5"), "f2 =~ q5"),
        (THREE + "g =~ f1 + f2\ng ~~ 0*f3", "g =~ f2"),
        ("f =~ q1 + q2 + q3\nq1 ~~ q2", "q1 ~~ q2"),
        (THREE + "f1 ~ 1", "f1 ~ 1"),
    ],
)
def test_an_unidentified_model_is_named(syntax, named):
    with pytest.raises(InputError, match="not identified") as error:
        fitted(syntax=syntax)
    assert named in str(error.value)


def test_a_model_that_these_answers_do_not_identify_is_not_fitted():
    apart = TABLE.with_columns(pl.col("q5", "q6").gather(np.random.default_rng(1).permutation(900)))
    result = fitted(apart, syntax="f1 =~ q1 + q2 + q3 + q4\nf2 =~ q5 + q6")
    assert result.fit is None and mentions(result.warnings, "do not identify", "f2 =~ q")


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (THREE + "q1 ~~ q9 + q10", "cannot reproduce"),
        (THREE + "q1 ~~ q9", "same degrees"),
        (THREE.replace(" + q12", ""), "only one has q12"),
    ],
)
def test_models_that_are_not_nested_are_refused(other, words):
    with pytest.raises(InputError, match=words):
        fitted(syntax=THREE + "q2 ~~ q6", against=other)


def test_copies_of_each_persona_add_no_evidence():
    once = TABLE.with_columns(persona_id=ROW).head(400)
    options = {"syntax": THREE, "against": SYNTAX["looser"]}
    twice, five = (fitted(pl.concat([once] * times), **options) for times in (2, 5))
    assert five.unit == "persona"
    assert five.nested.chisq_diff == pytest.approx(twice.nested.chisq_diff, rel=1e-3)
    assert five.nested.chisq_diff == pytest.approx(fitted(once, **options).nested.chisq_diff, 0.3)
    first, second = (one.modification_indices[0] for one in (twice, five))
    assert second.mi > 2 * first.mi and second.p_adjusted == pytest.approx(first.p_adjusted, 1e-2)


def simulated(seed, n=500, *, mean=0.0, shift=0.0, loading=0.7, method=0.0, repeats=1):
    """Keyed answers to one trait. `method` is each item's loading on a second."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(mean, 1, (n, 1)) * loading + shift + rng.normal(size=(n, 1)) * method
    latent = np.repeat(latent + rng.normal(0, 0.6, (n, 12)), repeats, axis=0)
    scores = np.digitize(latent + rng.normal(0, 0.3, latent.shape), [-1.5, -0.5, 0.5, 1.5]) + 1
    return pl.DataFrame(scores, ITEMS, orient="row").with_columns(persona_id=(ROW - 1) // repeats)


@pytest.mark.parametrize("planted", ["wording", "acquiescence", None])
def test_a_method_factor_is_found_only_where_it_was_planted(planted):
    reverse = np.arange(12) % 3 == 0
    method = {"wording": 0.5 * reverse, "acquiescence": np.where(reverse, -0.3, 0.3), None: 0}
    names = np.array(ITEMS)[reverse].tolist()
    table = simulated(3, method=method[planted]).with_columns(-pl.col(names) + 6)
    for option in [planted] if planted else ["wording", "acquiescence"]:
        result = fitted(table, scale(names, 1), **{option: True})
        found = [row for row in result.method_factors if row.established]
        assert len(found) == bool(planted)
    if planted:
        own = np.max(method[planted]) ** 2
        assert found[0].low < own / (0.49 + 0.45 + 1 / 12 + own) < found[0].high


def test_a_bifactor_model_of_one_trait_gives_no_indices():
    result = fitted(simulated(0), bifactor=True)
    assert result.omega_hierarchical is None and result.ecv is None and result.warnings


def test_added_factors_need_the_items_for_them():
    with pytest.raises(InputError, match="reversed"):
        fitted(acquiescence=True)
    with pytest.raises(InputError, match="2 subscales"):
        fitted(instrument=scale(subscales=1), bifactor=True)


def test_the_items_that_a_model_reads_differently_from_people():
    item, people = np.arange(12), simulated(1, 800)
    planted = {"shift": -0.6 * (item == 4), "loading": np.where(item == 8, 0.2, 0.7)}
    model = simulated(2, 200, mean=0.5, repeats=3, **planted)
    result = fitted(model, scale(subscales=1), human=people, partial=True)
    assert result.unit == "persona" and result.compared[0] == "the humans"
    assert {(r.item, r.parameter) for r in result.freed} == {("q5", "intercept"), ("q9", "loading")}
    assert result.latent_means[0].low < 0.5 < result.latent_means[0].high
    alike = fitted(simulated(4, 200, repeats=3), scale(subscales=1), human=people, partial=True)
    assert alike.freed == () and "No item is shown to differ" in alike.summary()


def test_a_floor_does_not_make_equal_items_differ():
    easy = np.linspace(-2.2, -0.5, 12)
    people, model = simulated(1, 1500, shift=easy), simulated(2, 1500, shift=easy, mean=1)
    result = fitted(model, syntax="f =~ q1 + q2 + q6 + q11 + q12", human=people, partial=True)
    assert result.freed == () and mentions(result.warnings, "taken for continuous")


def test_a_bifactor_model_is_not_searched():
    result = fitted(bifactor=True, invariance="group", partial=True)
    assert result.freed is None and mentions(result.warnings, "has another factor")


def test_a_scalar_model_written_by_hand_has_its_groups_own_fits():
    syntax = "f =~ q1 + a*q2 + b*q3 + c*q4; q1 ~ i*1; q2 ~ j*1; q4 ~ k*1; f ~ c(0, NA)*1"
    result = fitted(syntax=syntax, invariance="group")
    assert [own.df for own in result.own_fits.values()] == [2, 2]
    assert mentions(result.warnings, "single label")


def test_the_human_dass_answers_have_a_strong_general_factor(shared):
    table = shared / "data/dass/dass42_openpsychometrics_5000.csv"
    (result,) = cfa(Survey(table, shift=-1), instrument="dass42", bifactor=True)
    # From lavaan 0.7-2 and semTools 0.5-7.
    assert result.fit["chisq"] == pytest.approx(10511.43, rel=1e-3)
    assert result.omega_hierarchical == pytest.approx(0.891, abs=1e-3)


def test_no_means_are_compared_where_half_the_items_differ():
    other = simulated(2, shift=0.6 * np.isin(np.arange(12), [0, 1]))
    result = fitted(other, syntax="f =~ q1 + q2 + q3 + q4", human=simulated(1), partial=True)
    assert result.unanchored == ("f",) and not result.latent_means
