import sys

import pytest

from olympus.core.config import HostConfig
from olympus.core.suites import Selection, SuiteResult
from olympus.hosts.base import Command
from olympus.hosts.ssh import SshHost
from olympus.runners.watch import WatchedCommand
from tests.support import tools

MIXED = """
import pytest

def test_good(): print("FAILED tests/test_a.py::test_printed")
def test_bad(): assert False
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_expected(): assert False
@pytest.fixture
def leaky():
    yield
    raise OSError
def test_teardown(leaky): pass
class TestGroup:
    @pytest.mark.parametrize("n", [1, 2])
    def test_each(self, n): assert n == 1
def test_parts(subtests):
    for n in (0, 1):
        with subtests.test(n=n): assert n
"""
A = "tests/test_a.py::"
STRICT = {"pytest.ini": "[pytest]\naddopts = -p no:asyncio\nfilterwarnings = error\n"}


@pytest.mark.parametrize("command", ["pytest -q", "cd tests && python -m pytest", "pytest -n 2"])
async def test_each_test_is_reported(suite, command):
    suite.write({"tests/test_a.py": MIXED} | STRICT)
    result = await suite.run(command)
    assert result.code == 1 and result.tests.complete, result.output
    assert set(result.tests.passed) == {A + "test_good", A + "TestGroup::test_each[1]"}
    assert set(result.tests.skipped) == {A + "test_skipped", A + "test_expected"}
    failed = ("test_bad", "test_teardown", "TestGroup::test_each[2]", "test_parts")
    assert set(result.tests.failed) == {A + name for name in failed}


async def test_a_run_that_stops_at_its_first_failure_is_incomplete(suite):
    suite.write({"tests/test_a.py": MIXED})
    tests = (await suite.run("pytest -x")).tests
    assert tests == SuiteResult(passed=(A + "test_good",), failed=(A + "test_bad",), complete=False)


@pytest.mark.parametrize("stop", ["os._exit(0)", "sys.exit(0)", "pytest.exit('', 0)"])
@pytest.mark.parametrize("file", ["conftest.py", "test_b.py"])
async def test_a_run_that_ends_while_loading_is_incomplete(suite, stop, file):
    suite.write({"test_a.py": "def test_a(): pass", file: f"import os, sys, pytest; {stop}"})
    assert not (await suite.run("pytest")).tests.complete


async def test_a_selection_runs_in_spite_of_a_file_that_cannot_be_loaded(suite):
    suite.write({"tests/test_a.py": MIXED, "tests/test_b.py": "import nowhere", "tests/test_c.py": "def test_c(): 0"})
    assert (await suite.run("pytest")).tests == SuiteResult(unloaded=("tests/test_b.py",), complete=False)
    only = Selection(tests=(A + "test_bad", A + "test_unknown"), files=("tests/test_b.py", "tests/test_c.py", "no.py"))
    assert (await suite.run("pytest -x", only)).tests == SuiteResult(
        passed=("tests/test_c.py::test_c",), failed=(A + "test_bad",), unloaded=("tests/test_b.py",)
    )


async def test_a_command_without_a_runner_reports_nothing(suite):
    result = await suite.run("echo one; echo two >&2; pytest --version >/dev/null; exit 3")
    assert (result.code, result.output, result.tests) == (3, "one\ntwo\n", None)
    assert not [*suite.temporary.iterdir(), *suite.root.iterdir()]


async def test_a_selection_reaches_xdist_workers_and_never_widens(suite):
    suite.write({"tests/test_a.py": MIXED, "tests/test_c.py": "def test_c(): 0"})
    only = Selection(tests=(A + "test_good", A + "test_bad"), files=("tests/test_c.py",))
    tests = (await suite.run("pytest -n 2 -k 'not bad' tests/test_a.py", only)).tests
    assert tests == SuiteResult(passed=(A + "test_good",))


async def test_ids_do_not_depend_on_the_copy_and_are_bounded_text(suite):
    names = r"[__file__, 'x' * 5000, 'x' * 4999 + 'y']"
    test = f"import pytest\n@pytest.mark.parametrize('n', {names})\ndef test_a(n): pass\ndef test_b(): pass"
    suite.write({"test_a.py": test})
    first = (await suite.run("pytest")).tests.passed
    suite.root = suite.root.rename(suite.root.with_name("other"))
    assert (await suite.run("pytest")).tests.passed == first and len(first) == 4 and max(map(len, first)) <= 400
    for test in first:
        assert test in (await suite.run("pytest", Selection(tests=(test,)))).tests.passed


