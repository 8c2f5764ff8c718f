import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from panelist import InputError, Instrument, check_items
from panelist.itemlab.checking.similarity import near_duplicates
from panelist.itemlab.prediction.predictor import Predictor
from tests.itemlab.encoder import ENCODER

WORRY = [
    "I worry about things.",
    "I often feel anxious.",
    "I get nervous easily.",
    "I feel tense and afraid.",
    "I panic easily.",
]
COOKING = [
    "I enjoy cooking dinner.",
    "I like baking bread.",
    "I love trying new recipes.",
    "I like preparing meals for friends.",
    "I enjoy spending time in the kitchen.",
]


def check(items, **options):
    return check_items(items, embedder=ENCODER, **options)


def test_similarities_are_those_of_the_texts_as_written():
    instrument = Instrument.load("dass21")
    for result in check(instrument):
        texts = [item.text for item in instrument.items if item.subscale == result.subscale]
        vectors = ENCODER.embed(texts)
        pairs = [a @ b for index, a in enumerate(vectors) for b in vectors[:index]]
        assert result.mean_similarity == pytest.approx(np.mean(pairs), abs=1e-5)
        assert result.sd_similarity == pytest.approx(np.std(pairs, ddof=1), abs=1e-5)
        assert np.mean([i.mean_similarity for i in result.items]) == pytest.approx(
            np.mean(pairs), abs=1e-5
        )
        low, high = result.predicted_alpha_interval
        assert 0 < low < result.predicted_alpha < high < 1


@pytest.mark.parametrize("network", ["tmfg", "glasso"])
def test_two_clean_topics_are_two_dimensions_with_nothing_to_review(network):
    results = check({"worry": WORRY, "cooking": COOKING}, network=network)
    assert [{item.dimension for item in result.items} for result in results] == [{1}, {2}]
    assert results[0].n_dimensions == 2
    assert "Items to review" not in results.tables()


def test_planted_faults_are_found():
    worry, cooking = check(
        {
            "worry": [*WORRY, "I like cooking soup."],
            "cooking": [*COOKING, "I really enjoy cooking dinner.", "I do not like baking cakes."],
        }
    )
    assert [(m.item, m.closer_to) for m in worry.misplaced] == [("Q6", "cooking")]
    assert [(r.item, r.repeats) for r in cooking.redundant] == [("Q12", "Q7")]
    assert cooking.probably_reversed == ("Q13",)
    assert not cooking.misplaced


def test_marked_keys_are_checked_in_a_table_without_options(tmp_path):
    rows = [f"{text},no" for text in WORRY[:4]] + ["I panic easily.,yes", "I seldom worry.,yes"]
    (tmp_path / "pool.csv").write_text("\n".join(["Text,Reverse", *rows]))
    (result,) = check(tmp_path / "pool.csv")
    assert (result.subscale, result.n) == ("pool", 6)
    assert (result.probably_reversed, result.probably_not_reversed) == ((), ("Q5",))


def test_a_coherent_scale_is_predicted_above_a_jumble_and_a_long_above_a_short():
    jumble = [
        "I own a bicycle.",
        "Taxes are too high.",
        "I like jazz.",
        "My knee hurts.",
        "I pray.",
    ]
    results = check({"worry": WORRY, "jumble": jumble, "short": WORRY[:3]})
    assert results[0].predicted_alpha > results[1].predicted_alpha + 0.05
    assert results[0].predicted_alpha > results[2].predicted_alpha


def test_a_leading_i_does_not_move_the_prediction():
    bare = [text.removeprefix("I ").capitalize() for text in WORRY]
    assert check(bare)[0].predicted_alpha == pytest.approx(
        check(WORRY)[0].predicted_alpha, abs=1e-5
    )


def test_what_cannot_be_estimated_is_absent_and_explained():
    results = check({"one": WORRY[:1], "two": COOKING[:2]})
    one, two = json.loads(json.dumps(results.to_dicts(), allow_nan=False))
    assert one["mean_similarity"] is one["predicted_alpha"] is one["n_dimensions"] is None
    assert "at least 4 items" in one["warnings"][0]
    assert "extrapolation" in two["warnings"][-1]
    assert results.tables()["Subscales"].height == 2


def test_a_pool_far_longer_than_any_training_scale_gets_no_alpha():
    (result,) = check((WORRY + COOKING) * 7)
    assert result.predicted_alpha is None
    assert any("No alpha is predicted" in warning for warning in result.warnings)


def test_identical_items_are_each_listed_once():
    (result,) = check([WORRY[0]] * 6, redundant=1)
    assert [r.item for r in result.redundant] == ["Q2", "Q3", "Q4", "Q5", "Q6"]


def test_dropping_near_duplicates_leaves_no_close_pair():
    vectors = np.random.default_rng(0).normal(size=(60, 3))
    similarity = np.corrcoef(vectors)
    kept = np.delete(np.arange(60), list(near_duplicates(similarity, 0.95)))
    assert 1 < len(kept) < 60
    assert np.tril(similarity[np.ix_(kept, kept)], -1).max() < 0.95


@pytest.mark.parametrize(
    "texts",
    [["Ich fühle mich ruhig.", "Ich mache mir oft Sorgen."], ["我很平静", "我很紧张"]],
)
def test_other_languages_get_no_alpha(texts):
    (result,) = check(texts)
    assert result.predicted_alpha is None
    assert "English" in result.warnings[0]


def test_english_jargon_gets_an_alpha():
    assert check(["ChatGPT helps me debug Kubernetes.", "I trust chatbots."])[0].predicted_alpha


def test_bad_input_is_refused(tmp_path):
    with pytest.raises(InputError, match="no wording for Q2"):
        check(["I worry.", " "])
    with pytest.raises(InputError, match="no wording for Q1, Q2"):
        check(["12", "ASI_3"])
    with pytest.raises(InputError, match="list of texts"):
        check({"worry": "I worry."})
    with pytest.raises(InputError, match="not 85"):
        check(WORRY, redundant=85)
    with pytest.raises(InputError, match="trained on the embeddings of"):
        check(WORRY, predictor=replace(Predictor.load(), probe=[0.0] * 8))
    (tmp_path / "p.json").write_text("[1]")
    with pytest.raises(InputError, match="is not a predictor"):
        check(WORRY, predictor=tmp_path / "p.json")


def test_a_frame_is_read_as_a_saved_table_is():
    columns = {"Item": ["I like art.", "I hate art.", "I enjoy music."], "Key": [1, -1, 1]}
    for frame in (pl.DataFrame(columns), pd.DataFrame(columns)):
        (result,) = check(frame)
        assert [(item.text, item.reverse) for item in result.items][1] == ("I hate art.", True)
    with pytest.raises(InputError, match=r"^The table, row 2: cannot read '7'"):
        check(pl.DataFrame(columns | {"Key": [1, 7, 1]}))
