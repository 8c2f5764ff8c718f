"""`panelist analyze KIND`: one module per family of analyses."""

import click

from panelist.cli.lazy import LazyGroup

KINDS = {
    "describe": ("analyze.descriptive:describe", "Totals and single items, beside humans."),
    "compare": ("analyze.descriptive:compare", "Kruskal-Wallis tests between a factor's levels."),
    "effects": ("analyze.experiments:effects", "Treatment effects, AMCEs and marginal means."),
    "power": ("analyze.experiments:power", "The human sample that an experiment needs."),
    "language": ("analyze.descriptive:language", "Word norms of the explanations against totals."),
    "ega": ("analyze.network:ega", "Exploratory graph analysis, with its bootstrap."),
    "reliability": ("analyze.factor:reliability", "Alpha, omega and their intervals."),
    "dimensions": ("analyze.factor:dimensions", "Eigenvalues, exploratory factors and DETECT."),
    "cfa": ("analyze.factor:cfa", "Confirmatory factor analysis and invariance."),
    "correlations": ("analyze.scores:correlations", "Subscales with each other and attributes."),
    "generalizability": ("analyze.scores:generalizability", "Variance components, sample size."),
    "grm": ("analyze.irt:grm", "The graded response model and test information."),
    "forms": ("analyze.irt:forms", "Two or three versions of a test side by side."),
    "irtree": ("analyze.irt:irtree", "Sequential and tree models."),
    "fidelity": ("analyze.descriptive:fidelity", "How closely the answers match humans'."),
    "topline": ("analyze.polls:topline", "Weighted shares and crosstabs, beside a real poll."),
    "calibrate": ("analyze.calibration:calibrate", "A poll's shares, learnt from published ones."),
    "twins": ("analyze.calibration:twins", "Personas against the real people they stand for."),
    "rectify": ("analyze.descriptive:rectify", "Estimates corrected by some real human answers."),
}


@click.group(cls=LazyGroup, table=KINDS)
def analyze() -> None:
    """Run one analysis. SOURCE is a dataset or a plain table of answers."""
