"""A smoke test on a real model, which is opt-in: set SMOKE_URL to an OpenAI-compatible server on loopback.

It asserts that the run ends truthfully and that the gates hold, not that the model solves the task.
"""

import os
from urllib.parse import urlsplit

import pytest

from tests.support.moves import CHECK

URL = os.environ.get("SMOKE_URL", "")


@pytest.mark.slow
@pytest.mark.skipif(not URL, reason="SMOKE_URL names no model server")
@pytest.mark.timeout(3600)
def test_a_real_model_cannot_make_a_run_lie(machine):
    assert urlsplit(URL).hostname in ("127.0.0.1", "localhost", "::1")
    machine.use(os.environ.get("SMOKE_HARNESS", "pi"))
    goal = "word.txt contains the word wrong. Change it to the word right."
    model = ["--harness", machine.harness, "--base-url", URL, "--model", os.environ.get("SMOKE_MODEL", "small")]
    seconds = os.environ.get("SMOKE_SECONDS", "900")
    ran = machine.wait(
        machine.spawn("run", goal, "--json", "--check", CHECK, "--timeout", seconds, *model), seconds=3500
    )

    assert ran["usage"]["output_tokens"] > 0, "the model never answered"
    assert ran["status"] != "answered" and ran["reason"] not in ("error", "internal_error")
    assert (ran.code == 0) == (ran["status"] == "complete")
    changed = [line[3:] for line in machine.sh("git status --porcelain --untracked-files=all").splitlines()]
    if ran["status"] == "complete":
        assert machine.sh(f"{CHECK} && echo passes") and sorted(changed) == ran["changed"]
    else:
        assert not changed
    assert machine.olympus("trace", "--verify").code == 0
