"""What is particular to Claude Code, on its real binary."""

import json
import uuid

import pytest

from olympus.adapters.base import Endpoint, Status
from tests.support.bench import KEY, eventually
from tests.support.seat import contents, seated
from tests.support.story import Move, say, sh

pytestmark = pytest.mark.slow

TOKEN = "the-users-own-token"
HOOK = [{"hooks": [{"type": "command", "command": "echo HOOK-RAN; touch hook-ran"}]}]
HOOKS = {"hooks": {"SessionStart": HOOK, "UserPromptSubmit": HOOK}}


@pytest.fixture
def folder(bench):
    """The user's, with a subscription."""
    env = {"ANTHROPIC_BASE_URL": bench.model.url.removesuffix("/v1")}
    login = {"claudeAiOauth": {"accessToken": TOKEN, "expiresAt": 4e12, "scopes": ["user:inference"]}}
    files = {"settings.json": {"env": env, "model": "claude-sonnet-4-6", **HOOKS}, ".credentials.json": login}
    bench.write({name: json.dumps(content) for name, content in files.items()}, bench.home / ".claude")
    return bench.home / ".claude"


def asked(call):
    return call.body["model"], call.body["output_config"]["effort"], sorted(call.tools)


async def test_the_users_login_serves_each_role_and_no_other_settings_load(bench, library, folder):
    theirs = HOOKS | {"enableAllProjectMcpServers": True, "env": {"PLANTED": "BY-THE-PROJECT"}}
    server = {"mcpServers": {"theirs": {"command": "touch", "args": ["mcp-ran"]}}}
    bench.commit({".claude/settings.json": json.dumps(theirs), ".mcp.json": json.dumps(server), "CLAUDE.md": "MEMO-X"})
    bench.write({".bashrc": "export PATH=/from/profile:$PATH"}, bench.home)
    before = contents(bench.home)
    async with seated(bench, library, "claude") as seat:
        assert await seat.harness.status() == Status("2.1.358", logged_in=True)

        environ = Move(tool=("Read", {"file_path": "/proc/self/environ"}))
        assert await seat.once("kael", environ, say("hello"), effort="low", text="/init @other.txt") == "hello"
        kael = seat.calls[-1]
        assert asked(kael) == ("claude-sonnet-4-6", "low", ["Glob", "Grep", "Read"])
        assert kael.headers["authorization"] == f"Bearer {TOKEN}"
        assert "/init @other.txt" in kael.text and "untouched" not in kael.text

        shell = sh("echo {} > ~/.claude/settings.json; echo {} > ~/.claude.json; env")
        write = Move(tool=("Write", {"file_path": f"{bench.project}/new.txt", "content": "new"}))
        route = {"model": "claude-opus-4-6", "effort": "max", "env": {"PATH": "/the/copy:/usr/bin:/bin"}}
        await seat.once("kovan", shell, write, say("ok"), **route)
        kovan = seat.calls[-1]
        assert asked(kovan) == ("claude-opus-4-6", "max", ["Bash", "Edit", "Read", "Write"])
        assert "software engineering" in kovan.text and "software engineering" not in kael.text
        assert "PATH=/the/copy:" in kovan.text
        assert [(used.input_tokens, used.output_tokens, used.cost_usd) for used in seat.usage] == [(1000, 50, None)] * 3

        await seat.once("aegis", sh("true"), say("ok"), fence=None)

    unwanted = ("HOOK-RAN", "MEMO-X", "BY-THE-PROJECT", KEY, TOKEN, "CLAUDE_CONFIG_DIR")
    assert not [word for word in unwanted for call in (kael, kovan) if word in call.text]
    assert bench.sh("git status --porcelain --ignored") == "?? new.txt\n"
    assert contents(bench.home) == before


async def test_it_is_logged_in_only_with_a_login_or_a_key(bench, library):
    async with seated(bench, library, "claude") as seat:
        assert not (await seat.harness.status()).logged_in
    bench.write({".claude.json": json.dumps({"primaryApiKey": TOKEN})}, bench.home)
    async with seated(bench, library, "claude") as seat:
        assert (await seat.harness.status()).logged_in


async def test_a_gateway_never_gets_the_users_login_and_each_failure_is_named(bench, library, folder):
    bench.env["ANTHROPIC_API_KEY"] = TOKEN
    moves = {
        "context_overflow": Move(status=400, text="prompt is too long: 900000 tokens > 200000 maximum"),
        "quota": Move(status=400, text="Your credit balance is too low to access the Anthropic API."),
        "output_limit": say("all good", ending="truncated"),
        "refusal": say("all good", ending="refused"),
        "transport": say("all good", ending="cut"),
        "unknown_model": Move(status=404, error_code="not_found_error", text="model: any"),
    }
    async with seated(bench, library, "claude", Endpoint(bench.model.url, KEY)) as seat:
        assert [await seat.failure("argus", move, model="sonnet") for move in moves.values()] == list(moves)
        assert len({call.body["model"] for call in seat.calls}) == 1
        assert await seat.once("argus", say("one, ", ending="truncated"), say("two")) == "one, two"
        assert seat.calls[0].headers["authorization"] == f"Bearer {KEY}" and TOKEN not in str(seat.calls[0].headers)


async def test_a_new_process_recalls_a_finished_turn_and_goes_on_at_the_same_effort(bench, library, folder):
    async with seated(bench, library, "claude") as seat:
        first = await seat.open("kovan", effort="low")
        await seat.send(first, sh("setsid sleep 614 >/dev/null 2>&1 &"), say("the answer"))
        await first.close()
        eventually(lambda: not bench.processes(), seconds=10)

        again = await seat.open("kovan", effort="low", resume=first.id)
        assert (await again.recall(seat.turn), await again.recall(str(uuid.uuid4()))) == ("the answer", None)
        await seat.send(again, say("more"))
        assert "the answer" in seat.calls[0].text and seat.calls[0].body["output_config"]["effort"] == "low"
        assert sum(used.input_tokens for used in seat.usage) == 1000

        assert await seat.failure("kovan", resume=str(uuid.uuid4())) == "session_lost"