async def test_a_test_that_kills_the_runner_failed(suite):
    suite.write({"test_a.py": "import os\ndef test_a(): os._exit(0)\ndef test_b(): pass"})
    assert (await suite.run("pytest")).tests == SuiteResult(failed=("test_a.py::test_a",), complete=False)


async def test_runners_that_a_test_starts_are_left_alone(suite):
    outer = """
import os, subprocess, pytest
def test_outer():
    assert "olympus-tests" not in "".join(os.environ.values())
    assert subprocess.run(["pytest", "inner.py"]).returncode == pytest.main(["inner.py"]) == 1
"""
    suite.write({"test_a.py": outer, "inner.py": "def test_inner(): assert False"})
    for only in (None, Selection(files=("test_a.py",))):
        assert (await suite.run("pytest", only)).tests == SuiteResult(passed=("test_a.py::test_outer",))


async def test_the_projects_own_report_and_sitecustomize_still_work(suite):
    suite.write({"src/sitecustomize.py": "import builtins; builtins.SET = 1", "test_a.py": "def test_a(): SET"})
    suite.env["PYTHONPATH"] = "src"
    assert (await suite.run("pytest --junitxml=out.xml")).tests == SuiteResult(passed=("test_a.py::test_a",))
    assert "test_a" in (suite.root / "out.xml").read_text()


@pytest.mark.parametrize("command", ["make test", "npm test", "uv run --no-project --active pytest", "tox -e py"])
async def test_through_wrappers_that_replace_the_environment(suite, command):
    if not command.startswith("uv"):
        suite.use(command.split()[0])
    suite.env |= {"VIRTUAL_ENV": sys.prefix, "npm_config_update_notifier": "false", "UV_OFFLINE": "1"}
    tox = "[testenv]\nskip_install = true\nset_env = PYTHONPATH = src\nallowlist_externals = *\n"
    suite.write(
        {
            "Makefile": "test:\n\tPYTHONPATH=src python -m pytest\n",
            "package.json": '{"scripts": {"test": "PYTHONPATH=src pytest"}}',
            "tox.ini": f"{tox}commands = {sys.executable} -m pytest\n",
            "src/calc.py": "",
            "test_a.py": "import calc\ndef test_a(): pass\ndef test_b(): pass",
        }
    )
    result = await suite.run(f"PYTHONPATH=src:$PYTHONPATH {command}", Selection(tests=("test_a.py::test_a",)))
    assert result.tests == SuiteResult(passed=("test_a.py::test_a",)), result.output


async def test_a_file_that_is_collected_twice_still_comes_to_an_end(suite):
    suite.write({"test_a.py": "def test_a(): pass"})
    tests = (await suite.run("pytest --keep-duplicates test_a.py test_a.py")).tests
    assert tests == SuiteResult(passed=("test_a.py::test_a",))


@pytest.mark.parametrize("command", ["pytest --cov", "coverage run -m pytest && coverage report"])
async def test_the_hooks_stay_out_of_the_projects_coverage(suite, command):
    suite.use("coverage")
    suite.path.insert(0, tools.ROOT / "coverage/venv/bin")
    suite.write({"test_a.py": "import unittest\ndef test_a(): pass", ".coveragerc": "[report]\nfail_under = 100"})
    result = await suite.run(command)
    assert result.code == 0 and result.tests.passed and "olympus_" not in result.output, result.output


async def test_over_ssh(suite, sshd):
    suite.write({"test_a.py": "def test_a(): pass\ndef test_b(): pass"})
    host, output = SshHost("box", HostConfig(), "project", lambda warning: None), bytearray()
    watch = WatchedCommand(Selection(tests=("test_a.py::test_a",)))
    await host.connect()
    try:
        argv = watch.argv(["/bin/sh", "-c", f"{sys.executable} -m pytest 2>&1"])
        async with host.spawn(Command(argv, str(suite.root))) as process:
            assert await watch.follow(process, output.extend) == SuiteResult(passed=("test_a.py::test_a",))
            assert await process.wait() == 0 and b"1 passed" in output
    finally:
        await host.close()


async def test_a_selected_test_outside_pytests_root_folder_is_run(suite):
    suite.write({"ci/pytest.ini": "[pytest]", "tests/test_a.py": "def test_a(): pass"})
    command = "pytest -c ci/pytest.ini tests"
    tests = (await suite.run(command)).tests
    assert tests.passed and (await suite.run(command, Selection(tests=tests.passed))).tests == tests
