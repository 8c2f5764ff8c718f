"""Running again buys only what is missing."""

import pytest

import panelist
from panelist.dataset.integrity.inventory import list_files
from panelist.files import bundled
from tests.conftest import CALM
from tests.provider import completion


def bought(path, out, **options):
    return panelist.run(path, out, **options).outcome.requests


def test_settings_are_part_of_a_call_and_operations_are_not(study, out, provider):
    assert bought(study({"params": {"temperature": 1}}), out) == 4
    same = {"params": {"temperature": 1.0, "max_tokens": 999}, "price": {"input": 1, "output": 1}}
    assert bought(study(same | {"requests_per_minute": 6000}), out, concurrency=3) == 0
    assert bought(study({"params": {"temperature": 0.5}}), out, yes=True) == 4
    assert bought(study({"params": {"temperature": 1, "top_p": 0.9}}), out, yes=True) == 4
    assert bought(study({"name": "other"}), out, yes=True) == 4
    assert bought(study(ask={"format": "json"}), out, yes=True) == 4
    elsewhere = provider.url.replace("127.0.0.1", "localhost")
    assert bought(study({"base_url": elsewhere, "params": {"temperature": 1}}), out, yes=True) == 4
    assert bought(study({"server": "lab"}), out, yes=True) == 4
    assert bought(study({"server": "lab", "base_url": elsewhere}), out) == 0


def test_an_edit_buys_the_difference_and_undoing_it_buys_nothing(study, out):
    assert bought(study(repeats=2), out) == 8
    original = panelist.open(out).answers.sort("call_id", "item")
    assert bought(study(repeats=3), out) == 4
    moods = {"mood": {"new": "All is new.", "good": "All is well.", "bad": "All is lost."}}
    assert bought(study(repeats=3, factors=moods), out) == 6
    edited = [{"role": "student"}, {"role": "dean"}]
    assert bought(study(repeats=3, factors=moods, personas=edited), out) == 9
    data = panelist.open(out)
    assert set(data.answers["role"]) == {"student", "dean"} and data.answers.height == 54
    assert set(data.calls.filter(current=False)["role"]) == {"professor"}
    assert bought(study(repeats=2), out) == 0
    assert data.answers.sort("call_id", "item").equals(original)
    assert data.calls.height == 27 and len(list(out.glob("answers/*"))) == 1


def test_new_labels_and_keys_apply_to_stored_replies(study, out):
    bought(study(), out)
    items = [item | {"reverse": True} for item in CALM["items"]]
    moods = {"mood": {"up": "All is well.", "down": "All is lost."}}
    assert (
        bought(study({"label": "m"}, factors=moods, instruments=[CALM | {"items": items}]), out)
        == 0
    )
    data = panelist.open(out)
    assert set(data.answers["keyed_score"]) == {3}
    assert set(data.calls.select("mood", "model").rows()) == {("up", "m"), ("down", "m")}


def test_superseding_most_replies_needs_a_yes(study, out, cli, provider):
    before = panelist.run(study(), out).answers
    result = cli("run", study(prompt="Be a {{ persona.role }}. {{ mood }}"), "--out", out)
    assert result.code == 2 and "4 of the 4" in result.err and "--yes" in result.err
    assert len(provider.asked) == 4 and panelist.open(out).answers.equals(before)


def test_truncated_calls_alone_are_asked_again_with_a_higher_limit(study, out, provider):

    def script(asked):
        cut = "lost" in asked.prompt and asked.body["max_tokens"] < 500
        return completion("Q1: 1: Beca", "length") if cut else None

    provider.script = script
    path = study({"max_tokens": 100}, personas=[{"role": "x"}], repeats=5, reasks=0)
    assert bought(path, out) == 10
    assert bought(path, out, max_tokens=900) == 0
    assert bought(path, out, retry="refused") == 0
    assert bought(path, out, retry="truncated", max_tokens=900) == 5
    limits = panelist.open(out).sql(
        "SELECT a.mood, a.status, max_tokens, count(*) FROM answers a "
        "JOIN calls USING (call_id, attempt) GROUP BY ALL ORDER BY ALL"
    )
    assert limits.rows() == [("bad", "ok", 900, 15), ("good", "ok", 100, 15)]


def test_a_dataset_pins_the_bundled_files_that_it_began_with(study, out, tmp_path):
    path = study(instruments=["gad7"])
    bought(path, out)
    # As if this dataset had begun under a release with another wording.
    pin = out / "study/bundled/instruments/gad7.yaml"
    assert pin.read_bytes() == (bundled.ROOT / "instruments/gad7.yaml").read_bytes()
    pin.write_text(pin.read_text().replace("Trouble relaxing", "Older wording"))
    with pytest.raises(panelist.InputError, match=r"gad7\.yaml is damaged"):
        bought(path, out, yes=True)
    list_files(out)
    with pytest.raises(panelist.InputError, match="supersede"):
        bought(path, out)
    assert bought(path, out, yes=True) == 4
    assert "Older wording" in panelist.open(out).calls.filter("current")["messages"][0]
    assert bought(path, out) == 0


def test_shards_give_exactly_the_respondents_of_one_run(study, out, tmp_path):
    path = study(repeats=10)
    whole = panelist.run(path, tmp_path / "whole").answers["respondent_id"].sort()
    parts = [bought(path, out, shard=f"{number}/3") for number in (2, 3, 1)]
    assert sum(parts) == 40 and min(parts) > 0
    assert panelist.open(out).answers["respondent_id"].sort().equals(whole)
    assert bought(path, out) == 0


def test_a_finished_study_is_not_walked_again(study, out, monkeypatch):
    panelist.run(study(), out)
    monkeypatch.setattr("panelist.design.prompts.grid.Grid.walk", lambda grid: iter([None]))
    assert panelist.run(study(), out).done and panelist.plan(study(), out, examples=0).bought == 4
