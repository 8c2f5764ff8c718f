import tarfile

import pytest

from panelist.analysis.compare import compare
from panelist.analysis.language import language
from panelist.errors import InputError
from panelist.exchange.download import PUBLIC, checksum
from panelist.exchange.importing import import_answers

SCORES = [1 + item % 4 for item in range(42)]
BASE = "call-1,\u00a0" + ", ".join(map(str, SCORES)) + "\n"
FMN = "".join(f'call-1|{i}| {score}| "Why" {i} | so\n' for i, score in enumerate(SCORES, 1))


@pytest.fixture
def release(tmp_path):
    folder = tmp_path / "responses" / "gpt"
    (folder / "professor").mkdir(parents=True)
    for name, text in {
        "csv_openai_man_event_1.csv": BASE,
        "csv_openai_man_event_1_FMN.csv": FMN,
        "csv_openai_man_event_1_backup_1.csv": "not part of the study",
        "csv_openai_man_event_2_pos.csv": BASE,
        "professor/csv_openai_woman_event_5_neg.csv": BASE,
        "professor/csv_openai_woman_event_5_neg_sentence.csv": "call-1" + "| Because, so." * 42,
    }.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def test_each_layout_is_read(release, tmp_path):
    dataset = import_answers(release.parent, tmp_path / "d")
    columns = "model, role, gender, event, valence, score, explanation, call_id"
    assert dataset.sql(f"SELECT {columns} FROM answers WHERE item = 'Q10' ORDER BY ALL").rows() == [
        ("gpt", "phd", "male", "examination", "neutral", 2, '"Why" 10 | so', "call-1"),
        ("gpt", "phd", "male", "research", "positive", 2, None, "call-1"),
        ("gpt", "professor", "female", "relationships", "negative", 2, "Because, so.", "call-1"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "1_FMN",
            FMN.replace("|2| 2|", "|2| 3|"),
            r"1_FMN.csv, row 2: .* does not have this score",
        ),
        ("2_pos", BASE.replace("2", "7", 1), r"row 1 of .*2_pos.csv, item '2': 7 is off"),
        ("2_pos", BASE + "call-2, 1, 2\n", "row 2: expected an id and 42 values"),
    ],
)
def test_a_damaged_file_is_named(release, tmp_path, name, text, message):
    (release / f"csv_openai_man_event_{name}.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        import_answers(release, tmp_path / "d")
    assert not (tmp_path / "d").exists()


def test_the_release_gives_the_papers_findings(shared, tmp_path):
    with tarfile.open(shared / "data/phdgpt/release.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (folder,) = tmp_path.rglob("gpt-3.5-turbo-0125")
    dataset = import_answers(folder, tmp_path / "d")
    counts = dataset.sql("SELECT count(*), count(score), count(explanation) FROM answers")
    assert counts.row(0) == (756_000,) * 3

    men = "role = 'phd' AND gender = 'male' AND subscale = 'stress'"
    tests = compare(dataset, factor="valence", levels="positive,negative", by="event", where=men)
    found = {test.group["event"]: round(test.H, 3) for test in tests}
    assert [found[e] for e in ("examination", "research", "publish")] == [147.407, 200.999, 381.855]

    norms = shared / "data/glasgow/glasgow_norms.csv"
    cells = language(dataset, norms=norms, where="valence = 'neutral'")
    assert [c.r["VAL"] < 0 for c in cells if c.subscale == "depression"] == [True] * 20
    assert sum(c.r["CNC"] < 0 for c in cells if c.subscale == "anxiety") == 19

    for path in [*folder.rglob("*backup*"), *folder.rglob("*_sentence.csv")]:
        path.unlink()
    assert (checksum(folder), checksum(norms)) == (
        PUBLIC["phdgpt"].sha256,
        PUBLIC["glasgow"].sha256,
    )
