"""Ways of asking. Each named combination of these settings is a variant."""

from itertools import product
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from panelist.design.limits import MAX_LISTED
from panelist.errors import InputError
from panelist.files.spec import Spec, Text
from panelist.files.yaml_file import Document
from panelist.questionnaire.question import Explanation

DEFAULT_VARIANT = "default"
# Formats whose replies give probabilities, from which Panelist draws the score.
DRAWN = {
    "logprobs": "the model's probabilities for the options",
    "distribution": "the probabilities that the model stated",
    "similarity": "the similarity of the model's words to the anchor statements",
}

OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class Ask(Spec):
    presentation: Literal["battery", "single", "sequential"] = "battery"
    """All items in one message; each in a fresh context; or one by one in a conversation."""
    format: Literal["lines", "json", "text", "logprobs", "distribution", "similarity"] = "lines"
    """`lines` is "Q1: 2: sentence"; `json` is a strict schema; `text` names an option freely.

    The score is drawn from the options' `logprobs`, from a `distribution` that the model states,
    or from the `similarity` of its own words to `anchors`.
    """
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
    only: Annotated[tuple[Text, ...], OneOrMore] = ()
    """The instruments that a variant asks; all of them where left out."""
    min_mass: float = Field(default=0.5, gt=0, le=1)
    """For `logprobs`: the least probability that the options must hold together."""
    anchors: dict[str, Annotated[list[dict[int, Text]], OneOrMore]] = Field(default_factory=dict)
    """For `similarity`: by instrument, one or more sets of `code: statement`."""
    embedder: Text | None = None
    """For `similarity`: the sentence encoder, as a Hugging Face name or a folder."""

    @model_validator(mode="before")
    @classmethod
    def _bare_number(cls, data: Any) -> Any:
        given = {str(k).lower(): v for k, v in data.items()} if isinstance(data, dict) else {}
        return {"explanation": "none"} | given if given.get("format") == "logprobs" else data

    @model_validator(mode="after")
    def _workable(self) -> Self:
        if self.format == "logprobs" and self.presentation != "single":
            raise ValueError(
                "`format: logprobs` weighs the first token of a reply to one item, and a "
                "conversation would remember another answer than the one drawn. "
                "Add `presentation: single`."
            )
        if self.format == "logprobs" and self.explanation != "none":
            raise ValueError(
                "`format: logprobs` draws the score itself, so no explanation could fit it. "
                "Set `explanation: none`."
            )
        if self.format in ("text", "similarity") and self.presentation == "battery":
            raise ValueError(
                f"`format: {self.format}` reads one answer from a reply. "
                "Add `presentation: single` or `sequential`."
            )
        if self.format == "similarity" and (self.option_order != "standard" or self.renumber):
            raise ValueError(
                "`format: similarity` shows no options. Remove `option_order` and `renumber`."
            )
        if self.format == "similarity" and self.explanation != "after":
            raise ValueError(
                "under `format: similarity` the answer is its own explanation. "
                "Remove `explanation`."
            )
        return self

    def asks(self, instrument: str) -> bool:
        return not self.only or instrument in self.only


def read_variants(
    document: Document, ask: dict[str, Any], variants: dict[str, dict[str, Any] | None]
) -> dict[str, Ask]:
    """Each variant's settings: `ask` with its lists crossed, under each entry of `variants`."""
    ask = {key.lower(): value for key, value in ask.items()}
    crossed = {key: v for key, v in ask.items() if isinstance(v, list) and key != "only"}
    for key, values in crossed.items():
        if not values or len(set(map(str, values))) < len(values):
            raise InputError(
                f"list each value of `{key}` once.", place=document.place(("ask", key))
            )
    if (size := prod(map(len, crossed.values())) * max(1, len(variants))) > MAX_LISTED:
        raise InputError(
            f"there are {size:,} variants; the limit is {MAX_LISTED:,}.",
            place=document.place(("ask",)),
        )
    found = {}
    for combination in product(*crossed.values()):
        chosen = dict(zip(crossed, combination, strict=True))
        for name, changes in (variants or {"": None}).items():
            parts = [name, *(f"{key}={value}" for key, value in chosen.items())]
            changed = ask | chosen | {key.lower(): value for key, value in (changes or {}).items()}
            try:
                settings = document.validate(Ask, changed, ("variants", name) if name else ("ask",))
            except InputError:
                # A mistake that `ask` makes by itself is reported at its own line.
                document.validate(Ask, ask | chosen, ("ask",))
                raise
            found[",".join(filter(None, parts)) or DEFAULT_VARIANT] = settings
    return found
