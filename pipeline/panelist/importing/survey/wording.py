"""Whether the wording of the columns that were found by their ids fits their items."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from panelist.errors import InputError, listed
from panelist.files.tables.read import Table
from panelist.files.text import without_html, words
from panelist.importing.survey.coding.values import quoted
from panelist.questionnaire.instrument import Instrument

_ALIKE, _CLOSE, _MARGIN = 0.4, 0.6, 0.25
# About two words. Fewer letters are a short name for an item, which need not quote it.
_SENTENCE = 10


def check_wording(
    table: Table,
    instrument: Instrument,
    found: Mapping[str, str],
    others: Sequence[str],
    *,
    n_worded: int,
    confirmed: bool,
    ambiguous: bool,
) -> list[str]:
    """Refuse the columns `found` where their wording belies them. Else, notes.

    `others` are the columns that no item has, and `n_worded` items were found by their wording.
    Wording that fits no item may be a translation. It passes where the user has `confirmed` the
    columns, or where most are so worded and their ids are not `ambiguous`.
    """
    texts = {item.id: item.text for item in instrument.items if item.text and item.id in found}
    columns = [*(found[item] for item in texts), *others]
    wording = [without_html(table.questions.get(c, c if " " in c else "")) for c in columns]
    if not texts or not any(wording):
        return []
    own = [set(words(text).split()) for text in wording[: len(texts)] if text]
    # The stem of a matrix question, or the scale's name, tells no column from another.
    skipped = set.intersection(*own) if len(own) > 1 else set()
    skipped |= {"item", "question", *re.findall(r"[^\W\d_]+", instrument.name.casefold())}
    theirs = [
        _trigrams(text, skipped) - _trigrams(c if " " not in c and _has_digit(c) else "", ())
        for c, text in zip(columns, wording, strict=True)
    ]
    fit = _similarity([_trigrams(text, skipped) for text in texts.values()], theirs)
    items, own_fit = list(texts), fit.diagonal()
    sizes = np.array([len(trigrams) for trigrams in theirs])

    def pair(index: int) -> str:
        return (
            f"the column '{columns[index]}' is worded '{wording[index][:200]}', and item "
            f"{items[index]} is '{texts[items[index]][:200]}'"
        )

    to_beat = np.concatenate([own_fit + _MARGIN, np.where(sizes < _SENTENCE, 2, 0)[len(items) :]])
    rivals = fit * ((fit >= _CLOSE) & (fit > own_fit[:, None] + _MARGIN) & (fit > to_beat))
    if len(moved := np.flatnonzero(rivals.any(axis=1))):
        better = {items[i]: columns[rivals[i].argmax()] for i in moved}
        first = pair(moved[0]) + ", which" if wording[moved[0]] else f"item {items[moved[0]]}"
        raise InputError(
            f"{first} is closer to the wording of '{better[items[moved[0]]]}'.",
            f"To go by the wording, add {_declared(better)}. To go by the ids, add "
            f"{_declared({item: found[item] for item in better})}.",
            place=table.name,
        )
    sizes = sizes[: len(items)]
    unlike = np.flatnonzero((own_fit < _ALIKE) & (sizes > 0))
    if confirmed or not len(unlike):
        return []
    sentences = unlike[sizes[unlike] >= _SENTENCE]
    worded = sum(column in table.questions for column in columns[: len(items)]) + n_worded
    one_language = 2 * len(unlike) <= worded
    if ambiguous or (one_language and len(sentences)):
        raise InputError(
            f"{pair((*sentences, *unlike)[0])}, so they may be different questions.",
            "List the item columns with `items=`, or say where one item is with "
            '`columns={"ITEM": "COLUMN"}`. If the ids are right, as in a translation, confirm '
            f"that with {_declared({items[i]: columns[i] for i in unlike})}."
            if one_language
            else "Check which columns hold the items, and list them in order with `items=`. If "
            "the ids are right, as in a translation, that is "
            f"`items=[{', '.join(map(quoted, found.values()))}]`.",
            place=table.name,
        )
    return [
        f"The columns {listed(columns[i] for i in unlike)} are matched by their ids alone: "
        f"{pair(unlike[0])}."
    ]


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _declared(columns: Mapping[str, str]) -> str:
    pairs = ", ".join(f"{quoted(item)}: {quoted(column)}" for item, column in columns.items())
    return f"`columns={{{pairs}}}`"


def _trigrams(text: str, skipped: Collection[str]) -> set[str]:
    """Runs of three letters, which survive inflection and need no spaces between words."""
    kept = [word for word in words(text).split() if word not in skipped]
    parts = [f" {part} " for word in kept for part in re.findall(r"\D{3,}|[^\0-\x7f]+", word)]
    return {part[i : i + 3] for part in parts for i in range(len(part) - 2)}


def _similarity(items: Sequence[set[str]], columns: Sequence[set[str]]) -> NDArray[np.float32]:
    """The overlap coefficient, items × columns. A trigram that k items share weighs 1/k."""
    shared = Counter(trigram for item in items for trigram in item)
    holders = defaultdict(list)
    for index, column in enumerate(columns):
        for trigram in column & shared.keys():
            holders[trigram].append(index)
    where = {trigram: np.array(indices) for trigram, indices in holders.items()}

    def weight(trigrams: set[str]) -> float:
        return sum(1 / shared.get(trigram, 1) for trigram in trigrams) or 1

    sizes = np.array([weight(column) for column in columns])
    fit = np.zeros((len(items), len(columns)), np.float32)
    for row, item in zip(fit, items, strict=True):
        for trigram in item & where.keys():
            row[where[trigram]] += 1 / shared[trigram]
        row /= np.minimum(weight(item), sizes)
    return fit
