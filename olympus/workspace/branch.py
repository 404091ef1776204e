"""Delivery as a commit on a new branch. The working tree, the index and HEAD stay as they are."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from olympus.core.errors import Conflict, UsageError
from olympus.workspace.checkout import Checkout
from olympus.workspace.git import Git, nul_separated
from olympus.workspace.project import Project
from olympus.workspace.store import LINK, Difference, parents


class Commits(NamedTuple):
    """The commit of a change, and that of the user's own edits below it."""

    change: str
    users_edits: str | None


def check_name(project: Project, name: str) -> None:
    if not project.repository:
        raise UsageError("--branch needs a git repository. Run `git init`, or leave the flag out.")
    if name.startswith("-") or name == "HEAD" or project.git.lookup("check-ref-format", f"refs/heads/{name}") is None:
        raise UsageError(f"{name!r} is not a valid branch name. Choose another.")
    taken = project.git.line("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()
    if clash := next((other for other in taken if other in (name, *parents(name)) or name in parents(other)), None):
        raise UsageError(f"The branch {clash} already exists. Give --branch a new name.")


def commit(checkout: Checkout, changes: Sequence[Difference], message: str) -> Commits:
    """Commits a change through the user's own filters, as `git commit` would. No ref points to the result yet."""
    project = checkout.project
    assert project.repository
    if nested := [
        c.path for c in changes if any((project.root / folder / ".git").exists() for folder in parents(c.path))
    ]:
        raise Conflict("A branch cannot hold changes inside a submodule. `olympus apply` writes them", nested)
    head = project.commit()
    with tempfile.TemporaryDirectory(dir=project.state) as scratch:
        git = project.git.on(Path(scratch, "index"))
        git.run("read-tree", head or "--empty")
        clean = git.line("write-tree")
        git.run("add", "--update")
        added = project.git.names("diff-index", "--cached", "--name-only", "--diff-filter=A", clean)
        untracked = git.names("ls-files", "--others", "--exclude-standard", *checkout.litter_options())
        files = [name for name in (*added, *untracked) if not name.endswith("/")]
        git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_separated(files))
        edited = git.line("write-tree")
        edits = (
            _commit(git, edited, head, "Uncommitted edits that the Olympus run started from")
            if edited != clean
            else None
        )
        git.run(
            "update-index",
            "-z",
            "--index-info",
            stdin=nul_separated(_entry(checkout, c, len(clean)) for c in changes),
        )
        return Commits(_commit(git, git.line("write-tree"), edits or head, message), edits)


def create(project: Project, name: str, commit: str) -> None:
    ref = f"refs/heads/{name}"
    if project.git.lookup("update-ref", "-m", "olympus", ref, commit, "") is None and _tip(project, ref) != commit:
        raise Conflict(f"The branch {name} was created by someone else meanwhile")


def delete(project: Project, name: str, commit: str) -> None:
    ref = f"refs/heads/{name}"
    if _tip(project, ref) not in (None, commit):
        raise Conflict(f"The branch {name} has newer commits, so it was left alone")
    if f"branch {ref}" in project.git.line("worktree", "list", "--porcelain").splitlines():
        raise Conflict(f"The branch {name} is checked out. Switch to another, then undo")
    if _tip(project, ref):
        project.git.run("update-ref", "-d", ref, commit)


def _tip(project: Project, ref: str) -> str | None:
    return project.git.lookup("rev-parse", "-q", "--verify", ref)


def _entry(checkout: Checkout, change: Difference, id_length: int) -> str:
    if not change.new:
        return f"0 {'0' * id_length}\t{change.path}"
    filters = "--no-filters" if change.new.mode == LINK else f"--path={change.path}"
    blob = checkout.project.git.line("hash-object", "-w", "--stdin", filters, stdin=checkout.store.read(change.new))
    return f"{change.new.mode} {blob}\t{change.path}"


def _commit(git: Git, tree: str, parent: str | None, message: str) -> str:
    known = git.lookup("var", "GIT_COMMITTER_IDENT") and git.lookup("var", "GIT_AUTHOR_IDENT")
    identity = () if known else ("-c", "user.name=Olympus", "-c", "user.email=olympus@localhost")
    return git.line(
        *identity, "commit-tree", tree, *(("-p", parent) if parent else ()), stdin=os.fsencode(f"{message}\n")
    )
