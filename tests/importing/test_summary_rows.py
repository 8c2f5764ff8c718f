import pytest

from panelist import Survey
from panelist.errors import InputError
from tests.importing.surveys import CALM, saved

TABLE = "id;Q1;Q2;Q3\n1;1;2;3\n2;3;2;3\n3;2;1;3\n4;2;3;1\n5;1;1;1\n"
SCORES = [[1, 2, 3], [3, 2, 3], [2, 1, 3], [2, 3, 1], [1, 1, 1]]


@pytest.mark.parametrize(
    "rows",
    [
        "Mittelwert;2;2;2",
        "平均;1,8;1,8;2,2\n標準偏差;0,84;0,84;1,10\nN;5;5;5",
        "Min;1;1;1\nMax;3;3;3",
        "Итого (n=5);9;9;11",
        "Mediana;2;2;3",
        ";1,8;1,8;2,2",
        "Mean;1,8;1,8;2,2\nAnzahl;5;5;5",
    ],
)
def test_summary_rows_are_known_by_their_figures(tmp_path, rows):
    for form in (CALM, None):
        found = Survey(saved(tmp_path, TABLE + rows)).read(form)
        assert found.scores.tolist() == SCORES and "Row 7 holds the" in found.notes[0]


def test_other_last_rows_are_respondents_or_are_named(tmp_path):
    for row, notes in (("6;2;2;2", 0), (";2;2;2", 0), ("Anna;3;1;1", 1)):
        found = Survey(saved(tmp_path, TABLE + row)).read(CALM)
        assert (len(found.scores), len(found.notes)) == (6, notes)
    with pytest.raises(InputError, match=r"row 7.*nobody's answers"):
        Survey(saved(tmp_path, TABLE + "Schiefe;0,51;0,51;-0,61")).read()
