"""The model that `cfa` is asked for, and how it is to be fitted."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from panelist.analysis.samples.clusters import (
    FOR_MODELS,
    FOR_WLSMV,
    Clusters,
    clusters_of,
)
from panelist.analysis.samples.source import Pooled, Sample, Source, opened
from panelist.errors import EstimationError, InputError, listed
from panelist.files.text import read_text
from panelist.importing.survey.long import long_columns
from panelist.importing.survey.survey import Survey
from panelist.stats.arrays import Ints
from panelist.stats.factor.confirmatory.fit import (
    allows_fiml,
)
from panelist.stats.factor.confirmatory.model.identification import NotIdentified
from panelist.stats.factor.confirmatory.model.specification import Specification
from panelist.stats.factor.confirmatory.model.syntax import parse, top_factors

Syntax = str | Path | None
_WRITTEN = re.compile(r"[~\n]")


@dataclass(frozen=True)
class SyntaxText:
    """lavaan's syntax, and what to call it in a message."""

    text: str
    place: str

    @classmethod
    def of(cls, given: Syntax, name: str) -> "SyntaxText | None":
        """A text that has an operator or a line break is syntax, and any other names a file."""
        if given is None:
            return None
        if not isinstance(given, str | Path):
            raise InputError(f"`{name}=` takes lavaan's syntax as text, or a file of it.")
        if isinstance(given, str) and _WRITTEN.search(given[1:]) and not _is_file(given):
            return cls(given, "The syntax" if name == "syntax" else "The other syntax")
        return cls(read_text(Path(given).expanduser()), str(given))

    def model(self, sample: Sample, std_lv: bool) -> Specification:
        known = {header: item for item, header in sample.columns.items()}
        known |= {item: item for item in sample.items}
        model = parse(self.text, known, self.place, std_lv=std_lv)
        _require_keyed_intercept(model, {item.id for item in sample.definitions if item.reverse})
        return model.as_written()

    def columns(self, headers: list[str]) -> tuple[str, ...]:
        """Those that it names. A table may also hold a total under its factor's name."""
        factors = top_factors(self.text, self.place)
        return parse(self.text, {h: h for h in headers if h not in factors}, self.place).items


@dataclass(frozen=True)
class CfaOptions:
    estimator: str
    one_factor: bool
    listwise: bool
    unit: str
    syntax: SyntaxText | None = None
    std_lv: bool = False
    against: SyntaxText | None = None
    bifactor: bool = False
    wording: bool = False
    acquiescence: bool = False
    modification_indices: bool = False
    partial: bool = False

    def __post_init__(self) -> None:
        if self.one_factor and (self.syntax or self.bifactor):
            other = "`syntax=`" if self.syntax else "`bifactor=True`"
            raise InputError(f"`one_factor=True` and {other} ask for two models.", "Keep one.")

    def with_items(self, source: Source) -> Source:
        """A wide table whose items are the columns that the syntax names, as in lavaan."""
        if isinstance(source := opened(source), Pooled):
            return Pooled(self.with_items(source.source))
        if not (self.syntax and isinstance(source, Survey)) or source.items:
            return source
        if long_columns(table := source.cells()):
            return source
        headers = table.frame.columns
        named = {c for one in (self.syntax, self.against) if one for c in one.columns(headers)}
        return replace(source, items=[header for header in headers if header in named])

    def model(self, sample: Sample) -> Specification:
        if self.syntax:
            model = self.syntax.model(sample, self.std_lv)
            model = model.without_markers() if self.partial else model
        else:
            every = {"total": list(range(len(sample.items)))}
            model = Specification.of(every if self.one_factor else sample.intended, sample.items)
        reverse = {item.id for item in sample.definitions if item.reverse}
        model = model.with_general() if self.bifactor else model
        model = model.with_wording(reverse) if self.wording else model
        return model.with_acquiescence(reverse) if self.acquiescence else model


