"""What is known of providers and their models, as of January 2027.

To add a provider, give it a line in `PROVIDERS`, and a `Rule` for each way in which it differs.
"""

import re
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from panelist.design.model import Model
from panelist.errors import InputError, did_you_mean
from panelist.llm.profile import CacheTerms, ModelProfile
from panelist.llm.wire import mapping


class Provider(NamedTuple):
    """A leading dot in `hosts` takes in every subdomain. `keys` are its keys' usual variables.

    Where `is_rented`, each subdomain is a customer's, who may read what is sent there.
    """

    hosts: tuple[str, ...]
    keys: tuple[str, ...]
    is_rented: bool = False


PROVIDERS = {
    "OpenAI": Provider(("api.openai.com", ".api.openai.com"), ("OPENAI_API_KEY",)),
    "Azure": Provider(
        (".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"),
        ("AZURE_OPENAI_API_KEY",),
        is_rented=True,
    ),
    "Anthropic": Provider(("api.anthropic.com",), ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")),
    "Gemini": Provider(
        ("generativelanguage.googleapis.com",), ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    ),
    "OpenRouter": Provider(("openrouter.ai", ".openrouter.ai"), ("OPENROUTER_API_KEY",)),
    "Mistral": Provider(("api.mistral.ai",), ("MISTRAL_API_KEY",)),
    "Groq": Provider(("api.groq.com",), ("GROQ_API_KEY",)),
    "Together": Provider(("api.together.xyz", "api.together.ai"), ("TOGETHER_API_KEY",)),
    "DeepSeek": Provider(("api.deepseek.com",), ("DEEPSEEK_API_KEY",)),
    "xAI": Provider(("api.x.ai", ".api.x.ai"), ("XAI_API_KEY",)),
    "Hugging Face": Provider(("router.huggingface.co",), ("HF_TOKEN",)),
}
_SERVERS = ("Ollama", "llama.cpp", "vLLM")
_OLLAMA_PORT = 11434
# No open weights have these names, so a gateway that has one passes it on to DeepSeek.
_DEEPSEEK_ONLY = ("deepseek-chat", "deepseek-reasoner", "deepseek-flash")


class Rule:
    """The `traits` of models on a backend, at one of these providers, whose name begins so."""

    def __init__(self, *providers: str, backend: str = "", name: str = "", **traits: Any) -> None:
        self.providers, self.backend, self.name, self.traits = providers, backend, name, traits

    def covers(self, model: Model, provider: str | None) -> bool:
        return (
            (not self.providers or provider in self.providers)
            and self.backend in ("", model.backend)
            and bool(re.match(self.name, model.name))
        )


_SAMPLING = ("temperature", "top_p", "top_k")
_PENALTIES = ("presence_penalty", "frequency_penalty")
_DATED = r"(-20\d\d-\d\d-\d\d)?$"
# A later rule overrides an earlier one.
RULES = (
    Rule(name=r"(?i)(.*/)?(?!.*/)(o\d|gpt-(5(?!\.[1-4]\b)|[6-9]|oss)|gemini-(2\.5|[3-9])|qwen3|qwq"
         r"|grok|.*(r1|think|reason)|claude-[a-z]+-[5-9]|deepseek-(v[4-9]|flash)|gemini-.*-latest)",
         reasons=True),
    # Its users' reports, as for Azure below: the reference says 20.
    Rule(name=r"(.*/)?gpt-5\.4-(mini|nano)", top_logprobs=5),
    Rule("OpenAI", backend="openai", name="claude-", own_backend="anthropic"),
    # Their reasoning models refuse max_tokens; Ollama knows no other name.
    Rule("OpenAI", "Azure", limit_name="max_completion_tokens", logprobs_while_reasoning=False,
         batches=True, batch_files_expire=True, cache=CacheTerms(1024, 5)),
    # Earlier models cache unasked, and free.
    Rule("OpenAI", name=r"gpt-(5\.([6-9]|\d\d)|[6-9])", cache_marks=True),
    # Azure's batches need a deployment of a kind of its own.
    Rule("Azure", batches_answer_live=False),
    Rule("Azure", backend="openai", top_logprobs=5, path="/openai/v1",
         wrong_paths=r"https://[^/]+\.azure\.com(/openai|/v1|/openai/deployments/.*)?"),
    Rule("Azure", backend="anthropic", key_header="X-Api-Key"),
    Rule("OpenRouter", routes=True),
    Rule("Gemini", also_takes=("extra_body",)),
    # ai.google.dev/gemini-api/docs/whats-new-gemini-3.6. It is the model's way, on any host.
    Rule(name=r"(?i)(.*/)?gemini-(3\.5-flash-lite|3\.([6-9]|\d\d)|[4-9]|flash(-lite)?-latest)",
         ignores=_SAMPLING),
    # api-docs.deepseek.com/guides/thinking_mode
    Rule("DeepSeek", schemas=False, ignores=_PENALTIES,
         ignores_while_reasoning=("temperature", "top_p"),
         instead="Remove it, or switch thinking with `thinking: {type: disabled}` or `enabled`."),
    Rule("DeepSeek", name=r".*flash", ignores_while_reasoning=("temperature",),
         ignores_unless_reasoning=("top_p",), least={"top_p": 0.95}),
    Rule("Anthropic", backend="openai", schemas=False, max_temperature=1, moves_system_turns=True,
         ignores=("seed", "logprobs", "top_logprobs", "presence_penalty", "frequency_penalty",
                  "logit_bias", "reasoning_effort", "response_format"),
         instead="Set `backend: anthropic`, and remove `base_url`."),
    Rule("Ollama", cuts_prompts=True, instead="Set it in a Modelfile, not in `params`.",
         takes=("temperature", "top_p", "seed", "stop", "presence_penalty", "frequency_penalty",
                "max_tokens", "reasoning", "reasoning_effort", "logprobs", "top_logprobs",
                "response_format")),
    Rule("llama.cpp", ignores=("repetition_penalty",), instead="Write `repeat_penalty`.",
         counts_first_choice=True),
    Rule("vLLM", ignores=("repeat_penalty",), instead="Write `repetition_penalty`."),
    Rule(backend="anthropic", client="hosted.anthropic:AnthropicMessages",
         batch_client="hosted.anthropic_batches:AnthropicBatches", batches=True, top_logprobs=0,
         choices=False, max_temperature=1, cache=CacheTerms(1024, 5), cache_marks=True,
         takes=(*_SAMPLING, "thinking", "output_config", "stop_sequences",
                "service_tier", "speed", "inference_geo", "metadata")),
    # "The compiled grammar is too large", at no stated limit. Users meet it from about 50 or 70.
    Rule(backend="anthropic", schema_properties=48, json_mode=False),
    Rule(name=r".*claude-", schema_properties=48),
    Rule(backend="anthropic", name=r".*(haiku-4|opus-4-[56])", cache=CacheTerms(4096, 5)),
    # From 4.7 on, Claude samples in one way only.
    Rule(backend="anthropic", name=r".*claude-[a-z]+-(4-[7-9]|[5-9]|\d\d)\b",
         refuses=_SAMPLING),
    Rule(backend="embedded", client="embedded.backend:EmbeddedBackend", batch_client=None,
         schemas=False, reasons=False),
    # From the SDKs' notes on their model names.
    Rule("OpenAI", name=r"gpt-3\.5-turbo|gpt-4(-turbo.*|-0613)?$", retires=date(2026, 10, 23)),
    Rule("OpenAI", name=r"gpt-4\.1-nano|gpt-4o-2024-05-13$|o1$|o[34]-mini",
         retires=date(2026, 10, 23)),
    Rule("OpenAI", name=r"(gpt-5(-mini|-nano)?|o3)(-2025-\d\d-\d\d)?$", retires=date(2026, 12, 11)),
    Rule("OpenAI", name=rf"(?!gpt-4o-2024-05-13)gpt-4(o|\.1)(-mini)?{_DATED}",
         retires=date(2027, 1, 14)),
    Rule("OpenAI", name=rf"gpt-5\.(1|4-nano){_DATED}", retires=date(2027, 4, 1)),
    Rule("Anthropic", name=r"claude-opus-4-5(-20251101)?$", retires=date(2027, 1, 22)),
)  # fmt: skip


def provider_of(model: Model) -> str | None:
    """Whose host the model's address is, if a known provider's."""
    own = model.host
    for name, provider in PROVIDERS.items():
        if any(own.endswith(host) if host[0] == "." else own == host for host in provider.hosts):
            return name
    return None


def server_of(response: dict[str, Any]) -> str | None:
    """A local server's address says nothing of its make, but its response does."""
    if response.get("system_fingerprint") == "fp_ollama":
        return "Ollama"
    if "timings" in response:
        return "llama.cpp"
    return "vLLM" if "prompt_logprobs" in response else None


def profile_of(model: Model, server: str | None = None) -> ModelProfile:
    """From the model's address, or the `server` that has answered; its name; and its settings.

    What the study states under `profile` overrides them all.
    """
    stated = model.profile.model_dump(exclude_none=True) if model.profile else {}
    provider = _named(model, stated.pop("provider", None)) or server or provider_of(model)
    if provider is None and urlsplit(model.url).port == _OLLAMA_PORT:
        provider = "Ollama"
    if provider is None and model.name in _DEEPSEEK_ONLY:
        provider = "DeepSeek"
    profile = ModelProfile(provider)
    for rule in RULES:
        profile = replace(profile, **rule.traits) if rule.covers(model, provider) else profile
    if (asked := _asks_to_reason(model.sampling)) is not None:
        profile = replace(profile, reasons=asked)
    if profile.client == ModelProfile.client and (model.cache or profile.cache_marks):
        profile = replace(profile, cache_marks=True, cache=CacheTerms(1024, 30))
    if "ignores" in stated:
        stated |= {"ignores_while_reasoning": (), "ignores_unless_reasoning": (), "least": {}}
        stated |= {"takes": None} if profile.client == ModelProfile.client else {}
    return replace(profile, **stated, cuts_prompts=profile.cuts_prompts or "context" in stated)


def _named(model: Model, name: str | None) -> str | None:
    known = {provider.casefold(): provider for provider in (*PROVIDERS, *_SERVERS)}
    if name is not None and name.casefold() not in known:
        raise InputError(
            f"`profile.provider` is '{name}', which Panelist does not know.",
            did_you_mean(name, list(known.values())),
            place=f"Model '{model.title}'",
        )
    return name and known[name.casefold()]


def _asks_to_reason(params: dict[str, Any]) -> bool | None:
    if effort := params.get("reasoning_effort"):
        return effort != "none"
    if switch := params.get("thinking") or params.get("reasoning"):
        off = "disabled" in str(switch) or "none" in str(switch)
        return not off and mapping(switch).get("enabled") is not False
    asked = mapping(params.get("chat_template_kwargs")).get("enable_thinking")
    return None if asked is None else bool(asked)
