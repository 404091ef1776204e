"""Finds the processes that a test started, by the throwaway folder that they live in."""

from contextlib import suppress
from typing import NamedTuple

import psutil


class Seen(NamedTuple):
    """As it was when it was found, since it may end at any moment."""

    process: psutil.Process
    name: str
    argv: list[str]
    env: dict[str, str]

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            self.process.kill()


def processes_in(folder, containing=""):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            env = process.environ()
            if str(folder) in env.get("HOME", "") + process.cwd() and containing in " ".join(process.cmdline()):
                found.append(Seen(process, process.name(), process.cmdline(), env))
    return found
