"""`run`, `maintain` and `resume`."""

import sys
from argparse import Namespace

from olympus.api import driving
from olympus.cli.review import print_outcome
from olympus.cli.terminal import terminal_hooks
from olympus.config.layers import SHORTCUTS
from olympus.core.goal import LONGEST_GOAL


async def run(arguments: Namespace) -> int:
    if arguments.goal != "-":
        return await _start(arguments, arguments.goal, may_maintain=True)
    piped = sys.stdin.buffer.read(LONGEST_GOAL * 4 + 4).decode("utf-8-sig", errors="surrogateescape")
    return await _start(arguments, piped, may_maintain=False)


async def maintain(arguments: Namespace) -> int:
    return await _start(arguments, f"/maintain {arguments.goal}", may_maintain=True)


async def resume(arguments: Namespace) -> int:
    async with terminal_hooks() as hooks:
        outcome = await driving.resume(
            arguments.run,
            hooks,
            directory=arguments.directory,
            answer=arguments.answer,
            approve=arguments.approve,
        )
    print_outcome(outcome, as_json=arguments.json)
    return outcome.exit_code


async def _start(arguments: Namespace, goal: str, *, may_maintain: bool) -> int:
    request = driving.Request(
        goal,
        arguments.directory,
        checks=arguments.check,
        criteria=arguments.criterion,
        avoid=arguments.avoid,
        branch=arguments.branch,
        in_place=arguments.in_place,
        options={name: getattr(arguments, name) for name in SHORTCUTS},
        may_maintain=may_maintain,
    )
    async with terminal_hooks() as hooks:
        outcome = await driving.start(request, hooks)
    print_outcome(outcome, as_json=arguments.json)
    return outcome.exit_code
