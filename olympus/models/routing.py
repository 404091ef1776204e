"""The routes that a role may take, in the order in which they are tried."""

from olympus.core.config import RoleConfig
from olympus.core.decision import TaskSpec
from olympus.core.library import Role
from olympus.core.records import Route, Settings


def routes_for(settings: Settings, harness: str, role: Role, task: TaskSpec | None = None) -> list[Route]:
    """`harness` is the run's own, for roles that name none."""
    config = settings.config
    own = config.roles.get(role.id, RoleConfig())
    model = config.model or own.model or config.gateway.model
    return [Route(harness=own.harness or harness, model=model, effort=config.effort or own.effort)]
