"""Asking again, or trying again, needs something new to go on."""

from collections.abc import Iterator

from olympus.core.decision import Decision, TaskSpec
from olympus.core.definitions import Definitions
from olympus.core.records import Denial
from olympus.core.state import State, Task
from olympus.fold import is_retry


def judge(state: State, decision: Decision, definitions: Definitions) -> Iterator[Denial]:
    for task in decision.tasks:
        if task.after:
            continue  # What it waits for may bring the evidence, so it is judged when it would start.
        latest = state.consulted.get(task.role)
        earlier = latest if latest is None or latest.start else latest.last_started
        if denial := _judge(state, task, earlier, is_retry(state, task)):
            yield denial


def judge_start(state: State, task: Task) -> Denial | None:
    earlier = task.last_started if task.spec.role in state.consulted else None
    return _judge(state, task.spec, earlier, task.is_retry)


def _judge(state: State, task: TaskSpec, earlier: Task | None, retries: bool) -> Denial | None:
    # A consultation that never got an answer, because the harness failed, may be put again.
    if earlier and earlier.report and not state.unseen_evidence(task.role, earlier):
        reason = f"{task.role} has seen all the evidence there is."
    elif retries and state.stuck_at == len(state.evidence):
        reason = "The last retry ended on a tree that had already failed."
    else:
        return None
    message = f"{reason} Get a new fact first (veyra reads, nox runs), or finish with what is known."
    return Denial(rule="no_progress", task=task.id, message=message)


def judge_run(state: State, definitions: Definitions) -> Denial | None:
    bounds = definitions.policy.bounds
    if state.idle_rounds < bounds.idle_rounds:
        return None
    return Denial(rule="no_progress", message=f"{state.idle_rounds} rounds in a row gave no new tree or evidence.")
