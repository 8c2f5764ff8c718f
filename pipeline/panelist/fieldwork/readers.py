"""The reader that each of a study's pages needs, and whether its models can give such replies."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from panelist.dataset.calls.attempt import Attempt
from panelist.design.ask import Ask
from panelist.design.model import Model
from panelist.design.prompts.pages import Page
from panelist.design.resolve import Problems
from panelist.design.study import Study
from panelist.llm.embedder import DEFAULT_EMBEDDER, Embedder
from panelist.llm.params import top_logprobs
from panelist.llm.providers import profile_of
from panelist.questionnaire.formats.grammar.thinking import misplaced_reply
from panelist.questionnaire.formats.reading import Reading
from panelist.questionnaire.formats.reply_format import ReaderSettings, json_reader

# Servers report log-probabilities from before these act, or differ on it.
_NEUTRAL = {"temperature": (1,), "top_p": (1,), "top_k": (0, -1), "min_p": (0,)}
_ABOVE_CAP = "Lower it or, if the server gives more, state that as `profile: {top_logprobs: …}`."


class Readers:
    def __init__(self, study: Study) -> None:
        self._folder, self._embedder = study.folder, cache(Embedder)
        # Every page's reader embeds the same anchors.
        self._embed = lru_cache(1024)(self._embedded)

    def of(self, page: Page, scores_options: bool) -> Callable[[Attempt], Reading]:
        """A model that `scores_options` replies in JSON, unless it is asked for free text."""
        ask, reply_format = page.form.ask, page.form.reply_format
        if scores_options and not reply_format.free_text:
            read = json_reader(page.questions, ask.explanation, is_drawn=True)
            return lambda attempt: read(attempt.reply, attempt.finish_reason)
        settings = ReaderSettings(
            ask.explanation,
            ask.min_mass,
            ask.anchors.get(page.form.name, ()),
            lambda texts: self._embed(ask.embedder or DEFAULT_EMBEDDER, tuple(texts)),
            page.text,
        )
        own = reply_format.reader(page.questions, settings)
        if reply_format.logprobs:
            return lambda attempt: own(attempt.envelope, attempt.finish_reason)
        size = len(page.questions)
        return lambda attempt: own(
            attempt.reply or _misplaced(attempt, size), attempt.finish_reason
        )

    def _embedded(self, name: str, texts: Sequence[str]) -> Any:
        folder = self._folder / name
        return self._embedder(str(folder) if folder.is_dir() else name).embed(texts)


def _misplaced(attempt: Attempt, items: int) -> str | None:
    return misplaced_reply(attempt.envelope, items) if attempt.finish_reason == "stop" else None


def check_models(study: Study) -> None:
    """Refuse each format in which a model cannot answer."""
    problems = Problems(study.document)
    for variant, ask in study.variants.items():
        asked = [one for one in study.instruments if ask.asks(one.name)]
        widest = max((len(one.options_of(item)) for one in asked for item in one.items), default=0)
        for model in study.spec.models:
            if found := _conflict(ask, model, widest):
                problem = f"'{model.title}' cannot answer in `format: {ask.format}`: {found[0]}"
                problems.add(study.spec.variant_key(variant), problem, found[1])
    problems.raise_any()


def _conflict(ask: Ask, model: Model, options: int) -> tuple[str, str] | None:
    wanted, params = ask.reply_format, model.sampling
    if model.is_embedded:
        if wanted.field == "probabilities":
            return "an embedded model cannot keep to a schema.", "Use `format: logprobs`."
        if wanted.free_text and "yes_no" in model.params:
            return "`yes_no` asks in its own way.", "Remove it from `params`."
        return None
    if not wanted.logprobs:
        return None
    if not (profile := profile_of(model)).top_logprobs:
        return "its backend gives no log-probabilities.", "Use `format: distribution`."
    if odd := [key for key, usual in _NEUTRAL.items() if params.get(key, usual[0]) not in usual]:
        cause = "the score is drawn from the model's own probabilities"
        return f"{cause}, so `{odd[0]}` would have no effect.", "Remove it from `params`."
    if (most := profile.top_logprobs) < options:
        problem = f"it gives the probabilities of {most} tokens, and there are {options} options."
        return problem, "Use `format: distribution`."
    if not isinstance(top := top_logprobs(model, profile), int) or top < options:
        return f"`top_logprobs` is {top}, and there are {options} options.", "Raise it."
    if top > most:
        return f"`top_logprobs` is {top}, and it gives {most} at most.", _ABOVE_CAP
    if profile.reasons and not profile.logprobs_while_reasoning:
        fix = "Add `reasoning_effort: none` to its `params`, or use `format: distribution`."
        return "it gives no log-probabilities while it reasons.", fix
    return None
