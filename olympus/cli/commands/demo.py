"""`demo`."""

import os
import shlex
import sys
import textwrap
from argparse import Namespace
from dataclasses import replace

from olympus.api import driving
from olympus.cli.terminal import can_draw, print_outcome, tell, terminal_hooks
from olympus.demo.home import CHECK, prepare_demo
from olympus.demo.sample import GOAL, SCRIPT
from olympus.demo.server import MODEL, ScriptedModel

# Seconds for each reply, so that a person can follow the live view.
_PACE = 0.7


async def demo(arguments: Namespace) -> int:
    project = prepare_demo()
    tell("The model in this demo is scripted. Codex, the gates and the checks are real.")
    pace = _PACE if can_draw(sys.stderr) else 0
    script = {who: [replace(move, delay=pace) for move in moves] for who, moves in SCRIPT.items()}
    tell(textwrap.fill(f"Goal: {GOAL}", 78) + "\n")
    with ScriptedModel(script) as model:
        options = {"harness": "codex", "model": MODEL, "base_url": model.url}
        async with terminal_hooks() as hooks:
            outcome = await driving.start(driving.Request(GOAL, project, [CHECK], options=options), hooks)
    print_outcome(outcome, as_json=arguments.json)
    home, folder = shlex.quote(os.environ["OLYMPUS_HOME"]), shlex.quote(str(project))
    sys.stdout.flush()
    tell(
        f"\nThe demo has its own state. To look around:\n  (cd {folder} &&\n   OLYMPUS_HOME={home} olympus show --open)"
    )
    return outcome.exit_code
