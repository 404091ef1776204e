import pytest

from olympus.core.suite_commands import could_not_start, same_tests


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("pytest -q", "python3 -m pytest", True),
        ("uv run --frozen pytest -x", ".venv/bin/python -m pytest --tb=short", True),
        ("npm test", "npm run test --silent", True),
        ("cargo test", "cargo test --no-fail-fast", True),
        ("python manage.py test", "./manage.py test --noinput", True),
        ("a && b", "a && b ", True),
        ("pytest", "pytest tests/test_a.py", False),
        ("pytest", "pytest -k edge", False),
        ("pytest", "pytest --lf", False),
        ("pytest", "pytest || true", False),
        ("pytest", "SLOW=0 pytest", False),
        ("pytest", "uv run --directory other pytest", False),
        ("npm test", "npm test -- -s", False),
        ("python a/manage.py test", "python b/manage.py test", False),
        ("go test ./...", "go test -short ./...", False),
        ("a/test.sh", "b/test.sh", False),
        ("pytest '", "pytest", False),
    ],
)
def test_same_tests(one, other, same):
    assert same_tests(one, other) == same_tests(other, one) == same


@pytest.mark.parametrize(
    ("code", "output", "missing"),
    [
        (127, "sh: 1: jest: not found", True),
        (2, "make: pytest: No such file or directory\nmake: *** [Makefile:2: test] Error 127\n", True),
        (1, "/usr/bin/python3: No module named pytest\n", True),
        (2, "error: Failed to spawn: `pytest`\n  Caused by: No such file or directory", True),
        (2, "make: *** [Makefile:2: test] Error 1\n", False),
        (1, "ModuleNotFoundError: No module named 'cart'\n", False),
        (1, "/usr/bin/python3: No module named pytest\n1 failed in 0.1s\n", False),
        (0, "/usr/bin/python3: No module named pytest\n", False),
        (None, "", False),
    ],
)
def test_could_not_start(code, output, missing):
    assert could_not_start(code, output) == missing
