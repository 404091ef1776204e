import pytest

from tests.support.moves import FIX, approve, delegate, does, finish, report, task

ROLES = {"kael": "codex", "veyra": "hermes", "kovan": "opencode", "vera": "pi"}
# A tool that only this harness offers under that name.
TELLTALE = {"kael": "exec_command", "veyra": "search_files", "kovan": "shell", "vera": "bash"}


@pytest.mark.slow
def test_four_harnesses_share_one_run(machine):
    for harness in ROLES.values():
        machine.use(harness)
    machine.harness = None
    tables = (f'[roles.{role}]\nharness = "{harness}"\nmodel = "{role}-model"\n' for role, harness in ROLES.items())
    machine.configure("".join(tables))
    tasks = task("look", "veyra"), task("fix", after=["look"]), task("judge", "vera", after=["fix"])
    script = {"look": [report("the word is in word.txt")], "fix": does(FIX), "judge": [approve("sound")]}
    ran = machine.run({"kael": [delegate(*tasks), finish()], **script}, model=None)

    assert ran.ending == (0, "complete", None) and machine.read() == "right\n"
    assert [each["harness"] for each in ran["tasks"]] == ["hermes", "opencode", "pi"]
    assert [call.role for call in machine.model.calls] == ["kael", "veyra", "kovan", "kovan", "vera", "kael"]
    for call in machine.model.calls:
        assert call.body["model"] == f"{call.role}-model"
        assert [role for role, tool in TELLTALE.items() if tool in call.tools] == [call.role]
    assert "the word is in word.txt" in machine.model.calls_by("fix")[0].text
    assert "+right" in machine.model.calls_by("judge")[0].text
    assert ran["usage"]["input_tokens"] == 6000
