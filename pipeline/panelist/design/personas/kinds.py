"""Kinds of context: personas in a prompt, earlier chats, or none; alone or side by side."""

from bisect import bisect
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import polars as pl

from panelist.design.personas.sources import Personas, Pool
from panelist.errors import InputError, did_you_mean
from panelist.files.spec import Spec, Text
from panelist.files.templates import Template

CONTEXT = "context"
_ARENA = {"question_id", "model_a", "conversation_a", "conversation_b"}


class ContextKind(Spec):
    """One entry of a study's `contexts`. Its keys mean what they do at the top of a study."""

    personas: Any = None
    prompt: Text | None = None
    template: Text | None = None
    history: Text | None = None


@dataclass(frozen=True)
class ContextTemplate:
    """How a kind of context is put. `is_default` marks the template that prints everything."""

    template: Template
    history: str | None
    is_default: bool


def as_chats(personas: Personas, history: str | None) -> tuple[Personas, str | None]:
    """Chatbot Arena's rows as one conversation each, under its id; other personas as they are.

    Its votes, model names and moderation scores describe the chat, and must not reach a prompt.
    """
    if not set(personas.frame.columns) >= _ARENA:
        return personas, history
    history = history or "conversation_a"
    if history not in personas.frame.columns:
        return personas, history
    ids = personas.frame["question_id"].cast(pl.String)
    own = ids.to_list() if ids.is_unique().all() and not ids.has_nulls() else personas.ids
    nested = personas.nested & {history}
    return replace(personas, frame=personas.frame.select(history), ids=own, nested=nested), history


def side_by_side(kinds: dict[str, Personas]) -> Personas:
    """All the kinds' personas, with the kind's name as their `context` and before their id."""
    nested = frozenset().union(*(personas.nested for personas in kinds.values()))
    frames = []
    for name, personas in kinds.items():
        columns = set(personas.frame.columns)
        if clash := sorted(columns & (nested - personas.nested | {CONTEXT})):
            raise InputError(f"rename the attribute '{clash[0]}' of the context '{name}'.")
        label = pl.DataFrame({CONTEXT: [name] * len(personas)})
        frames.append(label.hstack(personas.frame) if columns else label)
    parts = list(kinds.values())
    starts = [0, *accumulate(map(len, parts))]

    def place(index: int) -> str:
        part = bisect(starts, index) - 1
        return parts[part].place(index - starts[part])

    ids = [f"{name}:{own}" for name, personas in kinds.items() for own in personas.ids]
    notes = tuple(note for personas in parts for note in personas.notes)
    # A kind without personas is a pool of one.
    pools = {name: own.pools.get("") or Pool(own, 0) for name, own in kinds.items()}
    return Personas(pl.concat(frames, how="diagonal_relaxed"), ids, nested, place, notes, pools)


def require_labels(personas: Personas, kinds: dict[str, ContextKind]) -> None:
    """One table may hold the personas of every kind, as a dataset's copy of a study does."""
    if CONTEXT not in personas.frame.columns or any(kind.personas for kind in kinds.values()):
        raise InputError("with `contexts`, move `personas` under the context that they belong to.")
    for label in personas.frame[CONTEXT].unique():
        if str(label) not in kinds:
            raise InputError(f"there is no context '{label}'.", did_you_mean(str(label), kinds))
