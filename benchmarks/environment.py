"""Where a measurement happens: a throwaway home, project and scripted model, as in the tests."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from olympus.demo.server import ScriptedModel
from olympus.workspace import git
from tests.support.machine import Machine, system_programs

MODEL = "gpt-6-luna"
"""Every contender asks for this one, since a harness picks its prompt and tools by the id."""


@contextmanager
def bench_machine(*tools: str) -> Iterator[Machine]:
    """Sets up a machine with the pinned `tools`, of which the last is the harness."""
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="olympus-bench-") as folder, ScriptedModel() as model:
        root = Path(folder).resolve()
        (root / "programs").mkdir()
        with closing(Machine(root, model, system_programs(root / "programs"))) as machine:
            for tool in tools:
                machine.use(tool)
            try:
                yield machine
            finally:
                git.program.cache_clear()  # A run in this process has found git in the folder that now goes.
