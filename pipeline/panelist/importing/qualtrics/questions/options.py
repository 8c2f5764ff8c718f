"""A question's choices, their codes, and their random order."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from panelist.importing.qualtrics import expressions as ex
from panelist.importing.qualtrics.expressions import UnknownError
from panelist.importing.qualtrics.logic import conditions, locators, piping
from panelist.importing.qualtrics.qsf import Json, is_on, table, text, texts, whole
from panelist.importing.qualtrics.questions import scales
from panelist.importing.qualtrics.state import ConversionState, QsfChoice
from panelist.questionnaire import no_answer

_LARGEST_CODE = 10_000
_MOST_POINTS = 21


def choices(question: Json, state: ConversionState, key: str = "Choice") -> list[QsfChoice]:
    """The choices in their order, or with `key="Answer"` a matrix's scale points."""
    written = table(question.get(f"{key}s"))
    order = [name for name in texts(question.get(f"{key}Order")) if name in written]
    found = _carried(question.get(f"Dynamic{key}s"), state)
    for name in dict.fromkeys(order or written):
        if not isinstance(entry := written[name], dict):
            raise UnknownError("its choices are in a form that Panelist does not know")
        markup = text(entry.get("Display"))
        words = piping.template(markup, state)
        if image := table(entry.get("Image")):
            blank = piping.picture(state, name=text(image.get("Display")))
            words += f" [Image: {{{{ {blank} }}}}]"
        found.append(
            QsfChoice(
                name,
                piping.one_line(words),
                piping.one_line(piping.plain(markup)),
                conditions.condition(
                    entry.get("DisplayLogic") or entry.get("InPageDisplayLogic"), state
                ),
                is_on(entry.get("TextEntry")),
                is_on(entry.get("ExclusiveAnswer")),
                text(table(question.get("RecodeValues")).get(name)).strip(),
            )
        )
    return found


def _carried(written: Any, state: ConversionState) -> list[QsfChoice]:
    if not written:
        return []
    try:
        locator = locators.Locator(text(table(written).get("Locator")), state)
        if not locator.passes:
            raise UnknownError("a later question")
        carried = locators.group(locator.passes[0], locator.keys)
    except UnknownError as error:
        raise UnknownError(f"it carries its choices forward from {error}") from None
    return [replace(choice, id=f"x{choice.id}", has_text_box=False) for choice in carried]


def is_counted(shown: list[QsfChoice]) -> bool:
    """Whether each choice's place, id and any recode are one number, so that all codings agree."""
    return len({choice.id.startswith("x") for choice in shown}) == 1 and all(
        str(place) == choice.id.removeprefix("x") and choice.recode in ("", str(place))
        for place, choice in enumerate(shown, 1)
    )


def is_carried(shown: list[QsfChoice]) -> bool:
    return any(choice.id.startswith("x") for choice in shown)


@dataclass(frozen=True)
class Order:
    """Choices or questions in their places. `pick` of the `subset` are shown."""

    ids: list[str]
    shuffled: tuple[str, ...] = ()
    subset: tuple[str, ...] = ()
    pick: int = 0
    even: bool = False

    @property
    def keys(self) -> Json:
        """The keys of an item or a block, with Qualtrics' ids in `fixed`."""
        free = self.subset if self.pick else self.shuffled
        if len(free) < 2:
            return {}
        fixed = [name for name in self.ids if name not in free]
        keys = {"pick": self.pick, "shuffle": self.pick != 1, "fixed": fixed}
        return {key: value for key, value in keys.items() if value}


