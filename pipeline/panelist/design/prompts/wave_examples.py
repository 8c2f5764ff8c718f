"""Each later wave's first prompt, after made-up answers, for `plan` to show."""

from collections.abc import Iterator

from panelist.design.prompts.panel import Panel, WaveTurn
from panelist.design.prompts.paths import made_up
from panelist.design.prompts.turns import FlowTurn, Turn
from panelist.questionnaire.question import Value

_REPLY = "(the model's reply)"


def later_waves(panel: Panel, first: WaveTurn) -> Iterator[Turn | FlowTurn]:
    own = first
    while following := panel.after(own, _REPLY, list(_values(own)))[0]:
        if following.setting.wave is not own.setting.wave:
            yield following.turn
        own = following


def _values(own: WaveTurn) -> Iterator[Value]:
    instrument = own.page.form.instrument
    for index, codes in zip(own.page.items, own.page.codes, strict=True):
        item = instrument.items[index]
        scored = [code for code in codes if code not in instrument.no_answer_of(item)]
        yield made_up(item, scored or list(codes))
