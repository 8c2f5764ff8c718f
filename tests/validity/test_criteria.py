"""Content responsiveness, factorial validity and the three outcomes, with a planted truth."""

import numpy as np
import pytest

import panelist
from benchmarks import audit_humans
from benchmarks.error_rate_checks import audit as respondents
from benchmarks.error_rate_checks.audit import audited
from benchmarks.error_rate_checks.designs import item_scores, layout, scale, table

ROWS = layout(300)
LEVEL = np.random.default_rng(0).normal(0, 0.8, (300, 1))
PATTERN = np.array([0.5, -0.3, 0.1, -0.4, 0.4, 0, -0.2])


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def content(forms, instrument=None):
    return audited(ROWS, forms, instrument, boot=100).criterion("content_responsiveness")


@pytest.mark.parametrize("instrument", [scale(), scale(12, 3)])
@pytest.mark.parametrize("blind", [respondents.same_level, respondents.drifting])
def test_one_level_for_all_items_fails(rng, blind, instrument):
    forms = [item_scores(rng, blind(rng, LEVEL, len(instrument.items))) for _ in range(2)]
    assert content(forms, instrument).outcome == "failed"


def test_item_means_must_survive_rewording(rng):
    plain, same, other = (item_scores(rng, LEVEL + own) for own in (PATTERN, PATTERN, -PATTERN / 4))
    assert content([plain, same]).outcome == "passed"
    found = content([plain, other])
    assert found.outcome == "failed" and "two wordings' item means" in found.reason


@pytest.mark.parametrize(
    ("other", "outcome"), [(PATTERN, "failed"), (np.roll(PATTERN, 1), "passed")]
)
def test_a_pattern_that_recurs_by_place_in_another_instrument_fails(rng, tmp_path, other, outcome):
    for form, pattern in {"calm": PATTERN, "calm_af": PATTERN, "other": other}.items():
        table(ROWS, item_scores(rng, LEVEL + pattern)).write_csv(tmp_path / f"m__{form}.csv")
    (verdict,) = panelist.audit(tmp_path, keyed=True, boot=100)
    assert verdict.criterion("content_responsiveness").outcome == outcome


def test_reversed_items_decide_whatever_the_item_means(rng):
    items = [{"id": f"Q{i + 1}", "text": f"Item {i}", "reverse": i == 6} for i in range(7)]
    keyed = panelist.Instrument(name="keyed", options=dict.fromkeys(range(4), ""), items=items)
    found = content([item_scores(rng, LEVEL + PATTERN)], keyed)
    assert [found.outcome, *(c.outcome for c in found.checks)] == ["failed", "failed", "passed"]
    assert content([item_scores(rng, LEVEL * np.r_[np.ones(6), -1])], keyed).outcome == "passed"


def test_distinct_subscales_pass_and_mere_neighbours_do_not(rng):
    distinct = LEVEL + rng.normal(0, 0.5, (300, 3)).repeat(4, axis=1)
    assert content([item_scores(rng, distinct)], scale(12, 3)).outcome == "passed"
    leaning = item_scores(rng, respondents.leaning(rng, LEVEL, 12))
    assert content([leaning], scale(12, 3)).outcome != "passed"


def test_noise_has_no_factorial_validity_and_unrelated_halves_fail(rng):
    for _ in range(5):
        verdict = audited(ROWS, [item_scores(rng, np.zeros(300))], boot=100)
        assert verdict.criterion("factorial_validity").outcome != "passed"
    assert respondents.factor_model(0, ROWS, rng).outcome == "failed"


def test_an_interval_that_includes_the_threshold_decides_nothing(rng):
    forms = [item_scores(rng, LEVEL[:40, 0] * 0.65) for _ in range(2)]
    ours, hers = (audited(layout(40), forms, protocol=name) for name in ("panelist", "jung"))
    low, high = ours.criteria[0].interval
    assert low < 0.7 < high and ours.criteria[0].outcome == "not established"
    assert hers.criteria[0].outcome == ("passed" if hers.criteria[0].value >= 0.7 else "failed")


