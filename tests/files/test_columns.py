import pandas as pd
import polars as pl
import pytest

from panelist.errors import InputError
from panelist.files.tables.columns import find_column, find_columns, require_column
from panelist.files.tables.read import as_table


def test_a_file_and_both_kinds_of_frame_give_one_table(tmp_path):
    cells = {"id": ["a", "b"], "age": [30.0, None]}
    pl.DataFrame(cells).write_csv(tmp_path / "a.csv")
    for source in (
        str(tmp_path / "a.csv"),
        pl.DataFrame(cells),
        pd.DataFrame(cells).set_index("id"),
    ):
        assert as_table(source).frame.to_dict(as_series=False) == cells


def test_earlier_spellings_come_first_and_then_closer_headers():
    headers = ["Score %", "SCORE", "Item_ID"]
    assert find_column(headers, "answer", "item id", "score") == "Item_ID"
    assert find_column(headers, "score") == "SCORE"
    assert find_column(headers, "answer") is None


def test_a_column_that_is_needed_is_never_guessed():
    assert require_column(["a+", "a-"], "t", "A-") == "a-"
    with pytest.raises(InputError, match="t has no column 'a'"):
        require_column(["a+", "a-"], "t", "a")
    with pytest.raises(InputError, match="has both"):
        find_columns(["Form", "form (rule)"], "t", {"form": ["form"]})
