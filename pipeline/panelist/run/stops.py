"""Why a run ends early."""

from collections import Counter, deque

from panelist.errors import PanelistError

_WINDOW = 50
_FEWEST = 20
_NEARLY_ALL = 0.9
_FIXES = {
    "truncated": "Raise the model's `max_tokens`; reasoning counts against it.",
    "empty": "If the model reasons, raise its `max_tokens`.",
    "refused": "Reword the prompt, or try another model.",
    "filtered": "The provider's content filter blocks this prompt. Reword it.",
    "rejected": "The `error` column of `calls` has the server's words.",
    "prompt_cut": "Give the server a longer context.",
}


class RunStopped(PanelistError):
    """The run ended with work left. All that it bought is kept, and the same command resumes."""


class BudgetReached(RunStopped):
    pass


class Interrupted(RunStopped):
    pass


class Breaker:
    """Stops a run in which nearly every call ends unusable. Clustered failures do not trip it."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._outcomes: deque[str] = deque(maxlen=_WINDOW)

    def note(self, status: str) -> RunStopped | None:
        outcomes = self._outcomes
        outcomes.append(status)
        if status == "ok" or len(outcomes) < _FEWEST:
            return None
        causes = Counter(outcomes)
        bad = len(outcomes) - causes.pop("ok", 0)
        if bad < _NEARLY_ALL * len(outcomes):
            return None
        fix = _FIXES.get(
            causes.most_common(1)[0][0],
            "Read them in the `reply` column of `calls`, and try `ask: {format: json}`.",
        )
        listed = ", ".join(f"{count} {cause}" for cause, count in causes.most_common())
        return RunStopped(
            f"{bad} of the last {len(outcomes)} calls to {self._model} ({bad / len(outcomes):.0%}) "
            f"ended unusable: {listed}. {fix} Add --keep-going to go on regardless."
        )
