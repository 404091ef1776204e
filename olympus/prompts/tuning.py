"""The blocks that depend on the model. They open a session's first message, once the harness has said what it runs."""

from collections.abc import Collection
from dataclasses import dataclass

from olympus.core.catalog import Catalog
from olympus.core.definitions import Role
from olympus.models.effort import is_high
from olympus.models.identity import calibration_of, contract_of, family_of, plain_id


@dataclass(frozen=True)
class Tuning:
    """The prompt blocks for one model."""

    calibration: str | None
    blocks: dict[str, str]


def tuning(
    role: Role,
    catalog: Catalog,
    harness: str,
    model: str | None,
    effort: str | None,
    modifiers: Collection[str] = (),
    *,
    calibrated: bool = True,
) -> Tuning:
    contract = contract_of(model, catalog)
    effort = effort or (catalog.contracts[contract.id].default_effort if contract else None)
    name, blocks = calibration_of(model, catalog) if calibrated and is_high(effort) else None, {}
    if name:
        calibration = catalog.calibrations[name]
        text = calibration.composer if "lead" in role.duties else calibration.worker
        blocks["calibration"] = f"Calibration: {name}\n{text}"
    for overlay in catalog.overlays.values() if "lead" not in role.duties and role.access != "none" else ():
        if (
            (overlay.family, overlay.harness) == (family_of(model, catalog), harness)
            and plain_id(model or "", catalog).endswith(overlay.suffix)
            and overlay.modifier in (None, *modifiers)
        ):
            blocks["throughput"] = f"Throughput: {overlay.text}"
    return Tuning(name, blocks)
