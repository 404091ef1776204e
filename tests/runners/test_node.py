import json

import pytest

from olympus.core.suites import Selection, SuiteResult
from tests.support import tools

RUNNERS = {"jest": "jest", "vitest": "vitest run --globals", "mocha": "mocha '*.test.js'", "node": "node --test"}
MIXED = """
describe('cart', () => {
  it('adds', () => { console.log('not ok 7 - printed') });
  it('rounds', () => { throw new Error('no') });
  it('rounds', () => {});
  it.skip('later', () => {});
});
describe('unready', () => {
  beforeAll(() => { throw new Error('no') });
  it('never', () => {});
});
"""
A = "a.test.js::"
GOOD = "it('works', () => {});"


@pytest.fixture(params=RUNNERS)
def runner(request, suite):
    """Installs a runner as the project's `npm test`, and lets one text serve as a test file for any of them."""
    name = request.param
    suite.use(name)
    suite.use("npm")
    suite.path[:0] = tools.folders("node")
    suite.env["npm_config_update_notifier"] = "false"
    if name != "node":
        (suite.root / "node_modules").symlink_to(tools.ROOT / name / "node_modules")
    head = {
        "mocha": "const beforeAll = before;",
        "node": "const { describe, it, before: beforeAll } = require('node:test');",
    }.get(name, "")

    def prepare(files, script="{}"):
        suite.write({file: head + text if file.endswith(".test.js") else text for file, text in files.items()})
        suite.write({"package.json": json.dumps({"scripts": {"test": script.format(RUNNERS[name])}})})

    prepare.name = name
    return prepare


async def test_each_test_is_reported_although_the_script_replaces_node_options(suite, runner):
    runner({"a.test.js": MIXED}, "NODE_OPTIONS=--no-deprecation {}")
    result = await suite.run("npm test")
    assert result.code and result.tests == SuiteResult(
        passed=(A + "cart::adds", A + "cart::…2::rounds"),
        failed=(A + "cart::rounds", A + "unready::never"),
        skipped=(A + "cart::later",),
    ), result.output
    assert "rounds" in result.output


async def test_a_file_that_cannot_be_loaded(suite, runner):
    runner({"a.test.js": GOOD, "b.test.js": "throw new Error('no');"})
    goes_on = runner.name != "mocha"
    assert (await suite.run("npm test")).tests == SuiteResult(
        passed=(A + "works",) * goes_on, unloaded=("b.test.js",), complete=goes_on
    )


async def test_a_file_that_exits_passes_nothing(suite, runner):
    runner({"a.test.js": "process.reallyExit(0);" + GOOD})
    tests = (await suite.run("npm test")).tests
    assert not tests.passed and (tests.unloaded or not tests.complete), tests


async def test_a_selection_lifts_bail(suite, runner):
    bail = {"jest": "--bail -i", "vitest": "--bail 1", "mocha": "--bail", "node": ""}[runner.name]
    runner({"a.test.js": MIXED, "b.test.js": GOOD, "c.test.js": GOOD}, "{} " + bail)
    if bail:
        assert not (await suite.run("npm test")).tests.complete
    only = Selection(tests=(A + "cart::…2::rounds", A + "unknown"), files=("b.test.js", "missing.test.js"))
    tests = (await suite.run("npm test", only)).tests
    assert tests.complete and {A + "cart::…2::rounds", "b.test.js::works"} <= set(tests.passed)
    assert "c.test.js::works" not in tests.passed


async def test_the_projects_reporter_and_a_nested_runner_are_left_alone(suite, runner):
    reporter = {
        "jest": "--json --outputFile=out.txt",
        "vitest": "--reporter=junit --outputFile=out.xml",
        "mocha": "--reporter xunit > out.xml",
        "node": "--test-reporter=junit --test-reporter-destination=out.xml",
    }[runner.name]
    nested = """it('starts another', async () => {
      const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
      if (JSON.stringify(env).includes('olympus-tests')) throw new Error('hooks are visible');
      if (require('child_process').spawnSync('node', ['--test', 'inner.js'], { env }).status !== 1) throw new Error();
    });"""
    runner({"a.test.js": nested, "inner.js": "require('node:test')('inner', () => { throw 1 })"}, "{} " + reporter)
    result = await suite.run("npm test")
    assert result.tests == SuiteResult(passed=(A + "starts another",)), result.output
    assert "starts another" in next(suite.root.glob("out.*")).read_text()


async def test_a_node_test_file_that_is_run_directly(suite):
    suite.use("node")
    suite.write({"a.mjs": "import test from 'node:test'; test('outer', (t) => t.test('inner', () => { throw 1 }));"})
    assert (await suite.run("node a.mjs")).tests == SuiteResult(failed=("a.mjs::outer", "a.mjs::outer::inner"))


async def test_mocha_in_parallel(suite):
    suite.use("mocha")
    suite.write({"test/a.js": "it('bad', () => { throw new Error() });", "test/b.js": GOOD})
    tests = (await suite.run("mocha --parallel --jobs 2")).tests
    assert tests == SuiteResult(passed=("test/b.js::works",), failed=("test/a.js::bad",))


async def test_a_runner_with_no_selected_test_lets_the_next_one_start(suite, runner):
    runner({"a.test.js": GOOD, "one/test_a.py": "def test_a(): pass", "two/test_b.py": "def test_b(): pass"})
    result = await suite.run("npm test && pytest one && pytest two", Selection(tests=("two/test_b.py::test_b",)))
    assert result.tests == SuiteResult(passed=("two/test_b.py::test_b",)), result.output


async def test_a_selected_node_test_that_a_helper_defines_is_run(suite):
    suite.use("node")
    suite.write({"a.test.js": "require('./helper.js')", "helper.js": "require('node:test')('shared', () => {})"})
    tests = (await suite.run("node --test")).tests
    assert tests.passed and (await suite.run("node --test", Selection(tests=tests.passed))).tests == tests
