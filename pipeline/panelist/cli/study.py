"""`init`, `plan` and `run`."""

import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from panelist.cli.dataset import show_status
from panelist.cli.options import json_option, out_option, together
from panelist.cli.output import echo, say, show_json
from panelist.dataset.status import status
from panelist.design.study import Study
from panelist.engine.options import RETRIES
from panelist.errors import quantity
from panelist.fieldwork import plan as planning
from panelist.fieldwork.run import job_in, run_job
from panelist.importing import new_study
from panelist.progress import waiting

_ALLOW_HOST = click.option(
    "--allow-host",
    "allow_hosts",
    multiple=True,
    metavar="HOST",
    help="Trust this host with keys, and with files from outside the study. A run remembers it.",
)
# The options of every command that calls a model; `read_options` takes them as they come.
run_options = together(
    click.option(
        "--concurrency", type=int, metavar="N", help="Requests in flight.  [default: automatic]"
    ),
    click.option(
        "--budget", type=float, metavar="USD", help="A hard cap on the dataset's whole cost."
    ),
    click.option("--batch", is_flag=True, help="Use the provider's batches: half price, 24 hours."),
    click.option(
        "--wait/--no-wait",
        default=True,
        help="Wait for open batches, or exit and collect them with a later run.",
    ),
    click.option(
        "--cancel-batches",
        is_flag=True,
        help="Cancel the open batches, keep what they have finished, and send nothing new.",
    ),
    click.option("--shard", metavar="I/N", help="Ask only part I of N of the respondents."),
    click.option(
        "--retry",
        multiple=True,
        metavar="CAUSE",
        help=f"Ask again the calls that ended so: {', '.join(RETRIES)}.",
    ),
    click.option("--max-tokens", type=int, metavar="N", help="This run's token limit for a reply."),
    click.option(
        "--yes",
        is_flag=True,
        help="Go on even if most stored replies are superseded, or an audit can give no verdict.",
    ),
    click.option(
        "--accept-loss",
        is_flag=True,
        help="Go on even if the dataset has lost a file, and buy again what it held.",
    ),
    click.option(
        "--keep-going",
        is_flag=True,
        help="Go on even if nearly all replies are unusable, or the served model changes.",
    ),
    _ALLOW_HOST,
    click.option(
        "--stall",
        type=click.FloatRange(0, min_open=True),
        default=900,
        show_default=True,
        metavar="SECONDS",
        help="Stop after this long without any reply.",
    ),
)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--from",
    "source",
    default="starter",
    metavar="STUDY",
    help="A study to start from, or a Qualtrics survey (.qsf).",
)
@json_option
def init(folder: Path, source: str, as_json: bool) -> None:
    """Make a study folder to edit, from the starter, a study or a Qualtrics survey."""
    found: dict[str, Any] = {}
    if new_study.is_qsf(source):
        from panelist.importing.qualtrics.convert import convert_qsf

        conversion = convert_qsf(source, folder)
        path, found = conversion.study, asdict(conversion) | {"held": conversion.held}
        if not as_json:
            echo(str(conversion))
    else:
        path = new_study.init(folder, source)
    if as_json:
        show_json(found | {"study": str(path)})
    else:
        say(f"Wrote {path}. Edit it, and then check it:\n  panelist plan {shlex.quote(str(path))}")


@click.command()
@click.argument("study")
@out_option
@click.option(
    "--prompts",
    type=click.IntRange(0),
    default=1,
    show_default=True,
    help="Exact prompts to print.",
)
@_ALLOW_HOST
@json_option
def plan(study: str, out: Path | None, prompts: int, allow_hosts: list[str], as_json: bool) -> None:
    """Check STUDY, and show its prompts, calls, tokens and cost. Nothing is sent."""
    with waiting("the plan"):
        found = planning.plan(study, out, examples=prompts, allow_hosts=allow_hosts)
    if as_json:
        show_json(found)
        return
    for example in found.examples:
        labels = {k: str(v)[:40] for k, v in example.labels.items() if k != "respondent_id"}
        echo("Prompt for " + ", ".join(f"{name} = {value}" for name, value in labels.items()))
        for role, content in example.messages:
            echo(f"\n[{role}]\n{content}")
        echo(f"\n[schema]\n{json.dumps(example.schema)}\n" if example.schema else "")
    for path in found.paths:
        echo("\n".join([*path.lines(), ""]))
    say("\n".join(found.lines()))
    where = f" --out {shlex.quote(str(out))}" if out else ""
    say(f"\nNext:\n  panelist run {shlex.quote(study)}{where}")


@click.command()
@click.argument("study")
@out_option
@run_options
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT, or auto.")
@click.option("--workers", type=int, metavar="N", help="Shards on Ray.  [default: one a node]")
def run(study: str, out: Path | None, **options: Any) -> None:
    """Run STUDY, or resume it. Only what is missing is bought."""
    run_study(study, out, **options)


def run_study(study: str, out: Path | None, **options: Any) -> Path:
    """Run a study and say how it went. Exits 1 unless it is done."""
    with waiting("the prompts"):
        job, folder = job_in(study, out)
    outcome = run_job(job, folder, job.warnings(), **options)
    state, place = status(folder), shlex.quote(str(folder))
    reread = f", and read {outcome.reread:,} stored calls again" if outcome.reread else ""
    say(f"Sent {quantity(outcome.requests, 'request')}{reread}. The dataset is in {folder}.")
    say("\n".join(dict.fromkeys(job.manifest.methods.values())))
    show_status(state, every_cell=False)
    if outcome.stopped:
        say(f"\nStopped: {outcome.stopped}", err=True)
        say("All that was bought is kept. The same command resumes the run.", err=True)
        sys.exit(1)
    if shard := options.get("shard"):
        say(f"\nShard {shard} is done. The counts above are for the whole folder.")
    say("\nNext:")
    if state.lost:
        cap = "" if options.get("budget") is None else f" --budget {options['budget']:g}"
        say(f"  panelist run {shlex.quote(study)} --out {place}{cap} --retry failed")
    say(f"  panelist report {place}")
    say(f"  {_first_look(job.study, place)}")
    if state.lost and not state.answers:
        sys.exit(1)
    return folder


def _first_look(study: Study, place: str) -> str:
    """A command that has something to show for this kind of study."""
    spec, instruments = study.spec, study.instruments
    is_assigned = spec.between or spec.vignettes or any(one.recorded for one in instruments)
    has_codes = any(item.kind.is_code for one in instruments for item in one.items)
    if (is_assigned and has_codes) or any(one.conjoints for one in instruments):
        return f"panelist analyze effects {place}"
    if (spec.weights or spec.independent_personas) and has_codes:
        return f"panelist analyze topline {place}"
    if any(one.subscales.keys() - one.mixed_ranges.keys() for one in instruments):
        return f'panelist sql {place} "SELECT subscale, avg(total) FROM scores GROUP BY ALL"'
    query = "SELECT item, status, count(*) FROM answers GROUP BY ALL ORDER BY ALL"
    return f'panelist sql {place} "{query if instruments else "FROM calls LIMIT 5"}"'
