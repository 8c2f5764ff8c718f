"""A command group that imports a command only to run it, so that help starts at once."""

from functools import partial
from importlib import import_module
from typing import Any

import click

from panelist.cli.flags import with_flags
from panelist.errors import rewording


class LazyGroup(click.Group):
    """`table` gives each command's `module:function` under `panelist.cli`, and its line of help."""

    def __init__(self, *args: Any, table: dict[str, tuple[str, str]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.table = table
        # Stand-ins carry the help lines, and let click suggest a name after a typo.
        for name, (_, line) in table.items():
            self.add_command(click.Command(name, short_help=line))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.table)

    def load(self, name: str) -> click.Command:
        module, function = self.table[name][0].split(":")
        self.add_command(getattr(import_module(f"panelist.cli.{module}"), function), name)
        return self.commands[name]

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in self.table:
            rewording.set(partial(with_flags, options=self.load(args[0]).params))
        return super().resolve_command(ctx, args)
