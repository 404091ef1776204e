"""Sends a run's spans to a collector as they end, from a thread that the run never waits on for long."""

import logging
import os
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from queue import SimpleQueue

import anyio

from olympus.core import events as ev
from olympus.core.errors import UsageError
from olympus.views.traces.spans import SpanBuilder
from olympus.views.traces.trace import Span

PATIENCE = 1.0
"""Seconds without an answer after which a collector counts as down."""
_LONGEST_WAIT = 5.0


def names_a_collector() -> bool:
    return bool(os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"))


def _is_wanted() -> bool:
    disabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    return names_a_collector() and not disabled and "otlp" in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp")


@asynccontextmanager
async def live_export() -> AsyncIterator[list[Callable[[str, ev.Entry], None]]]:
    """Yields the listeners to give one run: none, unless the environment names a collector."""
    if not _is_wanted():
        yield []
        return
    export = _Export()
    try:
        yield [export.listen]
    finally:
        with anyio.move_on_after(_LONGEST_WAIT, shield=True):
            await export.finish()


class _Complaints(logging.Handler):
    """Notices the SDK's warnings.

    The SDK logs each failed attempt. That tells that the collector is down, and must stay off the terminal.
    """

    heard = False

    def emit(self, record: logging.LogRecord) -> None:
        self.heard = True


class _Export:
    """Sends one run's spans from a thread."""

    def __init__(self) -> None:
        self._complaints = _Complaints(logging.WARNING)
        self._began = time.time()
        self._builder: SpanBuilder | None = None
        self._queue: SimpleQueue[list[Span] | None] = SimpleQueue()
        self._unanswered_since: float | None = None
        self._problem: str | None = None
        self._sender = threading.Thread(target=self._send_all, name="olympus-otlp", daemon=True)

    def listen(self, run: str, entry: ev.Entry) -> None:
        if self._builder:
            self._builder.add(entry)
        else:
            self._builder = SpanBuilder(run, entry)
        # A resumed run replays its past, whose spans were sent at the time.
        if entry.at >= self._began and self._builder.context.sampled:
            if not self._sender.ident:
                self._sender.start()
            self._queue.put(self._builder.closed)
        self._builder.closed = []

    async def finish(self) -> None:
        if not (self._builder and self._sender.ident):
            return
        self._queue.put(self._builder.unclosed())
        self._queue.put(None)
        try:
            while self._sender.is_alive() and not self._seems_down():  # noqa: ASYNC110
                await anyio.sleep(0.01)
        finally:
            if self._problem or self._sender.is_alive():
                logging.getLogger("olympus").warning(
                    "%s `olympus trace --export` sends the trace again.",
                    self._problem or "The OTLP collector did not answer.",
                )

    def _seems_down(self) -> bool:
        since = self._unanswered_since
        return since is not None and (self._complaints.heard or time.monotonic() - since > PATIENCE)

    def _send_all(self) -> None:
        logging.getLogger("opentelemetry").addHandler(self._complaints)
        try:
            self._drain()
        except UsageError as error:
            self._problem = str(error)
        except Exception as error:  # Whatever the SDK makes of the variables, the run goes on.
            self._problem = f"The OTLP exporter failed ({type(error).__name__})."
        finally:
            logging.getLogger("opentelemetry").removeHandler(self._complaints)

    def _drain(self) -> None:
        from olympus.views.traces.collector import Collector

        collector, ended = Collector(), False
        while not ended:
            waiting = [self._queue.get(), *(self._queue.get() for _ in range(self._queue.qsize()))]
            ended = waiting[-1] is None
            if self._builder and (spans := [span for batch in waiting for span in batch or ()]):
                if self._unanswered_since is None:
                    self._complaints.heard, self._unanswered_since = False, time.monotonic()
                if collector.send(self._builder.context.trace, spans):
                    self._unanswered_since = None
                else:
                    self._problem = "The OTLP collector did not take every span."
        collector.close()
