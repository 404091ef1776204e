"""What the hooks for Python's runners share: the report, the selection, and leaving nested runners alone."""

import json
import os

OWN = os.path.dirname(globals()["HERE"])
with open(os.path.join(OWN, "root"), "rb") as _file:
    _ROOT = os.fsdecode(_file.read()[:-1])
ONLY = None
if os.path.exists(os.path.join(OWN, "only.json")):
    with open(os.path.join(OWN, "only.json"), encoding="ascii") as _file:
        ONLY = {place: names and set(names) for place, names in json.load(_file).items()}

# Tests replace these with mocks, and a report is written while a test runs.
_write, _getpid, _encode = os.write, os.getpid, json.JSONEncoder().encode
_places = {}
_CARRIERS = ("PATH", "PYTHONPATH", "NODE_OPTIONS")


def place_of(path):
    """Returns a file's path from the project's root."""
    if path not in _places:
        folder, name = os.path.split(str(path))
        _places[path] = os.path.relpath(os.path.join(os.path.realpath(folder), name), _ROOT)
    return _places[path]


def is_wanted(place, name):
    return ONLY is None or (place in ONLY and (ONLY[place] is None or name in ONLY[place] or _ROOT in name))


class RunnerReport:
    """One run of a runner. While it is open, a runner that a test starts is neither hooked nor reported."""

    current = None

    def __init__(self):
        RunnerReport.current = self
        self._path = os.path.join(OWN, "reports", "events." + os.urandom(8).hex())
        self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._process = _getpid()
        self._hidden = {name: os.environ[name] for name in _CARRIERS if OWN in os.environ.get(name, "")}
        os.environ.pop("OLYMPUS_SHIMS", None)
        for name, value in self._hidden.items():
            if name == "NODE_OPTIONS":
                value = value.replace('--require "{}/node/preload.cjs"'.format(OWN), "").strip()
            else:
                value = os.pathsep.join(each for each in value.split(os.pathsep) if OWN not in each)
            os.environ[name] = value
            if not value:
                del os.environ[name]

    def write(self, *words):
        if _getpid() == self._process:
            _write(self._file, (_encode(words) + "\n").encode())

    def close(self, keep=True):
        RunnerReport.current = None
        os.close(self._file)
        os.environ.update(self._hidden)
        if not keep:
            os.remove(self._path)
