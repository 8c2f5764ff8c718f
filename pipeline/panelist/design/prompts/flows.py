"""A study's flows: compiled, checked against the study, and drawn for each respondent."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from panelist.design.ask import Ask
from panelist.design.columns import RESERVED, WAVE, column_of
from panelist.design.prompts.context import Contexts
from panelist.errors import InputError, listed
from panelist.files.hashing import digest
from panelist.files.spec import InputErrors
from panelist.questionnaire.flow.steps import Block, Level, every_step
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.routing.chance import Chance
from panelist.questionnaire.routing.checks import mistakes
from panelist.questionnaire.routing.interview import assigned
from panelist.questionnaire.routing.script import Script, has_flow
from panelist.questionnaire.routing.values import UNSET


class Flows:
    """`columns` are those that the flows' draws add to the design.

    `names` are the variables that their templates read, factors among them.
    """

    def __init__(self, contexts: Contexts) -> None:
        self._contexts, self._study = contexts, contexts.study
        study = self._study
        self._own = {one.name: Script(one, one.name) for one in study.instruments if has_flow(one)}
        self._reworded = {
            key: Script(wording, key[1])
            for key, wording in study.wordings.items()
            if key[1] in self._own or has_flow(wording)
        }
        scripts = [*self._own.values(), *self._reworded.values()]
        self.names = {name for one in scripts for piped in one.piped for name in piped.needs.names}
        self.columns = {
            name: _dtype(levels)
            for script in self._own.values()
            for name, levels in script.draws.recorded.items()
        }
        if problems := list(self._mistakes(scripts)):
            raise InputErrors(problems)
        steps = (step for one in scripts for step in every_step(one.instrument.flow or ()))
        self._is_even = any(isinstance(step, Block) and step.even for step in steps)
        self.drawn = lru_cache(1024)(self._drawn)

    def script(self, variant: str, name: str) -> Script | None:
        if (variant, name) in self._study.wordings:
            return self._reworded.get((variant, name))
        return self._own.get(name)

    def _mistakes(self, scripts: list[Script]) -> Iterator[InputError]:
        study = self._study
        factors = [factor.name for factor in study.factors]
        for script in scripts:
            yield from mistakes(script, ["persona", *factors])
            for name in sorted(script.fields.intersection(factors)):
                problem = f"the flow sets '{name}', which is a factor of the study."
                yield InputError(problem, "Rename one, or remove the `set`.", place=script.name)
        taken = {name.casefold() for name in (*RESERVED, *study.personas.frame.columns)}
        taken |= {WAVE} if study.waves else set()
        for script in self._own.values():
            for name in script.draws.recorded:
                if name.casefold() in taken | {f.casefold() for f in factors if f != name}:
                    problem = f"the flow draws '{name}', which is already a column of the data."
                    yield InputError(problem, "Rename the field or the block.", place=script.name)
                taken.add(name.casefold())
        for (variant, ask), one in product(study.variants.items(), study.instruments):
            if (worded := self.script(variant, one.name)) and ask.asks(one.name):
                place = study.document.place(study.spec.variant_key(variant))
                yield from (error.at(place) for error in _conflicts(worded, one, ask))

    def _drawn(
        self, persona: int, cell: int, who: str, repeat: int
    ) -> tuple[Chance, dict[str, Any]]:
        """A respondent's chance and its `columns`. `who` is its context, with its occurrence.

        Neither depends on the model or the variant, so all of them meet the same survey.
        """
        seed = self._study.spec.seed
        chance = Chance(digest(seed, who, repeat))
        if self._is_even:
            group = digest(seed, self._levels(persona, cell))
            chance = Chance(chance.seed, group, int(self._ranks[persona, cell]), repeat - 1)
        if not self.columns:
            return chance, {}
        variables = self._contexts.variables(persona, cell)
        return chance, {
            name: _stored(value, self.columns[name])
            for script in self._own.values()
            if script.draws.recorded
            for name, value in assigned(script, chance, variables).items()
        }

    def _levels(self, persona: int, cell: int) -> tuple[tuple[str, str], ...]:
        levels = self._contexts.levels(persona, cell)
        return tuple(sorted((factor.name, str(level)) for factor, _, level in levels))

    @cached_property
    def _ranks(self) -> np.ndarray:
        """Each persona's place among those that have the same levels."""
        ranks = np.zeros((len(self._study.personas), self._contexts.cells), np.int32)
        met: Counter[object] = Counter()
        for persona, cell in np.ndindex(ranks.shape):
            ranks[persona, cell] = met[levels := self._levels(persona, cell)]
            met[levels] += 1
        return ranks

    def warnings(self) -> list[str]:
        return [
            f"{script.name} sets {listed(unrecorded)} at random, but the final value turns on "
            "answers or on a template, so the data gets no such column. A block with `pick` and a "
            "name always gets one."
            for script in self._own.values()
            if (unrecorded := script.draws.unrecorded)
        ]


def _dtype(levels: Sequence[Level]) -> pl.DataType:
    return column_of("", list(levels[:1])).dtype


def _stored(value: Any, dtype: pl.DataType) -> Level | None:
    if value is UNSET:
        return None
    return str(value) if dtype == pl.String else getattr(value, "code", value)


def _conflicts(script: Script, original: Instrument, ask: Ask) -> Iterator[InputError]:
    """Each reason why a flow cannot be asked in this way."""
    own = script.instrument
    if _logic(own) != _logic(original):
        yield InputError(
            f"{own.name} cannot stand in for {original.name}: their flows or conditions differ"
            + (", or their conjoints' attributes." if own.conjoints else "."),
            "Give both the same, or list it under `instruments` as a survey of its own.",
        )
    if ask.presentation == "single" and script.read:
        yield InputError(
            f"{own.name} reads the answer to {listed(sorted(script.read))}, and `presentation: "
            "single` asks each item in a conversation of its own.",
            "Use `presentation: battery` or `sequential`.",
        )
    if ask.reply_format.anchored and (few := [i.id for i in own.items if i.pick or i.options_if]):
        yield InputError(
            f"`format: {ask.format}` has an anchor for every option, and respondents see "
            f"only some of those of {listed(few)}.",
            "Use another format, or remove `pick` and `options_if`.",
        )


def _logic(instrument: Instrument) -> object:
    items = [(i.condition, i.options_if, i.shuffle, i.pick, i.fixed) for i in instrument.items]
    drawn = [(c.id, c.attributes, c.exclude, c.profiles, c.rated) for c in instrument.conjoints]
    return instrument.flow, items, drawn
