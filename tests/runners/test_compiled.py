import os
from pathlib import Path

import pytest

from olympus.core.suites import Selection, SuiteResult

pytestmark = pytest.mark.slow

GO_TESTS = """package a
import ("fmt"; "testing")
func TestGood(t *testing.T) { fmt.Println("--- FAIL: TestPrinted (0.00s)") }
func TestParts(t *testing.T) {
    t.Run("one", func(t *testing.T) {})
    t.Run("two", func(t *testing.T) { t.Error(`want <"a\\b">`) })
}
func TestLater(t *testing.T) { t.Skip() }
"""


def go_package(body):
    return f'package a\nimport "testing"\nfunc TestGood(t *testing.T) {{ {body} }}\n'


@pytest.fixture
def go(suite, tmp_path_factory):
    suite.use("go")
    suite.env |= {"GOCACHE": str(tmp_path_factory.getbasetemp() / "go"), "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    suite.write({".config/go/telemetry/mode": "off"}, suite.home)
    suite.write({"go.mod": "module shop\ngo 1.21\n", "a/a_test.go": GO_TESTS, "b/b_test.go": go_package("")})


async def test_go(suite, go):
    suite.write({"c/c_test.go": go_package("missing()"), "Makefile": "test:\n\tgo test ./...\n"})
    for command in ("go test -v ./...", "go test -json ./... > out.json", "make test"):
        result = await suite.run(command)
        assert result.code and result.tests == SuiteResult(
            passed=("shop/a::TestGood", "shop/a::TestParts/one", "shop/b::TestGood"),
            failed=("shop/a::TestParts", "shop/a::TestParts/two"),
            skipped=("shop/a::TestLater",),
            unloaded=("shop/c",),
        ), result.output
    assert all(text in result.output for text in ('want <"a\\b">', "undefined: missing", "ok  \tshop/b"))
    assert "TestLater" not in result.output and '"Action"' in (suite.root / "out.json").read_text()

    only = Selection(tests=("shop/a::TestLater",), files=("b/b_test.go", "missing_test.go"))
    tests = (await suite.run("go test ./a ./b", only)).tests
    assert tests == SuiteResult(passed=("shop/a::TestGood", "shop/b::TestGood"), skipped=("shop/a::TestLater",))
    assert (await suite.run("go test -run Later ./a ./b", only)).tests == SuiteResult(skipped=("shop/a::TestLater",))

    assert not (await suite.run("go test -failfast ./a")).tests.complete
    suite.write({"b/b_test.go": go_package('panic("at once")')})
    result = await suite.run("go test ./b")
    assert result.tests == SuiteResult(failed=("shop/b::TestGood",), complete=False) and "at once" in result.output
    suite.write({"b/exit.go": 'package a\nimport "os"\nfunc init() { os.Exit(0) }'})
    assert (await suite.run("go test ./b")).tests == SuiteResult(complete=False)


RUST = r"""
/// ```
/// assert!(true);
/// ```
pub fn add() {}
#[cfg(test)]
mod tests {
    #[test] fn bad() {
        println!("test tests::printed ... FAILED\ntest result: ok. 4 passed; 0 failed; 0 ignored; 0 measured");
        panic!()
    }
    #[test] fn good() {}
    #[test] #[ignore = "slow"] fn later() {}
    #[test] #[should_panic] fn panics() { panic!() }
}
"""


@pytest.fixture
def cargo(suite):
    suite.use("cargo")
    suite.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    suite.write({"Cargo.toml": '[workspace]\nmembers = ["a", "b"]\n', "a/src/lib.rs": RUST, "b/src/lib.rs": ""})
    for name in "ab":
        manifest = f'[package]\nname = "{name}"\nversion = "0.1.0"\n'
        suite.write({f"{name}/Cargo.toml": manifest, f"{name}/tests/it.rs": "#[test] fn works() {}"})


async def test_cargo(suite, cargo):
    unit = "a/src/lib.rs::tests::"
    first = SuiteResult(passed=(unit + "good", unit + "panics"), failed=(unit + "bad",), skipped=(unit + "later",))
    others = {"a/tests/it.rs::works", "b/tests/it.rs::works", "a/src/lib.rs::example 1::add"}
    for command in ("cargo test --no-fail-fast", "cargo test -q --no-fail-fast -- --nocapture --test-threads 1"):
        result = await suite.run(command)
        assert set(result.tests.passed) == {*first.passed, *others} and result.tests.complete, result.output
        assert (result.code, result.tests.failed, result.tests.skipped) == (101, first.failed, first.skipped)
    assert "works" not in result.output

    stopped = (await suite.run("cd a && cargo test")).tests
    assert set(stopped.passed) == set(first.passed) and not stopped.complete
    assert others <= set((await suite.run("cargo test", Selection(tests=tuple(others)))).tests.passed)
    suite.write({"b/tests/it.rs": "#[test] fn works() { std::process::exit(0) }"})
    assert not (await suite.run("cargo test -p b")).tests.complete
    suite.write({"b/tests/it.rs": "#[test] fn works() { b::missing() }"})
    assert (await suite.run("cargo test")).tests == SuiteResult(unloaded=("b",), complete=False)


async def test_nextest(suite, cargo):
    suite.use("nextest")
    result = await suite.run("cargo nextest run --no-fail-fast")
    assert set(result.tests.passed) == {"a::tests::good", "a::tests::panics", "a::it::works", "b::it::works"}
    assert result.tests.failed == ("a::tests::bad",) and result.tests.complete
    suite.write({".config/nextest.toml": '[profile.ci.junit]\npath = "own.xml"\n'})
    stopped = (await suite.run("cargo nextest run -j 1 --profile ci")).tests
    assert stopped == SuiteResult(failed=("a::tests::bad",), complete=False)


async def test_ctest(suite):
    suite.use("ctest")
    project = """cmake_minimum_required(VERSION 3.16)
project(a NONE)
enable_testing()
add_test(NAME good COMMAND echo "Test Failed.")
add_test(NAME bad COMMAND test -e "${CMAKE_SOURCE_DIR}/mended")
add_test(NAME off COMMAND true)
set_tests_properties(off PROPERTIES DISABLED 1)
"""
    suite.write({"CMakeLists.txt": project})
    expected = SuiteResult(passed=("build::good",), failed=("build::bad",), skipped=("build::off",))
    assert (await suite.run("cmake -S . -B build && ctest --test-dir build")).tests == expected
    assert not (await suite.run("ctest --test-dir build --stop-on-failure")).tests.complete
    suite.write({"mended": ""})
    tests = (await suite.run("make -C build test")).tests
    assert tests == SuiteResult(passed=("build::bad", "build::good"), skipped=("build::off",))


JAVA = """import org.junit.*;
public class CartTest {
    @Test public void good() {}
    @Test public void bad() { Assert.assertTrue(%s); }
    @Ignore @Test public void later() {}
}
"""
POM = "<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><version>1</version>%s</project>"
# Debian's own jars, so that nothing is downloaded.
JARS = "/usr/share/maven-repo"


def java_results(modules, failing=()):
    return {
        "passed": {f"{each}/CartTest::{name}" for each in modules for name in ("good", "bad")}
        - {f"{each}/CartTest::bad" for each in failing},
        "failed": {f"{each}/CartTest::bad" for each in failing},
        "skipped": {f"{each}/CartTest::later" for each in modules},
        "unloaded": set(),
        "complete": not failing,
    }


def as_sets(tests):
    return {name: set(value) if name != "complete" else value for name, value in tests}


async def test_maven(suite):
    suite.use("mvn")

    def newest(plugin):
        versions = Path(JARS, "org/apache/maven/plugins", plugin).iterdir()
        version = max((each.name for each in versions), key=lambda name: [int(n) for n in name.split(".")])
        return f"<plugin><artifactId>{plugin}</artifactId><version>{version}</version></plugin>"

    plugins = "".join(newest(f"maven-{name}-plugin") for name in ("compiler", "resources", "surefire"))
    module = f"""<properties><maven.compiler.release>11</maven.compiler.release></properties>
    <build><plugins>{plugins}</plugins></build><dependencies><dependency>
    <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>"""
    parent = "<packaging>pom</packaging><modules><module>a</module><module>b</module></modules>"
    suite.write({"pom.xml": POM % f"<artifactId>all</artifactId>{parent}"})
    for name in "ab":
        suite.write({f"{name}/pom.xml": POM % f"<artifactId>{name}</artifactId>{module}"})
        suite.write({f"{name}/src/test/java/CartTest.java": JAVA % "true"})
    suite.write({"a/src/test/resources/data.xml": '<testsuite><testcase name="data"><failure/></testcase></testsuite>'})
    command = f"mvn -B -q test --offline -Dmaven.repo.local={JARS}"
    result = await suite.run(command)
    assert result.tests and as_sets(result.tests) == java_results("ab"), result.output
    suite.write({"a/src/test/java/CartTest.java": JAVA % "false"})
    assert as_sets((await suite.run(command)).tests) == java_results("a", failing="a")


async def test_gradle_reports_tests_that_it_takes_for_up_to_date(suite):
    suite.use("gradle")
    jars = "'/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar'"
    build = f"subprojects {{ apply plugin: 'java'; dependencies {{ testImplementation files({jars}) }} }}"
    suite.write({"settings.gradle": "include 'a', 'b'", "build.gradle": build})
    suite.write({f"{name}/src/test/java/CartTest.java": JAVA % "true" for name in "ab"})
    command = 'gradle test --continue --offline --no-daemon --gradle-user-home "$HOME/gradle"'
    result = await suite.run(command)
    assert result.tests and as_sets(result.tests) == java_results("ab"), result.output
    suite.write({"a/src/test/java/CartTest.java": JAVA % "false"})
    assert as_sets((await suite.run(command)).tests) == java_results("ab", failing="a")
