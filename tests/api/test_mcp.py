import json
import shlex
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from tests.support.machine import OLYMPUS
from tests.support.moves import CHECK, FIX, ask, delegate, does, sh, task

pytestmark = pytest.mark.slow


async def test_the_official_client_drives_a_run_but_has_none_of_the_users_authority(machine):
    machine.configure('[authority]\nask = ["other.txt"]\n')
    kael = [ask("Which word?"), delegate(task("fix"), final=True), delegate(task("more", write=["other.txt"]))]
    flags = machine.arguments({"kael": kael, "fix": [sh("sleep 600"), *does(FIX)]}, check=None)[3:]
    server = StdioServerParameters(
        command=OLYMPUS[0], args=[*OLYMPUS[1:], "mcp", *flags], env=machine.env, cwd=machine.project
    )
    async with Client(server) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            return result.content[0].text if result.is_error else result.structured_content

        async def ending(run):
            while (outcome := await call("status", run=run, wait_seconds=20))["status"] == "running":
                pass
            return outcome

        tools = {tool.name for tool in (await client.list_tools()).tools}
        assert tools == {"start", "verify", "status", "answer", "resume", "stop", "capabilities"}
        assert "kovan" in (await call("capabilities"))["roles"]
        assert "The goal is empty" in await call("start", goal=" ")

        run = (await call("start", goal="/maintain put a word in word.txt", checks=[CHECK]))["run"]
        assert (await ending(run))["question"] == "Which word?"
        assert "waits for an answer" in await call("answer", run=run, text=" ")
        await call("answer", run=run, text="right")
        while not machine.processes("sleep 600"):
            assert (await call("status", run=run, wait_seconds=0.2))["status"] == "running"
        assert (await call("stop", run=run))["reason"] == "interrupted"
        await call("resume", run=run)
        assert ((await ending(run))["status"], machine.read()) == ("complete", "right\n")

        run = (await call("start", goal="change other.txt"))["run"]
        assert (await ending(run))["reason"] == "approval"
        assert "Only the user" in await call("answer", run=run, text="yes")
    assert not machine.model.calls_by("aegis") and not machine.model.calls_by("more")


def test_each_recipe_names_a_command_that_works_with_the_flags_given(machine):
    flags = ["--check", "a 'b' \U0001f600", "--avoid=-x", "--no-review", "--no-solo", "--max-cost", "5"]
    hosts = ("claude", "codex", "opencode", "cursor")
    printed = {host: machine.olympus("mcp", "--recipe", host, *flags).out for host in hosts}
    codex = tomllib.loads(printed["codex"])["mcp_servers"]["olympus"]
    cursor = json.loads(printed["cursor"])["mcpServers"]["olympus"]
    command = json.loads(printed["opencode"])["mcp"]["olympus"]["command"]
    assert command == [codex["command"], *codex["args"]] == shlex.split(printed["claude"].partition(" -- ")[2])
    assert command == [cursor["command"], *cursor["args"][:-2]]
    assert command[command.index("mcp") + 1 :] == flags
    assert "usage: olympus mcp" in machine.sh(shlex.join([*command, "--help"]))
