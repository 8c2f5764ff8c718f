"""What `twins` finds for one item."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import polars as pl

from panelist.analysis.result import Result, tables_of, with_interval
from panelist.stats.calibration.agreement import Agreement

PREDICTIONS = "Predictions"


@dataclass(frozen=True)
class Subgroup:
    """How well the twins match the `n` people at one `level` of a demographic column.

    `accuracy`, `closeness` and `r` are as in `Agreement`. `human_mean` and `twin_mean` are the two
    sides' mean answers.
    """

    level: str
    n: int
    accuracy: float
    closeness: float | None
    r: float | None
    human_mean: float | None
    twin_mean: float | None


@dataclass(frozen=True)
class SubgroupGap:
    """How much better the twins do for the `best` level of a column than for the `worst`.

    The `gap` is in closeness, or in accuracy for a choice. `p` tests that all levels are alike,
    with Holm's correction for every item and column.
    """

    column: str
    best: str
    worst: str
    gap: float
    p: float | None
    levels: tuple[Subgroup, ...]


@dataclass(frozen=True)
class TwinValidation:
    """How well such predictions do on so many `items` that the people did answer.

    Those were `held_out` in the way that mirrors the predicted item. The figures are mean
    correlations with the real answers: of the twins' `raw` answers, of the `calibrated` ones, and
    of a prediction with `no_model`.
    """

    held_out: str
    items: int
    raw: float | None
    calibrated: float | None
    no_model: float | None


@dataclass(frozen=True, kw_only=True)
class TwinItem(Result):
    """How well the twins match `n` people on one item.

    `accuracy`, `closeness` and `r` are as in `Agreement`. `baselines` has the same figures for the
    "majority" answer, for a guess from the "demographics", and for the people's own "retest".
    `gain_interval` is a 95% interval for the twins' accuracy less the majority's, and `gaps`
    compares subgroups. An item that no person answered has `predictions` for `n` twins instead,
    with their `validation`. If `is_raw` is true, calibration did not help, and those are the twins'
    own answers.
    """

    saved_only: ClassVar[tuple[str, ...]] = (PREDICTIONS, "Subgroups")

    item: str
    text: str = ""
    r: float | None = None
    r_interval: tuple[float, float] | None = None
    accuracy: float | None = None
    gain_interval: tuple[float, float] | None = None
    closeness: float | None = None
    baselines: dict[str, Agreement | None] = field(default_factory=dict)
    gaps: tuple[SubgroupGap, ...] = ()
    is_raw: bool | None = None
    validation: TwinValidation | None = None
    predictions: pl.DataFrame | None = field(default=None, repr=False)

    @property
    def clear_gaps(self) -> list[SubgroupGap]:
        return [gap for gap in self.gaps if gap.p is not None and gap.p < 0.05]

    def summary(self) -> str:
        if (majority := self.baselines.get("majority")) is None:
            return f"{self.item}: {self._predicted()}"
        low, high = self.gain_interval or (0, 0)
        side = "above" if low > 0 else "below" if high < 0 else "not clearly different from"
        text = (
            f"{self.item}: the twins match {self.accuracy:.0%} of the answers, {side} the "
            f"{majority.accuracy:.0%} of the majority answer"
        )
        text += f"; r = {with_interval(self.r, self.r_interval)}." if self.r is not None else "."
        gaps = (
            f" By {g.column}, they fit {g.best} better than {g.worst}." for g in self.clear_gaps
        )
        return text + "".join(gaps)

    def _predicted(self) -> str:
        text = "keeps the twins' raw answers." if self.is_raw else "calibrated."
        if (check := self.validation) and check.raw is not None:
            text += (
                f" With {check.held_out} held out, r is {check.calibrated:.2f} calibrated, "
                f"{check.raw:.2f} raw and {check.no_model:.2f} with no model."
            )
        return text

    def tables(self) -> dict[str, pl.DataFrame]:
        rows: dict[str, list[dict[str, Any]]] = {}
        if self.accuracy is not None:
            ours = {"twins": Agreement(self.accuracy, self.closeness, self.r)}
            sides = {name: one for name, one in (ours | self.baselines).items() if one}
            for title, key in (("Accuracy", "accuracy"), ("Closeness", "closeness"), ("r", "r")):
                figures = {name: getattr(one, key) for name, one in sides.items()}
                if figures := {name: one for name, one in figures.items() if one is not None}:
                    rows["Correlation" if key == "r" else title] = [{"n": self.n} | figures]
        keys = ("column", "best", "worst", "gap", "p")
        rows["Gaps"] = [{key: getattr(gap, key) for key in keys} for gap in self.gaps]
        rows["Subgroups"] = [
            {"column": gap.column} | asdict(one) for gap in self.gaps for one in gap.levels
        ]
        if self.is_raw is not None:
            kept = {"answers": "raw" if self.is_raw else "calibrated"}
            rows["Calibration"] = [kept | (asdict(self.validation) if self.validation else {})]
        found = tables_of(rows, item=self.item)
        return found if self.predictions is None else found | {PREDICTIONS: self.predictions}
