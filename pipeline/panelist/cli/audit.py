"""`audit`."""

import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from panelist.analysis.result import Results, group_name
from panelist.cli import options
from panelist.cli.output import save_tables, say, show_json, show_table
from panelist.cli.study import run_options
from panelist.dataset.dataset import Dataset
from panelist.dataset.layout import MANIFEST
from panelist.engine.stops import RunStopped
from panelist.errors import InputError
from panelist.fieldwork.run import study_in
from panelist.importing.survey.survey import Survey
from panelist.validity import protocol
from panelist.validity.criteria import PROTOCOLS
from panelist.validity.verdict import Verdict
from panelist.validity.word_lists import task_scores, tasks_of


@click.command()
@click.argument("source")
@options.out_option
@click.option("--plan", is_flag=True, help="Price a study's audit, and send nothing.")
@click.option("--instrument", metavar="NAME", help="The instrument to judge.  [default: the first]")
@click.option("--scale", metavar="NAME", help="The score to judge: total, a subscale, or each.")
@click.option("--alternate", metavar="NAME", help="The reworded instrument, or its variant.")
@click.option("--reordered", metavar="NAME", help="The variant whose options were reordered.")
@click.option("--convergent", metavar="NAME", help="The instrument for convergent validity.")
@click.option(
    "--protocol",
    type=click.Choice(list(PROTOCOLS), case_sensitive=False),
    help="The rules that give the outcomes.  [default: the study's, or panelist]",
)
@options.by_option
@options.where_option
@click.option("--boot", type=int, default=1000, show_default=True, help="Most replicates for α.")
@options.seed_option
@options.output_options
@run_options
@options.table_options
@click.option("--as-answered", is_flag=True, help="Table: reverse keys are not yet applied.")
def audit(source: str, as_json: bool, save: Path | None, as_answered: bool, **given: Any) -> None:
    """Judge whether answers are reliable and then valid, for each model and context.

    SOURCE is a study, whose variants are derived, priced and run; or existing answers: a dataset,
    a table with a variant column, or a folder of tables named MODEL__CONTEXT__FORM.
    """
    declared = options.declarations(given)
    if as_answered and declared.get("keyed"):
        raise InputError("Give only one of --keyed and --as-answered.")
    origin = click.get_current_context().get_parameter_source
    chosen = {name: v for name, v in given.items() if origin(name) is not ParameterSource.DEFAULT}
    chosen |= {"keyed": False} if as_answered else {}
    folder, is_study = Path(source), protocol.is_study(source)
    if declared and (is_study or (folder / MANIFEST).exists()):
        raise InputError(
            f"{source} is no table, so it takes no `{next(iter(declared))}=`.", place=source
        )
    if is_study and chosen.pop("plan", False):
        plan = protocol.audit(source, plan=True, **chosen)
        if as_json:
            show_json(plan)
        else:
            say(f"{plan!r}\n\nNothing was sent. Leave --plan out to run the audit.")
        return
    try:
        verdicts = protocol.audit(Survey(source, **declared) if declared else source, **chosen)
    except (RunStopped, KeyboardInterrupt) as stop:
        say(f"Stopped: {str(stop) or 'Interrupted.'}", err=True)
        say("There is no verdict yet. What was bought is kept; the command resumes.", err=True)
        sys.exit(1)
    _show(verdicts, as_json)
    if save:
        tables = verdicts.tables()
        folder = study_in(source, chosen.get("out"))[1] if is_study else folder
        if (folder / MANIFEST).exists():
            data = Dataset(folder)
            tables |= {f"Task {name}": task_scores(data, name) for name in tasks_of(data)}
        save_tables(tables, save)


def _show(verdicts: Results[Verdict], as_json: bool) -> None:
    if as_json:
        show_json(verdicts.to_dicts())
        return
    for title, table in verdicts.tables().items():
        show_table(table, title, max_rows=600)
    for verdict in verdicts:
        say("\n" + "\n".join(filter(None, [group_name(verdict.group), verdict.summary()])))
        for warning in verdict.warnings:
            say(f"  Warning: {warning}")
