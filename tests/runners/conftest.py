import os
import shutil
import sys
from pathlib import Path

import pytest

from olympus.hosts.base import Command
from olympus.hosts.local import LocalHost
from olympus.runners.watch import WatchedCommand
from olympus.runtime.checks.shell import Result
from tests.support import tools


class Suite:
    """A folder in which commands are watched, with an empty environment and a throwaway home."""

    def __init__(self, folder):
        self.root, self.home, self.temporary = folder / "my project", folder / "home", folder / "tmp"
        for each in (self.root, self.home, self.temporary):
            each.mkdir()
        self.path = [Path(sys.executable).parent, "/usr/bin", "/bin"]
        self.env = {"HOME": str(self.home), "TMPDIR": str(self.temporary), "LANG": "C.UTF-8"}
        self.host = LocalHost(folder / "scratch")

    def use(self, name):
        """Puts a pinned program on PATH, or else one of the system's."""
        folders = tools.folders(name) if name in tools.PINS else (found := shutil.which(name)) and [Path(found).parent]
        if not folders:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; see .ci/run")
        self.path[:0] = folders

    def write(self, files, folder=None):
        for name, text in files.items():
            ((folder or self.root) / name).parent.mkdir(parents=True, exist_ok=True)
            ((folder or self.root) / name).write_text(text)

    async def run(self, command, only=None, sandbox=None):
        """Returns what `Shell.run` would."""
        watch, output = WatchedCommand(only), bytearray()
        env = dict.fromkeys(os.environ) | self.env | {"PATH": os.pathsep.join(map(str, self.path))}
        env["OLYMPUS_COMMAND"] = command
        argv = watch.argv(["/bin/sh", "-c", f"exec 2>&1; {command}"])
        async with self.host.spawn(Command(argv, str(self.root), env, sandbox)) as process:
            tests = await watch.follow(process, output.extend)
            return Result(await process.wait(), output.decode(errors="replace"), tests)


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path)
