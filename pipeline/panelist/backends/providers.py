"""What is known of providers and their models, as of January 2027."""

import re
from datetime import date
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from panelist.backends.wire import count, mapping
from panelist.design.model import Model
from panelist.design.request import Request
from panelist.errors import InputError

# From the openai SDK's notes on its model names.
_SHUTDOWNS = {
    r"gpt-3\.5-turbo.*|gpt-4(-turbo.*|-0613)?": date(2026, 10, 23),
    r"gpt-4\.1-nano.*|gpt-4o-2024-05-13|o1|o[34]-mini.*": date(2026, 10, 23),
    r"(gpt-5(-mini|-nano)?|o3)(-2025-\d\d-\d\d)?": date(2026, 12, 11),
    r"(gpt-4o|gpt-4\.1)(-mini)?(-20\d\d-\d\d-\d\d)?": date(2027, 1, 14),
    r"(gpt-5\.1|gpt-5\.4-nano)(-20\d\d-\d\d-\d\d)?": date(2027, 4, 1),
}
# Settings that an endpoint accepts and then ignores.
_ANTHROPIC_IGNORES = {
    "seed", "logprobs", "top_logprobs", "presence_penalty", "frequency_penalty", "logit_bias",
    "reasoning_effort", "response_format",
}  # fmt: skip
_OLLAMA_IGNORES = {"top_k", "min_p", "logit_bias", "repeat_penalty", "num_ctx", "options"}
_OLLAMA_PORT = 11434
# Room for reasoning, which counts against the token limit and can use all of it.
REASONING_TOKENS = 12_000


class CacheTerms(NamedTuple):
    """The shortest prefix that a provider caches, and how long it keeps one."""

    least_tokens: int
    minutes: int


def is_openai(model: Model) -> bool:
    return model.host == "api.openai.com" or model.host.endswith(".azure.com")


def takes_cache_marks(model: Model) -> bool:
    """Whether requests say what to cache. OpenAI's models before gpt-5.6 cache unasked, free."""
    if model.backend != "openai":
        return model.backend == "anthropic"
    newer = re.match(r"gpt-(5\.([6-9]|\d\d)|[6-9])", model.name)
    return bool(model.cache or (newer and model.host == "api.openai.com"))


def cache_terms(model: Model) -> CacheTerms | None:
    """A mark on a prefix that proves too short is ignored, and costs nothing."""
    if model.backend == "anthropic":
        return CacheTerms(4096 if re.search("haiku-4|opus-4-[56]", model.name) else 1024, 5)
    if takes_cache_marks(model):
        return CacheTerms(1024, 30)
    return CacheTerms(1024, 5) if is_openai(model) else None


def has_batches(model: Model) -> bool:
    """Whether the provider is known to have them. Others may."""
    return is_openai(model) or model.backend == "anthropic"


def refuse_batch(model: Model) -> None:
    if model.backend == "embedded" or len(model.servers) > 1:
        where = "this machine" if model.backend == "embedded" else "several servers"
        raise InputError(
            f"Model '{model.title}' runs on {where}, and so has no batches. Leave out --batch, or "
            "give this model a study of its own."
        )


def may_reason(model: Model) -> bool:
    """Whether the model may spend tokens on reasoning. Settings decide; else the name."""
    params: dict[str, Any] = model.sampling
    if effort := params.get("reasoning_effort"):
        return effort != "none"
    if switch := params.get("thinking") or params.get("reasoning"):
        return "disabled" not in str(switch) and "none" not in str(switch)
    name = model.name.casefold().rsplit("/", 1)[-1]
    thinkers = (
        r"o\d|gpt-(5(?!\.[1-4]\b)|[6-9]|oss)|gemini-(2\.5|[3-9])|qwen3|qwq|grok|.*(r1|think|reason)"
        r"|claude-[a-z]+-[5-9]"
    )
    return model.backend != "embedded" and bool(re.match(thinkers, name))


def token_limit(model: Model, answer_tokens: int) -> int:
    if stated := model.token_limit:
        return stated
    thinking = count(mapping(model.params.get("thinking")), "budget_tokens")
    return answer_tokens + (thinking or REASONING_TOKENS * may_reason(model))


def refuse_ignored(model: Model, request: Request) -> None:
    """A setting is an experimental condition: refuse those that the endpoint would drop."""
    if model.backend == "anthropic":
        _refuse_for_anthropic(model, request)
    if model.backend != "openai":
        return
    if model.name.startswith("claude-") and model.host == "api.openai.com":
        raise InputError(f"Model '{model.title}' is not OpenAI's. Add `backend: anthropic`.")
    fields = set(model.sampling) | ({"response_format"} if request.schema else set())
    fields |= {"logprobs"} if request.logprobs else set()
    if model.host == "api.anthropic.com" and (ignored := fields & _ANTHROPIC_IGNORES):
        raise InputError(
            f"Model '{model.title}': Anthropic's OpenAI-compatible endpoint silently ignores "
            f"{', '.join(sorted(ignored))}. Set `backend: anthropic`, and remove `base_url`."
        )
    if model.host == "api.anthropic.com" and model.sampling.get("temperature", 0) > 1:
        raise InputError(f"Model '{model.title}': Anthropic clamps temperature to 1. Lower it.")
    if urlsplit(model.url).port == _OLLAMA_PORT and (ignored := fields & _OLLAMA_IGNORES):
        raise InputError(
            f"Model '{model.title}': Ollama's OpenAI-compatible endpoint silently ignores "
            f"{', '.join(sorted(ignored))}. Set it in a Modelfile, and remove it from `params`."
        )


def _refuse_for_anthropic(model: Model, request: Request) -> None:
    if request.logprobs:
        raise InputError(
            f"Model '{model.title}': Anthropic gives no token probabilities. Use another "
            "`ask.format`, or another model."
        )
    roles = [role for role, _ in request.messages]
    if "system" in roles[roles.count("system") :]:
        raise InputError(
            f"Model '{model.title}': Anthropic takes system text only before the first turn. "
            "Take the system turns out of `history`."
        )


def cautions(model: Model, repeats: int) -> list[str]:
    """What may spoil a study on this model without being certain to."""
    found = []
    shutdown = next((on for name, on in _SHUTDOWNS.items() if re.fullmatch(name, model.name)), None)
    if shutdown and model.host == "api.openai.com":
        tense = "retired" if shutdown <= date.today() else "retires"
        found.append(f"OpenAI {tense} {model.name} on {shutdown}. Consider a current model.")
    if repeats > 1 and (model.sampling.get("temperature") == 0 or "seed" in model.sampling):
        found.append(
            f"With temperature 0 or a fixed `seed` in `params`, the {repeats:,} repeats on "
            f"{model.title} may be copies of one reply."
        )
    if model.host == "openrouter.ai" and "only" not in model.sampling.get("provider", {}):
        found.append(
            f"OpenRouter may serve {model.name} from several hosts. To keep to one, add "
            "`provider: {only: [HOST], allow_fallbacks: false}` to `params`."
        )
    return found
