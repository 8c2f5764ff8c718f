"""An item as a respondent sees it."""

from typing import Literal, NamedTuple

MAX_ITEMS = 5_000
MAX_OPTIONS = 1_001

Explanation = Literal["after", "before", "none"]
# A code (rating, choice), a number, codes (multi, ranking), an amount by code, or words.
Value = int | float | tuple[int, ...] | dict[int, float] | str


class Question(NamedTuple):
    """An item as shown: `options` are (code, label) in the order in which they appear.

    `no_answer` has the codes of those that are no point of the scale. Like `other` and
    `exclusive`, it has them as shown. `lead` is the text of the `display` items just before it.
    """

    id: str
    text: str
    options: tuple[tuple[int, str], ...]
    no_answer: tuple[int, ...] = ()
    type: str = "rating"
    min: float | None = None
    max: float | None = None
    integer: bool = False
    total: float | None = None
    other: tuple[int, ...] = ()
    exclusive: tuple[int, ...] = ()
    stem: str = ""
    lead: str = ""
