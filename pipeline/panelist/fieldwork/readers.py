"""The reader that a study's page needs, by its format and its model's backend."""

from collections.abc import Callable
from functools import cache

from panelist.dataset.calls.attempt import Attempt
from panelist.design.prompts.pages import Page
from panelist.design.study import Study
from panelist.errors import InputError
from panelist.llm.embedder import DEFAULT_EMBEDDER, Embedder
from panelist.llm.providers import is_openai, may_reason
from panelist.questionnaire.formats.free_text import TextReader, read_prose
from panelist.questionnaire.formats.json_reply import JsonReader
from panelist.questionnaire.formats.lines import LinesReader
from panelist.questionnaire.formats.probabilities import DistributionReader, LogprobsReader
from panelist.questionnaire.formats.reading import Reading
from panelist.questionnaire.formats.similarity import SimilarityReader


class Readers:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._embedder, self._rater = cache(Embedder), cache(self._load_rater)

    def check(self) -> None:
        """Raise now whatever would keep a paid reply from being read."""
        for variant, ask in self._study.variants.items():
            for name in filter(ask.asks, ask.anchors) if ask.format == "similarity" else ():
                self._rater(variant, name)
            for model in self._study.spec.models if ask.format == "logprobs" else ():
                if is_openai(model) and may_reason(model):
                    raise InputError(
                        f"Model '{model.title}' gives no log-probabilities while it reasons.",
                        "Add `reasoning_effort: none` to its `params`, or use `format: "
                        "distribution`.",
                    )

    def of(self, page: Page, backend: str) -> Callable[[Attempt], Reading]:
        form, ask, questions = page.form, page.form.ask, page.questions
        read: Callable[[str | None, str | None], Reading]
        if form.task:
            read = read_prose
        elif ask.format == "similarity":
            read = self._rater(form.variant, form.name).read
        elif ask.format == "text":
            read = TextReader(questions[0], ask.explanation).read
        elif ask.format == "json" or backend == "embedded":
            read = JsonReader(questions).read
        elif ask.format == "distribution":
            read = DistributionReader(questions).read
        elif ask.format == "logprobs":
            weigh = LogprobsReader(questions[0], ask.min_mass).read
            return lambda attempt: weigh(attempt.envelope, attempt.finish_reason)
        else:
            read = LinesReader(questions, ask.explanation).read
        return lambda attempt: read(attempt.reply, attempt.finish_reason)

    def _load_rater(self, variant: str, instrument: str) -> SimilarityReader:
        ask = self._study.variants[variant]
        name = ask.embedder or DEFAULT_EMBEDDER
        folder = self._study.folder / name
        embedder = self._embedder(str(folder) if folder.is_dir() else name)
        return SimilarityReader(ask.anchors[instrument], embedder.embed)
