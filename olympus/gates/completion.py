"""What must hold before a run may say that it is done."""

from collections.abc import Iterator

from olympus.core.decision import Decision, Measure
from olympus.core.definitions import Definitions
from olympus.core.records import Check, Denial
from olympus.core.state import State, Task
from olympus.core.text import listing, one_line
from olympus.gates import approval, routing


def judge(state: State, decision: Decision, definitions: Definitions) -> Iterator[Denial]:
    """Keeps a decision from moving the goalposts."""
    if decision.measure and state.tasks.writer_ran and not _keeps_the_measure(state, decision.measure):
        yield _unmet("The measure was agreed before the change and stays as it is. Leave `measure` out.")
    for name in decision.drop if state.settings.in_place else ():
        if (end := state.tasks[name].end) and end.changed:
            yield _unmet("Work in place is never reverted. Continue the task to repair it.", name)


def unfinished(state: State, tree: str) -> list[Denial]:
    """Returns the obstacles that are known without running a check."""
    final = state.decision is not None and state.decision.action == "delegate"
    denials = []
    for task in state.tasks.values():
        if task.writes and not _is_settled(task, state):
            denials.append(_unmet(f"{task.id} is {task.status}. Continue it to `done`, or `drop` it.", task.id))
        elif not task.end or (final and task.status != "done" and not task.consumed and not task.successor):
            denials.append(_unmet(f"{task.id} is {task.status}. Decide what follows from that.", task.id))
    if routing.awaits_security_diagnosis(state):
        denials.append(_unmet("A security defect needs Talos's diagnosis. Consult talos, basis `security_defect`."))
    if state.tasks.writer_ran and tree == state.base and any(check.by == "user" for check in state.settings.checks):
        denials.append(
            _unmet("A writer ran, but the project is unchanged. Have the change made, or finish as `failed`.")
        )
    return denials


def required_checks(state: State, tree: str) -> list[Check]:
    """Returns the checks that a tree must pass. Configured checks guard changes, so they do not apply to an answer."""
    return [check for check in state.checks if tree != state.base or check.by != "config"]


def needs_baseline(state: State, check: Check) -> bool:
    """Whether the verdict on a failing check depends on how it did before the run."""
    return check.by == "config" or _is_withdrawn(state, check)


def waivable(state: State, tree: str) -> list[Check]:
    """Returns the configured checks that fail now as they did before."""
    return [
        check
        for check in required_checks(state, tree)
        if check.by == "config"
        and state.verification.verdict(check.command, tree)
        == "fail"
        == state.verification.verdict(check.command, state.start)
    ]


def judge_attempt(state: State, tree: str) -> list[Denial]:
    """Returns no denial only if the tree may be delivered, once the user has approved what is `waivable`."""
    denials = unfinished(state, tree) + [_unmet(message) for message in _failed_checks(state, tree)]
    if tree != state.base:
        denials += [_unmet(message) for message in (*_missing_review(state, tree), *_missing_measurement(state, tree))]
        if state.verification.objections:
            findings = listing((one_line(text, 200) for text in state.verification.objections), 5)
            denials.append(_unmet(f"Findings are open: {findings}. Have them fixed, then have vera review again."))
    return denials


def _failed_checks(state: State, tree: str) -> Iterator[str]:
    for check in required_checks(state, tree):
        verdict = state.verification.verdict(check.command, tree)
        if verdict == "pass" or (check in waivable(state, tree) and approval.waiver(state, check) is not False):
            continue
        if not _is_withdrawn(state, check):
            yield f"`{check.command}` {'fails' if verdict else 'has not run'}. Have the cause fixed."
        elif state.verification.verdict(check.command, state.start) != "fail":
            yield f"`{check.command}` did not fail before the run, so it cannot be withdrawn. Have the cause fixed."
        elif tree not in state.verification.reviewed:
            yield f"Withdrawing `{check.command}` needs vera's clean review of this tree."


def _missing_review(state: State, tree: str) -> Iterator[str]:
    if tree in state.verification.reviewed:
        return
    verdicts = {state.verification.verdict(check.command, tree) for check in state.checks}
    # Where a check fails, that is the thing to say.
    if "pass" not in verdicts and not any(_failed_checks(state, tree)):
        yield "Nothing has verified the change. Name a check that exercises it, or have vera review it."
    if not (inspection := state.verification.inspections.get(tree)):
        yield "The change has not been inspected."
    elif edited := inspection.edited_tests:
        yield f"Tests or their set-up may have been weakened: {listing(edited)}. Have vera review this tree."


def _missing_measurement(state: State, tree: str) -> Iterator[str]:
    before, after = state.verification.value(state.start), state.verification.value(tree)
    if not state.verification.measure:
        if "optimization" in state.verification.declared or state.tasks.proposal:
            yield "An optimization is measured. Give `measure`: a command that prints one number, target and direction."
    elif before is None or after is None:
        yield f"`{state.verification.measure.command}` must print one number, both before and after the change."
    elif not state.verification.measure.is_met(after):
        target = state.verification.measure.target
        yield f"The measure went from {before:g} to {after:g}, which misses the target of {target:g}."


def _keeps_the_measure(state: State, measure: Measure) -> bool:
    """Whether a new measure is the agreed one. Only a command that gave no number may be mended."""
    if not (agreed := state.verification.measure):
        return True
    broken = any(
        taken.value is None for taken in state.verification.measurements.values() if taken.command == agreed.command
    )
    return measure == (agreed.model_copy(update={"command": measure.command}) if broken else agreed)


def _is_withdrawn(state: State, check: Check) -> bool:
    return check.by == "kael" and not state.verification.kael_checks[check.command]


def _is_settled(task: Task, state: State) -> bool:
    while task.status != "done" and not task.dropped and task.successor:
        task = state.tasks[task.successor]
    return task.status == "done" or task.dropped


def _unmet(message: str, task: str | None = None) -> Denial:
    return Denial(rule="completion", task=task, message=message)
