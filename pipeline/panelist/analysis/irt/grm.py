"""The graded response model of each subscale, and the information that its items carry."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.irt.samples import by_item, check_points, respondent_table, shared_options
from panelist.analysis.result import Result, Results, labelled, plain, tables_of
from panelist.analysis.samples.clusters import FOR_MODELS, Clusters, check_unit, clusters_of
from panelist.analysis.samples.columns import Columns
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, samples
from panelist.analysis.samples.warnings import pooled_cells
from panelist.analysis.seeds import check_seed
from panelist.errors import EstimationError, InputError
from panelist.progress import waiting
from panelist.stats.arrays import Floats
from panelist.stats.irt.graded import difficulties, item_information
from panelist.stats.irt.grm import fit_grm
from panelist.stats.irt.information import DOMAIN, normalised, total
from panelist.stats.parallel import serial_blas

SHOWN = slice(800, 3201, 10)  # of DOMAIN: -6 to 6 in steps of .05


@dataclass(frozen=True)
class Sampling:
    chains: int = 4
    warmup: int = 100
    draws: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        if not (2 <= self.chains <= 16 and min(self.warmup, self.draws) >= 20):
            raise InputError("Sampling takes 2 to 16 chains, and at least 20 draws and warm-ups.")
        if self.chains * max(self.warmup, self.draws) > 200_000:
            raise InputError("Sampling is limited to 200,000 draws over all chains.")


@dataclass(frozen=True, kw_only=True)
class GrmResult(Result):
    """The graded response model of one subscale in one group.

    `a` is each item's slope, which says how sharply it separates respondents. Its `thresholds` are
    the levels of the trait at which one answer gives way to the next, and `difficulty` is their
    mean. These go by item id, and are None for an item that was left out. `thresholds` and
    `intercepts` then go by the two keyed answers that they divide, such as "3|5" where nobody chose
    4.

    The information curves give the precision at each level of the trait in `theta`, and
    `total_information` is the area under an item's curve from -10 to 10. `scores` has each
    respondent's estimated trait (the EAP score) and its standard error. In the Bayesian model the
    item figures are posterior medians, `posterior` has a row for each parameter, and `max_rhat`,
    `min_ess` and `divergences` say whether the sampler worked.
    """

    subscale: str
    method: str
    converged: bool = False
    loglik: float | None = None
    n_parameters: int | None = None
    aic: float | None = None
    bic: float | None = None
    empirical_reliability: float | None = None
    a: dict[str, float | None] = field(default_factory=dict)
    a_se: dict[str, float | None] = field(default_factory=dict)
    difficulty: dict[str, float | None] = field(default_factory=dict)
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)
    thresholds_se: dict[str, dict[str, float | None]] = field(default_factory=dict)
    intercepts: dict[str, dict[str, float]] = field(default_factory=dict)
    uncertainty: str | None = None
    max_rhat: float | None = None
    min_ess: float | None = None
    divergences: int | None = None
    posterior: list[dict[str, Any]] = field(default_factory=list)
    total_information: dict[str, float | None] = field(default_factory=dict)
    theta: Floats | None = None
    test_information: Floats | None = None
    test_information_normalised: Floats | None = None
    item_information: dict[str, Floats] = field(default_factory=dict)
    item_information_normalised: dict[str, Floats] = field(default_factory=dict)
    scores: pl.DataFrame | None = field(default=None, repr=False)
    list_scores: bool = field(default=False, repr=False)

    def information(self) -> Floats:
        """The information of the items in `intercepts`, over the whole domain."""
        a = np.array([self.a[item] for item in self.intercepts])
        d = [np.array(list(own.values())) for own in self.intercepts.values()]
        return item_information(a, d, DOMAIN)

    def summary(self) -> str:
        if self.theta is None or self.test_information is None:
            return f"{self.subscale}: no model could be fitted."
        slopes = [a for a in self.a.values() if a is not None]
        text = (
            f"{self.subscale}: slopes run from {min(slopes):.2f} to {max(slopes):.2f}, and "
            f"information peaks at a trait of {self.theta[self.test_information.argmax()]:.2f} "
            f"(n = {self.n:,})."
        )
        if self.max_rhat is not None and self.min_ess is not None:
            text += f" Worst R-hat {self.max_rhat:.3f}; least effective size {self.min_ess:,.0f}."
        return text

    def tables(self) -> dict[str, pl.DataFrame]:
        figures = ("loglik", "aic", "bic") if self.method == "mml" else ("max_rhat", "min_ess")
        model = ("n", "converged", *figures, "empirical_reliability", "uncertainty")
        items = [
            {"item": item, "a": a, "a_se": self.a_se.get(item)}
            | {"difficulty": self.difficulty[item], "information": self.total_information[item]}
            | {f"b {label}": b for label, b in self.thresholds.get(item, {}).items()}
            for item, a in self.a.items()
        ]
        rows = {"Graded response model": [{name: getattr(self, name) for name in model}]}
        tables = tables_of(
            rows | {"Items": items, "Posterior": self.posterior}, subscale=self.subscale
        )
        if self.list_scores and self.scores is not None:
            tables |= labelled({"Scores": self.scores}, subscale=self.subscale)
        return tables

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | ({"scores": plain(self.scores)} if self.list_scores else {})


@waiting("grm")
@serial_blas()
def grm(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    bayes: bool = False,
    points: int = 61,
    chains: int = Sampling.chains,
    warmup: int = Sampling.warmup,
    draws: int = Sampling.draws,
    scores: bool = False,
    unit: str = "persona",
    seed: int = 0,
) -> Results[GrmResult]:
    """Which items tell respondents apart best, and where on the trait is the test precise?

    This fits Samejima's graded response model to each subscale, with reverse-worded items turned
    round. By default it uses marginal maximum likelihood, as `mirt(y, 1, "graded")` does in R.

    - `points` is the number of levels of the trait at which the likelihood is worked out. Raise it
      if a warning tells you to.
    - `bayes` fits the hierarchical Bayesian model of Angelelli et al. instead, which is steadier in
      a small sample.
    - `chains`, `warmup` and `draws` are for that model's sampler. They are the number of its
      independent runs, the draws that each discards at first, and the draws that each then keeps.
    - `scores` also lists each respondent's estimated trait in `tables()` and `to_dicts()`. A result
      has them as its `scores` in any case.

    It returns a `GrmResult` for each subscale and group.
    """
    check_unit(unit)
    check_points(points)
    check_seed(seed)
    sampling = Sampling(chains, warmup, draws, seed) if bayes else None
    results = []
    for sample in samples(source, instrument=instrument, where=where, by=by):
        for name, columns in sample.intended.items():
            result = fit_subscale(sample, name, columns, points, sampling, unit)
            warnings = (*sample.warnings, *result.warnings, *pooled_cells(sample, "the slopes"))
            results.append(replace(result, warnings=warnings, list_scores=scores))
    return Results(results)


def fit_subscale(
    sample: Sample,
    name: str,
    columns: Sequence[int],
    points: int,
    sampling: Sampling | None,
    unit: str,
) -> GrmResult:
    """One scale's result, with its own warnings but not the sample's."""
    empty = GrmResult(
        group=sample.group,
        n=int((~np.isnan(sample.keyed[:, columns])).any(axis=1).sum()),
        subscale=name,
        method="bayes" if sampling else "mml",
        a=dict.fromkeys(sample.items[j] for j in columns),
    )
    empty = replace(empty, difficulty=dict(empty.a), total_information=dict(empty.a))
    clusters = clusters_of([sample], unit)
    try:
        if sampling:
            fitted = _bayes(empty, sample, columns, clusters, sampling)
        else:
            fitted = _mml(empty, sample, columns, clusters, points)
    except EstimationError as error:
        return replace(empty, warnings=(str(error),))
    names, information = list(fitted.intercepts), fitted.information()
    shapes = normalised(information)[:, SHOWN]
    assert fitted.scores is not None
    theta, se = (fitted.scores[column].drop_nulls().to_numpy() for column in ("theta", "se"))
    return replace(
        fitted,
        empirical_reliability=float(theta.var(ddof=1) / (theta.var(ddof=1) + (se**2).mean())),
        total_information=by_item(list(empty.a), names, total(information)),
        theta=DOMAIN[SHOWN].round(2),
        test_information=information[:, SHOWN].sum(axis=0),
        test_information_normalised=shapes.mean(axis=0),
        item_information=dict(zip(names, information[:, SHOWN].copy(), strict=True)),
        item_information_normalised=dict(zip(names, shapes.copy(), strict=True)),
    )


def _labels(categories: Floats) -> list[str]:
    return [f"{low:g}|{high:g}" for low, high in pairwise(categories)]


def _by_threshold(
    names: Sequence[str], categories: Sequence[Floats], rows: Sequence[Floats] | Floats
) -> dict[str, dict[str, Any]]:
    return {
        name: dict(zip(_labels(used), map(plain, row), strict=True))
        for name, used, row in zip(names, categories, rows, strict=True)
    }


def _mml(
    empty: GrmResult, sample: Sample, columns: Sequence[int], clusters: Clusters, points: int
) -> GrmResult:
    items, options = list(empty.a), shared_options(sample, columns)
    labels = clusters.repeated
    few = clusters.shortfall(FOR_MODELS, sample.keyed[:, columns]) if labels else None
    notes = [f"No standard errors. {few}"] if few else list(clusters.notes)
    fit = fit_grm(
        sample.keyed[:, columns],
        items,
        options=options,
        points=points,
        standard_errors=not few,
        clusters=labels[0] if labels else None,
    )
    if options is None:
        difficulty = np.array([b.mean() for b in fit.b])
        notes.append(
            "The items have different answer scales, so their difficulties differ in kind."
        )
    else:
        difficulty = difficulties(fit.a, fit.d, fit.categories)
    result = replace(
        empty,
        n=fit.n,
        warnings=(*fit.warnings, *notes),
        converged=fit.converged,
        loglik=float(fit.loglik),
        n_parameters=fit.n_parameters,
        aic=float(2 * fit.n_parameters - 2 * fit.loglik),
        bic=float(np.log(fit.n) * fit.n_parameters - 2 * fit.loglik),
        a=by_item(items, fit.names, fit.a),
        difficulty=by_item(items, fit.names, difficulty),
        thresholds=_by_threshold(fit.names, fit.categories, fit.b),
        intercepts=_by_threshold(fit.names, fit.categories, fit.d),
        scores=respondent_table(sample, {"theta": fit.eap, "se": fit.eap_se}),
    )
    if fit.a_se is None or fit.b_se is None:
        return result
    return replace(
        result,
        a_se=by_item(items, fit.names, fit.a_se),
        thresholds_se=_by_threshold(fit.names, fit.categories, fit.b_se),
        uncertainty=f"by {clusters.unit}",
    )


def _bayes(
    empty: GrmResult, sample: Sample, columns: Sequence[int], clusters: Clusters, sampling: Sampling
) -> GrmResult:
    # The sampler and its diagnostics take a second to import.
    from panelist.stats.irt.bayes_grm import HYPERPARAMETERS, fit_bayes_grm

    items, options = list(empty.a), shared_options(sample, columns)
    if options is None:
        raise EstimationError(
            "The Bayesian model needs one answer scale for all items.", "Use maximum likelihood."
        )
    fit = fit_bayes_grm(sample.keyed[:, columns], items, options=options, **vars(sampling))
    repeated = [fit.categories] * len(fit.names)
    parts = [
        ("gamma", fit.names, fit.gamma),
        ("beta", fit.names, fit.beta),
        ("delta", _labels(fit.categories), fit.delta),
        ("prior", HYPERPARAMETERS, fit.hyperparameters),
    ]
    traits = {"theta": fit.theta_mean, "se": fit.theta_sd, "median": fit.theta_median}
    b = fit.thresholds.median
    result = replace(
        empty,
        n=fit.n,
        warnings=(*fit.warnings, *clusters.notes),
        converged=fit.converged,
        loglik=float(fit.loglik),
        a=by_item(items, fit.names, fit.gamma.median),
        a_se=by_item(items, fit.names, fit.gamma.sd),
        difficulty=by_item(items, fit.names, fit.beta.median),
        thresholds=_by_threshold(fit.names, repeated, b),
        thresholds_se=_by_threshold(fit.names, repeated, fit.thresholds.sd),
        intercepts=_by_threshold(fit.names, repeated, -fit.gamma.median[:, None] * b),
        uncertainty="posterior",
        max_rhat=plain(fit.max_rhat),
        min_ess=plain(fit.min_ess),
        divergences=fit.divergences,
        posterior=[
            {"parameter": parameter, "of": name}
            | {f.name: plain(getattr(summary, f.name)[k]) for f in fields(summary)}
            for parameter, names, summary in parts
            for k, name in enumerate(names)
        ],
        scores=respondent_table(sample, traits),
    )
    return _without_spread(result) if clusters.repeated else result


def _without_spread(result: GrmResult) -> GrmResult:
    """The posterior takes each row for a person, so with repeated personas it is too narrow."""
    note = (
        "No posterior SDs or intervals, as the Bayesian model takes a persona's rows for different "
        'people. Maximum likelihood allows for that; `unit="row"` speaks of these prompts alone.'
    )
    return replace(
        result,
        warnings=(*result.warnings, note),
        a_se={},
        thresholds_se={},
        uncertainty=None,
        posterior=[row | dict.fromkeys(("sd", "q025", "q975")) for row in result.posterior],
    )
