import pytest

from olympus.core.suites import Selection, SuiteResult
from tests.support import tools

MIXED = """
import unittest

class Cart(unittest.TestCase):
    def test_bad(self): self.fail()
    def test_error(self): raise OSError
    @unittest.expectedFailure
    def test_expected(self): self.fail()
    def test_good(self):
        print("test_printed (test_a.Cart.test_printed) ... FAIL")
        unittest.TextTestRunner().run(Cart("test_bad"))
    def test_parts(self):
        for n in (0, 1):
            with self.subTest(n=n): self.assertTrue(n)
    @unittest.skip("")
    def test_skipped(self): pass

class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_never(self): pass

if __name__ == "__main__":
    unittest.main()
"""
A = "tests/test_a.py::"
ALL = SuiteResult(
    passed=(A + "Cart::test_good",),
    failed=tuple(
        A + name for name in ("Cart::test_bad", "Cart::test_error", "Cart::test_parts", "Unready::test_never")
    ),
    skipped=(A + "Cart::test_expected", A + "Cart::test_skipped"),
)


@pytest.mark.parametrize("command", ["-m unittest discover -s tests", "-m unittest -b tests.test_a", "tests/test_a.py"])
async def test_each_test_has_one_id_however_it_is_started(suite, command):
    suite.write({"tests/__init__.py": "", "tests/test_a.py": MIXED})
    result = await suite.run(f"python -W error {command}")
    assert result.tests == ALL and "olympus" not in result.output.replace(str(suite.root), ""), result.output


async def test_stopping_early_and_selecting(suite):
    suite.write({"tests/__init__.py": "", "tests/test_a.py": MIXED, "tests/test_b.py": "import nowhere"})
    assert (await suite.run("python -m unittest -f")).tests == SuiteResult(failed=ALL.failed[:1], complete=False)
    only = Selection(tests=(*ALL.passed, ALL.failed[0], "unknown"))
    assert (await suite.run("python -m unittest -f", only)).tests == SuiteResult(
        passed=ALL.passed, failed=ALL.failed[:1], unloaded=("tests/test_b.py",)
    )


async def test_tests_that_a_factory_builds_under_one_name_are_told_apart(suite):
    built = """
import unittest

class Case(unittest.TestCase):
    def test_it(self): self.assertTrue(self.value)

def load_tests(loader, tests, pattern):
    cases = [Case("test_it") for _ in range(3)]
    for case, value in zip(cases, (0, 1, 0)): case.value = value
    return unittest.TestSuite(cases)
"""
    suite.write({"tests/__init__.py": "", "tests/test_a.py": built})
    first, second, third = (f"{A}{number}Case::test_it" for number in ("", "…2::", "…3::"))
    assert (await suite.run("python -m unittest")).tests == SuiteResult(passed=(second,), failed=(first, third))
    assert third in (await suite.run("python -m unittest", Selection(tests=(third,)))).tests.failed


@pytest.mark.parametrize("stop", ["os._exit(0)", "sys.exit(0)"])
async def test_a_run_that_ends_while_loading_is_incomplete(suite, stop):
    suite.write({"test_a.py": f"import os, sys; {stop}"})
    assert (await suite.run("python -m unittest test_a")).tests == SuiteResult(complete=False)


@pytest.mark.parametrize("options", ["", "--parallel 2", "--shuffle --debug-sql"])
async def test_django(suite, options):
    suite.use("django")
    suite.path.insert(0, tools.ROOT / "django/venv/bin")
    tests = """
from django.test import TestCase
class One(TestCase):
    def test_good(self): pass
    def test_other(self): pass
class Two(TestCase):
    def test_good(self): pass
"""
    assert (await suite.run("django-admin startproject shop .")).tests is None
    suite.write({"shop/tests.py": tests + "    def test_bad(self): self.fail()\n" * ("parallel" not in options)})
    result = await suite.run(f"python manage.py test --noinput {options}")
    passed = {f"shop/tests.py::{name}" for name in ("One::test_good", "One::test_other", "Two::test_good")}
    assert set(result.tests.passed) == passed and result.tests.complete, result.output
    assert result.tests.failed == ("shop/tests.py::Two::test_bad",) * ("parallel" not in options)
    selected = await suite.run(f"python manage.py test {options}", Selection(tests=("shop/tests.py::Two::test_good",)))
    assert "shop/tests.py::Two::test_good" in selected.tests.passed and selected.code == 0
