"""What `calibrate` finds."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from panelist.analysis.result import Result, tables_of


@dataclass(frozen=True, kw_only=True)
class CalibratedItem:
    """One question's shares, in lists that follow its option `codes`.

    `raw` has the personas' shares, and `calibrated` the prediction. `low` and `high` are 95%
    intervals for what a poll would find, and `held_out` names the validation that they come from.
    If calibration did not help, `is_raw` is true and `calibrated` equals `raw`. `published` has the
    real shares of a question that was only held out.
    """

    text: str
    codes: list[int]
    labels: list[str]
    raw: list[float]
    calibrated: list[float]
    low: list[float]
    high: list[float]
    published: list[float] | None
    held_out: str
    is_raw: bool


@dataclass(frozen=True, kw_only=True)
class Distances:
    """How far three predictions were from the published shares, on questions that were held out.

    They are the personas' `raw` shares, the `calibrated` ones, and a prediction with `no_model`.
    Each figure is a mean total variation distance: the share of people who would have to change
    their answer for the prediction to be right.
    """

    raw: float
    calibrated: float
    no_model: float


@dataclass(frozen=True, kw_only=True)
class Validation(Distances):
    """The same distances for one way of holding questions out, which `held_out` names.

    It stands for so many of the `predicted` questions. What the personas added is `no_model` less
    `calibrated`, and `gain_low` and `gain_high` are its 95% interval.
    """

    held_out: str
    predicted: int
    is_raw: bool
    gain_low: float
    gain_high: float


@dataclass(frozen=True, kw_only=True)
class Calibration(Result):
    """The predicted shares for one group, and the test of how well such predictions do.

    `items` has the questions without published results, by id. `known` has the others, as they were
    predicted when their own results were held out. `validations` has a test for each way of holding
    questions out, and `validation` is their mean, weighted by the number of questions that each
    stands for.
    """

    items: dict[str, CalibratedItem]
    validation: Distances
    validations: tuple[Validation, ...]
    known: dict[str, CalibratedItem]

    @property
    def used(self) -> Sequence[Validation]:
        """The validations that stand for some prediction, or else the first."""
        return [one for one in self.validations if one.predicted] or self.validations[:1]

    def summary(self) -> str:
        sentences = []
        for one in self.used:
            outcome = (
                f"calibration did not beat the personas' distance of {one.raw:.3f}, so the raw "
                "shares stand"
                if one.is_raw
                else f"calibration cut the distance from {one.raw:.3f} to {one.calibrated:.3f}"
            )
            added = "added something" if one.gain_low > 0 else "are not shown to add anything"
            sentences.append(
                f"On {len(self.known):,} published items held out {one.held_out}, {outcome}. With "
                f"no model it is {one.no_model:.3f}, so the personas {added}."
            )
        count = len(self.items)
        return " ".join(
            [*sentences, f"{count:,} item{' is' if count == 1 else 's are'} predicted."]
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        figures = ("raw", "calibrated", "low", "high")
        shares = [
            {"item": name, "code": code, "label": item.labels[at]}
            | {key: getattr(item, key)[at] for key in figures}
            | {"held_out": item.held_out}
            for name, item in self.items.items()
            for at, code in enumerate(item.codes)
        ]
        keys = ("held_out", "predicted", "raw", "calibrated", "no_model", "gain_low", "gain_high")
        checks = [{key: getattr(one, key) for key in keys} for one in self.validations]
        return tables_of({"Calibrated shares": shares, "Validation": checks})
