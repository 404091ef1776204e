"""What each role is told of the checks and of a reproduction, over a review and a repair."""

from tests.support.machine import MODEL
from tests.support.moves import CHECK, FIX, approve, delegate, does, reject, simple_fix, task

SCRIPT = "# A reproduction is often a script of several lines, like this one.\ngrep -q more word.txt"


def test_each_role_reads_a_reproduction_once_and_the_user_gets_one_line(fake_harness, machine):
    machine.with_review()
    again = delegate(task("again", continues="fix"), final=True)
    script = simple_fix() | {"again": does("echo more >> word.txt"), "vera": [reject(reproduction=SCRIPT), approve()]}
    ran = fake_harness.run(script | {"kael": [script["kael"][0], again]})
    told = [fake_harness.heard_by(role)[-1].text for role in ("kael", "kovan", "vera")]
    assert ran.code == 0 and [text.count("grep -q more") for text in told] == [1, 1, 1]
    assert "fails now" not in told[-1]
    (line,) = (line for line in ran["shown"] if "reproduction" in line)
    assert line.endswith("failed before the repair and passes now.") and "\n" not in line


def test_a_test_command_that_cannot_start_is_named_with_its_program_and_left_to_the_reviewer(fake_harness, machine):
    machine.with_review()
    machine.commit({"Makefile": "test:\n\tabsent-runner --all\n"})
    ran = fake_harness.run({"kael": [delegate(task("fix"), final=True)], "fix": does(FIX)}, check=None)
    assert "the program absent-runner is missing" in ran["unverified"][0] and "Install it" in ran["unverified"][0]
    assert "run the project's tests yourself" in fake_harness.heard_by("vera")[0].text


def test_a_check_that_passed_before_is_not_said_to_have_failed_without_the_new_tests(fake_harness, machine):
    machine.commit({"tests/old.sh": "true\n"})
    script = simple_fix(f"{FIX} && echo 'grep -q right word.txt' > tests/word.sh", write=["**"])
    ran = fake_harness.run(script, check="cat tests/*.sh | sh -e")
    assert ran["shown"] == ["`cat tests/*.sh | sh -e`, with the change's tests, fails on the old code and passes now."]


def test_under_verify_kael_and_the_writer_are_told_of_the_users_change(machine):
    machine.write({"word.txt": "almost\n"})
    machine.model.load({"kael": [delegate(task("fix"), final=True)], "fix": does(FIX)})
    route = "--harness", "codex", "--model", MODEL, "--base-url", machine.model.url
    assert machine.olympus("verify", "--fix", "--check", CHECK, *route).code == 0
    kael, writer = machine.model.calls[:2]
    assert "already has a change to word.txt" in kael.text
    assert f"`git diff {machine.sh('git rev-parse HEAD^{tree}').strip()}`" in writer.text
