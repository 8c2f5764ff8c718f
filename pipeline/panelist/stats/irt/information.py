"""How alike two forms are in their information and in their items' order (Angelelli et al.)."""

from dataclasses import dataclass

import numpy as np

from panelist.stats.arrays import Floats

# The paper's domain. The step resolves the narrow peaks of steep items.
DOMAIN = np.linspace(-10, 10, 4001)
_TRAPEZOID = np.convolve(np.diff(DOMAIN), [0.5, 0.5])


def total(information: Floats) -> Floats:
    """The integral over `DOMAIN` of each curve."""
    return np.asarray(information @ _TRAPEZOID)[()]


def normalised(information: Floats) -> Floats:
    """Each item's curve scaled to a total of 1. Their mean is the normalised test information."""
    return information / np.maximum(total(information), 1e-300)[..., None]


@dataclass(frozen=True)
class InformationOverlap:
    """How alike two information curves are, and so whether two forms are precise in one range.

    `overlap` is 1 for identical curves. It is the integral of min(I1, I2) over sqrt(C1 C2), with C
    the area under each curve. The other figures are of curves that are scaled to an area of 1. A
    curve's dominance is the share of it that lies where it is the higher, so the two dominances and
    `overlap_normalised` sum to 2.
    """

    overlap: Floats
    overlap_normalised: Floats
    dominance_first: Floats
    dominance_second: Floats


def item_overlap(first: Floats, second: Floats) -> InformationOverlap:
    """Compare two forms' information (items × `DOMAIN`) item by item."""
    return _overlap(first, second, normalised(first), normalised(second))


def whole_overlap(first: Floats, second: Floats) -> InformationOverlap:
    """Compare the test information of two forms, whose items need not correspond."""
    shapes = normalised(first).mean(axis=0), normalised(second).mean(axis=0)
    return _overlap(first.sum(axis=0), second.sum(axis=0), *shapes)


def _overlap(first: Floats, second: Floats, one: Floats, other: Floats) -> InformationOverlap:
    higher = np.heaviside(one - other, 0.5)  # ties are shared, which keeps the sum at 2
    return InformationOverlap(
        overlap=total(np.minimum(first, second)) / np.sqrt(total(first) * total(second)),
        overlap_normalised=total(np.minimum(one, other)),
        dominance_first=total(one * higher),
        dominance_second=total(other * (1 - higher)),
    )


@dataclass(frozen=True)
class RankAgreement:
    """How well two orderings of the same items agree.

    `reversed_pairs` of the `pairs` of items change places, and `comonotone` is true if none does.
    `kendall` and `spearman` are rank correlations.
    """

    comonotone: bool
    reversed_pairs: int
    pairs: int
    kendall: float
    spearman: float


def agreement(first: Floats, second: Floats) -> RankAgreement:
    """Kendall's tau-b and Spearman's rho, from each pair's order. In R, `cor(method = ...)`."""
    one, other = (np.sign(values[:, None] - values) for values in (first, second))
    reversed_pairs = int((one * other < 0).sum()) // 2
    return RankAgreement(
        comonotone=reversed_pairs == 0,
        reversed_pairs=reversed_pairs,
        pairs=len(first) * (len(first) - 1) // 2,
        kendall=_cosine(one, other),
        spearman=_cosine(one.sum(axis=1), other.sum(axis=1)),  # twice the centred ranks
    )


def _cosine(x: Floats, y: Floats) -> float:
    scale = np.sqrt(np.vdot(x, x) * np.vdot(y, y))
    return float(np.vdot(x, y) / scale) if scale else np.nan
