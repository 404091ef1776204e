"""What a worker is told. The runtime builds the contract, so no field of it can be forgotten."""

from collections.abc import Iterator

from olympus.core import events as ev
from olympus.core.definitions import Definitions
from olympus.core.state import State, Task
from olympus.core.text import listing
from olympus.prompts.blocks import DIFF_LIMIT, bullets, check_result, data, join, marked, numbered, user_goal

# Kael has read all of a long goal and passes on what matters. Vera judges against every word.
_GOAL_LIMIT = 20_000
_EVIDENCE_LIMIT = 150_000


def assignment(state: State, task: Task, definitions: Definitions, *, fresh: bool, diff: str = "") -> str:
    """Returns the message that gives a worker its task. `fresh` says that the session has heard nothing yet."""
    spec, settings = task.spec, state.settings
    if "maintain" in task.duties:
        return join(_header(task), marked("task", spec.goal, len(spec.goal)), _user_terms(state))
    goal = user_goal(settings) if "review" in task.duties else user_goal(settings, _GOAL_LIMIT) if fresh else None
    return join(
        _header(task),
        goal,
        bullets("The user has since said:", _later_words(state)),
        f"Your task:\n{spec.goal}",
        numbered("Criteria:", spec.criteria or ["The task above is done, or its question answered."]),
        *(_writer_terms(state, task, fresh) if task.writes else ()),
        *_evidence(state, task, definitions, fresh),
        *(_review_material(state, diff) if "review" in task.duties else ()),
    )


def interrupted(task: Task, text: str) -> str:
    notice = (
        "An earlier attempt at this task was cut off. Any files are as it left them, and its last command may"
        " or may not have run. Look first, then do only what remains."
    )
    return text.replace(_header(task), join(_header(task), notice), 1)


def report_request(task: Task, problem: str) -> str:
    wanted = (
        "Do no more work. Reply with only your whole report, with any findings, request, verdict and details that"
        ' you had, since it replaces your last reply: {"status": "...", "summary": "...", ...}'
    )
    return join(_header(task), problem, wanted)


def _header(task: Task) -> str:
    return f"Task: {task.id}"


def _user_terms(state: State) -> str:
    return join(numbered("Criteria:", state.settings.criteria), bullets("Avoid:", state.settings.avoid))


def _later_words(state: State) -> list[str]:
    answers = [f"{q.text} {a.text}" for q, a in state.approvals.answers if a.text and not a.assumed]
    return [*answers, *state.guidance]


def _writer_terms(state: State, task: Task, fresh: bool) -> Iterator[str]:
    yield bullets("Write scope:", task.spec.write)
    if "surgical-mode" in state.settings.goal.modifiers:
        yield "Change only what the task needs: no refactoring, upgrades or tidying."
    if state.settings.in_place:
        yield "This time your folder is the user's real checkout, so take extra care of what is there."
    checks = [check for check in state.checks if check.by != "kael" or state.verification.kael_checks[check.command]]
    where = {".": ""}
    yield bullets("Checks:", (f"`{c.command}`{where.get(c.cwd, f' (in {c.cwd})')}" for c in checks))
    for check in checks:
        if (
            (result := state.verification.result(check.command, state.candidate))
            and not result.baseline
            and result.verdict == "fail"
        ):
            yield check_result(result)
    if state.verification.objections:
        yield data("open findings", "\n".join(state.verification.objections))
    if (earlier := task.last_started) and earlier.end:
        yield _what_became_of(earlier, earlier.end, fresh)


def _what_became_of(earlier: Task, end: ev.TaskEnded, fresh: bool) -> str:
    if earlier.dropped:
        return f"The work of {earlier.id} was dropped, and the files no longer have it."
    kept = (
        f"The work of {earlier.id} is in your files but not merged, and counts as yours: {listing(end.changed)}."
        " Resolve any conflict markers there."
    )
    return join(
        "Your files are up to date with everyone's merged work." if earlier.merged or not end.changed else kept,
        f"It was stopped because: {end.denial.message}" if end.denial else None,
        data(f"report of {earlier.id}", end.report.as_text()) if fresh and end.report else None,
    )


def _evidence(state: State, task: Task, definitions: Definitions, fresh: bool) -> list[str]:
    handed = [state.tasks[name] for name in task.spec.after]
    items = {other.report.as_text(): f"report of {other.id} ({other.spec.role})" for other in handed if other.report}
    if task.spec.role in definitions.policy.specialists:
        # They cannot look for themselves. A fresh session has lost its own earlier conclusions too.
        known = state.progress.evidence if fresh else state.progress.unseen_evidence(task.spec.role, task.last_started)
        items = {item.text: item.source for item in known} | items
    share = max(500, _EVIDENCE_LIMIT // max(1, len(items)))
    return [data(source, text, share) for text, source in items.items()]


def _review_material(state: State, diff: str) -> Iterator[str]:
    yield data("the change", diff, DIFF_LIMIT) if diff else "No file has been changed."
    if (inspection := state.verification.inspections.get(state.candidate)) and inspection.edited_tests:
        yield f"These edits could make the checks easier to pass: {listing(inspection.edited_tests, 100)}."
    for check in state.checks:
        if result := state.verification.result(check.command, state.candidate):
            yield check_result(result)
        if check.by == "kael" and not state.verification.kael_checks[check.command]:
            yield f"Kael has withdrawn his check `{check.command}`. Judge whether that hides a fault."
    if state.verification.objections:
        yield data("earlier findings", "\n".join(state.verification.objections))
