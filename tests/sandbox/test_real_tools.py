"""Projects of each kind, on their real tools, run by an ordinary user through Codex.

A fix completes, a break does not, and the user's home and checkout are otherwise as they were.
"""

import os
import shutil
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from olympus.hosts.local import bundled
from tests.support import machine as machines
from tests.support import tools
from tests.support.bubblewrap import olympus_with, without_overlays
from tests.support.moves import delegate, does, finish, task

pytestmark = pytest.mark.slow

PYTHON = {
    "src/calc/__init__.py": "def add(a, b):\n    return a - b\n",
    "t.py": "import calc\nassert calc.add(2, 3) == 5\n",
}
PROJECT = '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.9"\n'
NODE = {
    "calc/package.json": '{"name": "calc", "version": "1.0.0"}',
    "calc/index.js": "module.exports = (a, b) => a - b\n",
    "t.js": "process.exit(require('calc')(2, 3) === 5 ? 0 : 1)\n",
}
WORKSPACE = '{"name": "all", "private": true, "workspaces": ["calc"], "dependencies": {"calc": "workspace:*"}}'
CMAKE = "cmake -S . -B build && cmake --build build && build/app"


def use(machine, *names):
    for name in names:
        if name in tools.PINS:
            machine.use(name)
        elif found := shutil.which(name, path=f"{Path(sys.executable).parent}:{os.environ['PATH']}"):
            (folder := machine.root / "programs").mkdir(exist_ok=True)
            (folder / name).symlink_to(found)
            machine.env["PATH"] = f"{folder}:{machine.env['PATH']}"
        else:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    machine.harness = "codex"


def uv(machine):
    use(machine, "uv")
    machine.env |= {"UV_OFFLINE": "1", "UV_PYTHON": sys._base_executable}
    machine.write(
        PYTHON | {"pyproject.toml": PROJECT + '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'}
    )
    return "src/calc/__init__.py", "uv sync", "uv run python t.py"


def poetry(machine):
    """With its environment under the home folder, named after the project's path."""
    use(machine, "poetry")
    machine.write(
        PYTHON | {"pyproject.toml": PROJECT + '[tool.poetry]\npackages = [{include = "calc", from = "src"}]\n'}
    )
    return "src/calc/__init__.py", "poetry install", "poetry run python t.py"


def conda(machine):
    """With the project installed into an environment that only the check names."""
    use(machine, "micromamba", "conda-python")
    env = tools.ROOT / "conda-python/env"
    machine.write(PYTHON)
    install = (
        f'site=$(micromamba run -p {env} python -m site --user-site); mkdir -p $site; echo "$PWD/src" > $site/calc.pth'
    )
    return "src/calc/__init__.py", install, f"micromamba run -p {env} python t.py"


def tox(machine):
    use(machine, "tox")
    settings = "[testenv]\nskip_install = true\nset_env = PYTHONPATH={tox_root}/src\ncommands = python t.py\n"
    machine.env["VIRTUALENV_NO_PERIODIC_UPDATE"] = "1"
    machine.write(PYTHON | {"tox.ini": settings})
    return "src/calc/__init__.py", "tox -e py --notest", "tox -e py"


def pnpm(machine):
    use(machine, "pnpm")
    machine.env |= {"npm_config_update_notifier": "false", "pnpm_config_update_notifier": "false"}
    machine.write(NODE | {"package.json": WORKSPACE, "pnpm-workspace.yaml": "packages: [calc]\n"})
    return "calc/index.js", "pnpm install --offline", "pnpm exec node t.js"


def yarn(machine):
    """With Plug'n'Play, so that there is no node_modules."""
    use(machine, "yarn")
    machine.env |= {"YARN_ENABLE_TELEMETRY": "0", "YARN_ENABLE_NETWORK": "0"}
    machine.write(NODE | {"package.json": WORKSPACE, "yarn.lock": ""})
    return "calc/index.js", "yarn install", "yarn node t.js"


def cargo(machine, target="target"):
    use(machine, "cargo", "rustc")
    machine.env |= {
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        "CARGO_TARGET_DIR": target,
    }
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    machine.write({"../lib/Cargo.toml": package.format("lib"), "../lib/src/lib.rs": "pub const SUM: i32 = 5;\n"})
    machine.write({"Cargo.toml": package.format("calc") + '[dependencies]\nlib = { path = "../lib" }\n'})
    machine.write({"src/main.rs": "fn main() { let (a, b) = (2, 3); assert_eq!(a - b, lib::SUM) }\n"})
    return "src/main.rs", "cargo build --offline", "cargo run --offline"


def cargo_with_a_shared_target(machine):
    return cargo(machine, f"{machine.home}/.cache/target")


