"""Asks a model for one word, which is the only proof that an account can use it."""

import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import anyio
from anyio.to_thread import run_sync

from olympus.adapters.base import Failure, HarnessError, Signal
from olympus.adapters.gateway import check_gateway
from olympus.config.secrets import known_secrets
from olympus.core.config import Config
from olympus.core.decision import TaskSpec
from olympus.core.definitions import Definitions
from olympus.core.errors import LoginNeeded
from olympus.core.records import Route
from olympus.core.text import one_line
from olympus.hosts.local import LocalHost
from olympus.models.presets import run_harness
from olympus.models.routing import Planner
from olympus.runtime.sessions.harness_pool import HarnessPool, endpoint
from olympus.runtime.sessions.preflight import blank_session

Result = Literal["accepted", "rejected", "auth_required", "unconfirmed"]

_SECONDS = 180
_RESULTS: dict[Failure, Result] = {"unknown_model": "rejected", "auth": "auth_required", "quota": "auth_required"}


@dataclass(frozen=True)
class Probe:
    """What came of asking a model for one word."""

    result: Result
    model: str | None
    harness: str | None
    detail: str = ""


async def probe(model: str, config: Config, definitions: Definitions) -> Probe:
    hide = known_secrets(config).hide
    route: Route | None = None
    result: Result = "unconfirmed"
    detail = f"No answer came within {_SECONDS} s."
    with tempfile.TemporaryDirectory(prefix="olympus-") as scratch, anyio.move_on_after(_SECONDS):
        async with anyio.create_task_group() as group:
            host, harnesses = LocalHost(Path(scratch)), HarnessPool(config, definitions, group, lambda _: None)
            try:
                if gateway := endpoint(config):
                    await run_sync(check_gateway, gateway, config.gateway.api_key_env)
                route = _route(
                    model,
                    config,
                    definitions,
                    run_harness(config, definitions.catalog) or await harnesses.first_ready(host),
                )
                await harnesses.ready(route.harness, host)
                harness = await harnesses.harness(route.harness, host)
                async with blank_session(harness, definitions, route, host) as session:
                    await session.send(str(uuid.uuid4()), "Say ok.", _ignore)
                # Some harnesses take the nearest model that they have.
                other = session.model not in (None, route.model)
                result, detail = "accepted", f"The harness ran it as {session.model}." if other else ""
            except LoginNeeded as error:
                result, detail = "auth_required", str(error)
            except HarnessError as error:
                result, detail = _RESULTS.get(error.kind, "unconfirmed"), f"{error.kind}: {error}"
            group.cancel_scope.cancel()
    return Probe(result, route.model if route else model, route.harness if route else None, one_line(hide(detail), 400))


def _route(model: str, config: Config, definitions: Definitions, harness: str) -> Route:
    # No preset or role may put another model or harness in its place.
    plain = config.model_copy(update={"preset": "auto", "roles": {}})
    role = definitions.role_for("lead")
    task = TaskSpec(id="probe", role=role.id, goal="probe", model=model)
    return Planner(plain, definitions, harness, role).options(task)[0].route


async def _ignore(signal: Signal) -> None:
    pass
