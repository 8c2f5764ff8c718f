"""Which variant is the plain way of asking, and which reword it or reorder its options."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from panelist.errors import InputError, check_choice

_ORDER = ("option_order", "renumber")
_ENDINGS = {
    "alternate_form": "af|alt|alternate|alternate.form|reworded",
    "option_order": "random|shuffled|reversed|reordered|option.order",
}


@dataclass
class VariantSet:
    """`others` has the variants for `alternate_form` and for `option_order`."""

    plain: str
    others: dict[str, list[str]] = field(default_factory=lambda: {name: [] for name in _ENDINGS})


def by_settings(variants: Mapping[str, Mapping[str, Any]], instrument: str) -> list[VariantSet]:
    """A study's variants, as `Ask` dumps them. A set differs in wording and order alone."""

    def wording(name: str) -> Any:
        return variants[name].get("wording", {}).get(instrument)

    def order(name: str) -> list[Any]:
        return [variants[name].get(key) for key in _ORDER]

    asking = [
        name for name, ask in variants.items() if instrument in (ask.get("only") or [instrument])
    ]
    asking.sort(key=lambda name: (wording(name) is not None, order(name) != ["standard", False]))
    sets: dict[str, VariantSet] = {}
    for name in asking:
        rest = {k: v for k, v in variants[name].items() if k not in (*_ORDER, "wording", "only")}
        variant_set = sets.setdefault(repr(sorted(rest.items())), VariantSet(name))
        reworded = wording(name) != wording(variant_set.plain)
        # In the standard order, numbering the options as shown changes nothing.
        moved = order(name) != order(variant_set.plain) and order(name)[0] != "standard"
        if reworded and order(name) == order(variant_set.plain):
            variant_set.others["alternate_form"].append(name)
        elif not reworded and (moved or order(name)[0] != order(variant_set.plain)[0]):
            variant_set.others["option_order"].append(name)
    return list(sets.values())


def role_of(name: str) -> tuple[str, str] | None:
    """A name's stem and criterion: ("ASI", "alternate_form") for ASI_af."""
    for criterion, endings in _ENDINGS.items():
        if found := re.fullmatch(rf"(?:(.*?)[\W_])?(?:{endings})", name, re.IGNORECASE):
            return found[1] or "", criterion
    return None


def by_names(variants: Collection[str], declared: Mapping[str, str | None]) -> list[VariantSet]:
    """Variants that only have names. `declared` gives a criterion's variant outright."""
    roles = {name: role_of(name) for name in variants}
    for criterion, name in declared.items():
        if name is not None:
            roles[check_choice("variant", name, variants)] = "", criterion
    sets = {name: VariantSet(name) for name, role in roles.items() if role is None}
    only = next(iter(sets.values())) if len(sets) == 1 else None
    for name, role in roles.items():
        if role and (variant_set := sets.get(role[0], only)):
            variant_set.others[role[1]].append(name)
        elif role and len(variants) > 1:
            raise InputError(
                f"It is not clear which variant '{name}' is to be compared with.",
                "Keep one plain variant beside it, with `where=`, and name roles with "
                "`alternate=` and `reordered=`.",
            )
    return list(sets.values()) or [VariantSet(name) for name in variants]
