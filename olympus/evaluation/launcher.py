"""Starts an attempt's process, and counts what it spends."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import anyio
from pydantic import TypeAdapter

from olympus.adapters.wire import lines
from olympus.core.errors import OlympusError
from olympus.core.records import Usage
from olympus.core.state import Spend
from olympus.core.text import one_line
from olympus.evaluation.attempt import Ending, Job
from olympus.evaluation.records import Spent
from olympus.hosts.base import collect
from olympus.workspace.copies.base import Copy
from olympus.workspace.git import LOCATION_VARIABLES


class AttemptResult(NamedTuple):
    """How an attempt ended, and what it took."""

    ending: Ending
    usage: Usage
    seconds: float


async def launch(
    job: Job, copy: Copy, state: Path, prefix: Sequence[str], spent: Callable[[Spent], None]
) -> AttemptResult:
    """Runs one attempt in a process of its own. `prefix` are the words that hide the answers."""
    env = {name: value for name, value in os.environ.items() if name not in LOCATION_VARIABLES}
    env |= {**copy.env, "OLYMPUS_HOME": str(state), "PWD": copy.path}
    # Isolated, or a module of the project's could stand in for one of Olympus's.
    argv = [*prefix, sys.executable, "-I", "-m", "olympus.evaluation.attempt"]
    reader: TypeAdapter[Spent | Ending] = TypeAdapter(Spent | Ending)
    spend, said, ending, began = Spend(), bytearray(), None, anyio.current_time()
    async with await anyio.open_process(argv, cwd=copy.path, env=env, start_new_session=True) as process:
        assert process.stdin and process.stdout and process.stderr
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(collect, process.stderr, said)
                await process.stdin.send(job.model_dump_json().encode())
                await process.stdin.aclose()
                async for line in lines(process.stdout):
                    if isinstance(told := reader.validate_json(line), Ending):
                        ending = told
                    else:
                        spend.add(told.usage)
                        spent(told)
        except BaseException:
            # Its harnesses and their commands end with it.
            if process.returncode is None:
                process.kill()
            raise
    if not ending:
        raise OlympusError(f"The arm {job.arm.name} broke off: {one_line(said[-600:].decode(errors='replace'), 600)}")
    return AttemptResult(ending, spend.usage, round(anyio.current_time() - began, 3))
