"""What model calls cost. The endpoint decides, because one model name is sold at many prices, or run for free."""

from datetime import UTC, datetime
from functools import lru_cache
from ipaddress import ip_address
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from ..records import Run, Step

PRICES = "prices"
_HOUR_US = 3_600_000_000
Dollars = Annotated[float, Meta(ge=0)]


class Price(Struct):
    """The user's own price for a model, in dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cached: Dollars | None = None


def price_run(run: Run, own_prices: dict[str, Price]) -> None:
    for step in run.steps:
        if step.kind == "model" and not step.reused:
            step.cost_usd = cost_of(step, own_prices.get(step.name))


def cost_of(step: Step, own: Price | None = None) -> float | None:
    if step.cache_hit or (own is None and is_local(step.provider, step.endpoint, step.name)):
        return 0.0
    if step.input_tokens is None or step.output_tokens is None:
        return step.cost_usd
    cached = min(step.cached_tokens or 0, step.input_tokens)
    if own is not None:
        cached_price = own.input if own.cached is None else own.cached
        return (
            (step.input_tokens - cached) * own.input + cached * cached_price + step.output_tokens * own.output
        ) / 1e6
    if step.cost_usd is not None or not (step.endpoint or step.provider):
        return step.cost_usd  # As its source gave it.
    hour = None if step.started_us is None else step.started_us // _HOUR_US  # Some prices depend on the time of day.
    listed = _listed_price(step.response_model or step.name, step.provider, step.endpoint, hour)
    listed = listed or _listed_price(step.name, step.provider, step.endpoint, hour)
    return listed and _total(listed, step.input_tokens, step.output_tokens, cached, step.cache_write_tokens or 0)


def is_local(provider: str | None, endpoint: str | None, model: str = "") -> bool:
    host = (urlsplit(endpoint).hostname or "") if endpoint else ""
    if provider in ("ollama", "demo"):
        return not (host.endswith("ollama.com") or model.endswith(("-cloud", ":cloud")))
    try:
        return ip_address(host).is_private
    except ValueError:
        return host in ("localhost", "host.docker.internal") or host.endswith(".local")


@lru_cache(maxsize=1024)
def _listed_price(model: str, provider: str | None, endpoint: str | None, hour: int | None) -> Any:
    from genai_prices import Usage, calc_price

    when = None if hour is None else datetime.fromtimestamp(hour * 3600, UTC)
    seller: dict[str, Any] = {"provider_api_url": endpoint} if endpoint else {"provider_id": provider}
    try:
        price = calc_price(
            Usage(input_tokens=1, output_tokens=1), model, genai_request_timestamp=when, **seller
        ).model_price
    except LookupError:
        return None
    return _Listed(price)


class _Listed:
    """A price that can be a cache key."""

    def __init__(self, price: Any) -> None:
        self.price = price


@lru_cache(maxsize=4096)
def _total(listed: _Listed, input_tokens: int, output_tokens: int, cached: int, written: int) -> float | None:
    from genai_prices import Usage

    usage = Usage(
        input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached, cache_write_tokens=written
    )
    try:
        return float(listed.price.calc_price(usage)["total_price"])
    except ValueError:  # The counts contradict each other.
        return None
