"""`topline`: each option's weighted share, with its interval, beside a published poll."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.polls.published import Published, PublishedResults, read_published
from panelist.analysis.polls.shares import ItemShares, PersonaShares, all_personas, persona_shares
from panelist.analysis.result import Result, Results, group_name
from panelist.analysis.samples.columns import Columns
from panelist.analysis.samples.source import InstrumentLike, Source, opened, unpooled
from panelist.analysis.samples.weights import TargetsLike, TrimLike, WeightsLike
from panelist.dataset.dataset import Dataset
from panelist.design.personas.weighting import WeightSummary
from panelist.errors import InputError, listed
from panelist.files.tables.read import TableSource
from panelist.importing.answers import HUMAN
from panelist.progress import waiting
from panelist.stats.arrays import Floats
from panelist.stats.survey.shares import DIGITS, sampling_noise, total_variation

COVERS = (
    "The intervals cover the choice of personas, not the model's error. Real people's shares can "
    "lie far outside them."
)
_MOST_COLUMNS = 60


@dataclass(frozen=True, kw_only=True)
class Topline(Result):
    """The `shares` of one item's options in one group, in lists that follow its `codes`.

    They are shares of the `n` personas who answered, and `lost` and `not_shown` count the
    respondents who did not. `effective_n` is the size of an unweighted sample that would be as
    precise (Kish's), and `design_effect` is `n` divided by it. `weighting` describes the whole
    sample's weights. `from_probabilities` says that the model's probabilities were used in place of
    its drawn answers.

    `distance` is the share of answers that would have to change to match the `published` poll (the
    total variation distance). For a multi, it is the mean gap of an option. `noise` is the distance
    to expect between that poll, of `published_n` people, and its own population. `even_distance` is
    that of a guess without any model, which gives equal shares to the options that are answers.
    """

    item: str
    text: str
    is_multi: bool
    codes: tuple[int, ...]
    labels: tuple[str, ...]
    shares: Floats
    se: Floats
    low: Floats
    high: Floats
    confidence: float
    effective_n: float
    design_effect: float | None
    lost: int
    not_shown: int
    from_probabilities: bool
    weighting: WeightSummary | None
    published: Floats | None = None
    published_n: float | None = None
    distance: float | None = None
    noise: float | None = None
    even_distance: float | None = None
    subgroup: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def options(self) -> list[str]:
        """Each option's label, or its code where it has none."""
        return [label or str(code) for code, label in zip(self.codes, self.labels, strict=True)]

    @property
    def commonest(self) -> list[int]:
        """The places of the options with the largest share."""
        return np.flatnonzero(self.shares >= self.shares.max() - 1e-9).tolist()

    def share(self, index: int) -> str:
        """An option's share with its interval, in percent."""
        low, high = 100 * self.low[index], 100 * self.high[index]
        return f"{self.shares[index]:.0%}" + ("" if np.isnan(low) else f" [{low:.0f}, {high:.0f}]")

    def summary(self) -> str:
        if not self.effective_n:
            return f"Nobody answered {self.item}."
        top, *tied = self.commonest
        worth = f", effective n = {self.effective_n:,.0f}" if self.weighting else ""
        named = listed(f"'{self.options[at]}'" for at in self.commonest)
        text = (
            f"The commonest answers to {self.item} are {named}, with {self.shares[top]:.0%} each"
            if tied
            else f"The commonest answer to {self.item} is '{self.options[top]}', with "
            f"{self.share(top)}"
        ) + f" (n = {self.n:,}{worth})."
        if self.distance is not None:
            noise = (
                f"; its own sampling noise is {self.noise:.3f}" if self.noise is not None else ""
            )
            text += f" The distance from the poll is {self.distance:.3f}{noise}."
        return text

    def tables(self) -> dict[str, pl.DataFrame]:
        figures = {"share": self.shares, "se": self.se, "low": self.low, "high": self.high}
        base: dict[str, Any] = {
            "effective_n": self.effective_n,
            "design_effect": self.design_effect,
        }
        found = {}
        if self.published is not None:
            gap = (self.shares - self.published).round(DIGITS) + 0.0
            figures |= {"published": self.published, "gap": gap}
            poll = {name: getattr(self, name) for name in ("distance", "noise", "even_distance")}
            found["Against the poll"] = pl.DataFrame(
                [
                    {"item": self.item, "published_n": self.published_n and round(self.published_n)}
                    | poll
                ]
            ).cast(dict.fromkeys(poll, pl.Float64))
        options = {"item": self.item, "code": self.codes, "label": self.labels}
        counts = {"item": self.item, "n": self.n, "lost": self.lost, "not_shown": self.not_shown}
        return {
            "Shares": pl.DataFrame(options | figures),
            "Bases": pl.DataFrame([counts | base]).cast(dict.fromkeys(base, pl.Float64)),
        } | found


class Toplines(Results[Topline]):
    """Toplines, whose tables begin with a crosstab where there are subgroups."""

    def tables(self) -> dict[str, pl.DataFrame]:
        crosstab = self.crosstab()
        return ({"Crosstab": crosstab} if crosstab.height else {}) | super().tables()

    def crosstab(self) -> pl.DataFrame:
        """The shares, with a row for each option and a column for each subgroup."""
        rows: dict[tuple[Any, ...], dict[str, Any]] = {}
        subgroups = {group_name(one.subgroup) for one in self if one.subgroup}
        for one in self if len(subgroups) <= _MOST_COLUMNS else ():
            asked = {name: v for name, v in one.group.items() if name not in one.subgroup}
            for code, label, share in zip(one.codes, one.labels, one.shares, strict=True):
                head = asked | {"item": one.item, "code": code, "label": label}
                rows.setdefault((*head.values(),), head)[group_name(one.subgroup)] = share
        return pl.DataFrame(
            [*rows.values()] if subgroups else [], infer_schema_length=None
        ).fill_nan(None)


@waiting("the toplines")
def topline(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    pool: Columns = (),
    weights: WeightsLike = None,
    rake: TargetsLike = None,
    trim: TrimLike = None,
    published: TableSource | None = None,
    published_n: float | None = None,
    confidence: float = 0.95,
) -> Toplines:
    """What share of the population would choose each answer?

    Every option of every rating, choice and multi gets its weighted share, with an interval. The
    interval covers the choice of personas, and not the model's error. The shares and their standard
    errors are those of R's survey package.

    - `by` names the columns whose subgroups get shares of their own, which makes a crosstab.
    - `pool` names factors to average over, and may include "variant". Models, variants and the
      cells of the design otherwise stay apart.
    - `published` is a table of a real poll's results to set beside the shares, with the columns
      item, code, and share or count.
    - `published_n` is the number of people in that poll, where its table does not say.
    - `confidence` is the level of the intervals.

    It returns a `Topline` for each item and group. The results also have `crosstab()`, which gives
    a frame with a column for each subgroup.
    """
    if not 0 < confidence < 1:
        raise InputError(f"`confidence=` is {confidence}.", "Give a level such as 0.95.")
    if published_n is not None and (published is None or not 1 <= published_n < np.inf):
        raise InputError(
            "`published_n=` is the number of people in the poll that `published=` has."
        )
    source = opened(source)
    groups = persona_shares(
        source,
        instrument=instrument,
        where=where,
        by=by,
        pool=pool,
        weights=weights,
        rake=rake,
        trim=trim,
    )
    polls = _polls(published, groups) if published is not None else {}
    whole = unpooled(source)
    are_people = isinstance(whole, Dataset) and whole.manifest.respondents == "human"
    results = []
    for group in groups:
        is_human = are_people or HUMAN in group.personas.get_column("model", default=[])
        notes = [*group.warnings, *([] if is_human else [COVERS])]
        notes += group.weighting.warnings if group.weighting else []
        poll: dict[str, Published] = {}
        if found := polls.get(_instrument(group)):
            poll, more = found.beside(group, where)
            notes += more
        results += [
            _topline(group, item, poll.get(item), published_n, confidence, notes)
            for item in group.items
        ]
    return Toplines(results)


def _instrument(group: PersonaShares) -> str:
    return group.instrument.name if group.instrument else ""


def _polls(published: TableSource, groups: list[PersonaShares]) -> dict[str, PublishedResults]:
    """The published results for each instrument's items."""
    items = {_instrument(group): group.items for group in groups}
    owners: dict[str, list[str]] = {}
    for name, own in items.items():
        for item in own:
            owners.setdefault(item, []).append(name)
    every = {item: shares for own in items.values() for item, shares in own.items()}
    if twice := [item for item, names in owners.items() if len(names) > 1]:
        raise InputError(
            f"{listed(owners[twice[0]])} each have an item {twice[0]}, so the published results "
            "could be those of either.",
            "Choose one with `instrument=`.",
        )
    return dict.fromkeys(items, read_published(published, every, all_personas(groups)))


def _topline(
    group: PersonaShares,
    item: str,
    poll: Published | None,
    published_n: float | None,
    confidence: float,
    notes: list[str],
) -> Topline:
    own = _with_codes(group.items[item], poll.codes) if poll else group.items[item]
    found = replace(group, items={item: own}).estimate(item, confidence)
    n, warnings = int((own.base * group.weights > 0).sum()), list(notes)
    if own.lost:
        warnings.append(
            f"{own.lost:,} of {group.respondents:,} answers to {item} are missing, and the shares "
            f"are among the others.{_lost_weight(group, own)}"
        )
    if found.effective_n and np.isnan(found.se).all():
        warnings.append(f"Too few personas answered {item} for an interval.")
    beside: dict[str, Any] = {}
    if poll and found.effective_n:
        size = poll.n or (published_n and published_n * (1 - poll.left_out))
        beside = _beside(found.shares, own, poll.shares, size)
        warnings += poll.notes
        warnings += [] if size else ["The poll's sampling noise needs its size: `published_n=`."]
    return Topline(
        group=group.group,
        subgroup={k: v for k, v in group.group.items() if k not in group.conditions},
        n=n,
        warnings=tuple(warnings),
        item=item,
        text=own.text,
        is_multi=own.is_multi,
        codes=tuple(own.options),
        labels=tuple(own.options.values()),
        confidence=confidence,
        design_effect=n / found.effective_n if found.effective_n else None,
        lost=own.lost,
        not_shown=own.not_shown,
        from_probabilities=own.with_probabilities > 0,
        weighting=group.weighting,
        **vars(found),
        **beside,
    )


def _lost_weight(group: PersonaShares, item: ItemShares) -> str:
    """A few lost answers can be those of the personas who weigh most."""
    if not group.weighting or not group.weights.any():
        return ""
    share = group.weights[item.all_lost].sum() / group.weights.sum()
    text = f" Personas with {share:.0%} of the weight gave none, and nobody stands in for them."
    return text if share >= 0.005 else ""


def _with_codes(item: ItemShares, codes: tuple[int, ...]) -> ItemShares:
    """The item with the poll's codes, among which may be some that no persona chose."""
    shares = np.zeros((len(item.shares), len(codes)))
    shares[:, [codes.index(code) for code in item.options]] = item.shares
    return replace(
        item, options={code: item.options.get(code, "") for code in codes}, shares=shares
    )


def _beside(shares: Floats, item: ItemShares, poll: Floats, n: float | None) -> dict[str, Any]:
    known = ~np.isnan(poll)
    # A multi's options are each a question of their own, with the answers yes and no.
    scale = 2 / known.sum() if item.is_multi else 1
    answers = np.array([code not in item.no_answer for code in item.options])
    even = answers / (2 if item.is_multi else answers.sum())
    return {
        "published": poll,
        "published_n": n,
        "distance": scale * total_variation(shares[known], poll[known]),
        "noise": scale * float(sampling_noise(poll[known], n).sum()) / 2 if n else None,
        "even_distance": scale * total_variation(even[known], poll[known]),
    }
