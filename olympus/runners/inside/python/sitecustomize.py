"""Hooks a test runner when it is imported. Every Python that a watched command starts runs this, however old."""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
# A module of a runner, and the one here whose `hook` is given it.
_HOOKS = {
    "_pytest.config": "olympus_pytest",
    "unittest.runner": "olympus_unittest",
    "unittest.main": "olympus_unittest",
    "django.test.runner": "olympus_unittest",
    "tox": "olympus_tox",
    "nox": "olympus_tox",
}


def _own_module(name):
    sys.path.insert(0, _HERE)
    try:
        return __import__(name)
    finally:
        sys.path.remove(_HERE)


class _Finder:
    busy = False

    def find_spec(self, name, path=None, target=None):
        if name not in _HOOKS or self.busy:
            return None
        import importlib.util

        self.busy = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.busy = False
        if spec and hasattr(spec.loader, "exec_module") and not isinstance(spec.loader, type):
            execute = spec.loader.exec_module

            def execute_and_hook(module):
                execute(module)
                if module.__name__ == name:
                    _own_module(_HOOKS[name]).hook(module)

            spec.loader.exec_module = execute_and_hook
        return spec


def _run_the_hidden_sitecustomize():
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = ours


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
if sys.version_info >= (3, 6):
    sys.meta_path.insert(0, _Finder())
_run_the_hidden_sitecustomize()
