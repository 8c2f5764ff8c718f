"""The hierarchical graded response model."""

from panelist.analysis.irt.grm import Sampling, grm
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Section
from panelist.reporting.sections.measurement.grm import section


def build(request: ReportRequest) -> Section:
    return section(
        request,
        request.run(grm, bayes=True, seed=request.seed),
        "A hierarchical Bayesian graded response model (Samejima, 1969; Angelelli et al., 2025) "
        f"was sampled in {Sampling.chains} chains of {Sampling.draws} draws; item figures are "
        "posterior medians.",
    )
