"""Whenever the user saves during a write, the save is in the checkout afterwards, or is kept and reported."""

import os
import shutil
import subprocess
from contextlib import nullcontext, suppress
from itertools import count

import pytest

from olympus.core.errors import Conflict
from olympus.workspace import delivery
from olympus.workspace.checkout import Checkout
from olympus.workspace.project import Project

BEFORE = {"a": "old a", "gone": "old", "deep/b": "old b", "folder/in": "old"}
AFTER = {"a": "new a", "added": "new", "deep/b": "new b", "folder": "now a file"}


class Killed(BaseException):
    pass


def fill(root, files):
    shutil.rmtree(root, ignore_errors=True)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def found(root):
    return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def trees(tmp_path):
    root = tmp_path / "project"
    (tmp_path / "state").mkdir()
    checkout = Checkout(Project(root, root, None, tmp_path / "state"), [".olympus-delivery/"])
    checkout.open()
    fill(root, AFTER)
    after = checkout.snapshot()
    fill(root, BEFORE)
    return checkout, checkout.snapshot(), after


def at_step(monkeypatch, number, act):
    """Acts just before that rename or link. Returns a list that is no longer empty once it has."""
    steps, acted = count(), []

    def watched(call):
        def step(*arguments, **how):
            if next(steps) == number:
                acted.append(number)
                act()
            return call(*arguments, **how)

        return step

    for name in ("rename", "link"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))
    return acted


@pytest.mark.parametrize("name", ["a", "added", "gone"])
@pytest.mark.parametrize("how", ["overwrite", "rename over", "held open"])
def test_a_save_at_any_step_is_never_lost(trees, monkeypatch, name, how):
    checkout, before, after = trees
    root = checkout.project.root
    for number in count():
        fill(root, BEFORE)
        with open(root / name, "a") if how == "held open" and name in BEFORE else nullcontext() as held:

            def save(held=held):
                if held:
                    print("mine", file=held, end="", flush=True)
                elif how == "rename over":
                    (root / "swap").write_text("mine")
                    os.replace(root / "swap", root / name)
                else:
                    (root / name).write_text("mine")

            with monkeypatch.context() as patch:
                acted = at_step(patch, number, save)
                try:
                    delivery.write(checkout, before, after)
                    expected, said = AFTER, ""
                except Conflict as conflict:
                    expected, said = BEFORE, str(conflict)
        if not acted:
            break
        files = found(root)
        assert files.pop(name).endswith("mine")
        others = {path: text for path, text in files.items() if path not in said or ".olympus-kept" not in path}
        assert others == {path: text for path, text in expected.items() if path != name}
    assert number > 8 and found(root) == AFTER


def test_a_write_that_is_killed_at_any_step_is_found_whole_or_taken_back(trees, monkeypatch):
    checkout, before, after = trees
    root = checkout.project.root

    def kill():
        raise Killed

    for number in count():
        fill(root, BEFORE)
        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(delivery, "_clear", lambda *_: None)
            acted = at_step(patch, number, kill)
            delivery.write(checkout, before, after)
        delivery.clear_up(checkout)
        assert (delivery.settle(checkout, before, after), found(root)) == ((False, BEFORE) if acted else (True, AFTER))
        assert not list(root.rglob(".olympus*"))
        if not acted:
            break


def test_a_write_reaches_a_folder_on_another_mount(trees):
    checkout, before, after = trees
    deep = checkout.project.root / "deep"
    if subprocess.run(["mount", "--bind", deep, deep], capture_output=True).returncode:
        pytest.skip("mounting needs root")
    try:
        delivery.write(checkout, before, after)
        assert found(checkout.project.root) == AFTER
    finally:
        subprocess.run(["umount", "--lazy", deep], check=True)


def test_a_kill_while_a_write_is_being_taken_back_leaves_no_file_missing(trees, monkeypatch):
    checkout, before, after = trees

    def kill():
        raise Killed

    for number in count():
        fill(checkout.project.root, BEFORE)
        with monkeypatch.context() as patch, suppress(Killed, delivery.SavedMeanwhile):
            patch.setattr(delivery, "_clear", lambda *_: None)
            patch.setattr(delivery.Replacement, "replaced_what_was_read", lambda _: False)
            acted = at_step(patch, number, kill)
            delivery.write(checkout, before, after)
        delivery.clear_up(checkout)
        expected = AFTER if delivery.settle(checkout, before, after) else BEFORE
        assert found(checkout.project.root) == expected
        if not acted:
            break
