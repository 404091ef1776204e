"""The result of a run, computed from the journal and never from a model's words."""

from collections.abc import Iterator, Sequence
from typing import Literal

from olympus.core.records import RunStatus, TaskStatus, Usage, Verdict
from olympus.core.schema import Schema
from olympus.core.state import State, Task
from olympus.core.text import one_line
from olympus.gates import completion


class FileStat(Schema):
    """How many lines of one file changed."""

    path: str
    added: int | None
    """None for a binary file."""
    removed: int | None

    @property
    def lines(self) -> int:
        return (self.added or 0) + (self.removed or 0)


class CheckOutcome(Schema):
    """How one check did before and after the change."""

    command: str
    by: str
    before: Verdict | None
    after: Verdict | None
    output: str | None
    """Of a check that fails."""


class TaskOutcome(Schema):
    """What became of one task."""

    id: str
    role: str
    status: TaskStatus
    session: str | None
    harness: str | None
    model: str | None
    summary: str | None
    """The worker's own claim."""
    changed: tuple[str, ...]
    usage: Usage


class DenialOutcome(Schema):
    """One refusal by a gate."""

    rule: str
    task: str | None
    message: str


class MeasureOutcome(Schema):
    """The measure before and after the change."""

    command: str
    before: float | None
    after: float | None
    delta: float | None
    target: float
    direction: str


class Outcome(Schema):
    """A run's result, as `--json` prints it."""

    run: str
    status: RunStatus | Literal["unfinished"]
    """`unfinished` is a run that is still going, or was killed."""
    reason: str | None
    summary: str
    """The message, then any caveats."""
    message: str
    unverified: tuple[str, ...]
    """The caveats, and whatever else Olympus did not establish itself."""
    question: str | None
    changed: tuple[str, ...]
    """What the change touches. `delivered` says whether the user has it."""
    stat: tuple[FileStat, ...]
    delivered: bool
    branch: str | None
    edited_tests: tuple[str, ...]
    checks: tuple[CheckOutcome, ...]
    measure: MeasureOutcome | None
    tasks: tuple[TaskOutcome, ...]
    dropped: tuple[str, ...]
    ignored: tuple[str, ...]
    denials: tuple[DenialOutcome, ...]
    renewable: tuple[str, ...]
    """What `resume --approve` would lift."""
    notes: tuple[str, ...]
    usage: Usage
    seconds: float
    trace: str
    authority_digest: str | None = None

    @property
    def exit_code(self) -> int:
        if self.reason == "interrupted":
            return 130
        return {"complete": 0, "answered": 0, "waiting": 3}.get(self.status, 1)


def outcome(state: State, trace: str, stat: Sequence[FileStat] = ()) -> Outcome:
    ending, tasks = state.ending, state.tasks.values()
    inspection = state.verification.inspections.get(state.candidate)
    caveats = list(_caveats(state))
    return Outcome(
        run=state.id,
        status=ending.status if ending else "unfinished",
        reason=ending.reason if ending else None,
        summary="\n\n".join(filter(None, [ending.summary if ending else "", *caveats])),
        message=ending.summary if ending else "",
        unverified=(*caveats, *_unchecked(state)),
        question=state.approvals.question.text if state.approvals.question else None,
        changed=_changed(state),
        stat=tuple(stat),
        delivered=bool(state.delivery.done),
        branch=next((done.branch for done in state.delivery.done if done.branch), None),
        edited_tests=inspection.edited_tests if inspection else (),
        checks=tuple(_checks(state)),
        measure=_measure(state),
        tasks=tuple(_task(task, ended=ending is not None) for task in tasks),
        dropped=tuple(task.id for task in tasks if task.dropped),
        ignored=tuple(sorted({path for task in tasks if task.end for path in task.end.ignored})),
        denials=tuple(DenialOutcome(rule=d.rule, task=d.task, message=d.message) for d in state.denials),
        renewable=tuple(sorted(state.budget.liftable)),
        notes=(*state.notes, *_other_ways(state)),
        usage=state.budget.spend.usage,
        seconds=round(state.budget.spend.seconds, 2),
        trace=trace,
        authority_digest=state.settings.grant.digest if state.settings.grant else None,
    )


