"""What a provider's error means: wait, try again, give up this prompt, or stop the run."""

import math
import re
import time
from collections.abc import Mapping
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

from panelist.design.model import Model
from panelist.design.prompts.request import Request
from panelist.llm.base import Fault, FaultKind, RateLimit
from panelist.llm.hosted.http import decode

_NO_CREDIT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_not_active|_spend_limit_exceeded"
    r"|billing_hard_limit_reached|billing_error|credit balance is too low"
    r"|reached your specified (workspace )?API usage limits|enforced_spend_limit_reached"
    r"|budget_exceeded|Quota exceeded for metric: \S+ limit: 0\b|Budget has been exceeded"
)
# Looser words, which count only where the status already says that a limit was met.
_SPEND_LIMIT = re.compile(
    r"spend(ing)?[ _](limit|cap)|monthly|per[ -]?month|key limit exceeded|available credits"
    r"|credits are depleted|insufficient (balance|credit|funds)",
    re.IGNORECASE,
)
_DAILY = re.compile(r"per[ _-]?day|daily|\b[RT]PD\b", re.IGNORECASE)
_SHORT_LIMIT = re.compile(r"per[ _-]?(min|sec)|\b[RT]PM\b", re.IGNORECASE)
_NO_SCHEMA = re.compile(r"response_format|json_schema|output_config\.format")
_LARGE_SCHEMA = re.compile(r"grammar is too large|[Ss]chema is too complex")
_MOST_LOGPROBS = re.compile(
    r"logprobs.*?(?:less than or equal to|at most|<=|max allowed:|between 0 and) (\d+)"
)
_BAD_KEY = re.compile(
    r"invalid_api_key|authentication_error|API key not valid|valid API key|organization_on_hold"
)
_NO_MODEL = re.compile(r"model_not_found|DeploymentNotFound|not a valid model", re.IGNORECASE)
_BAD_SETTING = re.compile(
    r"unsupported_(parameter|value)|unknown_parameter|Unrecognized request argument|Unknown name"
)
_TOO_LONG = re.compile(r"context_length|context_size|context length|prompt is too long")
_USUAL_CAP = 5
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([^"]*)"')
_DURATION = re.compile(r"([0-9.]+)(ms|h|m|s|)")
_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}


def error_of(payload: Any) -> dict[str, Any]:
    """The error object of a body. Gemini wraps it in a list; some servers give only a string."""
    if isinstance(payload, list) and payload:
        payload = payload[0]
    error = (payload.get("error") or payload) if isinstance(payload, dict) else payload
    return error if isinstance(error, dict) else {"message": error}


def _said(error: dict[str, Any], body: str) -> str:
    return " ".join(str(error.get("message") or body).split())[:300] or "no message"


def is_filtered(error: dict[str, Any]) -> bool:
    """Whether a content filter refused the prompt itself: Azure's, OpenAI's or OpenRouter's."""
    flagged = re.search("(prompt|input) was flagged", str(error.get("message")))
    return bool(flagged) or error.get("code") in ("content_filter", "content_policy_violation")


def classify(
    model: Model, status: int, error: dict[str, Any], body: str, headers: Mapping[str, str]
) -> Fault:
    """The fault for an error response, with the cause and the fix in its message."""
    facts = " ".join(str(error.get(key)) for key in ("type", "code", "message", "details"))
    wait = retry_after(headers)
    # Gemini has no such header.
    if wait is None and (delay := _RETRY_DELAY.search(body)):
        wait = seconds_until(delay[1])
    if status == 200:
        code = str(error.get("code"))
        status = int(code) if code.isdecimal() and len(code) == 3 else 502
        status = 429 if "rate_limit" in facts else status
    kind: FaultKind
    fix = ""
    # A limit by the minute may come with an offer of more a day or a month.
    lasting = status in (403, 429) and ("PerDay" in facts or not _SHORT_LIMIT.search(facts))
    if status == 402 and wait is not None:
        # OpenRouter caps what the requests in flight may cost together.
        kind = "rate_limit"
    elif status == 402 or _NO_CREDIT.search(facts) or (lasting and _SPEND_LIMIT.search(facts)):
        kind, fix = "fatal", "The account is out of credit or quota. Add credit or raise its limit."
    elif lasting and _DAILY.search(facts):
        kind, fix = "fatal", "The day's quota is used up. Run the same command tomorrow."
    elif status in (401, 403) or _BAD_KEY.search(facts):
        kind = "fatal"
        fix = "The key was refused. Check it, and the variable that `api_key_env` names."
    elif status == 404 or _NO_MODEL.search(facts):
        kind = "fatal"
        fix = f"Check the model's name ('{model.name}'), and that `base_url` ends as in …/v1."
    elif status in (413, 429) and "Request too large" in facts:
        kind, fix = "fatal", "One request is over the account's limit. Lower `max_tokens`."
    elif status == 429:
        kind = "fatal" if headers.get("x-should-retry") == "false" else "rate_limit"
    elif _TOO_LONG.search(facts):
        kind = "rejected"
        fix = "Shorten the prompt, lower `max_tokens`, or give the server a longer context."
    elif status in (408, 409, 425) or status >= 500:
        kind = "transient"
    elif 300 <= status < 400:
        kind, fix = "fatal", "Redirects are not followed. Set `base_url` to the final address."
    elif profile := _profile_needed(facts):
        kind, fix = "fatal", f"Add `profile: {{{profile}}}` to the model."
    else:
        setting = error.get("param")
        refused = _BAD_SETTING.search(facts) or setting not in (None, "", "messages", "prompt")
        kind = "fatal" if refused else "rejected"
        fix = (
            f"Change or remove {f'`{setting}`' if setting else 'the setting'} in the study's model."
        )
    message = f"{model.title} at {model.host} answered {status}: {_said(error, body)} {fix}".strip()
    return Fault(kind, message, retry_after=wait, body=body)


def _profile_needed(facts: str) -> str | None:
    """What the study must state of a model that refuses a field which Panelist sets."""
    if most := _MOST_LOGPROBS.search(facts):
        return f"top_logprobs: {most[1]}"
    if _LARGE_SCHEMA.search(facts):
        return "schema_properties: 12"
    if "Use 'max_completion_tokens'" in facts:
        return "limit_name: max_completion_tokens"
    return "schemas: false" if _NO_SCHEMA.search(facts) else None


def no_reply(
    model: Model, status: int, payload: Any, raw: bytes, headers: Mapping[str, str]
) -> Fault:
    """The fault for a response that holds no reply, whatever its status."""
    text, error = raw.decode(errors="replace"), error_of(payload)
    if status == 200 and not error.get("message"):
        message = f"{model.title} at {model.host} answered 200 without a reply. Check `base_url`."
        return Fault("transient", message, body=text, billed=True)
    return classify(model, status, error, text, headers)


def check_listed(model: Model, request: Request, raw: bytes) -> None:
    """Some servers list five tokens however many are asked for. The other options would get 0."""
    options = len(request.parts.questions[0].options) if request.parts else 0
    if options <= _USUAL_CAP:
        return
    try:
        listed = decode(raw)["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
        mass = sum(math.exp(token["logprob"]) for token in listed)
    except (LookupError, TypeError, OverflowError):
        return
    if len(listed) == _USUAL_CAP and mass < 0.999:
        message = (
            f"{model.title} gives the probabilities of {_USUAL_CAP} tokens, and there are "
            f"{options} options. Use `format: distribution`."
        )
        raise Fault("fatal", message, body=raw.decode(errors="replace"), billed=True)


def batch_refusal(model: Model, status: int, raw: bytes, headers: Mapping[str, str]) -> Fault:
    """The fault for an error from a batch or file endpoint, where no one prompt is to blame."""
    error, text = error_of(decode(raw)), raw.decode(errors="replace")
    if "token_limit_exceeded" in text:
        status = 429
    fault = classify(model, status, error, text, headers)
    if status not in (404, 405, 501) and fault.kind != "rejected":
        return fault
    fix = "" if status == 400 else " If it has no batches, leave out `batch=True`."
    said = _said(error, text).rstrip(".")
    return Fault("fatal", f"{model.url} answered {status} about a batch: {said}.{fix}")


def broken(model: Model, error: BaseException) -> Fault:
    """The fault for a batch request that got no usable response."""
    name = type(error).__name__
    if name in ("ConnectError", "ConnectTimeout"):
        return Fault("unreachable", f"Cannot connect to {model.url} ({error}).")
    return Fault("transient", f"{model.url} gave no usable response about a batch ({name}).")


def seconds_until(text: str) -> float | None:
    """A wait written as seconds, as a duration such as 6m0s, or as a date."""
    try:
        if _DURATION.sub("", text := text.strip()) == "":
            seconds = sum(float(n) * _SECONDS[unit] for n, unit in _DURATION.findall(text))
            return seconds if text else None
        moment = datetime.fromisoformat(text) if text[0].isdigit() else parsedate_to_datetime(text)
    except ValueError:
        return None
    return max(0.0, moment.timestamp() - time.time())


def retry_after(headers: Mapping[str, str]) -> float | None:
    if (milliseconds := seconds_until(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    return seconds_until(headers.get("retry-after", ""))


@cache
def _remaining_headers(pattern: str) -> list[tuple[Any, str]]:
    return [(r, pattern.format(part="remaining", resource=r)) for r in ("requests", "tokens")]


def rate_limits(headers: Mapping[str, str], pattern: str) -> list[RateLimit]:
    """The limits in headers named like `x-ratelimit-{part}-{resource}`."""
    found = []
    for resource, name in _remaining_headers(pattern):
        remaining = headers.get(name, "")
        # Azure has been seen to send -1.
        if remaining.isdecimal():
            limit = headers.get(pattern.format(part="limit", resource=resource), "")
            reset = seconds_until(headers.get(pattern.format(part="reset", resource=resource), ""))
            if limit.isdecimal() and int(limit) and reset is not None:
                found.append(RateLimit(resource, int(limit), int(remaining), reset))
    return found
