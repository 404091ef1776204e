"""The settings in force in a folder, for commands that start no run."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from olympus.config.files import project_folder, state_home
from olympus.config.layers import Layered, load_config
from olympus.config.library import load_library
from olympus.core.errors import UsageError
from olympus.core.library import Library
from olympus.workspace.project import Project, find_project


class Surroundings(NamedTuple):
    library: Library
    layered: Layered
    project: Project | None


def settings_at(directory: Path | str, flags: Mapping[str, object] | None = None) -> Surroundings:
    """Outside a project, the user's own settings alone."""
    try:
        project = find_project(Path(directory), state_home())
    except UsageError:
        if not Path(directory).is_dir():
            raise
        project = None
    folder = project_folder(project.start, project.root) if project else None
    library = load_library(folder)
    layered = load_config(folder, flags or {}, library, project.is_tracked if project else lambda _: True)
    return Surroundings(library.declaring(layered.config), layered, project)
