"""From a study to the study that audits it: the same respondents, asked in more ways."""

from typing import Any

from panelist.design.audit_settings import AuditSettings, Convergent
from panelist.design.study import Study
from panelist.errors import InputError, check_choice, did_you_mean
from panelist.questionnaire.instrument import Instrument
from panelist.validity.inputs.variants import by_settings


def audited(settings: AuditSettings, instruments: dict[str, Instrument]) -> Instrument:
    rated = [name for name, one in instruments.items() if one.ratings]
    name = settings.instrument or next(iter(rated or instruments))
    if check_choice("instrument", name, instruments) not in rated:
        raise InputError(
            f"{name} has no ratings, and the audit judges a scale of them.",
            "Where an item's options are the points of a scale, give it `type: rating`.",
        )
    return instruments[name]


def require_subscale(instrument: Instrument, name: str | None, *others: str) -> None:
    if name is not None and name not in (known := [*instrument.subscales, *others]):
        raise InputError(
            f"{instrument.name} has no scale '{name}'.",
            did_you_mean(name, known),
            place=instrument.name,
        )


def require_another(measure: str, instrument: str) -> None:
    if measure == instrument:
        raise InputError(f"{measure} cannot be its own convergent measure.", "Name another.")


def concurrent_task(settings: AuditSettings, tasks: dict[str, Any]) -> str | None:
    """The task for concurrent validity, checked against those that have word lists."""
    if settings.concurrent is None:
        return None
    if (name := settings.concurrent.task) not in tasks:
        raise InputError(f"There is no task '{name}' with `words`.", did_you_mean(name, tasks))
    return name


def derive(study: Study, settings: AuditSettings) -> Study:
    """The study's own calls stay as they are and come first, so a plain run's replies count."""
    if study.waves:
        raise InputError(
            "An audit is of one occasion, and this study has `waves`.",
            "Audit it with the first wave's instruments in their place. Those calls stay the same.",
        )
    instruments = {instrument.name: instrument for instrument in study.instruments}
    target = audited(settings, instruments)
    require_subscale(target, settings.scale, "total", "each")
    concurrent_task(settings, {name: task for name, task in study.tasks.items() if task.stems})
    columns = [*study.personas.frame.columns, *(factor.name for factor in study.factors)]
    for name in settings.by:
        if name.casefold() not in map(str.casefold, [*columns, "model"]):
            raise InputError(f"There is no column '{name}'.", did_you_mean(name, columns))
    convergent = settings.convergent and _convergent(study, settings.convergent, instruments)
    if convergent:
        require_another(str(convergent.instrument), target.name)
    variants = {name: ask.model_dump() for name, ask in study.variants.items()}
    sets = by_settings(study.resolved()["variants"], target.name)
    if not sets:
        raise InputError(f"No variant asks {target.name}.", "Add it to a variant's `only`.")
    for name, ask in variants.items():
        wanted = convergent and name in (variant_set.plain for variant_set in sets)
        own = ask["only"] or [instrument.name for instrument in study.instruments]
        asked = dict.fromkeys([*own, *([convergent.instrument] if convergent and wanted else [])])
        ask["only"] = [] if len(asked) == len(instruments) else list(asked)
    alternate = None if settings.alternate is None else _alternate(study, settings, target)
    for variant_set in sets:
        plain = variants[variant_set.plain] | {"only": [target.name]}
        stem = f"{variant_set.plain}," if len(study.variants) > 1 else ""
        reworded = [
            study.wordings.get((v, target.name)) for v in variant_set.others["alternate_form"]
        ]
        if alternate and alternate not in reworded:
            _add(variants, f"{stem}alternate", plain | {"wording": {target.name: alternate}})
        if not variant_set.others["option_order"] and plain["format"] != "similarity":
            order = "standard" if plain["option_order"] == "shuffled" else "shuffled"
            _add(variants, f"{stem}reordered", plain | {"option_order": order})
    kept = settings.model_copy(update={"alternate": None, "convergent": convergent})
    return study.replace(
        instruments=list(instruments.values()),
        ask={},
        variants=variants,
        audit=kept.model_dump(exclude_defaults=True),
    )


def _add(variants: dict[str, dict[str, Any]], name: str, ask: dict[str, Any]) -> None:
    while name in variants:
        name += "+"
    variants[name] = ask


def _load(study: Study, written: Any) -> Instrument:
    """An instrument in any way that a study's `instruments` may give it."""
    bare = {"instruments": [written], "models": study.spec.models, "name": "audit"}
    if isinstance(written, dict):
        alone = Study.from_dict(bare, study.folder)
        study.templates.library.own |= alone.templates.library.own
        return alone.instruments[0]
    return Instrument.load(written, study.folder, study.templates.library)


def _convergent(study: Study, given: Convergent, instruments: dict[str, Instrument]) -> Convergent:
    """The measure by its name, added to `instruments` unless it is there."""
    own = instruments.get(given.instrument) if isinstance(given.instrument, str) else None
    measure = own or _load(study, given.instrument)
    require_subscale(instruments.setdefault(measure.name, measure), given.subscale)
    return given.model_copy(update={"instrument": measure.name})


def _alternate(study: Study, settings: AuditSettings, target: Instrument) -> Instrument:
    other = _load(study, settings.alternate)
    if [item.text for item in other.items] == [item.text for item in target.items]:
        raise InputError(
            f"The alternate form {other.name} has the very words of {target.name}, so it would "
            "test nothing.",
            "Reword its items.",
        )
    return other
