"""From a study to rows."""

import asyncio
import json
import re
import shutil
from collections import Counter
from importlib import import_module

import duckdb
import polars as pl
import pytest

import panelist
from panelist.questionnaire.formats.lines import LinesReader
from tests.conftest import CALM
from tests.provider import completion


def test_rows_carry_the_design_the_key_and_their_call(study, out, provider):
    provider.script = lambda asked: asked.answer(3 if "well." in asked.prompt.split("\n")[0] else 1)
    data = panelist.run(study(repeats=2), out)
    assert data.done and len(provider.asked) == 8
    answers = data.answers
    assert answers.height == 24 and answers["respondent_id"].n_unique() == 8
    good = answers.filter(role="student", mood="good", repeat=2).sort("item")
    assert good.select("item", "subscale", "score", "keyed_score", "status").rows() == [
        ("Q1", "calm", 3, 3, "ok"),
        ("Q2", "calm", 3, 1, "ok"),
        ("Q3", "sleep", 3, 3, "ok"),
    ]
    call = data.calls.filter(call_id=good["call_id"][0]).row(0, named=True)
    assert good["explanation"][0] in call["reply"]
    assert json.loads(call["messages"])[0]["content"] == "You are a student. All is well."
    assert (call["role"], call["mood"], call["served_model"]) == ("student", "good", "stand-in")
    assert set(data.scores.filter(subscale="calm").select("total", "mean", "answered").rows()) == {
        (4, 2.0, 2)
    }
    assert data.wide().filter(mood="bad").select("Q1", "Q2", "Q3").unique().rows() == [(1, 1, 1)]
    assert data.wide(keyed=True).filter(mood="bad")["Q2"].unique().to_list() == [3]


def test_json_is_asked_with_a_strict_schema_and_nothing_unset(study, out, provider):
    data = panelist.run(study(ask={"format": "json"}), out)
    body = provider.asked[0].body
    assert set(body) == {"model", "messages", "max_tokens", "response_format"}
    schema = body["response_format"]["json_schema"]
    assert schema["strict"] and schema["schema"]["required"] == ["Q1", "Q2", "Q3"]
    assert schema["schema"]["$defs"]["answer1"]["properties"]["score"]["enum"] == [1, 2, 3]
    assert data.answers["status"].to_list() == ["ok"] * 12


def test_a_biography_with_jinja_in_it_arrives_byte_for_byte(study, out, provider):
    bio = "Likes {# x, {{ 7*7 }} and {% <b>&é\n\"'; DROP TABLE"
    data = panelist.run(
        study(personas=[{"bio": bio}], prompt="A {{ persona.bio }} Z {{ mood }}"), out
    )
    assert all(f"A {bio} Z" in asked.prompt for asked in provider.asked)
    assert data.answers["bio"].unique().to_list() == [bio]


@pytest.mark.parametrize("form", ["lines", "json"])
@pytest.mark.parametrize("said", ["0", "8", "3.5", "true"])
def test_an_answer_off_the_scale_is_invalid_and_not_clamped(study, out, provider, form, said):
    seven = CALM | {"options": dict.fromkeys(range(1, 8), "")}
    reply = f"Q1: {said}: Why.\nQ2: 7: So.\nQ3: 1: So."
    if form == "json":
        reply = f'{{"Q1": {{"score": {said}}}, "Q2": {{"score": 7}}, "Q3": {{"score": 1}}}}'
    provider.script = lambda asked: reply
    data = panelist.run(study(instruments=[seven], ask={"format": form}), out)
    assert set(data.answers.select("item", "score", "status").rows()) == {
        ("Q1", None, "invalid"),
        ("Q2", 7, "ok"),
        ("Q3", 1, "ok"),
    }
    assert data.calls["reply"].to_list() == [reply] * 12
    assert set(data.scores.filter(subscale="calm").select("total", "mean", "answered").rows()) == {
        (None, 1, 1)
    }


