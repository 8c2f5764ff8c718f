"""The first runs of the simulations behind docs/methods/error-rates.md."""

import pytest

from benchmarks.error_rate_checks.check import COVERAGE, TYPE_I, Check, all_checks, power


@pytest.mark.parametrize("check", [c for c in all_checks() if c.test_runs], ids=lambda c: c.name)
def test_rates_are_within_monte_carlo_error_of_their_targets(check):
    rates = check.rates(check.test_runs)
    assert not [rate.row() for rate in rates if not rate.meets_target(errors=3)]


def test_a_wrong_rate_is_caught_and_no_claim_is_not():
    def run(rng):
        return {"p": rng.random() < 0.3, "interval": None, "power": (rng.random() < 0.5, True)}

    targets = {"p": TYPE_I, "interval": COVERAGE, "power": power("a t test")}
    rates = Check("made up", "any", run, targets).rates(100)
    assert [rate.meets_target(errors=3) for rate in rates] == [False, True, False]
    assert "no claim" in rates[1].row() and "against 100.0%" in rates[2].row()
