"""What a template may use of time and memory, and how that is counted.

A step is a character that is read or made. Whatever can make much from little, or take long over
little, is counted before it runs.
"""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sized
from contextvars import ContextVar
from typing import Any

from jinja2 import Undefined
from jinja2.environment import TemplateModule
from jinja2.runtime import LoopContext

from panelist.errors import InputError

MAX_TAGS = 10_000
MAX_TOKENS = 200_000
MAX_PROMPT = 2_000_000
MAX_DIGITS = 4_000
MAX_ROUNDS = 1_000_000
MAX_CALLS = 100_000
MAX_STEPS = 50_000_000
MAX_SECONDS = 5

# The steps of one operation, or of one entry of a list. They cover a text as long as SHORT.
ENTRY = 10
SHORT = 100
# Data up to this length is not counted where it is looked up, only where it is used.
LONG = 2_000
_STEPS_A_LOOK = 100_000


class TemplateLimitError(InputError):
    """Every persona would take as long to fail in the same way, so the rest are not tried."""


def over(limit: int, unit: str, what: str = "the template") -> TemplateLimitError:
    return TemplateLimitError(f"{what} is over the limit of {limit:,} {unit}.")


class RenderBudget:
    """What one prompt has used, with all that it includes and all the factors that it prints."""

    steps = rounds = calls = 0
    next_look = _STEPS_A_LOOK
    _since: float | None = None

    def look(self) -> None:
        if self.steps > MAX_STEPS:
            raise over(MAX_STEPS, "steps")
        # Some steps are slow. An ordinary prompt is done before the clock is first read.
        self.next_look, now = self.steps + _STEPS_A_LOOK, time.thread_time()
        self._since = self._since or now
        if now - self._since > MAX_SECONDS:
            raise over(MAX_SECONDS, "seconds")

    def loop(self, rounds: int, steps: int) -> None:
        self.rounds += rounds
        if self.rounds > MAX_ROUNDS:
            raise over(MAX_ROUNDS, "rounds of its loops")
        spend(rounds * steps)

    def call(self, steps: int) -> None:
        self.calls += 1
        if self.calls > MAX_CALLS:
            raise over(MAX_CALLS, "calls of macros, includes and factors")
        spend(steps)


budget: ContextVar[RenderBudget | None] = ContextVar("budget", default=None)


def spend(steps: int) -> None:
    if current := budget.get():
        current.steps += steps
        if current.steps >= current.next_look:
            current.look()


def check_size(size: int) -> None:
    if size > MAX_PROMPT:
        raise over(MAX_PROMPT, "characters", "a text or list")


def check_bits(bits: int) -> None:
    if bits > MAX_DIGITS * 10 // 3:
        raise over(MAX_DIGITS, "digits", "a number")


