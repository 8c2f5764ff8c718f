import json

import polars as pl
import pytest


def test_json_matrix_and_heat_map(cli, tmp_path):
    files = ["--matrix", tmp_path / "m.csv", "--heatmap", tmp_path / "h.svg"]
    done = cli("items", "check", "dass21", "--json", *files)
    assert done.code == 0
    results = json.loads(done.out)
    assert {result["subscale"] for result in results} == {"depression", "anxiety", "stress"}
    matrix = pl.read_csv(tmp_path / "m.csv")
    for result in results:
        ids = [item["id"] for item in result["items"]]
        block = matrix.filter(pl.col("item id").is_in(ids))[ids].to_numpy()
        assert result["mean_similarity"] == pytest.approx((block.sum() - 7) / 42, abs=1e-5)
        low, high = result["predicted_alpha_interval"]
        assert low < result["predicted_alpha"] < high
    assert "<svg" in (tmp_path / "h.svg").read_text()


def test_a_bare_list_prints_what_to_review_and_is_never_overwritten(cli, tmp_path):
    table = tmp_path / "pool.csv"
    table.write_text("item\nI like art.\nI like art!\nI enjoy music.\nI visit museums.\n")
    assert "1 redundant" in cli("items", "check", table).out
    assert cli("items", "check", table, "--matrix", table).code == 2
    assert table.read_text().startswith("item\nI like art.")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["dass12"], "Did you mean"), (["dass21", "--heatmap", "map.gif"], ".svg or .pdf or .png")],
)
def test_bad_arguments_exit_2(cli, arguments, cause):
    done = cli("items", "check", *arguments)
    assert done.code == 2
    assert cause in done.err
