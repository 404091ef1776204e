"""Private copies on this machine."""

import os
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import anyio
from anyio.to_thread import run_sync

from olympus.core import globs
from olympus.core.config import WorkspaceConfig
from olympus.core.definitions import Installer, Paths
from olympus.files import is_folder, remove, try_lock
from olympus.hosts.base import Host, SandboxPolicy
from olympus.workspace.checkout import Checkout
from olympus.workspace.copies.dependencies import Dependencies, find_dependencies
from olympus.workspace.copies.dependency_sync import DependencySync
from olympus.workspace.copies.git_history import GitHistory, read_history
from olympus.workspace.copies.private import PrivateCopies, PrivateCopy, ignored_in_scope, salvage_file
from olympus.workspace.git import GitError
from olympus.workspace.store import sort_by_kind, stage
from olympus.workspace.survey import install_commands


class LocalCopy(PrivateCopy):
    """One private copy in the project's state folder."""

    def __init__(self, copies: "LocalCopies", records: Path, lock: BinaryIO) -> None:
        super().__init__(copies.checkout, records, lock)
        self._copies, self._folder = copies, records
        self.path, self.host, self.setup = str(records), copies.host, copies.config.setup
        self._index, self._stamps = records.with_suffix(".index"), records.with_suffix(".synced")
        self._git = copies.checkout.store.git.on(self._index, records)

    async def capture(self) -> str:
        return await run_sync(self._capture)

    async def ignored(self, scope: Sequence[str]) -> list[str]:
        options = ("--others", "--ignored", "--exclude-standard", "--directory")
        listed = await run_sync(self._git.names, "ls-files", *options)
        found, perhaps = ignored_in_scope(listed, scope, await self._copies.unremarkable())
        return sorted(found | set(filter(self._has, perhaps)))

    async def left_out(self) -> Sequence[str]:
        return (await self._copies.dependencies()).left_out

    async def installs(self, changed: Sequence[str], installers: Sequence[Installer]) -> list[tuple[str, str]]:
        return install_commands(lambda name: (self._folder / name).is_file(), changed, installers)

    async def discard(self) -> None:
        for path in (self._index, self._stamps, self._folder):
            await run_sync(remove, path)

    def _shared_sandbox(self) -> SandboxPolicy:
        return self._copies.sandbox

    async def _clear_leftovers(self) -> None:
        self._index.with_suffix(".index.lock").unlink(missing_ok=True)

    async def _capture_abandoned(self, run: str) -> str | None:
        return await self.capture() if self._exists() else None

    async def _fill(self, tree: str, *, keep_ignored: bool) -> None:
        history = await self._copies.history()
        dependencies = await self._copies.dependencies() if self._runs_code else None
        carried = dependencies.carried if dependencies else ()
        await run_sync(self._write_files, tree, history, None if keep_ignored else carried)
        if dependencies:
            self.env = dependencies.environment(self._folder)
            if carried and not (keep_ignored and all(map(self._has, carried))):
                sync = DependencySync(dependencies.root, self._folder, self._stamps, anyio.from_thread.check_cancelled)
                await run_sync(sync.sync, carried)

    def _has(self, name: str) -> bool:
        return os.path.lexists(self._folder / name)

    def _exists(self) -> bool:
        return self._index.exists() and is_folder(self._folder)

    def _write_files(self, tree: str, history: GitHistory, keep: Sequence[str] | None) -> None:
        """Removes all else but the ignored entries in `keep`. None keeps everything that is ignored."""
        try:
            self._check_out(tree, keep)
        except GitError:
            # A worker can leave a folder in a state that git will not touch, and nothing in it is needed.
            remove(self._index)
            self._check_out(tree, keep)
        history.write(self._folder, self._index, tree)

    def _check_out(self, tree: str, keep: Sequence[str] | None) -> None:
        if new := not self._exists():
            self._empty()
        self._git.run("read-tree", "--reset", "-u", tree)
        if not new:
            spared = ("-x", *(f"--exclude=/{_literal(name)}" for name in keep)) if keep is not None else ()
            self._git.run("clean", "-ffdq", *spared)

    def _empty(self) -> None:
        """Removes what is in the folder, which itself stays, since a waiting harness process may have it mounted."""
        if not is_folder(self._folder):
            remove(self._folder)
            self._folder.mkdir()
        self._folder.chmod(0o700)
        for path in (self._index, self._stamps, *self._folder.iterdir()):
            remove(path)

    def _capture(self) -> str:
        touched = self._git.names("ls-files", "--modified", "--deleted", "--others", "--exclude-standard")
        files = self._flatten("", touched)
        return stage(self._git, files, list({name.rstrip("/") for name in touched}.difference(files)))

    def _flatten(self, prefix: str, names: Sequence[str]) -> list[str]:
        """Returns the files among `names`. A repository that the worker made counts as its files."""
        files, repositories = sort_by_kind(self._folder / prefix, names)
        found = [prefix + name for name in files]
        for name in repositories:
            inner = self._checkout.store.list_folder(self._folder / prefix / name, "--exclude-standard")
            found += self._flatten(f"{prefix}{name}/", inner)
        return found


