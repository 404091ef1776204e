"""Git inside a copy."""

import pytest

from olympus.core.suite_commands import reads_uncommitted_files
from tests.support.moves import CHECK, FIX, delegate, does, finish, report, sh, simple_fix, task


def test_git_shows_the_users_refs_and_a_check_sees_the_change_staged(confined, machine):
    machine.sh("git update-ref refs/remotes/origin/main HEAD; git tag v1; git switch -qc feature")
    machine.commit({"more.txt": "more\n"})
    look = "git rev-parse HEAD main origin/main v1; git branch --show-current; git status --short; git remote"
    staged = """test "$(git diff --cached --name-only | xargs)/$(git diff --name-only main | xargs)" = """
    ran = confined.run(simple_fix(f"{look}; {FIX}"), check=f'{staged}"word.txt/more.txt word.txt" && test $CI = true')
    assert ran.code == 0 and confined.outputs == [machine.sh(f"git checkout -q .; {look}")]


def test_filters_line_endings_and_submodules_are_no_change(confined, machine):
    machine.sh("git clone -q . ../lib && git -c protocol.file.allow=always submodule add -q ../lib lib")
    machine.commit({".gitattributes": "*.bat text eol=crlf\n", "run.bat": "one\r\ntwo\r\n"})
    machine.sh("touch -d '1 minute ago' run.bat; git status")
    assert confined.run(simple_fix(f"{FIX}; git status --short")).code == 0
    assert confined.outputs == [" M word.txt\n"]


def test_a_stash_and_a_commit_outlast_another_task_in_the_same_copy(confined, machine):
    first = [sh(f"git commit -q --allow-empty -m mine; {FIX}; git stash"), report("which?", status="blocked")]
    other = task("other", write=["other.txt"])
    script = {
        "kael": [delegate(task("one")), delegate(other), delegate(task("two", continues="one"), final=True), finish()],
        "one": first,
        "other": does("git stash list; git log -1 --format=%s; echo more >> other.txt"),
        "two": does("git log -1 --format=%s; git stash pop -q"),
    }
    assert confined.run(script)["changed"] == ["other.txt", "word.txt"]
    assert confined.outputs[1:] == ["add files\n", "mine\n"]


def test_blame_works_in_a_partial_clone_and_leaves_it_as_it_was(confined, machine):
    machine.commit({"other.txt": "untouched\nsecond\n"})
    machine.sh("git config uploadpack.allowFilter true")
    # Out of the sandbox's reach, as a remote is that needs the user's login.
    machine.sh(
        f"mkdir ~/.ssh; cp -a .git ~/.ssh/far; git clone -q --filter=blob:none file://{machine.home}/.ssh/far ../part"
    )
    machine.project = machine.root / "part"
    packs = sorted(machine.project.glob(".git/objects/*/*"))
    assert confined.run(simple_fix(f"git blame -s other.txt; {FIX}")).code == 0
    assert confined.outputs[0].startswith("^") and "2) second" in confined.outputs[0]
    assert sorted(machine.project.glob(".git/objects/*/*")) == packs


@pytest.mark.parametrize("prepare", ["rm -rf .git", "rm -rf .git; git init -q"], ids=["no repository", "no commit"])
def test_a_project_without_history_has_its_starting_tree_as_head(confined, machine, prepare):
    machine.sh(prepare)
    assert confined.run(simple_fix(), check=f"git diff HEAD | grep -x +right && {CHECK}").code == 0


@pytest.mark.parametrize("changed", ["--cached", "main...HEAD"])
def test_a_check_of_the_changed_files_sees_those_that_a_branch_has_committed(machine, changed):
    machine.sh("git switch -qc topic")
    machine.commit({"word.txt": "trailing space \n"})
    ran = machine.olympus("verify", "--base", "main", "--check", f"git diff --check {changed}")
    assert ran.code == 1 and "trailing whitespace" in ran.out


def test_only_a_check_that_names_no_commits_has_them_staged():
    staged = ["uv run pre-commit run", "npx lint-staged", "lefthook run pre-commit", "git diff --name-only HEAD -- a"]
    others = ["pre-commit run --from-ref main --to-ref HEAD", "pre-commit run --files $(git diff --name-only main...)"]
    others += ["git diff main HEAD", "git diff HEAD~1", "lint-staged --diff=main", "pytest"]
    assert list(filter(reads_uncommitted_files, staged + others)) == staged
