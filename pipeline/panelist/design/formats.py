"""What each way of asking needs of the instruments and models, checked before any call."""

from collections.abc import Iterator, Sequence

from panelist.design.ask import Ask
from panelist.design.model import Model
from panelist.errors import did_you_mean
from panelist.questionnaire.instrument import Instrument

# Servers report log-probabilities from before these act, or differ on it.
_NEUTRAL = {"temperature": (1,), "top_p": (1,), "top_k": (0, -1), "min_p": (0,)}


def conflicts(
    ask: Ask, instruments: Sequence[Instrument], models: Sequence[Model]
) -> Iterator[str]:
    """Each reason why this variant cannot be asked, with its fix."""
    known = [instrument.name for instrument in instruments]
    for name in (*ask.only, *ask.anchors):
        if name not in known:
            yield f"the study has no instrument '{name}'. {did_you_mean(name, known)}"
    widest = 0
    for instrument in (one for one in instruments if ask.asks(one.name)):
        scales = {tuple(instrument.options_of(item)) for item in instrument.items}
        widest = max(widest, *map(len, scales))
        if ask.format == "logprobs" and any(not 0 <= code <= 9 for s in scales for code in s):
            yield (
                f"`format: logprobs` needs option codes from 0 to 9, which are one token each; "
                f"{instrument.name} has others. Recode it, or use `format: distribution`."
            )
        if ask.format == "similarity":
            yield from _anchors(ask, instrument.name, scales)
    for model in models:
        if problem := _model(ask, model, widest):
            yield f"'{model.title}' cannot answer in `format: {ask.format}`: {problem}"


def _anchors(ask: Ask, name: str, scales: set[tuple[int, ...]]) -> Iterator[str]:
    sets = ask.anchors.get(name)
    if len(scales) > 1:
        yield f"`format: similarity` needs the items of {name} to share their option codes."
    elif not sets or any({tuple(sorted(one))} != scales for one in sets):
        example = ", ".join(f"{code}: …" for code in next(iter(scales)))
        yield (
            "`format: similarity` needs a statement for each option, as someone who chose it "
            f"might put it. Write `anchors: {{{name}: {{{example}}}}}`."
        )
    elif any("" in one.values() or len(set(one.values())) < len(one) for one in sets):
        yield f"give each option of {name} an anchor statement of its own."


def _model(ask: Ask, model: Model, options: int) -> str | None:
    if model.backend == "embedded":
        if ask.format == "distribution":
            return "an embedded model cannot keep to a schema. Use `format: logprobs`."
        if ask.format in ("text", "similarity") and "yes_no" in model.params:
            return "`yes_no` asks in its own way. Remove it from `params`."
        return None
    if ask.format != "logprobs":
        return None
    if model.backend == "anthropic":
        return "Anthropic gives no log-probabilities. Use `format: distribution`."
    params = model.sampling
    if odd := [key for key, usual in _NEUTRAL.items() if params.get(key, usual[0]) not in usual]:
        return (
            f"the score is drawn from the model's own probabilities, so `{odd[0]}` would have no "
            "effect. Remove it from `params`."
        )
    if not isinstance(top := params.get("top_logprobs", 20), int) or top < options:
        return f"`top_logprobs` is {top}, and there are {options} options. Raise it."
    return None
