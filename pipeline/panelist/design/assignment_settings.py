"""A study's `between` and `vignettes`."""

from collections.abc import Sequence
from math import prod
from typing import Annotated, Any

from pydantic import Field, model_validator

from panelist.design.factors import Factor
from panelist.errors import InputError, did_you_mean
from panelist.files.spec import OneOrMore, Spec, Text

MAX_VIGNETTES = 1_000
MAX_COMBINATIONS = 10**15


Names = Annotated[tuple[Text, ...], OneOrMore]


class Between(Spec):
    factors: Names = Field(min_length=1)
    """The factors of which each persona gets one level."""
    block_by: Names = ()
    """Persona attributes. The levels are balanced within each combination of their values."""

    @model_validator(mode="before")
    @classmethod
    def _short(cls, written: Any) -> Any:
        return {"factors": written} if isinstance(written, str | list | tuple) else written


class Vignettes(Spec):
    sample: int = Field(ge=1, le=MAX_VIGNETTES)
    """How many combinations of levels each persona gets, each in a conversation of its own."""
    factors: Names = ()
    """The factors to sample. Where left out, all that `between` does not name."""
    exclude: tuple[dict[Text, Names], ...] = ()
    """Combinations that nobody gets, each as `factor: level` or `factor: [levels]`."""

    @model_validator(mode="before")
    @classmethod
    def _short(cls, written: Any) -> Any:
        return {"sample": written} if isinstance(written, int | str) else written


def between_factors(between: Between | None, factors: Sequence[Factor]) -> list[Factor]:
    return _named(between.factors, factors) if between else []


def sampled_factors(
    vignettes: Vignettes | None, between: Between | None, factors: Sequence[Factor]
) -> list[Factor]:
    if vignettes is None:
        return []
    taken = {factor.name for factor in between_factors(between, factors)}
    found = _named(vignettes.factors, factors) or [f for f in factors if f.name not in taken]
    if both := [factor.name for factor in found if factor.name in taken]:
        raise InputError(f"'{both[0]}' is also under `between`.", "Name it in one place.")
    combinations = prod(len(factor.levels) for factor in found)
    if not found or vignettes.sample > combinations:
        raise InputError(
            f"cannot sample {vignettes.sample:,} of {combinations * bool(found):,} combinations.",
            "Lower `sample`, or add levels under `factors`.",
        )
    if combinations > MAX_COMBINATIONS:
        raise InputError(f"the levels have over {MAX_COMBINATIONS:,} combinations.", "Drop some.")
    return found


def exclusions(vignettes: Vignettes, factors: Sequence[Factor]) -> list[dict[int, set[int]]]:
    """Each excluded combination, as the levels' indices by the factor's index."""
    places = {factor.name: place for place, factor in enumerate(factors)}
    found = []
    for rule in filter(None, vignettes.exclude):
        own = {}
        for factor in _named(list(rule), factors):
            known = list(map(str, factor.levels))
            if odd := [level for level in rule[factor.name] if level not in known]:
                raise InputError(
                    f"'{factor.name}' has no level '{odd[0]}'.", did_you_mean(odd[0], known)
                )
            own[places[factor.name]] = set(map(known.index, rule[factor.name]))
        found.append(own)
    return found


def _named(names: Sequence[str], factors: Sequence[Factor]) -> list[Factor]:
    """In the order of `factors`, so that the order of `names` changes nobody's level."""
    known = [factor.name for factor in factors]
    if odd := [name for name in names if name not in known]:
        fix = did_you_mean(odd[0], known) if known else "Give its levels under `factors`."
        raise InputError(f"there is no factor '{odd[0]}' to assign.", fix)
    return [factor for factor in factors if factor.name in names]
