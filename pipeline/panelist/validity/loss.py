"""Whether a criterion's outcome could be owed to who refused."""

from dataclasses import replace

from panelist.validity.criteria import Criterion

# How far from the mean, in SDs, the lost scores are supposed to lie. That undoes the fall in a
# correlation from cutting any share off one or both tails of a normal trait.
_FAR = 2
# Factor models and checks of content have no such correction, and decide nothing past this.
MOST_LOST = 0.25


def despite_loss(found: Criterion, lost: float) -> Criterion:
    """An alpha or r that lacks the share `lost` of the scores keeps only an outcome that is safe.

    It passes if it would with the lost answers unrelated: (1 - lost) r. It fails if it would with
    them in perfect agreement and far from the mean: ((1 - lost) r + 4 lost) / (1 + 3 lost).
    """
    if not lost or found.outcome not in ("passed", "failed"):
        return found
    low, high = found.interval or (0, 0)
    weight = _FAR**2 * lost
    if found.outcome == "passed":
        stands = (1 - lost) * low > found.threshold
    else:
        stands = ((1 - lost) * high + weight) / (1 - lost + weight) < found.threshold
    return found if stands else _open(found, f"{_share(lost)} of the scores are missing")


def unless_many_lost(found: Criterion, asked: int) -> Criterion:
    lost = 1 - found.n / asked
    if lost <= MOST_LOST or found.outcome not in ("passed", "failed"):
        return found
    checks = tuple(unless_many_lost(check, asked) for check in found.checks)
    return _open(replace(found, checks=checks), f"{_share(lost)} of the personas miss answers")


def _share(lost: float) -> str:
    return f"{lost:.0%}" if lost >= 0.01 else "under 1%"


def _open(found: Criterion, cause: str) -> Criterion:
    reason = f"{cause}, which could change the outcome"
    return replace(found, outcome="not established", reason=reason)
