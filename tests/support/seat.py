"""One adapter on its real binary, driven directly, in a bench's home and environment."""

import os
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from importlib import import_module
from unittest.mock import patch

import anyio
import pytest

from olympus.adapters.base import HarnessError, SessionSpec, Setup
from olympus.core.records import Usage
from olympus.hosts.base import Fence
from olympus.hosts.local import LocalHost


@dataclass
class Seat:
    bench: object
    library: object
    harness: object = None
    warnings: list = field(default_factory=list)
    signals: list = field(default_factory=list)
    turn: str = ""

    def spec(self, role, **fields):
        project, access = str(self.bench.project), self.library.roles[role].access
        fence = Fence() if access in ("none", "read") else Fence((project, "/tmp"))
        usual = {"instructions": f"Role: {role}\nThe words of the role.", "cwd": project, "fence": fence}
        return SessionSpec(self.library.roles[role], **usual | fields)

    async def open(self, role, **fields):
        return await self.harness.open(self.spec(role, **fields))

    async def send(self, session, *moves, text="Go on."):
        """Afterwards `calls` and `signals` are those of this turn."""
        self.bench.model.load(dict.fromkeys(self.library.roles, moves))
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
        return self.bench.model.calls

    @property
    def results(self):
        return [str(message["content"]) for message in self.calls[-1].messages if message["role"] == "tool"]

    @property
    def usage(self):
        return [signal for signal in self.signals if isinstance(signal, Usage)]


@asynccontextmanager
async def seated(bench, library, name, gateway=None):
    bench.use(name)
    manifest, seat = library.harnesses[bench.harness], Seat(bench, library)
    module, _, adapter = manifest.adapter.partition(":")
    with patch.dict(os.environ, bench.env, clear=True):
        host = LocalHost(bench.state / "harnesses")
        argv, keys = (await host.which(bench.harness),), library.policy.model_keys
        async with anyio.create_task_group() as group:
            setup = Setup(manifest, argv, host, group, gateway, keys, seat.warnings.append)
            seat.harness = getattr(import_module(module), adapter)(setup)
            yield seat
            group.cancel_scope.cancel()


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
