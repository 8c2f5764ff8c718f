"""One whole report, of a study whose names are markup and formulas, in a real browser."""

import re
from base64 import b64decode
from io import BytesIO
from xml.etree import ElementTree

import docx
import numpy as np
import polars as pl
import pytest

import panelist
from panelist.importing.survey.survey import Survey
from panelist.reporting.paper.bibtex import bibtex
from panelist.reporting.paper.latex import document, escaped
from panelist.reporting.paper.references import REFERENCES
from panelist.reporting.paper.tables import paper_tables
from tests.reporting.data import FORMULA, MARKUP, NORMS, SPREADSHEET, answers, instrument, long

TEST = instrument("mood", (FORMULA, "tense"), text=MARKUP)
WORDS = ("calm", "fine", "tired", "sad")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    low = np.arange(240) % 2 == 0
    wide = answers(240, shift=np.where(low, -0.6, 0.6)).with_columns(
        pl.Series("mood", np.where(low, SPREADSHEET, MARKUP)),
        pl.Series("variant", ["../plain"] * 120 + ["日本語\x01"] * 120),
    )
    wide = wide.with_columns(Q8=pl.when(~pl.Series(low) | (pl.int_range(240) >= 12)).then("Q8"))
    rows = long(wide, lambda row: f"{WORDS[row['score'] - 1]} {row['id']} {MARKUP}")
    folder = tmp_path_factory.mktemp("report") / "<b>study #1"
    return panelist.import_answers(
        Survey(rows, factors=["mood"]), folder, instrument=TEST, model=MARKUP
    )


@pytest.fixture(scope="module")
def made(dataset):
    return panelist.report(dataset, human=answers(200, seed=1), norms=NORMS, boot=10)


@pytest.fixture(scope="module")
def page(made, visit):
    return visit(made.path)


def test_each_section_is_there_or_says_why(made, page):
    assert list(made.absent) == [
        "audit",
        "assignment",
        "toplines",
        "items",
        "open",
        "generalizability",
    ]
    assert page.text_content("#absent li:has(#audit) code") == "panelist audit"
    for key in ("loss", *made.results):
        assert page.locator(f"#{key} > figure img").count(), key
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator("main > section").first.get_attribute("id") == "summary"
    summary = page.text_content("#summary")
    assert all(line in summary for line in (*made.findings, *made.cautions))
    assert "Imported: the scores are the source's own." in page.inner_text("#design")
    assert 'include="irtree"' in page.inner_text("footer")


def test_the_findings_are_those_of_the_analyses(made, dataset):
    text = " ".join((*made.findings, *made.cautions))
    alphas = [result.alpha for result in panelist.reliability(dataset)]
    assert f"alpha is {min(alphas):.2f} to {max(alphas):.2f}" in text
    assert "The items form 2 dimensions, where the scoring key has 2." in text
    assert "Among humans they form 2." in text
    assert re.search(r"in rank by mood .* in 4 of 4 tests .*“</script>.*” ranks higher", text)
    assert "The means differ in the same way, by 3.3 to 4.1 points." in text
    assert "with words of lower valence, in 4 of 4 cells" in text
    assert "6 answers of 1,920 could not be used" in text
    assert f"Loss reaches {6 / 480:.1%} in {SPREADSHEET}, ../plain" in text
    assert [r.H for r in made.results["comparisons"]] == [
        r.H for r in panelist.compare(dataset, factor="mood")
    ]


def test_every_warning_is_in_its_section_and_in_a_file(made, page):
    saved = set(pl.read_csv(made.path.with_name("report-files") / "warnings.csv")["warning"])
    warnings = [(k, w) for k, results in made.results.items() for r in results for w in r.warnings]
    assert len({key for key, _ in warnings}) >= 5
    texts = {key: page.text_content(f"#{key}") for key in made.results}
    assert all(w.replace("`", "") in texts[key] and w in saved for key, w in warnings)


def test_text_stays_text(made, page):
    assert page.evaluate("window.ran") is None
    assert page.locator("img:not([src^='data:image/svg'])").count() == 0
    assert page.locator("script").count() == 2
    assert page.inner_text("h1") == "<b>study #1"
    assert MARKUP in page.inner_text("#design") and MARKUP in page.inner_text(
        "#explanations .browser q"
    )
    figures = [ElementTree.parse(path) for path in made.files if path.suffix == ".svg"]
    assert FORMULA in {text for figure in figures for text in figure.getroot().itertext()}
    cells = pl.read_csv(made.path.with_name("report-files") / "loss-answers-by-cell.csv")
    assert set(cells["mood"]) == {f"'{SPREADSHEET}", MARKUP}


def test_each_file_is_in_the_page_and_plainly_named(made, page):
    links = page.eval_on_selector_all("a[data-file]", "all => all.map(a => [a.download, a.href])")
    held = {name: b64decode(address.split(",")[1]) for name, address in links}
    assert held == {path.name: path.read_bytes() for path in made.files}
    assert all(re.fullmatch(r"[a-z0-9_-]+\.(svg|pdf|csv|bib)", path.name) for path in made.files)
    figures = [path for path in made.files if path.suffix == ".svg"]
    assert all(path.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for path in figures)


