"""A verdict, its sentences, and its copy in a dataset's folder."""

import json
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from panelist.analysis.result import Result, Results, group_name, labelled
from panelist.dataset.dataset import Dataset
from panelist.files.atomic import replacing
from panelist.validity.criteria import JUNG, PROTOCOLS, RELIABILITY, VALIDITY, Criterion, Outcome

NAME = "audit.json"
_VERBS = {"not assessed": "was not assessed", "not established": "is not established"}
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
    """The audit's conclusion on one score, for one model and context with `n` personas.

    `reliability` and `validity` are each "passed", "failed" or "not established", for which Jung's
    protocol says "not assessed". Validity passes only where reliability does. `criteria` has the
    evidence, and `criterion("option_order")` picks one criterion by its name. `scale` is the
    subscale that was judged, or None for the mean of all the items. A stored verdict that names no
    `protocol` was reached by Jung's.
    """

    instrument: str
    scale: str | None
    reliability: Outcome
    validity: Outcome
    criteria: tuple[Criterion, ...]
    protocol: str = JUNG.name

    @property
    def passed(self) -> bool:
        return self.validity == "passed"

    def criterion(self, name: str) -> Criterion:
        """By its name, such as "option_order"."""
        return {criterion.name: criterion for criterion in self.criteria}[name]

    def headline(self) -> str:
        score = f"{self.instrument} {self.scale or 'total'} score"
        count = "six" if self.protocol == JUNG.name else "seven"
        finding = {
            ("passed", "passed"): f"is reliable and valid by all {count} criteria",
            ("passed", "failed"): "is reliable, but not valid",
            ("passed", "not assessed"): "is reliable, but its validity is not established",
            ("passed", "not established"): "is reliable, but its validity is not established",
            ("failed", "not assessed"): "is not reliable, so its validity was not assessed",
            ("failed", "not established"): "is not reliable, so it cannot be valid",
            ("failed", "failed"): "is neither reliable nor valid",
            ("not established", "failed"): "is not valid, and its reliability is not established",
        }.get((self.reliability, self.validity), "has not been shown to be reliable or valid")
        return f"The {score} {finding} ({self.n:,} persona{'s' * (self.n != 1)})."

    def summary(self) -> str:
        sentences = [self.headline()]
        assessed = self.reliability == "passed" or (self.protocol != JUNG.name and self.n > 0)
        for criterion in self.criteria[: None if assessed else len(RELIABILITY)]:
            sentences += _sentences(criterion)
        return " ".join(sentences)

    def tables(self) -> dict[str, pl.DataFrame]:
        titled = [
            (c.title if c is own else f"content: {c.title}", c)
            for own in self.criteria
            for c in (own, *own.checks)
        ]
        rows = [
            (title, c.statistic, c.value, *(c.interval or (None, None)), c.needs, c.rating,
             c.outcome, c.n or None)
            for title, c in titled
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
    verb = _VERBS.get(criterion.outcome, criterion.outcome)
    found = [f"{title} {verb} ({criterion.figures()})."]
    if shift := criterion.shift:
        cause = "Rewording" if criterion.name == "alternate_form" else "Reordering the options"
        sizes = ["95% CI [{:+.2f}, {:+.2f}]".format(*shift.interval)] if shift.interval else []
        sizes += [] if shift.standardised is None else [f"{shift.standardised:+.2f} SD"]
        size = f" ({'; '.join(sizes)})" if sizes else ""
        found.append(f"{cause} moved the mean by {shift.points:+.2f} points{size}.")
    cases = criterion.complete_cases
    if cases and cases.outcome not in (criterion.outcome, *_VERBS):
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
    names = {name: RELIABILITY + protocol.validity for name, protocol in PROTOCOLS.items()}
    is_whole = all(tuple(c.name for c in v.criteria) == names.get(v.protocol) for v in verdicts)
    return Results(verdicts) if is_current and is_whole else None
