"""Hides from an arm every place on this machine that is known to hold the answers."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from olympus.config.files import state_home
from olympus.workspace.project import Project


def revealing_places(project: Project) -> list[Path]:
    """Returns the repository with all its working trees, and Olympus's state, which has snapshots and the graders'
    files.
    """
    assert project.repository
    listed = project.git.line("worktree", "list", "--porcelain").splitlines()
    worktrees = [Path(line.removeprefix("worktree ")) for line in listed if line.startswith("worktree ")]
    return [project.root, project.repository.common_dir, state_home(), *worktrees]


def hiding_prefix(bwrap: str, hidden: Sequence[Path], shown: Sequence[Path]) -> list[str]:
    """Returns the words to put before a command. All else stays as it is, since an arm confines its own workers."""
    # With processes of its own, or /proc would lead to the files as others see them.
    argv = [bwrap, "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
    places = {path.resolve() for path in hidden if path.exists()}
    outermost = sorted(path for path in places if places.isdisjoint(path.parents))
    for path in outermost:
        argv += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    # Olympus may be installed in the project's own virtual environment.
    if any((own := Path(sys.prefix).resolve()).is_relative_to(path) for path in outermost):
        argv += ["--ro-bind", str(own), str(own)]
    for path in shown:
        argv += ["--bind", str(path), str(path)]
    return [*argv, "--"]
