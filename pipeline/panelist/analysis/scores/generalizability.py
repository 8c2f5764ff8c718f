"""`generalizability`: where the variance of answers comes from, and how many personas it takes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from panelist.analysis.result import Result, Results, tables_of
from panelist.analysis.samples.columns import Columns, names
from panelist.analysis.samples.source import (
    InstrumentLike,
    Pooled,
    Sample,
    Source,
    samples,
    unpooled,
)
from panelist.analysis.samples.units import MIN_UNITS, level_codes
from panelist.analysis.scores.decision import Decision, DecisionStudy
from panelist.analysis.scores.facets import (
    ALWAYS,
    CELL,
    ITEM,
    PERSONA,
    REPEAT,
    RESIDUAL,
    facet_codes,
    harmonic_count,
    levels_a_persona,
    nested_in,
    terms_of,
    unnamed_facets,
)
from panelist.dataset.dataset import Dataset
from panelist.dataset.schema import WAVE
from panelist.dataset.status import dollars
from panelist.errors import EstimationError, InputError, listed
from panelist.importing.survey.survey import Survey
from panelist.progress import waiting
from panelist.stats.arrays import Ints
from panelist.stats.inference.design_tests import combined
from panelist.stats.mixed.components import REML, variance_components

MAX_ANSWERS = 20_000_000
# The default precision, in SDs of the totals within a cell.
_PRECISION = 0.1
_ASKED_BY = ("variant", "model")


class UnnamedFacet(InputError):
    """A column that was not named tells apart the rows that would count as repeats."""


@dataclass(frozen=True, kw_only=True)
class Generalizability(Result):
    """Where the variance of one subscale's answers comes from, in one group.

    `components` has the variance of a single keyed answer that is due to each facet and to each of
    their interactions. `levels` counts each facet's levels. Where the design cannot tell some terms
    apart, `confounded` says which others a component also holds. `g` is the reliability of a
    persona's mean over all that it answered, for ranking personas, and `phi` is that for comparing
    with a fixed cut-off. `decision` lists plans that reach the `precision`, which is in points of
    the total.
    """

    subscale: str
    components: dict[str, float] = field(default_factory=dict)
    g: float | None = None
    phi: float | None = None
    decision: tuple[Decision, ...] = ()
    precision: float | None = None
    levels: dict[str, int] = field(default_factory=dict)
    confounded: dict[str, tuple[str, ...]] = field(default_factory=dict)
    method: str | None = None

    @property
    def shares(self) -> dict[str, float]:
        total = sum(self.components.values())
        return {term: variance / total for term, variance in self.components.items()}

    def summary(self) -> str:
        if not self.components:
            return f"{self.subscale}: no variance components can be given."
        largest = sorted(self.shares.items(), key=lambda pair: -pair[1])[:3]
        text = f"{self.subscale}: the largest shares of variance are "
        text += ", ".join(f"{term} {share:.0%}" for term, share in largest)
        text += "." if self.g is None else f"; G = {self.g:.2f} and phi = {self.phi:.2f}."
        if self.decision:
            plan = self.decision[0]
            who = (
                f"{plan.personas:,} personas" if plan.personas > 1 else f"{plan.repeats:,} repeats"
            )
            cost = "" if plan.cost is None else f", for about {dollars(plan.cost)} in all"
            text += f" A cell's mean total to within ±{self.precision:.3g} takes {who}{cost}."
        return text

    def tables(self) -> dict[str, pl.DataFrame]:
        components = [
            {"term": term, "variance": self.components[term], "share": share}
            | {"also holds": ", ".join(self.confounded.get(term, ()))}
            for term, share in self.shares.items()
        ]
        plans = [vars(plan) for plan in self.decision]
        rows = {"Variance components": components, "Decision study": plans}
        return tables_of(rows, subscale=self.subscale)


@waiting("generalizability")
def generalizability(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    facets: Columns = (),
    precision: float | None = None,
) -> Results[Generalizability]:
    """How much of an answer is due to the persona, and how many personas does a study need?

    The variance of each subscale's answers is divided among its sources, which are called facets:
    persona, cell, variant, model, item and repeat. From those parts come the reliability of a
    persona's score (G and phi), and plans for the main study. The estimates are by restricted
    maximum likelihood, as in R's lme4.

    - `facets` names columns that get a part of the variance of their own, such as one of the
      study's factors. Variants or models that it then leaves out are analysed apart.
    - `precision` is how far the 95% interval of one cell's mean total may reach either way, in
      points. By default it is a tenth of the totals' standard deviation.

    It returns a `Generalizability` for each subscale and group.
    """
    if precision is not None and not 1e-6 <= precision < np.inf:
        raise InputError(f"`precision=` is {precision}.", "Give points of the total, such as 0.5.")
    named, data = names(facets), unpooled(source)
    pool = [n for n in _ASKED_BY if not named or n in map(str.casefold, named)]
    pool += [WAVE] if WAVE in map(str.casefold, named) else []
    # People are not one more model.
    if isinstance(data, Dataset) and data.manifest.respondents == "mixed" and not named:
        pool.remove("model")
    if isinstance(data, Survey):
        table = _with_factors(data, named)
        source = Pooled(table) if isinstance(source, Pooled) else table
    found = samples(source, instrument=instrument, where=where, by=by, pool=pool)
    if (most := max(sample.keyed.size for sample in found)) > MAX_ANSWERS:
        raise InputError(
            f"There are {most:,} answers; the limit is {MAX_ANSWERS:,}.",
            "Choose some with `where=`.",
        )
    costs = _costs(data) if isinstance(data, Dataset) else None
    imported = isinstance(data, Survey) or data.manifest.kind == "import"
    results: list[Generalizability] = []
    for sample in found:
        codes = facet_codes(sample, named)
        checked = _with_true_repeats(sample, codes) if imported else sample
        results += _analyse(checked, codes, _price(sample, costs), precision)
    return Results(results)


def _with_factors(table: Survey, named: list[str]) -> Survey:
    """A table's facets are its conditions: they are no items, and tell a persona's rows apart."""
    known = {name.casefold() for name in (*table.factors, *table.attributes)}
    own = [name for name in named if name.casefold() not in (*known, *ALWAYS, *_ASKED_BY)]
    if not table.factors and not isinstance(table.table, np.ndarray) and table.cells().find(CELL):
        own.append(CELL)
    return replace(table, factors=[*table.factors, *own])


def _with_true_repeats(sample: Sample, facets: dict[str, Ints]) -> Sample:
    """Rows that differ in a condition would put its effect into `repeat`."""
    if not (others := unnamed_facets(sample, facets)):
        return sample
    fix = "If that is a condition or an occasion, name it in `facets=`."
    rows = combined(level_codes(sample.design[REPEAT]), *facets.values())
    # Second submissions are few, and a condition at least doubles the rows.
    if rows.max() + 1 < 0.75 * sample.n:
        raise UnnamedFacet(
            f"Rows with the same persona and repeat differ in {listed(others)}.",
            f"{fix} Otherwise give each row a repeat of its own.",
        )
    balanced = [name for name in others if others[name]]
    note = f"The rows that count as a persona's repeats differ in {listed(balanced)}. {fix}"
    return replace(sample, warnings=(*sample.warnings, note)) if balanced else sample


def _costs(dataset: Dataset) -> pl.DataFrame:
    """What each respondent's answers to each instrument cost, with every attempt."""
    wave = f"{WAVE}, " if dataset.manifest.waves else ""
    return dataset.sql(
        f"SELECT respondent_id, variant, {wave}instrument, sum(cost) AS cost FROM calls "
        "WHERE current GROUP BY ALL"
    )


