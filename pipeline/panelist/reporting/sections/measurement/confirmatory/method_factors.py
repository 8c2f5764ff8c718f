"""Whether the way that items are worded, or a habit of agreeing, moves the answers."""

from contextlib import suppress
from dataclasses import replace

from panelist.analysis.structure.confirmatory.single import Cfa
from panelist.reporting.phrases import among, span
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported
from panelist.reporting.sections.measurement.confirmatory import cfa
from panelist.reporting.sections.measurement.confirmatory.common import where_possible

_WORDS = {
    "acquiescence": ("A habit of agreeing, whatever the item says,", "the items'"),
    "wording": ("Reversed wording", "the reversed items'"),
}


def build(request: ReportRequest) -> Section:
    fits = {"acquiescence": where_possible(request, acquiescence=True)}
    with suppress(Unsupported):  # It takes more reversed items.
        fits["wording"] = where_possible(request, wording=True)
    findings, results = [], list[Cfa]()
    for name, own in fits.items():
        cause, whose = _WORDS[name]
        rows = (row for r in own if not request.is_noise(r) for row in r.method_factors)
        if shares := [row.share for row in rows if row.established]:
            findings.append(
                f"{cause} explains {span(shares, '.1%')} of {whose} variance"
                f"{among(len(shares), len(own), 'group')}."
            )
        else:
            findings.append(f"{cause} is not shown to move the answers.")
        results += [replace(r, group=r.group | {"added": name}) for r in own]
    return Section(
        intro="A method factor is something that answers share apart from what the items ask. The "
        "acquiescence factor raises agreement with every item alike, reversed or not. The wording "
        "factor is shared by the reversed items alone. Each is added to the subscales in a model "
        "of its own. They are two accounts of much the same pattern, so do not add their shares.",
        findings=findings,
        plots=cfa.FIGURES[0].plots(results, "Standardised loadings with 95% intervals.", per=4),
        results=results,
        shown=("Method factors",),
        methods="Acquiescence was modelled as a random intercept (Maydeu-Olivares & Coffman, 2006)"
        + ", and wording as an uncorrelated factor of the reversed items" * ("wording" in fits)
        + f", by {request.estimator}.",
    )
