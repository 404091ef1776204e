"""The decisions that the runtime makes in Kael's place. The gates judge them as they judge his."""

from olympus.core import events as ev
from olympus.core.decision import Decision, TaskSpec
from olympus.core.definitions import Definitions
from olympus.core.state import State
from olympus.gates import escalation

_EVERYTHING = ("**",)
_WHOLE_GOAL = (
    "Meet the user's goal yourself: nobody has planned it. If it only asks a question, change nothing and put the"
    " answer in your summary. If it is too large for one writer, or so unclear that the user must be asked, report"
    " `blocked` at once and say why, and Kael will take it over."
)
_REPAIR = "Your files already have a change that does not hold. Repair what fails, and keep the rest of that change."


def decision(state: State, definitions: Definitions) -> Decision | None:
    """Returns the next decision, or None where it is Kael's to make."""
    if not state.settings.config.solo or _needs_kael(state, definitions):
        return None
    tasks = _repair(state, definitions) if state.decision else _first(state, definitions)
    return Decision(action="delegate", final=True, tasks=tasks) if tasks else None


def _first(state: State, definitions: Definitions) -> tuple[TaskSpec, ...]:
    goal = _REPAIR if state.settings.verify else _WHOLE_GOAL
    template = definitions.templates.get(state.settings.goal.template or "")
    task = TaskSpec(
        id="solo",
        role=definitions.role_for("write").id,
        goal=f"{goal} {template.prompt}" if template else goal,
        write=_EVERYTHING,
    )
    return (task,)


def _repair(state: State, definitions: Definitions) -> tuple[TaskSpec, ...]:
    """Returns the task that hands rejected work to the next model of the ladder, if there is one."""
    if not state.tasks.batch or any(isinstance(news, ev.Denied) for news in state.kael.inbox):
        return ()
    last = state.tasks.batch[-1]
    task = last.spec.model_copy(update={"id": f"repair.{last.step + 1}", "continues": last.id})
    return (task,) if escalation.step_up(state, task, definitions) else ()


def _needs_kael(state: State, definitions: Definitions) -> bool:
    """Whether Kael has begun, has the user's guidance to read, or must choose readers or exact files."""
    goal = state.settings.goal
    template = definitions.templates.get(goal.template or "")
    for_readers = template is not None and not template.writes
    return bool(state.kael.opened) or state.kael.has_unread_guidance or for_readers or "surgical-mode" in goal.modifiers
