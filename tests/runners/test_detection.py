import json

import pytest

from olympus.runners.detection import ProjectCommands, project_commands

PYTEST = {"tests/test_a.py": "def test_a(): pass\n"}
UNITTEST = "import unittest\n"
BUILT_SUITE = UNITTEST + "def test_suite(): ...\ndef load_tests(loader, tests, pattern): ...\n"
TOX = {"tox.ini": "[testenv]\ncommands = pytest\n"}
CTEST = "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure"


def package(**scripts):
    return {"package.json": json.dumps({"scripts": {name.replace("_", ":"): text for name, text in scripts.items()}})}


@pytest.fixture
def detect(suite, monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)

    def detect(files, folder="."):
        suite.write(files)
        return project_commands(suite.root, folder, [name for name in files if not name.startswith(".venv")])

    return detect


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"README": ""}, None),
        (PYTEST, "python3 -m pytest -q"),
        (PYTEST | {"poetry.lock": ""}, "poetry run pytest -q"),
        (PYTEST | {"uv.lock": ""} | TOX, "uv run pytest -q"),
        (PYTEST | TOX | {".venv/bin/pytest": ""}, "python3 -m pytest -q"),
        (PYTEST | {"tox.ini": "[flake8]\n"}, "python3 -m pytest -q"),
        ({"tests/test_a.py": UNITTEST}, "python3 -m unittest discover -s tests"),
        (
            {"src/a/__init__.py": "", "src/a/tests/__init__.py": "", "src/a/tests/test_a.py": BUILT_SUITE},
            "python3 -m unittest discover -s src",
        ),
        (PYTEST | TOX | {"Makefile": "test:\n\ttox\n", ".venv/bin/pytest": ""}, "python3 -m pytest -q"),
        ({"tests/test_a.py": UNITTEST, "tests/__init__.py": ""}, "python3 -m unittest"),
        ({"a_test.py": UNITTEST}, "python3 -m unittest discover -p '*_test.py'"),
        ({"tests/test_0.py": UNITTEST} | PYTEST, "python3 -m pytest -q"),
        ({"tests.py": "def test_a(): pass"}, "python3 -m pytest -q tests.py"),
        ({"test.py": "input()"}, None),
        ({"manage.py": "", "shop/tests.py": ""}, "python3 manage.py test --noinput"),
        ({"manage.py": "", "requirements.txt": "pytest-django"} | PYTEST, "python3 -m pytest -q"),
        ({"Makefile": "test: build ## not --watch\n\tpytest\nwatch:\n\tptw\n"}, "make test"),
        ({"Makefile": "test: loop\r\nloop:\r\n\tptw\r\n"} | PYTEST, "python3 -m pytest -q"),
        ({"Makefile": "test:\n\tdocker compose run app pytest\n"}, None),
        ({"Makefile": "test := 1\n"}, None),
        (package(test="jest"), "npm test"),
        (package(test="mocha --ui tdd") | {"pnpm-lock.yaml": ""}, "pnpm test"),
        (package(test="jest --watchAll"), "npm test -- --watchAll=false"),
        (package(test="react-scripts test") | {"yarn.lock": ""}, "yarn test --watchAll=false"),
        (package(test="ng test"), "npm test -- --watch=false"),
        (package(test="npm run dev", dev="mocha -w", test_ci="mocha"), "npm run test:ci"),
        (package(test="vitest watch"), None),
        (package(test='echo "Error: no test specified" && exit 1'), None),
        ({"package.json": '{"scripts": []}'}, None),
        ({"package.json": "\ufeff" + package(test="jest")["package.json"]}, "npm test"),
        ({"Cargo.toml": "[workspace]\n"}, "cargo test --workspace --no-fail-fast"),
        ({"go.mod": ""}, "go test ./..."),
        ({"pom.xml": ""}, "mvn -B -q test"),
        ({"build.gradle": ""}, "gradle test --continue"),
        ({"CMakeLists.txt": "project(a)\ninclude(CTest)\n"}, CTEST),
        ({"CMakeLists.txt": "project(a)\n# enable_testing()\n"}, None),
    ],
)
def test_the_test_command(detect, files, command):
    assert detect(files).test == command


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("backend/tests", ProjectCommands("uv run pytest -q", "backend", ("uv run ruff check .",))),
        ("web/src", ProjectCommands("pnpm test", "web")),
        ("docs", ProjectCommands("make test", ".")),
    ],
)
def test_the_nearest_folder_with_tests_of_its_own_decides(detect, folder, expected):
    files = {"Makefile": "test:\n", "pnpm-lock.yaml": "", "web/package.json": package(test="jest")["package.json"]}
    files |= {"backend/pyproject.toml": "[tool.ruff]", "backend/uv.lock": "", "backend/tests/test_a.py": ""}
    assert detect(files | {"backend/tests/requirements.txt": ""}, folder) == expected


@pytest.mark.parametrize(
    ("files", "others"),
    [
        ({"pyproject.toml": "[tool.ruff.lint]\n[tool.mypy]\nfiles = 'a'\n"}, ("ruff check .", "mypy")),
        ({"setup.cfg": "[flake8]\n[mypy]\n[other]\nfiles = a\n"}, ("flake8", "mypy .")),
        (package(lint="eslint .", typecheck="tsc --noEmit"), ("npm run lint", "npm run typecheck")),
        (package(lint="eslint --fix .", typecheck="tsc -w"), ()),
        ({"Makefile": "lint:\n\truff check src\n", "ruff.toml": ""}, ("make lint",)),
    ],
)
def test_lint_and_type_commands_that_only_check(detect, files, others):
    assert detect(files).others == others


@pytest.mark.parametrize(
    ("programs", "command"),
    [(["pytest"], "python3 -m pytest -q"), (["pytest", "tox"], "tox -e py"), ([], "tox -e py")],
)
def test_a_tox_that_is_missing_gives_way_to_the_pytest_that_it_would_run(
    detect, monkeypatch, tmp_path, programs, command
):
    (folder := tmp_path / "programs").mkdir()
    for name in programs:
        (folder / name).touch(0o755)
    monkeypatch.setenv("PATH", str(folder))
    assert detect(PYTEST | TOX).test == "tox -e py"
    assert detect(PYTEST | TOX | {"requirements-dev.txt": "pytest"}).test == command
