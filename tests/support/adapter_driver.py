"""One adapter on its real binary, driven directly, in a test machine's home and environment."""

import os
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from importlib import import_module
from unittest.mock import patch

import anyio
import pytest

from olympus.adapters.base import HarnessError, SessionSpec, Setup
from olympus.config.secrets import model_keys
from olympus.core.records import Usage
from olympus.hosts.local import LocalHost
from olympus.hosts.sandbox.policy import SandboxPolicy


@dataclass
class AdapterDriver:
    machine: object
    definitions: object
    harness: object = None
    warnings: list = field(default_factory=list)
    signals: list = field(default_factory=list)
    turn: str = ""

    def spec(self, role, **fields):
        project, access = str(self.machine.project), self.definitions.roles[role].access
        sandbox = self.sandbox(project) if access not in ("none", "read") else SandboxPolicy(project)
        usual = {"instructions": f"Role: {role}\nThe words of the role.", "cwd": project, "sandbox": sandbox}
        return SessionSpec(self.definitions.roles[role], **usual | fields)

    def sandbox(self, folder):
        return SandboxPolicy(
            str(folder), writes=True, private=f"{self.machine.state}/{os.path.basename(folder)}.private"
        )

    async def open(self, role, **fields):
        return await self.harness.open(self.spec(role, **fields))

    async def send(self, session, *moves, text="Go on."):
        """Afterwards `calls` and `signals` are those of this turn."""
        self.machine.model.load(dict.fromkeys(self.definitions.roles, moves))
        self.signals, self.turn = [], str(uuid.uuid4())

        async def observe(signal):
            self.signals.append(signal)

        return await session.send(self.turn, text, observe)

    async def once(self, role, *moves, text="Go on.", **fields):
        session = await self.open(role, **fields)
        try:
            return await self.send(session, *moves, text=text)
        finally:
            await session.close()

    async def failure(self, role, *moves, **fields):
        with pytest.raises(HarnessError) as raised:
            await self.once(role, *moves, **fields)
        return raised.value.kind

    @property
    def calls(self):
        return self.machine.model.calls

    @property
    def results(self):
        return [str(message["content"]) for message in self.calls[-1].messages if message["role"] == "tool"]

    @property
    def usage(self):
        return [signal for signal in self.signals if isinstance(signal, Usage)]


@asynccontextmanager
async def adapter_driver(machine, definitions, name, gateway=None):
    machine.use(name)
    manifest, driver = definitions.harnesses[machine.harness], AdapterDriver(machine, definitions)
    module, _, adapter = manifest.adapter.partition(":")
    with patch.dict(os.environ, machine.env, clear=True):
        host = LocalHost(machine.state / "harnesses")
        argv, keys = (await host.which(machine.harness),), model_keys()
        async with anyio.create_task_group() as group:
            setup = Setup(
                manifest, argv, host, group, gateway, keys, driver.warnings.append, SandboxPolicy(str(machine.project))
            )
            driver.harness = getattr(import_module(module), adapter)(setup)
            yield driver
            group.cancel_scope.cancel()


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
