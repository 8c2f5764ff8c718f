"""How large a study may be. Each limit is far above real use, and is checked before the work."""

from dataclasses import dataclass

from panelist.errors import InputError

MAX_LISTED = 1_000
MAX_PERSONAS = 2_000_000
MAX_ATTRIBUTE_VALUES = 100_000_000
MAX_QUESTIONS = 2_000_000
MAX_CONTEXTS = 5_000_000
MAX_CALLS = 1_000_000_000


@dataclass(frozen=True)
class Workload:
    """What a study asks of each persona. `questions` and `calls` are for one cell and repeat."""

    study: str
    cells: int = 1
    repeats: int = 1
    questions: int = 1
    calls: int = 1

    def check(self, personas: int, attributes: int = 0) -> None:
        contexts = personas * self.cells
        sizes = (
            (self.questions, MAX_QUESTIONS, "items × variants × models", "Split the study."),
            (personas, MAX_PERSONAS, "personas", "Draw some of them with `sample`."),
            (personas * attributes, MAX_ATTRIBUTE_VALUES, "personas × attributes", "Keep fewer."),
            (contexts, MAX_CONTEXTS, "personas × cells", "Sample the personas, or drop levels."),
            (contexts * self.repeats * self.calls, MAX_CALLS, "calls", "Lower `repeats`."),
        )
        for size, limit, what, fix in sizes:
            if size > limit:
                raise InputError(
                    f"the study has {size:,} {what}; the limit is {limit:,}.", fix, place=self.study
                )