def change_of(state: State) -> list[tuple[str, str]]:
    """Returns the pairs of trees between which the run's change lies."""
    return [(done.before, done.after) for done in state.delivery.done] or [
        (state.base, state.candidate)
    ] * state.has_change


def _changed(state: State) -> tuple[str, ...]:
    if state.delivery.done:
        return tuple(sorted({path for done in state.delivery.done for path in done.changed}))
    if inspection := state.verification.inspections.get(state.candidate):
        return inspection.changed
    return tuple(
        sorted({path for task in state.tasks.values() if task.merged and task.end for path in task.end.changed})
    )


def _checks(state: State) -> Iterator[CheckOutcome]:
    for check in completion.required_checks(state, state.candidate):
        runs = state.verification.results.get((check.command, state.candidate), [])
        # A baseline says nothing of a run that never got as far as checking.
        after = runs[-1] if runs and (state.verification.verified or not runs[-1].baseline) else None
        yield CheckOutcome(
            command=check.command,
            by=check.by,
            before=next(
                (run.verdict for run in state.verification.results.get((check.command, state.start), [])), None
            ),
            after=after.verdict if after else None,
            output=after.output[-4000:] if after and after.verdict == "fail" else None,
        )


def _measure(state: State) -> MeasureOutcome | None:
    if not state.verification.measure:
        return None
    before, after = (
        state.verification.value(state.start),
        state.verification.value(state.candidate) if state.has_change else None,
    )
    delta = None if before is None or after is None else after - before
    return MeasureOutcome(**state.verification.measure.model_dump(), before=before, after=after, delta=delta)


def _task(task: Task, *, ended: bool) -> TaskOutcome:
    return TaskOutcome(
        id=task.id,
        role=task.spec.role,
        status="interrupted" if ended and task.status == "running" else task.status,
        session=task.opened.session if task.opened else None,
        harness=task.opened.route.harness if task.opened else None,
        model=task.opened.model if task.opened else None,
        summary=task.report.summary if task.report else task.end.problem if task.end else None,
        changed=task.end.changed if task.end else (),
        usage=task.spend.usage,
    )


def _caveats(state: State) -> Iterator[str]:
    for question, answer in state.approvals.answers:
        if answer.assumed:
            yield f"long-mode assumed {answer.text!r} for the question: {one_line(question.text, 300)}"
    for command in dict.fromkeys(
        c for (c, _), runs in state.verification.results.items() if len({run.verdict for run in runs}) > 1
    ):
        yield f"`{command}` both passed and failed on the same tree, so it is flaky."
    if not (state.verification.verified and state.has_change):
        return
    checks = list(_checks(state))
    for check in checks:
        if check.after != "pass":
            how = "Kael withdrew it, with Vera's review" if check.by == "kael" else "you approved delivery"
            yield f"`{check.command}` fails, as it did before the run; {how}."
    if not any(check.after == "pass" for check in checks):
        yield "No check passed on this change; only Vera's review vouches for it."
    elif not any(check.before == "fail" and check.after == "pass" for check in checks):
        yield "No check told the old code from the new: none was seen to fail before the change."


def _other_ways(state: State) -> Iterator[str]:
    """Yields advice for a goal that was turned down.

    Git administration is what Kael turns down before he starts anyone.
    """
    if state.ending and state.ending.reason == "blocked" and not state.tasks:
        yield 'For a commit, pass --branch NAME. For pushes, tags or history, use: olympus maintain "..."'


def _unchecked(state: State) -> Iterator[str]:
    succeeded = bool(state.ending and state.ending.status in ("complete", "answered"))
    if state.settings.goal.maintenance:
        if succeeded and not state.checks:
            yield "No check was given; only Aegis's report says that the task is done."
    elif not succeeded and _changed(state) and not state.verification.verified:
        yield "The change has not passed the completion gate."
    elif succeeded and not state.has_change:
        yield "The answer is a model's own."
    if succeeded and state.candidate not in state.verification.reviewed:
        asked = [*state.settings.criteria, *(f"Avoid: {text}" for text in state.settings.avoid)]
        yield from (f"No review judged your criterion: {one_line(text, 300)}" for text in asked)
