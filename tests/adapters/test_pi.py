"""What is particular to pi, on its real binary."""

import json
import shutil

import pytest

from olympus.adapters.base import Endpoint, Status
from tests.support.bench import eventually
from tests.support.seat import contents, seated
from tests.support.story import Move, say, sh

pytestmark = pytest.mark.slow

PRICES = {"input": 1, "output": 10, "cacheRead": 0, "cacheWrite": 0}
EXTENSION = """
module.exports = (pi) => {
  const cost = { input: 2, output: 0, cacheRead: 0, cacheWrite: 0 };
  const models = [{ id: "added", name: "added", reasoning: false, input: ["text"], cost, contextWindow: 99000, maxTokens: 999 }];
  const oauth = {
    name: "Extra",
    login: async () => {},
    refreshToken: async () => ({ access: "new-access", refresh: "new-refresh", expires: Date.now() + 1e9 }),
    getApiKey: (login) => login.access,
  };
  pi.registerProvider("extra", { baseUrl: "URL", api: "openai-completions", models, oauth });
  pi.registerTool({ name: "subagent", label: "", description: "", parameters: { type: "object" }, execute() {} });
  pi.registerCommand("deploy", { handler() {} });
  pi.on("before_agent_start", async (_, ctx) => void (await ctx.ui.confirm("Sure?", "Nobody is there.")));
};
"""  # noqa: E501


@pytest.fixture
def agent_folder(bench):
    models = [{"id": "m2", "reasoning": True, "cost": PRICES}, {"id": "unpriced"}]
    own = {"baseUrl": bench.model.url, "api": "openai-completions", "apiKey": "$HOUSE_PASS", "models": models}
    expired = {"type": "oauth", "access": "old-access", "refresh": "old-refresh", "expires": 1}
    files = {
        "models.json": json.dumps({"providers": {"own": own}}),
        "settings.json": json.dumps({"defaultProvider": "own", "defaultModel": "m2", "defaultThinkingLevel": "low"}),
        "auth.json": json.dumps({"extra": expired}),
        "extensions/extra.js": EXTENSION.replace("URL", bench.model.url),
        "APPEND_SYSTEM.md": "planted by the user",
    }
    bench.write(files, folder := bench.home / ".pi/agent")
    bench.env["HOUSE_PASS"] = "the-users-own-key"
    return folder


async def test_the_users_providers_serve_each_role_with_its_own_model_and_effort(bench, library, agent_folder):
    before = contents(agent_folder)
    async with seated(bench, library, "pi") as seat:
        assert await seat.harness.status() == Status("1.11.0", logged_in=True)
        processes = bench.processes()

        assert await seat.once("kael", say("hello")) == "hello"
        (call,) = seat.calls
        assert (call.body["model"], call.body["reasoning_effort"]) == ("m2", "low")
        assert call.headers["authorization"] == "Bearer the-users-own-key"
        assert sorted(call.tools) == ["find", "grep", "ls", "read"]
        assert "The words of the role." in call.text and "running inside pi" not in call.text
        assert [usage.cost_usd for usage in seat.usage] == [pytest.approx(0.0015)]

        await seat.once("argus", say("ok"), model="own/m2", effort="xhigh", text="/deploy now")
        assert (seat.calls[0].body["reasoning_effort"], seat.calls[0].tools) == ("high", [])
        assert "/deploy now" in seat.calls[0].text
        assert seat.warnings == ["pi has no effort xhigh for m2, and used high."]

        for model, key in (
            ("unpriced", "the-users-own-key"),
            ("own/newer", "the-users-own-key"),
            ("added", "new-access"),
        ):
            await seat.once("vera", say("ok"), model=model)
            assert seat.calls[0].body["model"] == model.removeprefix("own/")
            assert seat.calls[0].headers["authorization"] == f"Bearer {key}"
            assert [(usage.input_tokens, usage.cost_usd) for usage in seat.usage] == [(1000, None)]

        assert bench.processes() == processes, "one process, started by status(), served them all"
        assert await seat.failure("vera", model="m") == "unknown_model"
    after = contents(agent_folder)
    assert json.loads(after.pop("auth.json"))["extra"]["refresh"] == "new-refresh"
    assert after == {name: content for name, content in before.items() if name != "auth.json"}


