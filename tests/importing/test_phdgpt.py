import pytest

from panelist.errors import InputError
from panelist.importing.answers import import_answers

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
