"""What a copy needs, besides the project's files, to run as the checkout does."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from olympus.core import globs
from olympus.core.definitions import Paths
from olympus.workspace.checkout import Checkout
from olympus.workspace.copies.dependency_sync import relocator
from olympus.workspace.store import parents

# Prints where this Python imports from, editable installs with a finder of their own included.
_IMPORT_ROOTS = """
import os, sys
finders = [module for name, module in list(sys.modules.items()) if name.startswith("__editable__")]
mapped = [os.path.dirname(path) for finder in finders for path in getattr(finder, "MAPPING", {}).values()]
print("\\n".join(sys.path + mapped))
"""


@dataclass(frozen=True)
class Dependencies:
    """The ignored files and variables that a copy needs to run the project."""

    root: Path
    folders: tuple[str, ...] = ()
    included: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    """Ignored files that no copy has, which may be why a check fails."""
    import_roots: tuple[str, ...] = ()
    """Folders of the checkout that a Python environment outside it imports from."""
    virtualenv: str | None = None

    @property
    def carried(self) -> tuple[str, ...]:
        return self.folders + self.included

    def environment(self, copy: Path) -> dict[str, str]:
        """Returns the variables that must differ for tools to use the copy."""
        relocate = relocator({str(self.root): str(copy)})
        moved = {name: relocate(value) for name, value in os.environ.items() if name not in ("PWD", "OLDPWD", "_")}
        env = {name: value for name, value in moved.items() if value != os.environ[name]}
        if self.virtualenv:
            env["VIRTUAL_ENV"] = str(copy / self.virtualenv)
            env["PATH"] = os.pathsep.join([f"{env['VIRTUAL_ENV']}/bin", moved.get("PATH", os.defpath)])
        if self.import_roots:
            env["PYTHONPATH"] = os.pathsep.join(
                filter(None, [moved.get("PYTHONPATH"), *map(relocate, self.import_roots)])
            )
        # uv would link files to its cache, which the user's own environments link to as well.
        return env | {"UV_LINK_MODE": "copy"}


def find_dependencies(checkout: Checkout, paths: Paths, include: Sequence[str]) -> Dependencies:
    root, start = checkout.project.root, checkout.project.start
    ignored = checkout.ignored()
    environments = [name for name in ignored if (root / name / "pyvenv.cfg").is_file()]
    named = [name for name in ignored if Path(name).name in paths.dependency_folders and (root / name).is_dir()]
    dependencies = _outermost([*named, *environments])
    included = _included(checkout, include, set(ignored), dependencies)
    litter = [globs.anywhere(pattern) for pattern in (*paths.litter, ".olympus")]
    left_out = [name for name in ignored if name not in (*dependencies, *included) and not globs.covers(litter, name)]
    active = Path(shutil.which("python3") or "/").parent.parent
    # The one that the user has activated, or else the one nearest to where they stand.
    usable = [name for name in environments if start.is_relative_to((root / name).parent) or root / name == active]
    virtualenv = max(usable, key=lambda name: (root / name == active, name.count("/"), ".venv" in name), default=None)
    import_roots = () if virtualenv else _import_roots(root, start)
    return Dependencies(root, tuple(dependencies), tuple(included), tuple(left_out), import_roots, virtualenv)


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


def _import_roots(root: Path, start: Path) -> tuple[str, ...]:
    python = shutil.which("python3") or shutil.which("python")
    manifests = (folder / name for folder in (root, start) for name in ("pyproject.toml", "setup.py", "setup.cfg"))
    if not python or not any(manifest.exists() for manifest in manifests):
        return ()
    # From the checkout, where a version manager picks the project's Python.
    argv = [python, "-B", "-c", _IMPORT_ROOTS]
    try:
        asked = subprocess.run(argv, cwd=start, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ()
    found = (Path(line) for line in os.fsdecode(asked.stdout).splitlines() if line)
    return tuple(dict.fromkeys(str(path) for path in found if path.is_relative_to(root)))
