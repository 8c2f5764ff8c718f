import re
import zlib
from dataclasses import replace

import matplotlib
import numpy as np
import polars as pl
import pytest

import panelist
from panelist.reporting.figure import figure
from panelist.reporting.figures.drawing import (
    item_labels,
    new_figure,
    render_figure,
    styled,
    svg_and_pdf,
)
from panelist.reporting.figures.networks import NetworkLayout
from tests.reporting.data import answers, instrument, only

TEST = instrument()
GROUPS = answers(400).with_columns(group=pl.Series(["a", "b"] * 200))


def test_one_result_is_drawn_and_saved_without_touching_matplotlibs_settings(tmp_path):
    settings, result = dict(matplotlib.rcParams), panelist.grm(GROUPS, instrument=TEST)[0]
    (line,) = figure(result, tmp_path / "one.svg").axes[0].lines
    assert np.array_equal(line.get_ydata(), result.test_information)
    figure(result, tmp_path / "two.svg")
    assert (tmp_path / "one.svg").read_bytes() == (tmp_path / "two.svg").read_bytes()
    assert len(figure(result, tmp_path / "items.PNG", kind="items").axes[0].lines) == 4
    assert (tmp_path / "items.PNG").read_bytes().startswith(b"\x89PNG")
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.filterwarnings("error")
def test_an_omega_above_one_does_not_wreck_the_layout_and_a_notebook_can_show_it():
    result = panelist.reliability(GROUPS, instrument=TEST)[0]
    drawn = figure(replace(result, omega=5.5))
    assert max(np.nanmax(line.get_xdata()) for line in drawn.axes[0].lines) <= 1
    assert drawn._repr_png_()[0].startswith(b"\x89PNG")


def test_histograms_hold_everyone_once():
    results = panelist.describe(GROUPS, instrument=TEST, by="group", human=answers(90, seed=3))
    for axes in figure(results).axes:
        assert [bars.get_data().values.sum() for bars in axes.patches] == pytest.approx([1] * 5)


def test_networks_share_places_and_colours():
    results = panelist.ega(GROUPS, instrument=TEST, by="group")
    first, second = (axes.collections[1:] for axes in figure(results).axes)
    for ours, theirs in zip(first, second, strict=True):
        assert np.array_equal(ours.get_offsets(), theirs.get_offsets())
        assert np.array_equal(ours.get_edgecolor(), theirs.get_edgecolor())
    places = NetworkLayout(results).places
    assert np.array_equal(places, NetworkLayout(results).places)
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    assert distances[np.triu_indices(8, 1)].min() > 0.15
    assert distances[:4, :4].mean() < distances[:4, 4:].mean()


def test_long_ids_lose_only_the_words_that_all_share():
    assert item_labels(["legitimacy_1_1", "legitimacy_2_1"]) == ["1_1", "2_1"]
    assert item_labels(["GAD_1", "GAD_2"]) == ["GAD_1", "GAD_2"]
    assert item_labels(["legitimacy_1", "trust_1"]) == ["legit…cy_1", "trust_1"]


def test_what_cannot_be_drawn_says_why(tmp_path):
    flat = panelist.ega(answers(30).select(pl.all() * 0 + 1), instrument=TEST)
    with pytest.raises(panelist.EstimationError, match=r"no network to draw\. \w"):
        figure(flat)
    with pytest.raises(panelist.InputError, match="Choose from: network, stability"):
        figure(flat, kind="scree")
    with pytest.raises(panelist.InputError, match=r"End the name in \.svg"):
        figure(flat, tmp_path / "network.docx")


def test_slow_sections_come_on_request(out):
    binary = GROUPS.select(pl.col("Q1", "Q2", "Q3", "Q4").clip(1, 3), "group")
    made = panelist.report(
        binary, by="group", include="invariance", tree="sequential", out=out,
        exclude=only("invariance", "irtree"),
    )  # fmt: skip
    assert "Across group, scalar invariance holds: means can be compared." in made.findings
    assert {"invariance-fit.svg", "irtree-stages.pdf"} < {path.name for path in made.files}


@pytest.mark.parametrize("above", ["names", "factor"])
def test_a_title_makes_way_for_what_stands_above_the_panel(above):
    with styled():
        axes = new_figure(2).subplots()
        title = axes.set_title("Income")
        axes.set_ylim(0, 1e8 if above == "factor" else 1)
        axes.tick_params(labeltop=above == "names")
        svg_and_pdf(axes.figure)
    assert title.get_position()[1] > 1


@pytest.mark.parametrize(
    ("title", "weight", "face"),
    [("AVATAR −1", "bold", "DejaVuSans-Bold"), ("Тревога", "normal", "DejaVuSans")],
)
def test_a_pdf_has_the_glyphs_and_kerning_of_the_whole_font(title, weight, face):
    def drawing(pdf):
        return zlib.decompress(pdf.split(b"stream\n")[1])

    with styled():
        drawn = new_figure(1)
        drawn.subplots().set_title(title, weight=weight)
        drawn.axes[0].axis("off")
        pdf = svg_and_pdf(drawn)[1]
        assert drawing(pdf) == drawing(render_figure(drawn, "pdf"))
    assert set(re.findall(r"/FontName /\w+\+([\w-]+)", pdf.decode("latin-1"))) == {face}
