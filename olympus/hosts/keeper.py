"""Runs one command and ends all that descends from it, even if Olympus is killed.

    python -I -S keeper.py LIFELINE_FD SITE_PACKAGES PROGRAM [ARGUMENT...]

Only Olympus holds the other end of the lifeline, so it closes when Olympus lets go or dies. On Linux
the keeper adopts every orphan below it and signals only its own children, whose ids cannot be reused
until it reaps them. Elsewhere it finds descendants by a mark in their environment.

This file runs as a script before every command, so it imports as little as it can.
"""

import os
import select
import sys
import time

_SIGINT, _SIGKILL, _SIGPIPE, _SIGTERM, _SIGXFSZ = 2, 9, 13, 15, 25
_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 0.5


def main(lifeline: int, site_packages: str, argv: list[str]) -> int:
    import _signal  # type: ignore[import-not-found]

    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (_signal.SIGCHLD, _signal.SIGHUP, _SIGINT, _SIGTERM):
        _signal.signal(number, lambda *_: None)
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor > 2:
            try:
                os.set_inheritable(descriptor, False)
            except OSError:
                continue  # It was the listing's own.
    try:
        child = os.posix_spawnp(argv[0], argv, os.environ, setpgroup=0, setsigdef=(_SIGPIPE, _SIGXFSZ))
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        return 127
    os.close(0)

    deadline = None
    while (code := _reap(child)) is None:
        left = None if deadline is None else deadline - time.monotonic()
        if left is not None and left <= 0:
            os.kill(child, _SIGKILL)
            left = None
        ready = select.select([woken] if deadline else [woken, lifeline], [], [], left)[0]
        signals = set(os.read(woken, 1024)) if woken in ready else set()
        if not deadline and (lifeline in ready or signals - {_signal.SIGCHLD}):
            os.kill(child, _SIGTERM)
            deadline = time.monotonic() + _GRACE_SECONDS
    if sys.platform == "linux":
        _end_adopted()
    else:
        _end_marked(child, site_packages)
    return code if code >= 0 else 128 - code


def _reap(child: int) -> int | None:
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == child:
            return os.waitstatus_to_exitcode(status)
        if not pid:
            return None


def _end_adopted() -> None:
    """Kills every descendant. Each child that dies hands over its own, so this ends the tree a level at a time."""
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for pid in _children():
                    os.kill(pid, _SIGKILL)
                time.sleep(0.002)
    except (ChildProcessError, PermissionError):
        return


def _children() -> list[int]:
    found, me = [], os.getpid()
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == me:
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def _end_marked(group: int, site_packages: str) -> None:
    sys.path.append(site_packages)
    import psutil

    for process in psutil.process_iter():
        try:
            marked = process.environ().get("OLYMPUS_WORKER") == os.environ["OLYMPUS_WORKER"]
            if process.pid != os.getpid() and (marked or os.getpgid(process.pid) == group):
                process.kill()
        except (psutil.Error, OSError):
            continue


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), sys.argv[2], sys.argv[3:]))
