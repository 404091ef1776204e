"""Finds skills: folders with a SKILL.md whose header says when to use it."""

import os
import posixpath
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from olympus.core.guidance import OWN_SKILLS, Locations, Skill
from olympus.core.text import encodable, one_line
from olympus.files import remove
from olympus.workspace.guidance import markdown
from olympus.workspace.guidance.sources import ProjectFiles, UserFiles, from_root_to, home_of

_SHARED = ".agents/skills"
_PATTERNS = ("*/SKILL.md", "*/*/SKILL.md")


class Skills:
    """The skills that are on offer to a user who stands in the folder `cwd`."""

    def __init__(self, project: ProjectFiles, cwd: str, every: Sequence[Locations], spare: Path | None) -> None:
        self._project, self._user, self._spare = project, UserFiles(), spare
        self._standing, self._every = from_root_to(cwd), every
        self._in = cache(self._read_folder)

    def of(self, own: Locations) -> tuple[Skill, ...]:
        """Returns the project's skills, whichever CLI they were written for, and the user's for this one.

        Of two with one name, the nearer counts.
        """
        places = dict.fromkeys(filter(None, [own.skills, _SHARED, *(each.skills for each in self._every)]))
        found: list[Skill] = []
        for folder in reversed(self._standing):
            found += (skill for place in places for skill in self._in(self._project, posixpath.join(folder, place)))
        if home := home_of(own):
            found += self._in(self._user, f"{home}/skills")
        found += self._in(self._user, os.path.expanduser(f"~/{_SHARED}"))
        named: dict[str, Skill] = {}
        for skill in found:
            named.setdefault(skill.name, skill)
        return tuple(skill for name, skill in named.items() if name not in OWN_SKILLS)

    def _read_folder(self, files: ProjectFiles | UserFiles, place: str) -> list[Skill]:
        found = []
        for path in (path for pattern in _PATTERNS for path in files.find(place, pattern)):
            text = markdown.as_text(files.read(path) or b"")
            fields, folder = markdown.header(text), posixpath.dirname(path)
            # The field marks a skill that only the user may start.
            if not text or str(fields.get("disable-model-invocation")).lower() == "true" or encodable(path) != path:
                continue
            if files is self._user:
                folder = os.path.realpath(folder)
            elif self._project.is_ignored(path):
                folder = self._copied(folder)
            name = str(fields.get("name") or posixpath.basename(posixpath.dirname(path)))
            description = str(fields.get("description") or text.strip("-\n").partition("\n")[0])
            found.append(Skill(one_line(encodable(name), 64), one_line(encodable(description), 1024), folder))
        return found

    def _copied(self, folder: str) -> str:
        """Copies a skill that git ignores to where a sandbox can show it, since no copy of the project has it."""
        if not self._spare:
            return f"{self._project.root}/{folder}"
        remove(target := self._spare / folder)
        return str(shutil.copytree(f"{self._project.root}/{folder}", target, symlinks=True))
