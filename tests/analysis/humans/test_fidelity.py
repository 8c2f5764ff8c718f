import json

import numpy as np
import polars as pl
import pytest

from panelist.analysis.humans import comparisons
from panelist.analysis.humans.fidelity import fidelity
from panelist.errors import InputError
from panelist.importing.answers import import_answers
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.instrument import Instrument

MOOD = Instrument(
    name="mood",
    options=dict.fromkeys(range(4), ""),
    items=[{"id": f"Q{j + 1}", "subscale": "ab"[j // 5], "reverse": j == 9} for j in range(10)],
)
ITEMS = list(MOOD.ids)


def answers(n, seed, shift=0.0, **columns):
    rng = np.random.default_rng(seed)
    traits = np.repeat(rng.normal(size=(n, 2)), 5, axis=1) + np.reshape(shift, (-1, 1))
    latent = traits * np.tile([0.6, 0.8, 1, 1.2, 1.5], 2) + rng.normal(size=(n, 10))
    scores = np.digitize(latent, [-1, 0, 1])
    scores[:, 9] = 3 - scores[:, 9]
    labels = {name: np.resize(levels, n) for name, levels in columns.items()}
    return pl.DataFrame(scores, ITEMS).with_columns(**labels)


PEOPLE = answers(800, 0, shift=np.resize([0, 1], 800), gender=[1, 2])
MODEL = answers(400, 1, shift=np.resize([0, 1], 400), gender=["Male", "Female"])
GENDERS = {"gender": {1: "male", 2: "female"}}


def run(model=MODEL, human=PEOPLE, instrument=MOOD, **options):
    return fidelity(model, human=human, instrument=instrument, estimator="ML", **options)


def total(table):
    return table.select(ITEMS[:5]).sum_horizontal().to_numpy()


def test_a_faithful_model_reaches_the_ceiling():
    a, _ = run()
    ours, theirs = total(MODEL), total(PEOPLE)
    assert a.variance_ratio == pytest.approx(ours.var(ddof=1) / theirs.var(ddof=1))
    assert a.wasserstein == pytest.approx(abs(np.sort(ours).repeat(2) - np.sort(theirs)).mean())
    assert a.mean_difference == pytest.approx(ours.mean() - theirs.mean())
    assert a.measures["variance_ratio"].like_humans and "variance like humans" in a.summary()
    assert a.measures["variance_ratio"].margin == pytest.approx((1 / 1.44, 1.44))
    assert a.instrument_measures["correlation_rmsd"].outcome == "like humans"
    assert a.instrument_measures["correlation_agreement"].like_humans is None
    assert (a.invariance, a.invariance_ceiling, a.invariance_floor) == ("scalar", "scalar", "none")
    for name in ("correlation_agreement", "ega_agreement"):
        found = a.instrument_measures[name]
        assert found.value > 0.9 and found.ceiling > 0.9 and abs(found.floor) < 0.2
    assert a.variance_shares is None and "answered only once" in " ".join(a.warnings)


def test_shuffled_answers_sit_on_the_floor_and_are_not_invariant():
    noise = np.random.default_rng(3).permuted(MODEL[ITEMS].to_numpy(), axis=0)
    a, _ = run(noise)
    rmsd = a.measures["correlation_rmsd"]
    assert rmsd.value == pytest.approx(rmsd.floor, abs=0.04) and rmsd.like_humans is False
    assert a.invariance == "none" and "no factor" in a.measures["configural_cfi"].reason


def test_a_model_with_one_answer_has_reasons_in_place_of_structure():
    results = run(np.full((100, 10), 3))
    a, whole = results[0], results[0].instrument_measures
    assert (a.variance_ratio, a.invariance, a.membership) == (0, None, None)
    for name in ("acquiescence", "extreme_responding", "straight_lining", "duplicates"):
        assert whole[name].synthetic == 1 and whole[name].like_humans is False
    for measure in (whole["ega_agreement"], a.measures["correlation_rmsd"]):
        assert measure.value is None and measure.reason in " ".join(a.warnings)
    json.dumps(results.to_dicts(), allow_nan=False)
    assert results.tables()["All items against humans"].height == 7


def test_an_item_without_answers_is_not_called_constant():
    ours = np.array([[1, 2, np.nan], [2, 2, np.nan]])
    flat, empty = comparisons.constant_items([*"ABC"], ours, np.eye(3))
    assert "never vary on B." in flat and "have no score on C." in empty


def test_subgroups_meet_their_own_humans():
    human = PEOPLE.rename({"gender": "sex"})
    female = run(human=human, by="gender", human_columns={"gender": "sex"}, human_levels=GENDERS)[0]
    assert (female.human_group, female.human_n) == ({"gender": "Female"}, 400)
    assert female.human_totals.mean == pytest.approx(total(PEOPLE)[1::2].mean())
    lone = run(MODEL[:20], human, by="gender")[0]
    assert (lone.human_group, lone.human_n) == ({}, 800)
    assert "no column 'gender'" in " ".join(lone.warnings)


def test_subgroups_coded_differently_are_never_guessed():
    from_zero = answers(20, 1, gender=[0, 1])
    for model in (MODEL, from_zero):
        with pytest.raises(InputError, match=r"1, 2 among the humans.*`human_levels="):
            run(model, by="gender")
    found = run(from_zero, by="gender", human_levels={"gender": {1: 0, 2: 1}})
    assert found[2].human_totals.mean == pytest.approx(total(PEOPLE)[1::2].mean())
    assert "Equal codes" in " ".join(run(PEOPLE[:20], by="gender")[0].warnings)
    other = run(answers(20, 1, gender=["male", "other"]), by="gender", human_levels=GENDERS)[2]
    assert other.wasserstein is None and "No human has gender = other" in " ".join(other.warnings)


def test_item_codes_are_aligned_or_refused():
    from_one, few = PEOPLE.with_columns(pl.col(ITEMS) + 1), MODEL[:20]
    moved, same = run(few, from_one)[1], run(few)[1]
    assert (moved.measures, moved.instrument_measures) == (same.measures, same.instrument_measures)
    assert "coded 1-4" in " ".join(moved.warnings)
    with pytest.raises(InputError, match="0 to 3 and the human ones from 1 to 4"):
        run(few, from_one, instrument=None)
    (bare,) = run(few, Survey(from_one, shift=-1), instrument=None)
    assert "`instrument=`" in bare.instrument_measures["acquiescence"].reason


def test_human_totals_alone_serve_subgroups_too():
    human = PEOPLE.select("gender", a=total(PEOPLE))
    a, b, *_ = run(human=human, by="gender", human_levels=GENDERS)
    assert a.human_totals.mean == pytest.approx(total(PEOPLE)[1::2].mean())
    assert "totals only" in a.measures["correlation_rmsd"].reason and b.wasserstein is None


def test_variance_shares_span_variants(tmp_path):
    design = pl.DataFrame({"id": range(20)})
    for name, levels in {"event": ["x", "y"], "variant": ["v", "w"], "repeat": [1, 2, 3]}.items():
        design = design.join(pl.DataFrame({name: levels}), how="cross")
    shift = 4 * (design["variant"] == "v").to_numpy() - 2
    table, human = design.hstack(answers(240, 4, shift)), pl.DataFrame({"a": total(PEOPLE)})
    dataset = import_answers(table, tmp_path / "d", instrument=MOOD, factors=["event"])
    first, _, second, _ = fidelity(dataset, human=human)
    shares = first.variance_shares
    assert second.group == {"variant": "w"} and second.variance_shares == shares
    assert list(shares) == ["persona", "event", "variant", "interactions", "resampling"]
    assert shares["variant"] > 0.7 and shares["event"] + shares["persona"] < 0.05
    assert "differs by event counts as resampling" in " ".join(run(table, human)[0].warnings)


def test_the_command(cli, tmp_path):
    MODEL[:40].write_csv(tmp_path / "m.csv")
    PEOPLE[:50].write_csv(tmp_path / "h.csv")
    command = ["analyze", "fidelity", tmp_path / "m.csv", "--human", tmp_path / "h.csv"]
    levels = [
        "--by",
        "gender",
        "--human-level",
        "gender:1=male",
        "--human-level",
        "gender:2=female",
    ]
    first, _ = json.loads(cli(*command, *levels, "--json").out)
    assert {"subscale", "variance_ratio", "wasserstein", "group", "n", "warnings"} <= set(first)
    assert first["human_n"] == 25
    assert "two halves of the humans" in cli(*command).out
    assert cli(*command, "--human-level", "gender=1").code == 2


def test_repeats_of_a_persona_do_not_narrow_the_intervals():
    few = MODEL[:100].with_row_index("persona_id")
    (once, _), (often, _) = run(few), run(pl.concat([few] * 9))
    assert (once.resampled, often.resampled) == ("rows", "personas")
    for name in ("variance_ratio", "wasserstein", "mean_difference", "standardized_difference"):
        low, high = often.measures[name].interval
        assert low <= getattr(often, name) <= high
        assert high - low == pytest.approx(np.ptp(once.measures[name].interval), rel=0.15)
    assert "95% intervals over personas" in often.summary()
    assert often.tables()["Subscales against humans"]["low"].count() == 4


def of_totals(model, **options):
    found = run(model, PEOPLE.select(a=total(PEOPLE)), **options)[0]
    names = ("mean_difference", "standardized_difference", "variance_ratio", "wasserstein")
    return found, [found.measures[name].like_humans for name in names]


def test_like_humans_takes_evidence_and_not_its_absence():
    assert of_totals(PEOPLE)[1] == [True] * 4
    few, verdicts = of_totals(PEOPLE[:40])
    assert [verdicts[i] for i in (0, 1, 3)] == [
        None
    ] * 3 and "mean not established" in few.summary()
    assert of_totals(PEOPLE[:40], margin=0.9)[1] == [True] * 4
    apart, verdicts = of_totals(answers(400, 2, shift=1.2))
    assert [verdicts[i] for i in (0, 1, 3)] == [False] * 3
    assert apart.measures["wasserstein"].outcome == "unlike humans"
    with pytest.raises(InputError, match="`margin=` is 0"):
        run(margin=0)


def test_a_few_personas_give_no_interval_however_often_they_answer():
    often = PEOPLE.with_columns(persona_id=pl.int_range(800) % 8)
    found, verdicts = of_totals(often)
    assert verdicts == [None] * 4 and found.measures["variance_ratio"].interval is None
    assert "take 30 personas, and these answers have 8" in " ".join(found.warnings)
    assert of_totals(often, unit="row")[1] == [True] * 4


def test_a_total_is_prorated_from_four_fifths_of_its_items():
    skipping = MODEL[:60].with_columns(pl.when(pl.col("Q1") < 3).then("Q5"))
    found, _ = of_totals(skipping)
    assert found.n == 60
    assert found.totals.mean == pytest.approx(5 * skipping[ITEMS[:5]].mean_horizontal().mean())


def test_both_networks_are_cut_by_the_chosen_algorithm(monkeypatch):
    used, ega = set(), comparisons.ega
    monkeypatch.setattr(
        comparisons, "ega", lambda *sides, **how: used.add(how["algorithm"]) or ega(*sides, **how)
    )
    assert run(algorithm="louvain")[0].instrument_measures["ega_agreement"].value > 0.9
    assert used == {"louvain"}
    with pytest.raises(InputError, match="no algorithm 'leiden'"):
        run(algorithm="leiden")


def test_an_outcome_must_survive_refusals():
    rng, five = np.random.default_rng(1), MOOD.model_copy(update={"items": MOOD.items[:5]})

    def scores(trait):
        return np.digitize(trait[:, None] + rng.normal(0, 0.7, (len(trait), 5)), [-1, 0, 1])

    people, trait = scores(rng.normal(size=2000)), rng.normal(0.55, 1.35, 1500)
    high = np.where(trait[:, None] > 1.4, np.nan, scores(trait))
    (found,) = run(high, people, five)
    mean, lost = found.measures["mean_difference"], np.mean(trait > 1.4)
    assert abs(found.standardized_difference) < 0.1 and "missing answers" in found.summary()
    every = [*found.measures.values(), *found.instrument_measures.values()]
    assert {measure.outcome for measure in every} == {None, "not established"}
    # The lost totals may be anything from 0 to 15, and sampling adds about half a point.
    assert np.ptp(mean.bounds) == pytest.approx(15 * lost + 0.55, abs=0.1)
    for shift, outcome in [(0, "like humans"), (1, "unlike humans")]:
        few = np.where(np.arange(1500)[:, None] < 15, np.nan, scores(rng.normal(shift, 1, 1500)))
        (found,) = run(few, people, five)
        assert {found.measures[k].outcome for k in ("mean_difference", "wasserstein")} == {outcome}
