"""Sandboxed Jinja templates. Data that a template prints is never itself a template."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from jinja2.runtime import Context

from panelist.errors import InputError, did_you_mean
from panelist.files.bundled import Library, is_within
from panelist.files.sandbox import Sandbox
from panelist.files.template_limits import RenderBudget, TemplateLimitError, budget, concat
from panelist.files.text import read_text

_SIMPLIFY = "Look for a loop, a macro or a width that runs away."
# A study from a stranger must not be able to put a key file in a prompt.
ENDINGS = (".j2", ".jinja", ".jinja2", ".txt", ".md", ".prompt")


@dataclass(frozen=True)
class Template:
    """`first_line` is where the text starts in the file `name`, and `steps` its length."""

    name: str
    first_line: int
    compiled: jinja2.Template
    steps: int

    def render(self, variables: dict[str, Any]) -> str:
        outer = budget.get()
        token = budget.set(outer or RenderBudget())
        try:
            if outer:
                outer.call(self.steps)
            return self._rendered(variables).strip()
        except Exception as error:  # A template's expressions can raise anything.
            if isinstance(error, InputError) and (error.place or type(error) is InputError):
                raise
            raise self._explained(error, variables) from None
        finally:
            budget.reset(token)

    def _rendered(self, variables: dict[str, Any]) -> str:
        """As Jinja's `render`, without its two copies of the variables."""
        compiled = self.compiled
        names = {**compiled.globals, **variables}
        context = Context(compiled.environment, names, None, compiled.blocks)
        try:
            return concat(compiled.root_render_func(context))
        except Exception:
            compiled.environment.handle_exception()

    def _explained(self, error: Exception, variables: dict[str, Any]) -> InputError:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno or 1 for frame in frames if frame.filename == "<template>"]
        place = f"{self.name}, line {self.first_line + (lines[0] if lines else 1) - 1}"
        if isinstance(error, RecursionError):
            error = TemplateLimitError("the template is over the limit of nested calls.")
        if isinstance(error, TemplateLimitError):
            return TemplateLimitError(error.problem, _SIMPLIFY, place=place)
        cause = str(error).rstrip(".") or type(error).__name__
        if cause.endswith("' is undefined"):
            cause += f". {did_you_mean(cause.split(chr(39))[1], variables).rstrip('.')}"
        return InputError(f"{cause}{'' if '?' in cause else '.'}", place=place)


class Templates:
    """A study's text files. `files` holds each one read, so that the study can travel whole."""

    def __init__(
        self,
        folder: Path,
        library: Library,
        files: dict[str, str],
        tests: dict[str, Any] | None = None,
    ) -> None:
        """`tests` are further words that may follow `is`."""
        self.folder, self.library, self.files = folder, library, dict(files)
        self._is_sealed = False
        self._sandbox = Sandbox(self.text)
        self._sandbox.tests |= tests or {}

    def text(self, name: str) -> str:
        """A file's text, by its path from the study or its bundled name."""
        if name not in self.files:
            path = self.library.locate("prompts", name, self.folder)
            real = path.resolve()
            if real.suffix.lower() not in ENDINGS or real.name.startswith("."):
                raise InputError(f"a prompt file must end in {', '.join(ENDINGS)}.", place=path)
            is_own = self.library.used.get(f"prompts/{path.name}") == path and not path.is_symlink()
            if self._is_sealed and not (is_own or is_within(path, self.folder)):
                raise InputError(
                    "only some prompts include this file, which is outside the study's folder.",
                    "Move it there.",
                    place=path,
                )
            self.files[name] = read_text(path)
        return self.files[name]

    def seal(self) -> list[Path]:
        """The files read from outside the folder. No template can add to them after this."""
        self._is_sealed = True
        return self.library.outside(self.folder)

    def file(self, name: str) -> Template:
        return self.inline(self.text(name), name, 1)

    def inline(self, source: str, name: str, first_line: int) -> Template:
        try:
            return Template(name, first_line, self._sandbox.from_string(source), len(source))
        except jinja2.TemplateSyntaxError as error:
            raise InputError(
                f"{error.message} Check each {{{{ }}}} and {{% %}}; wrap literal braces in {{% raw "
                "%}…{% endraw %}.",
                place=f"{name}, line {first_line + error.lineno - 1}",
            ) from None
        except TemplateLimitError as error:
            raise error.at(f"{name}, line {first_line}") from None
        except (RecursionError, SyntaxError, MemoryError):  # Python's own parser gives up.
            raise InputError("the template is nested too deeply.", place=name) from None
