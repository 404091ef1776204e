"""Which arm a task runs on: a step of the writer's ladder, or one of the user's attempts."""

from olympus.core.config import Config, RouteOverride
from olympus.core.definitions import Definitions, Role
from olympus.core.state import State, Task
from olympus.models.presets import ladder


def arm_of(state: State, task: Task | None, definitions: Definitions) -> RouteOverride | None:
    """Returns what stands in for the role's own route, if anything does."""
    config = state.settings.config
    if task and (steps := ladder(config, definitions.catalog, definitions.roles[task.spec.role])[: task.step]):
        return steps[-1]
    # A task that goes on with an attempt keeps its route, unless Kael names another.
    while task and not (task.attempt or task.spec.model or task.spec.category):
        task = task.previous
    return config.attempts[task.attempt - 1] if task and task.attempt else None


def arms_of(config: Config, definitions: Definitions, role: Role) -> tuple[RouteOverride | None, ...]:
    """Returns every arm that a role may run on. None is its own route."""
    attempts = config.attempts if "write" in role.duties else ()
    return (None, *attempts, *ladder(config, definitions.catalog, role))
