"""Hands a verified change to the user, exactly once."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from anyio.to_thread import run_sync

from olympus.core import events as ev
from olympus.core.errors import Conflict
from olympus.core.text import encodable, one_line
from olympus.gates.summary import caveats, shown, summary
from olympus.journal.recorder import Recorder
from olympus.runtime.run import Halt, Run
from olympus.workspace import branch, delivery
from olympus.workspace.checkout import Checkout

_MOST_REBASES = 5


async def deliver(run: Run) -> None:
    state = run.state
    assert state.verification.verified
    delivered = bool(state.delivery.done) and state.delivery.done[-1].after == state.candidate
    if state.has_change and not delivered and run.in_private_copies:
        try:
            await _hand_over(run)
        except Conflict as conflict:
            raise Halt("blocked", "conflict", encodable(f"Nothing was written. {conflict}.")) from None
    if state.verification.verified:
        raise Halt(state.verification.verified.status, None, summary(state))


@asynccontextmanager
async def undisturbed(checkout: Checkout) -> AsyncIterator[None]:
    """Holds the checkout for one step.

    No other run reads or writes the checkout meanwhile, and no signal cuts the step short.
    """
    with anyio.CancelScope(shield=True):
        lock = checkout.exclusive()
        await run_sync(lock.__enter__)
        try:
            yield
        finally:
            lock.__exit__(None, None, None)


async def _hand_over(run: Run) -> None:
    state, checkout = run.state, run.checkout
    async with undisturbed(checkout):
        if state.delivery.pending:
            await carry_out(run.recorder, checkout, state.delivery.pending, cut_off=True)
            return
        if await run_sync(checkout.project.head) != state.head:
            raise Conflict(f"The checkout is no longer on {(state.head or '').removeprefix('refs/heads/')}")
        if await _rebase(run):
            return
        if state.settings.branch:
            await _commit(run, state.settings.branch)
        else:
            await write_tree(run.recorder, checkout, state.base, state.candidate)


async def _rebase(run: Run) -> bool:
    """Merges in the user's edits, and returns whether there were any.

    If the user has edited meanwhile, what would be delivered is a new tree, which must be checked.
    """
    state, now = run.state, await run_sync(run.checkout.read_tree)
    if now == state.base:
        return False
    if state.delivery.rebases >= _MOST_REBASES:
        moving = await run_sync(run.checkout.store.differences, state.base, now)
        raise Conflict("These files keep changing while the checks run", (change.path for change in moving))
    merged = await run_sync(run.checkout.store.merge, state.base, now, state.candidate)
    await run.record(ev.Rebased(base=now, candidate=merged))
    return True


async def _commit(run: Run, name: str) -> None:
    state, checkout = run.state, run.checkout
    changes = await run_sync(checkout.store.differences, state.base, state.candidate)
    hide = run.recorder.secrets.hide
    evidence = hide("\n".join([*shown(state), *caveats(state)]))
    subject = one_line(hide(state.settings.goal.text.strip().splitlines()[0]), 72)
    message = f"{subject}\n\n{hide(summary(state))}\n\n{evidence}"
    commits = await run_sync(branch.commit, checkout, changes, message.replace("\0", ""))
    if commits.users_edits:
        await run.recorder.note(
            f"Your uncommitted edits are in a parent commit of their own on {name}: {commits.users_edits[:10]}."
        )
    changed = tuple(encodable(change.path) for change in changes)
    intent = ev.DeliveryStarted(
        before=state.base, after=state.candidate, changed=changed, branch=name, commit=commits.change
    )
    await run.record(intent)
    await carry_out(run.recorder, checkout, intent)


async def write_tree(recorder: Recorder, checkout: Checkout, before: str, after: str) -> None:
    intent = await _announce(recorder, checkout, before, after)
    await carry_out(recorder, checkout, intent)


async def record_work_in_place(recorder: Recorder, checkout: Checkout, now: str) -> None:
    """Records work in place as a delivery.

    However such a run ends, what it did to the checkout is something that `undo` can take back.
    """
    state = recorder.state
    if now != state.base and (state.tasks.writer_ran or state.settings.goal.maintenance):
        await _announce(recorder, checkout, state.base, now)
        await recorder.record(ev.Delivered())


async def _announce(recorder: Recorder, checkout: Checkout, before: str, after: str) -> ev.DeliveryStarted:
    changes = await run_sync(checkout.store.differences, before, after)
    intent = ev.DeliveryStarted(before=before, after=after, changed=tuple(encodable(change.path) for change in changes))
    await recorder.record(intent)
    return intent


async def carry_out(
    recorder: Recorder, checkout: Checkout, intent: ev.DeliveryStarted, *, cut_off: bool = False
) -> None:
    try:
        if intent.branch and intent.commit:
            await run_sync(branch.create, checkout.project, intent.branch, intent.commit)
        else:
            await run_sync(delivery.finish if cut_off else delivery.write, checkout, intent.before, intent.after)
    except (Conflict, OSError):
        await recorder.record(ev.DeliveryAbandoned())
        raise
    await recorder.record(ev.Delivered())
