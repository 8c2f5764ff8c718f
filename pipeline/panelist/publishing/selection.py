"""Which of a dataset's rows and columns go into a release."""

from collections.abc import Collection
from dataclasses import dataclass

import duckdb

from panelist.dataset.dataset import Dataset
from panelist.dataset.manifest import Manifest
from panelist.dataset.schema import CALL, TYPED, own_name, with_design
from panelist.dataset.status import dollars
from panelist.dataset.views import identifier, literal
from panelist.errors import InputError, listed
from panelist.importing.answers import HUMAN
from panelist.publishing.privacy.private_columns import PrivateColumns
from panelist.publishing.privacy.public_rows import PUBLIC_ERROR
from panelist.publishing.privacy.redaction import REMOVED

_ROW = identifier("  row")


@dataclass(frozen=True)
class Selection:
    """`queries` give each table's rows in the order of its files.

    `local` are the models that were read from a folder.
    """

    manifest: Manifest
    queries: dict[str, str]
    models: list[str]
    local: list[str]
    notes: list[str]
    has_lost_rows: bool


def select(
    connection: duckdb.DuckDBPyConnection,
    dataset: Dataset,
    private: PrivateColumns,
    humans: bool,
    keep: Collection[str],
) -> Selection:
    manifest, name, notes = dataset.manifest, dataset.location.name, []
    is_person = f"model IS NOT DISTINCT FROM {literal(HUMAN)}"
    people = dict(
        connection.sql(
            "SELECT model, count(DISTINCT respondent_id) FROM answers GROUP BY ALL"
        ).fetchall()
    )
    if not people:
        raise InputError(f"{name} has no answers to release.", place=name)
    drop = not humans and manifest.respondents != "model" and HUMAN in people
    if drop:
        notes.append(f"The rows of {people.pop(HUMAN):,} human respondents are left out.")
        if not people:
            raise InputError(
                f"{name} holds only people's answers, which stay out of a release.",
                "Add `humans=True` if their consent and the source's licence let you publish them.",
                place=name,
            )
        manifest = _without_people(connection, manifest, f"NOT {is_person}")
    manifest = private.manifest(manifest)
    calls = connection.sql(
        "SELECT model, current, count(*), sum(cost), bool_or(contains(served_model, '@local-')) "
        "FROM calls GROUP BY ALL ORDER BY ALL"
    ).fetchall()
    # Earlier designs are not in the manifest, so what is private in their calls cannot be known.
    if earlier := [row for row in calls if not row[1]]:
        cost = sum(row[3] or 0 for row in earlier)
        notes.append(
            f"{sum(row[2] for row in earlier):,} attempts from earlier designs are left out"
            + (f"; they cost a further {dollars(cost)}." if cost else ".")
        )
    current = [row for row in calls if row[1]]
    gone = dataset.manifest.design.keys() - manifest.design.keys()
    queries = {}
    for table in (name for name in dataset.tables if name != "calls" or current):
        columns = connection.view(table).columns
        conditions = ["current"] if table == "calls" else []
        conditions += [f"NOT {is_person}"] if drop and "model" in columns else []
        if table == "calls":
            columns = [name for name in with_design(manifest.design, CALL) if name in columns]
        values = {name: private.column(name) for name in columns if name not in gone}
        if table == "answers":
            stored = {name: identifier(own_name(name, dataset.manifest.design)) for name in TYPED}
            values = {
                name: sql for name, sql in values.items() if identifier(name) not in stored.values()
            }
            if HUMAN in people:
                stored["answer_text"], more = _typed_by_people(
                    connection, stored["answer_text"], keep
                )
                notes += more
            values |= {own_name(name, manifest.design): sql for name, sql in stored.items()}
        values |= {"error": PUBLIC_ERROR} if table == "calls" else {}
        rows, order = identifier(table), ""
        if joins := private.joins(connection) if "persona_id" in columns else "":
            rows = f"(SELECT *, row_number() OVER () AS {_ROW} FROM {rows}){joins}"
            order = f" ORDER BY {_ROW}"
        queries[table] = (
            f"SELECT {', '.join(f'{sql} AS {identifier(name)}' for name, sql in values.items())} "
            f"FROM {rows} WHERE {' AND '.join(conditions) or 'true'}{order}"
        )
    titles = {row[0] for row in current if row[4]}
    studies = [origin.study or {} for origin in manifest.origins().values()]
    local = [
        model["name"]
        for study in studies
        for model in study.get("models", ())
        if model.get("label", model["name"]) in titles
    ]
    models = sorted(filter(None, {*people, *(row[0] for row in current)}))
    return Selection(manifest, queries, models, local, notes, drop)


def _typed_by_people(
    connection: duckdb.DuckDBPyConnection, text: str, keep: Collection[str]
) -> tuple[str, list[str]]:
    """SQL for the open answers, and notes. No pattern can tell whether words identify a person."""
    kept = ", ".join(literal(name.lower()) for name in ("", *keep))
    private = f"model = {literal(HUMAN)} AND {text} IS NOT NULL AND lower(item) NOT IN ({kept})"
    counts = dict(
        connection.sql(
            f"SELECT item, count(*) FROM answers WHERE {private} GROUP BY 1 ORDER BY 1"
        ).fetchall()
    )
    note = (
        f"{sum(counts.values()):,} answers that people typed may identify them, and are marked "
        f"{REMOVED}: those to {listed(counts, 30)}."
    )
    return f"if({private}, {literal(REMOVED)}, {text})", [note] if counts else []


def _without_people(
    connection: duckdb.DuckDBPyConnection, manifest: Manifest, condition: str
) -> Manifest:
    """The manifest without the columns, instruments and sources that only people's rows have."""
    counts = [f"count({identifier(name)})" for name in manifest.design]
    ((asked, *filled),) = connection.sql(
        f"SELECT {', '.join(['list(DISTINCT instrument)', *counts])} FROM answers WHERE {condition}"
    ).fetchall()
    columns = {name.casefold() for name, n in zip(manifest.design, filled, strict=True) if n}
    return _narrowed(manifest, columns, asked)


def _narrowed(manifest: Manifest, columns: Collection[str], asked: Collection[str]) -> Manifest:
    members = {k: v for k, v in manifest.members.items() if v.respondents != "human"}
    changes = {
        "respondents": "model",
        "attributes": {
            n: kind for n, kind in manifest.attributes.items() if n.casefold() in columns
        },
        "factors": {n: kind for n, kind in manifest.factors.items() if n.casefold() in columns},
        "instruments": [one for one in manifest.instruments if one.name in asked],
        "methods": {name: text for name, text in manifest.methods.items() if name != HUMAN},
        "members": {label: _narrowed(one, columns, asked) for label, one in members.items()},
    }
    return manifest.model_copy(update=changes)
