"""What survey tools export beside the answers: columns of their own, and rows that are nobody's."""

import re
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

import polars as pl

from panelist.files.tables.cells import names
from panelist.files.tables.read import Table
from panelist.importing.survey.expanded import condensed

# Qualtrics' response types, by label or by code: a sum of 1 (preview), 2 (test), 4 (imported),
# 8 (spam), 16 (offline) and 32 (employee survey).
_NOT_A_RESPONSE = r"Preview|Test|Spam|^(1|2|8|9|12|17|40)$"
_DISPLAY_ORDER = re.compile(r"_DO(_|$)|^DO-(Q|BL|BR)-")
_OWN_IMPORT_ID = re.compile(r"^SC_|_DO$|_(FIRST_CLICK|LAST_CLICK|PAGE_SUBMIT|CLICK_COUNT|TEXT)$")
_EVENT = ("redcap_event_name", "Event Name")


@dataclass(frozen=True)
class SurveyTool:
    """Patterns for whole headers: the `sign` that two columns must show, and all of its `own`."""

    sign: str
    own: str

    def made(self, table: Table) -> bool:
        return sum(_fits(self.sign, header) for header in table.frame.columns) >= 2


def _fits(pattern: str, header: str) -> bool:
    """In any letter case and spacing: scripts often tidy an export's headers."""
    forms = {header, header.replace(" ", "_"), header.replace("_", " "), re.sub("[ _]", "", header)}
    return any(re.fullmatch(pattern, form, re.IGNORECASE) for form in forms)


QUALTRICS = SurveyTool(
    sign="StartDate|EndDate|RecordedDate|ResponseId|ResponseSet",
    own=r"Status|Progress|Finished|Duration.{1,2}in.seconds.?|Location(Latitude|Longitude|Accuracy)|(?-i:Q_[A-Z][a-z]\w+)"
    r"|External(Data)?Reference|Score-(sum|weighted\w+)|.*\d_TEXT|.+_DO_\d+",
)
SURVEYMONKEY = SurveyTool(sign="(Respondent|Collector)ID", own=r"CollectorID|Custom(Data)?\d+")
SOSCI = SurveyTool(
    sign="CASE|QUESTNNR|LASTDATA|MAXPAGE",
    own=r"CASE|SERIAL|REF|QUESTNNR|MODE|TIME(\d{3}|_SUM|_RSI)|DEG_\w+|MAILSENT|STATUS|FINISHED"
    r"|Q_VIEWER|LASTPAGE|MAXPAGE|MISSING|MISSREL|\w{4}_CP",
)
LIMESURVEY = SurveyTool(
    sign="submitdate|lastpage|startlanguage|Date submitted",
    own=r"lastpage|seed|token|access code|interviewtime|groupTime\d+|(?-i:\w+Time)|Total time"
    r"|(Group|Question) time.*",
)
REDCAP = SurveyTool(
    sign=r"record_id|redcap_\w+|Event Name|Repeat Inst\w+|Complete\?.*|(?-i:[a-z0-9_]+_complete)",
    own=r"redcap_\w+|(?-i:[a-z0-9_]+_(complete|timestamp))|\w+___\w+|Repeat Inst\w+"
    r"|Complete\?.*|.*\(choice=.*",
)


def own_columns(table: Table) -> set[str]:
    """The columns that the tool wrote, such as sums, timers and display orders."""
    tools = [t for t in (QUALTRICS, SURVEYMONKEY, SOSCI, LIMESURVEY, REDCAP) if t.made(table)]
    headers = table.frame.columns
    own = {c for c in headers for tool in tools if _fits(tool.own, c)}
    own |= {c for c in headers if _DISPLAY_ORDER.search(c)}
    own |= {c for c, name in table.import_ids.items() if _OWN_IMPORT_ID.search(name)}
    # A scale's items may be headed SC1, SC2 too, but only Qualtrics' sums start at SC0.
    first = next((i for i, c in enumerate(headers) if _fits(r"SC0(_\d)?", c)), None)
    if first is not None and not any(name[:3] == "SC_" for name in table.import_ids.values()):
        own |= set(takewhile(partial(_fits, r"SC\d+(_\d)?"), headers[first:]))
    return own


def is_qualtrics(table: Table) -> bool:
    return bool(table.import_ids) or (QUALTRICS.made(table) and not SURVEYMONKEY.made(table))


def event_column(table: Table) -> str | None:
    """The column of REDCap's events, which are the occasions of a longitudinal project."""
    return table.find(*_EVENT) if REDCAP.made(table) else None


