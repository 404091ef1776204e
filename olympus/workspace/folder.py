"""One private copy on disk. It outlives runs, so that the next one only has to bring it up to date."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from olympus.core import globs
from olympus.files import is_folder, remove, try_lock, write_atomically
from olympus.workspace.checkout import Checkout
from olympus.workspace.copies.dependencies import Dependencies
from olympus.workspace.copies.dependency_sync import DependencySync
from olympus.workspace.copies.git_history import GitHistory
from olympus.workspace.git import GitError
from olympus.workspace.project import Project
from olympus.workspace.store import sort_by_kind, stage


class Folder:
    """What Olympus knows of a copy lies beside it, where no worker can write."""

    def __init__(self, checkout: Checkout, name: str, lock: BinaryIO) -> None:
        self.name, self._checkout, self._lock = name, checkout, lock
        self.path = checkout.project.state / "copies" / name
        self._index, self._claim = self.path.with_suffix(".index"), self.path.with_suffix(".task")
        self._git = checkout.store.git.on(self._index, self.path)

    @classmethod
    def take(cls, checkout: Checkout, name: str) -> "Folder | None":
        """None while another run has it. Work that a killed run left there is saved first."""
        copies = checkout.project.state / "copies"
        copies.mkdir(exist_ok=True)
        if not (lock := try_lock(copies / f"{name}.lock")):
            return None
        folder = cls(checkout, name, lock)
        folder._index.with_suffix(".index.lock").unlink(missing_ok=True)
        try:
            folder.salvage()
        except (GitError, OSError):
            # The work cannot be read now, so nobody may overwrite it.
            lock.close()
            return None
        return folder

    def release(self) -> None:
        self._lock.close()

    def claim(self, run: str, task: str) -> None:
        """From here until `unclaim`, the files are work that the journal does not have yet."""
        write_atomically(self._claim, f"{run} {task}".encode())

    def unclaim(self) -> None:
        self._claim.unlink(missing_ok=True)

    def salvage(self) -> None:
        if self._claim.exists() and self._index.exists() and is_folder(self.path):
            run, task = self._claim.read_text(encoding="utf-8").split()
            write_atomically(salvage_file(self._checkout, run, task), self.capture().encode())
        self.unclaim()

    def discard(self) -> None:
        for path in (self._index, self.path.with_suffix(".synced"), self.path):
            remove(path)

    def reset(self, tree: str, history: GitHistory, keep: Sequence[str] | None) -> None:
        """Removes all else but the ignored entries in `keep`. None keeps everything that is ignored."""
        try:
            self._reset(tree, keep)
        except GitError:
            # A worker can leave a folder in a state that git will not touch, and nothing in it is needed.
            remove(self._index)
            self._reset(tree, keep)
        history.write(self.path, self._index, tree)

    def _reset(self, tree: str, keep: Sequence[str] | None) -> None:
        new = not self._index.exists() or not is_folder(self.path)
        if new:
            self._empty()
        self._git.run("read-tree", "--reset", "-u", tree)
        if not new:
            spared = ("-x", *(f"--exclude=/{_literal(name)}" for name in keep)) if keep is not None else ()
            self._git.run("clean", "-ffdq", *spared)

    def _empty(self) -> None:
        """The folder itself stays, since a waiting harness process may have it mounted."""
        if not is_folder(self.path):
            remove(self.path)
            self.path.mkdir()
        self.path.chmod(0o700)
        for path in (self._index, self.path.with_suffix(".synced"), *self.path.iterdir()):
            remove(path)

    def sync_dependencies(self, dependencies: Dependencies, checkpoint: Callable[[], None]) -> None:
        if dependencies.carried:
            DependencySync(dependencies.root, self.path, self.path.with_suffix(".synced"), checkpoint).sync(
                dependencies.carried
            )

    def capture(self) -> str:
        """The tree of the files as they are now."""
        touched = self._git.names("ls-files", "--modified", "--deleted", "--others", "--exclude-standard")
        files = self._flatten("", touched)
        return stage(self._git, files, list({name.rstrip("/") for name in touched}.difference(files)))

    def _flatten(self, prefix: str, names: Sequence[str]) -> list[str]:
        """A repository that the worker made inside the copy counts as its files."""
        files, repositories = sort_by_kind(self.path / prefix, names)
        found = [prefix + name for name in files]
        for name in repositories:
            inner = self._checkout.store.list_folder(self.path / prefix / name, "--exclude-standard")
            found += self._flatten(f"{prefix}{name}/", inner)
        return found

    def ignored(self, scope: Sequence[str], unremarkable: Sequence[str]) -> list[str]:
        """Ignored files that a scope names, which the writer may think were delivered."""
        listed = self._git.names("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        found, perhaps = ignored_in_scope(listed, scope, unremarkable)
        return sorted(found | {name for name in perhaps if os.path.lexists(self.path / name)})


def ignored_in_scope(
    listed: Sequence[str], scope: Sequence[str], unremarkable: Sequence[str]
) -> tuple[set[str], list[str]]:
    """The listed entries that the scope covers, and the scope's paths that would lie in an entry if they exist."""
    entries = {name.rstrip("/") for name in listed if not globs.covers(unremarkable, name)}
    wild = [pattern for pattern in scope if not globs.is_exact(pattern)]
    # An ignored folder is listed without its files, so it stands for a pattern that points into it.
    found = {entry for entry in entries if globs.covers(scope, entry) or any(globs.matches(entry, p) for p in wild)}
    return found, [name for name in scope if globs.is_exact(name) and name not in found and globs.covers(entries, name)]


def salvaged(checkout: Checkout, run: str, task: str) -> str | None:
    """The tree that a task had reached when its run was cut off."""
    for claim in (checkout.project.state / "copies").glob("*.task"):
        if folder := Folder.take(checkout, claim.stem):
            folder.release()
    file = salvage_file(checkout, run, task)
    return file.read_text() if file.exists() else None


def salvaged_trees(project: Project, run: str) -> set[str]:
    return {file.read_text() for file in project.run_folder(run).glob("salvage/[!.]*")}


def salvage_file(checkout: Checkout, run: str, task: str) -> Path:
    # In hex, since task ids may differ only in letter case.
    return checkout.project.run_folder(run) / "salvage" / task.encode().hex()[:240]


def _literal(name: str) -> str:
    return "".join(f"\\{letter}" if letter in "\\*?[] " else letter for letter in name)
