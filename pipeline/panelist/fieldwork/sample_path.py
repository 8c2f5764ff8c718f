"""One way through each flow, with made-up answers, for `plan` to show."""

from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import shorten

from panelist.design.prompts.grid import Grid
from panelist.design.prompts.pages import Form
from panelist.design.prompts.paths import FlowPath
from panelist.errors import listed
from panelist.questionnaire.routing.interview import assigned
from panelist.questionnaire.routing.values import as_answer

_WIDTH = 100


@dataclass(frozen=True)
class SampleItem:
    """One item on such a path. `lead` is the text shown before it, and `answer` is made up."""

    item: str
    lead: str
    text: str
    answer: str


@dataclass(frozen=True)
class SamplePath:
    """The longest way through an instrument's flow that was found, with made-up answers.

    `drawn` has the random draws that it records, each of the `pages` is one call, and `not_shown`
    lists the items that it skips.
    """

    instrument: str
    drawn: dict[str, str]
    pages: tuple[tuple[SampleItem, ...], ...]
    not_shown: tuple[str, ...]

    def lines(self) -> list[str]:
        lines = [f"A sample path through {self.instrument}, with made-up answers:"]
        if self.drawn:
            lines.append("  Drawn: " + ", ".join(f"{k} = {v}" for k, v in self.drawn.items()))
        for number, page in enumerate(self.pages, 1):
            lines.append(f"  Page {number}")
            for one in page:
                lines += [f"    {_short(one.lead)}"] if one.lead else []
                lines.append(f"    {one.item}: {_short(one.text)} -> {_short(one.answer)}")
        return lines + ([f"  Not shown: {listed(self.not_shown, 30)}"] if self.not_shown else [])


def _short(text: str) -> str:
    return shorten(text, _WIDTH, placeholder=" …")


def sample_paths(grid: Grid) -> Iterator[SamplePath]:
    """One for each instrument with a flow, in the first variant that asks it."""
    firsts = {form.name: form for form in reversed(grid.paths)}
    for form in reversed(firsts.values()):
        yield _sample(grid, form, grid.paths[form].longest)


def _sample(grid: Grid, form: Form, path: FlowPath) -> SamplePath:
    assert form.script
    instrument, trial, pages = form.instrument, path.trial, list[tuple[SampleItem, ...]]()
    for step, values in zip(path.steps, path.values, strict=False):
        page = []
        for shown, value in zip(step.shown, values, strict=True):
            item = instrument.items[shown.index]
            answer = as_answer(value, dict(shown.options or instrument.options_of(item)), (), None)
            text = f"{shown.stem} {shown.text}".strip()
            page.append(SampleItem(item.id, shown.lead, text, str(answer)))
        pages += [(one,) for one in page] if form.ask.presentation == "single" else [tuple(page)]
    drawn = assigned(form.script, trial.chance, grid.contexts.variables(trial.persona, trial.cell))
    skipped = sorted(index for step in path.steps for index, _ in step.skipped)
    return SamplePath(
        form.name,
        {name: str(value) for name, value in drawn.items()},
        tuple(pages),
        tuple(instrument.items[index].id for index in skipped),
    )
