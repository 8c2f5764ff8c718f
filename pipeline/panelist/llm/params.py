"""A setting is an experimental condition: those that an endpoint would drop are refused."""

import re
from datetime import date
from difflib import get_close_matches
from typing import Any

from panelist.design.model import Model
from panelist.design.prompts.request import Request
from panelist.errors import InputError, did_you_mean
from panelist.llm.profile import ModelProfile
from panelist.llm.providers import profile_of
from panelist.llm.wire import count, mapping

# Room for reasoning, which counts against the token limit and can use all of it.
REASONING_TOKENS = 12_000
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


def refusal(model: Model, problem: str, fix: str = "") -> InputError:
    return InputError(problem, fix, place=f"Model '{model.title}'")


def check_spelling(model: Model, profile: ModelProfile) -> None:
    """llama.cpp and vLLM pass over a name that they do not know; llama.cpp also a wrong type."""
    for name, value in model.sampling.items():
        if name in _NUMBERS:
            if type(value) not in (int, float):
                problem = f"`{name}` is {value!r}, which is not a number."
                raise refusal(model, problem, "Write it as in 1 or 0.7.")
        elif close := get_close_matches(name.casefold().replace("-", "_"), _NUMBERS, 1, 0.85):
            raise refusal(model, f"there is no setting `{name}`.", did_you_mean(close[0], close))
        elif name in _FOREIGN and name not in profile.also_takes:
            raise refusal(model, f"there is no setting `{name}`.", _FOREIGN[name])


def check_address(model: Model, profile: ModelProfile) -> None:
    if backend := profile.own_backend:
        raise refusal(model, f"it is not {profile.provider}'s.", f"Add `backend: {backend}`.")
    if profile.wrong_paths and re.fullmatch(profile.wrong_paths, model.url):
        raise refusal(
            model,
            f"{profile.provider} does not answer at {model.url}.",
            f"Write `base_url: https://{model.host}{profile.path}`, and the deployment as `name`.",
        )


def check_ignored(model: Model, profile: ModelProfile, request: Request) -> None:
    """Refuse what an OpenAI-compatible endpoint would take, and then not do."""
    sent = {name for name, value in model.params.items() if value is not None}
    sent |= {"response_format"} if request.schema else set()
    sent |= {"logprobs"} if request.logprobs else set()
    ignored = sent & set(profile.ignores)
    ignored |= set() if profile.takes is None else sent - set(profile.takes)
    roles = [role for role, _ in request.messages]
    if profile.moves_system_turns and "system" in roles[roles.count("system") :]:
        ignored.add("the place of a later system turn")
    if (most := profile.max_temperature) and model.sampling.get("temperature", 0) > most:
        ignored.add(f"a temperature above {most}")
    for name, least in profile.least.items():
        ignored |= {f"a {name} below {least}"} if model.sampling.get(name, least) < least else set()
    when = ""
    if not ignored and profile.reasons:
        ignored, when = sent & set(profile.ignores_while_reasoning), " while it thinks"
    elif not ignored:
        ignored, when = sent & set(profile.ignores_unless_reasoning), " unless it thinks"
    if ignored:
        who = profile.provider or model.name
        problem = f"{who} silently ignores {', '.join(sorted(ignored))}{when}."
        raise refusal(model, problem, profile.instead or "Remove it from `params`.")


def service_tiers(model: Model) -> dict[str, str]:
    """The settings that buy a service at another price than the usual."""
    asked = {name: model.sampling.get(name) for name in ("service_tier", "speed", "inference_geo")}
    usual = (None, "auto", "default", "standard", "standard_only", "global")
    return {name: str(value) for name, value in asked.items() if value not in usual}


def check_batch(model: Model, profile: ModelProfile) -> None:
    if not profile.batch_client or len(model.servers) > 1:
        where = "several servers" if profile.batch_client else "this machine"
        fix = "Leave out `batch=True`, or give this model a study of its own."
        raise refusal(model, f"it runs on {where}, and so has no batches.", fix)
    if tiers := service_tiers(model).keys() - {"inference_geo"}:
        fix = f"Leave out `batch=True`, or remove `{min(tiers)}` from `params`."
        raise refusal(model, "a batch has its own speed and price.", fix)


def top_logprobs(model: Model, profile: ModelProfile) -> Any:
    return model.sampling.get("top_logprobs", profile.top_logprobs)


def thinking_budget(model: Model) -> int:
    return count(mapping(model.params.get("thinking")), "budget_tokens") or 0


def token_limit(model: Model, profile: ModelProfile, request: Request) -> int:
    reasoning = thinking_budget(model) or REASONING_TOKENS * profile.reasons
    return model.token_limit or request.answer_tokens + reasoning


def cautions(model: Model, repeats: int) -> list[str]:
    """What may spoil a study on this model without being certain to."""
    found, profile = [], profile_of(model)
    if day := profile.retires:
        tense = "retired" if day <= date.today() else "retires"
        found.append(f"{profile.provider} {tense} {model.name} on {day}. Consider a current model.")
    if repeats > 1 and (model.sampling.get("temperature") == 0 or "seed" in model.sampling):
        found.append(
            f"With temperature 0 or a fixed `seed` in `params`, the {repeats:,} repeats on "
            f"{model.title} may be copies of one reply."
        )
    if profile.routes and "only" not in mapping(model.sampling.get("provider")):
        found.append(
            f"{profile.provider} may serve {model.name} from several hosts. To keep to one, add "
            "`provider: {only: [HOST], allow_fallbacks: false}` to `params`."
        )
    return found
