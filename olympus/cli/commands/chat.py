"""`chat`."""

import asyncio
import os
import signal
import sys
from argparse import Namespace
from contextlib import aclosing

import anyio

from olympus.api.chat import Chat, open_chat
from olympus.api.driving import Hooks
from olympus.api.public import request
from olympus.cli.chat_input import piped_lines, typed_lines
from olympus.cli.commands.run import options
from olympus.cli.terminal import print_outcome, tell, terminal_hooks
from olympus.config.secrets import known_secrets
from olympus.core.errors import OlympusError, UsageError, ungrouped
from olympus.core.text import printable
from olympus.views.outcome import Outcome

_HELP = """Type a goal. End a line with \\ to go on in the next. Ctrl-C stops a run.
/resume [ANSWER]  go on with the last goal
/maintain TASK    have Aegis work in the real checkout, unconfined
/quit             leave, as Ctrl-D does"""


async def chat(arguments: Namespace) -> int:
    """Takes one goal after another.

    At a terminal a failure is only shown. In a pipe the first one is also the exit code.
    """
    typed, code = os.isatty(0), 0
    async with open_chat(arguments.directory) as conversation:
        lines = typed_lines(conversation.project.state / "chat-history") if typed else piped_lines()
        if typed:
            tell(_HELP)
        with anyio.CancelScope() as leaving:
            async with aclosing(lines):
                async for line in lines:
                    if line.strip() == "/quit":
                        break
                    if line.strip() == "/help":
                        tell(_HELP)
                    elif line.strip():
                        ended = await _take(conversation, line, arguments, leaving, typed=typed)
                        code = code or (0 if typed else ended)
                        if ended == 130 and not typed:
                            break
    return 130 if leaving.cancel_called else code


async def _take(chat: Chat, line: str, arguments: Namespace, leaving: anyio.CancelScope, *, typed: bool) -> int:
    try:
        with ungrouped():
            async with terminal_hooks() as hooks:
                # Ctrl-C is meant for the run alone, and this signal for the whole chat.
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, leaving.cancel)
                outcome = await _pursue(chat, line, arguments, hooks, typed=typed)
    except OlympusError as error:
        tell(f"olympus: {printable(known_secrets().hide(str(error)))}")
        return error.exit_code
    print_outcome(outcome, as_json=arguments.json)
    sys.stdout.flush()
    return outcome.exit_code


async def _pursue(chat: Chat, line: str, arguments: Namespace, hooks: Hooks, *, typed: bool) -> Outcome:
    word, *rest = line.split(maxsplit=1)
    if word == "/resume":
        return await chat.resume(hooks, rest[0] if rest else None)
    if word == "/maintain" and not typed:
        raise UsageError("/maintain counts only when it is typed at a terminal. Use: olympus maintain TASK")
    return await chat.run(request(line, options(arguments), may_maintain=typed), hooks)
