import json
import os
import subprocess
import termios
import threading
from contextlib import suppress

import pytest

from tests.support.machine import KEY, OLYMPUS, eventually
from tests.support.moves import FIX, delegate, does, finish, report, sh, task

pytestmark = pytest.mark.slow


def chat_arguments(machine, script, *flags):
    return ["chat", *machine.arguments(script, *flags, check=None)[2:]]


def tell(process, text):
    process.stdin.write(text.encode())
    process.stdin.flush()
    return json.loads(process.stdout.readline())


def test_goals_share_kael_and_the_harness_but_not_limits_or_modifiers(machine):
    fix = delegate(task("fix"), final=True, checks=["grep -qx right word.txt"])
    script = {"kael": [fix, finish(summary="it says wrong again")], "fix": does(FIX)}
    # The first goal takes 3,150 tokens and the second 1,050.
    chat = machine.spawn(*chat_arguments(machine, script, "--max-tokens", "4000"))
    first = tell(chat, "\ufefffix word.txt\\\r\nsurgical-mode\r\n")
    harnesses = machine.processes("app-server")
    assert (first["status"], machine.read(), bool(harnesses)) == ("complete", "right\n", True)
    assert "+right" in tell(chat, "/diff\n")["patch"]
    assert (tell(chat, "/undo\n"), machine.read()) == ({"undone": ["word.txt"]}, "wrong\n")

    second = tell(chat, "\nwhat does it say now?\n")
    assert (second["status"], second["usage"]["input_tokens"]) == ("answered", 1000)
    assert machine.processes("app-server") == harnesses
    opening, sequel = machine.model.calls_by("kael")
    newest = json.dumps(sequel.messages[-1])
    assert "scopes name exact files" in opening.text and "fix word.txt" in sequel.text
    assert "It delivered no change" in newest and "scopes name exact files" not in newest

    ended = machine.wait(chat, "/maintain push it\n/stauts\n/undo\n/exit\nnever read\n")
    assert ended.code == 2 and len(machine.model.calls) == 4
    assert all(cause in ended.err for cause in ("typed at a terminal", "no command or template /stauts", "no delivery"))


def test_at_a_terminal_maintain_works_and_ctrl_c_stops_only_the_run(machine):
    fix = delegate(task("fix"), final=True, checks=["grep -qx right word.txt"])
    script = {"aegis": does("git tag v1"), "kael": [fix], "fix": [sh("sleep 600"), sh(FIX), report()]}
    ours, theirs = os.openpty()
    chat = subprocess.Popen(
        [*OLYMPUS, *chat_arguments(machine, script)],
        cwd=machine.project,
        env=machine.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"},
        preexec_fn=lambda: take_terminal(theirs),
        stdout=subprocess.PIPE,
    )
    os.close(theirs)
    screen = threading.Thread(target=drain, args=(ours,))
    screen.start()

    def type_in(keys):
        eventually(lambda: not termios.tcgetattr(ours)[3] & termios.ICANON)
        os.write(ours, keys.encode())

    def status():
        return json.loads(chat.stdout.readline())["status"]

    with chat:
        try:
            type_in("maintain tag it\x01/\r")  # Ctrl-A goes back to the start of the line.
            assert (status(), machine.sh("git tag")) == ("complete", "v1\n")
            type_in(f"fix word.txt; my key is {KEY}\r")
            eventually(lambda: machine.processes("sleep 600"))
            os.write(ours, b"\x03")
            assert (status(), machine.processes("sleep 600")) == ("stopped", [])
            type_in("/resume\r")
            assert (status(), machine.read()) == ("complete", "right\n")
            type_in("\x04")
            assert chat.wait(60) == 0
        finally:
            chat.kill()
    screen.join()
    os.close(ours)
    history = next(machine.state.glob("projects/*/chat-history")).read_text()
    assert "/maintain tag it" in history and KEY not in history


def take_terminal(terminal):
    result = os.dup(1)
    os.login_tty(terminal)
    os.dup2(result, 1)


def drain(terminal):
    with suppress(OSError):
        while os.read(terminal, 65536):
            pass
