"""Signals, crashes, floods and secrets."""

import signal
import subprocess
import threading
from contextlib import ExitStack

import psutil
import pytest

from olympus.adapters.base import HarnessError
from tests.support.machine import KEY, eventually
from tests.support.moves import CHECK, FIX, Move, delegate, does, finish, report, sh, simple_fix, task

DAEMONS = "(env -i setsid sh -c 'trap \"\" TERM HUP; sleep 617' &); sleep 617"


def sleepers(machine):
    return [process for process in machine.processes("sleep 617") if process.name == "sleep"]


def without_bubblewrap(machine):
    """As on a kernel that refuses namespaces."""
    machine.write(
        {"site/sitecustomize.py": "import olympus.hosts.local as h\nh.bubblewraps = list\n"},
        machine.root,
    )
    machine.env["PYTHONPATH"] = str(machine.root / "site")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "confined"),
    [
        (signal.SIGINT, True),
        (signal.SIGTERM, False),
        (signal.SIGHUP, True),
        (signal.SIGKILL, True),
        (signal.SIGKILL, False),
    ],
)
def test_no_shell_check_or_daemon_outlives_the_run(machine, how, confined):
    if not confined:
        without_bubblewrap(machine)
    with subprocess.Popen(["sleep", "617"]) as bystander, ExitStack() as cleanup:
        cleanup.callback(bystander.kill)
        process = machine.start(simple_fix(f"{FIX}; {DAEMONS}"), check=DAEMONS)
        eventually(lambda: len(sleepers(machine)) == 4)
        process.send_signal(how)
        ran = machine.wait(process)
        eventually(lambda: not machine.processes(), seconds=10)
        assert bystander.poll() is None
    assert not list(machine.home.glob(".cache/*"))
    if how != signal.SIGKILL:
        assert ran.ending == (130, "stopped", "interrupted")
        assert any("no sandbox" in line for line in (*ran["notes"], *ran["unverified"])) != confined
    assert machine.read() == "wrong\n" and "+right" in machine.olympus("diff").out


@pytest.mark.slow
def test_a_harness_that_dies_costs_no_task(machine):
    def kill_codex():
        for process in machine.processes("app-server"):
            if process.name == "codex":
                process.kill()

    script = simple_fix() | {
        "fix": [sh("echo once >> word.txt"), Move(before=kill_codex), sh("sed -i s/wrong/right/ word.txt"), report()]
    }
    assert machine.run(script).code == 0 and machine.read() == "right\nonce\n"
    assert "echo once" in machine.model.calls[-1].text and "was cut off" in machine.model.calls[-1].text


@pytest.mark.slow
def test_lost_sessions_are_rebuilt_from_the_journal(machine):
    script = {
        "kael": [delegate(task("look", "veyra")), delegate(task("fix"), final=True)],
        "look": [report("a rare fact")],
    }
    process = machine.start(script | {"fix": [sh("echo almost > word.txt"), Move(delay=600)]})
    eventually(lambda: len(machine.model.calls_by("fix")) == 2)
    process.kill()
    eventually(lambda: not machine.processes())
    machine.sh("rm -r ~/.codex/sessions && find \"$OLYMPUS_HOME\" -name '*.sqlite*' -delete")
    machine.model.load(
        {
            "fix": [report()],
            "kael": [delegate(task("more"), final=True)],
            "more": does("sed -i s/almost/right/ word.txt"),
        }
    )
    assert machine.resume().code == 0
    assert (
        "put the right word" in machine.model.calls_by("kael")[0].text
        and "a rare fact" in machine.model.calls_by("kael")[0].text
    )


def test_a_context_overflow_starts_a_new_session_that_is_told_of_the_work_so_far(fake_harness):
    overflow = HarnessError("context_overflow", "too long")
    assert fake_harness.run(simple_fix() | {"fix": [sh(FIX), overflow, report()]}).code == 0
    first, second = fake_harness.heard_by("fix")
    assert first.session != second.session and "cut off" in second.text and "Write scope" in second.text


def test_a_harness_that_keeps_failing_costs_one_task(fake_harness):
    script = {"kael": [delegate(task("look", "veyra"), task("fix")), finish()], "fix": does(FIX)}
    ran = fake_harness.run(script | {"look": [HarnessError("crash", "it died")]})
    assert (ran.code, ran.tasks["look"]["status"]) == (0, "failed")


