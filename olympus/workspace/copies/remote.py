"""The copies on one SSH host."""

import hashlib
import os
import posixpath
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.to_thread import run_sync

from olympus.core.config import HostConfig
from olympus.core.definitions import Installer
from olympus.core.errors import OlympusError
from olympus.files import locked, try_lock, write_atomically
from olympus.hosts.base import Host, SandboxPolicy
from olympus.hosts.script import at_home
from olympus.hosts.ssh import SshHost
from olympus.workspace.copies.local import Copies, Copy, Kind, Pool, is_spare
from olympus.workspace.copies.remote_store import RemoteStore
from olympus.workspace.remote_folder import RemoteFolder
from olympus.workspace.survey import install_commands

_CLOSING_SECONDS = 30


class RemoteCopy:
    def __init__(self, copies: "RemoteCopies", folder: RemoteFolder, *, runs_code: bool) -> None:
        self._copies, self._local, self.folder, self._runs_code = copies, copies.local, folder, runs_code
        self.name, self.path = folder.name, folder.path
        self.host: Host = copies.host
        self.env: dict[str, str] = {}
        self.sandbox = copies.sandbox.opened(self.path)
        self.pristine: str | None = None

    async def reset(self, tree: str, *, keep_ignored: bool = False) -> None:
        prepared, self.pristine = self.pristine, None
        if prepared == tree:
            return
        await self.folder.reset(tree, keep_ignored=keep_ignored)
        if self._runs_code and (virtualenv := (await self._local.dependencies()).virtualenv):
            self.env = {"PATH": f"{self.path}/{virtualenv}/bin:{self._copies.search_path}"}

    async def capture(self) -> str:
        return await self.folder.capture()

    async def ignored(self, scope: Sequence[str]) -> list[str]:
        return await self.folder.ignored(scope, await self._local.unremarkable())

    async def installs(self, changed: Sequence[str], installers: Sequence[Installer]) -> list[tuple[str, str]]:
        return install_commands(set(await self._files() if changed else ()).__contains__, changed, installers)

    async def missing_dependencies(self) -> list[str]:
        """The user's dependencies were built for another machine, so they are not sent."""
        folders = {posixpath.dirname(name) for name in (await self._local.dependencies()).folders}
        return [name for name in await self._files() if posixpath.dirname(name) in folders] if folders else []

    async def claim(self, run: str, task: str) -> None:
        self.folder.claim(run, task)

    async def unclaim(self) -> None:
        self.folder.unclaim()

    async def _files(self) -> list[str]:
        return await run_sync(self._local.checkout.store.git.names, "ls-tree", "-r", "--name-only", self.folder.tree)


class RemoteCopies(Pool[RemoteCopy]):
    def __init__(self, local: Copies, name: str, config: HostConfig, warn: Callable[[str], None]) -> None:
        super().__init__()
        self.local, state = local, local.checkout.project.state
        self._records = state / "hosts" / hashlib.sha256(name.encode()).hexdigest()[:16]
        self._records.mkdir(parents=True, exist_ok=True)
        # The locks are here, so no other machine or state folder may ever come to the same copies.
        with locked(self._records / "id.lock"):
            if not (identity := self._records / "id").exists():
                write_atomically(identity, f"{state.name.rpartition('-')[0]}-{os.urandom(6).hex()}".encode())
        self.host = SshHost(name, config, identity.read_text().lstrip("-"), warn)
        self.sandbox, self.search_path = SandboxPolicy(), ""

    async def open(self, tree: str) -> None:
        """Call it once connected, and before any copy is lent."""
        self._store = RemoteStore(self.host, await self.local.history())
        async with anyio.create_task_group() as group:
            group.start_soon(self._look_around)
            await self._store.open(tree)

    @asynccontextmanager
    async def _lent(self, copy: RemoteCopy) -> AsyncIterator[Copy]:
        async with super()._lent(copy):
            await copy.folder.take_over()
            yield copy

    async def close(self) -> None:
        """Call it once no process is left. Work on a host that is out of reach is saved by the next run there."""
        with anyio.move_on_after(_CLOSING_SECONDS):
            for copy in self._held.values() if self.host.connected else ():
                with suppress(OlympusError):
                    await copy.folder.take_over()
                    await copy.folder.salvage()
                    if is_spare(copy):
                        await copy.folder.discard()
        idle = self.host.connected
        await self.host.close()
        for copy in self._held.values():
            copy.folder.release(idle=idle)

    def _take(self, kind: Kind, name: str) -> RemoteCopy | None:
        if not (lock := try_lock(self._records / f"{name}.lock")):
            return None
        folder = RemoteFolder(self.local.checkout, self._store, self._records / name, lock)
        return RemoteCopy(self, folder, runs_code=kind != "view")

    async def _look_around(self) -> None:
        host = self.host
        shared = ["/tmp", '"$TMPDIR"', '"$XDG_CACHE_HOME"', *map(at_home, self.local.paths.caches)]
        script = f"""
            printf '%s\\0' "$PATH"
            mkdir -p "$HOME/.cache" "$HOME/.npm" 2>/dev/null
            for path in {" ".join([*shared, *map(at_home, host.config.writable)])}; do
                if [ -n "$path" ] && cd -P "$path" 2>/dev/null; then printf '%s\\0' "$PWD"; fi
            done
        """
        self.search_path, *found = os.fsdecode(await host.run(script)).split("\0")[:-1]
        guarded = (host.home, posixpath.dirname(host.folder))
        writable = tuple(path for path in dict.fromkeys(found) if path not in guarded)
        exposed = (path for path in guarded if any(path.startswith(f"{outer}/") for outer in writable))
        self.sandbox = SandboxPolicy(writable, tuple(exposed))
