"""Hooks a test runner when it is imported. Whoever executes this text gives it `HERE`, the folder that it is in."""

import os
import sys

# A module of a runner, and the one here whose `hook` is given it.
_HOOKS = {
    "_pytest.config": "olympus_pytest",
    "unittest.runner": "olympus_unittest",
    "unittest.main": "olympus_unittest",
    "django.test.runner": "olympus_unittest",
    "tox": "olympus_tox",
    "nox": "olympus_tox",
}


def own_module(name):
    """Imports a module of this folder under no file's name, which keeps it out of the project's coverage."""
    if name not in sys.modules:
        module = sys.modules[name] = type(sys)(name)
        module.HERE = globals()["HERE"]
        with open(os.path.join(module.HERE, name + ".py"), "rb") as file:
            exec(compile(file.read(), "<{}>".format(name), "exec"), vars(module))
    return sys.modules[name]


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
                    own_module("olympus_report")
                    own_module(_HOOKS[name]).hook(module)

            spec.loader.exec_module = execute_and_hook
        return spec


if __name__ == "olympus_hooks":
    sys.meta_path.insert(0, _Finder())
