"""What the `analyze` commands share. A kind's command passes the arguments on and returns results:

    @analysis
    @seed_option
    @boot_option
    def ega(**arguments: Any) -> Results[Any]:
        '''Its help.'''
        return panelist.ega(**arguments)

`analysis` gives it `source`, `instrument`, `where` and `by`, and deals with the table options,
--pool-models, --json and --save. A command of another shape uses `output_options` and `show`.
"""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from panelist.analysis.result import Results, describe
from panelist.analysis.samples.source import Pooled, Source
from panelist.cli import options
from panelist.cli.output import save_tables, say, show_json, show_table
from panelist.errors import InputError
from panelist.importing.survey.survey import Survey


def analysis(command: Callable[..., Results[Any]]) -> click.Command:
    """Make a command with SOURCE and the shared options, which prints the results returned.

    It gets `seed` only if `seed_option` stands below this; otherwise --seed is taken and unused.
    """
    seeded = any(option.name == "seed" for option in getattr(command, "__click_params__", ()))
    unused_seed = click.option("--seed", expose_value=False, hidden=True, **options.SEED)

    @click.argument("source")
    @options.instrument_option
    @options.where_option
    @options.by_option
    @options.pool_option
    @options.output_options
    @options.table_options
    @wraps(command)
    def run(source: str, pool_models: bool, as_json: bool, save: Path | None, **rest: Any) -> None:
        named = declared(source, options.declarations(rest))
        show(command(source=Pooled(named) if pool_models else named, **rest), as_json, save)

    return click.command(run if seeded else unused_seed(run))


def declared(source: str, given: dict[str, Any]) -> Source:
    """SOURCE with the declarations that `declarations` found."""
    if given and Path(source).is_dir():
        raise InputError(
            f"{source} is a dataset, so it takes no declarations for a table ({', '.join(given)}).",
            place=source,
        )
    return Survey(source, **given) if given else source


def with_humans(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with what they declare about the human table moved into `human`."""
    table = {
        name: arguments.pop(f"human_{name}") for name in ("shift", "id", "missing", "encoding")
    }
    given = {name: value for name, value in table.items() if value not in (None, ())}
    if arguments["human"] is not None:
        return arguments | {"human": declared(arguments["human"], given)}
    if given or arguments["human_where"]:
        raise InputError(f"--human-{next(iter(given), 'where')} needs --human.")
    return arguments


def with_weights(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with `weight_options` as the keywords `weights`, `rake` and `trim`."""
    if arguments.pop("unweighted"):
        if arguments["weights"] or arguments.get("rake"):
            raise InputError("--unweighted cannot go with --weights or --rake.")
        arguments["weights"] = False
    if text := arguments.get("trim"):
        try:
            *low, high = map(float, text.split(",", 1))
        except ValueError:
            raise InputError(f"Write --trim as in 5 or 0.2,5, not as '{text}'.") from None
        arguments["trim"] = [*low, high] if low else high
    return arguments


def show(results: Results[Any], as_json: bool, save: Path | None) -> None:
    """Print results as JSON, or as tables followed by each finding and its warnings."""
    if as_json:
        show_json(results.to_dicts())
    elif results:
        for title, table in results.tables().items():
            if title not in results[0].saved_only:
                show_table(table, title)
            elif not save:
                say(f"\n{title}: {table.height:,} rows, which --save DIR writes.")
        say()
        shared = [w for w in results[0].warnings if all(w in r.warnings for r in results)]
        once = [f"  Warning: {warning}" for warning in shared] if len(results) > 1 else []
        for line in (line for result in results for line in describe(result) if line not in once):
            say(line)
        for warning in shared if once else ():
            say(f"Warning, for all of these: {warning}")
    if save:
        save_tables(results.tables(), save)
