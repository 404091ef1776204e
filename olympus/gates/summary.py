"""What a finished run says of itself."""

from olympus.core.state import State


def summary(state: State) -> str:
    """Returns the words that close a run."""
    if state.decision and state.decision.summary:
        return state.decision.summary
    reported = [task for task in state.tasks.batch if task.report]
    speakers = [task for task in reported if task.writes] or reported
    return "\n".join(dict.fromkeys(task.report.summary for task in speakers if task.report))
