"""What is known of providers and their models, as of January 2027."""

import re
from datetime import date
from typing import NamedTuple

from panelist.design.model import Model
from panelist.errors import InputError
from panelist.llm.wire import count, mapping

# A leading dot takes in every subdomain.
_HOSTS = {
    "OpenAI": ("api.openai.com", ".api.openai.com"),
    "Azure": (".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"),
    "Anthropic": ("api.anthropic.com",),
    "Gemini": ("generativelanguage.googleapis.com",),
    "OpenRouter": ("openrouter.ai", ".openrouter.ai"),
    "Mistral": ("api.mistral.ai",),
    "Groq": ("api.groq.com",),
    "Together": ("api.together.xyz", "api.together.ai"),
    "DeepSeek": ("api.deepseek.com",),
    "xAI": ("api.x.ai", ".api.x.ai"),
    "Hugging Face": ("router.huggingface.co",),
}
# From the SDKs' notes on their model names.
_SHUTDOWNS = {
    r"gpt-3\.5-turbo.*|gpt-4(-turbo.*|-0613)?": date(2026, 10, 23),
    r"gpt-4\.1-nano.*|gpt-4o-2024-05-13|o1|o[34]-mini.*": date(2026, 10, 23),
    r"(gpt-5(-mini|-nano)?|o3)(-2025-\d\d-\d\d)?": date(2026, 12, 11),
    r"(gpt-4o|gpt-4\.1)(-mini)?(-20\d\d-\d\d-\d\d)?": date(2027, 1, 14),
    r"(gpt-5\.1|gpt-5\.4-nano)(-20\d\d-\d\d-\d\d)?": date(2027, 4, 1),
    r"claude-opus-4-5(-20251101)?": date(2027, 1, 22),
}
# Room for reasoning, which counts against the token limit and can use all of it.
REASONING_TOKENS = 12_000


class CacheTerms(NamedTuple):
    """The shortest prefix that a provider caches, and how long it keeps one."""

    least_tokens: int
    minutes: int


def provider_of(model: Model) -> str | None:
    """Whose host the model's address is, if a known provider's."""
    own = model.host
    for provider, hosts in _HOSTS.items():
        if any(own.endswith(host) if host.startswith(".") else own == host for host in hosts):
            return provider
    return None


def is_openai(model: Model) -> bool:
    return provider_of(model) in ("OpenAI", "Azure")


def service_tiers(model: Model) -> dict[str, str]:
    """The settings that buy a service at another price than the usual."""
    asked = {name: model.sampling.get(name) for name in ("service_tier", "speed", "inference_geo")}
    usual = (None, "auto", "default", "standard", "standard_only", "global")
    return {name: str(value) for name, value in asked.items() if value not in usual}


def takes_cache_marks(model: Model) -> bool:
    """Whether requests say what to cache. OpenAI's models before gpt-5.6 cache unasked, free."""
    if model.backend != "openai":
        return model.backend == "anthropic"
    newer = re.match(r"gpt-(5\.([6-9]|\d\d)|[6-9])", model.name)
    return bool(model.cache or (newer and provider_of(model) == "OpenAI"))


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


def batch_model_answers_live(model: Model) -> bool:
    """Azure's batches need a deployment of a kind of its own, not meant for live calls."""
    return provider_of(model) != "Azure"


def refuse_batch(model: Model) -> None:
    if model.backend == "embedded" or len(model.servers) > 1:
        where = "this machine" if model.backend == "embedded" else "several servers"
        raise InputError(
            f"Model '{model.title}' runs on {where}, and so has no batches.",
            "Leave out --batch, or give this model a study of its own.",
        )
    if tiers := service_tiers(model).keys() - {"inference_geo"}:
        raise InputError(
            "a batch has its own speed and price.",
            f"Leave out --batch, or remove `{min(tiers)}` from `params`.",
            place=f"Model '{model.title}'",
        )


def may_reason(model: Model) -> bool:
    """Whether the model may spend tokens on reasoning. Settings decide; else the name."""
    params = model.sampling
    if effort := params.get("reasoning_effort"):
        return effort != "none"
    if switch := params.get("thinking") or params.get("reasoning"):
        return "disabled" not in str(switch) and "none" not in str(switch)
    if (asked := mapping(params.get("chat_template_kwargs")).get("enable_thinking")) is not None:
        return bool(asked)
    name = model.name.casefold().rsplit("/", 1)[-1]
    thinkers = (
        r"o\d|gpt-(5(?!\.[1-4]\b)|[6-9]|oss)|gemini-(2\.5|[3-9])|qwen3|qwq|grok|.*(r1|think|reason)"
        r"|claude-[a-z]+-[5-9]|deepseek-(v[4-9]|flash)"
    )
    return model.backend != "embedded" and bool(re.match(thinkers, name))


def thinking_budget(model: Model) -> int:
    return count(mapping(model.params.get("thinking")), "budget_tokens") or 0


def token_limit(model: Model, answer_tokens: int) -> int:
    if stated := model.token_limit:
        return stated
    return answer_tokens + (thinking_budget(model) or REASONING_TOKENS * may_reason(model))


def cautions(model: Model, repeats: int) -> list[str]:
    """What may spoil a study on this model without being certain to."""
    found, provider = [], provider_of(model)
    shutdown = next((on for name, on in _SHUTDOWNS.items() if re.fullmatch(name, model.name)), None)
    if shutdown and provider in ("OpenAI", "Anthropic"):
        tense = "retired" if shutdown <= date.today() else "retires"
        found.append(f"{provider} {tense} {model.name} on {shutdown}. Consider a current model.")
    if repeats > 1 and (model.sampling.get("temperature") == 0 or "seed" in model.sampling):
        found.append(
            f"With temperature 0 or a fixed `seed` in `params`, the {repeats:,} repeats on "
            f"{model.title} may be copies of one reply."
        )
    if provider == "OpenRouter" and "only" not in mapping(model.sampling.get("provider")):
        found.append(
            f"OpenRouter may serve {model.name} from several hosts. To keep to one, add "
            "`provider: {only: [HOST], allow_fallbacks: false}` to `params`."
        )
    return found
