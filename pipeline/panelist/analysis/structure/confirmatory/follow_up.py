"""What may be asked after any fit: modification indices, and a test against another model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.result import Result, tables_of
from panelist.analysis.structure.confirmatory.options import CfaOptions, FitSettings
from panelist.errors import EstimationError, InputError, listed
from panelist.stats.factor.confirmatory.comparison.modification import (
    Modification,
    modification_indices,
)
from panelist.stats.factor.confirmatory.comparison.nested import NestedTest, nested_test
from panelist.stats.factor.confirmatory.fit import (
    CfaFit,
)
from panelist.stats.factor.confirmatory.model.identification import NotIdentified

_SHOWN, _QUICK_ITEMS = 10, 100


@dataclass(frozen=True, kw_only=True)
class FollowUp(Result):
    """`modification_indices` are exploratory, and hold those of 3.84 or more. `nested` is the test
    against another model."""

    modification_indices: tuple[Modification, ...] = ()
    nested: NestedTest | None = None

    def _nested_summary(self) -> str:
        if not (test := self.nested):
            return ""
        p = "p < .001" if test.p < 0.001 else f"p = {test.p:.3f}"
        verdict = "fits worse" if test.p < 0.05 else "is not shown to fit worse"
        which = "This" if test.stricter == "model" else "The other"
        return (
            f" {which} model is the stricter of the two, and {verdict}: "
            f"Δχ²({test.df_diff}) = {test.chisq_diff:.1f}, {p}."
        )

    def _follow_up_tables(self) -> dict[str, pl.DataFrame]:
        indices = [
            {key: value for key, value in vars(row).items() if value != ""}
            for row in self.modification_indices[:_SHOWN]
        ]
        return tables_of(
            {
                "Test against the other model": [vars(self.nested)] if self.nested else [],
                "Largest modification indices (exploratory)": indices,
            }
        )


def _turned(fit: CfaFit) -> list[str]:
    """A warning for factors that a fixed loading points away from most of their indicators."""
    layout = fit.inference.solution.model.layout
    loadings, model = fit.estimates.std_loadings, fit.data.data.model
    sums, votes = (np.bincount(layout.factor, one) for one in (loadings, np.sign(loadings)))
    each = zip(fit.factors, (sums < 0) & (votes < 0), strict=True)
    turned = [name for name, one in each if one and name not in model.methods]
    return [
        f"These factors take their direction from a first indicator that runs against most others: "
        f"{listed(turned)}. The signs of their correlations and means follow it, as in lavaan. To "
        "turn a factor round, write another indicator first."
    ] * bool(turned and model.place and not model.std_lv)


def follow_up(
    fit: CfaFit, plan: FitSettings, options: CfaOptions
) -> tuple[dict[str, Any], list[str]]:
    """The fields of a `FollowUp`, and its warnings."""
    found: dict[str, Any] = {}
    notes = _turned(fit)
    asked = options.modification_indices or (options.syntax and len(fit.items) <= _QUICK_ITEMS)
    if asked and fit.admissible:
        rows = modification_indices(fit)
        rows = [replace(row, p_adjusted=np.nan) for row in rows] if plan.few else rows
        found["modification_indices"] = tuple(rows)
        notes += [
            "Modification indices are exploratory: a model that follows them needs new answers "
            "to confirm it."
        ] * bool(rows)
    if plan.against:
        try:
            test = nested_test(fit, plan.against)
            found["nested"] = None if plan.few else test
        except NotIdentified as error:
            raise InputError(error.problem, error.fix, place=plan.against.place) from None
        except EstimationError as error:
            notes.append(f"There is no test against the other model. {error}")
    return found, notes
