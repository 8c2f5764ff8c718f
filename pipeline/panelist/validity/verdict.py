"""A verdict, its sentences, and its copy in a dataset's folder."""

import json
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from panelist.analysis.result import Result, Results, group_name, labelled
from panelist.dataset.dataset import Dataset
from panelist.files.atomic import replacing
from panelist.validity.criteria import RELIABILITY, VALIDITY, Criterion, Outcome

NAME = "audit.json"
_FIGURES = dict.fromkeys(("value", "low", "high"), pl.Float64)
_CRITERIA = {"criterion": pl.String, "statistic": pl.String, **_FIGURES} | {
    "threshold": pl.String,
    "rating": pl.String,
    "outcome": pl.String,
    "personas": pl.Int64,
}
_SHIFTS = {"criterion": pl.String, "against": pl.String, **_FIGURES, "in_sds": pl.Float64}


@dataclass(frozen=True, kw_only=True)
class Verdict(Result):
    """One score of one instrument, on one model and context with `n` personas.

    `scale` is None for the mean of all items. `validity` is judged only where `reliability` passed.
    """

    instrument: str
    scale: str | None
    reliability: Outcome
    validity: Outcome
    criteria: tuple[Criterion, ...]

    @property
    def passed(self) -> bool:
        return self.validity == "passed"

    def criterion(self, name: str) -> Criterion:
        """By its name, such as "option_order"."""
        return {criterion.name: criterion for criterion in self.criteria}[name]

    def headline(self) -> str:
        score = f"{self.instrument} {self.scale or 'total'} score"
        finding = {
            ("passed", "passed"): "is reliable and valid by all six criteria",
            ("passed", "failed"): "is reliable, but not valid",
            ("passed", "not assessed"): "is reliable, but its validity is not established",
            ("failed", "not assessed"): "is not reliable, so its validity was not assessed",
        }.get((self.reliability, self.validity), "has not been shown to be reliable or valid")
        return f"The {score} {finding} ({self.n:,} persona{'s' * (self.n != 1)})."

    def summary(self) -> str:
        sentences = [self.headline()]
        for name in RELIABILITY + VALIDITY * (self.reliability == "passed"):
            sentences += _sentences(self.criterion(name))
        return " ".join(sentences)

    def tables(self) -> dict[str, pl.DataFrame]:
        rows = [
            (c.title, c.statistic, c.value, *(c.interval or (None, None)), c.needs, c.rating,
             c.outcome, c.n or None)
            for c in self.criteria
        ]  # fmt: skip
        shifts = [
            (c.title, c.against, s.points, *(s.interval or (None, None)), s.standardised)
            for c in self.criteria
            if (s := c.shift)
        ]
        found = {"Criteria": pl.DataFrame(rows, _CRITERIA, orient="row")}
        if shifts:
            found["Shift in mean score"] = pl.DataFrame(shifts, _SHIFTS, orient="row")
        return labelled(found, scale=self.scale or "total")


def _sentences(criterion: Criterion) -> list[str]:
    title = criterion.title.capitalize()
    if criterion.name in VALIDITY and criterion.against:
        title += f", against {criterion.against},"
    verb = "was not assessed" if criterion.outcome == "not assessed" else criterion.outcome
    found = [f"{title} {verb} ({criterion.figures()})."]
    if shift := criterion.shift:
        cause = "Rewording" if criterion.name == "alternate_form" else "Reordering the options"
        sizes = ["95% CI [{:+.2f}, {:+.2f}]".format(*shift.interval)] if shift.interval else []
        sizes += [] if shift.standardised is None else [f"{shift.standardised:+.2f} SD"]
        found.append(f"{cause} moved the mean by {shift.points:+.2f} points ({'; '.join(sizes)}).")
    cases = criterion.complete_cases
    if cases and cases.outcome not in (criterion.outcome, "not assessed"):
        figure = "" if cases.value is None else f" with {criterion.statistic} = {cases.value:.2f}"
        figure += f" ({cases.reason})" if cases.reason else ""
        found.append(
            f"Complete cases give another verdict: on the {cases.n:,} personas who answered "
            f"every item, {criterion.title} would have {cases.outcome}{figure}."
        )
    return found


def sentences(verdicts: Results[Verdict]) -> list[str]:
    """A paragraph for each verdict that stands by itself, with its group and its warnings."""
    return [
        " ".join([f"{group_name(v.group)}:"] * bool(v.group) + [v.summary(), *v.warnings])
        for v in verdicts
    ]


def store_verdict(dataset: Dataset, verdicts: Results[Verdict], state: dict[str, object]) -> None:
    content = state | {"sentences": sentences(verdicts), "verdicts": verdicts.to_dicts()}
    with replacing(dataset.path / NAME) as file:
        file.write(json.dumps(content, indent=1, ensure_ascii=False, default=str).encode())


def stored_verdict(dataset: Dataset | str | Path) -> Results[Verdict] | None:
    """The dataset's last verdict; None where there is none, or its answers have changed since."""
    dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
    try:
        content = json.loads((dataset.path / NAME).read_bytes())
        verdicts = TypeAdapter(list[Verdict]).validate_python(content["verdicts"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
    is_current = all(content.get(key) == value for key, value in dataset.state().items())
    is_whole = all(tuple(c.name for c in v.criteria) == RELIABILITY + VALIDITY for v in verdicts)
    return Results(verdicts) if is_current and is_whole else None
