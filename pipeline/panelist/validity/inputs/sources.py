"""A dataset's or a table's answers as samples: one for each model, context and way of asking."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from panelist.analysis.samples.clones import piped_clones
from panelist.analysis.samples.columns import column
from panelist.analysis.samples.source import Sample, samples
from panelist.dataset.dataset import Dataset
from panelist.dataset.schema import WAVE
from panelist.dataset.status import planned_calls
from panelist.dataset.views import identifier, literal
from panelist.design.ask import DEFAULT_VARIANT
from panelist.design.audit_settings import AuditSettings
from panelist.design.personas.kinds import CONTEXT
from panelist.design.prompts.grid import CLONE_CALL
from panelist.errors import InputError
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.instrument import Instrument
from panelist.validity.answers import Answers, AuditSample, ComparedAnswers
from panelist.validity.inputs import derive
from panelist.validity.inputs.variants import VariantSet, by_names, by_settings
from panelist.validity.word_lists import task_scores, tasks_of

Group = tuple[tuple[str, Any], ...]
NO_ALTERNATE = (
    "there is no alternate form: `panelist items adapt` writes one, to name as `audit.alternate`"
)
_LACKING = {
    "alternate_form": NO_ALTERNATE,
    "option_order": "no variant reorders the options: `panelist audit STUDY` asks one",
    "convergent_validity": "no convergent measure is named",
    "concurrent_validity": "no open-ended task is named as `audit.concurrent`",
}


@dataclass
class AuditData:
    """Answers by group and variant, and what else is known of each group.

    The columns `by` make the groups, and `factors` a persona's cells.
    """

    instrument: str
    by: list[str]
    factors: list[str]
    forms: dict[Group, dict[str, Answers]] = field(default_factory=dict)
    convergent: dict[Group, dict[str, ComparedAnswers]] = field(default_factory=dict)
    concurrent: dict[Group, ComparedAnswers] = field(default_factory=dict)
    lacking: dict[str, str] = field(default_factory=lambda: dict(_LACKING))
    notes: dict[tuple[Group, str], list[str]] = field(default_factory=dict)

    def add(self, group: Group, variant: str, sample: Sample) -> None:
        self.forms.setdefault(group, {})[variant] = Answers.of(variant, sample, self.factors)
        self.notes.setdefault((group, variant), []).extend(sample.warnings)

    def audit_samples(self, sets: list[VariantSet]) -> Iterator[AuditSample]:
        for group in sorted(self.forms, key=lambda pairs: [str(value) for _, value in pairs]):
            forms, measures = self.forms[group], self.convergent.get(group, {})
            for variant_set in sets:
                compared = {
                    criterion: [ComparedAnswers(forms[name]) for name in names if name in forms]
                    for criterion, names in variant_set.others.items()
                }
                # A measure that was given in one way only serves every way of asking.
                only = next(iter(measures.values())) if len(measures) == 1 else None
                measure, task = measures.get(variant_set.plain, only), self.concurrent.get(group)
                compared["convergent_validity"] = [measure] if measure else []
                compared["concurrent_validity"] = [task] if task else []
                silent = {
                    criterion: f"'{name}' has no answers"
                    for criterion, names in variant_set.others.items()
                    for name in names
                    if name not in forms
                }
                yield AuditSample(
                    dict(group) | ({"variant": variant_set.plain} if len(sets) > 1 else {}),
                    self.instrument,
                    forms.get(variant_set.plain),
                    compared,
                    self.lacking | silent,
                    tuple(self.notes.get((group, variant_set.plain), ())),
                    silent,
                )


def from_table(
    table: Survey,
    instrument: Instrument | None,
    settings: AuditSettings,
    where: str | None,
    declared: Mapping[str, str | None],
) -> list[AuditSample]:
    if instrument is None and settings.instrument:
        instrument = Instrument.load(settings.instrument)
    design = table.read(instrument).design
    by, factors = _grouping(design, settings), [column(design, name) for name in table.factors]
    data = AuditData(instrument.name if instrument else "questionnaire", by, factors)
    for sample in samples(table, instrument=instrument, where=where, by=by):
        data.add(*_group_and_variant(sample, by), sample)
    _add_convergent(data, table, settings, where)
    variants = {variant for forms in data.forms.values() for variant in forms}
    # What everyone refused was asked all the same, unless `where` may be what took it out.
    if "variant" in design:
        asked = {name or DEFAULT_VARIANT for name in design["variant"].unique()}
        variants |= {name for name in asked if not where or name in declared.values()}
    if by and not where:
        for levels in design.select(by).unique().iter_rows():
            data.forms.setdefault(tuple(zip(by, levels, strict=True)), {})
    return list(data.audit_samples(by_names(sorted(variants), declared)))


def from_dataset(
    dataset: Dataset, settings: AuditSettings, where: str | None, declared: Mapping[str, str | None]
) -> list[AuditSample]:
    if not dataset.instruments:
        raise InputError(
            f"{dataset.path} holds no questionnaire answers to audit.", place=dataset.path
        )
    name, manifest = derive.audited(settings, dataset.instruments).name, dataset.manifest
    by = _grouping(pl.Schema({"model": pl.String(), **manifest.design}).to_frame(), settings)
    if manifest.waves:
        first = f"{WAVE} = {literal(manifest.waves[0])}"
        later = f"FROM answers WHERE instrument = ? AND NOT {first} AND ({where or 'true'}\n)"
        if not dataset.sql(f"SELECT 1 {later} LIMIT 1", [name]).is_empty():
            raise InputError(
                "An audit is of one occasion, and these answers are also of later waves.",
                f'Choose the first with `where="{first}"`.',
            )
    data = AuditData(name, by, manifest.conditions)
    is_duplicate = _is_duplicate(dataset, name)
    counts = _count_answers(data, dataset, where, is_duplicate)
    own, where = where or "", f"NOT {is_duplicate} AND ({where or 'true'}\n)"
    if counts["answered"].sum():
        for sample in samples(dataset, instrument=name, where=where, by=by):
            # The test of call_id is ours, and `_count_answers` has said what it leaves out.
            notes = tuple(w for w in sample.warnings if "(call_id)" not in w or "call_id" in own)
            data.add(*_group_and_variant(sample, by), replace(sample, warnings=notes))
    _add_convergent(data, dataset, settings, where)
    _add_concurrent(data, dataset, settings, where)
    variants = (manifest.study or {}).get("variants", {})
    present = counts["variant"].unique().sort().to_list()
    if any(declared.values()) or not set(present) <= set(variants):
        sets = by_names(present, declared)
    else:
        sets = [f for f in by_settings(variants, name) if f.plain in present]
    audit_samples = list(data.audit_samples(sets or [VariantSet(variant) for variant in present]))
    # A merged dataset has a study for each of its parts.
    for study in filter(None, (origin.study for origin in manifest.origins().values())):
        audit_samples = [_shown_options(sample, study, sets) for sample in audit_samples]
    return audit_samples


def _grouping(design: pl.DataFrame, settings: AuditSettings) -> list[str]:
    own = [name for name in design.columns if name.casefold() in ("model", CONTEXT)]
    own.sort(key=lambda name: name != "model")
    named = (column(design, name) for name in settings.by if name.casefold() != "variant")
    return list(dict.fromkeys([*own, *named]))


def _group_and_variant(sample: Sample, by: list[str]) -> tuple[Group, str]:
    variant = sample.design["variant"][0] if "variant" in sample.design else DEFAULT_VARIANT
    return tuple((name, sample.group[name]) for name in by), variant or DEFAULT_VARIANT


def _is_duplicate(dataset: Dataset, instrument: str) -> str:
    """SQL for the answers of a respondent that has the same prompts as one before it."""
    manifest, who = dataset.manifest, "regexp_replace(respondent_id, '-[0-9]+$', '')"
    first = [
        literal(f"{label}/{name}" if manifest.members else name)
        for label, origin in manifest.origins().items()
        for name in origin.first_clones
    ]
    but = f" AND {who} NOT IN ({', '.join(first)})" if first else ""
    if (clones := piped_clones(dataset, dataset.instruments[instrument])) is not None:
        but = f" AND {who} IN ({', '.join(map(literal, clones or ['']))})"
    return f"coalesce(regexp_matches(call_id, {literal(CLONE_CALL)}){but}, false)"


def _count_answers(
    data: AuditData, dataset: Dataset, where: str | None, is_duplicate: str
) -> pl.DataFrame:
    """Enter every group that was asked, so that one without answers gets its verdict too."""
    counts = dataset.sql(
        f"SELECT {', '.join(map(identifier, data.by))}, variant, "
        # The aliases are reserved names, which no attribute can have.
        f"count(keyed_score) FILTER (NOT {is_duplicate}) AS answered, "
        f"count(DISTINCT respondent_id) FILTER ({is_duplicate}) AS total, "
        "avg(list_sum(probabilities)) AS mean "
        f"FROM answers WHERE instrument = ? AND ({where or 'true'}\n) GROUP BY ALL",
        [data.instrument],
    )
    if counts.is_empty():
        cause = f"No answers meet the condition {where}" if where else "There are no answers"
        raise InputError(f"{cause} in {dataset.path}.")
    done = dataset.sql("SELECT count(DISTINCT call_id) FROM answers WHERE attempt > 0").item()
    planned = planned_calls(dataset)
    for *levels, variant, _, duplicates, mass in counts.iter_rows():
        group = tuple(zip(data.by, levels, strict=True))
        data.forms.setdefault(group, {})
        notes = data.notes.setdefault((group, variant), [])
        if done < planned:
            notes.append(f"The run is unfinished: {done:,} of {planned:,} calls are done.")
        if duplicates:
            notes.append(
                f"{duplicates:,} respondents are left out: their prompt is another persona's or "
                "cell's word for word, so they are not different people."
            )
        if mass is not None and mass < 0.9995:
            notes.append(f"The options held {mass:.1%} of the model's probability, on average.")
    return counts


def _add_convergent(
    data: AuditData, source: Dataset | Survey, settings: AuditSettings, where: str | None
) -> None:
    if (given := settings.convergent) is None:
        return
    name = str(given.instrument)
    derive.require_another(name, data.instrument)
    data.lacking["convergent_validity"] = f"{name} has no answers"
    if isinstance(source, Dataset):
        query = f"SELECT count(keyed_score) FROM answers WHERE instrument = ? AND ({where}\n)"
        if not source.sql(query, [name]).item():
            return
    for sample in samples(source, instrument=name, where=where, by=data.by):
        if sample.instrument:
            derive.require_subscale(sample.instrument, given.subscale)
        group, variant = _group_and_variant(sample, data.by)
        answers = Answers.of(f"{name} {given.subscale or ''}".strip(), sample, data.factors)
        comparison = ComparedAnswers(answers, given.subscale, given.reverse)
        data.convergent.setdefault(group, {})[variant] = comparison


def _add_concurrent(data: AuditData, dataset: Dataset, settings: AuditSettings, where: str) -> None:
    if (task := derive.concurrent_task(settings, tasks_of(dataset))) is None:
        return
    data.lacking["concurrent_validity"] = f"the task '{task}' has no texts"
    reverse = settings.concurrent is not None and settings.concurrent.reverse
    groups = task_scores(dataset, task, where).partition_by(data.by, as_dict=True)
    for levels, rows in groups.items():
        group, scores = tuple(zip(data.by, levels, strict=True)), rows["score"].to_numpy()
        answers = Answers.placed(f"the task '{task}'", scores[:, None], rows, data.factors)
        data.concurrent[group] = ComparedAnswers(answers, None, reverse)


def _shown_options(
    sample: AuditSample, study: dict[str, Any], sets: list[VariantSet]
) -> AuditSample:
    """A model that never sees the options would pass any test of their order."""
    titles = {model.get("label") or model["name"]: model for model in study.get("models", ())}
    variant = sample.group.get("variant", sets[0].plain if sets else None)
    if (model := titles.get(sample.group["model"])) is None:
        return sample
    if "yes_no" in model.get("params", {}):
        cause = "`yes_no` shows the model no options"
    elif study.get("variants", {}).get(variant, {}).get("format") == "similarity":
        cause = "`format: similarity` shows the model no options"
    else:
        return sample
    return replace(
        sample,
        compared=sample.compared | {"option_order": []},
        lacking=sample.lacking | {"option_order": cause},
    )
