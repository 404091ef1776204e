"""`--continue`: sessions, checks and the branch go on from an earlier run."""

import pytest

from olympus.core.errors import UsageError
from tests.support.moves import CHECK, FIX, GOAL, approve, delegate, does, finish, report, sh, simple_fix, task

OTHER = "grep -qx more other.txt"


def more(command="echo more > other.txt", **others):
    kael = [delegate(task("more", write=["*.txt"]), final=True), finish("failed")]
    return {"kael": kael, "more": does(command), **others}


def follow(fake_harness, first, script, **fields):
    return fake_harness.run(script, goal="change other.txt too", check=OTHER, continues=first["run"], **fields)


def test_a_follow_up_keeps_the_sessions_and_checks_and_adds_a_commit(machine, fake_harness):
    machine.with_review()
    first = fake_harness.run(simple_fix(), branch="topic")
    sessions = {heard.role: heard.session for heard in fake_harness.heard}
    machine.write({"other.txt": "the user's own edit\n"})
    second = follow(fake_harness, first, more())
    assert (second.code, second["branch"], second["changed"]) == (0, "topic", ["other.txt"])
    assert [check["command"] for check in second["checks"]] == [OTHER, CHECK]
    assert {
        heard.role: heard.session == sessions[heard.role] for heard in fake_harness.heard if GOAL in heard.text
    } == {
        "kael": True,
        "kovan": True,
        "vera": False,
    }
    assert machine.sh("git rev-list --count main..topic; git show topic:word.txt topic:other.txt") == "2\nright\nmore\n"
    assert machine.olympus("undo").code == 0
    assert machine.sh("git rev-list --count main..topic") == "1\n"


def test_a_branch_that_is_checked_out_moves_with_its_files(machine, fake_harness):
    first = fake_harness.run(simple_fix(), branch="topic")
    machine.sh("git switch -q topic")
    machine.write({"word.txt": "being edited\n", "other.txt": "in the way\n"})
    blocked = follow(fake_harness, first, more())
    assert (blocked["status"], machine.read("other.txt")) == ("blocked", "in the way\n")
    machine.sh("git checkout -q other.txt")
    assert fake_harness.resume().code == 0
    assert (machine.read("other.txt"), machine.sh("git status --porcelain")) == ("more\n", " M word.txt\n")


@pytest.mark.parametrize(
    ("review", "vera", "code"),
    [(False, approve(), 1), (True, approve(), 1), (True, report(verdict="approve", withdraw=[CHECK]), 0)],
)
def test_only_vera_can_retire_an_earlier_check_and_only_by_name(machine, fake_harness, review, vera, code):
    first = fake_harness.run({**simple_fix(), "kael": [delegate(task("fix"), final=True, checks=[CHECK])]}, check=None)
    if review:
        machine.with_review()
    second = follow(fake_harness, first, more("echo more > other.txt; echo new > word.txt", vera=[vera]))
    assert (second.code, machine.read()) == (code, "right\n" if code else "new\n")
    if not code:
        assert "Vera retired it" in second["summary"]
        third = fake_harness.run(simple_fix("echo newer > word.txt"), check=None, continues=second["run"])
        assert (third.code, [check["command"] for check in third["checks"]]) == (0, [OTHER])


def test_a_follow_up_of_a_failed_run_must_still_pass_the_users_check(machine, fake_harness):
    first = fake_harness.run({"kael": [finish("failed")]}, branch="topic")
    assert follow(fake_harness, first, more()).code == 1
    assert follow(fake_harness, first, more(f"echo more > other.txt; {FIX}"))["branch"] == "topic"


def test_a_follow_up_whose_branch_is_gone_is_refused(machine, fake_harness):
    first = fake_harness.run(simple_fix(), branch="topic")
    machine.sh("git merge -q topic && git branch -qd topic")
    with pytest.raises(UsageError, match=r"topic of run .* is gone"):
        follow(fake_harness, first, more())
    assert follow(fake_harness, first, more(), branch="next")["branch"] == "next"


@pytest.mark.slow
@pytest.mark.parametrize("harness", ["codex", "claude", "pi", "opencode"])
def test_the_writer_remembers_its_earlier_work_on_a_real_harness(machine, harness):
    machine.use(harness)
    first = machine.run({**simple_fix(), "fix": [sh(f"{FIX}; echo learned-$((6 * 7))"), report()]}, "--branch", "topic")
    second = machine.run(more(), "--continue", first["run"], goal="change other.txt too", check=OTHER)
    assert second.code == 0 and "learned-42" in machine.model.calls_by("more")[0].text


def test_a_follow_up_does_not_publish_the_uncommitted_edits_on_its_branch(machine, fake_harness):
    machine.sh("git clone -q --bare . ../origin.git && git remote add origin ../origin.git")
    machine.write({"other.txt": "private\n"})
    first = fake_harness.run(simple_fix(), branch="topic")
    with pytest.raises(UsageError, match="edits that you had not committed"):
        follow(fake_harness, first, more(), pr=True)
    machine.sh("git push -q origin topic")
    assert follow(fake_harness, first, more(), pr=True).code == 0
    assert machine.sh("git -C ../origin.git show topic:other.txt") == "more\n"