@pytest.mark.slow
def test_one_process_drives_a_run_and_runs_work_side_by_side(machine):
    go = threading.Event()
    script = {"kael": [delegate(task("fix"), final=True), delegate(task("side", write=["other.txt"]), final=True)]}
    script |= {"fix": [sh(FIX), sh("true", before=go.wait), report()], "side": does("echo side > other.txt")}
    first = machine.start(script)
    eventually(lambda: len(machine.model.calls_by("fix")) == 2)
    refused = machine.resume()
    second = machine.olympus(
        "run", "other", "--base-url", machine.model.url, "--model", "m", "--check", "grep side other.txt"
    )
    go.set()
    assert refused.code == 2 and "in use" in refused.err
    assert (second.code, machine.wait(first).code) == (0, 0)
    assert (machine.read(), machine.read("other.txt")) == ("right\n", "side\n")


@pytest.mark.slow
def test_memory_stays_flat_while_a_check_prints_a_gigabyte(machine):
    script = simple_fix()
    process = machine.start(script, check=f"{CHECK} && yes 'a line of output' | head -c 1000000000")
    watched, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        peak = max(peak, watched.memory_info().rss)
        threading.Event().wait(0.05)
    assert machine.wait(process).code == 0 and peak < 150 * 2**20


@pytest.mark.slow
def test_a_full_disk_stops_the_run_cleanly_and_it_resumes(machine):
    machine.state.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", machine.state], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        filler = machine.state / "filler"
        fill = Move(text=report().text, before=lambda: subprocess.run(["cp", "/dev/zero", filler], capture_output=True))
        ran = machine.run(simple_fix() | {"fix": [sh(FIX), fill, report()]})
        assert ran.code == 1 and "disk is full" in ran.out + ran.err and "Traceback" not in ran.err
        assert machine.read() == "wrong\n" and not machine.processes()
        filler.unlink()
        assert machine.resume().code == 0 and machine.read() == "right\n"
    finally:
        subprocess.run(["umount", "--lazy", machine.state], check=True)


@pytest.mark.slow
def test_secrets_and_escapes_reach_no_record_terminal_or_command_line(machine):
    machine.configure('sandbox.env = ["DEPLOY_TOKEN"]')
    secret = machine.env["DEPLOY_TOKEN"] = "s3cr3t-7d41b0a9e6"
    argv = []
    look = Move(
        text=report(f"saw {secret} \x1b[2J").text,
        before=lambda: argv.extend(" ".join(p.argv) for p in machine.processes()),
    )
    check = 'printf %s "${DEPLOY_TOKEN:0:5}"; sleep 0.1; echo "${DEPLOY_TOKEN:5} $OLYMPUS_API_KEY"; false'
    script = {
        "kael": [delegate(task("fix"), final=True), finish("failed", f"{KEY} \x1b]0;x\x07")],
        "fix": [sh(f"{FIX} # {secret}"), look],
    }
    ran = machine.run(script, check=check)
    shown = ran.out + ran.err + machine.olympus("show").out + machine.olympus("runs").out + " ".join(argv)
    # A harness's own record of a session has the model's words as they were.
    files = (path for path in machine.state.rglob("*") if path.is_file() and "harnesses" not in path.parts)
    stored = b"".join(path.read_bytes() for path in files)
    assert "[secret DEPLOY_TOKEN]" in ran["checks"][0]["output"]
    assert "OLYMPUS_API_KEY" not in ran["checks"][0]["output"] and "\x1b" not in shown
    assert not [value for value in (secret, KEY) if value in shown or value.encode() in stored]


def test_checks_are_confined(machine):
    targets = [
        machine.project / "other.txt",
        machine.project / ".git/config",
        machine.state / "mark",
        machine.home / ".gitconfig",
    ]
    machine.write({"targets": "".join(f"{path}\n" for path in targets)})
    attack = 'while read -r path; do echo escaped >> "$path"; done < targets; touch ~/.planted'
    assert machine.run(simple_fix(), check=attack).code == 0
    assert not [path for path in targets if path.exists() and "escaped" in path.read_text()]
    assert not (machine.home / ".planted").exists()
