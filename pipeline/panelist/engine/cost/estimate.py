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
    """What one model's part of the study will take. `method` says how it gives its answers.

    The tokens and the `cost`, in US dollars, are ranges for asking each call once. `cost` is None
    where the price is unknown. If a model may reason, the top of its range is its whole
    `token_limit`. `ceiling` is the cost if every reply ran to that limit and was asked for again.
    Each of the `savings` is what it alone would take off the full price. Where a flow makes the
    number of calls vary, it runs from `fewest_calls` to `calls`.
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