def test_an_outcome_must_also_hold_for_prorated_totals(rng):
    plain, reworded = (item_scores(rng, LEVEL[:, 0]) for _ in range(2))
    reworded[:150] = np.where(np.arange(7) == 0, rng.integers(4, size=(150, 1)), np.nan)
    found = audited(ROWS, [plain, reworded], boot=100).criterion("alternate_form")
    assert found.interval[1] < 0.7 and found.outcome == "not established"
    assert "on the 150 personas with 80% of the items" in found.reason


def test_floored_answers_take_more_personas_and_say_how_many(rng):
    found = audited(layout(35), [item_scores(rng, LEVEL[:35, 0], shape="floored")]).criteria[0]
    assert (found.interval, found.outcome) == (None, "not established") and found.value
    assert "an interval takes 120 personas" in found.reason


def test_copies_in_other_cells_narrow_no_interval(rng):
    both = LEVEL[:120] + rng.normal(0, 0.45, (120, 2))
    scores = item_scores(rng, both[:, [0, 0, 0, 0, 1, 1, 1]])
    once = audited(layout(120), [scores])
    often = audited(layout(120, within={"cell": 4}), [scores.repeat(4, axis=0)])
    for name in ("internal_consistency", "factorial_validity"):
        assert often.criterion(name).interval == pytest.approx(
            once.criterion(name).interval, abs=0.02
        )


def test_eight_human_scales_pass(shared):
    verdicts = [v for one in audit_humans.inventories() for v in audit_humans.verdicts(*one)]
    for name in ("factorial_validity", "content_responsiveness"):
        assert [verdict.criterion(name).outcome for verdict in verdicts] == ["passed"] * 8
    assert "content: reversed items" in verdicts[0].tables()["Criteria"]["criterion"]


@pytest.mark.parametrize("rows", [layout(200, between={"g": 2}), layout(100, within={"g": 2})])
def test_following_a_factor_alone_is_not_reliable(rng, rows):
    effect = np.where(rows["g"] == "a", -1.0, 1.0)
    forms = [item_scores(rng, effect) for _ in range(3)]
    ours, hers = (audited(rows, forms, boot=100, protocol=name) for name in ("panelist", "jung"))
    assert [c.outcome for c in ours.criteria[:3]] == ["failed"] * 3 and hers.reliability == "passed"
    assert ours.criterion("factorial_validity").outcome != "passed"
    trait = effect / 2 + LEVEL[rows["persona_id"], 0]
    real = audited(rows, [item_scores(rng, trait) for _ in range(3)], boot=100)
    assert real.reliability == "passed"


def test_a_cell_for_each_persona_decides_nothing(rng):
    rows = layout(120).with_columns(g=np.arange(120))
    verdict = audited(rows, [item_scores(rng, LEVEL[:120, 0])], boot=100)
    for name in ("internal_consistency", "factorial_validity"):
        assert "share a cell" in verdict.criterion(name).reason


@pytest.mark.parametrize(
    ("strength", "refusing", "outcome", "reason"),
    [
        (0.45, abs(LEVEL) < 1, "not established", "of the scores are missing"),
        (0.8, abs(LEVEL) > 0.5, "not established", "of the scores are missing"),
        (1, np.isfinite(LEVEL), "not established", "'plain_af' has no answers"),
        (1, LEVEL > 1.4, "passed", ""),
        (0, LEVEL > 1, "failed", ""),
    ],
)
def test_an_outcome_must_survive_refusals(rng, strength, refusing, outcome, reason):
    plain, reworded = (item_scores(rng, strength * LEVEL[:, 0]) for _ in range(2))
    verdict = audited(ROWS, [plain, np.where(refusing, np.nan, reworded)], boot=100)
    found = verdict.criterion("alternate_form")
    assert found.outcome == outcome and reason in (found.reason or "")


def test_the_few_who_answer_do_not_speak_for_all(rng):
    scores = np.where(abs(LEVEL) < 0.5, np.nan, item_scores(rng, LEVEL + PATTERN))
    ours, hers = (audited(ROWS, [scores], boot=100, protocol=name) for name in ("panelist", "jung"))
    assert {c.outcome for c in ours.criteria} == {"not established"}
    assert hers.criteria[0].outcome == "passed"
