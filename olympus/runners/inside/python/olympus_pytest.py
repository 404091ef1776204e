"""Adds a plugin to pytest that reports each test, and keeps to the selection."""

import os

import _pytest
import pluggy
from olympus_report import ONLY, OWN, RunnerReport, is_wanted, place_of

_LISTS_ONLY = ("collectonly", "help", "version", "markers", "showfixtures", "show_fixtures_per_test", "setuponly")
_IN_WORKER = """
import _pytest.config
hooks = dict(HERE={!r}, __name__="in_worker")
with open(hooks["HERE"] + "/olympus_hooks.py") as file:
    exec(file.read(), hooks)
hooks["own_module"]("olympus_report")
plugin = hooks["own_module"]("olympus_pytest")
plugin.hook(_pytest.config, plugin.Selector)
""".format(os.path.join(OWN, "python"))
_running = []


def hook(module, plugin_class=None):
    get_config = module.get_config

    def get_config_with_plugin(*args, **kwargs):
        config = get_config(*args, **kwargs)
        if not RunnerReport.current and not _running:
            plugin = (plugin_class or Reporter)(config)
            _running.append(plugin)
            config.pluginmanager.register(plugin, "olympus-report")
            config.add_cleanup(plugin.close)
        return config

    module.get_config = get_config_with_plugin


class Selector:
    """Keeps to the selection. An xdist worker gets only this."""

    def __init__(self, config):
        self._config, self._files = config, {}

    def close(self):
        _running.remove(self)

    def _id(self, nodeid):
        file, _, name = nodeid.partition("::")
        if file not in self._files:
            root = getattr(self._config, "rootpath", None) or self._config.rootdir
            self._files[file] = place_of(os.path.join(str(root), file))
        return self._files[file], name

    if ONLY is not None:

        def pytest_configure(self, config):
            # Each selected test must run, whatever happens to the others.
            config.option.maxfail = 0
            config.option.continue_on_collection_errors = True

        def pytest_collection_modifyitems(self, items):
            items[:] = [item for item in items if is_wanted(*self._id(item.nodeid))]

        @pluggy.HookimplMarker("pytest")(optionalhook=True)
        def pytest_xdist_newgateway(self, gateway):
            if gateway.spec.popen:
                gateway.remote_exec(_IN_WORKER).waitclose()

        if getattr(_pytest, "version_tuple", (0,))[0] >= 8:

            def pytest_ignore_collect(self, collection_path):
                # The id of a test outside pytest's root folder does not say which file it is in.
                known = self._config.rootpath in collection_path.parents and collection_path.is_file()
                return (known and place_of(collection_path) not in ONLY) or None


class Reporter(Selector):
    """Reports each test, and whether the run came to its end."""

    def __init__(self, config):
        super().__init__(config)
        self._report, self._started, self._interrupted = RunnerReport(), 0, False
        self._finished, self._failed = set(), False

    def close(self):
        super().close()
        self._report.close(keep=not any(getattr(self._config.option, name, None) for name in _LISTS_ONLY))

    def pytest_collectreport(self, report):
        if report.failed:
            self._failed = True
            self._report.write("unloaded", self._id(report.nodeid)[0])

    def pytest_runtest_logstart(self, nodeid):
        self._started += 1
        self._report.write("started", *self._id(nodeid))

    def pytest_runtest_logreport(self, report):
        if report.failed:
            status, self._failed = "failed", True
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
        # Two tests can have one id, and a plugin can start one test twice.
        reached = len(self._finished) if session.shouldfail or session.shouldstop else self._started
        if ended and reached >= session.testscollected and (self._finished or not session.shouldfail):
            self._report.write("complete")
            # That few tests ran, or none, must not keep the command from its next runner.
            if ONLY is not None and not self._failed:
                session.exitstatus = 0
