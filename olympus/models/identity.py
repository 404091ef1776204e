"""What a model's id says: its family, its contract and its calibration."""

from olympus.core.catalog import Catalog
from olympus.core.config import Config, ModelConfig
from olympus.core.records import ContractMatch

GENERIC = "generic"


def plain_id(model: str, catalog: Catalog) -> str:
    """Returns a model's id as the catalog has it: in lower case, without a provider, and with a hint spelt out."""
    name = model.strip().lower().rpartition("/")[2]
    # Hermes writes `provider:id`, and Ollama `id:tag`.
    tail = name.partition(":")[2]
    if tail and any(tail.startswith(family.prefixes) for family in catalog.families.values()):
        name = tail
    return catalog.hints.get(name, name)


def family_of(model: str | None, catalog: Catalog) -> str:
    name = plain_id(model or "", catalog)
    for family, known in catalog.families.items():
        if name.startswith(known.prefixes) and not name.startswith(known.except_prefixes):
            return family
    return GENERIC


def contract_of(model: str | None, catalog: Catalog) -> ContractMatch | None:
    name = plain_id(model or "", catalog)
    if name in catalog.contracts:
        return ContractMatch(id=name, provenance="exact")
    for exact, contract in catalog.contracts.items():
        if alias := contract.aliases.get(name):
            return ContractMatch(id=exact, provenance="declared_inheritance", mode=alias.mode, tier=alias.tier)
    return None


def calibration_of(model: str | None, catalog: Catalog) -> str:
    contract = contract_of(model, catalog)
    names = (contract.id if contract else None, family_of(model, catalog))
    return next((name for name in names if name in catalog.calibrations), None) or GENERIC


def own_entries(model: str, config: Config) -> list[ModelConfig]:
    """Returns the user's tables about this id, the closest first.

    One that names a provider holds for that provider only.
    """
    whole = model.lower()
    return [
        entry
        for wanted in (whole, whole.rpartition("/")[2])
        for name, entry in config.models.items()
        if wanted in (name.lower(), (entry.id or name).lower())
    ]
