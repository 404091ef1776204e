"""The places where agents and checks work, lent out one holder at a time."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Generic, Literal, Protocol, TypeVar

import anyio
from anyio.to_thread import run_sync

from olympus.core import globs
from olympus.core.config import WorkspaceConfig
from olympus.core.definitions import Installer, Paths
from olympus.hosts.base import Host, SandboxPolicy
from olympus.workspace.checkout import Checkout
from olympus.workspace.copies.dependencies import Dependencies, find_dependencies
from olympus.workspace.copies.git_history import GitHistory, read_history
from olympus.workspace.folder import Folder
from olympus.workspace.git import GitError
from olympus.workspace.survey import install_commands

MOST_KEPT = 8
"""Of each kind, between runs."""

Kind = Literal["work", "check", "view"]


class Copy(Protocol):
    name: str
    path: str
    host: Host
    env: dict[str, str]
    """Valid after `reset`."""
    sandbox: SandboxPolicy
    """For a shell that may write here."""
    pristine: str | None
    """The tree that was prepared ahead, as long as nobody has been here since."""

    async def reset(self, tree: str, *, keep_ignored: bool = False) -> None: ...

    async def capture(self) -> str: ...

    async def ignored(self, scope: Sequence[str]) -> list[str]: ...

    async def installs(self, changed: Sequence[str], installers: Sequence[Installer]) -> list[tuple[str, str]]:
        """Each folder and command that brings dependencies in line with the changed files."""

    async def missing_dependencies(self) -> list[str]:
        """The files beside each folder of dependencies that the checkout has and this copy was not given."""

    async def claim(self, run: str, task: str) -> None: ...

    async def unclaim(self) -> None: ...


_C = TypeVar("_C", bound=Copy)


class Pool(ABC, Generic[_C]):
    """The copies that one run holds on one machine."""

    def __init__(self) -> None:
        self._held: dict[str, _C] = {}
        self._busy: dict[str, anyio.Lock] = {}
        self._preparing: set[str] = set()

    def lend(self, kind: Kind, name: str | None = None) -> AbstractAsyncContextManager[Copy]:
        """A session that goes on asks for its copy by `name`, and waits for it unless another run has it."""
        wanted = self._held.get(name) or self._hold(kind, name) if name else None
        return self._lent(wanted or self._any(kind))

    def keep(self, kind: Kind) -> Copy:
        """For the rest of the run, and of a kind that is never lent."""
        return self._any(kind)

    async def prepare(self, tree: str) -> Copy:
        """Readies a writer's copy while Kael thinks. Whoever needs one first gets it."""
        copy = self._any("work")
        self._preparing.add(copy.name)
        async with self._busy[copy.name]:
            await copy.reset(tree)
            copy.pristine = tree
        return copy

    @asynccontextmanager
    async def _lent(self, copy: _C) -> AsyncIterator[Copy]:
        self._preparing.discard(copy.name)
        async with self._busy[copy.name]:
            yield copy

    def _any(self, kind: Kind) -> _C:
        for copy in self._held.values():
            if copy.name.startswith(kind) and (copy.name in self._preparing or not self._busy[copy.name].locked()):
                return copy
        names = (name for number in count(1) if (name := f"{kind}-{number}") not in self._held)
        return next(taken for name in names if (taken := self._hold(kind, name)))

    def _hold(self, kind: Kind, name: str) -> _C | None:
        if copy := self._take(kind, name):
            self._held[name], self._busy[name] = copy, anyio.Lock(fast_acquire=True)
        return copy

    @abstractmethod
    def _take(self, kind: Kind, name: str) -> _C | None:
        """None while another run has it."""


def is_spare(copy: Copy) -> bool:
    return int(copy.name.rpartition("-")[2]) > MOST_KEPT


class LocalCopy:
    def __init__(self, copies: "Copies", folder: Folder, *, runs_code: bool) -> None:
        self._copies, self.folder, self._runs_code = copies, folder, runs_code
        self.name, self.path, self.host = folder.name, str(folder.path), copies.host
        self.env: dict[str, str] = {}
        self.sandbox = copies.sandbox.opened(self.path)
        self.pristine: str | None = None

    async def reset(self, tree: str, *, keep_ignored: bool = False) -> None:
        prepared, self.pristine = self.pristine, None
        if prepared == tree:
            return
        history = await self._copies.history()
        dependencies = await self._copies.dependencies() if self._runs_code else None
        keep = None if keep_ignored else dependencies.carried if dependencies else ()
        await run_sync(self.folder.reset, tree, history, keep)
        if dependencies:
            self.env = dependencies.environment(self.folder.path)
            if dependencies.carried and not (keep_ignored and self._has_dependencies(dependencies)):
                await run_sync(self.folder.sync_dependencies, dependencies, anyio.from_thread.check_cancelled)

    def _has_dependencies(self, dependencies: Dependencies) -> bool:
        return all(os.path.lexists(self.folder.path / name) for name in dependencies.carried)

    async def capture(self) -> str:
        return await run_sync(self.folder.capture)

    async def ignored(self, scope: Sequence[str]) -> list[str]:
        return await run_sync(self.folder.ignored, scope, await self._copies.unremarkable())

    async def installs(self, changed: Sequence[str], installers: Sequence[Installer]) -> list[tuple[str, str]]:
        return install_commands(lambda name: (self.folder.path / name).is_file(), changed, installers)

    async def missing_dependencies(self) -> list[str]:
        return []

    async def claim(self, run: str, task: str) -> None:
        self.folder.claim(run, task)

    async def unclaim(self) -> None:
        self.folder.unclaim()


