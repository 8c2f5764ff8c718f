"""Catching a reply whose item numbers have slipped.

A model that skips an item often numbers on without a gap, so each later score sits under the wrong
id and only the last id is absent. Of PhDGPT's 15 real replies that end early, 14 are like that.
"""

import re
from collections import Counter
from collections.abc import Sequence

from panelist.questionnaire.formats.reading import Reading
from panelist.questionnaire.question import Question

_ECHOED = 0.5
_REACH = 4


def drop_slipped(reading: Reading, questions: Sequence[Question], cut: bool, extra: bool) -> None:
    """Void the answers that may belong to other items.

    `cut` says that the server ended the reply; `extra`, that it numbers an item past the last.
    An explanation that repeats its own item's words shows that the numbers were right up to there.
    """
    answered = [index for index, status in enumerate(reading.statuses) if status != "missing"]
    if not answered:
        return
    short = len(questions) - 1 - answered[-1]
    if not short and not extra:
        return
    words = [_stems(question.text) for question in questions]
    counts = Counter(stem for stems in words for stem in stems)

    def echo(said: set[str], item: int) -> float:
        whole = sum(1 / counts[stem] for stem in words[item])
        return sum(1 / counts[stem] for stem in words[item] & said) / (whole or 1)

    confirmed: list[int] = []
    slipped: list[int] = []
    for index in answered:
        said = _stems(reading.explanations[index] or "")
        near = range(max(0, index - _REACH), min(len(questions), index + _REACH + 1))
        own, other = echo(said, index), max((echo(said, i) for i in near if i != index), default=0)
        if max(own, other) >= _ECHOED and own != other:
            (confirmed if own > other else slipped).append(index)
    sure = max(confirmed, default=-1)
    nearly_whole = not cut and 10 * short <= len(questions)
    if extra or nearly_whole or any(index > sure for index in slipped):
        # A chance likeness may confirm a line inside a slip; two slipped lines running mark one.
        start = next((index for index in slipped if index + 1 in slipped), len(questions))
        sure = max((index for index in confirmed if index < start), default=-1)
        for index in answered:
            if index > sure:
                reading.drop(index, "misnumbered")


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{3,}", text.casefold())}
