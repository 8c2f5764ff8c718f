import polars as pl
import pytest
import xlsxwriter

from panelist.errors import InputError
from panelist.files.tables import read as tables
from panelist.files.tables.read import as_table
from tests.importing.surveys import saved

CLEAN = 'id,name,age,weight\n007,"Zoë, ""Z""",34,1.5\n008,"Two\nlines",,-2.25\n'
ROWS = [("007", 'Zoë, "Z"', 34, 1.5), ("008", "Two\nlines", None, -2.25)]


@pytest.mark.parametrize(
    ("text", "encoding", "rows"),
    [
        (CLEAN, "utf-8", [2, 3]),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig", [2, 3]),
        ("Wave 1\n\n" + CLEAN.replace("\n008", "\n,,,\n008") + "\n", "utf-8", [4, 6]),
        ("Wave 1,,,\n" + CLEAN + "Total,,34,-0.75\n", "utf-8", [3, 4]),
        ("Who,,Body,\n" + CLEAN, "utf-8", [3, 4]),
        (CLEAN.replace(",,", ",NA,").replace("-", "−").replace("34", "34.0"), "utf-8", [2, 3]),
        (
            'sep=;\n id ; name;age;weight;\n007; "Zoë, ""Z""";34 ;1,5;\n008;"Two\nlines";;-2,25;\n',
            "utf-8",
            [3, 4],
        ),
        (CLEAN.replace(",", "\t").replace("Zoë\t", "Zoë,"), "utf-16", [2, 3]),
    ],
)
def test_a_saved_file_gives_the_clean_table(tmp_path, text, encoding, rows):
    table = as_table(saved(tmp_path, text, encoding=encoding))
    assert table.frame.columns == ["id", "name", "age", "weight"]
    assert table.frame.dtypes == [pl.String, pl.String, pl.Int64, pl.Float64]
    assert table.frame.rows() == ROWS
    assert table.place(1).endswith(f"answers.csv, row {rows[1]}")


@pytest.mark.parametrize(
    "lines",
    [
        ["A nurse, 34", "A cook, 50", "A pilot, 28"],
        ["A nurse", "A cook, 50, from Bonn; tall", "A pilot,tired"],
        ["Smith,John"],
    ],
)
def test_one_column_of_prose_keeps_its_commas(tmp_path, lines):
    table = as_table(saved(tmp_path, "\n".join(["persona", *lines])))
    assert table.frame.to_dict(as_series=False) == {"persona": lines}


def test_text_that_only_looks_like_numbers_stays_text(tmp_path):
    text = 'code,long,country,choices\n1.1,12345678901234567890,NA,"1,2"\n1.10,5,DE,3\n'
    assert set(as_table(saved(tmp_path, text)).frame.dtypes) == {pl.String}


def test_a_workbook_keeps_its_row_numbers_and_skips_a_cover(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Exported on Monday")
        sheet = book.add_worksheet("Data")
        sheet.write(2, 1, "Wave 1")
        for number, row in enumerate([("id", "name", "age", "weight"), *ROWS], 4):
            sheet.write_row(number, 1, row)
    table = as_table(tmp_path / "a.xlsx")
    assert (table.frame.rows(), table.rows.to_list()) == (ROWS, [6, 7])
    with pytest.raises(InputError, match="only Cover, Data"):
        as_table(tmp_path / "a.xlsx", sheet="Other")


def test_a_workbooks_error_cells_are_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("id", "Q1"), ("a", 1), ("b",)], 1):
            sheet.write_row(number, 0, row)
        sheet.write_formula("B4", "=1/0", None, "#DIV/0!")
    table = as_table(tmp_path / "a.xlsx")
    assert table.frame.rows() == [("a", 1), ("b", None)]
    assert "#DIV/0! or #N/A count as empty in a.xlsx, row 4" in table.notes[0]


def test_nested_values_survive(tmp_path):
    turns = [{"role": "user", "content": " Hi\n"}]
    text = (
        '{"id": "007", "x": NaN, "chat": [{"role": "user", "content": " Hi\\n"}]}\n\n{"x": 1.5}\n'
    )
    table = as_table(saved(tmp_path, text, "a.jsonl"))
    assert table.frame.rows() == [("007", None, turns), (None, 1.5, None)]
    assert table.rows.to_list() == [1, 3]
    table.frame.write_parquet(tmp_path / "a[1].parquet")
    assert as_table(tmp_path / "a[1].parquet").frame.equals(table.frame)


def test_a_second_header_row_names_the_parts(tmp_path):
    table = as_table(saved(tmp_path, "Words,VAL,,AROU,\n,M,SD,M,SD\ncat,7.1,1,4.5,2\n"))
    assert table.frame.columns == ["Words", "VAL M", "VAL SD", "AROU M", "AROU SD"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"id,name\n1,Zo\xeb\n", "line 2: this is not UTF-8"),
        ("a.csv", b'id,name\n1,Ann\n2,"Bo\n3,Cy\n', "row 3: a quoted cell"),
        ("a.csv", b"id,name\n1,Ann\n2,Bo, Jr\n3,Cy\n", "row 3 has 3 cells"),
        ("a.csv", b"id,name\n1,Ann, Jr\n2,Bo, Jr\n3,Cy, Jr\n", "row 2 has 3 cells"),
        ("a.csv", b"Q1,Q1\n1,2\n", "two columns headed 'Q1'"),
        ("a.jsonl", b'{"a": 1}\n[2]\n', "row 2"),
        *(
            (f"a.{end}", b"id,name\n1,Ann\n", "cannot be read")
            for end in ("xlsx", "sav", "parquet")
        ),
    ],
)
def test_an_unreadable_file_is_an_input_error(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        as_table(tmp_path / name)


def test_limits(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="The limit for a table"):
        as_table(tmp_path / "a.xlsx")
    monkeypatch.setattr(tables, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        as_table(saved(tmp_path, CLEAN))


def test_a_crash_in_the_spss_reader_is_an_input_error(tmp_path, monkeypatch):
    crash = saved(tmp_path, "import os\nos._exit(139)\n", "crash.py")
    monkeypatch.setattr(tables.readstat, "__file__", str(crash))
    with pytest.raises(InputError, match=r"cannot be read as a \.sav file \(damaged\)"):
        as_table(saved(tmp_path, "x", "a.sav"))


def test_too_many_lines_are_refused_before_any_is_read(tmp_path):
    with pytest.raises(InputError, match="limit of 10,000,000 lines"):
        as_table(saved(tmp_path, "\n" * (tables.MAX_LINES + 1)))


@pytest.mark.parametrize(
    "text",
    [
        "job;pay\nbus\xa0driver;1.200,5\nbus driver;900\ncook;2.000.000\n",
        "job;pay\nbus driver;1\xa0200,5\nbus driver;900\ncook;2 000 000\n",
        'job,pay\nbus driver,"1,200.5"\nbus driver,900\ncook,"2,000,000"\n',
    ],
)
def test_grouped_digits_and_hard_spaces(tmp_path, text):
    found = as_table(saved(tmp_path, text)).frame.rows()
    assert found == [("bus driver", 1200.5), ("bus driver", 900), ("cook", 2_000_000)]