class RealCheckout:
    """Stands in for every copy under `--in-place`, and for Aegis."""

    name = "checkout"
    pristine: str | None = None

    def __init__(self, copies: "Copies") -> None:
        self._checkout = copies.checkout
        root = self._checkout.project.root
        self.path, self.host = str(root), copies.host
        self.env: dict[str, str] = {}
        guarded = tuple(str(root / name) for name in (".git", ".olympus") if (root / name).exists())
        self.sandbox = SandboxPolicy((*copies.sandbox.writable, self.path), (*copies.sandbox.readonly, *guarded))

    async def reset(self, tree: str, *, keep_ignored: bool = False) -> None:
        """The user's files are never reverted."""

    async def capture(self) -> str:
        return await run_sync(self._checkout.snapshot)

    async def ignored(self, scope: Sequence[str]) -> list[str]:
        return []

    async def installs(self, changed: Sequence[str], installers: Sequence[Installer]) -> list[tuple[str, str]]:
        """The user's own dependencies are never touched."""
        return []

    async def missing_dependencies(self) -> list[str]:
        return []

    async def claim(self, run: str, task: str) -> None:
        """The work is already where it belongs."""

    async def unclaim(self) -> None:
        pass


class Copies(Pool[LocalCopy]):
    def __init__(
        self, checkout: Checkout, host: Host, paths: Paths, config: WorkspaceConfig, *, in_place: bool
    ) -> None:
        super().__init__()
        self.checkout, self.host, self.paths, self._config = checkout, host, paths, config
        self.sandbox = _shell_sandbox(checkout, host, paths, config)
        """What a shell may write besides its own copy."""
        self._real = RealCheckout(self) if in_place else None
        self._history: GitHistory | None = None
        self._dependencies: Dependencies | None = None
        self._history_lock, self._dependencies_lock = anyio.Lock(), anyio.Lock()

    async def history(self) -> GitHistory:
        async with self._history_lock:
            self._history = self._history or await run_sync(read_history, self.checkout)
            return self._history

    async def dependencies(self) -> Dependencies:
        async with self._dependencies_lock:
            if not self._dependencies:
                self._dependencies = await run_sync(find_dependencies, self.checkout, self.paths, self._config.include)
            return self._dependencies

    async def unremarkable(self) -> list[str]:
        """Ignored paths that nobody expects to be delivered."""
        return [*map(globs.anywhere, self.paths.litter), *(await self.dependencies()).folders]

    def lend(self, kind: Kind, name: str | None = None) -> AbstractAsyncContextManager[Copy]:
        return nullcontext(self._real) if self._real else super().lend(kind, name)

    def keep(self, kind: Kind) -> Copy:
        return self._real or super().keep(kind)

    def close(self) -> None:
        """Call it once no process is left in any copy."""
        for copy in self._held.values():
            # What cannot be saved now stays claimed, and is saved by whoever takes the copy next.
            with suppress(GitError, OSError):
                copy.folder.salvage()
                if is_spare(copy):
                    copy.folder.discard()
            copy.folder.release()

    def _take(self, kind: Kind, name: str) -> LocalCopy | None:
        folder = Folder.take(self.checkout, name)
        return LocalCopy(self, folder, runs_code=kind != "view") if folder else None


def _shell_sandbox(checkout: Checkout, host: Host, paths: Paths, config: WorkspaceConfig) -> SandboxPolicy:
    project, home = checkout.project, Path(host.home)
    for name in (".cache", ".npm"):
        with suppress(OSError):  # A sandboxed shell could not create them.
            (home / name).mkdir(exist_ok=True)
    shared = [
        "/tmp",
        tempfile.gettempdir(),
        os.environ.get("XDG_CACHE_HOME"),
        *(home / name for name in paths.caches),
    ]
    chosen = [project.root / Path(name).expanduser() for name in config.writable]
    guarded = [home, project.root, project.state.parent.parent]
    guarded += [project.repository.common_dir] if project.repository else []
    guarded += [Path(os.environ[name]) for name in ("XDG_CONFIG_HOME", "CODEX_HOME") if os.environ.get(name)]

    def real(found: Sequence[Path | str | None]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(os.path.realpath(path) for path in found if path and os.path.exists(path)))

    writable = [
        path for path in real(shared) if path not in real(guarded) and not Path(path).is_relative_to(project.root)
    ]
    # Naming a path costs a mount for every command, so only those are named that would otherwise be open.
    exposed = [path for path in real(guarded) if any(Path(path).is_relative_to(w) for w in (*writable, *real(chosen)))]
    return SandboxPolicy((*writable, *real(chosen)), tuple(exposed))
