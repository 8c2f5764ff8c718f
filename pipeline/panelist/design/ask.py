"""Ways of asking. Each named combination of these settings is a variant."""

from itertools import product
from typing import Any, Literal

from pydantic import Field

from panelist.design.request import Explanation
from panelist.design.spec import Spec, Text
from panelist.design.yaml_file import Document
from panelist.errors import InputError

DEFAULT_VARIANT = "default"
MAX_VARIANTS = 1_000


class Ask(Spec):
    presentation: Literal["battery", "single", "sequential"] = "battery"
    """All items in one message; each in a fresh context; or one by one in a conversation."""
    format: Literal["lines", "json"] = "lines"
    """`lines` is "Q1: 2: sentence"; `json` is a strict schema."""
    explanation: Explanation = "after"
    """Whether a sentence comes after the score, before it, or not at all."""
    item_order: Literal["standard", "shuffled"] = "standard"
    """`shuffled` gives each respondent a seeded order, numbered from Q1 as shown."""
    option_order: Literal["standard", "reversed", "shuffled"] = "standard"
    """The order in which options are listed. Each keeps its number unless `renumber` is set."""
    renumber: bool = False
    """Number the options in the order shown; the score is mapped back."""
    wording: dict[str, Any] = Field(default_factory=dict)
    """`instrument: other instrument` asks the other's wording; both have the same ids and key."""
    persona: Literal["system", "user", "last"] = "system"
    """Where the persona goes: a system message, or before or after the questions."""
    template: Text = "questionnaire"
    """The template that lays out the questions: a file or a bundled name."""


def read_variants(
    document: Document, ask: dict[str, Any], variants: dict[str, dict[str, Any] | None]
) -> dict[str, Ask]:
    """Each variant's settings: `ask` with its lists crossed, under each entry of `variants`."""
    crossed = {key: values for key, values in ask.items() if isinstance(values, list)}
    for key, values in crossed.items():
        if not values or len(set(map(str, values))) < len(values):
            raise InputError(f"{document.place(('ask', key))}: list each value of `{key}` once.")
    found = {}
    for combination in product(*crossed.values()):
        chosen = dict(zip(crossed, combination, strict=True))
        base = document.validate(Ask, ask | chosen, ("ask",)).model_dump()
        for name, changes in (variants or {"": None}).items():
            parts = [name, *(f"{key}={value}" for key, value in chosen.items())]
            changed = base | {key.lower(): value for key, value in (changes or {}).items()}
            found[",".join(filter(None, parts)) or DEFAULT_VARIANT] = document.validate(
                Ask, changed, ("variants", name)
            )
        if len(found) > MAX_VARIANTS:
            raise InputError(f"{document.place(('ask',))}: over {MAX_VARIANTS:,} variants.")
    return found
