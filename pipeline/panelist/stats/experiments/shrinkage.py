"""How much of a model's predicted effects appears in people, learnt from earlier experiments."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import stdtrit

from panelist.stats.arrays import Floats, Ints
from panelist.stats.inference.least_squares import least_squares


@dataclass(frozen=True)
class Shrinkage:
    """human = slope × predicted + error, whose variance is `noise` + `growth` × predicted²."""

    slope: float
    se: float
    df: float
    noise: float
    growth: float
    studies: int

    def interval(self, predicted: Floats, se: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """95% limits for what a human study finds. `se` is the predictions' own error."""
        variance = self.noise + (self.growth + self.se**2) * predicted**2 + (self.slope * se) ** 2
        margin = stdtrit(self.studies - 1, 0.975) * np.sqrt(variance)
        return self.slope * predicted - margin, self.slope * predicted + margin


def fit_shrinkage(predicted: Floats, human: Floats, studies: Ints) -> Shrinkage:
    """The regression through the origin, as which arm is the reference is arbitrary.

    A study's contrasts grow with the square of its arms, so one with m of them weighs √m. The
    slope's error is CR2 by study. The variance is the regression of the squared errors on
    predicted², each error from the slope of the other studies. `studies` counts from 0.
    """
    w = np.bincount(studies)[studies].astype(float) ** -0.5
    fit = least_squares(predicted[:, None], human, studies, w)
    (slope,), (se,), (df,) = fit.tests(np.ones((1, 1)))
    cross, squares = (np.bincount(studies, w * predicted * v) for v in (human, predicted))
    rest = squares.sum() - squares
    others = np.divide(cross.sum() - cross, rest, np.zeros(len(rest)), where=rest > 0)
    errors = (human - others[studies] * predicted) ** 2
    terms, scale = np.c_[np.ones(len(w)), predicted**2], np.sqrt(w)
    # A squared error's spread grows with its mean, so the second fit weighs by the first.
    first = terms @ nnls(terms * scale[:, None], errors * scale)[0]
    scale = scale / np.maximum(first, errors.mean() / 4 or 1)
    noise, growth = nnls(terms * scale[:, None], errors * scale)[0]
    return Shrinkage(float(slope), float(se), float(df), float(noise), float(growth), len(cross))
