"""Why a run ends early."""

from collections import Counter, deque
from collections.abc import Mapping

from panelist.errors import PanelistError

_WINDOW = 50
FEWEST = 20
_NEARLY_ALL = 0.9
READ_THEM = "Read them in the `reply` column of `calls`."
_THINKS = "If it thinks before it answers, add `profile: {reasons: true}`, which leaves room."
_FIXES = {
    "truncated": f"Raise the model's `max_tokens`. {_THINKS}",
    "empty": f"The model may need a higher `max_tokens`. {_THINKS}",
    "refused": "Reword the prompt, or try another model.",
    "filtered": "The provider's content filter blocks this prompt. Reword it.",
    "rejected": "The `error` column of `calls` has the server's words.",
    "prompt_cut": "Give the server a longer context.",
}


class RunStopped(PanelistError):
    """The run ended with work left. All that it bought is kept, and the same command resumes."""


class BudgetReached(RunStopped):
    pass


class BatchesOpen(RunStopped):
    """The run did all that can be done now. A later one collects the rest."""


class Interrupted(RunStopped):
    pass


def model_changed(title: str, before: set[str], now: str) -> RunStopped:
    return RunStopped(
        f"The served model changed: {title} was {', '.join(sorted(before))} and is now {now}.",
        "To keep to one, name a dated version in the study. To go on with both, run the same "
        "command again.",
    )


class CircuitBreaker:
    """Stops a run in which nearly every call ends unusable. Clustered failures do not trip it."""

    def __init__(self, model: str, fixes: Mapping[str, str]) -> None:
        self._model, self._fixes = model, {**_FIXES, **fixes}
        self._outcomes: deque[str] = deque(maxlen=_WINDOW)

    def note(self, status: str) -> RunStopped | None:
        self._outcomes.append(status)
        return None if status == "ok" else self.judge(Counter(self._outcomes))

    def judge(self, causes: Counter[str]) -> RunStopped | None:
        calls = causes.total()
        bad = calls - causes.pop("ok", 0)
        if calls < FEWEST or bad < _NEARLY_ALL * calls:
            return None
        fix = self._fixes.get(causes.most_common(1)[0][0], READ_THEM)
        listed = ", ".join(f"{count} {cause}" for cause, count in causes.most_common())
        return RunStopped(
            f"{bad} of the last {calls} calls to {self._model} ({bad / calls:.0%}) "
            f"ended unusable: {listed}.",
            f"{fix} Add `keep_going=True` to go on regardless.",
        )
