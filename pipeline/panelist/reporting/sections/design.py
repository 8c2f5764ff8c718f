"""Who was asked what, and how the scores were obtained."""

from collections import Counter
from typing import Any

from panelist.dataset.schema import WAVE
from panelist.dataset.status import dollars
from panelist.design.ask import Ask
from panelist.errors import quantity
from panelist.importing.answers import HUMAN
from panelist.questionnaire.conjoint import written_items
from panelist.questionnaire.instrument import Instrument
from panelist.reporting.phrases import clipped, joined, named, span
from panelist.reporting.reading.sources import human_source
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section

_REMEMBERED = {
    "conversation": "the whole conversation so far",
    "answers": "only their earlier answers",
    "none": "nothing of earlier waves",
}
_MOST_LISTED = 12
_FEW_RESPONDENTS = 100


def build(request: ReportRequest) -> Section:
    manifest, state = request.dataset.manifest, request.status
    origins = manifest.origins().values()
    studies = [origin.study for origin in origins if origin.study]
    models = [model for study in studies for model in study.get("models", ())]
    details = [("Instrument", _instrument(one)) for one in request.instruments]
    if state.answers:
        details += _respondents(request)
    prompts = (s.get("prompt") or s.get("files", {}).get(s.get("template")) for s in studies)
    for prompt in dict.fromkeys(filter(None, prompts)):
        details.append(("Prompt template", prompt[:2000] + "…" * (len(prompt) > 2000)))
    details += dict.fromkeys(fact for study in studies for fact in _asking(study))
    details += _models(request, models)
    if state.cost is not None and state.attempts:
        tokens = f"{state.input_tokens:,} input and {state.output_tokens:,} output tokens"
        partly = f"; {state.unpriced:,} replies have no known cost" if state.unpriced else ""
        details.append(("Spend", f"{dollars(state.cost)} for {tokens}{partly}"))
    for origin in origins:
        if credit := ". ".join(filter(None, map(origin.source.get, ("file", "credit")))):
            details.append(("Source", credit))
    for label, condition in (("Rows kept", request.where), ("Humans kept", request.human_where)):
        details += [(label, condition)] if condition else []
    return Section(
        intro="Who was asked what, and how the scores were obtained.",
        details=details,
        cautions=_cautions(request, models) if state.answers else (),
        warnings=[note for origin in origins for note in origin.source.get("notes", ())],
        methods=_methods(request) if state.answers else "",
    )


def _instrument(instrument: Instrument) -> str:
    scales = [
        f"{name} ({len(ids)})"
        for name, ids in instrument.subscales.items()
        if instrument.total or ids != (name,)
    ]
    title, ratings = instrument.title or instrument.name, instrument.ratings
    others = Counter(
        item.type for item in written_items(instrument.answered) if not item.kind.is_scored
    )
    kinds = joined(f"{count} {name}" for name, count in others.items())
    if not ratings:
        return f"{title}: {quantity(others.total(), 'item')}, none of them a rating ({kinds})."
    reversed_items = sum(item.reverse for item in ratings)
    codings = {(min(o), max(o)) for o in map(instrument.scale_of, ratings)}
    return (
        f"{title}: {quantity(len(ratings), 'rating' if others else 'item')}, scored "
        f"{joined(f'{low} to {high}' for low, high in sorted(codings))}"
        + (f", {reversed_items} of them reverse-keyed." if reversed_items else ".")
        + (f" Subscales: {joined(scales, 30)}." if len(scales) > 1 else "")
        + (" Each rating without a subscale stands alone." if not instrument.total else "")
        + (f" Other items, which count towards no score: {kinds}." if others else "")
    )


def _respondents(request: ReportRequest) -> list[tuple[str, str]]:
    manifest, people = request.dataset.manifest, request.people

    def levels(name: str) -> str:
        values = people[name].drop_nulls().unique().sort()
        if len(values) <= _MOST_LISTED:
            return joined((clipped(value, 80) for value in values), _MOST_LISTED)
        if values.dtype.is_numeric():
            return span([values[0], values[-1]], "g")
        return f"{len(values):,} different values"

    # A merged dataset has the columns of all its parts, whichever of them are reported.
    attributes = [name for name in request.dataset.attributes if people[name].count()]
    lines = [f"{name}: {levels(name)}" for name in attributes[:_MOST_LISTED]]
    if (more := len(attributes) - _MOST_LISTED) > 0:
        lines.append(f"and {quantity(more, 'more attribute')}")
    if hidden := request.dataset.private.hidden:
        lines.append(f"Not shown: {quantity(len(hidden), 'column')} that no prompt prints.")
    if partial := request.dataset.private.partial:
        lines.append(
            f"Shown only as far as a persona's own prompt reads it: {joined(partial, 30)}."
        )
    who = "Respondents" if manifest.respondents == "human" else "Personas"
    details = [(who, "\n".join([f"{request.count('persona_id'):,} in all", *lines]))]
    if manifest.conditions:
        drawn = {name for one in request.instruments for name in one.recorded}
        lines = [
            f"{name}: {levels(name)}" + " (drawn at random by the survey's flow)" * (name in drawn)
            for name in manifest.conditions
        ]
        details.append(("Factors", "\n".join(lines)))
    if manifest.waves:
        details.append(("Waves", _waves(request)))
    sizes = [one.design.height for one in (request.humans or request.items.humans).values()]
    details += (
        [("Humans beside them", f"{span(sizes, ',')}, from {human_source(request)}")]
        if sizes
        else []
    )
    keys = ["persona_id", *manifest.conditions, "model", "variant", "instrument"]
    repeats = people.group_by(keys).len(" n")[" n"].unique().to_list()
    if max(repeats) > 1:
        details.append(("Repeats", f"{span(repeats, ',')} for each persona in each condition"))
    if request.has_scores and len(request.samples) > 1:
        groups = (f"{named(sample.group)} (n = {sample.n:,})" for sample in request.samples)
        details.append(("Analysed apart", joined(groups, _MOST_LISTED)))
    return details


