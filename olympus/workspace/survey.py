"""What the project's own files say about it."""

import codecs
import posixpath
import re
import shlex
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from olympus.core.definitions import Installer
from olympus.workspace.store import Difference, Store, parents

_MOST_READ = 200_000
_PACKAGING = re.compile(
    rb"^\s*\[*\s*(project|build-system|dependency-groups|tool\.(uv|poetry|pdm)|metadata|options)\s*[].]", re.M
)


def read_inside(root: Path, name: str) -> str | None:
    """Reads a file of the project.

    It never follows a link that leaves the project, which could hand a model any file of the user's.
    """
    path = (root / name).resolve()
    if not path.is_relative_to(root) or not path.is_file():
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_MOST_READ)


def only_configures_tools(store: Store, change: Difference) -> bool:
    """Whether a changed manifest holds only tool settings, as in many a Python project that cannot be installed."""
    if not change.new or posixpath.basename(change.path) not in ("pyproject.toml", "setup.cfg"):
        return False
    return not _PACKAGING.search(store.read(change.new).removeprefix(codecs.BOM_UTF8))


def install_commands(
    has: Callable[[str], bool], changed: Sequence[str], installers: Sequence[Installer]
) -> list[tuple[str, str]]:
    """Returns each folder and command that brings dependencies in line with the changed manifests."""
    found: dict[tuple[str, str], None] = {}
    for path in changed:
        candidates = (
            (folder, installer)
            for installer in installers
            if any(fnmatchcase(posixpath.basename(path), t) for t in installer.triggers) and has(path)
            for folder in (*parents(path), ".")
            if has(posixpath.normpath(f"{folder}/{installer.marker}"))
        )
        for folder, installer in candidates:
            trigger = f"./{posixpath.relpath(path, folder)}"
            names = {"trigger": shlex.quote(trigger), "folder": shlex.quote(posixpath.dirname(trigger))}
            found[folder, installer.command.format(**names)] = None
            break
    return list(found)
