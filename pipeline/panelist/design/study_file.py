"""The keys of a study's file."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict

from pydantic import BeforeValidator, Field, model_validator

from panelist.design.assignment_settings import Between, Vignettes
from panelist.design.audit_settings import AuditSettings
from panelist.design.limits import MAX_LISTED
from panelist.design.model import Model
from panelist.design.open_tasks import OpenTask
from panelist.design.personas.kinds import (
    ContextKind,
)
from panelist.design.personas.weighting import Weighting
from panelist.design.waves.settings import MAX_WAVES, WaveMemory, WaveSettings
from panelist.files.spec import OneOrMore, Spec, Text, as_list
from panelist.files.tables.read import TableSource
from panelist.files.yaml_file import Where
from panelist.questionnaire.instrument import Instrument


def _named(value: Any) -> Any:
    models = [{"name": model} if isinstance(model, str) else model for model in as_list(value)]
    # A forgotten address must not send the prompts to the default provider.
    if any(isinstance(model, dict) and not model.get("base_url", True) for model in models):
        raise ValueError("a `base_url` is empty.", "Give the address, or remove the key.")
    return models


def _attribute(value: Any) -> Any:
    return {"attribute": value} if isinstance(value, str) else value


_Mapping = BeforeValidator(lambda value: {} if value is None else value)


class StudyFile(Spec):
    name: Text = Field(pattern=r"^\w[\w .,+()-]*$", max_length=100)
    """The study's name, and that of its folder under data/."""
    description: Text = ""
    """What the study asks, for reports and releases."""
    instruments: Annotated[list[Any], OneOrMore] = Field(
        default_factory=list, max_length=MAX_LISTED
    )
    """Bundled names, files, or instruments written in place. `waves` can name them instead."""
    personas: Any = None
    """A list, a table file, or attributes to cross or sample; none where left out."""
    weights: Annotated[Weighting | None, BeforeValidator(_attribute)] = None
    """The attribute that holds each persona's weight, or `{rake: targets.csv}`. It buys no call."""
    independent_personas: bool = False
    """Whether personas with the same prompt are separate draws from a population, not repeats."""
    factors: Annotated[dict[str, Any], _Mapping] = Field(default_factory=dict)
    """Any names, crossed by default. Each is a list of levels, or `level: text` lines."""
    between: Between | None = None
    """The factors of which each persona gets one level, at random and in balance."""
    vignettes: Vignettes | None = None
    """How many combinations of levels each persona gets, where there are too many to cross."""
    waves: Annotated[dict[Text, Annotated[WaveSettings, _Mapping]], _Mapping] = Field(
        default_factory=dict, max_length=MAX_WAVES
    )
    """The occasions on which the same respondents answer, by name and in order."""
    memory: WaveMemory = "conversation"
    """What a respondent remembers of earlier waves: all that was said, its answers, or nothing."""
    prompt: Text | None = None
    """A Jinja template that says who the respondent is."""
    template: Text | None = None
    """The same from a file or a bundled name."""
    prompt_file: Text | None = None
    """A Jinja template of a path. That file's text, unchanged, is the persona and cell's prompt."""
    history: Text | None = None
    """The persona attribute that holds earlier chat turns, each with a role and its content."""
    contexts: Annotated[dict[Text, Annotated[ContextKind, _Mapping]], _Mapping] = Field(
        default_factory=dict
    )
    """Kinds of context to compare, each with its own `personas`, `prompt` and `history`."""
    tasks: Annotated[dict[Text, OpenTask], _Mapping] = Field(default_factory=dict)
    """Open-ended tasks for the same respondents, scored by word lists."""
    audit: Annotated[AuditSettings, _Mapping] = AuditSettings()
    """What `panelist audit` judges, and against what."""
    repeats: int = Field(1, ge=1, le=100_000_000)
    """How many times each persona answers in each cell."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of all that Panelist draws itself: personas, orders and embedded answers."""
    ask: Annotated[dict[str, Any], _Mapping] = Field(default_factory=dict)
    """How questions are put. A list of values crosses them into variants."""
    variants: Annotated[dict[str, dict[str, Any] | None], _Mapping] = Field(default_factory=dict)
    """Named changes to `ask`, each given to the same respondents."""
    reasks: int = Field(2, ge=0, le=20)
    """How many times an unusable reply is asked again."""
    models: Annotated[list[Model], BeforeValidator(_named)] = Field(
        min_length=1, max_length=MAX_LISTED
    )
    """The models that answer."""
    files: dict[str, str] = Field(default_factory=dict)
    """Template and prompt files by name, written in place. A dataset's copy of a study has them."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        bare = [name for name, wave in self.waves.items() if not wave.instruments]
        if not self.instruments and (bare or not self.waves):
            owner = f"the wave '{bare[0]}'" if bare else "the study"
            raise ValueError(f"{owner} has no `instruments`.", "Add one, such as gad7.")
        if self.memory != "conversation" and not self.waves:
            raise ValueError("`memory` is about `waves`, and there are none.", "Remove it.")
        if sum(text is not None for text in (self.prompt, self.template, self.prompt_file)) > 1:
            raise ValueError("give only one of `prompt`, `template` and `prompt_file`.")
        own = (self.prompt, self.template, self.prompt_file, self.history)
        if self.contexts and any(text is not None for text in own):
            raise ValueError("with `contexts`, give each context its own `prompt` and `history`.")
        if any(kind.prompt and kind.template for kind in self.contexts.values()):
            raise ValueError("give a context only one of `prompt` and `template`.")
        titles = Counter(model.title for model in self.models)
        if twice := [title for title, count in titles.items() if count > 1]:
            raise ValueError(f"two models are called '{twice[0]}'.", "Give each its own `label`.")
        return self

    def variant_key(self, variant: str) -> Where:
        """Where a variant is written."""
        return ("variants", variant) if variant in self.variants else ("ask",)


class StudyKeys(TypedDict, total=False):
    """The keywords of `Study`, for editors. `StudyFile` says what each means."""

    name: str
    description: str
    instruments: Sequence[str | Path | Mapping[str, Any] | Instrument] | Path | Instrument
    personas: Sequence[Any] | Mapping[str, Any] | TableSource | None
    weights: str | Mapping[str, Any] | None
    independent_personas: bool
    factors: Mapping[str, Any]
    between: Sequence[str] | Mapping[str, Any] | None
    vignettes: int | Mapping[str, Any] | None
    waves: Mapping[str, Mapping[str, Any] | None]
    memory: WaveMemory
    prompt: str | None
    template: str | Path | None
    prompt_file: str | None
    history: str | None
    contexts: Mapping[str, Any]
    tasks: Mapping[str, Any]
    audit: Mapping[str, Any]
    repeats: int
    seed: int
    ask: Mapping[str, Any]
    variants: Mapping[str, Mapping[str, Any] | None]
    reasks: int
    models: Sequence[str | Mapping[str, Any]] | Mapping[str, Any]
    files: Mapping[str, str]
