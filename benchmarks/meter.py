"""Runs one command and measures all that it starts. Linux only."""

import ctypes
import os
import resource
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_SAMPLE_SECONDS = 0.1
MB = 1_000_000


class InvalidTrial(Exception):
    """What was to be measured did not do its work, so it has no figure."""


@dataclass
class Reading:
    began: float
    wall: float = 0
    cpu: float = 0
    pss: float = 0
    """In MB, at the peak of all processes together. Pages that several share count once."""
    rss: float = 0
    """The same, with shared pages counted in each process."""
    own_rss: float = 0
    """Of the first process alone."""


def measure(argv: Sequence[str], cwd: Path, env: Mapping[str, str], *, memory: bool = False) -> Reading:
    """Sampling `memory` slows the command. The caller may start no other process meanwhile."""
    others, cpu, ended = set(psutil.Process().children(recursive=True)), _cpu_of_children(), threading.Event()
    with tempfile.TemporaryFile() as output, _adopting_orphans():
        reading = Reading(time.monotonic())
        with subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as process:
            if memory:
                threading.Thread(target=_sample, args=(reading, process.pid, others, ended), daemon=True).start()
        reading.wall = time.monotonic() - reading.began
        ended.set()
        _collect_orphans(others)
        reading.cpu = _cpu_of_children() - cpu
        if process.returncode:
            output.seek(0)
            said = output.read().decode(errors="replace")[-3000:]
            raise InvalidTrial(f"{os.path.basename(argv[0])} ended with status {process.returncode}.\n{said}")
    return reading


@contextmanager
def _adopting_orphans() -> Iterator[None]:
    """Their CPU time would otherwise be lost."""
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _collect_orphans(others: set[psutil.Process]) -> None:
    while orphans := set(psutil.Process().children()) - others:
        for lingering in psutil.wait_procs(list(orphans), timeout=10)[1]:
            lingering.kill()


def _sample(reading: Reading, first: int, others: set[psutil.Process], ended: threading.Event) -> None:
    while not ended.wait(_SAMPLE_SECONDS):
        sizes = {}
        for process in set(psutil.Process().children(recursive=True)) - others:
            with suppress(psutil.Error):
                sizes[process.pid] = process.memory_full_info()
        reading.pss = max(reading.pss, sum(size.pss for size in sizes.values()) / MB)
        reading.rss = max(reading.rss, sum(size.rss for size in sizes.values()) / MB)
        reading.own_rss = max(reading.own_rss, sizes[first].rss / MB if first in sizes else 0)
