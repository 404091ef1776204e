"""`diff`, `apply` and `undo`."""

import sys
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from olympus.api.history import open_history
from olympus.config.definitions import load_definitions
from olympus.core.definitions import Definitions
from olympus.core.errors import Conflict, OlympusError
from olympus.core.text import listing, printable
from olympus.journal.recorder import Recorder
from olympus.runtime.delivery import apply_undo
from olympus.workspace.checkout import Checkout


async def diff(arguments: Namespace) -> int:
    async with open_history(arguments.directory) as history:
        state = await history.outline(await history.journal.find(arguments.run))
    checkout = Checkout(history.project, load_definitions().policy.paths.litter)
    work = apply_undo.work_of(state, checkout, arguments.task)
    if sys.stdout.isatty():
        print(printable(checkout.store.patch(work.before, work.after).decode(errors="replace")), end="")
    else:
        # Byte for byte, so that `git apply` takes it.
        sys.stdout.buffer.write(checkout.store.patch(work.before, work.after, "-p", "--binary"))
    for remark in work.remarks:
        print(printable(remark), file=sys.stderr)
    return 0


async def apply(arguments: Namespace) -> int:
    async with _holding(arguments) as (recorder, checkout, definitions):
        work = await apply_undo.apply(recorder, checkout, definitions, arguments.task)
    changed = [change.path for change in checkout.store.differences(work.before, work.after)]
    headline = f"Applied: {listing(changed)}" if changed else "Your checkout already has this work."
    print(printable("\n".join([headline, *work.remarks])))
    return 0


async def undo(arguments: Namespace) -> int:
    async with _holding(arguments) as (recorder, checkout, _):
        done = await apply_undo.undo(recorder, checkout)
    print(printable(f"Deleted the branch {done.branch}." if done.branch else f"Took back: {listing(done.changed)}"))
    return 0


@asynccontextmanager
async def _holding(arguments: Namespace) -> AsyncIterator[tuple[Recorder, Checkout, Definitions]]:
    from olympus.api.driving import load_recorder  # Which loads the runtime, as `diff` need not.
    from olympus.runtime.launch import lock_run

    definitions = load_definitions()
    async with open_history(arguments.directory) as history:
        run = await history.journal.find(arguments.run)
        with await lock_run(history.project, run):
            try:
                yield (
                    await load_recorder(history, run, definitions),
                    Checkout(history.project, definitions.policy.paths.litter),
                    definitions,
                )
            except Conflict as conflict:
                raise OlympusError(f"Nothing was written. {conflict}.") from None
