"""List prices, against the table's own figure for the same request."""

from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price

import panelist
from panelist.design.model import Model
from panelist.llm.base import Reply
from panelist.llm.prices import cost_of, find_price

REPLY = Reply("", input_tokens=3000, output_tokens=500, cached_tokens=1000, cache_write_tokens=400)
USAGE = Usage(input_tokens=3000, output_tokens=500, cache_read_tokens=1000, cache_write_tokens=400)


def test_prices_are_looked_up_but_never_guessed_for_open_models():
    price = find_price(Model(name="gpt-6-luna"))
    assert (price.input, price.output) == pytest.approx((0.1, 0.5))
    assert price.cached_input < price.input < price.cache_write
    assert find_price(Model(name="llama-3.3-70b", base_url="http://127.0.0.1:8000/v1")) is None
    assert find_price(Model(name="no-such-model")) is None


@pytest.mark.parametrize(
    ("name", "backend", "params"),
    [
        ("gpt-6-luna", "openai", {"service_tier": "auto"}),
        ("gpt-6-luna", "openai", {"service_tier": "priority"}),
        ("gpt-6-luna", "openai", {"service_tier": "flex"}),
        ("claude-opus-5-6", "anthropic", {"speed": "fast"}),
    ],
)
def test_a_service_tier_has_its_own_price(name, backend, params):
    price = find_price(Model(name=name, backend=backend, params=params))
    listed = calc_price(USAGE, name, price_context=params).total_price
    assert cost_of(REPLY, price) == pytest.approx(float(listed))


@pytest.mark.parametrize(
    "model",
    [
        {"name": "gpt-6-luna", "params": {"service_tier": "scale"}},
        {"name": "gpt-6-luna", "base_url": "https://eu.api.openai.com/v1"},
        {"name": "claude-opus-5-6", "backend": "anthropic", "params": {"inference_geo": "us"}},
    ],
)
def test_a_price_that_the_table_lacks_is_unknown(model):
    assert find_price(Model(**model)) is None


def test_a_price_that_changes_by_the_hour_is_taken_at_its_peak():
    url = "https://api.deepseek.com"
    day = (datetime.now(UTC).replace(hour=hour) for hour in range(24))
    costs = [
        calc_price(USAGE, "deepseek-flash", provider_api_url=url, genai_request_timestamp=at)
        for at in day
    ]
    price = find_price(Model(name="deepseek-flash", base_url=url))
    assert cost_of(REPLY, price) == pytest.approx(float(max(cost.total_price for cost in costs)))


def test_a_batch_has_no_service_tier(study, out):
    with pytest.raises(panelist.InputError, match="remove `service_tier`"):
        panelist.run(study({"params": {"service_tier": "flex"}}), out, batch=True)


def test_a_batch_has_its_listed_rates_which_are_not_all_half():
    live, batch = (find_price(Model(name="gpt-4o"), batch=batch) for batch in (False, True))
    assert (batch.input, batch.output) == (live.input / 2, live.output / 2)
    assert batch.cached_input == live.cached_input
