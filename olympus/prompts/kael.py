"""What Kael is told: the goal once, and from then on only what is new."""

from collections.abc import Iterable
from dataclasses import dataclass

from olympus.core import events as ev
from olympus.core.definitions import Definitions
from olympus.core.goal import Modifier
from olympus.core.records import Denial, EarlierGoal
from olympus.core.state import News, State, Task
from olympus.core.text import listing, one_line
from olympus.gates import approval
from olympus.prompts.blocks import (
    OUTPUT_LIMIT,
    REPORT_LIMIT,
    bullets,
    check_result,
    data,
    join,
    marked,
    user_goal,
)

_ROUND_LIMIT = 100_000
_MODIFIERS: dict[Modifier, str] = {
    "long-mode": "long-mode: the user is away. Give each optional question a cautious, reversible `default`.",
    "fast-mode": "fast-mode: split independent work evenly over up to {jobs} tasks that run at once. Skip no check.",
    "surgical-mode": "surgical-mode: scopes name exact files, and only those that the goal needs. No tidying.",
}
_AUTHORITY = {
    "allow": "may be granted: continue the task with it in `write`",
    "ask": "needs the user's approval, which is asked for if you continue the task with it in `write`",
    "deny": "cannot be granted",
}


@dataclass(frozen=True)
class Survey:
    """A first look at the project, which often saves Kael a request."""

    overview: str
    test_command: str | None


def opening(state: State, definitions: Definitions, survey: Survey) -> str:
    """Starts a session. In mid-run it also rebuilds what a lost one knew."""
    settings = state.settings
    template = definitions.templates.get(settings.goal.template or "")
    suggested = survey.test_command if not any(check.by == "user" for check in settings.checks) else None
    earlier = [task for task in state.tasks.values() if task.consumed]
    return join(
        _change_of_goal(settings.earlier) if settings.earlier else None,
        user_goal(settings),
        template.prompt if template else None,
        "No writer may be used for this goal." if template and not template.writes else None,
        *(_MODIFIERS[name].format(jobs=settings.config.limits.jobs) for name in settings.goal.modifiers),
        bullets("These checks always run and need no naming:", (f"`{c.command}`" for c in settings.checks)),
        suggested and f"The project's usual test command seems to be `{suggested}`.",
        (settings.cwd != "." and f"The user is in the folder `{settings.cwd}`. Scopes start at the project root.")
        or None,
        data("project files", survey.overview),
        data("earlier tasks of this run", "\n".join(map(_recap, earlier)), _ROUND_LIMIT) if earlier else None,
        *(
            _said(question.text, answer)
            for question, answer in state.approvals.answers
            if answer not in state.kael.inbox
        ),
        bullets(
            "Earlier guidance from the user:",
            (t for t in state.guidance if ev.Guided(text=t) not in state.kael.inbox),
        ),
        bullets(
            "Your checks so far:",
            (f"`{command}`" for command, named in state.verification.kael_checks.items() if named),
        ),
        news(state, definitions),
    )


def news(state: State, definitions: Definitions) -> str:
    share = max(500, min(REPORT_LIMIT, _ROUND_LIMIT // max(1, len(state.kael.inbox))))
    # A small model goes on with whatever ends its message, so that must be the request and never data.
    request = "Decide the next step toward the user's goal, and end with that one JSON object."
    return join(*(_tell(item, state, definitions, share) for item in state.kael.inbox), request)


def _change_of_goal(earlier: EarlierGoal) -> str:
    where = "on a branch only" if earlier.branch else "in the project"
    fate = f"Its change is {where}." if earlier.delivered else "It delivered no change."
    return (
        f"The last goal ended {earlier.status}. {fate}"
        " Its tasks, checks, modifiers and limits are over, and a new goal follows.\n"
        + data("how it ended", earlier.summary, OUTPUT_LIMIT)
    )


def _tell(item: News, state: State, definitions: Definitions, share: int) -> str:
    match item:
        case ev.TaskEnded():
            return _task_result(state.tasks[item.task], item, state, definitions, share)
        case ev.Denied():
            return _denials("Your decision was denied, and none of it was carried out:", item.denials)
        case ev.Unverified():
            return _denials("The run cannot be completed yet:", item.denials)
        case ev.CheckRan():
            before = state.verification.verdict(item.command, state.start) if item.verdict == "fail" else None
            return check_result(item) + (f"\nIt {before}ed before the run." if before else "")
        case ev.Measured():
            when = "Before" if item.tree == state.start else "After"
            return f"{when} the change, `{item.command}` gave:\n{data('measure', item.output, OUTPUT_LIMIT)}"
        case ev.Answered():
            return _said(next(question.text for question, answer in state.approvals.answers if answer is item), item)
        case ev.Guided():
            return f"The user adds guidance, which widens no authority:\n{marked('guidance', item.text, REPORT_LIMIT)}"
        case ev.Rebased():
            return "The user edited the project meanwhile. Those edits are merged in, so this is a new tree."
        case ev.RunResumed():
            lifted = {"consultations": "renewed the consultations and retries", "quota": "renewed the quota"}
            return " ".join(f"The user {lifted.get(lift, 'closed the open findings')}." for lift in item.lifted)


def _task_result(task: Task, end: ev.TaskEnded, state: State, definitions: Definitions, share: int) -> str:
    fate = "merged" if end.status == "done" else "kept, not merged"
    wanted = end.report.request.paths if end.report and end.report.request and end.status == "need_authority" else ()
    lines = [
        f"{task.id} ({task.spec.role}) ended {end.status}.",
        f"Changed ({fate}): {listing(end.changed, 30)}" if task.writes and end.changed else "",
        "It changed no file." if task.writes and task.start and not end.changed else "",
        f"Ignored by git, so never delivered: {listing(end.ignored)}" if end.ignored else "",
        f"[{end.denial.rule}] {end.denial.message}" if end.denial else "",
        data("what went wrong", end.problem, OUTPUT_LIMIT) if end.problem else "",
        data(f"report of {task.id}", end.report.as_text(), share) if end.report else "",
        *(f"{one_line(path)} {_AUTHORITY[approval.authority(path, state, definitions)]}." for path in wanted[:20]),
    ]
    return "\n".join(filter(None, lines))


def _denials(heading: str, denials: Iterable[Denial]) -> str:
    return bullets(heading, (f"[{d.rule}] {f'{d.task}: ' if d.task else ''}{d.message}" for d in denials))


def _said(question: str, answer: ev.Answered) -> str:
    asked = f"On the question {one_line(question, 300)!r}"
    if not answer.text:
        return f"{asked}, the user {'approved' if answer.approved else 'refused'}."
    who = "your default was assumed" if answer.assumed else "the user answered"
    return f"{asked}, {who}:\n{marked('answer', answer.text, _ROUND_LIMIT)}"


def _recap(task: Task) -> str:
    status = "dropped" if task.dropped else task.status
    changed = f"; changed {listing(task.end.changed)}" if task.end and task.end.changed else ""
    summary = f"; reported: {one_line(task.report.summary, 600)}" if task.report else ""
    return f"{task.id} ({task.spec.role}, {status}): {one_line(task.spec.goal, 200)}{changed}{summary}"
