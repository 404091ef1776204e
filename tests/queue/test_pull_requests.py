"""From issue to pull request and on, with the real `gh`, git and Codex, and the stand-in for GitHub."""

import json

import pytest

from tests.support.github import Answer
from tests.support.machine import eventually
from tests.support.moves import report, sh, simple_fix

pytestmark = pytest.mark.slow


def test_an_issue_becomes_a_pull_request_and_feedback_becomes_commits(machine, github, cli):
    machine.with_review()
    main, branch = github.git("rev-parse", "main"), "olympus/issue-1"
    github.add_issue("create alder", label="auto")
    github.add_issue("create weeds", author="stranger", label="auto", by="stranger")
    flags = ["--label", "auto", "--pr", "--watch", "--poll", "0.3", "--follow-ups", "2"]
    watching = cli.start(*flags, "--notify", "echo $OLYMPUS_GOAL_ID $OLYMPUS_GOAL_STATUS >> ../told")

    def answers():
        return [c for c in github.lists[f"issues/{number}/comments"] if c["user"]["login"] == "owner"]

    (number,) = eventually(lambda: list(github.pulls))
    pull = github.pulls[number]
    assert (pull["title"], pull["base"]["ref"]) == ("added alder", "main")
    assert "Closes #1." in pull["body"] and "test -f alder" in pull["body"] and "Vera" in pull["body"]

    github.comment(f"issues/{number}/comments", "create weeds", "stranger")
    github.add_job(github.git("rev-parse", branch), "tests", "failure", "please create birch\n##[error]exit code 1")
    eventually(lambda: len(answers()) == 1)

    # A person pushes to the branch too, and then comments.
    machine.sh(
        f"git clone -qb {branch} {github.bare} ../theirs && cd ../theirs && git commit -qm by-hand --allow-empty"
    )
    machine.sh("git -C ../theirs push -q")
    github.comment(f"pulls/{number}/comments", "create cedar", path="alder", line=1)
    eventually(lambda: len(answers()) == 2)
    log = github.git("log", "--format=%s", f"main..{branch}").split("\n")
    assert log == ["added cedar", "by-hand", "added birch", "added alder"]
    assert "test -f alder" in answers()[1]["body"]

    github.comment(f"issues/{number}/comments", "create damson")
    eventually(lambda: "issue-1-4 stopped" in machine.read("../told"))
    watching.terminate()
    ended = machine.wait(watching)
    assert [goal["status"] for goal in json.loads(ended.out)] == ["complete"] * 3 + ["stopped"]
    assert "Issue 2 was left out" in ended.err and not any("weeds" in call.text for call in machine.model.calls)
    assert (len(github.pulls), github.git("rev-parse", "main")) == (1, main)


def test_a_kill_at_each_step_opens_no_second_pull_request(machine, github, cli):
    cli.add("alder", "--pr")
    running, steps = [], []

    def kill_once(step):
        if step not in steps:
            steps.append(step)
            running[-1].kill()
            running[-1].wait()

    def before(method, path):
        if (step := ("before", method, path)) not in steps:
            kill_once(step)
            raise Answer(500, {"message": "The request was never carried out."})

    # The remote's own hooks mark the two moments of the push.
    for hook in ("pre-receive", "post-receive"):
        mark = machine.root / hook
        script = f"#!/bin/sh\n[ -e {mark} ] && exit\ntouch {mark}\nkill -9 $(cat {machine.root}/pid)\nexit 1\n"
        machine.write({f"hooks/{hook}": script}, github.bare)
        (github.bare / "hooks" / hook).chmod(0o755)
    github.before, github.after = before, lambda method, path: method == "POST" and kill_once(("after", method, path))
    while not running or running[-1].returncode == -9:
        running.append(cli.start())
        (machine.root / "pid").write_text(str(running[-1].pid))
        machine.wait(running[-1])
    assert (running[-1].returncode, len(running), len(steps)) == (0, 7, 4)
    assert [pull["html_url"] for pull in github.pulls.values()] == [cli.goals()["alder"]["pull_request"]]
    assert (github.git("rev-list", "--count", "main..olympus/alder"), len(machine.model.calls)) == ("1", 3)
    assert github.lists["issues/1/comments"] == []


def test_a_pull_request_that_failed_is_opened_by_resume_and_holds_no_uncommitted_edit(machine, github):
    machine.write({"other.txt": "private\n"})

    def refuse(method, _):
        if method == "POST":
            raise Answer(403, {"message": "Resource not accessible by personal access token"})

    github.before = refuse
    first = machine.run(simple_fix(), "--pr")
    assert first.ending == (1, "complete", None) and "not accessible" in first["unpublished"]
    github.before, spent = lambda *_: None, len(machine.model.calls)
    second = machine.resume()
    assert (second.code, second["pull_request"], len(machine.model.calls)) == (0, github.pulls[1]["html_url"], spent)
    assert github.git("diff", "--name-only", "main", second["branch"]) == "word.txt"
    assert "uncommitted edits are not in it" in " ".join(second["notes"])
    assert json.loads(machine.olympus("runs", "--json").out)[0]["status"] == "complete"


def test_a_follow_up_neither_overwrites_others_commits_nor_reopens_a_closed_pull_request(machine, github):
    first = machine.run(simple_fix(), "--pr", "--branch", "topic")
    machine.sh(f"git clone -qb topic {github.bare} ../theirs")

    def push_by_hand():
        machine.sh("cd ../theirs && git commit -qm by-hand --allow-empty && git push -q")

    script = simple_fix(write=["other.txt"]) | {"fix": [sh("echo more > other.txt", before=push_by_hand), report()]}
    overtaken = machine.run(script, "--pr", "--continue", first["run"])
    assert (overtaken.code, github.git("log", "-1", "--format=%s", "topic")) == (1, "by-hand")
    assert "rejected" in overtaken["unpublished"]
    assert "different commits here and on origin" in machine.run(script, "--pr", "--continue", first["run"]).err

    assert machine.olympus("undo", overtaken["run"]).code == 0
    github.pulls[1]["state"] = "closed"
    refused = machine.run(script, "--pr", "--continue", first["run"])
    assert (refused.code, machine.model.calls) == (2, []) and "pull/1 is closed" in refused.err


def test_without_gh_nothing_is_spent_and_another_forge_only_gets_the_branch(machine):
    (machine.root / "programs").mkdir()
    machine.sh(f"cp -P {machine.env['PATH']}/* ../programs && rm -f ../programs/gh")
    machine.env["PATH"] = str(machine.root / "programs")
    machine.sh("git clone -q --bare . ../origin.git && git remote add origin https://github.com/acme/shop.git")
    machine.sh(f"git config url.{machine.root}/origin.git.insteadOf https://github.com/acme/shop.git")
    refused = machine.run(simple_fix(), "--pr")
    assert (refused.code, machine.model.calls) == (2, []) and "`gh` is not installed" in refused.err

    machine.sh(f"git remote set-url origin {machine.root}/origin.git")
    pushed = machine.run(simple_fix(), "--pr", "--branch", "topic")
    assert (pushed.code, pushed["pull_request"]) == (0, None) and "not on GitHub" in " ".join(pushed["notes"])
    assert machine.sh("git -C ../origin.git show topic:word.txt") == "right\n"
