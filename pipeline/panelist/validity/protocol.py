"""`audit`: whether a model's answers to an instrument are reliable, and then valid."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

from pydantic import ValidationError

from panelist.analysis.result import Results
from panelist.analysis.samples.columns import Columns, names
from panelist.analysis.samples.source import InstrumentLike, Pooled, Source, opened
from panelist.analysis.seeds import check_seed
from panelist.analysis.structure.reliability import check_boot
from panelist.dataset.dataset import Dataset
from panelist.dataset.layout import MANIFEST
from panelist.design.audit_settings import AuditSettings
from panelist.design.personas.kinds import CONTEXT
from panelist.design.study import STUDY_FILE, Study
from panelist.errors import InputError, check_choice, did_you_mean
from panelist.fieldwork.job import StudyJob
from panelist.fieldwork.plan import Plan, plan_job
from panelist.fieldwork.run import job_in, run_job, study_in
from panelist.files.spec import explain
from panelist.importing.survey.survey import Survey
from panelist.progress import tell, waiting
from panelist.questionnaire.instrument import Instrument
from panelist.validity import criteria
from panelist.validity.answers import AuditSample
from panelist.validity.assess import assess
from panelist.validity.inputs.derive import audited, derive
from panelist.validity.inputs.files import from_files
from panelist.validity.inputs.sources import NO_ALTERNATE, from_dataset, from_table
from panelist.validity.inputs.variants import by_settings
from panelist.validity.verdict import Verdict, store_verdict

# Their subscales are different traits, so a total would mean nothing.
_WITHOUT_TOTAL = ("ipip50", "mini-ipip")
_MIN_BOOT = 100


@overload
def audit(source: Study | str | Path, *, plan: Literal[True], **options: Any) -> Plan: ...
@overload
def audit(
    source: Study | Source, *, plan: Literal[False] = False, **options: Any
) -> Results[Verdict]: ...
def audit(
    source: Study | Source,
    *,
    plan: bool = False,
    out: str | Path | None = None,
    instrument: InstrumentLike = None,
    scale: str | None = None,
    alternate: Any = None,
    reordered: str | None = None,
    convergent: Any = None,
    by: Columns = (),
    protocol: str | None = None,
    where: str | None = None,
    keyed: bool | None = None,
    boot: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Results[Verdict] | Plan:
    """Can you trust the score that a model gives on this questionnaire?

    The same personas answer in several ways, and their answers are checked against seven criteria
    of reliability and validity.

    - `source` is a study, or answers that already exist. A study gets the variants that the audit
      needs, and is then run or resumed. Existing answers are a dataset, a table with a column
      called "variant", or a folder of tables.
    - `instrument` is the questionnaire to judge. By default it is the study's first.
    - `scale` is the score to judge: "total", a subscale's name, or "each" for every subscale.
    - `alternate` is the same questionnaire in other words. For existing answers, it is the name of
      the variant that has them.
    - `convergent` is another questionnaire that measures the same thing. To use one of its
      subscales, write `{"instrument": "dass21", "subscale": "anxiety"}`.
    - `by` names further columns whose groups get a verdict each, beside model and context.
    - `protocol` is "panelist", or "jung" for the six criteria and the rules of Jung's thesis.
    - `boot` is the most times that alpha is computed again for its interval (by the jackknife).

    For a study, all of these but `boot` replace the keys under its `audit`. These keywords are for
    a study alone:

    - `plan` only prices the audit, and sends nothing.
    - `out` is the dataset's folder, as in `run`.
    - `options` are those of `run`, such as `budget=25`. If there are too few personas for a
      verdict, calls are bought only with `yes=True`.

    These are for existing answers alone:

    - `reordered` names the variant in which the options stood in another order.
    - `keyed` says whether the reverse-worded items have already been turned round.

    It returns a `Verdict` for each model and context, or a `Plan` if you give `plan`. If the run
    stops early, it raises the error that stopped it, and the replies so far are kept.
    """
    check_seed(seed)
    check_boot(boot, _MIN_BOOT)
    loaded = instrument if isinstance(instrument, Instrument) else None
    name = loaded.name if loaded else instrument and str(instrument)
    chosen = {"instrument": name, "scale": scale, "by": names(by)}
    chosen |= {"convergent": convergent}
    chosen |= {"protocol": protocol and check_choice("protocol", protocol, criteria.PROTOCOLS)}
    declared = {"alternate_form": alternate, "option_order": reordered}
    if is_study(source):
        if reordered or keyed is not None:
            raise InputError("`reordered=` and `keyed=` are for existing answers, not for a study.")
        job, folder = job_in(*audit_study(source, out, chosen | {"alternate": alternate}))
        priced = plan_job(job, folder, allow_hosts=options.get("allow_hosts", ()))
        priced = replace(priced, warnings=(*priced.warnings, *_plan_warnings(job.study)))
        if plan:
            return priced
        source = _run(job, priced, options)
        chosen, declared = {}, {}
    elif unused := sorted({*["plan"] * plan, *["out"] * bool(out), *options} - {"progress"}):
        raise InputError(f"Existing answers are not run, so `{unused[0]}=` does not apply.")
    return _on_answers(source, loaded, chosen, declared, where, keyed, boot, seed)


def is_study(source: object) -> bool:
    if not isinstance(source, str | Path):
        return isinstance(source, Study)
    path = Path(source).expanduser()
    if path.is_dir():
        return (path / STUDY_FILE).is_file() and not (path / MANIFEST).is_file()
    return path.suffix.lower() in (".yaml", ".yml") or not (path.suffix or path.exists())


def audit_study(source: Any, out: str | Path | None, chosen: dict[str, Any]) -> tuple[Study, Path]:
    """The study with the audit's variants, and its dataset's folder."""
    study, folder = study_in(source, out)
    # A file named in a command is relative to where it is typed, not to the study.
    local = {
        key: Path(value).absolute()
        for key in ("alternate", "convergent")
        if isinstance(value := chosen.get(key), str) and Path(value).is_file()
    }
    own = _applicable(study.spec.audit.model_dump(), chosen, study.instruments[0].name)
    return derive(study, _settings(own, chosen | local)), folder


def _run(job: StudyJob, plan: Plan, options: dict[str, Any]) -> Dataset:
    """Show the plan with its warnings, and buy what is missing."""
    buys = plan.bought < plan.calls and not options.get("cancel_batches")
    if buys and (too_few := _too_few(job.study)) and not options.get("yes"):
        raise InputError(
            too_few,
            f"Add personas, or add `yes=True` to buy {plan.calls - plan.bought:,} calls all the "
            "same.",
        )
    for line in [*plan.lines(), ""] if options.get("progress", True) else ():
        tell(line)
    outcome = run_job(job, plan.out, (), **options)
    outcome.raise_failure()
    if outcome.stopped:
        raise outcome.stopped
    return Dataset(plan.out)


def _plan_warnings(study: Study) -> list[str]:
    """What a `audit_study` study lacks for a verdict, to be said before money is spent."""
    target = audited(study.spec.audit, {one.name: one for one in study.instruments})
    sets = by_settings(study.resolved()["variants"], target.name)
    found = []
    if not all(variant_set.others["alternate_form"] for variant_set in sets):
        found.append(f"Reliability cannot pass, as {NO_ALTERNATE}.")
    if too_few := _too_few(study):
        found.append(too_few)
    return found


def _too_few(study: Study) -> str | None:
    most = len(study.personas)
    if study.spec.contexts:
        most = max(study.personas.frame[CONTEXT].value_counts()["count"])
    if most >= criteria.MIN_PERSONAS:
        return None
    return (
        f"Nothing can be assessed on so few personas ({most}): it takes {criteria.MIN_PERSONAS}, "
        f"and {criteria.MIN_PERSONAS_FOR_CFA} for factorial validity. Repeats do not count."
    )


def _applicable(own: dict[str, Any], chosen: dict[str, Any], first: str | None) -> dict[str, Any]:
    """A study's alternate form and measures are for its own instrument, and for no other."""
    if chosen.get("instrument") in (None, own.get("instrument") or first):
        return own
    return {key: own[key] for key in ("by", "protocol") if key in own}


