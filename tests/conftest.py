import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from olympus.config.library import load_library
from olympus.demo.server import ScriptedModel
from tests.support.bench import Bench, eventually, system_programs
from tests.support.puppet import Puppet

pytest_plugins = ["tests.support.remote"]

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def library():
    return load_library()


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return system_programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def bench(programs):
    # Outside /tmp, as projects are: confined shells may write there.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="olympus-test-") as root, ScriptedModel() as model:
        made = Bench(Path(root).resolve(), model, programs)
        yield made
        made.close()
        eventually(lambda: not made.processes(), seconds=10)


@pytest.fixture
def puppet(bench):
    return Puppet(bench)
