import pytest

import panelist
from tests.provider import completion, error

PRICE = {"price": {"input": 1, "output": 10}}


def thinking(asked):
    details = {"completion_tokens_details": {"reasoning_tokens": 2000}}
    return completion(asked.answer(), input_tokens=100, output_tokens=2040, **details)


def test_the_cap_holds_with_reasoning_and_calls_in_flight(study, out, provider, cli):
    provider.script, provider.latency = thinking, 0.01
    each = (100 + 20_400) / 1e6
    path = study(PRICE | {"params": {"reasoning_effort": "high"}}, repeats=100)
    low, high = panelist.plan(path).estimates[0].cost
    assert low < 400 * each < high
    for cap in (0.5, 1.0, 1.0):
        result = cli("run", path, "--out", out, "--budget", cap, "--concurrency", 64)
        assert result.code == 1 and "--budget" in result.err
        assert 0.9 * cap <= len(provider.asked) * each <= cap
    assert panelist.status(out).cost == pytest.approx(len(provider.asked) * each)


def test_the_cap_holds_where_the_server_ignores_the_token_limit(study, out, provider):
    provider.script, provider.latency = thinking, 0.01
    data = panelist.run(study(PRICE, repeats=100), out, budget=1, concurrency=64)
    assert not data.done and 0.9 <= data.calls["cost"].sum() <= 1


def test_a_reply_without_token_counts_is_charged_the_most_it_can_cost(study, out, provider):
    provider.script = lambda asked: {"choices": completion(asked.answer())["choices"]}
    data = panelist.run(study(PRICE, repeats=100), out, budget=0.1)
    assert data.calls["cost"].null_count() == len(provider.asked) > 5
    assert data.calls["cost_at_risk"].sum() <= 0.1


def test_refused_requests_cost_nothing(study, out, provider, impatient):
    provider.script = lambda asked: error(500) if asked.number % 2 else thinking(asked)
    data = panelist.run(study(PRICE, repeats=100), out, budget=0.5)
    assert 0.45 <= data.calls["cost"].sum() <= 0.5 and not data.calls["cost_at_risk"].sum()


def test_an_unknown_price_is_unknown_and_refuses_a_budget(study, out, provider, cli):
    assert "Cost: unknown" in cli("plan", study()).out
    result = cli("run", study(), "--out", out, "--budget", 5)
    assert result.code == 2 and "price" in result.err and not provider.asked
    assert "Spend: unknown" in cli("run", study(), "--out", out).out


def test_cached_tokens_are_charged_at_their_own_price(study, out, provider):
    details = {"prompt_tokens_details": {"cached_tokens": 1500}}
    provider.script = lambda asked: completion(asked.answer(), **details)
    data = panelist.run(study({"price": {"input": 2, "output": 10, "cached_input": 0.2}}), out)
    assert data.calls["cost"].to_list() == pytest.approx([(500 * 2 + 1500 * 0.2 + 500) / 1e6] * 4)


def test_each_shard_has_its_share(study, out, provider):
    provider.script = thinking
    path = study(PRICE, repeats=100)
    spent = [panelist.run(path, out, budget=1, shard=s).calls["cost"].sum() for s in ("1/2", "2/2")]
    assert 0.45 <= spent[0] <= 0.5 and 0.9 <= spent[1] <= 1


def test_replies_bought_before_a_price_was_known_count_against_the_cap(study, out, provider):
    provider.script = thinking
    panelist.run(study(repeats=5), out)
    assert not panelist.run(study(PRICE, repeats=100), out, budget=0.5).done
    assert 0.45 <= len(provider.asked) * (100 + 20_400) / 1e6 <= 0.5


def test_a_retry_that_the_cap_stops_leaves_the_answers_that_there_were(study, out, provider, cli):
    provider.script = lambda asked: "\n".join(asked.answer().splitlines()[::2])
    path = study(PRICE, reasks=0)
    assert "--budget 1 --retry failed" in cli("run", path, "--out", out, "--budget", 1).out
    data = panelist.run(path, out, retry="failed", budget=0)
    assert not data.done and data.answers["status"].to_list().count("ok") == 8
