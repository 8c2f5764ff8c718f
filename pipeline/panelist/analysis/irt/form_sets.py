"""Which samples are versions of one test, and which of their scales, items and rows correspond."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from panelist.analysis.samples.columns import Columns, column, names
from panelist.analysis.samples.source import (
    InstrumentLike,
    Sample,
    Source,
    opened,
    samples,
    unpooled,
)
from panelist.dataset.dataset import Dataset
from panelist.errors import InputError, did_you_mean, listed
from panelist.files.text import normalise
from panelist.stats.arrays import Ints

MATCHES = ("auto", "text", "id", "position", "none")


@dataclass(frozen=True)
class FormSet:
    """Two or three forms by name. `same_ids` says that one respondent_id is one respondent."""

    group: dict[str, Any]
    forms: dict[str, Sample]
    same_ids: bool


def within(
    source: Source,
    instrument: InstrumentLike,
    where: str | None,
    by: Columns,
    form: str | None,
    levels: Columns,
) -> list[FormSet]:
    """One source's variants, else its instruments, else the levels of the column `form`."""
    source = opened(source)
    found = samples(source, instrument=instrument, where=where, by=[*names(by), *names(form)])
    if form:
        key = column(found[0].design, form)
    else:
        ways = {(s.group.get("instrument"), s.group.get("variant")) for s in found}
        key = "variant" if len(ways) > len({one for one, _ in ways}) else "instrument"
        if set(names(levels)) & {one for one, _ in ways} or "variant" in names(by):
            key = "instrument"
        if key not in found[0].group:
            raise InputError(
                "There is one form here: one instrument, asked one way.",
                "Name a second source, or the column that tells the forms apart "
                '(`form="model"`, for one).',
            )
    # What merely comes with a form, as a variant may with an instrument, does not divide it.
    tied = {key} | {
        name
        for name in ("instrument", "variant", "model")
        if len({(s.group[key], s.group.get(name)) for s in found})
        == len({s.group[key] for s in found})
    }
    sets: dict[tuple[Any, ...], dict[str, Sample]] = {}
    for sample in found:
        sets.setdefault(sample.group_without(*tied), {})[str(sample.group[key])] = sample
    present = list(dict.fromkeys(str(sample.group[key]) for sample in found))
    bare = unpooled(source)
    study = (bare.manifest.study if isinstance(bare, Dataset) else None) or {}
    planned = [name for name in study.get("variants", ()) if key == "variant" and name in present]
    wanted = names(levels) or list(dict.fromkeys([*planned, *present]))
    for name in wanted:
        if name not in present:
            raise InputError(f"No {key} is called '{name}'.", did_you_mean(name, present))
    if not 2 <= len(set(wanted)) <= 3:
        raise InputError(
            f"Two or three forms can be compared, not {len(set(wanted))}.",
            f"Choose with `levels=` among these values of {key}: {listed(present)}.",
        )
    return [
        FormSet(dict(rest), {name: forms[name] for name in wanted if name in forms}, True)
        for rest, forms in sets.items()
    ]


def between(
    sources: Sequence[Source],
    instruments: Sequence[InstrumentLike],
    where: str | None,
    by: Columns,
    labels: Columns,
) -> list[FormSet]:
    """A form for each source, or for each instrument in one source."""
    count = max(len(sources), len(instruments))
    if count > 3:
        raise InputError(f"Two or three forms can be compared, not {count}.")
    if {len(sources), len(instruments)} - {1, count}:
        raise InputError("Give one instrument for all the sources, or one for each.")
    kept = [opened(source) for source in sources]
    pairs = list(zip(kept * count, list(instruments) * count, range(count), strict=False))
    found = [samples(source, instrument=one, where=where, by=by) for source, one, _ in pairs]
    if any("instrument" in own[0].group for own in found):
        raise InputError(
            "A dataset here holds several instruments.", "Name one with `instrument=`."
        )
    titles = names(labels) or _titles([unpooled(source) for source, _, _ in pairs], found)
    if len(set(titles)) != count:
        raise InputError(f"Give {count} different names, one for each form.")
    # Row numbers and survey ids repeat between files; only a run derives ids from who answered.
    runs = [isinstance(s, Dataset) and s.manifest.study is not None for s in map(unpooled, kept)]
    sets = []
    for chosen in product(*found):
        group = {name: value for sample in chosen for name, value in sample.group.items()}
        if all(sample.group.items() <= group.items() for sample in chosen):
            forms = dict(zip(titles, chosen, strict=True))
            sets.append(FormSet(group, forms, len(sources) == 1 or all(runs)))
    for title, own in zip(titles, found, strict=True):
        matched = {id(one.forms[title]) for one in sets}
        sets += [FormSet(s.group, {title: s}, False) for s in own if id(s) not in matched]
    return sets