def test_explanations_are_found_by_cell_item_score_and_word(dataset, page):
    assert page.inner_text("#explanations .browser .count") == "1,914 explanations."
    page.select_option("select[name=mood]", label=SPREADSHEET)
    page.select_option("select[name=item]", index=3)
    page.select_option("select[name=score]", label="1: No")
    wanted = dataset.sql(
        "SELECT explanation FROM answers WHERE mood = ? AND item = 'Q3' AND score = 1",
        [SPREADSHEET],
    )["explanation"]
    assert len(wanted) > 20 and page.locator("#explanations .browser li").count() == 10
    while page.is_visible("#explanations .more"):
        page.click("#explanations .more")
    assert sorted(page.locator("#explanations .browser q").all_text_contents()) == sorted(wanted)
    page.fill("#explanations .browser input", wanted[0].upper())
    assert page.inner_text("#explanations .browser .count") == "1 explanation."


def test_words_are_whole_and_the_filters_clear_and_follow_back(dataset, page):
    count, search = page.locator("#explanations .count"), page.locator("#explanations input")
    page.locator("#explanations button", has_text="Clear").dispatch_event("click")
    assert count.inner_text() == "1,914 explanations."
    tired = dataset.sql("SELECT count(*) FROM answers WHERE score = 3").item()
    for words, found in (("tire", 0), ("ired", 0), ("(", 0), ("tire*", tired), ("Tired", tired)):
        search.fill(words)
        assert count.inner_text() == f"{found} explanations."
    # As a browser does after Back.
    search.evaluate("box => { box.value = ''; dispatchEvent(new Event('pageshow')); }")
    count.filter(has_text="1,914").wait_for()
    assert "4: All" in page.text_content("select[name=score]")


def test_the_opening_says_what_was_asked_and_defines_its_terms(made, page):
    opening = page.inner_text(".opening")
    assert "Ratings run from 1 (“No”) to 4 (“All”)." in opening and "of 200 people" in opening
    assert made.findings[0] in opening and "6 answers of 1,920 could not be used" in opening
    assert page.locator("#summary img").count() == 1
    defined = page.locator(".label + .terms dt").all_text_contents()
    assert {"Condition, cell", "Purity", "Valence", "CFI"} <= set(defined)
    assert len(defined) == len(set(defined))
    assert f"Q8 {MARKUP} 8" in page.text_content("#networks .minor[open]")
    assert f"Q8 {MARKUP} 8" in page.locator("#cfa td").all_text_contents()


def test_each_reference_is_a_bibtex_entry_with_its_year():
    entries = bibtex([*REFERENCES.values(), "Mine & {yours"]).split("\n\n")
    assert all("author = " in one and "year = " in one for one in entries[:-1])
    assert "author = {Braeken, J. and van Assen, M. A. L. M.}" in "".join(entries)
    assert "title = {{Human- vs. AI-generated tests: Dim" in entries[0]
    assert r"note = {Mine \& \textbraceleft{}yours}" in entries[-1]


def test_tables_for_a_paper_keep_text_as_text_and_follow_apa():
    columns = {"item": ["[a]|_b", "\x01"], "test": "t", "r": 0.456, "low": -0.1, "high": 1.0}
    table = pl.DataFrame(columns | {"p": [0.0004, 0.0312], "none": None})
    files = paper_tables([("50% & more", table), ("Long", pl.DataFrame({"n": range(201)}))])
    (word,) = docx.Document(BytesIO(files["tables.docx"])).tables
    assert [[cell.text for cell in row.cells] for row in word.rows][:2] == [
        ["Item", "r", "Interval", "p"],
        ["[a]|_b", ".46", "[-0.10, 1.00]", "< .001"],
    ]
    latex, markdown = files["tables.tex"].decode(), files["tables.md"].decode()
    assert r"\caption{50\% \& more}" in latex and r"{}[a]\textbar{}\_" in latex
    assert latex.startswith(r"\documentclass") and r"\ensuremath{-}0.10" in latex
    assert r"\[a\]\|\_b" in markdown and " .031 |" in markdown and "*Note.* Test: t." in markdown
    assert markdown.endswith("CSV files only: Long.\n")


def test_latex_spells_symbols_and_accents_and_declares_other_letters():
    assert escaped("χ² ≥ Ö~ καλό") == (
        r"\ensuremath{\chi}² \ensuremath{\geq} {\"{O}}\textasciitilde{} καλό"
    )
    assert r"\orcode{日}{65E5}" in document("日")


def test_it_fits_a_phone_and_prints_every_warning_and_figure(made, visit):
    page, hidden = visit(made.path), ":is(.warnings li, img):not(:visible)"
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details.table').forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(hidden).count()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert not page.locator(hidden).count() and not page.is_visible("nav")


def test_each_reference_has_the_date_that_cites_it():
    for citation, reference in REFERENCES.items():
        assert "({})".format(*re.findall(r"\d{4}", citation)) in reference


def test_each_citation_has_its_reference(page):
    methods, listed = page.inner_text("#methods .prose"), page.inner_text(".references")
    citations = re.findall(r"[(;] ?([^();]+, \d{4})", methods)
    assert len(citations) > 12 and "10 parametric bootstrap replicates" in methods
    assert all(REFERENCES[citation] in listed for citation in citations)
    assert "Blondel" not in listed
