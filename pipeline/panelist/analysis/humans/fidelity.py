"""`fidelity`: how closely synthetic answers match humans', beside a ceiling and a floor."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from panelist.analysis.humans import comparisons, equivalence, loss
from panelist.analysis.humans.answers import HumanTotals
from panelist.analysis.humans.equivalence import judged, shortfall
from panelist.analysis.humans.fidelity_result import Fidelity
from panelist.analysis.humans.measures import (
    HumanBenchmark,
    Measure,
    MetricResult,
    RowWeights,
    unmeasured,
    weights_of_rows,
)
from panelist.analysis.humans.subgroups import (
    NOT_OF_HUMANS,
    Levels,
    by_instrument,
    matched,
    one_sided,
)
from panelist.analysis.humans.variance_sources import conditions, variance_sources
from panelist.analysis.result import Results, group_name
from panelist.analysis.samples.clusters import check_unit, clusters_of
from panelist.analysis.samples.columns import Columns, column, names
from panelist.analysis.samples.source import InstrumentLike, Sample, Source
from panelist.analysis.samples.units import level_codes
from panelist.analysis.samples.warnings import (
    incomplete,
    pooled_cells,
    repeated_personas,
    total_name,
)
from panelist.analysis.samples.weighted import weight_summary, weighted_samples
from panelist.analysis.samples.weights import TargetsLike, TrimLike, WeightsLike
from panelist.analysis.seeds import check_seed
from panelist.dataset.schema import RESPONDENT
from panelist.progress import waiting
from panelist.stats.arrays import Floats, complete_rows
from panelist.stats.descriptive import response_styles as styles
from panelist.stats.descriptive.distribution import distribution, moments
from panelist.stats.factor.confirmatory.fit import estimator_named
from panelist.stats.intervals.equivalence_bounds import (
    Ends,
    Personas,
    Sides,
    duplicate_bounds,
    rmsd_bounds,
    share_bounds,
)
from panelist.stats.intervals.resampled_totals import TotalIntervals, total_intervals
from panelist.stats.network.ega import check_algorithm
from panelist.stats.parallel import parallel_map, serial_blas, workers_for

_STYLES = ("acquiescence", "extreme_responding", "straight_lining")
_UNWEIGHTED = (
    "Totals, item correlations and response styles are weighted. The networks, invariance, "
    "duplicates and variance shares cannot use weights, and describe the samples as drawn."
)


@waiting("fidelity")
@serial_blas()
def fidelity(
    source: Source,
    *,
    human: Source,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    human_where: str | None = None,
    human_columns: Mapping[str, str] | None = None,
    human_levels: Levels | None = None,
    human_weights: str | None = None,
    weights: WeightsLike = None,
    rake: TargetsLike = None,
    trim: TrimLike = None,
    estimator: str = "MLR",
    algorithm: str = "walktrap",
    margin: float = equivalence.MARGIN,
    unit: str = "persona",
    seed: int = 0,
) -> Results[Fidelity]:
    """Do the personas answer as people do?

    Each subscale is compared with people's answers in the level and the spread of its totals, in
    how its items go together, and in response styles.

    - `human` has the people's answers to the same questionnaire. A table with a column of totals
      for each subscale also works, but only for the measures of totals.
    - `by` names the columns whose groups are analysed apart. If the people's data has such a column
      too, each group is compared with the people of the same group.
    - `margin` is how near the totals must be shown to lie to count as like the people's, in the
      people's standard deviations. Choose it before you see the result.
    - `estimator` is "MLR", "ML" or "WLSMV", as in `cfa`. It is for the test of whether the scale
      measures alike on both sides (invariance).
    - `algorithm` is "walktrap" or "louvain", and cuts each side's network into dimensions, as in
      `ega`.

    It returns a `Fidelity` for each subscale and group.
    """
    estimator = estimator_named(estimator)
    check_algorithm(algorithm)
    check_seed(seed)
    check_unit(unit)
    equivalence.check_margin(margin)
    found = weighted_samples(
        source, instrument=instrument, where=where, by=by, weights=weights, rake=rake, trim=trim
    )
    across = [column(found[0].design, name) for name in names(by)]
    across = [name for name in across if name not in NOT_OF_HUMANS]
    asked = conditions(source, found[0].design)
    results: list[Fidelity] = []
    for forms, humans, skipped in by_instrument(human, found, human_where):
        wanted = {name: [sample.group[name] for sample in forms] for name in across}
        humans = matched(humans.weighted(human_weights), wanted, human_columns, human_levels)
        unmatched = set(humans.design.columns) - {*RESPONDENT, *across}
        notes = [*skipped, *one_sided(where, human_where, sorted(unmatched))]
        analysis = _FidelityAnalysis(humans, forms, asked, estimator, algorithm, margin, unit, seed)
        results += [result for sample in forms for result in analysis.results(sample, notes)]
    return Results(results)


class _FidelityAnalysis:
    """Sets one instrument's samples beside the humans, and keeps what they have in common."""

    def __init__(
        self,
        humans: HumanTotals,
        forms: Sequence[Sample],
        asked: list[str],
        estimator: str,
        algorithm: str,
        margin: float,
        unit: str,
        seed: int,
    ) -> None:
        self.humans, self.estimator, self.algorithm, self.seed = humans, estimator, algorithm, seed
        self.margin, self.unit = margin, unit
        self.people = level_codes(humans.design["persona_id"])
        self.left_out: dict[str, Floats] = {}
        self.benchmark = cache(lambda humans: HumanBenchmark(seed))
        variants: dict[tuple[Any, ...], list[Sample]] = {}
        for sample in forms:
            variants.setdefault(sample.group_without("variant"), []).append(sample)
        self.shares = cache(lambda key, scale: variance_sources(variants[key], scale, asked))

    def results(self, sample: Sample, notes: Sequence[str]) -> list[Fidelity]:
        rows, human_group = self.humans.rows(sample.group), self.humans.shared(sample.group)
        benchmark, people = self.benchmark(group_name(human_group)), self.humans.sample
        common = [*sample.warnings, *self.humans.warnings, *notes]
        lack = None if people else "The human source has totals only, and this needs the items."
        if not rows.any():
            lack = f"No human has {group_name(human_group)}; `human_levels=` can say who does."
        scopes = {str(i): columns for i, columns in enumerate(sample.subscales.values())}
        scopes["all"] = list(range(len(sample.items)))
        correlating = comparisons.correlations(scopes)
        clusters = clusters_of([sample], self.unit)
        personas = clusters.labels[0], self.people[rows]
        of_humans = self.humans.weights
        weights = sample.weights(), None if of_humans is None else of_humans[rows]
        common += [*clusters.notes, *[_UNWEIGHTED] * any(own is not None for own in weights)]
        if people and not lack:
            keyed = people.keyed[rows]
            related = benchmark.measure("correlations", correlating, sample.keyed, keyed, weights)
            self._judge_correlations(related, sample, keyed, personas, weights, scopes, human_group)
            whole = self._whole(sample, people.scores[rows], personas, weights, benchmark)
            common += _warnings(sample, keyed)
        else:
            related = unmeasured(correlating.names, str(lack))
            whole = [unmeasured(["ega_agreement", *_STYLES, "duplicates"], str(lack))]
        overall = _scoped(related, "all") | {k: m for one in whole for k, m in one.measures.items()}
        common += [*whole[0].found.warnings, *_missing_warnings(overall, "all items")]

        def result(scope: int) -> Fidelity:
            subscale, columns = list(sample.subscales.items())[scope]
            ours = complete_rows(sample.totals(subscale))
            everyone = self.humans.of(subscale)
            theirs = complete_rows(everyone[rows])
            known = ~np.isnan(sample.totals(subscale)), ~np.isnan(everyone[rows])
            of_totals = weights_of_rows(weights, *known)
            totals = benchmark.measure(
                ("totals", subscale), comparisons.TOTALS, ours, theirs, of_totals
            )
            if lack:
                model = unmeasured(comparisons.INVARIANCE, lack)
            else:
                items = [sample.items[j] for j in columns]
                how = comparisons.invariance(subscale, items, self.estimator)
                sides = complete_rows(sample.keyed[:, columns]), complete_rows(keyed[:, columns])
                model = benchmark.measure(("invariance", subscale), how, *sides)
            measures = totals.measures | _scoped(related, str(scope)) | model.measures
            labels = personas[0][known[0]], personas[1][known[1]]
            remarks = shortfall(labels, of_totals)
            reach = partial(loss.reach_of_totals, sample, subscale, theirs, of_totals[1])
            tested = None if remarks else labels
            measures |= self._tested(totals.measures, (ours, theirs), tested, of_totals, reach)
            shares, of_shares = self.shares(sample.group_without("variant"), subscale)
            own = [*incomplete(sample, subscale), *remarks, *model.found.warnings, *of_shares]
            if lost := int(rows.sum()) - len(theirs):
                own.append(f"{lost:,} of {rows.sum():,} humans have no {total_name(subscale)}.")
            expected = measures
            if len(columns) == 1 and not lack:
                expected = {name: measures[name] for name in totals.measures}
                own.append("A single rating has no item correlations and no factor model.")
            return Fidelity(
                group=sample.group,
                n=len(ours),
                warnings=tuple(
                    dict.fromkeys([*common, *own, *_missing_warnings(expected, subscale)])
                ),
                subscale=subscale,
                subscales=tuple(sample.subscales),
                human_n=len(theirs),
                human_group=human_group,
                measures=measures,
                instrument_measures=overall,
                variance_shares=shares,
                totals=distribution(ours, of_totals[0]),
                human_totals=distribution(theirs, of_totals[1]),
                items=sample.items,
                resampled=None if remarks else f"{clusters.unit}s",
                weighting=weight_summary(sample),
                invariance_ceiling=_median_level([one.details for one in model.ceiling]),
                invariance_floor=_median_level([one.details for one in model.floor]),
                **{name: measure.value for name, measure in totals.measures.items()},  # type: ignore[arg-type]
                **model.found.details,
                **related.found.details,
                **whole[0].found.details,
            )

        workers = workers_for((sample.n + int(rows.sum())) * len(sample.items) // len(scopes))
        return parallel_map(result, len(sample.subscales), "subscales", workers)

    def _tested(
        self,
        measures: Mapping[str, Measure],
        totals: Sides,
        personas: Personas | None,
        weights: RowWeights,
        reach: Callable[[], dict[str, Ends]],
    ) -> dict[str, Measure]:
        """The measures of totals with their intervals and outcomes, where `personas` suffice."""
        found = TotalIntervals({}, {})
        if personas:
            ours, theirs = (own if len(np.unique(own)) < len(own) else None for own in personas)
            found = total_intervals(*totals, (ours, theirs), weights, seed=self.seed)
        tested = {k: replace(m, interval=found.intervals.get(k)) for k, m in measures.items()}
        if measures["standardized_difference"].value is None:
            return tested
        sd = moments(totals[1], weights[1])[1] ** 0.5
        # A margin in the humans' SDs is as uncertain as they are, so one test serves both means.
        if in_sds := found.bounds.get("standardized_difference"):
            found.bounds["mean_difference"] = in_sds[0] * sd, in_sds[1] * sd
        margins = equivalence.margins_of_totals(self.margin, sd)
        lost = reach() if personas else {}
        return {
            k: judged(m, margins[k], found.bounds.get(k), lost.get(k, (0, 0)))
            for k, m in tested.items()
        }

    def _judge_correlations(
        self,
        related: MetricResult,
        sample: Sample,
        theirs: Floats,
        personas: Personas,
        weights: RowWeights,
        scopes: Mapping[str, list[int]],
        human_group: Mapping[str, Any],
    ) -> None:
        details, left_out, changes = related.found.details, None, None
        if details and not shortfall(personas, weights):
            if (key := group_name(human_group)) not in self.left_out:
                self.left_out[key] = equivalence.left_out_correlations(
                    theirs, personas[1], weights[1]
                )
            ours = equivalence.left_out_correlations(sample.keyed, personas[0], weights[0])
            left_out = ours, self.left_out[key]
            if loss.lost_share(sample):
                changes = loss.changes_in_correlations(sample, details["correlations"])
        for scope, columns in scopes.items():
            name = f"{scope}/correlation_rmsd"
            bounds = left_out and rmsd_bounds(
                (details["correlations"], details["human_correlations"]), left_out, columns
            )
            margin = equivalence.CORRELATION_MARGIN
            reach = (
                loss.reach_of_rmsd(changes, columns) if bounds and changes is not None else (0, 0)
            )
            related.measures[name] = judged(related.measures[name], margin, bounds, reach)

    def _whole(
        self,
        sample: Sample,
        theirs: Floats,
        personas: Personas,
        weights: RowWeights,
        benchmark: HumanBenchmark,
    ) -> list[MetricResult]:
        """The measures that read all the items, as answered: EGA first, then response styles."""
        sides, lost = (sample.scores, theirs), loss.lost_share(sample)
        networks = comparisons.partitions(sample.items, self.algorithm, self.seed)
        found = [benchmark.measure("ega", networks, *sides)]
        ours, humans = (_styles(sample, scores) for scores in sides)
        for name in _STYLES:
            if isinstance(figures := ours[name], str):
                found.append(unmeasured([name], figures))
                continue
            how = comparisons.mean_difference(name)
            shares = complete_rows(figures), complete_rows(humans[name])
            known = ~np.isnan(figures), ~np.isnan(humans[name])
            labels = personas[0][known[0]], personas[1][known[1]]
            own, bounds = weights_of_rows(weights, *known), None
            if not shortfall(labels, own):
                bounds = share_bounds(shares, labels, own, binary=name == "straight_lining")
            found.append(_share(benchmark.measure(name, how, *shares, own), name, bounds, lost))
        repeated = benchmark.measure(
            "duplicates", comparisons.DUPLICATES, styles.patterns(sides[0]), styles.patterns(theirs)
        )
        complete = [~np.isnan(scores).any(axis=1) for scores in sides]
        labels, bounds = (personas[0][complete[0]], personas[1][complete[1]]), None
        if (gap := repeated.measures["duplicates"].value) is not None and not shortfall(labels):
            bounds = duplicate_bounds(gap, labels)
        return [*found, _share(repeated, "duplicates", bounds, lost)]


def _share(found: MetricResult, name: str, bounds: Ends | None, lost: float) -> MetricResult:
    reach = loss.reach_of_share(found.measures[name].synthetic, lost)
    measure = judged(found.measures[name], equivalence.SHARE_MARGIN, bounds, reach)
    return replace(found, measures={name: measure})


def _styles(sample: Sample, scores: Floats) -> dict[str, Any]:
    """Each respondent's figure for each style, or the reason why there is none."""
    found: dict[str, Any] = dict.fromkeys(_STYLES, "The ends of the scale need an `instrument=`.")
    several = len(sample.items) > 1
    found["straight_lining"] = styles.straight_line(scores) if several else "There is one item."
    if instrument := sample.instrument:
        items = sample.definitions
        codes = [instrument.scale_of(item) for item in items]
        low, high = (np.array([end(one) for one in codes], float) for end in (min, max))
        reverse = np.array([item.reverse for item in items])
        found["acquiescence"] = styles.acquiescence(scores, low, high, reverse)
        found["extreme_responding"] = (
            styles.extreme(scores, low, high)
            if max(map(len, codes)) > 2
            else "With two options, every answer is extreme."
        )
    return found


def _warnings(sample: Sample, theirs: Floats) -> list[str]:
    notes = comparisons.constant_items(sample.items, sample.keyed, theirs)
    if sample.instrument and len({item.reverse for item in sample.instrument.ratings}) == 1:
        notes.append("All items are keyed one way, so acquiescence also measures the trait itself.")
    notes += pooled_cells(sample, "the synthetic variance and structure")
    return notes + repeated_personas([sample], "The ceilings and measures of structure")


def _scoped(related: MetricResult, scope: str) -> dict[str, Measure]:
    return {name: related.measures[f"{scope}/{name}"] for name in comparisons.CORRELATIONS}


def _median_level(draws: Sequence[Mapping[str, Any]]) -> str | None:
    """The median level of invariance."""
    order = [None, "none", "configural", "thresholds", "metric", "scalar"]
    levels = sorted((draw.get("invariance") for draw in draws), key=order.index)
    return levels[len(levels) // 2] if levels else None


def _missing_warnings(measures: Mapping[str, Measure], scope: str) -> list[str]:
    reasons: dict[str, list[str]] = {}
    for name, measure in measures.items():
        # Shuffled answers have no factor to fit, which is no news: the measure itself says so.
        absent = measure.value is None or measure.ceiling is None
        if measure.reason and (absent or equivalence.LOSS in measure.reason):
            reasons.setdefault(measure.reason, []).append(name)
    return [f"For {', '.join(lost)} of {scope}: {reason}" for reason, lost in reasons.items()]
