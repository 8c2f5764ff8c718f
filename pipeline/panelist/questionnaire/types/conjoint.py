"""A conjoint's attributes and exclusions, and the profiles that are drawn from them."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from random import Random
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat

from panelist.errors import did_you_mean
from panelist.files.spec import OneOrMore, Text
from panelist.files.text import normalise
from panelist.questionnaire.types.base import ItemType

MAX_ATTRIBUTES, MAX_LEVELS, MAX_EXCLUSIONS = 100, 1_000, 1_000
MAX_PROFILES, MAX_TASKS = 20, 200
# Below this share of allowed profiles, rejection would take longer than the calls.
_LEAST_SHARE = 1e-4
_MOST_STEPS = 10_000_000
_QUOTES = "Put quotes around a level that holds a comma."

Profile = dict[str, str]


class Conjoint(ItemType):
    """It is only written: an instrument holds a `choice` for each of its tasks instead."""

    name = "conjoint"
    keys = frozenset(
        {"attributes", "profiles", "tasks", "exclude", "rated", "profile_label", "options"}
    ) | {"no_answer"}


def _line(text: str) -> str:
    if not text:
        raise ValueError("a name or a level is empty.", "Write it out, as in None.")
    return " ".join(text.split())


def _twice(texts: Iterable[str]) -> str | None:
    counts = Counter(map(normalise, texts := list(texts)))
    return next((text for text in texts if counts[normalise(text)] > 1), None)


def _weights(levels: Any) -> Any:
    """A list of levels as a mapping, in which all weigh the same."""
    if isinstance(levels, dict):
        if odd := [level for level, weight in levels.items() if weight in (None, "")]:
            raise ValueError(f"the level '{odd[0]}' has no weight.", f"Add one. {_QUOTES}")
    elif not isinstance(levels, list | tuple):
        raise ValueError("list the levels, as in [Low, High], or weigh them: {Low: 3, High: 1}.")
    elif any(level is None or isinstance(level, dict | list) for level in levels):
        raise ValueError("a level must be a text.", "Put quotes around one that holds ': '.")
    if (twice := _twice(map(str, levels))) is not None:
        raise ValueError(f"the level '{twice}' is listed twice.", f"Give it a weight. {_QUOTES}")
    return levels if isinstance(levels, dict) else dict.fromkeys(map(str, levels), 1)


def _distinct(attributes: Any) -> Any:
    if isinstance(attributes, dict) and (twice := _twice(map(str, attributes))):
        raise ValueError(f"two attributes are called '{twice}'.", "Rename one.")
    return attributes


Line = Annotated[Text, AfterValidator(_line)]
Weight = Annotated[FiniteFloat, Field(gt=0, le=1e15)]
Levels = Annotated[
    dict[Line, Weight], Field(min_length=1, max_length=MAX_LEVELS), BeforeValidator(_weights)
]
Attributes = Annotated[
    dict[Line, Levels], Field(min_length=1, max_length=MAX_ATTRIBUTES), BeforeValidator(_distinct)
]
_SomeLevels = Annotated[
    tuple[Line, ...],
    Field(min_length=1),
    OneOrMore,
]
Exclusions = Annotated[
    tuple[Annotated[dict[Line, _SomeLevels], Field(min_length=1)], ...],
    Field(max_length=MAX_EXCLUSIONS),
    BeforeValidator(lambda rules: [rules] if isinstance(rules, dict) else rules),
]


def check_exclusions(attributes: Attributes, exclusions: Exclusions) -> None:
    """Raise `ValueError(problem, fix)` unless they name known levels, and leave profiles."""
    for name, levels in (pair for rule in exclusions for pair in rule.items()):
        if name not in attributes:
            fix = f"{did_you_mean(name, attributes)} {_QUOTES}"
            raise ValueError(f"`exclude` names '{name}', which is no attribute.", fix)
        if odd := [level for level in levels if level not in attributes[name]]:
            fix = did_you_mean(odd[0], attributes[name])
            raise ValueError(f"`exclude` names '{odd[0]}', which is no level of {name}.", fix)
    if (share := allowed_share(attributes, exclusions)) < _LEAST_SHARE:
        left = f"under 1 profile in {1 / _LEAST_SHARE:,.0f}" if share else "no profile"
        raise ValueError(
            f"`exclude` leaves {left}.",
            "Remove an exclusion, or join the attributes that go together into one.",
        )


def allowed_share(attributes: Attributes, exclusions: Exclusions) -> float:
    """The chance that a profile meets no exclusion, found without listing the profiles.

    Attribute by attribute, it follows the chance of each set of exclusions that still match.
    """
    order = list(dict.fromkeys(name for rule in exclusions for name in rule))
    last = [max(rule, key=order.index) for rule in exclusions]
    chances, steps = {frozenset(range(len(exclusions))): 1.0}, 0
    for name in order:
        total, ending = sum(attributes[name].values()), {i for i, n in enumerate(last) if n == name}
        rules = [(i, set(rule[name])) for i, rule in enumerate(exclusions) if name in rule]
        ruled_out: dict[frozenset[int], float] = defaultdict(float)
        for level, weight in attributes[name].items():
            ruled_out[frozenset(i for i, own in rules if level not in own)] += weight / total
        if (steps := steps + sum(map(len, chances)) * len(ruled_out)) > _MOST_STEPS:
            raise ValueError("the exclusions tie too many attributes together.", "Use fewer.")
        after: dict[frozenset[int], float] = defaultdict(float)
        for matching, chance in chances.items():
            for gone, share in ruled_out.items():
                if ending.isdisjoint(still := matching - gone):
                    after[still] += chance * share
        chances = after
    return sum(chances.values())


class ProfileDrawer:
    """Draws each attribute by its weights, and the whole profile again while it is excluded."""

    def __init__(self, attributes: Attributes, exclusions: Exclusions) -> None:
        self._exclusions = exclusions
        self._levels = [
            (name, list(levels), list(accumulate(levels.values())))
            for name, levels in attributes.items()
        ]

    def draw(self, seed: int) -> Profile:
        # Python promises the stream of random() across versions, but not that of choices().
        uniform = Random(seed).random
        while True:
            profile = {
                name: levels[bisect(sums, uniform() * sums[-1], hi=len(sums) - 1)]
                for name, levels, sums in self._levels
            }
            if not any(
                all(profile[name] in levels for name, levels in rule.items())
                for rule in self._exclusions
            ):
                return profile


def as_stored(profiles: Sequence[Mapping[str, str]], *, ordered: bool) -> str:
    """An answer's `profiles_shown`. `ordered` says that the attributes were shown in this order."""
    return orjson.dumps({"ordered": ordered, "profiles": profiles}).decode()
