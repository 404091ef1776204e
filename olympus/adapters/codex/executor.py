"""A `codex exec-server` inside a copy's sandbox, where one thread's commands and patches run."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import replace

import anyio

from olympus.adapters.base import HarnessError, SessionSpec, Setup
from olympus.adapters.wire import ANSWER_SECONDS, JsonRpc, Mailbox, Message, Wire
from olympus.hosts.base import Command


class Executor:
    """One exec-server, which the app-server knows as an environment."""

    def __init__(self, setup: Setup, spec: SessionSpec) -> None:
        self._setup, self._spec, self._printed = setup, spec, Mailbox()
        self._wire = Wire(setup, self._hear)
        self._id = secrets.token_hex(8)
        self.environments = [{"environmentId": self._id, "cwd": spec.cwd}]
        """To be sent with every turn: a thread that is resumed forgets them."""
        self.watcher: Mailbox | None = None
        """Told if the process ends. Codex would wait long for it, and then go on without tools."""

    async def start(self, server: JsonRpc, hidden: Iterable[str]) -> None:
        spec, token = self._spec, secrets.token_urlsafe()
        assert spec.sandbox
        argv = [*self._setup.argv, "exec-server", "--listen", "ws://127.0.0.1:0", "--concurrent-requests", "8"]
        argv += ["--ws-auth", "capability-token", "--ws-token-sha256", hashlib.sha256(token.encode()).hexdigest()]
        env = {**dict.fromkeys(hidden), **spec.env}
        # It must be able to read its home. Bubblewrap shows an empty one, and Seatbelt would refuse.
        env |= {} if (await self._setup.host.sandbox.ability()).remaps else {"CODEX_HOME": "/private/tmp"}
        await self._wire.start(Command(argv, spec.cwd, env, replace(spec.sandbox, announces=True)))
        try:
            with anyio.fail_after(ANSWER_SECONDS):
                url = f"ws://127.0.0.1:{(await self._printed.get())['port']}"
        except TimeoutError:
            raise HarnessError("crash", "Codex's exec-server did not start in the sandbox.") from None
        await server.call(
            "environment/add", {"environmentId": self._id, "execServerUrl": url, "authBearerToken": token}
        )

    async def stop(self) -> None:
        """Ends it, and with it every command of the thread."""
        self.watcher = None
        await self._wire.stop()

    def _hear(self, message: Message | HarnessError) -> None:
        self._printed.put(message)
        if self.watcher and isinstance(message, HarnessError):
            self.watcher.put(message)
