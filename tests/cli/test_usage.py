"""Bad input gets one line that names the fix, exit 2, and no model call."""

import os
import pty
import socket
import subprocess
import sys

import pytest

from tests.support.bench import OLYMPUS
from tests.support.story import FIX, ask, delegate, does, task


def assert_refused(bench, ran, *words):
    assert (ran.code, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert all(word in ran.err for word in words) and not bench.model.calls


@pytest.mark.parametrize(
    ("flags", "goal", "words"),
    [
        ([], " ", ["empty", "olympus run"]),
        (["--harness", "codx"], "go", ["codx", "`codex`"]),
        (["--jobs", "0"], "go", ["--jobs"]),
        (["--check", ""], "go", ["--check"]),
        (["--branch", "main"], "go", ["already exists"]),
        (["--branch", "a b"], "go", ["not a valid branch"]),
        (["--base-url", "localhost:1"], "go", ["http://"]),
        (["-C", "/"], "go", ["-C"]),
        (["-C", "../home"], "go", ["home folder"]),
        (["-C", "nowhere"], "go", ["not a folder"]),
    ],
)
def test_bad_arguments(bench, flags, goal, words):
    assert_refused(bench, bench.run({}, *flags, goal=goal), *words)


def test_an_unreachable_gateway_and_a_rejected_key(bench):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert_refused(
            bench, bench.run({}, "--base-url", f"http://127.0.0.1:{unused.getsockname()[1]}/v1"), "Cannot reach"
        )
    bench.model.key = "another"
    assert_refused(bench, bench.run({}), "OLYMPUS_API_KEY")
    assert "no runs yet" in bench.olympus("runs").out


def test_a_gateway_without_a_model_for_a_harness_that_has_no_default(bench):
    bench.harness = "pi"
    assert_refused(bench, bench.run({}, model=None), "--model")


def test_no_login_no_harness_and_no_git(bench):
    assert_refused(bench, bench.olympus("run", "go"), "codex login")
    bench.configure('[harnesses.codex]\ncommand = ["no-such-codex"]')
    assert_refused(bench, bench.run({}), "not installed", "npm install")
    bench.env["PATH"] = str(bench.root)
    assert_refused(bench, bench.run({}), "Install git")


def test_help_imports_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "olympus", "--help"], capture_output=True, text=True
    )
    assert "olympus.cli.parser" in imports.stderr and "usage" in imports.stdout
    assert not [name for name in ("pydantic", "rich", "anyio", "asyncio") if name in imports.stderr]


@pytest.mark.slow
def test_questions_and_approvals_are_put_in_the_terminal(bench):
    bench.configure('[authority]\nask = ["word.txt"]')
    arguments = bench.arguments({"kael": [ask("Which word?"), delegate(task("fix"), final=True)], "fix": does(FIX)})
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*OLYMPUS, *arguments], cwd=bench.project, env=bench.env, stdin=theirs, stderr=theirs
    ) as process:
        for prompt, reply in (
            (b"Which word?", b"the right one\n"),
            (b"Approve?", b"\n"),
            (b"Approve?", b"yes\n"),
            (b"pass", b""),
        ):
            screen = b""
            while prompt not in screen:
                screen += os.read(ours, 65536)
            os.write(ours, reply)
        assert process.wait(120) == 0
    os.close(ours)
    os.close(theirs)
    assert "the right one" in bench.model.calls_by("kael")[1].text
