"""Which arm a task runs on: a step of the writer's ladder, or one of the user's attempts."""

from olympus.core.config import Arm
from olympus.core.definitions import Definitions
from olympus.core.state import State, Task
from olympus.models.presets import ladder


def arm_of(state: State, task: Task | None, definitions: Definitions) -> Arm | None:
    """Returns what stands in for the role's own route, if anything does."""
    if not task:
        return None
    steps = ladder(state.settings.config, definitions.catalog, definitions.roles[task.spec.role])[: task.step]
    return steps[-1] if steps else None