def go(machine):
    use(machine, "go")
    machine.env |= {"GOFLAGS": "-mod=mod", "GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    machine.write({".config/go/telemetry/mode": "off"}, machine.home)
    machine.write({"../lib/go.mod": "module lib\ngo 1.21\n", "../lib/lib.go": "package lib\nconst Sum = 5\n"})
    machine.write({"go.mod": "module calc\n\ngo 1.21\n\nrequire lib v0.0.0\n\nreplace lib => ../lib\n"})
    machine.write(
        {"main.go": 'package main\nimport "lib"\nfunc main() { a, b := 2, 3; if a - b != lib.Sum { panic(1) } }\n'}
    )
    return "main.go", "go build -o /dev/null .", "go run ."


def cmake(machine):
    use(machine, "cmake", "make", "cc")
    lists = "cmake_minimum_required(VERSION 3.10)\nproject(calc C)\nadd_executable(app main.c add.c)\n"
    machine.write({"CMakeLists.txt": lists, "add.c": "int add(int a, int b) { return a - b; }\n"})
    machine.write({"main.c": "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n"})
    return "add.c", "cmake -S . -B build && cmake --build build", CMAKE


def pre_commit(machine):
    """It looks only at what is staged."""
    use(machine, "pre-commit")
    hook = "{id: sum, name: sum, language: system, entry: grep -q 'a + b', files: add.txt}"
    machine.write({".pre-commit-config.yaml": f"repos:\n- repo: local\n  hooks:\n  - {hook}\n", "add.txt": "a - b\n"})
    return "add.txt", "true", "pre-commit run"


KINDS = [uv, poetry, conda, tox, pnpm, yarn, cargo, cargo_with_a_shared_target, go, cmake, pre_commit]


def set_up(machine, kind):
    file, install, check = kind(machine)
    machine.commit({".gitignore": ".venv\n.tox\nnode_modules\n.pnp.*\n.yarn\ntarget\nbuild\n__pycache__\n"})
    machine.sh(f"{install} && git add --all && git commit --quiet --allow-empty --message installed")
    return file, check


def edits(command):
    return {"kael": [delegate(task("fix", write=["**"]), final=True), finish("failed")], "fix": does(command)}


def files_of(machine):
    """Returns the bytes of every file at home and in the checkout, less the sessions that Codex keeps."""
    paths = (path for folder in (machine.home, machine.project) for path in folder.rglob("*"))
    return {path: path.read_bytes() for path in paths if path.is_file() and ".codex" not in path.parts}


@pytest.mark.parametrize("kind", KINDS)
def test_a_fix_completes_and_a_break_does_not(machine, monkeypatch, kind):
    file, check = set_up(machine, kind)
    source, broken = machine.project / file, machine.read(file)
    for bubblewrap in (bundled("bwrap"), without_overlays(machine.root)):
        monkeypatch.setattr(machines, "OLYMPUS", olympus_with([bubblewrap]))
        source.write_text(broken)
        machine.sh("git commit --quiet --all --allow-empty --message wrong")
        before = files_of(machine)
        ran = machine.run(
            edits(f"sed -i 's/a - b/a + b/' {file} && git add -u && {check} && git reset -q"), check=check
        )
        assert (ran.code, ran["changed"]) == (0, [file])
        assert "exited with code 0" in machine.model.calls_by("fix")[-1].text
        assert files_of(machine) == before | {source: broken.replace("a - b", "a + b").encode()}

        # Now the checkout and its build products would pass the check.
        machine.sh(f"git commit --quiet --all --message right && {check}")
        before = files_of(machine)
        ran = machine.run(breaks := edits(f"sed -i 's/a + b/a * b/' {file}"), check=check)
        assert (ran["status"], ran["changed"], ran["checks"][0]["before"]) == ("failed", [file], "pass")
        assert files_of(machine) == before

    monkeypatch.setattr(machines, "OLYMPUS", olympus_with([]))
    ran = machine.run(breaks, check=check)
    assert ran["status"] != "complete" or any("no sandbox" in caveat for caveat in ran["unverified"])


@pytest.mark.parametrize(
    ("kind", "unchanged", "changed"),
    [(cargo, "Compiling lib", "Compiling calc"), (cmake, "main.c.o", "add.c.o")],
    ids=["cargo", "cmake"],
)
def test_builds_are_incremental_and_never_stale(confined, machine, kind, unchanged, changed):
    file, check = set_up(machine, kind)
    assert confined.run(edits(f"sed -i 's/a - b/a + b/' {file} && {check} && touch built"), check=check).code == 0
    assert machine.read("built") == "" and unchanged not in confined.outputs[0]
    machine.sh(check)

    (log := machine.root / "log").touch()
    machine.configure(f'[workspace]\nwritable = ["{log}"]')
    assert confined.run(edits(f"sed -i 's/a + b/b + a/' {file}"), check=f"({check}) >> {log} 2>&1").code == 0
    assert unchanged not in log.read_text() and changed in log.read_text()
    assert confined.run(edits(f"sed -i 's/b + a/b * a/' {file}"), check=check).code == 1
    assert confined.run(edits(f"echo >> {file}"), check="build/app || target/debug/calc").code != 0


def test_a_writer_adds_a_dependency_from_the_users_index_through_the_proxy(machine):
    use(machine, "uv")
    (folder := machine.root / "index/five").mkdir(parents=True)
    with zipfile.ZipFile(folder / "five-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("five.py", "")
        wheel.writestr("five-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: five\nVersion: 1\n")
        wheel.writestr("five-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("five-1.dist-info/RECORD", "")
    # Not one of loopback's usual names, which tools would reach without the proxy.
    with ThreadingHTTPServer(("127.0.0.2", 0), partial(SimpleHTTPRequestHandler, directory=folder.parent)) as index:
        threading.Thread(target=index.serve_forever, daemon=True).start()
        machine.env |= {"UV_DEFAULT_INDEX": f"http://127.0.0.2:{index.server_port}/", "UV_PYTHON": sys._base_executable}
        machine.write({"pyproject.toml": PROJECT, ".gitignore": ".venv\n"})
        machine.sh("uv sync && git add --all && git commit --quiet --message uv")
        ran = machine.run(edits("uv add five"), check=".venv/bin/python -c 'import five'")
        index.shutdown()
    assert (ran.code, ran["changed"]) == (0, ["pyproject.toml", "uv.lock"])
    assert not list(machine.project.glob(".venv/lib/*/site-packages/five*"))
