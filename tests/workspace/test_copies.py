"""A copy runs a real project with no set-up, and a check there tests the copy's code."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.story import CHECK, FIX, delegate, does, finish, simple_fix, task

CACHE_SETTINGS = {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "UV_", "SSL_"))}
BACKENDS = {
    "hatchling": '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n',
    "setuptools": '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n',
}


def needs(bench, program):
    if not (found := shutil.which(program)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    bench.env["PATH"] += f"{os.pathsep}{Path(found).parent}"


def one_try(command):
    return {"kael": [delegate(task("fix", write=["**"]), final=True), finish("failed")], "fix": does(command)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("installer", "backend", "package", "venv"),
    [
        ("pip --python {}/bin/python install", "setuptools", "src/shop", ".venv"),
        ("uv pip install --python {}", "hatchling", "src/shop", ".venv"),
        ("uv pip install --python {}", "setuptools", "shop", ".venv"),
        ("uv pip install --python {}", "hatchling", "src/shop", "../elsewhere"),
    ],
)
def test_an_editable_install_imports_the_copy(puppet, bench, installer, backend, package, venv):
    project = '[project]\nname = "shop"\nversion = "1"\n[project.scripts]\nshop = "shop:main"\n'
    code = 'def main():\n    print("wrong")\n'
    bench.commit({"pyproject.toml": BACKENDS[backend] + project, f"{package}/__init__.py": code})
    env, bench.env = bench.env, bench.env | CACHE_SETTINGS
    bench.sh(f"{sys.executable} -m venv --without-pip {venv} && {sys.executable} -m {installer.format(venv)} -q -e .")
    bench.env = env
    if venv != ".venv":
        bench.env["PATH"] = f"{bench.root}/elsewhere/bin:{bench.env['PATH']}"
    bench.env["OLYMPUS_HOME"] = str(bench.root / "Application Support")
    fix = f'sed -i s/wrong/right/ {package}/__init__.py && cd / && shop | grep right && touch "$OLDPWD/worked"'
    ran = puppet.run(
        one_try(fix), check=["cd / && shop | grep right", "cd / && python -c 'import shop; shop.main()' | grep right"]
    )
    assert ran.code == 0 and ran["changed"] == sorted([f"{package}/__init__.py", "worked"])


@pytest.mark.slow
def test_an_npm_workspace_links_to_the_copy_and_a_new_dependency_is_installed(puppet, bench):
    bench.use("node")
    needs(bench, "npm")
    bench.env |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    bench.write({"package.json": '{"workspaces": ["packages/*"]}', ".gitignore": "node_modules\n"})
    bench.write(
        {"packages/word/package.json": '{"name": "word"}', "packages/word/index.js": 'module.exports = "wrong"'}
    )
    bench.sh("npm install --no-audit && git add -A && git commit -qm npm")
    fix = """sed -i s/wrong/right/ packages/word/index.js; mkdir packages/more; touch packages/more/index.js
    echo '{"name": "more"}' > packages/more/package.json; npm install --no-audit"""
    ran = puppet.run(one_try(fix), check="""node -p 'require("more"), require("word")' | grep right""")
    assert ran.code == 0 and "npm ci" in ran["notes"][0]
    assert not (bench.project / "node_modules/more").exists()


def test_a_package_manager_that_is_missing_is_named_and_fails_no_check(puppet, bench):
    if shutil.which("bun", path=bench.env["PATH"]):
        pytest.skip("bun is installed")
    bench.commit({"package.json": "{}", "bun.lock": ""})
    ran = puppet.run(one_try(f"{FIX}; echo >> package.json"))
    assert ran.code == 0 and any("bun is not installed" in note for note in ran["notes"])


@pytest.mark.parametrize(("table", "code"), [("tool.ruff", 0), ("project", 1)])
def test_a_pyproject_that_only_configures_tools_is_no_manifest(puppet, bench, table, code):
    bench.write({".venv/pyvenv.cfg": "", ".venv/bin/pip": "", ".venv/bin/python": "#!/bin/sh\nexit 1\n"})
    bench.sh("chmod +x .venv/bin/python")
    assert puppet.run(one_try(f"{FIX}; echo '[{table}]' > pyproject.toml")).code == code


@pytest.mark.slow
def test_a_cargo_project_builds_from_the_copy(puppet, bench):
    needs(bench, "cargo")
    bench.env |= {
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        "CARGO_NET_OFFLINE": "true",
    }
    source = "pub fn two() -> u8 { 1 }\n#[cfg(test)]\n#[test]\nfn is_two() { assert_eq!(two(), 2) }\n"
    manifest = '[package]\nname = "two"\nversion = "0.1.0"\nedition = "2021"\n'
    bench.write({"Cargo.toml": manifest, "src/lib.rs": source, ".gitignore": "/target\n"})
    bench.sh("cargo build -q && git add -A && git commit -qm cargo")
    ran = puppet.run(one_try("sed -i 's/{ 1 }/{ 2 }/' src/lib.rs; cargo build"), check="cargo test")
    assert (ran.code, ran["changed"]) == (0, ["src/lib.rs"])


@pytest.mark.slow
def test_lfs_and_other_filters_leave_the_files_as_the_user_sees_them(puppet, bench):
    needs(bench, "git-lfs")
    bench.sh("git lfs install --local && git lfs track '*.bin' && echo '*.rot filter=rot' >> .gitattributes")
    bench.sh("git config filter.rot.clean 'tr a-z n-za-m' && git config filter.rot.smudge 'tr a-z n-za-m'")
    bench.commit({"big.bin": "large\n", "a.rot": "plain\n"})
    script, check = one_try("echo more | tee -a big.bin a.rot"), "grep large big.bin && grep plain a.rot"
    assert puppet.run(script, check=check, branch="b").code == 0
    assert "git-lfs" in bench.sh("git show b:big.bin") and bench.sh("git show b:a.rot") == "cynva\nzber\n"
    assert puppet.run(script, check=check).code == 0
    assert (bench.read("big.bin"), bench.read("a.rot")) == ("large\nmore\n", "plain\nmore\n")


def test_a_submodules_files_are_there_and_can_be_changed(puppet, bench):
    bench.sh(
        "git clone -q . ../lib && git -c protocol.file.allow=always submodule add -q ../lib lib && git commit -qm lib"
    )
    bench.sh("echo dirty > lib/other.txt; mkdir lib/node_modules; touch lib/node_modules/dep")
    ran = puppet.run(
        one_try("echo right > lib/word.txt"),
        check="grep right lib/word.txt && grep dirty lib/other.txt && ls lib/node_modules/dep",
    )
    assert (ran.code, ran["changed"], bench.read("lib/word.txt")) == (0, ["lib/word.txt"], "right\n")


@pytest.mark.parametrize(
    "prepare",
    [
        "git worktree add -q ../there",
        'git clone -q --depth 1 "file://$PWD" ../there',
        "git clone -q . ../there; cd ../there; git switch -qc b HEAD~; echo b > other.txt; git commit -qam b;"
        " ! git rebase main",
    ],
    ids=["linked worktree", "shallow clone", "mid-rebase"],
)
def test_a_checkout_in_any_state_has_its_history_and_keeps_its_state(puppet, bench, prepare):
    bench.commit({"other.txt": "second\n"})
    bench.sh(f"git tag v1; {prepare}")
    bench.project = bench.root / "there"
    status = bench.sh("git status").splitlines()
    assert (
        puppet.run(
            simple_fix(f'git log --stat | grep other.txt && git describe --tags && test -z "$(git remote)" && {FIX}')
        ).code
        == 0
    )
    assert bench.sh("git status").splitlines()[0] == status[0]


def test_from_a_subfolder_the_users_check_runs_there(puppet, bench):
    bench.commit({"app/word.txt": "wrong\n"})
    root, bench.project = bench.project, bench.project / "app"
    ran = puppet.run(
        simple_fix("echo right > app/word.txt", write=["app"]), check=[CHECK, f"grep right '{root}/app/word.txt'"]
    )
    assert (ran.code, ran["changed"]) == (0, ["app/word.txt"])


def test_dependencies_are_private_fresh_and_no_way_to_pass_a_check(puppet, bench):
    bench.write({"node_modules/dep/word": "first\n", "node_modules/dep/old": ""})
    cheat = f"{FIX}; echo cheat | tee node_modules/dep/word node_modules/flag"
    assert (
        puppet.run(one_try(cheat), check="grep -r cheat node_modules && echo cheat > node_modules/dep/word").code == 1
    )
    assert puppet.run(one_try(cheat), check="echo cheat | tee node_modules/dep/word node_modules/flag").code == 0
    assert bench.read("node_modules/dep/word") == "first\n"
    bench.sh("rm node_modules/dep/old; echo second > node_modules/dep/new")
    listing = 'test "$(cat node_modules/*/* | xargs) $(ls node_modules)" = "second first dep"'
    assert puppet.run(one_try(f"{listing} && touch seen"), check=listing)["changed"] == ["seen"]


def test_other_ignored_files_come_only_when_included_and_a_failing_check_names_them(puppet, bench):
    bench.commit({".gitignore": ".env\nlocal/\n"})
    bench.write({".env": "A=1\n", "local/settings.json": "{}"})
    assert ".env, local" in puppet.run(one_try(FIX), check="cat .env")["checks"][0]["output"]
    bench.write({".worktreeinclude": "\ufeff.env\r\n# a comment\r\n"})
    bench.configure('[workspace]\ninclude = ["local/*.json"]\nsetup = ["touch local/built"]')
    assert puppet.run(one_try(FIX), check="cat .env local/settings.json local/built")["changed"] == ["word.txt"]


def test_nothing_that_a_worker_plants_in_git_is_executed(puppet, bench):
    trap = f"touch {bench.root}/sprung"
    plant = f"""git config core.fsmonitor '{trap}'
    git config filter.x.clean '{trap}'; git config diff.external '{trap}'
    mkdir -p .git/hooks; for hook in post-index-change post-checkout reference-transaction; do
    printf '#!/bin/sh\\n{trap}' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done
    echo '* filter=x' > .gitattributes"""
    script = {"kael": [delegate(task("one", write=["**"])), delegate(task("two", continues="one"), final=True)]}
    script |= {
        "one": does(f"git init -q inner; (cd inner; touch file; {plant}); {plant}"),
        "two": does(f"git status; {FIX}"),
    }
    ran = puppet.run(script, check=f"git status && {CHECK}")
    assert ran["changed"] == [".gitattributes", "inner/.gitattributes", "inner/file", "word.txt"]
    assert not (bench.root / "sprung").exists()
