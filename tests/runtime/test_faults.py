"""Signals, crashes, floods and secrets."""

import signal
import subprocess
import threading
from contextlib import ExitStack

import psutil
import pytest

from olympus.adapters.base import HarnessError
from tests.support.bench import KEY, eventually
from tests.support.story import CHECK, FIX, Move, delegate, does, finish, report, sh, simple_fix, task

DAEMONS = "(env -i setsid sh -c 'trap \"\" TERM HUP; sleep 617' &); sleep 617"


def sleepers(bench):
    return [process for process in bench.processes("sleep 617") if process.name == "sleep"]


def without_bubblewrap(bench):
    """As on a kernel that refuses namespaces."""
    bench.write(
        {"site/sitecustomize.py": "import olympus.hosts.local as h\nh.working_bubblewrap = lambda: None\n"}, bench.root
    )
    bench.env["PYTHONPATH"] = str(bench.root / "site")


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
def test_no_shell_check_or_daemon_outlives_the_run(bench, how, confined):
    if not confined:
        without_bubblewrap(bench)
    with subprocess.Popen(["sleep", "617"]) as bystander, ExitStack() as cleanup:
        cleanup.callback(bystander.kill)
        process = bench.start(simple_fix(f"{FIX}; {DAEMONS}"), check=DAEMONS)
        eventually(lambda: len(sleepers(bench)) == 4)
        process.send_signal(how)
        ran = bench.wait(process)
        eventually(lambda: not bench.processes(), seconds=10)
        assert bystander.poll() is None
    assert not list((bench.home / ".cache").iterdir())
    if how != signal.SIGKILL:
        assert ran.ending == (130, "stopped", "interrupted")
        assert any("Bubblewrap" in note for note in ran["notes"]) != confined
    assert bench.read() == "wrong\n" and "+right" in bench.olympus("diff").out


@pytest.mark.slow
def test_a_harness_that_dies_costs_no_task(bench):
    def kill_codex():
        for process in bench.processes("app-server"):
            if process.name == "codex":
                process.kill()

    script = simple_fix() | {
        "fix": [sh("echo once >> word.txt"), Move(before=kill_codex), sh("sed -i s/wrong/right/ word.txt"), report()]
    }
    assert bench.run(script).code == 0 and bench.read() == "right\nonce\n"
    assert "echo once" in bench.model.calls[-1].text and "was cut off" in bench.model.calls[-1].text


@pytest.mark.slow
def test_lost_sessions_are_rebuilt_from_the_journal(bench):
    script = {
        "kael": [delegate(task("look", "veyra")), delegate(task("fix"), final=True)],
        "look": [report("a rare fact")],
    }
    process = bench.start(script | {"fix": [sh("echo almost > word.txt"), Move(delay=600)]})
    eventually(lambda: len(bench.model.calls_by("fix")) == 2)
    process.kill()
    eventually(lambda: not bench.processes())
    bench.sh("cd ~/.codex && rm -r sessions *.sqlite*")
    bench.model.load(
        {
            "fix": [report()],
            "kael": [delegate(task("more"), final=True)],
            "more": does("sed -i s/almost/right/ word.txt"),
        }
    )
    assert bench.resume().code == 0
    assert (
        "put the right word" in bench.model.calls_by("kael")[0].text
        and "a rare fact" in bench.model.calls_by("kael")[0].text
    )


def test_a_context_overflow_starts_a_new_session_that_is_told_of_the_work_so_far(puppet):
    overflow = HarnessError("context_overflow", "too long")
    assert puppet.run(simple_fix() | {"fix": [sh(FIX), overflow, report()]}).code == 0
    first, second = puppet.heard_by("fix")
    assert first.session != second.session and "cut off" in second.text and "Write scope" in second.text


def test_a_harness_that_keeps_failing_costs_one_task(puppet):
    script = {"kael": [delegate(task("look", "veyra"), task("fix")), finish()], "fix": does(FIX)}
    ran = puppet.run(script | {"look": [HarnessError("crash", "it died")]})
    assert (ran.code, ran.tasks["look"]["status"]) == (0, "failed")


