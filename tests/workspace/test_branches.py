"""What a run on a branch sees, and what the branch holds."""

import shutil

import pytest

from tests.support.moves import CHECK, FIX, simple_fix


def test_the_run_sees_just_what_the_branch_will_hold(fake_harness, machine):
    machine.commit({"local.ini": "shared\n", "retired": "x"})
    machine.write({".env": "KEY=x", "notes/mine": "x", "added": "x", "local.ini": "private\n"})
    machine.sh("git add -N added; git update-index --skip-worktree local.ini; git rm -q --cached retired")
    check = f"{CHECK} && test ! -e .e[n]v -a ! -e notes -a ! -e retired -a -e added && grep shared local.ini"
    ran = fake_harness.run(simple_fix(f"{FIX}; echo more >> local.ini", write=["*"]), check=check, branch="b")
    assert ran.code == 0 and ".env, notes/mine, retired" in ran["notes"][0]
    assert machine.sh("git ls-tree -r --name-only b").split() == ["added", "local.ini", "other.txt", "word.txt"]
    assert "private" not in machine.sh("git log -p b") and machine.read("local.ini") == "private\n"


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_commits_are_signed_as_configured_and_skipped_hooks_are_named(fake_harness, machine):
    machine.write({"hooks/pre-commit": "#!/bin/sh\nexit 1\n"}, machine.home)
    machine.sh(
        "chmod +x ~/hooks/*; git config core.hooksPath '~/hooks'; echo edited > other.txt;"
        "git config gpg.format ssh; git config user.signingkey ~/key; git config commit.gpgsign yes"
    )
    ran = fake_harness.run(simple_fix(), branch="b")
    assert ran.code == 1 and "could not be signed" in ran["summary"] and machine.sh("git branch") == "* main\n"
    machine.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key")
    assert "without your git hooks: pre-commit" in fake_harness.resume()["notes"][-1]
    assert all("gpgsig" in machine.sh(f"git cat-file commit {commit}") for commit in ("b", "b~"))


@pytest.mark.parametrize("checked_out", ["main", "b"])
def test_a_run_from_a_commit_ignores_the_checkout_and_advances_its_branch(fake_harness, machine, checked_out):
    machine.sh(f"git switch -qc b; echo on-b > b.txt; git add .; git commit -qm b; git switch -q {checked_out}")
    machine.write({"other.txt": "uncommitted\n"})
    start = machine.sh("git rev-parse b")
    check = f"{CHECK} && grep on-b b.txt && grep untouched other.txt"
    assert fake_harness.run(simple_fix(), check=check, branch="b", ref="b").code == 0
    assert machine.sh("git rev-parse b~; git diff --name-only b~ b") == f"{start}word.txt\n"
    assert machine.sh("git status --porcelain") == " M other.txt\n"
    machine.sh("git switch -q main")
    assert machine.olympus("undo").code == 0 and machine.sh("git rev-parse b") == start
