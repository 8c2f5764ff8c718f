from collections import Counter
from itertools import product

import numpy as np
import polars as pl
import pytest

import panelist
from panelist.design.assignment.allocation import permuted_blocks, vignette_sets
from panelist.errors import InputError
from panelist.reporting.sections import SECTIONS
from tests.conftest import CALM

FRAME = {"gain": "You could win.", "loss": "You could lose."}
PEOPLE = pl.DataFrame({"age": range(18, 78), "party": ["left", "right", "right"] * 20})
DRAWN = {"age": {"min": 18, "max": 80}, "party": {"left": 1, "right": 2}}


def make(**changes):
    keys = {
        "name": "arms",
        "instruments": [CALM],
        "personas": PEOPLE,
        "factors": {"frame": FRAME, "dose": [1, 2, 3]},
        "between": ["frame"],
        "prompt": "You are {{ persona.age }}, {{ persona.party }}. {{ frame }} {{ dose }}",
        "models": ["any"],
    }
    return panelist.Study(**keys | changes)


def levels(study):
    return dict(zip(study.personas.ids, study.assignment.records(study.factors), strict=True))


def served(provider, **changes):
    return make(**{"models": [{"name": "a", "base_url": provider.url}]} | changes)


def arms(data, factor="frame"):
    return dict(data.sql(f"SELECT DISTINCT persona_id, {factor} FROM answers").iter_rows())


@pytest.mark.parametrize("sizes", [[2], [3], [2, 3], [2, 2, 2]])
def test_arms_differ_by_one_at_most_in_every_stratum_and_at_every_size(sizes):
    strata = np.random.default_rng(0).integers(4, size=150).tolist()
    found = permuted_blocks(sizes, strata, [None] * 150, 1)
    tallies = [dict.fromkeys(product(*map(range, sizes)), 0) for _ in range(4)]
    for stratum, own in zip(strata, found, strict=True):
        tallies[stratum][own] += 1
        assert max(tallies[stratum].values()) - min(tallies[stratum].values()) <= 1
    assert permuted_blocks(sizes, strata, found[:70] + [None] * 80, 1) == found


def test_many_small_strata_stay_balanced_as_a_whole():
    found = permuted_blocks([2], range(101), [None] * 101, 3)
    assert sorted(Counter(found).values()) == [50, 51]


def test_every_persona_has_the_same_chance_of_each_arm():
    runs = [permuted_blocks([2, 3], "aabab", [None] * 5, seed) for seed in range(1200)]
    for own in zip(*runs, strict=True):
        assert len(Counter(own)) == 6 and min(Counter(own).values()) > 155


def test_a_table_in_which_kinds_alternate_is_not_split_more_unevenly_than_by_chance():
    people = pl.DataFrame({"age": range(100), "party": ["left", "right"] * 50})
    study = make(personas=people)
    gaps = []
    for seed in range(60):
        own = study.replace(seed=seed).assignment.levels["frame"][:, 0]
        gaps.append(own[::2].mean() - own[1::2].mean())
    # Chance gives an SD of 0.10, and blocks of neighbours 0.14.
    assert np.std(gaps) < 0.12


@pytest.mark.parametrize(
    "source",
    [
        {"file": PEOPLE},
        {"file": PEOPLE.with_columns(n="age"), "count": "n"},
        {"attributes": DRAWN},
        {"cross": {"age": [*range(40)], "party": [1, 2]}},
    ],
)
@pytest.mark.parametrize(
    "keys",
    [
        {"between": ["frame", "dose"]},
        {"between": {"factors": ["frame"], "block_by": ["Party"]}},
        {"vignettes": 2},
    ],
)
def test_a_larger_sample_changes_nobodys_level(source, keys):
    small, large = (levels(make(personas=source | {"sample": n}, **keys)) for n in (21, 50))
    assert small.items() <= large.items()


def test_blocks_balance_each_party():
    study = make(between={"factors": "frame", "block_by": "party"})
    pairs = zip(study.personas.frame["party"], study.assignment.levels["frame"][:, 0], strict=True)
    assert sorted(Counter(pairs).values()) == [10, 10, 20, 20]
    assert levels(study) != levels(study.replace(seed=1))


