"""One folder of a project, as the detection of its commands sees it."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from olympus.workspace.survey import read_inside


class Folder:
    """Answers which files a folder has, and what they say."""

    def __init__(self, root: Path, name: str, files: Sequence[str]) -> None:
        self.name, self.path = name, root / name
        self._root, self._all = root, files
        prefix = "" if name == "." else f"{name}/"
        self.files = dict.fromkeys(file[len(prefix) :] for file in files if file.startswith(prefix))

    def has(self, *names: str) -> bool:
        return any(name in self.files for name in names)

    def text(self, *names: str) -> str:
        return "\n".join(read_inside(self._root, f"{self.name}/{name}") or "" for name in names if name in self.files)

    def outwards(self) -> list["Folder"]:
        """Returns this folder and each one around it, up to the project's root."""
        if self.name == ".":
            return [self]
        return [self, *Folder(self._root, posixpath.dirname(self.name) or ".", self._all).outwards()]
