"""An item as a respondent sees it."""

from typing import Literal, NamedTuple

MAX_ITEMS = 5_000
MAX_OPTIONS = 1_001

Explanation = Literal["after", "before", "none"]


class Question(NamedTuple):
    """An item as shown: `options` are (code, label) in the order in which they appear.

    `no_answer` has the codes of those that are no point of the scale.
    """

    id: str
    text: str
    options: tuple[tuple[int, str], ...]
    no_answer: tuple[int, ...] = ()
