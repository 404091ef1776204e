"""A long outage in mid-task, on each real harness. It is opt-in: OUTAGE_SECONDS=600."""

import os
import socket
import threading
import time

import pytest

from tests.support.moves import FIX, Move, report, sh, simple_fix

SECONDS = float(os.environ.get("OUTAGE_SECONDS", 0))
FAULTS = [Move(status=429, retry_after=5), Move(status=529), Move(status=500)]


def refuse_connections(model, seconds):
    model.shutdown()
    model.socket.close()
    time.sleep(seconds)
    model.socket = socket.socket()
    model.server_bind()
    model.server_activate()
    model.__enter__()


@pytest.mark.slow
@pytest.mark.skipif(not SECONDS, reason="set OUTAGE_SECONDS")
@pytest.mark.timeout(SECONDS + 600)
@pytest.mark.parametrize("harness", ["codex", "opencode", "pi", "hermes", "claude", "opencode-v1", "qwen", "kimi"])
def test_a_run_outlasts_limits_overload_errors_and_refused_connections(machine, harness):
    """Each of the four lasts a quarter of the time. The time-outs are shorter than the outage."""
    machine.use(harness)
    del machine.env["OLYMPUS_MAX_WAIT"]
    machine.configure(f"[limits]\nidle_timeout = {max(SECONDS / 4, 60)}\ntask_timeout = {max(SECONDS / 2, 60)}\n")
    model, scripted, began, refused = machine.model, machine.model.move_for, [], []
    down = threading.Timer(SECONDS * 0.75, refuse_connections, (model, SECONDS / 4))

    def move_for(call):
        if not began and len(model.calls_by("fix")) == 1:
            began.append(time.monotonic())
            down.start()
        if began and (passed := time.monotonic() - began[0]) < SECONDS:
            refused.append(call)
            return FAULTS[min(int(passed / SECONDS * 4), 2)]
        return scripted(call)

    model.move_for = move_for
    script = simple_fix(write=["*.txt"]) | {"fix": [sh("echo once >> other.txt"), sh(FIX), report()]}
    ran = machine.wait(machine.start(script), seconds=SECONDS + 500)
    down.join()
    print(f"{harness}: {len(refused)} refused requests, {ran['seconds']:.0f} s")
    assert ran.ending == (0, "complete", None) and "fix: waits until" in ran.err
    assert (machine.read(), machine.read("other.txt")) == ("right\n", "untouched\nonce\n")
    assert list(ran.tasks) == ["fix"] and not ran["denials"] and len(model.calls_by("kael")) == 1
