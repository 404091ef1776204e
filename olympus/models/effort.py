"""Moves a requested effort onto a rung that both the model and the harness have."""

from collections.abc import Sequence
from typing import get_args

from olympus.core.catalog import Catalog, Dialect
from olympus.core.config import Config, EffortLevel
from olympus.core.records import Route
from olympus.models.identity import contract_of, own_entries, plain_id

_LEVELS: tuple[str, ...] = get_args(EffortLevel)


def ladder_of(model: str, config: Config, catalog: Catalog) -> Sequence[str] | None:
    """Returns the efforts that the model accepts, or None where that is not known."""
    for entry in own_entries(model, config):
        if entry.efforts is not None:
            return sorted(entry.efforts, key=_LEVELS.index)
    if match := contract_of(model, catalog):
        contract = catalog.contracts[match.id]
        return sorted({*contract.efforts, *contract.served_as}, key=_LEVELS.index)
    return catalog.ladders.get(plain_id(model, catalog))


def fitted(route: Route, model: str | None, config: Config, catalog: Catalog) -> Route:
    """Returns a route with an effort that its model accepts.

    `model` is the route's own, or the one that the harness chose.
    """
    if not (effort := route.effort):
        return route
    of_harness = catalog.dialects.get(route.harness, Dialect()).efforts or _LEVELS
    of_model = ladder_of(model, config, catalog) if model else None
    rungs = [rung for rung in of_harness if of_model is None or rung in of_model]
    if effort in rungs:
        return route
    higher = [rung for rung in rungs if _LEVELS.index(rung) > _LEVELS.index(effort)]
    return route.model_copy(
        update={
            "effort": higher[0] if higher else rungs[-1] if rungs else None,
            "requested_effort": route.requested_effort or effort,
            "effort_change": "dropped" if not rungs else "floor_raised" if higher == rungs else "nearest",
        }
    )


def is_high(effort: str | None) -> bool:
    return effort in _LEVELS[_LEVELS.index("high") :]
