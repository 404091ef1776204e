"""Fixtures for tests that work through SSH."""

import os

import pytest

from tests.support.bench import eventually
from tests.support.sshd import SSHD, Server


@pytest.fixture
def sshd(request, bench, programs, monkeypatch):
    """Known to the bench's home as `box`. Parametrize it indirectly with lines for sshd_config."""
    if not os.path.exists(SSHD):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("openssh-server is not installed")
    # For tests that connect from this process: none of this machine's SSH settings, keys or agent.
    monkeypatch.setenv("HOME", str(bench.home))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    server = Server(bench.root / "far", programs, *getattr(request, "param", ()))
    server.introduce(bench.home)
    yield server
    server.close()
    eventually(lambda: not server.processes(), seconds=20)
