"""What usage costs: the harness's figure, else an estimate from prices, else unknown."""

from olympus.core.catalog import Catalog
from olympus.core.config import Config, Prices
from olympus.core.definitions import Manifest
from olympus.core.records import Usage
from olympus.models.identity import contract_of, own_entries, plain_id


def prices_of(model: str | None, config: Config, catalog: Catalog, asked_as: str | None = None) -> Prices | None:
    """Returns a model's prices.

    The user's win. `asked_as` is the route's name for it, since harnesses report ids without their provider.
    """
    for name in filter(None, (asked_as, model)):
        if own := next((entry.prices for entry in own_entries(name, config) if entry.prices), None):
            return own
    match = contract_of(model, catalog)
    if not match or match.provenance == "exact":
        return catalog.prices.get(plain_id(model or "", catalog))
    base, factor = prices_of(match.id, config, catalog), catalog.contracts[match.id].tier_factors.get(match.tier, 1)
    return base and Prices(
        input=base.input * factor,
        cached=cached_price(base) * factor,
        cache_write=base.cache_write and base.cache_write * factor,
        output=base.output * factor,
        long=base.long,
    )


def cached_price(prices: Prices) -> float:
    return prices.input / 10 if prices.cached is None else prices.cached


def cache_write_price(prices: Prices) -> float:
    return prices.input * 1.25 if prices.cache_write is None else prices.cache_write


def priced(usage: Usage, prices: Prices | None, *, one_request: bool) -> Usage:
    # Harnesses report zero for a model whose price they do not know.
    if usage.cost_usd or not usage.tokens:
        return usage.model_copy(update={"cost_usd": usage.cost_usd or 0.0})
    if not prices:
        return usage.model_copy(update={"cost_usd": None})
    cached = min(usage.cached_tokens, usage.input_tokens)
    stored = min(usage.cache_write_tokens, usage.input_tokens - cached)
    reading = (usage.input_tokens - cached - stored) * prices.input + cached * cached_price(prices)
    reading += stored * cache_write_price(prices)
    writing = usage.output_tokens * prices.output
    if one_request and prices.long and usage.input_tokens > prices.long.above:
        reading, writing = reading * prices.long.input, writing * prices.long.output
    return usage.model_copy(update={"cost_usd": (reading + writing) / 1e6, "cost_approximate": True})


def is_measurable(manifest: Manifest, prices: Prices | None, config: Config) -> bool:
    """Whether the cost of a route can be known. A harness has no prices for what a gateway serves."""
    return (manifest.reports_cost and not config.gateway.base_url) or (prices is not None and manifest.usage != "none")
