"""A run's progress as plain lines."""

from olympus.core import events as ev
from olympus.core.text import listing, one_line, printable


def progress_line(run: str, event: ev.Event) -> str | None:
    line = _describe(run, event)
    return printable(line) if line else None


def _describe(run: str, event: ev.Event) -> str | None:
    match event:
        case ev.RunStarted():
            return f"Run {run} on {event.harness}"
        case ev.TurnStarted(task=None):
            return "kael: deciding"
        case ev.Proposed(decision=decision) if decision.tasks:
            return "kael: delegates " + listing(f"{task.id} to {one_line(task.role, 20)}" for task in decision.tasks)
        case ev.Denied() | ev.Unverified():
            return "\n".join(f"gate {denial.rule}: {one_line(denial.message, 300)}" for denial in event.denials)
        case ev.ToolStarted():
            return f"{event.task or 'kael'}: {event.name} {one_line(event.detail)}"
        case ev.TaskEnded():
            said = event.denial.message if event.denial else event.report.summary if event.report else event.problem
            return f"{event.task}: {event.status}. {one_line(said or '', 200)}"
        case ev.CheckRan():
            return f"check{' before the change' * event.baseline}: {event.verdict}: {one_line(event.command)}"
        case ev.Rebased():
            return "You edited the project meanwhile; checking the two changes together."
        case ev.Noted():
            return event.text
    return None
