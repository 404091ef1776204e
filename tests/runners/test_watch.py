import os
import time

import pytest

from olympus.core.secrets import Secrets
from olympus.core.suites import Selection, SuiteResult
from olympus.hosts.sandbox.policy import SandboxPolicy
from olympus.runtime.checks.shell import ClippedOutput

JUNIT = """<?xml version="1.0" encoding="ISO-8859-1"?>
<testsuites><testsuite name="outer"><testsuite name="inner">
  <testcase classname="Cart" name="prüft"/>
  <testcase classname="Cart" name="twice"/>
  <testcase classname="Cart" name="twice"><failure/></testcase>
  <testcase classname="Cart" name="later"><skipped/></testcase>
</testsuite></testsuite></testsuites>"""
READ = SuiteResult(passed=("Cart::prüft", "Cart::twice"), failed=("Cart::…2::twice",), skipped=("Cart::later",))
ONE_TEST = {"test_a.py": "def test_a(): pass"}
PASSED = SuiteResult(passed=("test_a.py::test_a",))


async def test_a_junit_file_is_read_only_if_this_run_wrote_it(suite):
    for name in ("text", "old.xml", "future.xml"):
        (suite.root / name).write_bytes(JUNIT.encode("latin-1"))
    os.utime(suite.root / "future.xml", (time.time() + 9999,) * 2)
    assert (await suite.run("true")).tests is None
    for _ in range(2):
        assert (await suite.run("cat text > 'a report.xml'; exit 1")).tests == READ
        assert (await suite.run("true")).tests is None


async def test_other_xml_is_passed_over_and_a_cut_report_is_incomplete(suite):
    (suite.root / "text").write_bytes(JUNIT.encode("latin-1"))
    assert (await suite.run("echo '<phpunit><testsuites/></phpunit>' > phpunit.xml")).tests is None
    tests = (await suite.run("cat text > a.xml; head -c 150 text > b.xml")).tests
    assert tests == READ.model_copy(update={"complete": False})


async def test_several_runners_in_one_command(suite):
    suite.write({"one/test_a.py": ONE_TEST["test_a.py"], "two/test_a.py": ONE_TEST["test_a.py"]})
    (suite.root / "text").write_bytes(JUNIT.encode("latin-1"))
    tests = (await suite.run("(cd one; pytest) & (cd two; pytest); wait; cat text > a.xml")).tests
    assert tests.passed == (*READ.passed, "one/test_a.py::test_a", "two/test_a.py::test_a") and tests.complete


async def test_in_a_sandbox_that_allows_no_write_to_the_project(suite):
    if not await suite.host.sandbox.works():
        pytest.skip("no sandbox works here")
    suite.write(ONE_TEST)
    del suite.env["TMPDIR"]
    policy = SandboxPolicy(str(suite.root))
    assert (await suite.run("pytest && ! touch a", sandbox=policy)).tests == PASSED


async def test_without_a_temporary_folder_the_command_runs_unread(suite):
    suite.write(ONE_TEST)
    suite.env["TMPDIR"] = "/nowhere"
    result = await suite.run("pytest")
    assert (result.code, result.tests) == (0, None) and "1 passed" in result.output


async def test_a_selection_of_any_size_is_only_data(suite):
    suite.write(ONE_TEST)
    unknown = tuple(f"test_a.py::'$(touch made)'\\{n}" for n in range(20_000))
    only = Selection(tests=(*unknown, *PASSED.passed), files=("'\n$(touch made)_test.go",))
    assert (await suite.run("pytest", only)).tests == PASSED and not (suite.root / "made").exists()


async def test_a_version_manager_that_searches_the_path_again_does_not_loop(suite):
    search = 'PATH=$(echo "$PATH" | sed "s|${0%/*}:||"); command -v python'
    suite.write({"manager/python": f'#!/bin/sh\nexec "$({search})" "$@"'} | ONE_TEST)
    (suite.root / "manager/python").chmod(0o755)
    suite.path.insert(0, suite.root / "manager")
    assert (await suite.run("python -m pytest")).tests == PASSED


async def test_cmake_is_never_shown_a_program_that_will_be_gone(suite):
    suite.write({"CMakeLists.txt": "", "find.sh": "command -v python3"})
    assert (await suite.run("sh find.sh")).output == f"{suite.path[0]}/python3\n"


@pytest.mark.parametrize("size", [1, 3, 1000])
def test_colour_codes_are_taken_out_wherever_the_stream_is_cut(size):
    output, text = ClippedOutput(Secrets({})), b"\x1b[1;31mFAILED\x1b(B\x1b[m a\x1b[2K\n"
    for start in range(0, len(text), size):
        output.add(text[start : start + size])
    assert output.text() == "FAILED a\n"


async def test_a_runners_own_junit_file_adds_nothing_and_that_of_another_does(suite):
    suite.write({"test_a.py": "import nowhere"})
    assert (await suite.run("pytest --junitxml a.xml")).tests == SuiteResult(unloaded=("test_a.py",), complete=False)
    suite.write(
        ONE_TEST | {"target/surefire-reports/text": '<testsuite name="A"><testcase name="test_a"/></testsuite>'}
    )
    tests = (await suite.run("pytest --junitxml a.xml; cd target/surefire-reports; cat text > a.xml")).tests
    assert tests.passed == ("A::test_a", *PASSED.passed)
