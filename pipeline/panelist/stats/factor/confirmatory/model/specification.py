"""What a factor model says, by the names of its items and factors."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import isnan, nan
from typing import Literal

from panelist.errors import InputError

Kind = Literal["loading", "path", "residual", "covariance", "intercept", "mean"]


@dataclass(frozen=True)
class ModelTerm:
    """One parameter. A `loading` runs from the factor `left` to an item and a `path` to a factor.
    A `residual` joins two items and a `covariance` two factors; for a variance they are the same.

    `fixed` and `labels` have one entry for all groups, or one for each. NaN frees a parameter, and
    with no entry the default holds. Parameters with one label are equal, also across groups unless
    it holds `within_groups`.
    """

    kind: Kind
    left: str
    right: str = ""
    fixed: tuple[float, ...] = ()
    labels: tuple[str, ...] = ()
    line: int = 0
    within_groups: bool = False

    @property
    def items(self) -> tuple[str, ...]:
        own = {"loading": [self.right], "residual": [self.left, self.right]}
        return (self.left,) if self.kind == "intercept" else tuple(own.get(self.kind, ()))

    @property
    def factors(self) -> tuple[str, ...]:
        if self.kind in ("path", "covariance"):
            return self.left, self.right
        return (self.left,) if self.kind in ("loading", "mean") else ()


@dataclass(frozen=True)
class Specification:
    """The `terms` that differ from lavaan's defaults for `cfa()`, and all the loadings.

    A factor's unit is its first loading's or, with `std_lv`, its own standard deviation. `place`
    names the syntax that it came from. `plain` is a correlated factor for each subscale and no
    more. `general` and `methods` name the factors that were added to all others.
    """

    factors: tuple[str, ...]
    terms: tuple[ModelTerm, ...]
    std_lv: bool = True
    place: str = ""
    plain: bool = False
    general: str | None = None
    methods: tuple[str, ...] = ()

    @classmethod
    def of(cls, factors: Mapping[str, Sequence[int]], names: Sequence[str]) -> "Specification":
        """Correlated factors of unit variance, from each one's columns."""
        terms = (ModelTerm("loading", name, names[j]) for name, own in factors.items() for j in own)
        return cls(tuple(factors), tuple(terms), plain=True)

    @cached_property
    def items(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item for term in self.terms for item in term.items))

    @cached_property
    def indicators(self) -> dict[str, list[ModelTerm]]:
        """Each factor's loadings and paths."""
        found: dict[str, list[ModelTerm]] = {name: [] for name in self.factors}
        for term in self.terms:
            if term.kind in ("loading", "path"):
                found[term.left].append(term)
        return found

    def items_of(self, factor: str) -> list[str]:
        return [term.right for term in self.indicators[factor] if term.kind == "loading"]

    @property
    def has_means(self) -> bool:
        return any(term.kind in ("intercept", "mean") for term in self.terms)

    def error(self, term: ModelTerm, problem: str, fix: str = "") -> InputError:
        return InputError(problem, fix, place=f"{self.place}, line {term.line}")

    def without(self, lost: Collection[str]) -> "Specification":
        """Less these items, and the factors that then have under 2 indicators.

        Only written syntax may give a factor a single one on purpose.
        """
        least = {
            name: min(len(own), 2) if self.place else 2 for name, own in self.indicators.items()
        }
        kept = tuple(term for term in self.terms if not lost or set(term.items).isdisjoint(lost))
        found = replace(self, terms=kept) if lost else self
        while thin := {f for f, own in found.indicators.items() if len(own) < least[f]}:
            terms = tuple(term for term in found.terms if thin.isdisjoint(term.factors))
            factors = tuple(name for name in found.factors if name not in thin)
            found = replace(found, factors=factors, terms=terms)
        return found

    @property
    def written_general(self) -> str | None:
        """The one factor that loads on every item, beside 2 or more of a few items each."""
        links = [term for own in self.indicators.values() for term in own]
        if not self.place or any(term.kind == "path" or 0 in term.fixed for term in links):
            return None
        whole = [name for name, own in self.indicators.items() if len(own) == len(self.items)]
        if len(whole) != 1 or len(self.factors) < 3 or min(map(len, self.indicators.values())) < 2:
            return None
        # With every loading given, it is a random intercept.
        given = all(term.fixed and not isnan(term.fixed[0]) for term in self.indicators[whole[0]])
        return None if given else whole[0]

    def as_written(self) -> "Specification":
        """With its `general` factor named, where the terms spell out a bifactor model."""
        pairs = len(self.factors) * (len(self.factors) - 1) // 2
        apart = sum(set(term.fixed) == {0} for term in self._relations)
        return replace(self, general=self.written_general) if apart == pairs else self

    def without_markers(self) -> "Specification":
        """The same model with unit variances, unless its terms depend on the factors' units.

        Where the item with the fixed loading differs between groups, their common loading can be
        near 0, and the others then have no bound.
        """
        on_factors = (term for term in self.terms if term.factors)
        bound = any(t.labels or any(v != 0 for v in t.fixed) for t in on_factors)
        zero = any(own[0].fixed for own in self.indicators.values())
        variances = any(t.kind == "covariance" and t.left == t.right for t in self.terms)
        return self if bound or zero or variances else replace(self, std_lv=True)

    @property
    def _relations(self) -> list[ModelTerm]:
        return [t for t in self.terms if t.kind in ("path", "covariance") and t.left != t.right]

    def with_general(self) -> "Specification":
        """The bifactor model: a factor on every item, and all factors uncorrelated."""
        for term in (relations := self._relations):
            if term.kind == "path" or set(term.fixed) != {0}:
                raise self.error(
                    term,
                    "a bifactor model has no relations between its factors.",
                    "Take this out, or leave out `bifactor=True`.",
                )
        own = [name for name in self.factors if len(self.indicators[name]) > 1]
        if len(own) < 2:
            raise InputError(
                "A bifactor model needs at least 2 subscales of 2 items or more.",
                "Name an `instrument=` that has them, or write them in `syntax=`.",
            )
        terms = [t for t in self.terms if set(t.factors) <= set(own) and t not in relations]
        # Two items share one residual covariance, which cannot tell their loadings apart.
        terms = [
            replace(term, labels=(f"{term.left} loading",), within_groups=True)
            if term.kind == "loading"
            and len(self.indicators[term.left]) == 2
            and not any(one.fixed or one.labels for one in self.indicators[term.left])
            else term
            for term in terms
        ]
        terms += [ModelTerm("covariance", *pair, fixed=(0,)) for pair in combinations(own, 2)]
        specific = replace(self, factors=tuple(own), terms=tuple(terms))
        if general := self.written_general:
            return replace(specific, general=general, plain=False)
        found = specific._with_factor("general", dict.fromkeys(self.items, nan))
        return replace(found, general=found.factors[-1])

    def with_wording(self, reverse: Collection[str]) -> "Specification":
        """A factor on the reversed items that is uncorrelated with all others."""
        own = self._reversed(reverse, 3, "A wording factor")
        found = self._with_factor("wording", dict.fromkeys(own, nan))
        return replace(found, methods=(*self.methods, found.factors[-1]))

    def with_acquiescence(self, reverse: Collection[str]) -> "Specification":
        """Maydeu-Olivares and Coffman's (2006) random intercept, for keyed scores.

        Agreeing with everything raises every answer alike, so it lowers a reversed item's score.
        """
        own = self._reversed(reverse, 1, "Telling acquiescence from the trait")
        signs = {item: -1.0 if item in own else 1.0 for item in self.items}
        found = self._with_factor("acquiescence", signs, variance=nan)
        return replace(found, methods=(*self.methods, found.factors[-1]))

    def _reversed(self, reverse: Collection[str], least: int, purpose: str) -> list[str]:
        own = [item for item in self.items if item in reverse]
        if not least <= len(own) < len(self.items):
            raise InputError(
                f"{purpose} takes at least {least} reversed item{'s' * (least > 1)} and some that "
                f"are not, and {len(own)} of these {len(self.items)} are reversed.",
                "Name an `instrument=` that marks them with `reverse: true`.",
            )
        return own

    def _with_factor(
        self, name: str, loadings: Mapping[str, float], variance: float = 1
    ) -> "Specification":
        while name in self.factors or name in self.items:
            name += "_factor"
        terms = [ModelTerm("loading", name, item, (value,)) for item, value in loadings.items()]
        terms += [ModelTerm("covariance", name, name, (variance,))]
        terms += [ModelTerm("covariance", other, name, (0,)) for other in self.factors]
        return replace(
            self, factors=(*self.factors, name), terms=(*self.terms, *terms), plain=False
        )