@dataclass(frozen=True)
class FitSettings:
    """How some samples are fitted: `labels` are the clusters to pass on, if any.

    `used` are the clusters of the rows that count, and `few` says why they allow no test.
    `remarks` are about the model.
    """

    model: Specification
    against: Specification | None
    remarks: tuple[str, ...]
    settings: dict[str, Any]
    labels: tuple[Ints, ...] | None
    used: Clusters
    few: str | None

    @classmethod
    def of(cls, parts: list[Sample], options: CfaOptions) -> "FitSettings":
        first, model = parts[0], options.model(parts[0])
        against = options.against.model(first, options.std_lv) if options.against else None
        fiml = not options.listwise and allows_fiml(options.estimator, len(model.items))
        own = np.isin(first.items, model.items)
        answers = [s.keyed if own.all() else s.keyed[:, own] for s in parts]
        gaps = [np.isnan(keyed) for keyed in answers]
        kept = [np.flatnonzero(~(g.all(axis=1) if fiml else g.any(axis=1))) for g in gaps]
        clusters, few = clusters_of(parts, options.unit), None
        used = clusters.of_rows(*kept)
        labels = clusters.repeated if options.unit != "row" and used.repeated else None
        scores = (keyed[rows] for keyed, rows in zip(answers, kept, strict=True))
        if labels:
            few = used.shortfall(FOR_WLSMV if options.estimator == "WLSMV" else FOR_MODELS, *scores)
        elif len(parts) > 1 and (least := min(map(len, used.labels))) < FOR_MODELS:
            few = f"It takes {FOR_MODELS} respondents in each group, and one has {least}."
        settings: dict[str, Any] = {"estimator": options.estimator, "listwise": not fiml}
        settings["means"] = bool(against and against.has_means)
        remarks = tuple(_about_model(model, first))
        return cls(model, against, remarks, settings, None if few else labels, used, few)

    def refuse(self, error: EstimationError) -> None:
        """Raise the error as a mistake in the model, if no other answers would help."""
        if isinstance(error, NotIdentified):
            fix = error.fix
            if not self.model.general and (general := self.model.written_general):
                fix = (
                    f"{general} loads on every item, so the factors must be uncorrelated. "
                    "`bifactor=True` makes them so, as lavaan's orthogonal = TRUE does."
                )
            raise InputError(error.problem, fix, place=self.model.place)

    @property
    def about(self) -> dict[str, Any]:
        return {
            "n": sum(map(len, self.used.labels)),
            "estimator": self.settings["estimator"],
            "missing": "listwise" if self.settings["listwise"] else "fiml",
        }

    @property
    def unit(self) -> str | None:
        return None if self.few else self.used.unit

    @property
    def notes(self) -> tuple[str, ...]:
        if self.few:
            return (f"No tests, standard errors or intervals. {self.few}",)
        return self.used.notes


def _is_file(name: str) -> bool:
    try:
        return Path(name).expanduser().is_file()
    except (OSError, ValueError, RuntimeError):  # Syntax may be no possible name of a file.
        return False


def _require_keyed_intercept(model: Specification, reverse: set[str]) -> None:
    """A random intercept, as it is written for raw answers, is a general factor of keyed ones."""
    for name, own in model.indicators.items():
        items = set(model.items_of(name))
        others = {item for f in model.factors if f != name for item in model.items_of(f)}
        ones = all(set(term.fixed) == {1} for term in own)
        if ones and items & reverse and items - reverse and items == others:
            raise model.error(
                own[0],
                f"{name} looks like a random intercept, but the syntax sees keyed scores, on which "
                "agreeing lowers the reversed items.",
                f"Use `acquiescence=True`, or write -1* before {listed(sorted(items & reverse))}. "
                "For a general factor with equal loadings, give them one label.",
            )


def _about_model(model: Specification, sample: Sample) -> list[str]:
    """Where written syntax may not say what its author meant."""
    if not model.place:
        return []
    notes, reverse = [], {item.id for item in sample.definitions if item.reverse}
    if absent := [item for item in sample.items if item not in model.items]:
        notes.append(f"The syntax leaves out {listed(absent)}.")
    if keyed := [item for item in model.items if item in reverse]:
        notes.append(
            f"The syntax sees keyed scores, so these are already reversed: {listed(keyed)}."
        )
    for term in model.terms:
        if term.kind == "covariance" and term.left == term.right and term.fixed:
            first, *others = model.indicators[term.left]
            if term.fixed[0] > 0 and others and not (model.std_lv or first.fixed):
                notes.append(
                    f"{term.left} has its variance fixed and, as in lavaan, its first loading too. "
                    f"To free that, write NA*{first.right}."
                )
    return notes
