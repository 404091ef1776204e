import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from olympus.config.definitions import load_definitions
from olympus.demo.server import ScriptedModel
from tests.support.fake_harness import FakeHarness
from tests.support.machine import Machine, eventually, system_programs

pytest_plugins = ["tests.support.browser", "tests.support.remote", "tests.support.github"]

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def definitions():
    return load_definitions()


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return system_programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def machine(programs):
    # Outside /tmp, as projects are: confined shells may write there.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="olympus-test-") as root, ScriptedModel() as model:
        made = Machine(Path(root).resolve(), model, programs)
        yield made
        made.close()
        eventually(lambda: not made.processes(), seconds=10)


@pytest.fixture
def fake_harness(machine):
    return FakeHarness(machine)
