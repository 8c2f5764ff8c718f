import csv

import polars as pl

from panelist.files.spreadsheet import write_tables


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    frame = pl.DataFrame({"=a": ["=1+1", "@x", "-2", None], "n": [-1, 2, 3, 4], "l": [[1]] * 4})
    first, second = write_tables({"../My table": frame, "my-table": frame}, tmp_path)
    assert (first, second.name) == (tmp_path / "my-table.csv", "my-table-2.csv")
    rows = list(csv.reader(first.read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows] == ["'=a", "'=1+1", "'@x", "-2", ""]
    assert rows[1][1:] == ["-1", "[1]"]
