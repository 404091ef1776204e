"""The part of `completion` that tells which reviews count and which findings are open."""

from olympus.core import events as ev
from olympus.core.state import State, Task

# A diagnosis describes the defect that the run is there to fix. Roles with these duties judge the work itself.
_MAY_OBJECT = {"review", "test", "write"}


def reviewed_after(state: State, task: Task) -> set[str]:
    """Returns the trees whose latest review is clean, now that this task has reported."""
    reviewed = state.verification.reviewed
    if "review" not in task.duties or not task.start or not task.report:
        return reviewed
    clean = _reviewed_the_candidate(state, task) and not task.report.objections
    return reviewed | {task.start.tree} if clean else reviewed - {task.start.tree}


def objections_after(state: State, task: Task) -> list[str]:
    """Returns the open findings, now that this task has reported. A review closes those that it was shown."""
    closed = task.objections_shown if _reviewed_the_candidate(state, task) else ()
    raised = task.report.objections if task.report and _MAY_OBJECT.intersection(task.duties) else ()
    return list(dict.fromkeys([*(text for text in state.verification.objections if text not in closed), *raised]))


def user_may_close_findings(state: State, ending: ev.RunEnded) -> bool:
    """Whether `resume --approve` closes the open findings. Renewing a limit must not do that in passing."""
    gave_up = ending.reason in ("blocked", "failed", "no_progress") and not state.budget.liftable
    return bool(state.verification.objections) and state.has_change and (ending.reason == "completion" or gave_up)


def _reviewed_the_candidate(state: State, task: Task) -> bool:
    return "review" in task.duties and task.status == "done" and bool(task.start and task.start.tree == state.candidate)
