"""Human totals with a known mean, and biased models of them."""

import numpy as np

from panelist.stats.intervals.ppi import mean, rectified_mean

_TOTALS = np.arange(43)
SHAPES = {
    "bell": np.exp(-(((_TOTALS - 21) / 7) ** 2) / 2),
    "flat": np.ones(43),
    "skewed": np.exp(-_TOTALS / 5),  # Most are near the floor; the skewness is 1.9.
}
MODELS = {
    "close": lambda z, noise: z + 0.5 * noise,
    "weak": lambda z, noise: (z + 2 * noise) / 2,
    "saturating": lambda z, noise: np.tanh(z + 0.5 * noise),
}


def draw(rng, shape, model, humans, personas, bias):
    """The true mean, the human totals (NaN past the first `humans`) and the synthetic ones."""
    chances = SHAPES[shape] / SHAPES[shape].sum()
    truth = chances @ _TOTALS
    sd = np.sqrt(chances @ (_TOTALS - truth) ** 2)
    y = rng.choice(_TOTALS, personas, p=chances).astype(float)
    f = truth + sd * (bias + 0.5 * MODELS[model]((y - truth) / sd, rng.normal(size=personas)))
    y[humans:] = np.nan
    return truth, y, f


def coverage(shape, model, humans, runs, other=None, personas=500, seed=0):
    """How often the rectified and the synthetic-only intervals cover, and the gain in precision
    over humans alone: as achieved, and as the standard errors claim.

    With `other`, a second group's shape, they are for the difference between the groups, which
    the model exaggerates.
    """
    rng, hits, errors = np.random.default_rng(seed), [], []
    gap = np.full(personas, np.nan)
    for _ in range(runs):
        truth, y, f = draw(rng, shape, model, humans, personas, 0.3)
        groups = [(np.r_[y, gap], np.r_[f, gap])]
        if other:
            second, y, f = draw(rng, other, model, humans, personas, 0.6)
            truth, groups = truth - second, [*groups, (np.r_[gap, y], np.r_[gap, f])]
        found = [[rectified_mean(y, f)[0], mean(f), mean(y)] for y, f in groups]
        found = [a - b for a, b in zip(*found, strict=True)] if other else found[0]
        hits.append([(i := one.interval()).low <= truth <= i.high for one in found[:2]])
        errors.append(
            [(found[k].value - truth) ** 2 for k in (2, 0)] + [found[k].se ** 2 for k in (2, 0)]
        )
    human, rectified, human_se, rectified_se = np.mean(errors, axis=0)
    return (*np.mean(hits, axis=0), human / rectified, human_se / rectified_se)
