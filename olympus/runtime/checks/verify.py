"""An attempt to complete: gathers what the completion gate needs, and records its verdict."""

from itertools import count

from anyio.to_thread import run_sync

from olympus import gates
from olympus.core import events as ev
from olympus.core.decision import TaskSpec
from olympus.core.text import encodable, listing
from olympus.gates import approval, completion, reach, review
from olympus.runtime import attempts
from olympus.runtime.checks.checker import Checker
from olympus.runtime.checks.inspection import inspect
from olympus.runtime.delivery.deliver import MOST_REBASES
from olympus.runtime.delivery.leaks import judge_leaks
from olympus.runtime.run import Halt, Run


async def verify(run: Run, checker: Checker) -> None:
    """Records the next step toward a verdict on the candidate."""
    if not run.in_private_copies:
        await _catch_up(run)
    event = await attempts.next_step(run, checker, _review_order(run)) if run.state.attempts.open else None
    await run.record(event := event or await judge_tree(run, checker, run.state.candidate))
    if isinstance(event, ev.Unverified) and run.state.settings.verify == "only":
        raise Halt("failed", "completion", "\n".join(denial.message for denial in event.denials))


async def judge_tree(run: Run, checker: Checker, tree: str) -> ev.Event:
    """Gathers the evidence on one tree, and returns what the gates make of it."""
    state = run.state
    denials = gates.judge_merged(state, run.definitions)
    denials += await run_sync(judge_leaks, run.checkout, run.recorder.secrets, state, tree)
    if (unfinished := completion.unfinished(state, tree)) and not (state.decision and state.decision.checks):
        await inspect(run, tree)
        return ev.Unverified(denials=(*denials, *unfinished))
    await checker.gather(tree)
    if rewritten := completion.rewrite(state, tree):
        return rewritten
    if state.settings.verify != "only" and (question := reach.before_blame(state, tree)):
        return ev.Asked(question=question)
    if state.is_change(tree):
        await checker.measure(state.against or state.start)
        await checker.measure(tree)
    if not denials and not completion.before_review(state, tree) and review.is_due(state, tree):
        return _review_order(run)
    if denials := denials + completion.judge_attempt(state, tree):
        return ev.Unverified(denials=tuple(denials))
    if question := approval.before_delivery(state, completion.waivable(state, tree)):
        return ev.Asked(question=question)
    return ev.Verified(status="complete" if state.is_change(tree) else "answered")


def _review_order(run: Run) -> ev.ReviewOrdered:
    name = next(name for number in count(1) if (name := f"review.{number}") not in run.state.tasks)
    goal = "Judge whether this change should be delivered."
    return ev.ReviewOrdered(task=TaskSpec(id=name, role=run.definitions.role_for("review").id, goal=goal))


async def _catch_up(run: Run) -> None:
    """Makes the checkout's present tree the candidate.

    In place, the checks see the checkout as it is now, so that is the tree that they vouch for.
    """
    state, now = run.state, await run.placement.view(run.definitions.role_for("lead").id).copy.capture()
    reviewed = state.verification.review_task
    seen = reviewed.start.tree if reviewed and reviewed.start else now
    # Each new tree needs a new review, which would never end while a program writes to the checkout.
    if now != seen and state.delivery.rebases >= MOST_REBASES:
        moving = listing(change.path for change in await run_sync(run.checkout.store.differences, seen, now))
        raise Halt("blocked", "conflict", encodable(f"These files keep changing during the review: {moving}."))
    if now != state.candidate or now != seen:
        await run.record(ev.Rebased(base=state.base if state.tasks.writer_ran else now, candidate=now))
