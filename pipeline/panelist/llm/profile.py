"""What an endpoint and its model honour. `providers.py` has the facts."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple


class CacheTerms(NamedTuple):
    """The shortest prefix that a provider caches, and how long it keeps one."""

    least_tokens: int
    minutes: int


@dataclass(frozen=True)
class ModelProfile:
    """The defaults are those of an unknown OpenAI-compatible server.

    client, batch_client   the classes that speak to it, as `module:Class` under `panelist.llm`
    key_header             the header for the key, where it is not a bearer token
    limit_name             the request's field for the token limit
    schemas, logprobs      whether it enforces a schema, and gives tokens' probabilities
    choices                whether one request can bring several replies
    reasons                whether it may spend tokens on reasoning
    takes                  the only settings that it knows; None for any
    ignores, refuses       settings that it drops in silence, and that it answers with an error
    instead                what to do about a setting that it ignores
    batches                whether it is known to have them; others may
    batches_answer_live    whether a model that takes batches takes live calls too
    batch_files_expire     whether an uploaded file can be given a life
    cache_marks            whether requests say what to cache
    routes                 whether it passes requests on to hosts of its choice
    """

    provider: str | None = None
    client: str = "hosted.openai_chat:OpenAIChat"
    batch_client: str | None = "hosted.openai_batches:OpenAIBatches"
    key_header: str | None = None
    limit_name: str = "max_tokens"
    schemas: bool = True
    logprobs: bool = True
    logprobs_while_reasoning: bool = True
    choices: bool = True
    reasons: bool = False
    max_temperature: float | None = None
    moves_system_turns: bool = False
    takes: Collection[str] | None = None
    ignores: Collection[str] = ()
    ignores_while_reasoning: Collection[str] = ()
    refuses: Collection[str] = ()
    instead: str = ""
    batches: bool = False
    batches_answer_live: bool = True
    batch_files_expire: bool = False
    cache: CacheTerms | None = None
    cache_marks: bool = False
    routes: bool = False
    retires: date | None = None
