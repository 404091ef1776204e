"""Leads tools to a copy that cannot appear at the project's own path, by rewriting the paths that they are given."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from olympus.workspace.project import Project

# Prints where this Python imports from, editable installs with a finder of their own included.
_IMPORT_ROOTS = """
import os, sys
finders = [module for name, module in list(sys.modules.items()) if name.startswith("__editable__")]
mapped = [os.path.dirname(path) for finder in finders for path in getattr(finder, "MAPPING", {}).values()]
print("\\n".join(sys.path + mapped))
"""


def relocator(moves: dict[str, str]) -> Callable[[str], str]:
    """Rewrites each old path to its new one, wherever it stands as a whole path or a path's start."""
    olds = "|".join(map(re.escape, sorted(moves, key=len, reverse=True)))
    pattern = re.compile(rf"(?:(?<![\w./-])|(?<=://))(?:{olds})(?![\w.-]| [\w(]+/)")
    return lambda text: pattern.sub(lambda found: moves[found[0]], text)


def names_of(root: Path) -> list[str]:
    """Returns the checkout's path, and the one through a link by which the user's shell came there."""
    here = Path(os.environ.get("PWD") or root)
    return list(dict.fromkeys([str(root), *(str(path) for path in (here, *here.parents) if path.resolve() == root)]))


class Relocation:
    """The variables that lead to a copy at another path."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def environment(self, copy: str, *, has_virtualenv: bool) -> dict[str, str]:
        relocate = relocator(dict.fromkeys(names_of(self._project.root), copy))
        moved = {name: relocate(value) for name, value in os.environ.items() if name not in ("PWD", "OLDPWD", "_")}
        env = {name: value for name, value in moved.items() if value != os.environ[name]}
        if not has_virtualenv and self._import_roots:
            roots = [moved.get("PYTHONPATH"), *map(relocate, self._import_roots)]
            env["PYTHONPATH"] = os.pathsep.join(filter(None, roots))
        return env

    @cached_property
    def _import_roots(self) -> tuple[str, ...]:
        """The folders of the checkout that a Python environment outside it imports from."""
        root, start = self._project.root, self._project.start
        python = shutil.which("python3") or shutil.which("python")
        manifests = (folder / name for folder in (root, start) for name in ("pyproject.toml", "setup.py", "setup.cfg"))
        if not python or not any(manifest.exists() for manifest in manifests):
            return ()
        # From the checkout, where a version manager picks the project's Python.
        argv = [python, "-B", "-c", _IMPORT_ROOTS]
        try:
            asked = subprocess.run(argv, cwd=start, input=b"", capture_output=True, timeout=20, check=False)
        except (OSError, subprocess.TimeoutExpired):
            return ()
        found = (Path(line).resolve() for line in os.fsdecode(asked.stdout).splitlines() if line)
        return tuple(dict.fromkeys(str(path) for path in found if path.is_relative_to(root)))