def as_responses(table: Table) -> Table:
    """An export under its usual headers, with real responses only."""
    table = condensed(_renamed(table))
    status, mode = table.find("Status"), table.find("MODE")
    has_ids = QUALTRICS.made(table) and table.find("ResponseId", "Response Id")
    if status and (has_ids or table.questions.get(status) == "Response Type"):
        trial = table.frame[status].cast(pl.String).str.contains(_NOT_A_RESPONSE)
        return _without(table, trial, "Qualtrics", "previews, tests or spam")
    if not SOSCI.made(table):
        return table
    if mode and "interview" in (modes := table.frame[mode].cast(pl.String)):
        table = _without(table, modes != "interview", "SoSci Survey", "pretests or trials")
    return _without_minus_nine(table)


def _renamed(table: Table) -> Table:
    """Legacy Qualtrics names V1 to V10 in row 2. LimeSurvey may head a column `code. question`."""
    headers, questions = table.frame.columns, dict(table.questions)
    if (first := table.find("V1")) and questions.get(first) == "ResponseID":
        own = takewhile(partial(_fits, r"V(\d|10)"), headers[headers.index(first) :])
        new = {c: questions.pop(c) for c in own if questions.get(c, c) not in headers}
    elif any(c.startswith(("submitdate. ", "lastpage. ", "startlanguage. ")) for c in headers):
        parts = {c: c.partition(". ") for c in headers}
        new = {c: code for c, (code, _, _) in parts.items()}
        questions = {code: text for code, _, text in parts.values() if text}
    else:
        return table
    renamed = names([new.get(c, c) for c in headers], table.name)
    frame = table.frame.rename(dict(zip(headers, renamed, strict=True)))
    labels = {new.get(c, c): pairs for c, pairs in table.labels.items()}
    text = {new.get(c, c): cells for c, cells in table.text.items()}
    return replace(table, frame=frame, questions=questions, labels=labels, text=text)


def _without(table: Table, marked: pl.Series, tool: str, kinds: str) -> Table:
    if not (marked := marked.fill_null(False)).any():
        return table
    note = (
        f"{tool} marks {marked.sum():,} of the rows as {kinds}, first row "
        f"{table.rows.filter(marked)[0]}. They are left out; to keep them, rename the "
        f"{marked.name} column."
    )
    return table.filter(~marked, note)


def _without_minus_nine(table: Table) -> Table:
    """SoSci Survey writes -9, or a label that starts with [NA], for a question left unanswered."""
    columns = [c for c in table.frame if c.dtype.is_numeric() or c.dtype == pl.String]
    blanks = [c.cast(pl.String).str.contains(r"^(-9(\.0)?$|\[NA\])") for c in columns]
    if not (count := sum(blank.sum() for blank in blanks)):
        return table
    frame = table.frame.with_columns(
        pl.when(~blank).then(column).alias(column.name)
        for column, blank in zip(columns, blanks, strict=True)
    )
    note = f"SoSci Survey's -9, for not answered, counts as missing in {count:,} cells."
    return replace(table, frame=frame, notes=(*table.notes, note))


def without_unasked(table: Table, keys: list[str], items: list[str]) -> Table:
    """Without the rows of occasions on which the questionnaire was not given.

    REDCap has a row for each event and repeating form. In other tables, such a row is an empty one
    whose `keys`, the id first, also have answers. What only those rows say of a person is kept.
    """
    answered = pl.any_horizontal(pl.col(items).is_not_null())
    is_redcap = REDCAP.made(table) and table.find(
        *_EVENT, "redcap_repeat_instance", "Repeat Instance"
    )
    elsewhere = answered.any().over(keys) & pl.col(keys[0]).is_not_null()
    # Where answered rows repeat their keys, an empty one is a repeat that was lost.
    elsewhere &= ~((answered.sum().over(keys) > 1) & elsewhere).any()
    unasked = table.frame.select(~answered & (elsewhere | bool(is_redcap))).to_series()
    if not unasked.any() or unasked.all():
        return table
    left = table.frame.filter(~unasked)
    of_person = [c.name for c in left if not c.count() and c.name not in (*keys, *items)]
    known = pl.col(of_person).drop_nulls()
    one = pl.when(known.n_unique().over(keys[0]) == 1).then(known.first().over(keys[0]))
    note = (
        f"{unasked.sum():,} rows without any answer are taken for occasions on which the items "
        f"were not asked, first row {table.rows.filter(unasked)[0]}. They are left out."
    )
    frame = table.frame.with_columns(one) if of_person else table.frame
    return replace(table, frame=frame).filter(~unasked, note)