class _Listed(Iterator[Any]):
    """What a lazy filter gives, worked out in advance so that its size is known."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._values, total = [], 0
        for value in values:
            self._values.append(value)
            spend(size := ENTRY + size_of(value))
            check_size(total := total + size)
        self._rest = iter(self._values)

    def __next__(self) -> Any:
        return next(self._rest)

    def __repr__(self) -> str:
        return repr(self._values)


def size_of(value: Any) -> int:
    """About how many characters it prints as. What a list holds twice counts twice.

    Counting ends past the most that a template may make.
    """
    if type(value) is str:
        return len(value)
    if isinstance(value, int):
        return value.bit_length() // 3
    size, pending = 0, [value]
    while pending and size <= MAX_PROMPT:
        value = pending.pop()
        if type(value) is str or isinstance(value, (str, bytes)):
            size += len(value)
        elif isinstance(value, int):
            size += size_of(value)
        elif type(value) is dict:
            size += ENTRY * len(value)
            pending += (*value, *value.values())
        elif isinstance(value, range):
            size += len(value) * (ENTRY + size_of(value.start) + size_of(value.stop))
        elif isinstance(value, (list, tuple, Collection)) and not isinstance(value, Undefined):
            size += ENTRY * len(value)
            pending += value
            pending += value.values() if isinstance(value, Mapping) else ()
        elif isinstance(value, _Listed):
            pending.append(value._values)
        else:
            size += len(str(value) if isinstance(value, TemplateModule) else repr(value))
    return size


def read(value: Any) -> Any:
    """`value`, after counting one pass over it."""
    if (size := len(value) if type(value) is str else size_of(value)) > SHORT:
        spend(size)
    return value


def made(value: Any) -> Any:
    """`value`, if a template may make one so large."""
    if type(value) is str and len(value) <= SHORT:
        return value
    if isinstance(value, int):
        check_bits(value.bit_length())
    elif hasattr(type(value), "__next__") and isinstance(value, Iterable):
        return value if isinstance(value, LoopContext) else _Listed(value)
    if (size := size_of(value)) > SHORT:
        check_size(size)
        spend(size)
    return value


def printed(value: Any) -> str:
    text = value if isinstance(value, str) else str(value)
    if len(text) > SHORT:
        spend(len(text))
    return text


def concat(pieces: Iterable[str]) -> str:
    kept = list(pieces)
    if (size := sum(map(len, kept))) > SHORT:
        check_size(size)
        spend(size)
    return "".join(kept)


def widths(spec: str) -> int:
    """The steps for the widths in a format such as `>10.2f`."""
    return ENTRY * sum(int(digits.lstrip("0")[:12] or 0) for digits in re.findall(r"\d+", spec))


def _widest(_: Any, *arguments: Any) -> int:
    return ENTRY * max((abs(one) for one in arguments if isinstance(one, int)), default=0)


def _breadth(arguments: Iterable[Any]) -> int:
    return sum(abs(one) if isinstance(one, int) else size_of(one) for one in arguments)


def _entries(values: Any) -> int:
    if isinstance(values, _Listed):
        return len(values._values)
    if isinstance(values, Sized):
        return len(values)
    return sum(1 for _ in values) if isinstance(values, Iterable) else 0


def _each(values: Any, *arguments: Any) -> int:
    return _entries(values) * sum(map(size_of, arguments))


def _replaced(text: Any, *arguments: Any) -> int:
    # By keyword, the old and the new text can come in either order.
    old, new = arguments[:2]
    if type(text) is type(old) is type(new) is str and len(old) + len(new) < ENTRY:
        return len(text) + ENTRY
    text, *parts = (x if isinstance(text, bytes) else str(x) for x in (text, *arguments[:3]))
    parts = [part for part in parts if isinstance(part, str | bytes)]
    return max(map(text.count, parts), default=0) * max(map(len, parts), default=0)


def _rounded(value: Any, *arguments: Any) -> int:
    check_bits(3 * (places := _widest(None, *arguments) // ENTRY))
    # Rounding up multiplies, which repeats a text.
    return ENTRY * len(value) * 10**places if isinstance(value, Sized) else 0


def percent(form: Any, *values: Any) -> int:
    """The steps that `form % values` may take."""
    if not isinstance(form, str | bytes):
        return 0
    text = form if isinstance(form, str) else form.decode("latin-1")
    values = (*values, *(inner for one in values if isinstance(one, tuple) for inner in one))
    specs = " ".join(re.findall(r"[%)][-+ #]*([\d*.]+)", text))
    return (
        text.count("%(") * (LONG + size_of(values))
        + widths(specs)
        + specs.count("*") * _widest(0, *values)
    )


def _named(names: str, steps: Callable[..., int]) -> dict[str, Callable[..., int]]:
    return dict.fromkeys(names.split(), steps)


# The filters, tests and methods whose work can outgrow what they are given, and a bound on it.
STEPS: dict[str, Callable[..., int]] = {
    **_named("center ljust rjust zfill batch slice to_bytes", _widest),
    **_named("divisibleby even odd", percent),
    **_named("groupby join map max min rejectattr selectattr sort unique", _each),
    **_named("strip lstrip rstrip rfind rindex rpartition rsplit", _each),
    **_named("encode decode urlize", lambda text, *more: size_of([text, *more]) ** 2),
    **_named("pprint striptags", lambda value: size_of(value) ** 2 // 100),
    "expandtabs": lambda text, *more: len(text) * _breadth(more),
    "format": lambda form, *values: percent(str(form), *values),
    "indent": lambda text, *more: (1 + len(str(text).splitlines())) * _breadth(more),
    "replace": _replaced,
    **_named("round", _rounded),
    "sum": lambda values, *more: _each(values, *more) + _entries(values) * size_of(values) // 1000,
    "tojson": lambda value, *more: _breadth(more) * (1 + size_of(value) ** 2 // 1000),
    "translate": lambda text, table, *_: len(text) * size_of(table),
    "trim": lambda text, *more: len(str(text)) * _breadth(more) if more else 0,
    "wordwrap": lambda text, *more: _each(text, *more) + size_of(text) ** 2 // 1000,
}
METHOD_STEPS = STEPS | {"join": lambda separator, values: _each(values, separator)}
