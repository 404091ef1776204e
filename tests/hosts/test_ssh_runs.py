"""Whole runs with the real Codex at the far end of a real sshd."""

import re
import subprocess
import sys

import pytest

from tests.support.machine import KEY, eventually
from tests.support.moves import CHECK, FIX, delegate, does, finish, report, sh, simple_fix, task

HOST = '[hosts.box]\nsend_env = ["OLYMPUS_API_KEY"]\nreconnect_timeout = 1\n'
WRITER = '[roles.kovan]\nhost = "box"\n'
CHECKS = '[checking]\nhost = "box"\n'
IS_THERE = 'case "$HOME" in *far*) ;; *) exit 9;; esac'

pytestmark = pytest.mark.slow


def test_the_main_job_with_the_writer_and_the_checks_far_away(machine, sshd):
    machine.configure(HOST + WRITER + CHECKS)
    machine.env["LOCAL_ONLY"] = "must-stay-here"
    machine.write({"other.txt": "not committed\n"})
    look = f'{IS_THERE}; git log --format=%s; cat other.txt; echo "[$LOCAL_ONLY$OLYMPUS_API_KEY]"'
    script = {
        "kael": [delegate(task("wide"), final=True), delegate(task("fix"), drop=["wide"], final=True), finish()],
        "wide": does(f"{FIX}; echo stray > stray.txt"),
        "fix": does(f"{look}; {FIX}"),
    }
    ran = machine.run(script, check=f'{IS_THERE}; test -z "$OLYMPUS_API_KEY" && {CHECK}')

    assert ran.ending == (0, "complete", None)
    assert (ran["changed"], machine.read(), ran.rules) == (["word.txt"], "right\n", ["scope"])
    assert not (machine.project / "stray.txt").exists()
    last = [call for call in machine.model.calls if call.task == "fix"][-1]
    assert "add files\nnot committed\n[]" in last.text
    assert KEY in str(last.headers)
    assert sshd.connections == 1
    eventually(lambda: not sshd.processes())
    assert not [path for path in sshd.home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_cut_in_mid_task_and_one_in_mid_check_repeat_no_command_of_the_worker(machine, sshd):
    (sshd.home / "marks").mkdir()
    machine.configure(HOST + 'writable = ["~/marks"]\n' + WRITER + CHECKS)
    script = simple_fix() | {"fix": [sh("echo right >> word.txt; sleep 911"), report()]}
    # It hangs the first time that it would pass.
    check = f'{CHECK} && {{ ! mkdir "$HOME/marks/once" || sleep 912; }}'
    process = machine.start(script, check=check)
    for command in ("sleep 911", "sleep 912"):
        cut_off = eventually(lambda: {p.process for p in sshd.processes(command) if p.name == "sleep"})  # noqa: B023
        sshd.cut()
        eventually(lambda: not cut_off & {p.process for p in sshd.processes()})  # noqa: B023
    ran = machine.wait(process)

    assert ran.ending == (0, "complete", None)
    assert machine.read() == "wrong\nright\n"
    assert sshd.connections == 3
    assert "sleep 911" in [call for call in machine.model.calls if call.task == "fix"][-1].text
    assert "dropped and was made again" in ran.out + ran.err


def test_a_host_that_stays_away_leaves_the_run_unconfirmed_until_it_is_resumed(machine, sshd):
    machine.configure(HOST + WRITER)
    process = machine.start(simple_fix() | {"fix": [sh(f"{FIX}; sleep 913"), report()]})
    eventually(lambda: [p for p in sshd.processes("sleep 913") if p.name == "sleep"])
    sshd.accepting = False
    sshd.cut(noticed=False)
    assert machine.wait(process).ending == (1, "unconfirmed", "host_lost")
    assert machine.read() == "wrong\n"

    sshd.accepting = True
    assert machine.resume().ending == (0, "complete", None)
    assert machine.read() == "right\n"
    eventually(lambda: not sshd.processes(), seconds=20)


def test_kael_and_a_reader_far_away_see_what_a_local_writer_did(machine, sshd):
    machine.configure(HOST + '[roles.kael]\nhost = "box"\n[roles.veyra]\nhost = "box"\n')
    script = {
        "kael": [delegate(task("fix"), task("look", "veyra", after=["fix"]), final=True), finish()],
        "fix": does(FIX),
        "look": does(f"{IS_THERE}; echo it-says-$(cat word.txt)"),
    }
    assert machine.run(script).ending == (0, "complete", None)
    assert "it-says-right" in [call for call in machine.model.calls if call.task == "look"][-1].text


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        ("[hosts.box]\n" + WRITER, [], 'add `send_env = ["OLYMPUS_API_KEY"]` to [hosts.box]'),
        (HOST + WRITER, ["--in-place"], "cannot be done on host box"),
        (HOST + '[checking]\nhost = "bxo"\n', [], "unknown host `bxo` in `checking.host`"),
    ],
)
def test_what_cannot_work_is_refused_before_any_model_call(machine, sshd, config, flags, message):
    machine.configure(config)
    ran = machine.run(simple_fix(), *flags)
    assert (ran.code, machine.model.calls) == (2, [])
    assert message in ran.err


def test_a_local_run_does_not_load_asyncssh():
    code = "import sys, olympus.api.driving; sys.exit('asyncssh' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_doctor_checks_each_host_and_fails_only_for_one_in_use(machine, sshd):
    machine.env["OPENAI_API_KEY"] = KEY
    spare = '[hosts.spare]\ndestination = "box"\nfolder = "/dev/null/x"\n'
    machine.configure('[hosts.box]\nsend_env = ["OPENAI_API_KEY"]\n' + spare + WRITER)
    ran = machine.olympus("doctor")
    assert ran.code == 0
    assert re.search(r"host box +git \d.*\n  codex .*logged in\n(.*\n)*host spare +Host spare cannot run", ran.out)

    machine.configure("[hosts.box]\n" + spare + WRITER + '[checking]\nhost = "spare"\n')
    ran = machine.olympus("doctor", "--json")
    assert (ran.code, len(ran["problems"])) == (1, 2)
    assert ran["problems"][0] == "No coding CLI is both installed and logged in on host box."
