"""A respondent's id is a hash of its persona's, so a guess at that one could be checked by it."""

import re
from collections.abc import Callable, Mapping

import duckdb

from panelist.dataset.manifest import Manifest
from panelist.dataset.views import identifier, literal
from panelist.design.prompts.context import respondent_key
from panelist.publishing.names import distinct

_REPEAT = r"-\d+$"


def respondent_ids(
    connection: duckdb.DuckDBPyConnection,
    manifest: Manifest,
    personas: Mapping[str, str],
    models: Mapping[str, str],
) -> Callable[[str], str]:
    """From a respondent's id to the one that a rerun gives it, with the public `personas`."""
    found = {}
    for label, origin in manifest.origins().items() if personas else ():
        prefix = f"{label}/" if manifest.members else ""
        stem = f"regexp_replace(respondent_id, {literal(_REPEAT if origin.study else '^')}, '')"
        # Waves and a flow's draws are factors of the data, and no part of the id.
        study = origin.study
        factors = [name for name in origin.factors if not study or name in study.get("factors", ())]
        columns = ", ".join([stem, "persona_id", "model", *map(identifier, factors)])
        own = f"starts_with(respondent_id, {literal(prefix)})"
        rows = connection.sql(
            f"SELECT {columns} FROM answers WHERE {own} UNION "
            f"SELECT {columns} FROM calls WHERE {own} AND current ORDER BY ALL"
        )
        for old, persona, model, *levels in rows.fetchall():
            if persona in personas:
                cell = dict(zip(factors, levels, strict=True))
                who = personas[persona].rpartition("/")[2]
                found[old] = prefix + respondent_key(who, cell, models.get(model, model))
    stems = distinct(found, mark=".")

    def public(old: str) -> str:
        stem = old if old in stems else re.sub(_REPEAT, "", old)
        return stems.get(stem, stem) + old.removeprefix(stem)

    return public


def rename_clones(manifest: Manifest, public: Callable[[str], str]) -> None:
    """The manifest names some respondents too, without a merged dataset's labels."""
    for label, origin in manifest.origins().items():
        prefix = f"{label}/" if manifest.members else ""
        renamed = (public(prefix + old).removeprefix(prefix) for old in origin.first_clones)
        origin.first_clones = sorted(renamed)
