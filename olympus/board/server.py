"""Serves the board until it is told to stop."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
import uvicorn

from olympus.board.access import AccessGuard, Address
from olympus.board.pages import POLICY
from olympus.board.projects import Projects
from olympus.board.routes import Routes
from olympus.config.files import state_home
from olympus.core.errors import UsageError
from olympus.workspace.project import find_project

# How long an action that is under way, such as `apply`, has to finish.
_CLOSING_SECONDS = 60


class _QuietServer(uvicorn.Server):
    """Waits for an event, where uvicorn would take over the signals and wake ten times a second."""

    def __init__(self, config: uvicorn.Config, stop: anyio.Event) -> None:
        super().__init__(config)
        self._stop = stop

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        await self._stop.wait()


async def serve(address: Address, directory: Path, stop: anyio.Event) -> None:
    """Serves every project that has runs, and the one that holds `directory`."""
    here = None
    with suppress(UsageError):  # The board may be started anywhere, such as in the home folder.
        here = find_project(directory, state_home())
    config = uvicorn.Config(
        AccessGuard(Routes(Projects(state_home(), here), address, stop).app, address, POLICY),
        lifespan="off",
        ws="none",
        proxy_headers=False,
        log_level="error",
        access_log=False,
        timeout_graceful_shutdown=_CLOSING_SECONDS,
    )
    await _QuietServer(config, stop).serve([address.socket])
