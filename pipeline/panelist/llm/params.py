"""A setting is an experimental condition: those that an endpoint would drop are refused."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any
from urllib.parse import urlsplit

from panelist.design.model import Model
from panelist.design.prompts.request import Request
from panelist.errors import InputError, did_you_mean
from panelist.llm.providers import may_reason, provider_of, thinking_budget

_NUMBERS = (
    "temperature", "top_p", "top_k", "min_p", "seed", "top_logprobs", "presence_penalty",
    "frequency_penalty", "repetition_penalty", "repeat_penalty",
)  # fmt: skip
# Other libraries' words, which local servers take without complaint or effect.
_FOREIGN = {
    "temp": "Write `temperature`.",
    "do_sample": "Remove it; `temperature: 0` turns sampling off.",
    **dict.fromkeys(("extra_body", "options"), "Put its settings directly in `params`."),
    **dict.fromkeys(("max_new_tokens", "max_output_tokens", "num_predict"), "Write `max_tokens`."),
}
_OLLAMA_PORT = 11434
_OLLAMA_TAKES = {
    "temperature", "top_p", "seed", "stop", "presence_penalty", "frequency_penalty", "max_tokens",
    "reasoning", "reasoning_effort", "logprobs", "top_logprobs", "response_format",
}  # fmt: skip
_DEEPSEEK_IGNORES = {"temperature", "presence_penalty", "frequency_penalty"}
_COMPATIBLE_ANTHROPIC_IGNORES = {
    "seed", "logprobs", "top_logprobs", "presence_penalty", "frequency_penalty", "logit_bias",
    "reasoning_effort", "response_format",
}  # fmt: skip
_ANTHROPIC_SAMPLING = ("temperature", "top_p", "top_k")
_ANTHROPIC_TAKES = (
    *_ANTHROPIC_SAMPLING, "thinking", "output_config", "stop_sequences", "service_tier", "speed",
    "inference_geo", "metadata",
)  # fmt: skip
_ANTHROPIC_INSTEAD = {
    "stop": "`stop_sequences`",
    "reasoning_effort": "`output_config: {effort: …}`",
}
# From 4.7 on, Claude samples in one way only.
_FIXED_SAMPLING = re.compile(r"claude-[a-z]+-(4-[7-9]|[5-9]|\d\d)\b")


def refuse_ignored(model: Model, request: Request) -> None:
    """Refuse what the model's name and address show that it cannot honour."""
    own = _for_anthropic if model.backend == "anthropic" else _for_compatible
    if why := _miswritten(model) or own(model, request):
        raise InputError(f"{why}", place=f"Model '{model.title}'")


def server_of(response: dict[str, Any]) -> str | None:
    """A local server's address says nothing of its make, but its response does."""
    if response.get("system_fingerprint") == "fp_ollama":
        return "Ollama"
    if "timings" in response:
        return "llama.cpp"
    return "vLLM" if "prompt_logprobs" in response else None


def ignored_by(server: str, model: Model) -> str | None:
    """Which of the model's settings a local server drops, and the fix."""
    names = {name for name, value in model.params.items() if value is not None}
    if server == "Ollama":
        return _ignores(server, names - _OLLAMA_TAKES, "Set it in a Modelfile, not in `params`.")
    its, other = "repeat_penalty", "repetition_penalty"
    if server == "vLLM":
        its, other = other, its
    return _ignores(server, names & {other}, f"Write `{its}`.")


def _ignores(who: str, names: Collection[str], fix: str) -> str | None:
    return f"{who} silently ignores {', '.join(sorted(names))}. {fix}" if names else None


def _miswritten(model: Model) -> str | None:
    """llama.cpp and vLLM pass over a name that they do not know; llama.cpp also a wrong type."""
    for name, value in model.sampling.items():
        if name in _NUMBERS:
            if type(value) not in (int, float):
                return f"`{name}` is {value!r}, which is not a number. Write it as in 1 or 0.7."
        elif close := get_close_matches(name.casefold().replace("-", "_"), _NUMBERS, 1, 0.85):
            return f"there is no setting `{name}`. {did_you_mean(close[0], close)}"
        # Gemini alone has a field named extra_body.
        elif name in _FOREIGN and provider_of(model) != "Gemini":
            return f"there is no setting `{name}`. {_FOREIGN[name]}"
    return None


def _for_compatible(model: Model, request: Request) -> str | None:
    provider, settings = provider_of(model), model.sampling
    fields = set(settings) | ({"response_format"} if request.schema else set())
    fields |= {"logprobs"} if request.logprobs else set()
    if provider == "OpenAI" and model.name.startswith("claude-"):
        return "it is not OpenAI's. Add `backend: anthropic`."
    if provider == "OpenRouter" and not isinstance(settings.get("provider", {}), dict):
        return "write its hosts as `provider: {only: [HOST]}`."
    if provider == "DeepSeek" and may_reason(model):
        fix = "Remove it, or add `thinking: {type: disabled}` to `params`."
        return _ignores("while it thinks, DeepSeek", fields & _DEEPSEEK_IGNORES, fix)
    if provider == "Anthropic":
        ignored = fields & _COMPATIBLE_ANTHROPIC_IGNORES
        roles = [role for role, _ in request.messages]
        if "system" in roles[roles.count("system") :]:
            ignored.add("the place of a later system turn")
        if settings.get("temperature", 0) > 1:
            ignored.add("a temperature above 1")
        fix = "Set `backend: anthropic`, and remove `base_url`."
        return _ignores("Anthropic's OpenAI-compatible endpoint", ignored, fix)
    return ignored_by("Ollama", model) if urlsplit(model.url).port == _OLLAMA_PORT else None


def _for_anthropic(model: Model, request: Request) -> str | None:
    settings = model.sampling
    for name in sorted(settings.keys() - set(_ANTHROPIC_TAKES)):
        instead = _ANTHROPIC_INSTEAD.get(name)
        fix = f"Use {instead}." if instead else did_you_mean(name, _ANTHROPIC_TAKES)
        return f"Anthropic has no setting `{name}`. {fix}"
    if model.n > 1:
        return "Anthropic gives one reply a request. Remove `n`."
    if request.logprobs:
        return "Anthropic gives no token probabilities. Use another `ask.format`, or another model."
    sampling = [name for name in _ANTHROPIC_SAMPLING if name in settings]
    if sampling and _FIXED_SAMPLING.search(model.name):
        return f"Claude 4.7 and later refuse `{sampling[0]}`. Remove it from `params`."
    if not 0 <= settings.get("temperature", 1) <= 1:
        return "Anthropic's temperature is a number from 0 to 1."
    if not isinstance(config := settings.get("output_config", {}), dict) or "format" in config:
        return "write `output_config: {effort: …}`. `ask: {format: json}` sets its format."
    if model.token_limit and thinking_budget(model) >= model.token_limit:
        return "thinking counts against `max_tokens`. Raise it above `budget_tokens`."
    return None
