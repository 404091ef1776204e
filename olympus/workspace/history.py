"""Gives a copy a git directory of its own: the project's full history, and no remote.

It is for the worker alone. Olympus writes it as plain files and never runs git on it, so no hook,
filter or setting that a worker leaves there is ever executed.
"""

import hashlib
import os
import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path

from olympus.workspace.checkout import Checkout
from olympus.workspace.files import remove
from olympus.workspace.store import RAW_BYTES, Store

_AUTHOR = "Olympus <olympus@localhost>"


@dataclass(frozen=True)
class History:
    store: Store
    common_dir: Path | None = None
    commit: str | None = None
    time: str = "0"
    tags: bytes = b""

    def write(self, copy: Path, index: Path, tree: str) -> None:
        """HEAD is a commit of `tree`, so that `git diff` shows the worker its own change."""
        algorithm = "sha1" if len(tree) == 40 else "sha256"
        parent = f"parent {self.commit}\n" if self.commit else ""
        people = "".join(f"{role} {_AUTHOR} {self.time} +0000\n" for role in ("author", "committer"))
        body = f"tree {tree}\n{parent}{people}\nThe project as this task found it\n".encode()
        loose = b"commit %d\0%s" % (len(body), body)
        commit = hashlib.new(algorithm, loose).hexdigest()
        borrowed = [self.store.path, *filter(None, [self.common_dir])]
        files = {
            "HEAD": b"ref: refs/heads/olympus\n",
            "config": (
                f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {algorithm}\n[gc]\nauto = 0\n"
                if algorithm != "sha1"
                else "[core]\nrepositoryformatversion = 0\n[gc]\nauto = 0\n"
            ).encode(),
            "packed-refs": self.tags,
            "refs/heads/olympus": f"{commit}\n".encode(),
            "info/attributes": RAW_BYTES.encode(),
            "info/exclude": (self.store.path / "info/exclude").read_bytes(),
            "objects/info/alternates": os.fsencode("".join(f"{folder}/objects\n" for folder in borrowed)),
            f"objects/{commit[:2]}/{commit[2:]}": zlib.compress(loose),
        }
        if self.common_dir and (self.common_dir / "shallow").exists():
            files["shallow"] = (self.common_dir / "shallow").read_bytes()
        git_dir = copy / ".git"
        remove(git_dir)
        for name, content in files.items():
            (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (git_dir / name).write_bytes(content)
        # With its time, by which git knows the entries that it must not trust.
        shutil.copy2(index, git_dir / "index")


def read_history(checkout: Checkout) -> History:
    project = checkout.project
    head = project.git.lookup("log", "-1", "--no-show-signature", "--format=%H %ct") if project.repository else None
    if not head or not project.repository:
        return History(checkout.store)
    commit, time = head.split()
    tags = project.git.attempt("show-ref", "--tags").stdout
    return History(checkout.store, project.repository.common_dir, commit, time, tags)
