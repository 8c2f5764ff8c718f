import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

from panelist.errors import EstimationError
from panelist.stats.inference.least_squares import least_squares
from panelist.stats.inference.means import fitted_means, independent_means, repeated_means

TABLE = np.random.default_rng(0).normal(size=(9, 4)) * [1, 1, 2, 4] + [0, 1, 0, 2]


@pytest.mark.parametrize("case", ["small", "small_covariate", "small_weighted", "conjoint"])
def test_estimatr(shared, case):
    wanted = json.loads((shared / "reference/effects/values.json").read_text())[case]
    data = pl.read_csv(shared / "reference/effects/small.csv")
    if case == "conjoint":
        data = pl.read_parquet(shared / "data/experiments/conjoint_immigration.parquet")
    columns = [data[one["factor"]].cast(pl.String) == one["level"] for one in wanted["effects"]]
    columns += [data[wanted["covariates"]]] if "covariates" in wanted else []
    fit = least_squares(
        np.column_stack([*columns, np.ones(data.height)]),
        data[wanted["outcome"]].cast(pl.Float64).to_numpy(),
        data[wanted["cluster"]].rank("dense").to_numpy(),
        data[wanted["weights"]].to_numpy() if "weights" in wanted else None,
    )
    for j, one in enumerate(wanted["effects"]):
        found = (
            fit.coefficients[j],
            fit.covariance[j, j] ** 0.5,
            fit.df(np.eye(len(columns) + 1)[j]),
        )
        assert found == pytest.approx((one["estimate"], one["se"], one["df"]), rel=1e-7)


def test_a_complete_design_gives_the_repeated_measures_anova():
    x, y = np.tile(np.eye(4), (9, 1)), TABLE.ravel()
    ours = fitted_means(least_squares(x, y, np.repeat(np.arange(9), 4)), np.eye(4), y)
    theirs = repeated_means(TABLE)
    assert 1 < theirs.df1 < 3
    assert (ours.F, ours.df1, ours.df2) == pytest.approx((theirs.F, theirs.df1, theirs.df2))
    assert ours.pair_p == pytest.approx(theirs.pair_p)
    assert ours.pair_p[0] == pytest.approx(stats.ttest_rel(*TABLE.T[:2]).pvalue)


def test_groups_of_one_size_have_the_f_of_an_anova():
    test = independent_means(TABLE.ravel(), np.tile(np.arange(4), 9))
    assert pytest.approx(stats.f_oneway(*TABLE.T).statistic) == test.F
    assert test.df1 < 3 and test.df2 < 32


def test_what_one_cluster_decides_has_no_df():
    x = np.c_[np.ones(9), np.arange(9) < 3]
    assert np.isnan(least_squares(x, TABLE[:, 0], np.arange(9) // 3).df(np.array([0, 1.0])))
    with pytest.raises(EstimationError, match="cannot tell apart"):
        least_squares(np.c_[x, 1 - x[:, 1]], TABLE[:, 0], np.arange(9))
