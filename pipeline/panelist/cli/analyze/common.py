"""What the `analyze` commands share. A kind's command passes the arguments on and returns results:

    @click.command()
    @analysis
    @seed_option
    @boot_option
    def ega(**arguments: Any) -> Results[Any]:
        '''Its help.'''
        return run_ega(**arguments)

`analysis` gives it `source`, `instrument`, `where` and `by`, and deals with the table options,
--pool-models, --json and --save. A command of another shape uses `output_options` and `show`.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from panelist.analysis.result import Results, describe
from panelist.analysis.samples.source import Pooled, Source
from panelist.cli.declarations import declarations, table_options, with_options
from panelist.cli.output import say, show_json, show_table
from panelist.errors import InputError
from panelist.files.spreadsheet import write_tables
from panelist.importing.survey.survey import Survey

instrument_option = click.option(
    "--instrument", metavar="NAME", help="A bundled instrument, a file, or one of the dataset's."
)
where_option = click.option(
    "--where", metavar="SQL", help="Keep the rows that meet this, such as \"role = 'phd'\"."
)
by_option = click.option(
    "--by",
    metavar="A,B",
    multiple=True,
    callback=lambda context, option, values: ",".join(values),
    help="One analysis for each combination of these columns.",
)
_SEED: dict[str, Any] = {
    "type": click.IntRange(min=0),
    "default": 0,
    "show_default": True,
    "metavar": "N",
}
seed_option = click.option("--seed", help="Seeds whatever is random.", **_SEED)
boot_option = click.option(
    "--boot", default=0, metavar="N", help="Bootstrap replicates, such as 1000."
)
pool_option = click.option("--pool-models", is_flag=True, help="Treat all models as one sample.")
levels_option = click.option(
    "--levels", metavar="A,B", help="Compare only these levels, in this order."
)


def choice_option(flag: str, choices: Sequence[str], help: str) -> Any:
    """An option whose default is the first choice."""
    kind = click.Choice(choices, case_sensitive=False)
    return click.option(flag, type=kind, default=choices[0], show_default=True, help=help)


estimator_option = choice_option(
    "--estimator", ["MLR", "ML", "WLSMV"], "WLSMV treats the answers as ordered categories."
)
algorithm_option = choice_option(
    "--algorithm", ["walktrap", "louvain"], "How a network is cut into dimensions."
)


def output_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --json and --save, which arrive as `as_json` and `save`, for `show`."""
    folder = click.Path(file_okay=False, path_type=Path)
    save = click.option("--save", type=folder, metavar="DIR", help="Save each table as CSV here.")
    as_json = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
    return as_json(save(command))


def analysis(command: Callable[..., Results[Any]]) -> Callable[..., None]:
    """Give a command SOURCE and the shared options, and print the results that it returns.

    It gets `seed` only if `seed_option` stands below this; otherwise --seed is taken and unused.
    """
    seeded = any(option.name == "seed" for option in getattr(command, "__click_params__", ()))

    @wraps(command)
    def run(source: str, pool_models: bool, as_json: bool, save: Path | None, **rest: Any) -> None:
        named = declared(source, declarations(rest))
        results = command(source=Pooled(named) if pool_models else named, **rest)
        show(results, as_json=as_json, save=save)

    options: list[Callable[..., Any]] = [
        click.argument("source"),
        instrument_option,
        where_option,
        by_option,
        pool_option,
        output_options,
        table_options,
    ]
    if not seeded:
        options.append(click.option("--seed", expose_value=False, hidden=True, **_SEED))
    return with_options(run, options)


def declared(source: str, given: dict[str, Any]) -> Source:
    """SOURCE with the declarations that `declarations` found."""
    if given and Path(source).is_dir():
        raise InputError(
            f"{source} is a dataset, so it takes no declarations for a table ({', '.join(given)}).",
            place=source,
        )
    return Survey(source, **given) if given else source


def show(results: Results[Any], *, as_json: bool = False, save: Path | None = None) -> None:
    """Print results as JSON, or as tables followed by each finding and its warnings."""
    if as_json:
        show_json(results.to_dicts())
    elif results:
        for title, table in results.tables().items():
            show_table(table, title)
        say()
        shared = [w for w in results[0].warnings if all(w in r.warnings for r in results)]
        once = [f"  Warning: {warning}" for warning in shared] if len(results) > 1 else []
        for line in (line for result in results for line in describe(result) if line not in once):
            say(line)
        for warning in shared if once else ():
            say(f"Warning, for all of these: {warning}")
    if save:
        paths = write_tables(results.tables(), save)
        say(f"Saved {', '.join(path.name for path in paths)} in {save}.", err=True)