def _price(sample: Sample, costs: pl.DataFrame | None) -> float | None:
    if costs is None:
        return None
    keys = [name for name in ("respondent_id", "variant", WAVE) if name in costs]
    own = costs.filter(instrument=sample.instrument_name)
    paid = sample.design.select(keys).cast(pl.String).join(own, keys, "left")["cost"]
    # A mean without a model that has no price would understate the cost.
    return None if paid.null_count() > 0.01 * len(paid) else float(paid.sum() / paid.count())


def _analyse(
    sample: Sample, facets: dict[str, Ints], price: float | None, precision: float | None
) -> Iterator[Generalizability]:
    for subscale in sample.subscales:
        blank = Generalizability(
            group=sample.group, n=sample.n, subscale=subscale, warnings=sample.warnings
        )
        try:
            yield _subscale(blank, sample, facets, price, precision)
        except EstimationError as error:
            yield replace(blank, warnings=(*sample.warnings, str(error)))


def _subscale(
    blank: Generalizability,
    sample: Sample,
    facets: dict[str, Ints],
    price: float | None,
    precision: float | None,
) -> Generalizability:
    keyed = sample.keyed[:, sample.subscales[blank.subscale]]
    rows = ~np.isnan(keyed).all(axis=1)
    if rows.sum() < 3:
        raise EstimationError("It takes at least three respondents.")
    facets = {name: combined(own[rows]) for name, own in facets.items() if np.ptp(own[rows])}
    answered = ~np.isnan(keyed := keyed[rows])
    terms, in_residual = terms_of(facets, answered)
    fit = variance_components(keyed[answered], [term.labels for term in terms])
    variances = dict(zip((term.facets for term in terms), fit.terms.tolist(), strict=True))
    variances[RESIDUAL,] = fit.residual

    items, nobody = int(answered.any(axis=0).sum()), np.zeros(len(keyed), np.int64)
    repeats = harmonic_count(combined(nobody, *facets.values()))
    nested = nested_in(facets)
    attributes = [name for name in nested if name not in (*sample.factors, CELL, *_ASKED_BY)]
    of_scores = _with_attributes(variances, attributes)
    levels = {
        term: levels_a_persona(facets, [*facets] if term[0] in (REPEAT, RESIDUAL) else term)
        * (items if ITEM in term or RESIDUAL in term else 1)
        for term in of_scores
    }
    prompts = combined(nobody, *(facets[n] for n in facets if n not in (PERSONA, *attributes)))
    study = DecisionStudy(of_scores, levels, items, int(prompts.max()) + 1, price)
    g, phi = study.coefficients(repeats)
    # With one answer a persona, the residual is all that they differ by.
    if PERSONA in in_residual:
        study = replace(study, variances={(PERSONA,): 0.0, **of_scores})
    precision = precision or _PRECISION * study.spread(1)
    plans = study.plans(precision, repeats) if precision else ()
    if g is None:
        plans = tuple(replace(plan, g=None, phi=None) for plan in plans)

    counts = {name: int(own.max()) + 1 for name, own in facets.items()} | {ITEM: items}
    confounded = {term.name: term.confounded for term in terms} | {RESIDUAL: in_residual}
    arms = [name for name in nested if name not in attributes]
    within = [
        f"Each persona has one level of {listed(arms)}, so G ranks personas within a level, and "
        "phi counts the levels' differences as error."
    ] * bool(arms and g is not None)
    return replace(
        blank,
        n=len(keyed),
        components={":".join(term): variance for term, variance in variances.items()},
        g=g,
        phi=phi,
        decision=plans,
        precision=precision or None,
        levels=counts,
        confounded={term: others for term, others in confounded.items() if others},
        method=fit.method,
        warnings=(*blank.warnings, *_notes(counts, repeats, g, fit.method), *within),
    )


