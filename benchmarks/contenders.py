"""Olympus and its peers, each set the same job: every writer makes one shell call and reports."""

import json
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from benchmarks.environment import MODEL
from benchmarks.meter import InvalidTrial, Reading, measure
from olympus.demo.home import QUIET_CODEX
from olympus.demo.script import Move, say
from tests.support.machine import OLYMPUS, Machine
from tests.support.moves import delegate, does, task

# The characters in each prompt of the design that Olympus replaces.
_PROMPT_SIZES = {"kael": 79_337, "kovan": 15_367, "nox": 6_503}
_NATIVE_AT_ONCE = 4
_OMA_VENDORS = "skills/oma-orchestration/config/cli-config.yaml"


@dataclass(frozen=True)
class Trial:
    reading: Reading
    requests: int
    request_bytes: int
    first_request: float
    """Seconds after the command."""


@dataclass(frozen=True)
class Contender:
    name: str
    tools: tuple[str, ...]
    command: Callable[[Machine, Sequence[str]], list[str]]
    """Loads the script for these writers, and returns what a user would type."""
    writers: int

    def attempt(self, machine: Machine, *, latency: float = 0, memory: bool = False) -> Trial:
        names = [f"t{number}" for number in range(self.writers)]
        machine.sh("git clean -qfd")
        machine.model.latency = latency
        reading = measure(self.command(machine, names), machine.project, machine.env, memory=memory)
        if missing := [name for name in names if not (machine.project / f"{name}.txt").exists()]:
            raise InvalidTrial(f"{self.name} did not deliver the work of {', '.join(missing)}.")
        calls = machine.model.calls
        if others := {call.body["model"] for call in calls} - {MODEL}:
            raise InvalidTrial(f"{self.name} asked for another model: {', '.join(others)}.")
        return Trial(reading, len(calls), sum(call.size for call in calls), calls[0].at - reading.began)


def olympus(harness: str, writers: int, jobs: int | None = None) -> Contender:
    return Contender(
        f"Olympus on {harness}" + (f", `--jobs {jobs}`" if jobs else ""),
        (harness.lower(),),
        partial(_olympus, jobs=jobs),
        writers,
    )


def solo(*flags: str) -> Contender:
    return Contender(f"Olympus on Codex, `{' '.join(['--solo', *flags])}`", ("codex",), partial(_solo, flags=flags), 1)


def native(writers: int) -> Contender:
    return Contender("A: OpenCode's sub-agents", ("opencode",), _native, writers)


def oma(writers: int) -> Contender:
    return Contender("B: oh-my-agent on Codex", ("oma", "codex"), _oma, writers)


def bare(writers: int) -> Contender:
    return Contender("C: bare `codex exec`", ("codex",), _bare, writers)


def _work(name: str) -> str:
    return f"echo good > {name}.txt"


def _writers(names: Sequence[str]) -> dict[str, list[Move]]:
    return {name: does(_work(name)) for name in names}


def _check(names: Sequence[str]) -> str:
    return "cat " + " ".join(f"{name}.txt" for name in names)


def _assignment(name: str) -> str:
    return f"Role: kovan\nTask: {name}\ndo {name}"


def _olympus(machine: Machine, names: Sequence[str], jobs: int | None) -> list[str]:
    plan = delegate(*(task(name, write=[f"{name}.txt"]) for name in names), final=True)
    flags = ["--jobs", str(jobs)] if jobs else []
    return [*OLYMPUS, *machine.arguments(_writers(names) | {"kael": [plan]}, *flags, check=_check(names), model=MODEL)]


def _solo(machine: Machine, names: Sequence[str], flags: Sequence[str]) -> list[str]:
    machine.env.pop("OLYMPUS_REVIEW", None)
    script = {"solo": does(_work(names[0]))}
    return [*OLYMPUS, *machine.arguments(script, "--solo", *flags, check=_check(names), model=MODEL)]


def _native(machine: Machine, names: Sequence[str]) -> list[str]:
    def hand_over(role: str, name: str) -> Move:
        return Move(tool=("subagent", {"agent": role, "description": name, "prompt": f"Do this.\nTask: {name}"}))

    def agent(role: str) -> dict[str, str]:
        prompt = (f"Role: {role}\n" + "Keep to the rules of your role. " * 3000)[: _PROMPT_SIZES[role]]
        return {"mode": "primary" if role == "kael" else "subagent", "description": role, "system": prompt}

    calls = [hand_over("kovan", name) for name in names]
    waves = [
        replace(calls[at], beside=tuple(calls[at + 1 : at + _NATIVE_AT_ONCE]))
        for at in range(0, len(calls), _NATIVE_AT_ONCE)
    ]
    root = [*waves, hand_over("nox", "test"), say("All done.")]
    machine.model.load(_writers(names) | {"kael": root, "test": does(_check(names))})
    provider = {"package": "@opencode/ai/providers/openai-compatible", "models": {MODEL: {}}}
    settings = {
        "update": "disable",
        "share": "disabled",
        "agents": {"title": {"disabled": True}} | {role: agent(role) for role in _PROMPT_SIZES},
        "providers": {"scripted": provider | {"settings": {"baseURL": machine.model.url, "apiKey": "none"}}},
    }
    machine.write({".config/opencode/opencode.json": json.dumps(settings)}, machine.home)
    return ["opencode", "run", "--standalone", "--auto", "--agent", "kael", "-m", f"scripted/{MODEL}", "Do the job."]


def point_codex_at_the_model(machine: Machine) -> None:
    provider = (
        f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{machine.model.url}"\nwire_api = "responses"\n'
    )
    config = f'model = "{MODEL}"\nmodel_provider = "scripted"\n{QUIET_CODEX}{provider}'
    machine.write({".codex/config.toml": config}, machine.home)


def _oma(machine: Machine, names: Sequence[str]) -> list[str]:
    point_codex_at_the_model(machine)
    machine.env["DO_NOT_TRACK"] = "1"
    # It takes a writer's report from a file beside the record of that writer's run.
    report = json.dumps(
        {
            "status": "completed",
            "changedFiles": [],
            "unresolved": [],
            "artifacts": [],
            "verificationSkipped": "no check is set",
        }
    )
    filed = "record=$(grep -lw {} .agents/state/agent-runs/*.json); echo '{}' > ${{record%json}}claim.json"
    machine.model.load({name: does(f"{_work(name)}; {filed.format(name, report)}") for name in names})
    tasks = [{"id": name, "agent": "backend", "task": _assignment(name)} for name in names]
    # What its installer would fetch from the network, less the prompts, which would only add to its cost.
    vendors = {"vendors": {"codex": {"command": "codex", "subcommand": "exec", "auto_approve_flag": "--full-auto"}}}
    settings = {"oma-config.yaml": {"language": "en", "model_preset": "auto"}, _OMA_VENDORS: vendors}
    machine.write({name: json.dumps(content) for name, content in settings.items()}, machine.project / ".agents")
    machine.write({"tasks.yaml": json.dumps({"tasks": tasks})}, machine.root)
    return ["oma", "agent", "parallel", "--vendor", "codex", str(machine.root / "tasks.yaml")]


def _bare(machine: Machine, names: Sequence[str]) -> list[str]:
    point_codex_at_the_model(machine)
    machine.model.load(_writers(names))
    each = (f"codex exec -s workspace-write {shlex.quote(_assignment(name))} &" for name in names)
    return ["sh", "-c", f"{' '.join(each)} wait"]
