import numpy as np
import pytest

from panelist import InputError, check_items, figure
from tests.itemlab.encoder import ENCODER


def test_cells_and_labels_are_grouped_by_subscale_together():
    results = check_items("mini-ipip", embedder=ENCODER)
    axes = figure(results).axes[0]
    texts = {item.id: item.text for result in results for item in result.items}
    ids = [label.get_text().split()[0] for label in axes.get_yticklabels()]
    assert ids[:4] == ["Q1", "Q6", "Q11", "Q16"]
    vectors = ENCODER.embed([texts[id] for id in ids])
    np.testing.assert_allclose(axes.images[0].get_array(), vectors @ vectors.T, atol=1e-5)


def test_each_format_is_written_and_names_stay_text(tmp_path):
    results = check_items({r"$\nothing$ <b>": ["I cook.", "I bake."]}, embedder=ENCODER)
    for name, start in {"a.svg": b"<?xml", "a.PDF": b"%PDF", "a.png": b"\x89PNG"}.items():
        figure(results, tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(InputError, match="End the name"):
        figure(results, tmp_path / "a.gif")
