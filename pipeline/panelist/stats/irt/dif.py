"""Differential item functioning, by likelihood ratios in a multiple-group graded response model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special

from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats, Ints
from panelist.stats.inference import multiplicity
from panelist.stats.inference.clusters import centred, cluster_sums, for_tests, quadratic_test
from panelist.stats.irt.checks import (
    CodedAnswers,
    code_answers,
    fit_warnings,
    size_warnings,
    unused_categories,
)
from panelist.stats.irt.graded import Graded, expected_scores, starting_values
from panelist.stats.irt.latent import LatentGrid
from panelist.stats.irt.mml import Expectation, IrtModel, Maximum, maximise
from panelist.stats.irt.patterns import Patterns
from panelist.stats.parallel import parallel_map, workers_for

_SHARED = -1
_DRAWN = 2000
Key = tuple[int, int]  # an item, and its group or _SHARED


@dataclass(frozen=True)
class Dif:
    """Tests of each item in `names`. `p` allows for the clusters, if any; `p_rows` never does.

    `signed` and `unsigned` (items × later groups) are the mean and the mean absolute difference
    from the first group's expected answer at the same trait value, over the later group's traits.
    """

    names: tuple[str, ...]
    anchors: tuple[str, ...]
    chi2: Floats
    df: Ints
    p_rows: Floats
    design_effect: Floats
    p: Floats
    p_adjusted: Floats
    signed: Floats
    unsigned: Floats
    means: Floats
    sds: Floats
    warnings: tuple[str, ...]


class _GroupItems:
    """Graded items as each group answers them, so that every model reads the same patterns.

    `rows` gives the category of `graded` behind each of a group's, or -1 where there is none.
    """

    def __init__(self, graded: Graded, sizes: Ints, rows: Ints) -> None:
        self.graded, self.sizes, self.rows, self.absent = graded, sizes, rows, rows < 0
        self.n_parameters, self.index = graded.n_parameters, graded.index[rows]

    def table(self, x: Floats, theta: Floats) -> tuple[Floats, Floats]:
        log_p, derivatives = (values[self.rows] for values in self.graded.table(x, theta))
        log_p[self.absent] = derivatives[self.absent] = 0
        return log_p, derivatives


@dataclass(frozen=True)
class _GroupModel:
    model: IrtModel
    items: Graded
    found: Maximum
    curves: dict[Key, tuple[Floats, Floats, Floats]]  # slope, intercepts, categories
    shared: frozenset[int]
    groups: Ints
    clusters: Ints | None

    @property
    def latent(self) -> Floats:
        return self.found.x[self.items.n_parameters :]

    @cached_property
    def expectation(self) -> Expectation:
        return self.model.expectation(self.found.x)

    @cached_property
    def cluster_scores(self) -> tuple[Floats, Floats]:
        """For each group, the sums of the clusters' scores, and the clusters' sizes.

        They are centred, so that a real difference between the groups is not taken for clustering.
        """
        assert self.clusters is not None
        count, n_groups = self.clusters.max() + 1, self.model.latent.n_groups
        labels = self.groups * count + self.clusters
        scores = self.model.pattern_scores(self.found.x)
        sums = cluster_sums(scores, labels, n_groups * count, self.model.patterns.of_row)
        rows = np.bincount(labels, minlength=len(sums)).astype(float).reshape(n_groups, count)
        sizes = np.array([for_tests(own) for own in rows])
        each = zip(np.split(sums, n_groups), sizes, strict=True)
        return np.array([centred(for_tests(own), size) for own, size in each]), sizes

    @cached_property
    def covariance(self) -> Floats:
        return linalg.pinvh(self.information.sum(axis=0))

    @cached_property
    def information(self) -> Floats:
        """Each group's expected information, from answers drawn from the model.

        The real rows' own products would not do: where one persona gave all of a rare answer,
        they would explain that persona's score away, and so hide its variance.
        """
        latent, rng, x = self.model.latent, np.random.default_rng(0), self.found.x
        groups = np.repeat(np.arange(latent.n_groups), _DRAWN)
        spaced = (np.arange(_DRAWN) + 0.5) / _DRAWN
        weights = latent.weights(self.latent)[0].cumsum(axis=1)
        points = np.concatenate([np.searchsorted(own, spaced) for own in weights])
        chances = np.exp(self.items.table(x[: self.items.n_parameters], latent.theta)[0])
        columns = []
        by_item = np.split(chances, np.cumsum(self.items.sizes)[:-1])
        for (_, group), own in zip(self.curves, by_item, strict=True):
            answers = (own[:-1].cumsum(axis=0)[:, points] < rng.random(len(points))).sum(axis=0)
            columns.append(np.where((groups == group) | (group == _SHARED), answers, -1))
        patterns = Patterns(np.column_stack(columns), self.items.sizes, latent, groups=groups)
        scores = (
            IrtModel(self.items, latent, patterns).scores(x).reshape(latent.n_groups, _DRAWN, -1)
        )
        return scores.transpose(0, 2, 1) @ scores * np.bincount(self.groups)[:, None, None] / _DRAWN


class _GroupModels:
    """Models of the same data that differ in which items the groups share."""

    def __init__(
        self, data: CodedAnswers, groups: Ints, clusters: Ints | None, points: int
    ) -> None:
        self.data, self.groups, self.clusters = data, groups, clusters
        self.latent = LatentGrid(points, n_groups=groups.max() + 1)
        each, codes = range(self.latent.n_groups), data.codes.astype(np.int16)
        self.sizes = np.tile(data.sizes, len(each))
        apart = np.hstack([np.where((groups == g)[:, None], codes, -1) for g in each])
        self.patterns = Patterns(apart, self.sizes, self.latent, groups=groups)
        self.used: dict[Key, Ints] = {}
        for j, size in enumerate(data.sizes):
            self.used[j, _SHARED] = np.arange(size)
            for group in each:
                counts = np.bincount(codes[groups == group, j] + 1, minlength=size + 1)[1:]
                self.used[j, group] = np.flatnonzero(counts)
        self.start = starting_values(data.codes)
        self.everything = frozenset(range(len(data.names)))
        self.common = self.fit(self.everything, None)
        self.start = self.common.items.unpack(self.common.found.x)

    def fit(self, shared: frozenset[int], near: _GroupModel | None) -> _GroupModel:
        keys, a, d, categories, taken = [], [], [], [], 0
        rows = np.full((self.latent.n_groups, self.data.sizes.sum()), -1)
        for j, first in enumerate(np.cumsum(self.data.sizes) - self.data.sizes):
            for group in [_SHARED] if j in shared else range(self.latent.n_groups):
                # A group's own copy of an item has only the categories that the group uses: that
                # is the limit towards which a copy with them all would run.
                if len(used := self.used[j, group]) < 2:
                    continue
                curve = self.start[0][j], self.start[1][j][used[1:] - 1]
                if near and (j, _SHARED) in near.curves and len(used) == self.data.sizes[j]:
                    curve = near.curves[j, _SHARED][:2]
                slope, intercepts, *_ = near.curves.get((j, group), curve) if near else curve
                keys.append((j, group))
                whose = slice(None) if group == _SHARED else group
                rows[whose, first + used] = np.arange(taken, taken := taken + len(used))
                a.append(slope)
                d.append(intercepts)
                categories.append(self.data.categories[j][used])
        items = Graded(np.array([len(used) for used in categories]))
        model = IrtModel(_GroupItems(items, self.sizes, rows.ravel()), self.latent, self.patterns)
        latent = near.latent if near else np.zeros(self.latent.n_parameters)
        # Freeing items changes no probability at the start, unless a group lacks a category.
        same = near.expectation if near and shared <= near.shared and (rows >= 0).all() else None
        start = np.append(items.pack(np.array(a), d), latent)
        found = maximise(model, start, rough=True, same=same)
        curves = dict(zip(keys, zip(*items.unpack(found.x), categories, strict=True), strict=True))
        return _GroupModel(model, items, found, curves, shared, self.groups, self.clusters)

    def differences(self, fit: _GroupModel, j: int) -> tuple[Floats, Floats]:
        theta, expected = self.latent.theta, []
        for group in range(self.latent.n_groups):
            if (j, group) in fit.curves:
                a, d, categories = fit.curves[j, group]
                expected.append(expected_scores(np.array([a]), [d], [categories], theta)[0])
            else:
                only = self.data.codes[self.groups == group, j].max()
                expected.append(np.full(len(theta), self.data.categories[j][only]))
        weighted = (np.array(expected) - expected[0]) * self.latent.weights(fit.latent)[0]
        return weighted[1:].sum(axis=1), np.abs(weighted[1:]).sum(axis=1)


def dif(
    forms: Sequence[Floats],
    names: Sequence[str],
    *,
    labels: Sequence[str] | None = None,
    anchors: Sequence[str] | None = None,
    clusters: Ints | None = None,
    points: int = 61,
) -> Dif:
    """Test whether each item's slope and thresholds are the same in all groups.

    `forms` holds each group's keyed scores on the same items. The first group's trait is N(0, 1);
    the others have their own mean and variance. An item's test compares the model in which it and
    the anchors are shared with that in which only the other anchors are (Thissen, Steinberg &
    Wainer, 1993). Without `anchors`, a first round uses all items; if it flags any, a second uses
    the unflagged ones, or at least the quarter with the smallest statistics (Woods, 2009).
    `clusters` labels the stacked rows that are not independent. `p_adjusted` is Benjamini-Hochberg.

    R: `mirt::DIF(multipleGroup(...), scheme = "drop")` for the first round.
    """
    labels = labels or [f"group {g + 1}" for g in range(len(forms))]
    everywhere = np.all([~np.isnan(form).all(axis=0) for form in forms], axis=0)
    kept = [name for name, keep in zip(names, everywhere, strict=True) if keep]
    data = code_answers(np.concatenate(list(forms))[:, everywhere], kept)
    groups = np.repeat(np.arange(len(forms)), [len(form) for form in forms])[data.rows]
    warnings = list(data.warnings)
    if absent := [name for name in names if name not in kept]:
        warnings.append(f"Items that a group never answers are left out: {listed(absent)}.")
    for group, label in enumerate(labels):
        codes = data.codes[groups == group]
        used = [
            c[np.flatnonzero(np.bincount(k + 1)[1:])]
            for c, k in zip(data.categories, codes.T, strict=True)
        ]
        if sum(len(own) > 1 for own in used) < 3:
            raise EstimationError(
                f"Fewer than 3 items vary in {label}, so nothing links its scale."
            )
        gaps = [
            unused_categories([name], [own], list(whole))
            for name, own, whole in zip(data.names, used, data.categories, strict=True)
        ]
        if any(gaps):
            warnings.append(
                f"Categories unused in {label} alone make these items' tests conservative: "
                f"{listed([gap for gap in gaps if gap])}."
            )
    if clusters is not None:
        clusters = np.unique(clusters[data.rows], return_inverse=True)[1]
    fits = _GroupModels(data, groups, clusters, points)
    warnings += size_warnings(np.bincount(groups).min(), fits.common.items.n_parameters)
    if anchors is not None:
        chosen = frozenset(j for j, name in enumerate(data.names) if name in anchors)
        if len(chosen) < 2:
            raise EstimationError("At least 2 of the anchors must be items whose answers vary.")
        return _round(fits, chosen, warnings)
    first = _round(fits, fits.everything, warnings)
    unflagged = int((first.p_adjusted >= 0.05).sum())
    if unflagged == len(data.names):
        return first
    order = np.lexsort((first.chi2 / first.df, -np.nan_to_num(first.p)))
    least = max(2, round(len(order) / 4))
    return _round(fits, frozenset(order[: max(unflagged, least)].tolist()), warnings)


def _round(fits: _GroupModels, anchors: frozenset[int], notes: list[str]) -> Dif:
    data, warnings = fits.data, list(notes)
    base = fits.common if anchors == fits.everything else fits.fit(anchors, fits.common)
    df = (fits.latent.n_groups - 1) * data.sizes

    def test(j: int) -> tuple[tuple[float, ...], tuple[Floats, Floats]]:
        other = fits.fit(anchors ^ {j}, base)
        shared, free = (base, other) if j in anchors else (other, base)
        chi2 = 2 * (free.found.loglik - shared.found.loglik)
        sound = shared.found.converged and free.found.converged and chi2 > -0.01
        chi2 = max(chi2, 0) if sound else np.nan
        p_rows = special.chdtrc(df[j], chi2)
        effect, p = 1.0, p_rows
        if fits.clusters is not None:
            effect, p = _rao_scott(chi2, df[j], shared, j)
        return (chi2, p_rows, effect, p), fits.differences(free, j)

    tests = parallel_map(test, len(df), "items tested for DIF", workers_for(data.codes.size))
    rows, differences = zip(*tests, strict=True)
    chi2s, p_by_rows, effects, ps = np.array(rows).T
    tested = ~np.isnan(ps)
    adjusted = np.full(len(ps), np.nan)
    adjusted[tested] = multiplicity.adjusted(ps[tested].tolist(), "fdr")
    if untested := [data.names[j] for j in np.flatnonzero(~tested)]:
        warnings.append(f"No test, as a model did not converge, for {listed(untested)}.")
    if impure := [data.names[j] for j in sorted(anchors) if adjusted[j] < 0.05]:
        warnings.append(
            f"Anchors differ between the groups too ({listed(impure)}), so which items differ, "
            "and the groups' means, depend on the choice of anchors."
        )
    steepest = np.zeros(len(data.names))
    for (j, _), (slope, _, _) in base.curves.items():
        steepest[j] = max(steepest[j], abs(float(slope)))
    warnings += fit_warnings(data.names, steepest, base.found.converged)
    means, sds = fits.latent.moments(base.latent)
    if (np.abs(means) + 3 * sds).max() > 6 or sds.min() < 0.2:
        warnings.append("The groups' traits differ too much for one scale to hold them reliably.")
    # The likelihood is the same for -theta; the means follow the direction of the answers.
    direction = 1 if np.sign([slope for slope, _, _ in base.curves.values()]).sum() >= 0 else -1
    signed, unsigned = np.array(differences).transpose(1, 0, 2)
    return Dif(
        names=data.names,
        anchors=tuple(data.names[j] for j in sorted(anchors)),
        chi2=chi2s,
        df=df,
        p_rows=p_by_rows,
        design_effect=effects,
        p=ps,
        p_adjusted=adjusted,
        signed=signed,
        unsigned=unsigned,
        means=direction * means + 0.0,
        sds=sds,
        warnings=tuple(warnings),
    )


def _rao_scott(chi2: float, df: int, fit: _GroupModel, j: int) -> tuple[float, float]:
    """The mean design effect and the p-value of Rao and Scott's (1984) second-order correction.

    The design effects are the eigenvalues of the efficient scores' covariance between clusters,
    relative to their information.
    """
    own = fit.items.parameters_of(np.array([list(fit.curves).index((j, _SHARED))]))
    information, (scores, sizes) = fit.information, fit.cluster_scores
    cross = np.hstack([one[:, own] for one in information[1:]])
    slopes = fit.covariance @ cross
    tested = linalg.block_diag(*(one[np.ix_(own, own)] for one in information[1:]))
    sums = np.hstack([one[:, own] for one in scores[1:]]) - scores.sum(axis=0) @ slopes
    products = sums @ linalg.pinvh(tested - cross.T @ slopes) @ sums.T
    test = quadratic_test(chi2, df, products, sizes.T)
    if test.trace < 0.01 * df:  # the clusters do not vary, as when a form is compared with itself
        return 1.0, special.chdtrc(df, chi2)
    return test.trace / df, test.p
