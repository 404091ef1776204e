"""Gives a copy a git directory of its own: the project's full history, and no remote.

It is for the worker alone. Olympus writes it as plain files and never runs git on it, so no hook,
filter or setting that a worker leaves there is ever executed.
"""

import hashlib
import os
import shutil
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from olympus.files import remove
from olympus.workspace.checkout import Checkout
from olympus.workspace.git import Git
from olympus.workspace.store import RAW_BYTES, Store, parents

_AUTHOR = "Olympus <olympus@localhost>"


@dataclass(frozen=True)
class GitHistory:
    """The project's commits and tags, as a copy is given them."""

    store: Store
    common_dir: Path | None = None
    commit: str | None = None
    time: str = "0"
    tags: bytes = b""

    @property
    def git(self) -> Git:
        """A git that sees both the store and the project's history."""
        return self.store.git.borrowing(self.common_dir) if self.common_dir else self.store.git

    @property
    def tips(self) -> list[str]:
        tagged = (line.split()[0].decode() for line in self.tags.splitlines())
        return list(dict.fromkeys([self.commit, *tagged])) if self.commit else []

    @property
    def shallow(self) -> bytes:
        file = self.common_dir / "shallow" if self.common_dir else None
        return file.read_bytes() if file and file.exists() else b""

    def starting_commit(self, tree: str) -> str:
        """Returns the text of a copy's HEAD commit.

        HEAD is a commit of `tree`, so that `git diff` shows the worker its own change.
        """
        parent = f"parent {self.commit}\n" if self.commit else ""
        people = "".join(f"{role} {_AUTHOR} {self.time} +0000\n" for role in ("author", "committer"))
        return f"tree {tree}\n{parent}{people}\nThe project as this task found it\n"

    def skeleton(self, tree: str, borrowed: Sequence[Path | str]) -> dict[str, bytes]:
        """Returns the files that every copy's git directory has alike. `tree` only shows the kind of hash."""
        return {
            "HEAD": b"ref: refs/heads/olympus\n",
            "config": (
                b"[core]\nrepositoryformatversion = 0\n[gc]\nauto = 0\n"
                if _algorithm(tree) == "sha1"
                else b"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n[gc]\nauto = 0\n"
            ),
            "packed-refs": self.tags,
            "info/attributes": RAW_BYTES.encode(),
            "info/exclude": (self.store.path / "info/exclude").read_bytes(),
            "objects/info/alternates": os.fsencode("".join(f"{folder}/objects\n" for folder in borrowed)),
        } | ({"shallow": shallow} if (shallow := self.shallow) else {})

    def write(self, copy: Path, index: Path, tree: str) -> None:
        body = self.starting_commit(tree).encode()
        loose = b"commit %d\0%s" % (len(body), body)
        commit = hashlib.new(_algorithm(tree), loose).hexdigest()
        files = self.skeleton(tree, [self.store.path, *filter(None, [self.common_dir])]) | {
            "refs/heads/olympus": f"{commit}\n".encode(),
            f"objects/{commit[:2]}/{commit[2:]}": zlib.compress(loose),
        }
        git_dir = copy / ".git"
        remove(git_dir)
        for folder in sorted({"", *(folder for name in files for folder in parents(name))}):
            (git_dir / folder).mkdir()
        for name, content in files.items():
            (git_dir / name).write_bytes(content)
        # With its time, by which git knows the entries that it must not trust.
        shutil.copy2(index, git_dir / "index")


def _algorithm(tree: str) -> str:
    return "sha1" if len(tree) == 40 else "sha256"


def read_history(checkout: Checkout) -> GitHistory:
    project = checkout.project
    head = project.git.lookup("log", "-1", "--no-show-signature", "--format=%H %ct") if project.repository else None
    if not head or not project.repository:
        return GitHistory(checkout.store)
    commit, time = head.split()
    tags = project.git.attempt("show-ref", "--tags").stdout
    return GitHistory(checkout.store, project.repository.common_dir, commit, time, tags)
