"""What a model's tokens cost. An unknown price is None, never zero."""

import re

from panelist.backends.base import Reply
from panelist.backends.providers import takes_cache_marks
from panelist.design.model import Model, Price

_MILLION = 1_000_000
# What OpenAI and Anthropic both charge for a cache write that was asked for, over plain input.
_CACHE_WRITE = 1.25
# Closed models cost the same through a gateway. Open ones cost what their host asks.
_CLOSED = re.compile(r"gpt-\d|o\d|claude-|gemini-")


def find_price(model: Model, input_tokens: int = 1000) -> Price | None:
    """The study's price, or the list price for prompts of about this size."""
    if price := model.price:
        if price.cache_write is None and takes_cache_marks(model) and model.cache is not False:
            return price.model_copy(update={"cache_write": _CACHE_WRITE * price.input})
        return price
    if model.backend == "embedded":
        return Price(input=0, output=0)
    closed = _CLOSED.match(model.name)
    if not closed and not model.url.startswith("https://"):
        return None
    # Its table takes a third of a second and 80 MB to load, so only a lookup pays for it.
    from genai_prices import Usage, calc_price

    size = max(input_tokens, 1)
    for address in (model.url, None) if closed else (model.url,):
        try:
            plain, read, write = (
                calc_price(
                    Usage(input_tokens=size, output_tokens=size, **cache),
                    model.name,
                    provider_api_url=address,
                )
                for cache in ({}, {"cache_read_tokens": size}, {"cache_write_tokens": size})
            )
        except LookupError:
            continue
        if plain.total_price:
            return Price(
                input=float(plain.input_price * _MILLION / size),
                output=float(plain.output_price * _MILLION / size),
                cached_input=float(read.input_price * _MILLION / size),
                cache_write=float(write.input_price * _MILLION / size),
            )
    return None


def batch_price(price: Price | None) -> Price | None:
    """OpenAI, Azure and Anthropic all charge half for a batch."""
    if price is None:
        return None
    return Price(**{name: rate and rate / 2 for name, rate in price.model_dump().items()})


def cost_of(reply: Reply, price: Price | None) -> float | None:
    """USD, or None where the price or the token counts are unknown."""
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
