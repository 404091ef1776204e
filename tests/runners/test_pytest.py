import pytest

from olympus.core.suites import Selection, SuiteResult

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