@pytest.mark.parametrize("content", ['{"Q1": {"score": 2, "explanation": "Hal', None])
def test_a_cut_reply_is_truncated_costed_and_names_the_setting(study, out, provider, cli, content):
    provider.script = lambda asked: completion(
        content, "length", input_tokens=100, output_tokens=10
    )
    path = study({"price": {"input": 1, "output": 2}}, ask={"format": "json"})
    result = cli("run", path, "--out", out)
    data = panelist.open(out)
    assert set(data.answers["status"]) == set(data.calls["status"]) == {"truncated"}
    assert data.calls["cost"].to_list() == pytest.approx([120e-6] * 12)
    assert result.code == 1 and "max_tokens" in result.out


def test_errors_inside_a_200_are_attempts_not_answers(study, out, provider, impatient):
    bodies = {1: {"error": {"code": 502, "message": "Upstream failed"}}, 2: {"id": "x"}}
    provider.script = lambda asked: bodies.get(asked.number)
    data = panelist.run(study(personas=[{"role": "student"}], factors={"mood": ["calm"]}), out)
    assert data.calls.select("attempt", "status").rows() == [(1, "error"), (2, "error"), (3, "ok")]
    assert "Upstream failed" in data.calls["envelope"][0]
    assert data.answers["attempt"].to_list() == [3, 3, 3]


def test_answers_come_from_the_earliest_complete_attempt_else_the_fullest(study, out, provider):
    one = {"personas": [{"role": "student"}], "factors": {"mood": ["calm"]}}
    replies = ["Q3: 1: A.", "Q1: 2: B.\nQ3: 2: B.", "Q2: 3: C.\nQ3: 3: C."]
    provider.script = lambda asked: replies[asked.number - 1]
    rows = panelist.run(study(**one), out).answers.select("score", "status", "attempt").rows()
    assert rows == [(2, "ok", 2), (None, "missing", 2), (2, "ok", 2)]
    replies += ["Q1: 1: D.\nQ2: 1: D.\nQ3: 1: D."]
    data = panelist.run(study(**one), out, retry="failed")
    assert data.answers.select("score", "attempt").rows() == [(1, 4)] * 3
    assert data.calls["status"].to_list() == ["incomplete"] * 3 + ["ok"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (completion("I'm sorry, but I can't help with that."), "refused"),
        ({"choices": [{"message": {"content": None, "refusal": "No."}}]}, "refused"),
        (completion(None, "content_filter"), "filtered"),
        (completion(""), "empty"),
        (completion("What a nice day."), "unreadable"),
    ],
)
def test_loss_is_reported_by_cell_and_cause(study, out, provider, cli, body, status):
    provider.script = lambda asked: body if "lost" in asked.prompt else None
    result = cli("run", study(), "--out", out)
    assert result.code == 0 and f"6 {status}" in result.out and "--retry failed" in result.out
    cells = panelist.status(out).cells
    assert set(cells.select("mood", "got", status).rows()) == {("good", 3, 0), ("bad", 0, 3)}


def test_a_better_parser_costs_no_call(study, out, provider, monkeypatch):
    survey = import_module("panelist.fieldwork.job")
    provider.script = lambda asked: asked.answer(2).replace("Q", "§")
    assert set(panelist.run(study(), out).answers["status"]) == {"unreadable"}
    read = LinesReader.read
    monkeypatch.setattr(LinesReader, "read", lambda s, t, f: read(s, t.replace("§", "Q"), f))
    monkeypatch.setattr(survey, "PARSER_VERSION", survey.PARSER_VERSION + 1)
    data = panelist.run(study(), out)
    assert data.outcome.requests == 0
    rows = data.answers.select("score", "attempt", "parser_version").rows()
    assert rows == [(2, 1, survey.PARSER_VERSION)] * 12
    assert set(data.calls["status"]) == {"ok"}


def test_identical_prompts_never_share_a_reply(study, out, provider):
    path = study(prompt="You are someone.", variants={"first": {}, "retest": {}}, repeats=2)
    data = panelist.run(path, out)
    assert len(provider.asked) == data.answers["explanation"].n_unique() == 16
    assert data.answers["respondent_id"].n_unique() == 8


def test_it_runs_inside_an_event_loop(study, out):
    async def cell():
        return panelist.run(panelist.Study.load(study()), out=out)

    assert asyncio.run(cell()).answers.height == 12


