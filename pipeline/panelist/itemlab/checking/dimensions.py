"""The dimensions that exploratory graph analysis finds in items' embeddings."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from panelist.errors import EstimationError
from panelist.stats.network.ega import ega_from_correlation

Network = Literal["tmfg", "glasso"]


def embedding_dimensions(
    similarity: NDArray[np.float64],
    coordinates: int,
    ids: Sequence[str],
    network: Network,
    seed: int,
) -> tuple[list[int | None], list[str]]:
    """Each item's dimension, from 1, and any warnings.

    Louvain comes nearer than walktrap to the number of subscales in IPIP's inventories.
    The glasso takes the embedding's coordinates for its respondents.
    """
    count = len(similarity)
    try:
        if count < 4:
            raise EstimationError(f"A network needs at least 4 items; there are {count}.")
        if network == "glasso" and 3 * count > coordinates:
            raise EstimationError(
                f"The glasso needs three of the embedding's {coordinates} coordinates for each "
                f"item, which allows {coordinates // 3} items.",
                "Use the TMFG network.",
            )
        n = coordinates if network == "glasso" else None
        found = ega_from_correlation(
            similarity, n, ids, model=network, algorithm="louvain", seed=seed
        )
    except EstimationError as error:
        return [None] * count, [f"No dimensions are given. {error}"]
    return [number or None for number in found.membership.tolist()], list(found.warnings)
