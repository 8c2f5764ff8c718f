"""What an endpoint and its model honour. `providers.py` has the facts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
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
    wrong_paths, path      a pattern for addresses that cannot work, and the path that does
    own_backend            the `backend` that a model named at the wrong provider needs
    schemas, json_mode     whether it enforces a schema, and plain JSON
    schema_properties      the most properties in a schema that it compiles
    top_logprobs           for how many tokens it gives probabilities; 0 for none
    choices                whether one request can bring several replies
    counts_first_choice    whether its usage leaves out all replies but the first
    reasons                whether it may spend tokens on reasoning
    cuts_prompts           whether it drops in silence what does not fit its `context`
    also_takes             settings of its own that elsewhere are a client library's words
    takes                  the only settings that it knows; None for any
    ignores, refuses       settings that it drops in silence, and that it answers with an error
    least                  for a setting, the value that it takes in place of any lower one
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
    wrong_paths: str | None = None
    path: str = "/v1"
    own_backend: str | None = None
    schemas: bool = True
    schema_properties: int | None = None
    json_mode: bool = True
    top_logprobs: int = 20
    logprobs_while_reasoning: bool = True
    choices: bool = True
    counts_first_choice: bool = False
    reasons: bool = False
    cuts_prompts: bool = False
    context: int | None = None
    max_temperature: float | None = None
    moves_system_turns: bool = False
    takes: Collection[str] | None = None
    also_takes: Collection[str] = ()
    ignores: Collection[str] = ()
    ignores_while_reasoning: Collection[str] = ()
    ignores_unless_reasoning: Collection[str] = ()
    least: Mapping[str, float] = field(default_factory=dict)
    refuses: Collection[str] = ()
    instead: str = ""
    batches: bool = False
    batches_answer_live: bool = True
    batch_files_expire: bool = False
    cache: CacheTerms | None = None
    cache_marks: bool = False
    routes: bool = False
    retires: date | None = None
