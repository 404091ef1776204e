"""What becomes of the edits that a check makes to the project."""

from anyio.to_thread import run_sync

from olympus.core.records import Check
from olympus.core.text import encodable, listing
from olympus.runtime.run import Run
from olympus.workspace.copies.base import Copy
from olympus.workspace.store import LINK


async def own_edits(run: Run, copy: Copy, check: Check, tree: str) -> str | None:
    """Returns the tree with a check's edits to files of the change, if they count. Tells the user of the rest."""
    state, store = run.state, run.checkout.store
    if not state.is_change(tree) or state.settings.goal.maintenance or (now := await copy.capture()) == tree:
        return None
    if not copy.private:
        # The checkout also differs by what earlier checks wrote, such as a report, which is no part of the change.
        changed = {path for task in state.tasks.values() if task.writes and task.end for path in task.end.changed}
    elif check.by in ("user", "config"):
        changed = {encodable(change.path) for change in await run_sync(store.differences, state.old, tree)}
    else:
        changed = set()
    edits = await run_sync(store.differences, tree, now)
    kept = {path: new for path, old, new in edits if encodable(path) in changed and old and new and new.mode != LINK}
    if others := [encodable(change.path) for change in edits if change.path not in kept]:
        if copy.private:
            await run.recorder.note(f"{check.name} changed {listing(others)} while it ran. That was discarded.")
        else:
            await run.recorder.note(f"Your checkout changed while the checks ran: {listing(others)}.")
    if not kept:
        return None
    return await run_sync(store.edit, tree, kept) if copy.private else now
