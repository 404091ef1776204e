"""Where a chat's lines come from. A backslash at the end of one continues it on the next."""

import os
import sys
from collections.abc import AsyncGenerator
from pathlib import Path

from anyio.to_thread import run_sync

from olympus.config.secrets import known_secrets
from olympus.core.errors import UsageError
from olympus.core.goal import LONGEST_GOAL


async def piped_lines() -> AsyncGenerator[str, None]:
    longest, gathered = LONGEST_GOAL * 4, b""
    # Unbuffered, so that a thread that is left waiting holds no lock when Python exits.
    with os.fdopen(os.dup(0), "rb", buffering=0) as pipe:
        while (line := await run_sync(pipe.readline, longest, abandon_on_cancel=True)) or gathered:
            gathered += line.rstrip(b"\r\n")
            if len(gathered) >= longest:
                raise UsageError(f"The goal is over {LONGEST_GOAL:,} characters. Put the detail in a file and name it.")
            if line and gathered.endswith(b"\\"):
                gathered = gathered[:-1] + b"\n"
            else:
                yield gathered.decode("utf-8-sig", errors="surrogateescape")
                gathered = b""


async def typed_lines(history: Path) -> AsyncGenerator[str, None]:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.history import FileHistory
    from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
    from prompt_toolkit.output import create_output

    class DiscreetHistory(FileHistory):
        def store_string(self, string: str) -> None:
            super().store_string(known_secrets().hide(string))

    keys = KeyBindings()

    @keys.add("enter")
    def accept_or_continue(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    session = PromptSession[str](
        "> ", history=DiscreetHistory(history), key_bindings=keys, output=create_output(sys.stderr)
    )
    while True:
        try:
            yield await session.prompt_async()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
