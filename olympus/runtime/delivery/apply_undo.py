"""What can be done with a run's work once it has ended: `diff`, `apply` and `undo`."""

from dataclasses import dataclass, field

from anyio.to_thread import run_sync

from olympus.core import events as ev
from olympus.core.definitions import Definitions
from olympus.core.errors import Conflict, OlympusError, UsageError
from olympus.core.state import State, Task
from olympus.core.text import encodable, listing
from olympus.gates.protected import is_protected
from olympus.journal.recorder import Recorder
from olympus.runtime.delivery.deliver import carry_out, record_work_in_place, undisturbed, write_tree
from olympus.workspace import branch, delivery
from olympus.workspace.checkout import Checkout
from olympus.workspace.folder import salvaged


@dataclass
class Work:
    before: str
    after: str
    remarks: list[str] = field(default_factory=list)


def work_of(state: State, checkout: Checkout, only: str | None = None) -> Work:
    """All that the run did and Kael did not give up, merged or not; or what one task did."""
    if only:
        if not (task := state.tasks.get(only)) or not task.start or not (tree := _reached(state, task, checkout)):
            writers = listing(task.id for task in state.tasks.values() if task.writes and task.start)
            raise UsageError(f"Task {only!r} has no work. The writers of this run: {writers or 'none'}.")
        return Work(task.start.base, tree)
    if state.settings.in_place:
        after = (
            state.deliveries[-1].after
            if state.deliveries and state.ending
            else state.candidate
            if state.ending
            else checkout.snapshot()
        )
        return Work(state.base, after)
    work = Work(state.base, state.candidate)
    for task in state.tasks.values():
        if not task.writes or not task.start or task.merged or task.dropped or _was_taken_over(task, state):
            continue
        try:
            work.after = checkout.store.merge(
                task.start.base, work.after, _reached(state, task, checkout) or task.start.tree
            )
            work.remarks.append(f"This includes the unmerged work of {task.id}.")
        except Conflict:
            work.remarks.append(f"The work of {task.id} clashes with the rest. See it with --task {task.id}.")
    return work


def _was_taken_over(task: Task, state: State) -> bool:
    while task.successor:
        task = state.tasks[task.successor]
        if task.start:
            return True
    return False


def _reached(state: State, task: Task, checkout: Checkout) -> str | None:
    return task.end.tree if task.end else salvaged(checkout, state.id, task.id)


async def apply(recorder: Recorder, checkout: Checkout, definitions: Definitions, only: str | None = None) -> Work:
    state, store = recorder.state, checkout.store
    work = await run_sync(work_of, state, checkout, only)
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
    if merged != now and not (state.verified and merged == state.candidate):
        work.remarks.append("Olympus has not verified the result.")
    return Work(now, merged, work.remarks)


async def undo(recorder: Recorder, checkout: Checkout) -> ev.DeliveryStarted:
    """Takes back the run's latest delivery."""
    async with undisturbed(checkout):
        await _finish_cut_off(recorder, checkout)
        state = recorder.state
        if state.settings.in_place and not state.ending and not state.undone:
            await record_work_in_place(recorder, checkout, await run_sync(checkout.read_tree))
        if not state.deliveries:
            raise OlympusError(f"Run {recorder.run} has no delivery to undo.")
        done = state.deliveries[-1]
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
    if recorder.state.pending_delivery:
        await carry_out(recorder, checkout, recorder.state.pending_delivery, cut_off=True)
