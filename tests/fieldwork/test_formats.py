"""Free text, log-probabilities, stated distributions and similarity to anchors."""

import json
import math

import numpy as np
import pytest

import panelist
from panelist.errors import InputError
from tests.conftest import CALM
from tests.provider import completion

LOGPROBS = {"presentation": "single", "format": "logprobs"}
CHANCES = {"Never": 0.6, "Sometimes": 0.3, "Often": 0.0}
ANCHORS = {
    1: "That never happened.",
    2: "That happened now and then.",
    3: "That was so all the time.",
}


def with_logprobs(*positions):
    """A completion from each position's {token: probability}; the first token is the one said."""
    tokens = [
        [{"token": t, "logprob": math.log(p) if p else -9999} for t, p in chances.items()]
        for chances in positions
    ]
    body = completion("".join(top[0]["token"] for top in tokens), "length")
    body["choices"][0]["logprobs"] = {"content": [top[0] | {"top_logprobs": top} for top in tokens]}
    return body


def weighed(asked):
    chances = {str(number): CHANCES[label] for number, label in asked.options.items()}
    return with_logprobs({"I": 0.1} | chances)


def stated(asked):
    chances = {"Never": 67, "Sometimes": 33, "Often": 0}
    given = {"probabilities": {str(n): chances[label] for n, label in asked.options.items()}}
    return json.dumps(dict.fromkeys(asked.items, given | {"explanation": "Mostly not."}))


@pytest.mark.parametrize(
    ("ask", "script", "stored"),
    [(LOGPROBS, weighed, [0.6, 0.3, 0]), ({"format": "distribution"}, stated, [0.67, 0.33, 0])],
)
def test_scores_are_drawn_from_probabilities_whatever_the_order_of_arrival(
    study, tmp_path, provider, ask, script, stored
):
    provider.script = script
    ask = ask | {"option_order": "shuffled", "renumber": True}

    def run(name, repeats, **options):
        data = panelist.run(study(ask=ask, repeats=repeats), tmp_path / name, **options)
        return data.answers.sort("respondent_id", "item")

    whole = run("a", 25, concurrency=1)
    assert np.allclose(whole["probabilities"].to_list(), stored)
    assert set(whole["score"]) == {1, 2}
    assert (whole["score"] == 1).mean() == pytest.approx(2 / 3, abs=0.09)
    run("b", 10)
    assert run("b", 25)["score"].equals(whole["score"])


@pytest.mark.parametrize(
    ("reply", "status", "mass"),
    [
        (with_logprobs({" 1": 0.4, "1": 0.3, "2": 0.2, "12": 0.1}), "ok", 0.9),
        (with_logprobs({" ": 0.9, "2": 0.1}, {"1": 0.5, "3": 0.5}), "ok", 1.0),
        (with_logprobs({"**": 0.01, "I": 0.99}, {"1": 1}), "low_mass", 0.01),
        (with_logprobs({"1": 0.6, "2": 0.4}, {"<|im_end|>": 1}), "ok", 1.0),
        (with_logprobs({"1": 0.2, "I": 0.8}), "low_mass", 0.2),
        ("1", "no_logprobs", None),
    ],
)
def test_the_mass_on_the_options_is_kept_and_too_little_is_refused(
    study, out, provider, reply, status, mass
):
    provider.script = lambda asked: reply
    data = panelist.run(study(ask=LOGPROBS, reasks=0), out, keep_going=True)
    found = data.sql(
        "SELECT status, avg(list_sum(probabilities)), count(score) FROM answers GROUP BY 1"
    )
    assert found.rows() == [(status, mass and pytest.approx(mass), 12 * (status == "ok"))]
    assert provider.asked[0].body["logprobs"] is True


@pytest.mark.parametrize(
    "chances",
    [
        {"1": 0.5, "2": 0.3, "3": 0},
        {"1": 0.5, "2": 0.5},
        {"1": 0.5, "2": 0.25, "3": 0.25, "4": 0},
        {"1": 1.5, "2": -0.5, "3": 0},
        {"1": True, "2": 0, "3": 0},
    ],
)
def test_what_is_no_distribution_gives_no_score(study, out, provider, chances):
    provider.script = lambda asked: json.dumps(
        {name: {"probabilities": chances} for name in asked.items}
    )
    answers = panelist.run(study(ask={"format": "distribution"}, reasks=0), out).answers
    assert set(answers.select("status", "score").rows()) == {("invalid", None)}


