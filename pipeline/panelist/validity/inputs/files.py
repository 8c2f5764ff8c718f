"""Existing answers in a folder of tables, each named MODEL__CONTEXT__FORM."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from panelist.analysis.samples.source import Sample, samples
from panelist.design.audit_settings import AuditSettings
from panelist.design.personas.kinds import CONTEXT
from panelist.errors import InputError, did_you_mean
from panelist.files.bundled import bundled
from panelist.importing.survey.people import id_column
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.instrument import Instrument
from panelist.validity.answers import Answers, AuditSample, ComparedAnswers
from panelist.validity.inputs.derive import require_subscale
from panelist.validity.inputs.sources import AuditData, Group
from panelist.validity.inputs.variants import by_names, role_of

_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".sav", ".jsonl")


def from_files(
    folder: Path,
    reading: Survey,
    keyed: bool | None,
    instrument: Instrument | None,
    settings: AuditSettings,
    where: str | None,
    declared: Mapping[str, str | None],
) -> list[AuditSample]:
    """`reading` has the declarations that hold for every file."""
    if settings.by:
        raise InputError(
            "Files are grouped by their names, so they take no `by=`.", "Use `where=`."
        )
    files = _files(folder)
    forms = sorted({form for _, form in files})
    plain = _plain(forms, settings, declared)
    if instrument is None:
        instrument = _instrument(settings.instrument or plain, required=bool(settings.instrument))
    if keyed is None and instrument and any(item.reverse for item in instrument.items):
        raise InputError(
            f"{instrument.name} has reversed items, and the files cannot say whether they have "
            "been turned round.",
            "Add `keyed=True` if so, or `keyed=False` if not.",
            place=instrument.name,
        )
    own = [f for f in forms if f in (plain, *declared.values()) or _stem(f) in (plain, "")]
    measure = _measure([form for form in forms if form not in own], settings)
    data = AuditData(instrument.name if instrument else plain, [], list(reading.factors))
    data.lacking |= {
        "alternate_form": f"no file ends in {plain}_af",
        "option_order": f"no file ends in {plain}_random",
        "convergent_validity": f"no file ends in {measure}" if measure else "no measure is named",
        "concurrent_validity": "files of scores hold no open-ended task",
    }
    given = settings.convergent
    for (group, form), path in files.items():
        table = replace(reading, table=path, keyed=bool(keyed))
        if form in own:
            data.add(group, form, _sample(table, instrument, where))
        elif form == measure:
            key = _instrument(str(given.instrument) if given else form, required=False)
            if key is None and (not keyed or (given and given.subscale)):
                data.lacking["convergent_validity"] = (
                    f"{form} has no key: name it with `convergent=`"
                )
                continue
            if key and given:
                require_subscale(key, given.subscale)
            sample = _sample(replace(table, items=(), columns={}), key, where)
            answers = Answers.of(form, sample, data.factors)
            other = ComparedAnswers(answers, given.subscale, given.reverse) if given else None
            data.convergent[group] = {plain: other or ComparedAnswers(answers)}
    return list(data.audit_samples(by_names(own, declared)))


def _files(folder: Path) -> dict[tuple[Group, str], Path]:
    found: dict[tuple[Group, str], Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in _TABLES and not path.name.startswith((".", "~")):
            *levels, form = path.stem.rsplit("__", 2)
            key = tuple(zip(("model", CONTEXT), levels, strict=False)), form
            if found.setdefault(key, path) != path:
                raise InputError(f"{found[key]} and {path.name} are the same form.", "Keep one.")
    if not found:
        raise InputError(
            f"{folder} has no study.yaml, no dataset and no tables of answers.",
            "Name tables as MODEL__CONTEXT__FORM.csv, such as llama__personas__ASI_af.csv.",
            place=folder,
        )
    return found


def _stem(form: str) -> str | None:
    return role[0] if (role := role_of(form)) else None


def _plain(forms: list[str], settings: AuditSettings, declared: Mapping[str, str | None]) -> str:
    """The form that bears the instrument's name, or that others vary, or the only one."""
    free = [form for form in forms if _stem(form) is None and form not in declared.values()]
    wanted = Path(settings.instrument or "").stem.casefold()
    named = [form for form in free if form.casefold() == wanted]
    for found in (named, [form for form in free if form in map(_stem, forms)], free):
        if len(found) == 1:
            return found[0]
    raise InputError(
        f"It is not clear which of the files' forms ({', '.join(forms[:12])}) is to be audited.",
        "Name its `instrument=`, and end its files' names in the instrument's name.",
    )


def _measure(others: list[str], settings: AuditSettings) -> str | None:
    if settings.convergent is None:
        return others[0] if len(others) == 1 else None
    wanted = Path(str(settings.convergent.instrument)).stem
    for form in others:
        if form.casefold() == wanted.casefold():
            return form
    raise InputError(f"No file's name ends in {wanted}.", did_you_mean(wanted, others))


def _instrument(name: str, *, required: bool) -> Instrument | None:
    is_known = name.casefold() in bundled("instruments") or Path(name).is_file()
    return Instrument.load(name) if required or is_known else None


def _sample(table: Survey, instrument: Instrument | None, where: str | None) -> Sample:
    if not table.id and id_column(table.cells()) is None:
        raise InputError(
            f"{table.table} has no column of ids, so its rows cannot be paired with another "
            "file's.",
            "Name that column with `Survey(..., id=)`.",
            place=table.table,
        )
    found = samples(table, instrument=instrument, where=where)
    if len(found) > 1:
        raise InputError(
            f"{table.table} holds several models or variants.",
            "Audit it by itself.",
            place=table.table,
        )
    return found[0]
