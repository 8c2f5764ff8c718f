"""The `profiles` view: a row for each conjoint profile that was shown, from `answers`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from panelist.dataset.schema import PROFILES_SHOWN, RESPONDENT, with_design
from panelist.dataset.views import identifier, literal
from panelist.files.text import normalise
from panelist.questionnaire.conjoint import ConjointQuestion

if TYPE_CHECKING:
    from panelist.dataset.manifest import Manifest

_OWN = ("item", "task", "profile", "chosen", "rating", "status", "attribute_order", "call_id")
_STORED = literal('{"ordered": "BOOLEAN", "profiles": ["MAP(VARCHAR, VARCHAR)"]}')


class ProfileColumns(NamedTuple):
    """The view's name for each of the design's columns, and for each conjoint attribute."""

    design: dict[str, str]
    attributes: dict[str, str]


def profile_columns(manifest: "Manifest") -> ProfileColumns:
    """Where two would have one name, the view's own column keeps it, then a factor, then the
    profile's attribute, then the persona's. The other gets a prefix, as in `persona_age`."""
    shown = [n for one in manifest.instruments for c in one.conjoints for n in c.attributes or ()]
    taken = set(map(normalise, [*RESPONDENT, *_OWN]))
    wanted = set(map(normalise, [*manifest.design, *shown]))

    def named(names: Iterable[str], prefix: str) -> dict[str, str]:
        found: dict[str, str] = {}
        spellings: dict[str, str] = {}
        for name in names:
            if (key := normalise(own := name)) not in spellings:
                while normalise(own) in taken or (own != name and normalise(own) in wanted):
                    own = f"{prefix}_{own}"
                taken.add(normalise(own))
                spellings[key] = own
            found[name] = spellings[key]
        return found

    factors, attributes = named(manifest.factors, "factor"), named(shown, "profile")
    return ProfileColumns(named(manifest.attributes, "persona") | factors, attributes)


def profiles_query(manifest: "Manifest") -> str:
    """SQL on `answers`, for a dataset that has a conjoint. Nothing is drawn again."""
    names = profile_columns(manifest)
    questions = ", ".join(
        f"({literal(one.name)}, {literal(item.id)}, {literal(item.conjoint.id)}, {item.task}, "
        f"{item.numbers[0]}, {item.conjoint.rated})"
        for one in manifest.instruments
        for item in one.items
        if isinstance(item, ConjointQuestion)
    )
    keys = with_design(manifest.design, {})
    who = (f"{identifier(name)} AS {identifier(names.design.get(name, name))}" for name in keys)
    levels: dict[str, list[str]] = {}
    for name, column in names.attributes.items():
        levels.setdefault(column, []).append(f'" levels"[{literal(name)}]')
    attributes = (f"coalesce({', '.join(own)}) AS {identifier(c)}" for c, own in levels.items())
    return f"""
        SELECT {", ".join(who)}, " item" AS item, " task" AS task, " profile" AS profile,
            {", ".join(attributes)},
            CASE WHEN NOT " rated" THEN (" score" = " profile")::INTEGER END AS chosen,
            CASE WHEN " rated" THEN " score" END AS rating, status,
            CASE WHEN " shown".ordered THEN map_keys(" levels") END AS attribute_order, call_id
        FROM (
            SELECT *, unnest(" shown".profiles) AS " levels",
                (" first" + generate_subscripts(" shown".profiles, 1) - 1)::INTEGER AS " profile"
            FROM (
                SELECT {", ".join(map(identifier, keys))}, item, status, call_id,
                    score AS " score", from_json({PROFILES_SHOWN}, {_STORED}) AS " shown"
                FROM answers WHERE {PROFILES_SHOWN} IS NOT NULL
            ) JOIN (VALUES {questions})
                AS _questions(instrument, item, " item", " task", " first", " rated")
            USING (instrument, item)
        )
    """
