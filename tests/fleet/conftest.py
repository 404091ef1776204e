import json
import os
import socket
import subprocess
import tempfile

import pytest

from olympus.demo.server import MODEL
from tests.support import tools
from tests.support.bench import OLYMPUS, eventually


@pytest.fixture(scope="session")
def temporal():
    """The address of a real server, which keeps its state in memory and calls nobody."""
    if not (folders := tools.folders("temporal")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("temporal is not installed; run scripts/test")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program, address = folders[0] / "temporal", f"127.0.0.1:{port}"
    flags = ["--ip", "127.0.0.1", "--port", str(port), "--headless", "--log-level", "never"]
    quiet = ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        with subprocess.Popen([program, "server", "start-dev", *flags, *quiet], env=env) as server:
            try:
                ask = [program, "workflow", "count", "--address", address]
                eventually(lambda: not subprocess.run(ask, env=env, capture_output=True).returncode)
                yield address
            finally:
                server.kill()


@pytest.fixture
def remote(bench):
    path = bench.root / "remote.git"
    bench.sh(f"git clone --quiet --bare . {path}")
    return path


class Farm:
    """A git remote and workers that share nothing but it and Temporal."""

    def __init__(self, bench, remote):
        self.bench, self.remote, self.workers = bench, remote, []

    def worker(self, *flags):
        bench = self.bench
        home = bench.root / f"machine-{len(self.workers)}"
        bench.sh(f"cp -R {bench.home} {home}")
        env = bench.env | {"HOME": str(home), "OLYMPUS_HOME": str(home / "state")}
        model = ["--harness", "codex", "--base-url", bench.model.url, "--model", MODEL]
        command = [*OLYMPUS, "worker", "--queue", bench.root.name, *model, *flags]
        self.workers.append(subprocess.Popen(command, cwd=home, env=env, stdin=subprocess.DEVNULL))
        return self.workers[-1]

    def submit(self, *flags):
        return self.bench.olympus(
            "submit", "--repo", str(self.remote), "--queue", self.bench.root.name, "--json", *flags
        )

    def tell(self, *arguments):
        return json.loads(self.bench.olympus("fleet", *arguments, "--json").out)

    def git(self, command):
        return self.bench.sh(f"git -C {self.remote} {command}")

    def branches(self):
        return self.git("for-each-ref --format='%(refname:short)' refs/heads/olympus").split()

    def journal(self, name):
        return [
            json.loads(row) for row in self.git(f"show refs/olympus-runs/{name}:journal.jsonl || true").splitlines()
        ]


@pytest.fixture
def farm(bench, remote, temporal):
    bench.env["TEMPORAL_ADDRESS"] = temporal
    made = Farm(bench, remote)
    yield made
    for worker in made.workers:
        with worker:
            worker.kill()