def test_a_persona_has_one_level_in_all_repeats_models_and_shards(provider, tmp_path):
    models = [{"name": name, "base_url": provider.url} for name in "ab"]
    study = make(personas=PEOPLE[:8], repeats=2, models=models)
    plan = panelist.plan(study, tmp_path / "none")
    assert (plan.calls, plan.warnings) == (8 * 3 * 2 * 2, ())
    assert plan.design.endswith("; between personas: frame (2)")
    parts = [
        panelist.run(study, tmp_path / str(k), shard=f"{k}/2", progress=False).answers
        for k in (1, 2)
    ]
    rows = pl.concat(parts).unique(["persona_id", "frame"])
    assert {row["persona_id"]: {"frame": [row["frame"]]} for row in rows.to_dicts()} == levels(
        study
    )
    assert rows.height == 8 and len(provider.asked) == plan.calls
    for row in rows.to_dicts():
        sent = {one.prompt for one in provider.asked if f"You are {row['age']}," in one.prompt}
        assert len(sent) == 3 and all(FRAME[row["frame"]] in prompt for prompt in sent)


def test_edits_keep_the_levels_that_a_dataset_has(provider, out):
    study = served(provider, personas=PEOPLE[:10], factors={"frame": FRAME, "dose": [1]})
    first = arms(panelist.run(study, out, progress=False))
    study = study.replace(personas=PEOPLE[:16].reverse())
    grown = arms(panelist.run(study, out, progress=False))
    assert first.items() <= grown.items() and len(provider.asked) == 16
    assert Counter(grown.values()) == {"gain": 8, "loss": 8}
    study = study.replace(
        factors={"frame": {"lose": FRAME["loss"], "gain": FRAME["gain"]}, "dose": [1]}
    )
    data = panelist.run(study, out, progress=False)
    assert {name: level.replace("lose", "loss") for name, level in arms(data).items()} == grown
    assert len(provider.asked) == 16
    stored = panelist.Study.from_dict(data.manifest.study, out)
    assert {name: own["frame"][0] for name, own in levels(stored).items()} == arms(data)
    assert stored.personas.frame.columns == ["age", "party"]

    study = study.replace(factors={"frame": FRAME | {"plain": "Decide."}, "dose": [1]})
    assert "assigned afresh" in panelist.plan(study, out).warnings[0]
    counts = Counter(arms(panelist.run(study, out, progress=False, yes=True)).values())
    assert sorted(counts.values()) == [5, 5, 6]


def test_shards_that_assigned_differently_do_not_merge(provider, tmp_path):
    keys = {"factors": {"frame": FRAME}, "prompt": "{{ persona.age }} {{ frame }}"}
    pilot, whole = (served(provider, personas=PEOPLE[:n], **keys) for n in (5, 10))
    panelist.run(pilot, tmp_path / "a")
    panelist.run(whole, tmp_path / "a", shard="1/2")
    panelist.run(whole, tmp_path / "b", shard="2/2")
    with pytest.raises(InputError, match="from a copy of its folder"):
        panelist.merge([tmp_path / "a", tmp_path / "b"], tmp_path / "both")


def test_a_release_and_a_saved_study_keep_the_levels(provider, out, tmp_path):
    study = served(provider, personas={"file": PEOPLE, "sample": 9, "seed": 4})
    assert levels(panelist.Study.load(study.save(tmp_path / "saved"))) == levels(study)
    panelist.release(panelist.run(study, out, progress=False), tmp_path / "public", wording=True)
    again = panelist.Study.load(next((tmp_path / "public").rglob("study.yaml")))
    published = arms(panelist.open(tmp_path / "public"))
    assert {name: own["frame"][0] for name, own in levels(again).items()} == published


