"""A conjoint item as the questions that it stands for, and as one respondent sees them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from pydantic import Field

from panelist.files.hashing import seed_of, shuffled
from panelist.questionnaire.flow.steps import Block, Flow, Step
from panelist.questionnaire.item import Item, as_scale
from panelist.questionnaire.types import CHOICE, CONJOINT
from panelist.questionnaire.types.conjoint import ProfileDrawer, as_stored

_PROFILES, _LABEL = 2, "Profile"
# Code 1 chooses profile 1, as in any other task.
_TAKE_OR_LEAVE = {1: "Yes", 2: "No"}
# A line that shows one attribute of a profile.
ATTRIBUTE_LINE = re.compile(r" {4}- .+: .+")


class ConjointQuestion(Item):
    """One task of a conjoint, which shows the profiles `numbers`: all, or the one to rate.

    A rating is a `choice` among the scale's points, so that it counts towards no subscale.
    """

    conjoint: Item = Field(exclude=True)
    task: int = Field(exclude=True)
    numbers: tuple[int, ...] = Field(exclude=True)

    @cached_property
    def _drawer(self) -> ProfileDrawer:
        return ProfileDrawer(self.conjoint.attributes or {}, self.conjoint.exclude or ())

    def drawn(self, *seed: str) -> tuple[str, str]:
        """A respondent's profiles: as the lines that follow the question, and as they are stored.

        Each depends on its own task and number alone, so more of either changes none.
        """
        conjoint = self.conjoint
        order = shuffled(list(conjoint.attributes or ()), *seed, conjoint.id, "attributes")
        lines, profiles = [], []
        for number in self.numbers:
            levels = self._drawer.draw(seed_of(*seed, conjoint.id, self.task, number))
            profiles.append({name: levels[name] for name in order})
            lines.append(f"  {_label(conjoint, number)}")
            lines += [f"    - {name}: {levels[name]}" for name in order]
        return "\n".join(lines), as_stored(profiles, ordered=True)


def profile_count(conjoint: Item) -> int:
    return conjoint.profiles or _PROFILES


def _label(conjoint: Item, number: int) -> str:
    label = conjoint.profile_label or _LABEL
    return f"{label} {number}" if profile_count(conjoint) > 1 else label


def _questions(conjoint: Item) -> Iterator[ConjointQuestion]:
    numbers = tuple(range(1, profile_count(conjoint) + 1))
    keys = {key: getattr(conjoint, key) for key in ("text", "stem", "condition", "no_answer")}
    if conjoint.rated:
        keys["options"] = conjoint.options and as_scale(conjoint.options)
    else:
        options = {n: _label(conjoint, n) for n in numbers} if numbers[1:] else _TAKE_OR_LEAVE
        # Whatever `option_order` is, profile 1 is answered with 1.
        keys |= {"options": options, "fixed": tuple(options)}
    is_apart = conjoint.rated and len(numbers) > 1
    for task in range(1, (conjoint.tasks or 1) + 1):
        for own in [(number,) for number in numbers] if is_apart else [numbers]:
            name = f"{conjoint.id}_{task}" + f"_{own[0]}" * is_apart
            yield ConjointQuestion(
                id=name, type=CHOICE.name, conjoint=conjoint, task=task, numbers=own, **keys
            )


def with_questions(items: Iterable[Item]) -> tuple[Item, ...]:
    """The items, with each conjoint replaced by its questions."""
    return tuple(q for one in items for q in (_questions(one) if one.kind is CONJOINT else [one]))


def conjoint_of(item: Item) -> Item | None:
    return item.conjoint if isinstance(item, ConjointQuestion) else None


def written_items(items: Iterable[Item]) -> tuple[Item, ...]:
    """The items, with each conjoint in place of its questions."""
    written = (conjoint_of(item) or item for item in items)
    return tuple({item.id: item for item in written}.values())


def _blocks(items: Iterable[Item]) -> dict[str, Block]:
    """Each conjoint's questions, as the block that stands for it in a flow."""
    ids: dict[str, list[str]] = {}
    for item in items:
        if conjoint := conjoint_of(item):
            ids.setdefault(conjoint.id, []).append(item.id)
    return {name: Block(block=name, items=tuple(own)) for name, own in ids.items()}


def with_blocks(flow: Flow, items: Iterable[Item]) -> Flow:
    """The flow, with each conjoint's id replaced by the block of its questions."""
    if not (blocks := _blocks(items)):
        return flow
    return _replaced(flow, lambda step: blocks.get(step, step) if isinstance(step, str) else step)


def written_flow(flow: Flow, items: Iterable[Item]) -> Flow:
    """The flow, with each conjoint's id in place of its block."""
    if not (blocks := _blocks(items)):
        return flow

    def written(step: Step) -> Step:
        return next((name for name, block in blocks.items() if block == step), step)

    return _replaced(flow, written)


def _replaced(steps: Sequence[Step], change: Callable[[Step], Step]) -> Flow:
    return tuple(
        change(
            step.model_copy(update={"items": _replaced(step.items, change)})
            if isinstance(step, Block)
            else step
        )
        for step in steps
    )
