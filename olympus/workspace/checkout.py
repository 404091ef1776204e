"""Reads the user's working tree into the store, changing nothing of theirs."""

import os
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from olympus.core.errors import UsageError
from olympus.files import locked, write_atomically
from olympus.workspace.git import Git
from olympus.workspace.project import Project
from olympus.workspace.store import Store, sort_by_kind, stage

MOST_PLAIN_FILES = 100_000


class Checkout:
    """The user's working tree, and the store of its snapshots."""

    def __init__(self, project: Project, litter: Sequence[str]) -> None:
        self.project, self.store = project, Store(project.state / "store.git")
        self._litter = litter

    def exclusive(self) -> AbstractContextManager[None]:
        """Keeps other runs from reading the checkout while this one writes to it."""
        return locked(self.project.state / "checkout.lock")

    def open(self) -> None:
        """Creates the store, and has it ignore what the user's own git ignores."""
        repository = self.project.repository
        with self.exclusive():
            self.store.create(repository.object_format if repository else "sha1")
            rules = [path.read_bytes() for path in self._ignore_files() if path.is_file()]
            write_atomically(self.store.path / "info/exclude", b"\n".join([*rules, "\n".join(self._litter).encode()]))

    def snapshot(self) -> str:
        with self.exclusive():
            return self.read_tree()

    def read_tree(self) -> str:
        """Returns the checkout's tree.

        For callers that hold `exclusive`. Submodules and nested repositories are read as plain files.
        """
        index = self.project.state / "snapshot.index"
        index.with_suffix(".index.lock").unlink(missing_ok=True)
        git = self.store.git.on(index, self.project.root)
        known = set(git.names("ls-files") if index.exists() else ())
        unchanged = known.difference(git.names("diff-files", "--name-only") if known else ())
        files = self._files("", unchanged, in_git=bool(self.project.repository))
        if not self.project.repository and len(files) > MOST_PLAIN_FILES:
            raise UsageError(
                f"{self.project.root} has over {MOST_PLAIN_FILES:,} files and is not a git repository."
                " Run `git init` there, or list what is no part of the project in .gitignore."
            )
        return stage(git, [name for name in files if name not in unchanged], list(known.difference(files)))

    def keep_only(self, trees: Collection[str]) -> None:
        """Frees every other object in the store. The caller holds `exclusive`, and no run is live."""
        git = self.store.git
        # Its entries vouch for objects that may now go.
        (self.project.state / "snapshot.index").unlink(missing_ok=True)
        held = set(git.line("for-each-ref", "--format=%(objectname)", "refs/kept").split())
        orders = [f"delete refs/kept/{tree}\n" for tree in held.difference(trees)]
        orders += [f"update refs/kept/{tree} {tree}\n" for tree in trees]
        git.run("update-ref", "--stdin", stdin="".join(orders).encode())
        git.run("gc", "--quiet", "--prune=now")

    def ignored(self) -> list[str]:
        """Returns each ignored file, and each ignored folder as one entry."""
        root = self.project.root
        options = ("--ignored", "--exclude-standard", "--directory")
        if not self.project.repository:
            return [name.rstrip("/") for name in self.store.list_folder(root, *options)]
        submodules = (
            self.project.git.lookup("config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$")
            if (root / ".gitmodules").exists()
            else None
        )
        folders = ["", *(entry.partition("\n")[2] + "/" for entry in (submodules or "").split("\0") if entry)]
        return [
            folder + name.rstrip("/")
            for folder in folders
            if not folder or (root / folder / ".git").exists()
            for name in Git.of_user(root / folder).names("ls-files", "--others", *options, *self.litter_options())
        ]

    def _files(self, prefix: str, unchanged: set[str], *, in_git: bool) -> list[str]:
        """Lists the project's files below a folder.

        Git has just found the `unchanged` ones as they were, which spares a second look at each.
        """
        folder = self.project.root / prefix
        if in_git:
            options = ("--cached", "--others", "--exclude-standard", *self.litter_options())
            listed = Git.of_user(folder).names("ls-files", *options)
        else:
            listed = self.store.list_folder(folder, "--exclude-standard")
        paths = {prefix + name for name in listed}
        files, repositories = sort_by_kind(self.project.root, sorted(paths - unchanged))
        for name in repositories:
            files += self._files(f"{name}/", unchanged, in_git=True)
        return [*files, *paths & unchanged]

    def litter_options(self) -> list[str]:
        return [f"--exclude={pattern}" for pattern in self._litter]

    def _ignore_files(self) -> list[Path]:
        if not self.project.repository:
            return []
        default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        personal = self.project.git.lookup("config", "--path", "core.excludesFile") or default
        return [self.project.root / personal, self.project.repository.common_dir / "info/exclude"]
