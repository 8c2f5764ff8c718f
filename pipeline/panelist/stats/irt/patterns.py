"""Distinct response patterns, and their likelihoods integrated over a grid of up to three traits.

The integrand is the grid's weights times one factor for each trait, so the full grid is never
built for a pattern. One trait leads: patterns that agree on its items share the costly step, the
sum over its points. With one trait that sum is cheap and the product over items is the costly step,
so patterns share the products over bundles of items.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.irt.latent import LatentGrid
from panelist.stats.kernel import kernel, summing_kernel

Choices = NDArray[np.int16]  # a row's categories, numbered through all the items; then -1

# Of a block's arrays of patterns by points, so that they stay in the cache.
_BLOCK_CELLS = 40_000
# Floors keep products clear of denormal numbers, which are many times slower.
_FLOOR, _LEAST = 1e-50, 1e-150
# A bundle's distinct answers must be much fewer than the patterns, and stay in the cache too.
# The first bundle may have more, since the patterns come in its order.
_PATTERNS_A_ROW, _BUNDLE_ROWS, _FIRST_ROWS = 5, 350, 1400
# Compiled loops take this many points at a time, and any remainder slowly.
_LANES = 16


@dataclass(frozen=True)
class PatternBlock:
    """`chosen` has an array for each trait, the leading one first. That one has a row for each
    distinct part of a pattern, and `lead` gives each pattern's."""

    group: int
    counts: Floats
    lead: Ints
    chosen: list[Choices]


