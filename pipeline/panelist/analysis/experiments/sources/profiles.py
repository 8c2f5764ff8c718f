"""A conjoint's outcome in a dataset: whether each profile was chosen, or how it was rated."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from panelist.analysis.experiments.sources.outcome import (
    CHOSEN,
    ITEM,
    PROFILE,
    RATING,
    TASK,
    WAVE,
    OutcomeRows,
    chosen_options,
    share,
)
from panelist.analysis.samples.clones import with_clones_joined
from panelist.dataset.dataset import Dataset
from panelist.dataset.derived.profiles import ProfileColumns, profile_columns
from panelist.dataset.schema import NOT_LOST, RESPONDENT
from panelist.dataset.views import identifier, literal
from panelist.errors import InputError
from panelist.files.text import normalise
from panelist.importing.survey.survey import Responses
from panelist.questionnaire.conjoint import conjoint_of, profile_count
from panelist.questionnaire.instrument import Instrument, Item


def outcome_column(conjoint: Item) -> str:
    return RATING if conjoint.rated else CHOSEN


def of_conjoint(
    dataset: Dataset, instrument: Instrument, conjoint: Item, option: str | None, where: str | None
) -> Iterator[OutcomeRows]:
    """It is called `chosen` or `rating`, or by its id where the dataset has more of its kind."""
    names, outcome = profile_columns(dataset.manifest), outcome_column(conjoint)
    order = {names.attributes[name]: [*own] for name, own in (conjoint.attributes or {}).items()}
    keys = [*RESPONDENT, *names.design.values(), ITEM, TASK, PROFILE, *order]
    columns = ", ".join(map(identifier, [*keys, outcome, "status"]))
    rows = dataset.sql(
        f"SELECT {columns} FROM ({_kept(names, where)}) WHERE instrument = ? AND item = ? "
        "ORDER BY respondent_id, variant, task, profile",
        [instrument.name, conjoint.id],
    )
    if rows.is_empty():
        return
    conditions = tuple(names.design[name] for name in dataset.manifest.conditions)
    people = Responses("", (), np.zeros((rows.height, 0)), rows.select(keys), conditions)
    people = with_clones_joined(dataset, instrument, people)
    notes = [
        f"'{own}' is the profile's attribute here, and {moved} the respondent's."
        + (f" In a condition, '{name}' is the respondent's." if where else "")
        for name, moved in names.design.items()
        for own in order
        if normalise(own) == normalise(name)
    ]
    alike = [c for one in dataset.instruments.values() for c in one.conjoints]
    is_alone = sum(c.rated == conjoint.rated for c in alike) == 1
    name = outcome if is_alone and outcome not in instrument.ids else conjoint.id
    scale = instrument.scale_of(next(i for i in instrument.items if conjoint_of(i) == conjoint))
    # In a forced choice, every condition has the same share of chosen profiles.
    is_forced = not conjoint.rated and profile_count(conjoint) > 1
    values = rows[outcome].cast(pl.Float64).to_numpy()
    outcomes = {name: (values, (min(scale), max(scale)) if conjoint.rated else (0, 1))}
    if option is not None:
        if not conjoint.rated:
            raise InputError(f"'{name}' is a share already, so it has no option '{option}'.")
        options = chosen_options(name, scale, option).items()
        outcomes = {title: (share(values == code, values), (0, 1)) for code, title in options}
    for title, (own, ends) in outcomes.items():
        yield OutcomeRows(
            name=title,
            values=own,
            lost=~rows["status"].is_in(NOT_LOST).to_numpy(),
            design=people.design,
            wording=conjoint.text,
            ends=ends,
            factors=(*order, *(() if is_forced else conditions)),
            moderators=(*conditions, WAVE) if is_forced else (),
            cluster="persona_id",
            order=order,
            restricted=[
                [names.attributes[attribute] for attribute in rule]
                for rule in conjoint.exclude or ()
                if len(rule) > 1
            ],
            instrument=instrument,
            warnings=(*people.notes, *notes),
        )


def _kept(names: ProfileColumns, where: str | None) -> str:
    """A condition holds for all outcomes, so a name in it means what it does in `answers`."""
    if not where:
        return "FROM profiles"
    moved = {name: own for name, own in names.design.items() if own != name}
    taken = set(map(normalise, moved))
    shadows = {own for own in names.attributes.values() if normalise(own) in taken}
    columns = [f"{identifier(own)} AS {identifier(name)}" for name, own in moved.items()]
    columns += [f"{identifier(own)} AS {identifier(f'profile_{own}')}" for own in sorted(shadows)]
    hidden = f"COLUMNS(lambda name: lower(name) NOT IN ({', '.join(map(literal, taken))}))"
    seen = ", ".join([hidden if taken else "*", *columns, 'profiles AS " row"'])
    return f'SELECT unnest(" row") FROM (SELECT {seen} FROM profiles) WHERE ({where}\n)'
