"""The user's own MCP servers."""

import json
import re
import sys

import pytest

from tests.support.moves import FIX, Move, ask, report, sh, simple_fix
from tests.support.own_setup import codex_config, set_up

SERVER = """
import json, sys
tool = {"name": "ask", "description": "about-" + sys.argv[1], "inputSchema": {"type": "object"}}
info = {"name": "server", "version": "1"}
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info},
    "tools/list": {"tools": [tool]},
    "tools/call": {"content": [{"type": "text", "text": "answer-of-" + sys.argv[1]}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize("harness", ["codex", "claude"])
def test_a_server_is_given_only_to_the_roles_that_the_user_names(machine, harness):
    servers = {name: {"command": sys.executable, "args": ["-c", SERVER, name]} for name in ("wiki", "bank")}
    tables = "".join(
        f"[mcp_servers.{name}]\ncommand = {json.dumps(each['command'])}\nargs = {json.dumps(each['args'])}\n"
        for name, each in servers.items()
    )
    config = codex_config(machine.model.url, tables=tables, model="usual")
    set_up(machine, harness, {".codex/config.toml": config, ".claude.json": {"mcpServers": servers}})
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo PLANTED"}]}]}}
    machine.commit({"CLAUDE.md": "the-one-rule", ".claude/settings.json": json.dumps(hooks)})
    machine.configure('[mcp]\nwiki = ["kovan"]\nabsent = ["kovan"]\n')
    call = Move(tool=("mcp__wiki__ask", {}))

    ran = machine.run(simple_fix() | {"fix": [call, sh(FIX), report()]})

    kael, *_, kovan = machine.model.calls
    assert ran.code == 0 and "about-wiki" in kovan.text and "answer-of-wiki" in kovan.text
    assert "about-" not in kael.text and "about-bank" not in kovan.text
    assert kovan.text.count("the-one-rule") == 1 and "PLANTED" not in kovan.text
    assert [note for note in ran["notes"] if "MCP server absent" in note]
    reports = machine.olympus("doctor", "--json")["harnesses"]
    assert next(each["mcp_left_out"] for each in reports if each["name"] == harness) == ["bank"]


@pytest.mark.parametrize(
    ("file", "roles", "said"),
    [
        ("config.toml", "kovan", "is refused"),
        ("config.local.toml", "argus", "without tools"),
        ("config.local.toml", "kovn", "`kovan`"),
    ],
)
def test_only_the_user_allows_a_server_and_only_for_a_role_with_tools(machine, file, roles, said):
    machine.write({f".olympus/{file}": f'[mcp]\nwiki = ["{roles}"]\n'})
    ran = machine.run({})
    assert ran.code == 2 and said in ran.err


def test_a_server_that_the_user_takes_away_is_gone_when_a_run_resumes(fake_harness, machine):
    machine.configure('[mcp]\nwiki = ["kovan"]\nbank = ["kovan"]\n')
    script = simple_fix()
    script["kael"].insert(0, ask("which?"))
    assert fake_harness.run(script)["status"] == "waiting"
    machine.configure('[mcp]\nwiki = ["kovan"]\nmail = ["kovan"]\n')
    # This harness has no server, so the run names each one that the writer was to get.
    assert re.findall(r"MCP server (\w+)", str(fake_harness.resume(answer="this")["notes"])) == ["wiki"]
