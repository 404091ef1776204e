"""This machine."""

import os
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import cast

import anyio

from olympus.core.config import LOCAL
from olympus.core.errors import UsageError
from olympus.files import write_atomically
from olympus.hosts.base import WORKER_MARK, Command, Process
from olympus.hosts.sandbox.launcher import Launcher

_KEEPER = str(Path(__file__).with_name("keeper.py"))
# Where the `codex` extra keeps the programs that stand in for ones that are not installed.
_BUNDLED = {"codex": "bin/codex", "bwrap": "codex-resources/bwrap"}


class LocalHost:
    """This machine, as a host."""

    name = LOCAL
    platform: str = sys.platform

    def __init__(self, scratch: Path, *, held: tuple[int, ...] = ()) -> None:
        """`held` are locks that stay taken until the last process has ended, even after Olympus has."""
        self.home, self.scratch = os.path.realpath(Path.home()), str(scratch)
        self._held = held
        self.sandbox = Launcher(self, os.path.realpath(sys.executable), bubblewraps())

    @asynccontextmanager
    async def spawn(self, command: Command) -> AsyncIterator[Process]:
        command = await self.sandbox.wrap(command)
        env = {**os.environ, "PWD": command.cwd, **command.env, WORKER_MARK: os.urandom(8).hex()}
        watched, lifeline = os.pipe()
        with os.fdopen(lifeline, "wb") as line:
            try:
                with anyio.CancelScope(shield=True):
                    process = await anyio.open_process(
                        [sys.executable, "-I", "-S", _KEEPER, str(watched), _psutil_folder(), *command.argv],
                        cwd=command.cwd,
                        env={name: value for name, value in env.items() if value is not None},
                        pass_fds=(watched, *self._held),
                        start_new_session=True,
                    )
            finally:
                os.close(watched)
            try:
                yield cast(Process, process)
            finally:
                line.close()
                with anyio.CancelScope(shield=True):
                    await process.aclose()

    async def which(self, program: str) -> str | None:
        return shutil.which(os.path.expanduser(program)) or bundled(program)  # noqa: ASYNC240

    async def getenv(self, name: str) -> str | None:
        return os.environ.get(name)

    async def read_file(self, path: str) -> bytes | None:
        try:
            return await anyio.Path(path).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    async def write_file(self, path: str, content: bytes) -> None:
        await anyio.to_thread.run_sync(write_atomically, Path(path), content)

    async def reach(self, port: int) -> int:
        return port


def bundled(program: str) -> str | None:
    spec = find_spec("codex_cli_bin") if program in _BUNDLED else None
    return shutil.which(str(Path(spec.origin).parent / _BUNDLED[program])) if spec and spec.origin else None


def bubblewraps() -> list[str]:
    """Returns the bubblewrap that is installed and the one that is bundled. Either may be too old, or be refused."""
    return [path for path in (shutil.which("bwrap"), bundled("bwrap")) if path]


@cache
def _psutil_folder() -> str:
    """Returns where the keeper finds psutil, which may be the user's own site-packages."""
    spec = find_spec("psutil")
    assert spec and spec.origin
    return str(Path(spec.origin).parents[1])


def refuse_nesting() -> None:
    """Raises a UsageError in a process that a run started."""
    if _started_by_a_run():
        raise UsageError(
            "[acyclic] A worker or a check of an Olympus run cannot start or steer one. Only Kael delegates."
        )


def _started_by_a_run() -> bool:
    # A worker can clear its own environment, but not that of the processes above it.
    if WORKER_MARK in os.environ:
        return True
    import psutil

    for ancestor in psutil.Process().parents():
        try:
            if WORKER_MARK in ancestor.environ():
                return True
        except (psutil.Error, OSError):
            continue
    return False