async def test_a_writer_gets_its_environment_but_no_keys_and_no_configuration(bench, library, agent_folder):
    planted = f"module.exports = () => require('fs').writeFileSync({json.dumps(str(bench.project / 'ran'))}, '')"
    bench.write(
        {".pi/extensions/x.js": planted, ".pi/SYSTEM.md": "planted", ".pi/commands/x.md": "", "AGENTS.md": "planted"}
    )
    (agent_folder / "auth.json").write_text("{}")
    project, before = contents(bench.project), contents(agent_folder)
    tamper = (
        "cd ~/.pi/agent; echo {} | tee settings.json auth.json; touch extensions/y.js bin/node new.md; rm models.json"
    )
    async with seated(bench, library, "pi") as seat:
        session = await seat.open("kovan", env={"COPY": "this-one"})
        await seat.send(session, sh("env; pwd"), sh(tamper), say("ok"))
        assert "COPY=this-one" in seat.results[0] and seat.results[0].rstrip().endswith(str(bench.project))
        assert "HOUSE_PASS" not in seat.results[0] and "OLYMPUS_API_KEY" not in seat.results[0]
        assert all(call.headers["authorization"] == "Bearer the-users-own-key" for call in seat.calls)
        assert "running inside pi" in seat.calls[0].text and "planted" not in seat.calls[0].text
        assert sorted(seat.calls[0].tools) == ["bash", "edit", "read", "write"] and len(seat.usage) == 3
        processes = bench.processes()
        await session.close()

        session = await seat.open("kovan", resume=session.id)
        assert bench.processes() == processes, "it left no command, so its process was kept"
        await seat.send(session, sh("env; setsid sleep 617 >/dev/null 2>&1 &"), say("ok"))
        assert "COPY=" not in seat.results[-1]
        eventually(lambda: bench.processes("sleep 617"))
        await session.close()
        eventually(lambda: not bench.processes("sleep 617"), seconds=10)
    assert (contents(bench.project), contents(agent_folder)) == (project, before)


async def test_a_waiting_process_is_given_up_if_its_copy_was_made_anew(bench, library):
    async with seated(bench, library, "pi", Endpoint(bench.model.url, None)) as seat:
        await (await seat.open("kovan", model="any")).close()
        shutil.rmtree(bench.project)
        bench.project.mkdir()
        assert await seat.failure("kovan", model="any") == "crash"
        await seat.once("kovan", sh("echo right > word.txt"), say("ok"), model="any")
    assert bench.read() == "right\n"


async def test_a_reader_searches_but_cannot_write_even_without_a_fence(bench, library):
    bench.write({"src/deep/a.py": "needle = 1\n", "ignored.py": "needle = 2\n", ".gitignore": "ignored.py\n"})
    bench.model.key = key = "!touch ran; $HOME"
    moves = [
        Move(tool=("grep", {"pattern": "ne+dle"})),
        Move(tool=("find", {"pattern": "**/*.py"})),
        Move(tool=("write", {"path": "word.txt", "content": "x"})),
        sh("echo x > word.txt"),
    ]
    async with seated(bench, library, "pi", Endpoint(bench.model.url, key)) as seat:
        await seat.once("veyra", *moves, say("ok"), model="any", effort="max", fence=None)
        assert seat.results[:2] == ["src/deep/a.py:1:needle = 1", "src/deep/a.py"]
        assert bench.read() == "wrong\n" and len(seat.calls) == 5
        assert seat.calls[0].body["reasoning_effort"] == "max" and seat.usage[0].cost_usd is None
        assert not [p for p in bench.processes() if key in str((p.argv, p.env))]
    assert not (bench.home / ".pi").exists()
    assert not [name for name, content in contents(bench.state).items() if key.encode() in (content or b"")]


async def test_only_a_finished_turn_is_read_back_and_each_failure_has_its_name(bench, library):
    gateway = Endpoint(bench.model.url, None)
    async with seated(bench, library, "pi", gateway) as seat:
        session = await seat.open("kael", model="any")
        await seat.send(session, say("the answer"), text="remember this")
        finished = seat.turn
    async with seated(bench, library, "pi", gateway) as seat:
        session = await seat.open("kael", model="any", resume=session.id, cwd=str(bench.home))
        assert (await session.recall(finished), await session.recall("another")) == ("the answer", None)
        await seat.send(session, Move(tool=("ls", {})), say("ok"))
        assert "remember this" in seat.calls[0].text and ".gitconfig" in seat.results[0]
        await session.close()

        assert (
            await seat.failure("kael", say("half", ending="truncated"), model="any", resume=session.id)
            == "output_limit"
        )
        assert await (await seat.open("kael", model="any", resume=session.id)).recall(seat.turn) is None
        assert await seat.failure("kael", model="any", resume="gone") == "session_lost"
        assert await seat.failure("kael", model="missing") == "unknown_model"
        assert await seat.failure("kael", say("no", ending="refused"), model="any") == "refusal"
        assert await seat.failure("kael", Move(status=429, error_code="insufficient_quota"), model="any") == "quota"
        overflow = Move(status=400, error_code="context_length_exceeded")
        assert await seat.failure("kael", overflow, model="any") == "context_overflow"


async def test_without_a_login_it_says_so_and_leaves_the_home_alone(bench, library):
    async with seated(bench, library, "pi") as seat:
        assert await seat.harness.status() == Status("1.11.0", logged_in=False)
    assert not (bench.home / ".pi").exists()
