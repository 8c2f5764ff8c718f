"""What a job's calls to one model will take in tokens and money."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from panelist.design.model import Price
from panelist.llm.prices import most_cost

Range = tuple[float, float]
# For a low figure and a high one.
BYTES_A_TOKEN_RANGE = np.array([5.0, 3.0])


@dataclass(frozen=True)
class CostEstimate:
    """One model's share. `cost` is None where the price is unknown.

    The ranges are for each call asked once. A model that may reason has its whole token limit as
    the top of its range. `ceiling` is the cost if every reply ran to the limit and was re-asked.
    `cost` is at the full price, and each of `savings` is what it alone would take off that.
    Where a flow makes the calls vary, they are from `fewest_calls` to `calls`.
    """

    model: str
    method: str
    calls: int
    input_tokens: Range
    output_tokens: Range
    token_limit: int
    cost: Range | None
    ceiling: float | None
    savings: dict[str, Range] = field(default_factory=dict)
    fewest_calls: int | None = None


def cost_range(
    price: Price | None,
    sent: NDArray[np.float64],
    said: NDArray[np.float64],
    room: float,
    reasks: int,
) -> tuple[Range | None, float | None]:
    """The cost of a low and a high count of tokens; and the ceiling, where replies fill `room`."""
    if price is None:
        return None, None
    cost = as_range((sent * price.input + said * price.output) / 1e6)
    return cost, (1 + reasks) * float(most_cost(price, sent[1], room))


def as_range(values: np.ndarray) -> Range:
    return float(min(values)), float(max(values))
