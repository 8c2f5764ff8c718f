import numpy as np
import polars as pl

import panelist
from tests.reporting.data import NORMS, answers, instrument, long, only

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
