import polars as pl
import pytest

import panelist


def test_qualtrics_previews_are_not_respondents(tmp_path):
    rows = ["IP Address,a,1,2", "Survey Preview,b,3,3", "IP Address,c,2,1", "Spam,d,3,3"]
    head = ["Status,ResponseId,Q1,Q2", "Response Type,Response ID,I am calm,I am well"]
    (tmp_path / "q.csv").write_text("\n".join([*head, *rows]))
    data = panelist.import_answers(tmp_path / "q.csv", tmp_path / "out")
    assert sorted(data.wide().select("Q1", "Q2").rows()) == [(1, 2), (2, 1)]
    assert any("marks 2 of the rows" in note for note in data.manifest.source["notes"])


@pytest.mark.parametrize(
    "kinds",
    [
        [0, 4, 16, 9, 12, 17],
        ["IP Address", "Imported", "Offline", "Imported Spam", "Offline Survey Preview", "EX Spam"],
    ],
)
def test_every_kind_of_preview_and_spam_is_known_without_the_row_of_questions(kinds):
    table = {"StartDate": "2024-01-01", "Status": kinds, "ResponseId": list("abcdef")}
    answers = pl.DataFrame(table | {f"Q{i}": [1, 2, 3] * 2 for i in (1, 2, 3)})
    assert panelist.Survey(answers).read().design["respondent_id"].to_list() == ["a", "b", "c"]