def order(written: Any, ids: list[str], state: ConversionState, kind: str = "") -> Order:
    """What a `Randomization` does to `ids`. A block states its `kind` apart."""
    settings = table(written)
    advanced = table(settings.get("Advanced"))
    kind = kind or text(settings.get("Type"))
    count = whole(advanced.get("TotalRandSubset") or settings.get("TotalRandSubset")) or 0
    even = is_on(settings.get("EvenPresentation"))
    if kind == "ScaleReversal" or (kind == "Advanced" and advanced.get("ScaleReversal")):
        state.lose("Its scale is not flipped at random.")
    if kind.lower() in ("", "none", "false", "scalereversal"):
        return Order(ids)
    if kind in ("All", "RandomWithXPerPage", "true"):
        return Order(ids, tuple(ids))
    if kind.lower() in ("subset", "randomwithonlyx") and count > 0:
        return Order(ids, (), tuple(ids), count, even) if count < len(ids) else Order(ids, (*ids,))
    if kind != "Advanced" or not advanced:
        state.lose(f"Its randomisation ({kind}) is not known, so the order is fixed.")
        return Order(ids)
    shuffled, subset, hidden = (
        [name for name in texts(advanced.get(key)) if name in ids]
        for key in ("RandomizeAll", "RandomSubSet", "Undisplayed")
    )
    slots = {"{~Randomized~}": iter(shuffled), "{~SubSet~}": iter(subset)}
    placed = []
    for name in texts(advanced.get("FixedOrder")):
        placed += (
            [*slots[name]] if name == "{~SubSet~}" else [next(slots.get(name, iter([name])), "")]
        )
    ids = [name for name in dict.fromkeys(placed + ids) if name in ids and name not in hidden]
    if not 0 < count < len(subset):
        return Order(ids, (*shuffled, *subset))
    if len(shuffled) > 1:
        state.lose("Only its random subset is shuffled. The rest keep their order.")
    return Order(ids, (), tuple(subset), count, even)


def option_keys(
    type_: str,
    shown: list[QsfChoice],
    question: Json,
    state: ConversionState,
    placing: Order | None = None,
) -> tuple[Json, dict[str, int]]:
    """An item's keys for these options, and each one's code. An ordered `choice` is a rating."""
    known = _stored_codes(shown, question, state)
    stored = known or {choice.id: place for place, choice in enumerate(shown, 1)}
    if placing:
        by_id = {choice.id: choice for choice in shown}
        shown = [by_id[name] for name in placing.ids]
    if not shown:
        raise UnknownError("it has no options")
    random = placing.keys if placing else {}
    labels = {choice.id: choice.text for choice in shown}
    off = dict(zip(labels, no_answer.off_scale([*labels.values()]), strict=True))
    if type_ not in ("choice", "multi") or all(off.values()):
        off = dict.fromkeys(off, False)
    points = [name for name in labels if not off[name]]
    codes = {name: stored[name] for name in labels}
    numbered = scales.numerals([labels[name] for name in points])
    is_plain = not random and not any(c.has_text_box or c.condition != ex.TRUE for c in shown)
    bare = _without_numerals(points, labels, numbered)
    if max(map(abs, codes.values())) > _LARGEST_CODE:
        codes = {name: at for at, name in enumerate(labels, 1)}
    elif type_ == "choice" and is_plain and _recodes_can_stand(points, bare, codes, question):
        numbered = [(codes[name], bare[name]) for name in points]
    codes = _as_shown(points, labels, numbered, codes)
    is_scale = scales.is_run([codes[name] for name in points]) and (
        2 < len(points) <= _MOST_POINTS
        if numbered
        else scales.is_ordered([labels[name] for name in points])
    )
    if type_ == "choice" and is_scale and is_plain:
        type_ = "rating"
        if codes[points[0]] > codes[points[-1]]:
            state.lose(
                "Its scale is shown from the lowest code up, which reverses the survey's order."
            )
        labels |= bare
    keys: Json = {"type": type_, "options": _distinct(labels, codes, type_, state)}
    listed = {
        "no_answer": [c for c in shown if off[c.id]],
        "other": [c for c in shown if c.has_text_box],
        "exclusive": [c for c in shown if c.is_exclusive and type_ == "multi"],
    }
    keys |= {key: [codes[c.id] for c in some] for key, some in listed.items() if some}
    if type_ == "rating" and not listed["no_answer"] and no_answer.by_label(keys["options"]):
        keys["no_answer"] = []
    keys |= random | ({"fixed": [codes[n] for n in random["fixed"]]} if "fixed" in random else {})
    if shown_if := {codes[c.id]: c.condition for c in shown if c.condition != ex.TRUE}:
        keys["options_if"] = shown_if
    if export := _export(shown, codes, known, keys["options"], question):
        keys["export"] = export
    return keys, codes


