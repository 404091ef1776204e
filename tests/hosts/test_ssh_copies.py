"""Trees out and changes back, against a real sshd."""

import os
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from olympus.core.config import HostConfig, WorkspaceConfig
from olympus.hosts.local import LocalHost
from olympus.workspace.checkout import Checkout
from olympus.workspace.copies.local import LocalCopies
from olympus.workspace.copies.remote import RemoteCopies
from olympus.workspace.project import find_project

MESS = r"""
printf 'one\r\ntwo\n' > crlf.txt; echo '* text eol=lf' > .gitattributes
printf '\0\377' > "$(printf 'odd \n"\351')"; ln -s word.txt link; chmod +x word.txt
mkdir -p build __pycache__; echo x > build/out; echo x > __pycache__/a.pyc
git init -q 'né sted'; git init -q 'né sted/inner'; echo a > 'né sted/a'; echo b > 'né sted/inner/b'
rm other.txt; git init -q other.txt; echo c > other.txt/c
git config core.fsmonitor "touch $PWD/hook-ran"
"""


@pytest.fixture
def visit(machine, sshd, definitions):
    """What one run does with the host."""

    @asynccontextmanager
    async def opened():
        project = find_project(machine.project, machine.state)
        project.prepare()
        checkout = Checkout(project, definitions.policy.paths.litter)
        checkout.open()
        local = LocalCopies(checkout, LocalHost(machine.state), definitions.policy.paths, WorkspaceConfig())
        remote, tree = RemoteCopies(local, "box", HostConfig(), lambda warning: None), checkout.snapshot()
        try:
            await remote.host.connect()
            await remote.open(tree)
            yield remote, tree
        finally:
            await remote.close()
            await local.close()

    return opened


def work(machine, copy, script):
    return subprocess.run(script, shell=True, cwd=copy.path, env=machine.env, check=True, capture_output=True).stdout


async def test_a_far_copy_is_read_just_as_a_local_one_and_is_reset_whole(machine, visit):
    machine.commit({".gitignore": "build/\n"})
    machine.sh("git tag -a v1 -m one")
    async with visit() as (remote, tree), remote.lend("work") as far, remote.local.lend("work") as near:
        seen = []
        for copy in (far, near):
            await copy.reset(tree)
            history = work(machine, copy, "git log --format='%H %s'; git describe; git status --short; git remote")
            work(machine, copy, MESS)
            seen.append((history, await copy.capture(), await copy.ignored(["build/out", "build/none"])))
        assert seen[0] == seen[1]
        assert b"add files\nv1\n" in seen[0][0]
        assert seen[0][2] == ["build/out"]
        changed = {change.path for change in remote.local.checkout.store.differences(tree, seen[0][1])}
        assert {"crlf.txt", "link", "word.txt", "né sted/inner/b", "other.txt/c"} <= changed
        assert not Path(far.path, "hook-ran").exists()

        await far.reset(tree, keep_ignored=True)
        assert Path(far.path, "build/out").exists()
        await far.reset(tree)
        assert sorted(os.listdir(far.path)) == [".git", ".gitignore", "other.txt", "word.txt"]
        assert await far.capture() == tree


async def test_only_what_is_new_travels_even_after_history_is_rewritten(machine, sshd, visit):
    size = 400_000
    machine.commit({"big.bin": os.urandom(size)} | {f"many/{number}": str(number) for number in range(120)})

    async def traffic(word):
        before = sshd.bytes_sent
        async with visit() as (remote, tree), remote.lend("work") as copy:
            await copy.reset(tree)
            assert work(machine, copy, "git log -1 --format=%H HEAD").decode() == machine.sh("git rev-parse HEAD")
            work(machine, copy, f"echo {word} >> word.txt")
            assert f"+{word}".encode() in remote.local.checkout.store.patch(tree, await copy.capture())
        return sshd.bytes_sent - before

    assert size < await traffic("first") < size * 1.5
    machine.commit({"new.txt": "new\n"})
    assert await traffic("second") < size / 8
    machine.sh("git commit -q --amend -m other && git reflog expire --expire=now --all && git gc -q --prune=now")
    await traffic("third")


async def test_a_shallow_clone_works_and_dependencies_are_installed_rather_than_sent(machine, visit, definitions):
    machine.commit({".gitignore": "node_modules\n.env\n", "package.json": "{}", "package-lock.json": "{}"})
    machine.commit({"tests/fixture/package.json": "{}"})
    machine.sh('git clone -q --depth 1 "file://$PWD" ../shallow && rm -rf .git && mv ../shallow/.git .')
    machine.write({"node_modules/left-pad/index.js": "", ".env": "SECRET=1"})
    async with visit() as (remote, tree), remote.lend("check") as copy:
        await copy.reset(tree)
        assert work(machine, copy, "git rev-list --count HEAD") == b"1\n"
        assert {"node_modules", ".env"}.isdisjoint(os.listdir(copy.path))
        installs = await copy.installs(await copy.missing_dependencies(), definitions.policy.installers)
        assert installs == [(".", "npm ci --no-audit --no-fund")]
