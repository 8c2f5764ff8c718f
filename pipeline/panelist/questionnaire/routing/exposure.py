"""Which of a flow's draws a respondent has met by each item, so that they can affect its answer."""

from collections.abc import Iterable
from itertools import groupby

from panelist.questionnaire.flow.recorded import is_wide
from panelist.questionnaire.flow.steps import RandomValue
from panelist.questionnaire.routing.script import Assign, FlowNode, Piped, Script, Show, Stop

# The keys of the picks and random values that something depends on.
Chances = frozenset[str]
_NONE: Chances = frozenset()


def later_draws(script: Script, shuffle: bool = False) -> dict[str, frozenset[str]]:
    """For each item, the recorded draws that change nothing for anybody until after it.

    A draw takes effect where it first decides what is shown, and not where it is made. One that
    is never seen to do so comes after no item. `shuffle` mixes neighbouring items.
    """
    draws = [name for name, levels in script.draws.recorded.items() if not is_wide(levels)]
    if not draws:
        return {}
    walk = _Exposure(shuffle)
    walk.visit(script.root, _NONE)
    used = {name: own for name in draws if (own := walk.fields.get(name, _NONE)) & walk.met}
    later = {
        met: frozenset(name for name, own in used.items() if own.isdisjoint(met))
        for met in set(walk.items.values())
    }
    return {item: later[met] for item, met in walk.items.items()}


class _Exposure:
    """`met` has taken effect so far, and `items` has what may have done so by each item."""

    def __init__(self, shuffle: bool) -> None:
        self._shuffle, self.met = shuffle, _NONE
        self.fields: dict[str, Chances] = {}
        self.items: dict[str, Chances] = {}

    def _read(self, templates: Iterable[Piped]) -> Chances:
        return _NONE.union(*(self.fields.get(n, ()) for one in templates for n in one.needs.names))

    def _set(self, name: str, chances: Chances) -> None:
        self.fields[name] = self.fields.get(name, _NONE) | chances

    def visit(self, part: FlowNode | Show | Assign | Stop, under: Chances) -> None:
        if isinstance(part, FlowNode):
            self._node(part, under | self._read([part.branch.condition] if part.branch else []))
        elif isinstance(part, Assign):
            drawn = {part.key} if isinstance(part.value, RandomValue) else set()
            piped = [part.value] if isinstance(part.value, Piped) else []
            self._set(part.name, under | drawn | self._read(piped))
        elif isinstance(part, Show):
            # Wording that a release withholds may have printed any field.
            unseen = () if part.item.text else self.fields.values()
            if new := under.union(self._read(part.piped), *unseen) - self.met:
                self.met |= new
            self.items[part.item.id] = self.met
        else:
            self.met |= under

    def _node(self, node: FlowNode, under: Chances) -> None:
        block = node.block
        picked = under | {node.key} if block and block.pick else under
        if block and block.pick and block.block:
            self._set(block.block, picked)
        free = set(node.free)
        parts = [(part, picked if at in free else under) for at, part in enumerate(node.parts)]
        is_shuffled = bool(block and block.shuffle)
        for is_mixed, group in groupby(
            parts, lambda pair: is_shuffled or (self._shuffle and isinstance(pair[0], Show))
        ):
            run, before = list(group), None
            # In a random order, each part may come after all the others.
            while before != (now := (self.met, dict(self.fields))) and (is_mixed or not before):
                before = now
                for part, own in run:
                    self.visit(part, own)