def test_free_text_is_mapped_back_in_a_conversation(study, out, provider):
    provider.script = lambda asked: "Often. It was that kind of week."
    ask = {"presentation": "sequential", "format": "text", "option_order": "reversed"}
    answers = panelist.run(study(ask=ask | {"renumber": True}), out).answers
    assert set(answers.select("score", "explanation").rows()) == {(3, provider.script(None))}


def test_words_are_rated_by_a_real_encoder_and_new_anchors_cost_no_call(study, out, provider):
    said = {"well": "It never happened to me at all.", "lost": "It was like that all of the time."}
    provider.script = lambda asked: said["well" if "All is well" in asked.prompt else "lost"]
    ask = {"presentation": "single", "format": "similarity", "anchors": {"calm": ANCHORS}}
    answers = panelist.run(study(ask=ask), out).answers
    assert "Sometimes" not in provider.asked[0].prompt
    for mood, text, chances, score in answers.select(
        "mood", "explanation", "probabilities", "score"
    ).rows():
        assert text in said.values() and sum(chances) == pytest.approx(1, abs=1e-5)
        assert np.argmax(chances) == (0 if mood == "good" else 2) and chances[score - 1] > 0
    ask["anchors"] = {"calm": [ANCHORS, CALM["options"]]}
    again = panelist.run(study(ask=ask), out)
    assert again.outcome.requests == 0
    assert set(again.answers["probabilities"].explode()) != set(answers["probabilities"].explode())


WIDE = CALM | {"options": dict.fromkeys(range(11), "")}
SIMILAR = {"presentation": "single", "format": "similarity"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ask": {"format": "logprobs"}}, "presentation: single"),
        ({"ask": {"format": "text"}}, "presentation: single"),
        ({"ask": LOGPROBS | {"explanation": "before"}}, "explanation: none"),
        ({"ask": LOGPROBS, "instruments": [WIDE]}, "from 0 to 9"),
        ({"ask": LOGPROBS, "model": {"params": {"temperature": 0.7}}}, "no effect"),
        ({"ask": LOGPROBS, "model": {"params": {"top_logprobs": 2}}}, "3 options"),
        ({"ask": LOGPROBS, "model": {"backend": "anthropic"}}, "no log-probabilities"),
        ({"ask": LOGPROBS, "models": ["gpt-5.5"]}, "while it reasons"),
        (
            {"ask": {"format": "distribution"}, "models": [{"name": "x", "backend": "embedded"}]},
            "schema",
        ),
        ({"ask": SIMILAR}, "a statement for each option"),
        ({"ask": SIMILAR | {"anchors": {"calm": {1: "No.", 2: "Yes."}}}}, "for each option"),
        ({"ask": SIMILAR | {"option_order": "reversed"}}, "shows no options"),
        ({"ask": SIMILAR | {"anchors": {"calm": ANCHORS}, "embedder": "."}}, "has no tokenizer"),
        ({"variants": {"a": {"only": "clam"}}}, "'calm'"),
    ],
)
def test_what_cannot_work_is_refused_when_planned(study, out, changes, message):
    with pytest.raises(InputError, match=message):
        panelist.plan(study(**changes), out)


ONE = {"personas": [{"role": "student"}], "factors": {"mood": ["calm"]}, "reasks": 0}


def test_logprobs_from_a_real_server(study, out, llama):
    """The model is tiny, and puts little of its probability on the options."""

    def run(min_mass):
        ask = LOGPROBS | {"min_mass": min_mass}
        return panelist.run(study({"base_url": llama, "n": 2}, ask=ask, repeats=2, **ONE), out)

    rows = run(1e-6).sql(
        "SELECT probabilities, score, envelope FROM answers JOIN calls USING (call_id, attempt) "
        "WHERE answers.status = 'ok'"
    )
    assert rows.height >= 2
    for chances, score, envelope in rows.rows():
        first = json.loads(envelope)["choices"][0]["logprobs"]["content"][0]
        top = {other["token"]: math.exp(other["logprob"]) for other in first["top_logprobs"]}
        if any(map(str.isalnum, first["token"])):
            assert chances == pytest.approx([top.get(code, 0) for code in "123"])
        assert chances[score - 1] > 0
    strict = run(0.999)
    assert strict.outcome.requests == 0 and set(strict.answers["status"]) == {"low_mass"}


def test_a_stated_distribution_keeps_to_its_schema_on_a_real_server(study, out, llama):
    ask = {"format": "distribution", "explanation": "none"}
    model = {"base_url": llama, "params": {"temperature": 0}}
    short = [CALM | {"items": CALM["items"][:1]}]
    (reply,) = panelist.run(study(model, ask=ask, instruments=short, **ONE), out).calls["reply"]
    assert list(json.loads(reply)["Q1"]["probabilities"]) == ["1", "2", "3"]
