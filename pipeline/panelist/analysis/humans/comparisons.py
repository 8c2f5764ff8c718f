"""The comparisons that `fidelity` makes between synthetic rows and human rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from panelist.analysis.humans.measures import FidelityMetric, MetricValues, Rows, SubsetRows
from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.correlation.matrix import SubsetCorrelations, constant_columns
from panelist.stats.descriptive.frequencies import Frequencies, SubsetFrequencies
from panelist.stats.descriptive.response_styles import duplicate_share
from panelist.stats.descriptive.similarity import adjusted_rand, matrix_agreement, wasserstein
from panelist.stats.factor.confirmatory.comparison.invariance import invariance as test_invariance
from panelist.stats.network.ega import Ega, ega

LEAST_FOR_STRUCTURE = 30
CORRELATIONS = ("correlation_agreement", "correlation_rmsd")
INVARIANCE = ("configural_cfi", "metric_cfi_change", "scalar_cfi_change")


def _totals(ours: Frequencies, theirs: Frequencies) -> MetricValues:
    means, variances = zip(ours.moments(), theirs.moments(), strict=True)
    gap = means[0] - means[1]
    flat = None if len(theirs.values) > 1 else "The human totals do not vary."
    values = {
        "mean_difference": gap,
        "standardized_difference": flat or gap / variances[1] ** 0.5,
        "variance_ratio": flat or variances[0] / variances[1],
        "wasserstein": wasserstein(ours, theirs),
    }
    return MetricValues(values, {"mean_difference": means, "variance_ratio": variances})


TOTALS = FidelityMetric(
    ("mean_difference", "standardized_difference", "variance_ratio", "wasserstein"),
    _totals,
    SubsetFrequencies,
)


def mean_difference(name: str) -> FidelityMetric:
    """The difference in the mean of a figure that each row has."""

    def compare(ours: Frequencies, theirs: Frequencies) -> MetricValues:
        return _difference(name, ours.moments()[0], theirs.moments()[0])

    return FidelityMetric((name,), compare, SubsetFrequencies)


def _duplicates(ours: Rows, theirs: Rows) -> MetricValues:
    size = min(len(ours), len(theirs))
    return _difference("duplicates", duplicate_share(ours, size), duplicate_share(theirs, size))


def _difference(name: str, ours: float, theirs: float) -> MetricValues:
    return MetricValues({name: ours - theirs}, {name: (ours, theirs)})


DUPLICATES = FidelityMetric(("duplicates",), _duplicates)


def correlations(scopes: Mapping[str, Sequence[int]]) -> FidelityMetric:
    """Agreement within each set of columns, named `scope/measure`, from one matrix a side."""
    blocks = {scope: np.ix_(columns, columns) for scope, columns in scopes.items()}

    def compare(first: Floats, second: Floats) -> MetricValues:
        values: dict[str, float | str] = {}
        for scope, block in blocks.items():
            names = [f"{scope}/{name}" for name in CORRELATIONS]
            try:
                r, rmsd = matrix_agreement(first[block], second[block])
            except EstimationError as error:
                values |= dict.fromkeys(names, str(error))
                continue
            lack = "A pattern needs 4 items that vary, and correlations that differ."
            values |= {names[0]: lack if np.isnan(r) else r, names[1]: rmsd}
        return MetricValues(values, details={"correlations": first, "human_correlations": second})

    names = [f"{scope}/{name}" for scope in scopes for name in CORRELATIONS]
    return FidelityMetric(names, compare, SubsetCorrelations, LEAST_FOR_STRUCTURE, shuffles=10)


class _Networks:
    """One side's rows. Its networks are kept, as the humans' stands beside every shuffle."""

    def __init__(self, rows: Rows, weights: Floats | None = None) -> None:
        self.rows, self.varies = SubsetRows(rows), ~constant_columns(rows)
        self._fits: dict[bytes, Ega] = {}

    def whole(self) -> "_Networks":
        return self

    def split(self, first: Ints, unused: Ints) -> tuple["_Networks", "_Networks"]:
        one, other = self.rows.split(first, unused)
        return _Networks(one), _Networks(other)

    def fit(self, kept: Mask, names: Sequence[str], algorithm: str, seed: int) -> Ega:
        if (key := kept.tobytes()) not in self._fits:
            rows = self.rows.whole()[:, slice(None) if kept.all() else kept]
            self._fits[key] = replace(ega(rows, names, algorithm=algorithm, seed=seed), scores=None)
        return self._fits[key]


def partitions(items: Sequence[str], algorithm: str, seed: int) -> FidelityMetric:
    """The agreement of the two sides' EGA dimensions, on the items that vary on both."""

    def compare(ours: _Networks, theirs: _Networks) -> MetricValues:
        kept = ours.varies & theirs.varies
        if kept.sum() < 3:
            raise EstimationError("A network needs 3 items that vary on both sides.")
        names = np.array(items)[kept].tolist()
        first, second = (side.fit(kept, names, algorithm, seed) for side in (ours, theirs))
        index = adjusted_rand(first.membership, second.membership)
        members = [
            dict.fromkeys(items)
            | {name: int(k) or None for name, k in zip(names, fit.membership, strict=True)}
            for fit in (first, second)
        ]
        return MetricValues(
            {"ega_agreement": "Neither side has any dimension." if np.isnan(index) else index},
            {"ega_agreement": (first.n_dimensions, second.n_dimensions)},
            {"membership": members[0], "human_membership": members[1]},
            [f"Synthetic network: {note}" for note in first.warnings]
            + [f"Human network: {note}" for note in second.warnings],
        )

    return FidelityMetric(
        ("ega_agreement",), compare, _Networks, LEAST_FOR_STRUCTURE, splits=10, shuffles=3
    )


