"""Exploratory graph analysis: each group's network, and how stable its dimensions are."""

from dataclasses import replace
from functools import partial

from panelist.analysis.structure.ega import EgaResult, ega
from panelist.reporting.figures import networks as figures
from panelist.reporting.figures.drawing import COLOURS, FigureKind
from panelist.reporting.phrases import among, is_human, joined, named, span
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Plot, Section
from panelist.stats.network.bootstrap import STABLE

FIGURES = (
    FigureKind("network", EgaResult, "network", figures.networks),
    FigureKind("stability", EgaResult, "item_stability", figures.stability),
)
_NO_STRUCTURE = (
    "The items of each subscale have no more in common than chance gives, so no dimension is "
    "established."
)
_ALGORITHMS = {
    "walktrap": "walktrap (Pons & Latapy, 2006)",
    "louvain": "the most frequent partition of repeated Louvain runs (Blondel et al., 2008)",
}


def build(request: ReportRequest) -> Section:
    request.require_quick("networks")
    options = {"algorithm": request.algorithm, "boot": request.boot, "seed": request.seed}
    results = request.run_beside_humans(ega, **options)
    fitted = FIGURES[0].usable(results)
    ours = [result for result in results if not is_human(result)]
    notes = [] if request.boot else ["Item stability needs replicates. Ask for them with `boot=`."]
    if request.humans and len(ours) == len(results):
        notes.append("The humans have no network: it needs their answers to every item.")
    replicates = (
        f" Item stability comes from {request.boot:,} parametric bootstrap replicates (Christensen "
        "& Golino, 2021)."
    )
    return Section(
        intro="Items are joined where they correlate once all the others are allowed for, and each "
        "cluster is a dimension. Purity is high when each dimension keeps to one subscale, and "
        "inverse purity when each subscale stays in one dimension.",
        findings=_findings(fitted) if not _all_noise(request) else [_NO_STRUCTURE],
        cautions=_cautions(ours),
        plots=_plots(fitted),
        results=results,
        names_items=True,
        shown=("Networks",) if fitted else (),
        notes=notes,
        methods="Dimensions were found by exploratory graph analysis (Golino & Epskamp, 2017) of "
        f"{joined(sorted({r.correlation or '' for r in fitted}))} correlations, with the graphical "
        f"lasso chosen by EBIC (Foygel & Drton, 2010) and {_ALGORITHMS[request.algorithm]}."
        + (replicates if request.boot else "")
        if fitted
        else "",
    )


def _all_noise(request: ReportRequest) -> bool:
    return len(request.noise) == sum(len(sample.subscales) for sample in request.samples)


def _plots(fitted: list[EgaResult]) -> list[Plot]:
    captions = (
        "Networks in a common layout. Colour shows the dimension found, numbered as in the tables; "
        "shape shows the intended subscale. A grey item is in no dimension. Wider lines are "
        f"stronger partial correlations (the strongest {figures.MOST_EDGES} at most).",
        "Item stability: how often each item stays in its dimension when the sample is drawn "
        f"again. Colours are those of the networks; under {STABLE:.0%} an item counts as unstable.",
    )
    many = any((result.n_dimensions or 0) > len(COLOURS) for result in fitted)
    repeats = f" Colours repeat after {len(COLOURS)} dimensions." * many
    plots: list[Plot] = []
    for test in dict.fromkeys(result.group.get("instrument") for result in fitted):
        own = [result for result in fitted if result.group.get("instrument") == test]
        common, later = figures.NetworkLayout(own), bool(plots)
        for kind, draw, caption in zip(
            FIGURES, (figures.networks, figures.stability), captions, strict=True
        ):
            shared = replace(kind, draw=partial(draw, common=common))
            plots += shared.plots(own, caption + repeats, per=6, folded=later)
    return plots


def _findings(fitted: list[EgaResult]) -> list[str]:
    ours = [result for result in fitted if not is_human(result)]
    found = []
    if noise := sum(not result.established for result in ours):
        found.append(
            f"No dimension is established{among(noise, len(ours), 'group')}: the items have no "
            "more in common than chance gives."
        )
    if not (ours := [result for result in ours if result.established]):
        return found
    counts = [result.n_dimensions or 0 for result in ours]
    noun = "dimension" if set(counts) == {1} else "dimensions"
    text = f"The items form {span(counts, 'd')} {noun}"
    if len(set(counts)) > 1 and len(ours) <= 4:
        text += f" ({'; '.join(f'{named(r.group)}: {r.n_dimensions}' for r in ours)})"
    intended = [len(set(r.subscales.values())) for r in ours if r.subscales]
    keyed = max(intended, default=1) > 1
    text += f", where the scoring key has {span(intended, 'd')}." if keyed else "."
    if humans := [r.n_dimensions or 0 for r in fitted if is_human(r) and r.established]:
        text += f" Among humans they form {span(humans, 'd')}."
    if purities := [r.purity for r in ours if r.purity is not None and keyed]:
        inverse = [r.inverse_purity for r in ours if r.inverse_purity is not None]
        text += f" Their match with the key, out of 1, is {span(purities)} in purity and "
        text += f"{span(inverse)} in inverse purity."
    return [text, *found]


def _cautions(ours: list[EgaResult]) -> list[str]:
    def where(results: list[EgaResult]) -> str:
        if len(ours) > 1 and len(results) == 1:
            return f" for {named(results[0].group)}"
        return among(len(results), len(ours), "group")

    found = []
    if failed := [result for result in ours if result.network is None]:
        found.append(f"The network could not be estimated{where(failed)}.")
    if constant := [result for result in ours if result.constant_items]:
        items = joined(dict.fromkeys(item for r in constant for item in r.constant_items))
        found.append(f"Items with no variation are set aside{where(constant)}: {items}.")
    if repaired := [result for result in ours if result.repaired]:
        found.append(
            f"The correlations were inconsistent with each other and had to be repaired"
            f"{where(repaired)}, so the structure is approximate."
        )
    shares = [
        (result, result.dimension_frequency.get(result.n_dimensions or 0, 0))
        for result in ours
        if result.dimension_frequency
    ]
    if unstable := [(result, share) for result, share in shares if share < STABLE]:
        found.append(
            f"The number of dimensions is uncertain{where([result for result, _ in unstable])}: "
            f"only {span((share for _, share in unstable), '.1%')} of bootstrap replicates agree."
        )
    return found
