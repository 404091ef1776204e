import os
from dataclasses import replace
from unittest.mock import patch

import anyio
import pytest

from olympus.hosts import local
from olympus.hosts.base import Command, run
from olympus.hosts.sandbox.policy import SandboxPolicy
from tests.support.bubblewrap import without_overlays


class Box:
    """A sandbox around a copy of the test machine's project."""

    def __init__(self, machine):
        self.machine, self.copy = machine, machine.state / "copy"
        self.copy.mkdir(parents=True)
        self.policy = SandboxPolicy(
            str(self.copy), True, str(machine.project), f"{machine.state}/private", hidden=(str(machine.state),)
        )
        self.host = None

    def run(self, script, **changes):
        """Returns all that a bash script printed."""
        policy = replace(self.policy, **changes)

        async def go():
            self.host = self.host or local.LocalHost(self.machine.state / "harnesses")
            self.ability = await self.host.sandbox.ability()
            assert self.ability.remaps, self.ability.problem
            done = await run(self.host, Command(["/bin/bash", "-c", script], policy.project, sandbox=policy))
            self.lacked = await self.host.sandbox.lacked(policy)
            return done.stdout + done.stderr

        with patch.dict(os.environ, self.machine.env, clear=True):
            return anyio.run(go)

    def reset(self):
        (self.machine.state / "private/stale").touch()


@pytest.fixture
def box(machine):
    return Box(machine)


@pytest.fixture(params=["overlays", "copying"])
def either_way(request, machine, monkeypatch):
    if request.param == "copying":
        old = without_overlays(machine.root)
        monkeypatch.setattr(local, "bubblewraps", lambda: [old])
    return request.param


@pytest.fixture
def confined(fake_harness):
    """The fake harness, with each of its commands in the session's sandbox."""
    fake_harness.sandboxed = True
    return fake_harness