def invariance(subscale: str, items: Sequence[str], estimator: str) -> FidelityMetric:
    """One factor on both sides: its fit, and the CFI lost to equal loadings, then intercepts."""

    def compare(ours: Rows, theirs: Rows) -> MetricValues:
        groups = {"the humans": theirs, "the synthetic sample": ours}
        factor = {subscale: list(range(len(items)))}
        tested = test_invariance(groups, factor, items, estimator=estimator)
        if tested.factorless:
            return MetricValues(
                dict.fromkeys(INVARIANCE, tested.factorless), {}, {"invariance": "none"}
            )
        values: dict[str, float | str] = {}
        reported = dict(zip(("configural", "metric", "scalar"), INVARIANCE, strict=True))
        fault = None  # A change is no better than the models before it.
        for step in tested.steps:
            if not fault and not step.admissible:
                cause = "is inadmissible" if step.level in tested.fits else "has no solution"
                fault = f"The {step.level} model {cause}."
            figure = step.cfi if step.level == "configural" else step.cfi_diff
            if step.level in reported:
                values[reported[step.level]] = fault or (
                    "The CFI does not exist." if np.isnan(figure) else float(figure)
                )
        level = {"invariance": tested.supported or "none"} if tested.steps[0].admissible else {}
        notes = [f"Invariance of {subscale}: {note}" for note in tested.warnings]
        return MetricValues(values, {}, level | {"invariance_steps": tested.steps}, notes)

    return FidelityMetric(INVARIANCE, compare, least=LEAST_FOR_STRUCTURE, splits=3, shuffles=1)


def constant_items(items: Sequence[str], ours: Rows, theirs: Rows) -> list[str]:
    notes = []
    for side, scores in (("synthetic", ours), ("human", theirs)):
        flat = constant_columns(scores) & (len(scores) > 1)
        empty = flat & np.isnan(scores).all(axis=0) if flat.any() else flat
        notes += [
            f"The {side} answers {fault} on {listed(np.array(items)[which])}. The measures of "
            "structure leave that out, and so flatter the match."
            for fault, which in (("never vary", flat & ~empty), ("have no score", empty))
            if which.any()
        ]
    return notes