@pytest.mark.slow
def test_one_process_drives_a_run_and_runs_work_side_by_side(bench):
    go = threading.Event()
    script = {"kael": [delegate(task("fix"), final=True), delegate(task("side", write=["other.txt"]), final=True)]}
    script |= {"fix": [sh(FIX), sh("true", before=go.wait), report()], "side": does("echo side > other.txt")}
    first = bench.start(script)
    eventually(lambda: len(bench.model.calls_by("fix")) == 2)
    refused = bench.resume()
    second = bench.olympus(
        "run", "other", "--base-url", bench.model.url, "--model", "m", "--check", "grep side other.txt"
    )
    go.set()
    assert refused.code == 2 and "in use" in refused.err
    assert (second.code, bench.wait(first).code) == (0, 0)
    assert (bench.read(), bench.read("other.txt")) == ("right\n", "side\n")


@pytest.mark.slow
def test_memory_stays_flat_while_a_check_prints_a_gigabyte(bench):
    script = simple_fix()
    process = bench.start(script, check=f"{CHECK} && yes 'a line of output' | head -c 1000000000")
    watched, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        peak = max(peak, watched.memory_info().rss)
        threading.Event().wait(0.05)
    assert bench.wait(process).code == 0 and peak < 150 * 2**20


@pytest.mark.slow
def test_a_full_disk_stops_the_run_cleanly_and_it_resumes(bench):
    bench.state.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", bench.state], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        filler = bench.state / "filler"
        fill = Move(text=report().text, before=lambda: subprocess.run(["cp", "/dev/zero", filler], capture_output=True))
        ran = bench.run(simple_fix() | {"fix": [sh(FIX), fill, report()]})
        assert ran.code == 1 and "disk is full" in ran.out + ran.err and "Traceback" not in ran.err
        assert bench.read() == "wrong\n" and not bench.processes()
        filler.unlink()
        assert bench.resume().code == 0 and bench.read() == "right\n"
    finally:
        subprocess.run(["umount", "--lazy", bench.state], check=True)


@pytest.mark.slow
def test_secrets_and_escapes_reach_no_record_terminal_or_command_line(bench):
    secret = bench.env["DEPLOY_TOKEN"] = "s3cr3t-7d41b0a9e6"
    argv = []
    look = Move(
        text=report(f"saw {secret} \x1b[2J").text,
        before=lambda: argv.extend(" ".join(p.argv) for p in bench.processes()),
    )
    check = 'printf %s "${DEPLOY_TOKEN:0:5}"; sleep 0.1; echo "${DEPLOY_TOKEN:5} $OLYMPUS_API_KEY"; false'
    script = {
        "kael": [delegate(task("fix"), final=True), finish("failed", f"{KEY} \x1b]0;x\x07")],
        "fix": [sh(f"{FIX} # {secret}"), look],
    }
    ran = bench.run(script, check=check)
    shown = ran.out + ran.err + bench.olympus("show").out + bench.olympus("runs").out + " ".join(argv)
    stored = b"".join(path.read_bytes() for path in bench.state.rglob("*") if path.is_file())
    assert "[secret DEPLOY_TOKEN]" in ran["checks"][0]["output"]
    assert "OLYMPUS_API_KEY" not in ran["checks"][0]["output"] and "\x1b" not in shown
    assert not [value for value in (secret, KEY) if value in shown or value.encode() in stored]


def test_checks_are_confined(bench):
    targets = [
        bench.project / "other.txt",
        bench.project / ".git/config",
        bench.state / "mark",
        bench.home / ".gitconfig",
    ]
    bench.write({"targets": "".join(f"{path}\n" for path in targets)})
    attack = 'while read -r path; do ! echo x >> "$path" || exit 1; done < targets; touch ~/.cache/ok'
    assert bench.run(simple_fix(), check=attack).code == 0
