import json
import os
from unittest import mock

import pytest

from olympus.cli import main
from tests.support.machine import Ran
from tests.support.moves import Move, delegate, does, say, task


@pytest.fixture
def olympus(machine, capsys, monkeypatch):
    """In this process, which spares each call the start of Python."""

    def call(*arguments):
        capsys.readouterr()
        monkeypatch.chdir(machine.project)
        with mock.patch.dict(os.environ, machine.env, clear=True):
            return Ran(main(arguments), *capsys.readouterr())

    return call


def test_models_lists_and_shows_with_the_users_prices(machine, olympus):
    machine.configure('[models."me/one"]\nid = "kimi-k9"\nprices = {input = 1, output = 2}')
    assert ["me/one", "kimi", "kimi", "1", "0.1", "2"] in [line.split() for line in olympus("models").out.splitlines()]
    assert olympus("models", "--json", "show", "me/one")["prices"]["source"] == "user"
    fast = olympus("models", "show", "openai/gpt-6-astra-fast", "--json")
    assert (fast["family"], fast["contract"]["context"], fast["prices"]["output"]) == ("gpt", 1_050_000, 100)
    unknown = olympus("models", "show", "mystery", "--json")
    assert (unknown["family"], unknown["contract"], unknown["prices"]) == ("generic", None, None)
    assert "declared_inheritance" in olympus("models", "show", "deepseek-flash").out


@pytest.mark.parametrize(
    ("content", "flags", "code", "said"),
    [
        ('\ufeff["kimi-k3"]\r\n', ["--required-model", "kimi-k3"], 0, "recommended"),
        ('["hy3"]', ["--recommended-model", "hy3"], 0, "hy3 unmeasured"),
        ('["hy3"]', ["--required-model", "hy3"], 1, "hy3 unmeasured"),
        ("[]", ["--intentional-exclusion", "hy3"], 2, "ID=REASON"),
        ('{"modles": ["hy3"]}', [], 2, "needs a `models` list"),
        ('{"models": [{"name": "hy3"}]}', [], 2, "an object with an `id`"),
        ('{"models": [], "read_date": "1/2/2026"}', [], 2, "read_date"),
        ("null", [], 2, "needs a `models` list"),
        ("[" * 100_000, [], 2, "not valid JSON"),
        (" " * 4_000_001, [], 2, "over 4,000,000 bytes"),
        (json.dumps(["m"] * 5001), [], 2, "at most 5000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_audits_exits(machine, olympus, content, flags, code, said):
    machine.write({"inventory.json": content})
    ran = olympus("models", "audit", "--inventory", "inventory.json", *flags)
    assert ran.code == code and said in ran.out + ran.err


def test_prompt_gives_each_block_its_size(olympus):
    shown = olympus("prompt", "Kael", "--model", "opus", "--effort", "high", "--goal", "größer", "--json")
    assert [block["name"] for block in shown["blocks"]] == ["role", "calibration", "goal"]
    assert shown["bytes"] == len("".join(block["text"] for block in shown["blocks"]).encode())
    assert "Task: maintain" in olympus("prompt", "aegis").out
    assert olympus("prompt", "kovn").code == 2


def test_what_is_declared_stays_apart_from_what_was_observed(olympus, fake_harness):
    before = olympus("capabilities", "export", "--json")
    kael = [delegate(task("bad", "aegis")), delegate(task("fix"), final=True)]
    ran = fake_harness.run({"kael": kael, "fix": does("echo right > word.txt")}, goal="/debug the word")
    after = olympus("capabilities", "export", "--json")
    assert before["declared"] == after["declared"] and before["authority_digest"] == ran["authority_digest"]
    assert before["observed"]["roles"]["kovan"] == {"used": 0, "answered": 0, "verified": 0}
    assert after["observed"]["roles"]["kovan"] == {"used": 1, "answered": 1, "verified": 1}
    seen = {name: lists["observed"] for name, lists in olympus("capabilities", "summary", "--json")["sections"].items()}
    assert seen == {"roles": ["kael", "kovan"], "gates": ["acyclic"], "templates": ["debug"], "harnesses": ["codex"]}
    assert list(olympus("capabilities", "export", "--section", "agents")["declared"]) == ["roles"]
    assert olympus("capabilities", "inspect", "argus", "--json")["declared"]["consultations"] == 3
    assert "not measured" in olympus("capabilities", "impact").out and "kovan" in olympus("capabilities").out
    assert (
        olympus("capabilities", "inspect", "nobody").code == olympus("capabilities", "list", "--section", "x").code == 2
    )


def test_a_projection_accounts_for_everything_that_it_leaves_out(machine, olympus):
    def project(*flags):
        request = "/critic review the failing tests, fix the slow security bug and push"
        return olympus("capabilities", "project", request, "--json", *flags)

    view, offered = project("--budget", "600"), json.loads(olympus("capabilities", "list", "--json").out)
    reasons = {each["id"]: each["reason"] for each in view["excluded"]}
    assert [each["id"] for each in view["capabilities"][:2]] == ["kael", "critic"]
    assert reasons["kovan"] == reasons["aegis"] == "not_granted_by_authority" and "atlas" not in reasons
    assert all(view["excluded_counts"].values()) and len(json.dumps(view["capabilities"])) <= 600
    assert len(view["capabilities"]) + sum(view["excluded_counts"].values()) == len(offered)
    assert project("--budget", "600").out == view.out and project("--budget", "5")["budget"]["summary_only"]
    assert project("--expand", "critic")["capabilities"][1]["detail"]["writes"] is False
    assert project("--expand", "kovan").code == 2
    approved = "--authority-digest", view["authority_digest"]
    assert project(*approved).code == 0
    machine.configure('[authority]\nask = ["migrations/**"]')
    assert project(*approved).code == olympus("run", "goal", *approved).code == 2


@pytest.mark.slow
def test_probe_tells_accepted_from_rejected_from_login_needed(machine):
    def probe(model, move, *flags):
        machine.model.load({"probe": [move]})
        ran = machine.olympus("models", "probe", model, "--json", "--harness", "codex", *flags)
        return ran.code, ran["result"]

    gateway = "--base-url", machine.model.url
    assert probe("haiku", say("ok"), *gateway) == (0, "accepted")
    assert [call.body["model"] for call in machine.model.calls] == ["claude-haiku-5-5"]
    assert probe("missing", say("ok"), *gateway) == (1, "rejected")
    assert probe("any", Move(status=401), *gateway) == probe("any", say("ok")) == (1, "auth_required")


@pytest.mark.slow
def test_the_profile_says_what_decided_each_route(machine):
    machine.commit({".olympus/config.toml": '[roles.kovan]\nmodel = "mine"'})
    ran = machine.olympus("doctor", "--profile", "--json", "--preset", "mixed", "--base-url", machine.model.url)
    rows = {row["role"]: row for row in ran["profile"]}
    assert (rows["kovan"]["model"], rows["kovan"]["login"], ran.code) == ("mine", "gateway", 1)
    assert rows["kovan"]["decided_by"] == {
        "harness": "preset mixed (--preset)",
        "model": str(machine.project / ".olympus/config.toml"),
        "effort": "preset mixed (--preset)",
    }
    assert rows["vera"]["harness"] == "claude" and "not installed" in rows["vera"]["login"]