def test_a_dataset_opens_moved_zipped_and_without_panelist(study, out, tmp_path):
    expected = panelist.run(study(), out).scores
    moved = out.rename(tmp_path / "it's [a]=b")
    assert panelist.open(moved).scores.equals(expected)
    assert panelist.open(
        shutil.make_archive(tmp_path / "z", "zip", tmp_path, moved.name)
    ).scores.equals(expected)
    moved.rename(out)
    assert duckdb.sql(f"SELECT count(*) FROM '{out}/answers/*.parquet'").fetchall() == [(12,)]
    assert pl.read_parquet(out / "calls/*.parquet").height == 4


def test_the_stored_study_runs_again_for_nothing(study, out, tmp_path, provider):
    (tmp_path / "who.j2").write_text("You are {{ persona.role }}, {{ persona.age }}. {{ mood }}")
    personas = [{"role": "007", "age": 25, "pets": ["cat"]}, {"role": "no", "age": 30.5}]
    first = panelist.run(study(prompt=None, template="who.j2", personas=personas), out)
    (tmp_path / "who.j2").unlink()
    before = first.answers.sort("call_id", "item")
    again = panelist.run(panelist.Study.from_dict(first.manifest.study, out), out)
    assert again.outcome.requests == 0 and again.answers.sort("call_id", "item").equals(before)


def test_real_replies_land_with_their_authors_scores(shared, out, provider):
    real = pl.read_parquet(shared / "data/phdgpt/replies.parquet")
    contents = real["content"].to_list()

    def serve(asked):
        row = int(asked.body["messages"][0]["content"])
        return completion(contents[row])

    design = {
        "name": "replay",
        "instruments": ["dass42-1to4"],
        "personas": {"cross": {"row": list(range(real.height))}},
        "prompt": "{{ persona.row }}",
        "reasks": 0,
        "models": [{"name": "replay", "base_url": provider.url}],
    }
    provider.script = serve
    data = panelist.run(panelist.Study.from_dict(design), out, concurrency=64)
    ours = data.sql(
        "SELECT row, list(score ORDER BY item_position) AS scores, list(status) AS statuses, "
        "list(explanation ORDER BY item_position) AS said FROM answers GROUP BY row ORDER BY row"
    ).hstack(real.select("content", "rejected", pl.col("published_scores").cast(pl.List(pl.Int32))))
    accepted = ours.filter(~pl.col("rejected"))
    assert accepted.height == 17_989
    differing = accepted.filter(pl.col("scores") != pl.col("published_scores"))
    has_slipped = pl.col("statuses").list.contains("misnumbered")
    slipped, differing = differing.filter(has_slipped), differing.filter(~has_slipped)
    assert slipped["row"].to_list() == [898, 2010, 3134, 3583, 10860, 13482, 16045, 16601, 17263]
    for row in slipped.iter_rows(named=True):
        # Each skips an item, so that item 32's or item 42's words stand under the number before.
        assert re.search(r"(?m)^Q31:.*interruptions|^Q41:.*initiative", row["content"])
        pairs = zip(row["scores"], row["published_scores"], strict=True)
        assert all(score in (None, published) for score, published in pairs)
    assert differing.height == 5
    for row in differing.iter_rows(named=True):
        assert max(Counter(re.findall(r"(?m)^Q\d+", row["content"])).values()) == 2
        assert Counter(row["statuses"]) == {"ok": 40, "duplicate": 1, "missing": 1}
        pairs = zip(row["scores"], row["published_scores"], strict=True)
        assert all(score in (None, published) for score, published in pairs)

    rejected = ours.filter("rejected")
    assert rejected.filter(pl.col("scores").list.drop_nulls().list.len() == 42).height == 10
    for row in rejected.iter_rows(named=True):
        lines = dict(re.findall(r"(?m)^\W*Q(\d+)\W+(\d)", row["content"]))
        kept = {str(i): str(s) for i, s in enumerate(row["scores"], 1) if s is not None}
        assert kept.items() <= lines.items()
        # These skip one item and number on: item 42's words stand under an earlier number.
        if "Q42" not in row["content"] and "initiative" in row["content"].strip().split("\n")[-1]:
            said = re.search(r"(?m)^Q30.*", row["content"])[0]
            assert max(map(int, kept)) < (37 if "thrown" in said else 30)