def test_vignettes_are_distinct_and_use_every_allowed_combination_alike():
    sets = vignette_sets([2, 3, 2], lambda own: own[:2] != (0, 0), 4, 50, 7)
    assert all(len(set(own)) == 4 for own in sets)
    counts = Counter(one for own in sets for one in own)
    assert len(counts) == 10 and 18 <= min(counts.values()) <= max(counts.values()) <= 22
    fewer = vignette_sets([2, 3, 2], lambda own: own[:2] != (0, 0), 3, 50, 7)
    assert fewer == [own[:3] for own in sets]


def test_a_large_factorial_is_sampled(provider, out):
    factors = {f"f{k}": ["a", "b", "c", "d"] for k in range(15)}
    study = served(
        provider,
        personas=PEOPLE[:6],
        factors=factors | {"frame": FRAME},
        vignettes={"sample": 5, "exclude": [{"f0": "a", "f1": ["a", "b", "c"]}]},
        prompt="{{ persona.age }} {{ frame }} " + " ".join(f"{{{{ {f} }}}}" for f in factors),
    )
    rows = panelist.run(study, out, progress=False).answers.filter(item="Q1")
    assert rows.height == 30 and rows.select("persona_id", "frame").n_unique() == 6
    assert set(rows.filter(f0="a")["f1"]) <= {"d"}
    shown = {" ".join(row) for row in rows.select(*factors).iter_rows()}
    assert {one.body["messages"][0]["content"][-29:] for one in provider.asked} == shown


def test_a_between_factor_that_no_prompt_prints_is_named(tmp_path):
    study = make(prompt="You are {{ persona.age }}, {{ persona.party }}. {{ dose }}")
    assert "No prompt prints the factor 'frame'" in panelist.plan(study, tmp_path).warnings[0]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"between": ["frames"]}, "no factor 'frames'"),
        ({"between": {"factors": ["frame"], "block_by": ["partie"]}}, "no 'partie' to block by"),
        ({"personas": None}, "only one persona"),
        ({"vignettes": 4}, "cannot sample 4 of 3"),
        ({"vignettes": {"sample": 1, "factors": ["frame"]}}, "also under `between`"),
        ({"vignettes": {"sample": 1, "exclude": [{"dose": 4}]}}, "no level '4'"),
        ({"vignettes": {"sample": 2, "exclude": [{"dose": [1, 2]}]}}, "too few combinations"),
    ],
)
def test_a_mistake_is_named(keys, said):
    with pytest.raises(InputError, match=said):
        make(**keys)


def test_the_report_shows_balance_and_loss_by_arm(provider, out):
    provider.script = lambda asked: (
        "No." if "lose" in asked.prompt and "left" in asked.prompt else None
    )
    study = served(
        provider,
        personas=PEOPLE[:24],
        factors={"frame": FRAME, "dose": [1]},
        between={"factors": ["frame"], "block_by": ["party"]},
        reasks=0,
    )
    data = panelist.run(study, out, progress=False)
    report = panelist.report(data, exclude=[key for key in SECTIONS if key != "assignment"])
    (found,) = report.results["assignment"]
    assert [(a.level, a.personas, a.share_lost) for a in found.arms] == [
        ("gain", 12, 0),
        ("loss", 12, pytest.approx(1 / 3)),
    ]
    age, party = found.attributes
    ages = dict(data.answers.group_by("frame").agg(pl.mean("age")).rows())
    assert age.difference == pytest.approx((ages["loss"] - ages["gain"]) / PEOPLE["age"][:24].std())
    assert (party.attribute, party.difference) == ("party = right", 0)
    assert "0% under gain and 33% under loss" in report.cautions[0]


def test_an_effect_is_found_among_few_kinds_of_persona(provider, out):
    def answer(asked):
        level = 1 + ("lose" in asked.prompt) * (asked.number % 3 > 0) + ("left" in asked.prompt)
        return asked.answer(level)

    provider.script = answer
    study = served(
        provider,
        personas={"attributes": {"age": [30], "party": ["left", "right"]}, "sample": 80},
        factors={"frame": FRAME, "dose": [1]},
    )
    data = panelist.run(study, out, progress=False, concurrency=1)
    (result,) = panelist.effects(data, outcome="sleep", factor="frame")
    (effect,) = result.effects
    assert 0.2 < effect.low < 2 / 3 < effect.high and effect.df > 70
