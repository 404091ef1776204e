"""Starts programs that go on after the board has ended."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import anyio

from olympus.core.errors import OlympusError, UsageError

# The line of progress with which a run begins or goes on. The queue puts the goal's id before it.
_BEGUN = re.compile(r"^(?:\[\S+\] )?Run (\d+-\d+-\w+)\W", re.M)
_COMPLAINT = re.compile(r"^olympus: (.*)", re.M | re.S)
_LOOK_SECONDS, _MOST_READ = 0.05, 100_000


async def launch(root: Path, arguments: Sequence[str], stdin: str = "") -> str | None:
    """Starts an `olympus` command in a project. Returns its run's id once that has begun, or None if none did."""
    if not root.is_dir():  # noqa: ASYNC240
        raise UsageError(f"The project's folder, {root}, is gone.")
    # Files, since a pipe would end with the board.
    with TemporaryFile() as given, TemporaryFile() as said:
        given.write(stdin.encode())
        given.seek(0)
        process = _detach(["olympus", *arguments], root, given, said)
        while True:
            has_ended = process.poll() is not None
            text = os.pread(said.fileno(), _MOST_READ, 0).decode(errors="replace")
            if has_ended and (complaint := _COMPLAINT.search(text)):
                raise OlympusError(complaint[1].strip())
            if begun := _BEGUN.search(text):
                return begun[1]
            if has_ended:
                return None
            await anyio.sleep(_LOOK_SECONDS)


def open_browser(url: str) -> None:
    _detach(["webbrowser", "-t", url], None, subprocess.DEVNULL, subprocess.DEVNULL)


def _detach(
    module: Sequence[str], folder: Path | None, stdin: IO[bytes] | int, output: IO[bytes] | int
) -> subprocess.Popen[bytes]:
    # -P keeps the project's own files from being imported.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", *module],
        cwd=folder,
        stdin=stdin,
        stdout=output,
        stderr=output,
        start_new_session=True,
    )
    threading.Thread(target=process.wait, daemon=True).start()
    return process
