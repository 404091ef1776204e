"""The user's own checkout in place of every copy, for `--in-place` and for maintenance."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import partial

import anyio
from anyio.to_thread import run_sync

from olympus.core.definitions import Access
from olympus.hosts.base import SandboxPolicy
from olympus.workspace.copies.base import Copies, Copy, CopyKind, Trees
from olympus.workspace.copies.local import LocalCopies


class InPlaceCopy(Copy):
    """The checkout itself. Its files are never reverted, and its dependencies never touched."""

    private, name = False, "checkout"

    def __init__(self, local: LocalCopies) -> None:
        self._checkout, self._shared = local.checkout, local.sandbox
        self.path, self.host, self.env = str(local.checkout.project.root), local.host, {}

    def sandbox(self, access: Access) -> SandboxPolicy | None:
        root, shared = self._checkout.project.root, self._shared
        guarded = (str(root / name) for name in (".git", ".olympus") if (root / name).exists())
        return {
            "everything": None,
            "write": SandboxPolicy((*shared.writable, self.path), (*shared.readonly, *guarded)),
            "shell": SandboxPolicy(shared.writable, (*shared.readonly, self.path)),
        }.get(access, SandboxPolicy())

    async def reset(self, tree: str, *, keep_ignored: bool = False) -> None:
        pass

    async def capture(self) -> str:
        return await run_sync(self._checkout.snapshot)

    async def starting_trees(self, candidate: str, unmerged: Trees | None) -> Trees:
        now = await self.capture()
        if not unmerged:
            return now, now
        # The unmerged work is already in the files, so it is taken out of the tree that they are compared with.
        merge = partial(self._checkout.store.merge, mark_conflicts=True)
        return await run_sync(merge, unmerged[1], now, unmerged[0]), now


class InPlaceCopies(Copies):
    """Lends the checkout to one holder at a time, since only then can one tell whose change is whose."""

    private = False

    def __init__(self, local: LocalCopies) -> None:
        self.host, self._copy, self._busy = local.host, InPlaceCopy(local), anyio.Lock()

    @asynccontextmanager
    async def lend(self, kind: CopyKind, name: str | None = None) -> AsyncIterator[Copy]:
        # A reviewer's reproductions run as checks while she holds the checkout and waits for them.
        async with nullcontext() if self._busy.statistics().owner == anyio.get_current_task() else self._busy:
            yield self._copy

    def keep(self, kind: CopyKind) -> Copy:
        return self._copy

    async def prepare(self, tree: str) -> Copy:
        return self._copy

    async def close(self) -> None:
        pass
