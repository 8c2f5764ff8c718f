"""The top of the page: what was asked of whom, what came out, and how far to trust it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from panelist.analysis.polls.topline import COVERS
from panelist.dataset.schema import WAVE
from panelist.dataset.views import literal
from panelist.errors import quantity
from panelist.importing.answers import HUMAN
from panelist.questionnaire.conjoint import written_items
from panelist.questionnaire.instrument import Instrument
from panelist.reporting.phrases import clipped, joined, span, worded
from panelist.reporting.reading.sources import human_source
from panelist.reporting.reading.wording import LONGEST_LEVEL, conditions
from panelist.reporting.rendering import RenderedFigure, RenderedSection
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import ItemBlock

# The sections that can answer a study's own question. Each has findings only where the design
# calls for it: effects in an experiment, toplines in a poll.
_OUTCOMES = (
    "effects", "twins", "calibration", "toplines", "distributions", "items", "comparisons", "forms",
)  # fmt: skip
_EVIDENCE = ("fidelity", "reliability")
_MOST_OUTCOMES, _MOST_NAMED = 3, 4


@dataclass(frozen=True, kw_only=True)
class Opening:
    """The `figure`, or else the `question`, is that of the section `lead`."""

    asked: Sequence[str] = ()
    conditions: Sequence[tuple[str, str]] = ()
    outcomes: Sequence[str] = ()
    trust: Sequence[str] = ()
    lead: RenderedSection | None = None
    figure: RenderedFigure | None = None
    question: ItemBlock | None = None

    def ordered(self, lines: Iterable[str]) -> list[str]:
        """Each line once, starting with those that open the page."""
        every = dict.fromkeys(lines)
        return [*dict.fromkeys(x for x in (*self.outcomes, *self.trust, *every) if x in every)]


def opening(request: ReportRequest, sections: Sequence[RenderedSection]) -> Opening:
    """Its findings and cautions are the sections' own sentences, so the two cannot disagree."""
    if not request.status.answers:
        return Opening(asked=["The dataset holds no usable answer."])
    made = {one.key: one for one in sections if not one.absent}
    telling = [made[key] for key in _OUTCOMES if key in made and _outcomes(made[key])]
    if "toplines" in made and not (_assigned(request) or request.dataset.manifest.waves):
        telling.sort(key=lambda one: one.key == "effects")
    if telling and telling[0].key == "effects":
        # The comparisons would say the same in other figures, and toplines are of a single cell.
        telling = [one for one in telling if one.key not in ("comparisons", "toplines")]
    firsts = [line for one in telling[1:] for line in _outcomes(one)[:1]]
    own = _outcomes(telling[0]) if telling else ()
    outcomes = [*own[: max(2, _MOST_OUTCOMES - len(firsts))], *firsts][:_MOST_OUTCOMES]
    trust = [line for one in made.values() for line in one.section.evidence[:1]]
    trust += [line for key in _EVIDENCE if key in made for line in made[key].section.findings[:1]]
    for key, most in (("loss", 2), ("reliability", 1), ("design", 1)):
        trust += made[key].section.cautions[:most] if key in made else ()
    lead = next((one for one in telling if _figure(one) or one.section.items), None)
    trust += lead.section.cautions[:1] if lead else ()
    trust += [x for x in made["items"].section.cautions if x != COVERS] if "items" in made else ()
    # What the user asked for and did not get must not go unseen in the list at the foot.
    wanted = {*request.requested} - {"calibration"}
    wanted |= {"fidelity"} if request.humans else set()
    trust += [
        f"The section “{one.title}” could not be made. {one.absent}"
        for one in sections
        if one.absent and one.key in wanted
    ]
    blocks = [block for block in lead.section.items if block.tables] if lead else []
    told = " ".join(outcomes)
    return Opening(
        asked=_asked(request),
        conditions=conditions(request),
        outcomes=outcomes,
        trust=[*dict.fromkeys(trust)],
        lead=lead,
        figure=_figure(lead) if lead else None,
        question=max(blocks, key=lambda block: f"{block.name}, “" in told, default=None),
    )


def _outcomes(made: RenderedSection) -> list[str]:
    return [line for line in made.section.findings if line not in made.section.evidence]


def _figure(section: RenderedSection) -> RenderedFigure | None:
    return next((figure for figure in section.figures if not figure.folded), None)


