"""`submit`, `worker` and `fleet`."""

import asyncio
import json
import signal
from argparse import Namespace
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import anyio

from olympus.cli.commands.run import options
from olympus.cli.terminal import tell
from olympus.core.errors import UsageError
from olympus.core.text import encodable, one_line, printable
from olympus.fleet.goals import FleetGoal, make_goal, read_goals
from olympus.fleet.messages import ACTIVE, FINISHED, GoalStatus

if not find_spec("temporalio"):
    raise UsageError('The fleet needs its extra. In Olympus\'s folder, run: pip install ".[temporal]"')

from olympus.fleet.client import Fleet, connect


async def submit(arguments: Namespace) -> int:
    goals = _goals(arguments)
    if not 3 <= arguments.takeover_after <= 86_400:
        raise UsageError("--takeover-after must be from 3 to 86400 seconds.")
    if arguments.dry_run:
        print("\n".join(json.dumps({"id": goal.name} | goal.model_dump(exclude_defaults=True)) for goal in goals))
        return 0
    async with connect() as client:
        fleet = Fleet(client)
        for goal in goals:
            if not await fleet.submit(goal, arguments.queue, arguments.takeover_after):
                tell(f"{goal.name} was submitted before, and runs only once.")
        standings = [await (fleet.at_rest if arguments.wait else fleet.standing)(goal.name) for goal in goals]
    _print(standings, as_json=arguments.json)
    unfinished = {standing.status for standing in standings}.difference(FINISHED)
    return 0 if not (arguments.wait and unfinished) else 3 if unfinished == {"waiting"} else 1


async def worker(arguments: Namespace) -> int:
    from olympus.fleet.worker import FleetWorker

    if arguments.slots < 1:
        raise UsageError("--slots must be 1 or more.")
    leave = anyio.Event()
    async with connect() as client:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, leave.set)
        serving = FleetWorker(client, options(arguments), lambda standing: tell(_line(standing)))
        await serving.serve(arguments.queue, arguments.slots, leave)
    return 0


async def status(arguments: Namespace) -> int:
    async with connect() as client:
        fleet = Fleet(client)
        _print(
            [await fleet.standing(arguments.id)] if arguments.id else await fleet.standings(), as_json=arguments.json
        )
    return 0


async def resume(arguments: Namespace) -> int:
    async with connect() as client:
        fleet = Fleet(client)
        await fleet.reply(arguments.id, arguments.answer and encodable(arguments.answer), arguments.approve)
        _print([await fleet.standing(arguments.id)], as_json=arguments.json)
    return 0


async def stop(arguments: Namespace) -> int:
    async with connect() as client:
        standing = await Fleet(client).stop(arguments.id)
    _print([standing], as_json=arguments.json)
    if standing.status in ACTIVE:
        tell("No worker has acted on the stop yet. It holds until one does.")
    return 0


def _goals(arguments: Namespace) -> list[FleetGoal]:
    flags = vars(arguments) | dict(options(arguments))
    given = {name: flags[name] for name in FleetGoal.model_fields if flags.get(name) is not None}
    if not arguments.file:
        return [make_goal(given, "olympus submit")]
    if arguments.id or arguments.branch:
        raise UsageError("--id and --branch name one goal. In a file, give each line its own.")
    return read_goals(Path(arguments.file), given)


def _print(standings: Sequence[GoalStatus], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps([standing.model_dump(mode="json", exclude={"leg", "entries"}) for standing in standings]))
    elif len(standings) == 1 and standings[0].status not in ACTIVE:
        (only,) = standings
        print(
            printable(
                "\n".join(filter(None, [f"{only.id}  {only.status}", only.branch, only.summary or only.question]))
            )
        )
    else:
        print("\n".join(map(_line, standings)) or "No goal has been submitted.")


def _line(standing: GoalStatus) -> str:
    detail = standing.branch or standing.worker or standing.summary
    return printable(f"{standing.id:<14}  {standing.status:<9}  {one_line(detail, 200)}".rstrip())