def _titles(sources: Sequence[Any], found: Sequence[Sequence[Sample]]) -> list[str]:
    places = [s.path if isinstance(s, Dataset) else s.table for s in sources]
    paths = [Path(place) for place in places if isinstance(place, str | Path)]
    candidates = (
        [path.stem for path in paths],
        [own[0].instrument.name for own in found if own[0].instrument],
        [str(path) for path in paths],
    )
    numbered = [f"form {k + 1}" for k in range(len(sources))]
    return next((titles for titles in candidates if len(set(titles)) == len(sources)), numbered)


def scales(forms: Sequence[Sample]) -> Iterator[tuple[str, list[list[int]], list[str]]]:
    """Each scale that the forms share: its name, its columns in each form, and any warning."""
    own = [{name.casefold(): columns for name, columns in f.intended.items()} for f in forms]
    common = [name for name in forms[0].intended if all(name.casefold() in o for o in own)]
    if common:
        shared = {name.casefold() for name in common}
        alone = sorted({n for form in forms for n in form.intended if n.casefold() not in shared})
        notes = [f"Subscales that not every form has are left out: {listed(alone)}."]
        for name in common:
            yield name, [columns[name.casefold()] for columns in own], notes if alone else []
    else:
        notes = ["The forms share no subscale name, so each is taken whole, as one scale."]
        divided = any(len(form.intended) > 1 for form in forms)
        yield "total", [list(range(len(form.items))) for form in forms], notes if divided else []


def match_items(
    forms: Sequence[Sample], columns: Sequence[Sequence[int]], how: str
) -> tuple[str, list[tuple[int, int]]]:
    """How two forms' items were matched, and the pairs of columns.

    Text goes before ids, as a short form may number the same items differently.
    """
    ids = [[form.items[j] for j in own] for form, own in zip(forms, columns, strict=True)]
    keys: dict[str, Sequence[Sequence[Any]]] = {}
    if all(form.instrument for form in forms):
        texts = [[normalise(item.text) for item in form.definitions] for form in forms]
        keys["text"] = [[text[j] for j in own] for text, own in zip(texts, columns, strict=True)]
    keys["id"] = [[name.casefold() for name in own] for own in ids]
    if len(ids[0]) == len(ids[1]):
        keys["position"] = [range(1, len(own) + 1) for own in ids]
    found = {}
    for way, (first, second) in keys.items():
        found[way] = [
            (j, columns[1][second.index(key)])
            for j, key in zip(columns[0], first, strict=True)
            if key and first.count(key) == second.count(key) == 1
        ]
    if how == "auto":
        shortest = min(map(len, ids))
        how = next((way for way, pairs in found.items() if 2 * len(pairs) > shortest), "none")
        # A rewrite may leave most items as they were: the ids then match the rest as well.
        if how == "text" and set(found["text"]) <= set(found["id"]):
            how = "id"
    return (how, found[how]) if found.get(how) else ("none", [])


def shared_rows(first: Sample, second: Sample) -> tuple[Ints, Ints]:
    """The rows of each form that hold the same respondents, in the same order."""
    sides = [
        form.design.select(form.design["respondent_id"].cast(str)).with_row_index(side)
        for side, form in (("first", first), ("second", second))
    ]
    once = [side.unique("respondent_id", keep="none") for side in sides]
    both = once[0].join(once[1], on="respondent_id").sort("first")
    return both["first"].to_numpy().astype(np.intp), both["second"].to_numpy().astype(np.intp)
