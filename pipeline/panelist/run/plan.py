"""What a study would send and cost, worked out without a call."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from panelist.backends.keys import key_variable
from panelist.backends.prices import most_cost
from panelist.backends.providers import cautions, may_reason, token_limit
from panelist.design.grid import Grid, Shard
from panelist.design.request import Message
from panelist.design.study import Study
from panelist.run.api import read_options, survey_in
from panelist.run.backlog import Walk
from panelist.run.lane import Connection
from panelist.run.meter import size_of
from panelist.run.session import connect
from panelist.run.survey import Survey
from panelist.store.layout import Layout
from panelist.store.ledger import Landed, Ledger
from panelist.store.status import dollars

Range = tuple[float, float]

# English runs at about four bytes a token.
_BYTES_A_TOKEN = (5.0, 3.0)
# Tokens an item, in a terse reply and a wordy one. PhDGPT's replies average 26.
_ANSWER_TOKENS = {"none": (5, 8), "after": (15, 50), "before": (15, 50)}
_JSON_TOKENS = 8


@dataclass(frozen=True)
class Estimate:
    """One model's share. `cost` is None where the price is unknown.

    The ranges are for each call asked once. A model that may reason has its whole token limit as
    the top of its range. `ceiling` is the cost if every reply ran to the limit and was re-asked.
    """

    model: str
    method: str
    calls: int
    input_tokens: Range
    output_tokens: Range
    token_limit: int
    cost: Range | None
    ceiling: float | None
    savings: dict[str, Range]


@dataclass(frozen=True)
class Example:
    labels: dict[str, object]
    messages: tuple[Message, ...]
    schema: dict[str, object] | None


@dataclass(frozen=True, repr=False)
class Plan:
    """`bought` counts the calls that the dataset in `out` already has."""

    name: str
    out: Path
    design: str
    cells: int
    respondents: int
    calls: int
    answers: int
    bought: int
    estimates: tuple[Estimate, ...]
    examples: tuple[Example, ...]
    warnings: tuple[str, ...]

    def lines(self) -> list[str]:
        lines = [
            f"Study {self.name}: {self.design}",
            f"{self.cells:,} cells, {self.respondents:,} respondents, {self.calls:,} calls, "
            f"{self.answers:,} answers.",
        ]
        if self.bought:
            lines.append(
                f"{self.out} has {self.bought:,} of these calls; {self.calls - self.bought:,} are "
                "left to buy. The figures below are for the whole study."
            )
        for e in self.estimates:
            lines += [
                "",
                f"{e.model}: {e.calls:,} calls. {e.method}",
                f"  Tokens: {_span(e.input_tokens)} in, {_span(e.output_tokens)} out; "
                f"at most {e.token_limit:,} a reply.",
            ]
            if e.cost is None or e.ceiling is None:
                lines.append("  Cost: unknown. Add `price: {input: …, output: …}` to the model.")
            elif e.ceiling:
                lines.append(
                    f"  Cost: {_money(e.cost)}. If every reply ran to the limit and was asked "
                    f"again: {dollars(e.ceiling)}. --budget sets a hard cap."
                )
            else:
                lines.append("  Cost: $0.00.")
            lines += [f"  {saving}: saves {_money(worth)}." for saving, worth in e.savings.items()]
        return lines + [f"Warning: {warning}" for warning in self.warnings]

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def _span(values: Range) -> str:
    return " to ".join(f"{float(f'{value:.2g}'):,.0f}" for value in values)


def _money(values: Range) -> str:
    return " to ".join(map(dollars, values))


def plan(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    examples: int = 1,
    allow_hosts: Collection[str] = (),
) -> Plan:
    """Check a study in full, and size it. `examples` is how many exact prompts to give."""
    survey, folder = survey_in(study, out)
    grid, spec = survey.grid, survey.study.spec
    options = read_options(allow_hosts=allow_hosts)
    warnings = grid.warnings()
    for model in spec.models:
        warnings += cautions(model, spec.repeats)
        if (variable := key_variable(model, options.allow_hosts)) and not os.environ.get(variable):
            warnings.append(f"{variable} is not set. `run` will need it for {model.title}.")
    sizes = {"personas": grid.personas} | {f.name: len(f.levels) for f in survey.study.factors}
    sizes |= {"instruments": len(survey.study.instruments), "variants": len(survey.study.variants)}
    sizes |= {"models": len(spec.models), "repeats": spec.repeats}
    shown = [
        Example(task.labels, task.request.messages, task.request.schema)
        for task, _ in zip(survey.tasks(Shard()), range(examples), strict=False)
    ]
    return Plan(
        name=spec.name,
        out=folder,
        design=" × ".join(f"{name} ({size:,})" for name, size in sizes.items() if size > 1)
        or "one call",
        cells=grid.personas * grid.cells,
        respondents=grid.respondents,
        calls=grid.calls,
        answers=grid.answers,
        bought=_bought(survey, folder),
        estimates=tuple(_estimate(grid, c) for c in connect(survey, options, with_keys=False)),
        examples=tuple(shown),
        warnings=tuple(warnings),
    )


def _bought(survey: Survey, folder: Path) -> int:
    layout = Layout(folder)
    landed = Landed(layout.parts(survey.table, survey.manifest.edition))
    walk = Walk(survey, Ledger(layout), landed, ())
    for _ in walk.unlanded(Shard()):
        pass
    return walk.backlog.settled


def _estimate(grid: Grid, connection: Connection) -> Estimate:
    model, price, spec = connection.model, connection.price, grid.study.spec
    asked = grid.personas * grid.cells * spec.repeats
    context = float(grid.sizes.mean()) - float(grid.sizes[0, 0])
    rows = []
    for index, opening in enumerate(grid.openings):
        if opening.model is not model:
            continue
        request, ask = grid.prompt(0, 0, index).request, opening.form.ask
        size, earlier = size_of(request) + context, [0.0, 0.0]
        limit = token_limit(model, request.answer_tokens)
        for turn, page in enumerate(opening.pages):
            size += len(page.text) if turn else 0
            each = [n + _JSON_TOKENS * bool(page.schema) for n in _ANSWER_TOKENS[ask.explanation]]
            said = [min(limit, n * len(page.items)) for n in each]
            sent = [
                size / per + before for per, before in zip(_BYTES_A_TOKEN, earlier, strict=True)
            ]
            earlier = [before + n for before, n in zip(earlier, said, strict=True)]
            shareable = len(opening.pages) == 1 and not opening.form.is_shuffled
            rows.append((*sent, said[0], limit if may_reason(model) else said[1], limit, shareable))
    calls = pl.DataFrame(rows, ["in0", "in1", "out0", "out1", "limit", "shareable"], orient="row")
    sums = {name: asked * float(calls[name].sum()) for name in calls.columns}
    sent_range, said_range = (sums["in0"], sums["in1"]), (sums["out0"], sums["out1"])
    cost = ceiling = None
    savings: dict[str, Range] = {}
    if price:
        low, high = (
            (i * price.input + o * price.output) / 1e6
            for i, o in zip(sent_range, said_range, strict=True)
        )
        cost = (low, high)
        ceiling = (1 + spec.reasks) * most_cost(price, sums["in1"], sums["limit"])
        shared = calls.filter("shareable")
        n = min(spec.repeats, model.n if model.n > 1 else 10)
        if n > 1 and shared.height and price.input and model.backend == "openai":
            part = asked * (1 - 1 / n) * price.input / 1e6
            title = f"`n: {model.n}` (set)" if model.n > 1 else f"`n: {n}`, if the model takes it"
            savings[title] = (part * float(shared["in0"].sum()), part * float(shared["in1"].sum()))
    return Estimate(
        model.title, connection.backend.method, asked * calls.height, sent_range, said_range,
        max(calls["limit"]), cost, ceiling, savings,
    )  # fmt: skip
