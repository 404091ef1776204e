import os
from pathlib import Path

import pytest

from tests.support.moves import CHECK, FIX, report, sh, simple_fix

EVERY_KIND = r"""
printf 'a\r\nb\nc\r\n' > 'sp ace é.txt'; printf '\0\377\1' > data.bin; printf 'x' > "$(printf 'latin\351')"
printf 'x' > 'new
line'; printf 'x' > ./-dash; printf 'x' > ':(glob)*'; mv old.txt moved.txt; rm -r gone; chmod +x run.sh
chmod -x tool.sh
ln -s word.txt link; rm was-link; echo file > was-link; rm was-file; mkdir was-file; echo in > was-file/in
rm -r was-folder; echo file > was-folder; printf 'two\r\n' >> dos.txt; echo more >> private.txt
"""
BEFORE = {
    "old.txt": "moves\n",
    "gone/deep/file": "x",
    "run.sh": "",
    "tool.sh": "",
    "was-file": "x",
    "was-folder/in": "x",
}
BEFORE |= {"dos.txt": "one\r\n", "private.txt": "mine\n", ".gitattributes": "* text=auto eol=lf\n"}


def contents(root, skip=(".git",)):
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in skip]
        for path in (os.path.join(folder, name) for name in files + folders):
            data = os.readlink(path) if os.path.islink(path) else os.path.isdir(path) or Path(path).read_bytes()
            found[os.path.relpath(path, root)] = (os.lstat(path).st_mode, data)
    return found


def user_meanwhile(machine, edit, command=FIX, **fields):
    return simple_fix(**fields) | {"fix": [sh(command, before=lambda: machine.sh(edit)), report()]}


def test_every_kind_of_change_arrives_and_leaves_byte_for_byte(fake_harness, machine):
    machine.write(BEFORE)
    machine.sh("chmod +x tool.sh; chmod 600 private.txt; ln -s word.txt was-link; git add -A; git commit -qm more")
    machine.sh(f"cp -a . ../expected; cd ../expected; {EVERY_KIND}")
    before, git_before = contents(machine.project), contents(machine.project / ".git")
    assert fake_harness.run(simple_fix(EVERY_KIND, write=["**"]), check="true").code == 0
    assert contents(machine.project) == contents(machine.root / "expected")
    assert contents(machine.project / ".git") == git_before
    assert machine.olympus("undo").code == 0 and contents(machine.project) == before
    assert machine.olympus("undo").code == 1


def test_a_project_large_enough_to_be_packed_keeps_its_bytes(fake_harness, machine):
    machine.write({f"many/{number}.txt": f"{number}\r\n" for number in range(1100)} | {".gitattributes": "* text\n"})
    assert fake_harness.run(simple_fix("cp many/7.txt word.txt"), check="cmp many/7.txt word.txt").code == 0
    assert (machine.project / "word.txt").read_bytes() == b"7\r\n"
    assert list(machine.state.glob("projects/*/store.git/objects/pack/*.pack"))


def test_staged_unstaged_and_untracked_work_is_seen_and_spared(fake_harness, machine):
    machine.sh(
        "echo stashed > other.txt; git stash -q; echo staged > other.txt; git add other.txt;"
        "echo r > other.txt; echo ight > new"
    )
    git_before = contents(machine.project / ".git")
    assert (
        fake_harness.run(
            simple_fix("cat other.txt new | tr -d '\\n' > word.txt; git stash -q; git stash pop; git tag mine")
        ).code
        == 0
    )
    assert contents(machine.project / ".git") == git_before and machine.read("other.txt") == "r\n"


@pytest.mark.parametrize(
    "prepare",
    [
        "rm -rf .git",
        "rm -rf .git; git init -q",
        "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm a",
    ],
)
def test_a_plain_folder_and_an_unusual_repository_work(fake_harness, machine, prepare):
    machine.sh(prepare)
    assert fake_harness.run(simple_fix(f"git status --short && git log && {FIX}")).code == 0


