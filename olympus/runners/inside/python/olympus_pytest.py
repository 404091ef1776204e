"""Adds a plugin to pytest that reports each test, and keeps to the selection."""

import os

from olympus_report import ONLY, Report, is_wanted, place_of

_LISTS_ONLY = ("collectonly", "help", "version", "markers", "showfixtures", "show_fixtures_per_test", "setuponly")


def hook(module):
    get_config = module.get_config

    def get_config_with_plugin(*args, **kwargs):
        config = get_config(*args, **kwargs)
        if not Report.current:
            plugin = Plugin(config)
            config.pluginmanager.register(plugin, "olympus-report")
            config.add_cleanup(plugin.close)
        return config

    module.get_config = get_config_with_plugin


class Plugin:
    def __init__(self, config):
        self._config, self._report = config, Report()
        self._files = {}
        self._expected, self._finished = None, set()
        self._interrupted = False

    def close(self):
        self._report.close(keep=not any(getattr(self._config.option, name, None) for name in _LISTS_ONLY))

    def _id(self, nodeid):
        file, _, name = nodeid.partition("::")
        if file not in self._files:
            root = getattr(self._config, "rootpath", None) or self._config.rootdir
            self._files[file] = place_of(os.path.join(str(root), file))
        return self._files[file], name

    def pytest_configure(self, config):
        if ONLY is not None:
            # Each selected test must run, whatever happens to the others.
            config.option.maxfail = 0
            config.option.continue_on_collection_errors = True

    def pytest_collection_modifyitems(self, items):
        if ONLY is not None:
            items[:] = [item for item in items if is_wanted(*self._id(item.nodeid))]

    def pytest_collectreport(self, report):
        if report.failed:
            self._report.write("unloaded", self._id(report.nodeid)[0])

    def pytest_runtest_logstart(self, nodeid):
        self._report.write("started", *self._id(nodeid))

    def pytest_runtest_logreport(self, report):
        if report.failed:
            status = "failed"
        elif hasattr(report, "context"):  # A subtest, which decides nothing unless it fails.
            return
        elif report.skipped or hasattr(report, "wasxfail"):
            status = "skipped"
        elif report.passed and report.when == "call":
            status = "passed"
        else:
            return
        self._finished.add(report.nodeid)
        self._report.write(status, *self._id(report.nodeid))

    def pytest_keyboard_interrupt(self):
        self._interrupted = True

    def pytest_sessionfinish(self, session, exitstatus):
        ended = exitstatus in (0, 1, 5) and not self._interrupted
        if ended and len(self._finished) >= session.testscollected and (self._finished or not session.shouldfail):
            self._report.write("complete")
