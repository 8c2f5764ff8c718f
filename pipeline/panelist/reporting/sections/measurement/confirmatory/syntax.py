"""Whether the answers fit the model that the researcher wrote."""

from dataclasses import replace

from panelist.analysis.structure.confirmatory.cfa import cfa
from panelist.analysis.structure.confirmatory.single import Cfa
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section, Unsupported
from panelist.reporting.sections.measurement.confirmatory.cfa import fit_section
from panelist.reporting.sections.measurement.confirmatory.common import (
    item_table,
    quoted,
    within,
    wordings,
)


def build(request: ReportRequest) -> Section:
    if request.syntax is None:
        raise Unsupported("No model was written.", "Give one in lavaan's syntax with `syntax=`.")
    found = request.run(cfa, syntax=request.syntax, estimator=request.estimator)
    results = [result for result in found if isinstance(result, Cfa)]
    section, hints = fit_section(request, results, "The written model"), []
    for result in results[:6]:
        texts = wordings(request, result)
        for row in [row for row in result.modification_indices if row.p_adjusted < 0.05][:1]:
            left, right = quoted(row.lhs, texts), quoted(row.rhs, texts)
            change = f"{right} load on {left}" if row.op == "=~" else f"{left} covary with {right}"
            hints.append(
                f"The written model would gain most by letting {change}{within(result, results)}. "
                "That is exploratory: it needs new answers to confirm it."
            )
    items = item_table(request, ((result, item) for result in results for item in result.items))
    return replace(
        section,
        intro="The researcher's own factor model, fitted to keyed scores. In the tables, =~ is a "
        "loading and ~~ a variance or covariance. A modification index (mi) is how far the "
        "chi-square would fall if one more parameter were free, and epc the value it would gain.",
        findings=[*section.findings, *hints],
        tables={"The items": items} if items.height else {},
        shown=("Fit", "Largest modification"),
    )
