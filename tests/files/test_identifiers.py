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
        ["my id is 5f3a1c2b4d6e7f8091a2b3c4.", "a1", "b2", "c3"],
        ["https://example.org/?to=x%3Fp%3D5f3a1c2b4d6e7f8091a2b3c4"],
        ["https://example.org/?w=A2XK9QZ7LM3PQR&s=1"],
        ["https://example.org/?to=ana%40example.com"],
        ["call 0171 2345678", "5 stars", "2 kids", "1 dog"],
        ["Tel.: 030/2312 5000, abends", "5 stars", "2 kids"],
        ["I am at (202) 555-0141."],
        ["llámame al 612 345 678"],
        ["请打13800138000联系"],
        [{"note": "ana@example.com"}],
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
        ["AUTHORITARIAN", "from 01.03.2026 09:10 to 02.03.2026", "about 1 250 000 000 people"],
        ["p = 0.000012345678", "0,0123456789 m", "earns 600 000 000", "in 2019-2021"],
        ["01c138c6772d4dfda5bdd83a8fad7ed7", "f47ac10b-0123-4372-0567-012345678901"],
        ["Gecko/20100101 Firefox/121.0", "https://example.org/2026/03/01"],
        [11800000100, 11800000137],
        [None],
    ],
)
def test_dates_amounts_and_codes_are_none(values):
    assert not holds_identifiers(pl.Series("x", values))


def test_names_are_known_by_their_header():
    headers = ["Vorname", "Prénom", "Apellidos", "姓名", "Teléfono", "Last Name", "job", "nominal"]
    assert [is_identifying(pl.Series(h, ["x"])) for h in headers] == [True] * 6 + [False] * 2
