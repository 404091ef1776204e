"""Plays scripts straight into the runtime, for tests of rules that would gain nothing from a real harness.

Everything else is real: the journal, the copies, the checks and the delivery.
"""

import os
import subprocess
import uuid
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import anyio

from olympus.adapters.base import HarnessError, Status, ToolBegan, ToolFinished
from olympus.api import driving
from olympus.core.records import Usage
from olympus.hosts.base import Command, run
from olympus.runtime.sessions.harness_pool import HarnessPool
from tests.support.machine import Ran
from tests.support.moves import CHECK, GOAL, approve, report


@dataclass
class Heard:
    role: str
    task: str | None
    session: str
    text: str
    folder: Path
    model: str | None
    instructions: str = ""


class FakeHarness:
    """A move may also be a HarnessError to raise, or a function of what was heard that returns one."""

    def __init__(self, machine):
        self.machine, self.script, self.heard, self.played = machine, {}, [], Counter()
        self.sandboxed, self.host, self.outputs = False, None, []
        """With `sandboxed`, commands run in the session's sandbox, and `outputs` has what each printed."""

    async def status(self):
        return Status("0", logged_in=True)

    async def open(self, spec):
        return Session(self, spec)

    def warm(self, spec):
        pass

    def heard_by(self, who):
        return [heard for heard in self.heard if who in (heard.role, heard.task)]

    def next_move(self, heard):
        who = heard.task if heard.task in self.script else heard.role
        moves = self.script.get(who, [approve() if heard.role == "vera" else report()])
        self.played[who] += 1
        return moves[min(self.played[who], len(moves)) - 1]

    def run(self, script, *, goal=GOAL, check=CHECK, asker=None, **fields):
        self.script, self.heard, self.played = script, [], Counter()
        checks = [check] if isinstance(check, str) else check or []
        options = {"harness": "codex", **fields.pop("options", {})}
        request = driving.Request(goal, self.machine.project, checks, options=options, may_maintain=True, **fields)
        return self._drive(lambda: driving.start(request, driving.Hooks(asker=asker)))

    def resume(self, **reply):
        return self._drive(lambda: driving.resume(None, driving.Hooks(), directory=self.machine.project, **reply))

    def _drive(self, begin):
        async def harness(_pool, _name, host):
            self.host = host
            return self

        with (
            mock.patch.dict(os.environ, self.machine.env, clear=True),
            mock.patch.object(HarnessPool, "harness", harness),
        ):
            outcome = anyio.run(begin)
        print(outcome.model_dump_json(indent=1, include={"status", "reason", "summary", "denials", "notes"}))
        return Ran(outcome.exit_code, outcome.model_dump_json(), "")


class Session:
    provider, effort = "fake", None

    def __init__(self, fake_harness, spec):
        self.fake_harness, self.spec, self.model, self.id = (
            fake_harness,
            spec,
            spec.model,
            spec.resume or str(uuid.uuid4()),
        )

    async def send(self, turn, text, observe, pictures=()):
        task = next((line[6:] for line in text.splitlines() if line.startswith("Task: ")), None)
        role = self.spec.role.id
        heard = Heard(role, task if role != "kael" else None, self.id, text, self.folder, self.model)
        self.fake_harness.heard.append(heard)
        heard.instructions = self.spec.instructions
        while True:
            move = self.fake_harness.next_move(heard)
            move = await anyio.to_thread.run_sync(move, heard, abandon_on_cancel=True) if callable(move) else move
            if isinstance(move, HarnessError):
                raise move
            if move.before:
                move.before()
            await anyio.sleep(move.delay)
            await observe(Usage(input_tokens=100, output_tokens=10))
            if move.command is None:
                return move.text
            call = str(uuid.uuid4())
            await observe(ToolBegan(call, "shell", move.command))
            code, output = await self._run(move.command)
            await observe(ToolFinished(call, not code, output))

    @property
    def folder(self):
        """Where the files really are."""
        return Path(self.spec.sandbox.folder or self.spec.cwd if self.spec.sandbox else self.spec.cwd)

    async def _run(self, command):
        spec = self.spec
        if self.fake_harness.sandboxed:
            argv = ["/bin/sh", "-c", f"exec 2>&1; {command}"]
            done = await run(self.fake_harness.host, Command(argv, spec.cwd, spec.env, spec.sandbox))
            self.fake_harness.outputs.append(done.stdout + done.stderr)
            return done.code, done.stdout
        env = {name: value for name, value in os.environ.items() if name not in spec.env}
        env |= {name: text.replace(spec.cwd, str(self.folder)) for name, text in spec.env.items() if text is not None}
        done = await anyio.run_process(command, cwd=self.folder, env=env, stderr=subprocess.STDOUT, check=False)
        return done.returncode, done.stdout.decode(errors="replace")

    async def recall(self, turn):
        return None

    async def close(self):
        pass
