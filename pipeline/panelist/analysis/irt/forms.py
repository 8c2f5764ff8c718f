"""Two or three versions of a test side by side, after Angelelli, Oliva, Arima and Ciavolino."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.irt.form_pairs import FormComparison, FormOptions, FormSample, compare_pair
from panelist.analysis.irt.form_sets import MATCHES, FormSet, between, scales, within
from panelist.analysis.irt.grm import GrmResult, Sampling, fit_subscale
from panelist.analysis.irt.samples import check_points
from panelist.analysis.result import Result, Results, plain, tables_of
from panelist.analysis.samples.clusters import check_unit, clusters_of, structure_clusters
from panelist.analysis.samples.columns import Columns, names
from panelist.analysis.samples.source import InstrumentLike, Source
from panelist.analysis.seeds import check_seed
from panelist.analysis.structure.reliability import check_boot, is_ordinal, jackknifed
from panelist.errors import EstimationError, InputError, check_choice, did_you_mean
from panelist.progress import waiting
from panelist.stats.arrays import Floats, complete_rows
from panelist.stats.correlation.matrix import constant_columns, correlate
from panelist.stats.factor.detect import conditional_covariances
from panelist.stats.factor.eigenvalues import KAISER, eigenvalues, empirical_kaiser
from panelist.stats.factor.reliability import coefficients
from panelist.stats.inference.clusters import design_effects
from panelist.stats.parallel import cores, parallel_map, serial_blas, workers_for

_SHOWN = ("alpha", "ordinal_alpha", "omega", "omega3", "composite_reliability")


@dataclass(frozen=True)
class FormSummary:
    """One form by itself: its `reliability`, its number of factors, and its `grm`.

    `by_difficulty` and `by_discrimination` list its items from low to high. `detect` checks whether
    one score is enough, with an entry for each score that was held constant.
    """

    name: str
    n: int
    items: tuple[str, ...]
    grm: GrmResult
    by_difficulty: tuple[str, ...]
    by_discrimination: tuple[str, ...]
    reliability: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    resampled: str | None = None
    n_dimensions: int | None = None
    eigenvalues: Floats | None = None
    kaiser_reference: Floats | None = None
    detect: dict[str, dict[str, float | bool]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class FormsResult(Result):
    """One subscale in all the forms. `n` counts the rows of all of them together.

    `forms` describes each form by itself, and `comparisons` has each pair of them.
    """

    subscale: str
    forms: tuple[FormSummary, ...]
    comparisons: tuple[FormComparison, ...]

    def summary(self) -> str:
        alphas = [
            f"{form.reliability['alpha']:.2f} in {form.name}"
            for form in self.forms
            if "alpha" in form.reliability
        ]
        sentences = [f"Alpha is {', '.join(alphas)}." if alphas else "No form has an alpha."]
        for pair in self.comparisons:
            parts = []
            if pair.test_information:
                parts.append(f"information overlaps by {pair.test_information.overlap:.2f}")
            if order := pair.difficulty:
                parts.append(f"{order.reversed_pairs} of {order.pairs} item pairs swap difficulty")
            if pair.dif:
                parts.append(f"{len(pair.dif.flagged)} of {len(pair.dif.items)} items show DIF")
            if parts:
                sentences.append(f"Between {pair.first} and {pair.second}, {', '.join(parts)}.")
        return f"{self.subscale}: {' '.join(sentences)}"

    def tables(self) -> dict[str, pl.DataFrame]:
        rows: dict[str, list[dict[str, Any]]] = {title: [] for title in _TITLES}
        for form in self.forms:
            for title, row in _form_rows(form):
                rows[title].append({"form": form.name} | row)
        for pair in self.comparisons:
            for title, row in _pair_rows(pair):
                rows[title].append({"first": pair.first, "second": pair.second} | row)
        return tables_of(rows, subscale=self.subscale)


_TITLES = (
    "Forms",
    "Reliability intervals",
    "Test of equal alphas",
    "DETECT",
    "Items",
    "Co-monotonicity",
    "Test information",
    "Item information",
    "Differential item functioning",
)
Rows = Iterator[tuple[str, dict[str, Any]]]


def _form_rows(form: FormSummary) -> Rows:
    fit = form.grm
    information = sum(value for value in fit.total_information.values() if value) or None
    yield (
        "Forms",
        {"n": form.n, "items": len(form.items)}
        | {name: form.reliability.get(name) for name in _SHOWN}
        | {"dimensions": form.n_dimensions, "information": information},
    )
    for name, (low, high) in form.intervals.items():
        estimate = {"coefficient": name, "estimate": form.reliability[name]}
        yield "Reliability intervals", estimate | {"low": low, "high": high, "over": form.resampled}
    for score, indices in form.detect.items():
        yield "DETECT", {"score": score} | indices
    for item in fit.intercepts:
        figures = {"a": fit.a[item], "difficulty": fit.difficulty[item]}
        yield "Items", {"item": item} | figures | {"information": fit.total_information[item]}


def _pair_rows(pair: FormComparison) -> Rows:
    if test := pair.feldt:
        alphas = {"alpha_first": test.alphas[0], "alpha_second": test.alphas[1]}
        yield "Test of equal alphas", alphas | {"test": test.test, "over": test.level, "p": test.p}
    for name, order in (("difficulty", pair.difficulty), ("discrimination", pair.discrimination)):
        if order:
            yield "Co-monotonicity", {"by": name} | plain(order)
    if pair.test_information:
        yield "Test information", plain(pair.test_information)
    for item, overlap in pair.item_information.items():
        yield "Item information", {"item": item} | overlap
    if found := pair.dif:
        for item, figures in found.items.items():
            shown = {name: value for name, value in figures.items() if name != "p_rows"}
            flags = {"anchor": item in found.anchors, "dif": item in found.flagged}
            yield "Differential item functioning", {"item": item} | shown | flags


@waiting("forms")
@serial_blas()
def forms(
    source: Source,
    *others: Source,
    instrument: InstrumentLike | Sequence[InstrumentLike] = None,
    where: str | None = None,
    by: Columns = (),
    form: str | None = None,
    levels: Columns = (),
    labels: Columns = (),
    paired: bool | None = None,
    match: str = "auto",
    dif: bool = True,
    anchors: Columns = (),
    boot: int = 0,
    bayes: bool = False,
    points: int = 61,
    chains: int = Sampling.chains,
    warmup: int = Sampling.warmup,
    draws: int = Sampling.draws,
    kaiser: str = "observed",
    unit: str = "persona",
    seed: int = 0,
) -> Results[FormsResult]:
    """Do two or three versions of a test measure the same thing, and equally well?

    The versions are called forms. They are compared in reliability and precision, and each item is
    tested for differential item functioning (DIF). An item shows DIF where respondents with the
    same level of the trait answer it differently in two forms.

    - `source` and `others` have the answers, with one source for each form. If you give a single
      source, the forms are its variants, or else its instruments.
    - `labels` names the forms where each has a source of its own.
    - `form` names the column that tells the forms apart within a single source, such as "model".
    - `levels` chooses and orders the forms within a single source.
    - `instrument` is the questionnaire of all the forms, or a list with one for each.
    - `paired` says whether the same respondent_id in two forms is the same respondent. By default
      it is within one source and between two runs, and otherwise it is not.
    - `match` says how the forms' items correspond: by "text", "id" or "position", or "none" if they
      do not. "auto" tries the first three in that order.
    - `dif` says whether to test for DIF, which takes most of the time.
    - `anchors` names the items that you know to be free of DIF. They put the forms on one scale.
    - `boot` gives intervals for the reliabilities, as in `reliability`.
    - `bayes`, `points`, `chains`, `warmup` and `draws` set how each form's graded response model is
      fitted, as in `grm`.
    - `kaiser` chooses the rule that counts each form's factors, as in `dimensions`.
    - `unit` is "persona" to count each persona once in intervals and tests. "row" counts every row,
      and compares the alphas by Feldt's test.

    It returns a `FormsResult` for each subscale and group.
    """
    check_choice("kaiser", kaiser, KAISER)
    check_unit(unit)
    check_points(points)
    if match not in MATCHES:
        raise InputError(f"Items cannot be matched by '{match}'.", did_you_mean(match, MATCHES))
    check_boot(boot)
    check_seed(seed)
    listed = isinstance(instrument, Sequence) and not isinstance(instrument, str)
    instruments: list[Any] = list(instrument or [None]) if listed else [instrument]  # type: ignore[arg-type]
    if others or len(instruments) > 1:
        if form or names(levels):
            raise InputError("`form=` and `levels=` choose forms within one source and instrument.")
        sets = between([source, *others], instruments, where, by, labels)
    elif names(labels):
        raise InputError(
            "`labels=` names separate sources.", "In one source, choose with `levels=`."
        )
    else:
        sets = within(source, instruments[0], where, by, form, levels)
    items = [item for one in sets for sample in one.forms.values() for item in sample.items]
    for name in names(anchors):
        if name not in items:
            raise InputError(f"There is no item '{name}' to anchor.", did_you_mean(name, items))
    sampling = Sampling(chains, warmup, draws, seed) if bayes else None
    results: list[FormsResult] = []
    for one in (one for one in sets if one.forms):
        pairing = one.same_ids if paired is None else paired
        choices = FormOptions(pairing, match, dif, names(anchors) or None, points, unit, kaiser)
        results += _compare(one, choices, sampling, boot, seed, insist=bool(paired))
    return Results(results)


def _compare(
    one: FormSet,
    choices: FormOptions,
    sampling: Sampling | None,
    boot: int,
    seed: int,
    *,
    insist: bool,
) -> Iterator[FormsResult]:
    found = list(scales(list(one.forms.values())))
    jobs = [
        (subscale, name, own)
        for subscale, columns, _ in found
        for name, own in zip(one.forms, columns, strict=True)
    ]

    def by_itself(k: int) -> tuple[FormSample, FormSummary, list[str]]:
        subscale, name, own = jobs[k]
        sample = one.forms[name]
        fit = fit_subscale(sample, subscale, own, choices.points, sampling, choices.unit)
        side, notes = FormSample(name, sample, own, fit), [*sample.warnings, *fit.warnings]
        return side, _describe(side, boot, seed, choices, notes), notes

    # Draws and replicates count their own steps, which a thread would hide.
    answers = max(one.forms[name].n * len(own) for _, name, own in jobs)
    workers = 1 if sampling or boot else workers_for(answers)
    singly = iter(parallel_map(by_itself, len(jobs), "scales fitted", workers))
    fitted = [tuple(zip(*islice(singly, len(one.forms)), strict=True)) for _ in found]
    pairs = [pair for sides, *_ in fitted for pair in combinations(sides, 2)]
    # Few pairs would leave cores idle, and then each spreads its own items over them.
    workers = workers_for(2 * answers) if len(pairs) >= 2 * cores() else 1
    compared = iter(
        parallel_map(
            lambda k: compare_pair(*pairs[k], choices), len(pairs), "scales compared", workers
        )
    )
    for (subscale, _, shared), (sides, described, remarks) in zip(found, fitted, strict=True):
        comparisons, notes = [], dict(zip(one.forms, remarks, strict=True))
        for first, second in combinations(sides, 2):
            comparison, own_notes = next(compared)
            if insist and not comparison.n_paired:
                raise InputError(f"{first.name} and {second.name} share no respondent_id to pair.")
            comparisons.append(comparison)
            notes[f"{first.name} and {second.name}"] = own_notes
        alone = ["Only one form has answers in this group."] if len(sides) < 2 else []
        labelled = [f"{name}: {note}" for name, own in notes.items() for note in own]
        yield FormsResult(
            group=one.group,
            n=sum(form.n for form in described),
            warnings=tuple(dict.fromkeys([*shared, *alone, *labelled])),
            subscale=subscale,
            forms=tuple(described),
            comparisons=tuple(comparisons),
        )


def _describe(
    side: FormSample, boot: int, seed: int, choices: FormOptions, notes: list[str]
) -> FormSummary:
    fit, items = side.grm, tuple(side.grm.a)
    scores = side.sample.keyed[:, side.columns]
    whole = complete_rows(scores)
    ordinal = is_ordinal(whole)

    def order(values: dict[str, Any]) -> tuple[str, ...]:
        return tuple(sorted(fit.intercepts, key=values.__getitem__))

    def statistic(rows: Any) -> dict[str, float]:
        values = coefficients(whole[rows], items, ordinal=ordinal).values
        return {name: values[name] for name in _SHOWN if name in values and name in found.reported}

    found = coefficients(scores, items, ordinal=ordinal)
    notes += found.warnings
    if lost := fit.n - len(whole):
        notes.append(
            f"{lost:,} of {fit.n:,} respondents missed an item, and count in no reliability."
        )
    form = FormSummary(
        side.name, fit.n, items, fit, order(fit.difficulty), order(fit.a), found.reported
    )
    if boot and found.values:
        clusters = clusters_of([side.sample], choices.unit).of_rows(~np.isnan(scores.sum(axis=1)))
        intervals, over, remarks = jackknifed(statistic, whole, clusters, boot, seed)
        notes += remarks
        form = replace(form, intervals=intervals, resampled=over)
    answered, varies = ~np.isnan(scores).all(axis=1), ~constant_columns(scores)
    if varies.sum() < 3:
        return form
    kept, kept_items = scores[np.ix_(answered, varies)], [items[j] for j in np.flatnonzero(varies)]
    try:
        correlation = correlate(kept, kept_items)
        notes += correlation.warnings()
        values = eigenvalues(correlation.matrix)
        personas = structure_clusters(side.sample, choices.unit)
        effects = 1 if personas is None else design_effects(kept, personas[answered])
        kaiser = empirical_kaiser(values, len(kept) / effects, subtract=choices.kaiser)
        form = replace(
            form,
            eigenvalues=values,
            kaiser_reference=kaiser.reference,
            n_dimensions=kaiser.n_factors,
        )
    except EstimationError as error:
        notes.append(f"No eigenvalues. {error}")
    conditions = {"median": np.nanmedian(kept, axis=1)}
    if fit.scores is not None:
        trait = fit.scores["median" if fit.method == "bayes" else "theta"]
        conditions["grm"] = trait.to_numpy()[answered]
    for name, score in conditions.items():
        try:
            indices = conditional_covariances(kept, score).indices()
            form.detect[name] = vars(indices) | {"unidimensional": indices.unidimensional}
        except EstimationError as error:
            notes.append(f"No DETECT on the {name} score. {error}")
    if any(figures["unidimensional"] for figures in form.detect.values()):
        found_more = (form.n_dimensions or 0) > 1
        notes.append(
            "DETECT takes the items as one cluster, where two clear factors can cancel out: its "
            "pass is no evidence of one dimension"
            + (f", and the eigenvalues show {form.n_dimensions}" if found_more else "")
            + ". `analyze dimensions` also tries splits."
        )
    return form
