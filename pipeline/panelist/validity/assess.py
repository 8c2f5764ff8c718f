"""From an audit sample to its verdict: reliability first, and then validity."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from panelist.errors import listed
from panelist.stats.inference.correlation_tests import pearson_test
from panelist.validity.answers import Answers, AuditSample
from panelist.validity.content import content_responsiveness
from panelist.validity.criteria import CONTENT, JUNG, RELIABILITY, VALIDITY, Criterion, Protocol
from panelist.validity.factorial import factorial_validity
from panelist.validity.loss import unless_many_lost
from panelist.validity.measures import CriterionEstimator, constant
from panelist.validity.verdict import Verdict


def assess(
    sample: AuditSample, scale: str | None, protocol: Protocol, boot: int, seed: int
) -> Verdict:
    plain = sample.plain
    if plain is None:
        found = [protocol.blank(name, "no item was answered") for name in RELIABILITY]
    else:
        units, personas = sample.asked()
        judged = plain if protocol is JUNG else plain.within_cells()
        estimator = CriterionEstimator(judged, scale, protocol, boot, seed, units)
        found = [estimator.internal_consistency()]
        found += [_weakest(sample, estimator, name) for name in RELIABILITY[1:]]
    reliability = protocol.combined([criterion.outcome for criterion in found])
    if plain is None or (protocol is JUNG and reliability != "passed"):
        found += [protocol.blank(name, "reliability comes first") for name in protocol.validity]
    else:
        found += [_weakest(sample, estimator, name) for name in VALIDITY[:2]]
        structure = [factorial_validity(judged, scale, protocol)]
        if CONTENT in protocol.validity:
            # To follow a factor item by item takes reading, so here the cells' differences count.
            structure.append(content_responsiveness(sample, plain, scale))
        found += [c if protocol is JUNG else unless_many_lost(c, personas) for c in structure]
    validity = protocol.combined([criterion.outcome for criterion in found[3:]])
    return Verdict(
        group=sample.group,
        n=len(np.unique(plain.personas)) if plain else 0,
        warnings=(*sample.warnings, *(_warnings(plain, scale, protocol) if plain else ())),
        instrument=sample.instrument,
        scale=scale,
        reliability=reliability,
        validity=protocol.open if validity == "passed" != reliability else validity,
        criteria=tuple(found),
        protocol=protocol.name,
    )


def _weakest(sample: AuditSample, estimator: CriterionEstimator, name: str) -> Criterion:
    protocol, others = estimator.protocol, sample.compared.get(name, [])
    if protocol is not JUNG:
        others = [replace(other, answers=other.answers.within_cells()) for other in others]
    found = [estimator.agreement(name, other) for other in others]
    if not found:
        return protocol.blank(name, sample.lacking[name])
    worst = min(found, key=lambda c: (c.outcome != "failed", c.outcome == "passed", c.value or 0))
    if worst.outcome == "passed" and name in sample.silent and protocol is not JUNG:
        return protocol.blank(name, sample.silent[name])
    if len(found) == 1:
        return worst
    note = f"'{worst.against}' is the weakest of {len(found)} variants"
    return replace(worst, reason="; ".join(filter(None, (worst.reason, note))))


def _warnings(plain: Answers, scale: str | None, protocol: Protocol) -> Iterator[str]:
    columns = plain.columns(scale)
    skipped = 0 if plain.skipped is None else int(plain.skipped[:, columns].sum())
    if skipped:
        yield (
            f"{skipped:,} of {len(plain.keyed) * len(columns):,} items were not shown, or got an "
            "answer without a score. That is not loss. A score is the mean of the other items."
        )
    if lost := int(np.isnan(plain.keyed[:, columns]).sum()) - skipped:
        yield (
            f"{lost:,} of {len(plain.keyed) * len(columns):,} answers are missing, and refusals "
            "are not random. A score is the mean of the answered items."
        )
    if (repeats := len(plain.unit) / len(plain.units)) >= 1.5:
        yield (
            f"The figures are for means over {repeats:.0f} repeats of a prompt, which are one "
            "persona and not several. A single reply is less reliable."
        )
    if protocol is not JUNG and plain.cells.any():
        yield (
            f"Alpha, the correlations and the factor model are within the design's "
            f"{plain.cells.max() + 1:,} cells: differences between cells do not count."
        )
    elif len(plain.units) >= 1.5 * len(np.unique(plain.personas)):
        yield (
            "A persona answered in several cells, so the figures include differences between "
            'cells. `by="FACTOR"` judges each level by itself.'
        )
    flat = constant(plain.item_means(scale))
    if flat.any() and not flat.all():
        yield f"All personas answered these alike: {listed(np.array(plain.items)[columns][flat])}."
    if scale is None and len(plain.subscales) > 1:
        scores = [plain.scores(name) for name in plain.subscales]
        pairs = [pearson_test(x, y)[0] for i, x in enumerate(scores) for y in scores[:i]]
        if (lowest := min((r for r in pairs if r is not None), default=1)) < 0.1:
            yield (
                f"The total joins subscales that hardly go together (r = {lowest:.2f}). "
                '`scale="each"` judges them one by one.'
            )
