"""The command line. Each command imports its own code, so that `--help` loads almost nothing."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from olympus.cli.parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    # Nearly all objects come from imports and last to the end, so looking through them for garbage is wasted.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A result must not be lost to a character that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        import anyio

        module, _, function = arguments.handler.partition(":")
        code: int = anyio.run(getattr(import_module(f"olympus.cli.commands.{module}"), function), arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        return _complain(error)
    return code


def _complain(raised: Exception) -> int:
    import sqlite3

    from olympus.config.secrets import known_secrets
    from olympus.core.errors import OlympusError, leaves
    from olympus.core.text import printable

    error = leaves(raised)[0]
    expected = isinstance(error, OlympusError | OSError | sqlite3.Error)
    if not expected and os.environ.get("OLYMPUS_DEBUG"):
        raise raised
    message = str(error) if expected else f"A fault in Olympus itself: {error!r}. OLYMPUS_DEBUG=1 shows where."
    print(f"olympus: {printable(known_secrets().hide(message))}", file=sys.stderr)
    return error.exit_code if isinstance(error, OlympusError) else 1
