"""Only Kael delegates, only to child roles, and the tasks form no cycle."""

from collections.abc import Iterator
from graphlib import CycleError

from olympus.core.decision import Decision, in_order
from olympus.core.definitions import Definitions
from olympus.core.records import Denial
from olympus.core.state import State


def judge(state: State, decision: Decision, definitions: Definitions) -> Iterator[Denial]:
    for task, message in _faults(state, decision, definitions):
        yield Denial(rule="acyclic", task=task, message=message)


def _faults(state: State, decision: Decision, definitions: Definitions) -> Iterator[tuple[str | None, str]]:
    children = definitions.workers
    roles = {name: task.spec.role for name, task in state.tasks.items()}
    for task in decision.tasks:
        if task.id in roles:
            yield (
                task.id,
                f"The id {task.id} is taken. Use a new id, with `continues` to go on in its session.",
            )
        roles.setdefault(task.id, task.role)
    for task in decision.tasks:
        if task.role not in children:
            yield task.id, f"You cannot delegate to {task.role!r}. Choose from: {', '.join(children)}."
        for name in (*task.after, *filter(None, [task.continues])):
            if name not in roles:
                yield task.id, f"There is no task {name!r}. Name an earlier task or one of this batch."
        if roles.get(task.continues or "", task.role) != task.role:
            yield task.id, f"{task.continues} is another role's session. Use `after` to hand over its report."
    for name in decision.drop:
        if name not in state.tasks:
            yield None, f"There is no earlier task {name!r} to drop."
    try:
        in_order(decision.tasks)
    except CycleError as cycle:
        yield None, f"These tasks wait for each other: {' -> '.join(cycle.args[1])}. Remove one link."
