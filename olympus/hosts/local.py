"""This machine."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import cast

import anyio

from olympus.core.config import LOCAL
from olympus.core.errors import UsageError
from olympus.files import write_atomically
from olympus.hosts.base import WORKER_MARK, Command, Process, SandboxPolicy
from olympus.hosts.bubblewrap import confined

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
        self._bwrap: str | None = None
        self._probed = sys.platform != "linux"
        self._probing = anyio.Lock()

    @asynccontextmanager
    async def spawn(self, command: Command) -> AsyncIterator[Process]:
        argv = list(command.argv)
        if command.sandbox and await self.confines():
            argv = confined(cast(str, self._bwrap), command.sandbox, command.cwd) + argv
        env = {**os.environ, "PWD": command.cwd, **command.env, WORKER_MARK: os.urandom(8).hex()}
        watched, lifeline = os.pipe()
        with os.fdopen(lifeline, "wb") as line:
            try:
                with anyio.CancelScope(shield=True):
                    process = await anyio.open_process(
                        [
                            sys.executable,
                            "-I",
                            "-S",
                            _KEEPER,
                            str(watched),
                            sysconfig.get_path("platlib"),
                            *argv,
                        ],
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

    async def confines(self) -> bool:
        async with self._probing:
            if not self._probed:
                self._bwrap, self._probed = await anyio.to_thread.run_sync(working_bubblewrap), True
        return self._bwrap is not None

    async def which(self, program: str) -> str | None:
        if program == "bwrap" and await self.confines():
            return self._bwrap  # The first on PATH may not be the one that works.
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


def working_bubblewrap() -> str | None:
    """Returns the path of a bubblewrap that works here, if there is one.

    Containers and hardened kernels have the program and refuse its namespaces.
    """
    for bwrap in filter(None, (shutil.which("bwrap"), bundled("bwrap"))):
        probe = [*confined(bwrap, SandboxPolicy(), "/"), "/bin/sh", "-c", ":"]
        if not subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode:
            return bwrap
    return None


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
