"""Blanks that a flow explains, and the draws that a table shows."""

import polars as pl
import pytest

import panelist
from tests.importing.test_types import qualtrics

YES_NO = {"type": "choice", "options": {1: "Yes", 2: "No"}}
SURVEY = panelist.Instrument(
    name="frames",
    options={1: "Low", 2: "Mid", 3: "High"},
    total=False,
    items=[
        {"id": "consent"} | YES_NO,
        {"id": "drives"} | YES_NO,
        {"id": "km", "type": "number", "if": "answers.drives == 1"},
        *({"id": name} for name in ("gain", "loss", "last")),
    ],
    flow=[
        "consent",
        {"end": True, "if": "answers.consent == 2"},
        "drives",
        "km",
        {"block": "arm", "pick": 1, "items": [
            {"block": "A", "items": [{"set": {"frame": "won"}}]},
            {"block": "B", "items": [{"set": {"frame": "lost"}}]},
        ]},
        {"if": "frame == 'won'", "items": ["gain"]},
        {"if": "frame == 'lost'", "items": ["loss"]},
        "last",
    ],
)  # fmt: skip
_ = None
TABLE = {
    "consent": [1, 1, 2, 1],
    "drives": [1, 2, _, _],
    "km": [_, _, _, _],
    "gain": [3, _, _, _],
    "loss": [_, 1, _, _],
    "last": [2, _, _, 1],
}
LETTERS = {"ok": "o", "missing": "m", "not_shown": "-"}


def statuses(data):
    rows = data.answers.group_by("respondent_id", maintain_order=True).agg("status")
    return ["".join(map(LETTERS.get, row)) for row in rows["status"]]


def test_a_blank_is_not_shown_only_where_the_flow_says_so(out):
    data = panelist.import_answers(pl.DataFrame(TABLE), out, instrument=SURVEY)
    # The last skipped what the condition needs, and shows no arm.
    assert statuses(data) == ["oomo-o", "oo--om", "o-----", "ommmmo"]
    assert data.wide().select("arm", "frame").rows() == [
        ("A", "won"),
        ("B", "lost"),
        (_, _),
        (_, _),
    ]
    assert list(data.manifest.factors) == ["arm", "frame"]
    state = panelist.status(data)
    assert (state.lost, state.not_shown) == ({"missing": 6}, 8)


@pytest.mark.parametrize(
    "columns",
    [
        {"Frame": ["won", "lost", _, "lost"]},
        {"arm_DO": ["A", "B", _, "B"]},
        {"arm_DO_A": [1, _, _, _], "arm_DO_B": [_, 1, _, 1]},
    ],
)
def test_embedded_data_or_display_orders_give_the_draw(out, columns):
    data = panelist.import_answers(pl.DataFrame(TABLE | columns), out, instrument=SURVEY)
    assert statuses(data)[3] == "omm-mo"
    assert data.wide().select("arm", "frame").row(3) == ("B", "lost")


def test_minus_99_tells_what_was_seen(tmp_path, out):
    seen = TABLE | {"drives": [1, 2, _, -99], "km": [-99, _, _, _], "loss": [_, 1, _, -99]}
    path = qualtrics(tmp_path / "q.csv", {name: ["", *cells] for name, cells in seen.items()})
    assert statuses(panelist.import_answers(path, out, instrument=SURVEY))[3] == "om--mo"


def test_an_answer_against_the_flow_is_kept_and_named(out):
    table = pl.DataFrame(TABLE | {"km": [_, 4, _, _]})
    data = panelist.import_answers(table, out, instrument=SURVEY)
    assert statuses(data)[1] == "ooo-om"
    assert "would not have asked for, first in row 2" in " ".join(data.manifest.source["notes"])


@pytest.mark.parametrize(
    ("name", "people", "not_shown", "levels"),
    [
        ("consumer_minimalism", 200, 0, {"order": [99, 101]}),
        ("default_eric", 600, 1200, {"FL_344": [299, 301]}),
        ("preference_redistribution", 1198, 0, {}),
        ("targeting_fairness", 357, 0, {"target": [178, 179]}),
    ],
)
def test_real_exports(shared, cli, tmp_path, out, name, people, not_shown, levels):
    folder = shared / "data" / "qualtrics"
    assert cli("init", tmp_path / "s", "--from", folder / f"{name}.qsf").code == 0
    data = panelist.import_answers(
        folder / f"{name}.csv", out, instrument=tmp_path / "s/survey.yaml"
    )
    state, wide = panelist.status(data), data.wide()
    assert not data.manifest.source["notes"]
    assert (state.respondents, state.not_shown) == (people, not_shown)
    assert {n: sorted(wide[n].value_counts()["count"]) for n in levels} == levels
