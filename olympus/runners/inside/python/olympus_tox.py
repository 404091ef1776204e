"""Passes the hooks on through tox and nox, which give their commands an environment of their own."""

import os
import subprocess

from olympus_report import OWN, RunnerReport


def hook(module):
    start = subprocess.Popen.__init__

    def start_with_hooks(self, *args, **kwargs):
        env = kwargs.get("env")
        if env is not None and not RunnerReport.current and OWN not in env.get("PYTHONPATH", ""):
            paths = filter(None, [os.path.join(OWN, "python"), env.get("PYTHONPATH")])
            kwargs["env"] = dict(env, PYTHONPATH=os.pathsep.join(paths))
        start(self, *args, **kwargs)

    subprocess.Popen.__init__ = start_with_hooks
