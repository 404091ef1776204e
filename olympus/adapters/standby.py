"""Processes that wait for a session, for harnesses that serve one session at a time."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar

import anyio
from anyio.abc import TaskGroup

from olympus.adapters.base import HarnessError
from olympus.adapters.wire import Wire

K = TypeVar("K", bound=Hashable)
W = TypeVar("W", bound=Wire)


class Standby(Generic[K, W]):
    """A key holds whatever cannot be changed once a process has started, such as its fence."""

    def __init__(self, group: TaskGroup, start: Callable[[K], Awaitable[W]]) -> None:
        self._group, self._start = group, start
        self._idle: defaultdict[K, list[W]] = defaultdict(list)
        self._starting: dict[K, anyio.Event] = {}

    def warm(self, key: K) -> None:
        """Starts a process in the background, unless one is waiting or on its way."""
        if not self._idle[key] and key not in self._starting:
            self._starting[key] = started = anyio.Event()
            self._group.start_soon(self._start_ahead, key, started)

    async def take(self, key: K) -> W:
        if not self._idle[key] and (started := self._starting.pop(key, None)):
            await started.wait()
        while self._idle[key]:
            if not (process := self._idle[key].pop()).failure:
                return process
        return await self._start(key)

    def put(self, key: K, process: W) -> None:
        """Only for a process that is idle and has left no command running."""
        self._idle[key].append(process)

    async def _start_ahead(self, key: K, started: anyio.Event) -> None:
        # Whoever needs the process meets the same error again, and can report it.
        with suppress(HarnessError):
            self.put(key, await self._start(key))
        if self._starting.get(key) is started:
            del self._starting[key]
        started.set()
