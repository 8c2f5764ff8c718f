import panelist


def test_qualtrics_previews_are_not_respondents(tmp_path):
    rows = ["IP Address,a,1,2", "Survey Preview,b,3,3", "IP Address,c,2,1", "Spam,d,3,3"]
    head = ["Status,ResponseId,Q1,Q2", "Response Type,Response ID,I am calm,I am well"]
    (tmp_path / "q.csv").write_text("\n".join([*head, *rows]))
    data = panelist.import_answers(tmp_path / "q.csv", tmp_path / "out")
    assert sorted(data.wide().select("Q1", "Q2").rows()) == [(1, 2), (2, 1)]
    assert any("marks 2 of the rows" in note for note in data.manifest.source["notes"])
