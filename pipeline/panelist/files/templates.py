"""Sandboxed Jinja templates. Data that a template prints is never itself a template."""

import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from panelist.errors import InputError, did_you_mean
from panelist.files.bundled import Library
from panelist.files.text import read_text

MAX_PROMPT = 2_000_000
MAX_ROUNDS = 1_000_000
MAX_TAGS = 10_000
# A study from a stranger must not be able to put a key file in a prompt.
ENDINGS = (".j2", ".jinja", ".jinja2", ".txt", ".md", ".prompt")


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**"))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        sizes = [len(side) if hasattr(side, "__len__") else abs(side) for side in (left, right)]
        repeats = operator == "*" and any(hasattr(side, "__len__") for side in (left, right))
        if sizes[0] * sizes[1] > MAX_PROMPT and (repeats or operator == "**"):
            raise OverflowError("the result is too large")
        return super().call_binop(context, operator, left, right)

    def make_globals(self, d: Any) -> dict[str, Any]:
        # Jinja's ChainMap is copied at every render, which takes a third of the time.
        return {**self.globals, **(d or {})}

    def compile(self, source: Any, name: Any = None, *more: Any) -> Any:
        """Jinja's sandbox limits what a template can reach, but not how long it runs."""
        if source.count("{{") + source.count("{%") > MAX_TAGS:
            raise InputError(f"a template is over the limit of {MAX_TAGS:,} tags.")
        tree = self.parse(source, name)
        for loop in tree.find_all(nodes.For):
            loop.iter = nodes.Filter(loop.iter, "_counted", [], [], None, None, lineno=loop.lineno)
        return super().compile(tree, name, *more)


@jinja2.pass_context
def _counted(context: Context, values: Iterable[Any]) -> list[Any]:
    listed, rounds = list(values), context.get("_rounds", [0])
    rounds[0] += len(listed)
    if rounds[0] > MAX_ROUNDS:
        raise OverflowError(f"the loops are over the limit of {MAX_ROUNDS:,} rounds")
    return listed


@dataclass(frozen=True)
class Template:
    """`first_line` is where the text starts in the file `name`."""

    name: str
    first_line: int
    compiled: jinja2.Template

    def render(self, variables: dict[str, Any]) -> str:
        try:
            pieces, size = [], 0
            for piece in self.compiled.generate(variables, _rounds=[0]):
                pieces.append(piece)
                if (size := size + len(piece)) > MAX_PROMPT:
                    raise OverflowError(f"the prompt is over {MAX_PROMPT:,} characters")
        except InputError:
            raise
        except Exception as error:  # A template's expressions can raise anything.
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno or 1 for frame in frames if frame.filename == "<template>"]
            place = f"{self.name}, line {self.first_line + (lines[0] if lines else 1) - 1}"
            cause = str(error).rstrip(".") or type(error).__name__
            if cause.endswith("' is undefined"):
                cause += f". {did_you_mean(cause.split(chr(39))[1], variables).rstrip('.')}"
            raise InputError(f"{cause}{'' if '?' in cause else '.'}", place=place) from None
        return "".join(pieces).strip()


class Templates:
    """A study's text files. `files` holds each one read, so that the study can travel whole."""

    def __init__(self, folder: Path, library: Library, files: dict[str, str]) -> None:
        self.folder, self.library, self.files = folder, library, dict(files)
        self._sandbox = _Sandbox(
            loader=jinja2.FunctionLoader(self.text),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._sandbox.filters["_counted"] = _counted
        # Neither may bring chance into a prompt, or it would be bought again on every run.
        del self._sandbox.filters["random"], self._sandbox.globals["lipsum"]

    def text(self, name: str) -> str:
        """A file's text, by its path from the study or its bundled name."""
        if name not in self.files:
            path = self.library.locate("prompts", name, self.folder)
            real = path.resolve()
            if real.suffix.lower() not in ENDINGS or real.name.startswith("."):
                raise InputError(f"a prompt file must end in {', '.join(ENDINGS)}.", place=path)
            self.files[name] = read_text(path)
        return self.files[name]

    def file(self, name: str) -> Template:
        return self.inline(self.text(name), name, 1)

    def inline(self, source: str, name: str, first_line: int) -> Template:
        try:
            return Template(name, first_line, self._sandbox.from_string(source))
        except jinja2.TemplateSyntaxError as error:
            raise InputError(
                f"{error.message} Check each {{{{ }}}} and {{% %}}; wrap literal braces in {{% raw "
                "%}…{% endraw %}.",
                place=f"{name}, line {first_line + error.lineno - 1}",
            ) from None
        except RecursionError:
            raise InputError("the template is nested too deeply.", place=name) from None
