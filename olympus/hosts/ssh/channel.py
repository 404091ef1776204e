"""One remote shell, as a process."""

import os
from contextlib import suppress

import anyio
import asyncssh
from anyio.abc import ByteReceiveStream, ByteSendStream

from olympus.hosts.base import LOST, WORKER_MARK
from olympus.hosts.script import as_one_line

DROPPED = (asyncssh.Error, OSError)
_GREETING = "olympus-begins"


class _Input(ByteSendStream):
    """A channel's standard input."""

    def __init__(self, writer: "asyncssh.SSHWriter[bytes]") -> None:
        self._writer = writer

    async def send(self, item: bytes) -> None:
        try:
            self._writer.write(item)
            await self._writer.drain()
        except DROPPED as error:
            raise anyio.BrokenResourceError from error

    async def aclose(self) -> None:
        with suppress(*DROPPED):
            self._writer.write_eof()


class _Output(ByteReceiveStream):
    """A channel's standard output or error."""

    def __init__(self, reader: "asyncssh.SSHReader[bytes]", *, greets: bool) -> None:
        self._reader, self._greets = reader, greets

    async def skip_greeting(self) -> None:
        """Reads past the shell's greeting. With it goes whatever the login shell's own start-up files printed."""
        if self._greets:
            with suppress(EOFError, *DROPPED):
                await self._reader.readuntil(f"{_GREETING}\n".encode())
            self._greets = False

    async def receive(self, max_bytes: int = 65536) -> bytes:
        await self.skip_greeting()
        with suppress(*DROPPED):
            if chunk := await self._reader.read(max_bytes):
                return chunk
        raise anyio.EndOfStream

    async def aclose(self) -> None:
        """Does nothing. The channel closes as a whole."""


class Channel:
    """One remote shell, as a process."""

    def __init__(self, process: "asyncssh.SSHClientProcess[bytes]") -> None:
        self._process = process
        self.stdin = _Input(process.stdin)
        self.stdout, self.stderr = _Output(process.stdout, greets=True), _Output(process.stderr, greets=False)

    @classmethod
    async def open(cls, connection: asyncssh.SSHClientConnection, mark: str, script: str) -> "Channel":
        """Starts a shell and sends it a script.

        The script goes by standard input: no process list shows it, and the login shell never parses it.
        """
        starter = f"exec env {WORKER_MARK}={mark} /bin/sh -c 'IFS= read -r script && eval \"$script\"'"
        process = await connection.create_process(starter, encoding=None)
        with suppress(*DROPPED):
            process.stdin.write(os.fsencode(as_one_line(f"echo {_GREETING}\n{script}")) + b"\n")
        return cls(process)

    @property
    def exited(self) -> bool:
        """Whether the shell ended by itself, and not by a signal."""
        return self._process.returncode is not None and self._process.returncode >= 0

    @property
    def closed(self) -> bool:
        return self._process.is_closing()

    async def wait(self) -> int:
        await self._process.wait_closed()
        code = self._process.returncode
        return LOST if code is None else code if code >= 0 else 128 - code

    def close(self) -> None:
        self._process.close()
