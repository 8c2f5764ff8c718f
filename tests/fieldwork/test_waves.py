"""Studies with waves, end to end on the loopback provider."""

import re
import zlib

import polars as pl
import pytest

import panelist
from panelist.analysis.samples.source import samples
from tests.batch_server import OpenAIServer
from tests.conftest import CALM

AGES = range(20, 24)
NEWS = {"news": {"good": "You won.", "bad": "You lost."}}
WAVES = {"pre": None, "after": {"prompt": "Time passed. {{ news }} You said {{ answers.Q1 }}."}}
MOOD = {
    "name": "mood",
    "options": {1: "Low", 2: "High"},
    "items": [
        {"id": "M1", "text": "Your mood?"},
        {"id": "M2", "text": "Why {{ answers.M1 }}?", "if": "answers.M1 == 2"},
    ],
}
GLAD = {"id": "Q1", "text": "I am glad."}
KEPT = ["persona_id", "wave", "instrument", "item", "score", "status"]


def age_in(asked):
    return int(re.search(r"Age (\d+)", asked.prompt)[1])


def truth(asked):
    """Odd ages answer 2 and even ones 1. Good news adds one."""
    score = 1 + age_in(asked) % 2 + ("You won" in asked.prompt and len(asked.options) > 2)
    return re.sub(r"Reply \d+", "Because", asked.answer(score))


@pytest.fixture
def panel(study, provider):
    provider.script = truth
    keys = {
        "personas": [{"age": age} for age in AGES],
        "prompt": "Age {{ persona.age }}.",
        "factors": NEWS,
        "between": ["news"],
        "waves": WAVES,
    }
    return lambda model=None, **changes: study(model, **keys | changes)


def later(provider, age=21):
    own = (a for a in provider.asked if age_in(a) == age and "Time passed" in a.prompt)
    return next(own).body["messages"]


@pytest.mark.parametrize(
    ("memory", "roles", "recalls"),
    [("conversation", 4, "Because"), ("answers", 2, "You answered"), ("none", 2, None)],
)
def test_a_later_wave_remembers_what_it_should(panel, provider, out, memory, roles, recalls):
    data = panelist.run(panel(memory=memory), out)
    messages = later(provider)
    assert len(messages) == roles and messages[0] == {"role": "system", "content": "Age 21."}
    assert "You said Sometimes." in messages[-1]["content"]
    for words in ("Because", "You answered"):
        assert (words in str(messages)) == (words == recalls)
    assert sum("You won" in a.prompt or "You lost" in a.prompt for a in provider.asked) == 4
    assert data.answers["wave"].to_list() == (["pre"] * 3 + ["after"] * 3) * 4
    assert data.wide()["wave"].to_list() == ["pre", "after"] * 4
    assert data.scores["wave"].to_list() == ["pre", "pre", "after", "after"] * 4
    assert data.scores["total"].null_count() == 0
    assert dict(data.calls["wave"].value_counts().rows()) == {"pre": 4, "after": 4}
    state = panelist.status(data)
    assert (state.respondents, state.finished_calls, state.remaining_calls) == (4, 8, 0)
    assert state.cells["wave"].to_list() == ["pre", "after"] * 4


def test_a_prompt_names_waves_totals_and_instruments(panel, provider, out):
    other = CALM | {"name": "other"}
    prompt = (
        "Time passed. {{ waves.a.answers.Q1 }}/{{ answers.calm.Q1 }}/{{ answers.other.Q1 == 3 }}/"
        "{{ waves.a.scores.sleep }}/{{ scores.other.calm }}/{{ answers.M2 | default('no') }}"
    )
    waves = {
        "a": {"instruments": ["calm", MOOD]},
        "b": {"instruments": ["calm", other], "prompt": "You won."},
        "c": {"instruments": "mood", "prompt": prompt},
    }
    panelist.run(panel(waves=waves, memory="none", personas=[{"age": 20}, {"age": 21}]), out)
    assert "Never/Sometimes/False/1/4/no\n" in later(provider, 20)[-1]["content"]
    assert any("Sometimes/Often/True/2/4/High\n" in asked.prompt for asked in provider.asked)


@pytest.mark.parametrize("memory", ["conversation", "none"])
def test_adding_a_wave_buys_only_that_wave(panel, out, memory):
    both = {"instruments": [CALM, MOOD], "ask": {"option_order": "shuffled"}}
    first = panelist.run(panel(**both, waves=None, factors=None, between=None), out)
    ids = set(first.calls["call_id"])
    assert "wave" not in first.answers and len(ids) == 10
    waves = {"pre": None, "post": {"instruments": ["calm"], "prompt": "{{ news }}"}}
    path = panel(**both, waves=waves, memory=memory)
    assert panelist.plan(path, out).bought == 10
    second = panelist.run(path, out)
    assert second.outcome.requests == 4
    assert set(second.calls.filter(wave="pre", current=True)["call_id"]) == ids
    waves |= {"same": {"instruments": ["calm"]}, "again": {"instruments": ["calm"]}}
    third = panelist.run(panel(**both, waves=waves, memory=memory), out)
    assert third.outcome.requests == 8 and third.answers.height == 4 * (5 + 3 * 3)
    assert panelist.run(path.with_name("study.yaml"), out).outcome.requests == 0


