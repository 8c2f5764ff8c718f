"""An instrument's part of the codebook: its items, their columns in a wide table, and its flow."""

from collections.abc import Iterator

from panelist.dataset.derived.wide import WideColumn, wide_columns
from panelist.files.yaml_file import dump_yaml
from panelist.publishing.documents.markdown import fenced, plain, table
from panelist.questionnaire.instrument import Instrument, Item

_OF_AN_OPTION = {
    "multi": "1 if chosen, and 0 if not",
    "ranking": "its rank, from 1",
    "allocation": "its amount",
}


def instrument_blocks(instrument: Instrument) -> Iterator[str]:
    def own(item: Item) -> str:
        differs = item.options or item.no_answer is not None
        return (
            _options(instrument.options_of(item), instrument.no_answer_of(item)) if differs else ""
        )

    yield f"## Instrument {plain(instrument.name)}"
    yield plain(instrument.title)
    yield plain(instrument.instructions)
    if instrument.options:
        yield f"Options: {plain(_options(instrument.options, instrument.no_answer or ()))}"
    items = instrument.items
    columns = {
        "Item": [item.id for item in items],
        "Type": [item.type for item in items],
        "Subscale": [instrument.subscale_of(i) * i.kind.is_scored for i in items],
        "Reversed": ["yes" * item.reverse for item in items],
        "Wording": list(map(wording, items)),
        "Own options": list(map(own, items)),
        "Rules": ["; ".join(_rules(item)) for item in items],
    }
    if len(instrument.ratings) == len(items):
        del columns["Type"]
    if not any(columns["Rules"]):
        del columns["Rules"]
    yield table(list(columns), zip(*columns.values(), strict=True))
    for name in instrument.mixed_ranges:
        yield f"The items of {plain(name)} differ in range, so it has no total and no mean."
    if parts := [column for column in wide_columns(instrument) if column.part != "answer"]:
        yield "A wide table has each item under its id, and these columns beside or instead:"
        yield table(
            ["Column", "Item", "Holds"], ((c.name, c.item.id, holds(c, instrument)) for c in parts)
        )
    for conjoint in instrument.conjoints:
        yield from _conjoint_blocks(conjoint)
    if instrument.flow:
        yield "The flow. An item that it skipped has the status not_shown, which is not loss."
        flow = instrument.model_dump(mode="json", include={"flow"}, exclude_defaults=True)
        yield fenced(dump_yaml(flow), "yaml")


def _conjoint_blocks(conjoint: Item) -> Iterator[str]:
    name = plain(conjoint.id)
    yield (
        f"The items {name}\\_1 and so on are the tasks of the conjoint {name}. Each respondent had "
        "profiles of their own, which are in the table profiles. Where levels were not equally "
        "likely, their weights stand in brackets."
    )
    rows = (
        (attribute, level + f" ({weight:g})" * (len({*levels.values()}) > 1))
        for attribute, levels in (conjoint.attributes or {}).items()
        for level, weight in levels.items()
    )
    yield table(["Attribute", "Level"], rows)
    for rule in conjoint.exclude or ():
        parts = (f"{attribute} = {' or '.join(levels)}" for attribute, levels in rule.items())
        yield f"No profile has {plain(' together with '.join(parts))}."


def wording(item: Item) -> str:
    return " ".join(filter(None, (item.stem, item.text)))


def holds(column: WideColumn, instrument: Instrument) -> str:
    """What a column holds that is not an item's whole answer."""
    if column.code is None:
        return (
            "The words given for Other"
            if column.part == "other"
            else "The code chosen, if it gets no score"
        )
    label = instrument.options_of(column.item)[column.code] or f"Option {column.code}"
    return f"{label}: {_OF_AN_OPTION[column.item.type]}"


def _options(options: dict[int, str], unscored: tuple[int, ...]) -> str:
    return "; ".join(
        (f"{code} = {text}" if text else str(code)) + " (no score)" * (code in unscored)
        for code, text in options.items()
    )


def _rules(item: Item) -> Iterator[str]:
    for name, limit in (("at least", item.min), ("at most", item.max), ("in all", item.total)):
        yield from [f"{name} {limit}"] if limit is not None else ()
    for name, codes in (("with words", item.other), ("only alone", item.exclusive)):
        yield from [f"{name}: {', '.join(map(str, codes))}"] if codes else ()
    yield from ["whole numbers"] * item.integer + ["options in random order"] * item.shuffle
    yield from [f"{item.pick} options drawn at random"] if item.pick else ()
    yield from [f"shown if {item.condition}"] if item.condition else ()
    yield from (f"option {code} if {test}" for code, test in (item.options_if or {}).items())
