"""When to ask the user for something that the sandbox or the copy kept from a check or a worker."""

from collections.abc import Iterable

from olympus.core.lacks import Lack
from olympus.core.records import Question
from olympus.core.state import State
from olympus.gates import completion
from olympus.gates.observations import observe


def before_more_work(state: State) -> Question | None:
    """Asks for what the user's own check lacks on the old tree, or a task lacked that could not be done."""
    if state.phase not in ("deciding", "working"):
        return None
    for check in (check for check in state.checks if check.by == "user"):
        seen = observe(state, check, state.old)
        lacks = seen.last.lacks if seen.last and not seen.outdated else ()
        if question := asking_for(state, lacks, f"{check.name} fails before any change"):
            return question
    for task in state.tasks.batch if state.phase == "deciding" else ():
        lacks = task.end.lacks if task.end and task.end.status != "done" else ()
        if question := asking_for(state, lacks, f"Task {task.id} could not be done"):
            return question
    return None


def before_blame(state: State, tree: str) -> Question | None:
    """Asks for what a check lacks whose failure would be laid on the change."""
    for found in completion.comparisons(state, tree):
        now, before = (set(seen.last.lacks if seen.last else ()) for seen in (found.after, found.before))
        if found.standing == "failed before" or (found.standing, found.check.by) == ("old failures", "user"):
            lacks = now & before | {lack for lack in now if lack.kind in ("host", "port")}
        else:
            # A change can print any name that it likes, so it never brings up a question about a secret.
            lacks = {lack for lack in now - before if lack.kind in ("host", "port") and found.standing == "fails"}
        if question := asking_for(state, sorted(lacks, key=lambda lack: lack.key), f"{found.check.name} fails"):
            return question
    return None


def asking_for(state: State, lacks: Iterable[Lack], occasion: str) -> Question | None:
    """Returns the question about the first kind of thing that the user has not yet answered for."""
    if not (unanswered := [lack for lack in lacks if lack.key not in state.approvals.granted]):
        return None
    asked = [lack for lack in unanswered if lack.kind == unanswered[0].kind]
    what, setting = " and ".join(lack.words for lack in asked), asked[0].setting
    risk = " A test could change or wipe what is there." * (asked[0].kind in ("port", "socket"))
    text = f"{occasion}, and was kept from {what}. Let this run's workers and checks have that?{risk}"
    return Question(
        text=f"{text} The setting {setting} does so for every run.",
        approves=tuple(lack.key for lack in asked),
        supplies=True,
    )
