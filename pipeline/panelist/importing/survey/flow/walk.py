"""One pass through a flow for all rows of a table. A step was taken, was not, or may be."""

from collections import Counter
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from panelist.importing.survey.flow.evidence import Mask, PathEvidence
from panelist.importing.survey.flow.scope import EMPTY, UNKNOWN, UNSHOWN, RowScope, Slots
from panelist.questionnaire.flow.recorded import JOINER
from panelist.questionnaire.flow.references import as_template, is_template
from panelist.questionnaire.flow.steps import (
    Block,
    End,
    RandomValue,
    SetFields,
    Step,
    every_step,
)
from panelist.questionnaire.instrument import Instrument

# So `and` is the least of two, and `or` the greatest.
Truth: TypeAlias = NDArray[np.int8]
NO, MAYBE, YES = np.arange(3, dtype=np.int8)
# A block's `id`, or that of a `set` with its field.
DrawKey: TypeAlias = tuple[int, str]


class TableWalk:
    """`assumed` gives for some draws the index of each row's candidate, and -1 for none.

    `shown` is by item, and `fields` are as the flow leaves them. `open` has the draws that some
    rows leave unknown, with those rows and the number of candidates. `conflicts` counts where a
    row has answers that its path could not lead to, and `misfits` where its fields differ.
    `unseen` marks by item who is known not to have seen it.
    """

    def __init__(
        self,
        instrument: Instrument,
        root: Block,
        scope: RowScope,
        evidence: PathEvidence,
        unseen: Mapping[str, Mask],
        assumed: Mapping[DrawKey, Slots],
    ) -> None:
        self._instrument, self._scope, self._evidence = instrument, scope, evidence
        self._unseen, self._assumed = unseen, assumed
        self._items = {item.id: item for item in instrument.items}
        self._yes = self._going = np.full(scope.size, YES)
        self._pending = Counter(name for step in every_step([root]) for name in _fields(step))
        sets = (step.set for step in every_step([root]) if isinstance(step, SetFields))
        self._filled = {name for one in sets for name, value in one.items() if value != ""}
        self._is_drawn = set[str]()
        self.fields = {name: np.full(scope.size, EMPTY) for name in self._pending}
        self.shown = {item: np.full(scope.size, NO) for item in self._items}
        self.open: dict[DrawKey, tuple[Mask, int]] = {}
        self.conflicts = np.zeros(scope.size, int)
        self._step(root, self._yes)
        for item, seen in evidence.seen.items():
            self.conflicts += seen & (self.shown[item] == NO)
        self.misfits = np.zeros(scope.size, int)
        for name, ours in self.fields.items():
            theirs = scope.column(name)
            self.misfits += (ours != theirs) & (ours != UNKNOWN) & (theirs != UNKNOWN)

    def _answer(self, item: str) -> Slots:
        given = self._scope.answer(item)
        if not self._items[item].kind.is_answered:
            given = np.where(self.shown[item] == YES, given, UNKNOWN)
        return np.where(self.shown[item] == NO, UNSHOWN, given)

    def _field(self, name: str) -> Slots:
        """A column has a field's last value. Ours has a draw also where it was never reached."""
        theirs = self._scope.column(name)
        if name not in self.fields or self._pending[name]:
            return self.fields.get(name, theirs)
        unreached = (self.fields[name] == EMPTY) & (name in self._is_drawn)
        return np.where((theirs == UNKNOWN) | unreached, self.fields[name], theirs)

    def _holds(self, condition: str | None) -> Truth:
        if not condition:
            return self._yes
        texts = self._scope.render(as_template(condition), self._answer, self._field)
        return np.where(texts == UNKNOWN, MAYBE, np.where(texts == EMPTY, NO, YES))

    def _step(self, step: Step, reached: Truth) -> None:
        condition = self._items[step].condition if isinstance(step, str) else step.condition
        here = np.minimum(np.minimum(reached, self._going), self._holds(condition))
        if isinstance(step, str):
            here = np.minimum(here, self._has_options(step))
        if (sure := self._evidence.of(step)).any():
            self.conflicts += sure & (here == NO)
            here, self._going = np.where(sure, YES, here), np.where(sure, YES, self._going)
        if isinstance(step, str):
            if step in self._unseen:
                here = np.where(self._unseen[step] & (here == MAYBE), NO, here)
            self.shown[step] = np.maximum(self.shown[step], here)
        elif isinstance(step, End):
            self._going = np.minimum(self._going, YES - here)
        elif isinstance(step, SetFields):
            for name, value in step.set.items():
                self._set(name, self._value(step, name, value, here), here)
        else:
            self._block(step, here)

    def _has_options(self, name: str) -> Truth:
        conditions = self._items[name].options_if or {}
        if not conditions or len(conditions) < len(self._instrument.options_of(self._items[name])):
            return self._yes
        return np.maximum.reduce([self._holds(one) for one in conditions.values()])

    def _set(self, name: str, value: Slots, here: Truth) -> None:
        before = self.fields[name]
        is_open = (here == MAYBE) & (value != before)
        self.fields[name] = np.where(is_open, UNKNOWN, np.where(here == YES, value, before))
        self._pending[name] -= 1
        if not (here == YES).all():
            self._is_drawn.add(name)

    def _value(self, step: SetFields, name: str, value: object, here: Truth) -> Slots:
        scope = self._scope
        if is_template(value):
            return scope.render(str(value), self._answer, self._field)
        if name not in self._filled:
            return scope.blank(name)
        if not isinstance(value, RandomValue):
            return np.full(scope.size, scope.slot(value))
        found, key = scope.column(name), (id(step), name)
        if isinstance(value.values, range) and len(value.values) > scope.size + 10:
            return found
        candidates = list(dict.fromkeys(map(scope.slot, value.values)))
        if key in self._assumed:
            found = np.where(
                found == UNKNOWN, np.array([*candidates, UNKNOWN])[self._assumed[key]], found
            )
        self.open[key] = (found == UNKNOWN) & (here != NO), len(candidates)
        return found

    def _block(self, block: Block, here: Truth) -> None:
        drawn = self._drawn(block, here) if block.pick else None
        before = after = self._going
        for index, step in enumerate(block.items):
            # In a random order, any step may have come before an end that is written above it.
            self._going = before if block.shuffle else self._going
            self._step(step, here if drawn is None else np.minimum(here, drawn[index]))
            after = np.minimum(after, self._going)
        if block.shuffle:
            self._going = after
            if (ended := (after == NO) & (before != NO)).any():
                for step in block.items:
                    unreached = ended & ~self._evidence.of(step)
                    for item in (one for one in every_step([step]) if isinstance(one, str)):
                        if self._evidence.places[item] == 1:
                            self.shown[item] = np.where(unreached, NO, self.shown[item])

    def _drawn(self, block: Block, here: Truth) -> Truth:
        """Steps × rows. The first source that names as many steps as are picked counts."""
        free, evidence, key = block.free, self._evidence, (id(block), "")
        steps = [block.items[index] for index in free]
        sure, picked = np.array([*map(evidence.of, steps)]), evidence.picked(block)
        sources = [sure, np.array([*map(evidence.likely, steps)]), np.ones_like(sure)]
        if key in self._assumed:
            sources.insert(0, np.arange(len(free))[:, None] == self._assumed[key])
        marks, known = sure, np.zeros(len(here), bool)
        for source in sources if picked is None else [picked[free], *sources]:
            fits = ~known & (source.sum(axis=0) == block.pick)
            marks, known = np.where(fits, source, marks), known | fits
        if block.pick == 1:
            self.open[key] = ~known & (here != NO), len(free)
        if block.block:
            names = np.array(block.names)[free]
            patterns, which = np.unique(marks, axis=1, return_inverse=True)
            slots = np.array([self._scope.slot(JOINER.join(names[one])) for one in patterns.T])
            self._set(block.block, np.where(known, slots[which.ravel()], UNKNOWN), here)
        drawn = np.full((len(block.items), len(here)), YES)
        drawn[free] = np.where(marks, YES, np.where(known, NO, MAYBE))
        return drawn


def _fields(step: Step) -> list[str]:
    if isinstance(step, SetFields):
        return list(step.set)
    return [step.block] if isinstance(step, Block) and step.pick and step.block else []