def test_an_edit_during_the_run_is_merged_and_checked_again(fake_harness, machine):
    machine.commit({"word.txt": "wrong\n\n\n\nend\n"})
    fix = "sed -i s/wrong/right/ word.txt"
    assert fake_harness.run(user_meanwhile(machine, "echo mine >> word.txt", fix)).code == 0
    assert machine.read() == "right\n\n\n\nend\nmine\n"
    assert machine.olympus("undo").code == 0 and machine.read() == "wrong\n\n\n\nend\nmine\n"
    ran = fake_harness.run(user_meanwhile(machine, "touch breaks", fix), check=f"{CHECK} && test ! -e breaks")
    assert ran.code == 1 and "right" not in machine.read()


@pytest.mark.parametrize(
    "edit",
    [
        "echo mine > word.txt",
        "rm word.txt",
        "git switch -qc other",
        "echo new > .git/info/exclude; echo mine > new",
        "mkdir new; touch new/a",
    ],
)
def test_on_a_conflict_nothing_is_written(fake_harness, machine, edit):
    seen = []
    script = simple_fix(write=["**"])
    script["fix"] = [
        sh(f"{FIX}; echo theirs > new", before=lambda: (machine.sh(edit), seen.append(contents(machine.project)))),
        report(),
    ]
    assert fake_harness.run(script).ending == (1, "blocked", "conflict")
    assert [contents(machine.project)] == seen and "+right" in machine.olympus("diff").out


def test_a_delivery_that_fails_half_way_is_taken_back(fake_harness, machine, monkeypatch):
    link, before = os.link, contents(machine.project)

    def failing(source, target, **how):
        if str(target) == str(machine.project / "word.txt") and source.suffix == ".new":
            raise PermissionError(13, "Permission denied")
        link(source, target, **how)

    monkeypatch.setattr(os, "link", failing)
    assert fake_harness.run(simple_fix(f"{FIX}; rm other.txt; mkdir a; touch a/b", write=["**"])).code == 1
    assert contents(machine.project) == before
    monkeypatch.undo()
    assert fake_harness.resume().code == 0 and machine.read() == "right\n"


def test_undo_writes_nothing_where_a_later_edit_is_in_the_way(fake_harness, machine):
    fake_harness.run(simple_fix())
    machine.write({"word.txt": "later\n"})
    undone = machine.olympus("undo")
    assert (undone.code, machine.read()) == (1, "later\n") and "word.txt" in undone.err


def test_unmerged_work_can_be_applied_but_not_to_protected_paths(fake_harness, machine):
    fake_harness.run(simple_fix(f"{FIX}; echo wider > other.txt; touch .env"))
    machine.sh("git commit -q --amend -m rewritten; git reflog expire --expire=now --all; git gc -q --prune=now")
    applied = machine.olympus("apply")
    assert applied.code == 0 and ".env" in applied.out
    assert machine.sh("git status --porcelain") == " M other.txt\n M word.txt\n"
    assert "already" in machine.olympus("apply").out


def test_a_branch_has_the_change_on_top_of_the_users_own_edits(fake_harness, machine):
    machine.commit({".gitattributes": "*.txt text\n"})
    machine.write({"other.txt": "uncommitted\n", "note": "untracked\n"})
    before = contents(machine.project)
    ran = fake_harness.run(simple_fix(r"printf 'right\r\n' > word.txt"), check="grep right word.txt", branch="fix/word")
    assert (ran.code, ran["branch"]) == (0, "fix/word") and ": note." in ran["notes"][0]
    assert "edits to other.txt are in a parent commit" in ran["notes"][1]
    assert contents(machine.project) == before and machine.sh("git branch --show-current") == "main\n"
    assert (
        machine.sh("git diff --name-only fix/word~ fix/word; git diff --name-only main fix/word~")
        == "word.txt\nother.txt\n"
    )
    assert machine.sh("git cat-file -s fix/word:word.txt; git fsck --no-dangling") == "6\n"
    assert machine.olympus("undo").code == 0 and machine.sh("git branch") == "* main\n"