class LocalCopies(PrivateCopies[LocalCopy]):
    """The private copies on this machine, and what they all need to know of the checkout."""

    def __init__(self, checkout: Checkout, host: Host, paths: Paths, config: WorkspaceConfig) -> None:
        super().__init__(checkout.project.state / "copies")
        self.checkout, self.host, self.paths, self.config = checkout, host, paths, config
        self._history: GitHistory | None = None
        self._dependencies: Dependencies | None = None
        self._history_lock, self._dependencies_lock = anyio.Lock(), anyio.Lock()

    @cached_property
    def sandbox(self) -> SandboxPolicy:
        return shell_sandbox(self.checkout, self.host, self.paths, self.config)

    async def history(self) -> GitHistory:
        async with self._history_lock:
            self._history = self._history or await run_sync(read_history, self.checkout)
            return self._history

    async def dependencies(self) -> Dependencies:
        async with self._dependencies_lock:
            if not self._dependencies:
                self._dependencies = await run_sync(find_dependencies, self.checkout, self.paths, self.config.include)
            return self._dependencies

    async def unremarkable(self) -> list[str]:
        """Returns the ignored paths that nobody expects to be delivered."""
        return [*map(globs.anywhere, self.paths.litter), *(await self.dependencies()).folders]

    async def salvaged(self, run: str, task: str) -> str | None:
        """Returns the tree that a task had reached when its run was cut off."""
        async for _ in self._abandoned("*.task"):
            pass
        file = salvage_file(self.checkout.project, run, task)
        return file.read_text() if file.exists() else None

    async def discard_unused(self) -> int:
        """Removes every copy that no run holds, after saving its work. Returns how many there were."""
        discarded = 0
        async for copy in self._abandoned("*.lock"):
            discarded += is_folder(copy.path)
            await copy.discard()
        return discarded

    async def close(self) -> None:
        for copy in self._held.values():
            await copy.close()
            copy.release()

    async def _abandoned(self, pattern: str) -> AsyncIterator[LocalCopy]:
        """Takes over, one at a time, each copy with such a record that no run holds."""
        for record in sorted(self._records.glob(pattern)):
            if lock := try_lock(record.with_suffix(".lock")):
                with lock:
                    copy = self._new_copy(record.with_suffix(""), lock)
                    with suppress(GitError, OSError):
                        await copy.take_over()
                    if not copy.has_claim:
                        yield copy

    def _new_copy(self, records: Path, lock: BinaryIO) -> LocalCopy:
        return LocalCopy(self, records, lock)


def shell_sandbox(checkout: Checkout, host: Host, paths: Paths, config: WorkspaceConfig) -> SandboxPolicy:
    """Returns what a shell on this machine may write besides its own folder: temporary folders and caches."""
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


def _literal(name: str) -> str:
    return "".join(f"\\{letter}" if letter in "\\*?[] " else letter for letter in name)
