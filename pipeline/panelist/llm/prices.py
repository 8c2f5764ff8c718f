"""What a model's tokens cost. An unknown price is None, never zero."""

import re
from datetime import UTC, datetime

from panelist.design.model import Model, Price
from panelist.llm.base import Reply
from panelist.llm.params import service_tiers
from panelist.llm.providers import profile_of

_MILLION = 1_000_000
# What OpenAI and Anthropic both charge for a cache write that was asked for, over plain input.
_CACHE_WRITE = 1.25
# Closed models cost the same through a gateway. Open ones cost what their host asks.
_CLOSED = re.compile(r"gpt-\d|o\d|claude-|gemini-")


def find_price(model: Model, input_tokens: int = 1000, batch: bool = False) -> Price | None:
    """The study's price, or the list price for prompts of about this size."""
    if price := model.price:
        if price.cache_write is None and profile_of(model).cache_marks and model.cache is not False:
            price = price.model_copy(update={"cache_write": _CACHE_WRITE * price.input})
        # OpenAI, Azure and Anthropic all charge half for a batch.
        halved = {name: rate / 2 for name, rate in price.model_dump(exclude_none=True).items()}
        return price.model_copy(update=halved) if batch else price
    if model.is_embedded:
        return Price(input=0, output=0)
    closed = _CLOSED.match(model.name)
    tiers = service_tiers(model) | ({"processing": "batch"} if batch else {})
    # A region adds a tenth for some models, which the table does not have.
    regional = "inference_geo" in tiers or model.host.endswith(".api.openai.com")
    if regional or not (closed or model.url.startswith("https://")):
        return None
    for address in (model.url, None) if closed else (model.url,):
        try:
            listed = _list_price(model.name, address, max(input_tokens, 1), tiers)
        except LookupError:
            continue
        if listed.input or listed.output:
            return listed
    return None


def _list_price(name: str, address: str | None, size: int, tiers: dict[str, str]) -> Price:
    # Its table takes a third of a second and 80 MB to load, so only a lookup pays for it.
    from genai_prices import Usage, calc_price

    def rates(at: datetime, context: dict[str, str], **cache: int) -> tuple[float, float]:
        found = calc_price(
            Usage(input_tokens=size, output_tokens=size, **cache),
            name,
            provider_api_url=address,
            genai_request_timestamp=at,
            price_context=context,
        )
        return (
            float(found.input_price * _MILLION / size),
            float(found.output_price * _MILLION / size),
        )

    # DeepSeek's rates change by the hour, and a budget must hold at the dearest.
    hours = (datetime.now(UTC).replace(hour=hour) for hour in range(24))
    peak = max(hours, key=lambda at: sum(rates(at, tiers)))
    plain = rates(peak, tiers)
    # For a tier that the table lacks, it gives the usual rates.
    if tiers and plain == rates(peak, {}):
        raise LookupError(name)
    return Price(
        input=plain[0],
        output=plain[1],
        cached_input=rates(peak, tiers, cache_read_tokens=size)[0],
        cache_write=rates(peak, tiers, cache_write_tokens=size)[0],
    )


def cost_of(reply: Reply, price: Price | None) -> float | None:
    """USD, or None where the price or the token counts are unknown."""
    if reply.cost is not None:
        return reply.cost
    if price is None or reply.input_tokens is None or reply.output_tokens is None:
        return 0.0 if price and not (price.input or price.output) else None
    read, written = reply.cached_tokens, reply.cache_write_tokens
    return (
        max(0, reply.input_tokens - read - written) * price.input
        + read * (price.input if price.cached_input is None else price.cached_input)
        + written * (price.input if price.cache_write is None else price.cache_write)
        + reply.output_tokens * price.output
    ) / _MILLION


def most_cost(price: Price, input_tokens: float, output_tokens: float) -> float:
    """The most that a request of these sizes can cost."""
    dearest = max(price.input, price.cache_write or 0)
    return (input_tokens * dearest + output_tokens * price.output) / _MILLION
