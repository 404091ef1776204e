"""Keeps builds in a copy incremental, without ever letting them run stale code."""

import os
import posixpath
import re
import shutil
import subprocess
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from olympus.core.definitions import Paths
from olympus.files import is_folder, remove
from olympus.workspace.checkout import Checkout
from olympus.workspace.git import Git

# Where build tools keep what they link from, and other people's code.
_INTERMEDIATE = {"deps", "build", "incremental", ".fingerprint", "CMakeFiles", "_deps", "subprojects", "meson-private"}
_LINKED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_HASHED = re.compile(r".*-[0-9a-f]{16}")
_MOST_BYTES, _SHARE_OF_DISK = 8 * 2**30, 20


def reusable_builds(copy: Path, git: Git, paths: Paths, changed: Callable[[], Sequence[str]]) -> list[str]:
    """Returns the build folders that checks made in a copy, and that may serve another tree.

    Only tools that notice every changed source count. Their programs are removed, so a check must link them again.
    """
    ignored = git.names("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    folders = (name.rstrip("/") for name in ignored if name.endswith("/") and "__pycache__" not in name)
    found = dict(each for name in folders for each in _build_folders(copy, name, paths))
    names = {posixpath.basename(path) for path in changed()} if any(found.values()) else set()
    kept = [folder for folder, settings in found.items() if not any(fnmatchcase(n, s) for n in names for s in settings)]
    for folder in kept:
        remove_programs(copy / folder)
    return kept


def _build_folders(copy: Path, name: str, paths: Paths, depth: int = 2) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yields each build folder at or below a folder, with the files whose old values it may remember."""
    if not is_folder(copy / name) or posixpath.basename(name) in paths.dependency_folders:
        return
    with suppress(PermissionError):
        entries = os.listdir(copy / name)
        if mark := next((mark for mark in paths.build_folders if mark in entries), None):
            yield name, paths.build_folders[mark]
        elif depth and len(entries) < 20:
            for entry in entries:
                yield from _build_folders(copy, f"{name}/{entry}", paths, depth - 1)


def remove_programs(folder: Path) -> None:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _INTERMEDIATE]
        for path in (Path(parent, name) for name in files if not _HASHED.fullmatch(name)):
            if not path.is_symlink() and path.is_file() and os.access(path, os.R_OK | os.X_OK):
                with path.open("rb") as file:
                    is_program = file.read(4) in _LINKED
                if is_program:
                    remove(path)


def renew_python_manifests(git: Git) -> None:
    """Has git write them anew. Until their times change, uv reuses the wheel that it built of their folder."""
    git.globbing().run("rm", "-qf", "--cached", "--ignore-unmatch", "--", "**/pyproject.toml", "**/setup.py")


def worth_copying(root: Path, builds: Sequence[str], state: Path) -> list[str]:
    """Returns those of the user's build products that together take a small share of the free disk."""
    room, chosen = min(_MOST_BYTES, shutil.disk_usage(state).free // _SHARE_OF_DISK), []
    for name in builds:
        size = 0
        if is_folder(root / name):
            said = subprocess.run(["du", "-sk", root / name], input=b"", capture_output=True, check=False).stdout
            size = 1024 * int(said.split(b"\t")[0] or 0)
        if size <= room:
            room -= size
            chosen.append(name)
    return chosen


def match_times(checkout: Checkout, copy: Path, git: Git, tree: str) -> None:
    """Gives each file the time that the user's has, or the present time where the two differ.

    A build folder that was copied from the user's then rebuilds exactly what differs.
    """
    root, index = checkout.project.root, checkout.project.state / "snapshot.index"
    users = checkout.store.git.on(index, root)
    differing = {*users.names("diff-index", "--name-only", tree), *users.names("diff-files", "--name-only")}
    for name in git.names("ls-files"):
        with suppress(OSError):
            if name in differing:
                os.utime(f"{copy}/{name}", follow_symlinks=False)
            elif (time := os.lstat(f"{root}/{name}").st_mtime_ns) != os.lstat(f"{copy}/{name}").st_mtime_ns:
                os.utime(f"{copy}/{name}", ns=(time, time), follow_symlinks=False)
    git.attempt("update-index", "-q", "--refresh")


def shared_cargo_folders(root: Path) -> dict[str, Path]:
    """Returns the folders outside the project that Cargo would build in, by the variable that names each."""
    found: dict[str, Path] = {}
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for file in (*(folder / ".cargo/config.toml" for folder in (root, *root.parents)), home / "config.toml"):
        with suppress(OSError, ValueError, TypeError):
            build = tomllib.loads(file.read_text(encoding="utf-8")).get("build", {})
            for key in filter(build.__contains__, ("target-dir", "build-dir")):
                found.setdefault(f"CARGO_BUILD_{key.replace('-', '_').upper()}", file.parent.parent / build[key])
    for name in ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"):
        if os.environ.get(name):
            found[name] = root / os.environ[name]
    return {name: path.resolve() for name, path in found.items() if not path.resolve().is_relative_to(root)}
