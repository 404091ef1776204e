"""Specialists and corrective retries are counted per run, whatever the tasks are called."""

from collections import Counter
from collections.abc import Iterator

from olympus.core.decision import Decision
from olympus.core.definitions import Definitions
from olympus.core.records import Denial
from olympus.core.state import State
from olympus.gates.no_progress import counts_as_retry

_WAY_FORWARD = "Only the user can renew that. Decide with what you have, or finish as `blocked`."


def judge(state: State, decision: Decision, definitions: Definitions) -> Iterator[Denial]:
    used, retries = Counter(state.budget.consultations), definitions.policy.bounds.corrective_retries
    for task in decision.tasks:
        used[task.role] += 1
        specialist = definitions.policy.specialists.get(task.role)
        if specialist and used[task.role] > specialist.consultations:
            spent = f"{task.role} has {specialist.consultations} consultations in a run."
        elif state.budget.retries >= retries and counts_as_retry(state, task, definitions):
            spent = f"{task.role} has had his {retries} corrective retries on these files."
        else:
            continue
        yield Denial(rule="consultation_limit", task=task.id, message=f"{spent} {_WAY_FORWARD}", lift="consultations")
