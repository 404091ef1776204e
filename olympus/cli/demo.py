"""`demo`."""

import os
import shlex
from argparse import Namespace

from olympus.api import driving
from olympus.cli.review import print_outcome
from olympus.cli.terminal import tell, terminal_hooks
from olympus.demo.sample import GOAL, SCRIPT
from olympus.demo.server import MODEL, ScriptedModel
from olympus.demo.stage import CHECK, set_stage


async def demo(arguments: Namespace) -> int:
    project = set_stage()
    tell("The model in this demo is scripted: its replies are fixed. Codex, the gates and the checks are real.")
    tell(f"Goal: {GOAL}\n")
    with ScriptedModel(SCRIPT) as model:
        options = {"harness": "codex", "model": MODEL, "base_url": model.url}
        async with terminal_hooks() as hooks:
            outcome = await driving.start(driving.Request(GOAL, project, [CHECK], options=options), hooks)
    tell("")
    print_outcome(outcome, as_json=arguments.json)
    home, folder = shlex.quote(os.environ["OLYMPUS_HOME"]), shlex.quote(str(project))
    tell(f"\nThe demo has its own state. To look around: OLYMPUS_HOME={home} olympus diff -C {folder}")
    return outcome.exit_code
