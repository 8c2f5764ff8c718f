"""The docs' commands on published data, run as written, give the figures printed beside them."""

import json
import tarfile
from pathlib import Path

import polars as pl
import pytest

import panelist
from panelist.importing.download import PUBLIC, checksum
from panelist.itemlab.prediction.predictor import Predictor
from tests.pages import commands, figures

FILES = (
    "dass/dass42_openpsychometrics_5000.csv",
    "glasgow/glasgow_norms.csv",
    "alpha_scales/scales_alpha.csv",
)
PAPER_H = {"examination": 147.407, "research": 200.999, "publish": 381.855}


@pytest.fixture
def follow(shared, cli, tmp_path, monkeypatch):
    """Runs a command where the files that the docs name are. Gives its output."""
    monkeypatch.chdir(tmp_path)
    for name in FILES:
        Path(Path(name).name).symlink_to(shared / "data" / name)

    def run(*words):
        result = cli(*words)
        assert result.code == 0, result.err
        return result.out

    return run


@pytest.fixture
def release(shared, follow):
    with tarfile.open(shared / "data/phdgpt/release.tar.xz") as archive:
        archive.extractall("unpacked", filter="data")
    (folder,) = Path("unpacked").rglob("gpt-3.5-turbo-0125")
    Path("RELEASE").symlink_to(folder.parents[1])
    return folder


def test_the_release_gives_the_papers_findings(release, follow):
    (importing,), (_, again, judging, comparing) = commands("import"), commands("phdgpt")
    follow(*importing)
    dataset = panelist.open("phdgpt")
    counts = dataset.sql("SELECT count(*), count(score), count(explanation) FROM answers")
    assert counts.row(0) == (756_000,) * 3

    tests = json.loads(follow(*comparing, "--json"))
    assert {t["group"]["event"]: round(t["H"], 3) for t in tests}.items() >= PAPER_H.items()

    assert again == importing
    found = {result["subscale"]: result for result in json.loads(follow(*judging, "--json"))}
    rows = {
        "standardized_difference": figures("phdgpt", "Difference in human SDs"),
        "variance_ratio": figures("phdgpt", "Variance ratio (ceiling"),
        "wasserstein": figures("phdgpt", "Wasserstein distance (ceiling")[::2],
    }
    for key, printed in rows.items():
        assert [f"{found[s][key]:.2f}" for s in ("depression", "anxiety", "stress")] == printed

    norms = Path("glasgow_norms.csv")
    cells = panelist.language(dataset, norms=norms, where="valence = 'neutral'")
    assert [c.r["VAL"] < 0 for c in cells if c.subscale == "depression"] == [True] * 20
    assert sum(c.r["CNC"] < 0 for c in cells if c.subscale == "anxiety") == 19

    for path in [*release.rglob("*backup*"), *release.rglob("*_sentence.csv")]:
        path.unlink()
    assert checksum(release) == PUBLIC["phdgpt"].sha256
    assert checksum(norms) == PUBLIC["glasgow"].sha256


def test_one_command_takes_the_release_to_the_papers_report(release, follow):
    reporting, *_ = commands("phdgpt")
    follow(*reporting)
    tests = pl.read_csv("phdgpt-files/comparisons-kruskal-wallis-tests.csv")
    men = tests.filter(role="phd", gender="male", subscale="stress")
    assert dict(men.select("event", pl.col("H").round(3)).rows()).items() >= PAPER_H.items()
    networks = pl.read_csv("phdgpt-files/networks.csv").drop_nulls("role")
    networks = networks.sort("role", "gender", descending=[False, True])
    assert networks["n_dimensions"].to_list() == [4, 4, 3, 4]
    purities = [*networks["inverse_purity"], *networks["purity"]]
    assert [f"{purity:.3f}"[1:] for purity in purities] == figures("phdgpt", "Table 1")


def test_the_shipped_predictor_comes_from_the_public_domain_scales(follow):
    *_, training = commands("item-check")
    (out := Path(training[-1])).parent.mkdir(parents=True)
    results = json.loads(follow(*training, "--json"))
    made, shipped = Predictor.load(out), Predictor.load()
    assert (made.method, made.scales) == (shipped.method, shipped.scales) == ("mixed", 383)
    for name, weights in shipped.weights.items():
        assert made.weights[name] == pytest.approx(weights, rel=1e-3)
    assert [result["method"] for result in results] == ["length", "regression", "cnn", "mixed"]
    assert figures("item-check", "`mixed`") == [".06", "89", ".28", "87"]
    for result in results:
        assert result["held_out"]["scales"] == 120
        tests = result["cross_validated"], result["held_out"]
        found = [x for test in tests for x in (round(test["r2"], 2), round(100 * test["coverage"]))]
        assert found == list(map(float, figures("item-check", f"`{result['method']}`")))
