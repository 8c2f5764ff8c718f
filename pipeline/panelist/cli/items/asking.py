"""What the item lab's commands that call a model share: naming it, and saying how it went."""

import json
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from panelist.analysis.result import Result, Results
from panelist.cli.analyze.common import show
from panelist.cli.options import out_option, output_options, pairs_option, together
from panelist.cli.output import echo
from panelist.cli.study import run_options
from panelist.errors import InputError, did_you_mean
from panelist.itemlab.jobs.models import read_models
from panelist.itemlab.jobs.running import LabResult, Preview

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace a file that differs.")
where_option = click.option(
    "--where", metavar="SQL", help='Choose generated items, as with "duplicate_of IS NULL".'
)


def _params(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    params = {}
    for key, value in pairs:
        try:
            params[key] = json.loads(value)
        except ValueError:
            params[key] = value
    return params


def _price(_: Any, __: Any, text: str | None) -> dict[str, float] | None:
    try:
        return (
            dict(zip(("input", "output"), map(float, text.split(",")), strict=True))
            if text
            else None
        )
    except ValueError:
        raise click.BadParameter("write two prices, as in 0.5,1.5.") from None


_model_options = together(
    click.option("--model", "names", multiple=True, metavar="NAME", help="The model to ask."),
    click.option("--base-url", metavar="URL", help="Its endpoint.  [default: the provider's own]"),
    click.option("--backend", type=click.Choice(["openai", "anthropic", "embedded"])),
    click.option("--api-key-env", metavar="NAME", help="The variable that holds its key."),
    pairs_option(
        "--param", "params", metavar="KEY=VALUE", read=_params, help="A sampling setting."
    ),
    click.option("--price", metavar="IN,OUT", callback=_price, help="USD per million tokens."),
    click.option(
        "--models-from",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Take the models of a study or YAML file; --model then chooses among them.",
    ),
    click.option(
        "--schema/--no-schema", default=True, help="Have the server enforce the reply's form."
    ),
    click.option("--plan", is_flag=True, help="Show prompts, calls and cost, and send nothing."),
)


def asking(reasks: int, out: str = "") -> Callable[[Callable[..., Result]], Callable[..., None]]:
    """Give a command `models` and the options of a run, and print the result that it returns.

    It exits 1 if work remains, other than another shard's, or if it failed. `out` is the help for a
    folder whose default is not the usual one.
    """
    folder = click.option("--out", type=click.Path(path_type=Path), help=out) if out else out_option

    def decorate(command: Callable[..., Result]) -> Callable[..., None]:
        @_model_options
        @click.option(
            "--reasks", default=reasks, show_default=True, help="Re-asks of an unusable reply."
        )
        @together(folder, overwrite_option, output_options, run_options)
        @wraps(command)
        def run(as_json: bool, save: Path | None, **arguments: Any) -> None:
            models = _pop_models(arguments)
            result = command(models=models, **arguments)
            if isinstance(result, Preview) and not as_json:
                for prompt in result.prompts:
                    echo(f"[user]\n{prompt}\n")
            show(Results([result]), as_json, save)
            if isinstance(result, LabResult) and (result.stopped or result.failed):
                sys.exit(1)

        return run

    return decorate


def _pop_models(arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """Take the model's options out of `arguments`. They override those of a file."""
    names, file, params = (arguments.pop(key) for key in ("names", "models_from", "params"))
    keys = ("base_url", "backend", "api_key_env", "price")
    given = {key: value for key in keys if (value := arguments.pop(key)) is not None}
    entries = [{"name": name} for name in names]
    if file:
        known = {m.title: m.model_dump(exclude_defaults=True) for m in read_models(file)}
        for name in (name for name in names if name not in known):
            raise InputError(
                f"{file} has no model '{name}'.", did_you_mean(name, known), place=file
            )
        entries = [known[name] for name in names or known]
    if not entries and (given or params):
        raise InputError("Name the model too, with --model NAME.")
    return [
        entry | given | {"params": {**dict(entry.get("params", {})), **params}} for entry in entries
    ]
