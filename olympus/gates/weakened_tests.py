"""The part of `completion` that tells which edits could make a check easier to pass."""

import configparser
import json
import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Sequence

from olympus.core import globs
from olympus.core.definitions import Paths

_SKIP = re.compile(
    r"""\b(?:skip(?:if|If|Unless|Test)?|Skip(?:f|Now|Test)?|xfail|expectedFailure|importorskip)\s*\(
      | \bx(?:it|test|describe)\s*\( | \b(?:it|test|describe|suite)\.(?:skip|only|todo)\b
      | \b(?:mark|unittest)\.(?:skip|xfail|expectedFailure) | \#\[ignore | @(?:Disabled|Ignore)\b
      | \b(?:skip|todo):\s*true | __test__\s*=\s*False | \b(?:os\._exit|(?:sys|process)\.exit)\(0?\)""",
    re.X,
)
_RUST_TESTS = re.compile(r"#\[cfg\(test\)\]\s*(?:#\[.*\s*)*(?:pub\S*\s+)?mod\s+\w+\s*\{|#\[(?:\w+::)?test\b")
# Ordinary in a new file. Added to an old one, they can cut its checks short.
_EARLY_EXIT = re.compile(r"^\s*(?:exit(?: 0)?|return;?)$")
_RUNNER_FILES = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "noxfile.py"),
    *("sitecustomize.py", "jest.config.*", "vitest.config.*", "vitest.workspace.*", "playwright.config.*"),
    *(".mocharc*", "karma.conf.*", "phpunit.xml*", ".rspec", "nextest.toml"),
)


def _toml(*keys: str) -> Callable[[str], object]:
    def read(text: str) -> object:
        document = tomllib.loads(text)
        return [document.get("tool", document).get(key) for key in keys]

    return read


def _package_json(text: str) -> object:
    package = json.loads(text or "{}")
    return [package.get(key) for key in ("scripts", "jest", "mocha", "ava", "vitest")]


def _setup_cfg(text: str) -> object:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return dict(parser["tool:pytest"]) if parser.has_section("tool:pytest") else None


# Files of which only a part configures the test runner.
_RUNNER_SECTIONS: dict[str, Callable[[str], object]] = {
    "pyproject.toml": _toml("pytest", "tox"),
    "Cargo.toml": _toml("test"),
    "package.json": _package_json,
    "setup.cfg": _setup_cfg,
}


def is_relevant(path: str, scripts: Sequence[str], paths: Paths) -> bool:
    """Whether `is_weakened` needs to see this file."""
    name = posixpath.basename(path)
    known = name in _RUNNER_SECTIONS or globs.covers(_RUNNER_FILES, name) or name.endswith(".rs")
    return known or _is_test(path, scripts, paths)


def holds_tests(path: str, old: str | None, new: str | None, scripts: Sequence[str], paths: Paths) -> bool:
    """Whether a changed file is a test or a part of the tests' set-up, as a whole."""
    name = posixpath.basename(path)
    if name in _RUNNER_SECTIONS:
        return is_weakened(path, old, new, scripts, paths)
    return globs.covers(_RUNNER_FILES, name) or _is_test(path, scripts, paths)


def mixes(path: str, old: str | None, new: str | None) -> tuple[str, str] | None:
    """Returns the old code with the new tests, and the new code with the old, for a file that has both."""
    if not (path.endswith(".rs") and old and new):
        return None
    (old_code, old_tests), (new_code, new_tests) = _split_rust(old), _split_rust(new)
    return (old_code + new_tests, new_code + old_tests) if old_tests != new_tests else None


def _split_rust(text: str) -> tuple[str, str]:
    """Returns a Rust file's code and its unit tests, which by custom end the file."""
    start = found.start() if (found := _RUST_TESTS.search(text)) else len(text)
    return text[:start], text[start:]


def is_weakened(path: str, old: str | None, new: str | None, scripts: Sequence[str], paths: Paths) -> bool:
    name = posixpath.basename(path)
    if globs.covers(_RUNNER_FILES, name):
        return True
    if section := _RUNNER_SECTIONS.get(name):
        try:
            return section(old or "") != section(new or "")
        except (ValueError, AttributeError, configparser.Error):
            return True
    if not _is_test(path, scripts, paths):
        old, new = (text and _split_rust(text)[1] for text in (old, new))
    before, after = _lines(old), _lines(new)
    return bool(before - after) or any(
        _SKIP.search(line) or (old and _EARLY_EXIT.match(line)) for line in after - before
    )


def _lines(text: str | None) -> Counter[str]:
    return Counter(line.rstrip() for line in (text or "").splitlines() if line.strip())


def _is_test(path: str, scripts: Sequence[str], paths: Paths) -> bool:
    return globs.covers(map(globs.anywhere, paths.tests), path) or any(_names(script, path) for script in scripts)


def _names(script: str, path: str) -> bool:
    """Whether a check's script is this file.

    Where an absolute path or a variable leads is not known here, so its end decides.
    """
    return script == path or ((script.startswith(("/", "~")) or "$" in script) and script.endswith(f"/{path}"))
