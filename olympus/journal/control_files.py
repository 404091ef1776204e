"""How another process reaches a run: files in its folder, where a confined worker cannot write."""

import os
import time
from contextlib import suppress
from pathlib import Path

import anyio

from olympus.core import events as ev
from olympus.files import write_atomically
from olympus.journal.recorder import Recorder

_LOOK_SECONDS = 0.2
_GUIDANCE, _STOP = "say-", "stop"


class ControlFiles:
    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder
        self.stop_request = run_folder / _STOP
        self._collecting = anyio.Lock(fast_acquire=True)

    def post(self, guidance: str) -> Path:
        """The letter is gone once the journal has it."""
        letter = self._folder / f"{_GUIDANCE}{time.time_ns()}-{os.urandom(3).hex()}"
        write_atomically(letter, guidance.encode())
        return letter

    async def collect(self, recorder: Recorder) -> None:
        """The caller holds the run's lock. What comes too late for Kael is left for its sender to take back."""
        async with self._collecting:
            for name in sorted(os.listdir(self._folder)):
                if name.startswith(_GUIDANCE) and recorder.state.takes_guidance:
                    with suppress(FileNotFoundError):  # Its sender gave up waiting.
                        text = recorder.secrets.reveal((self._folder / name).read_bytes().decode())
                        await recorder.record(ev.Guided(text=text))
                        (self._folder / name).unlink()

    async def attend(self, recorder: Recorder) -> None:
        """Returns when the run is asked to stop."""
        while not self.stop_request.exists():
            # A delivery is under way before the journal says so. The loop itself collects just before one.
            if recorder.state.phase != "delivering":
                await self.collect(recorder)
            await anyio.sleep(_LOOK_SECONDS)