def test_an_edit_buys_nothing_that_comes_out_the_same(panel, out):
    keys = {"waves": WAVES, "memory": "none"}
    before = panelist.run(panel(instruments=[MOOD, CALM], **keys), out).answers
    edited = MOOD | {"instructions": "Be frank."}
    data = panelist.run(panel(instruments=[edited, CALM], **keys), out, yes=True)
    assert data.outcome.requests == 12 and data.answers[KEPT].equals(before[KEPT])
    assert data.calls["attempt"].max() == 1 and data.calls["current"].sum() == 20


@pytest.mark.parametrize("memory", ["conversation", "none"])
def test_a_lost_answer_loses_the_wave_that_needs_it_until_a_retry(panel, provider, out, memory):
    def flaky(asked):
        return "No." if age_in(asked) == 20 and "Q1" in asked.items else truth(asked)

    provider.script = flaky
    waves = {"pre": {"instruments": ["calm", MOOD]}, "after": WAVES["after"]}
    path = panel(waves=waves | {"last": {"instruments": ["mood"]}}, memory=memory, reasks=0)
    own = panelist.run(path, out).answers.filter(age=20)
    assert own.filter(wave="after")["status"].to_list() == ["not_reached"] * 3
    assert own.filter(wave="last")["status"][0] == ("ok" if memory == "none" else "not_reached")
    assert not any(age_in(a) == 20 and "Time passed" in a.prompt for a in provider.asked)
    assert panelist.status(out).remaining_calls == 0
    provider.script = truth
    data = panelist.run(path, out, retry="failed")
    assert data.outcome.requests == (2 if memory == "none" else 3)
    assert set(data.answers["status"]) == {"ok", "not_shown"} and data.answers.height == 40
    assert "You said Never." in later(provider, 20)[-1]["content"]


@pytest.mark.parametrize("presentation", ["sequential", "single"])
def test_it_resumes_anywhere_and_on_shards(panel, provider, out, tmp_path, presentation):
    path = panel({"price": {"input": 0, "output": 20}}, ask={"presentation": presentation})
    whole = panelist.run(path, tmp_path / "whole")
    assert whole.outcome.requests == panelist.plan(path).calls == 24
    stopped = panelist.run(path, out, budget=0.012, concurrency=1)
    assert 0 < stopped.outcome.requests < 24
    for shard in ("1/2", "2/2"):
        data = panelist.run(path, out, shard=shard)
    assert len(provider.asked) == 48
    assert data.answers.drop("attempt").equals(whole.answers.drop("attempt"))


def test_each_wave_is_a_round_of_batches(panel, out, monkeypatch):
    monkeypatch.setattr("panelist.engine.batches.runner.FIRST_POLL", 0.001)
    server = OpenAIServer()
    server.script = truth
    try:
        path = panel({"base_url": server.url, "backend": "openai"}, instruments=[CALM, MOOD])
        data = panelist.run(path, out, batch=True)
    finally:
        server.close()
    assert data.answers.height == 40 and set(data.answers["status"]) == {"ok", "not_shown"}
    assert data.calls.height == 20 and data.calls.filter(wave="after")["batch_id"].count() == 10


def test_a_respondent_who_is_shown_nothing_has_rows_in_every_wave(panel, out):
    item = {"id": "Q1", "text": "Retired?", "if": "persona.age > 21"}
    waves = {"pre": None, "after": None}
    data = panelist.run(panel(instruments=[CALM | {"items": [item]}], waves=waves), out)
    assert data.outcome.requests == 4
    assert data.answers.sort("age")["status"].to_list() == ["not_shown"] * 4 + ["ok"] * 4


def test_plan_prices_the_memory_and_shows_the_later_prompt(panel):
    plans = {m: panelist.plan(panel(memory=m)) for m in ("none", "answers", "conversation")}
    tokens = [plan.estimates[0].input_tokens[1] for plan in plans.values()]
    assert tokens == sorted(set(tokens))
    first, second = plans["conversation"].examples
    assert (first.labels["wave"], second.labels["wave"]) == ("pre", "after")
    assert "Time passed." in second.messages[-1].content and not plans["none"].warnings


