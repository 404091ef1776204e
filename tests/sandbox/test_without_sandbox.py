"""What holds on the real harnesses where no sandbox works."""

import pytest

from tests.support import machine as machines
from tests.support.bubblewrap import olympus_with
from tests.support.moves import FIX, simple_fix

pytestmark = pytest.mark.slow


# One for each way in which an adapter gives a shell its variables.
@pytest.mark.parametrize("name", ["codex", "pi", "hermes", "claude", "opencode"])
def test_a_shell_gets_only_the_secret_variables_that_the_user_names(machine, monkeypatch, name):
    machine.use(name)
    monkeypatch.setattr(machines, "OLYMPUS", olympus_with([]))
    machine.configure('[sandbox]\nenv = ["SHOWN_PASS"]\n')
    machine.env |= {"DEPLOY_PASS": "made-up-1", "SHOWN_PASS": "made-up-2"}
    ran = machine.run(simple_fix(f'test -z "$DEPLOY_PASS" && test -n "$SHOWN_PASS" && {FIX}'))
    assert (ran.code, ran["changed"]) == (0, ["word.txt"]) and "no sandbox" in " ".join(ran["unverified"])
