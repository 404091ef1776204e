"""Loads Olympus's hooks. Every Python that a watched command starts runs this, however old."""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
if sys.version_info >= (3, 6):
    with open(os.path.join(_HERE, "olympus_hooks.py"), "rb") as _file:
        exec(compile(_file.read(), "<olympus_hooks>", "exec"), {"HERE": _HERE, "__name__": "olympus_hooks"})

# This module hides any other of its name.
_ours = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = _ours
