import pytest

from benchmarks.shrinkage import held_out
from panelist.stats.experiments.power import detectable, sample_size


def test_power_t_test():
    assert [sample_size(0.5), sample_size(-0.5, 1), sample_size(4), sample_size(0)] == [
        64,
        34,
        3,
        None,
    ]
    assert sample_size(0.05, power=0.9, alpha=0.01) == 11906
    assert detectable(2, 1) == pytest.approx(11.55, abs=0.01)


def test_hewitts_studies_held_out_one_at_a_time(shared):
    found = held_out(shared / "data/experiments/hewitt_effects.parquet", "gpt-4")
    assert (round(found["raw"], 1), round(found["shrunken"], 1)) == (11.8, 8.1)
    assert 90 <= found["coverage"] <= 98
