"""Runs the user's git, gh and ssh with their own settings, credentials and hooks, and without a terminal."""

import os
import shutil
import subprocess
from pathlib import Path

import anyio

from olympus.core.errors import OlympusError, UsageError
from olympus.core.text import encodable, one_line
from olympus.workspace.git import LOCATION_VARIABLES

# A pre-push hook may run a test suite.
_PATIENCE_SECONDS = 1800
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}
# These would add colours or logs to output that is parsed.
_DECORATING = ("CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG")


class ForgeError(OlympusError):
    """The remote or GitHub could not be reached, or refused."""


async def call(folder: Path, *argv: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    if not shutil.which(argv[0]):
        raise UsageError(f"`{argv[0]}` is not installed, or not on PATH. Pull requests and issues need it.")
    env = {name: value for name, value in os.environ.items() if name not in (*LOCATION_VARIABLES, *_DECORATING)}
    with anyio.move_on_after(_PATIENCE_SECONDS):
        return await anyio.run_process(
            argv,
            cwd=folder,
            env=env | _UNATTENDED,
            input=stdin or None,
            stdin=None if stdin else subprocess.DEVNULL,
            check=False,
            start_new_session=True,
        )
    raise ForgeError(f"`{argv[0]} {argv[1]}` did not end within {_PATIENCE_SECONDS // 60} minutes.")


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    """Returns what a failed program said, on one line."""
    return one_line(encodable(os.fsdecode(done.stderr)), 600)
