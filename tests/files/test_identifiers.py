import polars as pl
import pytest

from panelist.files.identifiers import holds_identifiers, is_identifying


@pytest.mark.parametrize(
    "values",
    [
        ["ana@example.com", None],
        ["fine", "none", "schreibt mir: jörg@bücher.example."],
        ["+1 202 555 0110", "no"],
        ["+442079460123"],
        ["(202) 555-0141", "202.555.0142", "none"],
        ["030/2312 5000", "01 99 00 12 34"],
        ["07700900123"],
        ["192.0.2.1"],
        ["2001:db8::1"],
        ["2001:0db8:0000:0000:0000:ff00:0042:8329"],
        ["5f3a1c2b4d6e7f8091a2b3c4"],
    ],
)
def test_identifiers_are_known_by_their_values(values):
    assert holds_identifiers(pl.Series("x", values))


@pytest.mark.parametrize(
    "values",
    [
        ["2026-03-01", "2026-03-02"],
        ["01.03.2026", "3/2/2026"],
        ["2026-03-01 09:00:00+01:00", "03/02/2026 09:10:00 AM"],
        ["10000-20000", "20 000 - 29 999"],
        ["18-24", "25-34"],
        ["0.12345678", "52.520008"],
        ["00000012", "P-4F7K", "R_1d6f7Kq"],
        ["@home", "+2", "1.2.3", "12:30:45"],
        [11800000100, 11800000137],
        [None],
    ],
)
def test_dates_amounts_and_codes_are_none(values):
    assert not holds_identifiers(pl.Series("x", values))


def test_names_are_known_by_their_header():
    headers = ["Vorname", "Prénom", "Apellidos", "姓名", "Teléfono", "Last Name", "job", "nominal"]
    assert [is_identifying(pl.Series(h, ["x"])) for h in headers] == [True] * 6 + [False] * 2
