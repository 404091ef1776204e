"""Listens to unittest's text runner, which Django uses too, and keeps to the selection."""

import collections
import functools
import os
import sys

from olympus_report import ONLY, RunnerReport, is_wanted, place_of

_NO_TESTS = 5
_STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "startTest": "started",
}


def hook(module):
    if module.__name__ == "django.test.runner":
        _reporting(module.DiscoverRunner, "run_tests")
    elif module.__name__ == "unittest.main":
        _reporting(module.TestProgram, "__init__")
    else:
        _listening(module.TextTestRunner)
        _reporting(module.TextTestRunner, "run")


def _reporting(owner, name):
    """Keeps a report open while a method runs, so that a runner that dies in loading its tests is noticed."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def reporting(*args, **kwargs):
        if RunnerReport.current:
            return method(*args, **kwargs)
        report = RunnerReport()
        report.awaits_unittest = True
        ended = False
        try:
            result = method(*args, **kwargs)
            ended = True
            return result
        except SystemExit as stop:
            # That no test was selected must not keep the command from its next runner.
            if ONLY is not None and stop.code == _NO_TESTS:
                raise SystemExit(0) from None
            raise
        finally:
            # Where another runner, such as xmlrunner, ran the tests, there is nothing to report.
            ended = ended or hasattr(args[0], "result")
            report.close(keep=not (ended and report.awaits_unittest))

    setattr(owner, name, reporting)


def _listening(runner_class):
    run = runner_class.run

    @functools.wraps(run)
    def listening(runner, test):
        report = RunnerReport.current
        if not getattr(report, "awaits_unittest", False):
            return run(runner, test)
        report.awaits_unittest = False
        _number_namesakes(test)
        if ONLY is not None:
            runner.failfast = False
            _select(test)
        listener, make_result = _Listener(report, test), runner._makeResult
        runner._makeResult = lambda: listener.attach(make_result())
        try:
            result = run(runner, test)
        finally:
            del runner._makeResult
        if not result.shouldStop:
            report.write("complete")
        return result

    runner_class.run = listening


def _leaves(suite):
    # Django's parallel suite keeps its tests in subsuites.
    members = getattr(suite, "subsuites", None) or getattr(suite, "_tests", None)
    return [suite] if members is None else [leaf for each in members if each is not None for leaf in _leaves(each)]


def _is_load_failure(test):
    return type(test).__module__ == "unittest.loader"


def _select(suite):
    if hasattr(suite, "_tests") and not hasattr(suite, "subsuites"):
        suite._tests = [
            test for test in suite._tests if hasattr(test, "_tests") or _is_load_failure(test) or is_wanted(*_id(test))
        ]
        for test in suite._tests:
            _select(test)


def _number_namesakes(suite):
    """Tells apart the tests that a factory built under one name, so that an old failure hides no new one."""
    seen = collections.Counter()
    for test in _leaves(suite):
        if hasattr(test, "id"):
            name = _name(test)
            seen[name] += 1
            if seen[name] > 1:
                test._olympus_number = "\u2026{}::".format(seen[name])


def _id(test):
    place, name = _name(test)
    return place, getattr(test, "_olympus_number", "") + name


def _name(test):
    """Returns the file and the name, which do not depend on the folder in which discovery began."""
    name, module = test.id(), type(test).__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    if hasattr(test, "_dt_test"):
        return place_of(test._dt_test.filename or "."), name
    if not file or not name.startswith(module + "."):
        return ".", name
    return place_of(file), name[len(module) + 1 :].replace(".", "::", 1)


def _module_place(name):
    stem = name.replace(".", "/")
    files = (os.path.join(folder, stem + end) for folder in sys.path for end in (".py", "/__init__.py"))
    file = next(filter(os.path.exists, files), None)
    return place_of(file).replace("/__init__.py", "") if file else name


class _Listener:
    def __init__(self, report, suite):
        self._report, self._groups = report, {}
        for test in _leaves(suite):
            if hasattr(test, "id"):
                kind = type(test)
                for group in (kind.__module__, "{}.{}".format(kind.__module__, kind.__qualname__)):
                    self._groups.setdefault(group, []).append(_id(test))

    def attach(self, result):
        for name in (*_STATUSES, "addSubTest"):
            if hasattr(result, name):
                setattr(result, name, functools.partial(self._hear, name, getattr(result, name)))
        return result

    def _hear(self, name, method, test, *args, **kwargs):
        status = _STATUSES.get(name)
        if name == "addSubTest":
            status = "failed" if (args[1] if len(args) > 1 else kwargs.get("err")) else None
        if status and _is_load_failure(test):
            if status == "failed":
                self._report.write("unloaded", _module_place(test._testMethodName))
        elif status and type(test).__name__ == "_ErrorHolder":
            # A class's or a module's set-up or clean-up decides for all of its tests.
            for each in self._groups.get(test.description.partition("(")[2][:-1], ()):
                self._report.write(status, *each)
        elif hasattr(test, "test_case"):
            # A test with a skipped subtest is never reported as a success, though the rest of it ran.
            self._report.write("passed" if status == "skipped" else status, *_id(test.test_case))
        elif status:
            self._report.write(status, *_id(test))
        return method(test, *args, **kwargs)
