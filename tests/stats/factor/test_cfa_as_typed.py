"""Models and tables as lavaan's users bring them."""

import numpy as np
import polars as pl
import pytest

from panelist import InputError, cfa
from tests.stats.factor.factor_data import mentions
from tests.stats.factor.test_cfa_models import ITEMS, ROW, TABLE, THREE, fitted, scale, simulated

RNG = np.random.default_rng(0)
COMMON = np.repeat(RNG.normal(size=(600, 3)), 4, axis=1) * 0.5 + RNG.normal(size=(600, 1)) * 0.6
BIFACTOR = pl.DataFrame(COMMON + RNG.normal(0, 0.6, (600, 12)), ITEMS, orient="row")
GENERAL = f"{THREE}g =~ {' + '.join(ITEMS)}\n"
APART = "g ~~ 0*f1 + 0*f2 + 0*f3; f1 ~~ 0*f2 + 0*f3; f2 ~~ 0*f3"


def test_a_written_bifactor_model_has_its_indices():
    (added,) = cfa(BIFACTOR, syntax=THREE, bifactor=True)
    assert added.omega_hierarchical == pytest.approx(7.2**2 / (7.2**2 + 12 + 4.32), abs=0.04)
    for syntax, bifactor in [(GENERAL + APART, False), (GENERAL + APART, True), (GENERAL, True)]:
        (written,) = cfa(BIFACTOR, syntax=syntax, bifactor=bifactor)
        assert written.omega_hierarchical == pytest.approx(added.omega_hierarchical, abs=1e-4)
        assert (written.ecv, written.puc) == pytest.approx((added.ecv, added.puc), abs=1e-4)
    with pytest.raises(InputError, match="g loads on every item"):
        cfa(BIFACTOR, syntax=GENERAL)


@pytest.mark.parametrize("reverse", [["q2", "q6"], ITEMS[8:]])
def test_items_that_were_not_turned_round_give_no_omega(reverse):
    (result,) = cfa(BIFACTOR.with_columns(-pl.col(reverse)), syntax=THREE, bifactor=True)
    assert result.omega_hierarchical is None
    assert mentions(result.warnings, f"indices: {', '.join(reverse)} load against")


def test_a_factor_that_follows_a_reversed_first_item_is_named():
    (result,) = cfa(BIFACTOR.with_columns(-pl.col("q1")), syntax=THREE)
    assert result.factor_correlations[0, 1] < 0 and mentions(result.warnings, "most others: f1.")


def test_the_syntax_chooses_a_tables_items():
    table = BIFACTOR.rename({"q1": "q1r", "q2": "age"}).with_columns(f1=ROW, q13=ROW)
    (result,) = cfa(table, syntax="f1 =~ q1r + age + q3 + q4")
    (plain,) = cfa(BIFACTOR.select(ITEMS[:4]))
    assert result.fit["chisq"] == pytest.approx(plain.fit["chisq"], rel=1e-4)
    assert not mentions(result.warnings, "one scale")
    with pytest.raises(InputError, match="is an item"):
        cfa(BIFACTOR, syntax=THREE + "q1 =~ q5 + q9")


def test_a_blank_group_is_left_out():
    table = TABLE.with_columns(group=pl.when(ROW > 1).then("group"))
    found, clean = (fitted(t, syntax=THREE, invariance="group") for t in (table, TABLE[1:]))
    assert found.compared == clean.compared and found.steps[0].chisq == clean.steps[0].chisq
    assert mentions(found.warnings, "without a value of group are left out: 1.")


def test_equal_labels_and_a_tilde_from_a_pdf():
    plain = fitted(syntax="f =~ q1 + a*q2 + a*q3 + a*q4")
    found = fitted(syntax="f =\u02dc q1 + a*q2 + b*q3 + c*q4\nc == b; a == b")
    assert (found.fit["chisq"], found.fit["df"]) == (plain.fit["chisq"], 4)
    for line, words in [("a == z", "no label 'z'"), ("a == 2*a", "one label on each side")]:
        with pytest.raises(InputError, match=f"line 2: .*{words}"):
            fitted(syntax=f"f =~ q1 + a*q2 + q3\n{line}")


def test_a_random_intercept_for_raw_answers_is_not_fitted_to_keyed_ones():
    syntax = f"{THREE}ri =~ {' + '.join(f'1*{q}' for q in ITEMS)}\nri ~~ 0*f1 + 0*f2 + 0*f3"
    with pytest.raises(InputError, match=r"write -1\* before q2"):
        fitted(instrument=scale(["q2"]), syntax=syntax)


def test_a_first_item_that_one_group_reads_backwards_is_found():
    other = simulated(2, mean=0.5, loading=np.r_[-0.7, [0.7] * 11])
    syntax = "f =~ q1 + q2 + q3 + q4 + q5 + q6"
    result = fitted(other, syntax=syntax, human=simulated(1), partial=True)
    assert {row.item for row in result.freed} == {"q1"}
    assert result.latent_means[0].low < 0.5 < result.latent_means[0].high
