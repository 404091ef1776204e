"""An attempt to complete: gathers what the completion gate needs, and records its verdict."""

from olympus import gates
from olympus.core import events as ev
from olympus.gates import approval, completion
from olympus.runtime.checks.checker import Checker
from olympus.runtime.reconcile import inspect
from olympus.runtime.run import Run


async def verify(run: Run, checker: Checker) -> None:
    state = run.state
    assert state.decision
    if run.in_checkout:
        await _catch_up(run)
    await inspect(run)
    if not (denials := completion.unfinished(state)) or state.decision.checks:
        await _gather(run, checker)
        denials = completion.judge_attempt(state)
    if denials := gates.judge_merged(state, run.definitions) + denials:
        await run.record(ev.Unverified(denials=tuple(denials)))
    elif question := approval.before_delivery(state, completion.waivable(state)):
        await run.record(ev.Asked(question=question))
    else:
        await run.record(ev.Verified(status="complete" if state.has_change else "answered"))


async def _gather(run: Run, checker: Checker) -> None:
    state = run.state
    checks = completion.required_checks(state)
    waived = [check for check in completion.waivable(state) if approval.waiver(state, check)]
    await checker.check([check for check in checks if check not in waived])
    failing = [check for check in checks if state.verdict(check.command, state.candidate) != "pass"]
    if not run.in_checkout:
        await checker.baselines([check for check in failing if completion.needs_baseline(state, check)])
    if state.has_change:
        if not run.in_checkout:
            await checker.measure(state.start)
        await checker.measure(state.candidate)


async def _catch_up(run: Run) -> None:
    """In place, the checks see the checkout as it is now, so that is the tree that they vouch for."""
    state, now = run.state, await run.placement.view("kael").copy.capture()
    if now != state.candidate:
        await run.record(ev.Rebased(base=state.base if state.writer_ran else now, candidate=now))