def _stored_codes(shown: list[QsfChoice], question: Json, state: ConversionState) -> dict[str, int]:
    """The number that an export has for each choice: its recode, or else its id. Empty if unknown.

    Qualtrics' Word export counts carried choices from 1, while data files have been found with the
    earlier question's codes, and with its ids raised above those of the question's own choices.
    """
    recodes = table(question.get("RecodeValues"))
    written = {choice.id: text(recodes.get(choice.id)).strip() for choice in shown}
    numbers = {name: whole(own or name.removeprefix("x")) for name, own in written.items()}
    codes = {name: code for name, code in numbers.items() if code is not None}
    is_plain = is_counted(shown) and not any(written.values())
    if is_carried(shown) and not (all(written.values()) or is_plain):
        cause = "The numbers of its carried-forward choices are not in the file"
    elif len(codes) < len(numbers):
        cause = "Its recodes are not whole numbers"
    elif len(set(codes.values())) < len(codes):
        cause = "Some options share a recode"
    else:
        return codes
    state.lose(f"{cause}, so only an export of labels imports.")
    return {}


def _recodes_can_stand(
    points: list[str], bare: dict[str, str], codes: dict[str, int], question: Json
) -> bool:
    """Whether a numbered scale can show its author's recodes in place of its own numbers."""
    return (
        2 < len(bare) == len(points) <= _MOST_POINTS
        and bool(question.get("RecodeValues") and bare[points[0]] and bare[points[-1]])
        and scales.is_run([codes[name] for name in points])
        and not any(map(str.isdigit, piping.plain(text(question.get("QuestionText")))))
    )


def _as_shown(
    points: list[str],
    labels: dict[str, str],
    numbered: list[tuple[int, str]] | None,
    codes: dict[str, int],
) -> dict[str, int]:
    """Offered "1 = 0, 2 = 1", a model may mean either number. So the one shown becomes the code."""
    taken = {name: number for name, (number, _) in zip(points, numbered or [], strict=False)}
    if not taken:
        taken = {n: int(labels[n]) for n in points if re.fullmatch(r"\d{1,4}", labels[n])}
        is_clear = all(
            codes[n] == shown or shown not in codes.values() for n, shown in taken.items()
        )
        if is_clear or len(set(taken.values())) < len(taken):
            return codes
    for name, code in codes.items():
        if name not in taken:
            is_free = code not in taken.values() and abs(code) <= _LARGEST_CODE
            taken[name] = code if is_free else max(98, *taken.values()) + 1
    return taken


def _without_numerals(
    points: list[str], labels: dict[str, str], numbered: list[tuple[int, str]] | None
) -> dict[str, str]:
    """The code is printed anyway. Words such as "or more" need their number."""
    if not numbered:
        return {}
    rest = {name: words.strip("() ") for name, (_, words) in zip(points, numbered, strict=True)}
    said = [words for words in rest.values() if words]
    is_whole = len(set(said)) == len(said) and all(words[0].isupper() for words in said)
    return {
        name: words
        for name, words in rest.items()
        if (words and is_whole) or labels[name].lstrip("+-").isdecimal()
    }


def _distinct(
    labels: dict[str, str], codes: dict[str, int], type_: str, state: ConversionState
) -> dict[int, str]:
    counts = Counter(label.casefold() for label in labels.values())
    options = {}
    for name, label in labels.items():
        if label and counts[label.casefold()] > 1:
            state.lose("Some options have the same label, so their codes were added to it.")
            label = f"{label} ({codes[name]})"
        options[codes[name]] = label
    if type_ != "rating" and not any(options.values()):
        raise UnknownError("its options have no words")
    return options


def _export(
    shown: list[QsfChoice],
    codes: dict[str, int],
    stored: dict[str, int],
    options: dict[int, str],
    question: Json,
) -> Json:
    export: Json = {}
    if not stored:
        export["by_label"] = True
    elif any(codes[choice.id] != stored[choice.id] for choice in shown):
        export["codes"] = {codes[choice.id]: stored[choice.id] for choice in shown}
    naming = table(question.get("VariableNaming"))
    labels = {
        codes[c.id]: piping.one_line(piping.plain(text(naming.get(c.id)))) or c.label for c in shown
    }
    if differing := {
        code: label
        for code, label in labels.items()
        if label and label != (options[code] or str(code))
    }:
        export["labels"] = differing
    return export
