"""What a conversion knows so far: the questions converted, the fields, the names and the losses."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from panelist.design.columns import RESERVED
from panelist.importing.qualtrics.expressions import TRUE
from panelist.importing.qualtrics.qsf import Json, Qsf, entries, nested, text
from panelist.questionnaire.flow.steps import TEMPLATE_WORDS

_TAKEN = RESERVED | TEMPLATE_WORDS | {"loop", "wave", "range", "dict", "namespace", "id"}


@dataclass(frozen=True)
class ConversionLoss:
    """Something in the survey that the instrument lacks, or does in another way.

    `place` says where it is, and `problem` what it is. If questions depend on it, `field` names the
    blank at the top of survey.yaml that stands for it, and the `items` are not asked until you fill
    that in.
    """

    place: str
    problem: str
    field: str = ""
    items: tuple[str, ...] = ()


@dataclass(frozen=True)
class Blank:
    """A field for the user to fill in. `hint` says with what."""

    place: str
    problem: str
    hint: str
    value: str = ""


@dataclass(frozen=True)
class QsfChoice:
    """An option or a row, under Qualtrics' id for it. `label` is its text in an export."""

    id: str
    text: str
    label: str = ""
    condition: str = TRUE
    has_text_box: bool = False
    is_exclusive: bool = False
    recode: str = ""


@dataclass
class Part:
    """One item of a question. `codes` has each option's code by Qualtrics' id for it."""

    item: Json
    row: str | None = None
    column: str | None = None
    codes: dict[str, int] = field(default_factory=dict)


@dataclass
class QsfQuestion:
    """A question as items. `value` is what a hidden text box holds, in place of an answer."""

    tag: str
    parts: list[Part] = field(default_factory=list)
    choices: list[QsfChoice] = field(default_factory=list)
    scale: list[QsfChoice] = field(default_factory=list)
    steps: list[Any] = field(default_factory=list)
    value: str | None = None
    path: tuple[tuple[object, object], ...] = ()


@dataclass(frozen=True)
class Loop:
    """One pass of loop and merge. A field is HTML or an earlier question's choice.

    `number` and `total` are expressions.
    """

    id: str
    fields: dict[str, str | QsfChoice]
    number: str
    total: str


class ConversionState:
    def __init__(self, qsf: Qsf) -> None:
        self.qsf = qsf
        self.asked = dict.fromkeys(qsf.asked)
        # By question id, and then by the id of the loop's pass, which is "" outside a loop.
        self.converted: dict[str, dict[str, QsfQuestion]] = {}
        self.losses: dict[ConversionLoss, None] = {}
        self.blanks: dict[str, Blank] = {}
        # The blanks that an item needs though its own text does not print them.
        self.needs: dict[str, set[str]] = {}
        self.place = "The survey"
        self.loop: Loop | None = None
        # Each shuffled list that the conversion is inside, and the entry of it.
        self.path: tuple[tuple[object, object], ...] = ()
        # Draws that a text asks for, to be made just before it.
        self.draws: Json = {}
        self.fields: dict[str, str] = {}
        # Each field's values as the flow writes them, and what else sets it.
        self.values: dict[str, list[str]] = {}
        self.set_by: dict[str, str] = {}
        self.tested: set[str] = set()
        # The text boxes that logic treats as numbers, each a question's id and a choice's.
        self.numeric: set[tuple[str, str]] = set()
        # The answers that are numbers, as templates name them.
        self.numbers: set[str] = set()
        self._names: set[str] = set()
        self._counts: dict[str, int] = {}
        self.tags = Counter(
            text(qsf.questions[name].get("DataExportTag")).strip().casefold() for name in self.asked
        )
        # The fields that are the same for everybody, by their names in templates.
        self.constants: dict[str, str] = {}
        for step in nested(qsf.flow):
            for entry in entries(step.get("EmbeddedData")):
                if value := text(entry.get("Value")):
                    self.values.setdefault(text(entry.get("Field")), []).append(value)

    def lose(self, problem: str) -> None:
        self.losses[ConversionLoss(self.place, problem)] = None

    def blank(self, kind: str, problem: str, hint: str) -> str:
        """The name of a new field for the user to fill in."""
        name = self.numbered(kind)
        self.blanks[name] = Blank(self.place, problem, hint)
        return name

    def numbered(self, kind: str) -> str:
        self._counts[kind] = self._counts.get(kind, 0) + 1
        return self.variable(f"{kind}_{self._counts[kind]}")

    def field(self, name: str) -> str:
        """An embedded data field's name in templates."""
        if name not in self.fields:
            self.fields[name] = self.variable(name)
        return self.fields[name]

    def variable(self, wanted: str) -> str:
        """A name that a template can print and a column can take, and that nothing else has."""
        name = "".join(c if f"a{c}".isidentifier() else "_" for c in wanted.strip()).strip("_")
        name = name if name.isidentifier() else f"field_{name}"
        while any(name.casefold() in names for names in (_TAKEN, self._names, self.tags)):
            name += "_"
        self._names.add(name.casefold())
        return name

    def item_id(self, column: str) -> str:
        """The column's name, as far as an id can be that."""
        name = stem = re.sub(r"[^\w.-]+", "_", column.strip())[:56].strip(".-") or "Q"
        copy = 1
        while name.casefold() in self._names:
            copy += 1
            name = f"{stem}.{copy}"
        self._names.add(name.casefold())
        return name
