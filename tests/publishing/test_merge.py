import shutil

import polars as pl
import pytest

import panelist
from panelist.dataset.calls.attempt import Attempt
from panelist.dataset.calls.journal import Journal
from panelist.dataset.schema import CALL
from tests.conftest import CALM
from tests.publishing.releases import by_prompt, people

TIMES = ["sent_at", "seconds"]


@pytest.fixture(autouse=True)
def steady(provider):
    provider.script = by_prompt


def shards(path, tmp_path, numbers, of):
    for number in numbers:
        panelist.run(path, tmp_path / f"s{number}", shard=(number, of))
    return [tmp_path / f"s{number}" for number in numbers]


def test_shards_give_exactly_one_run_and_resume(study, provider, tmp_path, out, cli):
    path = study(repeats=5, ask={"presentation": ["battery", "sequential"]})
    whole = panelist.run(path, tmp_path / "whole")
    parts = shards(path, tmp_path, (1, 2, 3), 3)
    assert "80 of 80 done" in cli("merge", *parts, "--out", out).out
    merged = panelist.open(out)
    assert merged.answers.equals(whole.answers) and merged.manifest == whole.manifest
    assert merged.calls.drop(TIMES).equals(whole.calls.drop(TIMES))
    assert panelist.run(path, out).outcome.requests == 0
    some = panelist.merge(parts[:2], tmp_path / "some")
    assert "remain" in some.notes[1]
    resumed = panelist.run(path, some.path)
    assert resumed.outcome.requests == panelist.open(parts[2]).calls.height
    assert resumed.answers.equals(whole.answers)


def test_shards_that_began_as_copies_of_a_pilot(study, tmp_path, out):
    panelist.run(study(), tmp_path / "s1")
    shutil.copytree(tmp_path / "s1", tmp_path / "s2")
    merged = panelist.merge(shards(study(repeats=4), tmp_path, (1, 2), 2), out)
    assert merged.answers.equals(panelist.run(study(repeats=4), tmp_path / "whole").answers)
    assert merged.calls.height == 16


def test_replies_in_a_killed_shards_journal_are_kept(study, tmp_path, out):
    path = study(repeats=3)
    parts = shards(path, tmp_path, (1, 2), 2)
    killed = panelist.open(parts[1])
    journal = Journal(parts[1] / "journal" / "killed.2of2.jsonl")
    for row in killed.calls.with_columns(pl.col("sent_at").cast(pl.Int64)).iter_rows(named=True):
        labels = {name: row.pop(name) for name in list(row) if name not in CALL}
        journal.append(Attempt(labels=labels, **row))
    journal.close()
    for table in ("answers", "calls"):
        killed.inventory.update(removing=parts[1].glob(f"{table}/*"))
        shutil.rmtree(parts[1] / table)
    assert panelist.merge(parts, out).calls.height == 12
    resumed = panelist.run(path, out)
    assert resumed.outcome.requests == 0 and resumed.answers.height == 36


def test_what_only_looks_like_shards_is_refused(study, tmp_path, out, cli):
    (first,) = shards(study(repeats=6), tmp_path, (1,), 2)
    (second,) = shards(study(repeats=6), tmp_path, (2,), 3)
    (third,) = shards(study({"params": {"top_p": 0.5}}, repeats=6), tmp_path, (3,), 3)
    for others, words in [
        ([second], "Shards do not overlap"),
        ([third], "different versions"),
        ([first], "named twice"),
        ([], "at least two"),
        ([second, "--labels", "a,a"], "2 different names"),
        ([second, "--labels", "a,b", "--column", "Mood"], "column already"),
    ]:
        result = cli("merge", first, *others, "--out", out)
        assert result.code == 2 and words in result.err and not out.exists()


def test_waves_and_people_stand_side_by_side(study, tmp_path, out):
    waves = [panelist.run(study(), tmp_path / name) for name in ("may", "june")]
    groups = [people(tmp_path, CALM, "here", Role=[1, 2]), people(tmp_path, CALM, "there")]
    merged = panelist.merge([*waves, *groups], out)
    counts = merged.sql(
        "SELECT dataset, count(DISTINCT respondent_id) FROM answers GROUP BY ALL ORDER BY ALL"
    )
    assert counts.rows() == [("here", 2), ("june", 4), ("may", 4), ("there", 2)]
    assert merged.wide()["respondent_id"].n_unique() == 12
    # The waves share their two personas, and the two Anns are not taken for one.
    assert merged.answers["persona_id"].n_unique() == 2 + 4
    assert merged.sql("FROM answers JOIN calls USING (call_id, attempt)").height == 24
    may = merged.scores.filter(pl.col("dataset") == "may")
    assert may["total"].equals(waves[0].scores["total"])
    assert merged.manifest.respondents == "mixed" and "coded differently" in merged.notes[1]
    assert len(panelist.describe(merged, by="dataset")) >= 4
    again = panelist.merge([merged, waves[0]], tmp_path / "again", column="batch")
    made = panelist.release(again, tmp_path / "rel", formats=())
    assert len(list(made.path.glob("study-*.yaml"))) == 3


def test_codings_are_never_mixed(study, tmp_path, out):
    model = panelist.run(study(), tmp_path / "model")
    shifted = CALM | {"options": {0: "None", 1: "Never", 2: "Sometimes", 3: "Often"}}
    reworded = CALM | {"items": [item | {"text": "Else."} for item in CALM["items"]]}
    for name, form, words in (("a", shifted, "codes or keys"), ("b", reworded, "other wording")):
        with pytest.raises(panelist.InputError, match=words):
            panelist.merge([model, people(tmp_path, form, name)], out)
    merged = panelist.merge([model, people(tmp_path, shifted | {"name": "calm0"})], out)
    assert list(merged.instruments) == ["calm", "calm0"] and "coded 1-3" in merged.notes[-1]


def test_a_killed_run_is_not_joined_without_its_last_replies(study, tmp_path, out):
    killed = panelist.run(study(), tmp_path / "killed")
    (killed.path / "journal" / "part.1of1.jsonl").touch()
    with pytest.raises(panelist.InputError, match="was killed"):
        panelist.merge([killed, people(tmp_path, CALM)], out)
    assert not out.exists()


def test_people_are_no_finished_calls(study, tmp_path, out):
    (half,) = shards(study(repeats=2), tmp_path, (1,), 2)
    merged = panelist.merge([half, people(tmp_path, CALM)], out)
    assert panelist.status(merged).remaining_calls == panelist.status(half).remaining_calls


def test_one_surveys_other_question_may_have_the_id_of_anothers_item(tmp_path, out):
    short = CALM | {"name": "short", "items": CALM["items"][:2]}
    merged = panelist.merge([people(tmp_path, CALM), people(tmp_path, short, "others")], out)
    assert merged.wide("calm")["Q3"].to_list() == [3, 1]
    assert merged.wide("short")["Q3"].to_list() == [3, 1]
