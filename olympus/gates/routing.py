"""A specialist is consulted only on one of his listed grounds."""

from collections.abc import Iterator

from olympus.core.decision import Decision, Kind, TaskSpec
from olympus.core.definitions import Definitions, Specialist
from olympus.core.records import Denial
from olympus.core.state import State


def judge(state: State, decision: Decision, definitions: Definitions) -> Iterator[Denial]:
    for task in decision.tasks:
        specialist = definitions.policy.specialists.get(task.role)
        if specialist and (message := _fault(state, decision, task, specialist)):
            yield Denial(rule="routing", task=task.id, message=message)


def binding_kinds(decision: Decision) -> set[Kind]:
    """Returns the kinds that bind the run even if this decision is denied. Kael cannot unsee a security defect."""
    seen = decision.kind == "security_bug" or any(task.basis == "security_defect" for task in decision.tasks)
    return {"security_bug"} if seen else set()


def awaits_security_diagnosis(state: State) -> bool:
    diagnosed = (task.status == "done" for task in state.tasks.values() if "diagnose_security" in task.duties)
    return "security_bug" in state.verification.declared and not any(diagnosed)


def _fault(state: State, decision: Decision, task: TaskSpec, specialist: Specialist) -> str | None:
    if task.basis not in specialist.bases:
        return f"{task.role} needs a `basis`, one of: {', '.join(specialist.bases)}. If none is true, do without him."
    kinds = {decision.kind or state.verification.kind, "security_bug" if awaits_security_diagnosis(state) else None}
    if barred := sorted(kind for kind in kinds if kind and kind in specialist.never_for):
        instead = "Consult talos." if "security_bug" in barred else "Use veyra or nox for facts, then kovan."
        return f"{task.role} is not for {barred[0]} work. {instead}"
    if task.basis == "user_request" and not _is_quoted(task.quote or "", state):
        return "`user_request` needs a `quote` of the user's own words that ask for this. Otherwise do without him."
    return None


def _is_quoted(quote: str, state: State) -> bool:
    def plain(text: str) -> str:
        return " ".join(text.casefold().split())

    # A letter or two is found in any goal.
    return len(plain(quote)) > 2 and any(plain(quote) in plain(words) for words in state.user_words)
