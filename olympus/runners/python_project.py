"""Finds a Python project's commands, and the environment in which they run."""

import os
import posixpath
import re
import shlex
import shutil
from pathlib import Path

from olympus.core.text import encodable
from olympus.runners.folder import Folder

_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "pytest.toml")
_MANIFESTS = (*_SETTINGS, "setup.py", "requirements.txt", "Pipfile", "manage.py")
_MANAGERS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile.lock": "pipenv"}
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$")
_MOST_SAMPLED = 20


def test_command(folder: Folder) -> str | None:
    tests = [name for name in folder.files if "test" in name and _TEST_FILE.search(name)]
    if not tests or (folder.name != "." and not _is_project(folder)):
        return None
    settings, manager = folder.text(*_SETTINGS), _manager(folder)
    python = f"{manager}python" if manager else "python3"
    if folder.has("manage.py") and not re.search(r"DJANGO_SETTINGS_MODULE|pytest.django", _declarations(folder)):
        return f"{python} manage.py test --noinput"
    has_pytest = _is_installed(folder, "pytest")
    if not manager and not has_pytest and _needs_tox(folder, settings):
        return "tox -e py"
    samples = [folder.text(name) for name in tests[:_MOST_SAMPLED]]
    written_for_pytest = folder.has("conftest.py") or any(
        re.search(r"^((async )?def test|import pytest|from pytest)", text, re.M) for text in samples
    )
    # pytest leaves out, without a word, the tests that a `load_tests` function builds.
    loads_its_tests = any(re.search(r"^def load_tests\(", text, re.M) for text in samples)
    if "pytest" not in settings and (loads_its_tests or not written_for_pytest):
        if any(re.search(r"^(import|from) unittest\b", text, re.M) for text in samples):
            return f"{python} -m unittest{_discovery(folder, tests)}"
        if all(posixpath.basename(name) in ("test.py", "tests.py") for name in tests):
            return None
    named = all(posixpath.basename(name) in ("test.py", "tests.py") for name in tests) and "pytest" not in settings
    paths = f" {shlex.join(map(encodable, tests[:_MOST_SAMPLED]))}" if named else ""
    return f"{manager or 'python3 -m '}pytest -q{paths}"


def others(folder: Folder) -> list[str]:
    settings = folder.text(*_SETTINGS, "mypy.ini", ".mypy.ini")

    def section(name: str) -> re.Match[str] | None:
        return re.search(rf"^\[(tool\.)?{name}[].].*(\n(?!\[).*)*", settings, re.M)

    found = []
    if section("ruff") or folder.has("ruff.toml", ".ruff.toml"):
        found.append("ruff check .")
    if section("flake8") or folder.has(".flake8"):
        found.append("flake8")
    if mypy := section("mypy"):
        found.append("mypy" if re.search(r"^(files|packages|modules)\s*=", mypy[0], re.M) else "mypy .")
    if section("pyright") or folder.has("pyrightconfig.json"):
        found.append("pyright")
    return [_manager(folder) + command for command in found]


def _is_project(folder: Folder) -> bool:
    # A folder of tests often has a requirements.txt of its own.
    return folder.has(*_MANIFESTS) and posixpath.basename(folder.name) not in ("test", "tests")


def _declarations(folder: Folder) -> str:
    requirements = [name for name in folder.files if name.startswith("requirements")]
    return folder.text("pyproject.toml", "setup.cfg", "pytest.ini", "pytest.toml", "Pipfile", *requirements)


def _manager(folder: Folder) -> str:
    """Returns what goes before a command to run it in the project's environment."""
    for each in folder.outwards():
        if tool := next((tool for lock, tool in _MANAGERS.items() if each.has(lock)), None):
            return f"{tool} run "
    return "poetry run " if "[tool.poetry]" in folder.text("pyproject.toml") else ""


def _is_installed(folder: Folder, program: str) -> bool:
    own = [each.path / name for each in folder.outwards() for name in (".venv", "venv", "env")]
    active = [Path(path) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (path := os.environ.get(name))]
    return any((environment / "bin" / program).exists() for environment in (*own, *active))


def _needs_tox(folder: Folder, settings: str) -> bool:
    if not folder.has("tox.toml") and not re.search(r"^\[(testenv|tox:tox|tool\.tox)[].]", settings, re.M):
        return False
    # Where only tox's own environments name pytest, one on PATH is not the project's, and may lack its packages.
    uses_pytest = "pytest" in _declarations(folder) or "[pytest]" in settings
    return bool(shutil.which("tox") or not (uses_pytest and shutil.which("pytest")))


def _discovery(folder: Folder, tests: list[str]) -> str:
    """Returns the options with which unittest finds the tests, since it looks only into packages."""
    start = posixpath.commonpath([posixpath.dirname(name) for name in tests]) or posixpath.dirname(tests[0])
    parts = start.split("/") if start else []
    packaged = all(folder.has("/".join([*parts[: n + 1], "__init__.py"])) for n in range(len(parts)))
    if (
        parts[:1] == ["src"]
        and folder.has("/".join([*parts[:2], "__init__.py"]))
        and folder.has(f"{start}/__init__.py")
    ):
        start = "src"  # From there, the tests can import the package that they lie in.
    options = "" if packaged else f" -s {shlex.quote(encodable(start))}"
    options += " -p '*_test.py'" * all(name.endswith("_test.py") for name in tests)
    return f" discover{options}" if options else ""
