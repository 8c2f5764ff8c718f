"""What a study would send and cost, worked out without a call."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from panelist.dataset.shard import Shard
from panelist.dataset.status import dollars
from panelist.design.assignment_settings import between_factors, sampled_factors
from panelist.design.personas.weighting import WeightSummary
from panelist.design.prompts.panel import WaveTurn
from panelist.design.prompts.request import Message
from panelist.design.prompts.wave_examples import later_waves
from panelist.design.study import Study
from panelist.engine.connection import connect
from panelist.engine.cost.estimate import CostEstimate, Range
from panelist.engine.options import read_options
from panelist.engine.resume import count_bought
from panelist.fieldwork.detectable import DetectableEffect, detectable_effects
from panelist.fieldwork.estimate import estimate
from panelist.fieldwork.job import StudyJob
from panelist.fieldwork.run import job_in
from panelist.fieldwork.sample_path import SamplePath, sample_paths
from panelist.llm.hosts import Destination, destinations, refusals
from panelist.llm.keys import missing_keys


@dataclass(frozen=True)
class Example:
    """One prompt, exactly as the model will get it.

    `messages` are its turns, `labels` say whose prompt it is and in which condition, and `schema`
    is the strict form to which the reply is held, if any.
    """

    labels: dict[str, object]
    messages: tuple[Message, ...]
    schema: dict[str, object] | None


@dataclass(frozen=True, repr=False)
class Plan:
    """The size and the cost of a study.

    `design` describes it in a line, and `cells` is the number of personas times the cells of each.
    `bought` counts the calls that the dataset in `out` already has, or has waiting in batches. If a
    survey's flow skips items, the study takes from `fewest_calls` to `calls`, and `answers` counts
    the skipped items too. `estimates` has each model's cost, `examples` the prompts, and `paths`
    one way through each flow.
    """

    name: str
    out: Path
    design: str
    cells: int
    respondents: int
    calls: int
    answers: int
    bought: int
    estimates: tuple[CostEstimate, ...]
    destinations: tuple[Destination, ...]
    examples: tuple[Example, ...]
    warnings: tuple[str, ...]
    detectable: tuple[DetectableEffect, ...] = ()
    weights: tuple[WeightSummary, ...] = ()
    fewest_calls: int = 0
    paths: tuple[SamplePath, ...] = ()

    def lines(self) -> list[str]:
        lines = [
            f"Study {self.name}: {self.design}",
            f"{self.respondents:,} respondents, {_count(self.fewest_calls, self.calls)} calls, "
            f"{'up to ' if self.paths else ''}{self.answers:,} answers.",
            *map(str, self.weights),
        ]
        if self.bought:
            is_known = self.fewest_calls == self.calls
            left = f"; {self.calls - self.bought:,} are left to buy" if is_known else ""
            lines.append(
                f"{self.out} has {self.bought:,} of these calls{left}. The figures below are for "
                "the whole study."
            )
        if self.detectable:
            lines += ["", "The smallest effect that is found with 80% power:"]
            lines += [one.sentence() for one in self.detectable]
        for e in self.estimates:
            lines += [
                "",
                f"{e.model}: {_count(e.fewest_calls, e.calls)} calls. {e.method}",
                f"  Tokens: {_span(e.input_tokens)} in, {_span(e.output_tokens)} out; "
                f"at most {e.token_limit:,} a reply.",
            ]
            if e.cost is None or e.ceiling is None:
                lines.append("  Cost: unknown. Add `price: {input: …, output: …}` to the model.")
            elif e.ceiling:
                lines.append(
                    f"  Cost: {_money(e.cost)}. If every reply ran to the limit and was asked "
                    f"again: {dollars(e.ceiling)}. `budget=` sets a hard cap."
                )
            else:
                lines.append("  Cost: $0.00.")
            lines += [f"  {saving}: saves {_money(worth)}." for saving, worth in e.savings.items()]
        lines += ["", *(one.sentence() for one in self.destinations)] if self.destinations else []
        return lines + [f"Warning: {warning}" for warning in self.warnings]

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def _count(fewest: int | None, most: int) -> str:
    return f"{most:,}" if fewest in (None, most) else f"{fewest:,} to {most:,}"


def _span(values: Range) -> str:
    return " to ".join(f"{float(f'{value:.2g}'):,.0f}" for value in values)


def _money(values: Range) -> str:
    return " to ".join(map(dollars, values)) if any(values) else "nothing"


def plan(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    examples: int = 1,
    allow_hosts: Collection[str] = (),
) -> Plan:
    """Is the study free of mistakes, and what will it cost? This finds out, and sends nothing.

    - `study` is a `Study`, a study's file or folder, or the name of a bundled study.
    - `out` is the dataset's folder, as in `run`. The plan counts the calls that it already has.
    - `examples` is the number of prompts to show exactly as the model will get them. In a study
      with waves, each is followed by the first prompt of every later wave, after made-up answers.
    - `allow_hosts` names servers to treat as trusted in this plan, as `run` would with the same
      keyword.

    It returns a `Plan`, which you can print. A mistake in the study raises `InputError`.
    """
    return plan_job(*job_in(study, out), examples=examples, allow_hosts=allow_hosts)


def _assigned(study: Study) -> str:
    """The factors that are not crossed, as the end of the line on the design."""
    spec, factors = study.spec, study.factors
    kinds = {
        "between personas": between_factors(spec.between, factors),
        "vignettes from": sampled_factors(spec.vignettes, spec.between, factors),
    }
    return "".join(
        f"; {kind}: " + " × ".join(f"{factor.name} ({len(factor.levels):,})" for factor in own)
        for kind, own in kinds.items()
        if own
    )


def plan_job(
    job: StudyJob, folder: Path, *, examples: int = 1, allow_hosts: Collection[str] = ()
) -> Plan:
    grid, spec = job.grid, job.study.spec
    options = read_options(allow_hosts=allow_hosts)
    sent = destinations(spec.models, job.outside, options.allow_hosts)
    warnings = job.warnings() + refusals(sent)
    for model in spec.models:
        warnings += missing_keys(model)
    sizes = {"personas": grid.personas, "vignettes": job.study.assignment.vignettes}
    sizes |= {factor.name: len(factor.levels) for factor in grid.contexts.crossed}
    sizes |= (
        {"waves": len(spec.waves)} if spec.waves else {"instruments": len(job.study.instruments)}
    )
    sizes |= {"variants": len(job.study.variants)}
    sizes |= {"models": len(spec.models), "repeats": spec.repeats}
    design = " × ".join(f"{name} ({size:,})" for name, size in sizes.items() if size > 1)
    connections = {c.model.title: c for c in connect(job, options, with_keys=False)}
    shown = []
    for task in islice(job.tasks(Shard()), examples):
        turn, panel = task.detail, job.panel
        later = later_waves(panel, turn) if panel and isinstance(turn, WaveTurn) else ()
        for one in (turn.turn if isinstance(turn, WaveTurn) else turn, *later):
            read = connections[task.model.title].backend.model_input(one.request)
            shown.append(Example(one.labels, read.messages, read.schema))
    design_effect = max((own.design_effect for own in job.weights), default=1)
    return Plan(
        name=spec.name,
        out=folder,
        design=(design or "one call") + _assigned(job.study),
        cells=grid.personas * grid.cells,
        respondents=grid.respondents,
        calls=grid.calls,
        answers=grid.answers,
        bought=count_bought(job, folder),
        fewest_calls=grid.fewest_calls,
        paths=tuple(sample_paths(grid)),
        estimates=tuple(estimate(job, c) for c in connections.values()),
        destinations=tuple(sent),
        examples=tuple(shown),
        warnings=tuple(warnings),
        detectable=tuple(detectable_effects(grid, design_effect)),
        weights=job.weights,
    )
