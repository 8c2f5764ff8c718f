"""`cfa`: whether the answers have the instrument's factor structure, in every group alike."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from panelist.analysis.humans.answers import HumanTotals
from panelist.analysis.humans.subgroups import (
    NOT_OF_HUMANS,
    Levels,
    by_instrument,
    matched,
    one_sided,
)
from panelist.analysis.result import Results, group_name
from panelist.analysis.samples.clusters import (
    check_unit,
)
from panelist.analysis.samples.columns import Columns, column, names
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, samples
from panelist.analysis.structure.confirmatory.groups import CfaInvariance, compare
from panelist.analysis.structure.confirmatory.options import CfaOptions, Syntax, SyntaxText
from panelist.analysis.structure.confirmatory.single import Cfa, cfa_of
from panelist.dataset.schema import RESPONDENT
from panelist.errors import InputError, listed
from panelist.progress import waiting
from panelist.stats.factor.confirmatory.fit import (
    estimator_named,
)
from panelist.stats.parallel import serial_blas

HUMANS, SYNTHETIC = "the humans", "the synthetic sample"


@waiting("cfa")
@serial_blas()
def cfa(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    estimator: str = "MLR",
    one_factor: bool = False,
    syntax: Syntax = None,
    std_lv: bool = False,
    against: Syntax = None,
    modification_indices: bool = False,
    bifactor: bool = False,
    wording: bool = False,
    acquiescence: bool = False,
    invariance: Columns = (),
    partial: bool = False,
    human: Source | None = None,
    human_where: str | None = None,
    human_columns: Mapping[str, str] | None = None,
    human_levels: Levels | None = None,
    listwise: bool = False,
    unit: str = "persona",
    seed: int = 0,
) -> Results[Cfa | CfaInvariance]:
    """Do the items fall into the intended subscales, and is that so in every group?

    This is confirmatory factor analysis, as in R's `lavaan::cfa`. By default each subscale gets a
    factor, the factors may correlate, and reverse-worded items are turned round first.

    - `estimator` is "MLR", which allows for answers that are not normal, "ML", which does not, or
      "WLSMV", which treats the options as ordered categories.
    - `listwise` leaves out the respondents who missed an item. Otherwise ML and MLR use every
      answer (full-information maximum likelihood).
    - `seed` changes nothing, because nothing here is random.

    These keywords choose another model:

    - `one_factor` fits a single factor to all the items.
    - `syntax` is a model of your own in lavaan's syntax, as text or as a file.
    - `std_lv` fixes the variances of that model's factors at 1, in place of their first loadings.
    - `bifactor` adds a general factor on which all the items load.
    - `wording` adds a factor for the reverse-worded items.
    - `acquiescence` adds a factor for the habit of agreeing with everything (a random intercept).
    - `against` is the syntax of a second model to test the first against. One of the two must be a
      stricter form of the other.
    - `modification_indices` lists the added parameters that would improve the fit most. A model
      from `syntax` gets them without asking.

    These test measurement invariance, which is whether the scale measures alike in several groups:

    - `invariance` names the columns whose groups are fitted together and compared. `by`, in
      contrast, fits each group by itself.
    - `human` has people's answers, which become the reference group.
    - `partial` finds the items that differ between the groups, and compares the factor means
      without them.

    It returns a `Cfa` for each group, or a `CfaInvariance` if you give `invariance` or `human`.
    """
    options = CfaOptions(
        estimator_named(estimator),
        one_factor,
        listwise,
        check_unit(unit),
        syntax=SyntaxText.of(syntax, "syntax"),
        std_lv=std_lv,
        against=SyntaxText.of(against, "against"),
        bifactor=bifactor,
        wording=wording,
        acquiescence=acquiescence,
        modification_indices=modification_indices,
        partial=partial,
    )
    across = names(invariance)
    if human is None and (human_where or human_columns or human_levels):
        raise InputError("`human_where=`, `human_columns=` and `human_levels=` need `human=`.")
    if partial and not across and human is None:
        raise InputError(
            "`partial=True` needs groups to compare.", "Name them with `invariance=` or `human=`."
        )
    source = options.with_items(source) if instrument is None else source
    found = samples(source, instrument=instrument, where=where, by=[*names(by), *across])
    if (syntax or against) and len(every := {sample.instrument_name for sample in found}) > 1:
        raise InputError(
            f"Syntax describes one instrument, and here are {listed(sorted(every))}.",
            "Choose one with `instrument=`.",
        )
    if not across and human is None:
        return Results(cfa_of(sample, options) for sample in found)
    across = [column(found[0].design, name) for name in across]
    found = _with_a_group(found, across)
    if human is None:
        sets = _sets(found, across)
        if all(len(parts) < 2 for _, parts in sets):
            raise InputError(
                f"Invariance needs at least 2 groups, and {', '.join(across)} makes 1."
            )
        return Results(compare(group, parts, options) for group, parts in sets)
    results = []
    matching = [column(found[0].design, name) for name in names(by)]
    matching = [name for name in matching if name not in NOT_OF_HUMANS]
    for own, humans, skipped in by_instrument(human, found, human_where):
        wanted = {name: [sample.group[name] for sample in own] for name in matching}
        humans = matched(humans, wanted, human_columns, human_levels)
        unmatched = sorted(set(humans.design.columns) - {*RESPONDENT, *matching})
        notes = (*humans.warnings, *skipped, *one_sided(where, human_where, unmatched))
        for group, parts in _sets(own, across):
            people = replace(_people(humans, group, notes), columns=own[0].columns)
            results.append(compare(group, {HUMANS: people, **parts}, options))
    return Results(results)


def _with_a_group(found: list[Sample], across: list[str]) -> list[Sample]:
    """Those whose group is not known are no group of their own."""
    kept = [one for one in found if all(one.group[name] is not None for name in across)]
    if not kept:
        raise InputError(f"No respondent has a value of {listed(across)}.")
    lost: Counter[tuple[Any, ...]] = Counter()
    for sign, some in ((1, found), (-1, kept)):
        for one in some:
            lost[one.group_without(*across)] += sign * one.n
    note = f"Respondents without a value of {listed(across)} are left out: "
    return [
        replace(one, warnings=(*one.warnings, f"{note}{count:,}."))
        if (count := lost[one.group_without(*across)])
        else one
        for one in kept
    ]


def _sets(
    found: Sequence[Sample], across: list[str]
) -> list[tuple[dict[str, Any], dict[str, Sample]]]:
    """The samples that differ only in `across`, by their labels, with what they have in common."""
    sets: dict[tuple[Any, ...], dict[str, Sample]] = {}
    for sample in found:
        label = group_name({name: sample.group[name] for name in across}) or SYNTHETIC
        sets.setdefault(sample.group_without(*across), {})[label] = sample
    return [(dict(rest), parts) for rest, parts in sets.items()]


def _people(humans: HumanTotals, group: dict[str, Any], notes: tuple[str, ...]) -> Sample:
    if not (sample := humans.sample):
        raise InputError("The human source has totals only, and a factor model needs the items.")
    rows = humans.rows(group)
    if not rows.any():
        notes += (
            f"No human has {group_name(humans.shared(group))}; `human_levels=` can say who does.",
        )
    # A human and a persona that happen to share an id are two respondents.
    ids = "human " + pl.col("persona_id", "respondent_id").cast(pl.String)
    design = sample.design.filter(rows).with_columns(ids.name.keep())
    scores, keyed = sample.scores[rows], sample.keyed[rows]
    return replace(sample, scores=scores, keyed=keyed, design=design, warnings=notes)
