"""`init --from survey.qsf`: its files, its messages, and real surveys."""

import json
from pathlib import Path

import pytest

import panelist
from tests.importing.qualtrics import surveys as q

COMMUTE = Path(__file__).parents[3] / "docs/how-to/commute.qsf"


def test_losses_are_printed_and_saved_and_nothing_is_overwritten(cli, tmp_path):
    folder = tmp_path / "commute"
    printed = cli("init", folder, "--from", COMMUTE)
    assert printed.code == 0 and "Not asked without it: poster" in printed.out
    assert "| image_1 | poster |" in (folder / "conversion.md").read_text()
    (folder / "study.yaml").unlink()
    (folder / "survey.yaml").write_text("mine")
    assert cli("init", folder, "--from", COMMUTE).code == 2
    assert (folder / "survey.yaml").read_text() == "mine" and not (folder / "study.yaml").exists()
    found = json.loads(cli("init", tmp_path / "other", "--from", COMMUTE, "--json").out)
    assert found["held"] == ["poster"] and len(found["losses"]) == 2


def test_python_warns_of_losses(tmp_path):
    with pytest.warns(UserWarning, match="file upload"):
        assert panelist.init(tmp_path, COMMUTE) == tmp_path / "study.yaml"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (COMMUTE.read_text()[:900], "damaged or cut short"),
        ("[" * 100_000, "damaged"),
        ('{"name": "survey"}', "no Qualtrics survey"),
        (json.dumps(q.survey(q.END)), "it has no questions"),
        (json.dumps(q.survey(q.block("A", q.display(1, "Hi")))), "no question that Panelist"),
    ],
    ids=range(5),
)
def test_a_damaged_file(tmp_path, text, said):
    (tmp_path / "a.qsf").write_text(text)
    with pytest.raises(panelist.InputError, match=said):
        panelist.convert_qsf(tmp_path / "a.qsf", tmp_path / "study")
    assert not (tmp_path / "study").exists()


def test_the_trash_and_blocks_outside_the_flow_are_not_asked(tmp_path):
    data = q.survey(*(q.block(name, q.mc(number)) for number, name in enumerate("ABC")))
    blocks, flow = (element["Payload"] for element in data["SurveyElements"][:2])
    blocks[2]["Type"] = "Trash"
    del flow["Flow"][1:]
    assert q.convert(tmp_path, data)[1].ids == ("Q0",)
