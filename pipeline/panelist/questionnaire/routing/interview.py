"""One respondent's way through a flow, a page at a time."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import lru_cache
from typing import Any, Self

from panelist.errors import InputError
from panelist.questionnaire.conjoint import ConjointQuestion
from panelist.questionnaire.flow.references import ANSWERS
from panelist.questionnaire.question import Value
from panelist.questionnaire.routing.chance import Chance
from panelist.questionnaire.routing.exposure import later_draws
from panelist.questionnaire.routing.script import (
    Assign,
    Branch,
    Piped,
    Script,
    Show,
    ShownItem,
    Stop,
)
from panelist.questionnaire.routing.values import (
    UNSET,
    EarlierAnswers,
    Unknown,
    as_answer,
    as_field,
)

NOT_SHOWN = "not_shown"
# Both are loss: what the item needs is lost, or its template fails on this respondent's answers.
NOT_REACHED, TEMPLATE_ERROR = "not_reached", "template_error"

_AWAITED, _LOST_ANSWER = Unknown(None, True), Unknown(NOT_REACHED, True)
_later_draws = lru_cache(64)(later_draws)


class Interview:
    """A respondent at one page: `shown` are its items, and none are once the survey is over.

    `skipped` has (index, status) for the items passed over since the page before. A page takes
    items until one needs an answer from it or follows a draw, or until it has `page_size`.
    `variables` are the persona and the factors. Templates that are rendered go into `trace`, if
    there is one, and their errors are then raised.
    """

    def __init__(
        self,
        script: Script,
        chance: Chance,
        variables: Mapping[str, Any],
        *,
        page_size: int | None = None,
        shuffle: bool = False,
        keeps_leads: bool = False,
        trace: set[Piped] | None = None,
    ) -> None:
        self._script, self._chance, self._trace = script, chance, trace
        self._page_size, self._keeps_leads = page_size, keeps_leads
        self._route = route = script.route(chance, shuffle)
        # With `keeps_leads`, each item is asked alone and sees nothing that follows it.
        self._later = {} if keeps_leads else _later_draws(script)
        self._answers: dict[str, Any] = {}
        self._scope = blank_scope(script, variables)
        # Fields may wait for answers without ending a page. They are then set again from `_start`.
        self._start = self._end = 0
        self._leads: tuple[str, ...] = ()
        self._lost_lead: str | None = None
        # The `repeated` items that have their row.
        self._settled: frozenset[Show] = frozenset()
        self.before = 0
        self.shown: list[ShownItem] = []
        self.skipped: list[tuple[int, str]] = []
        if script.root.route is None:
            drawn = set(route)
            self._skip((show for show in script.shows.values() if show not in drawn), NOT_SHOWN)
        self._fill()

    @property
    def is_last(self) -> bool:
        """Whether no answer could lead to another page, or to another skipped item."""
        return self._end == len(self._route)

    def after(
        self, values: Sequence[Value | None], specified: Sequence[str | None] | None = None
    ) -> Self:
        """The next page, given each item's value in its own codes; None where it is lost."""
        instrument, read = self._script.instrument, self._script.read
        after = copy(self)
        after._answers, after._scope = dict(self._answers), dict(self._scope)
        after.before, after.shown, after.skipped = self.before + len(self.shown), [], []
        for at, shown in enumerate(self.shown):
            if (item := instrument.items[shown.index]).id not in read:
                continue
            if (value := values[at]) is None:
                after._answers[item.id] = _LOST_ANSWER
                continue
            labels = dict(shown.options or instrument.options_of(item))
            words = specified[at] if specified else None
            after._answers[item.id] = as_answer(value, labels, instrument.no_answer_of(item), words)
        after._fill()
        return after

    def _fill(self) -> None:
        route, at, done = self._route, self._start, self._end
        self._missed: list[Unknown] = []
        self._scope[ANSWERS] = EarlierAnswers(self._answers, self._missed)
        self._waiting: tuple[int, dict[str, Any]] | None = None
        while at < len(route):
            step, following = route[at], at + 1
            if type(step) is Assign:
                value = step.value
                if type(value) is Piped:
                    value = self._render(value)
                    value = value if isinstance(value, Unknown) else as_field(value)
                self._set(at, [step.name], value)
            elif type(step) is Branch:
                if (next_at := self._branch(step, at, is_new=at >= done)) is None:
                    break
                following = next_at
            elif at < done:
                pass
            elif type(step) is Stop:
                following = self._stop(at, NOT_SHOWN)
            elif type(step) is Show:
                if len(self.shown) == self._page_size or (next_at := self._show(step, at)) is None:
                    break
                following = next_at
            at = following
        self._end = max(at, done)
        self._start, self._scope = self._waiting or (at, self._scope)

    def _set(self, at: int, names: Iterable[str], value: Any) -> None:
        if type(value) is Unknown and value.status is None and self._waiting is None:
            self._waiting = at, dict(self._scope)
        self._scope.update(dict.fromkeys(names, value))

    def _branch(self, branch: Branch, at: int, *, is_new: bool) -> int | None:
        """Where to go on, or None if that waits for this page's answers."""
        holds, end = self._render(branch.condition), at + 1 + branch.size
        if holds and not isinstance(holds, Unknown):
            return at + 1
        inside = self._route[at + 1 : end]
        shows = [s for s in inside if isinstance(s, Show) and s not in self._settled and is_new]
        if not isinstance(holds, Unknown):
            self._skip(shows, NOT_SHOWN, end)
            return end
        may_stop = is_new and any(isinstance(step, Stop) for step in inside)
        if holds.status is None:
            if shows or may_stop:
                return None
        elif may_stop:
            return self._stop(at, holds.status)
        else:
            self._skip(shows, holds.status)
        self._set(at, [step.name for step in inside if isinstance(step, Assign)], holds)
        return end

    def _stop(self, at: int, status: str) -> int:
        self._skip((step for step in self._route[at:] if isinstance(step, Show)), status)
        return len(self._route)

    def _skip(self, shows: Iterable[Show], status: str, rest: int | None = None) -> None:
        """An item that stands again in the route from `rest` on may yet be shown there."""
        for show in shows:
            if show in self._script.repeated:
                is_ahead = status == NOT_SHOWN and rest is not None and show in self._route[rest:]
                if is_ahead or show in self._settled:
                    continue
                self._settled |= {show}
            if show.is_answered:
                self.skipped.append((show.index, status))
            if status != NOT_SHOWN:
                self._answers[show.item.id] = Unknown(status)
                self._lost_lead = None if show.is_answered else status

    def _show(self, show: Show, at: int) -> int | None:
        """Put an item on the page, or skip it. Gives where to go on, as `_branch` does."""
        if show in self._settled:
            return at + 1
        item = show.item
        shown = show.plain or self._word(show)
        if isinstance(shown, Unknown):
            if shown.status is None:
                return None
            self._skip([show], shown.status, at + 1)
        elif not show.is_answered:
            self._leads += (shown.text,)
            self._answers[item.id] = shown.text
        elif self._lost_lead:
            # All that follows may be about the text that could not be shown.
            return self._stop(at, self._lost_lead)
        elif self._later and self.shown and self._follows_draw(show):
            return None
        else:
            if self._leads:
                shown = shown._replace(lead="\n\n".join(self._leads))
                self._leads = self._leads if self._keeps_leads else ()
            self.shown.append(shown)
            if show in self._script.repeated:
                self._settled |= {show}
            if item.id in self._script.read:
                self._answers[item.id] = _AWAITED
        return at + 1

    def _follows_draw(self, show: Show) -> bool:
        """A model reads a whole page at once, so a treatment would reach the items before it."""
        first = self._script.instrument.items[self.shown[0].index]
        return not self._later[first.id] <= self._later[show.item.id]

    def _word(self, show: Show) -> ShownItem | Unknown:
        if show.condition and (holds := self._render(show.condition)) != "1":
            return holds if isinstance(holds, Unknown) else Unknown(NOT_SHOWN)
        options = self._options(show)
        if isinstance(options, Unknown):
            return options
        if isinstance(text := self._render(show.text), Unknown):
            return text
        if isinstance(stem := self._render(show.stem), Unknown):
            return stem
        if not isinstance(show.item, ConjointQuestion):
            return ShownItem(show.index, text, stem, options)
        lines, profiles = show.item.drawn(self._chance.seed, self._script.name)
        return ShownItem(show.index, f"{text}\n{lines}", stem, options, profiles=profiles)

    def _options(self, show: Show) -> tuple[tuple[int, str], ...] | Unknown | None:
        item, chance = show.item, self._chance
        if not (show.labels or show.options_if or item.pick or item.shuffle):
            return None
        labels, fixed = self._script.instrument.options_of(item), item.fixed or ()
        codes = []
        for code in labels:
            if isinstance(holds := self._render(show.options_if.get(code, "1")), Unknown):
                return holds
            codes += [code] if holds else []
        # The rows of a matrix share their draw.
        name = f"{self._script.name} options of {self._script.matrix_of[item.id]}"
        if item.pick:
            picked = chance.pick([code for code in codes if code not in fixed], item.pick, name)
            codes = [code for code in codes if code in picked or code in fixed]
        options = []
        for code in chance.order(codes, name, fixed) if item.shuffle else codes:
            if isinstance(label := self._render(show.labels.get(code, labels[code])), Unknown):
                return label
            options.append((code, label))
        return tuple(options) or Unknown(NOT_SHOWN)

    def _render(self, piped: Piped | str) -> str | Unknown:
        """The text, or the first thing that it needs and cannot have."""
        if isinstance(piped, str):
            return piped
        scope, missed = self._scope, self._missed
        for name in piped.needs.names:
            if isinstance(value := scope.get(name), Unknown):
                return value
        missed.clear()
        try:
            text = piped.template.render(scope)
        except InputError:
            if missed:
                return missed[0]
            if self._trace is not None:
                raise
            return Unknown(TEMPLATE_ERROR)
        if self._trace is not None and not missed:
            self._trace.add(piped)
        return missed[0] if missed else text


def blank_scope(script: Script, variables: Mapping[str, Any]) -> dict[str, Any]:
    """What templates see before any field is set or any item answered."""
    return {**variables, **dict.fromkeys(script.fields, UNSET), ANSWERS: EarlierAnswers({}, [])}


def assigned(script: Script, chance: Chance, variables: Mapping[str, Any]) -> dict[str, Any]:
    """The `recorded` columns of one respondent: its draws, wherever its answers may lead."""
    scope, route = blank_scope(script, variables), script.route(chance)

    def text(piped: Piped) -> str:
        try:
            return piped.template.render(scope)
        except InputError:
            return ""

    resume = 0
    for at, step in enumerate(route):
        if at < resume or type(step) is Show:
            continue
        if isinstance(step, Assign):
            value = step.value
            scope[step.name] = as_field(text(value)) if isinstance(value, Piped) else value
        elif isinstance(step, Branch) and not step.needs_answers and not text(step.condition):
            resume = at + 1 + step.size
    return {name: scope[name] for name in script.draws.recorded}
