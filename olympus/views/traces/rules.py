"""Re-checks a trace against the family rules, from its spans alone and by other code than the gates'."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator

from olympus.core.definitions import Definitions
from olympus.views.traces.trace import Span, Trace


def breaches(trace: Trace, definitions: Definitions) -> dict[str, list[str]]:
    """Returns what breaks each rule. A family that keeps them all gives empty lists."""
    tasks = sorted((span for span in trace.spans if span.operation == "invoke_agent"), key=lambda span: span.start)
    started = [task for task in tasks if task.text("olympus.task.status") != "skipped"]
    return {
        "flat": list(_flat(trace, tasks, definitions)),
        "in order": list(_in_order(tasks, started)),
        "within limits": [
            *_jobs(trace.root, started),
            *_quota(trace.root, started),
            *_consultations(trace.root, started, definitions),
        ],
        "consumed once": list(_consumed_once(trace.root, tasks)),
    }


def _flat(trace: Trace, tasks: list[Span], definitions: Definitions) -> Iterator[str]:
    root = trace.root
    # A role that is not built in is the project's own, and so a worker.
    workers = {*definitions.workers, *(task.role for task in tasks if task.role not in definitions.roles)}
    allowed = {definitions.role_for("maintain").id} if root.attributes.get("olympus.maintenance") else workers
    for task in tasks:
        if task.parent != root.id:
            yield f"{task.task} was not started by the run itself."
        if task.role not in allowed:
            yield f"{task.task} went to {task.role}, who may not be a child of this run."
    known = {span.id for span in trace.spans}
    for span in trace.spans:
        if span.operation == "execute_tool" and span.parent not in known:
            yield f"`{span.name}` belongs to an agent that the trace does not have."


def _in_order(tasks: list[Span], started: list[Span]) -> Iterator[str]:
    by_id = {task.id: task for task in tasks}
    for task in started:
        for other, kind in task.links:
            if not (earlier := by_id.get(other)):
                yield f"{task.task} follows a task that the trace does not have."
            elif earlier.end > task.start:
                yield f"{task.task} began before {earlier.task} had ended."
            elif kind == "after" and earlier.text("olympus.task.status") != "done":
                yield f"{task.task} began although {earlier.task} was not done."


def _jobs(root: Span, started: list[Span]) -> Iterator[str]:
    # A task that was cut off is not running when the run resumes, although its span is still open.
    resumes = sorted(mark.at for mark in root.marks if mark.name == "resumed")
    changes = []
    for task in started:
        end = min([task.end, *resumes[(following := bisect_right(resumes, task.start)) : following + 1]])
        changes += [(task.start, 1), (end, -1)]
    running = most = 0
    for _, change in sorted(changes):
        running += change
        most = max(most, running)
    if most > (jobs := root.number("olympus.limit.jobs")):
        yield f"{most} tasks ran at once, with a limit of {jobs:g}."


def _quota(root: Span, started: list[Span]) -> Iterator[str]:
    used: dict[str, float] = {"spawns": sum(not task.attributes.get("olympus.task.by_runtime") for task in started)}
    # Spending shows only once it has happened. What the rule forbids is to carry on to the end.
    if _succeeded(root):
        used |= {"tokens": root.tokens, "cost_usd": root.number("olympus.cost_usd")}
    allowances = 1 + len(_renewals(root, "quota"))
    for name, value in used.items():
        if 0 < (limit := root.number(f"olympus.limit.{name}") * allowances) < value:
            yield f"The run used {value:g} of `{name}`, with a limit of {limit:g}."


def _consultations(root: Span, started: list[Span], definitions: Definitions) -> Iterator[str]:
    renewals = _renewals(root, "consultations")
    for (role, _), count in Counter((task.role, bisect_right(renewals, task.start)) for task in started).items():
        if (specialist := definitions.policy.specialists.get(role)) and count > specialist.consultations:
            yield f"{role} was consulted {count} times, with a limit of {specialist.consultations}."


def _consumed_once(root: Span, tasks: list[Span]) -> Iterator[str]:
    consumed = Counter(str(mark.attributes.get("olympus.task")) for mark in root.marks if mark.name == "consumed")
    # A run that stops may leave results unread, and Aegis reports to the user.
    least = 1 if _succeeded(root) and not root.attributes.get("olympus.maintenance") else 0
    for task in tasks:
        if not least <= (count := consumed.pop(task.task, 0)) <= 1:
            yield f"The result of {task.task} was consumed {count} times."
    yield from (f"A result of {name} was consumed, but the trace has no such task." for name in consumed)


def _renewals(root: Span, what: str) -> list[float]:
    return sorted(mark.at for mark in root.marks if what in str(mark.attributes.get("olympus.lifted", "")).split())


def _succeeded(root: Span) -> bool:
    return root.text("olympus.status") in ("complete", "answered")
