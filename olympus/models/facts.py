"""All that Olympus knows about one model, as plain data."""

from typing import Any

from olympus.core.catalog import Catalog
from olympus.core.config import Config
from olympus.models.cost import cached_price, prices_of
from olympus.models.effort import ladder_of
from olympus.models.identity import calibration_of, contract_of, family_of, own_entries, plain_id


def known_models(config: Config, catalog: Catalog) -> list[str]:
    aliases = (alias for contract in catalog.contracts.values() for alias in contract.aliases)
    return sorted({*catalog.prices, *catalog.contracts, *catalog.ladders, *aliases, *config.models})


def facts(name: str, config: Config, catalog: Catalog) -> dict[str, Any]:
    inline = config.models.get(name)
    model = (inline.id if inline else None) or catalog.hints.get(name.lower(), name)
    match, prices = contract_of(model, catalog), prices_of(model, config, catalog, name)
    calibration = calibration_of(model, catalog)
    own_prices = any(
        entry.prices for known in (name, model, match and match.id) if known for entry in own_entries(known, config)
    )
    chains = catalog.chains | config.chains
    return {
        "model": name,
        "id": model,
        "family": family_of(model, catalog),
        "harness": inline.harness if inline else None,
        "efforts": ladder_of(name if inline and inline.efforts is not None else model, config, catalog),
        "prices": prices
        and prices.model_dump() | {"cached": cached_price(prices), "source": "user" if own_prices else "list"},
        "categories": [
            category
            for category, chain in chains.items()
            if any(plain_id(entry.model or "", catalog) == plain_id(name, catalog) for entry in chain)
        ],
        "calibration": {"name": calibration}
        | catalog.calibrations[calibration].model_dump(include={"reason", "source"}),
        "contract": match and match.model_dump() | catalog.contracts[match.id].model_dump(mode="json"),
    }
