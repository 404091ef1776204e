"""A sync that finds nothing changed is skipped, so every kind of change has to be noticed."""

import subprocess
import time

import pytest

from olympus.workspace.copies.dependency_sync import DependencySync

CHANGES = [
    "cp -p {0}/a/deps/x/file was && echo b > {0}/a/deps/x/file && touch -r was {0}/a/deps/x/file",
    "rm {0}/a/deps/x/file",
    "touch {0}/a/deps/x/new",
    "chmod +x {0}/a/deps/x/file",
    "mv {0}/a {0}/c && mv {0}/b {0}/a && mv {0}/c {0}/b",
]


@pytest.mark.parametrize("side", ["root", "copy"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_on_either_side_is_put_right(tmp_path, side, change):
    def sh(command):
        time.sleep(0.02)  # A tick of the file system's clock.
        subprocess.run(command, shell=True, cwd=tmp_path, check=True)
        time.sleep(0.02)

    def sync():
        walked = []
        DependencySync(
            tmp_path / "root", tmp_path / "copy", f"{tmp_path}/copy", tmp_path / "stamps", lambda: walked.append(1)
        ).sync(entries)
        return bool(walked)

    def contents(folder):
        files = (path for path in folder.rglob("*") if path.is_file())
        return {path.relative_to(folder): (path.read_text(), path.stat().st_mode) for path in files}

    entries = ["a/deps", "b/deps"]
    sh("mkdir -p copy root/a/deps/x root/b/deps/x; echo a > root/a/deps/x/file; touch root/b/deps/x/other")
    assert [sync(), sync()] == [True, False]

    sh(change.format(side))

    assert sync()
    assert contents(tmp_path / "copy") == contents(tmp_path / "root")
