"""Tasks, from a repository's history or from a file."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from shlex import join
from typing import Annotated

from pydantic import AfterValidator, Field

from olympus.config.files import read_toml, validate
from olympus.core import globs
from olympus.core.decision import ShellCommand, Words
from olympus.core.definitions import Paths
from olympus.core.errors import UsageError
from olympus.core.goal import read_goal
from olympus.core.schema import Schema
from olympus.core.text import encodable
from olympus.workspace.checkout import Checkout
from olympus.workspace.store import Blob, Store, sort_by_kind, stage

MOST_COMMITS = 2000
"""How far back history is searched."""


@dataclass(frozen=True)
class EvalTask:
    """One task with its hidden tests."""

    id: str
    goal: str
    commit: str
    """Where the arms start. They see nothing that came after it."""
    hidden: tuple[tuple[str, Blob | None], ...]
    """What is laid over an arm's work before it is graded."""
    grader: str
    solution: str | None
    checks: tuple[str, ...] = ()

    @property
    def fingerprint(self) -> str:
        """A hash of the whole task. Results are kept under it, so a task that is edited is attempted again."""
        # Stored results were named while the class was `Task`.
        return hashlib.sha256(repr(self).removeprefix("Eval").encode()).hexdigest()[:16]


def _plainly_spaced(command: str) -> str:
    """Refuses a command with an unusual space.

    A grader that can never pass would fail both arms on the task, and nothing would show why.
    """
    if odd := next((letter for letter in command if letter.isspace() and not letter.isascii()), None):
        raise ValueError(
            f"it has an unusual space (U+{ord(odd):04X}), at which a shell does not split words. Retype it"
        )
    return command


class _Entry(Schema):
    """One task in a file of tasks."""

    id: Words
    goal: Words
    grader: Annotated[ShellCommand, AfterValidator(_plainly_spaced)]
    commit: Words = "HEAD"
    hidden: Words | None = None
    solution: Words | None = None
    checks: tuple[ShellCommand, ...] = ()


class _File(Schema):
    """A file of tasks."""

    tasks: tuple[_Entry, ...] = Field(min_length=1)


def is_test(path: str, paths: Paths) -> bool:
    return globs.covers(map(globs.anywhere, paths.tests), path)


def from_history(checkout: Checkout, head: str, grader: str, paths: Paths) -> Iterator[EvalTask]:
    """Yields, newest first, each commit that changed both tests and something else."""
    assert checkout.project.repository
    git, history = checkout.project.git, Store(checkout.project.repository.common_dir)
    log = git.names("log", f"-{MOST_COMMITS}", "--no-merges", "--no-show-signature", "--format=%H %P%n%B", head, "--")
    for names, _, message in (entry.partition("\n") for entry in log):
        commit, *parents = names.split()
        if not parents or not message.strip():
            continue
        changes = history.differences(parents[0], commit)
        hidden = tuple((path, new) for path, _, new in changes if is_test(path, paths))
        written = [path for path, new in hidden if new]
        if written and len(hidden) < len(changes):
            # Data and helpers lie among tests too, and a runner would refuse them.
            runnable = [path for path in written if is_test(os.path.basename(path), paths)] or written
            command = grader.replace("{tests}", join(f"./{path}" if path[0] == "-" else path for path in runnable))
            yield EvalTask(commit[:10], encodable(message.strip()), parents[0], hidden, command, commit)


def from_file(checkout: Checkout, file: Path, head: str) -> tuple[list[EvalTask], list[Path]]:
    """Returns the tasks of a TOML file. Also returns the places that give the answers away."""
    entries = validate(_File, read_toml(file), lambda _: file).tasks
    ids = [entry.id for entry in entries]
    if twice := next((name for name in ids if ids.count(name) > 1), None):
        raise UsageError(f"{file}: two tasks have the id `{twice}`.")
    folders = {entry.id: (file.parent / entry.hidden).resolve() for entry in entries if entry.hidden}
    secret = [file.resolve(), *folders.values()]
    tasks = []
    for entry in entries:
        try:
            tasks.append(_task(checkout, entry, head, folders.get(entry.id), secret))
        except UsageError as error:
            raise UsageError(f"{file}: task `{entry.id}`: {error}") from None
    return tasks, secret


def _task(checkout: Checkout, entry: _Entry, head: str, folder: Path | None, secret: Sequence[Path]) -> EvalTask:
    project = checkout.project
    read_goal(entry.goal, (), may_maintain=False)
    resolve = partial(_commit, checkout, head)
    commit, solution = resolve(entry.commit), resolve(entry.solution) if entry.solution else None
    inside = [f":(literal){path}" for path in secret if path.is_relative_to(project.root)]
    if inside and project.git.run("rev-list", "-1", "--full-history", commit, "--", *inside):
        raise UsageError("this file or the hidden tests are in the history that the arms get. Keep them out of git.")
    hidden = _files_of(checkout, folder) if folder else ()
    return EvalTask(entry.id, entry.goal, commit, hidden, entry.grader, solution, entry.checks)


def _commit(checkout: Checkout, head: str, name: str) -> str:
    pinned = head + name.removeprefix("HEAD") if name.startswith("HEAD") else name
    if found := checkout.project.git.lookup("rev-parse", "-q", "--verify", "--end-of-options", f"{pinned}^{{commit}}"):
        return found
    raise UsageError(f"`{name}` is no commit of this repository.")


def _files_of(checkout: Checkout, folder: Path) -> tuple[tuple[str, Blob | None], ...]:
    store = checkout.store
    files = (
        sort_by_kind(folder, store.list_folder(folder, *checkout.litter_options()))[0] if os.path.isdir(folder) else []
    )
    if not files:
        raise UsageError(f"`hidden` must name a folder with files in it, and {folder} is none.")
    with store.scratch_index(folder) as git:
        empty = git.line("write-tree")
        return tuple((path, new) for path, _, new in store.differences(empty, stage(git, files, [])))