class Patterns:
    """`of_row` gives each row's pattern, counted through the blocks, and `counts` their rows."""

    def __init__(
        self,
        codes: Ints,
        sizes: Ints,
        latent: LatentGrid,
        traits: Ints | None = None,
        groups: Ints | None = None,
    ) -> None:
        traits = np.zeros(len(sizes), dtype=np.intp) if traits is None else traits
        groups = np.zeros(len(codes), dtype=np.intp) if groups is None else groups
        offsets = np.cumsum(sizes) - sizes
        numbered = np.where(codes < 0, -1, codes + offsets).astype(np.int16)
        parts = [numbered[:, traits == trait] for trait in range(latent.n_traits)]
        labels = [_labels(groups, part) for part in parts]
        self._order = np.argsort([own.max() for own in labels], kind="stable")
        self._back, key = np.argsort(self._order), labels[self._order[0]]
        for trait in self._order[1:]:
            key = key * (labels[trait].max() + 1) + labels[trait]
        _, first, self.of_row, self.counts = np.unique(
            key, return_index=True, return_inverse=True, return_counts=True
        )
        lead, groups = labels[self._order[0]][first], groups[first]
        self._groups, self._answers = groups, numbered[first]
        chosen = [_packed(parts[trait][first]) for trait in self._order]
        step = max(128, _BLOCK_CELLS // len(latent.theta))
        shared = max(128, _BLOCK_CELLS // len(latent.theta) ** max(1, latent.n_traits - 1))
        cuts = np.diff([groups, lead // shared], prepend=-1).any(axis=0)
        self.blocks = []
        for begin, end in pairwise([*np.flatnonzero(cuts), len(lead)]):
            for start in range(begin, end, step):
                part = slice(start, min(start + step, end))
                own = lead[part] - lead[start]
                rows = [chosen[0][part][np.diff(own, prepend=-1) > 0]]
                rows += [other[part] for other in chosen[1:]]
                self.blocks.append(
                    PatternBlock(groups[start], self.counts[part].astype(float), own, rows)
                )

    def _led(self, values: Floats, points: int) -> Floats:
        """Values on the full grid, as the leading trait's points × the other traits'."""
        kept = values.ndim - 1
        cube = values.reshape(*values.shape[:-1], *[points] * len(self._order))
        turned = cube.transpose(*range(kept), *(kept + self._order))
        return turned.reshape(*values.shape[:-1], points, values.shape[-1] // points)

    @cached_property
    def _bundles(self) -> dict[int, "_Bundles"]:
        rows = {int(group): self._groups == group for group in np.unique(self._groups)}
        return {g: _Bundles(self._answers[own], self.counts[own]) for g, own in rows.items()}

    def expect(self, log_p: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood, and expected counts by category and point and by group and point."""
        table, points = _Probabilities(log_p), log_p.shape[1]
        if len(self._order) == 1:
            loglik, by_category, by_group = 0.0, np.zeros(table.p.shape), np.zeros(weights.shape)
            for group, own in self._bundles.items():
                loglik += own.expect(table, weights[group], by_category, by_group[group])
            return loglik, by_category[:-1], by_group
        led = self._led(weights, points)
        loglik, by_category, by_group = 0.0, np.zeros_like(table.p), np.zeros_like(led)
        for block in self.blocks:
            integral = _Integral(block, table, led[block.group])
            loglik += float(block.counts @ integral.loglik)
            for chosen, posterior in zip(block.chosen, integral.posteriors, strict=True):
                _add_rows(chosen, posterior, by_category)
            by_group[block.group] += integral.first.T @ integral.others
        cube = (by_group * led).reshape(-1, *[points] * len(self._order))
        back = cube.transpose(0, *(1 + self._back))
        return loglik, by_category[:-1], back.reshape(weights.shape)

    def _singly(self, log_p: Floats, weights: Floats) -> Iterator[tuple[PatternBlock, "_Integral"]]:
        """Each pattern counted once and sharing nothing, so that the posteriors are its own."""
        table, led = _Probabilities(log_p), self._led(weights, log_p.shape[1])
        for block in self.blocks:
            size, chosen = len(block.lead), [block.chosen[0][block.lead], *block.chosen[1:]]
            single = PatternBlock(block.group, np.ones(size), np.arange(size), chosen)
            yield single, _Integral(single, table, led[block.group])

    def posteriors(self, log_p: Floats, weights: Floats) -> Iterator[Floats]:
        """Each pattern's posterior of each trait, a block at a time: traits × patterns × grid."""
        for _, integral in self._singly(log_p, weights):
            yield np.array([integral.posteriors[k] for k in self._back])

    def scores(
        self, log_p: Floats, d_log_p: Floats, index: Ints, weights: Floats, d_log_w: Floats
    ) -> Floats:
        """Each pattern's gradient: the posterior mean of the derivatives of its log-probability.

        `d_log_p` is in the parameters that `index` names. Those of `d_log_w` follow them.
        """
        split, rates = index.max() + 1, self._led(d_log_w * weights, log_p.shape[1])
        scores, start = np.zeros((len(self.counts), split + len(d_log_w))), 0
        d_log_p = np.ascontiguousarray(d_log_p)
        for block, integral in self._singly(log_p, weights):
            own = scores[start : (start := start + len(block.lead))]
            for chosen, posterior in zip(block.chosen, integral.posteriors, strict=True):
                _add_means(chosen, posterior, d_log_p, index, own)
            for k, rate in enumerate(rates[:, block.group]):
                own[:, split + k] = np.einsum("nq,nq->n", integral.first @ rate, integral.others)
        return scores

    def pair_counts(self, log_p: Floats, weights: Floats) -> Iterator[Floats]:
        """For each category in turn, the expected counts by point of it and of each earlier
        category, among those who chose it. There is one trait."""
        posterior = np.concatenate([own[0] for own in self.posteriors(log_p, weights)])
        posterior *= self.counts[:, None]
        chosen = np.concatenate([block.chosen[0] for block in self.blocks])
        places = np.argsort(chosen.ravel(), kind="stable")
        bounds = np.searchsorted(chosen.ravel()[places], np.arange(len(log_p) + 1))
        for category, (begin, end) in enumerate(pairwise(bounds)):
            totals = np.zeros((category + 1, log_p.shape[1]))
            _add_from(chosen, places[begin:end], posterior, totals)
            yield totals


def _labels(groups: Ints, rows: Choices) -> Ints:
    """The same number for equal rows of one group, rising with the group."""
    key = groups.astype(np.int64)
    for column in rows.T:
        own = _ranks(column + 1)
        if key.max() >= 2**46:  # another column could overflow
            key = np.unique(key, return_inverse=True)[1]
        key = key * (own.max() + 1) + own
    return np.unique(key, return_inverse=True)[1]


def _packed(rows: Choices) -> Choices:
    """The answers first, in a width that is a multiple of four."""
    ordered = np.pad(-np.sort(-rows), [(0, 0), (0, 3)], constant_values=-1)
    width = (ordered >= 0).any(axis=0).sum()
    return np.ascontiguousarray(ordered[:, : width + -width % 4])


class _Probabilities:
    """Each category's probabilities over their largest. The last row is for no answer."""

    def __init__(self, log_p: Floats) -> None:
        self.log, self.top = np.zeros((len(log_p) + 1, log_p.shape[1])), np.zeros(len(log_p) + 1)
        self.p = np.ones(self.log.shape)
        _rescale(np.ascontiguousarray(log_p), self.log, self.top, self.p)

    def factor(self, chosen: Choices) -> tuple[Floats, Floats]:
        """Each row's likelihood at each point over its largest, and the log of that."""
        factor, scale = np.empty((len(chosen), self.p.shape[1])), np.empty(len(chosen))
        _multiply_rows(chosen, self.p, self.top, factor, scale)
        for row in np.flatnonzero(np.isnan(scale)):  # too unlikely for a float: summed as logs
            logs = self.log[chosen[row]].sum(axis=0)
            factor[row] = np.exp(np.maximum(logs - logs.max(), np.log(_FLOOR)))
            scale[row] = logs.max() + self.top[chosen[row]].sum()
        return factor, scale


class _Bundles:
    """One group's patterns on one trait, with neighbouring items taken together.

    `members` has the categories of each distinct answer to a bundle, and `chosen` each pattern's
    rows of that, one a bundle. So ten items take three products a point, where they would take ten.
    """

    def __init__(self, answers: Choices, counts: Ints) -> None:
        answers = answers[:, (answers >= 0).any(axis=0) | (np.arange(answers.shape[1]) == 0)]
        starts, labels = [0], [_ranks(answers[:, 0] + 1)]
        for j in range(1, answers.shape[1]):
            own = _ranks(answers[:, j] + 1)
            joint = _ranks(labels[-1] * (own.max() + 1) + own)
            most = _FIRST_ROWS if len(starts) == 1 else _BUNDLE_ROWS
            if joint.max() < min(most, len(answers) // _PATTERNS_A_ROW):
                labels[-1] = joint
            else:
                starts.append(j)
                labels.append(own)
        ends = np.cumsum([0, *(own.max() + 1 for own in labels)])
        parts = np.split(answers, starts[1:], axis=1)
        members = np.full((ends[-1], max(part.shape[1] for part in parts)), -1, dtype=np.int16)
        self.chosen = np.full((len(answers), len(parts) + -len(parts) % 4), -1, dtype=np.int32)
        for k, (own, part) in enumerate(zip(labels, parts, strict=True)):
            self.chosen[:, k] = ends[k] + own
            members[ends[k] + own, : part.shape[1]] = part
        self.members, self.n_first = _packed(members), ends[1]
        self._starts = _row_starts(self.members)
        self.answers, self.counts = answers, counts.astype(float)

    def expect(
        self, table: _Probabilities, weights: Floats, by_category: Floats, by_point: Floats
    ) -> float:
        """The log-likelihood. The expected counts are added to the last two arguments."""
        points = len(weights)
        width = points + -points % _LANES
        products, totals = np.zeros((2, len(self.members) + 1, width))
        tops, unlikely = np.zeros(len(products)), np.zeros(len(self.counts), dtype=bool)
        _multiply_bundles(self.members, self.n_first, table.p, table.top, weights, products, tops)
        loglik = _integrate(self.chosen, self.counts, products, tops, totals, unlikely)
        _add_from(self.members, self._starts, totals, by_category)
        by_point += np.add.reduce(totals[: self.n_first, :points])
        if np.count_nonzero(unlikely):
            chosen, counts = _packed(self.answers[unlikely]), self.counts[unlikely]
            factor, scale = table.factor(chosen)
            likelihood = factor @ weights
            posterior = factor * weights * (counts / likelihood)[:, None]
            _add_rows(chosen, posterior, by_category)
            by_point += posterior.sum(axis=0)
            loglik += counts @ (scale + np.log(likelihood))
        return float(loglik)


def _ranks(keys: Ints | Choices) -> Ints:
    """Small whole numbers, renumbered from 0 without gaps."""
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]


class _Integral:
    """One block's `loglik` by pattern, and the `posteriors` of its `chosen` rows, times counts.

    `first` is the leading trait's factor. `others` is the product of the other factors on their
    grid, over the likelihood, summed over the patterns of each leading row.
    """

    def __init__(self, block: PatternBlock, table: _Probabilities, weights: Floats) -> None:
        (self.first, scale), *rest = map(table.factor, block.chosen)
        if not rest:  # one trait, whose patterns share no leading row
            likelihood = self.first @ weights
            self.others = block.counts[:, None] / likelihood
            self.loglik = np.log(likelihood[:, 0]) + scale
            self.posteriors = [self.first * weights.T]
            self.posteriors[0] *= self.others
            return
        factors = [np.ones((len(block.lead), 1)) for _ in range(2 - len(rest))]
        factors += [factor for factor, _ in rest]
        second, third = factors
        summed = (self.first @ weights).reshape(-1, second.shape[1], third.shape[1])
        others, likelihood = np.zeros_like(summed), np.empty(len(block.lead))
        _finish_sums(summed, block.lead, block.counts, second, third, others, likelihood)
        self.others = others.reshape(len(summed), -1)
        self.loglik = np.log(likelihood) + scale[block.lead] + sum(own for _, own in rest)
        first = np.dot(self.others, weights.T)
        first *= self.first
        self.posteriors = [first, *(factor for factor, _ in rest)]


@kernel
def _rescale(log_p: Floats, log: Floats, top: Floats, p: Floats) -> None:
    for c in range(len(log_p)):
        top[c] = log_p[c, 0]
        for q in range(log_p.shape[1]):
            top[c] = max(top[c], log_p[c, q])
        for q in range(log_p.shape[1]):
            log[c, q] = log_p[c, q] - top[c]
            p[c, q] = _LEAST if log[c, q] < math.log(_LEAST) else math.exp(log[c, q])


@summing_kernel
def _multiply_rows(chosen: Choices, p: Floats, top: Floats, factor: Floats, scale: Floats) -> None:
    """`scale` is NaN where the floor could matter. Four answers a step save most of the stores."""
    for n in range(len(chosen)):
        out, log = factor[n], 0.0
        for q in range(len(out)):
            out[q] = 1.0
        for j in range(0, chosen.shape[1], 4):
            a, b, c, d = chosen[n, j], chosen[n, j + 1], chosen[n, j + 2], chosen[n, j + 3]
            if a < 0:
                break
            log += top[a] + top[b] + top[c] + top[d]
            pa, pb, pc, pd = p[a], p[b], p[c], p[d]
            for q in range(len(out)):
                out[q] = max(out[q] * pa[q] * pb[q] * pc[q] * pd[q], _LEAST)
        total = 0.0
        for q in range(len(out)):
            total += out[q]
        for q in range(len(out)):
            out[q] = max(out[q] * (1 / total), _FLOOR)
        scale[n] = log + np.log(total) if total * _FLOOR > _LEAST else np.nan


@kernel
def _multiply_bundles(
    members: Choices,
    n_first: int,
    p: Floats,
    top: Floats,
    weights: Floats,
    out: Floats,
    tops: Floats,
) -> None:
    """The first bundle's rows carry the grid's weights. The last row, for no bundle, is ones."""
    for n in range(len(out)):
        for q in range(len(weights)):
            out[n, q] = weights[q] if n < n_first else 1.0
    for n in range(len(members)):
        for j in range(0, members.shape[1], 4):
            a, b, c, d = members[n, j], members[n, j + 1], members[n, j + 2], members[n, j + 3]
            tops[n] += top[a] + top[b] + top[c] + top[d]
            for q in range(len(weights)):
                out[n, q] = max(out[n, q] * p[a, q] * p[b, q] * p[c, q] * p[d, q], _LEAST)


@summing_kernel
def _integrate(
    chosen: NDArray[np.int32],
    counts: Floats,
    p: Floats,
    top: Floats,
    totals: Floats,
    unlikely: Mask,
) -> float:
    """The log-likelihood, with the posteriors added to `totals`, of all but the `unlikely` rows."""
    joint, loglik = np.empty(p.shape[1]), 0.0
    for n in range(len(chosen)):
        total = log = 0.0
        for j in range(0, chosen.shape[1], 4):
            a, b, c, d = chosen[n, j], chosen[n, j + 1], chosen[n, j + 2], chosen[n, j + 3]
            total, log = 0.0, log + top[a] + top[b] + top[c] + top[d]
            if j == 0:
                for q in range(len(joint)):
                    joint[q] = p[a, q] * p[b, q] * p[c, q] * p[d, q]
                    total += joint[q]
            else:
                for q in range(len(joint)):
                    joint[q] = max(joint[q] * p[a, q] * p[b, q] * p[c, q] * p[d, q], _LEAST)
                    total += joint[q]
        if total * _FLOOR <= _LEAST:
            unlikely[n] = True
            continue
        loglik += counts[n] * (log + np.log(total))
        share = counts[n] / total
        for j in range(chosen.shape[1]):
            row = chosen[n, j]
            if row < 0:
                break
            for q in range(len(joint)):
                totals[row, q] += share * joint[q]
    return loglik


@summing_kernel
def _finish_sums(
    summed: Floats,
    lead: Ints,
    counts: Floats,
    second: Floats,
    third: Floats,
    others: Floats,
    likelihood: Floats,
) -> None:
    """Finish each pattern's sum. `second` and `third` become their traits' posteriors."""
    across, down = np.empty(second.shape[1]), np.empty(third.shape[1])
    for n in range(len(lead)):
        u, total = lead[n], 0.0
        for c in range(len(down)):
            down[c] = 0.0
        for b in range(len(across)):
            inner, f = 0.0, second[n, b]
            for c in range(len(down)):
                inner += summed[u, b, c] * third[n, c]
                down[c] += summed[u, b, c] * f
            across[b] = inner
            total += inner * f
        likelihood[n], share = total, counts[n] / total
        for b in range(len(across)):
            f = second[n, b] * share
            for c in range(len(down)):
                others[u, b, c] += f * third[n, c]
            second[n, b] = f * across[b]
        for c in range(len(down)):
            third[n, c] *= share * down[c]


def _add_rows(chosen: Choices, posterior: Floats, totals: Floats) -> None:
    _add_from(chosen, _row_starts(chosen), posterior, totals)


def _row_starts(chosen: Choices) -> Ints:
    return np.arange(0, chosen.size, max(chosen.shape[1], 1))


@kernel
def _add_from(chosen: Choices, starts: Ints, posterior: Floats, totals: Floats) -> None:
    """Add a row's posterior to its categories, from each of these places in `chosen.ravel()` on."""
    width = chosen.shape[1]
    for k in range(len(starts)):
        n, first = divmod(starts[k], width)
        for j in range(first, width):
            category = chosen[n, j]
            if category < 0:
                break
            for q in range(totals.shape[1]):
                totals[category, q] += posterior[n, q]


@summing_kernel
def _add_means(
    chosen: Choices, posterior: Floats, rates: Floats, index: Ints, scores: Floats
) -> None:
    for n in range(len(chosen)):
        for j in range(chosen.shape[1]):
            category = chosen[n, j]
            if category < 0:
                break
            for m in range(index.shape[1]):
                total = 0.0
                for q in range(posterior.shape[1]):
                    total += posterior[n, q] * rates[category, m, q]
                scores[n, index[category, m]] += total
