"""Wraps a command so that the test runners in it report each test, on any host that has a POSIX shell."""

import json
import re
import secrets
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from olympus.core.suites import Selection, SuiteResult
from olympus.hosts.base import Process
from olympus.runners import cargo, events, go, report_files
from olympus.runners.tally import ALTERED, SEPARATOR, Tally

_INSIDE = Path(__file__).with_name("inside")
_MOST_BYTES = 256 << 20
# By the start of a report's name.
_READERS: dict[str, Callable[[bytes, Tally], None]] = {"events": events.read, "go": go.read, "cargo": cargo.read}


class WatchedCommand:
    """One run of one command: start `argv`, then `follow` the process."""

    def __init__(self, only: Selection | None = None) -> None:
        self._only = only
        self._boundary = secrets.token_hex(16)
        self._received = bytearray()

    def argv(self, command: Sequence[str]) -> list[str]:
        """`command` starts in the project's root, and must send its own standard error elsewhere."""
        return ["/bin/sh", "-c", 'eval "$(cat)"', "sh", *command]

    async def follow(self, process: Process, show: Callable[[bytes], None]) -> SuiteResult | None:
        """Passes the command's output to `show` until it ends, and returns what its runners reported."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._send_script, process)
            group.start_soon(self._receive, process)
            async for chunk in process.stdout:
                show(chunk)
        complaints, *sections = self._received.split(f"\n{self._boundary} ".encode())
        show(bytes(complaints))
        return await run_sync(_result, sections)

    async def _send_script(self, process: Process) -> None:
        # Where the shell could not be started, standard error says why.
        with suppress(anyio.BrokenResourceError, OSError):
            await process.stdin.send(self._script())
            await process.stdin.aclose()

    async def _receive(self, process: Process) -> None:
        async for chunk in process.stderr:
            if len(self._received) < _MOST_BYTES:
                self._received += chunk

    def _script(self) -> bytes:
        # By standard input, since a selection can be larger than an argument may be.
        files = _hooks() | (_selection_files(self._only) if self._only else {})
        unpack = " &&\n".join(f'printf %s {shlex.quote(text)} >"$own/{name}"' for name, text in files.items())
        wrapper = (_INSIDE / "watch.sh").read_text()
        return f"boundary={self._boundary}\nunpack() {{\n{unpack}\n}}\n{wrapper}".encode(errors="replace")


def _result(sections: Sequence[bytearray]) -> SuiteResult | None:
    """The first section has the exit status and the root. Each of the others is named after its reader."""
    reports = [bytes(section).partition(b"\n")[::2] for section in sections]
    if len(reports) < 3 or reports[-1][0] != b"end":
        return None
    (status, root), *reports = reports[:-1]
    tally = Tally(root=root.decode(errors="replace").removesuffix("\n"))
    by_reader: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
    for title, content in reports:
        reader, _, name = title.decode(errors="replace").partition(".")
        by_reader[reader][name] = content
    for reader, read in _READERS.items():
        for content in by_reader[reader].values():
            try:
                read(content, tally)
            except (ValueError, LookupError, TypeError):
                tally.complete = False
    report_files.read_ctest(by_reader["ctest"], tally)
    report_files.read_junit(by_reader["junit"], tally, command_failed=status != b"0")
    return tally.result() if tally.statuses or tally.unloaded or any(map(by_reader.get, _READERS)) else None


@cache
def _hooks() -> dict[str, str]:
    paths = (path for path in _INSIDE.glob("*/*") if path.is_file())
    return {path.relative_to(_INSIDE).as_posix(): path.read_text() for path in paths}


def _selection_files(only: Selection) -> dict[str, str]:
    """Maps each file or package to the names that are wanted of it, or to null for all of them."""
    names: dict[str, list[str]] = {}
    whole = list(only.files)
    for test in only.tests:
        place, _, name = test.partition(SEPARATOR)
        if ALTERED in place:
            return {}
        names.setdefault(place, []).append(name)
        if ALTERED in name or not name:
            whole.append(place)
    # For Go: a pattern of test functions, and then the files whose functions are to be added to it.
    functions = {name.partition("/")[0] for each in names.values() for name in each}
    pattern = "|".join(sorted(name for name in functions if re.fullmatch(r"(Test|Example|Fuzz)\w*", name))) or "-"
    for_go = [pattern, *(file for file in only.files if file.endswith("_test.go"))]
    return {"only.json": json.dumps(names | dict.fromkeys(whole)), "only.go": "\n".join(for_go) + "\n"}
