"""Display, branch and skip logic as conditions."""

import operator
from collections.abc import Callable
from typing import Any

from panelist.importing.qualtrics import expressions as ex
from panelist.importing.qualtrics.expressions import UnknownError
from panelist.importing.qualtrics.logic import locators, piping
from panelist.importing.qualtrics.qsf import Json, is_on, number, table, text
from panelist.importing.qualtrics.state import ConversionState, QsfQuestion

ORDERS: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {
    "GreaterThan": (">", operator.gt),
    "GreaterThanOrEqual": (">=", operator.ge),
    "LessThan": ("<", operator.lt),
    "LessThanOrEqual": ("<=", operator.le),
}
_OPPOSITES = {
    "NotSelected": "Selected",
    "NotDisplayed": "Displayed",
    "NotEqualTo": "EqualTo",
    "NotEmpty": "Empty",
    "DoesNotContain": "Contains",
    "IsNot": "Is",
    "QuotaNotMet": "QuotaMet",
}


def condition(logic: Any, state: ConversionState) -> str:
    """And binds before Or, within a logic set and between sets."""
    if not logic:
        return ex.TRUE
    sets = _numbered(logic)
    if not sets or not all(map(_numbered, sets)):
        return _undecided("logic in a form that Panelist does not know", state)
    joins = [text(one.get("Type")) in ("ElseIf", "OrIf") for one in sets]
    if len(set(joins[1:])) > 1:
        state.lose("Its logic sets mix And If with Or If. And If was taken first: check its `if`.")
    return _joined([_logic_set(one, state) for one in sets], joins)


def _numbered(value: Any) -> list[Json]:
    found = {int(k): v for k, v in table(value).items() if k.isdecimal() and isinstance(v, dict)}
    return [found[key] for key in sorted(found)]


def _logic_set(written: Json, state: ConversionState) -> str:
    tests = _numbered(written)
    # The format misspells the key.
    joins = [text(t.get("Conjuction") or t.get("Conjunction")).lower() == "or" for t in tests]
    return _joined([test(one, state) for one in tests], joins)


def _joined(conditions: list[str], is_or: list[bool]) -> str:
    runs: list[list[str]] = []
    for one, starts in zip(conditions, is_or, strict=True):
        if starts or not runs:
            runs.append([])
        runs[-1].append(one)
    return ex.any_of(map(ex.all_of, runs))


def test(written: Json, state: ConversionState) -> str:
    """One line of logic."""
    name = text(written.get("Operator"))
    try:
        return _test(written, _OPPOSITES.get(name, name), name in _OPPOSITES, state)
    except UnknownError as error:
        described = piping.one_line(piping.plain(text(written.get("Description"))))
        return _undecided(f"{error}", state, described)


def _undecided(what: str, state: ConversionState, described: str = "") -> str:
    hint = f"Write true or false for: {described[:200]}" if described else "Write true or false."
    return f"{state.blank('logic', f'Its logic depends on {what}.', hint)} == true"


def _test(written: Json, name: str, is_opposite: bool, state: ConversionState) -> str:
    def signed(holds: str) -> str:
        return ex.negated(holds) if is_opposite else holds

    kind, left = text(written.get("LogicType")), text(written.get("LeftOperand"))
    match kind:
        case "Question":
            return _of_question(written, name, signed, state)
        case "EmbeddedField" | "PanelData":
            field = left.removeprefix("m://").removeprefix("e://Field/")
            state.tested.add(field)
            return signed(_compared(state.field(field), name, written, state))
        case "LoopAndMerge":
            return signed(_compared(piping.resolve(left, state), name, written, state))
        case "BooleanValue":
            return ex.TRUE if is_on(written.get("Value", left)) else ex.FALSE
        case "DeviceType" if name == "Is" and left.lower() not in ("", "desktop"):
            state.lose("Its logic tests the device. Personas count as using a computer.")
            return signed(ex.FALSE)
        case "Quota" if name == "QuotaMet":
            state.lose("Its logic tests a quota. No quota counts as met.")
            return signed(ex.FALSE)
    raise UnknownError({"GeoIP": "the respondent's location"}.get(kind, f"a test of {kind}"))


def _of_question(
    written: Json, name: str, signed: Callable[[str], str], state: ConversionState
) -> str:
    address = text(written.get("LeftOperand") or written.get("ChoiceLocator"))
    loops = text(written.get("LoopAndMergeLoops")).lower()
    if loops.isdecimal() and address.startswith("q://QID"):
        address = address.replace("q://", f"q://{loops}_")
    locator = locators.Locator(address, state, every_pass=loops in ("any", "all", "none"))

    def of(question: QsfQuestion) -> str:
        if name in ("Selected", "Displayed"):
            kind = locator.kind
            if name == "Displayed" and kind.startswith("Selectable"):
                kind = f"{kind.removeprefix('Selectable')}Displayed"
            return locators.holds(question, kind, locator.keys)
        value = locators.value(question, locator.kind, locator.keys)
        return _compared(value, name, written, state)

    if not locator.passes:
        is_choice = name in ("Selected", "Displayed")
        return signed(ex.FALSE if is_choice else _compared("''", name, written, state))
    if loops == "all":
        return ex.all_of(
            ex.any_of([ex.negated(locators.shown(one)), signed(of(one))]) for one in locator.passes
        )
    if loops in ("any", "none"):
        some = ex.any_of(ex.all_of([locators.shown(q), signed(of(q))]) for q in locator.passes)
        return some if loops == "any" else ex.negated(some)
    return signed(of(locator.passes[0]))


def _compared(left: str, name: str, written: Json, state: ConversionState) -> str:
    is_field = left.isidentifier()
    if name == "Empty":
        if (fixed := ex.constant(left)) is not None:
            return ex.FALSE if fixed else ex.TRUE
        return f"{left} == ''" if is_field else f"{left}|string == ''"
    right = ex.of_text(piping.template(text(written.get("RightOperand")), state))
    words = ex.constant(right)
    bound = number(words)
    if name in ORDERS or (name == "EqualTo" and bound is not None):
        sign, holds = ORDERS.get(name, ("==", operator.eq))
        if bound is None and words is not None:
            raise UnknownError(f"whether something is {sign} '{words}'")
        if bound is None:
            return f"{left}|string != '' and {left}|float(0) {sign} {right}|float(0)"
        if (fixed := ex.constant(left)) is not None:
            return (
                ex.TRUE if number(fixed) is not None and holds(number(fixed), bound) else ex.FALSE
            )
        if is_field or left in state.numbers:
            return f"{left} {sign} {bound}"
        # The number in brackets stands in for what is no number, and fails the test.
        failing = next(n for n in (0, bound - 1, bound + 1) if not holds(n, bound))
        return f"{left}|float({failing}) {sign} {bound}"
    as_text = "|string|lower" if is_on(written.get("IgnoreCase")) else "|string"
    if words is None or "lower" in as_text:
        right += as_text
    if name == "EqualTo":
        return f"{left}{'' if is_field and as_text == '|string' else as_text} == {right}"
    if name == "Contains":
        return f"{right} in {left}{as_text}"
    raise UnknownError(f"the test {name}")
