"""One private copy on a remote host. Its lock and its claim are kept on this machine."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from olympus.files import write_atomically
from olympus.hosts.ssh.host import RemoteError
from olympus.workspace.checkout import Checkout
from olympus.workspace.copies.remote_store import RemoteStore
from olympus.workspace.folder import ignored_in_scope, salvage_file


class RemoteFolder:
    def __init__(self, checkout: Checkout, store: RemoteStore, records: Path, lock: BinaryIO) -> None:
        """`records` is the path of its files here, less their endings."""
        self.name, self._checkout, self._store, self._host, self._lock = records.name, checkout, store, store.host, lock
        self.path = f"{store.host.folder}/copies/{self.name}"
        self.tree = ""
        """The one that it was last reset to."""
        self._claim, self._holder = records.with_suffix(".task"), records.with_suffix(".holder")
        self._ignored: list[str] = []
        self._taken_over = False

    async def take_over(self) -> None:
        """A run that was cut off may have left processes here, and work that its journal does not have."""
        if not self._taken_over:
            if self._holder.exists():
                await self._host.end_marked(self._holder.read_text())
            write_atomically(self._holder, self._host.mark.encode())
            await self.salvage()
            self._taken_over = True

    def release(self, *, idle: bool) -> None:
        """`idle` says that none of this run's processes can be left in it."""
        if idle and self._taken_over:
            self._holder.unlink()
        self._lock.close()

    def claim(self, run: str, task: str) -> None:
        write_atomically(self._claim, f"{run} {task} {self.tree}".encode())

    def unclaim(self) -> None:
        self._claim.unlink(missing_ok=True)

    async def salvage(self) -> None:
        if not self._claim.exists():
            return
        run, task, self.tree = self._claim.read_text(encoding="utf-8").split()
        try:
            write_atomically(salvage_file(self._checkout, run, task), (await self.capture()).encode())
        except RemoteError:
            # The work cannot be read, so it is put where nobody will overwrite it.
            await self._run(f'[ ! -e "$copy" ] || mv "$copy" "$copy.unread-"{shlex.quote(run)}')
        self.unclaim()

    async def discard(self) -> None:
        await self._run('remove "$copy" "$copy.index"')

    async def reset(self, tree: str, *, keep_ignored: bool) -> None:
        await self.take_over()
        commit = self._store.history.starting_commit(tree)
        words = ["reset", tree, "-ffdq" if keep_ignored else "-ffdqx", self._store.template, commit]
        await self._store.run_with(tree, shlex.join(words), copy=self.path)
        self.tree = tree

    async def capture(self) -> str:
        line, _, rest = (await self._run(f"capture {self.tree}")).partition(b"\n")
        listed, _, pack = (b"\0" + rest).partition(b"\0\0")
        if not line.isalnum() or len(line) != len(self.tree):
            raise RemoteError(f"Host {self._host.name} did not name the tree of {self.path}.")
        await self._store.take_in(self.tree, line.decode(), pack)
        self._ignored = os.fsdecode(listed).split("\0")[1:]
        return line.decode()

    async def ignored(self, scope: Sequence[str], unremarkable: Sequence[str]) -> list[str]:
        """As of the last `capture`."""
        found, perhaps = ignored_in_scope(self._ignored, scope, unremarkable)
        if perhaps:
            test = 'if [ -e "$copy/$name" ] || [ -L "$copy/$name" ]; then printf "%s\\0" "$name"; fi'
            there = await self._run(f"for name in {shlex.join(perhaps)}; do {test}; done")
            found |= set(os.fsdecode(there).split("\0")[:-1])
        return sorted(found)

    async def _run(self, body: str) -> bytes:
        return await self._host.run(self._store.script(body, copy=self.path))
