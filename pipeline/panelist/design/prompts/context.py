"""What a respondent is told before the questions: the persona in its cell, and earlier turns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

from jinja2 import StrictUndefined

from panelist.design.factors import Factor, level_in
from panelist.design.personas.kinds import CONTEXT
from panelist.design.prompts.request import Message
from panelist.design.study import Study
from panelist.errors import InputError, did_you_mean
from panelist.files.hashing import digest
from panelist.files.sandbox import ByName
from panelist.files.template_limits import LONG, read
from panelist.files.text import plain_name

_DICT_METHODS = ("items", "keys", "values", "get")
_PERSONAS_TRIED = 100


@dataclass(frozen=True, slots=True)
class Context:
    """`labels` are the columns that place a row in the design; `key` names the content.

    `lead` is what a wave says before its questions.
    """

    text: str
    history: tuple[Message, ...]
    labels: dict[str, Any]
    key: str
    lead: str = ""


def respondent_key(persona: str, cell: dict[str, Any], model: str) -> str:
    """A respondent's id, without its repeat. `cell` has each factor's level."""
    return digest([persona, sorted((name, str(level)) for name, level in cell.items())], model)[:16]


class Persona(ByName):
    """A persona in a template. `persona.home_town` also finds a column headed "Home town".

    It has no public attribute of its own, so that any name, such as `values`, is the user's.
    """

    def __init__(self, values: dict[str, Any], owner: "Contexts") -> None:
        self._values, self._owner = values, owner

    def __getitem__(self, wanted: str) -> Any:
        if (value := self._values.get(wanted)) is not None:
            self._owner.used.add(wanted)
            is_small = type(value) is int or (type(value) is str and len(value) <= LONG)
            return value if is_small else read(value)
        known = self._owner.spellings
        name = known.get(plain_name(str(wanted)))
        if name in self._values:
            self._owner.used.add(name)
            return read(self._values[name])
        if name:
            hint = f"'{name}' is empty. Fill it in, or write {{% if persona.{wanted} is defined %}}"
        elif wanted in _DICT_METHODS:
            hint = (
                f"`persona` has attributes only, and no {wanted}(). Loop with {{% for name in "
                "persona %}{{ name }}: {{ persona[name] }}{% endfor %}, and give a fallback with "
                "{{ persona.age|default('unknown') }}"
            )
        else:
            hint = f"personas have no '{wanted}'. {did_you_mean(str(wanted), known)}"
        return StrictUndefined(hint=hint)

    def __iter__(self) -> Iterator[str]:
        self._owner.lists_names = True
        return (name for name in self._values if name not in self._owner.unprinted)

    def __str__(self) -> str:
        names = list(self)
        if "persona" in names or len(names) == 1:
            return str(self["persona" if "persona" in names else names[0]])
        raise ValueError("say which attribute to print, as in {{ persona.age }}")


class Contexts:
    """Renders any persona in any of its `cells`.

    They are numbered by vignette and then by the crossed factors, with the last running fastest.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self._assigned = {name: study.assignment.of(name) for name in study.assignment.levels}
        self.crossed = [factor for factor in study.factors if factor.name not in self._assigned]
        self._per_vignette = prod(len(factor.levels) for factor in self.crossed)
        self.cells = study.assignment.vignettes * self._per_vignette
        self.spellings = {plain_name(name): name for name in study.personas.frame.columns}
        self.used: set[str] = {CONTEXT} if study.spec.contexts else set()
        # A prompt may then depend on which attributes there are, without reading them.
        self.lists_names = False
        self.unprinted = {"id", *self.used, *(f.history for f in study.context_templates.values())}
        self._only = None if study.spec.contexts else study.context_templates[""]
        # A factor that a wave prints must not reach the waves before it.
        self.of_waves = {name for wave in study.waves for name in wave.names}
        self._levels = [factor.levels.to_list() for factor in study.factors]
        self._cell = lru_cache(4096)(lambda *place: tuple(self._read_cell(*place)))
        self._persona = lru_cache(256)(self._read_persona)

    def _read_persona(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        personas = self.study.personas
        name = personas.ids[index]
        stored = {"persona_id": name} | personas.stored(index)
        return stored, personas.attributes(index) | {"id": name}

    def levels(self, persona: int, cell: int) -> tuple[tuple[Factor, int, Any], ...]:
        """Each factor, with the index and name of its level in this cell of the persona's."""
        return self._cell(persona if self._assigned else 0, cell)

    def _read_cell(self, persona: int, cell: int) -> Iterator[tuple[Factor, int, Any]]:
        stride = self._per_vignette
        for factor, levels in zip(self.study.factors, self._levels, strict=True):
            if factor.name in self._assigned:
                index = int(self._assigned[factor.name][persona, cell // self._per_vignette])
            else:
                stride //= len(levels)
                index = cell // stride % len(levels)
            yield factor, index, levels[index]

    def place(self, persona: int, cell: int) -> str:
        """Where a persona is written, and the cell's levels, for a message."""
        levels = "".join(f", {f.name} = {level}" for f, _, level in self.levels(persona, cell))
        return self.study.personas.place(persona) + levels

    def variables(self, persona: int, cell: int) -> dict[str, Any]:
        """The persona and the factors, as templates see them."""
        return self._variables(self._persona(persona)[1], self.levels(persona, cell))

    def _variables(
        self, attributes: dict[str, Any], levels: Iterable[tuple[Factor, int, Any]]
    ) -> dict[str, Any]:
        variables: dict[str, Any] = {"persona": Persona(attributes, self)}
        for factor, index, level in levels:
            variables[factor.name] = level_in(factor, index, level, variables)
        return variables

    def differs_by(self, factor: Factor) -> bool:
        """Whether another level of an assigned factor changes the prompt of the first personas."""
        for persona in range(min(len(self.study.personas), _PERSONAS_TRIED)):
            own, first = self.levels(persona, 0), self.render(persona, 0).key
            for index, level in enumerate(factor.levels):
                other = [(factor, index, level) if one[0] is factor else one for one in own]
                try:
                    if self._render(persona, other).key != first:
                        return True
                except InputError:
                    return True
        return False

    def render(self, persona: int, cell: int, instead: dict[str, Any] | None = None) -> Context:
        """`instead` has values to put in the prompt in place of the persona's own."""
        return self._render(persona, self.levels(persona, cell), instead)

    def _render(
        self,
        persona: int,
        levels: Sequence[tuple[Factor, int, Any]],
        instead: dict[str, Any] | None = None,
    ) -> Context:
        study = self.study
        stored, attributes = self._persona(persona)
        attributes = attributes | instead if instead else attributes
        labels = stored | {factor.name: level for factor, _, level in levels}
        variables = self._variables(attributes, levels)
        context_template = self._only or study.context_templates[str(stored[CONTEXT])]
        if context_template.is_default:
            names = (factor.name for factor in study.factors)
            variables["factors"] = [variables[name] for name in names if name not in self.of_waves]
        text = context_template.template.render(variables)
        if study.spec.prompt_file:
            text = study.templates.text(text).strip()
        history = (
            self._history(context_template.history, attributes) if context_template.history else ()
        )
        return Context(text, history, labels, digest(text, history))

    def _history(self, name: str, attributes: dict[str, Any]) -> tuple[Message, ...]:
        self.used.add(name)
        turns = attributes.get(name)
        if not isinstance(turns, list) or not all(map(_is_turn, turns)):
            raise InputError(
                f"'{name}' must be a list of turns, each with a `role` (user or assistant) and "
                "its `content`; keep such personas in a JSONL or Parquet file."
            )
        return tuple(Message(turn["role"], turn["content"]) for turn in turns)


def _is_turn(turn: Any) -> bool:
    return (
        isinstance(turn, dict)
        and turn.get("role") in ("user", "assistant")
        and isinstance(turn.get("content"), str)
    )
