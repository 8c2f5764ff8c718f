"""The grid: personas × cells × forms × models × repeats, checked once and then walked lazily."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from panelist.design.ask import Ask
from panelist.design.model import Model
from panelist.design.prompts.context import Context, Contexts, respondent_key
from panelist.design.prompts.flows import Flows
from panelist.design.prompts.occurrences import in_order, number
from panelist.design.prompts.pages import Form, Page
from panelist.design.prompts.paths import Paths
from panelist.design.prompts.request import Request
from panelist.design.prompts.schedule import Schedule
from panelist.design.study import Study
from panelist.errors import InputError
from panelist.files.hashing import digest, seed_of
from panelist.files.spec import MAX_PROBLEMS, InputErrors
from panelist.files.template_limits import TemplateLimitError

_MANY = 1_000
# Personas take turns in blocks: small enough that a stopped run leaves few half-asked.
_BLOCK = 32
# Matches the id of a call whose persona and cell have the same prompt as an earlier one. Merging
# puts a dataset's label and a slash before it.
CLONE_CALL = r"(^|/)[0-9a-f]+-[1-9][0-9]*\.[^/]*$"


class Conversation(NamedTuple):
    """A conversation that every persona has in every cell, with its pages unshuffled.

    Where there is a flow, `pages` have every item as it is written, and `key` leaves them out.
    """

    form: Form
    items: tuple[int, ...]
    pages: tuple[Page, ...]
    model: Model
    key: str
    occurrence: int = 0


class Holders(NamedTuple):
    """Who has which occurrence number, among personas in cells and among conversations."""

    contexts: pl.DataFrame
    conversations: pl.DataFrame


@dataclass(frozen=True, slots=True)
class Prompt:
    """A conversation for one persona in one cell: all that its repeats share.

    `key` is the content with its occurrence number; `respondent` leaves out the form. `place` is
    the persona's index and the cell's.
    """

    place: tuple[int, int]
    context: Context
    conversation: Conversation
    request: Request
    key: str
    respondent: str
    labels: dict[str, Any]


class Grid:
    """Building a grid renders every persona in every cell, so any mistake shows before a call.

    `earlier` are the holders that the study's dataset has had. A flow makes the number of calls
    vary, from `fewest_calls` to `calls`.
    """

    def __init__(self, study: Study, earlier: Holders | None = None) -> None:
        self.study = study
        self.contexts = Contexts(study)
        self.personas, self.cells = len(study.personas), self.contexts.cells
        self.flows = Flows(self.contexts)
        choose_labels = all(
            model.is_embedded and model.params.get("answer_with") != "numbers"
            for model in study.spec.models
        )
        self.forms = [
            Form(variant, i.name, ask, wording, layout, None, script, by_label)
            for variant, ask in study.variants.items()
            for layout in [study.layouts[ask.template]]
            for by_label in [choose_labels and not ask.reply_format.free_text]
            for i in study.instruments
            if ask.asks(i.name)
            for script in [self.flows.script(variant, i.name)]
            for wording in [study.wordings.get((variant, i.name), i)]
        ]
        # A task is given once, whatever the variants.
        variant, first = next(iter(study.variants.items()))
        alone, layout = (
            Ask(presentation="single", persona=first.persona),
            study.layouts[first.template],
        )
        self.forms += [
            Form(variant, name, alone, task.as_instrument(name), layout, task)
            for name, task in study.tasks.items()
        ]
        self.conversations = list(self._conversations())
        self.schedule = Schedule(self.contexts, self.forms)
        asked = self.personas * self.cells * study.spec.repeats
        self.respondents = asked * len(study.spec.models)
        self.answers = asked * sum(
            len(one.items) * self.schedule.times(one.form) for one in self.conversations
        )
        self.hashes, self.sizes = self._render_all()
        self.paths = {f: Paths(f, f.script, self.contexts) for f in self.forms if f.script}
        self.calls_a_model = tuple(asked * calls for calls in self._calls_a_respondent())
        self.fewest_calls, self.calls = (n * len(study.spec.models) for n in self.calls_a_model)
        self.holders = self._holders(earlier)
        contexts, conversations = (h.filter("current")["number"] for h in self.holders)
        self.occurrences = contexts.to_numpy().reshape(self.hashes.shape)
        self.conversations = [
            conversation._replace(occurrence=occurrence)
            for conversation, occurrence in zip(self.conversations, conversations, strict=True)
        ]
        self.fixed_keys = {one.key for one in self.conversations if not one.form.script}
        self._context = lru_cache(4096)(self._placed_context)
        self.prompt = lru_cache(4096)(self._prompt)

    def _conversations(self) -> Iterator[Conversation]:
        for form in self.forms:
            for items in form.conversations:
                pages = form.pages(items, None)
                alone = pages[0].questions[0].id if form.ask.presentation == "single" else None
                for model in self.study.spec.models:
                    # Any two flows may open on the same page, so their numbers must differ.
                    key = (
                        digest(alone, _hidden(form.ask), model.identity)
                        if form.script
                        else self.opening_key(pages[0], model)
                    )
                    yield Conversation(form, items, pages, model, key)

    def opening_key(self, page: Page, model: Model) -> str:
        """The content of a conversation that opens with this page."""
        ask, own = page.form.ask, tuple[Any, ...]()
        # An embedded model draws from the seed, and reads the parts, not the layout.
        if model.is_embedded:
            # Field by field, so that a new one of `Question` cannot change an id.
            shown = [(one.id, one.text, one.options) for one in page.questions]
            own = (self.study.spec.seed, ask.explanation, shown)
        return digest(page.key, _hidden(ask), model.identity, own)

    def _calls_a_respondent(self) -> tuple[int, int]:
        """The fewest and the most."""
        asked = [self.calls_of(f) for f in self.forms for _ in range(self.schedule.times(f))]
        return sum(fewest for fewest, _ in asked), sum(most for _, most in asked)

    def calls_of(self, form: Form) -> tuple[int, int]:
        """The fewest and the most calls in which a respondent answers a form once."""
        if paths := self.paths.get(form):
            return paths.shortest.calls, paths.longest.calls
        calls = 1 if form.ask.presentation == "battery" else sum(map(len, form.conversations))
        return calls, calls

    def _levels(self) -> Iterator[list[tuple[str, str]]]:
        """Each cell's factors and levels: once, or for each persona where they differ."""
        personas = self.personas if self.study.assignment.levels else 1
        for place in product(range(personas), range(self.cells)):
            yield sorted((f.name, str(level)) for f, _, level in self.contexts.levels(*place))

    def _holders(self, earlier: Holders | None) -> Holders:
        def hashed(values: Iterable[Any]) -> np.ndarray:
            return np.fromiter(map(seed_of, values), np.uint64)

        contexts = {
            "content": self.hashes.ravel(),
            "who": np.repeat(hashed(self.study.personas.ids), self.cells),
            "where": np.resize(hashed(self._levels()), self.hashes.size),
        }
        conversations = {
            "content": hashed(c.key for c in self.conversations),
            "who": hashed(c.model.title for c in self.conversations),
            "where": hashed(
                (form.variant, form.name, [] if form.script else [ids[i].id for i in items])
                for form, items, *_ in self.conversations
                for ids in [form.instrument.items]
            ),
        }
        before = earlier or (None, None)
        return Holders(
            number(pl.DataFrame(contexts), before[0], people=True),
            number(pl.DataFrame(conversations), before[1], people=False),
        )

    def renumbering(self) -> list[str]:
        """A hash of the occurrence numbers, where they are not those of a fresh study."""
        held = [holders.filter("current") for holders in self.holders]
        numbers = [holders["number"].to_numpy() for holders in held]
        fresh = [in_order(holders["content"].to_numpy()) for holders in held]
        if all(map(np.array_equal, numbers, fresh)):
            return []
        return [sha256(np.concatenate(numbers).tobytes()).hexdigest()]

    def first_clones(self) -> list[str]:
        """Respondents, less the repeat, that `CLONE_CALL` matches with no clone before them."""
        held, own = self.holders.contexts.filter("current"), pl.col("number")
        if not held["number"].max():
            return []
        first = held.select(pl.arg_where((own > 0) & (own == own.min().over("content"))))
        places = (self._context(*divmod(index, self.cells)) for index in first.to_series())
        return sorted(
            respondent_key(context.labels["persona_id"], levels, model.title)
            for context, levels in places
            for model in self.study.spec.models
        )

    def _render_all(self) -> tuple[np.ndarray, np.ndarray]:
        hashes = np.zeros((self.personas, self.cells), np.uint64)
        sizes = np.zeros((self.personas, self.cells), np.int32)
        # One mistake in a template shows in every row: name it once, with where it was first met.
        first_met: dict[str, tuple[InputError, str]] = {}
        met: Counter[str] = Counter()
        for persona in range(self.personas):
            mistakes = set()
            for cell in range(self.cells):
                try:
                    context = self.contexts.render(persona, cell)
                except TemplateLimitError:
                    raise
                except InputError as error:
                    mistakes.add(str(error))
                    if str(error) not in first_met:
                        first_met[str(error)] = error, self.contexts.place(persona, cell)
                    continue
                hashes[persona, cell] = int(context.key[:16], 16)
                sizes[persona, cell] = len(context.text) + sum(len(m[1]) for m in context.history)
            if mistakes:
                met.update(mistakes)
                if len(met) >= MAX_PROBLEMS or max(met.values()) >= _MANY:
                    break
        problems = []
        for mistake, (first, place) in first_met.items():
            more = "many" if met[mistake] >= _MANY else met[mistake] - 1
            others = f" Also in {more} more of the personas." if more else ""
            problem = f"{first.problem} Met at {place}.{others}"
            problems.append(InputError(problem, first.fix, place=first.place))
        if problems:
            raise InputErrors(problems)
        return hashes, sizes

    def _placed_context(self, persona: int, cell: int) -> tuple[Context, dict[str, Any]]:
        context = self.contexts.render(persona, cell)
        return context, {f.name: context.labels[f.name] for f in self.study.factors}

    def _prompt(self, persona: int, cell: int, index: int) -> Prompt:
        conversation = self.conversations[index]
        context, levels = self._context(persona, cell)
        form, title = conversation.form, conversation.model.title
        occurrence = f"{self.occurrences[persona, cell]}.{conversation.occurrence}"
        return Prompt(
            (persona, cell),
            context,
            conversation,
            conversation.pages[0].request(context),
            f"{digest(context.key, conversation.key)}-{occurrence}",
            respondent_key(context.labels["persona_id"], levels, title),
            context.labels | {"model": title, "variant": form.variant, "instrument": form.name},
        )

    def walk(self) -> Iterator[tuple[Prompt, range]]:
        """Every prompt with some of its repeats, in an order that keeps any prefix balanced.

        Each round gives every prompt once. Within it a block of personas goes through the cells
        as a Latin square. The order of personas comes from their ids, not from the file, whose
        rows are often sorted by group.
        """
        spec, ids = self.study.spec, self.study.personas.ids
        order = sorted(range(self.personas), key=lambda persona: digest(ids[persona]))
        step, models = max(model.n for model in spec.models), len(spec.models)
        for first in range(1, spec.repeats + 1, step):
            repeats = range(first, min(first + step, spec.repeats + 1))
            for start in range(0, self.personas, _BLOCK):
                block = order[start : start + _BLOCK]
                spread = max(1, self.cells / len(block))
                offsets = [start + int(rank * spread) for rank in range(len(block))]
                for turn in range(self.cells):
                    for base in range(0, len(self.conversations), models):
                        for offset, persona in zip(offsets, block, strict=True):
                            cell = (turn + offset) % self.cells
                            for index in range(base, base + models):
                                yield self.prompt(persona, cell, index), repeats

    def warnings(self) -> list[str]:
        """Parts of the design that cannot affect any answer."""
        study, crossed = self.study, self.contexts.crossed
        cube = self.hashes.reshape(-1, *(len(f.levels) for f in crossed))
        unprinted = [f for at, f in enumerate(crossed, 1) if (cube == cube.take([0], at)).all()]
        unprinted += [
            factor
            for factor in study.factors
            if factor.name in study.assignment.levels and not self.contexts.differs_by(factor)
        ]
        read = self.flows.names | self.contexts.of_waves
        found = [
            f"No prompt prints the factor '{factor.name}', so its levels are asked the same thing. "
            f"Add {{{{ {factor.name} }}}} to the prompt."
            for factor in unprinted
            if len(factor.levels) > 1 and factor.name not in read
        ]
        weight = (study.spec.weights and study.spec.weights.attribute) or ""
        found += [
            f"No prompt prints the persona attribute '{name}'. It is stored, but no model sees it."
            for name in study.personas.frame.columns
            if name not in self.contexts.used and name.casefold() != weight.casefold()
        ]
        piped = read & {"persona", *(factor.name for factor in study.factors)}
        may_coincide = found or piped or study.spec.independent_personas
        if not may_coincide and (clones := int(np.count_nonzero(in_order(self.hashes.ravel())))):
            found.append(
                f"{clones:,} of the persona and cell pairs have the same prompt as another. "
                "Each still gets its own replies."
            )
        notes = (*study.personas.notes, *study.assignment.notes, *study.notes)
        return [*notes, *found, *self.flows.warnings()]


def _hidden(ask: Ask) -> tuple[Any, ...]:
    """What shapes a conversation, and does not show on its first page."""
    logprobs = ["logprobs"] if ask.reply_format.logprobs else []
    is_sequential = ask.presentation == "sequential"
    return ask.persona, is_sequential, ask.item_order, ask.option_order, *logprobs
