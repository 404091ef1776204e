"""Runs a check's command: confined, with stdin closed, a deadline, and bounded memory."""

import os
from dataclasses import dataclass
from pathlib import Path

import anyio

from olympus.config.secrets import model_keys
from olympus.core.config import Config
from olympus.core.definitions import Definitions
from olympus.core.errors import ConnectionCut
from olympus.core.secrets import Secrets
from olympus.hosts.base import LOST, Command
from olympus.runtime.run import Run
from olympus.workspace.copies.base import Copy
from olympus.workspace.copies.dependency_sync import relocator
from olympus.workspace.git import LOCATION_VARIABLES

_HEAD_KEPT, _TAIL_KEPT = 8_000, 24_000
# Users write checks for the shell that they type in, which is seldom a plain POSIX one.
_LAUNCHER = """exec 2>&1; cd "$1" && exec "$(command -v bash || echo sh)" -c 'eval "$OLYMPUS_COMMAND"' check"""


@dataclass(frozen=True)
class Result:
    """A command's exit status and output."""

    code: int | None
    """None where it timed out."""
    output: str


class ClippedOutput:
    """The start and the end of a stream of any length."""

    def __init__(self, secrets: Secrets) -> None:
        # A margin at each cut lets a secret that straddles it be recognised whole, and then left out.
        self._secrets, self._margin = secrets, secrets.longest * 4
        self._head, self._tail, self._size = b"", b"", 0

    def add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        room = _HEAD_KEPT + self._margin - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-(_TAIL_KEPT + self._margin) :]

    def text(self) -> str:
        lost = self._size - len(self._head) - len(self._tail)
        if not lost:
            return self._secrets.hide((self._head + self._tail).decode(errors="replace"))
        head, tail = (self._secrets.hide(part.decode(errors="replace")) for part in (self._head, self._tail))
        cut = self._secrets.longest
        return f"{head[: len(head) - cut]}\n[... about {lost:,} bytes clipped ...]\n{tail[cut:]}"


@dataclass(frozen=True)
class Shell:
    """Runs commands in a copy."""

    config: Config
    definitions: Definitions
    root: Path
    """The user's checkout."""
    secrets: Secrets
    sandboxed: bool = True

    async def run(self, copy: Copy, command: str, cwd: str = ".") -> Result:
        config = self.config
        env: dict[str, str | None] = {
            **copy.env,
            **dict.fromkeys((*model_keys(config), *LOCATION_VARIABLES)),
        }
        # By the environment, since it may hold a secret; and a path into the checkout would test the wrong code.
        env["OLYMPUS_COMMAND"] = relocator({str(self.root): copy.path})(command)
        argv = ["/bin/sh", "-c", _LAUNCHER, "sh", os.path.join(copy.path, cwd)]
        output = ClippedOutput(self.secrets)
        with anyio.move_on_after(config.limits.check_timeout):
            async with copy.host.spawn(
                Command(argv, copy.path, env, copy.sandbox("write") if self.sandboxed else None)
            ) as process:
                await process.stdin.aclose()
                async for chunk in process.stdout:
                    output.add(chunk)
                if (code := await process.wait()) == LOST:
                    raise ConnectionCut(f"The connection to host {copy.host.name} dropped while `{command}` ran.")
                # Before the shell starts, only a failure to start it can write there.
                async for chunk in process.stderr:
                    output.add(chunk)
                return Result(code, output.text())
        return Result(None, f"{output.text()}\n[stopped after limits.check_timeout, {config.limits.check_timeout:g} s]")


async def run_shell(run: Run, copy: Copy, command: str, cwd: str = ".") -> Result:
    settings, root = run.state.settings, run.checkout.project.root
    shell = Shell(settings.config, run.definitions, root, run.recorder.secrets, sandboxed=not settings.goal.maintenance)
    return await shell.run(copy, command, cwd)
