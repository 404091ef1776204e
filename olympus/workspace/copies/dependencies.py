"""Sorts the checkout's ignored files into those that every copy gets, those that only writers get, and the rest."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from shutil import which

from olympus.core import globs
from olympus.core.definitions import Paths
from olympus.workspace.checkout import Checkout
from olympus.workspace.store import parents

_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_GENERATED = re.compile(rb"(?i)do not edit|@generated|auto-?generated|generated (by|from|with|code|file)")
_HOLDS_A_SECRET = re.compile(rb"(?i)(token|secret|passw|api_?key)\w*\W+[=:]|://[^/\s]+:[^/\s]+@|__\w+: \"?\w+:\w")
_STAMP_OR_PIN = re.compile(r"(^|/)(_*version_*\.py|\.[^/]*)$")
_MOST_LOOKED_INTO = 200


@dataclass(frozen=True)
class Dependencies:
    """The checkout's ignored files, by what becomes of them."""

    root: Path
    folders: tuple[str, ...] = ()
    """Installed packages and environments."""
    usual: tuple[str, ...] = ()
    """Tool pins and generated source."""
    included: tuple[str, ...] = ()
    builds: tuple[str, ...] = ()
    """Build products, which only writers get."""
    included_builds: tuple[str, ...] = ()
    """Build products that checks get too, since the user included them."""
    left_out: tuple[str, ...] = ()
    """What a check's copy lacks, which may be why it fails."""
    virtualenv: str | None = None
    generated: tuple[str, ...] = ()
    """The generated source in `usual` that a change can outdate."""

    @property
    def carried(self) -> tuple[str, ...]:
        return self.folders + self.usual + self.included


def find_dependencies(checkout: Checkout, paths: Paths, include: Sequence[str]) -> Dependencies:
    root, start = checkout.project.root, checkout.project.start
    ignored = checkout.ignored()
    litter, products, named, usual = (
        [globs.anywhere(pattern) for pattern in patterns]
        for patterns in (
            (*paths.litter, ".olympus"),
            paths.build_products,
            paths.dependency_folders,
            (*paths.usual_files, *paths.lock_files),
        )
    )
    folders = [name for name in ignored if os.path.isdir(root / name) and not name.endswith("__pycache__")]
    packages = [name for name in folders if globs.covers(named, name) and not globs.covers(products, name)]
    environments = [found for name in folders if name not in packages for found in _environments(root, name)]
    dependencies = _outermost([*packages, *environments])
    included = _included(checkout, include, set(ignored), dependencies)
    rest = [name for name in ignored if {name, *parents(name)}.isdisjoint(dependencies)]
    sources = _outermost(
        [
            name
            for name in rest
            if name not in included
            and (
                (globs.covers(usual, name) and not _holds_a_secret(root / name))
                or (not globs.covers([*litter, *products], name) and _is_generated(root / name, paths))
            )
        ]
    )
    others = [name for name in _outermost(rest) if name not in (*sources, *included) and not globs.covers(litter, name)]
    holders = {folder for name in (*dependencies, *sources, *included) for folder in parents(name)}
    builds = [
        name
        for name in others
        if name not in holders
        and (globs.covers(products, name) or any(os.path.exists(root / name / mark) for mark in paths.build_folders))
    ]
    active = Path(which("python3") or "/").parent.parent
    # The one that the user has activated, or else the one nearest to where they stand.
    usable = [name for name in environments if start.is_relative_to((root / name).parent) or root / name == active]
    virtualenv = max(
        (name for name in usable if os.path.exists(root / name / "pyvenv.cfg")),
        key=lambda name: (root / name == active, name.count("/"), ".venv" in name),
        default=None,
    )
    stale = [name for name in included if globs.covers(products, name)]
    return Dependencies(
        root,
        tuple(dependencies),
        tuple(sources),
        tuple(included),
        tuple(builds),
        tuple(stale),
        tuple(others),
        virtualenv,
        tuple(name for name in sources if name.endswith(paths.source_endings) and not _STAMP_OR_PIN.search(name)),
    )


def _environments(root: Path, name: str, depth: int = 2) -> Iterator[str]:
    """Yields the Python and conda environments in an ignored folder, as tox, direnv and pixi nest them."""
    if any(os.path.exists(root / name / mark) for mark in _ENVIRONMENT_MARKS):
        yield name
    elif depth and os.access(root / name, os.R_OK | os.X_OK):
        with os.scandir(root / name) as listing:
            entries = [entry for entry, _ in zip(listing, range(_MOST_LOOKED_INTO), strict=False)]
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _environments(root, f"{name}/{entry.name}", depth - 1)


def _start_of(path: Path) -> bytes:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return b""
    with path.open("rb") as file:
        return file.read(2000)


def _holds_a_secret(path: Path) -> bool:
    """Whether a file of settings has a password in it. Source only speaks of such things."""
    files = [path / "config"] if os.path.isdir(path) else [path] if path.suffix in ("", ".toml") else []
    return any(_HOLDS_A_SECRET.search(_start_of(file)) for file in files)


def _is_generated(path: Path, paths: Paths) -> bool:
    """Whether a file is source that says a program wrote it. What was compiled from its namesake is a build product."""
    if path.suffix not in paths.source_endings or not _GENERATED.search(_start_of(path)[:600]):
        return False
    stem = path.name.partition(".")[0]
    namesakes = (path.with_name(stem + ending) for ending in (".ts", ".tsx", ".pyx", ".coffee"))
    return not any(namesake != path and os.path.exists(namesake) for namesake in namesakes)


def _outermost(names: Sequence[str]) -> list[str]:
    every = set(names)
    return sorted(name for name in every if every.isdisjoint(parents(name)))


def _included(checkout: Checkout, patterns: Sequence[str], ignored: set[str], dependencies: Sequence[str]) -> list[str]:
    root = checkout.project.root
    listed = root / ".worktreeinclude"
    rules = [
        *patterns,
        *(listed.read_text(encoding="utf-8-sig", errors="replace").splitlines() if listed.is_file() else ()),
    ]
    if not rules:
        return []
    options = (f"--exclude={rule.strip()}" for rule in rules if rule.strip() and not rule.startswith("#"))
    found = (name.rstrip("/") for name in checkout.store.list_folder(root, "--ignored", "--exclude=/.git", *options))
    chains = ((name, {name, *parents(name)}) for name in found)
    return [name for name, chain in chains if chain & ignored and chain.isdisjoint(dependencies)]
