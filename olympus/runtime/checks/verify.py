"""An attempt to complete: gathers what the completion gate needs, and records its verdict."""

from olympus import gates
from olympus.core import events as ev
from olympus.gates import approval, completion
from olympus.runtime.checks.checker import Checker
from olympus.runtime.checks.inspection import inspect
from olympus.runtime.run import Run


async def verify(run: Run, checker: Checker) -> None:
    """Records whether the candidate may be delivered."""
    if not run.in_private_copies:
        await _catch_up(run)
    await run.record(await judge_tree(run, checker, run.state.candidate))


async def judge_tree(run: Run, checker: Checker, tree: str) -> ev.Verified | ev.Unverified | ev.Asked:
    """Gathers the evidence on one tree, and returns what the gates make of it."""
    state = run.state
    assert state.decision
    await inspect(run, tree)
    if not (denials := completion.unfinished(state, tree)) or state.decision.checks:
        await _gather(run, checker, tree)
        denials = completion.judge_attempt(state, tree)
    if denials := gates.judge_merged(state, run.definitions) + denials:
        return ev.Unverified(denials=tuple(denials))
    if question := approval.before_delivery(state, completion.waivable(state, tree)):
        return ev.Asked(question=question)
    return ev.Verified(status="complete" if tree != state.base else "answered")


async def _gather(run: Run, checker: Checker, tree: str) -> None:
    state = run.state
    checks = completion.required_checks(state, tree)
    waived = [check for check in completion.waivable(state, tree) if approval.waiver(state, check)]
    await checker.check([check for check in checks if check not in waived], tree)
    failing = [check for check in checks if state.verification.verdict(check.command, tree) != "pass"]
    await checker.baselines([check for check in failing if completion.needs_baseline(state, check)])
    if tree != state.base:
        await checker.measure(state.start)
        await checker.measure(tree)


async def _catch_up(run: Run) -> None:
    """Makes the checkout's present tree the candidate.

    In place, the checks see the checkout as it is now, so that is the tree that they vouch for.
    """
    state, now = run.state, await run.placement.view(run.definitions.role_for("lead").id).copy.capture()
    if now != state.candidate:
        await run.record(ev.Rebased(base=state.base if state.tasks.writer_ran else now, candidate=now))
