"""Each kind of Qualtrics question as items."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from panelist.importing.qualtrics import expressions as ex
from panelist.importing.qualtrics.expressions import UnknownError
from panelist.importing.qualtrics.logic import piping
from panelist.importing.qualtrics.qsf import Json, entries, is_on, number, table, text, whole
from panelist.importing.qualtrics.questions import options
from panelist.importing.qualtrics.state import ConversionState, Part, QsfChoice, QsfQuestion

_SINGLE = ("SAVR", "SAHR", "SACOL", "DL", "SB", "NPS")
_MULTIPLE = ("MAVR", "MAHR", "MACOL", "MSB")
_NAMES = {
    "FileUpload": "a file upload",
    "HeatMap": "a heat map",
    "HotSpot": "a hot spot",
    "Draw": "a signature",
    "DD": "a drill down",
    "PGR": "a pick, group and rank",
    "HL": "a highlight",
    "SS": "a graphic slider",
}


class Builder:
    """Makes one question's items. Each has its `column` and `import_id` under `export`."""

    def __init__(self, name: str, question: Json, words: str, state: ConversionState) -> None:
        self.name, self.question, self.words, self.state = name, question, words, state
        self.tag = text(question.get("DataExportTag")) or name
        self.result = QsfQuestion(self.tag)
        self.rules = table(table(question.get("Validation")).get("Settings"))
        self.layout = table(question.get("Configuration"))
        self.row_order = options.Order([])

    def build(self) -> QsfQuestion:
        kinds: dict[str, Callable[[], None]] = {
            "DB": self._display,
            "MC": self._multiple_choice,
            "TE": self._text_entry,
            "Matrix": self._matrix,
            "SBS": self._side_by_side,
            "Slider": self._slider,
            "RO": self._rank_order,
            "CS": self._constant_sum,
        }
        kind = text(self.question.get("QuestionType"))
        if kind not in kinds:
            raise UnknownError(f"it is {_NAMES.get(kind, f'of the unknown type {kind!r}')}")
        kinds[kind]()
        if self.rules.get("Type") == "CustomValidation":
            self.state.lose("Its custom validation is not enforced.")
        return self.result

    def _unknown_selector(self) -> UnknownError:
        kinds = (text(self.question.get(k)) for k in ("QuestionType", "Selector", "SubSelector"))
        return UnknownError(f"it is of the unknown kind {' '.join(kinds).strip()}")

    def _add(self, keys: Json, header: str, import_id: str, **where: Any) -> None:
        export = {"column": header, "import_id": import_id} | keys.get("export", {})
        self.result.parts.append(Part(keys | {"export": export}, **where))

    def _display(self) -> None:
        if self.words:
            self._add({"type": "display", "text": self.words}, self.tag, self.name)

    def _with_options(self, type_: str, more: Json) -> None:
        shown = self.result.choices = self.result.choices or options.choices(
            self.question, self.state
        )
        ids = [choice.id for choice in shown]
        placing = options.order(self.question.get("Randomization"), ids, self.state)
        keys, codes = options.option_keys(type_, shown, self.question, self.state, placing)
        defaults = table(self.question.get("DefaultChoices"))
        chosen = [c.text for c in shown if is_on(table(defaults.get(c.id)).get("Selected"))]
        words = f"{self.words}\n[Preselected: {'; '.join(chosen)}]" if chosen else self.words
        if self.question.get("ChoiceGroups"):
            self.state.lose("The headings of its groups of options are left out.")
        self._add({"text": words} | keys | more, self.tag, self.name, codes=codes)

    def _multiple_choice(self) -> None:
        selector = self.question.get("Selector")
        if selector not in (*_SINGLE, *_MULTIPLE):
            raise self._unknown_selector()
        shown = options.choices(self.question, self.state)
        if selector in ("NPS", "SAHR"):
            shown = self._under_labels(shown)
        self.result.choices = shown
        is_multi = selector in _MULTIPLE
        self._with_options(*(("multi", self._how_many(shown)) if is_multi else ("choice", {})))

    def _how_many(self, shown: list[QsfChoice]) -> Json:
        keys: Json = {}
        if self.rules.get("ForceResponse") != "ON" and not any(c.is_exclusive for c in shown):
            keys["min"] = 0
        if "Choice" in text(self.rules.get("Type")):
            bounds = {"min": "MinChoices", "max": "MaxChoices"}
            if self.rules["Type"] in bounds.values():
                bounds = {key: name for key, name in bounds.items() if name == self.rules["Type"]}
            for key, name in bounds.items():
                if count := whole(self.rules.get(name)):
                    keys[key] = min(count, len(shown))
        return keys

    def _labels(self, key: str) -> list[str]:
        # Other defaults are placeholders, but a Net Promoter Score's are its anchors.
        is_worded = self.question.get("Selector") == "NPS"
        written = entries(self.question.get(key))
        written = [entry for entry in written if is_worded or not entry.get("IsLabelDefault")]
        found = (piping.template(text(entry.get("Display")), self.state) for entry in written)
        return [piping.one_line(label) for label in found if label]

    def _under_labels(self, points: list[QsfChoice]) -> list[QsfChoice]:
        """The points, with the labels that stand above them, evenly from end to end."""
        labels = self._labels("ColumnLabels")
        if len(labels) > 1 and not (len(points) - 1) % (len(labels) - 1):
            return _anchored(points, *labels)
        if left := labels[1:-1] or labels:
            self.state.lose(f"Labels above its scale are left out: {' | '.join(left)}.")
        return _anchored(points, labels[0], labels[-1]) if len(labels) > 1 else points

    def _box(self, words: str, rules: Json, choice: str = "") -> Json:
        """A text box's keys. It takes a number where its validation or later logic says so."""
        if rules.get("Type") == "ContentType" and rules.get("ContentType") == "ValidNumber":
            limits = table(rules.get("ValidNumber"))
            keys = {"min": number(limits.get("Min")), "max": number(limits.get("Max"))}
            keys = {key: value for key, value in keys.items() if value is not None}
            is_whole = whole(limits.get("NumDecimals")) == 0
            return (
                {"type": "number", "text": words} | keys | ({"integer": True} if is_whole else {})
            )
        if (self.name, choice) in self.state.numeric:
            return {"type": "number", "text": words}
        if rules.get("Type") in ("ContentType", "MinChar", "TotalChar", "CharRange"):
            self.state.lose("The length or format of its text is not enforced.")
        return {"type": "text", "text": words}

    def _text_entry(self) -> None:
        if self.question.get("Selector") != "FORM":
            self._add(self._box(self.words, self.rules), self.tag, f"{self.name}_TEXT")
            return
        for row in self._rows():
            kind = table(table(self.question.get("Choices")).get(row.id)).get("TextEntryValidation")
            rules = {"Type": "ContentType", "ContentType": kind} if kind else self.rules
            self._add_row(
                self._box(row.text, rules, row.id), row, f"{self.tag}_{self._suffix(row)}"
            )

    def _rows(self) -> list[QsfChoice]:
        rows = self.result.choices = self.result.choices or options.choices(
            self.question, self.state
        )
        if not rows:
            raise UnknownError("it has no rows")
        ids = [row.id for row in rows]
        self.row_order = options.order(self.question.get("Randomization"), ids, self.state)
        return [row for row in rows if row.id in self.row_order.ids]

    def _suffix(self, row: QsfChoice) -> str:
        """Outside a matrix, a row's column ends in its recode or its id."""
        return text(table(self.question.get("RecodeValues")).get(row.id)) or row.id

    def _row_column(self, row: QsfChoice, tag: str) -> str:
        """A matrix's columns count its rows from 1, unless a row has its own export tag."""
        own = text(table(self.question.get("ChoiceDataExportTags")).get(row.id)).strip()
        if own and tag == self.tag and not own.isdecimal():
            return own
        rows = self.result.choices
        # How headers count carried rows is unknown, so their ImportId or wording must find them.
        is_unknown = options.is_carried(rows) and not options.is_counted(rows)
        return f"{tag}_{own or (row.id if is_unknown else rows.index(row) + 1)}"

    def _add_row(
        self,
        keys: Json,
        row: QsfChoice,
        header: str,
        *,
        import_id: str = "",
        stem: str = "",
        column: str | None = None,
        codes: dict[str, int] | None = None,
    ) -> None:
        stem = stem or self.words
        keys = keys | ({"stem": stem} if keys["text"] else {"text": stem})
        if row.condition != ex.TRUE:
            keys["if"] = row.condition
        import_id = import_id or f"{self.name}_{row.id}"
        self._add(keys, header, import_id, row=row.id, column=column, codes=codes or {})

    def _add_text_box(self, row: QsfChoice, header: str, stem: str = "") -> None:
        if row.has_text_box:
            keys = self._box(f"{row.text} (please specify)".strip(), {}, row.id)
            import_id = f"{self.name}_{row.id}_TEXT"
            self._add_row(keys, row, f"{header}_TEXT", import_id=import_id, stem=stem)

    def _matrix(self) -> None:
        if self.question.get("Selector") == "MaxDiff":
            self._best_and_worst()
            return
        rows = self._rows()
        self._grid(self.question, rows, self.tag, self.name, self.words)

    def _side_by_side(self) -> None:
        rows = self._rows()
        if not (columns := table(self.question.get("AdditionalQuestions"))):
            raise UnknownError("it has no columns")
        for at, (key, written) in enumerate(columns.items()):
            heading = piping.template(text(table(written).get("QuestionText")), self.state)
            start, stem = len(self.result.parts), f"{self.words}\n{heading}".strip()
            own = [replace(row, has_text_box=row.has_text_box and not at) for row in rows]
            self._grid(table(written), own, f"{self.tag}#{key}", f"{self.name}#{key}", stem)
            for part in self.result.parts[start:]:
                part.column = key

    def _grid(self, grid: Json, rows: list[QsfChoice], tag: str, name: str, stem: str) -> None:
        selector, sub = text(grid.get("Selector")), text(grid.get("SubSelector"))
        types = {"RO": "ranking", "CS": "allocation"}
        type_ = types.get(selector, "multi" if sub == "MultipleAnswer" else "choice")
        if selector not in ("Likert", "Bipolar", "Profile", "TE", *types):
            raise self._unknown_selector()
        points = [] if selector == "Profile" else options.choices(grid, self.state, "Answer")
        if grid is self.question and selector == "Likert":
            points = self._under_labels(points)
        elif labels := self._labels("ColumnLabels"):
            stem += f"\nAbove the scale: {' | '.join(labels)}"
        self.result.scale = points
        total = number(self.rules.get("ChoiceTotal")) if self.rules.get("Type") != "None" else None
        if selector == "CS" and total:
            self.state.lose(
                f"Each row must add up to {total}. Check that no column should instead."
            )
        for row in rows:
            header, import_id = self._row_column(row, tag), f"{name}_{row.id}"
            self._add_text_box(row, header, stem)
            if selector == "TE" or (selector == "CS" and not total):
                rules = table(table(grid.get("Validation")).get("Settings"))
                for place, point in enumerate(points, 1):
                    keys = self._box(": ".join(filter(None, [row.text, point.text])), rules, row.id)
                    self._add_row(
                        keys | ({"type": "number"} if selector == "CS" else {}),
                        replace(row, condition=ex.all_of([row.condition, point.condition])),
                        f"{header}_{place}",
                        import_id=f"{import_id}_{point.id}",
                        stem=stem,
                        column=point.id,
                    )
                continue
            shown, words, source = points, row.text, grid
            # The header of each amount or rank may end in its place, its id or its recode.
            is_unknown = selector in types and not options.is_counted(points)
            if selector == "Profile":
                source = {"Answers": table(grid.get("Answers")).get(row.id)}
                shown = options.choices(source, self.state, "Answer")
                if is_unknown := bool(grid.get("RecodeValues")):
                    self.state.lose("Its recodes are left out, so import an export of labels.")
            elif selector == "Bipolar" and len(ends := re.split(r"(?<!\\):", row.text)) == 2:
                left, right = (end.replace("\\:", ":").strip() for end in ends)
                shown, words = _anchored(_counted(points), left, right), f"{left} … {right}"
            placing = options.order(
                grid.get("AnswerRandomization"), [c.id for c in shown], self.state
            )
            keys, codes = options.option_keys(type_, shown, source, self.state, placing)
            if is_unknown:
                export = {k: v for k, v in keys.get("export", {}).items() if k != "codes"}
                keys["export"] = export | {"by_label": True}
            keys |= self._how_many(shown) if type_ == "multi" else {}
            keys |= {"total": total} if type_ == "allocation" else {}
            self._add_row(
                {"text": words} | keys, row, header, import_id=import_id, stem=stem, codes=codes
            )

    def _best_and_worst(self) -> None:
        """MaxDiff: one row is picked for each of two headings."""
        shown = self.result.choices = options.choices(self.question, self.state)
        ids = [choice.id for choice in shown]
        placing = options.order(self.question.get("Randomization"), ids, self.state)
        keys, codes = options.option_keys("choice", shown, {}, self.state, placing)
        for end in options.choices(self.question, self.state, "Answer"):
            item = {"text": end.text, "stem": self.words} | keys
            self._add(item, f"{self.tag}_pick{end.id}", "", column=end.id, codes=codes)
        self.state.lose(
            "It is asked as one choice for each heading, which the export does not have."
        )

    def _slider(self) -> None:
        low, high = (number(self.layout.get(f"CSSlider{end}")) for end in ("Min", "Max"))
        step = whole(self.layout.get("NumDecimals")) or 0
        if self.question.get("Selector") == "STAR":
            low, high = 0, whole(self.layout.get("StarCount")) or high or 5
            step = text(self.layout.get("StarType")).lower() not in ("", "discrete")
        keys: Json = {"type": "number", "min": low or 0, "max": 100 if high is None else high}
        keys |= {} if step else {"integer": True}
        stem = self.words
        if labels := self._labels("Labels"):
            stem += f"\nFrom {keys['min']} to {keys['max']}, the scale reads: {' | '.join(labels)}"
        if is_on(self.layout.get("NotApplicable")):
            self.state.lose('Its "not applicable" box is left out.')
        for row in self._rows():
            header = f"{self.tag}_{self._suffix(row)}"
            self._add_text_box(row, header, stem.strip())
            self._add_row({"text": row.text} | keys, row, header, stem=stem.strip())

    def _rank_order(self) -> None:
        self.result.choices = options.choices(self.question, self.state)
        most = self._how_many(self.result.choices).get("max")
        self._with_options("ranking", {"max": most} if most else {})

    def _constant_sum(self) -> None:
        total = number(self.rules.get("ChoiceTotal")) if self.rules.get("Type") != "None" else None
        if unit := text(self.question.get("ClarifyingSymbol")).strip():
            self.words += f"\n(Amounts are in {piping.template(unit, self.state)}.)"
        if total:
            self._with_options("allocation", {"total": total})
        elif self.question.get("Selector") in ("HBAR", "HSLIDER"):
            self._slider()
        else:
            for row in self._rows():
                header = f"{self.tag}_{self._suffix(row)}"
                self._add_text_box(row, header)
                self._add_row({"type": "number", "text": row.text}, row, header)


def _counted(points: list[QsfChoice]) -> list[QsfChoice]:
    """A bipolar scale's unlabelled points carry their ids, which deleted points leave gaps in."""
    if any(point.text not in ("", point.id) for point in points):
        return points
    return [replace(point, text=str(place)) for place, point in enumerate(points, 1)]


def _anchored(points: list[QsfChoice], *anchors: str) -> list[QsfChoice]:
    """The points with words at each end, and any others evenly between."""
    if len(points) < len(anchors):
        return points
    step = (len(points) - 1) // (len(anchors) - 1)
    above = {at * step: words for at, words in enumerate(anchors)}
    return [
        replace(point, text=" = ".join(filter(None, [point.text, above.get(at)])))
        for at, point in enumerate(points)
    ]
