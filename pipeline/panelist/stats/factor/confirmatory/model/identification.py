"""Whether a model's parameters can be told apart, and which cannot."""

import numpy as np

from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats
from panelist.stats.factor.confirmatory.model.layout import FactorModel


class NotIdentified(EstimationError):
    """No answers could identify this model."""


def generic_values(model: FactorModel, start: Floats) -> Floats:
    """Groups × parameters near `start`, where no two are equal or 0 unless the model says so."""
    layout, rng = model.layout, np.random.default_rng(0)
    values = start * rng.uniform(0.6, 1.4, start.shape)
    sd = np.sqrt(np.abs(start[:, layout.variances]))
    nudges = rng.uniform(0.1, 0.3, start.shape)
    for row, own, scale in zip(values, nudges, sd, strict=True):
        row[layout.phi_index] += own[layout.phi_index] * np.outer(scale, scale)
        if layout.locations:
            row[layout.means] += own[layout.means] * scale
    values[:, layout.loadings] += np.where(start[:, layout.loadings] == 0, 0.2, 0)
    return model.expand(model.nearest(values))


def entangled(model: FactorModel, information: Floats, below: float) -> str:
    """The parameters that can move together while the fit stays, or nothing where none can.

    They lie along the eigenvectors of the scaled information whose values are under `below`.
    """
    if not np.isfinite(information).all():
        return ""
    scale = np.sqrt(np.maximum(information.diagonal(), 1e-20 * information.diagonal().max()))
    values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    shares = np.square(vectors[:, values < below]).sum(axis=1)
    involved = np.flatnonzero(shares > 0.02 * shares.max())
    places = np.flatnonzero(np.isin(model.free, involved).any(axis=0))
    return listed([str(model.layout.names[place]) for place in places], 8)
