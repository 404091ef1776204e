"""Fixtures for tests that work through SSH."""

import os

import pytest

from tests.support.machine import eventually
from tests.support.sshd import SSHD, Server


@pytest.fixture
def sshd(request, machine, programs, monkeypatch):
    """Known to the test machine's home as `box`. Parametrize it indirectly with lines for sshd_config."""
    if not os.path.exists(SSHD):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("openssh-server is not installed")
    # For tests that connect from this process: none of this machine's SSH settings, keys or agent.
    monkeypatch.setenv("HOME", str(machine.home))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    server = Server(machine.root / "far", programs, *getattr(request, "param", ()))
    server.introduce(machine.home)
    yield server
    server.close()
    eventually(lambda: not server.processes(), seconds=20)