def _asked(request: ReportRequest) -> list[str]:
    """A paragraph each on who answered, what they answered, and under which conditions."""
    manifest, people = request.dataset.manifest, request.people
    respondents, personas = request.count("respondent_id"), request.count("persona_id")
    if request.simulated:
        models = people["model"].unique().sort()
        who = f"The language model{'s' * (len(models) > 1)} {joined(models, _MOST_NAMED)} answered"
        who += f" as {quantity(personas, 'persona')}"
        attributes = [n for n in request.attributes if n != "id" and request.count(n) > 1]
        who += f", who differ in {joined(attributes, _MOST_NAMED)}." if attributes else "."
    elif manifest.respondents == "human" or request.count("model") == 1:
        who = f"{quantity(personas, 'person', 'people')} answered."
    else:
        who = f"Both people and models answered: {joined(people['model'].unique().sort())}."
    if respondents > personas:
        who += f" That gave {respondents:,} sets of answers, which are called respondents."
    if sizes := [one.design.height for one in (request.humans or request.items.humans).values()]:
        who += f" The answers are set beside those of {span(sizes, ',')} people, from "
        who += f"{human_source(request)}."
    if request.where and request.where != f"model <> {literal(HUMAN)}":
        who += " Only part of the dataset is reported: see Design."
    what = [*map(_instrument, request.instruments[:_MOST_NAMED])]
    if (more := len(request.instruments) - _MOST_NAMED) > 0:
        what.append(f"Design lists {quantity(more, 'more questionnaire')}.")
    return [*filter(None, (who, " ".join(what), _varied(request)))]


def _varied(request: ReportRequest) -> str:
    manifest, sentences = request.dataset.manifest, []
    if has_waves := bool(manifest.waves) and WAVE in request.factors:
        sentences.append(f"They answered in waves: {', then '.join(manifest.waves)}.")
    if factors := [name for name in request.distinct_factors if not (has_waves and name == WAVE)]:
        varied = joined((f"{name} ({_levels(request, name)})" for name in factors), _MOST_NAMED)
        sentences.append(f"The conditions differ in {varied}.")
        if between := [name for name in factors if name in _assigned(request)]:
            sentences.append(f"Chance gave each persona one level of {joined(between)}.")
        recorded = {name for one in request.instruments for name in one.recorded}
        if drawn := [name for name in factors if name in recorded]:
            sentences.append(f"The survey drew {joined(drawn, _MOST_NAMED)} at random.")
        if manifest.kind == "import" and not any(one.recorded for one in request.instruments):
            sentences.append("Their wording did not come with the imported answers.")
    return " ".join(sentences)


def _assigned(request: ReportRequest) -> set[str]:
    """The factors that every study behind the dataset assigns between personas."""
    studies = [origin.study or {} for origin in request.dataset.manifest.origins().values()]
    return set.intersection(*({*(one.get("between") or {}).get("factors", ())} for one in studies))


def _levels(request: ReportRequest, factor: str) -> str:
    levels = request.people[factor].drop_nulls().unique().sort()
    return joined((clipped(level, LONGEST_LEVEL) for level in levels), 5)


def _instrument(instrument: Instrument) -> str:
    items, ratings = written_items(instrument.answered), instrument.ratings
    if len(items) == 1 and items[0].text:
        text = f"The question was “{worded(items[0], 200)}”"
    else:
        name = instrument.title or instrument.name
        text = f"The questionnaire “{name}” has {quantity(len(items), 'item')}"
        scales = [name for name, ids in instrument.subscales.items() if len(ids) > 1]
        text += f" on {joined(scales, 5)}" * (len(scales) > 1)
        example = next((item for item in ratings or items if item.text), None)
        text += f", such as “{worded(example, 160)}”" if example else ""
    text += "." * (text[-2:] not in (".”", "?”", "!”"))
    if instrument.conjoints:
        text += " Respondents saw profiles whose features were drawn at random."
    ends = {
        tuple((code, options[code]) for code in (min(options), max(options)))
        for options in map(instrument.scale_of, ratings)
    }
    if len(ends) == 1:
        low, high = (
            f"{code} (“{clipped(label, 70)}”)" if label not in ("", str(code)) else code
            for code, label in ends.pop()
        )
        return f"{text} Ratings run from {low} to {high}."
    ranges = sorted({(low[0], high[0]) for low, high in ends})
    return text + f" Ratings run from {joined(f'{a} to {b}' for a, b in ranges)}." * bool(ranges)