def _settings(own: dict[str, Any], chosen: dict[str, Any]) -> AuditSettings:
    try:
        return AuditSettings(**own | {key: value for key, value in chosen.items() if value})
    except ValidationError as error:
        raise explain(AuditSettings, error.errors()[0]).at("audit") from None


@waiting("the verdicts")
def _on_answers(
    source: Any,
    loaded: Instrument | None,
    chosen: dict[str, Any],
    declared: dict[str, Any],
    where: str | None,
    keyed: bool | None,
    boot: int,
    seed: int,
) -> Results[Verdict]:
    named = source.table if isinstance(source, Survey) else source
    folder = Path(named).expanduser() if isinstance(named, str | Path) else None
    settings, state = _settings({}, chosen), None
    if folder and folder.is_dir() and not (folder / MANIFEST).exists():
        reading = source if isinstance(source, Survey) else Survey(folder)
        audit_samples = from_files(
            folder, reading, reading.keyed or keyed, loaded, settings, where, declared
        )
    elif isinstance(source := opened(source), Pooled):
        raise InputError("Each model gets its own verdict, so an audit cannot pool them.")
    elif isinstance(source, Survey):
        table = replace(source, keyed=True) if keyed else source
        audit_samples = from_table(table, loaded, settings, where, declared)
    elif keyed is not None:
        raise InputError(
            f"{source.path} is a dataset, which knows its keys.",
            "Leave `keyed=` out.",
            place=source.path,
        )
    else:
        if name := chosen.get("instrument"):
            source.instrument(name)
        if measure := settings.convergent:
            source.instrument(str(measure.instrument))
        own = (source.manifest.study or {}).get("audit", {})
        settings = _settings(_applicable(own, chosen, next(iter(source.instruments), None)), chosen)
        # A part of the answers must not speak for the whole, and a release must not change.
        state = None if where or (source.path / "SHA256SUMS").exists() else source.state()
        audit_samples = from_dataset(source, settings, where, declared)
    verdicts = Results(
        assess(sample, scale, criteria.PROTOCOLS[settings.protocol], boot, seed)
        for sample in audit_samples
        for scale in _scales(sample, settings)
    )
    if state and isinstance(source, Dataset):
        try:
            store_verdict(source, verdicts, state)
        except OSError as error:
            warnings.warn(f"The verdict is not stored in {source.path}: {error}", stacklevel=3)
    return verdicts


def _scales(sample: AuditSample, settings: AuditSettings) -> list[str | None]:
    """The subscales to judge; None stands for all items together."""
    is_mixed = sample.plain is not None and not sample.plain.has_one_range
    apart = is_mixed or sample.instrument in _WITHOUT_TOTAL
    wanted = settings.scale or ("each" if apart else "total")
    if wanted == "total" and is_mixed:
        raise InputError(
            f"The items of {sample.instrument} differ in range, so they have no total.",
            'Name a subscale, or judge them one by one with `scale="each"`.',
        )
    known = list(sample.plain.subscales) if sample.plain else []
    if wanted == "total" or not known:
        return [None]
    if wanted not in (*known, "each"):
        hint = did_you_mean(wanted, [*known, "total", "each"])
        raise InputError(f"{sample.instrument} has no scale '{wanted}'.", hint)
    return [name for name in known if wanted in (name, "each")]
