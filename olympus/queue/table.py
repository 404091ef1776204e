"""The queue as a table, and what each goal needs from the user."""

from collections.abc import Sequence
from textwrap import indent

from olympus.core.state import Spend
from olympus.core.text import clip, one_line, printable
from olympus.queue.api import Listed
from olympus.queue.status import FINISHED, GoalStatus
from olympus.views.terminal.columns import columns
from olympus.views.units import amount, counted, money, spent

_NEEDS_NOBODY = (None, "after", "interrupted")


def queue_table(goals: Sequence[Listed]) -> str:
    if not goals:
        return 'The queue is empty. Add a goal: olympus queue add "fix the failing cart test"'
    total = Spend()
    for usage in (each.status.usage for each in goals if each.status.usage.tokens):
        total.add(usage)
    parts = [columns([("ID", "STATUS", "SPENT", "GOAL", "RESULT"), *map(_row, goals)])]
    parts += [
        printable(f"{status.id} needs you:\n{indent(clip(status.question or status.summary, 2000), '  ')}\n  {step}")
        for status in (each.status for each in goals)
        if (step := _next_step(status))
    ]
    if total.tokens:
        finished = sum(each.status.status in FINISHED for each in goals)
        parts.append(f"{finished} of {counted(len(goals), 'goal')} finished, for {spent(total.usage)}.")
    if any(each.status.status == "queued" for each in goals):
        parts.append("To work through the queued goals: olympus queue run")
    return "\n\n".join(parts)


def result_of(status: GoalStatus) -> str:
    delivered = status.status == "complete" and (status.pull_request or status.branch)
    return delivered or status.question or status.summary or status.run or ""


def _row(listed: Listed) -> tuple[str, ...]:
    status = listed.status
    cost = money(status.usage) or (amount(status.usage.tokens) if status.usage.tokens else "")
    result = (
        status.pull_request if status.status == "complete" and status.pull_request else one_line(result_of(status), 70)
    )
    return status.id, status.status, cost, one_line(listed.goal.title, 40), result


def _next_step(status: GoalStatus) -> str | None:
    resume, retry = (f"olympus queue {action} {status.id}" for action in ("resume", "retry"))
    if status.status in (*FINISHED, "running"):
        return None
    if status.status == "queued":
        return None if status.reason in _NEEDS_NOBODY else "The next `olympus queue run` tries again."
    if status.question:
        return (
            f"Next: {resume} "
            + ("--approve (or --reject)" if status.needs_approval else '--answer "..."')
            + ', or --answer "..."' * status.plan
        )
    if not status.run:
        return f"To run it: {retry}"
    renew = " --approve" * bool(status.renewable)
    return f"To see why: olympus show {status.run}. To go on: {resume}{renew}. To start again: {retry}"
