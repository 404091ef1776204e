"""What became of each of several attempts at one goal."""

from olympus.core.records import Usage
from olympus.core.schema import Schema
from olympus.core.state import State, Task


class AttemptOutcome(Schema):
    """One attempt, and why it was or was not chosen."""

    task: str
    """Its id, which `diff` and `apply` take after `--task`."""
    harness: str
    model: str | None
    chosen: bool
    why: str
    changed: tuple[str, ...]
    usage: Usage


def attempt_outcomes(state: State) -> tuple[AttemptOutcome, ...]:
    """Returns the attempts in the order that the user gave."""
    return tuple(
        AttemptOutcome(
            task=task.id,
            harness=task.opened.route.harness if task.opened else arm.harness or state.harness,
            model=task.opened.route.requested_model or task.opened.route.model or task.opened.model
            if task.opened
            else arm.model,
            chosen=_is_chosen(state, task),
            why=_why(state, task),
            changed=task.end.changed if task.end else (),
            usage=task.spend.usage,
        )
        for task, arm in zip(state.attempts.tasks, state.settings.config.attempts, strict=False)
    )


def _is_chosen(state: State, task: Task) -> bool:
    """Whether the run's result is this attempt's work, as it was or after a repair."""
    taken = not task.passed_over or (task.successor is not None and not state.tasks[task.successor].dropped)
    return taken and not task.dropped and bool(state.verification.verified)


def _why(state: State, task: Task) -> str:
    if not (chosen := state.attempts.chosen):
        return "The attempts have not been compared yet."
    later = "Kael dropped it." if task.dropped else f"{task.successor} went on with it." if task.successor else None
    return " ".join(filter(None, [chosen.reasons[task.id], later]))
