"""What a new session of a role is sent, built by the functions that a run uses."""

from typing import Literal, NamedTuple

from olympus.core import events as ev
from olympus.core.decision import TaskSpec
from olympus.core.definitions import Definitions, Role
from olympus.core.guidance import Guidance
from olympus.core.records import Route, Settings
from olympus.core.state import Task
from olympus.fold import begin
from olympus.prompts import kael, worker
from olympus.prompts.blocks import Survey
from olympus.prompts.instructions import instruction_blocks
from olympus.prompts.tuning import tuning


class Block(NamedTuple):
    """One named part of what a role is sent."""

    name: str
    part: Literal["instructions", "message"]
    text: str


def preview(settings: Settings, definitions: Definitions, role: Role, route: Route, guidance: Guidance) -> list[Block]:
    """Returns the blocks that a role is sent. What only a run can know is shown in angle brackets."""
    state = begin("preview", ev.Entry(0, 0, ev.RunStarted(settings=settings, harness=route.harness, tree="")))
    survey = Survey("<the project's files>")
    modifiers, calibrated = settings.goal.modifiers, settings.config.calibration
    message = tuning(
        role, definitions.catalog, route.harness, route.model, route.effort, modifiers, calibrated=calibrated
    ).blocks
    if "lead" in role.duties:
        message |= {"goal": kael.opening(state, definitions, survey)}
    else:
        scope = ("<paths>",) if role.access == "write" else ()
        task = Task(spec=TaskSpec(id="example", role=role.id, goal="<Kael's brief>", write=scope), duties=role.duties)
        task = state.tasks.batch[0] if settings.goal.maintenance else task
        message |= {
            "task": worker.assignment(
                state,
                task,
                definitions,
                survey,
                "<the change and its evidence>" * ("review" in role.duties),
                fresh=True,
            )
        }
    return [
        *(Block(name, "instructions", text) for name, text in instruction_blocks(role, definitions, guidance).items()),
        *(Block(name, "message", text) for name, text in message.items()),
    ]
