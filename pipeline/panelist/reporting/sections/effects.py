"""How far each condition moves each outcome, and whether position sways conjoint choices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from panelist.analysis.experiments.attrition import UNEVEN_LOSS
from panelist.analysis.experiments.effects import effects
from panelist.analysis.experiments.results import Effect, Effects
from panelist.analysis.experiments.sources.outcome import WAVE
from panelist.analysis.samples.units import MIN_UNITS
from panelist.errors import InputError
from panelist.reporting.figures import forest
from panelist.reporting.figures.drawing import FigureKind
from panelist.reporting.phrases import excerpt, joined, named, worded
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported

_MOST_FINDINGS, _PER_FIGURE = 4, 3
FIGURES = (
    FigureKind("effects", Effects, "effects", forest.draw_effects, most=48),
    FigureKind("means", Effects, "marginal_means", forest.draw_means, most=48),
    FigureKind("interactions", Effects, "interactions", forest.draw_interactions, most=48),
    FigureKind("position", Effects, "position_bias", forest.draw_positions, most=48),
)
_MOST_DRAWN, _TITLE = 24, 70
_CAPTIONS = {
    "effects": "Each dot is a level's effect: its mean minus that of the reference level, with the "
    "other factors held constant. Each line is a 95% interval, not adjusted for their number.",
    "means": "The marginal means: the mean outcome of all who were given each level.",
    "interactions": "Each dot is an interaction: how much the effect in its row differs between "
    "the two levels in the heading. With waves, that is the effect on change.",
    "position": "Position bias: how often a profile is chosen for where it stands. Profiles are "
    "drawn at random, so without a bias each position has the share at the line.",
}


def build(request: ReportRequest) -> Section:
    assigned = _is_assigned(request)
    rated = all(len(one.ratings) == len(one.answered) for one in request.instruments)
    if rated and not assigned and "effects" not in request.requested:
        if not request.factors:
            raise Unsupported("No condition varies.")
        if request.count("persona_id") < MIN_UNITS:
            raise Unsupported(
                f"With under {MIN_UNITS} personas, see the comparisons.",
                'To estimate effects across so few, ask: `include="effects"`.',
            )
    results, notes = _results(request)
    # An outcome that allows no test, as when all answer alike, has a warning and is no finding.
    told = [r for r in results if _is_clear(r) or any(map(_is_estimated, r.effects))]
    told.sort(key=_is_clear, reverse=True)
    items = {item.wording: item for one in request.instruments for item in one.answered}

    def shortened(result: Effects, most: int) -> Effects:
        item = items.get(result.wording) if result.wording else None
        return replace(result, wording=worded(item, most)) if item else result

    findings = [_finding(shortened(result, 160)) for result in told[:_MOST_FINDINGS]]
    if len(told) > _MOST_FINDINGS:
        clear = sum(map(_is_clear, told))
        of = joined(dict.fromkeys(one.factor for result in told for one in result.effects), 4)
        count = f"An effect of {of} is clear in {clear:,}"
        count = count if clear else f"No effect of {of} is clear in any"
        groups = " and groups" * any(result.group for result in told)
        findings[clear:] = [
            f"{count} of the {len(told):,} outcomes{groups} tested. "
            "The section on effects has each."
        ]
    # The first figure opens the page, so it has the outcomes of the first findings.
    outcomes = list(dict.fromkeys(result.outcome for result in (*told, *results)))
    if len(outcomes) > _MOST_DRAWN:
        outcomes = outcomes[:_MOST_DRAWN]
        notes.append(
            f"The figures have {_MOST_DRAWN} outcomes, by choice those with a clear effect. "
            "The tables have all."
        )
    drawn = [shortened(r, _TITLE) for name in outcomes for r in results if r.outcome == name]
    # A treatment between waves shows in the change, so that figure leads.
    first = "interactions" if any(result.changes for result in results) else "effects"
    plots = [
        plot
        for kind in sorted(FIGURES, key=lambda kind: kind.name != first)
        for plot in kind.plots(
            drawn,
            _CAPTIONS[kind.name],
            per=4 * _PER_FIGURE,
            apart=lambda r: (r.group.get("instrument"), outcomes.index(r.outcome) // _PER_FIGURE),
            folded=kind.name == "means",
        )
        # The comparisons and distributions show the means of a design that is only crossed.
        if kind.name != "means" or assigned or not rated
    ]
    uneven = dict.fromkeys(e.factor for r in results for e in r.effects if e.note == UNEVEN_LOSS)
    caution = (
        f"More answers are lost in some levels of {joined(uneven)} than in others. The intervals "
        "of those effects allow for whatever the lost answers were."
    )
    return Section(
        intro="An effect is how far a condition moves the outcome from a reference condition, in "
        "the outcome's own units, with its 95% interval in brackets. "
        "It is called clear where p is under .05 after allowing for the "
        "number of effects. Models tend to exaggerate effects, so expect smaller ones in people.",
        findings=findings if assigned or not rated else (),
        cautions=[caution] if uneven and (assigned or not rated) else (),
        plots=plots,
        results=results,
        notes=notes,
        methods=_methods(results),
    )


def _is_assigned(request: ReportRequest) -> bool:
    """Whether the design has more than crossed factors, which the comparisons cover."""
    manifest = request.dataset.manifest
    between = any((origin.study or {}).get("between") for origin in manifest.origins().values())
    return between or WAVE in manifest.design or any(one.recorded for one in request.instruments)


def _results(request: ReportRequest) -> tuple[list[Effects], list[str]]:
    options: dict[str, Any] = {"instrument": request.instrument, "where": request.where}
    options |= {"by": request.by, **request.weighting}
    humans = ("human", "human_where", "human_columns", "human_levels")
    notes = []
    if request.human is not None:
        try:
            beside = {name: getattr(request, name) for name in humans}
            return list(effects(request.dataset, **options, **beside)), []
        except InputError as error:
            notes.append(f"The humans' effects are not shown. {error.problem}")
    try:
        return list(effects(request.dataset, **options)), notes
    except InputError as error:
        raise Unsupported(error.problem) from None


def _is_estimated(effect: Effect) -> bool:
    return effect.p is not None or bool(effect.bounds)


def _is_clear(result: Effects) -> bool:
    return result.has_position_bias or any(
        one.is_clear for one in (*result.effects, *result.interactions)
    )


def _finding(result: Effects) -> str:
    group = f"{named(result.group)}: " if result.group else ""
    wording = f" The item is “{excerpt(result.wording, 170)}”" if result.wording else ""
    wording += "." * (bool(wording) and wording[-2] not in ".?!")
    unit = " An effect of 0.10 is 10 percentage points." * result.is_share
    return f"{group}{result.summary()}{wording}{unit}"


def _methods(results: Sequence[Effects]) -> str:
    weights = [*dict.fromkeys(r.weights for r in results if r.weights)]
    parts = {
        f"Rows were weighted by {joined(weights)}.": bool(weights),
        "Effects on change were the interactions with the wave.": any(r.changes for r in results),
        "Each interaction came from that model with the pair's cells added.": any(
            r.interactions for r in results
        ),
        "Restricted factors were also compared within comparable strata (Hainmueller et al., "
        "2014).": any(r.restricted for r in results),
    }
    unit = "reply" if all(r.scope == "prompts" for r in results) else "persona"
    return (
        "Effects were estimated by least squares in one additive model for each outcome, with CR2 "
        f"errors clustered by {unit} and Satterthwaite's degrees of freedom (Pustejovsky & Tipton, "
        "2018). "
        + "".join(f"{sentence} " for sentence, applies in parts.items() if applies)
        + "p was adjusted over all effects (Holm, 1979)."
    )
