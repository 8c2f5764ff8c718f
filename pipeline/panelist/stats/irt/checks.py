"""What every item response model checks in its data and in its fit, in words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats, Ints, item_names
from panelist.stats.irt.latent import LatentGrid
from panelist.stats.irt.mml import IrtModel, code

MAX_CATEGORIES = 15
MAX_PARAMETERS = 3000
MIN_RESPONDENTS = 10
STEEP = 10.0


@dataclass(frozen=True)
class CodedAnswers:
    """The items that vary, and the rows that answer any of them."""

    columns: Ints
    rows: Ints
    names: tuple[str, ...]
    codes: Ints
    categories: list[Floats]
    warnings: tuple[str, ...]

    @property
    def sizes(self) -> Ints:
        return np.array([len(used) for used in self.categories])

    def spread(self, values: Floats, n: int) -> Floats:
        """Values of the usable rows among all `n`, with NaN for the rest."""
        full = np.full((n, *values.shape[1:]), np.nan)
        full[self.rows] = values
        return full


def code_answers(
    scores: Floats, names: Sequence[str] | None = None, min_items: int = 3
) -> CodedAnswers:
    """Code the answers by the categories that each item uses, or refuse with the reason."""
    scores = np.asarray(scores, dtype=float)
    names = item_names(names, scores.shape[1])
    codes, categories = code(scores)
    sizes = np.array([len(used) for used in categories])
    if many := [names[j] for j in np.flatnonzero(sizes > MAX_CATEGORIES)]:
        raise EstimationError(
            f"More than {MAX_CATEGORIES} distinct answers in {listed(many)}: item response models "
            "are for a few ordered categories.",
            "Use `cfa` for continuous scores.",
        )
    warnings = []
    if constant := [names[j] for j in np.flatnonzero(sizes == 1)]:
        warnings.append(f"Constant items are left out: {listed(constant)}.")
    if empty := [names[j] for j in np.flatnonzero(sizes == 0)]:
        warnings.append(f"Items with no answers are left out: {listed(empty)}.")
    columns = np.flatnonzero(sizes > 1)
    if len(columns) < min_items:
        lack = f"The model needs {min_items} items whose answers vary, and has {len(columns)}."
        raise EstimationError(" ".join([lack, *warnings]))
    rows = np.flatnonzero((codes[:, columns] >= 0).any(axis=1))
    if len(rows) < MIN_RESPONDENTS:
        raise EstimationError(
            f"The model needs {MIN_RESPONDENTS} respondents, and has {len(rows)}."
        )
    if sizes[columns].sum() > MAX_PARAMETERS:
        raise EstimationError(
            f"The model would have {sizes[columns].sum():,} parameters, and the limit is "
            f"{MAX_PARAMETERS:,}.",
            "Divide the items into subscales.",
        )
    return CodedAnswers(
        columns,
        rows,
        tuple(names[j] for j in columns),
        codes[np.ix_(rows, columns)],
        [categories[j] for j in columns],
        tuple(warnings),
    )


def unused_categories(
    names: Sequence[str], categories: Sequence[Floats], options: Sequence[float] | None = None
) -> str:
    """Such as "Q1 (1, 4), Q2 (7)": what each item never uses of `options`, or of all the items'."""
    scale = np.concatenate(list(categories)) if options is None else np.asarray(options, float)
    gaps = [np.setdiff1d(scale, used) for used in categories]
    return listed(
        [
            f"{name} ({', '.join(f'{value:g}' for value in gap)})"
            for name, gap in zip(names, gaps, strict=True)
            if len(gap)
        ]
    )


def fit_warnings(names: Sequence[str], slopes: Floats, converged: bool = True) -> list[str]:
    warnings = []
    if not converged:
        warnings.append("The model did not converge: its estimates are where the search stopped.")
    if steep := [
        f"{name} ({a:.0f})" for name, a in zip(names, slopes, strict=True) if abs(a) > STEEP
    ]:
        warnings.append(
            f"Huge slopes: {listed(steep)}. These answers follow almost exactly from the others, "
            "so the slopes' sizes, and the information that they imply, are not to be trusted."
        )
    return warnings


def size_warnings(n: int, n_parameters: int) -> list[str]:
    if n >= max(100, 2 * n_parameters):
        return []
    return [
        f"Small sample: {n} respondents for {n_parameters} parameters make the maximum likelihood "
        "estimates unstable."
    ]


def grid_warnings(model: IrtModel, x: Floats, loglik: float) -> list[str]:
    """A warning where a grid twice as fine moves the log-likelihood at the estimates."""
    points = len(model.latent.theta)
    finer = 2 * points - 1
    change = replace(model, latent=LatentGrid(finer, model.latent.n_traits)).loglik(x)[0] - loglik
    if abs(change) <= max(1, len(model.patterns.of_row) / 1000):
        return []
    return [
        f"Coarse grid: the items are so precise that {finer} points in place of {points} move the "
        f"log-likelihood by {abs(change):.1f}. Fit with more points."
    ]
