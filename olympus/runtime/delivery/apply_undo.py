"""Writes an ended run's work to the checkout, and takes a delivery back."""

from anyio.to_thread import run_sync

from olympus.core import events as ev
from olympus.core.definitions import Definitions
from olympus.core.errors import OlympusError
from olympus.core.text import encodable, listing
from olympus.gates.protected import is_protected
from olympus.journal.recorder import Recorder
from olympus.runtime.delivery.deliver import carry_out, record_work_in_place, undisturbed, write_tree
from olympus.runtime.delivery.work import Work
from olympus.workspace import branch, delivery
from olympus.workspace.checkout import Checkout


async def apply(recorder: Recorder, checkout: Checkout, definitions: Definitions, work: Work) -> Work:
    """Writes a run's work to the checkout, less any protected path. Returns what was written."""
    state, store = recorder.state, checkout.store
    changes = await run_sync(store.differences, work.before, work.after)
    if closed := {c.path: c.old for c in changes if is_protected(encodable(c.path), state, definitions)}:
        work.after = await run_sync(store.edit, work.after, closed)
        work.remarks.append(f"Protected paths were left out: {listing(closed)}.")
    if work.before == work.after:
        raise OlympusError(" ".join([f"Run {state.id} has no change to apply.", *work.remarks]))
    async with undisturbed(checkout):
        await _finish_cut_off(recorder, checkout)
        now = await run_sync(checkout.read_tree)
        merged = await run_sync(store.merge, work.before, now, work.after)
        if merged != now:
            await write_tree(recorder, checkout, now, merged)
    if merged != now and not (state.verification.verified and merged == state.candidate):
        work.remarks.append("Olympus has not verified the result.")
    return Work(now, merged, work.remarks)


async def undo(recorder: Recorder, checkout: Checkout) -> ev.DeliveryStarted:
    """Takes back the run's latest delivery."""
    async with undisturbed(checkout):
        await _finish_cut_off(recorder, checkout)
        state = recorder.state
        if state.settings.in_place and not state.ending and not state.delivery.undone:
            await record_work_in_place(recorder, checkout, await run_sync(checkout.read_tree))
        if not state.delivery.done:
            raise OlympusError(f"Run {recorder.run} has no delivery to undo.")
        done = state.delivery.done[-1]
        if done.branch and done.commit:
            await run_sync(branch.delete, checkout.project, done.branch, done.commit)
        else:
            now = await run_sync(checkout.read_tree)
            await run_sync(
                delivery.write,
                checkout,
                now,
                await run_sync(checkout.store.merge, done.after, now, done.before),
            )
        await recorder.record(ev.Undone())
    return done


async def _finish_cut_off(recorder: Recorder, checkout: Checkout) -> None:
    if recorder.state.delivery.pending:
        await carry_out(recorder, checkout, recorder.state.delivery.pending, cut_off=True)