def _with_attributes(
    variances: dict[tuple[str, ...], float], attributes: list[str]
) -> dict[tuple[str, ...], float]:
    """An attribute is part of who a persona is, so its variance is theirs and no error."""
    found: dict[tuple[str, ...], float] = {}
    for term, variance in variances.items():
        rest = tuple(name for name in term if name not in (PERSONA, *attributes))
        own = term if rest == term else (PERSONA, *rest)
        found[own] = found.get(own, 0) + variance
    return found


def _notes(counts: dict[str, int], repeats: float, g: float | None, method: str) -> Iterator[str]:
    if PERSONA not in counts:
        yield "There is one persona, so there is no G or phi, and the plan is for its repeats."
    elif g is None:
        yield "Each persona gave one answer, so its own variance cannot be told from the residual."
    elif repeats == 1:
        yield (
            "No prompt was repeated, so what a reply draws by chance for all its items is not told "
            "from the persona's own. G may be too high, and nothing shows what repeats would add."
        )
    if few := [f"{name} ({n})" for name, n in counts.items() if name != ITEM and n < MIN_UNITS]:
        yield f"These facets have few levels, so their own components are rough: {listed(few)}."
    if method != REML:
        yield (
            "REML would be too slow here, or has no residual to work with. These are moment "
            "estimates, which agree with it where the design is balanced."
        )
