"""The answers to each question that counts towards no total, beside the humans'."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from panelist.analysis.descriptive.items.results import ItemDescription, SharesDescription
from panelist.analysis.polls.topline import COVERS
from panelist.analysis.result import Results
from panelist.errors import quantity
from panelist.reporting.phrases import clipped, excerpt, joined, named, readable, worded
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import ItemBlock, Section, Unsupported
from panelist.reporting.sections.items.tables import bar_table

_MOST_FACTORS, _MOST_LEVELS, _MOST_FINDINGS, _LONG = 6, 12, 3, 400
_KINDS = {
    "rating": "rating",
    "choice": "one choice",
    "multi": "any number of choices, so the shares can sum to over 100%",
    "number": "a number",
    "ranking": "mean rank, where 1 is first; the bar is the share that put it first",
    "allocation": "mean amount",
    "text": "open answer",
}
_Items = dict[tuple[object, str], list[ItemDescription]]


def build(request: ReportRequest) -> Section:
    if not request.status.answers:
        raise Unsupported("The dataset holds no usable answer.")
    if not request.items.ours:
        raise Unsupported("Every item counts towards a total, or is a conjoint task.")
    elsewhere = request.is_poll and "toplines" in request.sections and not request.items.humans

    def run(*by: str) -> list[ItemDescription]:
        found = request.items.described([*request.by, *by])
        return [one for one in found if not (elsewhere and isinstance(one, SharesDescription))]

    if not (results := run()):
        raise Unsupported("The shares of every question are under Toplines.")
    taken = {name.casefold() for name in (*request.by, *results[0].group)}
    factors = [
        name
        for name in request.distinct_factors
        if name.casefold() not in taken
        and 1 < request.people[name].drop_nulls().n_unique() <= _MOST_LEVELS
    ]
    split = {name: run(name) for name in factors[:_MOST_FACTORS]}
    who = "Personas" if request.simulated else "Respondents"
    parts = {name: _by_item(own) for name, own in split.items()}
    has_shares = any(isinstance(one, SharesDescription) for one in results)
    items = _by_item(results)
    blocks = [
        _block(own, {name: part[key] for name, part in parts.items()}, who)
        for key, own in items.items()
    ]
    unasked = [item for (_, item), own in items.items() if not any(r.n or r.lost for r in own)]
    cautions = [COVERS] * (has_shares and request.simulated)
    if unasked and not request.where:
        cautions.append(f"The {who.lower()} were not asked {joined(unasked, 4)}.")
    notes = ["The shares of choices and ratings are under Toplines."] * elsewhere
    if others := factors[_MOST_FACTORS:]:
        notes.append(f"To split the answers by {joined(others)}, use `by=`.")
    return Section(
        intro="Each question that counts towards no total. Its base, n, is those who answered it, "
        "without those who were not shown it and those whose answer was lost or left blank."
        + " An option such as “Don't know” has its share, and is left out of a mean. The thin line "
        "on a bar is the share's 95% interval."
        * has_shares
        + " The figures are weighted." * any(one.effective_n for one in results),
        findings=_findings(results),
        cautions=cautions,
        results=results,
        items=blocks,
        tables={
            f"{title} by {name}": table
            for name, own in split.items()
            for title, table in Results(own).tables().items()
        },
        notes=notes,
        methods="Single questions were described among the respondents who answered them."
        + " Shares were compared with the humans' by their total variation distance."
        * bool(_compared(results)),
    )


def _by_item(results: Sequence[ItemDescription]) -> _Items:
    items: _Items = {}
    for one in results:
        items.setdefault((one.group.get("instrument"), one.item), []).append(one)
    return items


def _block(
    own: list[ItemDescription], split: dict[str, list[ItemDescription]], who: str
) -> ItemBlock:
    first, tables = own[0], [bar_table(own, who)]
    for name, results in split.items() if _can_differ(first) else ():
        shown = [one for one in results if (one.n or one.lost) and one.group[name] is not None]
        if len(levels := list(dict.fromkeys(one.group[name] for one in shown))) > 1:
            shown.sort(key=lambda one: levels.index(one.group[name]))
            tables.append(bar_table(shown, who, f"By {name}"))
    text, test = readable(first.text), first.group.get("instrument")
    block = ItemBlock(
        name=f"{test}: {first.item}" if test else first.item,
        stem=readable(first.stem),
        text=excerpt(text, _LONG),
        whole=text if len(text) > _LONG else "",
        kind=_KINDS[first.type],
        tables=tables,
    )
    if any(one.n or one.lost for one in own):
        return block
    humans = " Only the humans answered it." * any(one.human and one.human.n for one in own)
    return replace(block, kind=f"Not asked.{humans}", tables=tables[: bool(humans)])


def _can_differ(result: ItemDescription) -> bool:
    """Not so where the only option is "I agree"."""
    return (
        not (isinstance(result, SharesDescription) and len(result.codes) == 1)
        or result.type == "multi"
    )


def _is_unanimous(result: ItemDescription) -> bool:
    """As consent is, which is then not what the survey found."""
    return isinstance(result, SharesDescription) and np.count_nonzero(result.shares) == 1


def _compared(results: Sequence[ItemDescription]) -> list[SharesDescription]:
    """The shares that stand beside the humans'."""
    shares = [one for one in results if isinstance(one, SharesDescription)]
    return [one for one in shares if one.distance is not None and _can_differ(one)]


def _question(result: ItemDescription) -> str:
    group = named(result.group)
    wording = worded(result, 160)
    return (f"{result.item}, “{wording}”" if wording else result.item) + f" ({group})" * bool(group)


def _findings(results: Sequence[ItemDescription]) -> list[str]:
    if not (compared := _compared(results)):
        told = [one for one in results if one.n and _can_differ(one)]
        told.sort(key=lambda one: (one.type == "text", _is_unanimous(one)))
        return [
            f"To {_question(one)}, {readable(one.finding())}"
            + (f"; among humans, {one.human.finding()}." if one.human and one.human.n else ".")
            for one in told[:_MOST_FINDINGS]
        ]
    groups: dict[str, list[SharesDescription]] = {}
    for one in compared:
        groups.setdefault(named(one.group), []).append(one)
    found = []
    for group, own in list(groups.items())[:_MOST_FINDINGS]:
        distance, noise = np.array([(one.distance, one.noise) for one in own]).mean(axis=0)
        found.append(
            f"On {quantity(len(own), 'question')} with options{f' ({group})' * bool(group)}, "
            f"{distance:.0%} of the answers would have to change{', on average,' * (len(own) > 1)} "
            f"to match the humans'. Two samples of humans of these sizes would differ by about "
            f"{noise:.0%}."
        )
    if len(groups) > _MOST_FINDINGS:
        found.append(f"Another {quantity(len(groups) - _MOST_FINDINGS, 'group')}: see the tables.")
    worst = max(compared, key=lambda one: (one.distance or 0) - (one.noise or 0))
    if worst.human and (worst.distance or 0) > 2 * (worst.noise or 0):
        at = int(np.argmax(abs(worst.shares - worst.human.shares)))
        found.append(
            f"The widest gap is on {_question(worst)}: {worst.shares[at]:.0%} chose "
            f"“{clipped(readable(worst.options[at]), 60)}”, against {worst.human.shares[at]:.0%} "
            "of the humans."
        )
    return found
