"""Reaches a run that another process, or another task of this one, is driving."""

import os
import re
from pathlib import Path

import anyio

from olympus.api.driving import refuse_nesting
from olympus.api.history import open_history
from olympus.core.errors import OlympusError, UsageError
from olympus.core.secrets import Secrets
from olympus.files import try_lock
from olympus.journal.control_files import ControlFiles
from olympus.prompts.blocks import REPORT_LIMIT
from olympus.views.outcome import Outcome

_LOOK_SECONDS = 0.05


async def say(run: str | None, text: str, *, directory: Path | str = ".") -> bool:
    """Gives Kael guidance that he reads before the run can end. False where it waits for the run to be resumed."""
    refuse_nesting()
    if not text.strip() or re.search("[\0\ud800-\udfff]", text):
        raise UsageError("The guidance is empty, or is not UTF-8 text.")
    if len(text) > REPORT_LIMIT:
        raise UsageError(f"The guidance is over {REPORT_LIMIT:,} characters, more than Kael would be shown.")
    async with open_history(directory) as history:
        run = await history.journal.find(run)
        if (await history.journal.started(run)).settings.goal.maintenance:
            raise UsageError(f"Run {run} is maintenance. Its task stays as it was typed, and Kael takes no part.")
        folder, kept = history.project.run_folder(run), False
        letter = ControlFiles(folder).post(Secrets(os.environ).hide(text))
        try:
            while letter.exists():
                if lock := try_lock(folder / "lock"):
                    with lock:
                        if not letter.exists():
                            break
                        kept = (await history.state(run)).takes_guidance
                        if kept:
                            return False
                        raise OlympusError(f"Too late: run {run} has given its result. Make this a new goal.")
                await anyio.sleep(_LOOK_SECONDS)
            return True
        finally:
            if not kept:
                letter.unlink(missing_ok=True)


async def stop(run: str | None = None, *, directory: Path | str = ".") -> Outcome:
    """Returns once the run and all its processes have ended. A run that is not going is left as it is."""
    refuse_nesting()
    async with open_history(directory) as history:
        run = await history.journal.find(run)
        folder = history.project.run_folder(run)
        folder.mkdir(parents=True, exist_ok=True)
        while not (lock := try_lock(folder / "lock")):
            # Asked again each time, since a run that is just starting clears an earlier request.
            ControlFiles(folder).stop_request.touch()
            await anyio.sleep(_LOOK_SECONDS)
        with lock:
            return await history.outcome(run)
