"""The options that several commands share, and how their values are read."""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click

from panelist.errors import InputError

Command = Callable[..., Any]
FILE = click.Path(dir_okay=False, path_type=Path)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several of click's decorators as one. The help lists them in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), options[::-1], command)


def choice_option(flag: str, choices: Sequence[str], help: str) -> Any:
    """An option whose default is the first choice."""
    kind = click.Choice(choices, case_sensitive=False)
    return click.option(flag, type=kind, default=choices[0], show_default=True, help=help)


def list_option(*names: str, metavar: str = "A,B", **settings: Any) -> Any:
    """An option that may be repeated, and whose values arrive joined by commas."""
    settings["callback"] = lambda context, option, values: ",".join(values)
    return click.option(*names, multiple=True, metavar=metavar, **settings)


def pairs_option(*names: str, metavar: str, help: str, read: Command = dict) -> Any:
    """A repeatable option, such as A=B. `read` gets each value split as `metavar` is."""

    def split(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
        return read([parts(option, text) for text in texts])

    return click.option(
        *names, multiple=True, metavar=metavar, callback=split, help=f"{help} Repeatable."
    )


def parts(option: click.Parameter, text: str) -> tuple[str, ...]:
    """`text` split at the separators in the option's metavar, none of its parts empty."""
    found, separators = [text], re.findall("[:=]", option.metavar or "")
    # A label may hold the separator, and its code cannot.
    split = str.rsplit if option.name == "label" else str.split
    for separator in separators:
        found[-1:] = [part.strip() for part in split(found[-1], separator, 1)]
    if len(found) <= len(separators) or not all(found):
        raise InputError(f"Write {option.opts[0]} as {option.metavar}, not as '{text}'.")
    return tuple(found)


def _codes(pairs: list[tuple[str, str]]) -> dict[str, int]:
    for label, code in pairs:
        if not re.fullmatch(r"[+-]?\d{1,100}", code):
            raise InputError(
                f"--label '{label}={code}' must end in a whole number, as in 'Agree=4'."
            )
    return {label: int(code) for label, code in pairs}


def _human_levels(triples: list[tuple[str, str, str]]) -> dict[str, dict[str, str]]:
    levels: dict[str, dict[str, str]] = {}
    for name, value, level in triples:
        if levels.setdefault(name, {}).setdefault(value, level) != level:
            raise InputError(f"--human-level gives {name}:{value} two meanings.", "Keep one.")
    return levels


out_option = click.option(
    "--out", type=click.Path(path_type=Path), help="The dataset's folder.  [default: data/NAME]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
output_options = together(
    json_option,
    click.option(
        "--save",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="Save each table as CSV here.",
    ),
)
instrument_option = click.option(
    "--instrument", metavar="NAME", help="A bundled instrument, a file, or one of the dataset's."
)
where_option = click.option(
    "--where", metavar="SQL", help="Keep the rows that meet this, such as \"role = 'phd'\"."
)
by_option = list_option("--by", help="One analysis for each combination of these columns.")
SEED: dict[str, Any] = {"type": click.IntRange(0), "default": 0, "metavar": "N"}
seed_option = click.option("--seed", show_default=True, help="Seeds whatever is random.", **SEED)
boot_option = click.option(
    "--boot", default=0, metavar="N", help="Replicates for intervals, such as 1000."
)
unit_option = choice_option(
    "--unit", ["persona", "row"], "What intervals and tests count as independent."
)
kaiser_option = choice_option(
    "--kaiser", ["observed", "reference"], "The eigenvalues that the Kaiser criterion takes off."
)
pool_option = click.option("--pool-models", is_flag=True, help="Treat all models as one sample.")
levels_option = click.option(
    "--levels", metavar="A,B", help="Compare only these levels, in this order."
)
norms_option = click.option(
    "--norms", metavar="FILE", help="A table of word norms; default: Glasgow's."
)
estimator_option = choice_option(
    "--estimator", ["MLR", "ML", "WLSMV"], "WLSMV treats the answers as ordered categories."
)
algorithm_option = choice_option(
    "--algorithm", ["walktrap", "louvain"], "How a network is cut into dimensions."
)
table_options = together(
    list_option("--items", help="Table: the item columns, in order; patterns such as 'Q*' work."),
    pairs_option(
        "--column", "columns", metavar="ITEM=COLUMN", help="Table: the column that holds an item."
    ),
    pairs_option(
        "--label", metavar="TEXT=CODE", read=_codes, help="Table: the code of an answer's label."
    ),
    click.option(
        "--missing",
        multiple=True,
        metavar="VALUE",
        help="Table: a value that means no answer, such as -9. Repeatable.",
    ),
    list_option("--factors", help="Table: the columns that are experimental conditions."),
    click.option("--keyed", is_flag=True, help="Table: the scores are already reverse-keyed."),
    click.option("--shift", type=int, help="Table: add this to each code (-1: 1-4 to 0-3)."),
    click.option("--id", metavar="COLUMN", help="Table: the column that names respondents."),
    click.option("--sheet", metavar="NAME", help="Table: the sheet of a workbook to read."),
    click.option("--encoding", metavar="NAME", help="Table: its encoding, such as cp1252."),
)
surveys_option = click.option(
    "--surveys", metavar="FILE", help="For calibration, each item's survey: item, survey."
)
weight_column_options = together(
    click.option("--weights", metavar="COLUMN", help="The weights; by default the study's own."),
    click.option("--unweighted", is_flag=True, help="Leave the study's weights out."),
)
weight_options = together(
    weight_column_options,
    click.option("--rake", metavar="FILE", help="Rake to these targets: variable, level, share."),
    click.option("--trim", metavar="[MIN,]MAX", help="Bounds on raked weights, whose mean is 1."),
)
subgroup_options = together(
    pairs_option(
        "--human-column",
        "human_columns",
        metavar="COLUMN=HUMAN",
        help="A grouping column's name there, such as gender=sex.",
    ),
    pairs_option(
        "--human-level",
        "human_levels",
        metavar="COLUMN:HUMAN=LEVEL",
        read=_human_levels,
        help="What a human value means, such as gender:1=male.",
    ),
)


def human_options(*, required: bool) -> Callable[[Command], Command]:
    """The human table and how to read it, for `with_humans`."""
    return together(
        click.option(
            "--human", required=required, metavar="SOURCE", help="Human answers or totals."
        ),
        click.option("--human-where", metavar="SQL", help="Keep the humans who meet this."),
        click.option("--human-shift", type=int, help="Add this to each human item code."),
        click.option("--human-id", metavar="COLUMN", help="The column that names the humans."),
        click.option("--human-encoding", metavar="NAME", help="The human table's encoding."),
        click.option(
            "--human-missing",
            multiple=True,
            metavar="VALUE",
            help="A human value that means no answer, such as -9. Repeatable.",
        ),
    )


def declarations(arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove `table_options` from `arguments`, and return those given, as `Survey` takes them."""
    found = {
        name: [part.strip() for part in text.split(",")]
        for name in ("items", "factors")
        if (text := arguments.pop(name))
    }
    found |= {"labels": arguments.pop("label"), "missing": list(arguments.pop("missing"))}
    found |= {name: arguments.pop(name) for name in ("columns", "keyed", "id", "sheet", "encoding")}
    shift = arguments.pop("shift")
    return {k: v for k, v in found.items() if v} | ({} if shift is None else {"shift": shift})