def _waves(request: ReportRequest) -> str:
    manifest = request.dataset.manifest
    studies = [one.study for one in manifest.origins().values() if one.study]
    kinds = dict.fromkeys(s.get("memory", "conversation") for s in studies if s.get("waves"))
    return (
        f"The same respondents answered in each wave ({', then '.join(manifest.waves)}), "
        f"remembering {' or '.join(_REMEMBERED[kind] for kind in kinds)}."
    )


def _asking(study: dict[str, Any]) -> list[tuple[str, str]]:
    usual, lines = Ask().model_dump(mode="json"), []
    variants = study.get("variants", {})
    for name, settings in list(variants.items())[:_MOST_LISTED]:
        parts = [
            f"{key.replace('_', ' ')}: {joined(value) if isinstance(value, list) else value}"
            if key != "wording"
            else "another wording"
            for key, value in settings.items()
            if key in ("presentation", "format", "explanation") or value != usual.get(key)
        ]
        lines.append((f"{name} – " if len(variants) > 1 else "") + "; ".join(parts))
    if len(variants) > _MOST_LISTED:
        lines.append(f"and {len(variants) - _MOST_LISTED:,} more")
    return [("Asked as", "\n".join(lines))] if lines else []


def _models(request: ReportRequest, models: list[dict[str, Any]]) -> list[tuple[str, str]]:
    params = {_label(m): m.get("params", {}) for m in models}
    details = []
    for model, method in _scoring(request).items():
        plain = {k: v for k, v in params.get(model, {}).items() if not isinstance(v, dict | list)}
        settings = ", ".join(f"{key} = {clipped(value, 60)}" for key, value in plain.items())
        lines = [
            "" if method.startswith(model) else model,
            method,
            settings and f"Settings: {settings}.",
        ]
        details.append(("Scores from", "\n".join(filter(None, lines))))
    return details


def _label(model: dict[str, Any]) -> str:
    return model.get("label") or model["name"]


def _scoring(request: ReportRequest) -> dict[str, str]:
    """How each reported model's scores were obtained."""
    methods = request.dataset.manifest.methods
    if not request.status.answers:
        return methods
    return {model: methods.get(model, "") for model in request.people["model"].unique().sort()}


def _cautions(request: ReportRequest, models: list[dict[str, Any]]) -> list[str]:
    found = []
    people = request.people
    if request.dataset.manifest.respondents == "mixed":
        people = people.filter(people["model"] != HUMAN)
    respondents, personas = people["respondent_id"].n_unique(), people["persona_id"].n_unique()
    if request.dataset.manifest.respondents != "human":
        compared = request.human is not None or request.dataset.manifest.respondents == "mixed"
        compared = compared or request.published is not None
        unchecked = "" if compared else " Nothing here compares them with people's."
        found.append(
            f"A language model's answers show how it responds to these prompts, not how such "
            f"people feel.{unchecked}"
        )
    # Panelist draws an embedded model's scores itself, in ways that bear on every finding.
    drawn = [_label(m) for m in models if m.get("backend") == "embedded"]
    found += [method for model, method in _scoring(request).items() if method and model in drawn]
    if personas < respondents:
        found.append(
            f"The {respondents:,} respondents come from {quantity(personas, 'persona')}, and are "
            "not separate people. Tests that count them as such are called row-level."
        )
    samples = request.samples if request.has_scales else []
    sizes = [sample.n for sample in samples if sample.n < _FEW_RESPONDENTS]
    if sizes:
        where = " in a group" if len(request.samples) > 1 else ""
        found.append(
            f"With as few as {quantity(min(sizes), 'respondent')}{where}, reliabilities, networks "
            "and factors are very uncertain."
        )
    return found


def _methods(request: ReportRequest) -> str:
    scoring = _scoring(request)
    tests = joined(one.title or one.name for one in request.instruments)
    text = f"{quantity(request.count('respondent_id'), 'respondent')} answered {tests}"
    if request.simulated:
        text += (
            f", as simulated by {joined(scoring)} from "
            f"{quantity(request.count('persona_id'), 'persona')}"
        )
    waves = [_waves(request)] if request.dataset.manifest.waves else []
    if factors := [name for name in request.factors if not (waves and name == WAVE)]:
        text += f", in {request.count(*factors):,} conditions of {joined(factors)}"
    sentences = [f"{text}.", *waves, *dict.fromkeys(filter(None, scoring.values()))]
    if request.where:
        sentences.append(f"Only answers that meet the condition {request.where} were analysed.")
    if request.by:
        sentences.append(f"Analyses were run separately by {joined(request.by)}.")
    return " ".join(sentences)
