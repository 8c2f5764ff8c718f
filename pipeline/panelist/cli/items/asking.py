"""What the item lab's commands that call a model share: naming it, and saying how it went."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from panelist.analysis.result import Results
from panelist.cli.analyze.common import output_options, show
from panelist.cli.output import echo
from panelist.cli.study import run_options
from panelist.errors import InputError, did_you_mean
from panelist.itemlab.jobs.models import read_models
from panelist.itemlab.jobs.running import LabResult, Preview

FILE = click.Path(dir_okay=False, path_type=Path)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace a file that differs.")
where_option = click.option(
    "--where", metavar="SQL", help='Choose generated items, as with "duplicate_of IS NULL".'
)


def _params(_: Any, __: Any, texts: tuple[str, ...]) -> dict[str, Any]:
    params = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise click.BadParameter("write a setting and its value, as in temperature=0.7.")
        try:
            params[key.strip()] = json.loads(value)
        except ValueError:
            params[key.strip()] = value.strip()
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


_OPTIONS = (
    click.option("--model", "names", multiple=True, metavar="NAME", help="The model to ask."),
    click.option("--base-url", metavar="URL", help="Its endpoint.  [default: the provider's own]"),
    click.option("--backend", type=click.Choice(["openai", "anthropic", "embedded"])),
    click.option("--api-key-env", metavar="NAME", help="The variable that holds its key."),
    click.option(
        "--param",
        "params",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_params,
        help="A sampling setting; may be repeated.",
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
    click.option(
        "--out", type=click.Path(path_type=Path), help="The dataset's folder.  [default: data/NAME]"
    ),
    overwrite_option,
    output_options,
    run_options,
)


def asking_options(reasks: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        again = click.option(
            "--reasks", default=reasks, show_default=True, help="Re-asks of an unusable reply."
        )
        for option in reversed((*_OPTIONS[:8], again, *_OPTIONS[8:])):
            command = option(command)
        return command

    return decorate


def pop_models(arguments: dict[str, Any]) -> list[dict[str, Any]]:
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


def finish(result: LabResult | Preview, as_json: bool, save: Path | None) -> None:
    """Print a result. Exits 1 if work remains, other than another shard's, or if it failed."""
    if isinstance(result, Preview) and not as_json:
        for prompt in result.prompts:
            echo(f"[user]\n{prompt}\n")
    show(Results([result]), as_json=as_json, save=save)
    if isinstance(result, LabResult) and (result.stopped or result.failed):
        sys.exit(1)
