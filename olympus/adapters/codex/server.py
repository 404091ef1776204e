"""Keeps the app-server running and routes its messages to threads."""

import os
import re
from functools import partial

import anyio

from olympus import __version__
from olympus.adapters.base import HarnessError, SessionSpec, Setup, Status
from olympus.adapters.codex.executor import Executor
from olympus.adapters.codex.settings import (
    KEY_VARIABLE,
    NO_GIT,
    RETRY_LOG,
    hidden_variables,
    own_provider,
    thread_settings,
)
from olympus.adapters.codex.thread import Thread
from olympus.adapters.process_pool import start_with_retries
from olympus.adapters.session_home import users_folder
from olympus.adapters.wire import JsonRpc, Mailbox, Message, RpcError
from olympus.hosts.base import Command, run
from olympus.hosts.sandbox.policy import HarnessAccess, SandboxPolicy

# A command's output arrives once more, bounded, when it ends.
_UNWANTED = (
    *("item/commandExecution/outputDelta", "item/fileChange/outputDelta", "turn/diff/updated"),
    *("thread/started", "thread/status/changed", "thread/readState/changed", "account/rateLimits/updated"),
)
# A provider's own command may renew a token there.
_TOKEN_CACHES = ("~/.aws", "~/.azure", "~/.config/gcloud")


class _Server:
    """One life of the process."""

    def __init__(self, setup: Setup, *, confined: bool) -> None:
        self._setup, self._confined = setup, confined
        self.rpc = JsonRpc(setup, self._route)
        self.threads: dict[str, Mailbox] = {}
        self.version = ""
        self.user_config: Message = {}
        self.provider: Message | None = None
        """Ours, where the user's own configuration is not what leads to the model."""
        self.logged_in = True

    async def start(self) -> None:
        env: dict[str, str | None] = (
            NO_GIT | RETRY_LOG | ({KEY_VARIABLE: self._setup.gateway.key} if self._setup.gateway else {})
        )
        # It has no environment of its own to run tools in. Should a version use one anyway, it can write nothing there.
        env |= {"CODEX_EXEC_SERVER_URL": "none"} if self._confined else {}
        sandbox = await self._sandbox() if self._confined else None
        await self.rpc.start(Command([*self._setup.argv, "app-server"], env=env, sandbox=sandbox))
        capabilities = {"experimentalApi": True, "optOutNotificationMethods": _UNWANTED}
        client = {"name": "olympus", "version": __version__}
        hello = await self.rpc.call("initialize", {"clientInfo": client, "capabilities": capabilities}, 30)
        self.version = "".join(re.findall(r"^[^/]*/(\S+)", hello["userAgent"]))
        await self.rpc.notify("initialized", {})
        self.user_config = (await self.rpc.call("config/read", {}))["config"]
        if gateway := self._setup.gateway:
            self.provider = own_provider("gateway", gateway.url, KEY_VARIABLE if gateway.key else None)
        else:
            await self._find_login()

    async def _sandbox(self) -> SandboxPolicy:
        host = self._setup.host
        home = await users_folder(host, "CODEX_HOME", ".codex")
        if (config := await host.read_file(f"{home}/config.toml")) is None:
            await run(host, Command(["mkdir", "-p", "-m", "700", home]))
        named = re.findall(r"""(?m)^\s*(?:sqlite_home|log_dir)\s*=\s*["'](.+?)["']""", os.fsdecode(config or b""))
        writable = (home, *named, *filter(None, [await host.getenv("CODEX_SQLITE_HOME")]), *_TOKEN_CACHES)
        return SandboxPolicy().around(HarnessAccess(writable=writable, has_tools=False))

    async def _find_login(self) -> None:
        config, host = self.user_config, self._setup.host
        # For a custom provider Codex reports no need of a login, even when its key is missing.
        if variable := (config.get("model_providers") or {}).get(config.get("model_provider"), {}).get("env_key"):
            self.logged_in = bool(await host.getenv(variable))
            return
        login = await self.rpc.call("account/read", {})
        if login["account"] or not login["requiresOpenaiAuth"]:
            return
        # The app-server ignores a key in the environment, and logging in with it would store it.
        keys = [name for name in ("CODEX_API_KEY", "OPENAI_API_KEY") if await host.getenv(name)]
        self.logged_in = bool(keys)
        if keys:
            self.provider = own_provider(
                "openai", config.get("openai_base_url") or "https://api.openai.com/v1", keys[0]
            )

    def _route(self, message: Message | HarnessError) -> None:
        if isinstance(message, HarnessError):
            for mailbox in self.threads.values():
                mailbox.put(message)
        elif "id" in message:
            self.rpc.answer(message)
        elif message.get("method") == "configWarning" and "session-flags" in message["params"]["summary"]:
            # A restriction that this version does not know is otherwise dropped in silence.
            self._setup.warn(" ".join(message["params"]["summary"].split()))
        elif thread := self.threads.get((message.get("params") or {}).get("threadId", "")):
            thread.put(message)


class Codex:
    """The adapter for Codex."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._servers: dict[bool, _Server] = {}
        """By whether they are confined. Only Aegis needs one that is not."""
        self._starting = anyio.Lock()

    async def status(self) -> Status:
        server = await self._running(confined=await self._setup.host.sandbox.works())
        return Status(server.version, server.logged_in)

    async def open(self, spec: SessionSpec) -> Thread:
        setup = self._setup
        confined = bool(spec.sandbox) and await setup.host.sandbox.works()
        server = await self._running(confined=confined)
        executor = Executor(setup, spec) if confined and spec.role.access != "none" else None
        try:
            if executor:
                await executor.start(server.rpc, hidden_variables(setup, server.user_config))
            return await self._open_thread(server, spec, executor)
        except BaseException:
            with anyio.CancelScope(shield=True):
                if executor:
                    await executor.stop()
            raise

    async def _open_thread(self, server: _Server, spec: SessionSpec, executor: Executor | None) -> Thread:
        settings = thread_settings(spec, self._setup, server.user_config, server.provider)
        place: Message = {"environments": executor.environments} if executor else {}
        place = {"environments": []} if spec.role.access == "none" else place
        if spec.resume:
            try:
                opened = await server.rpc.call(
                    "thread/resume", settings | {"threadId": spec.resume, "excludeTurns": True}
                )
            except RpcError as error:
                raise HarnessError("session_lost", str(error)) from None
        else:
            opened = await server.rpc.call("thread/start", settings | place)
        provider = server.provider["name"] if server.provider else opened["modelProvider"]
        return Thread(server.rpc, server.threads, opened, spec, provider, place, executor)

    async def _running(self, *, confined: bool) -> _Server:
        async with self._starting:
            if confined not in self._servers or self._servers[confined].rpc.failure:
                self._servers[confined] = await start_with_retries(partial(self._start, confined=confined))
            return self._servers[confined]

    async def _start(self, *, confined: bool) -> _Server:
        server = _Server(self._setup, confined=confined)
        try:
            await server.start()
        except BaseException:
            with anyio.CancelScope(shield=True):
                await server.rpc.stop()
            raise
        return server
