import numpy as np
import polars as pl

import panelist
from panelist.files.text import after_stem
from tests.reporting.data import NORMS, answers, instrument, long, only, opening

ONE_SCALE = instrument(scales=["calm"], size=6)
ARM = np.arange(240) % 2


def findings(table, folder, *sections, factors=(), **options):
    source = panelist.Survey(table, factors=factors)
    options |= {"instrument": ONE_SCALE, "boot": 0, "exclude": only(*sections)}
    return " ".join(panelist.report(source, out=folder, **options).findings)


def test_interactions_and_attributes_are_tested(tmp_path):
    party, random = np.arange(240) // 2 % 2, np.random.default_rng(0)
    columns = {name: random.choice(["x", "y"], 240) for name in ("job", "region", "sex", "treated")}
    shift = 1.5 * (party == ARM) + (columns["treated"] == "y") - 1.25
    table = answers(240, shift=shift, scales=1, size=6).with_columns(
        arm=ARM, party=party, **columns
    )
    text = findings(table, tmp_path, "comparisons", factors=["arm"])
    assert "The effect of arm depends on party" in text and "Totals differ by treated" in text
    assert "no clear difference by region, job and sex, alone or in the interactions" in text


def test_noise_has_no_fit_and_no_structure(tmp_path):
    noise = pl.DataFrame(np.random.default_rng(3).integers(1, 5, (240, 6)), list(ONE_SCALE.ids))
    text = findings(noise, tmp_path, "cfa", "dimensions", "networks", "grm")
    assert "The fit of a factor model is not established" in text
    assert not any(claim in text for claim in ("good fit", "The items form", "most precise"))
    assert "No factor is established" in text and "eigenvalues support" not in text


def test_only_significant_cells_are_counted(tmp_path):
    table = long(answers(240, scales=1, size=6).with_columns(arm=ARM))
    mixed = pl.col("explanation").shuffle(seed=0)
    table = table.with_columns(pl.when(arm=0).then("explanation").otherwise(mixed))
    text = findings(table, tmp_path, "language", factors=["arm"], norms=NORMS)
    assert "lower valence, in 1 of 2 cells" in text


def test_a_true_model_is_not_said_to_miss_the_cut_offs_by_chance(tmp_path):
    random, scale = np.random.default_rng(0), instrument(scales=["calm"], size=21)
    latent = 0.6 * random.normal(size=(40, 1)) + random.normal(size=(40, 21))
    table = pl.DataFrame(np.digitize(latent, [-1, 0, 1]) + 1, list(scale.ids))
    page = panelist.report(table, out=tmp_path, instrument=scale, boot=0, exclude=only("cfa"))
    assert "by no more than chance could give" in " ".join(page.findings)
    assert "misses" not in " ".join(page.findings)


def test_a_poll_and_a_single_item_get_no_factor_models(tmp_path):
    unnamed = panelist.Instrument(name="poll", options=ONE_SCALE.options, items=[
        {"id": item.id, "text": item.text} for item in ONE_SCALE.items[:3]
    ])  # fmt: skip
    for scale, weights in ((unnamed, "w"), (instrument(scales=["fair"], size=1), None)):
        table = answers(30).select(*scale.ids, w=1)
        options = {"instrument": scale, "weights": weights, "exclude": only("design", "cfa")}
        made = panelist.report(table, out=tmp_path, **options)
        assert made.absent["cfa"].startswith("It takes a scale") and not made.cautions


def test_a_poll_is_not_summed_and_opens_with_its_distance(tmp_path):
    poll = panelist.Instrument(name="poll", options={1: "No", 2: "Yes"}, items=[
        {"id": "Q1", "text": "Build the road?"}, {"id": "Q2", "text": "Raise the tax?"}
    ])  # fmt: skip
    table = pl.DataFrame({"Q1": [2] * 12, "Q2": [1, 2] * 6, "sex": ["f", "m"] * 6})
    published = pl.DataFrame({"item": "Q1", "code": [1, 2], "count": [600, 400]})
    kept = only("toplines", "distributions", "comparisons")
    made = panelist.report(table, out=tmp_path, instrument=poll, published=published, exclude=kept)
    assert list(made.results) == ["toplines"]
    assert "60% of the answers" in (trust := opening(made)[1]) and "no closer" in trust


def test_a_poll_with_conditions_and_humans_is_not_summed_either(tmp_path):
    items = [{"id": "Q1", "text": "Build the road?"}, {"id": "Q2", "text": "Raise the tax?"}]
    poll = panelist.Instrument(name="poll", options=ONE_SCALE.options, items=items)
    table = answers(40).select("Q1", Q2=1 + 2 * ARM[:40] + np.arange(40) % 3 // 2, arm=ARM[:40])
    source = panelist.Survey(table.with_columns(w=1), factors=["arm"])
    options = {"instrument": poll, "weights": "w", "human": table, "out": tmp_path}
    made = panelist.report(source, exclude=only("comparisons", "items"), **options)
    assert [result.subscale for result in made.results["comparisons"]] == ["Q1", "Q2"]
    assert "Ratings differ" in (text := " ".join(made.findings)) and "2 tests, on Q2" in text
    assert "otals" not in text


def test_weights_are_no_attribute_to_compare(tmp_path):
    table = answers(24, scales=1, size=6).with_columns(w=np.arange(24) % 3 + 1, sex=ARM[:24])
    options = {"instrument": ONE_SCALE, "weights": "w", "exclude": only("comparisons")}
    made = panelist.report(table, out=tmp_path, **options)
    assert [result.factor for result in made.results["comparisons"]] == ["sex"]


def test_an_item_that_measures_nothing_is_named_beside_a_good_alpha(tmp_path):
    table = answers(150, scales=1, size=6).with_columns(pl.col("Q6").shuffle(seed=0))
    text = findings(table, tmp_path, "reliability")
    assert "agree well" in text and "this one does not: Q6 in calm, at" in text


def test_repeats_of_four_personas_establish_no_structure(tmp_path):
    rows = np.arange(40)
    table = answers(40, scales=1, size=6).with_columns(persona=rows % 4, repeat=rows // 4)
    text = findings(table, tmp_path, "dimensions", model="m")
    assert text == "The number of factors is not established with only 4 personas."


def test_an_effect_on_a_matrix_row_quotes_its_stem(tmp_path):
    survey = panelist.Instrument(name="toll", total=False, items=[
        {"id": "agree", "type": "choice", "text": "Take part?", "options": {1: "Yes", 2: "No"}},
        {"id": "Q1", "stem": "The toll is", "text": "fair", "options": ONE_SCALE.options},
    ])  # fmt: skip
    table = answers(30, shift=2 * ARM[:30] - 1).select("Q1", agree=1, arm=ARM[:30])
    source, kept = panelist.Survey(table, factors=["arm"]), only("items", "effects")
    made = panelist.report(source, out=tmp_path, instrument=survey, exclude=kept)
    came_out = opening(made)[0]
    assert "The item is “The toll is fair”." in came_out and "Take part" not in came_out
    # The main finding comes first, though its section does not.
    assert made.findings[0].startswith("The effect of arm")
    page = made.path.read_text()
    assert 'Q1 <span class="about">The toll is fair</span>' in page
    assert "<td>&lt; .001</td>" in page


def test_a_long_stem_is_cut_before_its_row():
    stem, row = "Please say how far you agree with each of these:", "I keep few things at home."
    assert after_stem(stem, row, 50) == f"Please say … of these: {row}"
