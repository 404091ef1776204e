"""Holds an inventory of model ids against the catalog. It ranks nothing, and the same input gives the same bytes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from olympus.core.catalog import Alias, Catalog, Portfolio, Ruling
from olympus.core.config import ModelName
from olympus.core.permissions import digest
from olympus.core.schema import AnyCase, Spoken
from olympus.models.identity import GENERIC, bare_id, calibration_of, contract_of, family_of, plain_id

MOST_MODELS = 5000
STATES = ("supported", "optimized", "eligible", "recommended", "excluded", "unmeasured")


def _id_of(entry: object) -> object:
    if not isinstance(entry, dict):
        return entry
    if (name := entry.get("id") or entry.get("model") or entry.get("model_id")) is None:
        raise ValueError("an entry is an id, or an object with an `id`")
    return name


_Ids = Annotated[tuple[Annotated[ModelName, BeforeValidator(_id_of)], ...], Field(max_length=MOST_MODELS)]


class Inventory(Spoken):
    """The model ids to audit. Also takes a bare list, and a gateway's answer to `GET /models`."""

    model_config = ConfigDict(extra="ignore")

    status: Annotated[Literal["observed", "cold", "unavailable"], AnyCase] = "observed"
    source: str | None = None
    read_date: date | None = None
    models: _Ids = ()
    available_models: _Ids = ()
    observations: _Ids = ()
    data: _Ids = ()

    @model_validator(mode="after")
    def _lists_models(self) -> Self:
        if self.status == "observed" and not self.model_fields_set & {
            "models",
            "available_models",
            "observations",
            "data",
        }:
            raise ValueError('it needs a `models` list, which may be empty, or `"status": "unavailable"`')
        return self

    @property
    def ids(self) -> list[str]:
        return sorted({*self.models, *self.available_models, *self.observations, *self.data})


def audit(
    inventory: Inventory,
    catalog: Catalog,
    portfolio: Portfolio,
    required: Collection[str] = (),
    recommended: Collection[str] = (),
    exclusions: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    spellings = defaultdict(list)
    for name in inventory.ids:
        spellings[name.lower()].append(name)
    rows = []
    for model, aliases in sorted(spellings.items()):
        excuse = next((why for name, why in sorted((exclusions or {}).items()) if _means(name, model)), None)
        wanted = {"required": required, "recommended": recommended}
        priority = next((word for word, names in wanted.items() if any(_means(n, model) for n in names)), "optional")
        ruling = _ruling(model, catalog, portfolio, excuse)
        rows.append({"model": model, "aliases": aliases, "priority": priority} | _row(model, catalog, ruling))
    counts = Counter(state for row in rows for state in row["states"])
    report = {
        "inventory": inventory.model_dump(mode="json", include={"status", "source", "read_date"})
        | {"digest": digest(inventory.ids)},
        "rows": rows,
        "summary": {state: counts[state] for state in STATES}
        | {"required_gaps": _gaps(required, rows), "recommended_gaps": _gaps(recommended, rows)},
    }
    return report | {"digest": digest(report)}


def standing_id(model: str, catalog: Catalog) -> str:
    """Returns the id under which a model's ruling is found.

    An alias shares a ruling only where it is the same model in the same mode and tier.
    """
    match = contract_of(model, catalog)
    return match.id if match and Alias(mode=match.mode, tier=match.tier) == Alias() else bare_id(model, catalog)


def placements(catalog: Catalog) -> list[tuple[str, str]]:
    """Returns each model of the built-in chains, with its category."""
    return [(standing_id(e.model or "", catalog), name) for name, chain in catalog.chains.items() for e in chain]


def _means(name: str, model: str) -> bool:
    """Whether a name stands for a model. A name without a provider stands for that model from any."""
    return name.strip().lower() in (model, model.rpartition("/")[2])


def _ruling(model: str, catalog: Catalog, portfolio: Portfolio, excuse: str | None) -> Ruling | None:
    if excuse:
        return Ruling(disposition="excluded_runtime_incompatible", reason=excuse)
    return portfolio.rulings.get(standing_id(model, catalog))


def _row(model: str, catalog: Catalog, ruling: Ruling | None) -> dict[str, Any]:
    match, family, calibration = contract_of(model, catalog), family_of(model, catalog), calibration_of(model, catalog)
    contract, standing = match and catalog.contracts[match.id], standing_id(model, catalog)
    disposition = ruling.disposition if ruling else "unmeasured"
    categories = [category for placed, category in placements(catalog) if placed == standing]
    holds = {
        "supported": True,
        "optimized": calibration in catalog.contracts,
        "eligible": disposition == "eligible",
        "recommended": disposition == "eligible" and categories,
        "excluded": disposition.startswith("excluded"),
        "unmeasured": disposition == "unmeasured",
    }
    withheld = ruling and disposition in ("unmeasured", "excluded_runtime_incompatible")
    return {
        "family": family,
        "vendor": None if family == GENERIC else catalog.families[family].vendor,
        "coverage": "intentional_exclusion" if withheld else match.provenance if match else "missing",
        "contract": match and match.model_dump(),
        "efforts": contract.efforts if contract else catalog.ladders.get(standing),
        "calibration": calibration,
        "categories": categories,
        "price": "list" if plain_id(model, catalog) in catalog.prices else "inherited" if match else None,
        "docs": contract and contract.source,
        "states": [state for state in STATES if holds[state]],
        "disposition": {"eligible": "recommended" if categories else "eligible_not_selected"}.get(
            disposition, disposition
        ),
        "ruling": ruling and ruling.model_dump(exclude={"disposition"}),
    }


def _gaps(names: Collection[str], rows: list[dict[str, Any]]) -> dict[str, str]:
    """Returns why each of these is not qualified: `absent`, or its disposition."""
    gaps = {}
    for name in sorted({name.strip().lower() for name in names}):
        found = [row for row in rows if _means(name, row["model"])]
        if not any("eligible" in row["states"] for row in found):
            gaps[name] = found[0]["disposition"] if found else "absent"
    return gaps