def test_the_default_prompt_keeps_a_later_wave_s_factor_back(panel):
    first, second = panelist.plan(panel(prompt=None, memory="none")).examples
    assert not re.search("You (won|lost)", str(first.messages))
    assert len(re.findall("You (won|lost)", str(second.messages))) == 1


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("{{ answers.M1 }}", "not asked before it"),
        ("{{ answers.Q9 }}", "no item 'Q9'"),
        ("{{ scores.calmm }}", "no subscale 'calmm'"),
        ("{{ waves.b.answers.Q1 }}", "does not come before it"),
        ("{{ waves.z.answers.Q1 }}", "no wave 'z'"),
        ("{{ answers }}", "names no item"),
        ("{% if answers.Q1 == 3 %}{{ nws }}{% endif %}", "'nws' is no factor"),
        ("{{ persona.town }}", "no 'town'"),
    ],
)
def test_plan_finds_a_mistake_in_a_prompt(panel, prompt, words):
    with pytest.raises(panelist.InputError, match=words):
        panelist.plan(panel(waves={"a": None, "b": {"instruments": [MOOD], "prompt": prompt}}))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"personas": [{"Wave": 1}, {"Wave": 2}]}, "already a column"),
        ({"instruments": None}, "'pre' has no `instruments`"),
        ({"waves": None, "memory": "none"}, "there are none"),
        ({"instruments": [CALM, CALM | {"name": "other"}]}, "each have one"),
        ({"instruments": [CALM, MOOD], "ask": {"only": "mood"}}, "does not ask calm"),
        ({"ask": {"format": "logprobs", "presentation": "single"}}, "memory: answers"),
    ],
)
def test_plan_refuses_what_cannot_be_asked(panel, keys, words):
    with pytest.raises(panelist.InputError, match=words):
        panelist.plan(panel(**keys))


def test_a_planted_change_comes_back(panel, provider, out):
    def planted(asked):
        """Everybody gains one point on the item, and those with good news two more."""
        noise = zlib.crc32(asked.prompt.encode()) % 3
        change = ("Time passed" in asked.prompt) + 2 * ("You won" in asked.prompt)
        return asked.answer(1 + age_in(asked) % 3 + noise + change)

    provider.script = planted
    joy = {"name": "joy", "options": dict.fromkeys(range(1, 10), ""), "items": [GLAD]}
    people = [{"age": age} for age in range(20, 60)]
    data = panelist.run(panel(instruments=[joy], personas=people), out)
    (result,) = panelist.effects(data)
    (change,) = result.interactions
    assert change.low < -2 < change.high and change.p < 0.001
    assert [e.reference for e in result.effects if e.factor == "wave"] == ["pre"]
    arms = panelist.compare(data, factor="news")
    assert [(one.group["wave"], one.p < 0.01) for one in arms] == [("pre", False), ("after", True)]
    (waves,) = panelist.compare(data, factor="wave")
    assert waves.n == 40 and waves.p < 0.001 and [x.level for x in waves.levels] == ["pre", "after"]
    assert [(s.group["wave"], s.n) for s in samples(data)] == [("pre", 40), ("after", 40)]
    table = samples(data.wide(), instrument=data.instrument())
    assert {one.group["wave"]: one.n for one in table} == {"pre": 40, "after": 40}
    polls = panelist.topline(data, pool=["news"])
    assert [(one.group["wave"], one.n) for one in polls] == [("pre", 40), ("after", 40)]


def test_one_persona_s_repeats_are_paired_across_waves(panel, provider, out):
    firsts = iter(range(0, 36, 3))

    def steady(asked):
        """Respondents differ widely. Each gains a point or two on its own first answer."""
        said = re.search(r"You said (\d+)", asked.prompt)
        return asked.answer(int(said[1]) + 1 + int(said[1]) % 2 if said else next(firsts))

    provider.script = steady
    joy = {"name": "joy", "options": dict.fromkeys(range(45), ""), "items": [GLAD]}
    waves = {"pre": None, "after": {"prompt": "You said {{ answers.Q1 }}."}}
    keys = {"personas": [{"age": 20}], "factors": None, "between": None, "repeats": 12}
    data = panelist.run(panel(instruments=[joy], waves=waves, **keys), out)
    (result,) = panelist.compare(data, factor="wave")
    assert result.scope == "prompts" and result.p < 0.001 and result.test.startswith("paired")


def test_a_release_and_a_merge_keep_the_waves(panel, out, tmp_path):
    people = [{"age": age, "town": f"Town{age}", "code": f"Secret{age}"} for age in AGES]
    waves = {"pre": None, "after": {"prompt": "{{ news }} You move to {{ persona.town }}."}}
    open_one = CALM | {"redistribute": True}
    data = panelist.run(panel(instruments=[open_one], personas=people, waves=waves), out)
    panelist.release(data, tmp_path / "public")
    public = panelist.open(tmp_path / "public")
    assert "town" in public.answers and "code" not in public.answers
    assert public.scores["wave"].equals(data.scores["wave"])
    assert public.answers["respondent_id"].n_unique() == 4
    again = panelist.plan(tmp_path / "public" / "study.yaml", out)
    assert again.calls == 8 and "waves (2)" in again.design
    plain = panelist.run(panel(instruments=[open_one], waves=None), tmp_path / "plain")
    panelist.merge([data.path, plain.path], tmp_path / "both", labels=["a", "b"])
    found = samples(tmp_path / "both")
    assert [(s.group["wave"], s.n) for s in found] == [("pre", 4), ("after", 4), (None, 4)]


def test_a_release_withholds_wording_that_a_later_wave_remembers(panel, out, tmp_path):
    waves = {"pre": None, "after": {"instruments": [MOOD | {"redistribute": True}]}}
    panelist.release(panelist.run(panel(waves=waves), out), tmp_path / "public")
    calls = panelist.open(tmp_path / "public").calls
    assert calls.filter(pl.col("messages").is_not_null()).is_empty()
