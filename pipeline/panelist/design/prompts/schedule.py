"""A study's waves on its grid: which conversations each holds, and what its prompt says."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any

from panelist.design.prompts.context import Contexts
from panelist.design.prompts.pages import Form
from panelist.design.prompts.paths import made_up
from panelist.design.waves.recall import wave_prompt
from panelist.design.waves.wave import Wave
from panelist.errors import InputError
from panelist.files.spec import InputErrors
from panelist.questionnaire.routing.values import as_answer


class Schedule:
    """Making one renders each wave's prompt for every persona and cell, with made-up answers.

    `sizes` has the mean length of each wave's prompt. It `may_lose` a wave where a prompt needs
    earlier answers. A study without waves has an empty one.
    """

    def __init__(self, contexts: Contexts, forms: Sequence[Form]) -> None:
        self._contexts, self._study = contexts, contexts.study
        self.waves = self._study.waves
        self._forms = {(form.variant, form.name): form for form in forms}
        if problems := list(self._conflicts()):
            raise InputErrors(problems)
        self.may_lose = any(wave.needs for wave in self.waves)
        self._made_up = cache(self._made_up_answer)
        self.sizes = {wave: self._mean_size(wave) for wave in self.waves}

    def forms(self, wave: Wave, variant: str) -> list[Form]:
        """What a variant asks in a wave, in the wave's order."""
        found = (self._forms.get((variant, name)) for name in wave.instruments)
        return [form for form in found if form]

    def times(self, form: Form) -> int:
        """How often a respondent gets a form."""
        if form.task or not self.waves:
            return 1
        return sum(form.name in wave.instruments for wave in self.waves)

    def _conflicts(self) -> Iterator[InputError]:
        study = self._study
        for variant, ask in study.variants.items():
            place = study.document.place(study.spec.variant_key(variant))
            held = [wave for wave in self.waves if self.forms(wave, variant)]
            if ask.reply_format.logprobs and study.spec.memory == "conversation" and held[1:]:
                yield InputError(
                    f"under `format: {ask.format}` a score is drawn, and need not be the reply "
                    "that `memory: conversation` would bring back.",
                    "Use `memory: answers`.",
                    place=place,
                )
            for wave in self.waves[: self.waves.index(held[-1])] if held else ():
                if wave.prompt and wave not in held and study.spec.memory == "conversation":
                    yield InputError(
                        f"it asks nothing in the wave '{wave.name}', so its respondents would "
                        "miss that wave's prompt.",
                        "Add one of the wave's instruments to `only`.",
                        place=place,
                    )
            for wave in held:
                for name in dict.fromkeys(need.instrument.name for need in wave.needs):
                    if not ask.asks(name):
                        yield InputError(
                            f"it does not ask {name}, whose answers the wave '{wave.name}' needs.",
                            "Add it to `only`.",
                            place=place,
                        )

    def _made_up_answer(self, _: str, name: str, item_id: str) -> Any:
        instrument = next(one for one in self._study.instruments if one.name == name)
        item = next(item for item in instrument.items if item.id == item_id)
        options, unscored = instrument.options_of(item), instrument.no_answer_of(item)
        value = made_up(item, [code for code in options if code not in unscored] or [*options])
        return as_answer(value, options, (), None)

    def _mean_size(self, wave: Wave) -> float:
        if wave.prompt is None:
            return 0
        contexts, total = self._contexts, 0
        personas = len(self._study.personas) if wave.names else 1
        for place in product(range(personas), range(contexts.cells)):
            try:
                total += len(str(wave_prompt(wave, contexts.variables(*place), self._made_up)))
            except InputError as error:
                met = f"{error.problem} Met at {contexts.place(*place)}."
                raise InputError(met, error.fix, place=error.place) from None
        return total / (personas * contexts.cells)
